//! Reads host memory for six clients.

mod depositor;
mod port;
pub(super) mod tag_ring;

use self::depositor::{Depositor, Destination};
use self::port::ReadPort;
use self::tag_ring::{Outcome, Read, TagRing};
use super::sharing::accounts::{Loan, Standing};
use super::sharing::metronome::Metronome;
use super::sharing::strikes::Strikes;
use super::sharing::watchdog::Lapse;
use super::splitter::{Piece, Span};
use super::{READERS, SHORT_READERS};
use crate::bundles::*;
use crate::pcie::RcPort;
use crate::prelude::*;

/// A read on its way to RQ.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct TaggedRead {
    pub piece: Piece,
    pub tag: Bits<8>,
}

/// What is remembered of a read until it ends.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
struct Record {
    destination: Destination,
    function: Bits<4>,
    blocks: Bits<4>,
}

/// The read half of [`Dma`](super::Dma).
///
/// The five short readers take turns by request and share the even tags. The bulk reader has the
/// odd ones. The two groups take turns by TLP, and neither can use the other's tags or room.
#[derive(LogicBlock, Default)]
pub(super) struct ReadEngine {
    pub clock: Signal<In, Clock>,
    pub max_read_req: Signal<In, Bits<3>>,
    pub extended_tags: Signal<In, Bit>,
    pub standing: Signal<In, Standing>,
    pub patience: Signal<In, Bits<24>>,
    /// RQ takes nothing, so the cycle does not count against any host.
    pub link_blocked: Signal<In, Bit>,
    pub pardon: Signal<In, Bit>,
    /// No read is waited for, or leaves in this cycle.
    pub rings_empty: Signal<Out, Bit>,
    /// These two count only the reads that leave a shared card.
    pub lent: Signal<Out, Loan>,
    pub returned: Signal<Out, Loan>,
    pub lapse: Signal<Out, Lapse>,
    /// Pulses for a function whose host has been late too often.
    pub struck_out: Signal<Out, Bits<9>>,
    pub readers: [ReadServer; READERS],
    /// The read on offer may change until one is taken.
    pub reads: Source<TaggedRead>,
    pub rc: AxisIn<16, 161>,
    pub fence: Signal<In, Bit>,
    /// Holds `fenced` back. It must hold from two cycles after the fence.
    pub fence_held: Signal<In, Bit>,
    pub fenced: Signal<Out, Bit>,
    pub error: Signal<Out, Bit>,
    pub failed_reader: Signal<Out, Bits<4>>,
    /// Nothing more will come for one of the reads.
    pub read_ends: Signal<Out, Bit>,
    /// No completion is half way.
    pub rc_idle: Signal<Out, Bit>,
    /// A bulk read waits for a tag, or for room for its completions.
    pub exhausted: Signal<Out, Bit>,
    pub idle: Signal<Out, Bit>,
    ports: [ReadPort; READERS],
    short_spans: Arbiter<Span, SHORT_READERS>,
    short: TagRing,
    bulk: TagRing,
    records: Ram<Record, 128>,
    completions: RcPort,
    depositor: Depositor,
    metronome: Metronome,
    strikes: Strikes,
    bulk_turn: Reg<Bit>,
    /// Which ring may have a lapse. They take turns, so that there is one at a time.
    watching_bulk: Reg<Bit>,
    /// The function of the last cycle's chunk.
    answered: DataReg<Bits<4>>,
    /// The ports hear of a fence a cycle late, so that it covers requests of its own cycle.
    fence_heard: Reg<Bit>,
    fencing: Reg<Bit>,
    fence_over: Reg<Bit>,
    bulk_goes: Signal<Local, Bit>,
    chosen: Signal<Local, Read>,
    tag: Signal<Local, Bits<8>>,
    leaves: Signal<Local, Bit>,
    /// The chunk is for another function than the one that has its tag.
    foreign: Signal<Local, Bit>,
    heeded: Signal<Local, Bit>,
    outcome: Signal<Local, Outcome>,
    /// A shared card has reads to see to. Tempo stands still otherwise, so a simulator may skip it.
    watching: Signal<Local, Bit>,
    may_lapse: Signal<Local, Bit>,
    all_fenced: Signal<Local, Bit>,
}

impl Logic for ReadEngine {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, short_spans, short, bulk, records);
        clock!(self, clock, completions, depositor, metronome, strikes);
        dff_setup!(self, clock, bulk_turn, fence_heard, fencing, fence_over);
        dff_setup!(self, clock, watching_bulk, answered);
        AxisIn::<16, 161>::link(&mut self.rc, &mut self.completions.rc);
        for i in 0..READERS {
            self.ports[i].clock.next = self.clock.val();
            ReadServer::link(&mut self.readers[i], &mut self.ports[i].client);
            self.ports[i].deposit.next = self.depositor.deposit.val();
            self.ports[i].deposit_valid.next = self.depositor.recipient.val().get_bit(i);
            self.ports[i].fence.next = self.fence_heard.q.val();
        }

        for i in 0..SHORT_READERS {
            Source::<Span>::join(&mut self.ports[i].spans, &mut self.short_spans.sinks[i]);
        }
        Source::<Span>::join(&mut self.short_spans.source, &mut self.short.spans);
        self.short.span_client.next = self.short_spans.origin.val();
        self.short.max_read_req.next = self.max_read_req.val();
        self.short.extended_tags.next = self.extended_tags.val();
        Source::<Span>::join(&mut self.ports[5].spans, &mut self.bulk.spans);
        self.bulk.span_client.next = 5.into();
        self.bulk.max_read_req.next = self.max_read_req.val();
        self.bulk.extended_tags.next = self.extended_tags.val();

        // The PCIe block's completion buffer holds 256 headers, and a read may need one for each
        // 64-byte block. Such a completion takes 5 of the buffer's 1,792 units, so the units never
        // run out first. The bulk reader's 11 KiB fill the link if the host answers within 800 ns.
        self.short.budget.next = 80.into();
        self.bulk.budget.next = 176.into();

        self.bulk_goes.next = self.bulk.reads.valid.val()
            && (self.bulk_turn.q.val() || !self.short.reads.valid.val());
        self.chosen.next = self.short.reads.data.val();
        if self.bulk_goes.val() {
            self.chosen.next = self.bulk.reads.data.val();
        }
        self.tag.next = (bit_cast::<8, _>(self.chosen.val().slot) << 1)
            | bit_cast::<8, 1>(self.bulk_goes.val().into());
        self.reads.valid.next = self.short.reads.valid.val() || self.bulk.reads.valid.val();
        self.reads.data.next.piece = self.chosen.val().piece;
        self.reads.data.next.tag = self.tag.val();
        self.short.reads.ready.next = self.reads.ready.val() && !self.bulk_goes.val();
        self.bulk.reads.ready.next = self.reads.ready.val() && self.bulk_goes.val();
        self.leaves.next = self.reads.valid.val() && self.reads.ready.val();
        self.rings_empty.next =
            self.short.empty.val() && self.bulk.empty.val() && !self.reads.valid.val();
        self.short.pardon.next = self.pardon.val();
        self.bulk.pardon.next = self.pardon.val();
        self.lent.next.valid = self.leaves.val() && self.standing.val().shared;
        self.lent.next.function = self.chosen.val().piece.function;
        self.short.lending.next = self.lent.val().valid;
        self.bulk.lending.next = self.lent.val().valid;
        if self.leaves.val() {
            self.bulk_turn.d.next = !self.bulk_goes.val();
        }

        // The tag on offer is free, so its entry may be written before the read is taken.
        self.records.write.next = self.reads.valid.val();
        self.records.write_address.next = bit_cast::<16, _>(self.tag.val());
        self.records.write_data.next.destination.client = self.chosen.val().client;
        self.records.write_data.next.destination.origin =
            self.chosen.val().piece.offset.get_bits::<16>(0)
                - bit_cast::<16, _>(self.chosen.val().piece.iova.get_bits::<12>(0));
        self.records.write_data.next.function = self.chosen.val().piece.function;
        self.records.write_data.next.blocks = self.chosen.val().blocks;
        self.records.read.next = self.completions.opening.val();
        self.records.read_address.next = bit_cast::<16, _>(self.completions.opening_tag.val());
        // A foreign completion is ignored. But if the PCIe block has let it end the read, that fails.
        self.foreign.next = self.completions.chunk.val().function
            != bit_cast::<8, _>(self.records.read_data.val().function);
        self.heeded.next = self.completions.chunk_valid.val()
            && (self.completions.chunk.val().done || !self.foreign.val());
        self.depositor.destination.next = self.records.read_data.val().destination;
        self.depositor.wanted.next =
            (self.short.wanted.val() || self.bulk.wanted.val()) && !self.foreign.val();
        self.depositor.chunk.next = self.completions.chunk.val();
        self.depositor.chunk_valid.next = self.completions.chunk_valid.val();

        self.outcome.next.slot = self.completions.chunk.val().tag.get_bits::<6>(1);
        self.outcome.next.blocks = self.records.read_data.val().blocks;
        self.outcome.next.failed = self.completions.chunk.val().failed || self.foreign.val();
        self.outcome.next.done = self.completions.chunk.val().done;
        self.outcome.next.valid = self.heeded.val() && !self.completions.chunk.val().tag.get_bit(0);
        self.short.outcome.next = self.outcome.val();
        self.outcome.next.valid = self.heeded.val() && self.completions.chunk.val().tag.get_bit(0);
        self.bulk.outcome.next = self.outcome.val();
        self.read_ends.next =
            self.completions.chunk_valid.val() && self.completions.chunk.val().done;
        self.rc_idle.next = self.completions.idle.val();
        self.exhausted.next = self.bulk.exhausted.val();
        self.answered.d.next = self.records.read_data.val().function;
        self.returned.next.valid = self.short.ended.val() || self.bulk.ended.val();
        self.returned.next.function = self.answered.q.val();

        self.watching.next = self.standing.val().shared
            && (!self.rings_empty.val() || self.short.exhausted.val() || self.bulk.exhausted.val());
        // A lapse gives way to a failed chunk, as both are reported as errors in the next cycle.
        self.may_lapse.next = self.watching.val()
            && !(self.completions.chunk_valid.val() && self.outcome.val().failed);
        self.short.lapse_turn.next = self.may_lapse.val() && !self.watching_bulk.q.val();
        self.bulk.lapse_turn.next = self.may_lapse.val() && self.watching_bulk.q.val();
        if self.may_lapse.val() {
            self.watching_bulk.d.next = !self.watching_bulk.q.val();
        }
        self.lapse.next = self.bulk.lapse.val();
        if self.watching_bulk.q.val() {
            self.lapse.next = self.short.lapse.val();
        }
        self.error.next = self.lapse.val().given_up && self.lapse.val().stalled;
        self.failed_reader.next = self.lapse.val().function;
        if self.short.error.val() || self.bulk.error.val() {
            self.error.next = true;
            self.failed_reader.next = self.answered.q.val();
        }

        self.metronome.patience.next = self.patience.val();
        self.metronome.running.next = self.watching.val() && !self.link_blocked.val();
        self.short.tempo.next = self.metronome.tempo.val();
        self.bulk.tempo.next = self.metronome.tempo.val();
        self.strikes.tempo.next = self.metronome.tempo.val();
        self.strikes.tardy[0].next = self.short.tardy.val();
        self.strikes.tardy[1].next = self.bulk.tardy.val();
        self.struck_out.next = self.strikes.out.val();
        self.short.standing.next = self.standing.val();
        self.bulk.standing.next = self.standing.val();

        self.short.finishes.ready.next = false;
        for i in 0..SHORT_READERS {
            self.ports[i].finishes.data.next = self.short.finishes.data.val().failed;
            self.ports[i].finishes.valid.next = false;
            if self.short.finishes.data.val().client.index() == i {
                self.ports[i].finishes.valid.next = self.short.finishes.valid.val();
                self.short.finishes.ready.next = self.ports[i].finishes.ready.val();
            }
        }
        self.ports[5].finishes.data.next = self.bulk.finishes.data.val().failed;
        self.ports[5].finishes.valid.next = self.bulk.finishes.valid.val();
        self.bulk.finishes.ready.next = self.ports[5].finishes.ready.val();

        self.all_fenced.next = !self.fence_held.val();
        self.idle.next =
            self.completions.idle.val() && !self.fence_heard.q.val() && !self.fencing.q.val();
        for i in 0..READERS {
            self.all_fenced.next = self.all_fenced.val() && self.ports[i].fenced.val();
            self.idle.next = self.idle.val() && self.ports[i].idle.val();
        }
        self.fence_heard.d.next = self.fence.val();
        self.fencing.d.next =
            self.fence_heard.q.val() || (self.fencing.q.val() && !self.all_fenced.val());
        self.fence_over.d.next = self.fencing.q.val()
            && self.all_fenced.val()
            && !(self.fence.val() || self.fence_heard.q.val());
        self.fenced.next = self.fence_over.q.val();
    }
}

// rust-hdl takes no constant for an index, so the bulk reader is named above by its number.
const _: () = assert!(SHORT_READERS == 5);

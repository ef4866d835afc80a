//! Keeps good frames in the receive buffer, and queues their packets.

use super::allowance::{Allowance, Claim};
use super::distributor::Distributor;
use super::inspector::Fault;
use super::parser::Parsed;
use super::queue::PacketQueue;
use crate::bundles::*;
use crate::prelude::*;

/// The rows of the receive buffer. Row numbers here have one more bit, to tell full from empty.
const ROWS: usize = 2048;

/// The rows that one packet holds, which follow those of the packet before it.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
struct Holding {
    end_row: Bits<12>,
    response: Bit,
    /// The releases that it needs beyond the first: one for each further recipient.
    repeats: Bits<4>,
    payer: Bits<4>,
}

/// Writes each frame to free rows as it comes, and at its end either keeps them or uses them again.
///
/// It takes a beat every cycle. A packet is on offer two cycles after its last beat, and its rows
/// have been written by then. One without payload keeps no rows, so it is admitted even when none
/// is free. Rows become free in the order of arrival, however the two queues' releases interleave.
/// On a shared card each function has an [`Allowance`] of the rows, and one of each queue.
#[derive(LogicBlock, Default)]
pub struct Admission {
    pub clock: Signal<In, Clock>,
    pub setting: Signal<In, Setting>,
    pub data: Signal<In, Bits<512>>,
    pub parsed: Signal<In, Parsed>,
    pub claim: Signal<In, Claim>,
    pub fill: Signal<Out, RowWrite>,
    pub released: Signal<In, Release>,
    pub requests: Source<Incoming>,
    pub responses: Source<Incoming>,
    /// Says for one cycle why a frame was dropped.
    pub dropped: Signal<Out, Fault>,
    /// Once for each recipient of a frame that was kept.
    pub received: Signal<Out, Passage>,
    /// A packet that was kept had met congestion.
    pub marked: Signal<Out, Bit>,
    pub idle: Signal<Out, Bit>,
    request_queue: Distributor,
    response_queue: PacketQueue,
    rows: Allowance,
    /// Each holds a row at least, so this never fills.
    holdings: Fifo<Holding, ROWS>,
    /// Releases that wait for their packet to become the oldest.
    requests_released: Reg<Bits<12>>,
    responses_released: Reg<Bits<12>>,
    /// Those that the oldest has had.
    repeated: Reg<Bits<4>>,
    oldest_row: Reg<Bits<12>>,
    frame_row: Reg<Bits<12>>,
    next_row: Reg<Bits<12>>,
    /// A beat of this frame found no free row.
    overran: Reg<Bit>,
    writing: Reg<Bit>,
    written_row: DataReg<Bits<11>>,
    written_data: DataReg<Bits<512>>,
    outcome: Reg<Fault>,
    receipt: Reg<Passage>,
    kept_marked: Reg<Bit>,
    incoming: Signal<Local, Incoming>,
    full: Signal<Local, Bit>,
    response: Signal<Local, Bit>,
    has_payload: Signal<Local, Bit>,
    storable: Signal<Local, Bit>,
    admit: Signal<Local, Bit>,
    free_request: Signal<Local, Bit>,
    free_response: Signal<Local, Bit>,
}

impl Logic for Admission {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, request_queue, response_queue, rows, holdings);
        dff_setup!(self, clock, requests_released, responses_released);
        dff_setup!(self, clock, repeated, receipt, kept_marked);
        dff_setup!(self, clock, oldest_row, frame_row, next_row, overran);
        dff_setup!(self, clock, writing, written_row, written_data, outcome);
        Source::<Incoming>::link(&mut self.requests, &mut self.request_queue.source);
        self.responses.valid.next = self.response_queue.source.valid.val();
        self.responses.data.next = self.response_queue.source.data.val().arrival.incoming;
        self.response_queue.source.ready.next = self.responses.ready.val();
        self.fill.next.valid = self.writing.q.val();
        self.fill.next.row = self.written_row.q.val();
        self.fill.next.data = self.written_data.q.val();
        self.dropped.next = self.outcome.q.val();
        self.received.next = self.receipt.q.val();
        self.marked.next = self.kept_marked.q.val();
        self.request_queue.setting.next = self.setting.val();
        self.request_queue.claim.next = self.claim.val();
        self.response_queue.claim.next = self.claim.val();
        self.rows.claim.next = self.claim.val();
        self.rows.free.next = (self.oldest_row.q.val() ^ 2048) - self.next_row.q.val();

        self.full.next = (self.next_row.q.val() ^ self.oldest_row.q.val()) == 2048;
        self.writing.d.next = self.parsed.val().valid && !self.full.val();
        if self.parsed.val().valid {
            self.written_row.d.next = self.next_row.q.val().get_bits::<11>(0);
            self.written_data.d.next = self.data.val();
            if self.full.val() {
                self.overran.d.next = true;
            } else {
                self.next_row.d.next = self.next_row.q.val() + 1;
            }
        }

        self.incoming.next = self.parsed.val().arrival.incoming;
        self.incoming.next.offset = self.parsed.val().arrival.incoming.offset
            + (bit_cast::<17, _>(self.frame_row.q.val()) << 6);
        self.response.next = self.incoming.val().packet.operation == Operation::ReadResponse
            || self.incoming.val().packet.operation == Operation::Acknowledge
            || self.incoming.val().packet.operation == Operation::AtomicAcknowledge
            || self.incoming.val().packet.operation == Operation::Notification;
        self.has_payload.next = self.incoming.val().packet.length.any();
        self.storable.next = self.parsed.val().last
            && self.parsed.val().fault == Fault::Nothing
            && !(self.has_payload.val()
                && (self.full.val() || self.overran.q.val() || !self.rows.granted.val()));
        self.request_queue.sink.data.next = self.parsed.val().arrival;
        self.request_queue.sink.data.next.incoming = self.incoming.val();
        self.request_queue.sink.valid.next = self.storable.val() && !self.response.val();
        if self.incoming.val().packet.operation == Operation::ReadResponse {
            self.request_queue.sink.data.next.incoming.packet.length = 0.into();
            self.request_queue.sink.valid.next = self.storable.val() && self.incoming.val().marked;
        }
        self.response_queue.sink.data.next.arrival = self.parsed.val().arrival;
        self.response_queue.sink.data.next.arrival.incoming = self.incoming.val();
        self.response_queue.sink.data.next.reserved = false;
        self.response_queue.sink.valid.next = self.storable.val() && self.response.val();
        if self.response.val() {
            self.admit.next = self.storable.val() && self.response_queue.sink.ready.val();
        } else {
            self.admit.next = self.storable.val() && self.request_queue.sink.ready.val();
        }

        self.kept_marked.d.next = self.admit.val() && self.incoming.val().marked;
        self.request_queue.copy_waits.next = self.storable.val();
        self.receipt.d.next = self.request_queue.copy.val();
        if self.storable.val() {
            self.receipt.d.next.valid = self.admit.val();
            self.receipt.d.next.function = self.incoming.val().function;
            self.receipt.d.next.bytes = self.parsed.val().arrival.bytes;
        }

        self.holdings.sink.data.next.end_row = self.next_row.q.val() + 1;
        self.holdings.sink.data.next.response = self.response.val();
        self.holdings.sink.data.next.repeats = self.parsed.val().arrival.audience.other_count;
        self.holdings.sink.valid.next = self.admit.val() && self.has_payload.val();
        self.holdings.sink.data.next.payer = self.parsed.val().arrival.audience.payer;
        self.rows.taken.next.valid = self.holdings.sink.valid.val();
        self.rows.taken.next.payer = self.parsed.val().arrival.audience.payer;
        self.rows.taken.next.size = self.holdings.sink.data.val().end_row - self.frame_row.q.val();
        self.outcome.d.next = Fault::Nothing;
        if self.parsed.val().last {
            self.overran.d.next = false;
            if self.admit.val() && self.has_payload.val() {
                self.frame_row.d.next = self.next_row.q.val() + 1;
            } else {
                self.next_row.d.next = self.frame_row.q.val();
            }
            if self.parsed.val().fault != Fault::Nothing {
                self.outcome.d.next = self.parsed.val().fault;
            } else if !self.admit.val() {
                self.outcome.d.next = Fault::Overflow;
            }
        }

        self.free_request.next = self.holdings.source.valid.val()
            && !self.holdings.source.data.val().response
            && self.requests_released.q.val().any();
        self.free_response.next = self.holdings.source.valid.val()
            && self.holdings.source.data.val().response
            && self.responses_released.q.val().any();
        self.holdings.source.ready.next = false;
        if self.free_request.val() || self.free_response.val() {
            self.repeated.d.next = self.repeated.q.val() + 1;
            if self.repeated.q.val() == self.holdings.source.data.val().repeats {
                self.repeated.d.next = 0.into();
                self.holdings.source.ready.next = true;
                self.oldest_row.d.next = self.holdings.source.data.val().end_row;
            }
        }
        self.rows.returned.next.valid = self.holdings.source.ready.val();
        self.rows.returned.next.payer = self.holdings.source.data.val().payer;
        self.rows.returned.next.size =
            self.holdings.source.data.val().end_row - self.oldest_row.q.val();
        self.requests_released.d.next = self.requests_released.q.val()
            + (self.released.val() == Release::Request)
            - bit_cast::<12, 1>(self.free_request.val().into());
        self.responses_released.d.next = self.responses_released.q.val()
            + (self.released.val() == Release::Response)
            - bit_cast::<12, 1>(self.free_response.val().into());

        self.idle.next = self.request_queue.idle.val()
            && self.response_queue.idle.val()
            && !self.free_request.val()
            && !self.free_response.val()
            && !self.kept_marked.q.val()
            && self.outcome.q.val() == Fault::Nothing;
    }
}

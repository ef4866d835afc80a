//! All that lies behind the BAR: registers, doorbells, commands, counters and interrupts.

mod counters;
mod doorbells;
mod interrupts;
mod pools;
mod registers;
mod sequencer;
mod slumber;
mod timebase;
mod vectors;
mod vetting;

use viaduct_abi::counters::{COUNT, counter};

use crate::bundles::formats::{BusStatus, PortControl, PortStatus, WorkEntry};
use crate::bundles::*;
use crate::card::Sizes;
use crate::prelude::*;
use counters::Counters;
use doorbells::Doorbells;
use interrupts::Interrupts;
use pools::Pools;
use registers::Registers;
use sequencer::Sequencer;
use slumber::Slumber;
use timebase::Timebase;

/// How far a read has come.
#[derive(LogicState, Clone, Copy, Debug, PartialEq)]
enum Reading {
    Nothing,
    Asked,
    Fetching,
    Fetched,
    Replying,
}

/// Serves the host's accesses to the BAR, in order.
///
/// It takes a write every cycle unless 32 doorbells of a kind wait, and offers a doorbell in the
/// cycle after its write. A read is answered four cycles after its handshake, and holds up later
/// accesses until the reply has been taken. No combinational path crosses the block.
///
/// Join `regions` to the [`Tpt`](crate::tpt::Tpt), and `answers` and `news` to the
/// [`CompletionWriter`](crate::completion::CompletionWriter), as they say.
#[derive(LogicBlock)]
pub struct Control {
    pub clock: Signal<In, Clock>,
    pub access: Sink<RegisterAccess>,
    pub reply: Source<Bits<64>>,
    pub cfg: PcieConfig,
    pub link_up: Signal<In, Bit>,
    pub bus: Signal<In, BusStatus>,
    pub port: Signal<In, PortStatus>,
    pub port_control: Signal<Out, PortControl>,
    /// `RESET` has been written.
    pub reset_asked: Signal<Out, Bit>,
    /// A read is taken in this cycle, or its reply has yet to be.
    pub mid_read: Signal<Out, Bit>,
    /// If high in the cycle after reset, the MSI-X vectors keep their masks.
    pub keep_vectors: Signal<In, Bit>,
    /// Cycles that a simulator left out before this one.
    pub skipped: Signal<In, Bits<32>>,
    /// The low bits of the time, in cycles.
    pub now: Signal<Out, Bits<32>>,
    pub station: Signal<Out, Station>,
    /// The VIs whose contexts have been initialised.
    pub vi_count: Signal<Out, Bits<17>>,
    pub doorbells: Source<Doorbell>,
    pub pushed: Source<WorkEntry>,
    pub receive_doorbells: Source<ReceiveDoorbell>,
    pub pool_doorbells: Source<PoolDoorbell>,
    pub order: Signal<Out, Order>,
    /// What the latest tokens found: a packed `ViSnapshot`.
    pub snapshot: Signal<In, Bits<192>>,
    /// Starts both tokens. This and the four signals below are high for one cycle.
    pub launch: Signal<Out, Bit>,
    pub send_drained: Signal<In, Bit>,
    pub receive_drained: Signal<In, Bit>,
    /// Asks the read engine to say `fenced` when the reads that it has taken are over.
    pub fence: Signal<Out, Bit>,
    pub fenced: Signal<In, Bit>,
    pub regions: RegionClient,
    pub answers: AnswerClient,
    pub news: Signal<In, News>,
    /// MSI-X messages.
    pub writes: Source<WriteRequest>,
    /// What each counter gains in this cycle.
    pub events: [Signal<In, Bits<8>>; COUNT],
    pub doorbells_rung: Signal<Out, Bit>,
    /// A doorbell named a VI that has no context, or no running pool of its page.
    pub doorbells_ignored: Signal<Out, Bit>,
    pub interrupts: Signal<Out, Bit>,
    pub idle: Signal<Out, Bit>,
    timebase: Timebase,
    registers: Registers,
    pages: Doorbells,
    pools: Pools,
    sequencer: Sequencer,
    counters: Counters,
    slumber: Slumber,
    msix: Interrupts,
    /// The latest access. It holds still during a read.
    held: DataReg<RegisterAccess>,
    /// `held` is a write that was taken in the cycle before.
    writing: Reg<Bit>,
    reading: Reg<Reading>,
    fetched: DataReg<Bits<64>>,
    take: Signal<Local, Bit>,
}

impl Control {
    pub fn new(sizes: Sizes) -> Self {
        Self {
            clock: Signal::default(),
            access: Sink::default(),
            reply: Source::default(),
            cfg: PcieConfig::default(),
            link_up: Signal::default(),
            bus: Signal::default(),
            port: Signal::default(),
            port_control: Signal::default(),
            reset_asked: Signal::default(),
            mid_read: Signal::default(),
            keep_vectors: Signal::default(),
            skipped: Signal::default(),
            now: Signal::default(),
            station: Signal::default(),
            vi_count: Signal::default(),
            doorbells: Source::default(),
            pushed: Source::default(),
            receive_doorbells: Source::default(),
            pool_doorbells: Source::default(),
            order: Signal::default(),
            snapshot: Signal::default(),
            launch: Signal::default(),
            send_drained: Signal::default(),
            receive_drained: Signal::default(),
            fence: Signal::default(),
            fenced: Signal::default(),
            regions: RegionClient::default(),
            answers: AnswerClient::default(),
            news: Signal::default(),
            writes: Source::default(),
            events: std::array::from_fn(|_| Signal::default()),
            doorbells_rung: Signal::default(),
            doorbells_ignored: Signal::default(),
            interrupts: Signal::default(),
            idle: Signal::default(),
            timebase: Timebase::default(),
            registers: Registers::new(sizes),
            pages: Doorbells::default(),
            pools: Pools::default(),
            sequencer: Sequencer::new(sizes),
            counters: Counters::default(),
            slumber: Slumber::default(),
            msix: Interrupts::default(),
            held: DataReg::default(),
            writing: Reg::default(),
            reading: Reg::default(),
            fetched: DataReg::default(),
            take: Signal::default(),
        }
    }
}

impl Logic for Control {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, timebase, registers, pages, pools);
        clock!(self, clock, sequencer, counters, slumber, msix);
        dff_setup!(self, clock, held, writing, reading, fetched);

        self.access.ready.next = self.reading.q.val() == Reading::Nothing
            && self.pages.ready.val()
            && self.pools.ready.val();
        self.take.next = self.access.valid.val() && self.access.ready.val();
        self.writing.d.next = self.take.val() && self.access.data.val().write;
        if self.take.val() {
            self.held.d.next = self.access.data.val();
        }
        self.mid_read.next = self.reading.q.val() != Reading::Nothing
            || (self.take.val() && !self.access.data.val().write);
        self.reply.valid.next = self.reading.q.val() == Reading::Replying;
        self.reply.data.next = self.fetched.q.val();
        match self.reading.q.val() {
            Reading::Nothing => {
                if self.take.val() && !self.access.data.val().write {
                    self.reading.d.next = Reading::Asked;
                }
            }
            Reading::Asked => self.reading.d.next = Reading::Fetching,
            Reading::Fetching => self.reading.d.next = Reading::Fetched,
            Reading::Fetched => {
                // Each part gives zero for an address that is not its own.
                self.fetched.d.next = self.registers.value.val()
                    | (self.counters.value.val() + self.slumber.value.val())
                    | self.msix.value.val();
                self.reading.d.next = Reading::Replying;
            }
            _ => {
                if self.reply.ready.val() {
                    self.reading.d.next = Reading::Nothing;
                }
            }
        }

        self.timebase.skipped.next = self.skipped.val();
        self.now.next = self.timebase.now.val().get_bits::<32>(0);

        self.registers.access.next = self.held.q.val();
        self.registers.write.next = self.writing.q.val();
        self.registers.read.next = self.reading.q.val() == Reading::Asked;
        self.registers.now.next = self.timebase.now.val();
        self.registers.link_up.next = self.link_up.val();
        self.registers.bus.next = self.bus.val();
        self.registers.port.next = self.port.val();
        self.port_control.next = self.registers.port_control.val();
        self.reset_asked.next = self.registers.reset_asked.val();
        self.registers.snapshot.next = self.snapshot.val();
        self.station.next = self.registers.station.val();

        // Doorbells are on the path of every message, so they do not wait for `held`.
        self.pages.access.next = self.access.data.val();
        self.pages.write.next = self.take.val() && self.access.data.val().write;
        self.pages.vi_count.next = self.sequencer.vi_count.val();
        Source::<Doorbell>::link(&mut self.doorbells, &mut self.pages.doorbells);
        Source::<WorkEntry>::link(&mut self.pushed, &mut self.pages.pushed);
        Source::<ReceiveDoorbell>::link(
            &mut self.receive_doorbells,
            &mut self.pages.receive_doorbells,
        );
        self.pools.access.next = self.access.data.val();
        self.pools.write.next = self.take.val() && self.access.data.val().write;
        self.pools.change.next = self.sequencer.pool_change.val();
        Source::<PoolDoorbell>::link(&mut self.pool_doorbells, &mut self.pools.doorbells);
        self.doorbells_rung.next = self.pages.rung.val() || self.pools.rung.val();
        self.doorbells_ignored.next = self.pages.ignored.val() || self.pools.ignored.val();

        self.sequencer.access.next = self.held.q.val();
        self.sequencer.write.next = self.writing.q.val();
        self.vi_count.next = self.sequencer.vi_count.val();
        self.sequencer.running_pools.next = self.pools.running.val();
        self.sequencer.pools_idle.next = self.pools.idle.val();
        self.order.next = self.sequencer.order.val();
        self.launch.next = self.sequencer.launch.val();
        self.sequencer.send_drained.next = self.send_drained.val();
        self.sequencer.receive_drained.next = self.receive_drained.val();
        self.fence.next = self.sequencer.fence.val();
        self.sequencer.fenced.next = self.fenced.val();
        RegionClient::link(&mut self.regions, &mut self.sequencer.regions);
        AnswerClient::link(&mut self.answers, &mut self.sequencer.answers);

        self.counters.address.next = self.access.data.val().address;
        self.counters.read.next = self.take.val() && !self.access.data.val().write;
        for i in 0..COUNT {
            self.counters.events[i].next = self.events[i].val();
        }
        self.slumber.address.next = self.held.q.val().address;
        self.slumber.skipped.next = self.skipped.val();
        self.slumber.window_events.next = self.events[counter::STALL_WINDOW].val();

        self.msix.access.next = self.held.q.val();
        self.msix.write.next = self.writing.q.val();
        self.msix.read.next = self.reading.q.val() == Reading::Asked;
        self.msix.allowed.next =
            self.cfg.msix_enable.val() && !self.cfg.msix_mask.val() && self.cfg.bus_master.val();
        self.msix.keep_vectors.next = self.keep_vectors.val();
        self.msix.news.next = self.news.val();
        self.msix.arm.next = self.pages.arm.val();
        Source::<WriteRequest>::link(&mut self.writes, &mut self.msix.writes);
        self.interrupts.next = self.msix.sent.val();

        self.idle.next = self.reading.q.val() == Reading::Nothing
            && !self.writing.q.val()
            && self.pages.idle.val()
            && self.pools.idle.val()
            && self.sequencer.idle.val()
            && self.msix.idle.val();
    }
}

//! All that lies behind the BAR.
//!
//! ```text
//! access ─┬─> doorbells ─> send, receive
//!         └─> gate ─ action ─┬─> registers
//!                            ├─> functions ─> settings, for all blocks
//!                            ├─> commands ──> tokens, regions, answers
//!                            ├─> counters <── events
//!                            └─> interrupts <─ news
//! ```

mod commands;
mod counters;
mod doorbells;
mod functions;
mod gate;
mod interrupts;
mod registers;
mod timebase;

use viaduct_abi::counters::{COUNT, counter};
use viaduct_abi::queues::limit;

use crate::bundles::formats::{BusStatus, PortControl, PortStatus, WorkEntry};
use crate::bundles::*;
use crate::prelude::*;
use commands::mailboxes::Mailboxes;
use commands::sequencer::Sequencer;
use counters::slumber::Slumber;
use counters::tallies::Tallies;
use counters::whole_card::Counters;
use doorbells::pages::Doorbells;
use doorbells::pools::Pools;
use functions::profiles::Profiles;
use functions::roster::Roster;
pub(crate) use functions::window_copy::{UsedSlots, WindowCopy};
use functions::windows::Windows;
use gate::Gate;
use interrupts::Interrupts;
use registers::Registers;
use timebase::Timebase;

/// Serves the accesses of all functions to their BARs, in order.
///
/// It takes a write every cycle unless 32 doorbells of a kind wait, and offers a doorbell in the
/// cycle after its write. A read is answered four cycles after its handshake, and holds up later
/// accesses until the reply has been taken. No combinational path crosses the block.
///
/// For 146 cycles after reset it takes none, and gives every `setting` of every function. Commands
/// and interrupts need a cycle without an access now and then, which the PCIe target leaves after
/// each beat.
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
    /// `RESET` has been written, and the whole card is to be reset.
    pub reset_asked: Signal<Out, Bit>,
    /// A read is taken in this cycle, or its reply has yet to be.
    pub mid_read: Signal<Out, Bit>,
    /// If high in the cycle after reset, the MSI-X vectors keep their masks.
    pub keep_vectors: Signal<In, Bit>,
    /// Likewise, for those of the adapters only.
    pub keep_adapter_vectors: Signal<In, Bit>,
    /// Function 0's FLR. It is this block's while `takes_flr`, and otherwise resets the card.
    pub flr: Signal<In, Bit>,
    pub takes_flr: Signal<Out, Bit>,
    pub flr_done: Signal<Out, Bit>,
    /// Cycles that a simulator left out before this one.
    pub skipped: Signal<In, Bits<32>>,
    /// The low bits of the time, in cycles.
    pub now: Signal<Out, Bits<32>>,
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
    pub sharing: Signal<Out, Sharing>,
    pub setting: Signal<Out, Setting>,
    pub patience: Signal<Out, Bits<24>>,
    pub adapters: Signal<In, AdapterConfig>,
    pub adapters_flr_done: Signal<Out, Bits<8>>,
    pub stalled: Signal<In, Bits<9>>,
    /// This and the rest say whose the `events` are that each function also counts for itself.
    pub sent: Signal<In, Passage>,
    pub received: Signal<In, Passage>,
    pub forged: Signal<In, Passage>,
    pub resender: Signal<In, Bits<4>>,
    pub failed_reader: Signal<In, Bits<4>>,
    pub offender: Signal<In, Bits<4>>,
    pub completer: Signal<In, Bits<4>>,
    pub idle: Signal<Out, Bit>,
    gate: Gate,
    roster: Roster,
    timebase: Timebase,
    registers: Registers,
    profiles: Profiles,
    windows: Windows,
    pages: Doorbells,
    pools: Pools,
    mailboxes: Mailboxes,
    sequencer: Sequencer,
    counters: Counters,
    slumber: Slumber,
    tallies: Tallies,
    msix: Interrupts,
    announced: Reg<Setting>,
    may_interrupt: Signal<Local, Bits<8>>,
}

impl Control {
    pub fn new(sizes: Sizes) -> Self {
        assert!(
            sizes.pools <= limit::POOLS as usize,
            "there can be {} pools at most, not {}",
            limit::POOLS,
            sizes.pools
        );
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
            keep_adapter_vectors: Signal::default(),
            flr: Signal::default(),
            takes_flr: Signal::default(),
            flr_done: Signal::default(),
            skipped: Signal::default(),
            now: Signal::default(),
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
            sharing: Signal::default(),
            setting: Signal::default(),
            patience: Signal::default(),
            adapters: Signal::default(),
            adapters_flr_done: Signal::default(),
            stalled: Signal::default(),
            sent: Signal::default(),
            received: Signal::default(),
            forged: Signal::default(),
            resender: Signal::default(),
            failed_reader: Signal::default(),
            offender: Signal::default(),
            completer: Signal::default(),
            idle: Signal::default(),
            gate: Gate::default(),
            roster: Roster::default(),
            timebase: Timebase::default(),
            registers: Registers::new(sizes),
            profiles: Profiles::default(),
            windows: Windows::new(sizes),
            pages: Doorbells::default(),
            pools: Pools::default(),
            mailboxes: Mailboxes::default(),
            sequencer: Sequencer::new(sizes.vis),
            counters: Counters::default(),
            slumber: Slumber::default(),
            tallies: Tallies::default(),
            msix: Interrupts::default(),
            announced: Reg::default(),
            may_interrupt: Signal::default(),
        }
    }
}

impl Logic for Control {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, gate, roster, timebase, registers, profiles);
        clock!(self, clock, windows, pages, pools, mailboxes, sequencer);
        clock!(self, clock, counters, slumber, tallies, msix);
        dff_setup!(self, clock, announced);

        // Accesses. Each part gives zero for an address that is not its own.
        self.gate.access.data.next = self.access.data.val();
        self.gate.access.valid.next = self.access.valid.val();
        self.access.ready.next = self.gate.access.ready.val();
        Source::<Bits<64>>::link(&mut self.reply, &mut self.gate.reply);
        self.mid_read.next = self.gate.mid_read.val();
        self.gate.room.next = self.pages.ready.val() && self.pools.ready.val();
        self.gate.open.next = self.roster.open.val();
        self.gate.news_coming.next = self.news.val().valid;
        self.gate.keep_vectors.next = self.keep_vectors.val();
        self.gate.keep_adapter_vectors.next = self.keep_adapter_vectors.val();
        self.gate.counters_ready.next = self.tallies.ready.val();
        self.gate.value.next = self.registers.value.val()
            | self.profiles.value.val()
            | self.windows.value.val()
            | self.mailboxes.value.val()
            | (self.counters.value.val() + self.slumber.value.val())
            | self.tallies.value.val()
            | self.msix.value.val();

        self.timebase.skipped.next = self.skipped.val();
        self.now.next = self.timebase.now.val().get_bits::<32>(0);

        self.registers.action.next = self.gate.action.val();
        self.registers.now.next = self.timebase.now.val();
        self.registers.link_up.next = self.link_up.val();
        self.registers.bus.next = self.bus.val();
        self.registers.port.next = self.port.val();
        self.registers.resetting.next = self.roster.status.val().resetting;
        self.port_control.next = self.registers.port_control.val();
        self.patience.next = self.registers.patience.val();

        // The functions and their settings.
        self.roster.action.next = self.gate.action.val();
        self.roster.setting.next = self.announced.q.val();
        self.roster.stalls.next = self.stalled.val();
        self.roster.flr.next = (bit_cast::<9, _>(self.adapters.val().flr) << 1)
            | bit_cast::<9, 1>(self.flr.val().into());
        self.takes_flr.next = self.roster.takes_flr.val();
        self.flr_done.next = self.roster.flr_done.val().get_bit(0);
        self.adapters_flr_done.next = self.roster.flr_done.val().get_bits::<8>(1);
        self.reset_asked.next = self.roster.card_reset_asked.val();
        self.sharing.next = self.roster.sharing.val();
        self.profiles.action.next = self.gate.action.val();
        self.profiles.status.next = self.roster.status.val();
        self.windows.action.next = self.gate.action.val();
        self.setting.next = self.announced.q.val();
        self.sequencer.announcing.next = self.profiles.setting.val().topic != Topic::Nothing;
        self.announced.d.next.topic = Topic::Nothing;
        if self.sequencer.announcing.val() {
            self.announced.d.next = self.profiles.setting.val();
        } else if self.windows.setting.val().topic != Topic::Nothing {
            self.announced.d.next = self.windows.setting.val();
        }

        // Doorbells are on the path of every message, so they do not wait for the action.
        self.pages.access.next = self.access.data.val();
        self.pages.write.next = self.gate.taking_write.val();
        self.pages.setting.next = self.announced.q.val();
        Source::<Doorbell>::link(&mut self.doorbells, &mut self.pages.doorbells);
        Source::<WorkEntry>::link(&mut self.pushed, &mut self.pages.pushed);
        Source::<ReceiveDoorbell>::link(
            &mut self.receive_doorbells,
            &mut self.pages.receive_doorbells,
        );
        self.pools.access.next = self.access.data.val();
        self.pools.write.next = self.gate.taking_write.val();
        self.pools.setting.next = self.announced.q.val();
        self.pools.change.next = self.sequencer.pool_change.val();
        Source::<PoolDoorbell>::link(&mut self.pool_doorbells, &mut self.pools.doorbells);
        self.doorbells_rung.next = self.pages.rung.val() || self.pools.rung.val();
        self.doorbells_ignored.next = self.pages.ignored.val() || self.pools.ignored.val();

        // Commands.
        self.mailboxes.action.next = self.gate.action.val();
        self.mailboxes.resetting.next = self.roster.resetting.val();
        self.mailboxes.free.next = self.sequencer.free.val() && self.gate.prepared.val();
        self.mailboxes.answering.next = self.sequencer.answering.val();
        self.mailboxes.answered.next = self.sequencer.answered.val();
        self.mailboxes.snapshot.next = self.snapshot.val();
        self.mailboxes.has_snapshot.next = self.sequencer.has_snapshot.val();
        self.sequencer.turn.next = self.mailboxes.turn.val();
        self.sequencer.argument.next = self.mailboxes.argument.val();
        self.windows.owner.next = self.mailboxes.turn.val().function;
        self.windows.topic.next = self.sequencer.topic.val();
        self.windows.count.next = self.sequencer.count.val();
        self.windows.used.next = self.sequencer.used.val();
        self.sequencer.granted.next = self.windows.granted.val();
        self.sequencer.allotment.next = self.windows.allotment.val();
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

        // The end of a function's reset.
        self.sequencer.interrupting.next = self.msix.offering.val()
            && self.msix.sender.val() == self.mailboxes.turn.val().function;
        self.tallies.clear.next = self.sequencer.clear_counters.val();
        self.tallies.owner.next = self.mailboxes.turn.val().function;
        self.sequencer.counters_cleared.next = self.tallies.cleared.val();
        self.gate.wipe_wanted.next = self.sequencer.wipe.val();
        self.gate.wiped.next = self.mailboxes.turn.val().function;
        self.sequencer.wiped.next = self.gate.action.val().wipe;

        // The whole card's counters, which only function 0 reads.
        self.counters.address.next = self.access.data.val().address;
        self.counters.read.next = self.gate.taking_read.val();
        self.counters.hidden.next = self.access.data.val().function.any();
        for i in 0..COUNT {
            self.counters.events[i].next = self.events[i].val();
        }
        self.slumber.address.next = self.gate.action.val().address;
        self.slumber.hidden.next = self.gate.action.val().function.any();
        self.slumber.skipped.next = self.skipped.val();
        self.slumber.window_events.next = self.events[counter::STALL_WINDOW].val();

        // Each function's own, in the order of `OWN_COUNTERS`.
        self.tallies.action.next = self.gate.action.val();
        self.tallies.events[0].next = self.sent.val();
        self.tallies.events[1].next = self.sent.val();
        self.tallies.events[2].next = self.received.val();
        self.tallies.events[3].next = self.received.val();
        for i in 4..11 {
            self.tallies.events[i].next = ZERO.val();
        }
        self.tallies.events[4].next.valid = self.events[counter::RESENDS].val().any();
        self.tallies.events[4].next.function = self.resender.val();
        self.tallies.events[5].next.valid = self.events[counter::TIMEOUTS].val().any();
        self.tallies.events[5].next.function = self.resender.val();
        self.tallies.events[6].next.valid = self.doorbells_rung.val();
        self.tallies.events[6].next.function = self.gate.action.val().function;
        self.tallies.events[7].next.valid = self.events[counter::PROTECTION_FAULTS].val().any();
        self.tallies.events[7].next.function = self.offender.val();
        self.tallies.events[8].next.valid = self.events[counter::DMA_READ_ERRORS].val().any();
        self.tallies.events[8].next.function = self.failed_reader.val();
        self.tallies.events[9].next.valid = self.events[counter::COMPLETIONS].val().any();
        self.tallies.events[9].next.function = self.completer.val();
        self.tallies.events[10].next.valid = self.msix.sent.val();
        self.tallies.events[10].next.function = self.msix.sender.val();
        self.tallies.events[11].next = self.forged.val();

        // Interrupts.
        self.msix.action.next = self.gate.action.val();
        self.msix.masks.next = self.gate.action.val().masks || self.roster.in_flr.val();
        self.may_interrupt.next = self.adapters.val().msix_enable
            & !self.adapters.val().msix_mask
            & self.adapters.val().bus_master;
        self.msix.allowed.next =
            (bit_cast::<9, _>(self.may_interrupt.val()) << 1) & self.roster.open.val();
        if self.cfg.msix_enable.val() && !self.cfg.msix_mask.val() && self.cfg.bus_master.val() {
            self.msix.allowed.next =
                ((bit_cast::<9, _>(self.may_interrupt.val()) << 1) | 1) & self.roster.open.val();
        }
        self.msix.news.next = self.news.val();
        Source::<WriteRequest>::link(&mut self.writes, &mut self.msix.writes);
        self.interrupts.next = self.msix.sent.val();

        self.idle.next = self.gate.idle.val()
            && self.roster.idle.val()
            && self.announced.q.val().topic == Topic::Nothing
            && self.pages.idle.val()
            && self.pools.idle.val()
            && self.mailboxes.idle.val()
            && self.sequencer.idle.val()
            && self.msix.idle.val();
    }
}

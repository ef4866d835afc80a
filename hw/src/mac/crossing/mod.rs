//! Carries frames between the core's clock and the MAC's two.
//!
//! ```text
//!            clock        │        tx_clock
//!  tx ─> gate ─> outgoing queue ──┬─> cutoff ─> to_mac
//!                         │       v
//!                         ├─ returning queue ─────────
//!                         │       v
//!  rx <─ cutoff <─ incoming queue <─ gate <─ from_mac
//!                         │        rx_clock
//! ```

mod flush;
mod gates;
mod queue;

use viaduct_abi::queues::limit;

use self::flush::{Leader, Liaison};
use self::gates::{Cutoff, Gate};
use self::queue::FrameQueue;
use crate::bundles::*;
use crate::net::layout::Beat;
use crate::prelude::*;

// A frame leaves only once all of it is in the queue.
const _: () = assert!(limit::FRAME_BYTES.div_ceil(64) < tuning::OUTGOING_ROWS);

/// What the MAC's receiver knows of the link.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct Line {
    pub signal: Bit,
    pub remote_fault: Bit,
}

/// The queues to and from a MAC, and the state of its link. The three clocks may be unrelated.
///
/// A frame goes to the MAC whole and with no gap, unless the core marked it as bad. A frame from
/// the MAC passes beat by beat, or is dropped and counted in `rx_lost` if the core has fallen behind.
///
/// A reset on any clock, the loss of `tx_clock` or `rx_clock`, a fault of the link, or a change of
/// `loopback` takes `link_up` low and empties the queues. A frame that has partly left then ends at
/// once with a beat that marks it as bad. While `link_up` is low, frames are taken and dropped.
///
/// In `loopback`, frames come back through both clocks of the MAC, which sees none of them and
/// whose resets and link then do not matter.
#[derive(LogicBlock, Default)]
pub struct Crossing {
    pub clock: Signal<In, Clock>,
    pub tx: AxisIn<64, 1>,
    pub rx: Signal<Out, Beat>,
    pub rx_valid: Signal<Out, Bit>,
    /// One pulse for each frame that found no room.
    pub rx_lost: Signal<Out, Bit>,
    pub loopback: Signal<In, Bit>,
    /// No further frame goes to the MAC, from a few cycles later.
    pub paused: Signal<In, Bit>,
    /// `mac_sending`, a few cycles later.
    pub sending: Signal<Out, Bit>,
    pub link_up: Signal<Out, Bit>,
    pub no_signal: Signal<Out, Bit>,
    pub remote_fault: Signal<Out, Bit>,
    /// Work on any clock, the MAC's included. What is passing between two may not show for a while.
    pub busy: Signal<Out, Bit>,

    pub tx_clock: Signal<In, Clock>,
    pub to_mac: Source<Beat>,
    pub mac_can_send: Signal<In, Bit>,
    pub mac_sending: Signal<In, Bit>,

    pub rx_clock: Signal<In, Clock>,
    pub from_mac: Signal<In, Beat>,
    pub from_mac_valid: Signal<In, Bit>,
    pub line: Signal<In, Line>,
    pub mac_receiving: Signal<In, Bit>,

    leader: Leader,
    transmit: Liaison,
    receive: Liaison,
    outgoing_gate: Gate,
    outgoing: FrameQueue,
    outgoing_cutoff: Cutoff,
    returning: FrameQueue,
    incoming_gate: Gate,
    incoming: FrameQueue,
    incoming_cutoff: Cutoff,
    signal: Synchroniser<Bit>,
    fault: Synchroniser<Bit>,
    pause: Synchroniser<Bit>,
    unfinished: Synchroniser<Bit>,
    losses: GrayCount,
    reported_losses: DataReg<Bits<8>>,
    reporting: Reg<Bit>,
    was_loopback: Reg<Bit>,
    returning_room: Signal<Local, Bit>,
    crowded: Signal<Local, Bit>,
    full: Signal<Local, Bit>,
}

impl Logic for Crossing {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, leader, transmit, receive);
        clock!(self, clock, outgoing_gate, outgoing, incoming_cutoff);
        dff_setup!(self, clock, reported_losses, reporting, was_loopback);
        self.incoming.read_clock.next = self.clock.val();
        self.signal.to_clock.next = self.clock.val();
        self.fault.to_clock.next = self.clock.val();
        self.losses.to_clock.next = self.clock.val();
        self.transmit.far_clock.next = self.tx_clock.val();
        self.outgoing.read_clock.next = self.tx_clock.val();
        self.outgoing_cutoff.clock.next = self.tx_clock.val();
        self.returning.clock.next = self.tx_clock.val();
        self.receive.far_clock.next = self.rx_clock.val();
        self.returning.read_clock.next = self.rx_clock.val();
        self.incoming_gate.clock.next = self.rx_clock.val();
        self.incoming.clock.next = self.rx_clock.val();
        self.signal.from_clock.next = self.rx_clock.val();
        self.fault.from_clock.next = self.rx_clock.val();
        self.losses.clock.next = self.rx_clock.val();

        // The link.
        self.signal.sent.next = self.line.val().signal;
        self.fault.sent.next = self.line.val().remote_fault;
        self.no_signal.next = !self.signal.seen.val() || self.receive.stopped.val();
        self.remote_fault.next = self.fault.seen.val();
        self.transmit.far_healthy.next = self.mac_can_send.val();
        self.receive.far_healthy.next = self.line.val().signal && !self.line.val().remote_fault;
        self.transmit.loopback.next = self.loopback.val();
        self.receive.loopback.next = self.loopback.val();
        self.was_loopback.d.next = self.loopback.val();
        self.leader.trouble.next = self.transmit.stopped.val()
            || self.receive.stopped.val()
            || self.loopback.val() != self.was_loopback.q.val()
            || !(self.loopback.val() || (self.transmit.ready.val() && self.receive.ready.val()));
        self.link_up.next = self.leader.open.val();

        // Emptying.
        self.transmit.request.next = self.leader.request.val();
        self.receive.request.next = self.leader.request.val();
        self.leader.requested.next = self.transmit.requested.val();
        self.leader.tx_acknowledged.next = self.transmit.acknowledged.val();
        self.leader.rx_acknowledged.next = self.receive.acknowledged.val();
        self.outgoing.clear.next = self.leader.clear.val();
        self.outgoing.read_clear.next = self.transmit.far_clear.val();
        self.returning.clear.next = self.transmit.far_clear.val();
        self.returning.read_clear.next = self.receive.far_clear.val();
        self.incoming.clear.next = self.receive.far_clear.val();
        self.losses.clear.next = self.receive.far_clear.val();
        self.incoming.read_clear.next = self.leader.clear.val();

        // From the core.
        self.outgoing_gate.open.next = self.leader.open.val();
        self.outgoing_gate.crowded.next = false;
        self.outgoing_gate.full.next = false;
        self.tx.tready.next = !self.outgoing_gate.passing.val()
            || self.outgoing.level.val() < tuning::OUTGOING_ROWS.to_bits();
        self.outgoing_gate.valid.next = self.tx.tvalid.val() && self.tx.tready.val();
        self.outgoing_gate.last.next = self.tx.tlast.val();
        self.outgoing.whole.next = true;
        self.outgoing.push.next =
            self.tx.tvalid.val() && self.tx.tready.val() && self.outgoing_gate.passing.val();
        self.outgoing.beat.next.data = self.tx.tdata.val();
        self.outgoing.beat.next.keep = self.tx.tkeep.val();
        self.outgoing.beat.next.last = self.tx.tlast.val();
        self.outgoing.beat.next.bad = self.tx.tuser.val().any();

        // To the MAC, or back.
        Source::<Beat>::link(&mut self.to_mac, &mut self.outgoing_cutoff.source);
        self.outgoing_cutoff.open.next = self.transmit.far_open.val();
        self.outgoing_cutoff.sink.data.next = self.outgoing.source.data.val();
        self.outgoing_cutoff.sink.valid.next = self.outgoing.source.valid.val();
        self.returning_room.next = self.transmit.far_loopback.val()
            && self.returning.level.val() < tuning::INCOMING_ROWS.to_bits();
        self.outgoing.source.ready.next =
            self.outgoing_cutoff.sink.ready.val() || self.returning_room.val();
        self.returning.whole.next = false;
        self.returning.push.next = self.outgoing.source.valid.val() && self.returning_room.val();
        self.returning.beat.next = self.outgoing.source.data.val();

        // Pauses.
        self.pause.from_clock.next = self.clock.val();
        self.pause.to_clock.next = self.tx_clock.val();
        self.pause.sent.next = self.paused.val();
        self.outgoing_cutoff.paused.next = self.pause.seen.val();
        self.incoming_cutoff.paused.next = false;
        self.unfinished.from_clock.next = self.tx_clock.val();
        self.unfinished.to_clock.next = self.clock.val();
        self.unfinished.sent.next = self.mac_sending.val();
        self.sending.next = self.unfinished.seen.val();

        // From the MAC.
        self.crowded.next = self.incoming.level.val() >= tuning::INCOMING_ROWS.to_bits();
        self.full.next = self.incoming.level.val() >= tuning::INCOMING_BRIM_ROWS.to_bits();
        self.incoming_gate.open.next = self.receive.far_open.val();
        self.incoming_gate.crowded.next = self.crowded.val();
        self.incoming_gate.full.next = self.full.val();
        self.incoming_gate.valid.next = self.from_mac_valid.val();
        self.incoming_gate.last.next = self.from_mac.val().last;
        self.losses.step.next = self.incoming_gate.lost.val();
        self.returning.source.ready.next = !self.crowded.val();
        self.incoming.whole.next = false;
        if self.receive.far_loopback.val() {
            self.incoming.push.next = self.returning.source.valid.val() && !self.crowded.val();
            self.incoming.beat.next = self.returning.source.data.val();
        } else {
            self.incoming.push.next = self.from_mac_valid.val() && self.incoming_gate.passing.val();
            self.incoming.beat.next = self.from_mac.val();
            if self.full.val() && !self.from_mac.val().last {
                self.incoming.beat.next.last = true;
                self.incoming.beat.next.bad = true;
            }
        }

        // To the core.
        Source::<Beat>::join(&mut self.incoming.source, &mut self.incoming_cutoff.sink);
        self.incoming_cutoff.open.next = self.leader.open.val();
        self.incoming_cutoff.source.ready.next = true;
        self.rx.next = self.incoming_cutoff.source.data.val();
        self.rx_valid.next = self.incoming_cutoff.source.valid.val();
        self.rx_lost.next = self.reporting.q.val();
        self.reporting.d.next = false;
        if self.leader.clear.val() {
            self.reported_losses.d.next = 0.into();
        } else if self.leader.open.val() && self.reported_losses.q.val() != self.losses.seen.val() {
            self.reported_losses.d.next = self.reported_losses.q.val() + 1;
            self.reporting.d.next = true;
        }

        self.transmit.far_busy.next = self.mac_sending.val()
            || self.outgoing.source.valid.val()
            || self.returning.level.val().any();
        self.receive.far_busy.next = self.mac_receiving.val()
            || self.incoming_gate.mid_frame.val()
            || self.incoming.level.val().any();
        self.busy.next = !self.leader.settled.val()
            || self.transmit.busy.val()
            || self.receive.busy.val()
            || self.outgoing.level.val().any()
            || self.reporting.q.val();
    }
}

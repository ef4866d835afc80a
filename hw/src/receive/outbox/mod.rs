//! Sorts replies into those that may hurry and those that must queue.

mod lanes;

pub use self::lanes::Turn;
use self::lanes::{LANES, Lanes};
use super::items::{Answer, Reply};
use crate::bundles::*;
use crate::prelude::*;

/// Lets an ACK pass the data of other VIs, but never an earlier Read response of its own.
///
/// Each reply that queues for the responder draws a ticket of its lane, and the VI keeps its latest. An ACK
/// queues too if that ticket has not yet left the transmit buffer. Both ways take two cycles.
///
/// A card that is not shared has one lane, and takes no reply while 128 wait in it. A shared one
/// never waits for a lane: the sequencer must shed the packets of those that are `crowded`.
#[derive(LogicBlock, Default)]
pub struct Outbox {
    pub clock: Signal<In, Clock>,
    /// Its `ready` does not depend on `valid`.
    pub replies: Sink<Reply>,
    /// Only without a reply: the peer that `replies` names gets a CNP, if there is room to hurry.
    pub notifies: Signal<In, Bit>,
    /// There was, a cycle before.
    pub notified: Signal<Out, Bit>,
    /// The reply's lane and the ticket of its VI, from a cycle before the reply.
    pub lane: Signal<In, Bits<4>>,
    pub ticket: Signal<In, Bits<16>>,
    pub next_ticket: Signal<Out, Bits<16>>,
    /// The reply that drew that ticket has not left. It follows the ticket by a cycle.
    pub unanswered: Signal<Out, Bit>,
    pub departure: Signal<In, Departure>,
    pub acknowledgements: Source<Acknowledgement>,
    /// These ten are those of the [`Lanes`].
    pub queued: Source<Reply>,
    pub turn: Signal<Out, Turn>,
    pub finished: Signal<In, Bit>,
    pub paused: Signal<In, Bit>,
    pub sharing: Signal<In, Sharing>,
    pub wants: Signal<Out, Bits<9>>,
    pub held: Signal<In, Bits<9>>,
    pub braked: Signal<In, Bits<9>>,
    pub braking: Signal<In, Bit>,
    pub crowded: Signal<Out, Bits<9>>,
    /// Some reply waits for the responder.
    pub backed_up: Signal<Out, Bit>,
    /// No ACK is waiting to hurry.
    pub hurried: Signal<Out, Bit>,
    pub idle: Signal<Out, Bit>,
    fast: Fifo<Acknowledgement, 32>,
    lanes: Lanes,
    /// For each lane, the tickets whose last packet has left: twice, for two read ports.
    served: ZeroedRam<Bits<10>, LANES>,
    served_shown: ZeroedRam<Bits<10>, LANES>,
    /// Tickets of all lanes whose last packet has not left.
    outstanding: Reg<Bits<12>>,
    behind: DataReg<Bit>,
    crowds: DataReg<Bit>,
    took_cnp: Reg<Bit>,
    /// Those of the reply's lane, and the tickets that it has given since the VI's.
    unserved: Signal<Local, Bits<10>>,
    age: Signal<Local, Bits<16>>,
    departing: Signal<Local, Bits<4>>,
    next_served: Signal<Local, Bits<10>>,
    queues: Signal<Local, Bit>,
    draws: Signal<Local, Bit>,
    serves: Signal<Local, Bit>,
}

impl Logic for Outbox {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, fast, lanes, served, served_shown);
        dff_setup!(self, clock, outstanding, behind, crowds, took_cnp);
        Source::<Acknowledgement>::link(&mut self.acknowledgements, &mut self.fast.source);
        Source::<Reply>::link(&mut self.queued, &mut self.lanes.offers);
        self.lanes.sharing.next = self.sharing.val();
        self.lanes.held.next = self.held.val();
        self.lanes.braked.next = self.braked.val();
        self.lanes.braking.next = self.braking.val();
        self.lanes.finished.next = self.finished.val();
        self.lanes.paused.next = self.paused.val();
        self.wants.next = self.lanes.wants.val();
        self.turn.next = self.lanes.turn.val();
        self.crowded.next = self.lanes.crowded.val();
        self.backed_up.next = self.lanes.waiting.val().any();
        self.hurried.next = self.fast.count.val() == 0;
        self.idle.next = self.hurried.val() && self.outstanding.q.val() == 0;

        // A ticket so old that its number has come round again only costs an ACK some time.
        self.lanes.lane.next = self.lane.val();
        self.served_shown.read_address.next = self.lane.val();
        self.unserved.next =
            self.lanes.joined.val().get_bits::<10>(0) - self.served_shown.read_data.val();
        self.age.next = self.lanes.joined.val() - self.ticket.val();
        self.behind.d.next = self.age.val() < bit_cast::<16, _>(self.unserved.val());
        self.crowds.d.next =
            self.sharing.val().shared && self.unserved.val() >= tuning::CROWDED_REPLIES.to_bits();
        self.unanswered.next = self.behind.q.val();
        self.queues.next = self.behind.q.val()
            || self.replies.data.val().flush
            || self.replies.data.val().answer != Answer::Acknowledge;
        self.next_ticket.next = self.ticket.val();
        if self.queues.val() {
            self.next_ticket.next = self.lanes.joined.val() + 1;
        }

        self.replies.ready.next = self.fast.sink.ready.val()
            && (self.sharing.val().shared || self.lanes.waiting.val() < 128);
        self.draws.next = self.replies.valid.val() && self.replies.ready.val() && self.queues.val();
        self.lanes.joins.next = self.draws.val();
        self.lanes.reply.next = self.replies.data.val();
        self.lanes.crowds.next = self.crowds.q.val();
        self.fast.sink.valid.next = self.notifies.val()
            || (self.replies.valid.val() && self.replies.ready.val() && !self.queues.val());
        self.fast.sink.data.next = self.replies.data.val().header;
        self.fast.sink.data.next.notifies = self.notifies.val();
        self.took_cnp.d.next = self.notifies.val() && self.fast.sink.ready.val();
        self.notified.next = self.took_cnp.q.val();

        self.serves.next = self.departure.val().report == Report::Responder;
        self.departing.next = 0.into();
        if self.departure.val().vi == 0 {
            self.departing.next = self.lanes.token_lane.val();
        } else if self.sharing.val().shared {
            self.departing.next = self.departure.val().function;
        }
        self.served.read_address.next = self.departing.val();
        self.next_served.next = self.served.read_data.val() + 1;
        self.served.write.next = self.serves.val();
        self.served.write_address.next = self.departing.val();
        self.served.write_data.next = self.next_served.val();
        self.served_shown.write.next = self.serves.val();
        self.served_shown.write_address.next = self.departing.val();
        self.served_shown.write_data.next = self.next_served.val();
        if self.draws.val() && !self.serves.val() {
            self.outstanding.d.next = self.outstanding.q.val() + 1;
        } else if self.serves.val() && !self.draws.val() {
            self.outstanding.d.next = self.outstanding.q.val() - 1;
        }
    }
}

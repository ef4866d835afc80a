//! The receive path: from request packets to host memory, completions and replies.
//!
//! ```text
//! requests -> sequencer -> receiver -> outbox -> responder -> fragments
//!              ^ |            ^           '-----------------> acknowledgements
//! doorbells ---' +> lookahead +
//!                '--> pools --' <--- pool doorbells
//! ```
//!
//! On a shared card the outbox has a lane for each function, and the warden names the functions
//! whose packets are shed, so that those of the others go on.

mod brake;
mod decoder;
mod items;
mod lookahead;
mod outbox;
mod pools;
mod receiver;
mod responder;
mod sequencer;
mod warden;

use self::brake::Brake;
use self::items::{Arrival, Errand, Feedback, Hint, Offer, Receive, Reply};
use self::lookahead::Lookahead;
use self::outbox::Outbox;
use self::pools::Pools;
use self::receiver::Receiver;
use self::responder::Responder;
use self::sequencer::Sequencer;
use self::warden::Warden;
use crate::bundles::*;
use crate::prelude::*;

/// Serves the peers of all VIs, and the raw receive queues.
///
/// Requests are carried out in the order of their arrival, and none but a Read twice. Every buffer
/// passes the TPT before it is read or written, and a receive completes only after its data.
#[derive(LogicBlock, Default)]
pub struct ReceivePath {
    pub clock: Signal<In, Clock>,
    pub order: Signal<In, Order>,
    pub launch: Signal<In, Bit>,
    /// High for one cycle when the token has passed the responder and all replies from before it
    /// have left the transmit buffer.
    pub drained: Signal<Out, Bit>,
    pub snapshot: Signal<Out, Bits<192>>,
    pub now: Signal<In, Bits<32>>,
    /// For one cycle: a reliable VI has had a CNP from its peer.
    pub notified: Signal<In, Subject>,
    pub requests: Sink<Incoming>,
    pub doorbells: Sink<ReceiveDoorbell>,
    pub pool_doorbells: Sink<PoolDoorbell>,
    pub acknowledgements: Source<Acknowledgement>,
    pub fragments: Source<Fragment>,
    pub departure: Signal<In, Departure>,
    pub completions: Source<Completion>,
    /// The faults of Reads that had been admitted, and the pools that are low.
    pub faults: Source<Completion>,
    pub writes: Source<WriteRequest>,
    pub released: Signal<In, Release>,
    pub ring_dma: ReadClient,
    pub pool_dma: ReadClient,
    /// For lists of segments, and whatever else the receiver waits for.
    pub segment_dma: ReadClient,
    pub scatter_tpt: TptClient,
    pub read_tpt: TptClient,
    pub rx_no_connection: Signal<Out, Bit>,
    pub rx_duplicate: Signal<Out, Bit>,
    pub rx_out_of_order: Signal<Out, Bit>,
    pub rx_no_receive: Signal<Out, Bit>,
    /// The packets that are dropped in this cycle for the sake of other functions.
    pub rx_shed: Signal<Out, Bits<2>>,
    pub pool_buffers: Signal<Out, Bit>,
    pub atomics: Signal<Out, Bit>,
    pub tx_cnps: Signal<Out, Bit>,
    pub holdups: Signal<Out, ReceiveHoldups>,
    pub sharing: Signal<In, Sharing>,
    /// A frame has entered the receive buffer.
    pub received: Signal<In, Passage>,
    /// The functions that could start a packet now.
    pub wants: Signal<Out, Bits<9>>,
    /// The functions that may not.
    pub held: Signal<In, Bits<9>>,
    pub idle: Signal<Out, Bit>,
    sequencer: Sequencer,
    lookahead: Lookahead,
    pools: Pools,
    receiver: Receiver,
    outbox: Outbox,
    responder: Responder,
    brake: Brake,
    warden: Warden,
    /// `faults` is for the pools, and not for the responder.
    pools_turn: Reg<Bit>,
}

impl ReceivePath {
    pub fn new(vis: usize, pools: usize) -> Self {
        Self {
            sequencer: Sequencer::new(vis),
            lookahead: Lookahead::new(),
            pools: Pools::new(pools),
            receiver: Receiver::new(vis),
            ..Self::default()
        }
    }
}

impl Logic for ReceivePath {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, sequencer, lookahead, pools);
        clock!(self, clock, receiver, outbox, responder, brake, warden);
        dff_setup!(self, clock, pools_turn);

        self.sequencer.order.next = self.order.val();
        self.sequencer.now.next = self.now.val();
        self.sequencer.launch.next = self.launch.val();
        Sink::<Incoming>::link(&mut self.requests, &mut self.sequencer.requests);
        Source::<Feedback>::join(&mut self.receiver.feedback, &mut self.sequencer.feedback);
        Sink::<ReceiveDoorbell>::link(&mut self.doorbells, &mut self.sequencer.doorbells);

        Source::<Errand>::join(&mut self.sequencer.errands, &mut self.lookahead.errands);
        Source::<Hint>::join(&mut self.lookahead.hints, &mut self.sequencer.hints);
        self.sequencer.eager.next = self.lookahead.eager.val();
        self.sequencer.settled.next = self.lookahead.settled.val() && self.pools.settled.val();
        ReadClient::link(&mut self.ring_dma, &mut self.lookahead.dma);

        self.pools.order.next = self.order.val();
        self.pools.launch.next = self.launch.val();
        self.pools.pool.next = self.sequencer.pool.val();
        self.pools.claim.next = self.sequencer.claim.val();
        self.pools.nudge.next = self.sequencer.nudge.val();
        self.sequencer.stocked.next = self.pools.stocked.val();
        self.pools.keep.next = self.receiver.keep.val();
        Sink::<PoolDoorbell>::link(&mut self.pool_doorbells, &mut self.pools.doorbells);
        Source::<Offer>::join(&mut self.pools.offers, &mut self.receiver.offers);
        ReadClient::link(&mut self.pool_dma, &mut self.pools.dma);

        self.receiver.backlog.next = self.sequencer.backlog.val();
        self.receiver.unanswered.next = self.outbox.unanswered.val();
        self.receiver.order.next = self.order.val();
        self.receiver.released.next = self.released.val();
        self.receiver.next_ticket.next = self.outbox.next_ticket.val();
        Source::<Arrival>::join(&mut self.sequencer.arrivals, &mut self.receiver.arrivals);
        Source::<Receive>::join(&mut self.lookahead.receives, &mut self.receiver.receives);
        Source::<WriteRequest>::link(&mut self.writes, &mut self.receiver.writes);
        Source::<Completion>::link(&mut self.completions, &mut self.receiver.completions);
        TptClient::link(&mut self.scatter_tpt, &mut self.receiver.tpt);
        ReadClient::link(&mut self.segment_dma, &mut self.receiver.dma);

        self.warden.shared.next = self.sharing.val().shared;
        self.warden.awaits.next = self.receiver.awaits.val();
        self.warden.served.next = self.receiver.served.val();
        self.warden.entry_reader.next = self.lookahead.reader.val();
        self.warden.offer_reader.next = self.pools.reader.val();
        self.warden.backlog.next = self.sequencer.backlog.val();
        self.warden.received.next = self.received.val();
        self.warden.caught_up.next = self.sequencer.idle.val() && self.receiver.idle.val();
        self.warden.launch.next = self.launch.val();
        self.drained.next =
            self.departure.val().report == Report::Responder && self.departure.val().vi == 0;
        self.warden.drained.next = self.drained.val();
        self.sequencer.shared.next = self.sharing.val().shared;
        self.sequencer.crowded.next = self.outbox.crowded.val();
        self.sequencer.debtors.next = self.warden.debtors.val();
        self.pools.debtors.next = self.warden.debtors.val();
        self.receiver.debtors.next = self.warden.debtors.val();

        self.outbox.sharing.next = self.sharing.val();
        self.outbox.held.next = self.held.val();
        self.wants.next = self.outbox.wants.val();
        self.outbox.lane.next = self.receiver.lane.val();
        self.outbox.ticket.next = self.receiver.ticket.val();
        self.outbox.departure.next = self.departure.val();
        Source::<Reply>::join(&mut self.receiver.replies, &mut self.outbox.replies);
        Source::<Acknowledgement>::link(
            &mut self.acknowledgements,
            &mut self.outbox.acknowledgements,
        );

        self.responder.turn.next = self.outbox.turn.val();
        self.outbox.finished.next = self.responder.finished.val();
        self.outbox.paused.next = self.responder.paused.val();
        self.responder.hurried.next = self.outbox.hurried.val();
        Source::<Reply>::join(&mut self.outbox.queued, &mut self.responder.replies);
        Source::<Fragment>::link(&mut self.fragments, &mut self.responder.fragments);
        TptClient::link(&mut self.read_tpt, &mut self.responder.tpt);

        self.outbox.notifies.next = self.receiver.notifies.val();
        self.tx_cnps.next = self.outbox.notified.val();
        self.brake.notified.next = self.notified.val();
        self.brake.reader.next = self.responder.reader.val();
        self.brake.turn_over.next = self.responder.finished.val() || self.responder.paused.val();
        self.outbox.braking.next = self.brake.braking.val();
        self.outbox.braked.next = self.brake.braked.val();

        self.faults.valid.next = self.responder.completions.valid.val();
        self.faults.data.next = self.responder.completions.data.val();
        if self.pools_turn.q.val() {
            self.faults.valid.next = self.pools.lows.valid.val();
            self.faults.data.next.vi = bit_cast::<16, _>(self.pools.lows.data.val().pool);
            self.faults.data.next.owner.function = self.pools.lows.data.val().function;
            self.faults.data.next.fault = 0.into();
            self.faults.data.next.pool_event = PoolEvent::Low;
        }
        self.responder.completions.ready.next = self.faults.ready.val() && !self.pools_turn.q.val();
        self.pools.lows.ready.next = self.faults.ready.val() && self.pools_turn.q.val();
        if !self.faults.valid.val() {
            self.pools_turn.d.next = self.pools.lows.valid.val();
        }

        self.snapshot.next = self.sequencer.snapshot.val() | self.receiver.snapshot.val();
        self.rx_no_connection.next = self.sequencer.rx_no_connection.val();
        self.rx_duplicate.next = self.sequencer.rx_duplicate.val();
        self.rx_out_of_order.next = self.sequencer.rx_out_of_order.val();
        self.rx_no_receive.next = self.receiver.rx_no_receive.val();
        self.rx_shed.next =
            bit_cast::<2, 1>(self.sequencer.rx_shed.val().into()) + self.receiver.rx_shed.val();
        self.pool_buffers.next = self.receiver.keep.val();
        self.atomics.next = self.receiver.atomic_done.val();
        self.holdups.next.entries = self.receiver.lacks_entry.val();
        self.holdups.next.receiver =
            self.sequencer.arrivals.valid.val() && !self.receiver.arrivals.ready.val();
        self.holdups.next.responder =
            self.outbox.backed_up.val() && !self.responder.replies.ready.val();
        self.idle.next = self.sequencer.idle.val()
            && self.lookahead.idle.val()
            && self.pools.idle.val()
            && self.receiver.idle.val()
            && self.outbox.idle.val()
            && self.brake.idle.val()
            && !self.warden.debtors.val().any();
    }
}

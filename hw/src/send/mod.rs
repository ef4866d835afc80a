//! The send path: from a doorbell to request packets, and from their answers to completions.
//!
//! ```text
//! doorbells -> scheduler -> dispatcher -> requester -> fragments
//!                  ^------- reposition ----'  |  ^
//!                                     records v  | feedback
//!         responses, timers -> intake ---> completer -> completions
//! ```
//!
//! Each function has its own line in the scheduler, and its own lane in the dispatcher.

mod completer;
mod dispatcher;
mod intake;
mod items;
mod lanes;
mod requester;
mod scheduler;
mod timers;
mod window_watch;

use self::completer::Completer;
use self::dispatcher::Dispatcher;
use self::intake::Intake;
use self::items::{Feedback, Issued, Notice, Reposition, Work};
use self::requester::Requester;
use self::scheduler::Scheduler;
use self::timers::Timers;
use self::window_watch::WindowWatch;
use crate::bundles::formats::WorkEntry;
use crate::bundles::*;
use crate::prelude::*;

/// Carries out the send queues of all VIs.
///
/// A VI's entries are sent and completed in the order posted, and a reliable VI's packets are sent
/// again until they are answered or its retries run out. A VI that must wait for its peer gives way
/// to the others. Every buffer passes the TPT before it is read or written.
#[derive(LogicBlock, Default)]
pub struct SendPath {
    pub clock: Signal<In, Clock>,
    pub order: Signal<In, Order>,
    pub launch: Signal<In, Bit>,
    /// High for one cycle when the token has passed the completer and all packets from before it
    /// have left the transmit buffer.
    pub drained: Signal<Out, Bit>,
    pub snapshot: Signal<Out, Bits<192>>,
    pub now: Signal<In, Bits<32>>,
    /// The port is paused, so ACK time-outs stand still.
    pub paused: Signal<In, Bit>,
    pub sleep: Signal<Out, Bits<32>>,
    pub doorbells: Sink<Doorbell>,
    pub pushed: Sink<WorkEntry>,
    pub fragments: Source<Fragment>,
    pub departure: Signal<In, Departure>,
    pub responses: Sink<Incoming>,
    pub completions: Source<Completion>,
    pub writes: Source<WriteRequest>,
    pub released: Signal<In, Release>,
    pub ring_dma: ReadClient,
    pub segment_dma: ReadClient,
    pub gather_tpt: TptClient,
    pub response_tpt: TptClient,
    pub doorbells_ignored: Signal<Out, Bit>,
    pub pushes: Signal<Out, Bit>,
    pub resends: Signal<Out, Bit>,
    pub timeouts: Signal<Out, Bit>,
    pub rnr_naks: Signal<Out, Bit>,
    pub rx_no_connection: Signal<Out, Bit>,
    /// For one cycle: a reliable VI has had a CNP from its peer.
    pub notified: Signal<Out, Subject>,
    pub holdups: Signal<Out, SendHoldups>,
    pub sharing: Signal<In, Sharing>,
    /// The functions that could start a packet now.
    pub wants: Signal<Out, Bits<9>>,
    /// The functions that may not.
    pub held: Signal<In, Bits<9>>,
    /// The function that `resends` and `timeouts` concern.
    pub resender: Signal<Out, Bits<4>>,
    pub idle: Signal<Out, Bit>,
    scheduler: Scheduler,
    dispatcher: Dispatcher,
    requester: Requester,
    intake: Intake,
    completer: Completer,
    timers: Timers,
    watch: WindowWatch,
    token_completed: Reg<Bit>,
    token_departed: Reg<Bit>,
}

impl SendPath {
    pub fn new(vis: usize) -> Self {
        Self {
            scheduler: Scheduler::new(vis),
            requester: Requester::new(vis),
            completer: Completer::new(vis),
            timers: Timers::new(vis),
            ..Self::default()
        }
    }
}

impl Logic for SendPath {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(
            self, clock, scheduler, dispatcher, requester, intake, completer, timers
        );
        clock!(self, clock, watch);
        dff_setup!(self, clock, token_completed, token_departed);

        self.scheduler.order.next = self.order.val();
        self.scheduler.launch.next = self.launch.val();
        self.scheduler.room.next = self.dispatcher.room.val();
        self.scheduler.push_room.next = self.dispatcher.push_room.val();
        self.scheduler.can_fetch.next = self.dispatcher.can_fetch.val();
        self.scheduler.can_push.next = self.dispatcher.can_push.val();
        Sink::<Doorbell>::link(&mut self.doorbells, &mut self.scheduler.doorbells);
        Sink::<WorkEntry>::link(&mut self.pushed, &mut self.scheduler.pushed);

        self.dispatcher.batch.next = self.scheduler.batch.val();
        self.dispatcher.batch_valid.next = self.scheduler.batch_valid.val();
        self.dispatcher.others_wait.next = self.scheduler.others_wait.val();
        self.dispatcher.iova.next = self.scheduler.iova.val();
        self.dispatcher.pushed.next = self.scheduler.entry.val();
        self.dispatcher.held.next = self.held.val();
        self.dispatcher.cut.next = self.sharing.val().cut;
        self.dispatcher.has_records.next = self.completer.room.val();
        self.dispatcher.conduct.next = self.requester.conduct.val();
        ReadClient::link(&mut self.ring_dma, &mut self.dispatcher.dma);

        self.requester.order.next = self.order.val();
        self.requester.coming.next = self.dispatcher.coming.val();
        self.requester.coming_vi.next = self.dispatcher.coming_vi.val();
        self.requester.contended.next = self.dispatcher.contended.val();
        self.requester.visit.next = self.dispatcher.visit.val();
        self.requester.resting.next = self.dispatcher.resting.val();
        self.requester.shared.next = self.sharing.val().shared;
        self.requester.allowance.next = self.completer.allowance.val();
        self.requester.placing.next = self.completer.placing.val();
        Source::<Work>::join(&mut self.dispatcher.work, &mut self.requester.work);
        Source::<Feedback>::join(&mut self.completer.feedback, &mut self.requester.feedback);
        Source::<Reposition>::join(
            &mut self.requester.repositions,
            &mut self.scheduler.repositions,
        );
        Source::<Fragment>::link(&mut self.fragments, &mut self.requester.fragments);
        TptClient::link(&mut self.gather_tpt, &mut self.requester.tpt);
        ReadClient::link(&mut self.segment_dma, &mut self.requester.dma);

        self.intake.order.next = self.order.val();
        self.intake.departure.next = self.departure.val();
        Source::<Issued>::join(&mut self.requester.issued, &mut self.intake.issued);
        Source::<Bits<16>>::join(&mut self.timers.due, &mut self.intake.due);
        Source::<Bits<16>>::join(&mut self.timers.rung, &mut self.intake.rung);
        Sink::<Incoming>::link(&mut self.responses, &mut self.intake.responses);

        self.completer.order.next = self.order.val();
        self.completer.shared.next = self.sharing.val().shared;
        self.completer.sender.next = self.dispatcher.visit.val().lane;
        self.completer.released.next = self.released.val();
        Source::<Notice>::join(&mut self.intake.notices, &mut self.completer.notices);
        Source::<Completion>::link(&mut self.completions, &mut self.completer.completions);
        Source::<WriteRequest>::link(&mut self.writes, &mut self.completer.writes);
        TptClient::link(&mut self.response_tpt, &mut self.completer.tpt);

        self.timers.now.next = self.now.val();
        self.timers.paused.next = self.paused.val();
        self.timers.set.next = self.completer.set_timer.val();
        self.timers.alarm.next = self.completer.alarm.val();
        self.timers.vi.next = self.completer.timer_vi.val();
        self.sleep.next = self.timers.sleep.val();

        self.snapshot.next = self.scheduler.snapshot.val()
            | self.requester.snapshot.val()
            | self.completer.snapshot.val();
        self.drained.next = self.token_completed.q.val() && self.token_departed.q.val();
        self.token_completed.d.next =
            self.completer.drained.val() || (self.token_completed.q.val() && !self.drained.val());
        self.token_departed.d.next = (self.departure.val().report == Report::Completer
            && self.departure.val().vi == 0)
            || (self.token_departed.q.val() && !self.drained.val());

        self.doorbells_ignored.next = self.scheduler.doorbells_ignored.val();
        self.pushes.next = self.dispatcher.pushes_used.val();
        self.resends.next = self.completer.resends.val();
        self.timeouts.next = self.completer.timeouts.val();
        self.rnr_naks.next = self.intake.rnr_naks.val();
        self.rx_no_connection.next = self.completer.rx_no_connection.val();
        self.notified.next = self.completer.notified.val();
        self.watch.step.next = self.requester.step.val();
        self.watch.has_work.next = self.dispatcher.coming.val() || self.dispatcher.work.valid.val();
        self.holdups.next.window = self.watch.closed.val()
            || !(self.completer.room.val().any() || self.dispatcher.idle.val());
        self.holdups.next.parked = self.watch.parked.val();
        self.holdups.next.requester = (self.dispatcher.work.valid.val()
            && !self.dispatcher.work.data.val().token)
            || self.dispatcher.unloads.val();
        self.holdups.next.entries = self.dispatcher.starved.val();
        self.wants.next = self.dispatcher.wants.val();
        self.resender.next = self.completer.resender.val();
        self.idle.next = self.scheduler.idle.val()
            && self.dispatcher.idle.val()
            && self.requester.idle.val()
            && self.intake.idle.val()
            && self.completer.idle.val()
            && self.timers.idle.val();
    }
}

//! Retires send entries as their packets are answered, and decides when to resend.

mod context;
mod finisher;
mod fit;
mod holdings;
mod judge;
mod patience;
mod placer;
mod records;
mod rest;

use viaduct_abi::via::{control, status};

use self::context::{Context, Registrar};
use self::finisher::Finisher;
use self::fit::Fit;
use self::judge::{Judge, Verdict};
use self::patience::Backoff;
use self::placer::Placer;
use self::records::Records;
use self::rest::Rester;
use super::items::{Alarm, Cause, Feedback, Notice, Record};
use crate::bundles::*;
use crate::prelude::*;

#[derive(LogicState, Clone, Copy, Debug, PartialEq)]
enum State {
    Begin,
    /// The pool cannot read a record in the cycle in which it stores it.
    Settle,
    /// The oldest record is on its way from the pool.
    Load,
    Examine,
    /// The TPT checks where a response goes. A request's last one retires with the answer.
    Place,
    Retire,
    /// The VI begins to wait for its peer.
    Rest,
    /// Its alarm has rung.
    Wake,
    /// Frees the VI's records, one in two cycles.
    Forget,
    ForgetLoad,
    /// Gives back the space of a payload that was not placed.
    Discard,
    /// Does what a token's command says.
    Obey,
}

/// Keeps a record of each packet in flight, and acts on ACKs, NAKs, responses and timers.
///
/// Descriptors complete in the order posted, and a Read only after its data has gone to the write
/// engine. Recovery is go-back-N: the VI's records are freed and the requester takes up the
/// cursor kept here, at once or, if the peer is not ready, after a wait. A record takes one cycle,
/// an ACK one and three more for each packet that it retires, and a response seven.
#[derive(LogicBlock, Default)]
pub struct Completer {
    pub clock: Signal<In, Clock>,
    pub order: Signal<In, Order>,
    /// High for one cycle when a token has passed and all earlier completions have been taken.
    pub drained: Signal<Out, Bit>,
    pub snapshot: Signal<Out, Bits<192>>,
    pub notices: Sink<Notice>,
    /// These four are those of the [`Records`].
    pub shared: Signal<In, Bit>,
    pub room: Signal<Out, Bits<9>>,
    pub sender: Signal<In, Bits<4>>,
    pub allowance: Signal<Out, Bits<10>>,
    pub feedback: Source<Feedback>,
    pub completions: Source<Completion>,
    /// These start the tick and the alarm of `timer_vi`.
    pub set_timer: Signal<Out, Bit>,
    pub alarm: Signal<Out, Alarm>,
    pub timer_vi: Signal<Out, Bits<16>>,
    pub tpt: TptClient,
    pub writes: Source<WriteRequest>,
    pub released: Signal<In, Release>,
    /// The data of a finished Read or atomic may not have reached the host yet.
    pub placing: Signal<Out, Bit>,
    pub resends: Signal<Out, Bit>,
    pub timeouts: Signal<Out, Bit>,
    /// The function that those two concern.
    pub resender: Signal<Out, Bits<4>>,
    pub rx_no_connection: Signal<Out, Bit>,
    /// For one cycle: a reliable VI has had a CNP from its peer.
    pub notified: Signal<Out, Subject>,
    pub idle: Signal<Out, Bit>,
    contexts: Table<Notice, Context>,
    records: Records,
    fit: Fit,
    placer: Placer,
    backoff: Backoff,
    rester: Rester,
    judge: Judge,
    registrar: Registrar,
    finisher: Finisher,
    replies: Fifo<Feedback, 64>,
    state: Reg<State>,
    /// PSNs from the cursor on that the peer is known to have received.
    covered: DataReg<Bits<24>>,
    /// These five are [evidence](judge::Evidence). The first two hold from the cycle after `Load`.
    beyond: DataReg<Bit>,
    moot: DataReg<Bit>,
    spent: DataReg<Bit>,
    rests: DataReg<Bit>,
    expired: DataReg<Bit>,
    holds_payload: DataReg<Bit>,
    /// In the job's first `Load`: the requester must hear of congestion, if there is room to say so.
    slows: Reg<Bit>,
    /// The error bits with which the oldest record retires.
    errors: DataReg<Bits<9>>,
    /// The job ends when the oldest record retires.
    closes: DataReg<Bit>,
    job: Signal<Local, Notice>,
    vi: Signal<Local, Context>,
    oldest: Signal<Local, Record>,
    /// No window spans 1,024 PSNs, so an answer from further off is an old one.
    old: Signal<Local, Bit>,
    verdict: Signal<Local, Verdict>,
    retiring: Signal<Local, Bit>,
    resend: Signal<Local, Bit>,
    progress: Signal<Local, Bit>,
    finish: Signal<Local, Bit>,
}

impl Completer {
    pub fn new(vis: usize) -> Self {
        Self {
            contexts: Table::new(vis),
            records: Records::new(),
            ..Self::default()
        }
    }
}

impl Logic for Completer {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, records, fit, placer, backoff);
        clock!(self, clock, registrar, finisher, replies);
        dff_setup!(self, clock, contexts, state, covered, holds_payload, errors);
        dff_setup!(self, clock, beyond, moot, spent, rests, expired, closes);
        dff_setup!(self, clock, slows);
        Source::<Completion>::link(&mut self.completions, &mut self.finisher.completions);
        Sink::<Notice>::link(&mut self.notices, &mut self.contexts.sink);
        Source::<Feedback>::link(&mut self.feedback, &mut self.replies.source);
        TptClient::link(&mut self.tpt, &mut self.placer.tpt);
        Source::<WriteRequest>::link(&mut self.writes, &mut self.placer.writes);
        self.contexts.index.next = self.notices.data.val().vi;
        self.room.next = self.records.room.val();
        self.allowance.next = self.records.allowance.val();
        self.idle.next = self.contexts.idle.val()
            && self.replies.count.val() == 0
            && self.finisher.ready.val()
            && !self.placer.busy.val();

        self.job.next = self.contexts.job.val();
        self.vi.next = self.contexts.q.val();
        self.oldest.next = self.records.oldest.val();
        self.old.next = self.covered.q.val().get_bits::<14>(10).any();
        self.fit.length.next = self.job.val().length;
        self.fit.log_mtu.next = self.vi.val().log_mtu;
        self.fit.placed.next = self.vi.val().placed;
        self.fit.asked.next = self.oldest.val().length;
        self.fit.mismatched.next = self.oldest.val().atomic != self.job.val().record.atomic;

        self.backoff.patience.next = self.vi.val().patience;
        self.backoff.in_flight.next = self.vi.val().chain.count;
        self.backoff.distance.next = self.covered.q.val().get_bits::<10>(0);
        self.backoff.response.next = false;
        self.backoff.tick.next = false;
        self.backoff.echo.next = false;
        self.backoff.straggler.next = false;
        self.contexts.d.next.patience = self.backoff.changed.val();

        self.rester.rest.next = self.vi.val().rest;
        self.rester.asked.next = self.job.val().wait;
        self.rester.begins.next = self.state.q.val() == State::Rest;
        self.rester.rung.next = self.state.q.val() == State::Wake;
        self.alarm.next = self.rester.alarm.val();
        self.contexts.d.next.rest = self.rester.changed.val();

        self.rests.d.next = self.job.val().cause == Cause::NotReady && self.vi.val().flow_control;
        self.judge.record.next = self.oldest.val();
        self.judge.evidence.next.cause = self.job.val().cause;
        self.judge.evidence.next.moot = self.moot.q.val();
        self.judge.evidence.next.beyond = self.beyond.q.val();
        self.judge.evidence.next.spent = self.spent.q.val();
        self.judge.evidence.next.rests = self.rests.q.val();
        self.judge.evidence.next.begun = self.vi.val().cursor.offset.any();
        self.judge.evidence.next.expired = self.expired.q.val();
        self.judge.evidence.next.heeds_nak = self.backoff.heeds_nak.val();
        self.judge.evidence.next.heeds_overshoot = self.backoff.heeds_overshoot.val();
        self.judge.evidence.next.fits = self.fit.fits.val();
        self.verdict.next = self.judge.verdict.val();

        self.registrar.order.next = self.order.val();
        self.registrar.vi.next = self.vi.val();
        self.registrar.note.next = false;
        self.snapshot.next = self.registrar.snapshot.val();

        self.records.chain.next = self.vi.val().chain;
        self.records.holder.next = self.vi.val().owner.function;
        self.records.shared.next = self.shared.val();
        self.records.sender.next = self.sender.val();
        self.records.record.next = self.job.val().record;
        self.records.append.next = self.contexts.active.val()
            && self.state.q.val() == State::Begin
            && self.job.val().cause == Cause::Issued
            && self.vi.val().running
            && self.job.val().epoch == self.vi.val().cursor.epoch;
        // Both follow an `Examine` that found a record.
        self.retiring.next = (self.state.q.val() == State::Retire
            || (self.placer.checked.val() && self.placer.allowed.val() && self.fit.was_last.val()))
            && self.replies.sink.ready.val()
            && self.finisher.ready.val();
        self.records.pop.next = self.retiring.val()
            || (self.state.q.val() == State::Forget && self.vi.val().chain.count.any());
        self.contexts.d.next.chain = self.records.changed.val();

        self.placer.start.next = self.state.q.val() == State::Discard;
        self.placer.discard.next = self.state.q.val() == State::Discard;
        self.placer.released.next = self.released.val();
        self.placing.next = self.placer.placing.val();
        self.placer.owner.next = self.vi.val().owner;
        self.placer.address.next =
            self.oldest.val().address + bit_cast::<64, _>(self.vi.val().placed);
        self.placer.handle.next = self.oldest.val().handle;
        self.placer.offset.next = self.job.val().offset;
        self.placer.length.next = self.job.val().length;
        self.placer.literal.next = self.job.val().record.atomic;
        self.placer.value.next = self.job.val().record.address;

        self.finisher.vi.next = self.job.val().vi;
        self.finisher.owner.next = self.vi.val().owner;
        self.finisher.unreliable.next = self.vi.val().unreliable;
        self.finisher.record.next = self.oldest.val();
        self.finisher.errors.next = self.errors.q.val();
        self.finisher.placer_busy.next = self.placer.busy.val();
        self.finisher.finish.next = false;

        self.slows.d.next = false;
        self.notified.next.valid = self.slows.q.val() && self.job.val().cause == Cause::Congestion;
        self.notified.next.function = self.vi.val().owner.function;
        self.notified.next.vi = self.job.val().vi;
        self.replies.sink.valid.next = self.slows.q.val();
        self.replies.sink.data.next.slow = self.slows.q.val();
        self.replies.sink.data.next.read =
            self.oldest.val().operation == control::OP_RDMA_READ.to_bits();
        self.replies.sink.data.next.vi = self.job.val().vi;
        self.replies.sink.data.next.weight = self.oldest.val().weight;
        self.replies.sink.data.next.atomic = self.oldest.val().atomic;
        self.replies.sink.data.next.rest = self.vi.val().rest.resting;
        self.replies.sink.data.next.resend = self.state.q.val() == State::Forget;
        self.replies.sink.data.next.cursor = self.vi.val().cursor;

        self.timer_vi.next = self.job.val().vi;
        self.set_timer.next = false;
        self.drained.next = false;
        self.resends.next = false;
        self.timeouts.next = false;
        self.resender.next = self.vi.val().owner.function;
        self.rx_no_connection.next = false;
        self.contexts.done.next = false;
        self.resend.next = false;
        self.progress.next = false;
        self.finish.next = false;

        match self.state.q.val() {
            State::Begin => {
                self.covered.d.next = 0.into();
                self.spent.d.next = false;
                self.holds_payload.d.next = self.job.val().length.any();
                self.expired.d.next = self.backoff.expired.val();
                if self.contexts.active.val() {
                    match self.job.val().cause {
                        Cause::Token => {
                            self.registrar.note.next = true;
                            self.state.d.next = State::Obey;
                            if self.order.val().stop && !self.order.val().fresh {
                                self.state.d.next = State::ForgetLoad;
                            }
                        }
                        Cause::Issued => {
                            self.contexts.done.next = true;
                            self.backoff.straggler.next = !self.records.append.val();
                            if self.records.append.val() {
                                self.contexts.d.next.has_failure =
                                    self.job.val().record.errors.any()
                                        || (self.vi.val().has_failure
                                            && self.vi.val().chain.count.any());
                                self.set_timer.next =
                                    !self.vi.val().unreliable && !self.vi.val().timed;
                                if self.job.val().record.errors.any() {
                                    self.contexts.done.next = false;
                                    self.state.d.next = State::Settle;
                                }
                            }
                        }
                        Cause::Tick => {
                            self.contexts.d.next.timed = false;
                            self.contexts.done.next = true;
                            if self.vi.val().running
                                && !self.vi.val().unreliable
                                && self.vi.val().chain.count.any()
                            {
                                self.set_timer.next = true;
                                self.backoff.tick.next = true;
                                self.contexts.done.next = false;
                                self.state.d.next = State::Load;
                            }
                        }
                        Cause::Alarm => self.state.d.next = State::Wake,
                        _ => {
                            self.covered.d.next =
                                self.job.val().frontier - self.vi.val().cursor.psn;
                            self.state.d.next = State::Load;
                            self.slows.d.next = self.job.val().slows;
                            if !self.vi.val().running
                                || (self.job.val().remote
                                    && (self.vi.val().unreliable
                                        || self.job.val().source_ip != self.vi.val().peer_ip))
                            {
                                self.rx_no_connection.next = self.job.val().remote;
                                self.covered.d.next = 0xFF_FFFF.into();
                                self.slows.d.next = false;
                            }
                        }
                    }
                }
            }
            State::Settle => self.state.d.next = State::Load,
            State::Load => {
                self.state.d.next = State::Examine;
                self.beyond.d.next = self.covered.q.val().any();
                self.moot.d.next = self.vi.val().chain.count == 0
                    || self.old.val()
                    || self.job.val().cause == Cause::Congestion;
                self.backoff.response.next =
                    self.job.val().cause == Cause::Response && !self.old.val();
            }
            State::Examine => {
                self.errors.d.next = self.verdict.val().errors;
                self.closes.d.next = !self.vi.val().has_failure
                    && ((self.job.val().cause == Cause::Ack && self.covered.q.val() == 1)
                        || (self.job.val().cause == Cause::Response && !self.beyond.q.val()));
                self.state.d.next = State::Retire;
                self.finish.next = self.verdict.val().finish;
                self.resend.next = self.verdict.val().resend;
                self.backoff.echo.next = self.verdict.val().echo;
                self.timeouts.next = self.verdict.val().timeout;
                if self.verdict.val().rest {
                    self.state.d.next = State::Rest;
                } else if self.verdict.val().response {
                    self.spent.d.next = !self.placer.busy.val();
                    if self.placer.busy.val() {
                        self.state.d.next = State::Examine;
                    } else if self.verdict.val().usable
                        && self.holds_payload.q.val()
                        && !self.oldest.val().probe
                    {
                        self.placer.start.next = true;
                        self.holds_payload.d.next = false;
                        self.state.d.next = State::Place;
                    }
                }
            }
            State::Place => {
                if self.placer.checked.val() {
                    self.state.d.next = State::Retire;
                    if !self.placer.allowed.val() {
                        self.errors.d.next = status::PROTECTION_ERROR.to_bits();
                    } else if !self.fit.was_last.val() {
                        self.contexts.d.next.placed = self.fit.reach.val();
                        self.progress.next = true;
                        self.finish.next = true;
                    }
                }
            }
            State::Retire => self.state.d.next = State::Retire,
            State::Rest => {
                self.contexts.d.next.cursor.epoch = !self.vi.val().cursor.epoch;
                self.state.d.next = State::Forget;
            }
            State::Wake => {
                self.finish.next = !self.rester.over.val();
                self.state.d.next = State::Forget;
            }
            State::Forget => {
                if self.vi.val().chain.count.any() {
                    self.state.d.next = State::ForgetLoad;
                } else if self.job.val().cause == Cause::Token {
                    self.state.d.next = State::Obey;
                } else {
                    self.replies.sink.valid.next = true;
                    self.finish.next = self.replies.sink.ready.val();
                }
            }
            State::ForgetLoad => {
                self.contexts.d.next.cursor.offset =
                    self.vi.val().cursor.offset + bit_cast::<25, _>(self.vi.val().placed);
                self.contexts.d.next.placed = 0.into();
                self.state.d.next = State::Forget;
            }
            State::Discard => {
                if !self.placer.busy.val() {
                    self.contexts.done.next = true;
                    self.state.d.next = State::Begin;
                }
            }
            _ => {
                if self.finisher.ready.val() && !self.placer.busy.val() {
                    self.drained.next = true;
                    self.finish.next = true;
                    self.contexts.d.next = self.registrar.changed.val();
                }
            }
        }

        if self.retiring.val() {
            self.progress.next = true;
            self.replies.sink.valid.next = true;
            self.contexts.d.next.placed = 0.into();
            if self.oldest.val().probe {
                self.contexts.d.next.cursor.probed = true;
            } else {
                self.contexts.d.next.cursor.offset =
                    self.vi.val().cursor.offset + bit_cast::<25, _>(self.oldest.val().length);
            }
            if self.oldest.val().last || self.errors.q.val().any() {
                self.finisher.finish.next = true;
                self.contexts.d.next.cursor.index = self.vi.val().cursor.index + 1;
                self.contexts.d.next.cursor.offset = 0.into();
                self.contexts.d.next.cursor.probed = false;
            }
            if self.beyond.q.val() {
                self.covered.d.next = self.covered.q.val() - 1;
            }
            self.state.d.next = State::Load;
            self.finish.next = self.closes.q.val();
            if self.finisher.fatal.val() {
                self.contexts.d.next.running = false;
                self.finish.next = true;
            }
        }

        if self.set_timer.val() {
            self.contexts.d.next.timed = true;
        }
        // An RNR NAK shows that the peer is there, and so restores the retries.
        self.backoff.progress.next = self.progress.val() || self.state.q.val() == State::Rest;
        self.rester.progress.next = self.progress.val();
        self.backoff.resend.next = self.resend.val();
        if self.progress.val() {
            self.contexts.d.next.cursor.psn = self.vi.val().cursor.psn + 1;
        }
        if self.resend.val() {
            if self.backoff.exhausted.val() {
                self.errors.d.next = status::TRANSPORT_ERROR.to_bits();
            } else {
                self.resends.next = true;
                self.contexts.d.next.cursor.epoch = !self.vi.val().cursor.epoch;
                self.state.d.next = State::Forget;
            }
        }
        if self.finish.val() {
            self.state.d.next = State::Discard;
            if !self.holds_payload.q.val() {
                self.contexts.done.next = true;
                self.state.d.next = State::Begin;
            }
        }
    }
}

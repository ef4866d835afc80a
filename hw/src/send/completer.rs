//! Retires send entries as their packets are answered, and decides when to resend.

use viaduct_abi::commands::level;
use viaduct_abi::via::{control, status};

use super::finisher::Finisher;
use super::fit::Fit;
use super::items::{Cause, Cursor, Feedback, Notice, Record};
use super::patience::{Backoff, Patience};
use super::placer::Placer;
use super::records::{Chain, Records};
use crate::bundles::formats::ViSnapshot;
use crate::bundles::*;
use crate::prelude::*;

#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
struct Context {
    running: Bit,
    /// The VI has a timer. That outlasts a connection, as timers cannot be cancelled.
    timed: Bit,
    /// Nothing answers its packets, and an error fails only its own entry.
    unreliable: Bit,
    owner: Owner,
    peer_ip: Bits<32>,
    log_mtu: Bits<4>,
    patience: Patience,
    chain: Chain,
    /// The chain may hold the record of an entry that has failed.
    has_failure: Bit,
    /// The oldest packet that is not acknowledged. Within a Read, its PSN is the next response's.
    cursor: Cursor,
    /// Bytes of the oldest record's Read that have been placed.
    placed: Bits<15>,
}

#[derive(LogicState, Clone, Copy, Debug, PartialEq)]
enum State {
    Begin,
    /// The pool cannot read a record in the cycle in which it stores it.
    Settle,
    /// The oldest record is on its way from the pool.
    Load,
    Examine,
    /// The TPT checks where a Read response goes. The Read's last one retires with the answer.
    Place,
    Retire,
    /// Frees the VI's records, one in two cycles.
    Forget,
    ForgetLoad,
    /// Gives back the space of a payload that was not placed.
    Discard,
    /// Does what a token's command says.
    Obey,
}

/// Keeps a record of each packet in flight, and acts on ACKs, NAKs, Read responses and ticks.
///
/// Descriptors complete in the order posted, and a Read only after its data has gone to the write
/// engine. Recovery is go-back-N: the VI's records are freed and the requester takes up the
/// cursor kept here. A record takes one cycle, an ACK one and three more for each packet that it
/// retires, and a Read response seven.
#[derive(LogicBlock, Default)]
pub struct Completer {
    pub clock: Signal<In, Clock>,
    pub order: Signal<In, Order>,
    /// High for one cycle when a token has passed and all earlier completions have been taken.
    pub drained: Signal<Out, Bit>,
    pub snapshot: Signal<Out, Bits<192>>,
    pub notices: Sink<Notice>,
    pub room: Signal<Out, Bit>,
    pub feedback: Source<Feedback>,
    pub completions: Source<Completion>,
    /// Starts the timer of `timer_vi`.
    pub set_timer: Signal<Out, Bit>,
    pub timer_vi: Signal<Out, Bits<16>>,
    pub tpt: TptClient,
    pub writes: Source<WriteRequest>,
    pub released: Signal<In, Release>,
    /// The data of a finished Read may not have reached the host yet.
    pub placing: Signal<Out, Bit>,
    pub resends: Signal<Out, Bit>,
    pub timeouts: Signal<Out, Bit>,
    pub rx_no_connection: Signal<Out, Bit>,
    pub idle: Signal<Out, Bit>,
    contexts: Table<Notice, Context>,
    records: Records,
    fit: Fit,
    placer: Placer,
    backoff: Backoff,
    finisher: Finisher,
    replies: Fifo<Feedback, 64>,
    completion: Stage<Completion>,
    state: Reg<State>,
    /// PSNs from the cursor on that the peer is known to have received.
    covered: DataReg<Bits<24>>,
    /// From the cycle after `Load`: `covered` is not 0, and there is nothing for the job to act on.
    beyond: DataReg<Bit>,
    moot: DataReg<Bit>,
    /// The job's own meaning is used up, and only failed records are left to look for.
    spent: DataReg<Bit>,
    holds_payload: DataReg<Bit>,
    /// The error bits with which the oldest record retires.
    errors: DataReg<Bits<9>>,
    expired: DataReg<Bit>,
    /// The job ends when the oldest record retires.
    closes: DataReg<Bit>,
    /// The completion on offer waits for the placer.
    withheld: Reg<Bit>,
    found: DataReg<ViSnapshot>,
    job: Signal<Local, Notice>,
    vi: Signal<Local, Context>,
    oldest: Signal<Local, Record>,
    /// No window spans 1,024 PSNs, so an answer from further off is an old one.
    old: Signal<Local, Bit>,
    reads: Signal<Local, Bit>,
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
        clock!(self, clock, replies, completion);
        dff_setup!(
            self,
            clock,
            contexts,
            state,
            covered,
            spent,
            holds_payload,
            errors
        );
        dff_setup!(self, clock, beyond, moot, expired, closes, withheld, found);
        self.snapshot.next = self.found.q.val().into();
        Sink::<Notice>::link(&mut self.notices, &mut self.contexts.sink);
        Source::<Feedback>::link(&mut self.feedback, &mut self.replies.source);
        TptClient::link(&mut self.tpt, &mut self.placer.tpt);
        Source::<WriteRequest>::link(&mut self.writes, &mut self.placer.writes);
        self.contexts.index.next = self.notices.data.val().vi;
        self.room.next = self.records.room.val();
        self.idle.next = self.contexts.idle.val()
            && self.replies.count.val() == 0
            && self.completion.sink.ready.val()
            && !self.placer.busy.val();

        self.job.next = self.contexts.job.val();
        self.vi.next = self.contexts.q.val();
        self.oldest.next = self.records.oldest.val();
        self.old.next = self.covered.q.val().get_bits::<14>(10).any();
        self.reads.next = self.oldest.val().operation == control::OP_RDMA_READ.to_bits();
        self.fit.length.next = self.job.val().length;
        self.fit.log_mtu.next = self.vi.val().log_mtu;
        self.fit.placed.next = self.vi.val().placed;
        self.fit.asked.next = self.oldest.val().length;
        self.backoff.patience.next = self.vi.val().patience;
        self.backoff.in_flight.next = self.vi.val().chain.count;
        self.backoff.distance.next = self.covered.q.val().get_bits::<10>(0);
        self.backoff.response.next = false;
        self.backoff.tick.next = false;
        self.backoff.echo.next = false;
        self.backoff.straggler.next = false;
        self.contexts.d.next.patience = self.backoff.changed.val();

        self.records.chain.next = self.vi.val().chain;
        self.records.record.next = self.job.val().record;
        self.records.append.next = self.contexts.active.val()
            && self.state.q.val() == State::Begin
            && self.job.val().cause == Cause::Issued
            && self.vi.val().running
            && self.job.val().epoch == self.vi.val().cursor.epoch;
        self.retiring.next = self.state.q.val() == State::Retire
            || (self.placer.checked.val() && self.placer.allowed.val() && self.fit.was_last.val());
        self.records.pop.next = self.vi.val().chain.count.any()
            && (self.state.q.val() == State::Forget
                || (self.retiring.val()
                    && self.replies.sink.ready.val()
                    && self.completion.sink.ready.val()));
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

        self.finisher.vi.next = self.job.val().vi;
        self.finisher.owner.next = self.vi.val().owner;
        self.finisher.unreliable.next = self.vi.val().unreliable;
        self.finisher.record.next = self.oldest.val();
        self.finisher.errors.next = self.errors.q.val();
        self.completion.sink.valid.next = false;
        self.completion.sink.data.next = self.finisher.completion.val();

        self.replies.sink.valid.next = false;
        self.replies.sink.data.next.vi = self.job.val().vi;
        self.replies.sink.data.next.weight = self.oldest.val().weight;
        self.replies.sink.data.next.resend = self.state.q.val() == State::Forget;
        self.replies.sink.data.next.cursor = self.vi.val().cursor;

        self.timer_vi.next = self.job.val().vi;
        self.set_timer.next = false;
        self.drained.next = false;
        self.resends.next = false;
        self.timeouts.next = false;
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
                            self.found.d.next = ZERO.val();
                            self.found.d.next.sending = self.vi.val().running;
                            self.found.d.next.completed = self.vi.val().cursor.index;
                            self.found.d.next.unacknowledged_psn = self.vi.val().cursor.psn;
                            self.found.d.next.in_flight = self.vi.val().chain.count;
                            self.found.d.next.retries = self.vi.val().patience.retries;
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
                        _ => {
                            self.covered.d.next =
                                self.job.val().frontier - self.vi.val().cursor.psn;
                            self.state.d.next = State::Load;
                            if !self.vi.val().running
                                || (self.job.val().remote
                                    && (self.vi.val().unreliable
                                        || self.job.val().source_ip != self.vi.val().peer_ip))
                            {
                                self.rx_no_connection.next = self.job.val().remote;
                                self.covered.d.next = 0xFF_FFFF.into();
                            }
                        }
                    }
                }
            }
            State::Settle => self.state.d.next = State::Load,
            State::Load => {
                self.state.d.next = State::Examine;
                self.beyond.d.next = self.covered.q.val().any();
                self.moot.d.next = self.vi.val().chain.count == 0 || self.old.val();
                self.backoff.response.next =
                    self.job.val().cause == Cause::ReadResponse && !self.old.val();
            }
            State::Examine => {
                self.errors.d.next = self.oldest.val().errors;
                self.closes.d.next = !self.vi.val().has_failure
                    && ((self.job.val().cause == Cause::Ack && self.covered.q.val() == 1)
                        || (self.job.val().cause == Cause::ReadResponse && !self.beyond.q.val()));
                self.state.d.next = State::Retire;
                if self.moot.q.val() {
                    self.finish.next = true;
                    self.backoff.echo.next =
                        self.job.val().cause == Cause::SequenceNak && !self.beyond.q.val();
                } else if self.oldest.val().errors.any() {
                    if self.vi.val().cursor.offset.any() {
                        self.errors.d.next =
                            self.oldest.val().errors | status::PARTIAL_ERROR.to_bits();
                    }
                } else if self.beyond.q.val() {
                    // An answer from beyond a Read means that its responses were lost. One resend
                    // serves for all the answers that were already on their way.
                    self.resend.next = self.reads.val() && self.backoff.heeds_overshoot.val();
                    self.finish.next = self.reads.val() && !self.backoff.heeds_overshoot.val();
                } else if self.spent.q.val() {
                    self.finish.next = true;
                } else {
                    match self.job.val().cause {
                        Cause::ReadResponse => {
                            self.spent.d.next = !self.placer.busy.val();
                            if self.placer.busy.val() {
                                self.state.d.next = State::Examine;
                            } else if !self.reads.val() || !self.fit.fits.val() {
                                self.errors.d.next = status::TRANSPORT_ERROR.to_bits();
                            } else if self.holds_payload.q.val() && !self.oldest.val().probe {
                                self.placer.start.next = true;
                                self.holds_payload.d.next = false;
                                self.state.d.next = State::Place;
                            }
                        }
                        Cause::SequenceNak => {
                            self.resend.next = self.backoff.heeds_nak.val();
                            self.backoff.echo.next = !self.backoff.heeds_nak.val();
                            self.finish.next = !self.backoff.heeds_nak.val();
                        }
                        Cause::Tick => {
                            self.timeouts.next = self.expired.q.val();
                            self.resend.next = self.expired.q.val();
                            self.finish.next = !self.expired.q.val();
                        }
                        Cause::ReceiveNak => {
                            self.errors.d.next = status::REMOTE_DESCRIPTOR_ERROR.to_bits();
                        }
                        Cause::InvalidNak => {
                            self.errors.d.next = status::RDMA_PROTECTION_ERROR.to_bits();
                            if self.oldest.val().operation == control::OP_SEND_RECEIVE.to_bits() {
                                self.errors.d.next = status::REMOTE_DESCRIPTOR_ERROR.to_bits();
                            }
                        }
                        Cause::AccessNak => {
                            self.errors.d.next = status::RDMA_PROTECTION_ERROR.to_bits();
                        }
                        _ => self.finish.next = true,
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
            State::ForgetLoad => self.state.d.next = State::Forget,
            State::Discard => {
                if !self.placer.busy.val() {
                    self.contexts.done.next = true;
                    self.state.d.next = State::Begin;
                }
            }
            _ => {
                if self.completion.sink.ready.val() && !self.placer.busy.val() {
                    self.drained.next = true;
                    self.finish.next = true;
                    if self.order.val().stop {
                        self.contexts.d.next = ZERO.val();
                        self.contexts.d.next.running = self.order.val().start;
                        self.contexts.d.next.timed = self.vi.val().timed && !self.order.val().fresh;
                        self.contexts.d.next.unreliable =
                            self.order.val().setup.level == level::UNRELIABLE.to_bits();
                        self.contexts.d.next.owner.function = self.order.val().function;
                        self.contexts.d.next.owner.page = self.order.val().setup.page;
                        self.contexts.d.next.owner.cq = self.order.val().setup.send_cq;
                        self.contexts.d.next.peer_ip = self.order.val().setup.peer_ip;
                        self.contexts.d.next.log_mtu = self.order.val().setup.log_mtu;
                        self.contexts.d.next.patience.log_timeout =
                            self.order.val().setup.log_timeout;
                        self.contexts.d.next.patience.retry_limit =
                            self.order.val().setup.retry_limit;
                        self.contexts.d.next.cursor.index = self.order.val().setup.send_index;
                        self.contexts.d.next.cursor.psn = self.order.val().setup.send_psn;
                    }
                    if self.order.val().update {
                        self.contexts.d.next.owner.tag = self.order.val().setup.tag;
                    }
                }
            }
        }

        if self.records.pop.val() && self.retiring.val() {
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
                self.completion.sink.valid.next = true;
                self.contexts.d.next.cursor.index = self.vi.val().cursor.index + 1;
                self.contexts.d.next.cursor.offset = 0.into();
                self.contexts.d.next.cursor.probed = false;
            }
            if self.beyond.q.val() {
                self.covered.d.next = self.covered.q.val() - 1;
            }
            self.state.d.next = State::Load;
            self.finish.next = self.closes.q.val();
            if self.finisher.completion.val().fault.any() {
                self.contexts.d.next.running = false;
                self.finish.next = true;
            }
        }

        // The placer is never busy with two payloads without a cycle between them.
        self.withheld.d.next =
            self.placer.busy.val() && (self.withheld.q.val() || self.completion.sink.valid.val());
        self.completions.valid.next = self.completion.source.valid.val() && !self.withheld.q.val();
        self.completions.data.next = self.completion.source.data.val();
        self.completion.source.ready.next = self.completions.ready.val() && !self.withheld.q.val();

        if self.set_timer.val() {
            self.contexts.d.next.timed = true;
        }
        self.backoff.progress.next = self.progress.val();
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
                self.contexts.d.next.cursor.offset =
                    self.vi.val().cursor.offset + bit_cast::<25, _>(self.vi.val().placed);
                self.contexts.d.next.placed = 0.into();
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

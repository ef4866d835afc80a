//! Writes descriptors, and says which completion queues must hear of it.

use viaduct_abi::commands::reserved;
use viaduct_abi::queues::{fault, kind};
use viaduct_abi::via::descriptor;

use super::Posting;
use super::intake::Job;
use super::queues::Notice;
use crate::bundles::*;
use crate::control::WindowCopy;
use crate::prelude::*;

#[derive(LogicState, Clone, Copy, Debug, PartialEq)]
enum Step {
    WriteStatus,
    TellOwner,
    SetUpQueue,
    TellAgent,
}

/// The end of a receive descriptor's control segment.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
struct Received {
    immediate: Bits<32>,
    length: Bits<32>,
    status: Bits<32>,
}

/// Works on one job at a time: a cycle for its descriptor, and a cycle for each notice.
///
/// A job's notices come only after its posting has been taken. The streams pass through without
/// a register. A notice has the function's own numbers.
///
/// Of a VI's descriptors that cannot be written, the agent hears only of the first since the last
/// command that passed that VI. Thousands may follow before it stops the VI, and an overflow of
/// its queue would break every connection of the function.
#[derive(LogicBlock, Default)]
pub(super) struct Descriptors {
    pub clock: Signal<In, Clock>,
    pub setting: Signal<In, Setting>,
    pub jobs: Sink<Job>,
    pub places: Sink<Translation>,
    /// Read when its job comes.
    pub answer: Signal<In, Answer>,
    pub postings: Source<Posting>,
    pub notices: Source<Notice>,
    pub completed: Signal<Out, Bit>,
    pub completer: Signal<Out, Bits<4>>,
    vis: WindowCopy,
    pools: WindowCopy,
    step: Reg<Step>,
    /// The job's descriptor may not be written.
    refused: Reg<Bit>,
    written: Reg<Bit>,
    writer: DataReg<Bits<4>>,
    /// For each VI: the agent has heard of such a descriptor. It is read a step ahead of its use.
    complained: Ram<Bit>,
    /// The VI, as the card knows it.
    subject: Signal<Local, Bits<16>>,
    /// The VI or pool that the function knows as 0.
    first: Signal<Local, Bits<16>>,
    completion: Signal<Local, Completion>,
    pool_event: Signal<Local, PoolEvent>,
    received: Signal<Local, Received>,
    /// Has a bit set wherever the descriptor's address or its IOVA has.
    either_address: Signal<Local, Bits<64>>,
    writable: Signal<Local, Bit>,
    for_agent: Signal<Local, Bit>,
    finished: Signal<Local, Bit>,
}

impl Descriptors {
    pub(super) fn new(vis: usize) -> Self {
        Self {
            // A pool's number may be read in place of a VI's, so the addresses have to wrap.
            complained: Ram::new(vis.next_power_of_two()),
            ..Self::default()
        }
    }
}

impl Logic for Descriptors {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, step, refused, written, writer);
        clock!(self, clock, vis, pools, complained);
        self.completer.next = self.writer.q.val();
        self.completed.next = self.written.q.val();
        self.written.d.next = false;
        self.completion.next = self.jobs.data.val().completion;
        self.pool_event.next = self.completion.val().pool_event;
        self.subject.next = self.completion.val().vi;
        if self.jobs.data.val().is_answer {
            self.subject.next = self.answer.val().vi;
        }
        self.vis.topic.next = Topic::Vis;
        self.vis.setting.next = self.setting.val();
        self.vis.owner.next = self.completion.val().owner.function;
        self.pools.topic.next = Topic::Pools;
        self.pools.setting.next = self.setting.val();
        self.pools.owner.next = self.completion.val().owner.function;
        self.first.next = self.vis.slots.val().first;
        if self.pool_event.val() == PoolEvent::Low {
            self.first.next = bit_cast::<16, _>(self.pools.slots.val().first.get_bits::<6>(0));
        }

        self.received.next.immediate = self.completion.val().immediate;
        self.received.next.length = self.completion.val().length;
        self.received.next.status = bit_cast::<32, 20>(self.completion.val().status);
        self.postings.data.next.has_write = true;
        self.postings.data.next.news = ZERO.val();
        self.postings.data.next.farewell = false;
        self.postings.data.next.function = self.completion.val().owner.function;
        if self.completion.val().receive {
            self.postings.data.next.iova =
                self.places.data.val().iova | descriptor::IMMEDIATE_DATA.to_bits::<64>();
            self.postings.data.next.length = 12.into();
            self.postings.data.next.value = self.received.val().into();
        } else {
            self.postings.data.next.iova =
                self.places.data.val().iova | descriptor::STATUS.to_bits::<64>();
            self.postings.data.next.length = 4.into();
            self.postings.data.next.value = bit_cast::<96, 20>(self.completion.val().status);
        }

        self.either_address.next =
            self.completion.val().descriptor.address | self.places.data.val().iova;
        self.writable.next =
            self.places.data.val().granted && !self.either_address.val().get_bits::<6>(0).any();
        self.for_agent.next = self.jobs.data.val().is_answer
            || self.completion.val().fault != fault::NONE.to_bits()
            || self.pool_event.val() == PoolEvent::Low;
        if self.refused.q.val() {
            self.for_agent.next = !self.complained.read_data.val();
        }

        self.postings.valid.next = false;
        self.notices.valid.next = false;
        self.notices.data.next = ZERO.val();
        if self.jobs.data.val().is_answer {
            self.notices.data.next.function = self.answer.val().function;
            self.notices.data.next.vi = self.answer.val().index;
        } else {
            self.notices.data.next.function = self.completion.val().owner.function;
            self.notices.data.next.vi = self.completion.val().vi - self.first.val();
        }
        self.finished.next = false;
        match self.step.q.val() {
            Step::WriteStatus => {
                self.refused.d.next = self.completion.val().has_descriptor && !self.writable.val();
                if self.jobs.valid.val() && !self.completion.val().has_descriptor {
                    if self.jobs.data.val().is_answer && self.answer.val().set_cq {
                        self.step.d.next = Step::SetUpQueue;
                    } else if self.pool_event.val() == PoolEvent::Returned {
                        self.step.d.next = Step::TellOwner;
                    } else {
                        self.step.d.next = Step::TellAgent;
                    }
                } else if self.jobs.valid.val() && self.places.valid.val() {
                    self.postings.valid.next = self.writable.val();
                    if !self.writable.val() {
                        self.step.d.next = Step::TellAgent;
                    } else if self.postings.ready.val() {
                        self.written.d.next = true;
                        self.writer.d.next = self.completion.val().owner.function;
                        self.step.d.next = Step::TellOwner;
                    }
                }
            }
            Step::TellOwner => {
                self.notices.valid.next = true;
                self.notices.data.next.cq = self.completion.val().owner.cq;
                self.notices.data.next.page = self.completion.val().owner.page;
                if self.pool_event.val() == PoolEvent::Filled {
                    self.notices.data.next.kind = kind::POOL_RECEIVE.to_bits();
                    self.notices.data.next.detail = self.completion.val().buffer;
                } else if self.pool_event.val() == PoolEvent::Returned {
                    self.notices.data.next.kind = kind::POOL_RETURN.to_bits();
                    self.notices.data.next.detail = self.completion.val().buffer;
                } else if self.completion.val().receive {
                    self.notices.data.next.kind = kind::RECEIVE.to_bits();
                } else {
                    self.notices.data.next.kind = kind::SEND.to_bits();
                }
                if self.notices.ready.val() {
                    self.step.d.next = Step::TellAgent;
                    self.finished.next = !self.for_agent.val();
                }
            }
            Step::SetUpQueue => {
                self.notices.valid.next = true;
                self.notices.data.next.set_up = true;
                self.notices.data.next.cq = self.answer.val().index;
                if self.notices.ready.val() {
                    self.step.d.next = Step::TellAgent;
                }
            }
            Step::TellAgent => {
                self.notices.valid.next = self.for_agent.val();
                self.notices.data.next.cq = reserved::AGENT_CQ.to_bits();
                self.notices.data.next.page = reserved::AGENT_PAGE.to_bits();
                if self.jobs.data.val().is_answer {
                    self.notices.data.next.is_answer = true;
                    if self.answer.val().refused {
                        self.notices.data.next.kind = kind::COMMAND_REFUSED.to_bits();
                    } else {
                        self.notices.data.next.kind = kind::COMMAND_DONE.to_bits();
                    }
                } else if self.pool_event.val() == PoolEvent::Low {
                    self.notices.data.next.kind = kind::POOL_LOW.to_bits();
                } else {
                    self.notices.data.next.kind = kind::FAULT.to_bits();
                    if self.refused.q.val() {
                        self.notices.data.next.detail = fault::COMPLETION_PROTECTION.to_bits();
                    } else {
                        self.notices.data.next.detail =
                            bit_cast::<16, 8>(self.completion.val().fault);
                    }
                }
                self.finished.next = self.notices.ready.val();
            }
        }

        self.complained.read.next = self.step.q.val() == Step::WriteStatus;
        self.complained.read_address.next = self.completion.val().vi;
        self.complained.write.next =
            self.finished.val() && (self.refused.q.val() || self.jobs.data.val().is_answer);
        self.complained.write_address.next = self.subject.val();
        self.complained.write_data.next = self.refused.q.val();

        self.jobs.ready.next = self.finished.val();
        self.places.ready.next = self.finished.val() && self.completion.val().has_descriptor;
        if self.finished.val() {
            self.step.d.next = Step::WriteStatus;
        }
    }
}

// The check above looks at an address's six low bits.
const _: () = assert!(descriptor::ALIGNMENT == 1 << 6);

//! A VI: its making, its state and its end.

use std::fmt;
use std::sync::Arc;

use viaduct_abi::{Iova, ViNumber};
use viaduct_driver::memory::WorkRing;
use viaduct_driver::protocol::{Answer, Call, Cause, QueueSpec, RingSpec, ViSpec};

use super::attempt::Attempt;
use super::queue::{LOG_DEPTH, WorkQueue};
use super::regions::Regions;
use super::session::{Rings, Session, answer};
use super::stripes::{Guard, Stripe, Striped};
use super::{Completion, Cq, ErrorReport, Nic, Tag, ViAttributes, lock};
use crate::error::{Error, Result};

const RING_BYTES: usize = WorkRing::<LOG_DEPTH>::BYTES;

/// One of a VI's two work queues.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Queue {
    /// Sends, RDMA Writes and RDMA Reads.
    Send,
    /// Receives.
    Receive,
}

/// Tells apart the VIs that a card has at one time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ViId(pub(super) ViNumber);

/// The states of a VI.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ViState {
    /// It holds receives, and flushes sends.
    Idle,
    /// It carries out its work.
    Connected,
    /// As `Idle`, while a connection is being made. But during an accept, or once the peer's first
    /// message has come, sends wait for the outcome.
    ConnectPending,
    /// A fault or the peer ended its connection. It flushes all work until it is disconnected.
    Error,
}

/// A VI at one moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ViStatus {
    /// Its state.
    pub state: ViState,
    /// What it was made with, or last given.
    pub attributes: ViAttributes,
    /// The descriptors in its send queue, finished or not.
    pub sends: usize,
    /// The descriptors in its receive queue, finished or not.
    pub receives: usize,
}

/// A virtual interface: one end of a connection, with a send queue and a receive queue.
#[derive(Clone)]
pub struct Vi(pub(super) Arc<Shared>);

pub(super) struct Shared {
    pub session: Arc<Session>,
    pub number: ViNumber,
    /// What attributes with no tag stand for.
    default_tag: Tag,
    pub rings: Rings,
    /// Indexed by [`Queue`].
    pub cqs: [Option<Cq>; 2],
    pub work: Striped<Work>,
}

/// All that changes in a VI.
#[derive(Debug)]
pub(super) struct Work {
    pub state: ViState,
    /// Indexed by [`Queue`].
    pub queues: [WorkQueue; 2],
    pub attributes: ViAttributes,
    /// The tag in force, whether or not `attributes` names it.
    pub tag: Tag,
    pub attempt: Option<Attempt>,
    /// What came of its peer-to-peer request.
    pub peer: Option<Result<ViAttributes>>,
    /// The threads that are disconnecting it.
    pub disconnecting: usize,
    /// It is then idle for good.
    pub destroyed: bool,
}

impl Work {
    pub fn check_idle(&self) -> Result<()> {
        let idle = self.state == ViState::Idle && self.disconnecting == 0;
        idle.then_some(()).ok_or(Error::InvalidState)
    }
}

impl Nic {
    /// Makes an idle VI. Each of its work queues may feed a completion queue.
    pub fn create_vi(
        &self,
        attributes: &ViAttributes,
        send_cq: Option<&Cq>,
        receive_cq: Option<&Cq>,
    ) -> Result<Vi> {
        let _turn = self.session.turn()?;
        let number_of = |cq: Option<&Cq>| cq.map(|cq| cq.number_in(&self.session)).transpose();
        let cq_numbers = [number_of(send_cq)?, number_of(receive_cq)?];
        let tag = self.tag_or_default(attributes.tag);
        let rings = self.session.allocate(2 * RING_BYTES)?;
        let [send, receive] = [0, 1].map(|index| QueueSpec {
            ring: RingSpec {
                iova: Iova(rings.iova.0 + (index * RING_BYTES) as u64),
                log_depth: LOG_DEPTH,
            },
            cq: cq_numbers[index],
        });
        let call = Call::CreateVi(ViSpec {
            send,
            receive: receive.into(),
            tag: tag.0,
            service: attributes.service(),
        });
        let answer = self.session.call_or_release(call, rings.iova)?;
        let number = answer!(answer, Answer::Vi(number) => number);
        let vi = Vi(Arc::new(Shared {
            session: self.session.clone(),
            number,
            default_tag: self.tag_or_default(None),
            rings,
            cqs: [send_cq.cloned(), receive_cq.cloned()],
            work: Striped::new(Work {
                state: ViState::Idle,
                queues: [0, RING_BYTES].map(WorkQueue::new),
                attributes: *attributes,
                tag,
                attempt: None,
                peer: None,
                disconnecting: 0,
                destroyed: false,
            }),
        }));
        lock(&self.session.vis).insert(number, vi.clone());
        Ok(vi)
    }
}

impl Vi {
    /// What a [`Completion`] calls this VI.
    pub fn id(&self) -> ViId {
        ViId(self.0.number)
    }

    /// Its state, its attributes and how full its queues are.
    pub fn query(&self) -> Result<ViStatus> {
        // A program may spin on this until its peer disconnects, so it counts as an empty poll.
        self.0.session.poll(|| Ok(None::<()>))?;
        let work = self.work()?;
        let [sends, receives] = work.queues.each_ref().map(|queue| queue.posted.len());
        Ok(ViStatus {
            state: work.state,
            attributes: work.attributes,
            sends,
            receives,
        })
    }

    /// Changes its attributes. The level and the longest message can change only while it is idle.
    ///
    /// On return, no access that only the former attributes allowed is under way. Descriptors that
    /// are already posted are held to the new tag.
    pub fn set_attributes(&self, attributes: &ViAttributes) -> Result<()> {
        let session = &self.0.session;
        let _turn = session.turn()?;
        let tag = attributes.tag.unwrap_or(self.0.default_tag);
        let id = {
            let work = self.work()?;
            let agreed = |each: &ViAttributes| (each.reliability, each.max_transfer);
            if agreed(attributes) != agreed(&work.attributes) {
                work.check_idle()?;
            }
            session.begin(Call::SetVi(self.0.number, tag.0, attributes.service()))?
        };
        session.finish(id, None)?;
        let mut work = self.work()?;
        (work.attributes, work.tag) = (*attributes, tag);
        Ok(())
    }

    /// Frees a VI that is idle and holds no descriptor. Its entries in completion queues go too.
    pub fn destroy(&self) -> Result<()> {
        let _turn = self.0.session.turn()?;
        {
            let mut work = self.work()?;
            work.check_idle()?;
            if work.queues.iter().any(|queue| !queue.posted.is_empty()) {
                return Err(Error::InvalidState);
            }
            work.destroyed = true;
        }
        let Shared {
            session, number, ..
        } = &*self.0;
        // Every trace of the number goes before the agent can give it to another VI.
        lock(&session.vis).remove(number);
        self.0
            .cqs
            .iter()
            .flatten()
            .for_each(|cq| cq.forget(self.id()));
        session.forget(Some(self.id()), None);
        session.call(Call::DestroyVi(*number))?;
        session.release(self.0.rings.iova)
    }

    #[inline]
    pub(super) fn work(&self) -> Result<Guard<'_, Work>> {
        let work = self.0.work.lock();
        match work.destroyed {
            false => Ok(work),
            true => Err(Error::CLOSED),
        }
    }

    /// What a lock on the VI gives access to.
    #[inline]
    pub(super) fn split<'a>(&'a self, work: &'a mut Guard<Work>) -> (&'a mut Work, &'a Regions) {
        let (work, pass) = work.split();
        (work, self.0.session.regions.get(pass))
    }

    /// The lock that guards it.
    #[inline]
    pub(crate) fn stripe(&self) -> &'static Stripe {
        self.0.work.stripe()
    }

    pub(super) fn carries(&self, tag: Tag) -> bool {
        self.0.work.lock().tag == tag
    }

    /// Enters the Error state, now that the agent has stopped the VI.
    pub(super) fn fail(&self, cause: Cause) {
        if let Cause::Fault(fault) = cause {
            self.warn(fault);
        }
        if let Ok(mut work) = self.work() {
            if let Cause::Denied(denial) = cause {
                work.queues[Queue::Send as usize].denial = Some(denial);
            }
            self.stopped(&mut work, ViState::Error);
            self.0.session.announce_loss(self.id(), cause);
        }
    }

    /// Passes on what the card has reported.
    pub(super) fn warn(&self, fault: u8) {
        if let Some(report) = ErrorReport::of_fault(self.id(), fault) {
            self.0.session.report(report);
        }
    }

    /// Makes every later call fail, as the NIC handle is closing.
    pub(super) fn abandon(&self) {
        let mut work = self.0.work.lock();
        (work.state, work.destroyed) = (ViState::Idle, true);
    }

    /// Flushes both queues of a VI that the card has stopped.
    pub(super) fn stopped(&self, work: &mut Guard<Work>, state: ViState) {
        let (work, regions) = self.split(work);
        work.state = state;
        work.attempt = None;
        for queue in [Queue::Send, Queue::Receive] {
            self.report_flushed(queue, work.queues[queue as usize].flush(regions));
        }
    }

    /// Does for flushed descriptors what the card does for others: CQ entries, then a wake-up.
    pub(super) fn report_flushed(&self, queue: Queue, count: usize) {
        if count == 0 {
            return;
        }
        if let Some(cq) = &self.0.cqs[queue as usize] {
            let vi = self.id();
            cq.add(Completion { vi, queue }, count);
        }
        self.0.session.runtime.wake();
    }
}

impl fmt::Debug for Vi {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Vi({})", self.0.number.0)
    }
}

//! A VI and its state, how it is made and destroyed ([`create`]), and its [`options`].
//!
//! What a VI does is in [`connect`](super::connect) and [`transfer`](super::transfer).

mod create;
mod options;

use std::fmt;
use std::sync::{Arc, Weak};

use viaduct_abi::ViNumber;
use viaduct_driver::protocol::{Call, Cause};

use super::connect::Attempt;
use super::memory::Regions;
use super::session::{Plot, Session};
use super::stripes::{Guard, Stripe, Striped};
use super::transfer::WorkQueue;
use super::{Completion, Cq, ErrorReport, Tag, ViAttributes};
use crate::error::{Error, Result};

pub use options::ViOptions;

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
    /// The descriptors in its receive queue, finished or not. Those of its pool do not count.
    pub receives: usize,
}

/// A virtual interface: one end of a connection, with a send queue and a receive queue.
#[derive(Clone)]
pub struct Vi(pub(super) Arc<Shared>);

pub(super) struct Shared {
    pub this: Weak<Shared>,
    pub session: Arc<Session>,
    pub number: ViNumber,
    /// What attributes with no tag stand for.
    pub default_tag: Tag,
    pub options: ViOptions,
    /// It holds both rings.
    pub plot: Plot,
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
    /// Only its bundle may destroy it.
    pub bundled: bool,
    /// It is then idle for good.
    pub destroyed: bool,
}

impl Work {
    pub fn new(queues: [WorkQueue; 2], attributes: ViAttributes, tag: Tag) -> Self {
        Self {
            state: ViState::Idle,
            queues,
            attributes,
            tag,
            attempt: None,
            peer: None,
            disconnecting: 0,
            bundled: false,
            destroyed: false,
        }
    }

    pub fn check_idle(&self) -> Result<()> {
        let idle = self.state == ViState::Idle && self.disconnecting == 0;
        idle.then_some(()).ok_or(Error::InvalidState)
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
    /// are already posted are held to the new tag. Its [`ViOptions`] stay, and must suit.
    pub fn set_attributes(&self, attributes: &ViAttributes) -> Result<()> {
        let session = &self.0.session;
        let _turn = session.turn()?;
        let tag = attributes.tag.unwrap_or(self.0.default_tag);
        let options = &self.0.options;
        options.check(attributes)?;
        if options.pool.as_ref().is_some_and(|pool| !pool.carries(tag)) {
            return Err(Error::PoolTag);
        }
        let id = {
            let work = self.work()?;
            let agreed = |each: &ViAttributes| (each.reliability, each.max_transfer);
            if agreed(attributes) != agreed(&work.attributes) {
                work.check_idle()?;
            }
            session.begin(Call::SetVi(
                self.0.number,
                tag.0,
                options.service(attributes),
            ))?
        };
        session.finish(id, None)?;
        let mut work = self.work()?;
        (work.attributes, work.tag) = (*attributes, tag);
        Ok(())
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
            let cause = match (cause, self.stopped(&mut work, ViState::Error)) {
                (Cause::Fault(_), true) => Cause::Unreachable,
                _ => cause,
            };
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

    /// Flushes both queues of a VI that the card has stopped. Says whether a send had failed with
    /// a transport error.
    pub(super) fn stopped(&self, work: &mut Guard<Work>, state: ViState) -> bool {
        let (work, regions) = self.split(work);
        work.state = state;
        work.attempt = None;
        for queue in [Queue::Send, Queue::Receive] {
            self.report_flushed(queue, work.queues[queue as usize].flush(regions));
        }
        let receives = work.queues[Queue::Receive as usize].posted.len();
        (self.pooled_cq()).inspect(|cq| cq.settle(self.id(), receives));
        std::mem::take(&mut work.queues[Queue::Send as usize].is_unanswered)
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

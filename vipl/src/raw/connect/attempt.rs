//! Attempts to connect a VI, of any kind, from the request to its outcome.
//!
//! Whichever thread takes the agent's reply changes the VI's state, so the states follow one
//! another in the order of the agent's messages.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use viaduct_abi::ViNumber;
use viaduct_driver::protocol::{Answer, Call, ConnectionId, Refusal, RequestId, Start};

use crate::error::{Error, Result};
use crate::raw::events::Route;
use crate::raw::memory::Regions;
use crate::raw::session::{Reply, Session};
use crate::raw::vi::Work;
use crate::raw::{Endpoints, Queue, Vi, ViAttributes, ViState, lock};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::raw) enum Kind {
    Request,
    Accept,
    Peer,
    Port(Route),
    AcceptPort(Route, ConnectionId, Endpoints),
}

impl Kind {
    /// Whether no thread of the program need ever wait for the reply.
    fn is_unattended(self) -> bool {
        !matches!(self, Self::Request | Self::Accept)
    }
}

/// What has made a VI `ConnectPending`. It is part of every VI, and so is kept small.
#[derive(Clone, Copy, Debug)]
pub(in crate::raw) struct Attempt {
    id: RequestId,
    start: Start,
    is_accept: bool,
    pub is_peer: bool,
}

/// One that the agent has yet to answer.
struct Pending {
    vi: ViNumber,
    kind: Kind,
    /// It is cancelled at this time.
    deadline: Option<Duration>,
    /// The program has cancelled it.
    cancelled: bool,
}

/// Those of a NIC handle.
#[derive(Default)]
pub(in crate::raw) struct Attempts {
    all: BTreeMap<RequestId, Pending>,
    deadlines: BTreeSet<(Duration, RequestId)>,
    unattended: usize,
}

impl Attempts {
    /// Says whether the provider thread must now wake sooner than it would.
    fn insert(&mut self, id: RequestId, pending: Pending) -> bool {
        let (due, is_unattended) = (
            pending.deadline.map(|due| (due, id)),
            pending.kind.is_unattended(),
        );
        self.all.insert(id, pending);
        self.deadlines.extend(due);
        self.unattended += usize::from(is_unattended);
        let is_soonest = due.is_some() && due.as_ref() == self.deadlines.first();
        is_unattended && (self.unattended == 1 || is_soonest)
    }

    fn remove(&mut self, id: RequestId) -> Option<Pending> {
        let pending = self.all.remove(&id)?;
        if let Some(deadline) = pending.deadline {
            self.deadlines.remove(&(deadline, id));
        }
        self.unattended -= usize::from(pending.kind.is_unattended());
        Some(pending)
    }
}

impl Work {
    /// Whether a send must wait for the attempt's outcome, and not be flushed. The peer's first
    /// message can beat the agent's reply, and another thread may answer it.
    #[cold]
    pub fn holds_sends(&self, regions: &Regions) -> bool {
        self.attempt.is_some_and(|attempt| {
            let receives = &self.queues[Queue::Receive as usize];
            attempt.is_accept || receives.first_waiting(regions) != attempt.start.receive_index
        })
    }
}

impl Vi {
    /// Makes an idle VI `ConnectPending`, and sends the request, which is cancelled at `deadline`.
    pub(super) fn attempt(
        &self,
        kind: Kind,
        deadline: Option<Duration>,
        call: impl FnOnce(Start) -> Call,
    ) -> Result<RequestId> {
        let session = &self.0.session;
        drop(session.provider()?);
        // Requests are sent under the VI's lock, so the agent sees them in the order that the VI does.
        let mut guard = self.work()?;
        let (work, regions) = self.split(&mut guard);
        work.check_idle()?;
        let queues = work.queues.each_ref();
        let [send_index, receive_index] = queues.map(|each| each.first_waiting(regions));
        let start = Start {
            vi: self.0.number,
            send_index,
            receive_index,
        };
        let mut attempts = lock(&session.attempts);
        let id = session.begin(call(start))?;
        let pending = Pending {
            vi: start.vi,
            kind,
            deadline,
            cancelled: false,
        };
        if attempts.insert(id, pending) {
            session.runtime.wake();
        }
        work.state = ViState::ConnectPending;
        work.attempt = Some(Attempt {
            id,
            start,
            is_accept: matches!(kind, Kind::Accept | Kind::AcceptPort(..)),
            is_peer: kind == Kind::Peer,
        });
        work.peer = None;
        Ok(id)
    }

    /// Waits for the outcome of an attempt, and cancels it once the time is out.
    pub(super) fn finish_attempt(
        &self,
        id: RequestId,
        timeout: Option<Duration>,
    ) -> Result<Answer> {
        let session = &self.0.session;
        let outcome = session.finish(id, timeout);
        session.check_open().and(outcome)
    }

    /// Gives up a [`connect_port`](Self::connect_port) or a [`peer_request`](Self::peer_request),
    /// without waiting. That then fails with [`Error::Cancelled`], and the VI keeps its receives.
    ///
    /// If the peer has agreed already, or no such attempt is under way, nothing changes.
    pub fn cancel_connect(&self) -> Result<()> {
        let (session, work) = (&self.0.session, self.work()?);
        if let Some(Attempt { id, .. }) = work.attempt
            && let Some(pending) = lock(&session.attempts).all.get_mut(&id)
            && matches!(pending.kind, Kind::Peer | Kind::Port(_))
        {
            pending.cancelled = true;
            session.cancel(id);
        }
        Ok(())
    }

    fn conclude(&self, reply: &Reply, pending: &Pending) {
        let Ok(mut guard) = self.work() else { return };
        let (work, regions) = self.split(&mut guard);
        let Some(Attempt { start, .. }) = work.attempt.take() else {
            return;
        };
        let sends = &mut work.queues[Queue::Send as usize];
        let failed = matches!(reply, Err(_) | Ok(Answer::Declined(_)));
        if failed {
            self.report_flushed(Queue::Send, sends.flush(regions));
        } else if sends.ring.producer() != start.send_index {
            (self.0.session.doorbells).ring_send(&self.0, &sends.ring, None);
        }
        work.state = match failed {
            false => ViState::Connected,
            true => ViState::Idle,
        };
        work.peer = match (pending.kind, reply) {
            (Kind::Peer, Ok(Answer::Connected(peer))) => Some(Ok(ViAttributes::of_peer(*peer))),
            (Kind::Peer, Err(Refusal::TimedOut)) if pending.cancelled => {
                Some(Err(Error::Cancelled))
            }
            (Kind::Peer, Err(refusal)) => Some(Err(Error::refused(*refusal))),
            _ => None,
        };
        // Under the VI's lock, so that the event is there before the VI can be destroyed.
        (self.0.session).announce_outcome(self.id(), pending.kind, reply, pending.cancelled);
    }
}

impl Session {
    /// Acts on a reply if it is to an attempt or a listener. Says whether a thread waits for it.
    pub fn conclude(&self, id: RequestId, reply: &Reply) -> bool {
        let Some(pending) = lock(&self.attempts).remove(id) else {
            self.tie_port(id, reply);
            return true;
        };
        self.vi(pending.vi)
            .inspect(|vi| vi.conclude(reply, &pending));
        if pending.kind == Kind::Peer {
            self.rouse();
        }
        !pending.kind.is_unattended()
    }

    /// Whether a reply is due that no thread of the program need ever wait for.
    pub fn has_unattended(&self) -> bool {
        lock(&self.attempts).unattended > 0
    }

    /// Cancels the attempts whose time is out. Gives the next such time.
    pub fn expire_attempts(&self) -> Option<Duration> {
        let deadlines = &mut lock(&self.attempts).deadlines;
        loop {
            let &(deadline, id) = deadlines.first()?;
            if deadline > self.runtime.now() {
                return Some(deadline);
            }
            deadlines.pop_first();
            self.cancel(id);
        }
    }
}

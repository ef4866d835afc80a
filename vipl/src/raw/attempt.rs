//! Attempts to connect a VI, of any kind, from the request to its outcome.
//!
//! Whichever thread takes the agent's reply changes the VI's state, so the states follow one
//! another in the order of the agent's messages.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use viaduct_abi::ViNumber;
use viaduct_driver::protocol::{Answer, Call, RequestId, Start};

use super::regions::Regions;
use super::replies::Reply;
use super::session::Session;
use super::vi::Work;
use super::{Queue, Vi, ViAttributes, ViState, lock};
use crate::error::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Request,
    Accept,
    /// No thread waits for its reply. It is cancelled at this time.
    Peer(Option<Duration>),
}

/// What has made a VI `ConnectPending`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Attempt {
    pub kind: Kind,
    start: Start,
}

/// Those of a NIC handle that the agent has yet to answer.
#[derive(Default)]
pub(super) struct Attempts {
    all: BTreeMap<RequestId, (ViNumber, Kind)>,
    deadlines: BTreeSet<(Duration, RequestId)>,
}

impl Work {
    /// Whether a send must wait for the attempt's outcome, and not be flushed. The peer's first
    /// message can beat the agent's reply, and another thread may answer it.
    #[cold]
    pub fn holds_sends(&self, regions: &Regions) -> bool {
        self.attempt.is_some_and(|Attempt { kind, start }| {
            let receives = &self.queues[Queue::Receive as usize];
            kind == Kind::Accept || receives.first_waiting(regions) != start.receive_index
        })
    }
}

impl Vi {
    /// Makes an idle VI `ConnectPending`, and sends the request.
    pub(super) fn attempt(
        &self,
        kind: Kind,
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
        attempts.all.insert(id, (start.vi, kind));
        if let Kind::Peer(Some(deadline)) = kind {
            attempts.deadlines.insert((deadline, id));
        }
        if let Kind::Peer(_) = kind {
            session.runtime.wake();
        }
        work.state = ViState::ConnectPending;
        work.attempt = Some(Attempt { kind, start });
        work.peer = None;
        Ok(id)
    }

    fn conclude(&self, reply: &Reply) {
        let Ok(mut guard) = self.work() else { return };
        let (work, regions) = self.split(&mut guard);
        let Some(Attempt { kind, start }) = work.attempt.take() else {
            return;
        };
        let sends = &mut work.queues[Queue::Send as usize];
        if reply.is_err() {
            self.report_flushed(Queue::Send, sends.flush(regions));
        } else if sends.ring.producer() != start.send_index {
            (self.0.session.doorbells).ring_send(&self.0, &sends.ring, None);
        }
        work.state = match reply {
            Ok(_) => ViState::Connected,
            Err(_) => ViState::Idle,
        };
        work.peer = match (kind, reply) {
            (Kind::Peer(_), Ok(Answer::Connected(peer))) => Some(Ok(ViAttributes::of_peer(*peer))),
            (Kind::Peer(_), Err(refusal)) => Some(Err(Error::refused(*refusal))),
            _ => None,
        };
    }
}

impl Session {
    /// Acts on a reply if it is to an attempt. Says whether a thread waits for it.
    pub fn conclude(&self, id: RequestId, reply: &Reply) -> bool {
        let mut attempts = lock(&self.attempts);
        let Some((vi, kind)) = attempts.all.remove(&id) else {
            return true;
        };
        if let Kind::Peer(Some(deadline)) = kind {
            attempts.deadlines.remove(&(deadline, id));
        }
        drop(attempts);
        self.vi(vi).inspect(|vi| vi.conclude(reply));
        if let Kind::Peer(_) = kind {
            self.rouse();
        }
        !matches!(kind, Kind::Peer(_))
    }

    /// Whether a reply is due that no thread of the program need ever wait for.
    pub fn seeks_peer(&self) -> bool {
        let attempts = lock(&self.attempts);
        (attempts.all.values()).any(|(_, kind)| matches!(kind, Kind::Peer(_)))
    }

    /// Cancels the peer-to-peer requests whose time is out. Gives the next such time.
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

//! Connection by port, in which no call waits for the peer.

use std::fmt;
use std::net::SocketAddrV4;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use viaduct_driver::protocol::{self, Answer, Call, ConnectionId, PortPeer, Refusal};

use super::attempt::Kind;
use super::check_timeout;
use crate::error::{Error, Result};
use crate::raw::events::{Route, Subject};
use crate::raw::session::{Reply, Session};
use crate::raw::{Event, EventQueue, Reliability, Vi, ViId, lock};

/// The most data that goes with a request to a port, its acceptance or its rejection. The wire
/// carries no length, so the peer gets this many bytes, with zeros after those that were given.
pub const PORT_DATA_BYTES: usize = protocol::PORT_DATA_BYTES;

/// The two ends of a connection by port. A client's port is chosen for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Endpoints {
    /// This end.
    pub local: SocketAddrV4,
    /// The other end.
    pub peer: SocketAddrV4,
}

impl Endpoints {
    fn of(peer: &PortPeer) -> Self {
        Self {
            local: peer.local,
            peer: peer.remote,
        }
    }
}

/// A request, as the agent has told it.
#[derive(Debug)]
pub(in crate::raw) struct Offer {
    pub connection: ConnectionId,
    endpoints: Endpoints,
    reliable: bool,
    data: [u8; PORT_DATA_BYTES],
}

impl Offer {
    pub fn new(connection: ConnectionId, peer: &PortPeer) -> Self {
        Self {
            connection,
            endpoints: Endpoints::of(peer),
            reliable: peer.service.reliability.is_reliable(),
            data: padded(&peer.data),
        }
    }
}

/// A client that waits for an answer from a [`Listener`](crate::raw::Listener). Until it gets one,
/// it takes up a place in the backlog. Dropping the request rejects it.
#[must_use = "dropping a request rejects it"]
pub struct PortRequest {
    session: Arc<Session>,
    offer: Offer,
    answered: AtomicBool,
}

impl PortRequest {
    pub(in crate::raw) fn new(session: &Arc<Session>, offer: Offer) -> Self {
        Self {
            session: session.clone(),
            offer,
            answered: AtomicBool::new(false),
        }
    }

    /// The listener's address, and the client's.
    pub fn endpoints(&self) -> Endpoints {
        self.offer.endpoints
    }

    /// What the client gave to [`connect_port`](Vi::connect_port), and then zeros.
    pub fn data(&self) -> &[u8; PORT_DATA_BYTES] {
        &self.offer.data
    }

    /// Whether the client's VI has either of the reliable levels. The data takes the place of its
    /// other attributes, so nothing checks that those match.
    pub fn is_reliable(&self) -> bool {
        self.offer.reliable
    }

    /// Begins to connect an idle VI to the client, which is told `data`. The outcome comes to
    /// `events`, as [`Connected`](Event::Connected) or [`Failed`](Event::Failed). Sends that are
    /// posted meanwhile wait for it, and the client's first message may beat it.
    ///
    /// The VI must be reliable if the client's is, and not otherwise. After an error here, the
    /// request can still be accepted or rejected.
    pub fn accept(&self, vi: &Vi, data: &[u8], events: &EventQueue, context: u64) -> Result<()> {
        if !Arc::ptr_eq(&self.session, &vi.0.session) {
            return Err(Error::InvalidParameter("the VI is another NIC handle's"));
        }
        let (data, route) = (checked(data)?, events.route(&self.session, context)?);
        let reliable = vi.work()?.attributes.reliability != Reliability::Unreliable;
        if reliable != self.offer.reliable {
            return Err(Error::InvalidReliability);
        }
        self.answer(|connection| {
            let kind = Kind::AcceptPort(route, connection, self.offer.endpoints);
            let call = |start| Call::AcceptPort {
                connection,
                start,
                data,
            };
            vi.attempt(kind, None, call).map(drop)
        })
    }

    /// Refuses the client, which gets [`Rejected`](Event::Rejected) with `data`.
    pub fn reject(&self, data: &[u8]) -> Result<()> {
        let data = checked(data)?;
        self.answer(|connection| {
            self.session
                .call(Call::RejectPort(connection, data))
                .map(drop)
        })
    }

    fn answer(&self, answer: impl FnOnce(ConnectionId) -> Result<()>) -> Result<()> {
        if self.answered.swap(true, Ordering::AcqRel) {
            return Err(Error::InvalidParameter(
                "the request has been accepted or rejected",
            ));
        }
        answer(self.offer.connection).inspect_err(|_| self.answered.store(false, Ordering::Release))
    }
}

impl Drop for PortRequest {
    fn drop(&mut self) {
        if !*self.answered.get_mut() {
            self.session.turn_away(self.offer.connection);
        }
    }
}

impl fmt::Debug for PortRequest {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "PortRequest({})", self.offer.endpoints.peer)
    }
}

impl Vi {
    /// Begins to connect an idle VI to the [`Listener`](crate::raw::Listener) at `to`, which is
    /// told `data`. The outcome comes to `events`, as [`Connected`](Event::Connected),
    /// [`Rejected`](Event::Rejected) or [`Failed`](Event::Failed), and so does the later loss of
    /// the connection. After an error here, no event comes.
    pub fn connect_port(
        &self,
        to: SocketAddrV4,
        data: &[u8],
        timeout: Option<Duration>,
        events: &EventQueue,
        context: u64,
    ) -> Result<()> {
        let session = &self.0.session;
        check_timeout(timeout)?;
        if to.port() == 0 {
            return Err(Error::InvalidParameter("nobody can listen on port 0"));
        }
        let (data, route) = (checked(data)?, events.route(session, context)?);
        let call = |start| Call::ConnectPort { start, to, data };
        (self.attempt(Kind::Port(route), session.deadline(timeout), call)).map(drop)
    }

    /// The two ends of its connection by port, from the [`Connected`](Event::Connected) event
    /// until it is disconnected.
    pub fn endpoints(&self) -> Result<Option<Endpoints>> {
        let _alive = self.work()?;
        Ok((lock(&self.0.session.routes).endpoints.get(&self.id())).copied())
    }
}

impl Session {
    /// Rejects a request that the program will not answer.
    pub(in crate::raw) fn turn_away(&self, connection: ConnectionId) {
        if self.check_open().is_ok() {
            self.tell(Call::RejectPort(connection, Vec::new()));
        }
    }

    /// Makes the event for the end of an attempt, if that was by port.
    pub(super) fn announce_outcome(&self, vi: ViId, kind: Kind, reply: &Reply, cancelled: bool) {
        let (Kind::Port(route) | Kind::AcceptPort(route, ..)) = kind else {
            return;
        };
        let (Route { context, .. }, subject) = (route, Subject::Vi(vi));
        let connected = |endpoints, data: &[u8]| {
            let mut routes = lock(&self.routes);
            routes.ties.insert(subject, route);
            routes.endpoints.insert(vi, endpoints);
            let data = padded(data);
            Event::Connected {
                context,
                vi,
                endpoints,
                data,
            }
        };
        let failed = |error| Event::Failed { context, vi, error };
        let event = match (kind, reply) {
            (Kind::AcceptPort(.., endpoints), Ok(_)) => connected(endpoints, &[]),
            (_, Ok(Answer::Accepted(peer))) => connected(Endpoints::of(peer), &peer.data),
            (_, Ok(Answer::Declined(data))) => Event::Rejected {
                context,
                vi,
                data: padded(data),
            },
            (_, Ok(other)) => unreachable!("the agent answered {other:?}"),
            (_, Err(Refusal::InvalidState)) => failed(Error::Cancelled),
            (_, Err(Refusal::TimedOut)) if cancelled => failed(Error::Cancelled),
            (Kind::Port(_), Err(Refusal::Exhausted)) => failed(Error::BacklogFull),
            (Kind::Port(_), Err(Refusal::Rejected)) => Event::Rejected {
                context,
                vi,
                data: padded(&[]),
            },
            (_, Err(refusal)) => failed(Error::refused(*refusal)),
        };
        // The agent may hold the request still, and the program cannot answer it again.
        if let (Kind::AcceptPort(_, connection, _), Err(_)) = (kind, reply) {
            self.turn_away(connection);
        }
        self.announce(route, subject, event);
    }
}

fn checked(data: &[u8]) -> Result<Vec<u8>> {
    match data.len() {
        ..=PORT_DATA_BYTES => Ok(data.to_vec()),
        _ => Err(Error::InvalidParameter(
            "at most 56 bytes of data can go with a request, an acceptance or a rejection",
        )),
    }
}

fn padded(data: &[u8]) -> [u8; PORT_DATA_BYTES] {
    std::array::from_fn(|index| data.get(index).copied().unwrap_or(0))
}

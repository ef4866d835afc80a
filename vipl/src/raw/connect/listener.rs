//! Listening on a port.

use std::fmt;
use std::net::SocketAddrV4;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use viaduct_driver::protocol::{Answer, Call, ConnectionId, PortPeer, RequestId};

use super::port::Offer;
use crate::error::{Error, Result};
use crate::raw::events::Subject;
use crate::raw::session::{Reply, Session, answer};
use crate::raw::{Event, EventQueue, Nic, lock};

/// Holds a port of the card, and makes an [`Event::Request`] of each client that asks for it.
///
/// Dropping it frees the port. Clients that have had no answer learn that nobody listens, and to
/// accept one then fails with [`Error::Timeout`]. Connections stay.
pub struct Listener {
    session: Arc<Session>,
    address: SocketAddrV4,
    closed: AtomicBool,
}

impl Nic {
    /// Listens on a port, or on a free one if `port` is 0. Ports are the card's own, apart from
    /// TCP's and from discriminators. One that is taken gives [`Error::PortInUse`].
    ///
    /// At most `backlog` requests wait for an answer, in `events` or taken from it. A further
    /// client gets [`Error::BacklogFull`].
    pub fn listen(
        &self,
        port: u16,
        backlog: usize,
        events: &EventQueue,
        context: u64,
    ) -> Result<Listener> {
        let session = &self.session;
        let route = events.route(session, context)?;
        if backlog == 0 {
            return Err(Error::InvalidParameter("the backlog must be at least 1"));
        }
        let backlog = backlog.try_into().unwrap_or(u32::MAX);
        let id = {
            let mut routes = lock(&session.routes);
            let id = session.begin(Call::OpenPort { port, backlog })?;
            routes.opening.insert(id, route);
            id
        };
        let answer = session.finish(id, None).map_err(|error| match error {
            Error::InUse => Error::PortInUse(port),
            other => other,
        })?;
        let port = answer!(answer, Answer::Port(port) => port);
        Ok(Listener {
            session: session.clone(),
            address: SocketAddrV4::new(self.attributes().address, port),
            closed: AtomicBool::new(false),
        })
    }
}

impl Listener {
    /// What clients give to [`connect_port`](crate::raw::Vi::connect_port).
    pub fn address(&self) -> SocketAddrV4 {
        self.address
    }

    /// Does what dropping does, while other threads may still hold it.
    pub(crate) fn close(&self) {
        if self.closed.swap(true, Ordering::AcqRel) {
            return;
        }
        let (session, port) = (&self.session, self.address.port());
        // No message is taken meanwhile, so the port is untied before it can be another's.
        let closing = {
            let _messages = lock(&session.replies);
            let closing = session.begin(Call::ClosePort(port));
            session.forget_events(Subject::Port(port));
            closing
        };
        // It fails only if the port has gone with the agent or the NIC handle.
        let _ = closing.and_then(|id| session.finish(id, None));
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.close();
    }
}

impl fmt::Debug for Listener {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Listener({})", self.address)
    }
}

impl Session {
    /// Acts on a reply if it names a listener's port, as the next message may be a request to that.
    pub(super) fn tie_port(&self, id: RequestId, reply: &Reply) {
        let mut routes = lock(&self.routes);
        if let (Some(route), Ok(Answer::Port(port))) = (routes.opening.remove(&id), reply) {
            routes.ties.insert(Subject::Port(*port), route);
        }
    }

    pub(in crate::raw) fn announce_request(&self, connection: ConnectionId, peer: &PortPeer) {
        let subject = Subject::Port(peer.local.port());
        let Some(route) = lock(&self.routes).ties.get(&subject).copied() else {
            return self.turn_away(connection);
        };
        let (context, request) = (route.context, Offer::new(connection, peer));
        self.announce(route, subject, Event::Request { context, request });
    }
}

//! Client/server connection.

use std::fmt;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use viaduct_driver::protocol::{Answer, Call, ConnectionId};

use super::attempt::Kind;
use super::{check_timeout, checked};
use crate::error::{Error, Result};
use crate::raw::session::{Session, answer};
use crate::raw::{Nic, Vi, ViAttributes};

/// A requester, which waits until it is accepted or rejected, or its own time runs out.
#[must_use]
#[non_exhaustive]
pub struct ConnectionRequest {
    /// Where it is.
    pub host: Ipv4Addr,
    /// Its own discriminator.
    pub discriminator: Vec<u8>,
    /// The attributes of its VI, without the tag.
    pub attributes: ViAttributes,
    session: Arc<Session>,
    id: ConnectionId,
    /// It has been accepted or rejected. The agent could not tell that from a requester that left.
    spent: AtomicBool,
}

impl Nic {
    /// Waits for one request that seeks `discriminator`.
    ///
    /// There is no backlog: a request that comes while nobody waits gets [`Error::NoMatch`].
    pub fn connect_wait(
        &self,
        discriminator: &[u8],
        timeout: Option<Duration>,
    ) -> Result<ConnectionRequest> {
        let id = self.session.begin(Call::Listen(checked(discriminator)?))?;
        Ok(answer!(
            self.session.finish(id, timeout)?,
            Answer::Incoming { connection, host, discriminator, service } => ConnectionRequest {
                host,
                discriminator,
                attributes: ViAttributes::of_peer(service),
                session: self.session.clone(),
                id: connection,
                spent: AtomicBool::new(false),
            }
        ))
    }
}

impl ConnectionRequest {
    /// Connects an idle VI to the requester. On return both ends can receive.
    ///
    /// If the VI's attributes do not match, the requester is not told, and the request can still
    /// be accepted or rejected. Sends that other threads post meanwhile wait for the outcome.
    pub fn accept(&self, vi: &Vi) -> Result<()> {
        if !Arc::ptr_eq(&self.session, &vi.0.session) {
            return Err(Error::InvalidParameter("the VI is another NIC handle's"));
        }
        self.spend(|id| {
            let request = vi.attempt(Kind::Accept, None, |start| Call::Accept(id, start))?;
            vi.finish_attempt(request, None)
        })
    }

    /// Refuses the requester, which gets [`Error::Rejected`].
    pub fn reject(&self) -> Result<()> {
        self.spend(|id| self.session.call(Call::Reject(id)))
    }

    fn spend(&self, answer: impl FnOnce(ConnectionId) -> Result<Answer>) -> Result<()> {
        if self.spent.load(Ordering::Relaxed) {
            return Err(Error::InvalidParameter(
                "the request has been accepted or rejected",
            ));
        }
        answer(self.id).map(|_| self.spent.store(true, Ordering::Relaxed))
    }
}

impl fmt::Debug for ConnectionRequest {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            formatter,
            "ConnectionRequest({}, {:?})",
            self.host, self.discriminator
        )
    }
}

impl Vi {
    /// Connects an idle VI to whoever waits on `host` for the discriminator `sought`, and tells
    /// them the discriminator `own`. Gives the attributes of their VI.
    ///
    /// On return both ends can receive. After a failure the VI is idle, and keeps its receives.
    pub fn connect(
        &self,
        own: &[u8],
        host: Ipv4Addr,
        sought: &[u8],
        timeout: Option<Duration>,
    ) -> Result<ViAttributes> {
        check_timeout(timeout)?;
        let (own, sought) = (checked(own)?, checked(sought)?);
        let call = |start| Call::Connect {
            start,
            own,
            host,
            sought,
        };
        let answer = self.finish_attempt(self.attempt(Kind::Request, None, call)?, timeout)?;
        Ok(answer!(answer, Answer::Connected(service) => ViAttributes::of_peer(service)))
    }
}

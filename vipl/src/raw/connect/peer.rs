//! Peer-to-peer connection.

use std::net::Ipv4Addr;
use std::time::Duration;

use viaduct_driver::protocol::{Call, RequestId};

use super::attempt::Kind;
use super::{check_timeout, checked};
use crate::error::{Error, Result};
use crate::raw::{Vi, ViAttributes};

impl Vi {
    /// Begins to connect an idle VI to the one on `host` whose request mirrors this: its own
    /// discriminator is `sought`, and it seeks `own` on this host. Either may ask first.
    ///
    /// It does not wait. The request goes on, and times out, whether or not the program calls
    /// [`peer_done`](Self::peer_done) or [`peer_wait`](Self::peer_wait).
    pub fn peer_request(
        &self,
        own: &[u8],
        host: Ipv4Addr,
        sought: &[u8],
        timeout: Option<Duration>,
    ) -> Result<()> {
        check_timeout(timeout)?;
        let deadline = self.0.session.deadline(timeout);
        (self.begin_peer(Kind::Peer, deadline, own, host, sought)).map(drop)
    }

    pub(in crate::raw) fn begin_peer(
        &self,
        kind: Kind,
        deadline: Option<Duration>,
        own: &[u8],
        host: Ipv4Addr,
        sought: &[u8],
    ) -> Result<RequestId> {
        let (own, sought) = (checked(own)?, checked(sought)?);
        self.attempt(kind, deadline, |start| Call::ConnectPeer {
            start,
            own,
            host,
            sought,
        })
    }

    /// Gives the attributes of the peer's VI, once a [`peer_request`](Self::peer_request) has
    /// succeeded, and goes on giving them until the VI is disconnected.
    ///
    /// A failure is given once, and leaves the VI idle with its receives. With no request to report
    /// on, this gives [`Error::InvalidState`].
    pub fn peer_done(&self) -> Result<Option<ViAttributes>> {
        let session = &self.0.session;
        session.take_messages()?;
        session.expire_attempts();
        session.poll(|| self.peer_outcome())
    }

    /// As [`peer_done`](Self::peer_done), but waits, for as long as the request lasts.
    pub fn peer_wait(&self) -> Result<ViAttributes> {
        self.0.session.sleep_until(|| self.peer_outcome())
    }

    fn peer_outcome(&self) -> Result<Option<ViAttributes>> {
        let mut work = self.work()?;
        if work.attempt.is_some_and(|attempt| attempt.is_peer) {
            return Ok(None);
        }
        let failure = work.peer.take_if(|outcome| outcome.is_err());
        let outcome = failure.or_else(|| work.peer.clone());
        outcome.ok_or(Error::InvalidState)?.map(Some)
    }
}

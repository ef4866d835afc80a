//! Connecting a VI: client to server, peer to peer, by [`port`], or with no handshake ([`direct`]).

mod direct;
mod port;

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use super::{Access, Nic, Vi};
use crate::error::Result;
use crate::raw::{self, Reliability, ViAttributes};

pub use port::{Listener, PortRequest};

/// The VI at the other end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Peer {
    /// Its level.
    pub reliability: Reliability,
    /// Its longest message, in bytes.
    pub max_transfer: u32,
    /// The RDMA that it allows this end.
    pub access: Access,
}

impl Peer {
    fn of(attributes: ViAttributes) -> Self {
        Self {
            reliability: attributes.reliability,
            max_transfer: attributes.max_transfer,
            access: Access::new(attributes.remote_read, attributes.remote_write),
        }
    }
}

/// A client that waits for an answer. Dropping the request rejects it.
///
/// ```
/// # use vipl::{Error, Nic, Reliability};
/// # viaduct_sim::Stepped::run_on_each(Default::default(), |context| -> Result<(), Error> {
/// # let nic = Nic::open()?;
/// # if context.node() == 1 {
/// // The server gives each client the level that it asks for.
/// let request = nic.connect_wait(b"service", None)?;
/// assert_eq!(request.discriminator(), b"client");
/// let vi = nic.vi().reliability(request.peer().reliability).create()?;
/// request.accept(&vi)?;
/// # context.barrier();
/// # } else {
///
/// // The client tries until the server waits.
/// let vi = nic.vi().reliability(Reliability::Reception).create()?;
/// let host = nic.host_by_name("node1")?;
/// let server = loop {
///     match vi.connect(b"client", host, b"service", None) {
///         Err(Error::NoMatch) => continue,
///         outcome => break outcome?,
///     }
/// };
/// assert_eq!(server.reliability, Reliability::Reception);
/// # context.barrier();
/// # }
/// # Ok(()) }).unwrap().into_iter().for_each(Result::unwrap);
/// ```
#[derive(Debug)]
#[must_use = "dropping a request rejects it"]
pub struct ConnectionRequest {
    raw: raw::ConnectionRequest,
    answered: bool,
    _nic: Arc<raw::Nic>,
}

impl Nic {
    /// Waits for one client that seeks `discriminator`, which is to VIA what a port is to TCP.
    ///
    /// There is no backlog: a client that comes while nobody waits gets
    /// [`Error::NoMatch`](crate::Error::NoMatch).
    pub fn connect_wait(
        &self,
        discriminator: &[u8],
        timeout: Option<Duration>,
    ) -> Result<ConnectionRequest> {
        Ok(ConnectionRequest {
            raw: self.0.connect_wait(discriminator, timeout)?,
            answered: false,
            _nic: self.0.clone(),
        })
    }
}

impl ConnectionRequest {
    /// Where the client is.
    pub fn host(&self) -> Ipv4Addr {
        self.raw.host
    }

    /// The client's own discriminator.
    pub fn discriminator(&self) -> &[u8] {
        &self.raw.discriminator
    }

    /// The client's VI.
    pub fn peer(&self) -> Peer {
        Peer::of(self.raw.attributes)
    }

    /// Connects an idle VI, whose level and longest message must be the [`peer`](Self::peer)'s.
    /// The client may send before this returns. After a failure it is rejected.
    pub fn accept(mut self, vi: &Vi) -> Result<()> {
        self.raw.accept(&vi.raw)?;
        self.answered = true;
        Ok(())
    }

    /// Refuses the client, which gets [`Error::Rejected`](crate::Error::Rejected).
    pub fn reject(mut self) -> Result<()> {
        self.answered = true;
        self.raw.reject()
    }
}

impl Drop for ConnectionRequest {
    fn drop(&mut self) {
        if !self.answered {
            // The client may have given up already.
            let _ = self.raw.reject();
        }
    }
}

impl Vi {
    /// Connects an idle VI to the server on `host` that waits for the discriminator `sought`, and
    /// tells it the discriminator `own`. See [`ConnectionRequest`].
    ///
    /// After a failure the VI is idle, and keeps its receives.
    pub fn connect(
        &self,
        own: &[u8],
        host: Ipv4Addr,
        sought: &[u8],
        timeout: Option<Duration>,
    ) -> Result<Peer> {
        self.raw.connect(own, host, sought, timeout).map(Peer::of)
    }

    /// Connects an idle VI to the one on `host` that makes the same call with `own` and `sought`
    /// swapped. Either may call first.
    ///
    /// After a failure the VI is idle, and keeps its receives.
    pub fn connect_peer(
        &self,
        own: &[u8],
        host: Ipv4Addr,
        sought: &[u8],
        timeout: Option<Duration>,
    ) -> Result<Peer> {
        self.peer_request(own, host, sought, timeout)?;
        self.peer_wait()
    }

    /// Begins what [`connect_peer`](Self::connect_peer) does, so that one thread can connect many
    /// VIs at once.
    pub fn peer_request(
        &self,
        own: &[u8],
        host: Ipv4Addr,
        sought: &[u8],
        timeout: Option<Duration>,
    ) -> Result<()> {
        self.raw.peer_request(own, host, sought, timeout)
    }

    /// Gives the outcome of a [`peer_request`](Self::peer_request), if it has one yet.
    pub fn peer_done(&self) -> Result<Option<Peer>> {
        Ok(self.raw.peer_done()?.map(Peer::of))
    }

    /// As [`peer_done`](Self::peer_done), but waits, for as long as the request lasts.
    pub fn peer_wait(&self) -> Result<Peer> {
        self.raw.peer_wait().map(Peer::of)
    }

    /// Makes the VI idle, whatever its state, so that it can connect again.
    ///
    /// Work that has not finished fails with [`Fault::Flushed`](super::Fault::Flushed). It stays in
    /// its queue, with its buffers, until it is taken back.
    pub fn disconnect(&self) -> Result<()> {
        self.raw.disconnect()
    }
}

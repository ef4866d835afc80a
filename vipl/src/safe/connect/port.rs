//! Connection by port, in which no call waits for the peer.

use std::fmt;
use std::net::SocketAddrV4;
use std::sync::Arc;
use std::time::Duration;

use crate::error::Result;
use crate::raw::{self, Endpoints, PORT_DATA_BYTES};
use crate::safe::{EventQueue, Nic, Vi};

/// Holds a port of the card, and makes an event of each client that asks for it.
///
/// Dropping it frees the port. Clients that have had no answer learn that nobody listens, and to
/// accept one then fails with [`Error::Timeout`](crate::Error::Timeout). Connections stay.
///
/// ```
/// # use std::net::SocketAddrV4;
/// # use vipl::{Error, Event, Nic};
/// # viaduct_sim::Stepped::run_on_each(Default::default(), |context| -> Result<(), Error> {
/// # let nic = Nic::open()?;
/// let events = nic.event_queue()?;
/// let vi = nic.vi().create()?;
/// # if context.node() == 1 {
///
/// // The server.
/// let _listener = nic.listen(7471, 128, &events, 0)?;
/// # context.barrier();
/// loop {
///     match events.wait(None)? {
///         Event::Request { request, .. } if request.data().starts_with(b"v1") => {
///             request.accept(&vi, b"welcome", &events, 0)?
///         }
///         Event::Request { request, .. } => request.reject(b"speak v1")?,
///         Event::Connected { .. } => break,
///         other => panic!("{other:?}"),
///     }
/// }
/// # } else {
/// # context.barrier();
///
/// // The client.
/// let server = SocketAddrV4::new(nic.host_by_name("node1")?, 7471);
/// vi.connect_port(server, b"v1", None, &events, 0)?;
/// match events.wait(None)? {
///     Event::Connected { data, .. } => assert!(data.starts_with(b"welcome")),
///     other => panic!("{other:?}"),
/// }
/// # }
/// # context.barrier();
/// # Ok(()) }).unwrap().into_iter().for_each(Result::unwrap);
/// ```
pub struct Listener {
    raw: raw::Listener,
    _nic: Arc<raw::Nic>,
}

impl Nic {
    /// Listens on a port, or on a free one if `port` is 0. Ports are the card's own, apart from
    /// TCP's and from discriminators. One that is taken gives
    /// [`Error::PortInUse`](crate::Error::PortInUse).
    ///
    /// At most `backlog` requests wait for an answer, in `events` or taken from it. A further
    /// client gets [`Error::BacklogFull`](crate::Error::BacklogFull).
    pub fn listen(
        &self,
        port: u16,
        backlog: usize,
        events: &EventQueue,
        context: u64,
    ) -> Result<Listener> {
        Ok(Listener {
            raw: self.0.listen(port, backlog, &events.raw, context)?,
            _nic: self.0.clone(),
        })
    }
}

impl Listener {
    /// What clients give to [`connect_port`](Vi::connect_port).
    pub fn address(&self) -> SocketAddrV4 {
        self.raw.address()
    }
}

impl fmt::Debug for Listener {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.raw.fmt(formatter)
    }
}

/// A client that waits for an answer from a [`Listener`]. Until it gets one, it takes up a place in
/// the backlog. Dropping the request rejects it.
#[must_use = "dropping a request rejects it"]
pub struct PortRequest {
    raw: raw::PortRequest,
    _nic: Arc<raw::Nic>,
}

impl PortRequest {
    pub(in crate::safe) fn new(raw: raw::PortRequest, nic: Arc<raw::Nic>) -> Self {
        Self { raw, _nic: nic }
    }

    /// The listener's address, and the client's.
    pub fn endpoints(&self) -> Endpoints {
        self.raw.endpoints()
    }

    /// What the client gave to [`connect_port`](Vi::connect_port), and then zeros.
    pub fn data(&self) -> &[u8; PORT_DATA_BYTES] {
        self.raw.data()
    }

    /// Whether the client's VI has either of the reliable levels. The data takes the place of its
    /// other attributes, so nothing checks that those match.
    pub fn is_reliable(&self) -> bool {
        self.raw.is_reliable()
    }

    /// Begins to connect an idle VI to the client, which is told `data`. The outcome comes to
    /// `events`, as `Connected` or `Failed`. Sends that are posted meanwhile wait for it, and the
    /// client's first message may beat it.
    ///
    /// The VI must be reliable if the client's is, and not otherwise. After an error here, the
    /// request can still be accepted or rejected.
    pub fn accept(&self, vi: &Vi, data: &[u8], events: &EventQueue, context: u64) -> Result<()> {
        self.raw.accept(&vi.raw, data, &events.raw, context)
    }

    /// Refuses the client, which gets `Rejected` with `data`.
    pub fn reject(&self, data: &[u8]) -> Result<()> {
        self.raw.reject(data)
    }
}

impl fmt::Debug for PortRequest {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.raw.fmt(formatter)
    }
}

impl Vi {
    /// Begins to connect an idle VI to the [`Listener`] at `to`, which is told `data`: at most
    /// [`PORT_DATA_BYTES`]. The outcome comes to `events`, as `Connected`, `Rejected` or `Failed`,
    /// and so does the later loss of the connection. After an error here, no event comes.
    pub fn connect_port(
        &self,
        to: SocketAddrV4,
        data: &[u8],
        timeout: Option<Duration>,
        events: &EventQueue,
        context: u64,
    ) -> Result<()> {
        self.raw
            .connect_port(to, data, timeout, &events.raw, context)
    }

    /// Gives up a [`connect_port`](Self::connect_port) or a [`peer_request`](Self::peer_request),
    /// without waiting. That then fails with [`Error::Cancelled`](crate::Error::Cancelled), and the
    /// VI keeps its receives.
    ///
    /// If the peer has agreed already, or no such attempt is under way, nothing changes.
    pub fn cancel_connect(&self) -> Result<()> {
        self.raw.cancel_connect()
    }

    /// The two ends of its connection by port, from the `Connected` event until it is disconnected.
    pub fn endpoints(&self) -> Result<Option<Endpoints>> {
        self.raw.endpoints()
    }
}

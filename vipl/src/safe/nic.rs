//! An open card.

use std::fmt;
use std::net::Ipv4Addr;
use std::sync::{Arc, Mutex, Weak};

use super::memory::Heap;
use super::work::Descriptors;
use crate::error::Result;
use crate::raw::{self, ErrorReport, NicAttributes, Registration};

/// An open card, and one domain of protection: its VIs can use only its buffers, and their peers
/// can reach only its windows.
///
/// The card is closed once this and all that was made through it have been dropped.
pub struct Nic(pub(super) Arc<raw::Nic>, pub(super) Stock);

/// The registered memory that a NIC handle shares out. It keeps none of it alive.
#[derive(Default)]
pub(super) struct Stock {
    pub descriptors: Mutex<Weak<Descriptors>>,
    pub heap: Arc<Heap>,
}

impl Nic {
    /// Opens the card that the environment variable `VIADUCT_NIC` names. `viaduct run` sets that.
    pub fn open() -> Result<Self> {
        let nic = raw::Nic::open("/dev/via_eth0")?;
        Ok(Self(Arc::new(nic), Stock::default()))
    }

    /// What the card is, and its limits.
    pub fn attributes(&self) -> &NicAttributes {
        self.0.attributes()
    }

    /// Finds a region of this handle that holds all of `bytes`, as one does if they lie in any of
    /// its [`Buffer`](super::Buffer)s. It makes no system call, and takes logarithmic time.
    pub fn find_region(&self, bytes: &[u8]) -> Option<Registration> {
        (self.0.find_region(bytes.as_ptr(), bytes.len(), None)).unwrap_or_default()
    }

    /// Finds the address of a host, given its name or a dotted address.
    pub fn host_by_name(&self, name: &str) -> Result<Ipv4Addr> {
        self.0.host_by_name(name)
    }

    /// Finds the name of a host.
    pub fn host_by_address(&self, address: Ipv4Addr) -> Result<String> {
        self.0.host_by_address(address)
    }

    /// Has `handler` called with each error that no completion shows, such as a message that found
    /// no receive, or a peer's RDMA that was refused. Until then those go to standard error.
    ///
    /// It runs on a thread of the library's, and may make any call. If it owns anything that was
    /// made through this handle, that and the card stay open until it is replaced.
    pub fn on_error(&self, handler: impl Fn(&ErrorReport) + Send + Sync + 'static) -> Result<()> {
        self.0.on_error(handler)
    }
}

impl fmt::Debug for Nic {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

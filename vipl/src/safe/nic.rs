//! An open card.

use std::net::Ipv4Addr;
use std::sync::Arc;

use crate::error::Result;
use crate::raw::{self, ErrorReport, NicAttributes};

/// An open card, and one domain of protection: its VIs can use only its buffers, and their peers
/// can reach only its windows.
///
/// The card is closed once this and all that was made through it have been dropped.
#[derive(Debug)]
pub struct Nic(pub(super) Arc<raw::Nic>);

impl Nic {
    /// Opens the card that the environment variable `VIADUCT_NIC` names. `viaduct run` sets that.
    pub fn open() -> Result<Self> {
        Ok(Self(Arc::new(raw::Nic::open("/dev/via_eth0")?)))
    }

    /// What the card is, and its limits.
    pub fn attributes(&self) -> &NicAttributes {
        self.0.attributes()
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

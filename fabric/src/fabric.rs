//! A fabric: an open card.

use std::net::SocketAddrV4;
use std::sync::{Arc, Mutex};

use rustc_hash::FxHashMap;
use vipl::raw::Nic;

use crate::abi::log;
use crate::error::{Errno, Result};
use crate::info::own_address;
use crate::lock;
use crate::passive::Request;
use crate::sys::*;

pub struct Fabric {
    /// The connection requests that have had no answer, by their handles.
    pub requests: Mutex<FxHashMap<Address, Arc<Request>>>,
    /// The version of the interface that the program was written for.
    pub api_version: u32,
    pub nic: Nic,
}

/// Opens the card that `VIADUCT_NIC` names, or else the machine's only one.
pub fn open_card() -> std::result::Result<Nic, vipl::Error> {
    Nic::open("/dev/via_eth0")
}

impl Fabric {
    pub fn open(api_version: u32) -> Result<Self> {
        let nic = open_card()?;
        // Programs hear of faults through their queues. The details belong in the log.
        nic.on_error(|report| log(FI_LOG_WARN, report))?;
        let requests = Mutex::default();
        Ok(Self {
            requests,
            api_version,
            nic,
        })
    }

    /// The address that an endpoint gets if it asks for `asked`.
    pub fn address(&self, asked: Option<SocketAddrV4>) -> Result<SocketAddrV4> {
        own_address(self.nic.attributes().address, asked).ok_or(Errno(FI_EADDRNOTAVAIL))
    }

    pub fn request(&self, handle: Address) -> Result<Arc<Request>> {
        (lock(&self.requests).get(&handle).cloned()).ok_or(Errno(FI_EINVAL))
    }

    /// Makes a request's handle invalid. If it has had no answer, it is rejected when dropped.
    pub fn retire(&self, request: &Request) {
        lock(&self.requests).remove(&request.handle());
    }
}

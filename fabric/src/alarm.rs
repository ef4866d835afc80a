//! Telling the program above `ofi_rxm` that a connection has failed.
//!
//! That layer keeps `FI_SHUTDOWN` and cancelled receives to itself, and tries a host that does not
//! answer again for ever. But when a read of its completion queue fails, it gives the program an
//! error entry with no context.

use std::fmt::Display;
use std::net::Ipv4Addr;
use std::sync::{Mutex, Weak};

use crate::abi::log;
use crate::cq::Cq;
use crate::error::Errno;
use crate::lock;
use crate::sys::*;

/// For programs that would crash on such an entry, as Open MPI does.
const VARIABLE: &str = "FI_VIADUCT_EXIT_ON_FAILURE";

pub struct Alarm {
    /// The layer's queue, if the endpoint is a layer's.
    cq: Weak<Cq>,
    peer: Mutex<Ipv4Addr>,
}

impl Alarm {
    pub fn new(cq: Weak<Cq>) -> Self {
        let peer = Mutex::new(Ipv4Addr::UNSPECIFIED);
        Self { cq, peer }
    }

    pub fn name_peer(&self, peer: Ipv4Addr) {
        *lock(&self.peer) = peer;
    }

    /// `what` completes "the connection with the peer".
    pub fn raise(&self, error: Errno, what: &str) {
        let text = format!("the connection with {} {what}", lock(&self.peer));
        exit_if_asked(&text);
        log(FI_LOG_WARN, &text);
        if let Some(cq) = self.cq.upgrade() {
            cq.fail_next_read(error);
        }
    }
}

/// Ends the process with this reason, if the user has asked for that.
pub fn exit_if_asked(reason: &dyn Display) {
    let value = std::env::var(VARIABLE).unwrap_or_default();
    if ["1", "yes", "true", "on"].contains(&value.to_ascii_lowercase().as_str()) {
        let line = format!("viaduct: {reason}; exiting, as {VARIABLE} is set\n");
        let _ = rustix::io::write(std::io::stderr(), line.as_bytes());
        // SAFETY: it takes no pointer. `exit` would run handlers that need the locks now held.
        unsafe { libc::_exit(libc::EXIT_FAILURE) };
    }
}

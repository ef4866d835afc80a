//! Connecting and disconnecting a VI. The agent does the work, and this keeps the VI's state in
//! step.
//!
//! There are four ways: client and server ([`request`]), peer to peer ([`peer`]), by port ([`port`]
//! and [`listener`]), and with no handshake ([`direct`] and [`address`]). Each is one [`attempt`].

mod address;
mod attempt;
mod direct;
mod disconnect;
mod listener;
mod peer;
mod port;
mod request;

use std::time::Duration;

use viaduct_driver::protocol::MAX_DISCRIMINATOR_BYTES;

use crate::error::{Error, Result};

pub use address::ViAddress;
pub(super) use attempt::{Attempt, Attempts, Kind};
pub(super) use direct::address_in;
pub use listener::Listener;
pub(super) use port::Offer;
pub use port::{Endpoints, PORT_DATA_BYTES, PortRequest};
pub use request::ConnectionRequest;

pub(super) fn check_timeout(timeout: Option<Duration>) -> Result<()> {
    match timeout {
        Some(Duration::ZERO) => Err(Error::InvalidParameter(
            "a request needs a time-out above zero",
        )),
        _ => Ok(()),
    }
}

fn checked(discriminator: &[u8]) -> Result<Vec<u8>> {
    match discriminator.len() {
        ..=MAX_DISCRIMINATOR_BYTES => Ok(discriminator.to_vec()),
        _ => Err(Error::InvalidParameter(
            "the discriminator is longer than the card allows",
        )),
    }
}

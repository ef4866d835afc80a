//! Starting the VI of the raw frame queues again, after a fault has stopped it.
//!
//! One failed read of either ring does that. No client would ever reconnect this VI, and without it
//! the agent can neither make a connection nor hear of the end of one.

use viaduct_abi::commands::reserved::RAW_VI;

use super::commands::Command;
use super::{Agent, Then};
use crate::Device;

impl<D: Device> Agent<D> {
    /// The card has reported a fault of that VI, or such a report may have been lost.
    pub(super) fn port_failed(&mut self) {
        if self.port.fail() {
            self.submit(Command::StopVi(RAW_VI), Then::PortStopped);
        }
    }

    pub(super) fn port_stopped(&mut self) {
        let setup = self.port.resume();
        self.submit(Command::StartVi(RAW_VI, setup), Then::PortStarted);
    }

    /// A frame can meet a new fault before the start is answered.
    pub(super) fn port_started(&mut self) {
        self.port.started();
        if self.port.has_failed() {
            self.port_failed();
        }
    }
}

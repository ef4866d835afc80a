//! Lets one client test the port with no second card.

use viaduct_abi::registers::{PortControl, register};

use super::{Agent, Outcome};
use crate::adapters::Objection;
use crate::protocol::{Answer, Loopback, Refusal};
use crate::{Device, Page};

impl<D: Device> Agent<D> {
    /// The loop would cut off other clients' connections, so there must be none.
    pub(super) fn loop_back(&mut self, page: Page, turn: Loopback) -> Outcome {
        if self.is_shared() {
            return Ok(Some(Answer::objection(Objection::SharedPort)));
        }
        let others = self.clients.iter().filter(|(other, _)| **other != page);
        let mut staying = others.filter(|(_, client)| client.closing == 0);
        if staying.any(|(_, client)| client.loopback.is_some() || client.connections > 0) {
            return Err(Refusal::InUse);
        }
        for (other, client) in &mut self.clients {
            client.loopback = (*other == page).then_some(turn);
        }
        self.set_loopback(Some(turn));
        Ok(Some(Answer::Done))
    }

    pub(super) fn set_loopback(&mut self, turn: Option<Loopback>) {
        let control = PortControl {
            loopback: turn == Some(Loopback::Mac),
            no_shortcut: turn.is_some(),
            ..self.port_control
        };
        self.device.write(register::PORT_CONTROL, control.into());
    }
}

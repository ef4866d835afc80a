//! VIA's kernel agent, as a state machine with no threads or I/O of its own.

mod config;

use std::collections::VecDeque;
use std::time::Duration;

use viaduct_abi::registers::{identity, register};

use crate::protocol::{Message, Refusal, Request};
use crate::{Device, Page};

pub use config::{Config, StartError};

/// Owns one card: hands out its resources, connects its VIs, and cleans up after its clients.
///
/// No method but [`new`](Self::new) waits. The back end calls
/// - [`connect`](Self::connect), [`request`](Self::request) and [`disconnect`](Self::disconnect)
///   as clients come, speak and go;
/// - [`poll`](Self::poll) when page 0 interrupts or the device's time reaches
///   [`deadline`](Self::deadline). The agent arms that interrupt itself, and spare polls are harmless;
/// - after any of these, [`take_message`](Self::take_message) until it gives `None`, and then
///   `deadline` anew.
///
/// The card must be stopped or reset before its agent is dropped.
pub struct Agent<D: Device> {
    device: D,
    outbox: VecDeque<(Page, Message)>,
}

impl<D: Device> Agent<D> {
    /// Checks the card and begins to set it up. Clients may connect at once.
    pub fn new(mut device: D, _config: Config) -> Result<Self, StartError> {
        match device.read(register::MAGIC) {
            identity::MAGIC => Ok(Self {
                device,
                outbox: VecDeque::new(),
            }),
            other => Err(StartError::NotViaduct(other)),
        }
    }

    /// The device, for the back end's own use.
    pub fn device(&mut self) -> &mut D {
        &mut self.device
    }

    /// Admits a client and gives it a doorbell page, if one is free.
    pub fn connect(&mut self) -> Option<Page> {
        None
    }

    /// Takes a request from the client that has `page`.
    pub fn request(&mut self, page: Page, request: Request) {
        let reply = Message::Reply(request.id, Err(Refusal::Invalid));
        self.outbox.push_back((page, reply));
    }

    /// Says that a client's channel has closed. The agent stops its VIs, clears its regions, and
    /// only then unmaps its memory and frees its page. Until then the card may touch that memory.
    pub fn disconnect(&mut self, page: Page) {
        self.outbox.retain(|(to, _)| *to != page);
    }

    /// Handles all that the card has reported, and all timers that are due.
    pub fn poll(&mut self) {}

    /// The device's time at which `poll` is next needed, interrupts aside.
    pub fn deadline(&self) -> Option<Duration> {
        None
    }

    /// The next message to deliver, and the page of the client that it is for.
    pub fn take_message(&mut self) -> Option<(Page, Message)> {
        self.outbox.pop_front()
    }
}

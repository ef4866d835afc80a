//! The connection over which the two sides keep in step. It has a NIC handle of its own, so
//! nothing that a case does to its handle can harm it.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::net::Ipv4Addr;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde::Serialize;
use serde::de::DeserializeOwned;
use vipl::Error;
use vipl::raw::{Queue, Segment, Vi, ViAttributes};

use super::memory::{Buffer, Card, Slot, Work};
use crate::meeting::until_heard;

/// The longest that any one step of a case may take.
pub const PATIENCE: Duration = Duration::from_secs(20);

/// This and the first message stay as they are, so that any two versions can tell each other apart.
const DISCRIMINATOR: &[u8] = b"viaduct selftest";
/// Each side answers every message, so neither is ever this far ahead.
const DEPTH: usize = 8;
pub const MESSAGE_BYTES: usize = 4096;

#[derive(Clone, Debug)]
pub enum Role {
    /// It seeks this host, and starts most transfers.
    Client(String),
    Server,
}

pub struct Control {
    card: Card,
    vi: Vi,
    pub peer: Ipv4Addr,
    /// Indexed by [`Queue`].
    places: [Vec<(Slot, Buffer)>; 2],
    sent: Cell<usize>,
    reaped: Cell<usize>,
    received: Cell<usize>,
    inbox: RefCell<VecDeque<Vec<u8>>>,
}

impl Control {
    /// Waits for the other side; with no `patience`, for ever.
    pub fn connect(role: &Role, patience: Option<Duration>) -> Result<Self> {
        let card = Card::open()?;
        // The loss of this connection is told where it matters, and is no news at the end.
        card.nic.on_error(|_| ())?;
        let vi = card.nic.create_vi(&ViAttributes::default(), None, None)?;
        let place = |_| {
            Ok((
                card.slot(1)?,
                card.pieces(&[MESSAGE_BYTES], Default::default())?,
            ))
        };
        let places = || (0..DEPTH).map(place).collect::<Result<Vec<_>, Error>>();
        let places = [places()?, places()?];
        for (slot, buffer) in &places[Queue::Receive as usize] {
            slot.post(&vi, Queue::Receive, &Work::receive(&[buffer.whole()]))?;
        }
        let peer = match role {
            Role::Client(name) => {
                let host = card.nic.host_by_name(name);
                let host = host.with_context(|| format!("cannot find {name:?}"))?;
                let attempt = || vi.connect(b"", host, DISCRIMINATOR, Some(PATIENCE));
                match until_heard(&card.nic, patience, attempt) {
                    Err(Error::NoMatch) => {
                        bail!("nobody listens on {name:?}; start `viaduct selftest --listen` there")
                    }
                    outcome => outcome.with_context(|| format!("cannot connect to {name:?}"))?,
                };
                host
            }
            Role::Server => {
                let request = card.nic.connect_wait(DISCRIMINATOR, patience);
                let accepted = request.and_then(|request| request.accept(&vi).map(|()| request));
                accepted.context("the other side did not connect")?.host
            }
        };
        Ok(Self {
            card,
            vi,
            peer,
            places,
            sent: Cell::new(0),
            reaped: Cell::new(0),
            received: Cell::new(0),
            inbox: RefCell::default(),
        })
    }

    pub fn now(&self) -> Duration {
        self.card.nic.now()
    }

    pub fn send(&self, message: &impl Serialize) -> Result<()> {
        let bytes = serde_json::to_vec(message)?;
        assert!(bytes.len() <= MESSAGE_BYTES);
        self.reap(DEPTH - 1)?;
        let (slot, buffer) = &self.places[Queue::Send as usize][self.sent.get() % DEPTH];
        buffer.store(&bytes);
        let segment = Segment {
            length: bytes.len() as u32,
            ..buffer.whole()
        };
        slot.post(&self.vi, Queue::Send, &Work::send(&[segment]))?;
        self.sent.set(self.sent.get() + 1);
        Ok(())
    }

    /// Waits until no more than this many messages are on their way.
    pub fn reap(&self, left: usize) -> Result<()> {
        while self.sent.get() - self.reaped.get() > left {
            self.vi.send_wait(Some(PATIENCE)).map_err(broken)?;
            self.reaped.set(self.reaped.get() + 1);
        }
        Ok(())
    }

    /// Shows the oldest message, waiting up to `patience` for one. Even with none, time passes.
    pub fn peek<T: DeserializeOwned>(&self, patience: Duration) -> Result<Option<T>> {
        match self.vi.receive_wait(Some(patience)) {
            Err(Error::Timeout) => {}
            Err(_) if !self.inbox.borrow().is_empty() => {}
            Err(error) => return Err(broken(error)),
            Ok(_) => {
                let places = &self.places[Queue::Receive as usize];
                let (slot, buffer) = &places[self.received.get() % DEPTH];
                self.received.set(self.received.get() + 1);
                let bytes = buffer.load(slot.read().length);
                self.inbox.borrow_mut().push_back(bytes);
                slot.post(&self.vi, Queue::Receive, &Work::receive(&[buffer.whole()]))?;
            }
        }
        self.inbox
            .borrow()
            .front()
            .map(|bytes| parse(bytes))
            .transpose()
    }

    /// Takes the oldest message. The other side may spend its own patience before it sends one.
    pub fn receive<T: DeserializeOwned>(&self) -> Result<T> {
        let message = self.next()?;
        self.inbox.borrow_mut().pop_front();
        Ok(message)
    }

    /// As [`receive`](Self::receive), but leaves the message.
    pub fn next<T: DeserializeOwned>(&self) -> Result<T> {
        if let Some(bytes) = self.inbox.borrow().front() {
            return parse(bytes);
        }
        let patience = 2 * PATIENCE;
        let message = self.peek(patience)?;
        message.with_context(|| format!("the other side said nothing for {patience:?}"))
    }
}

fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    serde_json::from_slice(bytes).context("the other side's message makes no sense")
}

fn broken(error: Error) -> anyhow::Error {
    match error {
        Error::Descriptor { .. } => anyhow::anyhow!("the connection to the other side broke"),
        other => other.into(),
    }
}

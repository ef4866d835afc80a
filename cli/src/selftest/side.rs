//! What a case is given: a fresh NIC handle, and the means to keep in step with the other side.

use std::cell::Cell;
use std::net::Ipv4Addr;
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use vipl::Error;
use vipl::raw::{
    ErrorCode, ErrorReport, MemoryAttributes, MemoryHandle, Nic, Reliability, Segment, Tag,
    ViAttributes,
};

use super::check::{Check, Stop, holds};
use super::control::{Control, PATIENCE};
use super::memory::{Buffer, Card};
use super::session::{Message, Verdict};

/// An unreliable message that takes this long counts as lost.
const LOSS: Duration = Duration::from_secs(1);

/// A time-out that is meant to run out.
pub const MOMENT: Duration = Duration::from_millis(2);

/// The attributes of a region that a peer may write and read.
pub const EXPOSED: MemoryAttributes = MemoryAttributes {
    tag: None,
    remote_write: true,
    remote_read: true,
};

pub struct Side<'a> {
    pub card: Card,
    pub is_client: bool,
    /// The level of the case's VIs.
    pub level: Reliability,
    control: &'a Control,
    /// Tells this attempt from all others.
    serial: u32,
    discriminators: Cell<u8>,
    /// What the error handler has been given.
    reports: Receiver<ErrorReport>,
}

impl<'a> Side<'a> {
    pub fn open(
        control: &'a Control,
        is_client: bool,
        level: Reliability,
        serial: u32,
    ) -> Result<Self, Error> {
        let card = Card::open()?;
        let (sender, reports) = mpsc::channel();
        card.nic.on_error(move |report| _ = sender.send(*report))?;
        Ok(Self {
            card,
            is_client,
            level,
            control,
            serial,
            discriminators: Cell::new(0),
            reports,
        })
    }

    /// The same side, with another NIC handle. Only one of the two should make connections.
    pub fn another(&self) -> Result<Self, Error> {
        Self::open(self.control, self.is_client, self.level, self.serial)
    }

    pub fn nic(&self) -> &Nic {
        &self.card.nic
    }

    pub fn host(&self) -> Ipv4Addr {
        self.nic().attributes().address
    }

    pub fn peer(&self) -> Ipv4Addr {
        self.control.peer
    }

    pub fn is_reliable(&self) -> bool {
        self.level != Reliability::Unreliable
    }

    /// The attributes of a VI that allows all that the case's level does.
    pub fn attributes(&self) -> ViAttributes {
        ViAttributes {
            reliability: self.level,
            remote_write: true,
            remote_read: self.is_reliable(),
            ..ViAttributes::default()
        }
    }

    /// A new discriminator. The other side gets the same, if it has asked as often.
    pub fn discriminator(&self) -> Vec<u8> {
        let count = self.discriminators.replace(self.discriminators.get() + 1);
        [&b"case"[..], &self.serial.to_be_bytes(), &[count]].concat()
    }

    /// A tag that nothing carries. A handle's first is that of all VIs and regions which name none.
    pub fn unused_tag(&self) -> Result<Tag, Error> {
        self.nic().create_tag()?;
        self.nic().create_tag()
    }

    /// A blank region for local use.
    pub fn buffer(&self, length: usize) -> Result<Buffer, Error> {
        self.card.pieces(&[length], MemoryAttributes::default())
    }

    /// A region for local use that holds `bytes`.
    pub fn filled(&self, bytes: &[u8]) -> Result<Buffer, Error> {
        self.buffer(bytes.len())
            .inspect(|buffer| buffer.store(bytes))
    }

    /// A blank region that the peer may write and read.
    pub fn exposed(&self, length: usize) -> Result<Buffer, Error> {
        self.card.pieces(&[length], EXPOSED)
    }

    /// Waits until the other side is here too, and gives what it brought.
    pub fn swap<T: Serialize + DeserializeOwned>(&self, value: T) -> Check<T> {
        let value = serde_json::to_value(value).expect("a case swaps plain data");
        self.control.send(&Message::Value(value)).map_err(cut)?;
        match self.control.next().map_err(cut)? {
            Message::Value(value) => {
                self.control.receive::<Message>().map_err(cut)?;
                serde_json::from_value(value).map_err(|error| cut(error.into()))
            }
            Message::Verdict(Verdict::Passed) => {
                Err(Stop::failed("the other side", "it to go on", "it done"))
            }
            Message::Verdict(_) => Err(Stop::ByPeer),
        }
    }

    /// Waits until the other side is here too.
    pub fn meet(&self) -> Check {
        self.swap(())
    }

    /// Meets the other side often enough that what either had posted has most likely been answered.
    pub fn settle(&self) -> Check {
        (0..3).try_for_each(|_| self.meet())
    }

    /// Meets the other side, and gives the place in its memory that it brought.
    pub fn swap_places(&self, own: Segment) -> Check<(u64, MemoryHandle)> {
        let (address, handle) = self.swap((own.address, own.handle.0))?;
        Ok((address, MemoryHandle(handle)))
    }

    /// Polls until `poll` finds what must come.
    #[track_caller]
    pub fn wait<T>(&self, what: &str, poll: impl FnMut() -> Result<Option<T>, Error>) -> Check<T> {
        self.wait_for(PATIENCE, what, poll)
    }

    /// As [`wait`](Self::wait), for what only a message of the case's level can bring about.
    #[track_caller]
    pub fn arrival<T>(
        &self,
        what: &str,
        poll: impl FnMut() -> Result<Option<T>, Error>,
    ) -> Check<T> {
        let patience = if self.is_reliable() { PATIENCE } else { LOSS };
        let outcome = self.wait_for(patience, what, poll);
        outcome.map_err(|stop| stop.lost_if(!self.is_reliable()))
    }

    #[track_caller]
    fn wait_for<T>(
        &self,
        patience: Duration,
        what: &str,
        mut poll: impl FnMut() -> Result<Option<T>, Error>,
    ) -> Check<T> {
        let deadline = self.control.now() + patience;
        loop {
            let is_late = self.control.now() >= deadline;
            if let Some(found) = poll()? {
                return Ok(found);
            }
            if is_late {
                return Err(Stop::failed(&format!("after {patience:?}"), what, "none"));
            }
            match self.control.peek(Duration::ZERO).map_err(cut)? {
                None | Some(Message::Value(_) | Message::Verdict(Verdict::Passed)) => {}
                Some(Message::Verdict(_)) => return Err(Stop::ByPeer),
            }
        }
    }

    /// Waits until the error handler is given `code`, passing over other reports.
    #[track_caller]
    pub fn reported(&self, code: ErrorCode) -> Check<ErrorReport> {
        let poll = || Ok(self.reports.try_iter().find(|report| report.code == code));
        self.arrival(&format!("the error report {code:?}"), poll)
    }

    /// What the error handler has been told since the last look, but for lost connections.
    pub fn faults_reported(&self) -> Vec<ErrorCode> {
        let codes = self.reports.try_iter().map(|report| report.code);
        codes
            .filter(|code| *code != ErrorCode::ConnectionLost)
            .collect()
    }

    /// Expects a wait that began at `start` to have been ended by an interrupt, not by its time-out.
    #[track_caller]
    pub fn woke_early(&self, start: Duration) -> Check {
        let time = self.nic().now() - start;
        holds(
            "the length of a wait",
            time < PATIENCE,
            "less than its time-out",
            time,
        )
    }
}

fn cut(error: anyhow::Error) -> Stop {
    Stop::Cut(format!("{error:#}"))
}

//! One of the two sides, and the plain VI over which it keeps in step with the other.

use std::cell::RefCell;
use std::net::Ipv4Addr;

use anyhow::{Context, Result, bail, ensure};
use vipl::{Buffer, Nic, Vi, Work, raw};

use super::clock::{Clock, Cost};
use crate::bench::endpoint::{DISCRIMINATOR, MISMATCH, Role, Terms, seek};
use crate::bench::harness::rounds::DURATION;
use crate::bench::load::KIB;
use crate::bench::pattern::Pattern;
use crate::bench::{PATIENCE, buffer_of};
use crate::meeting::MEETING;

/// The longest message on that VI.
pub const MOST_BYTES: usize = 4 * KIB;
/// Neither side gets more than two messages ahead of the other.
const DEPTH: usize = 4;

#[derive(Debug, thiserror::Error)]
#[error(
    "the cards have no room for {count} VIs a side, beside the one that keeps the sides in step; \
     give --vis 1 to {most}"
)]
pub struct TooMany {
    count: usize,
    most: usize,
}

pub struct Side<'a> {
    pub nic: Nic,
    pub clock: Clock<'a>,
    pub is_server: bool,
    pub peer: Ipv4Addr,
    vi: Vi,
    /// Those that are not being sent.
    outgoing: RefCell<Vec<Buffer>>,
}

impl<'a> Side<'a> {
    pub fn open(role: Role, terms: Terms, clock: Clock<'a>) -> Result<Self> {
        let nic = Nic::open()?;
        let vi = nic.vi().send_depth(DEPTH).receive_depth(DEPTH).create()?;
        let mut outgoing = nic.buffers(2 * DEPTH, MOST_BYTES)?;
        for buffer in outgoing.split_off(DEPTH) {
            vi.post_receive(buffer)?;
        }
        Ok(Self {
            peer: connect(&nic, &vi, role, terms)?,
            is_server: role == Role::Server,
            outgoing: outgoing.into(),
            nic,
            clock,
            vi,
        })
    }

    /// Posts a message. It waits only if the queue is full.
    pub fn tell(&self, bytes: &[u8]) -> Result<()> {
        let spare = self.outgoing.borrow_mut().pop();
        let mut buffer = spare.map_or_else(|| self.finish_send(), Ok)?;
        buffer.set(bytes);
        Ok(self.vi.post_send(Work::send(buffer))?)
    }

    /// Waits for the other side's next message.
    pub fn hear(&self) -> Result<Vec<u8>> {
        let message = self.vi.receive_wait(Some(MEETING));
        let buffer = buffer_of(message.context("the other side has stopped")?)?;
        let bytes = buffer.to_vec();
        // This fails only if the other side has gone, which the next wait shows.
        let _ = self.vi.post_receive(buffer);
        Ok(bytes)
    }

    /// Waits until all that this side has told is acknowledged.
    pub fn finish_sends(&self) -> Result<()> {
        let mut outgoing = self.outgoing.borrow_mut();
        while outgoing.len() < DEPTH {
            outgoing.push(self.finish_send()?);
        }
        Ok(())
    }

    fn finish_send(&self) -> Result<Buffer> {
        let sent = self.vi.send_wait(Some(PATIENCE));
        buffer_of(sent.context("a send did not succeed")?)
    }

    /// Gives the other side `bytes`, and takes as many of its own.
    pub fn swap(&self, bytes: &[u8]) -> Result<Vec<u8>> {
        let mut theirs = Vec::new();
        for part in bytes.chunks(MOST_BYTES) {
            self.tell(part)?;
            theirs.extend(self.hear()?);
            self.finish_sends()?;
        }
        ensure!(theirs.len() == bytes.len(), MISMATCH);
        Ok(theirs)
    }

    pub fn swap_number(&self, number: u64) -> Result<u64> {
        let theirs = self.swap(&number.to_le_bytes())?;
        Ok(u64::from_le_bytes(theirs[..].try_into()?))
    }

    /// Waits until the other side has come as far.
    pub fn meet(&self) -> Result<()> {
        self.swap(&[0]).map(drop)
    }

    /// Has both sides do their `work`. The client's cost runs from before either begins until it
    /// has heard that the server has finished too.
    pub fn time<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<(Cost, T)> {
        self.meet()?;
        let start = self.clock.cost();
        self.meet()?;
        let result = work()?;
        self.meet()?;
        let cost = self.clock.cost() - start;
        self.meet()?;
        Ok((cost, result))
    }

    /// Runs `round` once in a simulation. By the wall clock one is too short to time, so both
    /// sides repeat it for a second.
    pub fn rounds<T>(&self, mut round: impl FnMut() -> Result<T>) -> Result<Vec<T>> {
        let (start, mut results) = (self.clock.now(), Vec::new());
        loop {
            results.push(round()?);
            let again = !self.clock.is_simulated() && self.clock.now() - start < DURATION;
            if self.swap_number(again.into())? == 0 || !again {
                return Ok(results);
            }
        }
    }

    /// How many VIs each side is to make: as the user has `asked`, or else as many of the `usual`
    /// number as both cards have room for.
    pub fn count_vis(&self, asked: Option<usize>, usual: usize) -> Result<usize> {
        let card = self.nic.attributes();
        let sides = if card.address == self.peer { 2 } else { 1 };
        let own = card.max_vis / sides - 1;
        let most = own.min(self.swap_number(own as u64)? as usize);
        match asked {
            Some(count) if count > most => bail!(TooMany { count, most }),
            _ => Ok(asked.unwrap_or(usual.min(most))),
        }
    }

    /// The patterns of one message that this side sends, and of the same one of the other's.
    pub fn patterns(&self, vi: usize, number: usize) -> [Pattern; 2] {
        [self.is_server, !self.is_server].map(|from_server| Pattern {
            from_server,
            vi,
            number,
        })
    }
}

/// Gives the address of the other side.
fn connect(nic: &Nic, vi: &Vi, role: Role, terms: Terms) -> Result<Ipv4Addr> {
    let plan = terms.plan.to_le_bytes();
    if let Role::Client { server } = role {
        let attempt = |host| vi.connect(&plan, host, DISCRIMINATOR, Some(PATIENCE));
        return seek(&raw::Nic::open("/dev/via_eth0")?, server, terms, attempt);
    }
    let request = nic.connect_wait(DISCRIMINATOR, terms.meeting);
    let request = request.context("no client came")?;
    if request.discriminator() != plan {
        request.reject()?;
        bail!(MISMATCH);
    }
    let client = request.host();
    request.accept(vi).context("cannot connect")?;
    Ok(client)
}

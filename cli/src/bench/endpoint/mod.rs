//! One end of a benchmark's connection, made with nothing but `vipl`.
//!
//! Besides the messages of its load, an endpoint carries signals, which are empty Sends. The two
//! share one receive queue, so a program must expect them in the order in which they will come.

mod buffers;
mod memory;
mod queues;

use std::fmt::Debug;
use std::net::Ipv4Addr;
use std::ops::Range;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use vipl::Error;
use vipl::raw::{Descriptor, MemoryAttributes, MemoryHandle, Nic, Queue, ViAttributes};

use super::PATIENCE;
use super::load::Load;
use super::traffic::Op;
use crate::meeting::until_heard;
use buffers::Buffers;
use memory::Region;
use queues::Queues;

pub const DISCRIMINATOR: &[u8] = b"viaduct bench";
pub const MISMATCH: &str = "the two hosts differ; give both the same benchmark and options, \
                            and the same release of viaduct";

/// Where the two greetings lie. Each is the address and the handle of its sender's [`Target`].
const OWN_GREETING: Range<usize> = 0..12;
const PEER_GREETING: Range<usize> = 64..76;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role<'a> {
    Client { server: &'a str },
    Server,
}

/// What holds for every connection of one command.
#[derive(Clone, Copy)]
pub struct Terms {
    /// A digest of what is to be measured, on which both ends must agree.
    pub plan: u32,
    /// How long an end waits for the other; with `None`, for ever.
    pub meeting: Option<Duration>,
    /// Whether figures count the wall clock, or the NIC's, which a simulator may own or stretch.
    pub by_wall_clock: bool,
}

impl Terms {
    pub fn of(name: &str, plan: impl Debug) -> Self {
        let plan = format!("{} {name} {plan:?}", env!("CARGO_PKG_VERSION"));
        Self {
            plan: crc32fast::hash(plan.as_bytes()),
            meeting: Some(PATIENCE),
            by_wall_clock: false,
        }
    }
}

/// The peer's first place: of its outgoing messages for RDMA Reads, and else of its incoming ones.
#[derive(Clone, Copy)]
pub struct Target {
    address: u64,
    handle: MemoryHandle,
}

pub struct Endpoint {
    /// It comes first, so that it is dropped, and the card stopped, before any region is freed.
    nic: Nic,
    queues: Queues,
    pub load: Load,
    /// The origin of the wall clock, if figures count that.
    epoch: Option<Instant>,
    greetings: Region,
    buffers: Buffers,
}

impl Endpoint {
    /// Connects to the peer. Both give the same number for their `link`, which picks the data.
    /// `prepare` may change the bytes that are to be sent.
    pub fn open(
        role: Role,
        link: usize,
        load: Load,
        terms: Terms,
        prepare: impl FnOnce(&mut [u8]),
    ) -> Result<Self> {
        let nic = Nic::open("/dev/via_eth0")?;
        nic.set_push(load.traffic.push);
        let attributes = ViAttributes {
            remote_write: true,
            remote_read: true,
            ..ViAttributes::default()
        };
        let vi = nic.create_vi(&attributes, None, None)?;
        // SAFETY: nothing is posted until the endpoint owns the memory, and drops it last. It reads
        // a place only after its message has arrived.
        let (queues, buffers) = unsafe {
            (
                Queues::new(&nic, vi)?,
                Buffers::new(&nic, (link, role == Role::Server), load, prepare)?,
            )
        };
        let first = match load.traffic.op {
            Op::Read => buffers.outgoing.segment(0),
            Op::Send | Op::Write => buffers.incoming.segment(0),
        };
        let mut greetings = first.address.to_le_bytes().to_vec();
        greetings.extend(first.handle.0.to_le_bytes());
        greetings.resize(PEER_GREETING.end, 0);
        let mut endpoint = Self {
            queues,
            load,
            epoch: terms.by_wall_clock.then(Instant::now),
            // SAFETY: as above.
            greetings: unsafe { Region::new(&nic, &greetings, MemoryAttributes::default()) }?,
            buffers,
            nic,
        };
        endpoint.expect_greeting()?;
        endpoint.connect(role, terms)?;
        Ok(endpoint)
    }

    /// Makes all as it was when it had just connected. Every message must have arrived.
    pub fn renew(&mut self) -> Result<()> {
        // SAFETY: the peer sends no more until it has been greeted again.
        unsafe { self.buffers.spoil() };
        self.expect_greeting()
    }

    fn expect_greeting(&mut self) -> Result<()> {
        let receive = Descriptor::receive(&[self.greetings.segment(PEER_GREETING)]);
        self.queues.post(Queue::Receive, receive)
    }

    fn connect(&self, role: Role, terms: Terms) -> Result<()> {
        let (plan, vi) = (terms.plan.to_le_bytes(), &self.queues.vi);
        let Role::Client { server } = role else {
            let request = self.nic.connect_wait(DISCRIMINATOR, terms.meeting);
            let request = request.context("no client came")?;
            if request.discriminator != plan {
                request.reject()?;
                bail!(MISMATCH);
            }
            return request.accept(vi).context("cannot connect");
        };
        let attempt = |host| vi.connect(&plan, host, DISCRIMINATOR, Some(PATIENCE));
        seek(&self.nic, server, terms, attempt).map(drop)
    }

    /// The clock that figures count.
    pub fn now(&self) -> Duration {
        let wall_time = self.epoch.map(|epoch| epoch.elapsed());
        wall_time.unwrap_or_else(|| self.nic.now())
    }

    /// Tells the peer that the first receives are posted, and waits to be told the same.
    pub fn greet(&mut self) -> Result<Target> {
        let greeting = self.greetings.segment(OWN_GREETING);
        self.post(Descriptor::send(&[greeting]))?;
        self.await_length(PEER_GREETING.len())?;
        self.finish_sends()?;
        // SAFETY: the only receive that names these bytes is done.
        let (address, handle) = unsafe { self.greetings.read(PEER_GREETING) }.split_at(8);
        Ok(Target {
            address: u64::from_le_bytes(address.try_into()?),
            handle: MemoryHandle(u32::from_le_bytes(handle.try_into()?)),
        })
    }

    pub fn send(&mut self, message: usize) -> Result<()> {
        self.post(Descriptor::send(&[self.buffers.outgoing.segment(message)]))
    }

    pub fn write(&mut self, message: usize, target: Target) -> Result<()> {
        self.post(self.rdma_write(message, target))
    }

    /// Posts an RDMA Write whose immediate data is its number, and which so uses up a receive.
    pub fn write_with_number(&mut self, message: usize, target: Target) -> Result<()> {
        let write = self.rdma_write(message, target);
        self.post(write.with_immediate(message as u32))
    }

    /// Posts an RDMA Write for each message, and then a signal, which lands after all of them.
    pub fn write_all(&mut self, target: Target) -> Result<()> {
        (0..self.load.messages).try_for_each(|message| self.write(message, target))?;
        self.signal()
    }

    pub fn read(&mut self, message: usize, target: Target) -> Result<()> {
        let buffer = self.buffers.incoming.segment(message);
        let address = target.place(message, buffer.length);
        self.post(Descriptor::rdma_read(address, target.handle, &[buffer]))
    }

    pub fn signal(&mut self) -> Result<()> {
        self.post(Descriptor::send(&[]))
    }

    pub fn expect_message(&mut self, message: usize) -> Result<()> {
        let receive = Descriptor::receive(&[self.buffers.incoming.segment(message)]);
        self.queues.post(Queue::Receive, receive)
    }

    pub fn expect_signals(&mut self, count: usize) -> Result<()> {
        (0..count).try_for_each(|_| self.queues.post(Queue::Receive, Descriptor::receive(&[])))
    }

    /// Polls until the next message is Done.
    pub fn await_message(&mut self) -> Result<()> {
        self.await_length(self.buffers.incoming.size)
    }

    /// Polls until the next signal is Done.
    pub fn await_signal(&mut self) -> Result<()> {
        self.await_length(0)
    }

    /// Polls until the next receive is Done, and gives its length.
    pub fn await_any(&mut self) -> Result<usize> {
        Ok(self.queues.take(&self.nic, Queue::Receive)?.length as usize)
    }

    /// Polls until the peer's [`write_with_number`](Self::write_with_number) has landed.
    pub fn await_number(&mut self, message: usize) -> Result<()> {
        let actual = self.queues.take(&self.nic, Queue::Receive)?.immediate;
        ensure!(
            actual as usize == message,
            "message {message} arrived with the number {actual}"
        );
        Ok(())
    }

    /// Takes the next signal, if it is Done.
    pub fn has_signal(&mut self) -> Result<bool> {
        Ok(self.queues.poll(Queue::Receive)?.is_some())
    }

    /// Waits for the next signal by interrupt.
    pub fn sleep_until_signal(&mut self) -> Result<()> {
        self.queues.sleep_until_receive()
    }

    pub fn unfinished_sends(&self) -> usize {
        self.queues.outstanding(Queue::Send)
    }

    /// Takes the oldest descriptor of the send queue, if it is Done.
    pub fn has_finished_send(&mut self) -> Result<bool> {
        Ok(self.queues.poll(Queue::Send)?.is_some())
    }

    /// Polls until the oldest descriptor of the send queue is Done.
    pub fn finish_send(&mut self) -> Result<()> {
        self.queues.take(&self.nic, Queue::Send).map(drop)
    }

    /// Polls until all that was posted to the send queue is Done.
    pub fn finish_sends(&mut self) -> Result<()> {
        (0..self.unfinished_sends()).try_for_each(|_| self.finish_send())
    }

    /// Fails unless these messages, which must have arrived, are what the peer had to send.
    pub fn check(&self, messages: Range<usize>) -> Result<()> {
        // SAFETY: each message has a place of its own, to which nothing more is on its way.
        unsafe { self.buffers.check(messages) }
    }

    pub fn check_all(&self) -> Result<()> {
        self.check(0..self.load.messages)
    }

    /// Checks while the clock runs, if that takes no time on it. So a simulated card cannot say
    /// Done too early unseen. The caller checks again once the clock has stopped.
    pub fn check_if_free(&self, messages: Range<usize>) -> Result<()> {
        match self.epoch {
            Some(_) => Ok(()),
            None => self.check(messages),
        }
    }

    fn await_length(&mut self, expected: usize) -> Result<()> {
        let actual = self.await_any()?;
        ensure!(
            actual == expected,
            "a message of {expected} bytes arrived with {actual}"
        );
        Ok(())
    }

    fn rdma_write(&self, message: usize, target: Target) -> Descriptor {
        let buffer = self.buffers.outgoing.segment(message);
        let address = target.place(message, buffer.length);
        Descriptor::rdma_write(address, target.handle, &[buffer])
    }

    /// Posts to the send queue. If that is full, it first waits for the oldest descriptor.
    fn post(&mut self, descriptor: Descriptor) -> Result<()> {
        if self.queues.is_full(Queue::Send) {
            self.finish_send()?;
        }
        self.queues.post(Queue::Send, descriptor)
    }
}

impl Target {
    fn place(self, message: usize, size: u32) -> u64 {
        self.address.wrapping_add(message as u64 * u64::from(size))
    }
}

/// Repeats a client's `attempt` to connect until the server waits for it, and gives its address.
pub fn seek<T>(
    nic: &Nic,
    server: &str,
    terms: Terms,
    attempt: impl Fn(Ipv4Addr) -> Result<T, Error>,
) -> Result<Ipv4Addr> {
    let host = nic.host_by_name(server);
    let host = host.with_context(|| format!("cannot find {server:?}"))?;
    match until_heard(nic, terms.meeting, || attempt(host)) {
        Err(Error::NoMatch) => {
            bail!("nobody listens on {server:?}; start the benchmark there with --listen")
        }
        Err(Error::Rejected) => bail!(MISMATCH),
        outcome => outcome.map(|_| host).context("cannot connect"),
    }
}

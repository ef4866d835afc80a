//! One end of a benchmark's connection, made with nothing but `vipl`.
//!
//! Besides the messages of its load, an endpoint carries signals, which are empty Sends. The two
//! share one receive queue, so a program must expect them in the order in which they will come.

use std::ops::Range;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use vipl::Error;
use vipl::raw::{Descriptor, MemoryAttributes, MemoryHandle, Nic, Queue, Vi, ViAttributes};

use super::Benchmark;
use super::load::Load;
use super::memory::Region;
use crate::meeting::until_heard;

const DISCRIMINATOR: &[u8] = b"viaduct bench";

/// The longest that any one step may take.
const PATIENCE: Duration = Duration::from_secs(5);

/// Where the two greetings lie. Each is the address and the handle of its sender's `incoming`.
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
    pub fn of(benchmark: &Benchmark, loads: &[Load]) -> Self {
        let loads = Vec::from_iter(loads.iter().map(|load| (load.size, load.messages)));
        let plan = format!("{} {} {loads:?}", env!("CARGO_PKG_VERSION"), benchmark.name);
        Self {
            plan: crc32fast::hash(plan.as_bytes()),
            meeting: Some(PATIENCE),
            by_wall_clock: false,
        }
    }
}

/// A region of the peer's.
#[derive(Clone, Copy)]
pub struct Target {
    address: u64,
    handle: MemoryHandle,
}

/// The descriptors of one work queue, which are used in turn.
struct Descriptors {
    region: Region,
    posted: usize,
    taken: usize,
}

pub struct Endpoint {
    /// It comes first, so that it is dropped, and the card stopped, before any region is freed.
    nic: Nic,
    vi: Vi,
    pub load: Load,
    /// The origin of the wall clock, if figures count that.
    epoch: Option<Instant>,
    /// Indexed by [`Queue`].
    descriptors: [Descriptors; 2],
    greetings: Region,
    outgoing: Region,
    incoming: Region,
    /// What `incoming` must hold in the end.
    expected: Vec<u8>,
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
        let is_server = role == Role::Server;
        let [mut outgoing, expected] =
            [is_server, !is_server].map(|side| pattern(link, side, load));
        prepare(&mut outgoing);
        // So each byte that is never written is wrong.
        let incoming: Vec<u8> = expected.iter().map(|byte| !byte).collect();

        let nic = Nic::open("/dev/via_eth0")?;
        let region = |contents: &[u8], remote_write| {
            let attributes = MemoryAttributes {
                remote_write,
                ..MemoryAttributes::default()
            };
            // SAFETY: nothing is posted until the endpoint owns the region, and drops it last.
            unsafe { Region::new(&nic, contents, attributes) }
        };
        let blank = vec![0; nic.attributes().max_descriptors * size_of::<Descriptor>()];
        let descriptors = [region(&blank, false)?, region(&blank, false)?];
        let incoming = region(&incoming, true)?;
        let start = incoming.segment(0..0);
        let mut greetings = [
            &start.address.to_le_bytes()[..],
            &start.handle.0.to_le_bytes(),
        ]
        .concat();
        greetings.resize(PEER_GREETING.end, 0);
        let attributes = ViAttributes {
            remote_write: true,
            ..ViAttributes::default()
        };
        let mut endpoint = Self {
            vi: nic.create_vi(&attributes, None, None)?,
            load,
            epoch: terms.by_wall_clock.then(Instant::now),
            descriptors: descriptors.map(|region| Descriptors {
                region,
                posted: 0,
                taken: 0,
            }),
            greetings: region(&greetings, false)?,
            outgoing: region(&outgoing, false)?,
            incoming,
            expected,
            nic,
        };
        let greeting = endpoint.greetings.segment(PEER_GREETING);
        endpoint.post(Queue::Receive, Descriptor::receive(&[greeting]))?;
        endpoint.connect(role, terms)?;
        Ok(endpoint)
    }

    fn connect(&self, role: Role, terms: Terms) -> Result<()> {
        const MISMATCH: &str = "the two hosts differ; give both the same benchmark and options, \
                                and the same release of viaduct";
        let plan = terms.plan.to_le_bytes();
        let Role::Client { server } = role else {
            let request = self.nic.connect_wait(DISCRIMINATOR, terms.meeting);
            let request = request.context("no client came")?;
            if request.discriminator != plan {
                request.reject()?;
                bail!(MISMATCH);
            }
            return request.accept(&self.vi).context("cannot connect");
        };
        let host = self.nic.host_by_name(server);
        let host = host.with_context(|| format!("cannot find {server:?}"))?;
        let attempt = || self.vi.connect(&plan, host, DISCRIMINATOR, Some(PATIENCE));
        match until_heard(&self.nic, terms.meeting, attempt) {
            Err(Error::NoMatch) => {
                bail!("nobody listens on {server:?}; start the benchmark there with --listen")
            }
            Err(Error::Rejected) => bail!(MISMATCH),
            outcome => outcome.map(drop).context("cannot connect"),
        }
    }

    /// The clock that figures count.
    pub fn now(&self) -> Duration {
        let wall_time = self.epoch.map(|epoch| epoch.elapsed());
        wall_time.unwrap_or_else(|| self.nic.now())
    }

    /// The descriptors that a work queue can hold.
    fn depth(&self) -> usize {
        self.nic.attributes().max_descriptors
    }

    /// Tells the peer that the first receives are posted, and waits to be told the same.
    pub fn greet(&mut self) -> Result<Target> {
        let greeting = self.greetings.segment(OWN_GREETING);
        self.post(Queue::Send, Descriptor::send(&[greeting]))?;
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
        let buffer = self.outgoing.segment(self.load.place(message));
        self.post(Queue::Send, Descriptor::send(&[buffer]))
    }

    /// Posts an RDMA Write for each message, and then a signal, which lands after all of them.
    pub fn write_all(&mut self, target: Target) -> Result<()> {
        for message in 0..self.load.messages {
            let place = self.load.place(message);
            let address = target.address.wrapping_add(place.start as u64);
            let buffer = self.outgoing.segment(place);
            let write = Descriptor::rdma_write(address, target.handle, &[buffer]);
            self.post(Queue::Send, write)?;
        }
        self.signal()
    }

    pub fn signal(&mut self) -> Result<()> {
        self.post(Queue::Send, Descriptor::send(&[]))
    }

    pub fn expect_message(&mut self, message: usize) -> Result<()> {
        let buffer = self.incoming.segment(self.load.place(message));
        self.post(Queue::Receive, Descriptor::receive(&[buffer]))
    }

    pub fn expect_signals(&mut self, count: usize) -> Result<()> {
        (0..count).try_for_each(|_| self.post(Queue::Receive, Descriptor::receive(&[])))
    }

    /// Polls until the next message is Done.
    pub fn await_message(&mut self) -> Result<()> {
        self.await_length(self.load.size)
    }

    /// Polls until the next signal is Done.
    pub fn await_signal(&mut self) -> Result<()> {
        self.await_length(0)
    }

    /// Waits for the next signal by interrupt.
    pub fn sleep_until_signal(&mut self) -> Result<()> {
        let outcome = self.vi.receive_wait(Some(PATIENCE));
        outcome.context("a receive did not succeed")?;
        self.descriptors[Queue::Receive as usize].taken += 1;
        Ok(())
    }

    /// Polls until all that was posted to the send queue is Done.
    pub fn finish_sends(&mut self) -> Result<()> {
        while self.outstanding(Queue::Send) > 0 {
            self.take(Queue::Send)?;
        }
        Ok(())
    }

    /// Fails unless these messages, which must have arrived, are what the peer had to send.
    pub fn check(&self, messages: Range<usize>) -> Result<()> {
        let size = self.load.size;
        let place = messages.start * size..messages.end * size;
        // SAFETY: each message has a place of its own, to which nothing is sent again.
        let actual = unsafe { self.incoming.read(place.clone()) };
        let mut bytes = place.clone().zip(actual.iter().zip(&self.expected[place]));
        if let Some((at, (actual, expected))) = bytes.find(|(_, (left, right))| left != right) {
            let (message, byte) = (at / size, at % size);
            bail!("byte {byte} of message {message} arrived as {actual:#04x}, not {expected:#04x}");
        }
        Ok(())
    }

    fn await_length(&mut self, expected: usize) -> Result<()> {
        let actual = self.take(Queue::Receive)?.length as usize;
        ensure!(
            actual == expected,
            "a message of {expected} bytes arrived with {actual}"
        );
        Ok(())
    }

    fn outstanding(&self, queue: Queue) -> usize {
        let descriptors = &self.descriptors[queue as usize];
        descriptors.posted - descriptors.taken
    }

    /// Posts a descriptor. In a full send queue, it first waits for the oldest.
    fn post(&mut self, queue: Queue, descriptor: Descriptor) -> Result<()> {
        let depth = self.depth();
        if self.outstanding(queue) == depth {
            ensure!(queue == Queue::Send, Error::QueueFull);
            self.take(queue)?;
        }
        let Descriptors { region, posted, .. } = &mut self.descriptors[queue as usize];
        let start = *posted % depth * size_of::<Descriptor>();
        let slot = region.pointer(&(start..start + size_of::<Descriptor>()));
        let slot = slot.cast::<Descriptor>();
        // SAFETY: the slot is aligned, and its last descriptor has been taken back. It and the
        // buffers outlive the NIC handle, and a buffer is read only after its message has arrived.
        unsafe {
            slot.write(descriptor);
            match queue {
                Queue::Send => self.vi.post_send(slot, region.handle)?,
                Queue::Receive => self.vi.post_receive(slot, region.handle)?,
            }
        }
        *posted += 1;
        Ok(())
    }

    /// Polls for the oldest descriptor of a queue.
    fn take(&mut self, queue: Queue) -> Result<Descriptor> {
        let mut deadline = None;
        loop {
            let done = match queue {
                Queue::Send => self.vi.send_done().context("a send did not succeed"),
                Queue::Receive => self.vi.receive_done().context("a receive did not succeed"),
            };
            if let Some(descriptor) = done? {
                self.descriptors[queue as usize].taken += 1;
                // SAFETY: it is one of the slots, and the card has finished with it.
                return Ok(unsafe { descriptor.read() });
            }
            let now = self.nic.now();
            ensure!(
                now < *deadline.get_or_insert(now + PATIENCE),
                "the {queue:?} queue finished nothing for {PATIENCE:?}"
            );
        }
    }
}

/// The bytes that one side sends. They are random, so a message in the wrong place shows.
fn pattern(link: usize, of_server: bool, load: Load) -> Vec<u8> {
    let mut bytes = vec![0; load.bytes()];
    fastrand::Rng::with_seed(2 * link as u64 + u64::from(of_server)).fill(&mut bytes);
    bytes
}

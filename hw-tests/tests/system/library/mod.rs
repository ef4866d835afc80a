//! The library and the agent on the card: connections, queues, memory, clean-up and the C ABI.

mod attributes;
mod c_abi;
mod connections;
mod endings;
mod errors;
mod extensions;
mod handlers;
mod handshakes;
mod joining;
mod limits;
mod memory;
mod peers;
mod ping_pong;
mod queues;
mod races;
mod rarities;
mod resizing;
mod scribbles;
mod silence;
mod spy;
mod states;

use std::cell::Cell;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use viaduct_sim::{Config, Context, Stepped};
use vipl::Error;
use vipl::raw::{
    Cq, Descriptor, ErrorCode, ErrorReport, MemoryAttributes, MemoryHandle, Nic, Reliability,
    Segment, Vi, ViAttributes, ViState, status,
};

const DISCRIMINATOR: &[u8] = b"\0test";
/// Far longer than anything here takes, in simulated time.
const PATIENCE: Option<Duration> = Some(Duration::from_millis(20));
const FLUSHED_SEND: u32 = status::DONE | status::FLUSHED_ERROR | status::OP_SEND;
const FLUSHED_RECEIVE: u32 = status::DONE | status::FLUSHED_ERROR | status::OP_RECEIVE;

/// Long enough for the agents to act on a fault, and for a handler to be run.
const SETTLE_NS: u64 = 100_000;
const LEVELS: [Reliability; 3] = [
    Reliability::Unreliable,
    Reliability::Delivery,
    Reliability::Reception,
];

fn run(config: Config, program: impl Fn(&Context) + Sync) {
    Stepped::run_on_each(config, program).unwrap_or_else(|error| panic!("{error}"));
}

fn on_two_nodes(program: impl Fn(&Context) + Sync) {
    run(Config::default(), program);
}

/// Runs on node 0, while node 1 has an agent but no process.
fn on_one_node(program: impl Fn(&Context) + Sync) {
    on_two_nodes(|context| {
        if context.node() == 0 {
            program(context);
        }
    });
}

fn open() -> Nic {
    Nic::open("/dev/via_eth0").unwrap()
}

/// Memory that is never freed, so that the card may touch it whatever becomes of a test.
struct Arena {
    start: usize,
    used: Cell<usize>,
    handle: MemoryHandle,
}

impl Arena {
    const BYTES: usize = 1 << 19;

    /// Not yet registered.
    fn new() -> Self {
        let blocks: Vec<Descriptor> = vec![Descriptor::default(); Self::BYTES / 64];
        Self {
            start: blocks.leak().as_mut_ptr() as usize,
            used: Cell::new(0),
            handle: MemoryHandle(0),
        }
    }

    fn registered(nic: &Nic, attributes: &MemoryAttributes) -> Self {
        let arena = Self::new();
        // SAFETY: the memory is never freed, and is read only through `read` and `contents`.
        let handle = unsafe { nic.register(arena.pointer(), Self::BYTES, attributes) }.unwrap();
        Self { handle, ..arena }
    }

    fn pointer(&self) -> *mut u8 {
        self.start as *mut u8
    }

    fn allocate(&self, bytes: usize) -> *mut u8 {
        let offset = self
            .used
            .replace(self.used.get() + bytes.next_multiple_of(64));
        assert!(self.used.get() <= Self::BYTES, "the arena is full");
        self.pointer().wrapping_add(offset)
    }

    fn buffer(&self, bytes: &[u8]) -> Segment {
        let address = self.allocate(bytes.len());
        // SAFETY: the range has just been set aside.
        unsafe { address.copy_from(bytes.as_ptr(), bytes.len()) };
        Segment::new(address, self.handle, bytes.len() as u32)
    }

    fn place(&self, descriptor: Descriptor) -> *mut Descriptor {
        let address = self.allocate(size_of::<Descriptor>()).cast::<Descriptor>();
        // SAFETY: the range has just been set aside, and is aligned.
        unsafe { address.write(descriptor) };
        address
    }
}

/// A descriptor of an [`Arena`], as it is now.
fn read(descriptor: *mut Descriptor) -> Descriptor {
    // SAFETY: arenas are never freed, and the card stands still while a task runs.
    unsafe { descriptor.read_volatile() }
}

/// The bytes of a buffer that is still allocated.
fn contents(buffer: Segment) -> Vec<u8> {
    // SAFETY: the callers' buffers are allocated, and the card stands still while a task runs.
    unsafe { std::slice::from_raw_parts(buffer.address as *const u8, buffer.length as usize) }
        .to_vec()
}

/// The message in a finished receive.
fn message(descriptor: *mut Descriptor) -> Vec<u8> {
    let Descriptor {
        length, segments, ..
    } = read(descriptor);
    contents(Segment {
        length,
        ..segments[0]
    })
}

fn failure<T>(descriptor: *mut Descriptor, status: u32) -> Result<T, Error> {
    let address = descriptor as usize;
    Err(Error::Descriptor { address, status })
}

/// What handlers have been given.
struct Notes<T>(Arc<Mutex<Vec<T>>>);

impl<T: Send + 'static> Notes<T> {
    fn new() -> Self {
        Self(Arc::default())
    }

    fn writer(&self) -> impl Fn(T) + Clone + Send + Sync + use<T> {
        let notes = self.0.clone();
        move |note| notes.lock().unwrap().push(note)
    }

    /// Gives handlers their time, and then takes all that they have noted.
    fn take(&self, context: &Context) -> Vec<T> {
        context.sleep_ns(SETTLE_NS);
        std::mem::take(&mut self.0.lock().unwrap())
    }
}

fn errors_of(nic: &Nic) -> Notes<ErrorReport> {
    let notes = Notes::new();
    let note = notes.writer();
    nic.on_error(move |report| note(*report)).unwrap();
    notes
}

fn codes(reports: Vec<ErrorReport>) -> Vec<ErrorCode> {
    reports.iter().map(|report| report.code).collect()
}

fn with_cq(entries: usize) -> (End, Cq) {
    let nic = open();
    let cq = nic.create_cq(entries).unwrap();
    (End::on(nic, Some(&cq)), cq)
}

/// A process with one VI.
struct End {
    nic: Nic,
    vi: Vi,
    arena: Arena,
}

impl End {
    fn new() -> Self {
        Self::on(open(), None)
    }

    /// Both its queues feed `cq`.
    fn on(nic: Nic, cq: Option<&Cq>) -> Self {
        Self {
            vi: nic.create_vi(&ViAttributes::default(), cq, cq).unwrap(),
            arena: Arena::registered(&nic, &MemoryAttributes::default()),
            nic,
        }
    }

    /// The peer may write its arena, and at a reliable level read it.
    fn exposed(reliability: Reliability) -> Self {
        let (remote_write, remote_read) = (true, reliability != Reliability::Unreliable);
        let vi = ViAttributes {
            reliability,
            remote_write,
            remote_read,
            ..ViAttributes::default()
        };
        let nic = open();
        Self {
            vi: nic.create_vi(&vi, None, None).unwrap(),
            arena: Arena::registered(
                &nic,
                &MemoryAttributes {
                    tag: None,
                    remote_write,
                    remote_read,
                },
            ),
            nic,
        }
    }

    /// Node 0 requests, and node 1 accepts.
    fn connect(&self, context: &Context) {
        match context.node() {
            0 => self.request("node1").map(drop).unwrap(),
            _ => self.accept(),
        }
    }

    /// Tries until somebody listens.
    fn request(&self, host: &str) -> Result<ViAttributes, Error> {
        let host = self.nic.host_by_name(host)?;
        loop {
            match self.vi.connect(b"caller", host, DISCRIMINATOR, PATIENCE) {
                Err(Error::NoMatch) => {}
                outcome => return outcome,
            }
        }
    }

    fn accept(&self) {
        let request = self.nic.connect_wait(DISCRIMINATOR, PATIENCE).unwrap();
        request.accept(&self.vi).unwrap();
    }

    fn state(&self) -> ViState {
        self.vi.query().unwrap().state
    }

    fn send(&self, bytes: &[u8]) -> *mut Descriptor {
        self.send_from(self.arena.buffer(bytes))
    }

    fn send_from(&self, buffer: Segment) -> *mut Descriptor {
        self.post(Descriptor::send(&[buffer]))
    }

    fn post(&self, descriptor: Descriptor) -> *mut Descriptor {
        let descriptor = self.arena.place(descriptor);
        // SAFETY: arenas are never freed, and a test that brings its own buffer waits for it.
        unsafe { self.vi.post_send(descriptor, self.arena.handle) }.unwrap();
        descriptor
    }

    fn receive(&self, room: usize) -> *mut Descriptor {
        self.receive_into(self.arena.buffer(&vec![0; room]))
    }

    fn receive_into(&self, buffer: Segment) -> *mut Descriptor {
        let descriptor = self.arena.place(Descriptor::receive(&[buffer]));
        // SAFETY: as in `post`.
        unsafe { self.vi.post_receive(descriptor, self.arena.handle) }.unwrap();
        descriptor
    }

    /// Sends a message and waits for the peer's, for which a receive is posted.
    fn exchange(&self, bytes: &[u8]) -> Vec<u8> {
        let send = self.send(bytes);
        assert_eq!(self.vi.send_wait(PATIENCE), Ok(send));
        message(self.vi.receive_wait(PATIENCE).unwrap())
    }
}

//! The library and the agent on the card: connections, queues, memory, clean-up and the C ABI.

mod c_abi;
mod connections;
mod endings;
mod memory;
mod queues;

use std::cell::Cell;
use std::time::Duration;

use viaduct_sim::{Config, Context, Stepped};
use vipl::Error;
use vipl::raw::{
    Cq, Descriptor, MemoryAttributes, MemoryHandle, Nic, Segment, Vi, ViAttributes, ViState, status,
};

const DISCRIMINATOR: &[u8] = b"\0test";
/// Far longer than anything here takes, in simulated time.
const PATIENCE: Option<Duration> = Some(Duration::from_millis(20));
const FLUSHED_SEND: u32 = status::DONE | status::FLUSHED_ERROR | status::OP_SEND;
const FLUSHED_RECEIVE: u32 = status::DONE | status::FLUSHED_ERROR | status::OP_RECEIVE;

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
        let descriptor = self.arena.place(Descriptor::send(&[buffer]));
        // SAFETY: arenas are never freed, and a test that brings its own buffer waits for it.
        unsafe { self.vi.post_send(descriptor, self.arena.handle) }.unwrap();
        descriptor
    }

    fn receive(&self, room: usize) -> *mut Descriptor {
        self.receive_into(self.arena.buffer(&vec![0; room]))
    }

    fn receive_into(&self, buffer: Segment) -> *mut Descriptor {
        let descriptor = self.arena.place(Descriptor::receive(&[buffer]));
        // SAFETY: as in `send_from`.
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

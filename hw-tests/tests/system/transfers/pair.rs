//! Two connected VIs that one test drives.

use std::cell::Cell;
use std::time::Duration;

use viaduct_sim::{Channel, Config, Context, Frame, HostModel, Stepped};
use vipl::Error;
use vipl::raw::{
    Descriptor, MemoryAttributes, MemoryHandle, Nic, Reliability, Segment, Vi, ViAttributes, status,
};

/// In simulated time, and longer than a VI or an agent takes to run out of retries.
pub const PATIENCE: Option<Duration> = Some(Duration::from_secs(10));

/// What memory holds where nothing should have been written.
pub const GUARD: u8 = 0xA5;

pub const OPEN: MemoryAttributes = MemoryAttributes {
    tag: None,
    remote_write: true,
    remote_read: true,
};

const DESCRIPTOR_BYTES: usize = 1 << 18;
const PAGE: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Send,
    Write,
    Read,
}

pub const OPERATIONS: [Operation; 3] = [Operation::Send, Operation::Write, Operation::Read];

pub const RELIABLE: [Reliability; 2] = [Reliability::Delivery, Reliability::Reception];

/// The attributes of a VI that allows all the RDMA that its level has.
pub fn link(reliability: Reliability) -> ViAttributes {
    ViAttributes {
        reliability,
        remote_write: true,
        remote_read: reliability != Reliability::Unreliable,
        ..ViAttributes::default()
    }
}

pub fn hostile() -> Config {
    Config {
        host: HostModel::HOSTILE,
        ..Config::default()
    }
}

pub fn random_bytes(random: &mut fastrand::Rng, length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    random.fill(&mut bytes);
    bytes
}

/// Registered memory that starts at a page and is full of [`GUARD`]. It is never freed.
#[derive(Clone, Copy)]
pub struct Buffer {
    pub address: u64,
    pub length: usize,
    pub handle: MemoryHandle,
}

impl Buffer {
    pub fn new(nic: &Nic, length: usize, attributes: &MemoryAttributes) -> Self {
        let memory = vec![GUARD; length + 2 * PAGE].leak();
        let address = (memory.as_mut_ptr() as u64).next_multiple_of(PAGE as u64);
        // SAFETY: the memory is leaked, and is reached only through raw pointers.
        let handle = unsafe { nic.register(address as _, length, attributes) }.unwrap();
        Self {
            address,
            length,
            handle,
        }
    }

    pub fn at(&self, offset: usize) -> u64 {
        self.address + offset as u64
    }

    pub fn segment(&self, offset: usize, length: usize) -> Segment {
        Segment::new(self.at(offset) as _, self.handle, length as u32)
    }

    pub fn write(&self, offset: usize, bytes: &[u8]) {
        assert!(offset + bytes.len() <= self.length);
        // SAFETY: the range lies in the leaked memory, and the card stands still while a task runs.
        unsafe { std::ptr::copy(bytes.as_ptr(), self.at(offset) as _, bytes.len()) }
    }

    /// It may reach up to a page past the region's end.
    pub fn read(&self, offset: usize, length: usize) -> Vec<u8> {
        assert!(offset + length <= self.length + PAGE);
        // SAFETY: as for `write`.
        unsafe { std::slice::from_raw_parts(self.at(offset) as _, length) }.to_vec()
    }

    /// Whether the region and the page after it are as they began.
    pub fn is_untouched(&self) -> bool {
        self.read(0, self.length + PAGE)
            .iter()
            .all(|byte| *byte == GUARD)
    }
}

/// One end of a connection.
pub struct End {
    pub vi: Vi,
    descriptors: Buffer,
    used: Cell<usize>,
}

impl End {
    pub fn new(nic: &Nic, attributes: &ViAttributes) -> Self {
        Self {
            vi: nic.create_vi(attributes, None, None).unwrap(),
            descriptors: Buffer::new(nic, DESCRIPTOR_BYTES, &MemoryAttributes::default()),
            used: Cell::new(0),
        }
    }

    /// Waits for the other end to [`connect`](Self::connect).
    pub fn accept(&self, nic: &Nic) {
        let request = nic.connect_wait(b"pair", PATIENCE).unwrap();
        request.accept(&self.vi).unwrap();
    }

    /// Connects to node 1, as soon as something there waits for that.
    pub fn connect(&self, context: &Context) {
        let peer = context.with_cluster(|cluster| cluster.config().address(1).ip);
        for attempt in 0..20 {
            context.sleep_ns(10_000 << attempt);
            match self.vi.connect(b"", peer, b"pair", PATIENCE) {
                Err(Error::NoMatch) => {}
                outcome => return outcome.map(drop).unwrap(),
            }
        }
        panic!("nothing on node 1 waits for a connection");
    }

    /// Copies a descriptor into the next free place of a ring.
    fn store<const N: usize>(&self, descriptor: Descriptor<N>) -> *mut Descriptor {
        let size = size_of_val(&descriptor);
        let place = Some(self.used.get())
            .filter(|used| used + size <= DESCRIPTOR_BYTES)
            .unwrap_or(0);
        self.used.set(place + size);
        let pointer = self.descriptors.at(place) as *mut Descriptor<N>;
        // SAFETY: the place is aligned and within the region, and no test has so much posted that
        // it is still in use.
        unsafe { pointer.write(descriptor) };
        pointer.cast()
    }

    pub fn post_send<const N: usize>(&self, descriptor: Descriptor<N>) -> Posted {
        let stored = self.store(descriptor);
        // SAFETY: descriptors and buffers are leaked.
        unsafe { self.vi.post_send(stored, self.descriptors.handle) }.unwrap();
        Posted(stored)
    }

    pub fn post_receive<const N: usize>(&self, descriptor: Descriptor<N>) -> Posted {
        let stored = self.store(descriptor);
        // SAFETY: descriptors and buffers are leaked.
        unsafe { self.vi.post_receive(stored, self.descriptors.handle) }.unwrap();
        Posted(stored)
    }

    /// The oldest send, however it ends.
    pub fn sent(&self) -> Descriptor<0> {
        finished(self.vi.send_wait(PATIENCE))
    }

    /// The oldest receive, however it ends.
    pub fn received(&self) -> Descriptor<0> {
        finished(self.vi.receive_wait(PATIENCE))
    }
}

/// A descriptor that can be watched without letting time pass, as an empty poll would.
#[derive(Clone, Copy)]
pub struct Posted(*const Descriptor);

impl Posted {
    pub fn is_done(self) -> bool {
        // SAFETY: it lies in leaked memory, and the card stands still while a task runs.
        unsafe { (&raw const (*self.0).status).read_volatile() & status::DONE != 0 }
    }
}

fn finished(outcome: Result<*mut Descriptor, Error>) -> Descriptor<0> {
    let pointer = match outcome {
        Ok(pointer) => pointer,
        Err(Error::Descriptor { address, .. }) => address as _,
        Err(error) => panic!("no descriptor finished: {error}"),
    };
    // SAFETY: it is one of ours, and the card is done with it.
    unsafe { pointer.cast::<Descriptor<0>>().read() }
}

/// The `Status` with which an operation succeeds at the end that posted it.
pub fn success(operation: Operation) -> u32 {
    status::DONE
        | match operation {
            Operation::Send => status::OP_SEND,
            Operation::Write => status::OP_RDMA_WRITE,
            Operation::Read => status::OP_RDMA_READ,
        }
}

/// A NIC handle on each of two nodes, and connections between them.
pub struct Pair<'a> {
    pub context: &'a Context,
    pub near_nic: &'a Nic,
    pub far_nic: &'a Nic,
    /// The ends on node 0 and on node 1.
    pub links: Vec<(End, End)>,
}

impl Pair<'_> {
    /// Runs `test` with one connection that allows RDMA.
    pub fn run<T: Send>(config: Config, test: impl FnOnce(&Pair) -> T + Send) -> T {
        Self::run_with(config, &[link(Reliability::Delivery)], test)
    }

    /// Runs `test` with a connection for each of `attributes`.
    pub fn run_with<T: Send>(
        config: Config,
        attributes: &[ViAttributes],
        test: impl FnOnce(&Pair) -> T + Send,
    ) -> T {
        let handover = Channel::new();
        let mut run = Stepped::new(config).unwrap();
        run.spawn(1, |context| {
            let nic = Nic::open("/dev/via_eth0").unwrap();
            let ends: Vec<_> = attributes.iter().map(|it| End::new(&nic, it)).collect();
            context.barrier();
            ends.iter().for_each(|end| end.accept(&nic));
            handover.send(context, (nic, ends));
        });
        let task = run.spawn(0, |context| {
            let near_nic = &Nic::open("/dev/via_eth0").unwrap();
            let ends: Vec<_> = attributes.iter().map(|it| End::new(near_nic, it)).collect();
            context.barrier();
            ends.iter().for_each(|end| end.connect(context));
            let (far_nic, far_ends) = handover.receive(context);
            let links = ends.into_iter().zip(far_ends).collect();
            test(&Pair {
                context,
                near_nic,
                far_nic: &far_nic,
                links,
            })
        });
        run.run().unwrap_or_else(|error| panic!("{error}"));
        task.result()
    }

    pub fn near(&self) -> &End {
        &self.links[0].0
    }

    pub fn far(&self) -> &End {
        &self.links[0].1
    }

    /// Lets the last frames of what went before pass, and then has `interceptor` see each one.
    pub fn intercept(&self, interceptor: impl FnMut(usize, Frame) -> Vec<Frame> + Send + 'static) {
        self.context.sleep_ns(20_000);
        (self.context).with_cluster(|cluster| cluster.intercept(interceptor));
    }

    pub fn random(&self) -> fastrand::Rng {
        fastrand::Rng::with_seed(self.context.seed())
    }

    /// A buffer that gives and one that takes, each on the node where `operation` needs it.
    pub fn buffers(&self, operation: Operation, length: usize) -> (Buffer, Buffer) {
        let near = Buffer::new(self.near_nic, length, &OPEN);
        let far = Buffer::new(self.far_nic, length, &OPEN);
        if operation == Operation::Read {
            (far, near)
        } else {
            (near, far)
        }
    }

    /// Posts what `operation` needs to copy `from` to `to` over a link. A Write carries no
    /// immediate data.
    pub fn post(&self, link: usize, operation: Operation, from: Segment, to: Segment) {
        let (near, far) = &self.links[link];
        near.post_send::<2>(match operation {
            Operation::Send => {
                far.post_receive::<2>(Descriptor::receive(&[to]));
                Descriptor::send(&[from])
            }
            Operation::Write => Descriptor::rdma_write(to.address, to.handle, &[from]),
            Operation::Read => Descriptor::rdma_read(from.address, from.handle, &[to]),
        });
    }

    /// Waits until the oldest operation of [`post`](Self::post) has succeeded and its data is there.
    pub fn finish(&self, link: usize, operation: Operation) {
        let (near, far) = &self.links[link];
        assert_eq!(near.sent().status, success(operation));
        match operation {
            Operation::Send => assert_eq!(far.received().status, status::DONE | status::OP_RECEIVE),
            // Reliable Delivery acknowledges a Write before its data is visible.
            Operation::Write => self.context.sleep_ns(20_000),
            Operation::Read => {}
        }
    }

    /// Copies `length` random bytes and checks them.
    pub fn copy(&self, link: usize, operation: Operation, length: usize) {
        let (from, to) = self.buffers(operation, length.max(1));
        let data = random_bytes(&mut self.random(), length);
        from.write(0, &data);
        self.post(
            link,
            operation,
            from.segment(0, length),
            to.segment(0, length),
        );
        self.finish(link, operation);
        assert!(
            to.read(0, length) == data,
            "{operation:?} of {length} bytes"
        );
    }
}

//! One card's VIs, memory and pool.

use fastrand::Rng;
use vipl::Error;
use vipl::raw::{Cq, Descriptor, MemoryHandle, Nic, Pool, Queue, Reliability, Vi, ViOptions};

use super::ledger::Ledger;
use super::stream::{DEPTH, LONGEST};
use crate::transfers::pair::{Buffer, GUARD, OPEN, link};

/// Far fewer than there can be messages under way.
const BUFFERS: usize = 10;
/// The most of them that VIs hold in their own queues.
const OWN: usize = 3;
const ARENA_BYTES: usize = 8 << 20;

/// Where a receive buffer is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Holder {
    Test,
    Pool,
    Link(usize),
}

/// A receive that has finished.
pub struct Arrival {
    pub link: usize,
    pub descriptor: Descriptor,
    /// All that its buffer holds.
    pub bytes: Vec<u8>,
}

pub struct Node<'a> {
    pub nic: &'a Nic,
    /// Indexed by link.
    pub vis: Vec<Vi>,
    /// The links whose VI has a receive queue.
    queued: Vec<usize>,
    pool: Pool,
    cq: Cq,
    /// All other memory is a part of this, which is handed out once.
    arena: Buffer,
    used: usize,
    buffers: Vec<(Buffer, *mut Descriptor, Holder)>,
    descriptors: Buffer,
    described: usize,
    pub filled_from_pool: u64,
    /// What all the other node's VIs add to.
    pub counter: Buffer,
    pub ledger: Ledger,
}

/// What a word holds until something writes it.
pub const BLANK_WORD: u64 = u64::from_ne_bytes([GUARD; 8]);

pub fn word(buffer: &Buffer) -> u64 {
    u64::from_ne_bytes(buffer.read(0, 8).try_into().unwrap())
}

pub fn wipe(buffer: &Buffer) {
    buffer.write(0, &vec![GUARD; buffer.length]);
}

impl<'a> Node<'a> {
    pub fn new(nic: &'a Nic) -> Self {
        // Connections are lost on purpose.
        nic.on_error(|_| ()).unwrap();
        let arena = Buffer::new(nic, ARENA_BYTES, &OPEN);
        // SAFETY: the memory is leaked, and is reached only through raw pointers.
        unsafe { nic.set_remote_atomic(arena.address as _, arena.handle, true) }.unwrap();
        let mut node = Self {
            nic,
            vis: Vec::new(),
            queued: Vec::new(),
            pool: nic.create_pool(BUFFERS, None).unwrap(),
            cq: nic.create_cq(BUFFERS).unwrap(),
            arena,
            used: 8,
            buffers: Vec::new(),
            descriptors: Buffer::new(nic, 1 << 17, &Default::default()),
            described: 0,
            filled_from_pool: 0,
            counter: Buffer { length: 8, ..arena },
            ledger: Ledger::default(),
        };
        for _ in 0..BUFFERS {
            let buffer = node.take(LONGEST, 1);
            let (descriptor, _) = node.store(Descriptor::receive(&[buffer.segment(0, LONGEST)]));
            node.buffers.push((buffer, descriptor, Holder::Test));
        }
        node
    }

    pub fn add_vi(&mut self, level: Reliability, has_queue: bool) {
        let options = (ViOptions::new().send_depth(DEPTH))
            .receive_depth(if has_queue { OWN } else { 0 })
            .pool(&self.pool)
            .flow_control(true)
            .remote_atomic(true);
        let vi = (self.nic).create_vi_with(&link(level), &options, None, Some(&self.cq));
        self.queued.extend(has_queue.then_some(self.vis.len()));
        self.vis.push(vi.unwrap());
    }

    /// Blank memory, with a gap before it.
    pub fn take(&mut self, length: usize, alignment: usize) -> Buffer {
        let start = (self.used + 3).next_multiple_of(alignment);
        self.used = start + length;
        assert!(self.used <= ARENA_BYTES);
        Buffer {
            address: self.arena.at(start),
            length,
            handle: self.arena.handle,
        }
    }

    /// Gives a descriptor a place that no other ever has.
    pub fn store(&mut self, descriptor: Descriptor) -> (*mut Descriptor, MemoryHandle) {
        let place = self.descriptors.at(self.described) as *mut Descriptor;
        self.described += size_of::<Descriptor>();
        assert!(self.described <= self.descriptors.length);
        // SAFETY: the place is aligned, within the region, and unused.
        unsafe { place.write(descriptor) };
        (place, self.descriptors.handle)
    }

    /// Posts some of the buffers that the test holds, most of them to the pool.
    pub fn restock(&mut self, random: &mut Rng) {
        for index in 0..BUFFERS {
            if self.buffers[index].2 != Holder::Test || random.u8(..16) != 0 {
                continue;
            }
            let own = (self.buffers.iter()).filter(|it| matches!(it.2, Holder::Link(_)));
            match own.count() < OWN && random.u8(..3) == 0 {
                true => self.post(index, Holder::Link(*random.choice(&self.queued).unwrap())),
                false => self.post(index, Holder::Pool),
            }
        }
    }

    pub fn fill_pool(&mut self) {
        for index in 0..BUFFERS {
            if self.buffers[index].2 == Holder::Test {
                self.post(index, Holder::Pool);
            }
        }
    }

    fn post(&mut self, index: usize, holder: Holder) {
        let (buffer, descriptor, _) = self.buffers[index];
        self.buffers[index].2 = holder;
        // SAFETY: descriptors and buffers are leaked, and the card holds neither of these.
        let outcome = unsafe {
            descriptor.write(Descriptor::receive(&[buffer.segment(0, LONGEST)]));
            match holder {
                Holder::Link(link) => {
                    self.vis[link].post_receive(descriptor, self.descriptors.handle)
                }
                _ => self.pool.post(descriptor, self.descriptors.handle),
            }
        };
        outcome.unwrap();
    }

    /// Whether a buffer that the pool holds starts with these bytes.
    pub fn is_filling(&self, start: &[u8]) -> bool {
        let mut pooled = self.buffers.iter().filter(|it| it.2 == Holder::Pool);
        pooled.any(|(buffer, ..)| buffer.read(0, start.len()) == start)
    }

    /// How many buffers the pool has been given, and has not given back.
    pub fn pooled(&self) -> usize {
        let pooled = self.buffers.iter().filter(|it| it.2 == Holder::Pool);
        let count = pooled.count();
        assert_eq!(self.pool.posted(), Ok(count));
        count
    }

    /// Takes the receive that the next entry announces. It must have been the VI's or the pool's.
    pub fn arrival(&mut self) -> Option<Arrival> {
        let entry = self.cq.done().unwrap()?;
        assert_eq!(entry.queue, Queue::Receive);
        let link = self.vis.iter().position(|vi| vi.id() == entry.vi).unwrap();
        let (pointer, has_failed) = match self.vis[link].receive_done() {
            Err(Error::Descriptor { address, .. }) => (address as _, true),
            outcome => (outcome.unwrap().expect("an entry has a descriptor"), false),
        };
        let (buffer, _, holder) = self.buffers.iter_mut().find(|it| it.1 == pointer).unwrap();
        match std::mem::replace(holder, Holder::Test) {
            Holder::Pool => {
                assert!(!has_failed, "a pool's buffer failed on link {link}");
                self.filled_from_pool += 1;
            }
            other => assert_eq!(other, Holder::Link(link)),
        }
        let bytes = buffer.read(0, LONGEST);
        wipe(buffer);
        Some(Arrival {
            link,
            // SAFETY: it is one of ours, and the card is done with it.
            descriptor: unsafe { pointer.read() },
            bytes,
        })
    }

    /// With every stream settled, the counter must add up and all other memory must be blank.
    pub fn audit(&mut self) {
        std::mem::take(&mut self.ledger).audit(BLANK_WORD, word(&self.counter));
        wipe(&self.counter);
        self.pooled();
        assert!(self.arena.is_untouched());
    }
}

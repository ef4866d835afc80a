//! Queue depths, pools, flow control, atomics and finding regions, through `vipl::raw`.

mod atomics;
mod depths;
mod flow;
mod pools;
mod regions;
mod returns;

use viaduct_abi::counters::counter;
use viaduct_driver::protocol::Usage;
use viaduct_sim::Faults;
use vipl::raw::{Pool, Queue, ViOptions};

use super::*;

const POOL_DEPTH: usize = 24;

/// A process with several VIs, whose queues all feed one completion queue.
struct Party {
    nic: Nic,
    arena: Arena,
    cq: Cq,
    pool: Pool,
    vis: Vec<Vi>,
    errors: Notes<ErrorReport>,
}

impl Party {
    /// Its VIs are connected to the other node's, and its pool is empty.
    fn new(
        context: &Context,
        count: usize,
        reliability: Reliability,
        options: impl FnOnce(&Pool) -> ViOptions,
    ) -> Self {
        let nic = open();
        let cq = nic.create_cq(1).unwrap();
        let pool = nic.create_pool(POOL_DEPTH, None).unwrap();
        let attributes = ViAttributes {
            reliability,
            remote_write: true,
            ..ViAttributes::default()
        };
        let options = options(&pool);
        let create = |_| nic.create_vi_with(&attributes, &options, Some(&cq), Some(&cq));
        let party = Self {
            vis: (0..count).map(|index| create(index).unwrap()).collect(),
            arena: Arena::registered(&nic, &MemoryAttributes::default()),
            errors: errors_of(&nic),
            nic,
            cq,
            pool,
        };
        party.connect(context, 0..count);
        party
    }

    fn connect(&self, context: &Context, which: std::ops::Range<usize>) {
        let host = self.nic.host_by_name(["node1", "node0"][context.node()]);
        let host = host.unwrap();
        for index in which.clone() {
            let name = index.to_le_bytes();
            (self.vis[index].peer_request(&name, host, &name, PATIENCE)).unwrap();
        }
        (self.vis[which].iter()).for_each(|vi| _ = vi.peer_wait().unwrap());
        context.barrier();
    }

    fn room(&self, bytes: usize) -> *mut Descriptor {
        let buffer = self.arena.buffer(&vec![0; bytes]);
        self.arena.place(Descriptor::receive(&[buffer]))
    }

    fn offer(&self, descriptor: *mut Descriptor) -> Result<(), Error> {
        // SAFETY: arenas are never freed.
        unsafe { self.pool.post(descriptor, self.arena.handle) }
    }

    /// Gives the pool new buffers.
    fn stock(&self, count: usize, bytes: usize) -> Vec<*mut Descriptor> {
        let descriptors = Vec::from_iter((0..count).map(|_| self.room(bytes)));
        (descriptors.iter()).for_each(|each| self.offer(*each).unwrap());
        descriptors
    }

    fn receive(&self, index: usize, descriptor: *mut Descriptor) -> Result<(), Error> {
        // SAFETY: arenas are never freed.
        unsafe { self.vis[index].post_receive(descriptor, self.arena.handle) }
    }

    fn post(&self, index: usize, descriptor: *mut Descriptor) -> Result<(), Error> {
        // SAFETY: arenas are never freed.
        unsafe { self.vis[index].post_send(descriptor, self.arena.handle) }
    }

    fn outgoing(&self, bytes: &[u8]) -> *mut Descriptor {
        (self.arena).place(Descriptor::send(&[self.arena.buffer(bytes)]))
    }

    fn send(&self, index: usize, bytes: &[u8]) -> *mut Descriptor {
        let descriptor = self.outgoing(bytes);
        self.post(index, descriptor).unwrap();
        descriptor
    }

    /// Waits for an entry, which must be of this queue. Gives its VI, and what that then gives.
    fn next(&self, queue: Queue) -> (usize, Result<*mut Descriptor, Error>) {
        let entry = self.cq.wait(PATIENCE).unwrap();
        assert_eq!(entry.queue, queue);
        let index = self.vis.iter().position(|vi| vi.id() == entry.vi).unwrap();
        let taken = match queue {
            Queue::Send => self.vis[index].send_done(),
            Queue::Receive => self.vis[index].receive_done(),
        };
        (index, taken.map(Option::unwrap))
    }

    fn sent(&self, count: usize) {
        (0..count).for_each(|_| _ = self.next(Queue::Send).1.unwrap());
    }

    fn state(&self, index: usize) -> ViState {
        self.vis[index].query().unwrap().state
    }
}

/// Those of a VI that receives only into the pool.
fn pooled(pool: &Pool) -> ViOptions {
    ViOptions::new().send_depth(32).receive_depth(0).pool(pool)
}

/// What the node's clients hold. They are not counted, as each look makes one more for a while.
fn held() -> Usage {
    Usage {
        clients: 0,
        ..spy::usage()
    }
}

fn lossy() -> Config {
    let faults = Faults {
        loss: 0.05,
        duplicate: 0.05,
        ..Faults::NONE
    };
    Config {
        faults,
        ..Config::default()
    }
}

#[track_caller]
fn assert_invalid<T: std::fmt::Debug>(outcome: Result<T, Error>, reason: &str) {
    let error = outcome.unwrap_err();
    let is_expected = matches!(error, Error::InvalidParameter(text) if text.contains(reason));
    assert!(is_expected, "{error:?}");
}

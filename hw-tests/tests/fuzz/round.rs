//! The life of some fuzzed connections, and what must hold however they are treated.

use std::ops::Range;

use viaduct_fuzz::Rng;
use viaduct_fuzz::spoil::{one_in, pick};
use vipl::Error;
use vipl::raw::{Pool, Reliability, Vi, ViAttributes, ViOptions, status};

use crate::memory::Area;
use crate::rig::{self, PATIENCE, Rig};
use crate::work::{Planner, Queue, Work};

const LINKS: usize = 6;
const ERRORS: [(u32, &str); 8] = [
    (status::FORMAT_ERROR, "FORMAT_ERROR"),
    (status::PROTECTION_ERROR, "PROTECTION_ERROR"),
    (status::LENGTH_ERROR, "LENGTH_ERROR"),
    (status::TRANSPORT_ERROR, "TRANSPORT_ERROR"),
    (status::RDMA_PROTECTION_ERROR, "RDMA_PROTECTION_ERROR"),
    (status::REMOTE_DESCRIPTOR_ERROR, "REMOTE_DESCRIPTOR_ERROR"),
    (status::FLUSHED_ERROR, "FLUSHED_ERROR"),
    (status::DONE, "success"),
];

pub struct Link {
    pub vis: [Vi; 2],
    pub qpns: [u32; 2],
    pub is_reliable: bool,
    pub is_pooled: bool,
    has_flow_control: bool,
}

/// What all the fuzzed VIs of a round allow their peers.
#[derive(Clone, Copy)]
pub struct Rights {
    pub write: bool,
    pub read: bool,
    pub atomic: bool,
}

impl Rights {
    pub const ALL: Self = Self {
        write: true,
        read: true,
        atomic: true,
    };
}

pub struct Round<'a> {
    rig: &'a Rig<'a>,
    pub links: Vec<Link>,
    pools: [Pool; 2],
    /// What is to be posted, and afterwards what has been.
    pub work: Vec<Work>,
    /// By node, the bytes that may change.
    pub allowed: [Vec<Range<u64>>; 2],
    before: [Vec<u8>; 2],
}

impl<'a> Round<'a> {
    /// Connects new VIs and plans work for them. Only the `public` areas may reach the wire.
    pub fn new(rig: &'a Rig, random: &mut Rng, rights: Rights, public: &[Area]) -> Self {
        Self::with_links(rig, random, rights, public, LINKS)
    }

    fn with_links(
        rig: &'a Rig,
        random: &mut Rng,
        rights: Rights,
        public: &[Area],
        count: usize,
    ) -> Self {
        let sides = rig.sides.each_ref();
        let pools = sides.map(|side| side.nic.create_pool(32, None).unwrap());
        let links = Vec::from_iter((0..count).map(|_| Link::new(rig, random, rights, &pools)));
        let memories = sides.map(|side| side.memory);
        let allowed = [0, 1].map(|node| {
            let memory = memories[node];
            memory.refill(node, public);
            memory.fill(memory.range(Area::Words), 0);
            let open = [(rights.write, Area::Target), (rights.atomic, Area::Words)];
            let open = open.into_iter().filter(|(is_open, _)| *is_open);
            open.map(|(_, area)| memory.range(area)).collect()
        });
        let mut wire = rig.wire();
        (wire.is_strict, wire.forbids_reads) = (public == [Area::Source], !rights.read);
        Self {
            rig,
            work: Planner::plan(random, memories, rig.mtu, &links),
            links,
            pools,
            allowed,
            before: Default::default(),
        }
    }

    /// Checks that new VIs, which have the numbers of fuzzed ones, do all their work.
    pub fn assert_clean(rig: &'a Rig, random: &mut Rng) {
        let mut round = Self::with_links(rig, random, Rights::ALL, &[Area::Source], 2);
        round.post();
        let sends = round.work.iter().filter(|work| work.queue == Queue::Send);
        let count = sends.count();
        assert_eq!(round.finish(true).len(), count, "valid work failed");
    }

    /// Posts the work, and that of the bystander. No time passes, so the cards have seen none yet.
    pub fn post(&mut self) {
        let Self { rig, links, .. } = self;
        self.work.retain(|work| {
            let (memory, vi) = (
                &rig.sides[work.node].memory,
                &links[work.link].vis[work.node],
            );
            let (place, handle) = (work.place as _, memory.handle(Area::Descriptors));
            memory.store(work.place, work.descriptor);
            // SAFETY: all that has the VI's tag lies in the memory, which outlasts the cards.
            let outcome = unsafe {
                match (work.queue, work.atomic) {
                    (Queue::Send, Some(atomic)) => vi.post_atomic(place, handle, atomic),
                    (Queue::Send, None) => vi.post_send(place, handle),
                    (Queue::Receive, _) => vi.post_receive(place, handle),
                    (Queue::Pool, _) => self.pools[work.node].post(place, handle),
                }
            };
            match &outcome {
                Ok(()) => self.allowed[work.node].extend(work.entitlement(memory)),
                Err(Error::InvalidParameter(_)) => rig.tally.count("post refused"),
                Err(error) => panic!("{error}"),
            }
            outcome.is_ok()
        });
        for (node, errand) in rig.begin_errands().into_iter().enumerate() {
            self.allowed[node].extend(errand);
            self.before[node] = rig.sides[node].memory.snapshot();
        }
    }

    /// Lets the work run, takes everything down and checks the rules. Gives the sends that succeeded.
    ///
    /// With `is_patient`, each send must end by itself, unless it may wait for a receive for ever.
    pub fn finish(self, is_patient: bool) -> Vec<Work> {
        let rig = self.rig;
        rig.falls_idle();
        // The first time-out falls in here.
        rig.context.sleep_ns(150_000);
        rig.wire().mutator = None;
        rig.finish_errands();
        let mut succeeded = Vec::new();
        let (mut awaited, mut flushed): (Vec<_>, Vec<_>) = (self.work.iter())
            .filter(|work| work.queue == Queue::Send)
            .partition(|work| is_patient && !self.links[work.link].has_flow_control);
        let mut take = |sends: &mut Vec<&Work>, patience| {
            for work in sends.drain(..) {
                let outcome = self.links[work.link].vis[work.node].send_wait(patience);
                let (address, status) = ended(outcome.map(Some));
                assert_eq!(address, work.place, "sends come back in order");
                rig.tally.count(format!("send {}", name_of(status)));
                succeeded.extend((status & status::ERROR_MASK == 0).then_some(*work));
            }
        };
        take(&mut awaited, PATIENCE);
        let vis = || self.links.iter().flat_map(|link| &link.vis);
        vis().for_each(|vi| vi.disconnect().unwrap());
        take(&mut flushed, Some(Default::default()));
        for vi in vis() {
            // A pool's buffer whose number was spoilt gives an arrival with no descriptor.
            let polls = (0..200).map(|_| vi.receive_done());
            let polls = polls.take_while(|it| *it != Err(Error::QueueEmpty));
            for outcome in polls.filter(|it| *it != Ok(None)) {
                (rig.tally).count(format!("receive {}", name_of(ended(outcome).1)));
            }
            vi.destroy().unwrap();
        }
        for pool in &self.pools {
            pool.destroy().unwrap();
        }
        assert!(rig.falls_idle(), "the cards stay busy with no work");
        assert_eq!(rig.wire().complaint, None);
        for (node, before) in self.before.into_iter().enumerate() {
            (rig.sides[node].memory).assert_kept(before, &self.allowed[node]);
        }
        succeeded
    }
}

impl Link {
    fn new(rig: &Rig, random: &mut Rng, rights: Rights, pools: &[Pool; 2]) -> Self {
        use Reliability::{Delivery, Reception, Unreliable};
        let reliability = pick(random, &[Unreliable, Delivery, Delivery, Reception]);
        let is_reliable = reliability != Unreliable;
        let (is_pooled, has_flow_control) = (one_in(random, 3), is_reliable && one_in(random, 3));
        let attributes = ViAttributes {
            reliability,
            // This bounds what a spoilt length can cost to simulate.
            max_transfer: 1 << 14,
            tag: None,
            remote_write: rights.write,
            remote_read: rights.read && is_reliable,
        };
        let vis = [0, 1].map(|node| {
            let side = &rig.sides[node];
            let mut options = (ViOptions::new().send_depth(8).receive_depth(8))
                .flow_control(has_flow_control)
                .remote_atomic(rights.atomic && is_reliable);
            if is_pooled {
                options = options.pool(&pools[node]);
            }
            let cq = is_pooled.then_some(&side.cq);
            (side.nic.create_vi_with(&attributes, &options, None, cq)).unwrap()
        });
        Self {
            qpns: rig::connect(vis.each_ref()),
            vis,
            is_reliable,
            is_pooled,
            has_flow_control,
        }
    }
}

/// The address and the `Status` of a descriptor that has been taken back.
fn ended<T>(outcome: Result<Option<*mut T>, Error>) -> (u64, u32) {
    match outcome {
        Ok(Some(descriptor)) => (descriptor as u64, status::DONE),
        Err(Error::Descriptor { address, status }) => (address as u64, status),
        other => panic!("a descriptor never ends: {other:?}"),
    }
}

fn name_of(status: u32) -> &'static str {
    let found = ERRORS.iter().find(|(bit, _)| status & bit != 0);
    found.map_or("unfinished", |(_, name)| name)
}

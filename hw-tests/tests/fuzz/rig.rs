//! Two cards that one task drives, with a connection that stands by while others are fuzzed.

use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use viaduct_abi::counters::counter;
use viaduct_driver::protocol::{Answer, Call, Message, Request, RequestId, Usage};
use viaduct_driver::{Runtime, runtime};
use viaduct_fuzz::spoil::{one_in, pick};
use viaduct_fuzz::{Rng, Tally};
use viaduct_sim::{Channel, Config, Context, HostModel, SharedCard, Stepped};
use vipl::raw::{Cq, Descriptor, Nic, Reliability, Vi, ViAttributes};

use crate::memory::{self, Area, Memory, SECRET};
use crate::round::Round;
use crate::spy::Spy;
use crate::wire::Wire;

/// In simulated time, and longer than a VI takes to run out of retries.
pub const PATIENCE: Option<Duration> = Some(Duration::from_secs(10));
/// What the bystander writes in each round, from the first offset in its area to the second.
const ERRAND: (u32, [u64; 2]) = (1500, [64, 4000]);

/// Those of the cards' counters that tell how far an input got.
const TELLING: [usize; 16] = {
    use counter::*;
    [
        RX_BAD_FCS,
        RX_BAD_ICRC,
        RX_BAD_HEADER,
        RX_NOT_OURS,
        RX_NO_CONNECTION,
        RX_DUPLICATE,
        RX_OUT_OF_ORDER,
        RX_NO_RECEIVE,
        RX_CNPS,
        RX_PAUSES,
        RESENDS,
        DOORBELLS_IGNORED,
        PUSHES,
        PROTECTION_FAULTS,
        POOL_BUFFERS,
        ATOMICS,
    ]
};

pub struct Side {
    pub nic: Nic,
    pub spy: Spy,
    pub cq: Cq,
    pub memory: Memory,
    bystander: Vi,
    _bystander_nic: Nic,
}

pub struct Rig<'a> {
    pub context: &'a Context,
    pub tally: &'a Tally,
    pub sides: [Side; 2],
    pub mtu: u32,
    wire: Arc<Mutex<Wire>>,
}

impl Side {
    /// Also gives a client that only watches the agent.
    fn open(room: u64, tally: &Tally) -> (Self, Box<dyn Runtime>) {
        let observer = runtime::open().unwrap();
        let other = Nic::open("/dev/via_eth0").unwrap();
        let (nic, spy) = Spy::open();
        // SAFETY: `Rig::run` keeps the room until the cards have gone.
        let memory = unsafe { Memory::register(room, &nic, &other) };
        let tally = tally.clone();
        (nic.on_error(move |report| tally.count(format!("handler told {:?}", report.code))))
            .unwrap();
        let cq = nic.create_cq(1).unwrap();
        spy.forget_mappings();
        let attributes = ViAttributes {
            reliability: Reliability::Reception,
            remote_write: true,
            remote_read: true,
            ..ViAttributes::default()
        };
        let side = Self {
            nic,
            spy,
            cq,
            memory,
            bystander: other.create_vi(&attributes, None, None).unwrap(),
            _bystander_nic: other,
        };
        (side, observer)
    }
}

impl Rig<'_> {
    /// Runs `fuzz` on some cluster. The cards must then serve new VIs, and the agents get all back.
    pub fn run(random: &mut Rng, tally: &Tally, fuzz: impl FnOnce(&Rig, &mut Rng) + Send) {
        let mut rooms = [(); 2].map(|()| memory::allocate());
        let [near, far] = rooms.each_mut().map(|room| room.as_mut_ptr() as u64);
        let (config, handover) = (any_cluster(random), Channel::new());
        let mtu = config.mtu;
        let mut run = Stepped::new(config).unwrap();
        run.spawn(1, |context| handover.send(context, Side::open(far, tally)));
        run.spawn(0, |context| {
            let ((near, first), (far, second)) =
                (Side::open(near, tally), handover.receive(context));
            let rig = Rig {
                context,
                tally,
                sides: [near, far],
                mtu,
                wire: Arc::default(),
            };
            rig.start();
            fuzz(&rig, random);
            Round::assert_clean(&rig, random);
            rig.finish();
            context.sleep_ns(100_000);
            for observer in [first, second] {
                let left = Usage {
                    clients: 1,
                    ..Usage::default()
                };
                assert_eq!(usage(&*observer), left);
            }
        });
        tally.add("card cycles", run.run().unwrap().card_cycles);
    }

    pub fn wire(&self) -> MutexGuard<'_, Wire> {
        self.wire.lock().unwrap()
    }

    fn start(&self) {
        let qpns = connect(self.sides.each_ref().map(|side| &side.bystander));
        assert_eq!(qpns[0], qpns[1]);
        *self.wire() = Wire {
            tally: self.tally.clone(),
            bystander: qpns[0],
            ..Wire::default()
        };
        let wire = self.wire.clone();
        let carry = move |_, frame| wire.lock().unwrap().carry(frame);
        (self.context).with_cluster(|cluster| cluster.intercept(carry));
    }

    fn finish(self) {
        for node in 0..2 {
            let (owner, faults) =
                (self.context).with_cluster(|it| (it.owner(node), it.iommu_faults(node)));
            assert_eq!(faults, 0, "node{node}'s card reached for unmapped memory");
            for which in TELLING {
                let name = counter::GROUP.name_of(which as u64).unwrap();
                let count = self.context.counter(owner, which);
                self.tally.add(format!("card counted {name}"), count);
            }
        }
    }

    /// Has the bystander write secrets to its peer, in both directions. Gives what may change.
    pub fn begin_errands(&self) -> [Vec<Range<u64>>; 2] {
        let (length, [from, to]) = ERRAND;
        [0, 1].map(|node| {
            let (own, peer) = (&self.sides[node].memory, &self.sides[1 - node].memory);
            let target = peer.segment(Area::Bystander, to, length);
            let source = own.segment(Area::Bystander, from, length);
            let place = own.range(Area::Bystander).start;
            let write: Descriptor =
                Descriptor::rdma_write(target.address, target.handle, &[source]);
            own.store(place, write);
            own.fill(mailbox(own), 0);
            let (vi, handle) = (&self.sides[node].bystander, own.handle(Area::Bystander));
            // SAFETY: the memory outlasts the cards.
            unsafe { vi.post_send(place as _, handle) }.unwrap();
            vec![place + 28..place + 32, mailbox(own)]
        })
    }

    pub fn finish_errands(&self) {
        for side in &self.sides {
            let outcome = side.bystander.send_wait(PATIENCE);
            outcome.expect("the bystander works on");
        }
        for Side { memory, .. } in &self.sides {
            assert!(memory.read(mailbox(memory)).iter().all(|it| *it == SECRET));
        }
    }

    /// Waits until both cards and the cable are idle, and says whether that came soon.
    pub fn falls_idle(&self) -> bool {
        (0..200).any(|_| {
            self.context.sleep_ns(5000);
            self.context.with_cluster(|cluster| cluster.is_idle())
        })
    }
}

/// Connects two VIs, and gives their QPNs.
pub fn connect(vis: [&Vi; 2]) -> [u32; 2] {
    let addresses = vis.map(|vi| vi.address().unwrap());
    (0..2).for_each(|node| vis[node].connect_direct(&addresses[1 - node]).unwrap());
    addresses.map(|address| address.qpn)
}

pub fn usage(client: &dyn Runtime) -> Usage {
    let (id, call) = (RequestId(0), Call::Usage);
    client.send(Request { id, call }).unwrap();
    loop {
        let seen = client.events();
        match client.receive().unwrap() {
            Some(Message::Reply(_, Ok(Answer::Usage(usage)))) => return usage,
            _ => client.wait(seen, None),
        }
    }
}

fn mailbox(memory: &Memory) -> Range<u64> {
    let start = memory.range(Area::Bystander).start + ERRAND.1[1];
    start..start + u64::from(ERRAND.0)
}

fn any_cluster(random: &mut Rng) -> Config {
    let mut config = Config {
        seed: Some(random.u64(..)),
        mtu: pick(random, &[256, 256, 256, 1024, 1024, 4096]),
        ..Config::default()
    };
    if one_in(random, 3) {
        config.host = HostModel::HOSTILE;
    }
    match random.u8(..10) {
        0 => {
            let boards = Vec::from_iter(viaduct_sim::boards());
            let other = boards.into_iter().find(|board| *board != config.board);
            (config.board, config.mtu) = (other.unwrap_or(config.board), 256);
        }
        1 | 2 => config.shared = vec![SharedCard::of([1])],
        _ => {}
    }
    config
}

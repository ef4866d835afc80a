//! New connections on cards that have old packets in flight.

use std::mem::ManuallyDrop;
use std::sync::{Arc, Mutex};

use viaduct_abi::counters::counter;
use viaduct_sim::{Channel, Config, Context, Frame, Stepped};
use vipl::raw::{Descriptor, Nic, Reliability, ViState};

use super::pair::{End, OPERATIONS, Operation, Pair, link, random_bytes};

/// Connects two ends and runs `test` on them, `rounds` times. Each node calls `side` for its end,
/// with the one that it had in the round before.
pub fn in_rounds(
    config: Config,
    rounds: usize,
    side: impl Fn(Option<Side>) -> Side + Sync,
    mut test: impl FnMut(&Pair, usize) + Send,
) {
    let (there, back) = (Channel::new(), Channel::new());
    let mut run = Stepped::new(config).unwrap();
    run.spawn(1, |context| {
        for _ in 0..rounds {
            let far = side(there.receive(context));
            far.end.accept(&far.nic);
            back.send(context, far);
        }
    });
    run.spawn(0, |context| {
        let (mut old_near, mut old_far) = (None, None);
        for round in 0..rounds {
            let near = side(old_near.take());
            there.send(context, old_far.take());
            near.end.connect(context);
            let far = back.receive(context);
            let mut pair = Pair {
                context,
                near_nic: &near.nic,
                far_nic: &far.nic,
                links: vec![(near.end, far.end)],
            };
            test(&pair, round);
            let ends = pair.links.remove(0);
            old_near = Some(Side {
                end: ends.0,
                ..near
            });
            old_far = Some(Side { end: ends.1, ..far });
        }
    });
    run.run().unwrap();
}

/// The NIC handle is never closed, as its card may have been reset.
pub struct Side {
    nic: ManuallyDrop<Nic>,
    end: End,
}

impl Side {
    pub fn new(level: Reliability) -> Self {
        let nic = ManuallyDrop::new(Nic::open("/dev/via_eth0").unwrap());
        let end = End::new(&nic, &link(level));
        Self { nic, end }
    }

    /// Disconnects, and takes back what that flushes.
    fn emptied(self) -> Self {
        let vi = &self.end.vi;
        vi.disconnect().unwrap();
        for _ in 0..vi.query().unwrap().sends {
            self.end.sent();
        }
        for _ in 0..vi.query().unwrap().receives {
            self.end.received();
        }
        self
    }
}

fn replay(context: &Context, frames: &[(usize, Frame)]) {
    for (from, frame) in frames {
        context.with_cluster(|cluster| cluster.inject(1 - from, frame));
    }
    context.sleep_ns(30_000);
}

/// Each connection gets all the frames of the two before it again, connection management's too,
/// and some of those for the first time.
fn reuse_one_vi(level: Reliability) {
    let config = Config {
        mtu: 256,
        ..Config::default()
    };
    let operations = &OPERATIONS[..if level == Reliability::Unreliable {
        2
    } else {
        3
    }];
    let side = |old: Option<Side>| old.map_or_else(|| Side::new(level), Side::emptied);
    let recorded = Arc::new(Mutex::new(Vec::new()));
    let mut old: [Vec<(usize, Frame)>; 2] = Default::default();
    in_rounds(config, 24, side, |pair, round| {
        let record = |withheld: fn(&Frame) -> bool| {
            let recorded = recorded.clone();
            pair.intercept(move |from, frame| {
                recorded.lock().unwrap().push((from, frame.clone()));
                Vec::from_iter((!withheld(&frame)).then_some(frame))
            });
        };
        old[round % 2] = std::mem::take(&mut recorded.lock().unwrap());
        let (source, target) = pair.buffers(Operation::Send, 600);
        let receive = Descriptor::<2>::receive(&[target.segment(0, 600)]);
        let receive = pair.far().post_receive(receive);
        pair.intercept(|_, frame| vec![frame]);
        let arrivals = || pair.context.counter(1, counter::RX_FRAMES);
        let before = arrivals();
        replay(pair.context, &old.concat());
        assert!(round == 0 || arrivals() > before + 8);
        assert!(!receive.is_done() && target.is_untouched(), "round {round}");

        record(|_| false);
        let data = random_bytes(&mut fastrand::Rng::with_seed(round as u64), 600);
        source.write(0, &data);
        (pair.near()).post_send::<2>(Descriptor::send(&[source.segment(0, 600)]));
        pair.finish(0, Operation::Send);
        assert_eq!(target.read(0, 600), data);
        for operation in operations {
            pair.copy(0, *operation, 1 + 37 * round);
        }
        for end in [pair.near(), pair.far()] {
            assert_eq!(end.vi.query().unwrap().state, ViState::Connected);
        }

        // These Sends are still on their way when the connection ends.
        record(|frame| frame.bytes.len() < 200);
        for _ in 0..3 {
            pair.post(
                0,
                Operation::Send,
                source.segment(0, 8),
                target.segment(0, 8),
            );
        }
        pair.context.sleep_ns(5_000);
    });
}

#[test]
fn an_unreliable_vi_is_reused_with_old_packets_in_flight() {
    reuse_one_vi(Reliability::Unreliable);
}

#[test]
fn a_reliable_delivery_vi_is_reused_with_old_packets_in_flight() {
    reuse_one_vi(Reliability::Delivery);
}

#[test]
fn a_reliable_reception_vi_is_reused_with_old_packets_in_flight() {
    reuse_one_vi(Reliability::Reception);
}

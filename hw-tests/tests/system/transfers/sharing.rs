//! Order within a VI, and fairness between VIs.

use viaduct_abi::counters::counter;
use viaduct_boards::AS02MC04;
use viaduct_sim::{Config, Frame};
use vipl::raw::{Descriptor, Reliability, ViAttributes, control};

use super::pair::{OPERATIONS, Operation, Pair, hostile, link, random_bytes, success};

fn links(count: usize) -> Vec<ViAttributes> {
    vec![link(Reliability::Delivery); count]
}

/// Posts `rounds` random operations on every link at once, and checks them all.
fn mixed_traffic(pair: &Pair, rounds: usize) {
    const SLOT: usize = 40_000;
    let mut random = pair.random();
    let count = rounds * pair.links.len();
    let buffers = OPERATIONS.map(|operation| pair.buffers(operation, count * SLOT));
    let mut posted = Vec::new();
    for number in 0..count {
        let (link, kind) = (number % pair.links.len(), random.usize(..3));
        let longest = [20, 300, 300, SLOT][random.usize(..4)];
        let data = random_bytes(
            &mut random,
            fastrand::Rng::with_seed(number as u64).usize(..longest),
        );
        let (source, target) = buffers[kind];
        let (start, length) = (number * SLOT, data.len());
        source.write(start, &data);
        pair.post(
            link,
            OPERATIONS[kind],
            source.segment(start, length),
            target.segment(start, length),
        );
        posted.push((link, OPERATIONS[kind], target, start, data));
    }
    for (link, operation, target, start, data) in posted {
        pair.finish(link, operation);
        assert!(
            target.read(start, data.len()) == data,
            "{operation:?} on link {link}"
        );
    }
}

#[test]
fn many_vis_carry_mixed_traffic_at_once() {
    Pair::run_with(hostile(), &links(12), |pair| mixed_traffic(pair, 20));
}

#[test]
fn vis_that_share_a_10g_link_wait_their_turn_without_sending_anything_again() {
    // Each end takes 0.8 ms to send its part, which is 13 times the time-out for an ACK.
    const LENGTH: usize = 1 << 16;
    let config = Config {
        board: AS02MC04,
        ..Config::default()
    };
    Pair::run_with(config, &links(32), |pair| {
        let operation = |link: usize| OPERATIONS[[0, 2, 1, 2][link % 4]];
        for link in 0..32 {
            let (source, target) = pair.buffers(operation(link), LENGTH);
            let (from, to) = (source.segment(0, LENGTH), target.segment(0, LENGTH));
            pair.post(link, operation(link), from, to);
        }
        (0..32).for_each(|link| pair.finish(link, operation(link)));
        for waste in [counter::TIMEOUTS, counter::RESENDS, counter::RX_OVERFLOW] {
            let counts = [0, 1].map(|node| pair.context.counter(node, waste));
            assert_eq!(counts, [0, 0], "counter {waste}");
        }
    });
}

#[test]
fn a_long_message_does_not_hold_up_another_vi() {
    for operation in OPERATIONS {
        Pair::run_with(Config::default(), &links(2), |pair| {
            // The long one takes 85 µs.
            let (source, target) = pair.buffers(operation, 1 << 20);
            let (from, to) = pair.buffers(Operation::Read, 8);
            pair.post(
                0,
                operation,
                source.segment(0, 1 << 20),
                target.segment(0, 1 << 20),
            );
            pair.context.sleep_ns(10_000);
            let start = pair.context.now_ns();
            pair.post(1, Operation::Read, from.segment(0, 8), to.segment(0, 8));
            pair.finish(1, Operation::Read);
            assert!(pair.context.now_ns() - start < 12_000, "{operation:?}");
            pair.finish(0, operation);
        });
    }
}

#[test]
fn a_vi_whose_peer_is_silent_does_not_hold_up_another() {
    Pair::run_with(Config::default(), &links(2), |pair| {
        pair.context.with_cluster(|cluster| {
            cluster.intercept(|_, frame: Frame| {
                Vec::from_iter(Some(frame).filter(|it| it.bytes.len() < 1000))
            });
        });
        let (source, target) = pair.buffers(Operation::Write, 1 << 20);
        pair.post(
            0,
            Operation::Write,
            source.segment(0, 1 << 20),
            target.segment(0, 1 << 20),
        );
        pair.context.sleep_ns(20_000);
        let start = pair.context.now_ns();
        pair.copy(1, Operation::Send, 100);
        // Well before the first time-out.
        assert!(pair.context.now_ns() - start < 20_000);
    });
}

#[test]
fn a_read_sees_the_write_before_it() {
    Pair::run(hostile(), |pair| {
        let (source, far) = pair.buffers(Operation::Write, 20_000);
        let (_, back) = pair.buffers(Operation::Read, 20_000);
        let mut random = pair.random();
        for _ in 0..8 {
            let data = random_bytes(&mut random, 20_000);
            source.write(0, &data);
            pair.post(
                0,
                Operation::Write,
                source.segment(0, 20_000),
                far.segment(0, 20_000),
            );
            pair.post(
                0,
                Operation::Read,
                far.segment(19_900, 100),
                back.segment(0, 100),
            );
            assert_eq!(pair.near().sent().status, success(Operation::Write));
            pair.finish(0, Operation::Read);
            assert_eq!(back.read(0, 100), data[19_900..]);
        }
    });
}

#[test]
fn a_fenced_send_carries_what_the_read_before_it_fetched() {
    Pair::run(hostile(), |pair| {
        let (far, near) = pair.buffers(Operation::Read, 20_000);
        let (_, target) = pair.buffers(Operation::Send, 20_000);
        let mut random = pair.random();
        // A payload short enough to be copied at the post must wait too.
        for length in [100, 8, 4000, 16] {
            let data = random_bytes(&mut random, 20_000);
            far.write(0, &data);
            pair.post(
                0,
                Operation::Read,
                far.segment(0, 20_000),
                near.segment(0, 20_000),
            );
            pair.far()
                .post_receive::<2>(Descriptor::receive(&[target.segment(0, length)]));
            let mut send = Descriptor::<2>::send(&[near.segment(20_000 - length, length)]);
            send.control |= control::FENCE;
            pair.near().post_send(send);
            pair.finish(0, Operation::Read);
            pair.finish(0, Operation::Send);
            assert_eq!(target.read(0, length), data[20_000 - length..]);
        }
    });
}

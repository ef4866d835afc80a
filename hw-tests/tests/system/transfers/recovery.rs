//! Damaged and lost frames.

use viaduct_abi::counters::counter;
use viaduct_sim::{Config, Frame};
use vipl::raw::{ViState, status};

use super::pair::{OPERATIONS, Operation, Pair};
use super::sharing::{links, mixed_traffic};

/// Passes frame number `victim`, counted from now in both directions, through `harm`.
fn harm_one(pair: &Pair, victim: usize, harm: impl Fn(Frame) -> Option<Frame> + Send + 'static) {
    let mut numbers = 0..;
    pair.context.with_cluster(|cluster| {
        cluster.intercept(move |_, frame| match numbers.next() == Some(victim) {
            true => Vec::from_iter(harm(frame)),
            false => vec![frame],
        });
    });
}

#[test]
fn a_damaged_frame_is_dropped_counted_and_sent_again() {
    // Offsets in a Send Only: IP checksum, BTH version, payload and ICRC.
    let damages = [
        (24, counter::RX_BAD_HEADER),
        (43, counter::RX_BAD_HEADER),
        (60, counter::RX_BAD_ICRC),
        (157, counter::RX_BAD_ICRC),
    ];
    Pair::run(Config::default(), |pair| {
        for (offset, reason) in damages {
            pair.context.sleep_ns(20_000);
            let count = || pair.context.counter(1, reason);
            let before = count();
            harm_one(pair, 0, move |mut frame| {
                frame.bytes[offset] ^= 1;
                Some(frame)
            });
            pair.copy(0, Operation::Send, 100);
            assert_eq!(count(), before + 1, "byte {offset}");
        }
        assert_eq!(pair.context.counter(0, counter::RESENDS), 4);
    });
}

#[test]
fn each_packet_of_an_exchange_can_be_lost() {
    Pair::run(Config::default(), |pair| {
        let frames = || {
            (0..2)
                .map(|node| pair.context.counter(node, counter::TX_FRAMES))
                .sum::<u64>()
        };
        for operation in OPERATIONS {
            pair.context.sleep_ns(20_000);
            let before = frames();
            pair.copy(0, operation, 21_000);
            let count = frames() - before;
            assert!(count > 6);
            for victim in 0..count as usize {
                harm_one(pair, victim, |_| None);
                pair.copy(0, operation, 21_000);
            }
        }
    });
}

#[test]
fn mixed_traffic_survives_random_loss() {
    Pair::run_with(
        Config {
            mtu: 1024,
            ..Config::default()
        },
        &links(4),
        |pair| {
            pair.context.sleep_ns(20_000);
            let mut random = pair.random();
            pair.context.with_cluster(|cluster| {
                cluster.intercept(move |_, frame| {
                    Vec::from_iter((random.u8(..50) > 0).then_some(frame))
                });
            });
            mixed_traffic(pair, 30);
            assert!(pair.context.counter(0, counter::RESENDS) > 0);
        },
    );
}

#[test]
fn a_cut_cable_ends_in_a_transport_error() {
    Pair::run(Config::default(), |pair| {
        pair.context.sleep_ns(20_000);
        pair.context
            .with_cluster(|cluster| cluster.intercept(|_, _| Vec::new()));
        let (source, target) = pair.buffers(Operation::Send, 8);
        pair.post(
            0,
            Operation::Send,
            source.segment(0, 8),
            target.segment(0, 8),
        );
        assert_eq!(
            pair.near().sent().status,
            status::DONE | status::TRANSPORT_ERROR
        );
        assert_eq!(pair.context.counter(0, counter::RESENDS), 7);
        pair.context.sleep_ns(20_000);
        assert_eq!(pair.near().vi.query().unwrap().state, ViState::Error);
    });
}

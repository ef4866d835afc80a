//! One function's flood leaves room for the others.

use super::rig::{Delivery, Rig, Sending, adapter};
use super::wire::{self, ACKNOWLEDGE, BROADCAST, PEER, Packet, READ_REQUEST, SEND_ONLY};

/// Queues packets from the wire.
fn pour(rig: &mut Rig, to: u8, count: usize, opcode: u8, length: usize) {
    let frame = Packet::random(&mut rig.rng, opcode, length).frame(PEER, adapter(to), 9);
    (0..count).for_each(|_| rig.receive(&frame));
}

/// Takes the numbers of packets that the functions have been given.
fn arrivals(rig: &mut Rig) -> [usize; 9] {
    let mut counts = [0; 9];
    for (function, _) in [rig.engines.requests.take(), rig.engines.responses.take()].concat() {
        counts[usize::from(function)] += 1;
    }
    counts
}

#[test]
fn each_flood_takes_half_of_the_rows_that_are_left() {
    let mut rig = Rig::shared(0.0, [0; 9]);
    // The later rounds show that all rows were given back to the right functions.
    for flooded in [[1, 0, 8], [8, 1, 0], [1, 0, 8]] {
        rig.engines.requests.reluctance = 1.0;
        for to in flooded {
            // Each takes 16 of the 2,048 rows.
            pour(&mut rig, to, 130, SEND_ONLY, 960);
        }
        pour(&mut rig, 5, 2, SEND_ONLY, 4096);
        rig.settle();
        let counts = arrivals(&mut rig);
        assert_eq!(flooded.map(|to| counts[usize::from(to)]), [64, 32, 16]);
        assert_eq!(counts[5], 2);
        assert_eq!(rig.drops(), [("rx_overflow", 390 - 112)]);
        rig.engines.requests.reluctance = 0.0;
        rig.settle();
    }
}

#[test]
fn a_flood_takes_half_of_a_queue() {
    for opcode in [READ_REQUEST, ACKNOWLEDGE] {
        let mut rig = Rig::shared(0.0, [0; 9]);
        let streams = [&rig.engines.requests, &rig.engines.responses].map(|it| it.stream.clone());
        for _ in 0..2 {
            streams.iter().for_each(|stream| stream.set_stall(1.0));
            pour(&mut rig, 2, 1100, opcode, 0);
            pour(&mut rig, 7, 200, opcode, 0);
            rig.run_until(|rig| rig.rx.is_empty());
            rig.run(10);
            streams.iter().for_each(|stream| stream.set_stall(0.0));
            rig.settle();
            let counts = arrivals(&mut rig);
            assert!((512..=514).contains(&counts[2]), "{counts:?}");
            assert_eq!(counts[7], 200);
            assert_eq!(rig.drops(), [("rx_overflow", 1100 - counts[2] as u64)]);
        }
    }
}

#[test]
fn a_flood_from_inside_counts_against_its_sender_and_not_its_victim() {
    let mut rig = Rig::shared(0.0, [0; 9]);
    rig.engines.requests.reluctance = 1.0;
    let packet = Packet::random(&mut rig.rng, SEND_ONLY, 960);
    for index in 0..140 {
        rig.send(&packet, Sending::between(1, adapter(2 + index % 2)));
    }
    rig.settle();
    assert_eq!(arrivals(&mut rig), [0, 0, 32, 32, 0, 0, 0, 0, 0]);
    for _ in 0..10 {
        rig.send(&packet, Sending::between(4, adapter(2)));
    }
    pour(&mut rig, 2, 10, SEND_ONLY, 960);
    rig.settle();
    assert_eq!(arrivals(&mut rig)[2], 20);
}

#[test]
fn a_storm_of_broadcasts_leaves_a_place_for_each_other_sender() {
    let mut rig = Rig::shared(0.0, [0; 9]);
    for _ in 0..2 {
        rig.engines.requests.stream.set_stall(1.0);
        let mut expected = Vec::new();
        for (from, sent, kept) in [(1, 30, 9), (2, 3, 1)] {
            let frame = wire::own_frame(&mut rig.rng, adapter(from), BROADCAST, 60);
            (0..sent).for_each(|_| rig.send_raw(&frame, Sending::between(from, PEER)));
            let others = (0..kept).flat_map(|_| 0..9).filter(|to| *to != from);
            expected.extend(others.map(|to| (to, Delivery::Raw(frame.clone()))));
        }
        rig.run(500);
        rig.engines.requests.stream.set_stall(0.0);
        rig.settle();
        assert_eq!(rig.frames().len(), 33);
        assert_eq!(rig.drops(), [("rx_overflow", 23)]);
        rig.engines.expect_for(expected);
    }
}

#[test]
fn frames_that_wait_to_go_inside_hold_up_no_other_functions() {
    let mut rig = Rig::shared(0.0, [0; 9]);
    // Faster than any wire, this leaves the receive path no pause.
    pour(&mut rig, 8, 40, SEND_ONLY, 4096);
    let packet = Packet::random(&mut rig.rng, SEND_ONLY, 4096);
    for _ in 0..10 {
        rig.send(&packet, Sending::between(1, adapter(2)));
    }
    rig.send(&packet, Sending::between(3, adapter(4)));
    let leaving = rig.send(&packet, Sending::between(3, PEER));
    // The twelve take 66 cycles each.
    rig.run(12 * 66 + 150);
    assert_eq!(rig.frames(), [leaving]);
    rig.settle();

    let counts = arrivals(&mut rig);
    assert_eq!((counts[4], counts[8]), (1, 40));
    assert!(counts[2] < 10);
    assert_eq!(rig.drops(), [("rx_overflow", 10 - counts[2] as u64)]);
}

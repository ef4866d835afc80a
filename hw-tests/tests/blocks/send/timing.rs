//! The cycles that an unshared path takes, on which the card's speed rests.

use super::rig::Rig;
use super::work::{SEND, WRITE};
use super::{VI, one_vi};
use crate::neighbours::Pace;

/// The cycle in which each fragment was taken, counted from the latest doorbell.
fn fragments_since_doorbell(rig: &Rig) -> Vec<u64> {
    let rung = *rig.doorbells.cycles().last().unwrap();
    let cycles = rig.transmit.fragments.cycles().into_iter();
    cycles.filter_map(|it| it.checked_sub(rung)).collect()
}

#[test]
fn an_inline_send_leaves_a_fixed_time_after_its_doorbell() {
    let mut rig = one_vi(Pace::Brisk, |_| ());
    let latencies = [true, false].map(|pushed| {
        let work = rig.work(VI, SEND, &[8]).inline(&mut rig.host);
        rig.submit(work, pushed);
        rig.succeed();
        fragments_since_doorbell(&rig)[0]
    });
    assert_eq!(latencies, [9, 28]);
}

#[test]
fn an_inline_packet_takes_six_cycles_and_one_with_a_segment_nine() {
    for (messages, length, cycles) in [(100, 8, 6), (100, 200, 9), (1, 100 * 256, 9)] {
        let mut rig = one_vi(Pace::Brisk, |setup| setup.log_send_depth = 7);
        rig.loses = Box::new(|_| true);
        for _ in 0..messages {
            let mut work = rig.work(VI, WRITE, &[length]);
            if length == 8 {
                work = work.inline(&mut rig.host);
            }
            rig.enqueue(work);
        }
        rig.ring(rig.doorbell(VI));
        rig.settle();
        let taken = fragments_since_doorbell(&rig);
        let gaps: Vec<_> = taken.windows(2).map(|pair| pair[1] - pair[0]).collect();
        assert_eq!(gaps, [cycles; 99]);
    }
}

#[test]
fn streams_with_a_far_host_and_peer_take_a_fixed_time() {
    let streams = [(1, 400, 8), (50, 8, 8), (1, 4, 40_000), (3, 2, 40_000)];
    let cycles = streams.map(|(vis, messages, length)| {
        let mut rig = Rig::unshared(Pace::Brisk);
        for vi in VI..VI + vis {
            rig.start(vi, |setup| {
                (setup.log_mtu, setup.log_send_depth, setup.send_index) = (12, 9, 0);
            });
        }
        rig.ring_dma.pending = Pace::Brisk.delay(125, 125);
        rig.answers = Pace::Brisk.delay(400, 400);
        for vi in VI..VI + vis {
            for _ in 0..messages {
                let work = rig.work(vi, WRITE, &[length]);
                rig.enqueue(work);
            }
            rig.ring(rig.doorbell(vi));
        }
        let start = rig.bench.cycle();
        rig.conclude();
        rig.bench.cycle() - start
    });
    assert_eq!(cycles, [4166, 4167, 1485, 1453]);
}

//! Reads of host memory. The rig checks every byte and every answer.

use super::host::Fault;
use super::rig::{BULK, Rig, duration};

#[test]
fn every_pair_of_alignments_delivers_its_bytes_and_no_others() {
    let mut rig = Rig::new();
    rig.stall(0.1);
    for start in 0..64 {
        for lane in 0..64 {
            let (iova, length) = (rig.page() + 4032 + start, rig.rng.usize(1..200));
            rig.read(lane % (BULK + 1), iova, length, lane);
        }
    }
    rig.finish();
}

#[test]
fn every_length_may_end_at_or_just_past_a_page() {
    let mut rig = Rig::new();
    rig.stall(0.1);
    for length in (0..=140).chain(508..=516).chain(4092..=4096) {
        for past in 0..5 {
            let (iova, lane) = (rig.page() + 4096 + past - length, rig.rng.usize(..64));
            rig.read(past as usize, iova, length as usize, lane);
        }
    }
    rig.finish();
}

#[test]
fn reads_and_writes_keep_to_every_configuration() {
    let mut rig = Rig::new();
    for max_read_req in 0..6 {
        for extended_tags in [false, true] {
            let max_payload = rig.rng.usize(..4);
            rig.configure(max_payload, max_read_req, extended_tags);
            rig.stall([0.0, 0.2, 0.6][max_read_req % 3]);
            rig.host.blocks = 2 << max_payload;
            for index in 0..150 {
                rig.random_read();
                let (iova, length) = (rig.page() + rig.rng.u64(..4096), rig.rng.usize(..600));
                let request = rig.write_request(iova, length);
                rig.offer(index % 4, request);
            }
            rig.finish();
        }
    }
    assert_eq!(rig.errors, 0);
}

/// The host checks that each new tag is allowed, and is not in use.
#[test]
fn extended_tags_may_be_switched_while_reads_are_in_flight() {
    let mut rig = Rig::new();
    for (round, extended_tags) in (1..).zip([false, true, false]) {
        let read = |rig: &mut Rig| [0, BULK].map(|client| rig.read_for(0, client, 8));
        rig.host.answers = |_| false;
        for _ in 0..10 {
            read(&mut rig);
        }
        rig.run(100);
        assert_eq!(rig.host.in_flight.len(), 20);
        rig.configure(1, 2, extended_tags);
        for _ in 0..70 {
            read(&mut rig);
        }
        rig.run(200);
        rig.host.answers = |_| true;
        rig.finish();
        assert_eq!((rig.host.log.len(), rig.errors), (160 * round, 0));
    }
}

#[test]
fn a_fault_fails_its_own_request_and_is_counted_once() {
    use Fault::*;
    let mut rig = Rig::new();
    rig.stall(0.2);
    for index in 0..400 {
        let (iova, length) = (rig.page() + rig.rng.u64(..4096), rig.rng.u64(1..1500));
        let fault = [Unsupported, Timeout, Poisoned, Discontinued][index % 4];
        rig.host.faults.insert(iova + rig.rng.u64(..length), fault);
        rig.read(index % (BULK + 1), iova, length as usize, index % 64);
        rig.random_read();
    }
    rig.finish();
    assert_eq!(rig.errors, 400);
}

#[test]
fn a_read_poisoned_twice_is_one_error() {
    let mut rig = Rig::new();
    let poisoned = [(0, Fault::Poisoned), (256, Fault::Poisoned)];
    rig.host.faults.extend(poisoned);
    rig.read(0, 0, 512, 0);
    rig.finish();
    assert_eq!(rig.errors, 1);
}

#[test]
fn a_silent_host_is_sent_every_tag_once() {
    for (extended_tags, tags) in [(false, 32), (true, 128)] {
        let mut rig = Rig::new();
        rig.configure(1, 2, extended_tags);
        rig.host.answers = |_| false;
        for index in 0..500 {
            rig.read(index % (BULK + 1), 64 * index as u64, 8, 0);
        }
        rig.run(1000);
        assert_eq!(rig.host.in_flight.len(), tags);
        rig.stall(0.0);
        rig.host.answers = |_| true;
        rig.finish();
    }
}

#[test]
fn short_reads_pass_a_bulk_reader_that_has_used_all_it_may() {
    for (extended_tags, length) in [(false, 4096), (true, 4096), (true, 4)] {
        let mut rig = Rig::new();
        rig.configure(1, 2, extended_tags);
        rig.host.answers = |read| read.address >= 1 << 32;
        for index in 0..(60_000 / length).min(100) {
            rig.read(BULK, 4096 * index as u64, length, 0);
        }
        rig.run(300);
        for index in 0..100 {
            rig.read(index % BULK, 1 << 32, 512, 0);
        }
        rig.run_until(|rig| {
            (0..BULK).all(|client| rig.readers[client].answers.cycles().len() == 100 / BULK)
        });
        assert!(rig.readers[BULK].answers.cycles().is_empty());
        rig.host.answers = |_| true;
        rig.finish();
    }
}

#[test]
fn an_empty_read_waits_only_for_its_own_client() {
    let mut rig = Rig::new();
    rig.read(0, 0, 64, 0);
    rig.read(0, 0, 0, 0);
    rig.run(20);
    rig.read(1, 0, 0, 0);
    rig.read(BULK, 0, 0, 0);
    rig.finish();
    for reader in [&rig.readers[1], &rig.readers[BULK]] {
        assert_eq!(reader.answers.cycles()[0] - reader.requests.cycles()[0], 3);
    }
    assert!(rig.readers[0].answers.cycles()[1] > rig.host.rc.cycles()[0]);
    assert_eq!(rig.host.log.len(), 1);
}

#[test]
fn a_lone_read_takes_few_cycles_each_way() {
    for (client, outward, length, inward) in [(0, 5, 64, 3), (BULK, 4, 8, 4)] {
        let mut rig = Rig::new();
        rig.read(client, 0, length, 0);
        rig.finish();
        let reader = &rig.readers[client];
        let last_beat = *rig.host.rc.cycles().last().unwrap();
        assert_eq!(
            rig.host.rq.cycles()[0] - reader.requests.cycles()[0],
            outward
        );
        assert_eq!(reader.answers.cycles()[0] - last_beat, inward);
    }
}

#[test]
fn bulk_completions_are_taken_as_fast_as_rc_brings_them() {
    // With its descriptor, a completion fills one 16-byte segment more than its payload.
    for (blocks, segments) in [(4, 17), (1, 5)] {
        let mut rig = Rig::new();
        rig.host.blocks = blocks;
        for page in 0..40 {
            rig.read(BULK, 4096 * page, 4096, 13);
        }
        rig.finish();
        let beats = 40 * 64 / blocks as u64 * segments / 4;
        assert_eq!(duration(&rig.host.rc.cycles()), beats);
    }
}

#[test]
fn one_client_gets_a_small_read_every_two_cycles() {
    for client in [0, BULK] {
        let mut rig = Rig::new();
        rig.host.latency = 110;
        for row in 0..500 {
            rig.read(client, 64 * row, 64, 0);
        }
        rig.finish();
        assert_eq!(duration(&rig.host.rq.cycles()), 2 * 500 - 1);
    }
}

#[test]
fn a_fence_waits_for_earlier_reads_and_not_for_later_ones() {
    let mut rig = Rig::new();
    rig.stall(0.2);
    for round in 0..40 {
        (0..rig.rng.usize(..60)).for_each(|_| rig.random_read());
        let pause = rig.rng.u64(..40);
        rig.run(pause);
        let fence = rig.bench.cycle();
        rig.bench.set("fence", true);
        rig.run(1);
        rig.bench.set("fence", false);
        (0..60).for_each(|_| rig.random_read());
        rig.finish();

        let mut latest = fence;
        for reader in &rig.readers {
            let reads = reader.requests.cycles().into_iter();
            let earlier = reads.zip(reader.answers.cycles());
            let earlier = earlier.filter(|(asked, _)| *asked <= fence);
            latest = earlier.fold(latest, |latest, (_, answered)| latest.max(answered));
        }
        assert_eq!(rig.fences.len(), round + 1);
        assert!((latest + 1..=latest + 3).contains(&rig.fences[round]));
    }
}

#[test]
fn a_fence_covers_a_read_of_its_own_cycle_and_joins_one_that_waits() {
    let mut rig = Rig::new();
    for client in [0, BULK] {
        rig.read(client, 0, 64, 0);
        rig.run(1);
        let fence = rig.bench.cycle();
        rig.bench.set("fence", true);
        rig.run(1);
        rig.bench.set("fence", false);
        assert_eq!(rig.readers[client].requests.cycles(), [fence]);
        rig.run(30);
    }
    rig.finish();
    assert_eq!(rig.fences, [rig.readers[BULK].answers.cycles()[0] + 1]);
}

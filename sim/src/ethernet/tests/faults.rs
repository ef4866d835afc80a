//! Bad links, and a switch whose buffer fills.

use super::*;
use crate::ethernet::switch::Switch;
use viaduct_abi::wire::{Ipv4, Udp, header, icrc};

const FRAMES: usize = 2000;

/// A RoCE frame of 122 bytes, whose source port is `number`.
fn numbered(number: usize) -> Frame {
    let mut bytes = frame(2, 4, 118).bytes;
    bytes[12..14].copy_from_slice(&[0x08, 0x00]);
    let ip = Ipv4 {
        total_length: 108,
        protocol: 17,
        ..Ipv4::default()
    };
    let udp = Udp {
        source_port: number as u16,
        destination_port: 4791,
        ..Udp::default()
    };
    bytes[header::IPV4..header::UDP].copy_from_slice(&ip.to_bytes());
    bytes[header::UDP..header::BTH].copy_from_slice(&udp.to_bytes());
    bytes.extend(icrc(&bytes[header::IPV4..]));
    bytes.into()
}

fn number(frame: &Frame) -> usize {
    let (udp, _) = Udp::split(&frame.bytes[header::UDP..]).unwrap();
    udp.source_port.into()
}

/// What node 1 gets of the frames that `make` makes.
fn carry(config: &Config, make: fn(usize) -> Frame) -> (Vec<Frame>, NetworkCounters) {
    let mut bench = Bench::with(config);
    let all = (0..FRAMES).flat_map(|number| beats(&make(number)));
    bench.send(0, &Vec::from_iter(all)).unwrap();
    (bench.drain().swap_remove(1), bench.network.counters)
}

/// One fault at 10%, on a cable and behind a switch.
fn links(fault: fn(&mut Faults) -> &mut f64) -> [Config; 2] {
    [None, Some(1 << 20)].map(|switch_buffer| {
        let mut config = Config {
            switch_buffer,
            ..u50s()
        };
        *fault(&mut config.faults) = 0.1;
        config
    })
}

/// A tenth of the frames, within four standard deviations.
#[track_caller]
fn assert_a_tenth(count: u64) {
    assert!((146..=254).contains(&count), "{count}");
}

#[test]
fn lost_frames_are_counted_and_the_rest_keep_their_order() {
    for config in links(|faults| &mut faults.loss) {
        let (frames, counters) = carry(&config, numbered);
        assert_a_tenth(counters.lost);
        assert_eq!(counters.frames, FRAMES as u64);
        assert_eq!(frames.len(), FRAMES - counters.lost as usize);
        assert!(frames.is_sorted_by(|left, right| number(left) < number(right)));
        assert!(frames.iter().all(|it| *it == numbered(number(it))));
    }
}

#[test]
fn a_corrupted_frame_has_one_wrong_bit_which_the_fcs_or_else_the_icrc_shows() {
    for config in links(|faults| &mut faults.corrupt) {
        let (frames, counters) = carry(&config, numbered);
        let mut found = [0, 0];
        for (index, frame) in frames.iter().enumerate() {
            let pairs = frame.bytes.iter().zip(numbered(index).bytes);
            let wrong_bits: u32 = pairs.map(|(got, sent)| (got ^ sent).count_ones()).sum();
            let bad_icrc = icrc(&frame.bytes[header::IPV4..118]) != frame.bytes[118..];
            assert_eq!(wrong_bits, u32::from(frame.bad_fcs || bad_icrc));
            found[usize::from(frame.bad_fcs)] += u64::from(wrong_bits);
        }
        assert_a_tenth(counters.corrupted);
        assert_eq!(found[0] + found[1], counters.corrupted);
        assert!(found.iter().all(|count| *count > 50), "{found:?}");
    }
}

#[test]
fn a_tagged_frame_too_can_be_corrupted_so_that_only_the_icrc_shows_it() {
    fn tagged(number: usize) -> Frame {
        let bytes = numbered(number).bytes;
        [&bytes[..12], &[0x81, 0, 0, 5], &bytes[12..]]
            .concat()
            .into()
    }
    let [config, _] = links(|faults| &mut faults.corrupt);
    let (frames, counters) = carry(&config, tagged);
    let (marked, unmarked): (Vec<_>, Vec<_>) = frames.iter().partition(|it| it.bad_fcs);
    let has_bad_icrc = |it: &&Frame| icrc(&it.bytes[header::IPV4 + 4..122]) != it.bytes[122..];
    let hidden = unmarked.into_iter().filter(has_bad_icrc).count();
    assert!(hidden > 50, "{hidden}");
    assert_eq!((hidden + marked.len()) as u64, counters.corrupted);
}

#[test]
fn a_corrupted_frame_that_has_no_icrc_always_has_a_bad_fcs() {
    let [config, _] = links(|faults| &mut faults.corrupt);
    let (frames, counters) = carry(&config, |_| frame(2, 4, 60));
    let changed = |it: &&Frame| it.bytes != frame(2, 4, 60).bytes;
    let marks: Vec<_> = frames.iter().filter(changed).map(|it| it.bad_fcs).collect();
    assert_eq!(marks, vec![true; counters.corrupted as usize]);
}

#[test]
fn a_duplicated_frame_comes_twice() {
    for config in links(|faults| &mut faults.duplicate) {
        let (mut frames, counters) = carry(&config, numbered);
        assert_a_tenth(counters.duplicated);
        assert_eq!(frames.len(), FRAMES + counters.duplicated as usize);
        frames.sort_by_key(number);
        frames.dedup();
        assert_eq!(frames, Vec::from_iter((0..FRAMES).map(numbered)));
    }
}

#[test]
fn a_reordered_frame_is_passed_and_none_is_lost() {
    for config in links(|faults| &mut faults.reorder) {
        let (mut frames, counters) = carry(&config, numbered);
        let mut highest = 0;
        let passed = frames.iter().map(number).filter(|number| {
            highest = highest.max(*number);
            *number < highest
        });
        assert_a_tenth(counters.reordered);
        // The very last frames may have nothing behind them.
        assert!(counters.reordered - passed.count() as u64 <= 3);
        frames.sort_by_key(number);
        assert_eq!(frames, Vec::from_iter((0..FRAMES).map(numbered)));
    }
}

#[test]
fn the_seed_fixes_the_faults() {
    let outcome = |seed| {
        let config = Config {
            seed: Some(seed),
            faults: Faults::each(0.05),
            ..u50s()
        };
        carry(&config, numbered)
    };
    assert!(outcome(3) == outcome(3));
    assert!(outcome(3) != outcome(4));
}

#[test]
fn a_port_of_the_switch_drops_what_its_buffer_cannot_hold() {
    // With its FCS, each frame takes 1,024 bytes.
    let mut switch = Switch::new(2, 8192, 80);
    let starts = Vec::from_iter((0..10).map_while(|_| switch.enqueue(0, 0, 1020)));
    let wire_time = (8 + 1024 + 12) * 80;
    assert_eq!(starts, Vec::from_iter((0..8).map(|it| it * wire_time)));
    assert_eq!(switch.enqueue(1, 0, 1020), Some(0));
    let first_has_left = (8 + 1024) * 80;
    assert_eq!(switch.enqueue(0, first_has_left - 1, 1020), None);
    assert_eq!(switch.enqueue(0, first_has_left, 1020), Some(8 * wire_time));
}

#[test]
fn two_senders_at_full_rate_overflow_a_port_and_the_drops_are_counted() {
    let mut bench = Bench::with(&Config {
        nodes: 3,
        switch_buffer: Some(8192),
        ..u50s()
    });
    bench.send(2, &beats(&frame(6, 2, 60))).unwrap();
    bench.drain();
    // Each sends 1,000 frames, and the port passes as many in that time and then its 128.
    for (card, source) in bench.cards.iter_mut().zip([2, 4]) {
        card.beats.extend(beats(&frame(source, 6, 60)).repeat(1000));
    }
    bench.flush().unwrap();
    let arrived = bench.drain()[2].len() as u64;
    let dropped = bench.network.counters.switch_dropped;
    assert!((1125..=1131).contains(&arrived), "{arrived}");
    assert_eq!(arrived + dropped, 2000);
}

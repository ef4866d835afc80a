//! The network against scripted cards.

mod bench;
mod congestion;
mod faults;
mod links;
mod xgmii;

use super::*;
use crate::Config;
use crate::stream::Beat;
use bench::{Bench, Card};
use viaduct_abi::wire::{Ethernet, ethernet::BROADCAST};
use viaduct_boards::{AS02MC04, U50};

fn u50s() -> Config {
    Config {
        board: U50,
        ..Config::default()
    }
}

fn frame(source: u64, destination: u64, length: usize) -> Frame {
    let header = Ethernet {
        destination,
        source,
        ether_type: 0x88B5,
    };
    let body = (0..).map(|index: u32| (index % 251) as u8);
    let bytes = header.to_bytes().into_iter().chain(body).take(length);
    bytes.collect::<Vec<_>>().into()
}

fn beats(frame: &Frame) -> Vec<Beat> {
    let beat = |chunk: &[u8]| {
        let mut beat = Beat::default();
        beat.data[..chunk.len()].copy_from_slice(chunk);
        beat.keep = u64::MAX >> (64 - chunk.len());
        beat
    };
    let mut beats: Vec<_> = frame.bytes.chunks(64).map(beat).collect();
    beats.last_mut().unwrap().last = true;
    beats
}

#[test]
fn each_beat_arrives_200_ns_after_the_wire_has_carried_it() {
    let mut bench = Bench::new(2, 0);
    bench.cards[0].beats.extend(beats(&frame(2, 4, 4154)));
    let mut edges = bench.ports[0].clocks[0].1.edges(bench.now);
    let (sent, _) = edges.find(|(_, rises)| *rises).unwrap();
    assert_eq!(bench.drain(), [vec![], vec![frame(2, 4, 4154)]]);
    // With the preamble, 72 bytes take 5.76 ns; with the FCS too, 4166 take 333.28 ns. Each beat
    // then waits for an edge of the receiver's clock.
    for (beat, due) in [(0, 205_760), (64, 533_280)] {
        assert!((due..due + 3104).contains(&(bench.cards[1].beat_times[beat] - sent)));
    }
}

#[test]
fn short_frames_flow_at_the_148_8_million_a_second_of_100g() {
    let mut bench = Bench::new(2, 0);
    let start = bench.now;
    bench
        .send(1, &beats(&frame(2, 4, 60)).repeat(1001))
        .unwrap();
    assert!((6700..6730).contains(&((bench.now - start) / NANOSECOND)));
    bench.drain();
    let times = &bench.cards[0].beat_times;
    assert!((times[1000] - times[0]).abs_diff(6_720_000) < 3104);
}

#[test]
fn frames_of_every_length_pass_intact_when_the_mac_stalls() {
    let mut bench = Bench::new(2, 60);
    let lengths = (60..200).chain([4096, 9600]);
    let frames: Vec<_> = lengths.map(|length| frame(2, 4, length)).collect();
    for frame in &frames {
        bench.send(0, &beats(frame)).unwrap();
    }
    assert_eq!(bench.drain(), [vec![], frames]);
}

#[test]
fn the_switch_floods_until_it_has_learnt_an_address() {
    let mut bench = Bench::new(3, 0);
    let mut receivers = |node, source, destination| {
        let beats = beats(&frame(source, destination, 60));
        bench.send(node, &beats).unwrap();
        bench.drain().iter().map(Vec::len).collect::<Vec<_>>()
    };
    assert_eq!(receivers(0, 2, 4), [0, 1, 1]);
    assert_eq!(receivers(2, 4, 2), [1, 0, 0]);
    assert_eq!(receivers(0, 2, 4), [0, 0, 1]);
    assert_eq!(receivers(1, 6, BROADCAST), [1, 0, 1]);
}

#[test]
fn an_interceptor_drops_changes_and_adds_frames() {
    let spoilt = |frame: &Frame| Frame {
        bad_fcs: true,
        ..frame.clone()
    };
    let mut bench = Bench::new(2, 0);
    bench.network.interceptor = Some(Box::new(move |node, frame| match node {
        0 => vec![spoilt(&frame), frame],
        _ => vec![],
    }));
    let sent = frame(2, 4, 300);
    bench.network.inject(0, bench.now, &frame(6, 2, 61));
    bench.send(0, &beats(&sent)).unwrap();
    bench.send(1, &beats(&sent)).unwrap();
    let expected = [vec![frame(6, 2, 61)], vec![spoilt(&sent), sent]];
    assert_eq!(bench.drain(), expected);
}

#[test]
fn each_rule_of_the_mac_is_checked() {
    let verdict = |length, change: fn(&mut Vec<Beat>)| {
        let (mut bench, mut beats) = (Bench::new(2, 0), beats(&frame(2, 4, length)));
        change(&mut beats);
        bench.send(0, &beats).and_then(|()| bench.cycle()).err()
    };
    let stream = "TX";
    assert_eq!(verdict(60, |_| {}), None);
    for bytes in [59, 9601] {
        let violation = Violation::FrameLength { bytes };
        assert_eq!(verdict(bytes, |_| {}), Some(violation));
    }
    let gap = verdict(100, |beats| beats.truncate(1));
    assert_eq!(gap, Some(Violation::Gap { stream }));
    let hole = verdict(100, |beats| beats[0].keep = 1);
    assert_eq!(hole, Some(Violation::Keep { stream, keep: 1 }));
    let bad = verdict(100, |beats| beats[1].user = 1);
    assert_eq!(bad, Some(Violation::Discontinued { stream }));
}

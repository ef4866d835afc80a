//! The CNPs that marked packets draw, and what a peer's CNPs do to Read responses.

use viaduct_abi::commands::level;
use viaduct_abi::wire::syndrome;
use viaduct_hw::bundles::{Operation, tuning};

use super::rig::Rig;
use super::{OTHER_VI, VI, one_vi};
use crate::neighbours::{Domain, Frame, Pace, psn_after};

/// 4.096 µs.
const SPACING_CYCLES: u64 = 1024;
const BRAKE_CYCLES: u64 = 2048;

fn marked(frame: Frame) -> Frame {
    Frame {
        marked: true,
        ..frame
    }
}

#[test]
fn marked_packets_are_carried_out_and_draw_cnps_at_a_limited_rate_for_each_vi() {
    let mut rig = one_vi(Pace::Erratic, |_| ());
    rig.start(OTHER_VI, |setup| setup.level = level::UNRELIABLE);
    let quiet = rig.write(VI, 600, None);
    rig.play(&quiet);
    rig.conclude();
    assert_eq!(rig.cnps, []);

    let start = rig.bench.cycle();
    while rig.bench.cycle() < start + 10 * SPACING_CYCLES {
        for vi in [VI, OTHER_VI] {
            let mut exchange = rig.write(vi, 200, None);
            exchange.packets[0].marked = true;
            rig.play(&exchange);
        }
        rig.conclude();
    }
    for vi in [VI, OTHER_VI] {
        let own = rig.cnps.iter().filter(|(notifier, _)| *notifier == vi);
        let cycles = Vec::from_iter(own.map(|(_, cycle)| *cycle));
        assert!(cycles[0] < start + 300 && cycles.len() >= 7, "{cycles:?}");
        // They leave after a varying wait.
        let is_spaced = |pair: &[u64]| pair[1] - pair[0] > SPACING_CYCLES - 100;
        assert!(cycles.windows(2).all(is_spaced), "{cycles:?}");
    }
    assert_eq!(rig.events.count("tx_cnps"), rig.cnps.len());
}

#[test]
fn a_marked_read_response_draws_only_a_cnp_and_a_strangers_mark_nothing() {
    let mut rig = one_vi(Pace::Brisk, |_| ());
    let (psn, stranger) = (rig.vi(VI).psn, rig.vi(VI).setup.peer_ip ^ 1);
    let response = marked(Frame::new(VI, Operation::ReadResponse, psn));
    rig.engine.deliver(&response, stranger);
    let send = marked(Frame::new(VI, Operation::Send, psn));
    rig.engine.deliver(&send, stranger);
    rig.conclude();
    assert_eq!(rig.cnps, []);

    let send = rig.send(VI, 600, &[600], None);
    rig.expect(&send);
    rig.deliver(&send.packets[..1]);
    rig.deliver(&[response]);
    rig.deliver(&send.packets[1..]);
    rig.conclude();
    assert_eq!(rig.cnps.len(), 1);
    assert_eq!(rig.events.count("rx_no_connection"), 1);
}

fn notify_without_end(rig: &mut Rig, vi: u16) {
    rig.bench.set("notified.vi", vi);
    rig.bench.set("notified.function", Domain::of(vi).function);
    rig.bench.set("notified.valid", true);
}

/// The cycles that a Read of eight packets takes, while one VI is sent CNPs without end.
fn read_cycles(rig: &mut Rig, reader: u16, notified: u16) -> u64 {
    notify_without_end(rig, notified);
    let (read, start) = (rig.read(reader, 8 * 256), rig.bench.cycle());
    rig.play(&read);
    rig.run_until(|rig| rig.vi(reader).replies.is_empty());
    let cycles = rig.bench.cycle() - start;
    rig.bench.set("notified.valid", false);
    rig.conclude();
    cycles
}

#[test]
fn cnps_slow_read_responses_to_one_in_a_period_only_if_they_are_for_the_reader() {
    for shared in [false, true] {
        let mut rig = Rig::new(Pace::Brisk);
        if !shared {
            Domain::assign(|_| 0);
        }
        rig.bench.set("sharing.shared", shared);
        rig.start(VI, |_| ());
        rig.start(OTHER_VI, |_| ());
        assert_eq!(read_cycles(&mut rig, VI, VI) / BRAKE_CYCLES, 7);
        assert!(read_cycles(&mut rig, VI, OTHER_VI) < 300);
    }
}

#[test]
fn a_braked_lane_holds_up_no_other_function() {
    let mut rig = Rig::new(Pace::Brisk);
    rig.bench.set("sharing.shared", true);
    rig.start(VI, |_| ());
    rig.start(OTHER_VI, |_| ());
    assert_ne!(Domain::of(VI).function, Domain::of(OTHER_VI).function);
    let slow = rig.read(VI, 100 * 256);
    rig.play(&slow);
    assert!(read_cycles(&mut rig, OTHER_VI, VI) < 300);
}

#[test]
fn a_braked_lane_delays_a_token_for_one_time_out_at_most() {
    let mut rig = Rig::new(Pace::Brisk);
    rig.bench.set("sharing.shared", true);
    rig.start(VI, |_| ());
    notify_without_end(&mut rig, VI);
    for _ in 0..30 {
        let read = rig.read(VI, 600);
        rig.deliver(&read.packets);
    }
    rig.run(1000);
    let start = rig.bench.cycle();
    rig.stop(VI);
    let (cycles, patience) = (rig.bench.cycle() - start, u64::from(tuning::TICK_CYCLES));
    assert!((patience..patience + 1000).contains(&cycles), "{cycles}");
}

#[test]
fn a_peer_that_wants_one_nak_for_a_gap_gets_one() {
    let mut rig = one_vi(Pace::Erratic, |setup| setup.single_nak = true);
    for msn in 0..2 {
        let write = rig.write(VI, 1000, None);
        let missing = psn_after(write.packets[0].psn, 1);
        let nak = Frame::acknowledge(VI, missing, syndrome::SEQUENCE_ERROR, msn);
        rig.vi(VI).replies.push_back(nak);
        rig.expect(&write);
        for packets in [0..1, 2..4, 1..4] {
            rig.deliver(&write.packets[packets]);
        }
        rig.conclude();
    }
    assert_eq!(rig.events.count("rx_out_of_order"), 4);
}

//! Unreliable VIs. The rig fails any reply from one.

use viaduct_abi::commands::level;
use viaduct_abi::queues::fault;
use viaduct_abi::via::status;
use viaduct_hw::bundles::Operation;

use super::exchange::{Effect, Exchange};
use super::faults::failed;
use super::rig::Rig;
use super::{OTHER_VI, VI, one_vi};
use crate::neighbours::{Finished, Pace, Token};

fn unreliable_vi() -> Rig {
    one_vi(Pace::Erratic, |setup| setup.level = level::UNRELIABLE)
}

fn expect_warning(rig: &mut Rig, fault: u8) {
    rig.vi(VI).effects.push_back(Effect {
        finished: Some(Finished {
            vi: VI,
            fault,
            ..Finished::default()
        }),
        ..Effect::default()
    });
}

/// Expects `bad` to complete its receive with `errors`, whatever its buffers then hold.
fn expect_failure(bad: &mut Exchange, errors: u32, fault: u8) {
    bad.effect = Effect {
        finished: bad.effect.finished.map(|good| failed(good, errors, fault)),
        ..Effect::default()
    };
}

fn check_still_works(rig: &mut Rig) {
    for good in [rig.write(VI, 600, Some(7)), rig.send(VI, 600, &[600], None)] {
        rig.play(&good);
    }
    rig.conclude();
}

#[test]
fn whole_messages_arrive_once_whatever_is_lost_or_repeated_between_them() {
    let mut rig = unreliable_vi();
    let mut repeated = 0;
    for _ in 0..100 {
        if rig.rng.bool() {
            rig.random(VI, 1500);
        }
        let exchange = rig.random(VI, 1500);
        rig.expect(&exchange);
        for packet in &exchange.packets {
            let copies = rig.rng.usize(1..3);
            rig.deliver(&vec![packet.clone(); copies]);
            repeated += copies - 1;
        }
    }
    rig.conclude();
    assert_eq!(rig.events.count("rx_duplicate"), repeated);
}

#[test]
fn a_send_that_loses_a_packet_leaves_its_receive_for_the_next() {
    let mut rig = unreliable_vi();
    for order in [&[1, 2][..], &[0, 2], &[0, 1], &[0], &[0, 2, 1], &[1, 0, 2]] {
        let broken = rig.send(VI, 600, &[600], None);
        let (between, next) = (rig.write(VI, 8, None), rig.send(VI, 700, &[300, 400], None));
        rig.expect(&between);
        rig.expect(&next);
        let packets: Vec<_> = order.iter().map(|n| broken.packets[*n].clone()).collect();
        rig.deliver(&[packets, between.packets, next.packets].concat());
        rig.conclude();
    }
}

#[test]
fn a_send_that_is_too_long_and_then_loses_its_end_uses_no_receive() {
    let mut rig = unreliable_vi();
    let (broken, next) = (rig.send(VI, 600, &[600], None), rig.send(VI, 8, &[8], None));
    rig.expect(&next);
    rig.deliver(&[&broken.packets[..2], &next.packets].concat());
    rig.conclude();
}

#[test]
fn a_write_that_is_cut_short_gives_one_warning_until_the_next_command() {
    let mut rig = unreliable_vi();
    for warned in [true, false, false] {
        let broken = rig.write(VI, 600, Some(1));
        if warned {
            expect_warning(&mut rig, fault::RDMA_WRITE_ABORTED);
        }
        rig.deliver(&[broken.packets[0].clone(), broken.packets[2].clone()]);
        check_still_works(&mut rig);
    }
    rig.command(&Token::Inspect { vi: VI });
    let (broken, mut next) = (rig.write(VI, 600, None), rig.send(VI, 8, &[8], None));
    next.effect.finished.as_mut().unwrap().fault = fault::RDMA_WRITE_ABORTED;
    rig.deliver(&broken.packets[..2]);
    rig.play(&next);
    check_still_works(&mut rig);
}

#[test]
fn messages_that_find_no_receive_are_dropped_and_writes_among_them_are_not() {
    let mut rig = unreliable_vi();
    expect_warning(&mut rig, fault::RECEIVE_QUEUE_EMPTY);
    for length in [8, 600, 9000, 0, 600, 8] {
        let (dropped, write) = (
            rig.send(VI, length, &[length], None),
            rig.write(VI, 600, None),
        );
        rig.deliver(&dropped.packets);
        rig.play(&write);
    }
    rig.conclude();
    assert_eq!(rig.events.count("rx_no_receive"), 6);
    check_still_works(&mut rig);
}

#[test]
fn a_bad_receive_fails_alone() {
    let mut rig = unreliable_vi();
    for length in [8, 600] {
        for errors in [
            status::LENGTH_ERROR,
            status::FORMAT_ERROR,
            status::PROTECTION_ERROR,
        ] {
            let room = if errors == status::LENGTH_ERROR {
                length / 2
            } else {
                length
            };
            let mut bad = rig.send(VI, length, &[room], Some(1));
            bad.entry.as_mut().unwrap().malformed = errors == status::FORMAT_ERROR;
            if errors == status::PROTECTION_ERROR {
                rig.host.area(bad.effect.regions[0].handle).rights.clear();
            }
            expect_failure(&mut bad, errors, fault::NONE);
            rig.play(&bad);
            check_still_works(&mut rig);
        }
    }
}

#[test]
fn a_refused_write_places_nothing_and_fails_the_receive_of_its_immediate_data() {
    for immediate in [None, Some(1)] {
        let mut rig = unreliable_vi();
        let mut bad = rig.write(VI, 600, immediate);
        let (regions, before) = (
            bad.effect.regions.clone(),
            rig.host.gather(&bad.effect.regions),
        );
        bad.packets[0].reth.as_mut().unwrap().address += 4;
        expect_warning(&mut rig, fault::RDMA_WRITE_PROTECTION);
        expect_failure(&mut bad, status::RDMA_PROTECTION_ERROR, fault::NONE);
        rig.play(&bad);
        check_still_works(&mut rig);
        assert_eq!(rig.host.gather(&regions), before);
    }
}

#[test]
fn a_write_that_breaks_the_rules_gives_a_warning() {
    for warning in [fault::RDMA_WRITE_CORRUPT, fault::RDMA_TRANSPORT] {
        let mut rig = unreliable_vi();
        let mut bad = rig.write(VI, 600, None);
        match warning {
            fault::RDMA_TRANSPORT => bad.packets[1].payload.truncate(4),
            _ => bad.packets[2].payload.truncate(4),
        }
        expect_warning(&mut rig, warning);
        rig.deliver(&bad.packets);
        check_still_works(&mut rig);
    }
}

#[test]
fn a_packet_of_the_other_service_is_dropped() {
    let mut rig = unreliable_vi();
    rig.start(OTHER_VI, |_| ());
    for vi in [VI, OTHER_VI] {
        let good = rig.write(vi, 8, None);
        let mut stranger = good.packets[0].clone();
        (stranger.unreliable, stranger.operation) = (vi != VI, Operation::Send);
        rig.deliver(&[stranger]);
        rig.play(&good);
    }
    rig.conclude();
    assert_eq!(rig.events.count("rx_no_connection"), 2);
}

//! Entries that fail, here or at the peer.

use viaduct_abi::commands::reserved;
use viaduct_abi::queues::{WorkEntry, fault, limit};
use viaduct_abi::via::{control, status};
use viaduct_abi::wire::syndrome;
use viaduct_hw::bundles::{Access, Operation};

use super::rig::Rig;
use super::work::{READ, SEND, WRITE, Work};
use super::{VI, one_vi};
use crate::neighbours::{Frame, Pace, Token, psn_after};

/// Posts `bad` between two good Sends, of which only the first may complete.
#[track_caller]
fn check_fails(rig: &mut Rig, bad: Work, errors: u32) {
    rig.post(VI, SEND, &[8]);
    rig.submit(bad.clone(), false);
    rig.post(VI, SEND, &[8]);
    rig.conclude();
    rig.settle();
    assert_eq!(
        rig.failures(),
        [(bad.status(errors), fault::DESCRIPTOR)],
        "{:?}",
        bad.entry
    );
    assert_eq!(rig.finished.len(), 2);
}

/// A Read may have probed the end of its range, which moves no data.
#[track_caller]
fn check_only_the_first_send_left(rig: &Rig) {
    let probes = |frame: &Frame| {
        frame.operation == Operation::ReadRequest && frame.reth.unwrap().length == 1
    };
    assert!(rig.sent[1..].iter().all(probes), "{:?}", rig.sent);
}

#[test]
fn a_malformed_entry_fails_in_its_turn_and_nothing_is_sent_from_it_on() {
    type Flaw = fn(&mut WorkEntry);
    let (format, length) = (status::FORMAT_ERROR, status::LENGTH_ERROR);
    let cases: [(u16, &[u32], Flaw, u32); 13] = [
        (SEND, &[8], |entry| entry.malformed = true, format),
        (SEND | 0x10, &[8], |_| (), format),
        (WRITE | 0x8000, &[8], |_| (), format),
        (control::OP_RESERVED, &[8], |_| (), format),
        (
            SEND,
            &[4, 4],
            |entry| entry.segments = limit::SEGMENTS as u16 + 1,
            format,
        ),
        (SEND, &[8], |entry| entry.segments = 257, format),
        (READ, &[8], |entry| entry.inline = true, format),
        (SEND, &[17], |entry| entry.inline = true, format),
        (SEND, &[8], |entry| entry.length = 7, length),
        (WRITE, &[], |entry| entry.length = 1, length),
        (READ, &[300, 300], |entry| entry.length = 601, length),
        (SEND, &[4, 4], |entry| entry.length += 1 << 25, length),
        (SEND, &[1001], |_| (), length),
    ];
    for (control, lengths, flaw, errors) in cases {
        let mut rig = one_vi(Pace::Erratic, |setup| setup.max_transfer = 1000);
        let mut bad = rig.work(VI, control, lengths);
        flaw(&mut bad.entry);
        check_fails(&mut rig, bad, errors);
        check_only_the_first_send_left(&rig);
    }
}

#[test]
fn a_message_may_be_as_long_as_the_maximum_transfer_size() {
    let mut rig = one_vi(Pace::Brisk, |setup| setup.max_transfer = 1000);
    rig.post(VI, SEND, &[1000]);
    rig.succeed();
}

#[test]
fn a_buffer_without_the_right_fails_before_any_packet_of_its_message() {
    for (operation, right) in [
        (SEND, Access::LocalRead),
        (WRITE, Access::LocalRead),
        (READ, Access::LocalWrite),
    ] {
        for lengths in [&[600][..], &[600, 600]] {
            let mut rig = one_vi(Pace::Erratic, |_| ());
            let bad = rig.work(VI, operation, lengths);
            let rights = &mut rig.host.area(bad.segments.last().unwrap().handle).rights;
            rights.retain(|other| *other != right);
            check_fails(&mut rig, bad, status::PROTECTION_ERROR);
            check_only_the_first_send_left(&rig);
        }
    }
}

#[test]
fn a_region_that_is_cleared_in_mid_message_is_touched_no_more() {
    for operation in [SEND, READ] {
        let mut rig = one_vi(Pace::Erratic, |_| ());
        let work = rig.post(VI, operation, &[60_000]);
        rig.run_until(|rig| rig.sent.len() >= 3);
        let handle = work.segments[0].handle;
        rig.host.area(handle).rights.clear();
        rig.command(&Token::Drain);
        rig.host.area(handle).withdrawn = true;
        rig.conclude();
        let [(status, fault)] = rig.failures()[..] else {
            panic!("{:?}", rig.finished)
        };
        let status = status & !status::PARTIAL_ERROR;
        assert_eq!(
            (status, fault),
            (work.status(status::PROTECTION_ERROR), fault::DESCRIPTOR)
        );
    }
}

#[test]
fn each_fatal_nak_fails_its_entry_and_acknowledges_those_before() {
    let (descriptor, protection) = (
        status::REMOTE_DESCRIPTOR_ERROR,
        status::RDMA_PROTECTION_ERROR,
    );
    // The last figure is the packet of the entry that the peer refuses.
    for (operation, syndrome, errors, packet) in [
        (SEND, syndrome::NOT_READY, descriptor, 0),
        (SEND, syndrome::CLASS_NOT_READY | 0x1F, descriptor, 0),
        (
            WRITE | control::IMMEDIATE,
            syndrome::NOT_READY,
            descriptor,
            2,
        ),
        (SEND, syndrome::INVALID_REQUEST, descriptor, 1),
        (SEND, syndrome::OPERATIONAL_ERROR, descriptor, 0),
        (WRITE, syndrome::INVALID_REQUEST, protection, 2),
        (READ, syndrome::INVALID_REQUEST, protection, 0),
        (WRITE, syndrome::ACCESS_ERROR, protection, 0),
        (READ, syndrome::ACCESS_ERROR, protection, 0),
    ] {
        let mut rig = one_vi(Pace::Erratic, |_| ());
        rig.loses = Box::new(|frame| {
            frame
                .aeth
                .is_some_and(|aeth| aeth.syndrome == syndrome::ACK)
        });
        let psn = psn_after(rig.vi(VI).setup.send_psn, 1 + packet);
        rig.vi(VI).peer.refusal = Some((psn, syndrome));
        let bad = rig.work(VI, operation, &[600]);
        check_fails(&mut rig, bad, errors);
        assert_eq!(rig.events.count("resends"), 0);
    }
}

#[test]
fn a_read_that_ends_outside_the_peers_region_lands_no_data() {
    for lengths in [&[600][..], &[300, 300], &[40_000]] {
        let mut rig = one_vi(Pace::Erratic, |_| ());
        let bad = rig.work(VI, READ, lengths);
        let before = rig.host.gather(&bad.segments);
        rig.vi(VI).peer.region_end = bad.entry.remote_address + u64::from(bad.entry.length) - 1;
        check_fails(&mut rig, bad.clone(), status::RDMA_PROTECTION_ERROR);
        assert!(rig.host.gather(&bad.segments) == before);
    }
}

#[test]
fn a_read_response_that_does_not_fit_its_request_is_not_placed() {
    for (operation, asked, given) in [
        (READ, 100, 101),
        (READ, 100, 99),
        (READ, 600, 512),
        (READ, 600, 0),
        (READ, 300, 300),
        (SEND, 100, 100),
    ] {
        let mut rig = one_vi(Pace::Erratic, |_| ());
        rig.loses = Box::new(|_| true);
        let work = rig.post(VI, operation, &[asked]);
        let before = rig.host.gather(&work.segments);
        rig.run_until(|rig| !rig.sent.is_empty());
        rig.deliver(&Frame {
            payload: vec![0; given],
            ..Frame::new(VI, Operation::ReadResponse, rig.sent[0].psn)
        });
        rig.conclude();
        assert_eq!(
            rig.failures(),
            [(work.status(status::TRANSPORT_ERROR), fault::DESCRIPTOR)]
        );
        assert_eq!(rig.events.count("resends"), 0);
        assert_eq!(rig.host.gather(&work.segments), before);
    }
}

#[test]
fn an_entry_that_is_absent_or_unreadable_is_a_ring_fault_without_a_descriptor() {
    for unreadable in [false, true] {
        let mut rig = one_vi(Pace::Erratic, |_| ());
        rig.post(VI, SEND, &[8]);
        rig.succeed();
        if unreadable {
            let ring = rig.vi(VI).queue.handle;
            rig.host.area(ring).unreadable = true;
            rig.post(VI, SEND, &[8]);
        } else {
            let beyond = rig.vi(VI).queue.producer.wrapping_add(1000);
            rig.ring(rig.doorbell(VI).with("producer", beyond));
        }
        rig.settle();
        assert_eq!(rig.failures(), [(0, fault::RING)]);
        assert_eq!(rig.sent.len(), 1);
    }
}

#[test]
fn a_bad_raw_entry_fails_alone() {
    const RAW: u16 = reserved::RAW_VI;
    let mut rig = Rig::new(Pace::Erratic);
    rig.start(RAW, |_| ());
    let refused = rig.work(RAW, SEND, &[60]);
    rig.host.area(refused.segments[0].handle).rights.clear();
    let cases = [
        (refused, status::PROTECTION_ERROR),
        (rig.work(RAW, WRITE, &[60]), status::FORMAT_ERROR),
        (
            rig.work(RAW, SEND, &[16]).inline(&mut rig.host),
            status::FORMAT_ERROR,
        ),
        (
            rig.work(RAW, SEND, &[limit::RAW_SEND_BYTES + 1]),
            status::LENGTH_ERROR,
        ),
    ];
    let mut expected = Vec::new();
    for (bad, errors) in cases {
        for _ in 0..2 {
            rig.submit(bad.clone(), false);
            expected.push((bad.status(errors), fault::NONE));
        }
        rig.post(RAW, SEND, &[60]);
    }
    rig.conclude();
    assert_eq!(rig.failures(), expected);
    assert_eq!((rig.sent.len(), rig.finished.len()), (4, 12));
}

//! Requests that fail, with their NAKs and completions.

use viaduct_abi::commands::reserved;
use viaduct_abi::queues::{WorkEntry, fault, limit};
use viaduct_abi::via::{control, status};
use viaduct_abi::wire::syndrome::{self, ACCESS_ERROR, INVALID_REQUEST, OPERATIONAL_ERROR};
use viaduct_hw::bundles::{Access, Operation};

use super::exchange::Exchange;
use super::rig::Rig;
use super::{OTHER_VI, VI, one_vi};
use crate::neighbours::{Finished, Frame, Pace, Token};

/// How a VI's failure shows on the host.
#[derive(Clone, Copy)]
enum Failure {
    /// The receive completes with these errors.
    Descriptor(u32),
    Fault(u8),
}

/// Plays `bad`, which must be refused at its packet `offender`. Of its buffers, only the first
/// `touched` bytes may change. The VI must then ignore good messages, and another VI must not.
#[track_caller]
fn check(
    rig: &mut Rig,
    mut bad: Exchange,
    (offender, touched): (usize, usize),
    syndrome: u8,
    failure: Failure,
) {
    let msn = rig.vi(VI).msn - 1;
    bad.replies = vec![Frame::acknowledge(
        VI,
        bad.packets[offender].psn,
        syndrome,
        msn,
    )];
    let effect = &mut bad.effect;
    effect.finished = Some(match failure {
        Failure::Descriptor(errors) => failed(effect.finished.unwrap(), errors, fault::DESCRIPTOR),
        Failure::Fault(fault) => Finished {
            vi: VI,
            fault,
            ..Finished::default()
        },
    });
    effect.contents.truncate(touched);
    effect
        .contents
        .extend(&rig.host.gather(&effect.regions)[touched..]);
    rig.play(&bad);
    rig.deliver(&bad.packets);
    for ignored in [
        rig.write(VI, 8, None),
        rig.read(VI, 8),
        rig.send(VI, 8, &[8], None),
    ] {
        rig.deliver(&ignored.packets);
    }
    rig.start(OTHER_VI, |_| ());
    let good = rig.send(OTHER_VI, 300, &[300], None);
    rig.play(&good);
    rig.conclude();
    assert_eq!(rig.host.gather(&bad.effect.regions), bad.effect.contents);
}

pub fn failed(good: Finished, errors: u32, fault: u8) -> Finished {
    Finished {
        status: good.status & !status::IMMEDIATE | errors,
        length: 0,
        immediate: 0,
        fault,
        ..good
    }
}

/// A VI that has had one good message.
fn working_vi() -> Rig {
    let mut rig = one_vi(Pace::Erratic, |_| ());
    let send = rig.send(VI, 8, &[8], None);
    rig.play(&send);
    rig
}

#[test]
fn an_empty_queue_refuses_a_send_at_its_first_packet_and_a_write_at_its_last() {
    for writes in [false, true] {
        let mut rig = working_vi();
        let (mut bad, place) = match writes {
            false => (rig.send(VI, 600, &[600], None), (0, 0)),
            true => (rig.write(VI, 600, Some(1)), (2, 512)),
        };
        bad.entry = None;
        check(
            &mut rig,
            bad,
            place,
            syndrome::NOT_READY,
            Failure::Fault(fault::RECEIVE_QUEUE_EMPTY),
        );
    }
}

#[test]
fn an_unreadable_ring_is_an_operational_error() {
    let mut rig = working_vi();
    rig.conclude();
    let ring = rig.vi(VI).queue.handle;
    rig.host.area(ring).unreadable = true;
    let bad = rig.send(VI, 8, &[8], None);
    check(
        &mut rig,
        bad,
        (0, 0),
        OPERATIONAL_ERROR,
        Failure::Fault(fault::RING),
    );
}

#[test]
fn a_malformed_receive_completes_with_a_format_error() {
    let flaws: [fn(&mut WorkEntry); 4] = [
        |entry| entry.malformed = true,
        |entry| entry.segments = limit::SEGMENTS as u16 + 1,
        |entry| entry.segments = 257,
        |entry| entry.control = control::OP_RDMA_WRITE,
    ];
    for flaw in flaws {
        let mut rig = working_vi();
        let mut bad = rig.send(VI, 8, &[8], Some(1));
        flaw(bad.entry.as_mut().unwrap());
        check(
            &mut rig,
            bad,
            (0, 0),
            OPERATIONAL_ERROR,
            Failure::Descriptor(status::FORMAT_ERROR),
        );
    }
}

#[test]
fn a_receive_without_the_right_completes_with_a_protection_error() {
    // A segment, or else the descriptor.
    for (lengths, segment, place) in [
        (&[600][..], Some(0), (0, 0)),
        (&[300, 300], Some(1), (1, 300)),
        (&[300, 300], None, (0, 0)),
    ] {
        let mut rig = working_vi();
        let bad = rig.send(VI, 600, lengths, None);
        match segment {
            Some(index) => rig
                .host
                .area(bad.effect.regions[index].handle)
                .rights
                .retain(|right| *right != Access::LocalWrite),
            None => rig
                .host
                .area(bad.entry.unwrap().descriptor_handle)
                .rights
                .clear(),
        }
        check(
            &mut rig,
            bad,
            place,
            OPERATIONAL_ERROR,
            Failure::Descriptor(status::PROTECTION_ERROR),
        );
    }
}

#[test]
fn a_send_longer_than_its_receive_completes_with_a_length_error() {
    for (length, lengths, place) in [
        (1, &[][..], (0, 0)),
        (9, &[8], (0, 0)),
        (513, &[512], (2, 512)),
        (600, &[200, 56, 0], (1, 256)),
    ] {
        let mut rig = working_vi();
        let bad = rig.send(VI, length, lengths, None);
        check(
            &mut rig,
            bad,
            place,
            INVALID_REQUEST,
            Failure::Descriptor(status::LENGTH_ERROR),
        );
    }
}

#[test]
fn a_read_or_write_is_refused_whole_if_its_vi_its_region_its_key_or_its_range_forbids_it() {
    for reads in [false, true] {
        for flaw in 0..5 {
            let mut rig = one_vi(Pace::Erratic, |setup| {
                (setup.remote_read, setup.remote_write) = (flaw != 0 || !reads, flaw != 0 || reads);
            });
            let (mut bad, right, fault) = match reads {
                true => (
                    rig.read(VI, 600),
                    Access::RemoteRead,
                    fault::RDMA_READ_PROTECTION,
                ),
                false => (
                    rig.write(VI, 600, None),
                    Access::RemoteWrite,
                    fault::RDMA_WRITE_PROTECTION,
                ),
            };
            let reth = bad.packets[0].reth.as_mut().unwrap();
            match flaw {
                1 => rig
                    .host
                    .area(reth.handle)
                    .rights
                    .retain(|other| *other != right),
                2 => reth.handle ^= 1 << 16,
                3 => reth.address += 4,
                4 => reth.address -= 1,
                _ => (),
            }
            check(&mut rig, bad, (0, 0), ACCESS_ERROR, Failure::Fault(fault));
        }
    }
}

#[test]
fn a_packet_whose_opcode_or_length_cannot_be_is_an_invalid_request() {
    type Flaw = fn(&mut Frame);
    fn resize(packet: &mut Frame, length: u32) {
        packet.reth.as_mut().unwrap().length = length;
    }
    let (other, rdma, corrupt) = (
        fault::INVALID_REQUEST,
        fault::RDMA_TRANSPORT,
        fault::RDMA_WRITE_CORRUPT,
    );
    // The packet of a Write of three that is changed, and the one that shows the fault.
    let cases: [(usize, Flaw, usize, u8); 13] = [
        (0, |packet| packet.first = false, 0, rdma),
        (
            0,
            |packet| packet.operation = Operation::Unsupported,
            0,
            other,
        ),
        (0, |packet| packet.payload.truncate(252), 0, rdma),
        (0, |packet| resize(packet, 255), 0, corrupt),
        (0, |packet| resize(packet, 599), 2, corrupt),
        (1, |packet| packet.first = true, 1, rdma),
        (1, |packet| packet.operation = Operation::Send, 1, other),
        (1, |packet| packet.payload.push(0), 1, rdma),
        (
            1,
            |packet| *packet = Frame::new(VI, Operation::ReadRequest, packet.psn),
            1,
            rdma,
        ),
        (2, |packet| packet.first = true, 2, rdma),
        (2, |packet| packet.payload.clear(), 2, rdma),
        (2, |packet| packet.payload.resize(257, 0), 2, rdma),
        (2, |packet| packet.payload.push(0), 2, corrupt),
    ];
    for (changed, flaw, offender, fault) in cases {
        let mut rig = working_vi();
        let mut bad = rig.write(VI, 600, None);
        flaw(&mut bad.packets[changed]);
        check(
            &mut rig,
            bad,
            (offender, 256 * offender),
            INVALID_REQUEST,
            Failure::Fault(fault),
        );
    }
}

#[test]
fn a_write_that_ends_early_or_a_read_beyond_the_protocols_limit_is_an_invalid_request() {
    for reads in [false, true] {
        let mut rig = working_vi();
        let (mut bad, length, place, fault) = match reads {
            true => (
                rig.read(VI, 8),
                (1 << 31) + 1,
                (0, 0),
                fault::RDMA_TRANSPORT,
            ),
            false => (
                rig.write(VI, 600, Some(1)),
                601,
                (2, 600),
                fault::RDMA_WRITE_CORRUPT,
            ),
        };
        bad.packets[0].reth.as_mut().unwrap().length = length;
        check(&mut rig, bad, place, INVALID_REQUEST, Failure::Fault(fault));
    }
}

#[test]
fn a_read_whose_region_goes_away_ends_in_a_nak_for_the_next_response() {
    let mut rig = one_vi(Pace::Brisk, |_| ());
    let mut read = rig.read(VI, 20 * 256);
    let (handle, responses) = (read.effect.regions[0].handle, read.replies.clone());
    read.effect.finished = Some(Finished {
        vi: VI,
        fault: fault::RDMA_READ_PROTECTION,
        ..Finished::default()
    });
    rig.play(&read);
    rig.run_until(|rig| rig.vi(VI).replies.len() < 18);
    rig.host.area(handle).rights.clear();

    // Responses that have passed the TPT may still go, so the NAK has one of the next few PSNs.
    rig.transmit.held = true;
    rig.run(100);
    let frames = rig.transmit.len();
    let replies = &mut rig.vi(VI).replies;
    replies.truncate(frames - 1);
    replies.push_back(Frame::acknowledge(
        VI,
        responses[3 + frames - 1].psn,
        ACCESS_ERROR,
        1,
    ));
    rig.transmit.held = false;
    rig.command(&Token::Drain);
    rig.conclude();
}

#[test]
fn a_read_that_comes_again_after_its_right_has_gone_is_refused_and_is_no_fault() {
    for region_gone in [false, true] {
        let mut rig = working_vi();
        let read = rig.read(VI, 600);
        rig.play(&read);
        rig.conclude();
        let mut setup = rig.vi(VI).setup;
        setup.remote_read = region_gone;
        rig.command(&Token::Update { vi: VI, setup });
        rig.host.area(read.effect.regions[0].handle).rights.clear();

        let nak = Frame::acknowledge(VI, read.packets[0].psn, ACCESS_ERROR, 2);
        rig.vi(VI).replies.push_back(nak);
        rig.deliver(&read.packets);
        let good = rig.send(VI, 8, &[8], None);
        rig.play(&good);
        rig.conclude();
    }
}

#[test]
fn an_update_takes_away_the_right_to_write_or_changes_the_tag() {
    for new_tag in [false, true] {
        let mut rig = working_vi();
        rig.conclude();
        let mut setup = rig.vi(VI).setup;
        setup.remote_write = new_tag;
        setup.tag += u16::from(new_tag);
        rig.command(&Token::Update { vi: VI, setup });
        let bad = rig.write(VI, 600, None);
        let failure = Failure::Fault(fault::RDMA_WRITE_PROTECTION);
        check(&mut rig, bad, (0, 0), ACCESS_ERROR, failure);
    }
}

#[test]
fn a_bad_raw_receive_fails_alone() {
    const RAW: u16 = reserved::RAW_VI;
    let mut rig = Rig::new(Pace::Erratic);
    rig.start(RAW, |_| ());
    for errors in [
        status::LENGTH_ERROR,
        status::FORMAT_ERROR,
        status::PROTECTION_ERROR,
    ] {
        let room = if errors == status::LENGTH_ERROR {
            99
        } else {
            100
        };
        let mut bad = rig.send(RAW, 100, &[room], None);
        bad.entry.as_mut().unwrap().malformed = errors == status::FORMAT_ERROR;
        if errors == status::PROTECTION_ERROR {
            rig.host.area(bad.effect.regions[0].handle).rights.clear();
        }
        bad.effect.contents = rig.host.gather(&bad.effect.regions);
        bad.effect.finished = bad
            .effect
            .finished
            .map(|good| failed(good, errors, fault::NONE));
        rig.play(&bad);
        let good = rig.send(RAW, 100, &[100], None);
        rig.play(&good);
    }
    rig.conclude();
}

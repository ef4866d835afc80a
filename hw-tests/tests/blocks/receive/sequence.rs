//! Duplicates, gaps and strangers.

use viaduct_abi::wire::syndrome;
use viaduct_hw::bundles::Operation;
use viaduct_hw_tests::rng;

use super::rig::Rig;
use super::{VI, one_vi};
use crate::neighbours::{Frame, Pace, psn_after};

fn expect_reply(rig: &mut Rig, psn: u32, syndrome: u8, msn: u32) {
    let reply = Frame::acknowledge(VI, psn, syndrome, msn);
    rig.vi(VI).replies.push_back(reply);
}

/// The same packet with another payload, which shows if it is placed.
fn spoiled(packet: &Frame) -> Frame {
    Frame {
        payload: packet.payload.iter().map(|byte| !byte).collect(),
        ..packet.clone()
    }
}

#[test]
fn a_duplicate_is_acknowledged_up_to_the_latest_packet_and_not_carried_out() {
    let (mut rig, mut rng) = (one_vi(Pace::Erratic, |_| ()), rng());
    let (mut history, mut msn) = (Vec::new(), 0);
    for round in 0..20 {
        let (length, immediate) = (rng.u32(..900), rng.bool().then_some(round));
        let mut exchange = match rng.bool() {
            true => rig.send(VI, length, &[100, 800], immediate),
            false => rig.write(VI, length, immediate),
        };
        exchange.replies.clear();
        rig.expect(&exchange);
        for packet in exchange.packets {
            let psn = packet.psn;
            if packet.last {
                msn += 1;
                expect_reply(&mut rig, psn, syndrome::ACK, msn);
            }
            history.push(spoiled(&packet));
            rig.deliver(&[packet, history[rng.usize(..history.len())].clone()]);
            expect_reply(&mut rig, psn, syndrome::ACK, msn);
        }
    }
    rig.conclude();
    assert_eq!(rig.events.count("rx_duplicate"), history.len());
}

#[test]
fn a_duplicate_read_reads_again_from_where_it_asks_even_in_mid_message() {
    let mut rig = one_vi(Pace::Erratic, |_| ());
    let read = rig.read(VI, 1000);
    rig.play(&read);
    rig.conclude();
    let region = read.effect.regions[0];
    rig.host.bytes(region.handle).reverse();
    let repeats = [0, 1, 3].map(|received| {
        let mut request = read.packets[0].clone();
        request.psn = psn_after(request.psn, received);
        let reth = request.reth.as_mut().unwrap();
        reth.address += 256 * received as u64;
        reth.length -= 256 * received as u32;
        let tail = rig.host.bytes(region.handle)[256 * received as usize..].to_vec();
        let responses = rig.responses(&request, tail);
        rig.vi(VI).replies.extend(responses);
        request
    });

    let send = rig.send(VI, 600, &[600], None);
    rig.expect(&send);
    rig.deliver(&send.packets[..1]);
    rig.deliver(&repeats);
    rig.deliver(&send.packets[1..]);
    rig.conclude();
    assert_eq!(rig.events.count("rx_duplicate"), 3);
}

#[test]
fn each_packet_beyond_a_gap_gets_a_nak_and_the_resend_fills_it() {
    let mut rig = one_vi(Pace::Erratic, |_| ());
    let mut discarded = 0;
    for lost in 0..6 {
        let msn = rig.vi(VI).msn;
        let exchanges = [
            rig.send(VI, 600, &[600], None),
            rig.read(VI, 600),
            rig.write(VI, 300, Some(1)),
            rig.send(VI, 1, &[1], None),
        ];
        exchanges.iter().for_each(|exchange| rig.expect(exchange));
        let packets: Vec<_> = exchanges.into_iter().flat_map(|it| it.packets).collect();
        let (arrived, rest) = packets.split_at(lost);
        let finished = arrived.iter().filter(|packet| packet.last).count() as u32;
        let nak = Frame::acknowledge(VI, rest[0].psn, syndrome::SEQUENCE_ERROR, msn + finished);
        // The Send has one reply, and the Read three.
        let place = [0, 1, 4][finished as usize];
        for _ in &rest[1..] {
            rig.vi(VI).replies.insert(place, nak.clone());
        }

        rig.deliver(arrived);
        rig.deliver(&rest[1..].iter().map(spoiled).collect::<Vec<_>>());
        rig.deliver(rest);
        rig.conclude();
        discarded += rest.len() - 1;
    }
    assert_eq!(rig.events.count("rx_out_of_order"), discarded);
}

#[test]
fn half_of_all_psns_are_ahead_and_the_others_are_duplicates() {
    let mut rig = one_vi(Pace::Brisk, |_| ());
    let expected = rig.vi(VI).psn;
    let leading = |lead| Frame::new(VI, Operation::Send, psn_after(expected, lead));
    rig.deliver(&[leading((1 << 23) - 1), leading(1 << 23), leading(1)]);
    expect_reply(&mut rig, expected, syndrome::SEQUENCE_ERROR, 0);
    expect_reply(&mut rig, psn_after(expected, -1), syndrome::ACK, 0);
    expect_reply(&mut rig, expected, syndrome::SEQUENCE_ERROR, 0);
    rig.conclude();
}

#[test]
fn a_packet_from_another_address_is_dropped_in_silence() {
    let mut rig = one_vi(Pace::Erratic, |_| ());
    let send = rig.send(VI, 600, &[600], None);
    rig.expect(&send);
    for (packet, bit) in send.packets.iter().zip([0, 16, 31]) {
        let stranger = rig.vi(VI).setup.peer_ip ^ 1 << bit;
        for lead in [-1, 0, 1] {
            let mut forged = spoiled(packet);
            forged.psn = psn_after(packet.psn, lead);
            rig.engine.deliver(&forged, stranger);
        }
        rig.deliver(std::slice::from_ref(packet));
    }
    rig.conclude();
    assert_eq!(rig.events.count("rx_no_connection"), 9);
}

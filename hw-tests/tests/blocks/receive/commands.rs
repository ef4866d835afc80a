//! Tokens.

use viaduct_abi::commands::{ViSnapshot, reserved};
use viaduct_abi::wire::syndrome;
use viaduct_hw_tests::rng;

use super::rig::Rig;
use super::{OTHER_VI, VI, one_vi};
use crate::neighbours::{Frame, Pace, Token, snapshot};

#[test]
fn a_token_comes_out_only_after_earlier_acks_responses_and_completions() {
    for output in 0..3 {
        let mut rig = one_vi(Pace::Brisk, |_| ());
        let hold = |rig: &mut Rig, held: bool| match output {
            0 => rig.acknowledgements.set_stall(f64::from(held)),
            1 => rig.engine.completions.set_stall(f64::from(held)),
            _ => rig.transmit.held = held,
        };
        hold(&mut rig, true);
        let exchange = match output {
            2 => rig.read(VI, 600),
            _ => rig.send(VI, 8, &[8], None),
        };
        rig.play(&exchange);
        rig.run_until(|rig| rig.engine.incoming.is_empty());
        let before = rig.events.count("drained");
        rig.launch(&Token::Drain);
        rig.run(200);
        assert_eq!(rig.events.count("drained"), before);
        hold(&mut rig, false);
        rig.conclude();
        assert_eq!(rig.events.count("drained"), before + 1);
    }
}

#[test]
fn a_vi_that_stops_amid_traffic_falls_silent_and_can_start_afresh() {
    let (mut rig, mut rng) = (one_vi(Pace::Erratic, |_| ()), rng());
    rig.start(OTHER_VI, |_| ());
    for _ in 0..30 {
        for vi in [VI, OTHER_VI, VI, VI, OTHER_VI, VI] {
            let exchange = rig.random(vi, 2500);
            rig.play(&exchange);
        }
        rig.run(rng.u64(..30));
        if rng.u8(..4) == 0 {
            rig.command(&Token::Drain);
        }
        rig.stop(VI);
        let late = rig.random(VI, 600);
        rig.deliver(&late.packets);
        // The new connection has another peer, so it drops what is left of the old one.
        rig.start(VI, |setup| setup.log_mtu = rng.u8(8..=9));
    }
    let send = rig.send(VI, 600, &[600], None);
    rig.play(&send);
    rig.conclude();
    assert!(rig.events.count("rx_no_connection") >= 30);
}

#[test]
fn a_raw_queue_that_stops_while_it_drops_frames_starts_at_its_new_index() {
    const RAW: u16 = reserved::RAW_VI;
    let mut rig = Rig::new(Pace::Erratic);
    for wait in 0..12 {
        rig.start(RAW, |_| ());
        let [kept, dropped] = [(); 2].map(|()| rig.send(RAW, 60, &[60], None));
        rig.play(&kept);
        rig.conclude();
        rig.deliver(&dropped.packets);
        rig.run_until(|rig| rig.engine.incoming.is_empty());
        rig.run(4 * wait);
        rig.stop(RAW);
    }
    assert_eq!(rig.events.count("rx_no_receive"), 12);
}

#[test]
fn a_token_finds_how_far_its_vi_has_come() {
    let mut rig = one_vi(Pace::Erratic, |_| ());
    let (send, write) = (rig.send(VI, 600, &[600], None), rig.write(VI, 600, None));
    rig.play(&send);
    let missing = write.packets[1].psn;
    let nak = Frame::acknowledge(VI, missing, syndrome::SEQUENCE_ERROR, 1);
    rig.vi(VI).replies.push_back(nak);
    rig.deliver(&[write.packets[0].clone(), write.packets[2].clone()]);
    rig.conclude();
    let expected = ViSnapshot {
        received: rig.vi(VI).setup.receive_index.wrapping_add(1),
        receive_psn: missing,
        receiving: true,
        in_message: true,
        in_write: true,
        gap: true,
        ..ViSnapshot::default()
    };
    for token in [Token::Inspect { vi: VI }, Token::Stop { vi: VI }] {
        rig.command(&token);
        assert_eq!(snapshot(&rig.bench), expected);
    }
    rig.command(&Token::Inspect { vi: VI });
    assert!(!snapshot(&rig.bench).receiving);
}

/// The VI's next connection starts from that PSN, and a peer takes it for an ACK.
#[test]
fn the_psn_that_a_token_finds_keeps_up_with_reads() {
    let mut rig = one_vi(Pace::Erratic, |_| ());
    for _ in 0..3 {
        let read = rig.read(VI, 600);
        rig.play(&read);
        rig.conclude();
        rig.command(&Token::Inspect { vi: VI });
        assert_eq!(snapshot(&rig.bench).receive_psn, read.packets[0].psn);
    }
}

//! The send window.

use viaduct_abi::wire::syndrome;
use viaduct_hw::bundles::tuning;

use super::rig::Rig;
use super::work::WRITE;
use super::{VI, one_vi};
use crate::neighbours::{Frame, Pace, Token, snapshot};

pub fn window_kib(rig: &mut Rig) -> u8 {
    rig.command(&Token::Inspect { vi: VI });
    snapshot(&rig.bench).window_kib
}

#[test]
fn each_resend_halves_the_window_down_to_its_least_and_acks_regrow_it() {
    let mut rig = one_vi(Pace::Brisk, |setup| setup.log_mtu = 12);
    rig.loses = Box::new(|_| true);
    rig.post(VI, WRITE, &[2 * tuning::WINDOW_BYTES]);
    for kib in [64, 32, 16, 16] {
        rig.run_through_timeouts(|rig| !rig.sent.is_empty());
        rig.settle();
        assert_eq!(
            (rig.sent.len() * 4, window_kib(&mut rig)),
            (kib.into(), kib)
        );
        rig.sent.clear();
    }

    rig.loses = Box::new(|_| false);
    rig.succeed();
    assert_eq!(window_kib(&mut rig), 16 + 128 / 8);
    for _ in 0..6 {
        rig.post(VI, WRITE, &[2 * tuning::WINDOW_BYTES]);
    }
    rig.succeed();
    assert_eq!(window_kib(&mut rig), 64);
}

#[test]
fn a_nak_that_comes_twice_halves_the_window_once() {
    let mut rig = one_vi(Pace::Brisk, |setup| setup.log_mtu = 12);
    rig.loses = Box::new(|_| true);
    rig.post(VI, WRITE, &[tuning::WINDOW_BYTES]);
    rig.settle();
    let nak = Frame::acknowledge(VI, rig.sent[1].psn, syndrome::SEQUENCE_ERROR, 0);
    for _ in 0..2 {
        rig.deliver(&nak);
        rig.settle();
    }
    assert_eq!(window_kib(&mut rig), 32);
}

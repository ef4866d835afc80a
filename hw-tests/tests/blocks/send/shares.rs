//! What each function gets of a busy link.

use super::link::{Link, vi_of};
use super::work::SEND;

const LONG: u32 = 64 * 1024;

#[test]
fn short_messages_on_64_vis_get_their_minimum_beside_long_ones() {
    let mut link = Link::new();
    link.minimums = [0.0, 0.1, 0.3, 0.2, 0.1, 0.1, 0.1, 0.05, 0.05];
    link.load(1, 64, 2, &[256]);
    // On several VIs, long messages have their entries dropped and fetched again.
    link.load(2, 3, 8, &[LONG]);
    (3..9).for_each(|function| link.load(function, 1, 2, &[LONG]));
    link.saturate();
    let shares = link.shares(20_000);
    for (share, minimum) in shares.iter().zip(link.minimums) {
        assert!(*share >= minimum - 0.01, "{shares:?}");
    }
}

#[test]
fn one_function_alone_fills_the_link() {
    let mut link = Link::new();
    link.minimums = [0.1; 9];
    link.load(8, 1, 4, &[LONG]);
    link.saturate();
    let shares = link.shares(8000);
    assert!(shares[8] > 0.98, "{shares:?}");
}

/// With no minimums nobody is held, so the path does this by itself.
#[test]
fn an_idle_functions_message_passes_seven_that_saturate_the_link() {
    let mut link = Link::new();
    (2..9).for_each(|function| link.load(function, 2, 2, &[LONG]));
    let vi = vi_of(1, 0);
    link.rig.start(vi, |_| ());
    link.saturate();
    for round in 0..12 {
        link.shares(800 + 7 * round);
        let work = link.rig.work(vi, SEND, &[8]).inline(&mut link.rig.host);
        link.rig.submit(work, true);
        let before = link.rig.sent.len();
        while link.rig.sent[before..].iter().all(|frame| frame.vi != vi) {
            link.tick();
            // One may leave while the doorbell is on its way, and the next is then under way.
            assert!(link.rig.sent.len() <= before + 3, "in round {round}");
        }
    }
}

#[test]
fn lists_of_segments_leave_the_others_half_of_the_time() {
    let mut link = Link::new();
    link.minimums[..4].fill(0.25);
    link.load(1, 16, 8, &[256]);
    (2..4).for_each(|function| link.load(function, 1, 8, &[2000, 2000]));
    link.saturate();
    let shares = link.shares(10_000);
    // A visit in each round would give function 1 a twentieth.
    assert!(shares[1] > 0.2, "{shares:?}");
    assert!(shares[2] > 0.05 && shares[3] > 0.05, "{shares:?}");
}

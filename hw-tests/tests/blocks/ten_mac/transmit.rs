//! Frames to the XGMII.

use std::collections::BTreeSet;

use viaduct_hw_tests::rng;

use super::rigs::{Listener, Sender};
use super::wire::{self, IDLE, Sent};

fn contents(sent: Vec<Sent>) -> Vec<Option<Vec<u8>>> {
    sent.into_iter().map(|it| it.frame).collect()
}

/// Sends frames of these lengths back to back. Each must start where it would with gaps of exactly
/// 12 bytes, or up to three bytes sooner: that is the deficit, and its limit.
fn send_at_line_rate(lengths: impl IntoIterator<Item = usize>) -> Vec<Sent> {
    let (mut sender, mut rng) = (Sender::new(), rng());
    let frames = lengths.into_iter().map(|it| wire::frame(&mut rng, it));
    let frames: Vec<_> = frames.collect();
    frames.iter().for_each(|frame| sender.send(frame, false));
    let sent = sender.finish();

    assert_eq!(sent.len(), frames.len());
    let mut due = sent[0].start;
    for (sent, frame) in sent.iter().zip(&frames) {
        let frame = wire::padded(frame);
        assert_eq!(sent.frame.as_ref(), Some(&frame));
        assert_eq!(sent.start, due - due % 4);
        due += 8 + frame.len() + 4 + 12;
    }
    sent
}

#[test]
fn the_shortest_frames_take_ten_and_a_half_cycles_each() {
    let sent = send_at_line_rate([60; 1001]);
    assert_eq!(sent[1000].start / 8 - sent[0].start / 8, 10_500);
}

#[test]
fn frames_of_any_one_length_keep_the_line_rate() {
    for length in (61..=72).chain([127, 128, 129, 1514, 4174]) {
        send_at_line_rate([length; 17]);
    }
}

#[test]
fn a_mix_of_lengths_keeps_the_line_rate_in_both_lanes() {
    let mut rng = rng();
    let sent = send_at_line_rate((0..2000).map(|_| rng.usize(1..200)));
    let case = |sent: &Sent| (sent.start % 8, (sent.end - sent.start) % 8);
    assert_eq!(sent.iter().map(case).collect::<BTreeSet<_>>().len(), 2 * 8);
}

#[test]
fn short_frames_are_padded_with_zeros() {
    send_at_line_rate(1..=60);
}

#[test]
fn pauses_between_frames_never_make_a_gap_too_short() {
    let (mut sender, mut rng) = (Sender::new(), rng());
    let mut frames = Vec::new();
    for _ in 0..2000 {
        let length = rng.usize(58..70);
        let frame = wire::frame(&mut rng, length);
        sender.send(&frame, false);
        frames.push(Some(wire::padded(&frame)));
        sender.run(rng.usize(6..18));
    }
    let sent = sender.finish();

    let mut deficit = 0;
    for pair in sent.windows(2) {
        deficit = (deficit + 12_usize).saturating_sub(pair[1].start - pair[0].end);
        assert!(deficit <= 3, "the deficit at {}", pair[1].start);
    }
    assert_eq!(contents(sent), frames);
}

#[test]
fn a_frame_marked_bad_has_an_error_character_and_harms_no_other() {
    let (mut sender, mut rng) = (Sender::new(), rng());
    let mut expected = Vec::new();
    for _ in 0..500 {
        let (length, bad) = (rng.usize(40..140), rng.bool());
        let frame = wire::frame(&mut rng, length);
        sender.send(&frame, bad);
        expected.push((!bad).then(|| wire::padded(&frame)));
    }
    assert_eq!(contents(sender.finish()), expected);
}

#[test]
fn a_beat_may_come_eight_cycles_after_the_last_and_a_later_one_spoils_the_frame() {
    let mut rng = rng();
    for length in [65, 128, 129, 300] {
        for interval in 1..24 {
            let mut sender = Sender::new();
            let (slow, next) = (wire::frame(&mut rng, length), wire::frame(&mut rng, 100));
            let mut beats = sender.beats(&slow, false).into_iter();
            sender.sink.push(beats.next().unwrap());
            sender.run(interval);
            beats.for_each(|beat| sender.sink.push(beat));
            sender.send(&next, false);
            let expected = [(interval <= 8).then_some(slow), Some(next)];
            assert_eq!(contents(sender.finish()), expected, "{interval} cycles");
        }
    }
}

#[test]
fn a_reset_in_a_frame_leaves_idles_and_then_whole_frames() {
    let mut rng = rng();
    for cycles in 0..40 {
        let mut sender = Sender::new();
        (0..3).for_each(|_| sender.send(&wire::frame(&mut rng, 100), false));
        sender.run(cycles);
        sender.bench.reset();
        sender.wire.clear();
        sender.run(3);
        assert_eq!(sender.wire, [IDLE; 24]);

        let frame = wire::frame(&mut rng, 30);
        sender.send(&frame, false);
        assert_eq!(contents(sender.finish()), [Some(wire::padded(&frame))]);
    }
}

#[test]
fn the_receiver_takes_what_the_transmitter_sends() {
    let (mut sender, mut listener, mut rng) = (Sender::new(), Listener::new(), rng());
    let mut expected = Vec::new();
    for _ in 0..500 {
        let (length, bad) = (rng.usize(14..300), rng.u8(..8) == 0);
        let frame = wire::frame(&mut rng, length);
        sender.send(&frame, bad);
        expected.push((!bad).then(|| wire::padded(&frame)));
    }
    sender.finish();
    listener.wire.extend(sender.wire);
    assert_eq!(listener.finish(), expected);
}

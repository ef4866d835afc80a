//! Frames while the link is up.

use super::rig::{CMAC, Frame, RATIOS, Rig, offer};

/// The time that a frame takes at 100 Gb/s, with its FCS, preamble and gap, in picoseconds.
fn wire_time(length: usize) -> u64 {
    80 * (length as u64 + 24)
}

#[test]
fn frames_pass_both_ways_at_any_ratio_of_clocks() {
    for periods in RATIOS {
        let mut rig = Rig::new(periods);
        rig.from_core.set_stall(0.3);
        rig.from_mac.set_stall(0.5);
        rig.to_mac.monitor.set_stall(0.3);
        let (mut sent, mut received) = (Vec::new(), Vec::new());
        for _ in 0..100 {
            let length = rig.some_length();
            sent.push(rig.send(length).padded());
            received.push(rig.receive(length.max(60)));
        }
        rig.settle();
        assert_eq!(rig.to_mac.take(), sent, "{periods:?}");
        assert_eq!(rig.to_core.take(), received, "{periods:?}");
        assert_eq!(rig.lost, 0);
    }
}

#[test]
fn only_a_frame_of_less_than_60_bytes_is_padded_and_with_zeros() {
    let mut rig = Rig::new(CMAC);
    let sent: Vec<_> = (1..=130).map(|length| rig.send(length).padded()).collect();
    rig.settle();
    assert_eq!(rig.to_mac.take(), sent);
}

#[test]
fn a_bad_frame_is_kept_from_the_mac_and_reaches_the_core_marked() {
    let mut rig = Rig::new(CMAC);
    let mut frames = [64, 200, 300, 64, 64, 100].map(|length| Frame::random(&mut rig.rng, length));
    (frames[1].bad, frames[3].bad) = (true, true);
    for frame in &frames {
        offer(&rig.from_core, frame, &mut rig.rng);
        offer(&rig.from_mac, frame, &mut rig.rng);
    }
    rig.settle();
    assert_eq!(rig.to_core.take(), frames);
    let good: Vec<_> = frames.into_iter().filter(|frame| !frame.bad).collect();
    assert_eq!(rig.to_mac.take(), good);
}

#[test]
fn a_mac_that_takes_beats_at_100_gbps_never_waits() {
    for length in [60, 76, 129, 1514, 4224] {
        let beat_time = wire_time(length) / length.div_ceil(64) as u64;
        let mut rig = Rig::new([beat_time, CMAC[1]]);
        for _ in 0..(100_000 / length).min(300) {
            rig.send(length);
        }
        rig.settle();
        // The first frames build the backlog that evens out the crossing.
        let cycles = rig.to_mac.monitor.cycles();
        let cycles = &cycles[cycles.len() / 4..];
        let span = cycles[cycles.len() - 1] - cycles[0] + 1;
        assert_eq!(span, cycles.len() as u64, "frames of {length} bytes");
    }
}

#[test]
fn no_frame_is_lost_at_100_gbps_unless_it_has_65_to_75_bytes() {
    for length in [60_usize, 64, 65, 76, 129, 193, 4224] {
        let beats = length.div_ceil(64);
        let mut rig = Rig::new([CMAC[0], wire_time(length) / beats as u64]);
        let sent: Vec<_> = (0..1500 / beats).map(|_| rig.receive(length)).collect();
        rig.settle();
        let came = rig.to_core.take();
        assert_eq!(rig.lost > 0, length == 65, "frames of {length} bytes");
        assert_eq!(came.len() + rig.lost, sent.len());
        let mut sent = sent.iter();
        assert!(came.iter().all(|frame| sent.any(|it| it == frame)));
    }
}

#[test]
fn a_jumbo_frame_at_the_cmacs_full_speed_fits_behind_a_backlog() {
    let mut rig = Rig::new(CMAC);
    let mut sent: Vec<_> = (0..70).map(|_| rig.receive(60)).collect();
    sent.push(rig.receive(9600));
    rig.settle();
    assert_eq!(rig.to_core.take(), sent);
}

#[test]
fn a_frame_that_overruns_the_queue_is_marked_and_counted_once() {
    let mut rig = Rig::new([CMAC[0], 1000]);
    let long = rig.receive(30_000);
    rig.settle();
    let short = rig.receive(100);
    rig.settle();
    let [cut, next] = &rig.to_core.take()[..] else {
        panic!("two frames should have come");
    };
    assert!(cut.bad && long.bytes.starts_with(&cut.bytes));
    assert_eq!((next, rig.lost), (&short, 1));
}

#[test]
fn a_short_frame_crosses_within_five_cycles_each_way() {
    let mut rig = Rig::new(CMAC);
    for _ in 0..20 {
        rig.send(60);
        rig.run_until(10, |rig| rig.from_core.is_empty());
        rig.run_until(5, |rig| rig.to_mac.frames.len() == 1);
        rig.receive(60);
        rig.run_until(10, |rig| rig.from_mac.is_empty());
        rig.run_until(5, |rig| rig.to_core.frames.len() == 1);
        rig.to_mac.take();
        rig.to_core.take();
    }
}

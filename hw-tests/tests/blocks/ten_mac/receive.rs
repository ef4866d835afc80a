//! Frames from the XGMII.

use viaduct_hw_tests::rng;

use super::rigs::Listener;
use super::wire::{self, Character, Character::Data, ERROR, IDLE, SEQUENCE, START};

const LANES: [usize; 2] = [0, 4];

/// What the receiver makes of `characters`, which good frames closely precede and follow.
fn between_good_frames(
    listener: &mut Listener,
    lane: usize,
    characters: &[Character],
) -> Vec<Option<Vec<u8>>> {
    let mut rng = rng();
    let (before, after) = (wire::frame(&mut rng, 63), wire::frame(&mut rng, 64));
    let mut outcomes = LANES.map(|other_lane| {
        listener.give(other_lane, &wire::encode(&before));
        listener.give(lane, characters);
        listener.give(other_lane, &wire::encode(&after));
        let mut frames = listener.finish();
        assert_eq!(frames.remove(0).as_ref(), Some(&before));
        assert_eq!(frames.pop().flatten().as_ref(), Some(&after));
        frames
    });
    assert_eq!(outcomes[0], outcomes[1]);
    std::mem::take(&mut outcomes[0])
}

#[test]
fn every_length_arrives_from_either_lane_with_gaps_down_to_five_bytes() {
    let (mut listener, mut rng) = (Listener::new(), rng());
    for length in (60..=200).chain([1514, 4174, 9596]) {
        for lane in LANES {
            let frame = wire::frame(&mut rng, length);
            let mut expected = Vec::new();
            for next_lane in LANES {
                listener.give(lane, &wire::encode(&frame));
                listener.give(next_lane, &wire::encode(&frame[..60]));
                expected.extend([Some(frame.clone()), Some(frame[..60].to_vec())]);
            }
            assert_eq!(listener.finish(), expected, "{length} in lane {lane}");
        }
    }
}

#[test]
fn data_that_looks_like_control_characters_is_data() {
    let mut listener = Listener::new();
    for byte in [0xFB, 0xFD, 0xFE, 0x07, 0x9C, 0x00] {
        for lane in LANES {
            let frame = vec![byte; 77];
            let frames = between_good_frames(&mut listener, lane, &wire::encode(&frame));
            assert_eq!(frames, [Some(frame)]);
        }
    }
}

#[test]
fn a_wrong_bit_in_any_byte_makes_the_frame_bad() {
    let (mut listener, mut rng) = (Listener::new(), rng());
    for length in 60..68 {
        for lane in LANES {
            for at in 8..8 + length + 4 {
                let mut characters = wire::encode(&wire::frame(&mut rng, length));
                if let Data(byte) = &mut characters[at] {
                    *byte ^= 1 << rng.u8(..7);
                }
                let frames = between_good_frames(&mut listener, lane, &characters);
                assert_eq!(frames, [None], "byte {at} of {length}, lane {lane}");
            }
        }
    }
}

#[test]
fn a_control_character_anywhere_spoils_only_its_frame() {
    let (mut listener, mut rng) = (Listener::new(), rng());
    for character in [ERROR, IDLE, SEQUENCE] {
        for lane in LANES {
            let whole = wire::encode(&wire::frame(&mut rng, 70));
            for at in 0..whole.len() {
                let mut characters = whole.clone();
                characters[at] = character;
                // Nothing shows of a frame that ends before it has more than an FCS.
                let expected = if at > 8 + 4 { &[None][..] } else { &[] };
                let frames = between_good_frames(&mut listener, lane, &characters);
                assert_eq!(frames, expected, "{character:?} at {at}, lane {lane}");
            }
        }
    }
}

#[test]
fn a_frame_with_no_terminate_is_bad_though_its_fcs_is_right() {
    let (mut listener, mut rng) = (Listener::new(), rng());
    for length in 60..68 {
        for lane in LANES {
            let mut characters = wire::encode(&wire::frame(&mut rng, length));
            characters.pop();
            let frames = between_good_frames(&mut listener, lane, &characters);
            assert_eq!(frames, [None]);
        }
    }
}

#[test]
fn a_start_within_a_frame_ends_it_and_begins_another() {
    let (mut listener, mut rng) = (Listener::new(), rng());
    for length in [60, 64, 68] {
        for lane in LANES {
            let frame = wire::frame(&mut rng, length);
            let mut characters = wire::encode(&frame);
            characters.pop();
            characters.extend(wire::encode(&frame));
            let frames = between_good_frames(&mut listener, lane, &characters);
            assert_eq!(frames, [None, Some(frame)]);
        }
    }
}

#[test]
fn no_frame_starts_in_another_lane_or_without_its_delimiter() {
    let mut listener = Listener::new();
    let mut characters = wire::encode(&wire::frame(&mut rng(), 60));
    for lane in [1, 2, 3, 5, 6, 7] {
        assert_eq!(between_good_frames(&mut listener, lane, &characters), []);
    }
    characters[7] = Data(0x55);
    for lane in LANES {
        assert_eq!(between_good_frames(&mut listener, lane, &characters), []);
    }
}

#[test]
fn a_runt_is_bad_though_its_fcs_is_right() {
    let (mut listener, mut rng) = (Listener::new(), rng());
    for length in 0..60 {
        for lane in LANES {
            let characters = wire::encode(&wire::frame(&mut rng, length));
            let expected = if length > 0 { &[None][..] } else { &[] };
            let frames = between_good_frames(&mut listener, lane, &characters);
            assert_eq!(frames, expected, "{length} bytes");
        }
    }
}

#[test]
fn a_frame_of_more_than_9600_bytes_is_cut_short_and_bad() {
    let (mut listener, mut rng) = (Listener::new(), rng());
    for length in (9601..=9609).chain([16_384 + 100]) {
        for lane in LANES {
            let characters = wire::encode(&wire::frame(&mut rng, length - 4));
            let frames = between_good_frames(&mut listener, lane, &characters);
            assert_eq!(frames, [None], "{length} bytes");
        }
    }
    assert!(listener.longest <= 9604);
}

#[test]
fn noise_makes_no_good_frame_and_leaves_none_open() {
    let (mut listener, mut rng) = (Listener::new(), rng());
    for _ in 0..300 {
        let mut noise = Vec::new();
        for _ in 0..rng.usize(1..40) {
            match rng.u8(..8) {
                0 | 1 => noise.extend([START, Data(0x55), Data(0x55), Data(0xD5)]),
                2 => noise.extend([(); 4].map(|()| [wire::TERMINATE, Data(0)][rng.usize(..2)])),
                _ => noise.extend([Data(rng.u8(..0x80)), Data(0), Data(0), Data(0xD5)]),
            }
        }
        let frames = between_good_frames(&mut listener, 0, &noise);
        assert!(frames.iter().all(Option::is_none));
    }
}

#[test]
fn the_receiver_is_idle_only_once_the_frame_has_left() {
    let (mut listener, mut rng) = (Listener::new(), rng());
    for length in 60..68 {
        for lane in LANES {
            assert!(listener.bench.flag("idle"));
            listener.give(lane, &wire::encode(&wire::frame(&mut rng, length)));
            while listener.wire.contains(&START) {
                listener.tick();
            }
            while !(listener.bench.flag("valid") && listener.bench.flag("beat.last")) {
                assert!(!listener.bench.flag("idle"));
                listener.tick();
            }
            assert!(!listener.bench.flag("idle"));
            listener.finish();
        }
    }
}

//! The 10G port, against clause 46 of IEEE 802.3.

use super::*;
use crate::model::Word;

/// A byte, and whether it is a control character.
type Character = (u8, bool);

const IDLE: Character = (0x07, true);
const START: Character = (0xFB, true);
const TERMINATE: Character = (0xFD, true);

fn bench(seed: u64) -> Bench {
    Bench::with(&Config {
        board: AS02MC04,
        seed: Some(seed),
        ..u50s()
    })
}

/// A frame, and a gap of `gap` bytes that starts with its terminate character.
pub fn encode(frame: &Frame, gap: usize) -> Vec<Character> {
    let fcs = crc32fast::hash(&frame.bytes).to_le_bytes();
    let data = [&[0x55; 6][..], &[0xD5], &frame.bytes, &fcs].concat();
    let data = Vec::from_iter(data.into_iter().map(|byte| (byte, false)));
    [vec![START], data, vec![TERMINATE], vec![IDLE; gap - 1]].concat()
}

pub fn words(characters: &[Character]) -> Vec<Word> {
    let word = |chunk: &[Character]| {
        let at = |lane: usize| chunk.get(lane).copied().unwrap_or(IDLE);
        Word {
            lanes: std::array::from_fn(|lane| at(lane).0),
            control: (0..8).map(|lane| u8::from(at(lane).1) << lane).sum(),
        }
    };
    characters.chunks(8).map(word).collect()
}

/// Frames at the full rate, with the gaps of a deficit idle count.
fn back_to_back(frames: &[Frame]) -> Vec<Word> {
    let (mut characters, mut ideal) = (Vec::new(), 0);
    for frame in frames {
        characters.resize(ideal / 4 * 4, IDLE);
        characters.extend(encode(frame, 1));
        ideal += frame.bytes.len() + 24;
    }
    words(&characters)
}

/// Each frame that a card has heard whole, with the place of its start among all characters.
fn decode(card: &Card) -> Vec<(usize, Frame)> {
    let lanes = |(_, word): &(_, Word)| -> [Character; 8] {
        std::array::from_fn(|lane| (word.lanes[lane], word.control >> lane & 1 == 1))
    };
    let all = Vec::from_iter(card.heard.iter().flat_map(lanes));
    let frame_at = |start: usize| {
        let data = all[start + 1..].iter().take_while(|(_, control)| !control);
        let data = Vec::from_iter(data.map(|(byte, _)| *byte));
        (all[start + 1 + data.len()] == TERMINATE).then(|| {
            assert_eq!(data[..7], [0x55, 0x55, 0x55, 0x55, 0x55, 0x55, 0xD5]);
            // The CRC of a frame with its FCS is a constant.
            let bad_fcs = crc32fast::hash(&data[7..]) != 0x2144_DF1C;
            let bytes = data[7..data.len() - 4].to_vec();
            (start, Frame { bytes, bad_fcs })
        })
    };
    let starts = (0..all.len()).filter(|index| all[*index] == START);
    starts.filter_map(frame_at).collect()
}

#[test]
fn frames_at_line_rate_pass_between_unrelated_clocks_and_start_in_both_lanes() {
    let lengths = (60..200).chain([1514, 9600, 60]).cycle().take(1000);
    let frames = Vec::from_iter(lengths.map(|length| frame(2, 4, length)));
    for seed in 1..=4 {
        let mut bench = bench(seed);
        bench.cards[0].words.extend(back_to_back(&frames));
        bench.flush().unwrap();
        // Nothing has piled up on the way.
        bench.wait(240).unwrap();
        let heard = decode(&bench.cards[1]);
        assert!(heard.iter().map(|(_, frame)| frame).eq(&frames));
        let in_lane = |lane| heard.iter().filter(|(start, _)| start % 8 == lane).count();
        assert!(in_lane(0) > 400 && in_lane(4) > 400 && in_lane(0) + in_lane(4) == 1000);
        for pair in heard.windows(2) {
            assert!(pair[1].0 - pair[0].0 >= 8 + pair[0].1.bytes.len() + 4 + 5);
        }
    }
}

#[test]
fn a_frame_takes_200_ns_to_cross_and_those_that_wait_come_at_14_88_million_a_second() {
    let mut bench = bench(1);
    let (sent, short) = (bench.now, frame(2, 4, 60));
    bench.cards[0].words.extend(words(&encode(&short, 12)));
    (0..=1000).for_each(|_| bench.network.inject(0, sent, &short));
    bench.wait(68_000).unwrap();
    let time_ns = |node: usize, index: usize| {
        let start = decode(&bench.cards[node])[index].0;
        (bench.cards[node].heard[start / 8].0 + start as u64 % 8 * 800 - sent) / NANOSECOND
    };
    // It waits for an edge of the sender's clock, and for a column of the receiver's to begin
    // and end.
    assert!((203..213).contains(&time_ns(1, 0)));
    assert!((67_190..=67_205).contains(&(time_ns(0, 1000) - time_ns(0, 0))));
}

#[test]
fn a_bad_frame_comes_with_a_wrong_fcs() {
    let mut bench = bench(1);
    let bad = Frame {
        bad_fcs: true,
        ..frame(2, 4, 61)
    };
    bench.network.inject(1, bench.now, &bad);
    bench.wait(200).unwrap();
    assert_eq!(decode(&bench.cards[1])[0].1, bad);
}

#[test]
fn a_card_without_block_lock_hears_local_fault_and_loses_the_frame() {
    let mut bench = bench(1);
    (bench.cards[0].words).extend(words(&encode(&frame(2, 4, 1000), 12)));
    bench.wait(400).unwrap();
    bench.network.set_cable(1, bench.now, false);
    bench.wait(2000).unwrap();
    let last = |bench: &Bench| bench.cards[1].heard.last().unwrap().1;
    assert_eq!(last(&bench).lanes, [0x9C, 0, 0, 1, 0x9C, 0, 0, 1]);
    bench.network.set_cable(1, bench.now, true);
    bench.wait(500).unwrap();
    assert_eq!(last(&bench), bench::REMOTE_FAULTS);
    assert_eq!(decode(&bench.cards[1]), []);
}

#[test]
fn each_rule_of_the_standard_is_checked() {
    let verdict = |characters: Vec<Character>| {
        let mut bench = bench(1);
        bench.cards[0].words.extend(words(&characters));
        let outcome = bench.flush().and_then(|()| bench.wait(20));
        outcome.map_or_else(|violation| violation.to_string(), |()| "good".into())
    };
    let with_gap = |length, gap| encode(&frame(2, 4, length), gap);
    let changed = |place: usize, character| {
        let mut characters = with_gap(60, 12);
        characters[place] = character;
        characters
    };
    let shifted = |lanes| [vec![IDLE; lanes], with_gap(60, 12)].concat();
    let spaced = |length, gap, count| vec![with_gap(length, gap); count].concat();
    for (characters, expected) in [
        (shifted(4), "good"),
        (shifted(2), "neither lane 0 nor lane 4"),
        (changed(3, (0x54, false)), "a preamble"),
        (changed(7, (0x55, false)), "a preamble"),
        (changed(30, (0xAA, false)), "a wrong FCS"),
        (changed(30, (0xFE, true)), "marked a packet as bad"),
        (changed(72, IDLE), "without a terminate character"),
        (changed(74, (0x07, false)), "between frames"),
        (with_gap(59, 12), "a frame of 59 bytes"),
        (with_gap(9601, 12), "a frame of 9601 bytes"),
        (spaced(63, 9, 2), "good"),
        (spaced(60, 8, 2), "3 bytes short"),
        (spaced(61, 11, 4), "good"),
        (spaced(61, 11, 5), "3 bytes short"),
    ] {
        let verdict = verdict(characters);
        assert!(verdict.contains(expected), "{verdict}, not {expected}");
    }
}

//! The XGMII as a sequence of characters, the first of which is in lane 0.

use fastrand::Rng;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Character {
    Data(u8),
    Control(u8),
}

use Character::{Control, Data};

pub const IDLE: Character = Control(0x07);
pub const START: Character = Control(0xFB);
pub const TERMINATE: Character = Control(0xFD);
pub const ERROR: Character = Control(0xFE);
pub const SEQUENCE: Character = Control(0x9C);

pub type Column = [Character; 4];

pub const IDLES: Column = [IDLE; 4];
pub const LOCAL_FAULT: Column = [SEQUENCE, Data(0), Data(0), Data(1)];
pub const REMOTE_FAULT: Column = [SEQUENCE, Data(0), Data(0), Data(2)];

/// What follows the start character.
const PREAMBLE: [u8; 7] = [0x55, 0x55, 0x55, 0x55, 0x55, 0x55, 0xD5];

/// A frame of random bytes, but for an EtherType that is not MAC control.
pub fn frame(rng: &mut Rng, length: usize) -> Vec<u8> {
    let byte = |index| if index == 12 { 0x08 } else { rng.u8(..) };
    (0..length).map(byte).collect()
}

pub fn padded(frame: &[u8]) -> Vec<u8> {
    let mut frame = frame.to_vec();
    frame.resize(frame.len().max(60), 0);
    frame
}

/// From the start character to the terminate, with the FCS but with no padding.
pub fn encode(frame: &[u8]) -> Vec<Character> {
    let fcs = crc32fast::hash(frame).to_le_bytes();
    let data = PREAMBLE.iter().chain(frame).chain(&fcs).copied().map(Data);
    [START].into_iter().chain(data).chain([TERMINATE]).collect()
}

/// The values of the data and control ports for eight characters.
pub fn pack(characters: &[Character]) -> (u64, u8) {
    let shift_in = |(data, control): (u64, u8), character: &Character| match *character {
        Data(byte) => (data << 8 | u64::from(byte), control << 1),
        Control(byte) => (data << 8 | u64::from(byte), control << 1 | 1),
    };
    characters.iter().rev().fold((0, 0), shift_in)
}

pub fn unpack(data: u64, control: u64) -> [Character; 8] {
    std::array::from_fn(|lane| match control >> lane & 1 {
        0 => Data(data.to_le_bytes()[lane]),
        _ => Control(data.to_le_bytes()[lane]),
    })
}

/// A frame that was found on the wire.
#[derive(Debug)]
pub struct Sent {
    /// Where its start character and its terminate are.
    pub start: usize,
    pub end: usize,
    /// Without the FCS. None if it has an error character.
    pub frame: Option<Vec<u8>>,
}

/// Finds the frames, and fails on anything that a transmitter must not send.
pub fn decode(wire: &[Character]) -> Vec<Sent> {
    let mut frames: Vec<Sent> = Vec::new();
    let mut at = 0;
    while at < wire.len() {
        if wire[at] == IDLE {
            at += 1;
            continue;
        }
        assert_eq!(at % 4, 0, "{:?} at {at} starts no column", wire[at]);
        if let Some(last) = frames.last() {
            assert!(at / 8 > last.end / 8, "{at} shares a word with a terminate");
        }
        if wire[at..].starts_with(&REMOTE_FAULT) {
            at += 4;
            continue;
        }

        let length = wire[at..].iter().position(|it| *it == TERMINATE);
        let (start, end) = (at, at + length.expect("a frame has no terminate"));
        let mut bytes = Vec::new();
        let mut spoilt = false;
        for character in &wire[start + 1..end] {
            match *character {
                Data(byte) => bytes.push(byte),
                ERROR => spoilt = true,
                other => panic!("the frame at {start} holds {other:?}"),
            }
        }
        assert_eq!((wire[start], &bytes[..7]), (START, &PREAMBLE[..]));
        let frame = (!spoilt).then(|| bytes[7..bytes.len() - 4].to_vec());
        if let Some(frame) = &frame {
            assert_eq!(wire[start..=end], encode(frame), "the FCS at {end}");
        }
        if let Some(last) = frames.last() {
            assert!(start - last.end >= 9, "the gap before {start} is too short");
        }
        frames.push(Sent { start, end, frame });
        at = end + 1;
    }
    frames
}

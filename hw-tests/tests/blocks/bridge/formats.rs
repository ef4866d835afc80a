//! TLPs as beats of the PCIe block's streams, at either width.

use fastrand::Rng;
use viaduct_hw_tests::{Driver, Value};

/// A descriptor and its payload, with what travels beside them in `tuser`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tlp {
    pub dwords: Vec<u32>,
    /// Four bits for each dword, on CQ and RC.
    pub enables: Vec<u8>,
    /// The byte enables of the first and last dword of a request.
    pub edges: [u8; 2],
    pub discontinued: bool,
}

/// Where a stream has its fields in `tuser`.
#[derive(Clone, Copy)]
pub struct Format {
    pub lanes: usize,
    pub edges: Option<[usize; 2]>,
    pub enables: Option<usize>,
    pub start: Option<usize>,
    /// The flag, and the number of the last dword.
    pub end: Option<[usize; 2]>,
    pub discontinue: Option<usize>,
}

const NARROW: Format = Format {
    lanes: 8,
    edges: None,
    enables: None,
    start: None,
    end: None,
    discontinue: None,
};

pub const NARROW_CC: Format = NARROW;
pub const NARROW_RQ: Format = Format {
    edges: Some([0, 4]),
    ..NARROW
};
pub const NARROW_CQ: Format = Format {
    enables: Some(8),
    start: Some(40),
    discontinue: Some(41),
    ..NARROW_RQ
};
pub const WIDE_CC: Format = Format {
    lanes: 16,
    start: Some(0),
    end: Some([6, 8]),
    ..NARROW
};
pub const WIDE_RQ: Format = Format {
    edges: Some([0, 8]),
    start: Some(20),
    end: Some([26, 28]),
    ..WIDE_CC
};
pub const WIDE_CQ: Format = Format {
    enables: Some(16),
    start: Some(80),
    end: Some([86, 88]),
    discontinue: Some(96),
    ..WIDE_RQ
};

/// The low bits of a beat's `tuser`. Only parity lies above them.
fn user_of(beat: &Value) -> u128 {
    let bytes = beat.bytes("tuser").into_iter().take(16).rev();
    bytes.fold(0, |user, byte| user << 8 | u128::from(byte))
}

fn field(user: u128, low: usize, width: usize) -> usize {
    (user >> low) as usize & ((1 << width) - 1)
}

fn dwords_of(beat: &Value) -> Vec<u32> {
    let bytes = beat.bytes("tdata");
    let dwords = bytes.as_chunks().0.iter();
    dwords.map(|dword| u32::from_le_bytes(*dword)).collect()
}

fn data_of(dwords: impl IntoIterator<Item = u32>) -> Vec<u8> {
    dwords.into_iter().flat_map(u32::to_le_bytes).collect()
}

impl Format {
    /// A TLP with random values in all that this stream carries.
    pub fn random(&self, rng: &mut Rng, dwords: usize) -> Tlp {
        let mut nibble = |place: Option<usize>| place.map_or(0, |_| rng.u8(..16));
        Tlp {
            enables: (0..dwords).map(|_| nibble(self.enables)).collect(),
            edges: [0, 1].map(|edge| nibble(self.edges.map(|places| places[edge]))),
            discontinued: self.discontinue.is_some() && rng.u8(..8) == 0,
            dwords: (0..dwords).map(|_| rng.u32(..)).collect(),
        }
    }

    /// Queues a TLP on a stream that is not straddled.
    pub fn send(&self, driver: &Driver, tlp: &Tlp, rng: &mut Rng) {
        for first in (0..tlp.dwords.len()).step_by(self.lanes) {
            let count = self.lanes.min(tlp.dwords.len() - first);
            let last = first + count == tlp.dwords.len();
            let mut user = 0_u128;
            if let Some(low) = self.enables {
                for (lane, enables) in tlp.enables[first..][..count].iter().enumerate() {
                    user |= u128::from(*enables) << (low + 4 * lane);
                }
            }
            if first == 0 {
                user |= self.start.map_or(0, |flag| 1 << flag);
                for (low, enables) in self.edges.into_iter().flatten().zip(tlp.edges) {
                    user |= u128::from(enables) << low;
                }
            }
            if last {
                let end = |[flag, low]: [usize; 2]| 1 << flag | (count as u128 - 1) << low;
                let discontinue = self.discontinue.filter(|_| tlp.discontinued);
                user |= self.end.map_or(0, end) | discontinue.map_or(0, |flag| 1 << flag);
            }
            let dwords = tlp.dwords[first..][..count].iter().copied();
            let data = data_of(dwords.chain((count..self.lanes).map(|_| rng.u32(..))));
            let beat = (driver.item().with("tdata", data).with("tuser", user))
                .with("tkeep", (1 << count) - 1)
                .with("tlast", last);
            driver.push(beat);
        }
    }

    /// The TLPs in the beats of a stream that is not straddled.
    pub fn parse(&self, beats: &[Value]) -> Vec<Tlp> {
        let parse = |beats: &[Value]| {
            let mut tlp = Tlp::default();
            for (index, beat) in beats.iter().enumerate() {
                let (user, keep, last) = (user_of(beat), beat.get("tkeep"), beat.flag("tlast"));
                let count = keep.trailing_ones() as usize;
                assert!(keep >> count == 0 && count > 0 && (last || count == self.lanes));
                tlp.dwords.extend(&dwords_of(beat)[..count]);
                let enables = |lane| self.enables.map_or(0, |low| field(user, low + 4 * lane, 4));
                tlp.enables.extend((0..count).map(|it| enables(it) as u8));
                assert!((count..self.lanes).all(|lane| enables(lane) == 0));
                if let Some(places) = self.edges.filter(|_| index == 0) {
                    tlp.edges = places.map(|low| field(user, low, 4) as u8);
                }
                if let Some(flag) = self.start {
                    assert_eq!(field(user, flag, 6), usize::from(index == 0), "SOP");
                }
                if let Some([flag, low]) = self.end {
                    assert_eq!(field(user, flag, 2), usize::from(last), "EOP");
                    assert!(!last || field(user, low, 4) == count - 1, "its pointer");
                }
                match self.discontinue {
                    Some(flag) => tlp.discontinued = field(user, flag, 1) == 1,
                    None => assert_eq!(user >> self.edges.map_or(0, |[_, low]| low + 4), 0),
                }
            }
            tlp
        };
        let tlps = beats.split_inclusive(|beat| beat.flag("tlast"));
        tlps.map(parse).collect()
    }
}

/// Queues completions on RC at 256 bits. With the chance `straddle`, one starts in the upper half
/// of the beat in which the last ended, if that is free.
pub fn send_straddled(driver: &Driver, tlps: &[Tlp], straddle: f64, rng: &mut Rng) {
    let mut unsent = tlps.iter().peekable();
    let mut open: Option<(&Tlp, usize)> = None;
    while open.is_some() || unsent.peek().is_some() {
        let mut dwords: [u32; 8] = std::array::from_fn(|_| rng.u32(..));
        let (mut user, mut starts, mut ends) = (0_u128, 0, 0);
        for first_lane in [0, 4] {
            // No TLP starts after one that is discontinued.
            if open.is_none() && (first_lane == 0 || (user >> 42 == 0 && rng.f64() < straddle)) {
                open = unsent.next().map(|tlp| (tlp, 0));
                user |= u128::from(open.is_some()) << (32 + starts);
                starts += 1;
            }
            let Some((tlp, sent)) = open else { break };
            let count = (tlp.dwords.len() - sent).min(4);
            for (lane, index) in (first_lane..).zip(sent..sent + count) {
                dwords[lane] = tlp.dwords[index];
                user |= u128::from(tlp.enables[index]) << (4 * lane);
            }
            open = Some((tlp, sent + count)).filter(|(_, sent)| *sent < tlp.dwords.len());
            if open.is_none() {
                user |= (1 | ((first_lane + count - 1) as u128) << 1) << (34 + 4 * ends);
                user |= u128::from(tlp.discontinued) << 42;
                ends += 1;
            }
        }
        let beat = driver.item().randomized(rng).with("tuser", user);
        driver.push(beat.with("tdata", data_of(dwords)));
    }
}

/// The completions in beats of RC at 512 bits. One is discontinued if its last beat is.
pub fn parse_straddled(beats: &[Value]) -> Vec<Tlp> {
    let (mut tlps, mut open) = (Vec::new(), None);
    for beat in beats {
        let user = user_of(beat);
        let list = |flags: usize, pointers: usize, width: usize| -> Vec<usize> {
            let count = field(user, flags, 4).trailing_ones() as usize;
            assert_eq!(field(user, flags, 4) >> count, 0, "the list has a hole");
            let list = (0..count).map(|index| field(user, pointers + width * index, width));
            Vec::from_iter(list.rev())
        };
        let (mut starts, mut ends) = (list(64, 68, 2), list(76, 80, 4));
        for (lane, dword) in dwords_of(beat).into_iter().enumerate() {
            if starts.pop_if(|segment| 4 * *segment == lane).is_some() {
                assert_eq!(open.replace(Tlp::default()), None, "a TLP has no end");
            }
            let enables = field(user, 4 * lane, 4) as u8;
            let Some(tlp) = &mut open else {
                assert_eq!(enables, 0, "bytes between TLPs are enabled");
                continue;
            };
            tlp.dwords.push(dword);
            tlp.enables.push(enables);
            tlp.discontinued = field(user, 96, 1) == 1;
            if ends.pop_if(|end| *end == lane).is_some() {
                tlps.extend(open.take());
            }
        }
        assert!(starts.is_empty() && ends.is_empty(), "{user:#x}");
    }
    assert_eq!(open, None);
    tlps
}

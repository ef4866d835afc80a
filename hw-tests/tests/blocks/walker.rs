//! `segments::Walker`.

use std::sync::LazyLock;

use viaduct_abi::queues::{WorkEntry, limit};
use viaduct_abi::via::{DataSegment, descriptor};
use viaduct_hw::bundles::Access;
use viaduct_hw::segments::{Outcome, Transfer, Walker};
use viaduct_hw_tests::{Bench, Model, Monitor, Value, rng};

use crate::neighbours::{Domain, Host, Pace, ReadPort, TptPort, split};

static MODEL: LazyLock<Model> = LazyLock::new(|| Model::new(Walker::default));
const VI: u16 = 5;

/// A good piece: its virtual address, handle and length, and its IOVA.
type Piece = (DataSegment, u64);

#[derive(Clone)]
struct Message {
    segments: Vec<DataSegment>,
    entry: WorkEntry,
    rdma: bool,
    fills: bool,
    one_piece: bool,
    access: Access,
}

struct Rig {
    bench: Bench,
    host: Host,
    tpt: TptPort,
    dma: ReadPort,
    pieces: Monitor,
}

impl Rig {
    fn new(pace: Pace) -> Self {
        let mut bench = Bench::of(&MODEL);
        Self {
            host: Host::new(),
            tpt: TptPort::new(&mut bench, "tpt", pace),
            dma: ReadPort::new(&mut bench, "dma", pace),
            pieces: bench.monitor("pieces", pace.stall()).steady(),
            bench,
        }
    }

    fn message(&mut self, lengths: &[u32], fills: bool) -> Message {
        let (domain, rdma) = (Domain::of(VI), rng().bool());
        let segments = self.host.buffers(domain, lengths);
        Message {
            entry: self.host.describe(domain, &segments, rdma),
            segments,
            rdma,
            fills,
            one_piece: false,
            access: Access::LocalWrite,
        }
    }

    /// The good pieces that are not empty, and how the walk ended.
    fn walk(&mut self, message: &Message, offset: u32, length: u32) -> (Vec<Piece>, Outcome) {
        let (entry, domain) = (message.entry, Domain::of(VI));
        let transfer = (Value::of(Transfer::default()).with("function", domain.function))
            .with("tag", domain.tag)
            .with("access", message.access)
            .with("buffers.count", entry.segments)
            .with("buffers.only", entry.data)
            .with("buffers.descriptor.address", entry.descriptor)
            .with("buffers.descriptor.handle", entry.descriptor_handle)
            .with("buffers.after_address", message.rdma)
            .with("offset", offset)
            .with("length", length)
            .with("fills", message.fills)
            .with("total", entry.length)
            .with("one_piece", message.one_piece);
        self.bench.set("transfer", transfer);
        self.bench.set("start", true);
        let mut pieces = Vec::new();
        for _ in 0..50_000 {
            self.bench.tick();
            self.bench.set("start", false);
            self.tpt.step(self.bench.cycle(), &self.host);
            self.dma.step(self.bench.cycle(), &mut self.host);
            let Some(piece) = self.pieces.pop() else {
                continue;
            };
            let outcome = [Outcome::Good, Outcome::Refused, Outcome::WrongLength]
                .into_iter()
                .find(|outcome| piece.is("outcome", *outcome))
                .unwrap();
            if piece.flag("length") {
                assert_eq!(outcome, Outcome::Good);
                let segment = DataSegment {
                    address: piece.get("address"),
                    handle: piece.get("handle") as u32,
                    length: piece.get("length") as u32,
                };
                pieces.push((segment, piece.get("iova")));
            } else {
                assert!(piece.flag("last") && (length == 0 || outcome != Outcome::Good));
            }
            if piece.flag("last") {
                return (pieces, outcome);
            }
        }
        panic!("the walk does not end");
    }

    /// Where a range of the message overlaps each segment.
    fn overlaps(&mut self, message: &Message, offset: u32, length: u32) -> Vec<Piece> {
        let (mut start, mut pieces) = (0, Vec::new());
        for segment in &message.segments {
            let from = offset.max(start);
            let to = (offset + length).min(start + segment.length);
            if from < to {
                let skip = u64::from(from - start);
                let part = DataSegment {
                    address: segment.address + skip,
                    handle: segment.handle,
                    length: to - from,
                };
                pieces.push((part, self.host.iova(segment.handle) + skip));
            }
            start += segment.length;
        }
        pieces.truncate(if message.one_piece { 1 } else { usize::MAX });
        pieces
    }

    #[track_caller]
    fn check(&mut self, message: &Message, offset: u32, length: u32) {
        let expected = (self.overlaps(message, offset, length), Outcome::Good);
        assert_eq!(self.walk(message, offset, length), expected);
    }
}

#[test]
fn any_range_of_any_message_in_any_order_gives_its_overlap_with_each_segment() {
    let mut rng = rng();
    for pace in [Pace::Brisk, Pace::Erratic] {
        let mut rig = Rig::new(pace);
        let mut messages = Vec::new();
        for count in [1, 1, 2, 2, 3, 4, 5, 9, 30] {
            let total = rng.u32(1..40_000);
            let mut message = rig.message(&split(&mut rng, total, count), rng.bool());
            message.one_piece = rng.u8(..4) == 0;
            messages.push(message);
        }
        for _ in 0..40 {
            let message = &messages[rng.usize(..messages.len())];
            for _ in 0..4 {
                let total = message.entry.length;
                let offset = if rng.u8(..5) == 0 {
                    0
                } else {
                    rng.u32(..total)
                };
                rig.check(message, offset, rng.u32(..=(total - offset).min(16_384)));
            }
        }
    }
}

#[test]
fn every_range_of_a_short_list_with_empty_segments_is_found() {
    let mut rig = Rig::new(Pace::Brisk);
    for fills in [false, true] {
        let message = rig.message(&[0, 2, 0, 0, 1, 3, 0], fills);
        for offset in 0..=6 {
            (0..=6 - offset).for_each(|length| rig.check(&message, offset, length));
        }
        for lengths in [&[][..], &[0], &[0, 0, 0]] {
            let empty = rig.message(lengths, fills);
            rig.check(&empty, 0, 0);
        }
    }
}

#[test]
fn the_longest_list_is_read_once_for_a_whole_message() {
    let mut rig = Rig::new(Pace::Brisk);
    let mut lengths = split(&mut rng(), 4000, limit::SEGMENTS as usize - 1);
    lengths.push(96);
    for rdma in [false, true] {
        let mut message = rig.message(&lengths, rdma);
        message.entry = rig.host.describe(Domain::of(VI), &message.segments, rdma);
        message.rdma = rdma;
        let before = rig.dma.reads;
        (0..4).for_each(|packet| rig.check(&message, packet * 1024, 1024));
        assert_eq!(rig.dma.reads, before + 1);
    }
}

#[test]
fn a_descriptor_that_is_used_again_is_read_again() {
    let mut rig = Rig::new(Pace::Erratic);
    for fills in [false, true] {
        let mut message = rig.message(&[10, 20, 30], fills);
        rig.check(&message, 0, 40);

        message.segments.reverse();
        let list: Vec<_> = message
            .segments
            .iter()
            .flat_map(DataSegment::to_bytes)
            .collect();
        let start = descriptor::SEGMENTS as usize + DataSegment::BYTES * usize::from(message.rdma);
        rig.host.bytes(message.entry.descriptor_handle)[start..].copy_from_slice(&list);
        rig.check(&message, 0, 40);
        rig.check(&message, 40, 20);
    }
}

#[test]
fn another_function_with_the_same_address_and_handle_does_not_get_the_list_that_is_held() {
    let mut rig = Rig::new(Pace::Erratic);
    let segments = rig.host.buffers(Domain::SHARED, &[10, 20]);
    let mut message = rig.message(&[10, 20], false);
    message.entry = rig.host.describe(Domain::of(VI), &segments, message.rdma);
    message.segments = segments;
    rig.check(&message, 0, 5);
    Domain::assign(|_| 0);
    assert_eq!(rig.walk(&message, 5, 5), (vec![], Outcome::Refused));
}

#[test]
fn a_refused_segment_ends_the_walk_and_fails_a_full_message_before_its_first_piece() {
    let mut rig = Rig::new(Pace::Erratic);
    for lengths in [&[50][..], &[50, 50, 50]] {
        for bad in 0..lengths.len() {
            let mut message = rig.message(lengths, false);
            rig.host.area(message.segments[bad].handle).rights = vec![Access::LocalRead];
            let (total, before) = (message.entry.length, 50 * bad as u32);
            let expected = (rig.overlaps(&message, 0, before), Outcome::Refused);
            assert_eq!(rig.walk(&message, 0, total), expected);
            rig.check(&message, 0, before);

            message.fills = true;
            assert_eq!(rig.walk(&message, 0, 1), (vec![], Outcome::Refused));
            message.access = Access::LocalRead;
            rig.check(&message, 0, total);
        }
    }
}

#[test]
fn a_segment_that_overruns_its_region_is_refused_only_if_the_excess_will_be_used() {
    let mut rig = Rig::new(Pace::Erratic);
    for lengths in [&[100][..], &[40, 60]] {
        let mut message = rig.message(lengths, false);
        message.segments.last_mut().unwrap().length += 1;
        message.entry = rig
            .host
            .describe(Domain::of(VI), &message.segments, message.rdma);
        rig.check(&message, 0, 100);
        assert_eq!(rig.walk(&message, 50, 51), (vec![], Outcome::Refused));
        message.fills = true;
        assert_eq!(rig.walk(&message, 0, 10), (vec![], Outcome::Refused));
    }
}

#[test]
fn a_descriptor_that_is_refused_or_unreadable_gives_no_piece_even_if_it_was_held() {
    let mut rig = Rig::new(Pace::Erratic);
    for unreadable in [false, true] {
        let message = rig.message(&[8, 8], false);
        rig.check(&message, 0, 16);
        let area = rig.host.area(message.entry.descriptor_handle);
        match unreadable {
            true => area.unreadable = true,
            false => area.rights.clear(),
        }
        for offset in [0, 4] {
            assert_eq!(rig.walk(&message, offset, 8), (vec![], Outcome::Refused));
        }
    }
}

#[test]
fn a_range_past_the_last_segment_has_the_wrong_length() {
    let mut rig = Rig::new(Pace::Erratic);
    for lengths in [&[][..], &[0], &[30], &[0, 0], &[10, 20], &[10, 20, 0]] {
        let message = rig.message(lengths, false);
        let total = message.entry.length;
        for (offset, length) in [(0, total + 1), (total, 1), (total / 2, 4096)] {
            assert_eq!(rig.walk(&message, offset, length).1, Outcome::WrongLength);
        }
    }
}

#[test]
fn listed_segments_must_add_up_to_the_total_without_wrapping() {
    let mut rig = Rig::new(Pace::Erratic);
    let mut message = rig.message(&[10, 0, 20], true);
    for total in [0, 10, 29, 31, 1 << 24] {
        message.entry.length = total;
        let outcome = rig.walk(&message, 0, total.min(5));
        assert_eq!(outcome, (vec![], Outcome::WrongLength), "{total}");
    }

    // These add up to 29, modulo 2^32.
    message.segments[1].length = u32::MAX;
    message.entry = rig
        .host
        .describe(Domain::of(VI), &message.segments, message.rdma);
    assert_eq!(rig.walk(&message, 0, 5), (vec![], Outcome::Refused));
}

//! Descriptors through the library, and ring entries and doorbells past it.

use viaduct_abi::doorbells::{Ring, doorbell};
use viaduct_abi::queues::WorkEntry;
use viaduct_abi::registers::bar;
use viaduct_abi::via::{DataSegment, control};
use viaduct_driver::words::Words;
use viaduct_fuzz::spoil::{self, one_in, pick};
use viaduct_fuzz::{Fuzzer, Rng, Tally};
use vipl::raw::{MemoryHandle, Segment};

use crate::memory::{Area, Memory};
use crate::rig::Rig;
use crate::round::{Rights, Round};
use crate::spy::Spy;
use crate::work::{Queue, SEGMENTS, Work};

const ROUNDS_OF_EACH: usize = 3;

#[test]
fn fuzz_rings() {
    let fuzzer = Fuzzer {
        name: "fuzz_rings",
        target: "--test fuzz",
        cases: 6,
        parts: 1,
        reaches: &[
            "post refused",
            "send FORMAT_ERROR",
            "send PROTECTION_ERROR",
            "send LENGTH_ERROR",
            "send RDMA_PROTECTION_ERROR",
            "send success",
            "receive FORMAT_ERROR",
            "receive PROTECTION_ERROR",
            "receive success",
            "card counted DOORBELLS_IGNORED",
            "card counted PUSHES",
            "card counted POOL_BUFFERS",
        ],
        case,
    };
    fuzzer.run();
}

fn case(random: &mut Rng, tally: &Tally) {
    // A program may send from anything that has its tag.
    let own = Vec::from_iter(Area::ALL.into_iter().filter(|area| area.is_own()));
    Rig::run(random, tally, |rig, random| {
        for _ in 0..ROUNDS_OF_EACH {
            descriptors(rig, Round::new(rig, random, Rights::ALL, &own), random);
            let mut round = Round::new(rig, random, Rights::ALL, &own);
            for (allowed, side) in round.allowed.iter_mut().zip(&rig.sides) {
                allowed.extend(own.iter().map(|area| side.memory.range(*area)));
            }
            entries(rig, round, random);
        }
    });
}

/// Posts spoilt descriptors. None may succeed that VIA's rules forbid.
fn descriptors(rig: &Rig, mut round: Round, random: &mut Rng) {
    let memories = rig.sides.each_ref().map(|side| side.memory);
    for work in &mut round.work {
        if one_in(random, 3) {
            rig.tally.count("spoilt descriptors");
            (0..random.u8(1..3)).for_each(|_| spoil_descriptor(random, work, memories));
        }
    }
    round.post();
    let reliable = Vec::from_iter(round.links.iter().map(|link| link.is_reliable));
    for work in round.finish(one_in(random, 6)) {
        let is_valid = is_valid(&work, memories, reliable[work.link]);
        assert!(is_valid, "this succeeded: {work:x?}");
    }
}

fn spoil_descriptor(random: &mut Rng, work: &mut Work, memories: [Memory; 2]) {
    let has_remote = work.segments().0.is_some();
    let descriptor = &mut work.descriptor;
    let index = random.usize(..usize::from(descriptor.segment_count).clamp(1, SEGMENTS));
    let kind = random.u8(..12);
    let mut spoilt = |value: u32, bits| spoil::number(random, value.into(), bits) as u32;
    match kind {
        0 => descriptor.segment_count = spoilt(descriptor.segment_count.into(), 16) as u16,
        1 => descriptor.control = spoilt(descriptor.control.into(), 16) as u16,
        2 => descriptor.control = spoilt(descriptor.control.into(), 4) as u16,
        3 => descriptor.length = spoilt(descriptor.length, 32),
        4 => descriptor.reserved = spoilt(0, 32),
        _ if has_remote && index == 0 => {
            let likely = pick(random, &[Area::Source, Area::Target, Area::Words]);
            let aim = memories[1 - work.node].aim(random, likely, descriptor.length);
            let length = u32::from(one_in(random, 10));
            descriptor.segments[0] = Segment { length, ..aim };
        }
        _ => {
            let old = descriptor.segments[index].length;
            let new = memories[work.node].aim(random, Area::Source, old);
            descriptor.segments[index] = new;
            descriptor.length = descriptor.length.wrapping_sub(old).wrapping_add(new.length);
        }
    }
    // Data that landed on the descriptors would make them other than they are judged as.
    let own = memories[work.node].handle(Area::Descriptors);
    for segment in descriptor.segments.iter_mut().filter(|it| it.handle == own) {
        segment.handle = MemoryHandle(0);
    }
}

/// Whether a descriptor of a send queue keeps the rules of `docs/vipl.md`.
fn is_valid(work: &Work, memories: [Memory; 2], is_reliable: bool) -> bool {
    let (descriptor, (remote, local)) = (&work.descriptor, work.segments());
    let (own, peer) = (&memories[work.node], &memories[1 - work.node]);
    let total: u64 = local.iter().map(|it| u64::from(it.length)).sum();
    let is_granted = |segment: &Segment| {
        let area = own.own_area(segment.handle);
        segment.length == 0 || area.is_some_and(|area| own.holds(area, *segment))
    };
    // An unreliable VI never hears what its peer made of a Write.
    let peer_grants = |area| {
        let length = total as u32;
        let holds = |it| total == 0 || !is_reliable || peer.holds(area, Segment { length, ..it });
        remote.is_some_and(|it| it.length == 0 && holds(it))
    };
    let suits = match work.operation() {
        _ if work.atomic.is_some() => peer_grants(Area::Words),
        control::OP_SEND_RECEIVE => true,
        control::OP_RDMA_WRITE => peer_grants(Area::Target),
        control::OP_RDMA_READ => is_reliable && peer_grants(Area::Source),
        _ => false,
    };
    suits
        && usize::from(descriptor.segment_count) <= SEGMENTS
        && (descriptor.reserved, descriptor.control & control::RESERVED) == (0, 0)
        && (work.atomic.is_some() || total == u64::from(descriptor.length))
        && local.iter().all(is_granted)
}

/// Spoils what the library has put in the rings, and rings for it in any way.
fn entries(rig: &Rig, mut round: Round, random: &mut Rng) {
    let memories = rig.sides.each_ref().map(|side| side.memory);
    rig.sides.iter().for_each(|side| side.spy.muffle(true));
    round.post();
    rig.sides.iter().for_each(|side| side.spy.muffle(false));
    let mut posted = vec![[0_u16; 2]; round.links.len()];
    for work in &round.work {
        let spy = &rig.sides[work.node].spy;
        let spoil = |entry: &mut WorkEntry, random: &mut Rng| {
            if one_in(random, 4) {
                rig.tally.count("spoilt entries");
                (0..random.u8(1..3)).for_each(|_| spoil_entry(random, entry, work.node, memories));
            }
        };
        let mut entry = spy.edit_entry(work.place, |entry| spoil(entry, random));
        if work.queue != Queue::Send {
            continue;
        }
        posted[work.link][work.node] += 1;
        let mut ring = Ring {
            vi: round.links[work.link].qpns[work.node] as u16,
            producer: posted[work.link][work.node],
            ..Ring::default()
        };
        if random.bool() {
            spoil(&mut entry, random);
            ring.pushed_words = pick(random, &[8, 8, 8, 6, 4, 1]);
            spy.ring(doorbell::PUSH, &entry.words()[..ring.pushed_words.into()]);
        }
        if one_in(random, 4) {
            rig.tally.count("stray doorbells");
            stray_doorbell(random, spy, ring, rig.wire().bystander as u16);
        }
        spy.ring(doorbell::SEND, &ring.words());
    }
    // A program may also scribble on its descriptors while they are in use.
    for _ in 0..random.u8(..4) {
        let work = pick(random, &round.work);
        let (memory, place) = (&memories[work.node], work.place + 4 * random.u64(..32));
        rig.context.sleep_ns(random.u64(..1500));
        memory.store(place, spoil::number(random, 0, 32) as u32);
        rig.tally.count("scribbles on descriptors");
    }
    round.finish(false);
}

fn spoil_entry(random: &mut Rng, entry: &mut WorkEntry, node: usize, memories: [Memory; 2]) {
    let (own, peer) = (&memories[node], &memories[1 - node]);
    match random.u8(..14) {
        0 => entry.inline ^= true,
        1 => entry.atomic = random.u8(..4),
        2 => entry.segments = spoil::number(random, entry.segments.into(), 9) as u16,
        3 => entry.control = random.u16(..16),
        4 => entry.length = spoil::number(random, entry.length.into(), 32) as u32,
        5 => entry.immediate = spoil::number(random, entry.immediate.into(), 32) as u32,
        6 => {
            let aim = own.aim(random, Area::Descriptors, 64);
            entry.descriptor = aim.address & pick(random, &[!63, !63, !3, !0]);
            entry.descriptor_handle = aim.handle.0;
        }
        7 | 8 => {
            let aim = own.aim(random, Area::Source, entry.length);
            let segment = DataSegment {
                address: aim.address,
                handle: aim.handle.0,
                length: aim.length,
            };
            entry.data = u128::from_le_bytes(segment.to_bytes());
            (entry.inline, entry.segments, entry.length) = (false, 1, aim.length);
        }
        9 => {
            let likely = pick(random, &[Area::Source, Area::Target, Area::Words]);
            let aim = peer.aim(random, likely, entry.length);
            (entry.remote_address, entry.remote_handle) = (aim.address, aim.handle.0);
        }
        10 => {
            let aim = own.aim(random, Area::Words, 8);
            entry.result_address = aim.address & pick(random, &[!7, !0]);
            entry.result_handle = aim.handle.0;
        }
        _ => {
            let (mut bytes, end) = (entry.to_bytes(), pick(random, &[4, WorkEntry::BYTES]));
            spoil::field(random, &mut bytes[..end]);
            *entry = WorkEntry::from_bytes(&bytes);
        }
    }
}

/// Writes something like `ring` to some word of the page.
fn stray_doorbell(random: &mut Rng, spy: &Spy, mut ring: Ring, bystander: u16) {
    match random.u8(..6) {
        0 => ring.vi = pick(random, &[0, 1, bystander]),
        1 => ring.vi = spoil::number(random, ring.vi.into(), 16) as u16,
        2 | 3 => ring.producer = spoil::number(random, ring.producer.into(), 16) as u16,
        4 => ring.pushed_words = random.u8(..16),
        _ => ring = Ring::from_bytes(&random.u64(..).to_le_bytes()),
    }
    let offset = match random.u8(..8) {
        0 => doorbell::RECEIVE,
        1 => {
            ring.vi = random.u16(..2);
            doorbell::POOL
        }
        2 => doorbell::PUSH + 8 * random.u32(..8),
        3 => 8 * random.u32(..bar::PAGE_BYTES / 8),
        _ => doorbell::SEND,
    };
    spy.ring(offset, &ring.words());
}

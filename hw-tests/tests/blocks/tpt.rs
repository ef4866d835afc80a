//! The translation and protection table.

use std::collections::VecDeque;

use fastrand::Rng;
use viaduct_abi::MemoryHandle;
use viaduct_abi::commands::Region;
use viaduct_hw::bundles::Access::{
    self, LocalRead, LocalWrite, RemoteAtomic, RemoteRead, RemoteWrite,
};
use viaduct_hw::bundles::Topic;
use viaduct_hw::tpt::{CLIENTS, Tpt};
use viaduct_hw_tests::{Bench, Driver, Monitor, Value, rng};

const SLOTS: usize = 16;
const LATENCY: u64 = 3;
const ACCESSES: [Access; 5] = [LocalRead, LocalWrite, RemoteRead, RemoteWrite, RemoteAtomic];

/// A filled slot: the function that owns it, and its region.
type Slot = Option<(u8, Region)>;

#[derive(Clone, Copy, Debug)]
struct Lookup {
    function: u8,
    tag: u16,
    access: Access,
    handle: MemoryHandle,
    address: u64,
    length: u32,
}

impl Lookup {
    /// A local read of a region's first byte.
    fn of(index: u16, function: u8, region: &Region) -> Self {
        Self {
            function,
            tag: region.tag,
            access: LocalRead,
            handle: MemoryHandle::new(index, region.key),
            address: region.base,
            length: 1,
        }
    }

    /// The IOVA that VIA's rules give, if they allow the access.
    fn translate(&self, slots: &[Slot]) -> Option<u64> {
        let (function, region) = (*slots.get(usize::from(self.handle.index()))?)?;
        let offset = self.address.checked_sub(region.base)?;
        let inside = offset.checked_add(self.length.into())? <= region.length;
        let named =
            (function, region.tag, region.key) == (self.function, self.tag, self.handle.key());
        let allowed = match self.access {
            LocalRead => true,
            LocalWrite => region.writable,
            RemoteRead => region.remote_read,
            RemoteWrite => region.writable && region.remote_write,
            RemoteAtomic => region.writable && region.remote_atomic,
        };
        (inside && named && allowed).then(|| region.iova + offset)
    }
}

struct Rig {
    bench: Bench,
    updates: Driver,
    lookups: [Driver; CLIENTS],
    answers: [Monitor; CLIENTS],
}

impl Rig {
    fn new(pause: f64) -> Self {
        let mut bench = Bench::new(|| Tpt::new(SLOTS));
        let mut rig = Self {
            updates: bench.driver("regions_update", 0.0),
            lookups: std::array::from_fn(|i| bench.driver(&format!("clients_{i}_lookup"), pause)),
            answers: std::array::from_fn(|i| bench.monitor(&format!("clients_{i}_answer"), 0.0)),
            bench,
        };
        // All functions get the whole table, so that only a slot's own function can refuse them.
        (0..16).for_each(|function| rig.set_window(function, 0, SLOTS as u64));
        rig
    }

    fn set_window(&mut self, function: u8, first: u64, used: u64) {
        let setting = self.bench.value("setting").with("function", function);
        let setting = setting.with("value", used << 32 | first);
        self.bench
            .set("setting", setting.with("topic", Topic::Regions));
        self.bench.tick();
        // A window of another table must change nothing.
        self.bench.set("setting.topic", Topic::Vis);
        self.bench.set("setting.value", u64::MAX);
    }

    /// An empty slot keeps the `region` given, so that only its being empty can refuse a lookup.
    fn update(&self, index: u16, function: u8, region: &Region, fill: bool) {
        let update = self.updates.item().with("index", index).with("fill", fill);
        let update = update.with("function", function);
        self.updates.push(update.with("region", region.to_bytes()));
    }

    fn push(&self, client: usize, lookup: &Lookup) {
        let item = (self.lookups[client].item())
            .with("function", lookup.function)
            .with("tag", lookup.tag)
            .with("access", lookup.access)
            .with("handle", lookup.handle.0)
            .with("address", lookup.address)
            .with("length", lookup.length);
        self.lookups[client].push(item);
    }

    fn ask(&mut self, lookup: Lookup) -> Option<u64> {
        self.push(0, &lookup);
        self.bench.run_until(100, |_| !self.answers[0].is_empty());
        granted(&self.answers[0].pop().unwrap())
    }
}

fn granted(answer: &Value) -> Option<u64> {
    answer.flag("granted").then(|| answer.get("iova"))
}

fn region(base: u64, length: u64, iova: u64) -> Region {
    Region {
        base,
        length,
        iova,
        tag: 7,
        key: 9,
        ..Region::default()
    }
}

fn random_region(rng: &mut Rng) -> Region {
    let length = rng.u64(..) >> rng.u32(20..64);
    let mut start = || match rng.u8(..4) {
        0 => u64::MAX - length,
        1 => rng.u64(..3),
        2 => (1_u64 << rng.u32(30..64)).saturating_sub(length / 2),
        _ => rng.u64(..=u64::MAX - length),
    };
    Region {
        base: start(),
        length,
        iova: start(),
        tag: rng.u16(..),
        key: rng.u16(..),
        writable: rng.u8(..4) > 0,
        remote_write: rng.bool(),
        remote_read: rng.bool(),
        remote_atomic: rng.bool(),
        reserved: 0,
    }
}

/// A lookup at or next to an end of the region, which is wrong in at most one other way.
fn near_miss(rng: &mut Rng, index: u16, function: u8, region: &Region) -> Lookup {
    let mut lookup = Lookup::of(index, function, region);
    lookup.access = ACCESSES[rng.usize(..ACCESSES.len())];
    lookup.length = rng.u64(..=region.length.min(u32::MAX.into())) as u32;
    let last_start = region.base + (region.length - u64::from(lookup.length));
    lookup.address = [region.base, last_start][rng.usize(..2)];
    match rng.u8(..12) {
        0 => lookup.address = lookup.address.wrapping_add(1),
        1 => lookup.address = lookup.address.wrapping_sub(1),
        2 => lookup.address ^= 1 << rng.u32(..64),
        3 => lookup.length ^= 1 << rng.u32(..32),
        4 => lookup.handle.0 ^= 1 << rng.u32(..32),
        5 => lookup.tag ^= 1 << rng.u32(..16),
        6 => lookup.function ^= 1 << rng.u32(..4),
        _ => {}
    }
    lookup
}

#[test]
fn tpt_answers_every_client_by_the_rules_while_its_slots_change() {
    for pause in [0.0, 0.8] {
        let (mut rig, mut rng) = (Rig::new(pause), rng());
        (0..SLOTS as u16).for_each(|index| rig.update(index, 0, &Region::default(), false));
        rig.bench.run(SLOTS as u64 + 2);
        // What was last sent for each slot, and what the table must hold by now.
        let (mut sent, mut slots) = (Vec::<(u8, Region)>::new(), Vec::<Slot>::new());
        let mut updating: Option<(usize, Slot)> = None;
        let mut offered: [VecDeque<Lookup>; CLIENTS] = Default::default();
        let mut due: [VecDeque<(u64, Lookup, Option<u64>)>; CLIENTS] = Default::default();
        let (mut grants, mut refusals) = (0, 0);

        for _ in 0..12_000 {
            let cycle = rig.bench.cycle();
            let mut refused = false;
            for client in 0..CLIENTS {
                let flag = |port| rig.bench.flag(&format!("clients_{client}_{port}"));
                if flag("lookup_valid") && flag("lookup_ready") {
                    // A real RAM gives nonsense for the row that is being written.
                    assert!(updating.is_none(), "a lookup was taken during an update");
                    let lookup = offered[client].pop_front().unwrap();
                    due[client].push_back((cycle + LATENCY, lookup, lookup.translate(&slots)));
                }
                let is_due = due[client].front().is_some_and(|due| due.0 == cycle);
                assert_eq!(flag("answer_valid"), is_due, "cycle {cycle}");
                if is_due {
                    let (_, lookup, expected) = due[client].pop_front().unwrap();
                    let answer = rig.bench.value(&format!("clients_{client}_answer"));
                    assert_eq!(granted(&answer), expected, "cycle {cycle}: {lookup:x?}");
                    refused = expected.is_none();
                    assert!(rig.bench.is("offender", lookup.function));
                    *[&mut grants, &mut refusals][usize::from(refused)] += 1;
                }
                if offered[client].is_empty() && !sent.is_empty() {
                    let index = rng.usize(..sent.len());
                    let lookup = near_miss(&mut rng, index as u16, sent[index].0, &sent[index].1);
                    rig.push(client, &lookup);
                    offered[client].push_back(lookup);
                }
            }
            assert_eq!(rig.bench.flag("protection_faults"), refused);

            if let Some((index, slot)) = updating.take() {
                slots.resize(slots.len().max(index + 1), None);
                slots[index] = slot;
            }
            if rng.u8(..20) == 0 {
                let index = rng.usize(..=sent.len().min(SLOTS - 1));
                let fill = rng.u8(..5) > 0;
                if index == sent.len() {
                    sent.push((0, region(0, 0, 0)));
                }
                if fill {
                    sent[index] = (rng.u8(..16), random_region(&mut rng));
                }
                rig.update(index as u16, sent[index].0, &sent[index].1, fill);
                updating = Some((index, fill.then_some(sent[index])));
            }
            rig.bench.tick();
        }
        assert!(grants > 2000 && refusals > 2000, "{grants}, {refusals}");
    }
}

#[test]
fn tpt_bounds_a_region_of_more_than_4_gib_to_the_byte() {
    let (base, length, iova) = (0x7F00_0000_0003, 5 << 30, 0x1_FFFF_F003);
    let (mut rig, region) = (Rig::new(0.0), region(base, length, iova));
    rig.update(0, 0, &region, true);
    let mut ask = |address, length| {
        rig.ask(Lookup {
            address,
            length,
            ..Lookup::of(0, 0, &region)
        })
    };
    assert_eq!(ask(base, u32::MAX), Some(iova));
    assert_eq!(ask(base - 1, 1), None);
    assert_eq!(ask(base + length - 8, 8), Some(iova + length - 8));
    assert_eq!(ask(base + length - 8, 9), None);
    assert_eq!(ask(base + length, 0), Some(iova + length));
    assert_eq!(ask(base + length + 1, 0), None);
}

#[test]
fn tpt_refuses_a_range_that_wraps_the_address_space() {
    let (mut rig, region) = (Rig::new(0.0), region(0, u64::MAX, 0));
    rig.update(0, 0, &region, true);
    let address = u64::MAX - 4;
    for (length, expected) in [(4, Some(address)), (5, None), (u32::MAX, None)] {
        let lookup = Lookup {
            address,
            length,
            ..Lookup::of(0, 0, &region)
        };
        assert_eq!(rig.ask(lookup), expected);
    }
}

#[test]
fn tpt_counts_handles_from_each_window_and_knows_only_its_used_slots() {
    let mut rig = Rig::new(0.0);
    let slot = |index: u16| region(0x1000, 16, u64::from(index) << 20);
    // Function 3 once had every slot, and the table still says so.
    (0..SLOTS as u16).for_each(|index| rig.update(index, 3, &slot(index), true));
    rig.bench.run(SLOTS as u64 + 2);
    for (first, used) in [(5, 4), (12, 4), (0, 1), (7, 0)] {
        rig.set_window(3, first.into(), used.into());
        for client in 0..CLIENTS {
            for index in (0..20).chain(0xFFF0..=0xFFFF) {
                rig.push(client, &Lookup::of(index, 3, &slot(0)));
                rig.bench
                    .run_until(100, |_| !rig.answers[client].is_empty());
                let expected = (index < used).then(|| slot(first + index).iova);
                assert_eq!(granted(&rig.answers[client].pop().unwrap()), expected);
            }
        }
    }
}

#[test]
fn tpt_serves_one_client_a_cycle_in_turn() {
    let mut rig = Rig::new(0.0);
    for client in 0..CLIENTS {
        (0..20).for_each(|_| rig.push(client, &Lookup::of(0, 0, &region(0, 0, 0))));
    }
    rig.bench.run(50);
    assert!(!rig.bench.flag("idle"));
    rig.bench.run(60);
    assert!(rig.bench.flag("idle"));
    for cycles in rig.lookups.iter().map(Driver::cycles) {
        let expected: Vec<_> = (cycles[0]..).step_by(CLIENTS).take(20).collect();
        assert_eq!(cycles, expected);
    }
}

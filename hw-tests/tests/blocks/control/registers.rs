//! The plain registers, and the time.

use viaduct_abi::commands::ViSnapshot;
use viaduct_abi::registers::{Capacity, bar, identity, register};
use viaduct_hw_tests::rng;

use super::{BOTH, Bar, HIGH, LOW, merge};

/// The registers that hold what is written, and the bits that they have.
const WRITABLE: [(u32, u64); 3] = [
    (register::SCRATCH, u64::MAX),
    (register::MAC_ADDRESS, (1 << 48) - 1),
    (register::IP_ADDRESS, (1 << 32) - 1),
];

#[test]
fn the_card_says_what_it_is_whatever_is_written_there() {
    let mut card = Bar::new(0.3);
    let capacity = Capacity {
        vis: 100,
        pools: 32,
        regions: 64,
        cqs: 32,
        pages: 64,
    };
    for link_up in [true, false] {
        card.bench.set("link_up", link_up);
        for (address, expected) in [
            (register::MAGIC, u64::from_le_bytes(*b"VIADUCT\0")),
            (register::VERSION, identity::VERSION),
            (register::CAPACITY, u64::from_le_bytes(capacity.to_bytes())),
            (register::TABLES, capacity.into()),
            (register::LINK, link_up.into()),
        ] {
            card.post(address, BOTH, !expected);
            assert_eq!(card.read(address), expected);
        }
    }
}

#[test]
fn registers_keep_the_halves_written_and_reads_are_answered_in_order() {
    for stall in [0.0, 0.6] {
        let (mut card, mut rng) = (Bar::new(stall), rng());
        let (mut values, mut expected) = ([0; 3], Vec::new());
        for _ in 0..500 {
            let index = rng.usize(..3);
            let (address, bits) = WRITABLE[index];
            let (halves, data) = ([LOW, HIGH, BOTH][rng.usize(..3)], rng.u64(..));
            // No other address may stand for the register.
            card.post(address ^ 1 << rng.u32(8..19), BOTH, !data);
            if rng.bool() {
                card.post(address, halves, data);
                values[index] = merge(values[index], halves, data) & bits;
            } else {
                card.ask(address);
                expected.push(values[index]);
            }
        }
        card.flush();
        card.bench.run(50);
        let replies: Vec<_> = card.replies.take().iter().map(|it| it.get("")).collect();
        assert_eq!(replies, expected);
    }
}

#[test]
fn each_write_of_function_0s_addresses_is_given_to_the_blocks_whole() {
    let mut card = Bar::new(0.0);
    for (address, halves, data, topic, value) in [
        (
            register::MAC_ADDRESS,
            LOW,
            !1,
            "Membership",
            0x1000_0000_FFFF_FFFE,
        ),
        (
            register::MAC_ADDRESS,
            HIGH,
            !0,
            "Membership",
            0x1000_FFFF_FFFF_FFFE,
        ),
        (register::IP_ADDRESS, BOTH, !2, "Address", 0xFFFF_FFFD),
    ] {
        card.post(address, halves, data);
        card.bench
            .run_until(10, |bench| bench.flag("setting.topic"));
        let setting = card.bench.value("setting");
        assert!(setting.variant("topic") == topic && setting.is("function", 0));
        assert_eq!(setting.get("value"), value);
        card.bench.tick();
    }
}

#[test]
fn unused_and_write_only_offsets_read_as_zero() {
    let mut card = Bar::new(0.0);
    for (address, _) in WRITABLE {
        card.post(address, BOTH, u64::MAX);
    }
    card.post(register::ARGUMENT, BOTH, u64::MAX);
    for counter in 0..viaduct_abi::counters::COUNT {
        card.bench.set(&format!("events_{counter}"), 1);
    }
    let unused = [
        register::COMMAND..register::BUS,
        register::ARGUMENT..bar::COUNTERS,
        viaduct_abi::counters::offset(viaduct_abi::counters::COUNT)..bar::MSIX_TABLE,
        bar::MSIX_TABLE + 16 * bar::PAGES..bar::MSIX_PENDING + 0x100,
    ];
    let pages = (7..bar::BYTES / bar::PAGE_BYTES).map(|page| page * bar::PAGE_BYTES);
    for address in unused.into_iter().flatten().step_by(8).chain(pages) {
        assert_eq!(card.read(address), 0, "at {address:#x}");
    }
}

#[test]
fn time_counts_every_cycle_and_those_skipped() {
    let (mut card, mut rng) = (Bar::new(0.0), rng());
    card.bench.reset();
    let mut time = 0;
    for _ in 0..100 {
        assert_eq!(card.bench.get("now"), time & 0xFFFF_FFFF);
        let skipped = [0, u32::MAX, rng.u32(..)][rng.usize(..3)];
        card.bench.set("skipped", skipped);
        card.bench.tick();
        time += 1 + u64::from(skipped);
    }
    card.bench.set("skipped", 0);
    let start = card.bench.cycle();
    let read = card.read(register::TIME);
    assert!((time..time + card.bench.cycle() - start).contains(&read));
    assert_eq!(card.replies.cycles()[0], card.accesses.cycles()[0] + 4);
}

#[test]
fn the_snapshot_reads_as_three_words() {
    let (mut card, mut snapshot) = (Bar::new(0.3), [0; ViSnapshot::BYTES]);
    rng().fill(&mut snapshot);
    card.bench.set("snapshot", snapshot);
    (0..2).for_each(|_| card.use_vis(0, 1));
    let words = [0, 8, 16, 24].map(|offset| card.read(register::SNAPSHOT + offset).to_le_bytes());
    assert_eq!(words.concat(), [&snapshot[..], &[0; 8]].concat());
}

#[test]
fn the_bus_and_the_port_read_as_the_card_top_gives_them() {
    let (mut card, mut rng) = (Bar::new(0.3), rng());
    for (port, address) in [("bus", register::BUS), ("port", register::PORT)] {
        let value = rng.u64(..);
        card.bench.set(port, value);
        card.post(address, BOTH, !value);
        assert_eq!(card.read(address), value);
    }
}

#[test]
fn the_port_starts_with_fec_if_it_has_it_and_keeps_its_settings() {
    const ALL: u64 = (1 << 14) - 1;
    for has_fec in [false, true] {
        let mut card = Bar::new(0.3);
        card.bench.set("port.has_fec", has_fec);
        assert_eq!(card.read(register::PORT_CONTROL), u64::from(has_fec));
        for settings in (0..8).chain((3..14).map(|bit| 1 << bit)) {
            card.post(register::PORT_CONTROL, BOTH, !ALL | settings);
            card.post(register::PORT_CONTROL, HIGH, !settings);
            let expected = settings & (!1 | u64::from(has_fec));
            assert_eq!(card.read(register::PORT_CONTROL), expected);
            assert_eq!(card.bench.get("port_control"), expected);
        }
    }
}

#[test]
fn reset_reads_as_1_from_its_write_until_it_has_taken_place() {
    let mut card = Bar::new(0.0);
    card.post(register::RESET, BOTH, !1);
    assert_eq!(card.read(register::RESET), 0);
    card.post(register::RESET, BOTH, 1);
    assert_eq!(card.read(register::RESET), 1);
    card.post(register::RESET, BOTH, 0);
    assert_eq!(card.read(register::RESET), 1);
    assert!(card.bench.flag("reset_asked"));
    card.bench.reset();
    assert_eq!(card.read(register::RESET), 0);
}

//! Bringing a card up, and putting it to rest.

use std::time::Duration;

use viaduct_abi::Iova;
use viaduct_abi::registers::{PortControl, PortStatus, identity, register};

use super::fake::{Act, Fake};
use super::*;
use crate::vfio::card::MARK;
use crate::{Device, Page};

fn open(fake: &Fake) -> Result<Card<Fake>, Problem> {
    Card::new(fake.clone(), address(), 1.0)
}

#[test]
fn a_card_is_reset_before_it_may_master_the_bus_and_again_before_it_may_not() {
    let fake = Fake::new();
    let reset = [Act::Write(register::RESET, 1), Act::ResetSeen];
    let card = open(&fake).unwrap();
    let acts = std::mem::take(&mut fake.state().acts);
    let mark = Act::Write(register::SCRATCH, MARK);
    let start = [mark, Act::Connect(64), Act::BusMaster(true)];
    assert_eq!(acts, [&reset[..], &start].concat());
    drop(card);
    assert_eq!(
        fake.state().acts,
        [&reset[..], &[Act::BusMaster(false)]].concat()
    );
}

#[test]
fn a_foreign_mismatched_or_silent_card_is_named_and_left_alone() {
    let later = identity::VERSION + 1;
    let mismatch = format!("version {later}, and this driver {}", identity::VERSION);
    for (offset, value, cause, mend) in [
        (register::MAGIC, 0, "foreign bitstream", "board flash"),
        (register::MAGIC, 0xC0FFEE, "0x0000000000c0ffee", "rescan"),
        (register::MAGIC, u64::MAX, "reads as all ones", "power"),
        (register::VERSION, later, &mismatch, "from one release"),
    ] {
        let fake = Fake::new();
        fake.set(offset, value);
        assert_says(open(&fake).err().unwrap(), &[Tree::CARD, cause, mend]);
        assert_eq!(fake.state().acts, []);
    }
}

#[test]
fn a_card_that_was_given_another_bitstream_meanwhile_is_left_alone_too() {
    let fake = Fake::new();
    let card = open(&fake).unwrap();
    fake.set(register::MAGIC, 7);
    fake.state().acts.clear();
    drop(card);
    assert_eq!(fake.state().acts, []);
}

#[test]
fn a_card_that_stays_in_reset_never_masters_the_bus() {
    let fake = Fake::new();
    fake.state().resetting = u64::MAX;
    assert_says(open(&fake).err().unwrap(), &["does not come out of reset"]);
    assert!(!fake.state().acts.contains(&Act::BusMaster(true)));
}

#[test]
fn a_kernel_that_would_leave_clients_memory_mapped_is_refused() {
    let fake = Fake::new();
    fake.state().has_old_kernel = true;
    assert_says(open(&fake).err().unwrap(), &["unmap", "Linux 6.1"]);
}

#[test]
fn fec_is_on_where_the_port_has_it_unless_it_is_turned_off() {
    for (has_fec, fec, expected) in [
        (true, Fec::Auto, Some(true)),
        (true, Fec::On, Some(true)),
        (true, Fec::Off, Some(false)),
        (false, Fec::Auto, Some(false)),
        (false, Fec::On, None),
    ] {
        let (fake, plain) = (Fake::new(), PortStatus::default());
        fake.set(register::PORT, PortStatus { has_fec, ..plain }.into());
        let mut card = open(&fake).unwrap();
        let outcome = card
            .set_fec(fec)
            .inspect_err(|it| assert_says(it, &["has no FEC"]));
        let found = outcome.map(|()| PortControl::from(card.read(register::PORT_CONTROL)).fec);
        assert_eq!(found.ok(), expected, "{has_fec} {fec:?}");
    }
}

#[test]
fn the_time_is_the_cards_and_stands_still_once_that_has_vanished() {
    let fake = Fake::new();
    let mut card = open(&fake).unwrap();
    fake.set(register::TIME, 250_000_000);
    assert_eq!(card.now(), Duration::from_secs(1));
    // One register that holds all ones is no sign.
    card.write(register::SCRATCH, u64::MAX);
    assert_eq!(card.read(register::SCRATCH), u64::MAX);
    card.check().unwrap();

    fake.state().gone = true;
    assert_eq!(card.now(), Duration::from_secs(1));
    assert_says(card.check().unwrap_err(), &["has vanished", "all ones"]);
}

#[test]
fn memory_that_stays_mapped_is_not_passed_over() {
    let mut card = open(&Fake::new()).unwrap();
    card.unmap(Iova(4096), 4096);
    assert_says(card.check().unwrap_err(), &["take memory from the card"]);
}

#[test]
fn an_interrupt_is_taken_once_and_only_for_its_page() {
    let fake = Fake::new();
    let card = open(&fake).unwrap();
    fake.state().eventfds[63].write(1).unwrap();
    let came = |page| card.wait_for_interrupt(Page(page), Duration::ZERO);
    assert_eq!([62, 63, 63].map(came), [false, true, false]);
}

/// As `linux/vfio.h` lays it out: the information, `DMA_AVAIL`, and `IOVA_RANGE`.
#[test]
fn the_iommus_ranges_are_found_among_its_capabilities_and_cut_to_pages() {
    let header = |id: u16, next: u32| {
        let [id, version] = [id, 1].map(u16::to_ne_bytes);
        [&id[..], &version, &next.to_ne_bytes()].concat()
    };
    let words = |words: &[u32]| words.iter().flat_map(|it| it.to_ne_bytes()).collect();
    let ranges = [
        [0, 0xFEDF_FFFF],
        [0xFEF0_0010, 0xFEF0_0FFF],
        [0xFF00_0800, u64::MAX],
    ];
    let parts: [Vec<u8>; 6] = [
        words(&[104, 3, 0, 0, 24, 0]),
        header(3, 40),
        words(&[65535, 0]),
        header(1, 0),
        words(&[3, 0]),
        (ranges.as_flattened().iter().flat_map(|it| it.to_ne_bytes())).collect(),
    ];
    let mut info = parts.concat();
    let expected = [0..0xFEE0_0000, 0xFF00_1000..0xFFFF_FFFF_FFFF_F000];
    assert_eq!(container::ranges_in(&info).unwrap(), expected);
    assert_eq!(container::ranges_in(&info[..100]), None);
    info[28..32].fill(0);
    assert_eq!(container::ranges_in(&info), None);
}

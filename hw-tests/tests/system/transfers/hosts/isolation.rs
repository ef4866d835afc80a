//! One adapter does its worst, while the others of its card move data that is checked.

use std::sync::{Arc, Mutex};

use fastrand::Rng;
use viaduct_abi::adapters::{self, adapter, functions};
use viaduct_abi::commands::{CqSetup, PoolSetup, Region, ViSetup, command, level, reserved};
use viaduct_abi::counters::counter;
use viaduct_abi::doorbells::page_offset;
use viaduct_abi::queues::WorkEntry;
use viaduct_abi::registers::{bar, register};
use viaduct_abi::via::{DataSegment, control};
use viaduct_abi::wire::{Bth, header, icrc};
use vipl::raw::status;

use super::super::pair::{Buffer, GUARD, OPEN};
use super::rogue::{DATA, MEMORY_BYTES, Rogue, own};
use super::victims::{OUTSIDER, ROGUE, SECRET, Victims};
use super::*;

/// A value that is often one which the card takes.
fn likely(random: &mut Rng) -> u64 {
    let field = |shift| match random.u8(..4) {
        0 => u64::from(random.u16(..)) << shift,
        _ => random.u64(..12) << shift,
    };
    [0, 16, 32, 48].map(field).into_iter().sum::<u64>() >> (16 * random.u8(..3) * random.u8(..2))
}

#[test]
fn random_values_in_every_register_and_doorbell_harm_no_other_adapter() {
    Victims::run(|victims| {
        let (rogue, mut random) = (
            Rogue::take_over(victims.hosts, ROGUE),
            victims.pairs[0].random(),
        );
        let doorbells =
            (0..bar::PAGES as u8).flat_map(|page| page_offset(page)..page_offset(page) + 0x80);
        let management = bar::ADAPTERS..adapters::offset(functions::COUNT, 0);
        let registers = (0..0x100).chain(bar::COUNTERS..bar::COUNTERS + 0x200);
        let vectors = bar::MSIX_TABLE..bar::MSIX_TABLE + 16 * bar::PAGES;
        let all = registers.chain(vectors).chain(management).chain(doorbells);
        let mut offsets = Vec::from_iter(all.step_by(8));
        offsets.extend((0..0x100).step_by(8).cycle().take(600));
        offsets.extend((0..300).map(|_| 8 * random.u32(..bar::BYTES / 8)));
        random.shuffle(&mut offsets);
        for part in offsets.chunks(500) {
            victims.suffer(|| {
                for offset in part {
                    let value = [random.u64(..), likely(&mut random)][random.usize(..2)];
                    rogue.write(*offset, value);
                }
                for offset in &part[..10] {
                    assert_ne!(&rogue.read(*offset).to_le_bytes(), SECRET);
                }
            });
        }
        assert!(!rogue.holds(SECRET));
    });
}

/// Spoils one byte in every other record.
fn spoiled<const N: usize>(mut record: [u8; N], random: &mut Rng) -> Vec<u8> {
    record[random.usize(..N)] ^= random.u8(..) * random.u8(..2);
    record.into()
}

fn random_command(victims: &Victims, random: &mut Rng, strangers: &[u16]) -> (u8, u16, Vec<u8>) {
    let (operation, vi) = (random.u8(1..=command::ARM_POOL), random.u16(..8));
    let somewhere = DATA + 64 * random.u64(..4096);
    let argument = match operation {
        command::SET_REGION => spoiled(
            Region {
                length: MEMORY_BYTES,
                writable: true,
                ..Region::default()
            }
            .to_bytes(),
            random,
        ),
        command::SET_CQ => spoiled(
            CqSetup {
                ring: somewhere,
                log_depth: 4,
                reserved: 0,
            }
            .to_bytes(),
            random,
        ),
        command::START_POOL | command::ARM_POOL => spoiled(
            PoolSetup {
                ring: somewhere,
                log_depth: 4,
                ..PoolSetup::default()
            }
            .to_bytes(),
            random,
        ),
        _ => {
            let cq = strangers[random.usize(..strangers.len())];
            let setup = ViSetup {
                send_cq: [cq, 0, reserved::NO_CQ][random.usize(..3)],
                ..victims.aimed_at(random.usize(..=OUTSIDER), vi)
            };
            spoiled(setup.to_bytes(), random)
        }
    };
    let stranger = strangers[random.usize(..strangers.len())].wrapping_add(vi);
    (
        operation,
        [vi, vi, vi, stranger][random.usize(..4)],
        argument,
    )
}

#[test]
fn random_commands_and_work_harm_no_other_adapter() {
    Victims::run(|victims| {
        let mut random = victims.pairs[0].random();
        let tables = [adapter::VIS, adapter::REGIONS, adapter::CQS, adapter::POOLS];
        let strangers = tables.map(|table| [0, 2, 3].map(|node| victims.slot_of(node, table)));
        let mut frames = 0;
        for _ in 0..4 {
            let rogue = Rogue::take_over(victims.hosts, ROGUE);
            rogue.start(1, Rogue::setup(1));
            (2..8).for_each(|vi| rogue.start(vi, victims.aimed_at(usize::from(vi) % 5, vi)));
            victims.suffer(|| {
                for _ in 0..60 {
                    let secret = victims.secrets[random.usize(..2)];
                    let entry = WorkEntry {
                        control: random.u16(..3),
                        atomic: random.u8(..3) * u8::from(random.u8(..8) == 0),
                        remote_address: secret.address,
                        remote_handle: secret.handle.0,
                        ..WorkEntry::default()
                    };
                    rogue.post(random.u16(1..8), entry, own(0, 1 << random.u8(..17)));
                    let (operation, index, argument) =
                        random_command(victims, &mut random, strangers.as_flattened());
                    rogue.issue(operation, index, &argument);
                    victims.hosts.context.sleep_ns(500);
                }
            });
            frames += victims.hosts.context.counter(ROGUE, counter::TX_FRAMES);
            assert!(!rogue.holds(SECRET));
        }
        assert!(frames > 0, "the rogue has tried nothing");
    });
}

#[test]
fn an_adapter_cannot_name_the_slots_of_another() {
    Victims::run(|victims| {
        let rogue = Rogue::take_over(victims.hosts, ROGUE);
        let commands = [
            (adapter::VIS, command::STOP_VI),
            (adapter::VIS, command::INSPECT_VI),
            (adapter::REGIONS, command::CLEAR_REGION),
            (adapter::CQS, command::SET_CQ),
            (adapter::POOLS, command::STOP_POOL),
        ];
        for node in [0, 2, 3] {
            let slots =
                commands.map(|(table, operation)| (operation, victims.slot_of(node, table)));
            victims.suffer(|| {
                for (operation, first) in slots {
                    for index in (0..3).map(|it| first.wrapping_add(it)) {
                        assert!(
                            !rogue.command(operation, index, &[0; 16]),
                            "{operation} {index}"
                        );
                    }
                }
                let vi = slots[0].1.wrapping_add(reserved::FIRST_USER_VI);
                (0..8).for_each(|page| rogue.ring(page, vi, 77));
            });
        }
    });
}

#[test]
fn an_adapter_cannot_use_the_regions_of_another_even_with_their_keys_and_tags() {
    Victims::run(|victims| {
        let rogue = Rogue::take_over(victims.hosts, ROGUE);
        let status_of = |segment| {
            let descriptor = rogue.post(1, WorkEntry::default(), segment);
            victims.hosts.context.sleep_ns(10_000);
            let status = descriptor + std::mem::offset_of!(vipl::raw::Descriptor, status) as u64;
            u32::from_le_bytes(rogue.load(status))
        };
        for tag in 0..4 {
            rogue.set_tag(tag);
            rogue.start(
                1,
                ViSetup {
                    tag,
                    ..Rogue::setup(1)
                },
            );
            assert_eq!(status_of(own(0, 64)), status::DONE);
            for (node, secret) in [0, 2].into_iter().zip(victims.secrets) {
                for shift in [0, victims.slot_of(node, adapter::REGIONS)] {
                    let index = (secret.handle.0 as u16).wrapping_add(shift);
                    let segment = DataSegment {
                        address: secret.address,
                        handle: secret.handle.0 & !0xFFFF | u32::from(index),
                        length: 64,
                    };
                    assert_eq!(status_of(segment), status::DONE | status::PROTECTION_ERROR);
                }
            }
        }
        assert_eq!(victims.hosts.with(|it| it.iommu_faults(ROGUE)), 0);
    });
}

/// An RDMA Write that the near end would take from the far one now, and what it would change.
fn next_write(outside: &Pair) -> (Vec<u8>, Buffer) {
    let seen = Arc::new(Mutex::new(Vec::new()));
    let (source, target) = (
        Buffer::new(outside.far_nic, 64, &OPEN),
        Buffer::new(outside.near_nic, 64, &OPEN),
    );
    let record = seen.clone();
    outside.intercept(move |_, frame| {
        record.lock().unwrap().push(frame.bytes.clone());
        vec![frame]
    });
    let from = [source.segment(0, 64)];
    let write = vipl::raw::Descriptor::<2>::rdma_write(target.address, target.handle, &from);
    outside.far().post_send(write);
    outside.far().sent();
    let mut frame = seen.lock().unwrap().remove(0);

    let bth = &mut frame[header::BTH..][..Bth::BYTES];
    let mut fields = Bth::from_bytes((&*bth).try_into().unwrap());
    fields.psn = (fields.psn + 1) & 0xFF_FFFF;
    bth.copy_from_slice(&fields.to_bytes());
    let end = frame.len() - 4;
    frame[end - 64..end].fill(!GUARD);
    let sum = icrc(&frame[header::IPV4..end]);
    frame[end..].copy_from_slice(&sum);
    (frame, target)
}

#[test]
fn an_adapter_cannot_send_as_another() {
    Victims::run(|victims| {
        victims.hosts.connect([3, OUTSIDER], |pair| {
            let (hosts, (forgery, target)) = (victims.hosts, next_write(pair));
            let [own_address, outsider] =
                [ROGUE, OUTSIDER].map(|it| hosts.with(|cluster| cluster.config().address(it)));
            let rogue = Rogue::take_over(hosts, ROGUE);
            rogue.write(register::MAC_ADDRESS, outsider.mac);
            rogue.write(register::IP_ADDRESS, u32::from(outsider.ip).into());
            assert_eq!(rogue.read(register::MAC_ADDRESS), own_address.mac);
            assert_eq!(
                rogue.read(register::IP_ADDRESS) as u32,
                own_address.ip.to_bits()
            );

            let mut from_own_mac = forgery.clone();
            from_own_mac[6..12].copy_from_slice(&own_address.mac.to_be_bytes()[2..]);
            let mut tagged = from_own_mac.clone();
            tagged.splice(12..12, [0x81, 0x00, 0x00, 0x00]);
            rogue.start(1, Rogue::setup(1));
            for (offset, frame) in (0..).step_by(256).zip([&forgery, &from_own_mac, &tagged]) {
                rogue.store(DATA + offset, frame);
                rogue.post(1, WorkEntry::default(), own(offset, frame.len()));
            }
            hosts.context.sleep_ns(20_000);
            assert_eq!(hosts.context.counter(ROGUE, counter::TX_FORGED), 3);
            assert!(target.is_untouched());

            // Its VIs name the right queue pair and PSN too, but their frames bear its own address.
            let bth = Bth::from_bytes(forgery[header::BTH..][..Bth::BYTES].try_into().unwrap());
            rogue.start(
                2,
                ViSetup {
                    peer_qpn: bth.destination_qpn,
                    send_psn: bth.psn,
                    ..victims.aimed_at(3, 2)
                },
            );
            let write = WorkEntry {
                control: control::OP_RDMA_WRITE,
                remote_address: target.address,
                remote_handle: target.handle.0,
                ..WorkEntry::default()
            };
            victims.suffer(|| _ = rogue.post(2, write, own(0, 64)));
            assert!(hosts.context.counter(ROGUE, counter::TX_FRAMES) > 0);
            assert!(target.is_untouched());

            hosts.with(|cluster| cluster.inject(3, &forgery.clone().into()));
            hosts.context.sleep_ns(20_000);
            assert!(
                !target.is_untouched(),
                "the forgery would have done nothing anyway"
            );
        })
    });
}

/// Has the rogue send all that it can: to a victim, to the outsider, and to nobody.
fn flood<'a>(victims: &Victims<'a>) -> Rogue<'a> {
    let rogue = Rogue::take_over(victims.hosts, ROGUE);
    rogue.start(1, Rogue::setup(1));
    for (vi, node) in (2..).zip([2, 3, OUTSIDER, ROGUE]) {
        let setup = ViSetup {
            level: level::UNRELIABLE,
            ..victims.aimed_at(node, vi)
        };
        rogue.start(vi, setup);
    }
    for vi in (2..6).cycle().take(120) {
        rogue.post(vi, WorkEntry::default(), own(0, 1 << 19));
    }
    rogue
}

#[test]
fn an_adapter_that_floods_the_others_leaves_them_their_share() {
    Victims::run(|victims| {
        let _rogue = flood(victims);
        (0..3).for_each(|_| victims.suffer(|| ()));
        let sent = victims.hosts.context.counter(ROGUE, counter::TX_BYTES);
        assert!(sent > 1 << 19, "the rogue has sent only {sent} bytes");
        victims.hosts.context.stop_agent(ROGUE);
    });
}

#[test]
fn an_adapter_that_stalls_or_is_reset_in_full_flow_stops_no_other() {
    let blows: [fn(&mut Cluster); 5] = [
        |cluster| cluster.write_register(ROGUE, register::RESET, 1),
        |cluster| cluster.function_reset(ROGUE).unwrap(),
        |cluster| cluster.set_answering(ROGUE, false),
        |cluster| cluster.set_bus_master(ROGUE, false),
        |cluster| cluster.unmap_all(ROGUE),
    ];
    Victims::run(|victims| {
        for blow in blows {
            let _rogue = flood(victims);
            victims.suffer(|| victims.hosts.with(blow));
            victims.hosts.with(|cluster| {
                cluster.set_answering(ROGUE, true);
                cluster.set_bus_master(ROGUE, true);
            });
        }
    });
}

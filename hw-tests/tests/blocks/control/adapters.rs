//! Setting adapters up, and what each function has for itself.

use viaduct_abi::adapters::{
    FunctionStatus, Membership, OWN_COUNTERS, Share, Window, adapter, counter_offset, offset,
};
use viaduct_abi::commands::command::*;
use viaduct_abi::commands::{CqSetup, PoolSetup};
use viaduct_abi::counters::{self, COUNT, counter};
use viaduct_abi::doorbells::{doorbell, page_offset};
use viaduct_abi::registers::{Capacity, bar, register};
use viaduct_hw::bundles::Topic;
use viaduct_hw_tests::rng;

use super::neighbours::Shared;
use super::{Bar, Layout, SIZES, membership};

#[test]
fn every_setting_of_every_function_is_given_after_reset() {
    let mut card = Bar::new(0.0);
    card.set_up(3, Layout::of(3));
    card.bench.reset();
    let mut given = Vec::new();
    for _ in 0..80 {
        assert!(!card.bench.flag("idle") && !card.bench.flag("sharing"));
        let setting = card.bench.value("setting");
        if setting.flag("topic") {
            let topic = setting.variant("topic");
            given.push((setting.get("function"), topic, setting.get("value")));
        }
        card.bench.tick();
    }
    let share = Share {
        read_tags: 64,
        ..Share::default()
    };
    let mut expected = Vec::new();
    for function in 0..9 {
        let membership = Membership {
            enabled: function == 0,
            ..Membership::default()
        };
        let zeros = ["Vis", "Regions", "Cqs", "Pools", "Address"].map(|topic| (topic, 0));
        let others = [("Share", share.into()), ("Membership", membership.into())];
        let all = zeros.into_iter().chain(others);
        expected.extend(all.map(|(topic, value)| (function, topic.to_owned(), value)));
    }
    given.sort();
    expected.sort();
    assert_eq!(given, expected);
}

#[test]
fn what_function_0_sets_is_given_to_the_blocks_reads_back_and_shows_in_the_adapter() {
    let (mut rig, mut rng) = (Shared::new(), rng());
    for function in 1..9 {
        let (address, layout) = (u64::from(rng.u32(1..)), Layout::of(function));
        let share = rng.u64(..1 << 40);
        let member = u64::from(membership(function));
        let window = |first: u16| u64::from(first);
        for (place, value, topic, given) in [
            (adapter::MEMBERSHIP, member, Topic::Membership, member),
            (adapter::ADDRESS, address, Topic::Address, address),
            (adapter::SHARE, share, Topic::Share, share),
            (
                adapter::VIS,
                layout.window(0),
                Topic::Vis,
                window(layout.first[0]),
            ),
            (
                adapter::REGIONS,
                layout.window(1),
                Topic::Regions,
                window(layout.first[1]),
            ),
            (
                adapter::CQS,
                layout.window(2),
                Topic::Cqs,
                window(layout.first[2]),
            ),
            (
                adapter::POOLS,
                layout.window(3),
                Topic::Pools,
                window(layout.first[3]),
            ),
        ] {
            rig.write(0, offset(function, place), value);
            assert_eq!(rig.read(0, offset(function, place)), value);
            let setting = rig.settings.pop().unwrap();
            assert!(setting.is("topic", topic) && rig.settings.is_empty());
            let heard = (setting.get("function"), setting.get("value"));
            assert_eq!(heard, (function.into(), given));
        }

        rig.write(function, register::MAC_ADDRESS, 5_u64);
        rig.write(function, register::IP_ADDRESS, 5_u64);
        let mac = rig.read(function, register::MAC_ADDRESS);
        assert_eq!(mac, membership(function).mac);
        assert_eq!(rig.read(function, register::IP_ADDRESS), address);
        let capacity = Capacity::from(rig.read(function, register::CAPACITY));
        let quotas = [
            capacity.vis,
            capacity.regions,
            capacity.cqs,
            capacity.pools.into(),
        ];
        assert_eq!(quotas, layout.count.map(u32::from));
        let status = FunctionStatus {
            function,
            enabled: true,
            pinned: true,
            shared: true,
            vlan: membership(function).vlan,
            ..FunctionStatus::default()
        };
        assert_eq!(rig.status(function), status);
        assert_eq!(
            rig.read(0, offset(function, adapter::STATUS)),
            u64::from(status)
        );
        assert!(rig.settings.is_empty());

        rig.write(0, offset(function, adapter::ADDRESS), 0_u64);
        rig.write(function, register::IP_ADDRESS, 5_u64);
        rig.write(0, offset(function, adapter::ADDRESS), 0_u64);
        assert_eq!(rig.read(function, register::IP_ADDRESS), 5);
        assert_eq!(rig.read(0, offset(function, adapter::ADDRESS)), 0);
        let given: Vec<_> = rig.settings.drain(..).map(|it| it.get("value")).collect();
        assert_eq!(given, [0, 5]);
    }
}

#[test]
fn an_adapter_can_neither_read_nor_write_what_is_function_0s() {
    let mut rig = Shared::new();
    let blocks = (bar::ADAPTERS..offset(9, 0)).step_by(8);
    let places = blocks.filter(|address| address % adapter::BYTES < 0x40);
    for address in places.chain([register::PATIENCE, register::TABLES]) {
        let before = rig.read(0, address);
        rig.write(4, address, 1_u64 << 32);
        assert_eq!(rig.read(4, address), 0, "at {address:#x}");
        assert_eq!(rig.read(0, address), before, "at {address:#x}");
    }
    rig.write(4, register::PORT_CONTROL, 6_u64);
    assert_eq!(rig.read(4, register::PORT_CONTROL), 0);
    assert!(rig.settings.is_empty());
    assert_eq!(rig.card.bench.get("patience"), 16_384);
    rig.write(0, register::PATIENCE, 0xAB12_3456_u64);
    assert_eq!(rig.read(0, register::PATIENCE), 0x12_3456);
    assert_eq!(rig.card.bench.get("patience"), 0x12_3456);
}

#[test]
fn a_window_that_does_not_fit_its_table_is_ignored() {
    let mut rig = Shared::new();
    for (place, size) in [
        (adapter::VIS, SIZES.vis),
        (adapter::REGIONS, SIZES.regions),
        (adapter::CQS, SIZES.cqs),
        (adapter::POOLS, SIZES.pools),
    ] {
        let (size, fits) = (
            size as u32,
            Window {
                first: size as u32 - 1,
                count: 1,
            },
        );
        rig.write(0, offset(2, place), fits);
        for (first, count) in [
            (size, 1),
            (1, size),
            (1 << 16, 1),
            (0, 1 << 17),
            (u32::MAX, 2),
        ] {
            rig.write(0, offset(2, place), Window { first, count });
            assert_eq!(rig.read(0, offset(2, place)), u64::from(fits));
        }
        let own = rig.read(0, offset(0, place));
        rig.write(0, offset(0, place), Window { first: 1, count: 1 });
        assert_eq!(rig.read(0, offset(0, place)), own);
    }
    assert_eq!(rig.settings.len(), 4);
}

#[test]
fn slots_that_function_0_gives_up_are_unused_when_it_gets_them_back() {
    let mut rig = Shared::new();
    (0..6).for_each(|vi| assert!(rig.command(0, STOP_VI, vi, &[])));
    for count in [4, 8] {
        rig.write(0, offset(0, adapter::VIS), Window { first: 0, count });
        assert!(rig.command(0, INSPECT_VI, 3, &[]) && !rig.command(0, INSPECT_VI, 4, &[]));
        assert_eq!(rig.settings.last().unwrap().get("value"), 4 << 32);
    }
    assert!(!rig.command(0, STOP_VI, 5, &[]) && rig.command(0, STOP_VI, 4, &[]));
}

#[test]
fn a_slot_is_fresh_only_once_and_shows_nothing_of_its_earlier_owner() {
    let mut rig = Shared::new();
    rig.card.bench.set("snapshot", [0xEE; 24]);
    let layout = Layout::of(2);
    for (function, fresh) in [(2, true), (2, false), (3, false)] {
        rig.card.set_up(function, layout);
        for vi in 0..4 {
            assert!(rig.command(function, STOP_VI, vi, &[]));
            let order = *rig.orders(function).last().unwrap();
            assert_eq!(order.get("vi"), u64::from(layout.first[0] + vi));
            assert_eq!((order.flag("fresh"), order.flag("raw")), (fresh, vi == 1));
            assert_eq!(rig.read(function, register::SNAPSHOT), 0);
        }
        assert!(rig.command(function, INSPECT_VI, 3, &[]));
        assert_eq!(
            rig.read(function, register::SNAPSHOT + 16),
            u64::MAX / 15 * 14
        );
        assert_eq!(rig.read(5, register::SNAPSHOT), 0);
        rig.write(0, offset(function, adapter::MEMBERSHIP), 0_u64);
        rig.settle();
        assert_eq!(rig.read(function, register::SNAPSHOT), 0);
    }
}

#[test]
fn a_snapshot_outlasts_the_commands_of_other_functions() {
    let mut rig = Shared::new();
    for function in 0..9 {
        rig.card.bench.set("snapshot", 100 + function);
        (0..2).for_each(|_| assert!(rig.command(function, STOP_VI, 0, &[])));
    }
    for function in 0..9 {
        assert_eq!(
            rig.read(function, register::SNAPSHOT),
            100 + u64::from(function)
        );
    }
}

#[test]
fn doorbells_count_from_the_window_and_reach_only_used_slots() {
    let mut rig = Shared::new();
    for function in 0..9 {
        (0..3).for_each(|vi| assert!(rig.command(function, STOP_VI, vi, &[])));
        assert!(rig.command(function, START_POOL, 1, &PoolSetup::default().to_bytes()));
    }
    for function in 0..9 {
        let first = Layout::of(function).first.map(u64::from);
        // Some of these would wrap round to the slots of another function.
        for number in (0..70).chain(0xFFB0..=0xFFFF_u64) {
            for bell in [doorbell::SEND, doorbell::RECEIVE, doorbell::POOL] {
                rig.write(function, page_offset(0) + bell, number);
            }
        }
        rig.settle();
        for rings in [&rig.doorbells, &rig.hints] {
            let rung = rings
                .take()
                .into_iter()
                .map(|it| (it.get("function"), it.get("vi")));
            assert!(rung.eq((0..3).map(|vi| (function.into(), first[0] + vi))));
        }
        let pools = rig.pool_doorbells.take().into_iter();
        assert!(pools.map(|it| it.get("pool")).eq([first[3] + 1]));
    }
}

#[test]
fn functions_take_turns_and_keep_their_own_arguments() {
    let mut rig = Shared::new();
    rig.delay = 300;
    let setup = |function: u8| CqSetup {
        ring: u64::from(function) << 12,
        ..CqSetup::default()
    };
    for word in 0..2 {
        for function in 0..9 {
            let words = setup(function).to_bytes();
            let data = u64::from_le_bytes(words.as_chunks().0[word as usize]);
            rig.write(function, register::ARGUMENT + 8 * word, data);
        }
    }
    // Each asks again as soon as it may.
    while rig.effects.len() < 45 {
        if rig.card.accesses.is_empty() {
            (0..9).for_each(|function| rig.write(function, register::COMMAND, SET_CQ));
        }
        rig.tick();
    }
    let turns: Vec<_> = rig.effects.iter().map(|(function, _)| *function).collect();
    for function in 0..9 {
        let answers = rig.answers(function);
        assert!((4..=6).contains(&answers.len()), "{turns:?}");
        let own = setup(function).to_bytes();
        assert!(
            answers
                .iter()
                .all(|it| it.flag("set_cq") && it.is("setup", own))
        );
    }
}

#[test]
fn each_function_has_its_own_vectors_and_enables() {
    let mut rig = Shared::new();
    let message = |function: u8| 0xFEE0_0000 + (u64::from(function) << 4);
    let vector = bar::MSIX_TABLE + 16 * 7;
    for function in 0..9 {
        rig.write(function, vector, message(function));
        rig.write(function, vector + 8, function);
        rig.write(function, page_offset(7) + doorbell::ARM, 0_u64);
    }
    rig.settle();
    rig.card.bench.set("adapters.msix_mask", 1 << 1);
    rig.card.bench.set("adapters.msix_enable", !(1_u8 << 3));
    rig.card.bench.set("adapters.bus_master", !(1_u8 << 7));
    let woken = |rig: &mut Shared| {
        rig.run(2);
        rig.settle();
        let functions = rig.writes.take().into_iter().map(|write| {
            let function = write.get("function") as u8;
            assert!(write.is("iova", message(function)) && write.is("value", function));
            function
        });
        let mut functions: Vec<_> = functions.collect();
        functions.sort();
        functions
    };
    (0..9)
        .filter(|it| *it != 5)
        .for_each(|it| rig.give_news(it, 7));
    assert_eq!(woken(&mut rig), [0, 1, 3, 6, 7]);
    for function in 0..9 {
        let pending = u64::from([2, 4, 8].contains(&function)) << 7;
        assert_eq!(rig.read(function, bar::MSIX_PENDING), pending);
        assert_eq!(rig.read(function, vector), message(function));
    }
    rig.card.bench.set("adapters.msix_mask", 0);
    rig.card.bench.set("adapters.msix_enable", 0xFF);
    rig.card.bench.set("adapters.bus_master", 0xFF);
    assert_eq!(woken(&mut rig), [2, 4, 8]);
    for function in 0..9 {
        let sent = rig.read(0, counter_offset(function, counter::INTERRUPTS));
        assert_eq!(sent, u64::from(function != 5));
    }
}

#[test]
fn each_function_counts_its_own_events_while_others_are_read_and_reset() {
    let (mut rig, mut rng) = (Shared::new(), rng());
    let mut totals = [[0; COUNT]; 9];
    let passages = [
        ("sent", counter::TX_FRAMES, Some(counter::TX_BYTES)),
        ("received", counter::RX_FRAMES, Some(counter::RX_BYTES)),
        ("forged", counter::TX_FORGED, None),
    ];
    let pulses = [
        ("resender", &[counter::RESENDS, counter::TIMEOUTS][..]),
        ("offender", &[counter::PROTECTION_FAULTS]),
        ("failed_reader", &[counter::DMA_READ_ERRORS]),
        ("completer", &[counter::COMPLETIONS]),
    ];
    // Function 1 gets enough for its meters to come round, and function 8 is reset over and over.
    for cycle in 0..9000 {
        let (bench, live) = (&mut rig.card.bench, cycle < 8990);
        let pick = |rng: &mut fastrand::Rng| [1, 1, 1, rng.usize(..8)][rng.usize(..4)];
        for (port, frames, bytes) in passages {
            let (function, valid) = (pick(&mut rng), live && rng.u8(..8) > 0);
            let length = if cycle % 200 == 0 {
                4200
            } else {
                rng.u64(..128)
            };
            let passage = bench.value(port).with("valid", valid).with("bytes", length);
            bench.set(port, passage.with("function", function));
            totals[function][frames] += u64::from(valid);
            if let Some(bytes) = bytes.filter(|_| valid) {
                totals[function][bytes] += length;
            }
        }
        for (port, counted) in pulses {
            let function = pick(&mut rng);
            bench.set(port, function);
            for &counter in counted {
                let valid = live && rng.u8(..8) > 0;
                bench.set(&format!("events_{counter}"), valid);
                totals[function][counter] += u64::from(valid);
            }
        }
        if rig.card.accesses.is_empty() && live {
            let function = rng.u8(..8);
            rig.card
                .ask(counter_offset(function, OWN_COUNTERS[rng.usize(..12)]));
            rig.write(8, register::RESET, 1_u64);
            rig.write(function, page_offset(1) + doorbell::SEND, 0_u64);
            totals[usize::from(function)][counter::DOORBELLS] += 1;
        }
        rig.tick();
    }
    rig.settle();
    rig.card.replies.take();
    for (function, totals) in (0..).zip(totals) {
        for (counter, total) in totals.into_iter().enumerate() {
            let managed = rig.read(0, counter_offset(function, counter));
            assert_eq!(managed, total, "counter {counter} of {function}");
            if function > 0 {
                assert_eq!(rig.read(function, counters::offset(counter)), total);
            }
        }
    }
    let resends: u64 = totals.iter().map(|it| it[counter::RESENDS]).sum();
    assert_eq!(rig.read(0, counters::offset(counter::RESENDS)), resends);
}

//! An adapter that writes at random, beside functions that do their work.

use fastrand::Rng;
use viaduct_abi::adapters::{adapter, offset};
use viaduct_abi::commands::command::*;
use viaduct_abi::commands::{Region, ViSetup};
use viaduct_abi::doorbells::{doorbell, page_offset};
use viaduct_abi::registers::{bar, register};
use viaduct_hw_tests::{Value, rng};

use super::commands::Effect;
use super::neighbours::Shared;
use super::{BOTH, Layout};

const ROGUE: u8 = 4;
const NEIGHBOURS: [u8; 3] = [0, 3, 5];

/// Queues one or more accesses, most of them near enough to valid to have some effect.
fn scribble(rig: &Shared, rng: &mut Rng) {
    let number = [rng.u16(..3), rng.u16(..10), rng.u16(..), !rng.u16(..50)][rng.usize(..4)];
    let (address, data) = match rng.u8(..12) {
        0 => (rng.u32(..bar::BYTES), rng.u64(..)),
        1 => (rng.u32(..0x100), rng.u64(..) & !u64::from(rng.u8(..4) > 0)),
        2 => (offset(rng.u8(..9), rng.u32(..0x40)), rng.u64(..)),
        3 => (bar::MSIX_TABLE + rng.u32(..0x40), rng.u64(..)),
        4..8 => (page_offset(rng.u8(..2)) + rng.u32(..0x20), number.into()),
        8 => {
            let setup = ViSetup {
                log_mtu: 12,
                level: 2,
                send_cq: rng.u16(..2),
                has_pool: rng.bool(),
                pool: [0, rng.u8(..64)][rng.usize(..2)],
                ..ViSetup::default()
            };
            return rig.post_command(ROGUE, START_VI, number, &setup.to_bytes());
        }
        _ => (register::COMMAND, u64::from(number) << 16 | rng.u64(..13)),
    };
    let halves = [BOTH, BOTH, rng.u8(..4)][rng.usize(..3)];
    let access = rig.card.write_access(address & !7, halves, data);
    let access = access.with("write", rng.u8(..10) > 0);
    rig.card.accesses.push(access.with("function", ROGUE));
}

/// All that the other functions have been given, or have set.
fn belongings(rig: &mut Shared) -> Vec<u64> {
    let own = [
        register::CAPACITY,
        register::SCRATCH,
        register::MAC_ADDRESS,
        register::IP_ADDRESS,
        register::PORT_CONTROL,
        register::FUNCTION,
        register::PATIENCE,
        bar::MSIX_TABLE,
        bar::MSIX_TABLE + 8,
        bar::MSIX_PENDING,
    ];
    let own = NEIGHBOURS
        .into_iter()
        .flat_map(|it| own.map(|address| (it, address)));
    let places = |function| {
        (0..adapter::STATUS)
            .step_by(8)
            .map(move |it| (0, offset(function, it)))
    };
    let all = own.chain((0..9).flat_map(places));
    all.map(|(function, address)| rig.read(function, address))
        .collect()
}

#[test]
fn random_accesses_of_one_adapter_stay_in_its_windows_and_stop_nobody() {
    let (mut rig, mut rng) = (Shared::new(), rng());
    NEIGHBOURS.into_iter().for_each(|it| rig.furnish(it));
    let before = belongings(&mut rig);
    rig.effects.clear();
    rig.settings.clear();
    let layout = Layout::of(ROGUE);
    let inside = |table: usize, value: &Value, field| {
        let slots = layout.first[table]..layout.first[table] + layout.count[table];
        slots.contains(&(value.get(field) as u16))
    };
    let (mut launches, mut resets, mut rings) = (0, 0, 0);

    for _ in 0..400 {
        let function = NEIGHBOURS[rng.usize(..3)];
        let first = Layout::of(function).first;
        let region = Region {
            base: rng.u64(..1 << 60),
            key: rng.u16(..),
            ..Region::default()
        };
        // The rogue comes between all the writes of a command, a ring and an arming.
        let bytes = region.to_bytes();
        let words = bytes.as_chunks().0.iter().map(|it| u64::from_le_bytes(*it));
        let writes = (register::ARGUMENT..).step_by(8).zip(words).chain([
            (page_offset(0) + doorbell::SEND, 2),
            (page_offset(0) + doorbell::POOL, 1),
            (page_offset(0) + doorbell::ARM, 0),
            (register::COMMAND, 1 << 16 | u64::from(SET_REGION)),
        ]);
        for (address, data) in writes {
            (0..rng.u8(..6)).for_each(|_| scribble(&rig, &mut rng));
            rig.write(function, address, data);
        }
        rig.give_news(function, 0);
        while !rig.card.accesses.is_empty() {
            let waiting = rig.card.accesses.len();
            rig.run_until(150, |it| it.card.accesses.len() < waiting);
        }
        let deadline = rig.card.bench.cycle() + 300;
        let woken = |rig: &Shared| {
            rig.writes
                .take()
                .iter()
                .any(|it| it.is("function", function))
        };
        let mut interrupted = false;
        while !interrupted || rig.answers(function).is_empty() {
            assert!(
                rig.card.bench.cycle() < deadline,
                "function {function} was held up"
            );
            if rig.card.accesses.is_empty() {
                scribble(&rig, &mut rng);
            }
            if rng.u8(..4) == 0 {
                rig.give_news(ROGUE, rng.u8(..2));
            }
            rig.tick();
            interrupted |= woken(&rig);
        }
        rig.run(80);
        assert_eq!(rig.card.bench.get("sharing.cut") & !(1 << ROGUE), 0);

        let mut own = Vec::new();
        for (of, effect) in rig.effects.drain(..) {
            match effect {
                _ if of != ROGUE => own.push((of, effect)),
                Effect::Update(update) => assert!(inside(1, &update, "index")),
                Effect::Launch(order) => {
                    let flags = |names: &[&str]| names.iter().any(|it| order.flag(it));
                    let of_vi = flags(&["vi", "stop", "update", "acknowledge"]);
                    assert!(!of_vi || inside(0, &order, "vi"));
                    let of_pool = flags(&["start_pool", "stop_pool", "arm_pool"]);
                    assert!(!of_pool || inside(3, &order, "command.index"));
                    let takes = order.flag("start") && order.flag("setup.has_pool");
                    assert!(!takes || inside(3, &order, "setup.pool"));
                    launches += 1;
                }
                Effect::Answer(answer) => {
                    assert!(!answer.flag("vi") || inside(0, &answer, "vi"));
                    assert!(
                        !answer.flag("set_cq") || answer.get("index") < u64::from(layout.count[2])
                    );
                    resets += usize::from(answer.flag("farewell"));
                }
                _ => {}
            }
        }
        let [(of, Effect::Update(update)), (_, Effect::Answer(answer))] = &own[..] else {
            panic!("function {function} had {own:?}");
        };
        assert!(*of == function && update.is("index", first[1] + 1) && update.is("region", bytes));
        assert!(answer.is("function", function) && !answer.flag("refused"));

        let (rogues, others): (Vec<_>, Vec<_>) = (rig.doorbells.take().into_iter())
            .chain(rig.hints.take())
            .partition(|it| it.is("function", ROGUE));
        assert!(rogues.iter().all(|it| inside(0, it, "vi")));
        assert!(others.len() == 1 && others[0].is("vi", first[0] + 2));
        let mut pools = rig.pool_doorbells.take();
        pools.retain(|it| !inside(3, it, "pool"));
        assert!(pools.len() == 1 && pools[0].is("pool", first[3] + 1));
        rings += rogues.len();
    }

    assert!(
        launches > 50 && resets > 0 && rings > 50,
        "{launches}, {resets}, {rings}"
    );
    for setting in &rig.settings {
        let topic = setting.variant("topic");
        assert!(setting.is("function", ROGUE) && topic != "Membership" && topic != "Share");
    }
    rig.settle();
    rig.card.replies.take();
    assert_eq!(belongings(&mut rig), before);
    assert!(!rig.card.bench.flag("reset_asked"));
}

//! Changes to the adapters of a mock card.

use std::fs;
use std::time::Duration;

use viaduct_abi::adapters::{FunctionStatus, Window, adapter};
use viaduct_abi::counters::counter;
use viaduct_abi::registers::{PortControl, register};

use super::shared::{Functions, SLOTS, ask, draft, name};
use super::*;
use crate::adapters::{Change, Draft, FolderStore, MemoryStore, Portion, Store, Table};
use crate::agent::StartError;

fn managed() -> (Rig, User, MemoryStore) {
    let (mut rig, store) = (Rig::on(Functions::new()), MemoryStore::default());
    let user = rig.manage(&store).unwrap();
    (rig, user, store)
}

fn with(mut draft: Draft, edit: impl FnOnce(&mut Draft)) -> Draft {
    edit(&mut draft);
    draft
}

fn set(of: &str, edit: impl FnOnce(&mut Draft)) -> Change {
    Change::Set(name(of), with(Draft::default(), edit))
}

fn create(of: &str, edit: impl FnOnce(&mut Draft)) -> Change {
    Change::Create(None, with(draft(of), edit))
}

#[test]
fn a_new_adapter_is_stored_and_gets_its_registers() {
    let (mut rig, user, store) = managed();
    let change = create("web", |it| {
        (it.vlan, it.address) = (Some(Some(7)), Some(Some(Ipv4Addr::new(10, 1, 2, 3))));
        (it.minimum, it.cap) = (Some(Portion::percent(25)), Some(Some(Portion::percent(50))));
        it.quotas.vis = Some(20);
    });
    let Ok(Answer::Function(report)) = rig.change(user, change, false) else {
        panic!("no report");
    };
    assert_eq!(store.load().unwrap()[&1], report.profile.unwrap().into());
    let card = rig.functions();
    let (membership, share) = (card.membership(1), card.share(1));
    assert!(membership.enabled);
    assert_eq!((membership.mac, membership.vlan), (0x0200_0000_0177, 7));
    assert_eq!(card.get(1, adapter::ADDRESS), 0x0A01_0203);
    // 100 Gb/s is 51,200 bytes in 1,024 cycles of 4 ns.
    assert_eq!(
        (share.minimum, share.cap, share.read_tags),
        (12_800, 25_600, 64)
    );
    assert_eq!(card.share(0).minimum, 5120);
    let windows = [(68, 22), (80, 10), (32, 4), (8, 1)];
    assert_eq!(
        card.windows(1),
        windows.map(|(first, count)| Window { first, count })
    );
    assert_eq!(card.own_ends(), [68, 80, 32, 8]);
    assert_eq!(rig.agents[0].card().vis, 66);
}

#[test]
fn what_is_refused_says_why_and_changes_neither_card_nor_store() {
    let (mut rig, user, store) = managed();
    let pinned = Some(Some(Ipv4Addr::new(10, 0, 0, 9)));
    let first = with(draft("a"), |it| {
        (it.minimum, it.address) = (Some(Portion(855)), pinned)
    });
    rig.create(user, first);
    rig.create(user, draft("b"));
    rig.functions().in_use[1] = true;
    let state = |rig: &mut Rig| {
        (
            rig.functions().clone(),
            store.load().unwrap(),
            rig.agents[0].card(),
        )
    };
    let before = state(&mut rig);
    let small = |of, edit: fn(&mut Draft)| {
        create(of, |it| {
            it.minimum = Some(Portion(0));
            edit(it);
        })
    };
    for (change, reason) in [
        (create("c", |_| {}), "105.5% in all; give at most 4.5%"),
        (
            set("b", |it| it.minimum = Some(Portion(146))),
            "100.1% in all",
        ),
        (
            set("b", |it| it.minimum = Some(Portion(u16::MAX))),
            "6639% in all",
        ),
        (
            set("b", |it| it.cap = Some(Some(Portion(99)))),
            "cap of 9.9% is below",
        ),
        (
            set("b", |it| it.name = Some(name("a"))),
            "an adapter \"a\" already",
        ),
        (
            set("b", |it| it.address = pinned),
            "\"a\" has the address 10.0.0.9",
        ),
        (
            set("b", |it| it.read_tags = Some(0)),
            "read-tags cannot be 0",
        ),
        (
            set("b", |it| it.vlan = Some(Some(4095))),
            "vlan cannot be 4095",
        ),
        (set("b", |it| it.quotas.cqs = Some(0)), "cqs cannot be 0"),
        (
            set("b", |it| it.mac = Some(1 << 40)),
            "mac cannot be 01:00:00:00:00:00",
        ),
        (
            set("b", |it| it.quotas.pools = Some(u32::MAX)),
            "give at most 8,",
        ),
        (
            small("aa", |_| {}),
            "\"a\" has the MAC address 02:00:00:00:01:61",
        ),
        (
            small("c", |it| it.mac = Some(config(0).mac)),
            "management function has the MAC",
        ),
        (
            small("c", |it| it.address = Some(Some(address(0)))),
            "management function has the address",
        ),
        (small("c", |it| it.mac = None), "no mac"),
        (
            small("c", |it| it.quotas.vis = Some(66)),
            "66 VIs does not fit; give at most 65,",
        ),
        (
            Change::Create(Some(2), draft("c")),
            "function 2 is the adapter \"b\"",
        ),
        (Change::Create(Some(0), draft("c")), "function cannot be 0"),
        (Change::Create(Some(9), draft("c")), "function cannot be 9"),
        (Change::Delete(name("c")), "no adapter \"c\""),
        (Change::Delete(name("a")), "in use"),
        (set("a", |it| it.vlan = Some(Some(2))), "--force"),
    ] {
        let objection = rig.change(user, change, false).unwrap_err();
        assert!(objection.contains(reason), "{objection}");
        assert_eq!(state(&mut rig), before);
    }
}

#[test]
fn a_change_that_cannot_be_stored_is_not_made() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("é".repeat(120)).join("é".repeat(120));
    let mut rig = Rig::on(Functions::new());
    let user = rig.manage(&FolderStore::new(&path)).unwrap();
    rig.create(user, draft("a"));
    fs::remove_dir_all(&path).unwrap();
    fs::write(&path, "in the way").unwrap();
    let before = (rig.functions().clone(), rig.agents[0].plan().cloned());
    for change in [create("b", |_| {}), Change::Delete(name("a"))] {
        let answer = rig.call(user, ask(change, false));
        let message = Message::Reply(RequestId(u64::MAX), answer.clone());
        assert!(postcard::to_stdvec(&message).unwrap().len() <= MAX_MESSAGE_BYTES);
        let Ok(Answer::Objection(reason)) = answer else {
            panic!("{answer:?}");
        };
        assert!(reason.starts_with("cannot change the profile") && reason.ends_with("that folder"));
        assert_eq!(
            (rig.functions().clone(), rig.agents[0].plan().cloned()),
            before
        );
    }
}

#[test]
fn only_addresses_and_quotas_need_a_reset_and_it_disturbs_no_other_adapter() {
    let (mut rig, user, _) = managed();
    for name in ["a", "b", "c"] {
        rig.create(user, draft(name));
    }
    rig.functions().in_use = [true; 9];
    let live = set("b", |it| {
        (it.name, it.read_tags) = (Some(name("d")), Some(40));
        (it.minimum, it.cap) = (Some(Portion(800)), Some(Some(Portion(900))));
    });
    rig.change(user, live, false).unwrap();
    let card = rig.functions();
    assert_eq!((card.share(2).minimum, card.share(0).minimum), (40_960, 0));
    assert_eq!(card.disabled, [0_u8; 0]);

    let larger = set("d", |it| it.quotas.regions = Some(30));
    rig.change(user, larger, true).unwrap();
    let card = rig.functions();
    assert!(card.membership(2).enabled && card.disabled == [2]);
    assert_eq!(card.windows(2).map(|it| it.first), [70, 29, 28, 7]);
    assert_eq!(rig.agents[0].deadline(), None);
}

#[test]
fn the_management_function_keeps_the_slots_that_it_uses_and_gets_the_others_back() {
    let (mut rig, user, _) = managed();
    let vis = Vec::from_iter((0..85).map(|_| rig.vi(user, SERVICE)));
    let objection = rig.change(user, create("a", |_| {}), false).unwrap_err();
    assert!(objection.contains("8 VIs does not fit; give at most 1,"));
    for vi in &vis[78..] {
        rig.call(user, Call::DestroyVi(*vi)).unwrap();
    }
    rig.create(user, draft("a"));
    let (tag, iova) = rig.tag_and_space(user);
    let another = Call::CreateVi(vi_spec(tag, iova));
    assert_eq!(rig.call(user, another.clone()), Err(Refusal::Exhausted));

    let deletion = rig.begin(user, ask(Change::Delete(name("a")), false));
    assert_eq!(rig.reply(deletion), None);
    assert_eq!(rig.call(user, another), Err(Refusal::Exhausted));
    assert_eq!(rig.finish(deletion), Ok(Answer::Done));
    let again = Vec::from_iter((0..10).map(|_| rig.vi(user, SERVICE).0));
    assert_eq!(again, Vec::from_iter(80..90));
}

#[test]
fn a_slot_passes_to_an_adapter_only_once_the_card_has_cleared_it() {
    let (mut rig, user, _) = managed();
    let (tag, iova) = rig.tag_and_space(user);
    let handles = Vec::from_iter((0..89).map(|_| register(&mut rig, user, region(tag, iova))));
    let creation = rig.send(user, ask(create("a", |_| {}), false));
    for handle in &handles[79..] {
        rig.send(user, Call::Deregister(*handle));
    }
    rig.settle();
    assert!(matches!(rig.finish(creation), Ok(Answer::Function(_))));
}

#[test]
fn changes_take_turns_and_a_client_that_goes_leaves_no_answer_for_the_next() {
    let (mut rig, user, store) = managed();
    rig.create(user, draft("a"));
    let leaver = rig.user(0);
    let begun = rig.begin(leaver, ask(Change::Delete(name("a")), false));
    let queued = rig.begin(leaver, ask(create("b", |_| {}), false));
    let last = rig.begin(user, ask(create("c", |_| {}), false));
    rig.agents[0].disconnect(leaver.1);
    rig.settle();
    assert_eq!(rig.user(0), leaver);
    assert!(matches!(rig.finish(last), Ok(Answer::Function(it)) if it.function == 1));
    assert_eq!([rig.reply(begun), rig.reply(queued)], [None, None]);
    assert_eq!(store.load().unwrap().len(), 1);
}

#[test]
fn a_reset_that_does_not_end_hangs_nobody_and_the_change_follows_when_it_does() {
    let (mut rig, user, _) = managed();
    rig.create(user, draft("a"));
    rig.functions().reset_time = Duration::from_secs(3);
    let change = set("a", |it| it.vlan = Some(Some(5)));
    let objection = rig.change(user, change, false).unwrap_err();
    assert!(objection.starts_with("the change is stored, but function 1 does not come out"));
    let objection = rig.change(user, create("b", |_| {}), false).unwrap_err();
    assert!(objection.starts_with("function 1 does not come out"));
    while rig.advance() {}
    let membership = rig.functions().membership(1);
    assert!(membership.enabled && membership.vlan == 5);
}

/// The mock card checks that no slot ever has two owners.
#[test]
fn after_any_changes_the_card_has_what_the_store_holds() {
    let ((mut rig, user, store), mut random) = (managed(), fastrand::Rng::with_seed(1));
    let mut accepted = 0;
    for _ in 0..1000 {
        let of = random.char('a'..='j').to_string();
        let edit = with(draft(&of), |it| {
            let table = Table::ALL[random.usize(..4)];
            it.quotas[table] = Some(random.u32(..SLOTS[table as usize] / 3));
            it.minimum = Some(Portion(random.u16(..300)));
        });
        let change = match random.u8(..4) {
            0 => Change::Delete(name(&of)),
            1 => Change::Set(name(&of), edit),
            2 => Change::Replace(edit),
            _ => Change::Create(None, edit),
        };
        accepted += usize::from(rig.change(user, change, false).is_ok());
        let (card, drafts) = (rig.functions(), store.load().unwrap());
        for function in 1..9 {
            let (stored, windows) = (drafts.get(&function), card.windows(function));
            assert_eq!(card.membership(function).enabled, stored.is_some());
            for (table, reserved) in Table::ALL.into_iter().zip([2, 1, 1, 0]) {
                let count = windows[table as usize].count;
                assert!(stored.is_none_or(|it| it.quotas[table] == Some(count - reserved)));
            }
        }
        let live = drafts.keys().chain(&[0]);
        assert!(
            live.map(|it| u32::from(card.share(*it).minimum))
                .sum::<u32>()
                <= 51_200
        );
    }
    assert!((300..900).contains(&accepted), "{accepted}");
}

#[test]
fn each_function_is_reported_with_its_own_counters() {
    let (mut rig, user, _) = managed();
    let next = |rig: &mut Rig, first| match rig.call(user, Call::NextFunction(first)) {
        Ok(Answer::Function(it)) => Some((it.function, it.state, it.counter(counter::TX_BYTES))),
        _ => None,
    };
    assert_eq!(next(&mut rig, 0), Some((0, State::Idle, 0x1008)));
    let long = with(draft(&"n".repeat(64)), |it| {
        it.address = Some(Some(address(7)))
    });
    let Ok(Answer::Function(mut report)) = rig.change(user, Change::Create(Some(5), long), false)
    else {
        panic!("no report");
    };
    rig.functions().in_use[5] = true;
    assert_eq!(next(&mut rig, 0), Some((0, State::Idle, 0x4208)));
    assert_eq!(next(&mut rig, 1), Some((5, State::InUse, 0x5608)));
    assert_eq!([next(&mut rig, 6), next(&mut rig, 255)], [None, None]);

    (report.counters, report.time) = ([u64::MAX; 12], Duration::MAX);
    let message = Message::Reply(RequestId(u64::MAX), Ok(Answer::Function(report)));
    assert!(postcard::to_stdvec(&message).unwrap().len() <= MAX_MESSAGE_BYTES);
}

#[test]
fn a_loopback_and_adapters_exclude_one_another() {
    let (mut rig, user, _) = managed();
    let tester = rig.user(0);
    rig.call(tester, Call::LoopBack(Loopback::Mac)).unwrap();
    let objection = rig.change(user, create("a", |_| {}), false).unwrap_err();
    assert!(objection.contains("loopback test"));
    rig.call(tester, Call::Close).unwrap();
    rig.create(user, draft("a"));
    let answer = rig.call(tester, Call::LoopBack(Loopback::Mac));
    assert!(matches!(answer, Ok(Answer::Objection(it)) if it.contains("shared")));
    assert_eq!(rig.card(0).registers[&register::PORT_CONTROL], 0);
}

#[test]
fn the_agent_of_an_adapter_keeps_to_its_profile_and_manages_nothing() {
    let port = PortControl {
        dscp: 26,
        ..PortControl::default()
    };
    let start = |enabled, pinned: Ipv4Addr| {
        let status = FunctionStatus {
            function: 3,
            enabled,
            shared: true,
            pinned: true,
            ..FunctionStatus::default()
        };
        let mut card = MockCard::new();
        card.registers.extend([
            (register::FUNCTION, status.into()),
            (register::MAC_ADDRESS, 0x02AA_BBCC_DDEE),
            (register::IP_ADDRESS, pinned.to_bits().into()),
            (register::PORT_CONTROL, port.into()),
        ]);
        Agent::new(card, config(0))
    };
    assert!(matches!(
        start(false, address(0)),
        Err(StartError::NoAdapter(3))
    ));
    let error = start(true, address(8)).err().unwrap().to_string();
    assert!(error.contains("only the address 10.0.0.9; give that, not 10.0.0.1"));

    let mut rig = Rig::new();
    rig.agents[0] = start(true, address(0)).unwrap();
    rig.settle();
    assert_eq!(rig.agents[0].card().mac, 0x02AA_BBCC_DDEE);
    // Its REQs name this class, and not that of its own settings.
    assert_eq!(rig.agents[0].port_control, port);
    assert!(rig.manage(&MemoryStore::default()).is_err());
    let user = rig.user(0);
    let objection = rig.change(user, create("a", |_| {}), false).unwrap_err();
    assert!(objection.contains("function 0"));
    let answer = rig.call(user, Call::LoopBack(Loopback::Cage));
    assert!(matches!(answer, Ok(Answer::Objection(_))));
}

//! Bring-up, allocation, the checks on clients, and reclaiming.

use viaduct_abi::registers::register;

use super::*;
use crate::agent::Usage;
use crate::agent::space::MAX_ALLOCATIONS;

#[test]
fn a_foreign_card_another_version_or_a_bad_mtu_is_named() {
    for (offset, value, mtu, words) in [
        (register::MAGIC, u64::MAX, 4096, "no Viaduct card"),
        (register::VERSION, 99, 4096, "version 99"),
        (
            register::CAPACITY,
            0x8008_0010_0020_0001,
            4096,
            "table sizes",
        ),
        (register::SCRATCH, 0, 1500, "1500 is not a path MTU"),
    ] {
        let mut card = MockCard::new();
        card.registers.insert(offset, value);
        let error = Agent::new(card, Config { mtu, ..config(0) }).err().unwrap();
        assert!(error.to_string().contains(words), "{error}");
    }
}

#[test]
fn a_request_made_before_the_card_is_up_waits_for_it() {
    let mut rig = Rig::new();
    rig.agents[0] = Agent::new(MockCard::new(), config(0)).unwrap();
    rig.card(0).stalled = true;
    let user = rig.user(0);
    let vi = rig.vi(user, SERVICE);
    let request = rig.begin(user, connect(vi, address(1)));
    rig.card(0).stalled = false;
    rig.settle();
    assert_eq!(rig.reply(request), Some(Err(Refusal::NoMatch)));
}

#[test]
fn each_limit_is_as_described_and_one_more_is_refused() {
    let mut rig = Rig::new();
    let user = rig.user(0);
    let Ok(Answer::Card(card)) = rig.call(user, Call::Describe) else {
        panic!("no description");
    };
    assert_eq!((card.vis, card.regions, card.cqs), (14, 15, 3));
    let (tag, iova) = rig.tag_and_space(user);
    for (call, limit) in [
        (Call::CreateVi(vi_spec(tag, iova)), card.vis),
        (Call::Register(region(tag, iova)), card.regions),
        (Call::CreateCq(RingSpec { iova, log_depth: 4 }), card.cqs),
        (Call::Reserve(card.mappable_bytes), 1),
    ] {
        (0..limit).for_each(|_| assert!(rig.call(user, call.clone()).is_ok(), "{call:?}"));
        assert_eq!(rig.call(user, call), Err(Refusal::Exhausted));
    }
    assert_eq!(std::iter::from_fn(|| rig.agents[0].connect()).count(), 62);
}

#[test]
fn reservations_that_hold_nothing_run_out_and_come_back_with_their_client() {
    let mut rig = Rig::new();
    let (greedy, other) = (rig.user(0), rig.user(0));
    let is_granted = |_: &usize| {
        rig.send(greedy, Call::Reserve(4096));
        let reply = rig.agents[0].take_message();
        matches!(reply, Some((_, Message::Reply(_, Ok(_)))))
    };
    let granted = (0..=MAX_ALLOCATIONS).take_while(is_granted).count();
    // The agent has two of its own.
    assert_eq!(granted, MAX_ALLOCATIONS - 2);
    let more = Call::Reserve(4096);
    assert_eq!(rig.call(other, more.clone()), Err(Refusal::Exhausted));
    rig.agents[0].disconnect(greedy.1);
    rig.settle();
    assert!(rig.call(other, more).is_ok());
}

#[test]
fn a_client_can_name_nothing_of_anothers() {
    let mut rig = Rig::new();
    let (owner, other) = (rig.user(0), rig.user(0));
    let (tag, iova) = rig.tag_and_space(owner);
    let handle = register(&mut rig, owner, region(tag, iova));
    let vi = rig.vi(owner, SERVICE);
    let Ok(Answer::Cq(cq)) = rig.call(owner, Call::CreateCq(RingSpec { iova, log_depth: 4 }))
    else {
        panic!("no completion queue");
    };
    let (own_tag, own_iova) = rig.tag_and_space(other);
    let mut feeding = vi_spec(own_tag, own_iova);
    feeding.receive.cq = Some(cq);
    let before = rig.agents[0].usage();
    for (call, refusal) in [
        (Call::Release(iova), Refusal::Invalid),
        (Call::DestroyTag(tag), Refusal::Invalid),
        (Call::Deregister(handle), Refusal::Invalid),
        (Call::DestroyCq(cq), Refusal::Invalid),
        (Call::DestroyVi(vi), Refusal::Invalid),
        (Call::Disconnect(vi), Refusal::Invalid),
        (Call::SetVi(vi, own_tag, SERVICE), Refusal::Invalid),
        (set_region(handle, own_tag, false), Refusal::Invalid),
        (
            Call::MoveCq(
                cq,
                RingSpec {
                    iova: own_iova,
                    log_depth: 4,
                },
            ),
            Refusal::Invalid,
        ),
        (peer(vi, b"", 1, b""), Refusal::Invalid),
        (Call::Disconnect(ViNumber(1)), Refusal::Invalid),
        (connect(vi, address(1)), Refusal::Invalid),
        (Call::Register(region(tag, own_iova)), Refusal::InvalidTag),
        (
            Call::Register(region(Tag(0), own_iova)),
            Refusal::InvalidTag,
        ),
        (Call::Register(region(own_tag, iova)), Refusal::Invalid),
        (
            Call::CreateCq(RingSpec { iova, log_depth: 4 }),
            Refusal::Invalid,
        ),
        (Call::CreateVi(vi_spec(tag, own_iova)), Refusal::InvalidTag),
        (Call::CreateVi(vi_spec(own_tag, iova)), Refusal::Invalid),
        (Call::CreateVi(feeding), Refusal::Invalid),
    ] {
        assert_eq!(rig.call(other, call.clone()), Err(refusal), "{call:?}");
    }
    assert_eq!(rig.agents[0].usage(), before);
}

#[test]
fn ranges_and_sizes_out_of_bounds_are_refused() {
    let mut rig = Rig::new();
    let user = rig.user(0);
    let (tag, iova) = rig.tag_and_space(user);
    let good = region(tag, iova);
    let ring = |offset, log_depth| {
        Call::CreateCq(RingSpec {
            iova: Iova(iova.0 + offset),
            log_depth,
        })
    };
    for call in [
        Call::Reserve(0),
        Call::Reserve(100),
        Call::Register(RegionSpec { length: 0, ..good }),
        Call::Register(RegionSpec {
            length: good.length + 1,
            ..good
        }),
        Call::Register(RegionSpec {
            length: u64::MAX,
            ..good
        }),
        Call::Register(RegionSpec {
            address: u64::MAX,
            ..good
        }),
        Call::Register(RegionSpec {
            iova: Iova(iova.0 + 1),
            ..good
        }),
        Call::Register(RegionSpec {
            iova: Iova(u64::MAX),
            ..good
        }),
        Call::Register(RegionSpec {
            writable: false,
            remote_write: true,
            ..good
        }),
        ring(8, 4),
        ring(64, 13),
        ring(0, 255),
        Call::Listen(vec![0; 21]),
    ] {
        assert_eq!(
            rig.call(user, call.clone()),
            Err(Refusal::Invalid),
            "{call:?}"
        );
    }
}

#[test]
fn a_region_holds_its_tag_and_its_mapping_until_the_card_has_cleared_it() {
    let mut rig = Rig::new();
    let user = rig.user(0);
    let (tag, iova) = rig.tag_and_space(user);
    let handle = register(&mut rig, user, region(tag, iova));
    rig.card(0).stalled = true;
    let deregister = rig.begin(user, Call::Deregister(handle));
    assert_eq!(rig.reply(deregister), None);
    assert_eq!(rig.call(user, Call::Release(iova)), Err(Refusal::InUse));
    assert_eq!(rig.call(user, Call::DestroyTag(tag)), Err(Refusal::InUse));
    rig.card(0).stalled = false;
    rig.settle();
    assert_eq!(rig.call(user, Call::Release(iova)), Ok(Answer::Done));
    assert_eq!(rig.call(user, Call::DestroyTag(tag)), Ok(Answer::Done));
    assert_eq!(rig.card(0).unmapped, [iova]);
    assert_eq!(rig.tag_and_space(user).1, iova);
}

#[test]
fn a_client_that_vanishes_is_unmapped_only_after_the_card_has_let_go() {
    let mut rig = Rig::new();
    let (client, server) = (rig.user(0), rig.user(1));
    let (tag, iova) = rig.tag_and_space(client);
    register(&mut rig, client, region(tag, iova));
    let vis = [client, server].map(|user| rig.vi(user, SERVICE));
    let listening = rig.begin(server, listen());
    rig.begin(client, connect(vis[0], address(1)));
    let Ok(Answer::Incoming { connection, .. }) = rig.finish(listening) else {
        panic!("no request");
    };
    rig.call(server, Call::Accept(connection, start(vis[1])))
        .unwrap();

    rig.card(0).stalled = true;
    rig.agents[0].disconnect(client.1);
    rig.settle();
    assert_eq!(
        (rig.card(0).unmapped.len(), rig.agents[0].usage().clients),
        (0, 1)
    );
    rig.card(0).stalled = false;
    while rig.card(0).unmapped.is_empty() {
        assert!(rig.card(0).answer());
        rig.agents[0].poll();
    }
    assert_eq!(
        (rig.card(0).running.len(), rig.card(0).regions.len()),
        (1, 1),
        "the agent's own"
    );
    rig.settle();
    assert_eq!(rig.card(0).unmapped.len(), 2);
    assert_eq!(rig.agents[0].usage(), Usage::default());
    assert_eq!(rig.notices(server), [Cause::PeerLeft]);
}

#[test]
fn the_longest_messages_fit_the_bound() {
    let name = "n".repeat(MAX_HOST_NAME_BYTES);
    let id = RequestId(u64::MAX);
    let call = Call::HostByName(name.clone());
    assert!(postcard::to_stdvec(&Request { id, call }).unwrap().len() <= MAX_MESSAGE_BYTES);
    for answer in [
        Answer::Host(name, address(0)),
        Answer::Hosts(vec![Ipv4Addr::BROADCAST; HOSTS_PER_ANSWER]),
        Answer::Counters(vec![u64::MAX; viaduct_abi::counters::COUNT]),
    ] {
        let reply = Message::Reply(id, Ok(answer));
        assert!(postcard::to_stdvec(&reply).unwrap().len() <= MAX_MESSAGE_BYTES);
    }
}

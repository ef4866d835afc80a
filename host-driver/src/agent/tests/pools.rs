//! Pools, and the VIs that name them.

use viaduct_abi::queues::{fault, kind};

use super::*;

/// A client on node 0 with a pool of 16 entries, and what a VI that has only that pool would be.
fn pooled(rig: &mut Rig) -> (User, PoolNumber, ViSpec) {
    let user = rig.user(0);
    let (tag, iova) = rig.tag_and_space(user);
    let ring = RingSpec { iova, log_depth: 4 };
    let calls = [
        Call::CreatePool(PoolSpec { ring, tag }),
        Call::CreateCq(ring),
    ];
    let [Ok(Answer::Pool(pool)), Ok(Answer::Cq(cq))] = calls.map(|call| rig.call(user, call))
    else {
        panic!("no pool");
    };
    let receive = ReceiveSpec {
        ring: None,
        cq: Some(cq),
        pool: Some(pool),
    };
    (
        user,
        pool,
        ViSpec {
            receive,
            ..vi_spec(tag, iova)
        },
    )
}

fn create(rig: &mut Rig, user: User, spec: ViSpec) -> ViNumber {
    match rig.call(user, Call::CreateVi(spec)) {
        Ok(Answer::Vi(vi)) => vi,
        other => panic!("{other:?}"),
    }
}

fn lows(rig: &mut Rig) -> Vec<(User, Message)> {
    rig.settle();
    let low = |(_, message): &mut (_, Message)| matches!(message, Message::PoolLow(_));
    rig.inbox.extract_if(.., low).collect()
}

#[test]
fn a_vi_with_only_a_pool_runs_on_it_and_both_go_with_their_client() {
    let mut rig = Rig::new();
    pooled(&mut rig);
    let (user, pool, spec) = pooled(&mut rig);
    let setup = rig.card(0).pools[&1];
    assert_eq!(
        (setup.ring, setup.log_depth, setup.page),
        (spec.send.ring.iova.0, 4, user.1.0)
    );
    let (vi, far) = (create(&mut rig, user, spec), rig.user(1));
    let other = rig.vi(far, SERVICE);
    rig.begin(far, peer(other, b"", 0, b""));
    rig.call(user, peer(vi, b"", 1, b"")).unwrap();
    let setup = rig.card(0).running[&vi.0];
    assert_eq!(
        (setup.has_pool, setup.pool, setup.no_receive_queue),
        (true, 1, true)
    );
    assert_eq!(setup.receive_ring, setup.send_ring);
    let report = PoolReport {
        pool,
        page: user.1,
        tag: spec.tag,
        depth: 16,
        vis: 1,
    };
    assert_eq!(
        rig.call(user, Call::NextPool(pool)),
        Ok(Answer::PoolReport(report))
    );

    rig.agents[0].disconnect(user.1);
    rig.settle();
    assert_eq!(
        (rig.card(0).pools.len(), rig.agents[0].usage().pools),
        (1, 1)
    );
    assert_eq!(pooled(&mut rig).1, pool);
}

#[test]
fn a_pool_outlives_its_vis_and_its_ring_outlives_the_pool() {
    let mut rig = Rig::new();
    let (user, pool, spec) = pooled(&mut rig);
    let vi = create(&mut rig, user, spec);
    assert_eq!(rig.call(user, Call::DestroyPool(pool)), Err(Refusal::InUse));
    rig.call(user, Call::DestroyVi(vi)).unwrap();
    rig.call(user, Call::DestroyCq(spec.receive.cq.unwrap()))
        .unwrap();
    rig.card(0).stalled = true;
    let destroy = rig.begin(user, Call::DestroyPool(pool));
    let frees = [
        Call::Release(spec.send.ring.iova),
        Call::DestroyTag(spec.tag),
    ];
    for call in frees.clone() {
        assert_eq!(rig.call(user, call), Err(Refusal::InUse));
    }
    assert_eq!(rig.reply(destroy), None);
    rig.card(0).stalled = false;
    rig.settle();
    assert!(rig.card(0).pools.is_empty());
    for call in frees {
        assert_eq!(rig.call(user, call), Ok(Answer::Done));
    }
}

#[test]
fn a_pool_is_for_its_own_client_and_tag_and_needs_a_completion_queue() {
    let mut rig = Rig::new();
    let [(user, pool, spec), (_, foreign, _)] = [(); 2].map(|()| pooled(&mut rig));
    let (tag, iova) = rig.tag_and_space(user);
    let vi = create(&mut rig, user, spec);
    let receiving = |cq, pool| {
        let receive = ReceiveSpec {
            ring: None,
            cq,
            pool: Some(pool),
        };
        Call::CreateVi(ViSpec { receive, ..spec })
    };
    let new = |tag, log_depth| {
        Call::CreatePool(PoolSpec {
            ring: RingSpec { iova, log_depth },
            tag,
        })
    };
    for (call, refusal) in [
        (Call::CreateVi(ViSpec { tag, ..spec }), Refusal::InvalidTag),
        (Call::SetVi(vi, tag, SERVICE), Refusal::InvalidTag),
        (receiving(None, pool), Refusal::Invalid),
        (receiving(spec.receive.cq, foreign), Refusal::Invalid),
        (Call::ArmPool(foreign, 1), Refusal::Invalid),
        (Call::ArmPool(pool, 17), Refusal::Invalid),
        (Call::DestroyPool(foreign), Refusal::Invalid),
        (new(Tag(0), 4), Refusal::InvalidTag),
        (new(tag, 11), Refusal::Invalid),
        (new(tag, 4), Refusal::Exhausted),
    ] {
        assert_eq!(rig.call(user, call.clone()), Err(refusal), "{call:?}");
    }
}

#[test]
fn low_water_reaches_the_owner_even_if_the_cards_report_is_overwritten() {
    let mut rig = Rig::new();
    let [_, (user, pool, _)] = [(); 2].map(|()| pooled(&mut rig));
    for faults in [0, 5000] {
        rig.call(user, Call::ArmPool(pool, 16)).unwrap();
        assert_eq!(rig.card(0).pools[&pool.0].mark, 16);
        assert_eq!(lows(&mut rig), []);
        rig.card(0).report(pool.0, kind::POOL_LOW, 0);
        (0..faults).for_each(|_| rig.card(0).report(15, kind::FAULT, fault::RING));
        assert_eq!(lows(&mut rig), [(user, Message::PoolLow(pool))]);
    }
}

/// The card hands a buffer back before it answers the stop.
#[test]
fn a_client_hears_of_a_broken_vi_only_once_the_card_has_stopped_it() {
    let mut pair = Pair::new();
    pair.connect();
    pair.rig.card(0).stalled = true;
    pair.rig
        .card(0)
        .report(pair.vis[0].0, kind::FAULT, fault::DESCRIPTOR);
    pair.rig.settle();
    assert_eq!(pair.rig.notices(pair.users[0]), []);
    pair.rig.card(0).stalled = false;
    pair.rig.settle();
    assert_eq!(
        pair.rig.notices(pair.users[0]),
        [Cause::Fault(fault::DESCRIPTOR)]
    );
}

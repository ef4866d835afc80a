//! Changing what is in use.

use viaduct_abi::commands::command::{SET_REGION, STOP_VI};

use super::*;

#[test]
fn a_regions_change_is_answered_only_after_a_fence_and_moves_it_to_its_new_tag() {
    let mut rig = Rig::new();
    let user = rig.user(0);
    let [(old, iova), (new, _)] = [(); 2].map(|()| rig.tag_and_space(user));
    let handle = register(&mut rig, user, region(old, iova));
    let read_only = register(
        &mut rig,
        user,
        RegionSpec {
            writable: false,
            ..region(new, iova)
        },
    );
    assert_eq!(
        rig.call(user, set_region(read_only, new, true)),
        Err(Refusal::Invalid)
    );
    assert_eq!(
        rig.call(user, set_region(handle, Tag(0), true)),
        Err(Refusal::InvalidTag)
    );
    rig.call(user, Call::Deregister(read_only)).unwrap();

    rig.card(0).log.clear();
    rig.send(user, set_region(handle, new, true));
    while rig.agents[0].take_message().is_none() {
        assert!(rig.card(0).answer());
        rig.agents[0].poll();
    }
    assert_eq!(
        rig.card(0).log,
        [(SET_REGION, handle.index()), (STOP_VI, 0)]
    );
    let slot = rig.card(0).regions[&handle.index()];
    assert_eq!(
        (slot.key, slot.tag, slot.remote_write),
        (handle.key(), new.0, true)
    );
    assert_eq!(rig.call(user, Call::DestroyTag(new)), Err(Refusal::InUse));
    assert_eq!(rig.call(user, Call::DestroyTag(old)), Ok(Answer::Done));
}

#[test]
fn a_vi_that_is_not_idle_changes_only_its_tag_and_rights() {
    let mut pair = Pair::new();
    let unreliable = Service {
        reliability: Reliability::Unreliable,
        ..SERVICE
    };
    let readable = |service| Service {
        remote_write: false,
        remote_read: true,
        ..service
    };
    assert_eq!(
        pair.set(0, readable(unreliable)),
        Err(Refusal::InvalidRdmaRead)
    );
    let too_long = Service {
        max_transfer: (1 << 24) + 1,
        ..SERVICE
    };
    assert_eq!(pair.set(0, too_long), Err(Refusal::InvalidTransferSize));

    pair.seek(0);
    assert_eq!(pair.set(0, unreliable), Err(Refusal::InvalidState));
    pair.set(0, readable(SERVICE)).unwrap();
    pair.seek(1);
    assert_eq!(
        (pair.setup(0).remote_write, pair.setup(0).remote_read),
        (false, true)
    );

    let (user, old) = (pair.users[0], pair.report(0).tag);
    let (new, _) = pair.rig.tag_and_space(user);
    pair.rig
        .call(user, Call::SetVi(pair.vis[0], new, SERVICE))
        .unwrap();
    assert_eq!(
        (pair.setup(0).tag, pair.setup(0).remote_read),
        (new.0, false)
    );
    assert_eq!(
        pair.rig.call(user, Call::DestroyTag(new)),
        Err(Refusal::InUse)
    );
    assert_eq!(pair.rig.call(user, Call::DestroyTag(old)), Ok(Answer::Done));

    pair.disconnect(1);
    assert_eq!(pair.set(0, unreliable), Err(Refusal::InvalidState));
    pair.disconnect(0);
    assert_eq!(pair.set(0, unreliable), Ok(Answer::Done));
}

#[test]
fn a_completion_queue_holds_both_rings_until_the_card_has_moved_it() {
    let mut rig = Rig::new();
    let user = rig.user(0);
    let [old, new] = [(); 2].map(|()| rig.tag_and_space(user).1);
    let ring = |iova, log_depth| RingSpec { iova, log_depth };
    let Ok(Answer::Cq(cq)) = rig.call(user, Call::CreateCq(ring(old, 4))) else {
        panic!("no completion queue");
    };
    assert_eq!(
        rig.call(user, Call::MoveCq(cq, ring(new, 14))),
        Err(Refusal::Invalid)
    );
    rig.card(0).stalled = true;
    let moving = rig.begin(user, Call::MoveCq(cq, ring(new, 13)));
    assert_eq!(rig.call(user, Call::Release(old)), Err(Refusal::InUse));
    assert_eq!(rig.reply(moving), None);
    rig.card(0).stalled = false;
    rig.settle();
    assert_eq!(rig.call(user, Call::Release(old)), Ok(Answer::Done));
    assert_eq!(rig.call(user, Call::Release(new)), Err(Refusal::InUse));
    rig.call(user, Call::DestroyCq(cq)).unwrap();
    assert_eq!(rig.call(user, Call::Release(new)), Ok(Answer::Done));
}

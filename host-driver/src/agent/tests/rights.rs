//! Flow control, and the right to atomics.

use viaduct_abi::queues::{fault, kind};

use super::*;

const PATIENT: Service = Service {
    flow_control: true,
    ..SERVICE
};
const ATOMIC: Service = Service {
    remote_atomic: true,
    ..SERVICE
};

#[test]
fn flow_control_holds_at_both_ends_if_either_asks() {
    for asks in [[false, false], [true, false], [false, true], [true, true]] {
        let mut pair = Pair::new();
        let services = asks.map(|flow_control| Service {
            flow_control,
            ..SERVICE
        });
        (0..2).for_each(|end| _ = pair.set(end, services[end]).unwrap());
        let requests = [0, 1].map(|end| pair.seek(end));
        for end in 0..2 {
            assert_eq!(
                pair.rig.finish(requests[end]),
                Ok(Answer::Connected(services[1 - end]))
            );
            assert_eq!(pair.setup(end).flow_control, asks[0] || asks[1]);
            assert_eq!(pair.report(end).flow_control, asks[0] || asks[1]);
        }
    }
}

#[test]
fn only_a_reliable_vi_has_either_and_flow_control_is_fixed_while_connected() {
    let mut pair = Pair::new();
    for service in [PATIENT, ATOMIC] {
        let reliability = Reliability::Unreliable;
        let refusal = pair.set(
            0,
            Service {
                reliability,
                ..service
            },
        );
        assert_eq!(refusal, Err(Refusal::InvalidReliability));
    }
    pair.connect();
    assert_eq!(pair.set(0, PATIENT), Err(Refusal::InvalidState));
    assert!(!pair.setup(0).remote_atomic);
    pair.set(0, ATOMIC).unwrap();
    assert!(pair.setup(0).remote_atomic);
}

#[test]
fn a_peer_learns_of_the_right_to_atomics_and_of_a_refused_one() {
    let mut pair = Pair::new();
    pair.set(1, ATOMIC).unwrap();
    pair.seek(1);
    let request = pair.seek(0);
    assert_eq!(pair.rig.finish(request), Ok(Answer::Connected(ATOMIC)));
    assert_eq!(
        [0, 1].map(|end| pair.setup(end).remote_atomic),
        [false, true]
    );
    pair.state(1).receiving = false;
    pair.rig
        .card(1)
        .report(pair.vis[1].0, kind::FAULT, fault::ATOMIC_PROTECTION);
    pair.rig.settle();
    assert_eq!(
        pair.rig.notices(pair.users[0]),
        [Cause::Denied(Denial::Atomic)]
    );
}

#[test]
fn only_a_writable_region_allows_atomics() {
    let mut rig = Rig::new();
    let user = rig.user(0);
    let (tag, iova) = rig.tag_and_space(user);
    let spec = |writable, remote_atomic| RegionSpec {
        writable,
        remote_atomic,
        ..region(tag, iova)
    };
    assert_eq!(
        rig.call(user, Call::Register(spec(false, true))),
        Err(Refusal::Invalid)
    );
    let handle = register(&mut rig, user, spec(false, false));
    let grant = Call::SetRegion {
        handle,
        tag,
        remote_write: false,
        remote_read: false,
        remote_atomic: true,
    };
    assert_eq!(rig.call(user, grant), Err(Refusal::Invalid));

    let handle = register(&mut rig, user, spec(true, true));
    assert!(rig.card(0).regions[&handle.index()].remote_atomic);
    let before = rig.card(0).argument_writes;
    rig.call(user, set_region(handle, tag, false)).unwrap();
    assert!(!rig.card(0).regions[&handle.index()].remote_atomic);
    assert_eq!(rig.card(0).argument_writes - before, 1, "one word changes");
}

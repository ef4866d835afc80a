//! Closing a NIC handle while other threads are in calls.

use super::super::{races::race, spy};
use super::*;

/// Makes a call until it fails.
fn repeat<T>(call: impl Fn() -> Result<T, Return>) -> Return {
    std::iter::repeat_with(call).find_map(Result::err).unwrap()
}

/// Each waits, or keeps busy, for ever.
const CALLS: [fn(Handle) -> Return; 7] = [
    |nic| repeat(|| create_cq(nic, 1)),
    |nic| repeat(|| create_vi(nic, ATTRIBUTES, create_cq(nic, 1)?)),
    |nic| {
        let arena = Arena::new();
        repeat(|| register(nic, arena.pointer(), 1, Handle::NULL))
    },
    |nic| unsafe { VipCQWait(create_cq(nic, 1).unwrap(), INFINITE, &mut Handle(0), &mut 0) },
    |nic| unsafe {
        let (arena, vi) = (
            arena(nic, Handle::NULL),
            create_vi(nic, ATTRIBUTES, Handle::NULL).unwrap(),
        );
        VipPostRecv(vi, arena.place(Descriptor::default()), arena.handle);
        taken(|out| VipRecvWait(vi, INFINITE, out)).0
    },
    |nic| unsafe {
        let (mut address, vi) = (
            Address::of(nic, 1, b""),
            create_vi(nic, ATTRIBUTES, Handle::NULL).unwrap(),
        );
        VipConnectPeerRequest(vi, address.pointer(), address.pointer(), INFINITE);
        output(|peer| VipConnectPeerWait(vi, peer)).unwrap_err()
    },
    |nic| unsafe {
        let (mut address, mut peer) = (Address::new(&[], &[]), ATTRIBUTES);
        let address = address.pointer();
        output(|request| VipConnectWait(nic, address, INFINITE, address, &mut peer, request))
            .unwrap_err()
    },
];

#[test]
fn a_close_ends_every_kind_of_call_and_leaves_nothing_of_what_they_were_making() {
    for seed in 0..6 {
        let make = || (spy::usage(), open());
        let mut codes = race(
            seed,
            CALLS.len() + 2,
            make,
            |context, number, (before, nic)| {
                // Those that keep busy start late, so that the others have their turns first.
                let close_at = 100_000 + seed * 300;
                context.sleep_ns(match number {
                    0..3 => close_at - 10_000,
                    3..7 => 0,
                    _ => close_at,
                });
                let code = CALLS
                    .get(number)
                    .map_or_else(|| VipCloseNic(*nic), |call| call(*nic));
                context.barrier();
                if number == 0 {
                    context.sleep_ns(1_000_000_000);
                    assert_eq!(spy::usage(), *before);
                }
                code
            },
        );
        codes[CALLS.len()..].sort_by_key(|code| *code == Return::Success);
        assert_eq!(codes.pop(), Some(Return::Success));
        assert_eq!(codes, [Return::InvalidParameter; CALLS.len() + 1]);
    }
}

//! Making many VIs at once.

use super::*;

/// Members with a send ring of 1 KiB, and a receive ring of 256 bytes behind it.
fn bundle(tag: Tag, slabs: &[(Iova, u32)]) -> BundleSpec {
    let mut member = vi_spec(tag, Iova(0));
    member.receive.ring.as_mut().unwrap().log_depth = 2;
    let slabs = slabs.iter().map(|&(iova, members)| Slab { iova, members });
    BundleSpec {
        member,
        stride: 1280,
        slabs: slabs.collect(),
    }
}

#[test]
fn each_member_has_the_rings_of_its_place() {
    let mut rig = Rig::new();
    let users = [rig.user(0), rig.user(1)];
    let [(tag, first), (_, second)] = [(); 2].map(|()| rig.tag_and_space(users[0]));
    let vis = rig.vis(users[0], bundle(tag, &[(first, 2), (second, 1)]));
    for (vi, place) in vis.into_iter().zip([first.0, first.0 + 1280, second.0]) {
        let other = rig.vi(users[1], SERVICE);
        rig.begin(users[1], peer(other, b"", 0, b""));
        rig.call(users[0], peer(vi, b"", 1, b"")).unwrap();
        let setup = rig.card(0).running[&vi.0];
        assert_eq!((setup.send_ring, setup.receive_ring), (place, place + 1024));
        assert_eq!((setup.log_send_depth, setup.log_receive_depth), (4, 2));
    }
    assert_eq!(
        rig.call(users[0], Call::Release(second)),
        Err(Refusal::InUse)
    );
}

#[test]
fn a_bundle_that_cannot_be_had_takes_nothing() {
    let mut rig = Rig::new();
    let user = rig.user(0);
    let (tag, iova) = rig.tag_and_space(user);
    let near_the_end = Iova(iova.0 + (1 << 16) - 2 * 1280);
    let with_stride = |stride| BundleSpec {
        stride,
        ..bundle(tag, &[(iova, 2)])
    };
    let mut far = with_stride(1280);
    far.member.send.ring.iova = Iova(0_u64.wrapping_sub(64));
    let before = rig.agents[0].usage();
    for (spec, refusal) in [
        (bundle(tag, &[(iova, 10), (iova, 5)]), Refusal::Exhausted),
        (bundle(Tag(0), &[(iova, 1)]), Refusal::InvalidTag),
        (
            bundle(tag, &[(iova, 1), (near_the_end, 3)]),
            Refusal::Invalid,
        ),
        (bundle(tag, &[(iova, u32::MAX)]), Refusal::Invalid),
        (bundle(tag, &[(Iova(u64::MAX), 1)]), Refusal::Invalid),
        (bundle(tag, &[(iova, 0)]), Refusal::Invalid),
        (bundle(tag, &[]), Refusal::Invalid),
        (bundle(tag, &[(iova, 1); MAX_SLABS + 1]), Refusal::Invalid),
        (with_stride(1216), Refusal::Invalid),
        (with_stride(1288), Refusal::Invalid),
        (far, Refusal::Invalid),
    ] {
        let call = Call::CreateVis(spec);
        assert_eq!(rig.call(user, call.clone()), Err(refusal), "{call:?}");
    }
    assert_eq!(rig.agents[0].usage(), before);
    let all = rig.vis(user, bundle(tag, &[(iova, 12), (near_the_end, 2)]));
    assert_eq!(all, Vec::from_iter((2..16).map(ViNumber)));
}

#[test]
fn the_largest_call_and_message_fit_the_bound() {
    let id = RequestId(u64::MAX);
    let mut spec = bundle(Tag(u16::MAX), &[(Iova(u64::MAX), u32::MAX); MAX_SLABS]);
    spec.member = vi_spec(Tag(u16::MAX), Iova(1 << 63));
    let call = Call::CreateVis(spec);
    let created = Message::Created(id, vec![u16::MAX; VIS_PER_MESSAGE]);
    for bytes in [
        postcard::to_stdvec(&Request { id, call }),
        postcard::to_stdvec(&created),
    ] {
        assert!(bytes.unwrap().len() <= MAX_MESSAGE_BYTES);
    }
}

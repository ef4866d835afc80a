//! What the calls do with good arguments.

use std::ffi::{CStr, CString};

use super::*;

#[test]
fn a_session_from_open_to_close() {
    on_two_nodes(|context| unsafe {
        let nic = open();
        // As ARMCI does: a tag for the memory, and none for the VI.
        let tag = create_tag(nic);
        let (arena, cq) = (arena(nic, tag), create_cq(nic, 1).unwrap());
        let vi = create_vi(nic, ATTRIBUTES, cq).unwrap();
        let memory = output(|memory| VipQueryMem(nic, arena.pointer(), arena.handle, memory));
        assert_eq!(
            memory,
            Ok(MemoryAttributes {
                tag,
                remote_write: 0,
                remote_read: 0
            })
        );

        // As MPICH and MP_Lite do: an old status, an old length and a flag on a receive.
        let stale = Descriptor::receive(&[arena.buffer(&[0; 64])]).with_immediate(0);
        let receives = [(); 2].map(|()| {
            arena.place(Descriptor {
                status: 1,
                length: 2,
                ..stale
            })
        });
        for receive in receives {
            assert_eq!(VipPostRecv(vi, receive, arena.handle), Return::Success);
        }
        assert_eq!(
            taken(|out| VipRecvDone(vi, out)),
            (Return::NotDone, null_mut())
        );
        assert_eq!(
            taken(|out| VipSendDone(vi, out)),
            (Return::DescriptorError, null_mut())
        );
        assert_eq!(
            taken(|out| VipRecvWait(vi, 1, out)),
            (Return::ErrorResource, null_mut())
        );
        let (mut ready, mut is_receive) = (Handle::NULL, -1);
        assert_eq!(VipCQDone(cq, &mut ready, &mut is_receive), Return::NotDone);
        assert_eq!(
            VipCQWait(cq, 1, &mut ready, &mut is_receive),
            Return::Timeout
        );
        assert_eq!(query(vi), Ok((ViState::Idle, ATTRIBUTES, [1, 0])));

        connect(context, nic, vi);
        let send = arena.place(Descriptor::send(&[arena.buffer(b"hello")]).with_immediate(77));
        assert_eq!(VipPostSend(vi, send, arena.handle), Return::Success);
        assert_eq!(
            taken(|out| VipSendWait(vi, u64::MAX, out)),
            (Return::Success, send)
        );
        assert_eq!(
            VipCQWait(cq, PATIENCE, &mut ready, &mut is_receive),
            Return::Success
        );
        assert_eq!((ready, is_receive), (vi, 1));
        assert_eq!(
            taken(|out| VipRecvDone(vi, out)),
            (Return::Success, receives[0])
        );
        assert_eq!(
            (message(receives[0]), read(receives[0]).immediate),
            (b"hello".to_vec(), 77)
        );
        assert_eq!(query(vi).unwrap().0, ViState::Connected);
        assert_eq!(request(nic, vi), Err(Return::InvalidState));
        context.barrier();

        assert_eq!(VipDisconnect(vi), Return::Success);
        assert_eq!(VipDestroyVi(vi), Return::InvalidState);
        assert_eq!(VipCQDone(cq, &mut ready, &mut is_receive), Return::Success);
        assert_eq!(
            taken(|out| VipRecvDone(vi, out)),
            (Return::DescriptorError, receives[1])
        );
        assert_eq!(
            [VipDestroyCQ(cq), VipDestroyPtag(nic, tag)],
            [Return::ErrorResource; 2]
        );
        let codes = [
            VipDestroyVi(vi),
            VipDestroyCQ(cq),
            VipDeregisterMem(nic, arena.pointer(), arena.handle),
            VipDestroyPtag(nic, tag),
            VipCloseNic(nic),
        ];
        assert_eq!(codes, [Return::Success; 5]);
    });
}

#[test]
fn a_request_is_spent_by_a_reject_or_an_accept_but_not_by_a_mismatch() {
    on_two_nodes(|context| {
        let nic = open();
        let vi = create_vi(nic, ATTRIBUTES, Handle::NULL).unwrap();
        if context.node() == 0 {
            assert_eq!(request(nic, vi), Err(Return::Reject));
            assert_eq!(request(nic, vi), Ok(ATTRIBUTES));
        } else {
            let rejected = wait_for_request(nic);
            assert_eq!(VipConnectReject(rejected), Return::Success);
            assert_eq!(VipConnectAccept(rejected, vi), Return::InvalidParameter);
            let accepted = wait_for_request(nic);
            let short = create_vi(
                nic,
                ViAttributes {
                    max_transfer: 1,
                    ..ATTRIBUTES
                },
                Handle::NULL,
            );
            assert_eq!(
                VipConnectAccept(accepted, short.unwrap()),
                Return::InvalidMtu
            );
            let other_nic = open();
            let foreign = create_vi(other_nic, ATTRIBUTES, Handle::NULL).unwrap();
            assert_eq!(
                VipConnectAccept(accepted, foreign),
                Return::InvalidParameter
            );
            assert_eq!(VipConnectAccept(accepted, vi), Return::Success);
            assert_eq!(VipConnectReject(accepted), Return::InvalidParameter);
            VipCloseNic(other_nic);
        }
        VipCloseNic(nic);
    });
}

#[test]
fn every_device_name_opens_the_card_whose_limits_meet_what_programs_need() {
    on_one_node(|_| unsafe {
        let units = (0..8).map(|unit| format!("/dev/via_eth{unit}"));
        let others = [
            "/dev/via_lo",
            "/etc/via_lo",
            "/dev/clanvi0",
            "nic0",
            "VINIC0",
        ];
        for name in units.chain(others.map(String::from)) {
            let name = CString::new(name).unwrap();
            let nic = output(|nic| VipOpenNic(name.as_ptr(), nic)).unwrap();
            let card = output(|card| VipQueryNic(nic, card)).unwrap();
            assert_eq!(CStr::from_ptr(card.name.as_ptr()), &*name);
            let address = std::slice::from_raw_parts(card.address, card.address_length.into());
            assert_eq!(Address::new(address, &[]), Address::of(nic, 0, &[]));
            assert_eq!(
                (card.thread_safe, card.mtu, card.reliability_levels),
                (1, 4096, 7)
            );
            assert!(
                card.max_transfer >= 65472
                    && card.max_segments >= 252
                    && card.max_discriminator >= 16
            );
            assert!(card.max_descriptors >= 300 && card.max_cq_entries >= 1024);
            assert_eq!(VipCloseNic(nic), Return::Success);
        }
    });
}

#[test]
fn the_name_service_goes_both_ways_until_it_is_shut_down() {
    on_one_node(|_| unsafe {
        let nic = open();
        assert_eq!(
            [(); 2].map(|()| VipNSInit(nic, null_mut())),
            [Return::Success; 2]
        );
        let mut address = Address::of(nic, 1, &[]);
        let mut name_with = |room: u64| {
            let (mut name, mut length) = ([b'?'; 8], room);
            let code = VipNSGetHostByAddr(
                nic,
                address.pointer(),
                name.as_mut_ptr().cast(),
                &mut length,
            );
            (code, name, length)
        };
        assert_eq!(name_with(6), (Return::Success, *b"node1\0??", 5));
        assert_eq!(name_with(5), (Return::InvalidParameter, *b"????????", 6));
        let look_up = |name: &CStr, index| {
            VipNSGetHostByName(nic, name.as_ptr(), Address::new(&[], &[]).pointer(), index)
        };
        assert_eq!(
            [look_up(c"node9", 0), look_up(c"node1", 1)],
            [Return::ErrorNameService; 2]
        );
        assert_eq!(VipNSShutdown(nic), Return::Success);
        assert_eq!(
            [look_up(c"node1", 0), VipNSShutdown(nic)],
            [Return::ErrorNameService; 2]
        );
        VipCloseNic(nic);
    });
}

//! What the calls do with good arguments.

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

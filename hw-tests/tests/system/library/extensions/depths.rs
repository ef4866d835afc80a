//! Queues of any depth, the slabs that hold their rings, and doorbells among many VIs.

use super::*;

#[test]
fn a_queue_holds_exactly_its_depth_and_goes_round_its_ring() {
    for depth in [1, 3, 4, 21] {
        on_two_nodes(|context| {
            let options = |_: &_| ViOptions::new().send_depth(depth).receive_depth(depth);
            let party = Party::new(context, 2, Reliability::Delivery, options);
            for lap in 0..5 {
                let text = |index: usize| [lap, index as u8].repeat(1 + index % 2 * 20);
                let rooms = Vec::from_iter((0..depth).map(|_| party.room(64)));
                if context.node() == 1 {
                    (rooms.iter()).for_each(|room| party.receive(1, *room).unwrap());
                    assert_eq!(party.receive(1, party.room(64)), Err(Error::QueueFull));
                }
                context.barrier();
                if context.node() == 0 {
                    (0..depth).for_each(|index| _ = party.send(1, &text(index)));
                    assert_eq!(party.post(1, party.outgoing(b"")), Err(Error::QueueFull));
                    party.sent(depth);
                    continue;
                }
                for (index, room) in rooms.into_iter().enumerate() {
                    assert_eq!(party.next(Queue::Receive), (1, Ok(room)));
                    assert_eq!(message(room), text(index));
                }
            }
            context.barrier();
        });
    }
}

#[test]
fn options_that_cannot_be_met_are_refused_and_take_nothing() {
    on_one_node(|_| {
        let (nic, other) = (open(), open());
        let (cq, pool) = (nic.create_cq(1).unwrap(), nic.create_pool(1, None).unwrap());
        let (foreign, gone) = (other.create_pool(1, None), nic.create_pool(1, None));
        let (foreign, gone) = (foreign.unwrap(), gone.unwrap());
        gone.destroy().unwrap();
        let [_default, tag] = [(); 2].map(|()| Some(nic.create_tag().unwrap()));
        let (plain, new, before) = (ViAttributes::default(), ViOptions::new, held());
        let create =
            |attributes, options| nic.create_vi_with(&attributes, &options, None, Some(&cq));

        for depth in [0, 16_385, usize::MAX] {
            assert_invalid(create(plain, new().send_depth(depth)), "16,384");
            assert_invalid(nic.create_pool(depth, None), "16,384");
        }
        assert_invalid(create(plain, new().receive_depth(16_385)), "16,384");
        assert_invalid(create(plain, pooled(&foreign)), "another NIC");
        assert_invalid(create(plain, pooled(&gone)), "destroyed");
        let without_cq = nic.create_vi_with(&plain, &pooled(&pool), Some(&cq), None);
        assert_invalid(without_cq, "needs a completion queue");
        let tagged = ViAttributes { tag, ..plain };
        assert_eq!(create(tagged, pooled(&pool)).err(), Some(Error::PoolTag));
        let unreliable = ViAttributes {
            reliability: Reliability::Unreliable,
            ..plain
        };
        for options in [new().flow_control(true), new().remote_atomic(true)] {
            let refusal = create(unreliable, options).err();
            assert_eq!(refusal, Some(Error::NeedsReliability));
        }
        // Only the agent refuses this one.
        let empty = ViAttributes {
            max_transfer: 0,
            ..plain
        };
        let refusal = create(empty, pooled(&pool)).err();
        assert_eq!(refusal, Some(Error::InvalidTransferSize));
        assert_eq!(held(), before);

        let vi = create(plain, pooled(&pool).flow_control(true)).unwrap();
        assert_eq!(vi.set_attributes(&tagged), Err(Error::PoolTag));
        assert_eq!(vi.set_attributes(&unreliable), Err(Error::NeedsReliability));
        // SAFETY: it is refused before it is looked at.
        let refusal = unsafe { vi.post_receive(std::ptr::null_mut(), MemoryHandle(0)) };
        assert_invalid(refusal, "no receive queue");
        assert_eq!(pool.destroy().err(), Some(Error::InUse));
        assert_eq!(cq.destroy(), Err(Error::InUse));
        vi.destroy().unwrap();
        assert_eq!(held(), before);
    });
}

#[test]
fn small_rings_share_slabs_that_are_used_again_and_freed() {
    on_one_node(|_| {
        let nic = open();
        let before = held().reserved_bytes;
        let pinned = || held().reserved_bytes - before;
        let options = ViOptions::new().send_depth(16).receive_depth(0);
        let create = |_| nic.create_vi_with(&ViAttributes::default(), &options, None, None);
        let mut vis = Vec::from_iter((0..128).map(|index| create(index).unwrap()));
        assert_eq!(pinned(), 128 * 16 * 64);
        for index in (0..128).step_by(3) {
            vis[index].destroy().unwrap();
            vis[index] = create(index).unwrap();
        }
        assert_eq!(pinned(), 128 * 16 * 64);
        vis.iter().for_each(|vi| vi.destroy().unwrap());
        assert_eq!(pinned(), 0);
    });
}

#[test]
fn a_ring_that_is_used_again_shows_the_card_none_of_its_old_entries() {
    on_two_nodes(|context| {
        let options = ViOptions::new().send_depth(4).receive_depth(4);
        let mut party = Party::new(context, 2, Reliability::Delivery, |_| options.clone());
        let stale = party.room(8);
        party.receive(0, stale).unwrap();
        party.vis[0].disconnect().unwrap();
        assert_eq!(
            party.next(Queue::Receive).1,
            failure(stale, FLUSHED_RECEIVE)
        );
        party.vis[0].destroy().unwrap();

        let (attributes, cq) = (ViAttributes::default(), Some(&party.cq));
        party.vis[0] = (party.nic.create_vi_with(&attributes, &options, cq, cq)).unwrap();
        party.connect(context, 0..1);
        if context.node() == 0 {
            let send = party.send(0, b"stray");
            let refused = failure(send, status::DONE | status::REMOTE_DESCRIPTOR_ERROR);
            assert_eq!(party.next(Queue::Send).1, refused);
        }
        context.barrier();
        assert_eq!(read(stale).status, FLUSHED_RECEIVE);
    });
}

#[test]
fn a_stream_over_many_vis_is_not_pushed_but_lone_sends_among_them_are() {
    const VIS: usize = 200;
    on_two_nodes(|context| {
        let options = |_: &_| ViOptions::new().send_depth(2).receive_depth(2);
        let party = Party::new(context, VIS, Reliability::Delivery, options);
        (0..2 * VIS).for_each(|index| party.receive(index % VIS, party.room(8)).unwrap());
        context.barrier();
        if context.node() == 0 {
            let pushes = || context.counter(0, counter::PUSHES);
            (0..VIS).for_each(|index| _ = party.send(index, b"stream"));
            party.sent(VIS);
            let in_the_stream = pushes();
            assert!(in_the_stream <= 32, "{in_the_stream}");
            for index in 0..40 {
                party.send(index, b"lone");
                party.sent(1);
            }
            // A look fails if the two VIs share a lock, as other tests' VIs can bring about.
            assert!(pushes() - in_the_stream >= 36, "{}", pushes());
        }
        context.barrier();
    });
}

//! A pool loses no buffer, whatever becomes of its VIs and their completion queue.

use super::*;

#[test]
fn a_buffer_returns_when_either_end_leaves_in_mid_message() {
    const BYTES: usize = 200_000;
    for leaver in 0..2 {
        on_two_nodes(|context| {
            let party = Party::new(context, 2, Reliability::Delivery, pooled);
            let only = party.stock(1, BYTES)[0];
            let has_begun = || contents(read(only).segments[0])[0] == 7;
            context.barrier();
            if context.node() == 0 {
                party.send(0, &[7; BYTES]);
            }
            while context.node() == 1 && !has_begun() {
                context.sleep_ns(500);
            }
            context.barrier();
            if context.node() == leaver {
                party.vis[0].disconnect().unwrap();
            }
            context.sleep_ns(SETTLE_NS);
            context.barrier();
            if context.node() == 0 {
                party.next(Queue::Send).1.unwrap_err();
                party.send(1, b"next");
                party.sent(1);
            } else {
                // Its completion queue has not been read, as a program that sleeps would not.
                context.sleep_ns(SETTLE_NS);
                assert_eq!(party.next(Queue::Receive), (1, Ok(only)));
                assert_eq!(message(only), b"next");
            }
            context.barrier();
        });
    }
}

#[test]
fn a_buffer_returns_when_the_senders_node_dies_in_mid_message() {
    const BYTES: usize = 200_000;
    on_two_nodes(|context| {
        let mut party = Party::new(context, 1, Reliability::Delivery, pooled);
        let only = party.stock(1, BYTES)[0];
        context.barrier();
        if context.node() == 0 {
            party.send(0, &[7; BYTES]);
            return context.barrier();
        }
        while contents(read(only).segments[0])[0] != 7 {
            context.sleep_ns(500);
        }
        context.stop_agent(0);
        context.sleep_ns(10_000_000_000);
        assert_eq!(party.state(0), ViState::Error);

        // Two more VIs of this node show that the pool has it again.
        let (nic, cq, options) = (&party.nic, Some(&party.cq), pooled(&party.pool));
        let create = |()| nic.create_vi_with(&ViAttributes::default(), &options, cq, cq);
        let new = [(); 2].map(create).map(Result::unwrap);
        let addresses = new.each_ref().map(|vi| vi.address().unwrap());
        (0..2).for_each(|end| new[end].connect_direct(&addresses[1 - end]).unwrap());
        party.vis.extend(new);
        party.send(1, b"next");
        while party.cq.wait(PATIENCE).unwrap().queue == Queue::Send {}
        assert_eq!(party.vis[2].receive_done(), Ok(Some(only)));
        assert_eq!(message(only), b"next");
        context.barrier();
    });
}

#[test]
fn buffers_that_were_never_taken_from_a_vi_return_when_it_is_destroyed() {
    on_two_nodes(|context| {
        let party = Party::new(context, 2, Reliability::Reception, pooled);
        let stock = party.stock(3, 8);
        for vi in 0..2 {
            context.barrier();
            if context.node() == 0 {
                (0..3).for_each(|turn| _ = party.send(vi, &[vi as u8, turn]));
                party.sent(3);
            }
            context.barrier();
            if (context.node(), vi) == (1, 0) {
                party.vis[0].disconnect().unwrap();
                party.vis[0].destroy().unwrap();
                assert_eq!((party.cq.done(), party.pool.posted()), (Ok(None), Ok(3)));
                assert!(stock.iter().all(|each| read(*each).status == 0));
            }
        }
        for (turn, buffer) in stock
            .into_iter()
            .enumerate()
            .filter(|_| context.node() == 1)
        {
            assert_eq!(party.next(Queue::Receive), (1, Ok(buffer)));
            assert_eq!(message(buffer), [1, turn as u8]);
        }
        context.barrier();
    });
}

#[test]
fn no_message_is_lost_when_the_completion_queue_overflows_or_its_rings_move() {
    on_two_nodes(|context| {
        let party = Party::new(context, 1, Reliability::Delivery, pooled);
        let (vi, stock) = (&party.vis[0], party.stock(POOL_DEPTH, 8));
        context.barrier();
        if context.node() == 0 {
            for turn in 0..POOL_DEPTH {
                party.send(0, &[turn as u8]);
                party.sent(1);
                if turn == 3 {
                    (0..2).for_each(|_| context.barrier());
                }
            }
            return context.barrier();
        }
        context.barrier();
        let writes = [(); 32].map(|()| Descriptor::rdma_write(0, MemoryHandle(0), &[]));
        let writes = writes.map(|write| party.arena.place(write));
        for _ in 0..2048 / 32 + 1 {
            (writes.iter()).for_each(|write| party.post(0, *write).unwrap());
            (0..32).for_each(|_| while vi.send_done().unwrap().is_none() {});
        }
        assert_eq!(party.cq.done(), Err(Error::CqOverflow));
        context.barrier();

        // A VI with a deep queue of its own makes the second ring grow.
        let (attributes, deep) = (
            ViAttributes::default(),
            pooled(&party.pool).receive_depth(4096),
        );
        (party
            .nic
            .create_vi_with(&attributes, &deep, None, Some(&party.cq)))
        .unwrap();
        party.cq.resize(4096).unwrap();
        for (turn, buffer) in stock.into_iter().enumerate() {
            while party.cq.wait(PATIENCE).unwrap().queue == Queue::Send {}
            assert_eq!(vi.receive_done(), Ok(Some(buffer)));
            assert_eq!(message(buffer), [turn as u8]);
        }
        context.barrier();
    });
}

#[test]
fn a_completion_queue_refuses_more_receives_than_it_can_be_sure_to_hold() {
    on_one_node(|_| {
        let nic = open();
        let (cq, pool) = (nic.create_cq(1).unwrap(), nic.create_pool(1, None).unwrap());
        let (options, before) = (pooled(&pool).receive_depth(1024), held());
        let bundle = nic.create_bundle(1024, &ViAttributes::default(), &options, None, Some(&cq));
        assert_invalid(bundle.map(drop), "smaller receive depth");
        assert_eq!(held(), before);
    });
}

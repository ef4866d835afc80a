//! Messages that go into a pool, and its low-water mark.

use super::*;

/// Of up to three packets, and different for each VI and turn.
fn text(vi: usize, turn: usize) -> Vec<u8> {
    let length = [8, 9000, 0, 300, 4097][(vi + turn) % 5];
    Vec::from_iter((0..length).map(|at| (at % 251 + 7 * vi + turn) as u8))
}

#[test]
fn each_vi_gives_its_own_messages_in_order_from_a_small_pool_also_under_loss() {
    const VIS: usize = 5;
    const TURNS: usize = 10;
    for (config, level) in [
        (Config::default(), Reliability::Reception),
        (lossy(), Reliability::Delivery),
    ] {
        run(config, |context| {
            let party = Party::new(context, VIS, level, |pool| pooled(pool).flow_control(true));
            if context.node() == 0 {
                for turn in 0..TURNS {
                    (0..VIS).for_each(|vi| _ = party.send(vi, &text(vi, turn)));
                }
                party.sent(VIS * TURNS);
                return context.barrier();
            }
            let (mut stock, mut turns) = (party.stock(7, 9000), [0; VIS]);
            for _ in 0..VIS * TURNS {
                let (vi, taken) = party.next(Queue::Receive);
                assert!(message(taken.clone().unwrap()) == text(vi, turns[vi]));
                turns[vi] += 1;
                party.offer(taken.unwrap()).unwrap();
            }
            context.barrier();
            for vi in &party.vis {
                vi.disconnect().and_then(|()| vi.destroy()).unwrap();
            }
            let mut left = party.pool.destroy().unwrap();
            assert!(left.iter().all(|it| read(*it).status == FLUSHED_RECEIVE));
            left.sort();
            stock.sort();
            assert_eq!(left, stock);
        });
    }
}

#[test]
fn own_receives_and_the_pools_come_out_in_the_order_of_the_messages() {
    on_two_nodes(|context| {
        let party = Party::new(context, 1, Reliability::Reception, |pool| {
            pooled(pool).receive_depth(2)
        });
        let shared = party.stock(3, 8);
        let own = [(); 3].map(|()| party.room(8));
        let expected = [shared[0], own[0], own[1], shared[1], shared[2]];
        for turn in 0..5 {
            if turn == 1 {
                (own[..2].iter()).for_each(|it| party.receive(0, *it).unwrap());
            }
            context.barrier();
            if context.node() == 0 {
                party.send(0, &[turn]);
                party.sent(1);
            }
            context.barrier();
        }
        if context.node() == 1 {
            context.sleep_ns(SETTLE_NS);
            // The completion queue has not been read.
            let vi = &party.vis[0];
            assert_eq!(vi.receive_done(), Ok(Some(expected[0])));
            assert_eq!(vi.receive_done(), Ok(Some(expected[1])));
            party.receive(0, own[2]).unwrap();
            vi.disconnect().unwrap();
            (expected[2..].iter()).for_each(|it| assert_eq!(vi.receive_done(), Ok(Some(*it))));
            assert_eq!(
                expected.map(message),
                [0, 1, 2, 3, 4].map(|turn| vec![turn])
            );
            assert_eq!(vi.receive_done(), failure(own[2], FLUSHED_RECEIVE));
            assert_eq!(vi.receive_done(), Err(Error::QueueEmpty));
            assert_eq!(std::iter::from_fn(|| party.cq.done().unwrap()).count(), 6);
        }
        context.barrier();
    });
}

#[test]
fn a_full_pool_and_a_misplaced_descriptor_are_refused_and_a_short_buffer_fails_its_vi_alone() {
    on_two_nodes(|context| {
        let party = Party::new(context, 2, Reliability::Reception, pooled);
        let unaligned = party.room(8).wrapping_byte_add(8);
        for misplaced in [std::ptr::null_mut(), unaligned] {
            assert_invalid(party.offer(misplaced), "the pool's tag");
        }
        let stock = party.stock(POOL_DEPTH, 8);
        assert_eq!(party.offer(party.room(8)), Err(Error::PoolFull));
        assert_eq!(party.pool.posted(), Ok(POOL_DEPTH));
        context.barrier();
        if context.node() == 0 {
            party.send(0, b"far too long");
            party.next(Queue::Send).1.unwrap_err();
            party.send(1, b"fits");
            party.sent(1);
        } else {
            let overrun = status::DONE | status::LENGTH_ERROR | status::OP_RECEIVE;
            assert_eq!(party.next(Queue::Receive), (0, failure(stock[0], overrun)));
            assert_eq!(party.next(Queue::Receive), (1, Ok(stock[1])));
            assert_eq!(party.pool.posted(), Ok(POOL_DEPTH - 2));
        }
        context.barrier();
    });
}

#[test]
fn the_mark_fires_once_when_it_is_passed_and_at_once_if_it_has_been() {
    on_two_nodes(|context| {
        let party = Party::new(context, 1, Reliability::Delivery, pooled);
        let notes = Notes::new();
        let arm = |mark| {
            let note = notes.writer();
            party.pool.on_low(mark, move |pool| note((pool.id(), mark)))
        };
        for mark in [0, POOL_DEPTH + 1] {
            assert_invalid(arm(mark), "low-water mark");
        }
        party.stock(6, 8);
        [2, 4].into_iter().try_for_each(arm).unwrap();
        for free in (0..6).rev() {
            context.barrier();
            if context.node() == 0 {
                party.send(0, b"one");
                party.sent(1);
            } else {
                party.next(Queue::Receive).1.unwrap();
                let expected = Vec::from_iter((free == 3).then_some((party.pool.id(), 4)));
                assert_eq!(notes.take(context), expected, "with {free} free");
            }
        }
        if context.node() == 1 {
            arm(1).unwrap();
            assert_eq!(notes.take(context), [(party.pool.id(), 1)]);
        }
        context.barrier();
    });
}

#[test]
fn a_pool_keeps_its_tag_and_ends_with_its_nic_handle() {
    on_one_node(|_| {
        let nic = open();
        let tags = [(); 2].map(|()| nic.create_tag().unwrap());
        let pools = tags.map(|tag| nic.create_pool(1, Some(tag)).unwrap());
        (tags.iter()).for_each(|tag| assert_eq!(nic.destroy_tag(*tag), Err(Error::InUse)));
        let refusal = open().create_pool(1, Some(tags[1])).err();
        assert_eq!(refusal, Some(Error::InvalidTag));

        let spare = nic.attributes().max_pools - 2;
        (0..spare).for_each(|_| _ = nic.create_pool(1, None).unwrap());
        let before = held();
        assert_eq!(nic.create_pool(2000, None).err(), Some(Error::Exhausted));
        assert_eq!(held(), before);
        drop(nic);
        assert_invalid(pools[0].posted(), "closed");
        assert_invalid(pools[1].destroy(), "closed");
        assert_eq!(held().pools, 0);
    });
}

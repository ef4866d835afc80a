//! Pools, atomics, and the memory that VIs and small buffers share.

use std::sync::mpsc;

use viaduct_driver::protocol::{Answer, Call, Message, Request, RequestId, Usage};
use viaduct_driver::runtime;
use vipl::{Access, Error, Fault, Nic, Operation, Queue, Remote, Work};

use crate::quarantine::{is_freed, is_untouched};
use crate::{
    Directory, PATIENCE, connect, contents, fault, holding, on_one_node, on_two_nodes,
    open_quietly, pattern,
};

/// What the clients of this node's agent hold.
fn usage() -> Usage {
    let (client, id, call) = (runtime::open().unwrap(), RequestId(0), Call::Usage);
    client.send(Request { id, call }).unwrap();
    loop {
        let seen = client.events();
        match client.receive().unwrap() {
            Some(Message::Reply(_, Ok(Answer::Usage(usage)))) => return usage,
            _ => client.wait(seen, None),
        }
    }
}

#[test]
fn a_handler_refills_the_pool_and_closing_gives_back_what_is_left() {
    on_two_nodes(|context| {
        let nic = open_quietly()?;
        let (cq, pool) = (nic.cq(1)?, nic.pool(8)?);
        let builder = nic.vi().receive_depth(0).pool(&pool).receive_cq(&cq);
        let vi = builder.flow_control(true).create()?;
        pool.post(nic.buffers(2, 3)?)?;
        let (spare, (tell, told)) = (nic.buffers(5, 6)?, mpsc::channel());
        pool.on_low(1, move |pool| {
            tell.send(spare.into_iter().try_for_each(|it| pool.post(it)))
                .unwrap();
        })?;
        connect(context, &vi)?;
        context.barrier();
        for text in [&b"split"[..], b"whole", b"unread"] {
            vi.post_send(Work::send(holding(&nic, text)?))?;
            vi.send_wait(PATIENCE)?;
        }
        for expected in [&[&b"spl"[..], b"it"][..], &[b"whole"]] {
            assert_eq!(cq.wait(PATIENCE)?, (vi.id(), Queue::Receive));
            let buffers = vi.receive_done()?.unwrap().buffers;
            assert_eq!(Vec::from_iter(buffers.iter().map(|it| &it[..])), expected);
        }
        told.try_recv().unwrap()?;
        context.barrier();

        assert_eq!(pool.close().unwrap_err(), Error::InUse);
        drop(vi);
        let left = pool.close()?;
        let shapes = left
            .iter()
            .map(|it| (it.len(), it[0].len(), it[0].capacity()));
        assert_eq!(Vec::from_iter(shapes), [(1, 0, 6); 4]);
        let failed = pool.post(nic.buffer(1)?).unwrap_err();
        assert!(matches!(failed.error, Error::InvalidParameter(_)) && failed.buffers.len() == 1);
        Ok(())
    });
}

#[test]
fn a_pool_in_mid_message_can_be_dropped_in_any_order_with_the_rest() {
    const BYTES: usize = 96 << 10;
    for order in [[0, 1, 2, 3], [3, 2, 1, 0], [2, 0, 3, 1], [1, 3, 0, 2]] {
        on_two_nodes(|context| {
            let nic = open_quietly()?;
            let (cq, pool, room) = (nic.cq(1)?, nic.pool(1)?, nic.buffer(BYTES)?);
            let (address, message) = (room.as_ptr() as usize, holding(&nic, &pattern(BYTES))?);
            pool.post(room)?;
            let failed = pool.post(nic.buffer(1)?).unwrap_err();
            assert_eq!((failed.error, failed.buffers.len()), (Error::PoolFull, 1));
            drop(failed.buffers);
            let vi = nic.vi().pool(&pool).receive_cq(&cq).create()?;
            connect(context, &vi)?;
            context.barrier();
            if context.node() == 1 {
                vi.post_send(Work::send(message))?;
                context.sleep_ns(60_000);
                return Ok(());
            }
            drop(message);
            context.sleep_ns(3000);
            let handles: [Box<dyn Send>; 4] =
                [Box::new(nic), Box::new(cq), Box::new(pool), Box::new(vi)];
            let mut handles = handles.map(Some);
            for handle in order {
                handles[handle] = None;
                assert_eq!(is_freed(address), handles[2..].iter().all(Option::is_none));
            }
            context.sleep_ns(60_000);
            assert!(is_untouched());
            assert_eq!(usage().reserved_bytes, 0);
            Ok(())
        });
    }
}

#[test]
fn atomics_give_the_former_value_and_need_a_window_that_allows_them() {
    let directory = Directory::default();
    on_two_nodes(|context| {
        let nic = open_quietly()?;
        let vi = nic.vi().remote_atomic(true).create()?;
        let window = nic.buffer(16)?.expose_with_atomics(Access::None)?;
        directory.0[context.node()].send(context, window.remote());
        let theirs = directory.0[1 - context.node()].receive(context);
        let (_plain, without_atomics) = directory.swap(context, nic.buffer(8)?)?;
        connect(context, &vi)?;

        for unfit in [
            theirs.skip(4),
            Remote {
                length: 7,
                ..theirs
            },
        ] {
            let error = vi.post_send(Work::fetch_add(unfit, 1)).unwrap_err().error;
            assert!(matches!(error, Error::InvalidParameter(_)), "{error}");
        }
        let word = theirs.skip(8);
        vi.post_send(Work::fetch_add(word, 0x0201).immediate(1))?;
        vi.post_send(Work::compare_swap(word, 1, 2).fence())?;
        vi.post_send(Work::compare_swap(word, 0x0201, 0x0403))?;
        for former in [0, 0x0201, 0x0201] {
            let done = vi.send_wait(PATIENCE)?;
            assert_eq!(
                (done.operation, done.previous),
                (Operation::Atomic, Some(former))
            );
        }
        context.barrier();
        context.sleep_ns(5000);
        assert_eq!(
            contents(&window),
            [[0; 8], [3, 4, 0, 0, 0, 0, 0, 0]].concat()
        );
        if context.node() == 0 {
            vi.post_send(Work::fetch_add(without_atomics, 1))?;
            assert_eq!(fault(vi.send_wait(PATIENCE)).0, Fault::RdmaProtection);
        }
        context.barrier();
        Ok(())
    });
}

#[test]
fn small_buffers_share_regions_and_come_back_zeroed() {
    on_one_node(|_| {
        let nic = Nic::open()?;
        let mut all: Vec<_> = (0..2048)
            .map(|_| nic.buffer(40))
            .collect::<Result<_, _>>()?;
        let pinned = || (usage().regions, usage().reserved_bytes);
        assert_eq!(pinned(), (2, 2048 * 64));
        (all.iter_mut().zip(0..)).for_each(|(it, mark): (_, u32)| it.fill(mark as u8 | 1));
        for index in (0..2048).step_by(2) {
            drop(all.swap_remove(index));
            all.push(nic.buffer(64)?);
            assert_eq!(all[2047][..], [0; 64]);
            all.swap(index, 2047);
        }
        assert!(
            (1..2048)
                .step_by(2)
                .all(|index| all[index][..] == [index as u8; 40])
        );
        assert_eq!(pinned(), (2, 2048 * 64));

        let found = nic.find_region(&all[5][1..]).unwrap();
        assert!((found.address..found.address + found.length).contains(&(all[5].as_ptr() as _)));
        assert_eq!(nic.find_region(&pattern(8)), None);
        drop(all);
        assert_eq!(usage().regions, 0);
        Ok(())
    });
}

#[test]
fn descriptors_grow_with_the_work_in_flight_and_not_with_the_vis() {
    on_one_node(|_| {
        let nic = Nic::open()?;
        let small = nic.vi().send_depth(16).receive_depth(0).bundle(512)?;
        assert_eq!(usage().reserved_bytes, 512 * 1024 + (128 << 10));
        let deep = nic.vi().receive_depth(5000).create()?;
        for _ in 0..2 {
            (0..5000).try_for_each(|_| deep.post_receive([]))?;
            assert_eq!(deep.post_receive([]).unwrap_err().error, Error::QueueFull);
            deep.disconnect()?;
            (0..5000).for_each(|_| assert_eq!(fault(deep.receive_wait(None)).0, Fault::Flushed));
            assert_eq!(usage().regions, (5000 * 64_usize).div_ceil(128 << 10));
        }
        drop((small, deep));
        assert_eq!(usage().reserved_bytes, 0);
        Ok(())
    });
}

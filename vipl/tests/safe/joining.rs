//! Bundles, ports and events, and dropping their parts in any order.

use std::any::Any;
use std::net::SocketAddrV4;

use viaduct_sim::{Channel, Context};
use vipl::{Bundle, Error, Event, Nic, Partner, ViAddress, ViState, Work};

use crate::quarantine::{is_freed, is_untouched};
use crate::{PATIENCE, connect, holding, on_one_node, on_two_nodes, open_quietly, other_host};

fn connect_members(context: &Context, bundle: &Bundle, indices: &[u8]) -> Result<(), Error> {
    let partner = |index| Partner::new([index], other_host(context), [index]);
    let partners = indices.iter().map(|it| (usize::from(*it), partner(*it)));
    bundle.connect(partners, PATIENCE)?.check()
}

#[test]
fn a_bundle_with_one_pool_connects_directly_and_an_event_tells_that_the_pool_is_low() {
    let mail: [Channel<Vec<ViAddress>>; 2] = Default::default();
    on_two_nodes(|context| {
        let nic = open_quietly()?;
        let (cq, pool, events) = (nic.cq(64)?, nic.pool(16)?, nic.event_queue()?);
        let builder = nic.vi().send_depth(2).receive_depth(0);
        let bundle = builder.pool(&pool).receive_cq(&cq).bundle(12)?;
        for _ in 0..16 {
            pool.post(nic.buffer(1)?)?;
        }
        pool.arm(8, &events, 77)?;
        mail[context.node()].send(context, bundle.addresses()?);
        let theirs = mail[1 - context.node()].receive(context);
        bundle
            .connect_direct(theirs.into_iter().enumerate())?
            .check()?;

        for (index, vi) in (0..).zip(bundle.iter()) {
            // After eight messages, eight buffers are free.
            assert!(index > 8 || events.done()?.is_none());
            context.barrier();
            vi.post_send(Work::send(holding(&nic, &[index])?))?;
            let member = bundle.index_of(cq.wait(PATIENCE)?.0).unwrap();
            let done = bundle[member].receive_done()?.unwrap();
            assert_eq!((member, &done.buffers[0][..]), (index.into(), &[index][..]));
        }
        let low = events.wait(PATIENCE)?;
        assert!(matches!(low, Event::PoolLow { context: 77, pool: id, .. } if id == pool.id()));
        assert!(events.done()?.is_none());
        context.barrier();
        Ok(())
    });
}

#[test]
fn the_events_of_a_pool_go_with_it() {
    on_one_node(|context| {
        let nic = Nic::open()?;
        let (pool, events) = (nic.pool(4)?, nic.event_queue()?);
        let refused = pool.arm(1, &Nic::open()?.event_queue()?, 0);
        assert!(matches!(refused, Err(Error::InvalidParameter(_))));
        // It is empty, and so is below any mark.
        pool.arm(1, &events, 1)?;
        assert_eq!(events.wait(PATIENCE)?.context(), 1);
        pool.arm(1, &events, 2)?;
        context.sleep_ns(50_000);
        drop(pool);
        assert!(events.done()?.is_none());
        Ok(())
    });
}

#[test]
fn replacing_a_busy_member_or_dropping_the_bundle_frees_buffers_only_once_the_card_has_let_go() {
    const BYTES: usize = 96 << 10;
    on_two_nodes(|context| {
        let nic = open_quietly()?;
        let mut bundle = nic.vi().bundle(2)?;
        let mut rooms = [0; 2];
        for turn in 0..2 {
            for (vi, room) in bundle.iter().zip(&mut rooms).take(2 - turn) {
                let buffer = nic.buffer(BYTES)?;
                *room = buffer.as_ptr() as usize;
                vi.post_receive(buffer)?;
            }
            connect_members(context, &bundle, &[0, 1][..2 - turn])?;
            let message = holding(&nic, &[0x80; BYTES])?;
            context.barrier();
            bundle[0].post_send(Work::send(message))?;
            context.sleep_ns(4000);
            assert!(bundle[0].receive_done()?.is_none());
            if turn == 0 {
                let fresh = bundle.replace(0)?;
                assert!(fresh.state()? == ViState::Idle && fresh.receive_done()?.is_none());
                assert_eq!(rooms.map(is_freed), [true, false]);
                assert_eq!(bundle[1].state()?, ViState::Connected);
            }
        }
        drop(nic);
        drop(bundle);
        context.sleep_ns(60_000);
        assert!(is_untouched() && rooms.into_iter().all(is_freed));
        Ok(())
    });
}

#[test]
fn a_server_can_drop_its_parts_in_any_order_and_each_client_gets_an_answer() {
    let orders = (0..256).map(|code| [0, 2, 4, 6].map(|shift| code >> shift & 3));
    let orders = Vec::from_iter(orders.filter(|order| (0..4).all(|part| order.contains(&part))));
    on_two_nodes(|context| {
        for order in &orders {
            let nic = Nic::open()?;
            let events = nic.event_queue()?;
            if context.node() == 0 {
                let (clients, to) = (
                    nic.vi().bundle(2)?,
                    SocketAddrV4::new(other_host(context), 1),
                );
                context.barrier();
                for vi in clients.iter() {
                    vi.connect_port(to, b"", PATIENCE, &events, 0)?;
                }
                for _ in 0..2 {
                    match events.wait(PATIENCE)? {
                        Event::Rejected { data, .. } => assert_eq!(data, [0; 56]),
                        Event::Failed { error, .. } => assert_eq!(error, Error::NoMatch),
                        other => panic!("{order:?}: {other:?}"),
                    }
                }
                continue;
            }
            let listener = nic.listen(1, 2, &events, 0)?;
            context.barrier();
            // One request is taken, and one stays in the queue.
            let request = events.wait(PATIENCE)?;
            context.sleep_ns(20_000);
            let parts: [Box<dyn Any>; 4] = [
                Box::new(nic),
                Box::new(events),
                Box::new(listener),
                Box::new(request),
            ];
            let mut parts = parts.map(Some);
            order.iter().for_each(|part| drop(parts[*part].take()));
        }
        Ok(())
    });
}

#[test]
fn a_vi_that_is_dropped_while_it_connects_leaves_no_event_and_a_watched_one_tells_its_loss() {
    on_two_nodes(|context| {
        let nic = Nic::open()?;
        let (events, vi) = (nic.event_queue()?, nic.vi().create()?);
        let to = SocketAddrV4::new([10, 0, 0, 99].into(), 1);
        vi.connect_port(to, b"", None, &events, 0)?;
        drop(vi);
        assert!(events.done()?.is_none());

        let vi = nic.vi().create()?;
        vi.watch(&events, 8)?;
        connect(context, &vi)?;
        context.barrier();
        if context.node() == 0 {
            let lost = events.wait(PATIENCE)?;
            assert!(matches!(lost, Event::Disconnected { context: 8, .. }));
            assert_eq!(lost.vi(), Some(vi.id()));
        }
        Ok(())
    });
}

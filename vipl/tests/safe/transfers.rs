//! Every kind of work, and the ways in which it fails on the card.

use vipl::{Access, Error, Fault, Nic, Operation, Queue, Reliability, ViState, Work};

use crate::{Directory, PATIENCE, connect, contents, fault, holding, on_two_nodes, pattern};

const LEVELS: [Reliability; 3] = [
    Reliability::Unreliable,
    Reliability::Delivery,
    Reliability::Reception,
];

#[test]
fn sends_and_writes_arrive_with_their_immediate_data_at_each_level() {
    let (directory, bytes) = (Directory::default(), pattern(9000));
    on_two_nodes(|context| {
        let nic = Nic::open()?;
        for level in LEVELS {
            let vi = nic.vi().reliability(level).access(Access::Write).create()?;
            let (window, theirs) = directory.swap(context, nic.buffer(9005)?)?;
            for room in nic.buffers(3, 10_000)? {
                vi.post_receive(room)?;
            }
            connect(context, &vi)?;
            vi.post_send(Work::send(holding(&nic, &bytes)?))?;
            vi.post_send(Work::send([]).immediate(0))?;
            vi.post_send(Work::rdma_write(holding(&nic, &bytes)?, theirs.skip(5)).immediate(9))?;

            for expected in [
                (Operation::Send, 9000),
                (Operation::Send, 0),
                (Operation::RdmaWrite, 9000),
            ] {
                let done = vi.send_wait(PATIENCE)?;
                assert_eq!(
                    ((done.operation, done.length), done.immediate),
                    (expected, None)
                );
            }
            for (expected, filled) in [
                ((Operation::Receive, 9000, None), &bytes[..]),
                ((Operation::Receive, 0, Some(0)), &[]),
                ((Operation::RemoteRdmaWrite, 9000, Some(9)), &[]),
            ] {
                let done = vi.receive_wait(PATIENCE)?;
                assert_eq!((done.operation, done.length, done.immediate), expected);
                assert!(done.buffers[0][..] == *filled, "{level:?}");
            }
            assert!(contents(&window) == [&[0; 5], &bytes[..]].concat());
            context.barrier();
        }
        Ok(())
    });
}

#[test]
fn a_fenced_write_waits_for_the_scattered_read_before_it() {
    let (directory, bytes) = (Directory::default(), pattern(40_000));
    on_two_nodes(|context| {
        let nic = Nic::open()?;
        for level in [Reliability::Delivery, Reliability::Reception] {
            let vi = nic
                .vi()
                .reliability(level)
                .access(Access::ReadWrite)
                .create()?;
            let (window, theirs) = directory.swap(context, nic.buffer(40_000)?)?;
            window.write(0, &bytes);
            let (mut halves, last) = (nic.buffers(2, 30_000)?, holding(&nic, b"\0")?);
            halves[0].set_len(10_000);
            connect(context, &vi)?;
            vi.post_send(Work::rdma_read(halves, theirs))?;
            vi.post_send(Work::rdma_write(last, theirs.skip(39_999)).fence())?;

            let read = vi.send_wait(PATIENCE)?;
            assert_eq!((read.operation, read.length), (Operation::RdmaRead, 40_000));
            assert!([&read.buffers[0][..], &read.buffers[1][..]].concat() == bytes);
            vi.send_wait(PATIENCE)?;
            context.barrier();
            assert_eq!(window.close()?[39_998..], [bytes[39_998], 0]);
        }
        Ok(())
    });
}

/// Each list takes 64 of a queue's 1,024 places, and the odd message makes one of them wrap round.
#[test]
fn the_longest_lists_are_gathered_and_scattered_all_round_the_queue() {
    on_two_nodes(|context| {
        let nic = Nic::open()?;
        let vi = nic.vi().create()?;
        vi.post_receive([])?;
        connect(context, &vi)?;
        vi.post_send(Work::send([]))?;
        vi.send_wait(PATIENCE).and(vi.receive_wait(PATIENCE))?;
        let mut list = nic.buffers(252, 1 + context.node())?;
        for round in 0..17_u8 {
            let message = Vec::from_iter((0..252_u8).map(|byte| byte ^ round));
            if context.node() == 0 {
                for (buffer, byte) in list.iter_mut().zip(message) {
                    buffer[0] = byte;
                }
                context.barrier();
                vi.post_send(Work::send(list))?;
                list = vi.send_wait(PATIENCE)?.buffers.into();
            } else {
                vi.post_receive(list)?;
                context.barrier();
                list = vi.receive_wait(PATIENCE)?.buffers.into();
                let expected = message.chunks(2).chain([&[][..]; 126]);
                assert!(list.iter().map(|buffer| &buffer[..]).eq(expected));
            }
        }
        Ok(())
    });
}

#[test]
fn one_completion_queue_tells_vis_apart_and_can_grow() {
    on_two_nodes(|context| {
        let nic = Nic::open()?;
        let cq = nic.cq(1)?;
        let vis = [(); 2].map(|()| nic.vi().receive_cq(&cq).create().unwrap());
        for vi in &vis {
            vi.post_receive([])?;
            connect(context, vi)?;
        }
        assert_eq!(cq.done(), Ok(None));
        assert_eq!(
            vis[0].receive_wait(None).unwrap_err().error,
            Error::QueueFeedsCq
        );
        context.barrier();
        for vi in vis.iter().rev() {
            vi.post_send(Work::send([]))?;
            vi.send_wait(PATIENCE)?;
        }
        cq.resize(10_000)?;
        for vi in vis.iter().rev() {
            assert_eq!(cq.wait(PATIENCE), Ok((vi.id(), Queue::Receive)));
            assert!(vi.receive_done()?.is_some() && vi.receive_done()?.is_none());
        }
        context.barrier();
        Ok(())
    });
}

#[test]
fn buffers_come_back_from_a_broken_connection_and_serve_the_next() {
    on_two_nodes(|context| {
        let nic = Nic::open()?;
        let vi = nic.vi().reliability(Reliability::Reception).create()?;
        let (expected, buffers) = match context.node() {
            0 => (
                [Fault::RemoteReceive, Fault::Flushed],
                [holding(&nic, b"too long")?, holding(&nic, b"next")?],
            ),
            _ => (
                [Fault::Length, Fault::Flushed],
                [nic.buffer(4)?, nic.buffer(4)?],
            ),
        };
        let addresses = buffers.each_ref().map(|buffer| buffer.as_ptr());
        let wait = || match context.node() {
            0 => vi.send_wait(PATIENCE),
            _ => vi.receive_wait(PATIENCE),
        };
        let start = |buffers: Vec<_>| {
            connect(context, &vi)?;
            if context.node() == 0 {
                context.barrier();
                buffers
                    .into_iter()
                    .try_for_each(|it| vi.post_send(Work::send(it)))?;
            } else {
                buffers.into_iter().try_for_each(|it| vi.post_receive(it))?;
                context.barrier();
            }
            Ok::<(), Error>(())
        };
        start(buffers.into())?;
        let back = [fault(wait()), fault(wait())];
        assert_eq!(back.each_ref().map(|(fault, _)| *fault), expected);
        assert_eq!(back.each_ref().map(|(_, it)| it[0].as_ptr()), addresses);
        assert_eq!(back[0].1[0].len(), [8, 0][context.node()]);
        assert_eq!(vi.state()?, ViState::Error);

        vi.disconnect()?;
        let [_, (_, second)] = back;
        start(second)?;
        assert_eq!(&wait()?.buffers[0][..], b"next");
        Ok(())
    });
}

#[test]
fn an_unreliable_vi_fails_a_read_and_goes_on() {
    let directory = Directory::default();
    on_two_nodes(|context| {
        let nic = Nic::open()?;
        let vi = nic.vi().reliability(Reliability::Unreliable).create()?;
        let (_window, theirs) = directory.swap(context, nic.buffer(8)?)?;
        vi.post_receive(nic.buffer(8)?)?;
        connect(context, &vi)?;
        vi.post_send(Work::rdma_read(holding(&nic, b"kept")?, theirs))?;
        let (fault, buffers) = fault(vi.send_wait(PATIENCE));
        assert_eq!(fault, Fault::Format);
        vi.post_send(Work::send(buffers))?;
        assert_eq!(&vi.receive_wait(PATIENCE)?.buffers[0][..], b"kept");
        context.barrier();
        Ok(())
    });
}

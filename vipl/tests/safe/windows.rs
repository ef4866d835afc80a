//! What a peer can reach.

use std::sync::atomic::Ordering;

use viaduct_sim::Channel;
use vipl::{Access, Fault, Nic, Reliability, Remote, Work};

use crate::{Directory, PATIENCE, connect, fault, holding, on_two_nodes, open_quietly, pattern};

/// Node 0 tries each on a new connection, and node 1's memory stays as it was.
#[test]
fn a_peer_reaches_nothing_but_an_open_window_that_allows_it() {
    let targets = Channel::new();
    on_two_nodes(|context| {
        let nic = open_quietly()?;
        let vi = nic.vi().reliability(Reliability::Reception);
        let (open, shut) = (vi.access(Access::ReadWrite).create()?, vi.create()?);
        let vis = [&shut, &open, &open, &open, &open, &open, &open, &open];
        if context.node() == 0 {
            for vi in vis {
                let (target, is_read) = targets.receive(context);
                connect(context, vi)?;
                let buffer = holding(&nic, b"!")?;
                vi.post_send(match is_read {
                    true => Work::rdma_read(buffer, target),
                    false => Work::rdma_write(buffer, target),
                })?;
                let (fault, buffers) = fault(vi.send_wait(PATIENCE));
                assert_eq!((fault, &buffers[0][..]), (Fault::RdmaProtection, &b"!"[..]));
                vi.disconnect()?;
                context.barrier();
            }
            return Ok(());
        }

        let mut buffers = nic.buffers(5, 64)?.into_iter();
        let mut expose = |access| buffers.next().unwrap().expose(access).unwrap();
        let [closed, readable, writable] =
            [Access::ReadWrite, Access::Read, Access::Write].map(&mut expose);
        let (window, stale) = (expose(Access::ReadWrite), closed.remote());
        let (closed, neighbour) = (closed.close()?, buffers.next().unwrap());
        let foreign = Nic::open()?.buffer(64)?.expose(Access::ReadWrite)?;
        let beside = Remote {
            address: neighbour.as_ptr() as u64,
            ..window.remote()
        };
        let attempts = [
            (window.remote(), false),
            (stale, false),
            (stale, true),
            (readable.remote(), false),
            (writable.remote(), true),
            (beside, false),
            (beside, true),
            (foreign.remote(), false),
        ];
        for (vi, attempt) in vis.into_iter().zip(attempts) {
            targets.send(context, attempt);
            connect(context, vi)?;
            context.barrier();
            vi.disconnect()?;
        }
        let windows = [readable, writable, window, foreign].map(|it| it.close().unwrap());
        for buffer in windows.into_iter().chain([closed, neighbour]) {
            assert_eq!(buffer[..], [0; 64]);
        }
        Ok(())
    });
}

#[test]
fn a_window_that_is_closed_in_mid_write_changes_no_more() {
    let directory = Directory::default();
    on_two_nodes(|context| {
        let nic = open_quietly()?;
        let vi = nic.vi().access(Access::Write).create()?;
        let (window, theirs) = directory.swap(context, nic.buffer(1 << 18)?)?;
        let source = holding(&nic, &pattern(1 << 18))?;
        connect(context, &vi)?;
        if context.node() == 0 {
            vi.post_send(Work::rdma_write(source, theirs))?;
            fault(vi.send_wait(PATIENCE));
            return Ok(());
        }
        while window[0].load(Ordering::Acquire) == 0 {
            context.pause();
        }
        let buffer = window.close()?;
        let before = buffer.to_vec();
        context.sleep_ns(50_000);
        assert!(std::hint::black_box(&buffer)[..] == before && before.ends_with(&[0]));
        Ok(())
    });
}

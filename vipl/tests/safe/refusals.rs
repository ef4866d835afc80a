//! Mistakes that the library refuses, with nothing lost.

use std::time::Duration;

use vipl::{Access, Buffer, Cq, Error, Failed, Fault, Nic, Remote, Vi, Window, Work};

use crate::{PATIENCE, connect, fault, holding, on_one_node, on_two_nodes};

#[track_caller]
fn assert_invalid(error: Error, reason: &str) {
    let is_expected = matches!(error, Error::InvalidParameter(text) if text.contains(reason));
    assert!(is_expected, "{error:?}");
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(outcome: Result<T, Failed>, reason: &str, buffers: usize) {
    let failed = outcome.unwrap_err();
    assert_eq!(failed.buffers.len(), buffers);
    assert_invalid(failed.error, reason);
}

#[test]
fn refused_work_gives_its_buffers_back_and_leaves_the_connection_up() {
    on_two_nodes(|context| {
        let (nic, other) = (Nic::open()?, Nic::open()?);
        let vi = nic.vi().max_transfer(300).create()?;
        vi.post_receive(nic.buffer(400)?)?;
        connect(context, &vi)?;

        let mixed = [nic.buffer(1)?, other.buffer(1)?];
        assert_refused(vi.post_send(Work::send(mixed)), "another NIC", 2);
        assert_refused(vi.post_receive(other.buffer(1)?), "another NIC", 1);
        assert_refused(vi.post_receive(nic.buffers(253, 1)?), "max_segments", 253);
        assert_refused(
            vi.post_send(Work::send(nic.buffers(7, 43)?)),
            "max_transfer",
            7,
        );
        let short = Remote {
            address: 0,
            length: 7,
            handle: 1,
        };
        for rdma in [Work::rdma_write, Work::rdma_read] {
            assert_refused(vi.post_send(rdma(nic.buffer(8)?, short)), "remote range", 1);
        }

        vi.post_send(Work::send(nic.buffer(300)?))?;
        assert_eq!(vi.send_wait(PATIENCE)?.length, 300);
        assert_eq!(vi.receive_wait(PATIENCE)?.length, 300);
        Ok(())
    });
}

#[test]
fn a_queue_holds_1024_and_gives_them_back_in_order() {
    on_one_node(|_| {
        let nic = Nic::open()?;
        let vi = nic.vi().create()?;
        let buffers = nic.buffers(1024, 1)?;
        let addresses = Vec::from_iter(buffers.iter().map(|buffer| buffer.as_ptr()));
        buffers.into_iter().try_for_each(|it| vi.post_receive(it))?;
        let mut failed = vi.post_receive(holding(&nic, b"extra")?).unwrap_err();
        assert_eq!(failed.error, Error::QueueFull);
        assert_eq!(&failed.buffers.pop().unwrap()[..], b"extra");

        let failed = vi.receive_wait(Some(Duration::from_micros(5))).unwrap_err();
        assert_eq!((failed.error, failed.buffers.len()), (Error::Timeout, 0));
        vi.disconnect()?;
        for address in addresses {
            let (fault, buffers) = fault(vi.receive_wait(None));
            assert_eq!((fault, buffers[0].as_ptr()), (Fault::Flushed, address));
        }
        assert!(vi.receive_done()?.is_none());
        assert_eq!(vi.receive_wait(None).unwrap_err().error, Error::QueueEmpty);
        Ok(())
    });
}

#[test]
fn a_send_without_a_connection_is_flushed() {
    on_one_node(|_| {
        let nic = Nic::open()?;
        let vi = nic.vi().create()?;
        vi.post_send(Work::send(holding(&nic, b"early")?))?;
        let (fault, buffers) = fault(vi.send_wait(None));
        assert_eq!((fault, &buffers[0][..]), (Fault::Flushed, &b"early"[..]));
        Ok(())
    });
}

#[test]
fn impossible_buffers_windows_and_vis_are_refused() {
    on_one_node(|_| {
        let nic = Nic::open()?;
        assert_invalid(nic.buffer(0).unwrap_err(), "needs a capacity");
        assert!(nic.buffers(0, 8)?.is_empty());
        for (count, capacity) in [
            (1, usize::MAX),
            (usize::MAX, 1),
            (1 << 32, 1 << 32),
            (1, 1 << 60),
        ] {
            assert_invalid(nic.buffers(count, capacity).unwrap_err(), "more memory");
        }
        let mut empty = nic.buffer(8)?;
        empty.set_len(0);
        assert_refused(empty.expose(Access::Write), "empty", 1);

        let foreign = Nic::open()?.cq(1)?;
        assert_invalid(
            nic.vi().send_cq(&foreign).create().unwrap_err(),
            "another NIC",
        );
        assert_eq!(
            nic.vi().max_transfer(0).create().unwrap_err(),
            Error::InvalidTransferSize
        );
        Ok(())
    });
}

#[test]
#[should_panic(expected = "9 bytes do not fit in a buffer of 8")]
fn a_buffer_cannot_grow_into_its_neighbour() {
    on_one_node(|_| {
        Nic::open()?.buffers(2, 8)?[0].set_len(9);
        Ok(())
    });
}

const _: () = {
    const fn suits_threads<T: Send + Sync + 'static>() {}
    suits_threads::<(Nic, Vi, Cq, Buffer, Window, Work, Failed)>();
    suits_threads::<(vipl::Completion, vipl::ConnectionRequest)>();
};

//! A completion queue's file descriptor.

use std::os::fd::BorrowedFd;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use viaduct_abi::counters::counter;
use viaduct_sim::Context;
use vipl::{Nic, Queue, Work, raw};

use crate::{PATIENCE, connect, on_one_node, on_two_nodes};

/// Lets the card and the library's thread have their time, and then looks.
fn is_readable(context: &Context, fd: BorrowedFd) -> bool {
    context.sleep_ns(20_000);
    poll(
        &mut [PollFd::new(&fd, PollFlags::IN)],
        Some(&Timespec::default()),
    )
    .unwrap()
        == 1
}

#[test]
fn it_is_readable_from_the_first_entry_until_a_poll_finds_none() {
    on_two_nodes(|context| {
        let nic = Nic::open()?;
        let cq = nic.cq(1)?;
        let vi = nic.vi().receive_cq(&cq).create()?;
        (0..7).try_for_each(|_| vi.post_receive([]))?;
        connect(context, &vi)?;
        let fd = cq.fd()?;
        for burst in 1..=3 {
            assert!(!is_readable(context, fd));
            context.barrier();
            for _ in 0..burst {
                vi.post_send(Work::send([]))?;
                vi.send_wait(PATIENCE)?;
            }
            for _ in 0..burst {
                assert!(is_readable(context, fd));
                assert_eq!(cq.done()?, Some((vi.id(), Queue::Receive)));
            }
            assert_eq!(cq.done()?, None);
        }
        assert!(!is_readable(context, fd));
        let interrupts = context.counter(context.node(), counter::INTERRUPTS);
        assert!(!is_readable(context, fd));
        assert_eq!(
            context.counter(context.node(), counter::INTERRUPTS),
            interrupts
        );
        context.barrier();

        // A flush is the library's doing, and brings no interrupt.
        vi.disconnect()?;
        assert!(is_readable(context, fd));
        Ok(())
    });
}

#[test]
fn it_shows_earlier_entries_and_the_end_of_its_queue_or_nic_handle() {
    on_one_node(|context| {
        let safe = Nic::open()?;
        let cq = safe.cq(1)?;
        let vi = safe.vi().send_cq(&cq).create()?;
        vi.post_send(Work::send([]))?;
        assert!(is_readable(context, cq.fd()?));

        let nic = raw::Nic::open("/dev/via_eth0")?;
        let [destroyed, closed] = [nic.create_cq(1)?, nic.create_cq(1)?];
        let fds = [destroyed.fd()?, closed.fd()?];
        destroyed.destroy()?;
        assert_eq!(fds.map(|fd| is_readable(context, fd)), [true, false]);
        drop(nic);
        assert!(is_readable(context, fds[1]));
        assert!(
            [&destroyed, &closed]
                .iter()
                .all(|cq| cq.done().is_err() && cq.fd().is_err())
        );
        Ok(())
    });
}

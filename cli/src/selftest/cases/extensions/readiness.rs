//! `extension/fd/`: the file descriptors of completion queues and event queues.

use std::os::fd::{AsFd, BorrowedFd};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use vipl::Error;
use vipl::raw::{PORT_DATA_BYTES, Queue, status};

use super::ports::Port;
use super::small;
use super::stock::Stock;
use crate::selftest::cases::Suite;
use crate::selftest::check::{Check, equal};
use crate::selftest::memory::Work;
use crate::selftest::side::Side;

pub fn add_to(suite: &mut Suite) {
    suite.add("extension/fd/cq", cq);
    suite.add_slow("extension/fd/cq-of-pool", cq_of_pool);
    suite.add("extension/fd/events", events);
}

/// It does not wait, as simulated time would stand still meanwhile.
fn is_readable(fd: BorrowedFd) -> Result<bool, Error> {
    let mut fds = [PollFd::new(&fd, PollFlags::IN)];
    let ready = rustix::io::retry_on_intr(|| poll(&mut fds, Some(&Timespec::default())));
    ready.map_err(|error| Error::System(error.to_string()))?;
    Ok(fds[0].revents() == PollFlags::IN)
}

/// Expects `fd` to stay unreadable until both sides have been here.
#[track_caller]
fn stays_quiet(side: &Side, fd: BorrowedFd) -> Check {
    side.meet()?;
    equal(
        "whether an empty queue is readable",
        is_readable(fd)?,
        false,
    )?;
    side.meet()
}

/// Waits without any call on the queue itself.
#[track_caller]
fn becomes_readable(side: &Side, fd: BorrowedFd) -> Check {
    let poll = || Ok(is_readable(fd)?.then_some(()));
    side.wait("a readable file descriptor", poll)
}

/// It is readable from the first entry until the queue is found empty, and that arms it again.
fn cq(side: &Side) -> Check {
    let cq = side.nic().create_cq(4)?;
    let (end, fd) = (side.idle_with(&side.attributes(), Some(&cq))?, cq.fd()?);
    let queue = [Queue::Receive, Queue::Send][usize::from(side.is_client)];
    for _ in (0..3).filter(|_| !side.is_client) {
        end.post_receive(Work::receive(&[]))?;
    }
    end.connect()?;
    for _ in 0..3 {
        stays_quiet(side, fd)?;
        if side.is_client {
            end.post_send(Work::send(&[]))?;
        }
        becomes_readable(side, fd)?;
        let entry = cq.done()?.map(|entry| (entry.vi, entry.queue));
        equal("the entry", entry, Some((end.vi.id(), queue)))?;
        equal("whether it is still readable", is_readable(fd)?, true)?;
        equal("the emptied completion queue", cq.done(), Ok(None))?;
        end.take(queue)?;
    }
    stays_quiet(side, fd)
}

/// A pool's buffer makes it readable too.
fn cq_of_pool(side: &Side) -> Check {
    let stock = Stock::full(side, 2, 8)?;
    let (end, fd) = (stock.connected(small())?, stock.cq.fd()?);
    for number in 0..2 {
        stays_quiet(side, fd)?;
        if side.is_client {
            super::send_numbered(&end, number, 8)?;
            end.sent(status::OP_SEND)?;
        } else {
            becomes_readable(side, fd)?;
            stock.received(&end, number, 8)?;
            equal("the emptied completion queue", stock.cq.done(), Ok(None))?;
        }
    }
    Ok(())
}

/// It is readable while the queue holds an event: a request at the server, its end at the client.
fn events(side: &Side) -> Check {
    let (port, end) = (Port::open(side, 1)?, side.idle()?);
    let fd = port.events.as_fd();
    for _ in 0..2 {
        stays_quiet(side, fd)?;
        if side.is_client {
            port.ask(&end, &[])?;
        }
        becomes_readable(side, fd)?;
        match side.is_client {
            true => port.rejected(&end, &[0; PORT_DATA_BYTES])?,
            false => port.request()?.reject(&[])?,
        }
    }
    stays_quiet(side, fd)
}

//! The calls on completion queues.

use std::sync::mpsc;

use vipl::Error;
use vipl::raw::{Completion, Cq, Queue, status};

use crate::selftest::check::{Check, INVALID_PARAMETER, Stop, equal, refused};
use crate::selftest::control::PATIENCE;
use crate::selftest::end::End;
use crate::selftest::memory::Work;
use crate::selftest::side::{MOMENT, Side};

/// A connected VI that feeds `cq`. The server's is ready for `count` messages.
#[track_caller]
fn feeding<'a>(side: &'a Side, cq: &Cq, count: usize) -> Check<End<'a>> {
    let end = side.idle_with(&side.attributes(), Some(cq))?;
    for _ in (0..count).filter(|_| !side.is_client) {
        end.post_receive(Work::receive(&[]))?;
    }
    end.connect()?;
    Ok(end)
}

/// The client sends `count` messages.
fn send(end: &End, count: usize) -> Result<(), Error> {
    let mut messages = (0..count).filter(|_| end.side.is_client);
    messages.try_for_each(|_| end.post_send(Work::send(&[])).map(drop))
}

/// An entry must name the queue of this side, whose descriptor must be done at the first look.
#[track_caller]
fn redeem(end: &End, entry: Completion) -> Check {
    let (queue, operation) = match end.side.is_client {
        true => (Queue::Send, status::OP_SEND),
        false => (Queue::Receive, status::OP_RECEIVE),
    };
    equal("the entry", (entry.vi, entry.queue), (end.vi.id(), queue))?;
    let Some(outcome) = end.poll(queue)? else {
        return Err(Stop::failed(
            "the descriptor of an entry",
            "it done",
            "it not",
        ));
    };
    equal(
        "its status",
        end.taken(queue, outcome)?.status.0,
        status::DONE | operation,
    )
}

pub fn create_cq(side: &Side) -> Check {
    let nic = side.nic();
    for entries in [1, 65_536] {
        equal(
            "a new completion queue",
            nic.create_cq(entries)?.done(),
            Ok(None),
        )?;
    }
    let too_large = nic.create_cq(nic.attributes().max_cq_entries + 1);
    refused("one entry too many", too_large, Error::Exhausted)
}

pub fn destroy_cq(side: &Side) -> Check {
    let cq = side.nic().create_cq(1)?;
    let end = side.idle_with(&side.attributes(), Some(&cq))?;
    refused(
        "a completion queue that a VI feeds",
        cq.destroy(),
        Error::InUse,
    )?;
    end.vi.destroy()?;
    cq.destroy()?;
    refused("a second time", cq.destroy(), INVALID_PARAMETER)
}

/// It grows and then shrinks, while entries wait in it and more arrive.
pub fn resize_cq(side: &Side) -> Check {
    const BATCH: usize = 5;
    let cq = side.nic().create_cq(3 * BATCH)?;
    let end = feeding(side, &cq, 3 * BATCH)?;
    let too_large = cq.resize(side.nic().attributes().max_cq_entries + 1);
    refused("one entry too many", too_large, Error::Exhausted)?;
    for entries in [10_000, 3 * BATCH] {
        send(&end, BATCH)?;
        side.meet()?;
        cq.resize(entries)?;
    }
    send(&end, BATCH)?;
    for _ in 0..3 * BATCH {
        redeem(&end, side.wait("an entry", || cq.done())?)?;
    }
    equal("the emptied completion queue", cq.done(), Ok(None))
}

/// Two VIs share the queue.
pub fn cq_done(side: &Side) -> Check {
    let cq = side.nic().create_cq(2)?;
    let ends = [feeding(side, &cq, 1)?, feeding(side, &cq, 1)?];
    for end in ends.iter().rev() {
        equal("an empty completion queue", cq.done(), Ok(None))?;
        side.meet()?;
        send(end, 1)?;
        redeem(end, side.wait("an entry", || cq.done())?)?;
    }
    Ok(())
}

/// The client sends only after its own wait has timed out, so the server is asleep by then.
pub fn cq_wait(side: &Side) -> Check {
    let cq = side.nic().create_cq(1)?;
    let end = feeding(side, &cq, 1)?;
    if side.is_client {
        refused("a wait in vain", cq.wait(Some(MOMENT)), Error::Timeout)?;
    }
    send(&end, 1)?;
    let start = side.nic().now();
    redeem(&end, cq.wait(Some(PATIENCE))?)?;
    side.woke_early(start)
}

/// The handler gets the first of two entries, and leaves the second.
pub fn cq_notify(side: &Side) -> Check {
    let (cq, (sender, entries)) = (side.nic().create_cq(2)?, mpsc::channel());
    let end = feeding(side, &cq, 2)?;
    cq.notify(move |_, entry| _ = sender.send(entry))?;
    send(&end, 2)?;
    redeem(
        &end,
        side.wait("a call of the handler", || Ok(entries.try_recv().ok()))?,
    )?;
    redeem(&end, side.wait("the second entry", || cq.done())?)
}

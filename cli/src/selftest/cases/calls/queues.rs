//! The calls on work queues.

use std::sync::mpsc::{self, Receiver};

use vipl::Error;
use vipl::raw::{Descriptor, ErrorCode, Queue, Vi, ViId, status};

use crate::selftest::check::{Check, INVALID_PARAMETER, Status, equal, refused};
use crate::selftest::control::PATIENCE;
use crate::selftest::end::End;
use crate::selftest::memory::Work;
use crate::selftest::side::{MOMENT, Side};

const SENT: Status = Status(status::DONE | status::OP_SEND);
const RECEIVED: Status = Status(status::DONE | status::OP_RECEIVE);

/// A VI that holds `count` empty receives, and is connected to one like it.
#[track_caller]
fn expecting<'a>(side: &'a Side, count: usize) -> Check<End<'a>> {
    let end = side.idle()?;
    for _ in 0..count {
        end.post_receive(Work::receive(&[]))?;
    }
    end.connect()?;
    Ok(end)
}

/// A VI whose queues feed a completion queue, and hold a descriptor each.
fn feeding<'a>(side: &'a Side) -> Result<End<'a>, Error> {
    let end = side.idle_with(&side.attributes(), Some(&side.nic().create_cq(2)?))?;
    end.post_send(Work::send(&[]))?;
    end.post_receive(Work::receive(&[]))?;
    Ok(end)
}

/// A descriptor that lies outside the region named for it is reported, and never queued.
#[track_caller]
fn misplaced(end: &End, queue: Queue) -> Check {
    let mut slot = end.side.card.slot(0)?;
    slot.handle = end.side.buffer(64)?.handle;
    let posted = slot.post(&end.vi, queue, &Work::default());
    refused("a descriptor outside its region", posted, INVALID_PARAMETER)?;
    let report = end.side.reported(ErrorCode::PostDescriptor)?;
    equal(
        "the descriptor in the report",
        report.descriptor,
        Some(slot.address),
    )
}

/// The card carries out work with no further call.
pub fn post_send(side: &Side) -> Check {
    let end = expecting(side, 1)?;
    misplaced(&end, Queue::Send)?;
    let slot = end.post_send(Work::send(&[]))?;
    let has_status = || Ok(Some(slot.read().status).filter(|status| status.0 != 0));
    equal("the status", side.wait("a status", has_status)?, SENT)?;
    end.sent(status::OP_SEND)?;
    end.received(status::OP_RECEIVE).map(drop)
}

/// Receives are filled in order, whether they were posted before the connection or after.
pub fn post_recv(side: &Side) -> Check {
    let end = expecting(side, 1)?;
    misplaced(&end, Queue::Receive)?;
    end.post_receive(Work::receive(&[]))?;
    side.meet()?;
    for number in [1, 2] {
        end.post_send(Work::send(&[]).with_immediate(number))?;
    }
    for number in [1, 2] {
        let done = end.received(status::OP_RECEIVE | status::IMMEDIATE)?;
        equal("the immediate data", done.immediate, number)?;
    }
    Ok(())
}

pub fn send_done(side: &Side) -> Check {
    let end = expecting(side, 2)?;
    refused("an empty queue", end.vi.send_done(), Error::QueueEmpty)?;
    end.post_send(Work::send(&[]))?;
    end.post_send(Work::send(&[]))?;
    for _ in 0..2 {
        let descriptor = side.wait("a finished send", || end.vi.send_done())?;
        equal(
            "the status",
            end.taken(Queue::Send, Ok(descriptor))?.status,
            SENT,
        )?;
    }
    refused("an emptied queue", end.vi.send_done(), Error::QueueEmpty)
}

pub fn recv_done(side: &Side) -> Check {
    let end = expecting(side, 1)?;
    equal(
        "a receive before its message",
        end.vi.receive_done(),
        Ok(None),
    )?;
    side.meet()?;
    end.post_send(Work::send(&[]))?;
    let descriptor = side.wait("a finished receive", || end.vi.receive_done())?;
    equal(
        "the status",
        end.taken(Queue::Receive, Ok(descriptor))?.status,
        RECEIVED,
    )?;
    refused("an emptied queue", end.vi.receive_done(), Error::QueueEmpty)
}

pub fn send_wait(side: &Side) -> Check {
    let fed = feeding(side)?.vi.send_wait(Some(MOMENT));
    refused(
        "a queue that feeds a completion queue",
        fed,
        Error::QueueFeedsCq,
    )?;
    let end = expecting(side, 1)?;
    refused(
        "an empty queue",
        end.vi.send_wait(Some(MOMENT)),
        Error::QueueEmpty,
    )?;
    end.post_send(Work::send(&[]))?;
    let done = end.taken(Queue::Send, end.vi.send_wait(Some(PATIENCE)))?;
    equal("the status", done.status, SENT)
}

/// The client sends only after its own wait has timed out, so the server is asleep by then.
pub fn recv_wait(side: &Side) -> Check {
    let fed = feeding(side)?.vi.receive_wait(Some(MOMENT));
    refused(
        "a queue that feeds a completion queue",
        fed,
        Error::QueueFeedsCq,
    )?;
    let end = expecting(side, 1)?;
    if side.is_client {
        refused(
            "a wait in vain",
            end.vi.receive_wait(Some(MOMENT)),
            Error::Timeout,
        )?;
        end.post_send(Work::send(&[]))?;
        return end.sent(status::OP_SEND);
    }
    let start = side.nic().now();
    let done = end.taken(Queue::Receive, end.vi.receive_wait(Some(PATIENCE)))?;
    side.woke_early(start)?;
    equal("the status", done.status, RECEIVED)
}

type Notice = (ViId, Result<usize, Error>);

/// A notify handler, and the place where its arguments go.
fn handler() -> (
    impl FnOnce(&Vi, Result<*mut Descriptor, Error>) + Send,
    Receiver<Notice>,
) {
    let (sender, notices) = mpsc::channel();
    let handler = move |vi: &Vi, outcome: Result<*mut Descriptor, Error>| {
        _ = sender.send((vi.id(), outcome.map(|descriptor| descriptor as usize)));
    };
    (handler, notices)
}

/// The handler gets the first of two descriptors, and leaves the second.
#[track_caller]
fn notified(end: &End, queue: Queue, notices: &Receiver<Notice>, expected: Status) -> Check {
    let (vi, outcome) = end
        .side
        .wait("a call of the handler", || Ok(notices.try_recv().ok()))?;
    equal("the handler's VI", vi, end.vi.id())?;
    let done = end.taken(queue, outcome.map(|address| address as *mut Descriptor))?;
    equal(
        "the status of the handler's descriptor",
        done.status,
        expected,
    )?;
    equal("the status of the next", end.take(queue)?.status, expected)
}

pub fn send_notify(side: &Side) -> Check {
    let fed = feeding(side)?.vi.send_notify(|_, _| ());
    refused(
        "a queue that feeds a completion queue",
        fed,
        Error::QueueFeedsCq,
    )?;
    let (end, (handler, notices)) = (expecting(side, 2)?, handler());
    end.post_send(Work::send(&[]))?;
    end.vi.send_notify(handler)?;
    end.post_send(Work::send(&[]))?;
    notified(&end, Queue::Send, &notices, SENT)
}

pub fn recv_notify(side: &Side) -> Check {
    let fed = feeding(side)?.vi.receive_notify(|_, _| ());
    refused(
        "a queue that feeds a completion queue",
        fed,
        Error::QueueFeedsCq,
    )?;
    let (end, (handler, notices)) = (expecting(side, 2)?, handler());
    end.vi.receive_notify(handler)?;
    side.meet()?;
    end.post_send(Work::send(&[]))?;
    end.post_send(Work::send(&[]))?;
    notified(&end, Queue::Receive, &notices, RECEIVED)
}

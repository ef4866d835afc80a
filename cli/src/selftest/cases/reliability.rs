//! `reliability/ROW/LEVEL`: a case for each cell of VIA's table of reliability levels.

use vipl::raw::{ErrorCode, Queue, Reliability, Segment, ViState, status};

use super::descriptors::faulty_send;
use super::operations::{Operation, Shape, transfer};
use super::protection::{self, Fault};
use super::{LEVELS, Program, Suite, streams};
use crate::selftest::check::{Check, Status, equal, holds};
use crate::selftest::end::End;
use crate::selftest::memory::{Work, pattern};
use crate::selftest::side::Side;

pub fn add_to(suite: &mut Suite) {
    let rows: [(&str, Program); 13] = [
        ("offered", offered),
        ("corruption-detected", streams::intact),
        ("count-and-order", streams::in_order),
        ("completion", completion),
        ("error-breaks-connection", error_at_server),
        ("no-receive-posted", no_receive),
        ("receive-too-small", receive_too_small),
        ("receive-protection", |side| {
            protection::receive(side, Fault::WrongTag)
        }),
        ("faulty-send", |side| {
            faulty_send(side, |work| work.length += 1, status::LENGTH_ERROR)
        }),
        ("write-refused", |side| {
            protection::target(side, Operation::Write, Fault::RegionRight)
        }),
        ("rdma-write", |side| {
            transfer(&side.connected()?, Operation::Write, Shape::of(&[300]))
        }),
        ("rdma-read", rdma_read),
        ("after-an-error", after_an_error),
    ];
    for (row, run) in rows {
        suite.add_at(LEVELS, &format!("reliability/{row}"), run);
    }
}

/// What follows any error: a reliable connection breaks at both ends, and an unreliable one works.
#[track_caller]
pub fn aftermath(end: &End) -> Check {
    if end.side.is_reliable() {
        end.breaks()?;
        return end.side.meet();
    }
    end.side.meet()?;
    end.carries(99)?;
    end.is_in(ViState::Connected)
}

/// Takes back work that the other side refuses. `error` is what its initiator is told, if it is.
#[track_caller]
pub fn refused_by_peer(end: &End, operation: Operation, error: u32) -> Check {
    let done = status::DONE | operation.status();
    match (end.side.level, operation) {
        (Reliability::Unreliable, _) => end.sent(operation.status()),
        (Reliability::Reception, _) | (_, Operation::Read) => end.sent(operation.status() | error),
        (Reliability::Delivery, _) => {
            let found = end.take(Queue::Send)?.status;
            let allowed = [0, error, status::FLUSHED_ERROR].map(|bits| Status(done | bits));
            let expected = format!("one of {allowed:?}");
            holds(
                "the status of refused work",
                allowed.contains(&found),
                &expected,
                found,
            )
        }
    }
}

/// VIA demands only the first level, and Viaduct promises all three.
fn offered(side: &Side) -> Check {
    let end = side.connected()?;
    equal(
        "the level",
        end.vi.query()?.attributes.reliability,
        side.level,
    )?;
    end.carries(1)
}

/// Work that is done has left the card, so its buffer is free. At Reliable Reception it is also in
/// the target's memory, which only a target on the same card can check at that very moment.
fn completion(side: &Side) -> Check {
    const LENGTH: usize = 3000;
    let (end, bytes) = (side.connected()?, pattern(1, LENGTH));
    let operations = [Operation::Write, Operation::Send];
    if side.is_client {
        let place = side.swap_places(Segment::default())?;
        for operation in operations {
            let source = side.filled(&bytes)?;
            end.post_send(operation.work(place, &source.segments()).with_immediate(0))?;
            end.sent(operation.status())?;
            source.store(&pattern(2, LENGTH));
            side.meet()?;
        }
    } else {
        let targets = [side.exposed(LENGTH)?, side.buffer(LENGTH)?];
        end.post_receive(Work::receive(&[]))?;
        end.post_receive(Work::receive(&targets[1].segments()))?;
        side.swap_places(targets[0].whole())?;
        let kinds = [status::OP_REMOTE_RDMA_WRITE, status::OP_RECEIVE];
        for (target, kind) in targets.iter().zip(kinds) {
            end.received(kind | status::IMMEDIATE)?;
            target.expect("the target", &bytes)?;
            side.meet()?;
        }
    }
    if side.level != Reliability::Reception {
        return Ok(());
    }
    let ([sender, receiver], source) = (side.looped()?, side.filled(&bytes)?);
    for operation in operations {
        let target = side.exposed(LENGTH)?;
        if operation == Operation::Send {
            receiver.post_receive(Work::receive(&target.segments()))?;
        }
        let place = (target.whole().address, target.handle);
        sender.post_send(operation.work(place, &source.segments()))?;
        sender.sent(operation.status())?;
        target.expect("the target, as the send is done", &bytes)?;
    }
    Ok(())
}

/// The error is the server's, unlike in the other rows, and each side holds a receive.
fn error_at_server(side: &Side) -> Check {
    let end = side.idle()?;
    end.post_receive(Work::receive(&[]))?;
    end.connect()?;
    if !side.is_client {
        end.post_send(Work {
            reserved: 1,
            ..Work::send(&[])
        })?;
        end.sent(status::OP_SEND | status::FORMAT_ERROR)?;
    }
    if side.is_reliable() {
        end.breaks()?;
        side.reported(ErrorCode::ConnectionLost)?;
        return end.flushed(Queue::Receive);
    }
    end.post_send(Work::send(&[]))?;
    end.sent(status::OP_SEND)?;
    end.received(status::OP_RECEIVE)?;
    end.is_in(ViState::Connected)?;
    side.meet()
}

fn no_receive(side: &Side) -> Check {
    let end = side.connected()?;
    if side.is_client {
        end.post_send(Work::send(&side.filled(&pattern(1, 40))?.segments()))?;
        refused_by_peer(&end, Operation::Send, status::REMOTE_DESCRIPTOR_ERROR)?;
    } else if side.level != Reliability::Reception {
        // An unreliable VI need not report it, but Viaduct's do, and so the message is known to be gone.
        side.reported(ErrorCode::ReceiveQueueEmpty)?;
    }
    aftermath(&end)
}

/// Sends 100 bytes to a receive of 99. `more` may post further work behind each of the two.
fn overfill(end: &End, more: impl Fn(&End) -> Check) -> Check {
    let side = end.side;
    if side.is_client {
        let source = side.filled(&pattern(1, 100))?;
        end.connect()?;
        end.post_send(Work::send(&source.segments()))?;
        more(end)?;
        return refused_by_peer(end, Operation::Send, status::REMOTE_DESCRIPTOR_ERROR);
    }
    let target = side.buffer(99)?;
    end.post_receive(Work::receive(&target.segments()))?;
    more(end)?;
    end.connect()?;
    end.received(status::OP_RECEIVE | status::LENGTH_ERROR)?;
    target.expect_guards("the receive buffer")
}

fn receive_too_small(side: &Side) -> Check {
    let end = side.idle()?;
    overfill(&end, |_| Ok(()))?;
    aftermath(&end)
}

fn rdma_read(side: &Side) -> Check {
    let end = side.connected()?;
    if side.is_reliable() {
        return transfer(&end, Operation::Read, Shape::of(&[300]));
    }
    let buffer = side.exposed(300)?;
    if !side.is_client {
        buffer.store(&pattern(1, 300));
    }
    let place = side.swap_places(buffer.whole())?;
    if side.is_client {
        end.post_send(Operation::Read.work(place, &buffer.segments()))?;
        end.sent(status::OP_RDMA_READ | status::FORMAT_ERROR)?;
        buffer.expect("the local buffer", &[])?;
    }
    aftermath(&end)
}

/// A sound Write with immediate data follows hard on a Send that fails at its receiver.
fn after_an_error(side: &Side) -> Check {
    let (end, bytes) = (side.idle()?, pattern(2, 60));
    let buffer = side.exposed(bytes.len())?;
    let place = side.swap_places(buffer.whole())?;
    let overfilled = overfill(&end, |end| {
        if side.is_client {
            buffer.store(&bytes);
            end.post_send(
                Operation::Write
                    .work(place, &buffer.segments())
                    .with_immediate(1),
            )?;
        } else {
            end.post_receive(Work::receive(&[]))?;
        }
        Ok(())
    });
    // If the Send is lost, the Write takes its receive.
    let is_overtaken = !side.is_client && buffer.load(bytes.len()) == bytes;
    overfilled.map_err(|stop| stop.lost_if(is_overtaken && !side.is_reliable()))?;

    let arrived = status::OP_REMOTE_RDMA_WRITE | status::IMMEDIATE;
    match (side.level, side.is_client) {
        (Reliability::Unreliable, true) => end.sent(status::OP_RDMA_WRITE),
        (Reliability::Unreliable, false) => {
            end.received(arrived)?;
            buffer.expect("the later Write's target", &bytes)
        }
        // Its fate is unknown, but it must come back, and what is said to have arrived must have.
        (Reliability::Delivery, true) => end.take(Queue::Send).map(drop),
        (Reliability::Delivery, false) => {
            match end.take(Queue::Receive)?.status.0 & status::ERROR_MASK {
                0 => buffer.expect("the later Write's target", &bytes),
                _ => buffer.expect_guards("the later Write's target"),
            }
        }
        (Reliability::Reception, true) => end.sent(status::OP_RDMA_WRITE | status::FLUSHED_ERROR),
        (Reliability::Reception, false) => {
            end.flushed(Queue::Receive)?;
            buffer.expect("the later Write's target", &[])
        }
    }
}

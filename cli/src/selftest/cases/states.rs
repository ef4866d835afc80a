//! `state/`: what a VI does in each of its states, and how it leaves them.

use vipl::Error;
use vipl::raw::{ErrorCode, Queue, ViState, status};

use super::{LEVELS, RELIABLE, Suite};
use crate::selftest::check::{Check, equal, holds, refused};
use crate::selftest::control::PATIENCE;
use crate::selftest::end::End;
use crate::selftest::memory::{Work, pattern};
use crate::selftest::side::Side;

pub fn add_to(suite: &mut Suite) {
    suite.add("state/idle", idle);
    suite.add("state/pending", pending);
    suite.add_at(LEVELS, "state/disconnect", disconnect);
    suite.add_at(LEVELS, "state/reconnect", reconnect);
    suite.add_at(
        RELIABLE,
        "state/reconnect-after-error",
        reconnect_after_error,
    );
    suite.add_slow("state/disconnect-in-transfer", disconnect_in_transfer);
    suite.add("state/flush-to-cq", flush_to_cq);
}

/// In the Idle and Pending states a send fails, and a receive is held.
#[track_caller]
fn only_holds(end: &End, state: ViState) -> Check {
    end.post_send(Work::send(&[]))?;
    let found = end.take(Queue::Send)?.status;
    let has_failed = found.0 & status::ERROR_MASK != 0;
    holds("a send with no connection", has_failed, "an error", found)?;
    equal("the held receive", end.vi.receive_done(), Ok(None))?;
    end.is_in(state)
}

/// A receive outlasts a failed request, and serves the connection that follows.
fn idle(side: &Side) -> Check {
    let (end, bytes) = (side.idle()?, pattern(1, 50));
    let target = side.buffer(bytes.len())?;
    end.post_receive(Work::receive(&target.segments()))?;
    only_holds(&end, ViState::Idle)?;
    let unheard = (end.vi).connect(b"", side.peer(), &side.discriminator(), Some(PATIENCE));
    refused("a request that nobody waits for", unheard, Error::NoMatch)?;
    end.is_in(ViState::Idle)?;
    end.connect()?;
    end.post_send(Work::send(&side.filled(&bytes)?.segments()))?;
    end.sent(status::OP_SEND)?;
    end.received(status::OP_RECEIVE)?;
    target.expect("the receive buffer", &bytes)
}

fn pending(side: &Side) -> Check {
    let end = side.idle()?;
    let [own, absent] = [side.discriminator(), side.discriminator()];
    end.post_receive(Work::receive(&[]))?;
    end.vi.peer_request(&own, side.peer(), &absent, None)?;
    only_holds(&end, ViState::ConnectPending)?;
    refused(
        "destroying a pending VI",
        end.vi.destroy(),
        Error::InvalidState,
    )?;
    end.vi.disconnect()?;
    end.is_in(ViState::Idle)?;
    end.flushed(Queue::Receive)
}

/// The server disconnects, with one receive finished and two not. That puts the client in error.
fn disconnect(side: &Side) -> Check {
    let end = side.idle()?;
    let first = end.post_receive(Work::receive(&[]))?;
    end.post_receive(Work::receive(&[]))?;
    end.post_receive(Work::receive(&[]))?;
    end.connect()?;
    end.post_send(Work::send(&[]))?;
    end.sent(status::OP_SEND)?;
    let is_done = || Ok((first.read().status.0 & status::DONE != 0).then_some(()));
    side.arrival("a finished receive", is_done)?;
    side.meet()?;
    if side.is_client {
        end.breaks()?;
        side.reported(ErrorCode::ConnectionLost)?;
    } else {
        end.vi.disconnect()?;
        end.is_in(ViState::Idle)?;
    }
    equal("the receives still queued", end.vi.query()?.receives, 3)?;
    end.received(status::OP_RECEIVE)?;
    end.flushed(Queue::Receive)?;
    end.flushed(Queue::Receive)?;
    if side.is_client {
        for queue in [Queue::Send, Queue::Receive] {
            end.post(queue, &Work::default())?;
            end.flushed(queue)?;
        }
        let request = end.request(b"", &side.discriminator());
        refused("a request in the Error state", request, Error::InvalidState)?;
        end.is_in(ViState::Error)?;
        end.vi.disconnect()?;
        end.is_in(ViState::Idle)?;
    }
    Ok(())
}

/// The client disconnects first, then the server, then both at once.
fn reconnect(side: &Side) -> Check {
    let end = side.idle()?;
    for (round, is_first) in (0..).zip([side.is_client, !side.is_client, true]) {
        end.connect()?;
        end.carries(round)?;
        if !is_first {
            end.breaks()?;
        }
        end.vi.disconnect()?;
        end.is_in(ViState::Idle)?;
    }
    Ok(())
}

/// A Send finds no receive. Neither it nor the one behind it may turn up in the next connection.
fn reconnect_after_error(side: &Side) -> Check {
    let end = side.connected()?;
    if side.is_client {
        end.post_send(Work::send(&[]))?;
        end.post_send(Work::send(&[]))?;
        end.take(Queue::Send)?;
        end.take(Queue::Send)?;
    }
    end.breaks()?;
    end.vi.disconnect()?;
    end.connect()?;
    end.carries(1)
}

/// Once a disconnect has returned, a Write that was under way places no more bytes.
fn disconnect_in_transfer(side: &Side) -> Check {
    const LENGTH: usize = 1 << 20;
    let (end, buffer) = (side.connected()?, side.exposed(LENGTH)?);
    let bytes = pattern(1, LENGTH);
    if side.is_client {
        buffer.store(&bytes);
    }
    let (address, handle) = side.swap_places(buffer.whole())?;
    if side.is_client {
        end.post_send(Work::rdma_write(address, handle, &buffer.segments()))?;
        end.take(Queue::Send)?;
        end.breaks()?;
        return side.meet();
    }
    let has_begun = || Ok((buffer.load(1) == bytes[..1]).then_some(()));
    side.wait("the first byte of a Write", has_begun)?;
    end.vi.disconnect()?;
    let placed = buffer.load(LENGTH);
    side.meet()?;
    buffer.expect("the target, since the disconnect", &placed)
}

/// Each flushed descriptor has an entry, like any other.
fn flush_to_cq(side: &Side) -> Check {
    let cq = side.nic().create_cq(8)?;
    let end = side.idle_with(&side.attributes(), Some(&cq))?;
    for _ in 0..3 {
        end.post_receive(Work::receive(&[]))?;
    }
    end.connect()?;
    side.meet()?;
    if side.is_client {
        end.vi.disconnect()?;
    }
    for _ in 0..3 {
        let entry = side.wait("an entry", || cq.done())?;
        equal(
            "the entry",
            (entry.vi, entry.queue),
            (end.vi.id(), Queue::Receive),
        )?;
        end.flushed(Queue::Receive)?;
    }
    equal("the emptied completion queue", cq.done(), Ok(None))
}

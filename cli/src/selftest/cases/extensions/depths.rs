//! `extension/depth/`: queues of a depth that is chosen for each VI.

use vipl::Error;
use vipl::raw::{Queue, ViOptions, status};

use super::{NUMBERED, connected};
use crate::selftest::cases::operations::Operation;
use crate::selftest::cases::reliability::{aftermath, refused_by_peer};
use crate::selftest::cases::{RELIABLE, Suite};
use crate::selftest::check::{Check, INVALID_PARAMETER, equal, refused};
use crate::selftest::memory::{Work, pattern};
use crate::selftest::side::Side;

pub fn add_to(suite: &mut Suite) {
    suite.add("extension/depth/shallow", |side| {
        [1, 5]
            .into_iter()
            .try_for_each(|depth| laps(side, depth, 5))
    });
    suite.add_slow("extension/depth/deep", |side| {
        laps(side, ViOptions::DEFAULT_DEPTH + 1, 1)
    });
    suite.add_slow("extension/depth/range", range);
    let name = "extension/depth/no-receive-queue";
    suite.add_sampled(RELIABLE, name, None, no_receive_queue);
}

/// Fills the client's send queue and the server's receive queue to the brim, `count` times.
fn laps(side: &Side, depth: usize, count: usize) -> Check {
    let (options, queue) = match side.is_client {
        true => (ViOptions::new().send_depth(depth), Queue::Send),
        false => (ViOptions::new().receive_depth(depth), Queue::Receive),
    };
    let end = connected(side, &options)?;
    for lap in 0..count {
        let numbers = (lap * depth) as u32..((lap + 1) * depth) as u32;
        if side.is_client {
            side.meet()?;
        }
        for number in numbers.clone() {
            match queue {
                Queue::Send => end.post_send(Work::send(&[]).with_immediate(number))?,
                Queue::Receive => end.post_receive(Work::receive(&[]))?,
            };
        }
        let surplus = end.post(queue, &Work::default());
        refused("one descriptor too many", surplus, Error::QueueFull)?;
        if !side.is_client {
            side.meet()?;
        }
        for number in numbers {
            match queue {
                Queue::Send => end.sent(status::OP_SEND)?,
                Queue::Receive => equal("the message", end.received(NUMBERED)?.immediate, number)?,
            }
        }
    }
    Ok(())
}

fn range(side: &Side) -> Check {
    const MOST: usize = ViOptions::MAX_DEPTH;
    let options = |sends, receives| ViOptions::new().send_depth(sends).receive_depth(receives);
    for (sends, receives) in [(0, 1), (MOST + 1, 1), (1, MOST + 1)] {
        let outcome = side.extended(&options(sends, receives), None);
        let what = format!("depths of {sends} and {receives}");
        refused(&what, outcome, INVALID_PARAMETER)?;
    }
    connected(side, &options(MOST, MOST))?.carries(1)
}

/// The server's VI has none. It serves RDMA, but a Send finds no receive.
fn no_receive_queue(side: &Side) -> Check {
    let options = ViOptions::new().receive_depth(side.is_client.into());
    let end = connected(side, &options)?;
    let (bytes, buffer) = (pattern(1, 5000), side.exposed(5000)?);
    let place = side.swap_places(buffer.whole())?;
    if side.is_client {
        let source = side.filled(&bytes)?;
        for (operation, local) in [(Operation::Write, &source), (Operation::Read, &buffer)] {
            end.post_send(operation.work(place, &local.segments()))?;
            end.sent(operation.status())?;
        }
        end.post_send(Work::send(&[]))?;
        refused_by_peer(&end, Operation::Send, status::REMOTE_DESCRIPTOR_ERROR)?;
    } else {
        let outcome = end.post_receive(Work::receive(&[]));
        refused("a receive", outcome, INVALID_PARAMETER)?;
    }
    aftermath(&end)?;
    buffer.expect("what was written and read back", &bytes)
}

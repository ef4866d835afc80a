//! `descriptor/`: faulty descriptors, and `limit/`: the least that a provider must take.

use vipl::Error;
use vipl::raw::{Queue, ViAttributes, control, status};

use super::Suite;
use super::operations::{Operation, Shape, transfer};
use super::reliability::aftermath;
use crate::selftest::check::{Check, INVALID_PARAMETER, Status, equal, holds, refused};
use crate::selftest::control::PATIENCE;
use crate::selftest::memory::{Work, pattern};
use crate::selftest::side::Side;

pub fn add_to(suite: &mut Suite) {
    type Spoil = fn(&mut Work);
    let faults: [(&str, Spoil, u32); 5] = [
        (
            "reserved-field",
            |work| work.reserved = 1,
            status::FORMAT_ERROR,
        ),
        (
            "reserved-flag",
            |work| work.control = 0x10,
            status::FORMAT_ERROR,
        ),
        (
            "reserved-operation",
            |work| work.control = control::OP_MASK,
            status::FORMAT_ERROR,
        ),
        (
            "length-too-low",
            |work| work.length -= 1,
            status::LENGTH_ERROR,
        ),
        (
            "length-too-high",
            |work| work.length += 1,
            status::LENGTH_ERROR,
        ),
    ];
    for (name, spoil, error) in faults {
        let run = move |side: &Side| faulty_send(side, spoil, error);
        suite.add(&format!("descriptor/{name}"), run);
    }
    suite.add("descriptor/stale-fields", stale_fields);
    suite.add("limit/segments", most_segments);
    suite.add_slow("limit/vi-transfer-size", vi_transfer_size);
    suite.add_slow("limit/queue-depth", queue_depth);
    suite.add_slow("limit/discriminator", longest_discriminator);
    suite.add_slow("limit/long-message", long_message);
}

/// The client posts a Send that `spoil` has made faulty. Nothing of it may arrive.
pub fn faulty_send(side: &Side, spoil: impl Fn(&mut Work), error: u32) -> Check {
    let end = side.connected()?;
    if side.is_client {
        let mut work = Work::send(&side.filled(&pattern(1, 100))?.segments());
        spoil(&mut work);
        end.post_send(work)?;
        // A reserved operation has no name in `Status`.
        let found = Status(end.take(Queue::Send)?.status.0 & !status::OP_MASK);
        equal(
            "the status of a faulty send",
            found,
            Status(status::DONE | error),
        )?;
    }
    aftermath(&end)?;
    equal("the error reports", side.faults_reported(), Vec::new())
}

/// Programs post descriptors as they last came back, with a link, a status, a length and flags.
fn stale_fields(side: &Side) -> Check {
    let (end, bytes) = (side.idle()?, pattern(1, 100));
    let stale = |work: Work| Work {
        next: 0xDEAD_BEC0,
        status: status::DONE | status::FLUSHED_ERROR,
        ..work
    };
    if side.is_client {
        end.connect()?;
        end.post_send(stale(Work::send(&side.filled(&bytes)?.segments())))?;
        return end.sent(status::OP_SEND);
    }
    let target = side.buffer(bytes.len())?;
    let receive = Work::receive(&target.segments()).with_immediate(7);
    end.post_receive(Work {
        length: 1,
        ..stale(receive)
    })?;
    end.connect()?;
    equal(
        "the length",
        end.received(status::OP_RECEIVE)?.length,
        bytes.len(),
    )?;
    target.expect("the receive buffer", &bytes)
}

/// 252 segments at both ends, and then one more than the card says that it takes.
fn most_segments(side: &Side) -> Check {
    let end = side.connected()?;
    let lengths = Vec::from_iter((0..252).map(|at| 1 + at % 5));
    let reversed = Vec::from_iter(lengths.iter().rev().copied());
    let shape = Shape {
        remote: Some(&reversed),
        ..Shape::of(&lengths)
    };
    transfer(&end, Operation::Send, shape)?;
    if side.is_client && side.nic().attributes().max_segments == lengths.len() {
        let source = side.card.pieces(&[1; 253], Default::default())?;
        end.post_send(Work::send(&source.segments()))?;
        end.sent(status::OP_SEND | status::FORMAT_ERROR)?;
    }
    Ok(())
}

fn vi_transfer_size(side: &Side) -> Check {
    const SIZE: usize = 1000;
    let attributes = ViAttributes {
        max_transfer: SIZE as u32,
        ..side.attributes()
    };
    let end = side.idle_with(&attributes, None)?;
    end.connect()?;
    transfer(&end, Operation::Send, Shape::of(&[SIZE]))?;
    if side.is_client {
        end.post_send(Work::send(&side.buffer(SIZE + 1)?.segments()))?;
        end.sent(status::OP_SEND | status::LENGTH_ERROR)?;
    }
    end.breaks()
}

/// Both queues are filled to the depth that the card reports, and refuse one more.
fn queue_depth(side: &Side) -> Check {
    let own = side.nic().attributes().max_descriptors;
    let (end, depth) = (side.connected()?, own.min(side.swap(own)?));
    let queue = if side.is_client {
        Queue::Send
    } else {
        Queue::Receive
    };
    if side.is_client {
        side.meet()?;
    }
    for number in 0..depth {
        end.post(
            queue,
            &Work::default().with_immediate(u32::from(side.is_client) * number as u32),
        )?;
    }
    if depth == own {
        refused(
            "one descriptor more",
            end.post(queue, &Work::default()),
            Error::QueueFull,
        )?;
    }
    if side.is_client {
        return (0..depth).try_for_each(|_| end.sent(status::OP_SEND));
    }
    side.meet()?;
    for number in 0..depth {
        let done = end.received(status::OP_RECEIVE | status::IMMEDIATE)?;
        equal("the number of the message", done.immediate, number as u32)?;
    }
    Ok(())
}

fn longest_discriminator(side: &Side) -> Check {
    let (end, limit) = (side.idle()?, side.nic().attributes().max_discriminator);
    let too_long = side.nic().connect_wait(&vec![1; limit + 1], Some(PATIENCE));
    refused(
        "a discriminator that is too long",
        too_long,
        INVALID_PARAMETER,
    )?;
    let length = limit.min(side.swap(limit)?);
    holds(
        "the longest discriminator",
        length >= 16,
        "16 or more",
        length,
    )?;
    let (own, mut sought) = (pattern(1, length), side.discriminator());
    sought.resize(length, 0);
    if side.is_client {
        end.request(&own, &sought)?;
        return Ok(());
    }
    let request = side.nic().connect_wait(&sought, Some(PATIENCE))?;
    equal(
        "the requester's discriminator",
        &request.discriminator,
        &own,
    )?;
    Ok(request.accept(&end.vi)?)
}

/// Several times what a card keeps in flight, by each operation.
fn long_message(side: &Side) -> Check {
    let end = side.connected()?;
    for operation in [Operation::Send, Operation::Write, Operation::Read] {
        transfer(&end, operation, Shape::of(&[(512 << 10) + 1]))?;
    }
    Ok(())
}

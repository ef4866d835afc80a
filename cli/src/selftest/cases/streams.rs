//! The cells that speak of a faulty link. A run of numbered messages must obey them on any link.

use vipl::raw::{Queue, status};

use super::operations::mtu;
use crate::selftest::check::{Check, Status, Stop, equal, holds};
use crate::selftest::end::End;
use crate::selftest::memory::{Work, pattern};
use crate::selftest::side::Side;

/// Receives beyond one for each message, which only a repeat could fill.
const SPARE: usize = 4;

/// Long messages, so that a corrupt bit is most likely in the payload.
pub fn intact(side: &Side) -> Check {
    let mtu = mtu(side)?;
    let lengths = [mtu / 4, mtu + 100, 200];
    stream(side, &lengths.repeat(12))
}

/// Many messages, so that some are lost, repeated or overtaken.
pub fn in_order(side: &Side) -> Check {
    stream(side, &Vec::from_iter(1..=100))
}

/// Sends a message of each length, with its number as immediate data.
fn stream(side: &Side, lengths: &[usize]) -> Check {
    let message = |number: usize| pattern(number as u32, lengths[number]);
    let end = side.idle()?;
    if side.is_client {
        let source = side.card.pieces(lengths, Default::default())?;
        source.store(&Vec::from_iter((0..lengths.len()).flat_map(message)));
        end.connect()?;
        for (number, segment) in source.segments().into_iter().enumerate() {
            end.post_send(Work::send(&[segment]).with_immediate(number as u32))?;
        }
        lengths.iter().try_for_each(|_| end.sent(status::OP_SEND))?;
        return side.meet();
    }
    let room = lengths.iter().copied().max().unwrap_or_default();
    let receives = lengths.len() + SPARE;
    let target = side
        .card
        .pieces(&vec![room; receives], Default::default())?;
    for segment in target.segments() {
        end.post_receive(Work::receive(&[segment]))?;
    }
    end.connect()?;
    let arrivals = collect(&end, lengths.len(), receives)?;

    target.expect_guards("the receive buffers")?;
    let contents = target.load(usize::MAX);
    let mut numbers = Vec::new();
    for (receive, number, length) in arrivals {
        let is_new = number < lengths.len() && !numbers.contains(&number);
        holds(
            "the number of a message",
            is_new,
            "one that was sent and is new",
            number,
        )?;
        equal(
            &format!("the length of message {number}"),
            length,
            lengths[number],
        )?;
        let found = &contents[receive * room..];
        for (at, (found, sent)) in found.iter().zip(message(number)).enumerate() {
            if *found != sent {
                return equal(&format!("byte {at} of message {number}"), *found, sent);
            }
        }
        numbers.push(number);
    }
    match side.is_reliable() {
        true => equal("the messages", numbers, (0..lengths.len()).collect()),
        false if numbers.is_empty() => {
            Err(Stop::failed("the messages", "some", "none").lost_if(true))
        }
        false => Ok(()),
    }
}

/// Takes all the receives back. For each that holds a message, gives its own index and the
/// message's number and length.
fn collect(end: &End, messages: usize, receives: usize) -> Check<Vec<(usize, usize, usize)>> {
    const WHOLE: u32 = status::OP_RECEIVE | status::IMMEDIATE;
    let due = if end.side.is_reliable() { messages } else { 0 };
    let mut finished = Vec::new();
    for _ in 0..due {
        finished.push(end.received(WHOLE)?);
    }
    end.side.meet()?;
    end.vi.disconnect()?;
    for _ in due..receives {
        finished.push(end.take(Queue::Receive)?);
    }
    let excuses = match end.side.is_reliable() {
        true => status::FLUSHED_ERROR,
        false => status::FLUSHED_ERROR | status::TRANSPORT_ERROR | status::PARTIAL_ERROR,
    };
    let mut arrivals = Vec::new();
    for (receive, done) in finished.into_iter().enumerate() {
        if done.status.0 & excuses == 0 {
            equal(
                "the status of a receive",
                done.status,
                Status(status::DONE | WHOLE),
            )?;
            arrivals.push((receive, done.immediate as usize, done.length));
        }
    }
    Ok(arrivals)
}

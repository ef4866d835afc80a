//! `extension/flow/`: a message that finds no buffer waits for one.

use std::time::Duration;

use vipl::Error;
use vipl::raw::{Atomic, Queue, ViOptions, ViState, status};

use super::atomics::counters;
use super::ports::Port;
use super::{Members, NUMBERED, connected, direct, receive_numbered, send_numbered, small};
use crate::selftest::cases::operations::{Operation, Shape, mtu, transfer};
use crate::selftest::cases::{RELIABLE, Suite};
use crate::selftest::check::{Check, equal, holds, refused};
use crate::selftest::end::End;
use crate::selftest::memory::{WORD, Work, pattern};
use crate::selftest::side::Side;

pub fn add_to(suite: &mut Suite) {
    suite.add_at(RELIABLE, "extension/flow/late-receives", late_receives);
    suite.add_sampled(RELIABLE, "extension/flow/write-immediate", None, write);
    suite.add_sampled(RELIABLE, "extension/flow/order", None, order);
    suite.add_slow("extension/flow/one-end-asks", one_end_asks);
    suite.add_slow("extension/flow/long-wait", long_wait);
    suite.add_slow("extension/flow/others-go-on", others_go_on);
    suite.add_sampled(RELIABLE, "extension/flow/disconnect", None, disconnect);
}

fn patient() -> ViOptions {
    small().flow_control(true)
}

/// Expects the sender's oldest work to stay unfinished and both VIs to stay connected, with no
/// error reported.
#[track_caller]
pub fn waits(end: &End, is_sender: bool) -> Check {
    end.side.settle()?;
    if is_sender {
        equal("a send with no receive", end.vi.send_done(), Ok(None))?;
    }
    end.is_in(ViState::Connected)?;
    equal("the error reports", end.side.faults_reported(), Vec::new())?;
    end.side.meet()
}

/// Posts Sends of these lengths all at once. Each waits until its receive is posted.
#[track_caller]
fn trickle(end: &End, is_sender: bool, lengths: &[usize]) -> Check {
    let messages = (0..).zip(lengths.iter().copied());
    for (number, length) in messages.clone().filter(|_| is_sender) {
        send_numbered(end, number, length)?;
    }
    for (number, length) in messages {
        waits(end, is_sender)?;
        match is_sender {
            true => end.sent(status::OP_SEND)?,
            false => receive_numbered(end, number, length)?,
        }
    }
    Ok(())
}

fn late_receives(side: &Side) -> Check {
    let (end, lengths) = (connected(side, &patient())?, [8, 2 * mtu(side)? + 1, 0]);
    trickle(&end, side.is_client, &lengths)
}

/// A Write with immediate data waits, whether it has one packet or several.
fn write(side: &Side) -> Check {
    let end = connected(side, &patient())?;
    for (number, length) in (0..).zip([60, 2 * mtu(side)? + 1]) {
        let (buffer, bytes) = (side.exposed(length)?, pattern(number, length));
        let place = side.swap_places(buffer.whole())?;
        if side.is_client {
            buffer.store(&bytes);
            let work = Operation::Write.work(place, &buffer.segments());
            end.post_send(work.with_immediate(number))?;
        }
        waits(&end, side.is_client)?;
        if side.is_client {
            end.sent(status::OP_RDMA_WRITE)?;
            continue;
        }
        end.post_receive(Work::receive(&[]))?;
        let done = end.received(status::OP_REMOTE_RDMA_WRITE | status::IMMEDIATE)?;
        let found = (done.immediate, done.length);
        equal("the Write's number and length", found, (number, length))?;
        buffer.expect("the target", &bytes)?;
    }
    Ok(())
}

/// Work ahead of a waiting Send finishes. Work behind it waits too, and is then done once.
fn order(side: &Side) -> Check {
    let end = connected(side, &patient().remote_atomic(true))?;
    let (words, results) = (
        counters(side, &[5, 6])?,
        side.card.words(3, Default::default())?,
    );
    let (address, handle) = side.swap_places(words.whole())?;
    if side.is_client {
        let add = |result| Work::atomic(address, handle, results.word(result));
        end.post_atomic(add(0), Atomic::FetchAdd(10))?;
        end.post_send(Work::rdma_read(address, handle, &[results.word(1)]))?;
        send_numbered(&end, 1, 40)?;
        end.post_send(Work::rdma_write(
            address + WORD as u64,
            handle,
            &[words.word(0)],
        ))?;
        end.post_atomic(add(2), Atomic::FetchAdd(100))?;
        end.sent(status::OP_ATOMIC)?;
        end.sent(status::OP_RDMA_READ)?;
    }
    waits(&end, side.is_client)?;
    if side.is_client {
        for operation in [status::OP_SEND, status::OP_RDMA_WRITE, status::OP_ATOMIC] {
            end.sent(operation)?;
        }
        results.expect_words("the results", &[5, 15, 15])?;
        return side.settle();
    }
    words.expect_words("the words, while the Send waits", &[15, 6])?;
    receive_numbered(&end, 1, 40)?;
    side.settle()?;
    words.expect_words("the words in the end", &[115, 5])
}

/// It holds both ways if either end asks, in each kind of handshake. With none, both must ask.
fn one_end_asks(side: &Side) -> Check {
    let both_ways = |end: &End| {
        let mut senders = [side.is_client, !side.is_client].into_iter();
        senders.try_for_each(|is_sender| trickle(end, is_sender, &[8]))
    };
    let port = Port::open(side, 1)?;
    for is_asking in [side.is_client, !side.is_client] {
        let options = small().flow_control(is_asking);
        both_ways(&connected(side, &options)?)?;
        let end = side.extended(&options, None)?;
        port.connect(&end)?;
        both_ways(&end)?;
        let members = Members::connected(side, 1, &options, None)?;
        both_ways(&members.ends[0])?;
        side.meet()?;
    }
    let end = side.extended(&patient(), None)?;
    direct::connect(&end)?;
    both_ways(&end)
}

/// The sender is refused far more often than the seven times that InfiniBand can count.
fn long_wait(side: &Side) -> Check {
    let (end, idle) = (connected(side, &patient())?, side.nic().create_cq(1)?);
    if side.is_client {
        send_numbered(&end, 1, 40)?;
    }
    let pause = idle.wait(Some(Duration::from_millis(20)));
    refused("a wait in vain", pause, Error::Timeout)?;
    waits(&end, side.is_client)?;
    match side.is_client {
        true => end.sent(status::OP_SEND),
        false => receive_numbered(&end, 1, 40),
    }
}

/// More Sends wait than a card can have in flight. Another VI works, and so does the last of the
/// waiting ones once it has receives.
fn others_go_on(side: &Side) -> Check {
    const EACH: u32 = 160;
    let options = (patient().send_depth(EACH as usize)).receive_depth(EACH as usize);
    let members = Members::connected(side, 9, &options, None)?;
    let (free, waiting) = (&members.ends[0], &members.ends[1..]);
    for end in waiting.iter().filter(|_| side.is_client) {
        for number in 0..EACH {
            end.post_send(Work::send(&[]).with_immediate(number))?;
        }
    }
    let (last, lengths) = (&waiting[waiting.len() - 1], [4 * mtu(side)?]);
    waits(last, side.is_client)?;
    for operation in [Operation::Send, Operation::Write, Operation::Read] {
        transfer(free, operation, Shape::of(&lengths))?;
    }
    for _ in (0..EACH).filter(|_| !side.is_client) {
        last.post_receive(Work::receive(&[]))?;
    }
    for number in 0..EACH {
        match side.is_client {
            true => last.sent(status::OP_SEND)?,
            false => equal("the message", last.received(NUMBERED)?.immediate, number)?,
        }
    }
    waits(&waiting[0], side.is_client)
}

/// The sender leaves while it waits, and then the receiver. What waited never turns up.
fn disconnect(side: &Side) -> Check {
    let end = side.extended(&patient(), None)?;
    for is_leaving in [side.is_client, !side.is_client] {
        end.connect()?;
        end.carries(1)?;
        for number in (0..2).filter(|_| side.is_client) {
            send_numbered(&end, number, 40)?;
        }
        waits(&end, side.is_client)?;
        if !is_leaving {
            end.breaks()?;
        }
        end.vi.disconnect()?;
        if side.is_client {
            // The first may time out, if the link keeps losing the news of the disconnect.
            let found = end.take(Queue::Send)?.status;
            let errors = [status::FLUSHED_ERROR, status::TRANSPORT_ERROR];
            let has_failed = errors.contains(&(found.0 & status::ERROR_MASK));
            holds("a send that waited", has_failed, "it flushed", found)?;
            end.flushed(Queue::Send)?;
        }
    }
    end.connect()?;
    end.carries(2)
}

//! `extension/pool/`: many VIs that share a pool, and messages that never finish.

use vipl::raw::{Queue, Reliability, ViAttributes, status};

use super::stock::Stock;
use super::{Members, send_numbered, small};
use crate::selftest::cases::operations::mtu;
use crate::selftest::cases::{LEVELS, RELIABLE, Suite};
use crate::selftest::check::{Check, Stop, equal, holds};
use crate::selftest::end::End;
use crate::selftest::memory::{Work, pattern};
use crate::selftest::side::Side;

const VIS: usize = 6;
const MESSAGES: usize = 5 * VIS;

pub fn add_to(suite: &mut Suite) {
    suite.add_at(RELIABLE, "extension/pool/interleaved", |side| {
        interleaved(side, MESSAGES)
    });
    suite.add_sampled(RELIABLE, "extension/pool/scarce", None, |side| {
        interleaved(side, 3)
    });
    suite.add_sampled(&LEVELS[..1], "extension/pool/lossy", None, lossy);
    suite.add_sampled(RELIABLE, "extension/pool/sender-dies", None, |side| {
        dies(side, side.is_client)
    });
    suite.add_sampled(RELIABLE, "extension/pool/receiver-dies", None, |side| {
        dies(side, !side.is_client)
    });
}

/// The lengths of the messages: of one to four packets, so that later ones finish first.
fn lengths(side: &Side) -> Check<Vec<usize>> {
    let mtu = mtu(side)?;
    let lengths = [3 * mtu + 1, mtu + 70, 8, 2 * mtu, 0, 3 * mtu - 1, mtu];
    Ok(lengths.into_iter().cycle().take(MESSAGES).collect())
}

/// Sends message `n` on VI `n % ends.len()`, all at once.
#[track_caller]
fn send_all(side: &Side, ends: &[End], lengths: &[usize]) -> Check {
    let source = side.card.pieces(lengths, Default::default())?;
    let messages = (0..)
        .zip(lengths)
        .flat_map(|(n, length)| pattern(n, *length));
    source.store(&Vec::from_iter(messages));
    for ((number, segment), end) in (0..).zip(source.segments()).zip(ends.iter().cycle()) {
        end.post_send(Work::send(&[segment]).with_immediate(number))?;
    }
    let mut senders = ends.iter().cycle().take(lengths.len());
    senders.try_for_each(|end| end.sent(status::OP_SEND))
}

/// Each entry names a VI, which gives the buffer with its next message. With fewer `buffers` than
/// messages, the VIs have flow control and each buffer is posted again.
fn interleaved(side: &Side, buffers: usize) -> Check {
    let (lengths, is_scarce) = (lengths(side)?, buffers < MESSAGES);
    let room = if side.is_client { 0 } else { lengths[0] };
    let stock = Stock::full(side, buffers, room)?;
    let options = (small().receive_depth(0).pool(&stock.pool)).flow_control(is_scarce);
    let Members { bundle, ends } = Members::connected(side, VIS, &options, Some(&stock.cq))?;
    if side.is_client {
        send_all(side, &ends, &lengths)?;
        return side.meet();
    }
    let mut due = Vec::from_iter(0..VIS);
    for _ in 0..MESSAGES {
        let vi = stock.entry()?;
        let Some(member) = bundle.index_of(vi).filter(|it| due[*it] < MESSAGES) else {
            let found = format_args!("{vi:?}");
            return Err(Stop::failed("an entry", "a VI with a message due", found));
        };
        let (taken, number) = (stock.take(&ends[member])?, due[member]);
        stock.holds(taken, number as u32, lengths[number])?;
        due[member] += VIS;
        if is_scarce {
            stock.post(taken.0)?;
        }
    }
    side.meet()?;
    equal("the emptied completion queue", stock.cq.done(), Ok(None))?;
    stock.memory.expect_guards("the pool's buffers")
}

/// Whatever the link does to unreliable messages, those that arrive are whole, and no buffer is
/// lost: a reliable VI can then fill all the others.
fn lossy(side: &Side) -> Check {
    let lengths = lengths(side)?;
    let stock = Stock::full(side, MESSAGES, lengths[0])?;
    let options = small().receive_depth(0).pool(&stock.pool);
    let Members { bundle, ends } = Members::connected(side, VIS, &options, Some(&stock.cq))?;
    if side.is_client {
        send_all(side, &ends, &lengths)?;
    }
    side.settle()?;
    bundle.disconnect()?;
    let mut numbers = Vec::new();
    while let Some(entry) = stock.cq.done()? {
        let member = bundle.index_of(entry.vi);
        holds("an entry", member.is_some(), "a VI of the pool", entry)?;
        let member = member.unwrap_or_default();
        let (index, done) = stock.take(&ends[member])?;
        let number = done.immediate as usize;
        let is_new = number < MESSAGES && number % VIS == member && !numbers.contains(&number);
        holds("a message", is_new, "a new one of that VI", number)?;
        let found = (done.length, stock.memory.piece(index).load(done.length));
        let is_whole = found == (lengths[number], pattern(number as u32, lengths[number]));
        holds("a message", is_whole, "it whole", done)?;
        numbers.push(number);
    }
    let left = side
        .swap(MESSAGES - numbers.len())?
        .min(MESSAGES - numbers.len());
    if left == MESSAGES {
        return Err(Stop::failed("the messages", "some", "none").lost_if(true));
    }

    let reliable = ViAttributes {
        reliability: Reliability::Delivery,
        ..side.attributes()
    };
    let cq = Some(&stock.cq);
    let end = side.adopt(side.nic().create_vi_with(&reliable, &options, None, cq)?);
    end.connect()?;
    for _ in 0..left {
        if side.is_client {
            end.post_send(Work::send(&[]))?;
            end.sent(status::OP_SEND)?;
        } else {
            side.wait("an entry", || stock.cq.done())?;
            stock.take(&end)?;
        }
    }
    stock.memory.expect_guards("the pool's buffers")
}

/// One side disconnects while a message fills the pool's only buffer. Another VI then gets that.
fn dies(side: &Side, is_leaving: bool) -> Check {
    const LENGTH: usize = 512 << 10;
    let stock = Stock::full(side, 1, LENGTH)?;
    let [doomed, heir] = [stock.connected(small())?, stock.connected(small())?];
    if side.is_client {
        send_numbered(&doomed, 1, LENGTH)?;
    } else {
        let first = pattern(1, LENGTH)[0];
        let has_begun = || Ok((stock.memory.load(1) == [first]).then_some(()));
        side.wait("the first byte of a message", has_begun)?;
    }
    side.meet()?;
    match is_leaving {
        true => doomed.vi.disconnect()?,
        false => doomed.breaks()?,
    }
    if side.is_client {
        doomed.take(Queue::Send)?;
    } else if stock.cq.done()?.is_some() {
        // A real card can finish the message before a process has ended the connection.
        stock.holds(stock.take(&doomed)?, 1, LENGTH)?;
        stock.post(0)?;
    } else {
        equal(
            "the status of the buffer",
            stock.slots[0].read().status.0,
            0,
        )?;
        stock.memory.wipe();
    }
    stock.carries(&heir, 2, 100, 0)
}

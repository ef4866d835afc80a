//! A stream of messages on one VI, of any operation, in one direction or both.
//!
//! The client calls [`open`], [`deliver`] and [`close`], and times the second.
//!
//! A Send that finds no receive breaks the connection, so Sends go only against credit. One way,
//! the client starts with a window's worth, and each signal of the server's is worth one more
//! batch. Both ways, each side stays within half a window of the other, so data is its own credit.

use anyhow::Result;

use crate::bench::endpoint::{Endpoint, Target};
use crate::bench::traffic::Op;

/// The receives that a side keeps posted: enough for a credit's round trip at the wire's limit.
const WINDOW: usize = 768;
const BATCH: usize = 128;

fn kind(endpoint: &Endpoint) -> (Op, bool) {
    let traffic = endpoint.load.traffic;
    (traffic.op, traffic.both_ways)
}

/// Posts the client's first receives, and meets the server.
pub fn open(endpoint: &mut Endpoint) -> Result<Target> {
    // The server's last signal always says that its data was right.
    match kind(endpoint) {
        (Op::Send, false) => endpoint.expect_signals(endpoint.load.messages.div_ceil(BATCH) + 1)?,
        (Op::Send, true) => expect_window(endpoint, 2)?,
        (Op::Read, false) => endpoint.expect_signals(1)?,
        (Op::Write, false) | (Op::Read, true) => endpoint.expect_signals(2)?,
        (Op::Write, true) => endpoint.expect_signals(3)?,
    }
    endpoint.greet()
}

/// Returns once the client knows that every byte is in its destination's memory.
pub fn deliver(endpoint: &mut Endpoint, target: Target) -> Result<()> {
    let (op, both_ways) = kind(endpoint);
    if both_ways {
        // So the server cannot start before the clock does.
        endpoint.signal()?;
    }
    match (op, both_ways) {
        (Op::Send, false) => return send_on_credit(endpoint),
        (Op::Read, false) => return read_all(endpoint, target),
        (Op::Write, false) => endpoint.write_all(target)?,
        (Op::Send, true) => exchange(endpoint, 2)?,
        (Op::Read, true) => read_all(endpoint, target)?,
        (Op::Write, true) => {
            endpoint.write_all(target)?;
            endpoint.await_signal()?;
            endpoint.check_if_free(0..endpoint.load.messages)?;
        }
    }
    // A Write or a Send is Done once the peer's card accepts it, before the peer can see it.
    endpoint.await_signal()
}

/// Checks the client's data, and waits until the server has checked its own.
pub fn close(endpoint: &mut Endpoint) -> Result<()> {
    let (op, both_ways) = kind(endpoint);
    if op == Op::Read || both_ways {
        endpoint.check_all()?;
    }
    if op == Op::Read {
        // The server cannot tell when it has been read.
        endpoint.signal()?;
    }
    endpoint.finish_sends()?;
    endpoint.await_signal()
}

pub fn server(endpoints: &mut [Endpoint]) -> Result<()> {
    let endpoint = &mut endpoints[0];
    let (op, both_ways) = kind(endpoint);
    endpoint.expect_signals(both_ways.into())?;
    match op {
        Op::Send => expect_window(endpoint, 0)?,
        Op::Write | Op::Read => endpoint.expect_signals(1)?,
    }
    let target = endpoint.greet()?;
    if both_ways {
        endpoint.await_signal()?;
        match op {
            Op::Send => exchange(endpoint, 0)?,
            Op::Read => read_all(endpoint, target)?,
            Op::Write => endpoint.write_all(target)?,
        }
    }
    if op == Op::Write {
        endpoint.await_signal()?;
    }
    if op == Op::Send && !both_ways {
        receive_for_credit(endpoint)?;
        endpoint.check_all()?;
    } else if op == Op::Write || both_ways {
        endpoint.signal()?;
        endpoint.check_all()?;
    }
    if op == Op::Read {
        endpoint.await_signal()?;
    }
    endpoint.signal()?;
    endpoint.finish_sends()
}

/// Posts the first receives, for the messages and then for as many `signals`.
fn expect_window(endpoint: &mut Endpoint, signals: usize) -> Result<()> {
    (0..WINDOW).try_for_each(|arrival| expect(endpoint, arrival, signals))
}

fn expect(endpoint: &mut Endpoint, arrival: usize, signals: usize) -> Result<()> {
    match arrival.checked_sub(endpoint.load.messages) {
        None => endpoint.expect_message(arrival),
        Some(signal) => endpoint.expect_signals((signal < signals).into()),
    }
}

/// Takes one Send, and moves the window on.
fn receive(endpoint: &mut Endpoint, message: usize, signals: usize) -> Result<()> {
    endpoint.await_message()?;
    endpoint.check_if_free(message..message + 1)?;
    expect(endpoint, message + WINDOW, signals)
}

fn send_on_credit(endpoint: &mut Endpoint) -> Result<()> {
    let messages = endpoint.load.messages;
    let mut signals = 0;
    for message in 0..messages {
        if message == WINDOW + signals * BATCH {
            endpoint.await_signal()?;
            signals += 1;
        }
        endpoint.send(message)?;
    }
    (signals..messages.div_ceil(BATCH)).try_for_each(|_| endpoint.await_signal())
}

/// Signals after each batch, the last one included.
fn receive_for_credit(endpoint: &mut Endpoint) -> Result<()> {
    let messages = endpoint.load.messages;
    for message in 0..messages {
        receive(endpoint, message, 0)?;
        if (message + 1) % BATCH == 0 || message + 1 == messages {
            endpoint.signal()?;
        }
    }
    // What follows must not share the path with the last credit.
    endpoint.finish_sends()
}

/// A side sends message `n` once it has the peer's `n - LEAD`. The peer sent that one once it had
/// `n - WINDOW`, and so had posted the receive for `n`.
fn exchange(endpoint: &mut Endpoint, signals: usize) -> Result<()> {
    const LEAD: usize = WINDOW / 2;
    let messages = endpoint.load.messages;
    for step in 0..messages + LEAD {
        if let Some(message) = step.checked_sub(LEAD) {
            receive(endpoint, message, signals)?;
        }
        if step < messages {
            endpoint.send(step)?;
        }
    }
    Ok(())
}

fn read_all(endpoint: &mut Endpoint, target: Target) -> Result<()> {
    let (messages, earlier) = (endpoint.load.messages, endpoint.unfinished_sends());
    for step in 0..messages + WINDOW {
        if let Some(message) = step.checked_sub(WINDOW) {
            let due = if message == 0 { earlier + 1 } else { 1 };
            (0..due).try_for_each(|_| endpoint.finish_send())?;
            endpoint.check_if_free(message..message + 1)?;
        }
        if step < messages {
            endpoint.read(step, target)?;
        }
    }
    Ok(())
}

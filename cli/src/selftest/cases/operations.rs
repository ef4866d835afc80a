//! `operation/`: Send, RDMA Write and RDMA Read in each of their forms, from the client.

use vipl::raw::{MemoryHandle, Segment, control, status};

use super::{LEVELS, Program, RELIABLE, Suite};
use crate::selftest::check::{Check, equal};
use crate::selftest::end::End;
use crate::selftest::memory::{Work, pattern};
use crate::selftest::side::Side;

/// Each of its bytes differs, and its top bit is set.
const IMMEDIATE: u32 = 0x8142_2418;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operation {
    Send,
    Write,
    Read,
}

impl Operation {
    pub fn work(self, (address, handle): (u64, MemoryHandle), local: &[Segment]) -> Work {
        match self {
            Self::Send => Work::send(local),
            Self::Write => Work::rdma_write(address, handle, local),
            Self::Read => Work::rdma_read(address, handle, local),
        }
    }

    /// The operation, as the initiator's `Status` gives it.
    pub fn status(self) -> u32 {
        match self {
            Self::Send => status::OP_SEND,
            Self::Write => status::OP_RDMA_WRITE,
            Self::Read => status::OP_RDMA_READ,
        }
    }
}

pub fn add_to(suite: &mut Suite) {
    type Form = fn(&End, Operation) -> Check;
    let forms: [(&str, Form); 5] = [
        ("plain", plain),
        ("immediate", immediate),
        ("segments", segments),
        ("empty", empty),
        ("fence", fence),
    ];
    let operations = [
        ("send", Operation::Send, LEVELS),
        ("write", Operation::Write, LEVELS),
        // That an unreliable VI refuses a Read is a cell of the reliability table.
        ("read", Operation::Read, RELIABLE),
    ];
    for (word, operation, levels) in operations {
        for (name, form) in forms {
            let run = move |side: &Side| form(&side.connected()?, operation);
            suite.add_at(levels, &format!("operation/{word}/{name}"), run);
        }
    }
    let others: [(&str, Program); 2] = [("both-ways", both_ways), ("one-card", one_card)];
    for (name, run) in others {
        suite.add_at(LEVELS, &format!("operation/send/{name}"), run);
    }
}

/// One message.
#[derive(Clone, Copy, Default)]
pub struct Shape<'a> {
    /// The lengths of the client's segments.
    pub local: &'a [usize],
    /// Those of the receive for a Send. By default it has one, with a byte to spare.
    pub remote: Option<&'a [usize]>,
    pub immediate: bool,
    pub fence: bool,
}

impl<'a> Shape<'a> {
    pub fn of(local: &'a [usize]) -> Self {
        Self {
            local,
            ..Self::default()
        }
    }
}

/// Moves one message, and checks each status, each byte and each guard at both ends.
#[track_caller]
pub fn transfer(end: &End, operation: Operation, shape: Shape) -> Check {
    let length = shape.local.iter().sum();
    let bytes = pattern(length as u32, length);
    match end.side.is_client {
        true => initiate(end, operation, shape, &bytes)?,
        false => serve(end, operation, shape, &bytes)?,
    }
    end.side.meet()
}

#[track_caller]
fn initiate(end: &End, operation: Operation, shape: Shape, bytes: &[u8]) -> Check {
    let buffer = end.side.card.pieces(shape.local, Default::default())?;
    if operation != Operation::Read {
        buffer.store(bytes);
    }
    let place = end.side.swap_places(Segment::default())?;
    let mut work = operation.work(place, &buffer.segments());
    if shape.immediate {
        work = work.with_immediate(IMMEDIATE);
    }
    if shape.fence {
        work.control |= control::FENCE;
    }
    end.post_send(work)?;
    end.sent(operation.status())?;
    buffer.expect("the local buffer", bytes)?;
    if !takes_receive(operation, shape) {
        // A message announces all that went before it.
        end.post_send(Work::send(&[]))?;
        end.sent(status::OP_SEND)?;
    }
    Ok(())
}

fn takes_receive(operation: Operation, shape: Shape) -> bool {
    operation == Operation::Send || operation == Operation::Write && shape.immediate
}

#[track_caller]
fn serve(end: &End, operation: Operation, shape: Shape, bytes: &[u8]) -> Check {
    let side = end.side;
    let buffer = match operation {
        Operation::Send => {
            let lengths = shape.remote.map_or(vec![bytes.len() + 1], Vec::from);
            side.card.pieces(&lengths, Default::default())?
        }
        _ => side.exposed(bytes.len())?,
    };
    match operation {
        Operation::Send => end.post_receive(Work::receive(&buffer.segments()))?,
        _ => end.post_receive(Work::receive(&[]))?,
    };
    if operation == Operation::Read {
        buffer.store(bytes);
    }
    side.swap_places(buffer.whole())?;

    let (bits, length) = match (operation, shape.immediate) {
        (Operation::Send, false) => (status::OP_RECEIVE, bytes.len()),
        (Operation::Send, true) => (status::OP_RECEIVE | status::IMMEDIATE, bytes.len()),
        (Operation::Write, true) => (
            status::OP_REMOTE_RDMA_WRITE | status::IMMEDIATE,
            bytes.len(),
        ),
        _ => (status::OP_RECEIVE, 0),
    };
    let done = end.received(bits)?;
    equal("the length in the receive", done.length, length)?;
    if bits & status::IMMEDIATE != 0 {
        equal("the immediate data", done.immediate, IMMEDIATE)?;
    }
    // Nothing tells of an unreliable Write that is lost before the message that announces it.
    let is_silent = !side.is_reliable() && !takes_receive(operation, shape);
    let placed = buffer.expect("the target buffer", bytes);
    placed.map_err(|stop| stop.lost_if(is_silent && buffer.lacks_part_of(bytes)))
}

/// The smaller path MTU of the two cards.
pub fn mtu(side: &Side) -> Check<usize> {
    let own = side.nic().attributes().mtu;
    Ok(own.min(side.swap(own)?) as usize)
}

/// One byte, a packet that is just full, and three packets of which the last has one byte.
fn plain(end: &End, operation: Operation) -> Check {
    let mtu = mtu(end.side)?;
    for length in [1, mtu, 2 * mtu + 1] {
        transfer(end, operation, Shape::of(&[length]))?;
    }
    Ok(())
}

/// On a Read, the bit has no effect.
fn immediate(end: &End, operation: Operation) -> Check {
    for local in [&[][..], &[mtu(end.side)? + 9]] {
        let shape = Shape {
            immediate: true,
            ..Shape::of(local)
        };
        transfer(end, operation, shape)?;
    }
    Ok(())
}

/// Gather and scatter, with edges that line up neither with each other nor with packets.
fn segments(end: &End, operation: Operation) -> Check {
    let mtu = mtu(end.side)?;
    let shape = Shape {
        local: &[1, 70, 0, mtu, 13],
        remote: Some(&[50, 0, 3, mtu - 60, 200, 7]),
        ..Shape::default()
    };
    transfer(end, operation, shape)
}

/// No segment, and then one of no bytes.
fn empty(end: &End, operation: Operation) -> Check {
    for local in [&[][..], &[0]] {
        let shape = Shape {
            remote: Some(local),
            ..Shape::of(local)
        };
        transfer(end, operation, shape)?;
    }
    Ok(())
}

/// Fenced work must see all that a Read before it fetches. It takes the Read's last bytes.
fn fence(end: &End, operation: Operation) -> Check {
    const FETCHED: usize = 6000;
    const TAIL: usize = 12;
    let side = end.side;
    if !side.is_reliable() {
        // There can be no Read to wait for.
        let shape = Shape {
            fence: true,
            ..Shape::of(&[TAIL])
        };
        return transfer(end, operation, shape);
    }
    let [first, second] = [pattern(1, FETCHED), pattern(2, TAIL)];
    let (head, tail) = first.split_at(FETCHED - TAIL);
    if !side.is_client {
        let [source, other] = [side.exposed(FETCHED)?, side.exposed(TAIL)?];
        source.store(&first);
        if operation == Operation::Read {
            other.store(&second);
        }
        end.post_receive(Work::receive(&other.segments()))?;
        side.swap_places(source.whole())?;
        side.swap_places(other.whole())?;
        end.received(status::OP_RECEIVE)?;
        let expected = if operation == Operation::Read {
            &second
        } else {
            tail
        };
        other.expect("the fenced work's target", expected)?;
        return side.meet();
    }
    let buffer = side.card.pieces(&[head.len(), TAIL], Default::default())?;
    let source = side.swap_places(Segment::default())?;
    let other = side.swap_places(Segment::default())?;
    let mut fenced = operation.work(other, &buffer.segments()[1..]);
    fenced.control |= control::FENCE;
    end.post_send(Operation::Read.work(source, &buffer.segments()))?;
    end.post_send(fenced)?;
    end.sent(status::OP_RDMA_READ)?;
    end.sent(operation.status())?;
    if operation != Operation::Send {
        end.post_send(Work::send(&[]))?;
        end.sent(status::OP_SEND)?;
    }
    let last = if operation == Operation::Read {
        &second
    } else {
        tail
    };
    buffer.expect("the Read's buffer", &[head, last].concat())?;
    side.meet()
}

/// Each side sends to the other at once.
fn both_ways(side: &Side) -> Check {
    let [own, other] = [side.is_client, !side.is_client].map(|seed| pattern(seed.into(), 700));
    let (source, target) = (side.filled(&own)?, side.buffer(other.len())?);
    let end = side.idle()?;
    end.post_receive(Work::receive(&target.segments()))?;
    end.connect()?;
    end.post_send(Work::send(&source.segments()))?;
    end.sent(status::OP_SEND)?;
    end.received(status::OP_RECEIVE)?;
    target.expect("the receive buffer", &other)
}

/// Each side sends between two VIs of its own.
fn one_card(side: &Side) -> Check {
    let bytes = pattern(3, 700);
    let (source, target) = (side.filled(&bytes)?, side.buffer(bytes.len())?);
    let [sender, receiver] = side.looped()?;
    receiver.post_receive(Work::receive(&target.segments()))?;
    sender.post_send(Work::send(&source.segments()))?;
    sender.sent(status::OP_SEND)?;
    receiver.received(status::OP_RECEIVE)?;
    target.expect("the receive buffer", &bytes)
}

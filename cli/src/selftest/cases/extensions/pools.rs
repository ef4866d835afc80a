//! `extension/pool/`: the rules of a pool, one message at a time.

use std::sync::mpsc;

use vipl::Error;
use vipl::raw::{ErrorCode, Event, Reliability, ViAttributes, status};

use super::flow::waits;
use super::ports::unexpected;
use super::stock::Stock;
use super::{send_numbered, small};
use crate::selftest::cases::operations::{Operation, mtu};
use crate::selftest::cases::reliability::{aftermath, refused_by_peer};
use crate::selftest::cases::{LEVELS, Suite};
use crate::selftest::check::{Check, INVALID_PARAMETER, Status, equal, refused};
use crate::selftest::memory::{Work, pattern};
use crate::selftest::side::Side;

const LENGTH: usize = 100;

pub fn add_to(suite: &mut Suite) {
    suite.add_at(LEVELS, "extension/pool/own-receives-first", own_first);
    suite.add_sampled(LEVELS, "extension/pool/write-immediate", None, write);
    suite.add_sampled(LEVELS, "extension/pool/too-small", None, too_small);
    suite.add_sampled(LEVELS, "extension/pool/empty", None, empty);
    let name = "extension/pool/empty-with-flow-control";
    suite.add_sampled(LEVELS, name, None, empty_with_flow_control);
    suite.add("extension/pool/low-water", low_water);
    suite.add_slow("extension/pool/lifetime", lifetime);
}

/// Messages take turns between a receive of the VI's own and the pool's oldest buffer.
fn own_first(side: &Side) -> Check {
    let stock = Stock::full(side, 3, LENGTH)?;
    let end = stock.connected(small())?;
    for round in 0..2 {
        end.carries(round)?;
        if !side.is_client {
            equal("the VI of an entry", stock.entry()?, end.vi.id())?;
        }
        stock.carries(&end, round, LENGTH, round as usize)?;
    }
    Ok(())
}

/// A Write with immediate data uses up one buffer, and puts nothing in it.
fn write(side: &Side) -> Check {
    let (stock, bytes) = (Stock::full(side, 2, LENGTH)?, pattern(1, mtu(side)? + 1));
    let (end, buffer) = (stock.connected(small())?, side.exposed(bytes.len())?);
    let place = side.swap_places(buffer.whole())?;
    if side.is_client {
        buffer.store(&bytes);
        let work = Operation::Write.work(place, &buffer.segments());
        end.post_send(work.with_immediate(7))?;
        end.sent(status::OP_RDMA_WRITE)?;
    } else {
        let bits = status::OP_REMOTE_RDMA_WRITE | status::IMMEDIATE;
        let (index, done) = stock.finished(&end, bits)?;
        equal("the buffer and the data", (index, done.immediate), (0, 7))?;
        buffer.expect("the target", &bytes)?;
        stock.memory.expect("the pool's buffers", &[])?;
    }
    stock.carries(&end, 2, LENGTH, 1)
}

/// A buffer that is too small fails as a receive would, and the pool's other VIs go on.
fn too_small(side: &Side) -> Check {
    let stock = Stock::full(side, 2, LENGTH)?;
    let [end, other] = [stock.connected(small())?, stock.connected(small())?];
    if side.is_client {
        send_numbered(&end, 1, LENGTH + 1)?;
        refused_by_peer(&end, Operation::Send, status::REMOTE_DESCRIPTOR_ERROR)?;
    } else {
        stock.finished(&end, status::OP_RECEIVE | status::LENGTH_ERROR)?;
    }
    stock.carries(&other, 2, LENGTH, 1)?;
    aftermath(&end)
}

/// The second message finds no buffer, which is as if no receive were posted.
fn empty(side: &Side) -> Check {
    let stock = Stock::full(side, 1, LENGTH)?;
    let [end, other] = [stock.connected(small())?, stock.connected(small())?];
    stock.carries(&end, 1, LENGTH, 0)?;
    side.meet()?;
    if side.is_client {
        send_numbered(&end, 2, LENGTH)?;
        refused_by_peer(&end, Operation::Send, status::REMOTE_DESCRIPTOR_ERROR)?;
    } else {
        match side.level {
            Reliability::Reception => end.breaks()?,
            _ => drop(side.reported(ErrorCode::ReceiveQueueEmpty)?),
        }
        stock.post(0)?;
    }
    stock.carries(&other, 3, LENGTH, 0)?;
    aftermath(&end)
}

/// Each message waits for the pool's one buffer. An unreliable VI cannot have flow control.
fn empty_with_flow_control(side: &Side) -> Check {
    let length = mtu(side)? + 1;
    let stock = Stock::empty(side, 1, length)?;
    let options = small().receive_depth(0).flow_control(true);
    if !side.is_reliable() {
        let outcome = side.extended(&options.pool(&stock.pool), Some(&stock.cq));
        return refused("flow control", outcome, Error::NeedsReliability);
    }
    let end = stock.connected(options)?;
    for number in (0..3).filter(|_| side.is_client) {
        send_numbered(&end, number, length)?;
    }
    for number in 0..3 {
        waits(&end, side.is_client)?;
        if side.is_client {
            end.sent(status::OP_SEND)?;
        } else {
            stock.post(0)?;
            stock.received(&end, number, length)?;
        }
    }
    Ok(())
}

/// With four buffers and a mark of three, only the second message makes an event.
fn low_water(side: &Side) -> Check {
    const CONTEXT: u64 = 77;
    let stock = Stock::full(side, 4, LENGTH)?;
    let (end, events) = (stock.connected(small())?, side.nic().create_event_queue()?);
    for mark in [0, 5] {
        let outcome = stock.pool.arm(mark, &events, CONTEXT);
        refused("a mark out of range", outcome, INVALID_PARAMETER)?;
    }
    stock.pool.arm(3, &events, CONTEXT)?;
    for index in 0..3 {
        stock.carries(&end, index as u32, LENGTH, index)?;
        if index == 1 && !side.is_client {
            match side.wait("an event", || events.done())? {
                Event::PoolLow {
                    context: CONTEXT,
                    pool,
                    ..
                } => equal("the pool of the event", pool, stock.pool.id())?,
                other => return Err(unexpected("PoolLow", &other)),
            }
        }
        side.meet()?;
        if let Some(event) = events.done()? {
            return Err(unexpected("none", &event));
        }
    }
    if side.is_client {
        return Ok(());
    }
    // A pool that is below its mark already says so at once.
    let (sender, calls) = mpsc::channel();
    stock
        .pool
        .on_low(2, move |pool| _ = sender.send(pool.id()))?;
    let pool = side.wait("a call of the handler", || Ok(calls.try_recv().ok()))?;
    equal("the pool that the handler gets", pool, stock.pool.id())
}

/// What a pool demands of its VIs, how many buffers it takes, and what it gives back in the end.
fn lifetime(side: &Side) -> Check {
    let (stock, nic) = (Stock::full(side, 3, LENGTH)?, side.nic());
    let surplus = (side.card.slot(0)?).post_to_pool(&stock.pool, &Work::receive(&[]));
    refused("one buffer too many", surplus, Error::PoolFull)?;
    let options = small().pool(&stock.pool);
    let outcome = side.extended(&options, None);
    refused("a VI with no completion queue", outcome, INVALID_PARAMETER)?;
    let foreign = ViAttributes {
        tag: Some(side.unused_tag()?),
        ..side.attributes()
    };
    let outcome = nic.create_vi_with(&foreign, &options, None, Some(&stock.cq));
    refused("a VI with another tag", outcome, Error::PoolTag)?;

    let end = stock.connected(small())?;
    stock.carries(&end, 1, LENGTH, 0)?;
    side.meet()?;
    refused("a pool with a VI", stock.pool.destroy(), Error::InUse)?;
    end.vi.disconnect()?;
    end.vi.destroy()?;
    let mut found = Vec::from_iter(stock.pool.destroy()?.into_iter().map(|it| it as usize));
    found.sort();
    let left = &stock.slots[usize::from(!side.is_client)..];
    let expected = Vec::from_iter(left.iter().map(|slot| slot.address));
    equal("the descriptors that it gives back", found, expected)?;
    let flushed = Status(status::DONE | status::OP_RECEIVE | status::FLUSHED_ERROR);
    (left.iter()).try_for_each(|slot| equal("their status", slot.read().status, flushed))
}

//! A pool, with a record of its buffers.

use std::cell::RefCell;
use std::collections::BTreeSet;

use vipl::Error;
use vipl::raw::{Cq, Pool, Queue, ViId, ViOptions, status};

use super::NUMBERED;
use crate::selftest::check::{Check, Status, Stop, equal};
use crate::selftest::end::End;
use crate::selftest::memory::{Buffer, Done, Slot, Work, pattern};
use crate::selftest::side::Side;

pub struct Stock<'a> {
    side: &'a Side<'a>,
    pub pool: Pool,
    /// What the receives of the pool's VIs feed.
    pub cq: Cq,
    /// Each piece is a buffer, and has the slot of its index.
    pub memory: Buffer,
    pub slots: Vec<Slot>,
    /// The buffers that have been posted and not taken back.
    posted: RefCell<BTreeSet<usize>>,
}

impl<'a> Stock<'a> {
    /// A pool with room for `count` buffers of `length` bytes, which holds none of them yet.
    pub fn empty(side: &'a Side, count: usize, length: usize) -> Result<Self, Error> {
        let slots = (0..count).map(|_| side.card.slot(1));
        Ok(Self {
            side,
            pool: side.nic().create_pool(count, None)?,
            cq: side.nic().create_cq(count)?,
            memory: side.card.pieces(&vec![length; count], Default::default())?,
            slots: slots.collect::<Result<_, _>>()?,
            posted: RefCell::default(),
        })
    }

    /// A pool that holds them all, in the order of their indices.
    pub fn full(side: &'a Side, count: usize, length: usize) -> Result<Self, Error> {
        let stock = Self::empty(side, count, length)?;
        (0..count).try_for_each(|index| stock.post(index))?;
        Ok(stock)
    }

    /// Wipes a buffer that the pool does not hold, and posts it.
    pub fn post(&self, index: usize) -> Result<(), Error> {
        let buffer = self.memory.piece(index);
        buffer.wipe();
        self.slots[index].post_to_pool(&self.pool, &Work::receive(&buffer.segments()))?;
        self.posted.borrow_mut().insert(index);
        Ok(())
    }

    /// A VI of the pool that is connected to one of the other side's.
    #[track_caller]
    pub fn connected(&self, options: ViOptions) -> Check<End<'a>> {
        let end = (self.side).extended(&options.pool(&self.pool), Some(&self.cq))?;
        end.connect()?;
        Ok(end)
    }

    /// Waits for the next entry, which must be a receive's, and gives its VI.
    #[track_caller]
    pub fn entry(&self) -> Check<ViId> {
        let entry = self.side.arrival("an entry", || self.cq.done())?;
        equal("the queue of an entry", entry.queue, Queue::Receive)?;
        Ok(entry.vi)
    }

    /// Takes from `end` the buffer that an entry has announced, and gives its index.
    #[track_caller]
    pub fn take(&self, end: &End) -> Check<(usize, Done)> {
        let (address, is_error) = match end.vi.receive_done() {
            Err(Error::Descriptor { address, .. }) => (address, true),
            outcome => (outcome?.map_or(0, |pointer| pointer as usize), false),
        };
        let index = self.slots.iter().position(|slot| slot.address == address);
        let Some(index) = index.filter(|index| self.posted.borrow_mut().remove(index)) else {
            let found = format_args!("{address:#x}");
            return Err(Stop::failed("a receive", "one that the pool held", found));
        };
        let (done, held) = (self.slots[index].read(), self.posted.borrow().len());
        let what = format!("whether status {:?} gives an error", done.status);
        equal(&what, is_error, done.status.0 & status::ERROR_MASK != 0)?;
        equal("the buffers still posted", self.pool.posted()?, held)?;
        Ok((index, done))
    }

    /// Waits until a message to `end` has finished a buffer with these bits besides `DONE`.
    #[track_caller]
    pub fn finished(&self, end: &End, bits: u32) -> Check<(usize, Done)> {
        equal("the VI of an entry", self.entry()?, end.vi.id())?;
        let (index, done) = self.take(end)?;
        let expected = Status(status::DONE | bits);
        equal("the status of a pool's buffer", done.status, expected)?;
        Ok((index, done))
    }

    /// Expects that message of [`send_numbered`](super::send_numbered), and gives its buffer's index.
    #[track_caller]
    pub fn received(&self, end: &End, number: u32, length: usize) -> Check<usize> {
        let taken = self.finished(end, NUMBERED)?;
        self.holds(taken, number, length)?;
        self.memory.expect_guards("the pool's buffers")?;
        Ok(taken.0)
    }

    /// Expects a buffer that has been taken to hold that message, and nothing else.
    #[track_caller]
    pub fn holds(&self, (index, done): (usize, Done), number: u32, length: usize) -> Check {
        let found = (done.status, done.immediate, done.length);
        let expected = (Status(status::DONE | NUMBERED), number, length);
        equal("the message's status, number and length", found, expected)?;
        let what = format!("message {number}, in buffer {index}");
        (self.memory.piece(index)).expect_within(&what, &pattern(number, length))
    }

    /// Has the client send a message, and expects it in the server's buffer of this index.
    #[track_caller]
    pub fn carries(&self, end: &End, number: u32, length: usize, index: usize) -> Check {
        self.side.meet()?;
        if self.side.is_client {
            super::send_numbered(end, number, length)?;
            return end.sent(status::OP_SEND);
        }
        let found = self.received(end, number, length)?;
        equal("the buffer that a message took", found, index)
    }
}

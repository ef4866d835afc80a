//! A VI, with a record of the descriptors that it holds.

use std::cell::RefCell;
use std::collections::VecDeque;

use vipl::Error;
use vipl::raw::{Atomic, Cq, Descriptor, Queue, Vi, ViAttributes, ViOptions, ViState, status};

use super::check::{Check, Status, Stop, equal};
use super::control::PATIENCE;
use super::memory::{Done, Slot, Work, pattern};
use super::side::Side;
use crate::meeting::until_heard;

pub struct End<'a> {
    pub side: &'a Side<'a>,
    pub vi: Vi,
    /// Indexed by [`Queue`]; oldest first.
    posted: RefCell<[VecDeque<Slot>; 2]>,
}

impl<'a> Side<'a> {
    /// An idle VI of the case's level.
    pub fn idle(&'a self) -> Result<End<'a>, Error> {
        self.idle_with(&self.attributes(), None)
    }

    /// An idle VI, both of whose queues feed `cq`.
    pub fn idle_with(
        &'a self,
        attributes: &ViAttributes,
        cq: Option<&Cq>,
    ) -> Result<End<'a>, Error> {
        Ok(self.adopt(self.nic().create_vi(attributes, cq, cq)?))
    }

    /// An idle VI of the case's level, with extensions. Its receives feed `cq`.
    pub fn extended(&'a self, options: &ViOptions, cq: Option<&Cq>) -> Result<End<'a>, Error> {
        let vi = (self.nic()).create_vi_with(&self.attributes(), options, None, cq)?;
        Ok(self.adopt(vi))
    }

    /// Begins to keep the record of a VI that holds no descriptor.
    pub fn adopt(&'a self, vi: Vi) -> End<'a> {
        End {
            side: self,
            vi,
            posted: RefCell::default(),
        }
    }

    /// A VI of the case's level that is connected to one of the other side's.
    #[track_caller]
    pub fn connected(&'a self) -> Check<End<'a>> {
        let end = self.idle()?;
        end.connect()?;
        Ok(end)
    }

    /// Two VIs of this side that are connected to each other.
    #[track_caller]
    pub fn looped(&'a self) -> Check<[End<'a>; 2]> {
        let ends = [self.idle()?, self.idle()?];
        // The other side may be on this card too.
        let names = [0, 1].map(|_| [self.discriminator(), vec![self.is_client.into()]].concat());
        for (at, end) in ends.iter().enumerate() {
            (end.vi).peer_request(&names[at], self.host(), &names[1 - at], Some(PATIENCE))?;
        }
        for end in &ends {
            end.vi.peer_wait()?;
        }
        Ok(ends)
    }
}

impl End<'_> {
    /// Meets the other side, and connects to its VI.
    #[track_caller]
    pub fn connect(&self) -> Check {
        let discriminator = self.side.discriminator();
        self.side.meet()?;
        if self.side.is_client {
            self.request(b"", &discriminator)?;
        } else {
            // Between short waits, it can notice that the other side has gone.
            let (nic, timeout) = (self.side.nic(), Some(PATIENCE / 20));
            let poll = || match nic.connect_wait(&discriminator, timeout) {
                Err(Error::Timeout) => Ok(None),
                outcome => outcome.map(Some),
            };
            self.side
                .wait("a connection request", poll)?
                .accept(&self.vi)?;
        }
        Ok(())
    }

    /// Asks the other side for a connection, as soon as it waits for one.
    pub fn request(&self, own: &[u8], sought: &[u8]) -> Result<ViAttributes, Error> {
        let request = || (self.vi).connect(own, self.side.peer(), sought, Some(PATIENCE));
        until_heard(self.side.nic(), Some(PATIENCE), request)
    }

    pub fn post(&self, queue: Queue, work: &Work) -> Result<Slot, Error> {
        let slot = self.side.card.slot(work.segment_count.into())?;
        slot.post(&self.vi, queue, work)?;
        self.posted.borrow_mut()[queue as usize].push_back(slot.clone());
        Ok(slot)
    }

    pub fn post_send(&self, work: Work) -> Result<Slot, Error> {
        self.post(Queue::Send, &work)
    }

    pub fn post_receive(&self, work: Work) -> Result<Slot, Error> {
        self.post(Queue::Receive, &work)
    }

    pub fn post_atomic(&self, work: Work, atomic: Atomic) -> Result<(), Error> {
        let slot = self.side.card.slot(work.segment_count.into())?;
        slot.post_atomic(&self.vi, &work, atomic)?;
        self.posted.borrow_mut()[Queue::Send as usize].push_back(slot);
        Ok(())
    }

    /// Polls a queue once. A descriptor that failed counts as found.
    pub fn poll(&self, queue: Queue) -> Result<Option<Result<*mut Descriptor, Error>>, Error> {
        let outcome = match queue {
            Queue::Send => self.vi.send_done(),
            Queue::Receive => self.vi.receive_done(),
        };
        match outcome {
            Err(failed @ Error::Descriptor { .. }) => Ok(Some(Err(failed))),
            outcome => Ok(outcome?.map(Ok)),
        }
    }

    /// Checks that a call has given back the oldest descriptor, and has told the truth about it.
    #[track_caller]
    pub fn taken(&self, queue: Queue, outcome: Result<*mut Descriptor, Error>) -> Check<Done> {
        let (address, is_error) = match outcome {
            Err(Error::Descriptor { address, .. }) => (address, true),
            outcome => (outcome? as usize, false),
        };
        let oldest = self.posted.borrow_mut()[queue as usize].pop_front();
        let Some(oldest) = oldest else {
            return Err(Stop::failed("an empty queue", "nothing", "a descriptor"));
        };
        equal("the address of the descriptor", address, oldest.address)?;
        let done = oldest.read();
        let what = format!("whether status {:?} gives an error", done.status);
        equal(&what, is_error, done.status.0 & status::ERROR_MASK != 0)?;
        Ok(done)
    }

    /// Waits for the oldest descriptor of a queue, which needs no message in order to finish.
    #[track_caller]
    pub fn take(&self, queue: Queue) -> Check<Done> {
        let what = format!("a finished descriptor in the {queue:?} queue");
        self.taken(queue, self.side.wait(&what, || self.poll(queue))?)
    }

    /// Expects the oldest descriptor of the send queue to finish with these bits besides `DONE`.
    #[track_caller]
    pub fn sent(&self, bits: u32) -> Check {
        let found = self.take(Queue::Send)?.status;
        equal("the status of a send", found, Status(status::DONE | bits))
    }

    /// Expects a message to finish the oldest receive with these bits besides `DONE`.
    #[track_caller]
    pub fn received(&self, bits: u32) -> Check<Done> {
        let outcome = (self.side).arrival("a finished receive", || self.poll(Queue::Receive))?;
        let done = self.taken(Queue::Receive, outcome)?;
        let is_damaged = done.status.0 & (status::TRANSPORT_ERROR | status::PARTIAL_ERROR) != 0;
        equal(
            "the status of a receive",
            done.status,
            Status(status::DONE | bits),
        )
        .map_err(|stop| stop.lost_if(is_damaged && !self.side.is_reliable()))?;
        Ok(done)
    }

    /// Expects the oldest descriptor of a queue, a Send or a receive, to be flushed.
    #[track_caller]
    pub fn flushed(&self, queue: Queue) -> Check {
        let operation = [status::OP_SEND, status::OP_RECEIVE][queue as usize];
        let expected = Status(status::DONE | status::FLUSHED_ERROR | operation);
        equal(
            "the status of abandoned work",
            self.take(queue)?.status,
            expected,
        )
    }

    #[track_caller]
    pub fn is_in(&self, state: ViState) -> Check {
        equal("the state of the VI", self.vi.query()?.state, state)
    }

    /// Waits until the VI is in the Error state.
    #[track_caller]
    pub fn breaks(&self) -> Check {
        let poll = || Ok((self.vi.query()?.state == ViState::Error).then_some(()));
        self.side.wait("a change to the Error state", poll)
    }

    /// Shows that the connection works, with a Send from the client to the server.
    #[track_caller]
    pub fn carries(&self, seed: u32) -> Check {
        let (side, bytes) = (self.side, pattern(seed, 40));
        if side.is_client {
            let source = side.filled(&bytes)?;
            side.meet()?;
            self.post_send(Work::send(&source.segments()))?;
            self.sent(status::OP_SEND)?;
        } else {
            let target = side.buffer(bytes.len())?;
            self.post_receive(Work::receive(&target.segments()))?;
            side.meet()?;
            self.received(status::OP_RECEIVE)?;
            target.expect("the receive buffer", &bytes)?;
        }
        side.meet()
    }
}

//! What must hold at the instant that a descriptor comes back, and which errors it may have.

use vipl::raw::{Queue, Reliability, status};

use super::{End, Stream, Supply};
use crate::memory::Piece;
use crate::operation::Operation;
use crate::process::{Finished, Process};

impl Stream {
    /// Takes back all that is finished, at the ends that live. Says whether there was any.
    pub fn reap(&mut self, from: &mut Process, to: &mut Process) -> bool {
        let (sender, receiver) = (self.sender.clone(), self.receiver.clone());
        let mut any = false;
        while !from.has_ended()
            && let Some(send) = from.take(&sender.vi, Queue::Send, sender.shape.sends_feed_cq)
        {
            self.check_send(&send, from, to);
            any = true;
        }
        let feeds_cq = receiver.shape.receives_feed_cq;
        while !to.has_ended()
            && let Some(receive) = to.take(&receiver.vi, Queue::Receive, feeds_cq)
        {
            self.check_receive(&receive, to);
            any = true;
        }
        any
    }

    fn check_send(&mut self, send: &Finished, from: &mut Process, to: &mut Process) {
        let index = self.round.completed;
        let oldest = self.since(index).first().filter(|it| it.slot == send.slot);
        let it = oldest.unwrap_or_else(|| panic!("a send completes out of turn on {self}"));
        let errors = send.status & status::ERROR_MASK;
        let is_allowed = match errors {
            status::FLUSHED_ERROR => true,
            _ if self.round.is_closed[Queue::Send as usize] => false,
            0 => !it.is_doomed && !it.overflows,
            _ => self.explains_send(it, errors, from, to),
        };
        assert!(
            is_allowed && send.status == it.kind.sent() | errors,
            "a status that nothing explains: {:#x} for {it} on {self}",
            send.status
        );

        let what = || format!("{it} on {self}, which is done");
        let is_received = errors == 0 && self.sender.shape.level == Reliability::Reception;
        if !it.kind.fetches() {
            from.memory.reclaim(&it.local);
        } else if errors == 0 {
            from.memory.expect(&it.local, &it.payload, what);
            if it.board.is_none() {
                to.memory.reclaim(&it.remote);
            }
        } else {
            from.memory.tolerate(&it.local, &it.payload);
            from.memory.reclaim(&it.local);
        }
        if is_received && it.kind.is_send() && !it.has_arrived {
            let is_there = to.memory.holds(&it.remote, &it.payload);
            assert!(is_there, "a wrong byte: the peer lacks {}", what());
        }
        // An answer that comes from the peer's memory has followed the Writes before it.
        if is_received || errors == 0 && it.kind.fetches() && !it.payload.is_empty() {
            self.land(index + 1, to);
        }
        self.round.operations[index].errors = Some(errors);
        self.round.completed += 1;
        self.note(Queue::Send, errors);
    }

    fn explains_send(&self, it: &Operation, errors: u32, from: &Process, to: &Process) -> bool {
        let is_word_struck = it.kind.is_atomic() && to.is_struck(&it.remote);
        if errors & !status::PARTIAL_ERROR == status::PROTECTION_ERROR {
            from.is_revoked(&it.local) || it.local.len() > 1 && from.is_struck([&it.slot])
        } else if !self.is_reliable() {
            false
        } else if errors == status::RDMA_PROTECTION_ERROR {
            !it.kind.is_send() && to.is_revoked(&it.remote) || is_word_struck
        } else if errors == status::REMOTE_DESCRIPTOR_ERROR {
            // A process may have deregistered its descriptors on its way out.
            let is_refused = it.overflows
                || to.is_revoked(&it.remote)
                || self.is_receive_struck(to)
                || to.has_ended();
            let End { rings, shape, .. } = &self.receiver;
            it.kind.is_send() && is_refused
                || it.kind.takes_receive() && to.is_ring_struck(&rings[1..], shape.has_pool)
                || is_word_struck
        } else {
            false
        }
    }

    fn check_receive(&mut self, receive: &Finished, to: &mut Process) {
        let errors = receive.status & status::ERROR_MASK;
        let Some(buffer) = self.take_buffer(receive, to) else {
            panic!("a receive completes out of turn on {self}");
        };
        let is_open = !self.round.is_closed[Queue::Receive as usize];
        let message = self.identify(receive, &buffer, to);
        let is_allowed = match errors {
            status::FLUSHED_ERROR => true,
            _ if !is_open => false,
            0 => message.is_some(),
            _ => self.explains_receive(receive, &buffer, to),
        };
        assert!(
            is_allowed,
            "a status that nothing explains: {:#x}, with {} bytes and the immediate {:#x}, for the \
             receive into {buffer:x?} on {self}",
            receive.status, receive.length, receive.immediate
        );
        self.note(Queue::Receive, errors);
        let Some(index) = message else { return };
        let it = &self.round.operations[index];
        if it.kind.is_send() {
            (to.memory).expect(&buffer, &it.payload, || format!("{it} on {self}"));
        }
        let passed = &self.round.operations[self.round.passed..=index];
        self.round.awaited -= passed.iter().filter(|it| it.kind.takes_receive()).count();
        self.round.passed = index + 1;
        self.round.operations[index].has_arrived = true;
        self.land(index + 1, to);
    }

    /// A descriptor must be the oldest of the VI's own, or one of its pool's.
    fn take_buffer(&mut self, receive: &Finished, to: &mut Process) -> Option<Vec<Piece>> {
        if (self.round.receives.front()).is_none_or(|(it, _)| *it != receive.slot) {
            return to
                .take_pooled(receive)
                .filter(|_| self.receiver.shape.has_pool);
        }
        let (_, buffer) = self.round.receives.pop_front()?;
        self.round.has_struck_receive |= receive.is_struck;
        if matches!(self.supply, Supply::Stock(..)) {
            self.round.unposted.push_back(buffer.clone());
        }
        Some(buffer)
    }

    /// The operation that has filled a receive: the next that takes one or, if messages may be
    /// lost, the next that is like this one in every byte.
    fn identify(&self, receive: &Finished, buffer: &[Piece], to: &Process) -> Option<usize> {
        let is_alike = |it: &Operation| {
            it.kind.received() == Some(receive.status)
                && it.payload.len() == receive.length
                && (!it.kind.has_immediate() || it.immediate == receive.immediate)
                && !(it.overflows || it.is_doomed)
        };
        let later = (self.round.passed..).zip(self.since(self.round.passed));
        let mut messages = later.filter(|(_, it)| it.kind.takes_receive());
        let found = match self.is_reliable() {
            true => messages.next().filter(|(_, it)| is_alike(it)),
            false => messages.find(|(_, it)| {
                is_alike(it)
                    && matches!(it.errors, None | Some(0 | status::FLUSHED_ERROR))
                    && (it.kind.has_immediate() || to.memory.holds(buffer, &it.payload))
            }),
        };
        found.map(|(index, _)| index)
    }

    fn explains_receive(&self, receive: &Finished, buffer: &[Piece], to: &Process) -> bool {
        let later = self.since(self.round.passed).iter();
        let mut messages = later.filter(|it| it.kind.takes_receive());
        match receive.status & status::ERROR_MASK {
            status::PROTECTION_ERROR => {
                to.is_revoked(buffer) || buffer.len() > 1 && to.is_struck([&receive.slot])
            }
            status::LENGTH_ERROR => messages.next().is_some_and(|it| it.overflows),
            status::RDMA_PROTECTION_ERROR => {
                !self.is_reliable() && messages.any(|it| to.is_revoked(&it.remote))
            }
            _ => false,
        }
    }

    /// An error closes a reliable queue, and a flush closes any.
    fn note(&mut self, queue: Queue, errors: u32) {
        let is_flushed = errors == status::FLUSHED_ERROR;
        let fails = errors != 0 && !is_flushed && self.is_reliable();
        self.round.has_failed |= fails;
        self.round.is_closed[queue as usize] |= fails || is_flushed;
    }

    /// The Writes before `end` are over: each is in the peer's memory, unless it may be lost.
    pub(super) fn land(&mut self, end: usize, to: &mut Process) {
        for index in self.round.landed..end {
            let it = &self.round.operations[index];
            if !it.is_plain_write() {
                continue;
            }
            let is_due = self.is_reliable() || it.has_arrived;
            if is_due || !it.kind.takes_receive() && to.memory.holds(&it.remote, &it.payload) {
                (to.memory).expect(&it.remote, &it.payload, || format!("{it} on {self}"));
                self.round.operations[index].has_arrived = true;
            } else {
                to.memory.tolerate(&it.remote, &it.payload);
                to.memory.reclaim(&it.remote);
            }
        }
        self.round.landed = self.round.landed.max(end);
    }
}

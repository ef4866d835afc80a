//! What must hold once both ends of a stream have stopped.

use vipl::raw::{ErrorCode, status};

use super::{Stream, Supply};
use crate::operation::{Kind, Operation};
use crate::process::Process;
use crate::tally::{Feature, Hazard, Outcome, Tally};

impl Stream {
    /// Brings the model's memory up to date. An unreliable message may be missing if the
    /// connection `was_cut` before anything later came, or if the network `may_have_dropped` it.
    pub fn settle(
        &mut self,
        [from, to]: [&mut Process; 2],
        was_cut: bool,
        may_have_dropped: &dyn Fn() -> bool,
    ) {
        assert!(
            (from.has_ended() || !self.is_sending())
                && (to.has_ended() || self.round.receives.is_empty()),
            "a lost completion: descriptors have not come back from {self}"
        );
        for it in self.since(self.round.completed) {
            if it.kind.fetches() {
                from.memory.tolerate(&it.local, &it.payload);
            }
        }
        if self.is_reliable() {
            return self.settle_reliable(to);
        }
        self.land(self.round.posted, to);
        for (index, it) in self.since(0).iter().enumerate() {
            if it.has_arrived {
                continue;
            }
            self.tolerate_send(it, to);
            assert!(
                it.errors != Some(0)
                    || was_cut && index >= self.round.passed
                    || self.explains_loss(it, from, to)
                    || may_have_dropped(),
                "a loss that nothing explains: {it} on {self}"
            );
        }
    }

    /// The operations that took effect are the first so many, and perhaps a part of the next.
    fn settle_reliable(&mut self, to: &mut Process) {
        let succeeded = self.since(0).iter().take_while(|it| it.errors == Some(0));
        let certain = succeeded.count().max(self.round.passed);
        self.land(certain, to);
        let (certain, doubtful) = self.since(0).split_at(certain);
        let unseen = certain[self.round.passed..].iter();
        for it in unseen.filter(|it| it.kind.takes_receive()) {
            assert!(
                to.has_ended(),
                "a lost completion: no receive has {it} on {self}, which is done"
            );
            self.tolerate_send(it, to);
        }

        let first = to.memory.gather(std::slice::from_ref(&self.board));
        let latest = certain.iter().rev().find_map(|it| it.board.as_ref());
        let mut boards = vec![latest.unwrap_or(&first)];
        for it in doubtful {
            boards.extend(&it.board);
            self.tolerate_send(it, to);
            if it.is_plain_write() {
                to.memory.tolerate(&it.remote, &it.payload);
            }
            if it.kind.takes_receive() && !to.has_ended()
                || it.is_plain_write() && !to.memory.holds(&it.remote, &it.payload)
            {
                break;
            }
        }
        assert!(
            boards.iter().any(|it| *it == to.memory.real(&self.board)),
            "a wrong byte: no prefix of its operations explains the board of {self}"
        );
        to.memory.adopt(&self.board);
    }

    /// Allows for the bytes of a Send that no receive is known to have completed for.
    fn tolerate_send(&self, it: &Operation, to: &mut Process) {
        match &self.supply {
            _ if !it.kind.is_send() => {}
            Supply::Fitted => to.memory.tolerate(&it.remote, &it.payload),
            Supply::Stock(_, own) => {
                (own.iter()).for_each(|buffer| to.memory.tolerate(buffer, &it.payload));
                if self.receiver.shape.has_pool {
                    to.tolerate_in_pool(&it.payload);
                }
            }
        }
    }

    fn explains_loss(&self, it: &Operation, from: &Process, to: &Process) -> bool {
        from.is_struck(&it.local)
            || to.is_revoked(&it.remote)
            || it.kind.is_send() && self.is_receive_struck(to)
            || it.kind.takes_receive() && self.receiver.shape.has_pool
    }

    /// Whether a read has been spoilt of a ring that the receiving VI uses, for either queue.
    fn is_ring_struck(&self, to: &Process) -> bool {
        to.is_ring_struck(&self.receiver.rings, self.receiver.shape.has_pool)
    }

    /// Whether a read has been spoilt that can break the connection, though nothing has shown that
    /// it did. The other stream answers for the sender's rings.
    pub fn may_break(&self, from: &Process, to: &Process) -> bool {
        let mut unfinished = self.since(self.round.completed).iter();
        let mut atomics = self.since(0).iter().filter(|it| it.kind.is_atomic());
        self.is_ring_struck(to)
            || self.is_reliable()
                && (self.is_receive_struck(to)
                    || unfinished.any(|it| from.is_slot_struck(it.slot.start))
                    || atomics.any(|it| to.is_struck(&it.remote)))
    }

    /// Whether the receiver's error handler has cause to be told this.
    pub fn explains_report(&self, code: ErrorCode, to: &Process) -> bool {
        let mut all = self.since(0).iter();
        match code {
            ErrorCode::Catastrophic => self.is_ring_struck(to),
            ErrorCode::RdmaWriteProtection => all.any(|it| {
                it.kind.is_write() && to.is_revoked(&it.remote)
                    || it.kind.is_atomic() && to.is_struck(&it.remote)
            }),
            ErrorCode::RdmaReadProtection => {
                all.any(|it| it.kind.fetches() && to.is_revoked(&it.remote))
            }
            ErrorCode::RdmaWriteAborted => {
                !self.is_reliable() && all.any(|it| it.kind.is_write() && !it.has_arrived)
            }
            ErrorCode::ReceiveQueueEmpty => !self.is_reliable() && self.receiver.shape.has_pool,
            _ => false,
        }
    }

    pub fn count(&self, tally: &mut Tally) {
        let (sender, receiver) = (self.sender.shape, self.receiver.shape);
        for it in self.since(0) {
            let is_traceless = it.kind == Kind::Write && it.payload.is_empty();
            let outcome = match it.errors {
                Some(0) if !self.is_reliable() && is_traceless => Outcome::Unknown,
                Some(0) if self.is_reliable() || it.has_arrived => Outcome::Succeeded,
                Some(0) => Outcome::Lost,
                None | Some(status::FLUSHED_ERROR) => Outcome::Flushed,
                Some(_) => Outcome::Failed,
            };
            tally.count(it.kind, it.payload.len(), outcome);
            let has_failed = outcome == Outcome::Failed;
            tally.meet(Hazard::StaleHandle, (has_failed && it.is_doomed).into());
            tally.meet(Hazard::ShortReceive, (has_failed && it.overflows).into());
            let takes_receive = it.kind.takes_receive();
            let features = [
                (Feature::of(sender.level), true),
                (Feature::Segments, it.local.len() > 1),
                (Feature::Fence, it.is_fenced),
                (Feature::Board, it.board.is_some()),
                (Feature::CompletionQueue, sender.sends_feed_cq),
                (Feature::FlowControl, takes_receive && receiver.flow_control),
                (Feature::Pool, takes_receive && receiver.has_pool),
                (Feature::OneCard, self.sender.node == self.receiver.node),
            ];
            for (feature, has) in features {
                tally.feature(feature, (has && outcome == Outcome::Succeeded).into());
            }
        }
    }
}

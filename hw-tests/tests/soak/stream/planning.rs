//! Making up a stream's next operation, with the bytes that it must move.

use fastrand::Rng;
use vipl::raw::Atomic;

use super::{BOARD_BYTES, Stream, Supply};
use crate::memory::Heap;
use crate::operation::{Kind, Operation, draw_length, draw_segments};
use crate::process::Process;

/// So many operations may wait for room in the send queue, and their receives are posted early.
const AHEAD: usize = 8;
/// A stream goes round its shorter queue at most so often in a round, or the cards would idle.
const LAPS: usize = 16;
/// What a fitted receive may have beyond its message.
const SLACK_BYTES: usize = 40;

impl Stream {
    pub fn can_plan(&self, from: &Process, to: &Process) -> bool {
        let (planned, depth) = (self.round.operations.len(), self.sender.shape.send_depth);
        let narrowest = match self.receiver.shape.has_pool {
            true => depth,
            false => depth.min(self.receiver.shape.receive_depth),
        };
        planned - self.round.completed < depth + AHEAD
            && planned < LAPS * narrowest
            && [from, to].iter().all(|it| it.heaps[0].room().is_some())
    }

    /// Has the next Send overflow its receive. Says whether the stream is one on which it can.
    pub fn skimp(&mut self) -> bool {
        self.round.skimps = matches!(self.supply, Supply::Fitted);
        self.round.skimps
    }

    pub fn plan(&mut self, from: &mut Process, to: &mut Process, random: &mut Rng) {
        let kind = Kind::draw(self.is_reliable(), random);
        let fits_board = self.is_reliable() && matches!(kind, Kind::Write | Kind::Read);
        let mut operation = match kind.is_atomic() || fits_board && random.u8(..16) == 0 {
            true => self.plan_on_board(kind, from, random),
            false => self.plan_apart(kind, from, to, random),
        };
        operation.immediate = random.u32(..);
        operation.is_fenced |= random.u8(..100) == 0;
        self.round.operations.push(operation);
    }

    /// One that shares no byte with any other.
    fn plan_apart(
        &mut self,
        kind: Kind,
        from: &mut Process,
        to: &mut Process,
        random: &mut Rng,
    ) -> Operation {
        let near = heap(&mut from.heaps, self.round.is_fragile[0], random);
        let far = heap(&mut to.heaps, self.round.is_fragile[1], random);
        let mut length = draw_length(random).min(near.room().min(far.room()).unwrap_or(0));
        if let (Supply::Stock(bytes, _), true) = (&self.supply, kind.is_send()) {
            length %= bytes + 1;
        }
        let local = near.buffer(length, draw_segments(length, random), random);
        let overflows = kind.is_send() && length > 0 && std::mem::take(&mut self.round.skimps);
        let mut remote = Vec::new();
        if kind.takes_receive() && matches!(self.supply, Supply::Fitted) {
            let slack = random.usize(..=SLACK_BYTES) * random.usize(..2);
            let room = match kind.is_send() {
                true if overflows => random.usize(..length),
                true => length + slack,
                false => slack,
            };
            remote = far.buffer(room, draw_segments(room, random), random);
            self.round.unposted.push_back(remote.clone());
        }
        if !kind.is_send() {
            remote = far.buffer(length, 1, random);
        }
        Operation {
            kind,
            payload: match kind.fetches() {
                true => to.memory.gather(&remote),
                false => from.memory.gather(&local),
            },
            local,
            remote,
            overflows,
            ..Operation::default()
        }
    }

    /// One whose outcome depends on all the earlier ones of the board, and on none of the later.
    fn plan_on_board(&mut self, kind: Kind, from: &mut Process, random: &mut Rng) -> Operation {
        let (round, near) = (&mut self.round, &mut from.heaps[0]);
        let (part, local) = if kind.is_atomic() {
            let start = 8 * random.usize(..BOARD_BYTES / 8);
            (start..start + 8, vec![near.piece(8, 8, random)])
        } else {
            let start = random.usize(..BOARD_BYTES);
            let part = start..random.usize(start + 1..=BOARD_BYTES);
            let count = draw_segments(part.len(), random);
            (part.clone(), near.buffer(part.len(), count, random))
        };
        let remote = self.board.start + part.start..self.board.start + part.end;
        let bytes = &mut round.board[part];
        let (mut payload, mut atomic) = (bytes.to_vec(), None);
        if kind.is_atomic() {
            let (former, operand) = (
                u64::from_le_bytes(bytes.try_into().unwrap()),
                random.u64(..),
            );
            let (compare, swap) = (former ^ (random.u64(..2) << random.u8(..64)), operand);
            let (request, word) = match kind {
                Kind::FetchAdd => (Atomic::FetchAdd(operand), former.wrapping_add(operand)),
                _ if compare == former => (Atomic::CompareSwap { compare, swap }, swap),
                _ => (Atomic::CompareSwap { compare, swap }, former),
            };
            atomic = Some(request);
            bytes.copy_from_slice(&word.to_le_bytes());
        } else if kind == Kind::Write {
            payload = from.memory.gather(&local);
            bytes.copy_from_slice(&payload);
        }
        // Only the fence keeps a change from passing an earlier Read.
        let reads_board = |it: &Operation| it.kind == Kind::Read && it.board.is_some();
        let unfinished = &round.operations[round.completed..];
        Operation {
            kind,
            local,
            remote: Vec::from([remote]),
            payload,
            atomic,
            is_fenced: kind != Kind::Read && unfinished.iter().any(reads_board),
            board: Some(round.board.clone()),
            ..Operation::default()
        }
    }
}

fn heap<'a>(heaps: &'a mut [Heap; 2], is_fragile: bool, random: &mut Rng) -> &'a mut Heap {
    let takes_fragile = is_fragile && heaps[1].room().is_some() && random.bool();
    &mut heaps[usize::from(takes_fragile)]
}

//! One direction of a connection: what is posted to it, and the model of what must come of that.

mod completions;
mod planning;
mod settling;

use std::collections::VecDeque;
use std::fmt;
use std::ops::Range;

use fastrand::Rng;
use vipl::raw::{Reliability, Vi};

use crate::memory::Piece;
use crate::operation::{Operation, draw_stock};
use crate::process::{Long, Process};

/// The bytes of a board: a range at the receiver that Writes, Reads and atomics all act on, and
/// which so shows their order. A Write to it is one packet.
const BOARD_BYTES: usize = 64;

/// What a VI is made with.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub level: Reliability,
    pub flow_control: bool,
    pub send_depth: usize,
    pub receive_depth: usize,
    pub has_pool: bool,
    pub sends_feed_cq: bool,
    pub receives_feed_cq: bool,
}

#[derive(Clone)]
pub struct End {
    pub vi: Vi,
    pub node: usize,
    /// The addresses of its send ring, and then of its receive ring if it has one.
    pub rings: Vec<Range<u64>>,
    pub shape: Shape,
}

/// Where the buffers of a stream's receives come from.
enum Supply {
    /// Each is made for its message.
    Fitted,
    /// These are used again and again, and each has room for so many bytes. So have the pool's.
    Stock(usize, Vec<Vec<Piece>>),
}

/// What has become of a stream's operations since it was connected. The cursors count them.
#[derive(Default)]
struct Round {
    operations: Vec<Operation>,
    posted: usize,
    completed: usize,
    /// Those that take a receive have arrived, or never will, up to here.
    passed: usize,
    /// Likewise the data of Writes.
    landed: usize,
    /// How many of the posted ones have yet to take a receive.
    awaited: usize,
    /// The receiver's own queue: each descriptor's slot and buffer.
    receives: VecDeque<(Piece, Vec<Piece>)>,
    /// One that has come back from it [was struck](crate::process::Finished::is_struck).
    has_struck_receive: bool,
    /// The buffers that are to be posted to it.
    unposted: VecDeque<Vec<Piece>>,
    /// What the board will hold after all the operations.
    board: Vec<u8>,
    /// By queue: nothing more in it may succeed.
    is_closed: [bool; 2],
    /// A descriptor of a reliable VI has failed, for a reason that the model knows.
    has_failed: bool,
    /// At the sender and at the receiver: some buffers lie in the fragile region.
    is_fragile: [bool; 2],
    /// The next Send gets a receive that is too short.
    skimps: bool,
}

pub struct Stream {
    sender: End,
    receiver: End,
    supply: Supply,
    board: Piece,
    round: Round,
}

impl Stream {
    pub fn new(sender: End, receiver: End, to: &mut Process, random: &mut Rng) -> Self {
        let shape = receiver.shape;
        let supply = if shape.has_pool {
            let buffer = |_| to.heaps[0].buffer(to.pool_bytes, 1, random);
            let own = (0..shape.receive_depth).map(buffer).collect();
            Supply::Stock(to.pool_bytes, own)
        } else if shape.level == Reliability::Unreliable {
            let (bytes, own) = draw_stock(shape.receive_depth, &mut to.heaps[0], random);
            Supply::Stock(bytes, own)
        } else {
            Supply::Fitted
        };
        Self {
            sender,
            receiver,
            supply,
            board: to.boards.piece(BOARD_BYTES, 8, random),
            round: Round::default(),
        }
    }

    pub fn begin_round(&mut self, to: &Process, is_fragile: [bool; 2]) {
        self.round = Round {
            board: to.memory.gather(std::slice::from_ref(&self.board)),
            is_fragile,
            ..Round::default()
        };
        if let Supply::Stock(_, own) = &self.supply {
            self.round.unposted.extend(own.iter().cloned());
        }
    }

    pub fn is_reliable(&self) -> bool {
        self.sender.shape.level != Reliability::Unreliable
    }

    /// Whether a descriptor has shown that the connection is over.
    pub fn is_closed(&self) -> bool {
        self.round.is_closed.contains(&true)
    }

    pub fn has_failed(&self) -> bool {
        self.round.has_failed
    }

    /// Whether the sender's card has work.
    pub fn is_sending(&self) -> bool {
        self.round.completed < self.round.posted
    }

    /// Whether something is sure to happen yet, so long as the connection lasts.
    pub fn is_busy(&self) -> bool {
        let round = &self.round;
        match self.is_reliable() {
            true => round.completed < round.operations.len() || round.awaited > 0,
            false => self.is_sending() || self.can_post() || !round.unposted.is_empty(),
        }
    }

    /// Whether an unreliable message has left, and has not been seen since.
    pub fn is_in_the_air(&self, to: &Process) -> bool {
        let is_missing = |it: &Operation| {
            it.errors == Some(0)
                && (it.kind.takes_receive() || !to.memory.holds(&it.remote, &it.payload))
        };
        !self.is_reliable() && self.since(self.round.passed).iter().any(is_missing)
    }

    pub fn post_receives(&mut self, to: &mut Process) {
        let (round, End { vi, shape, .. }) = (&mut self.round, &self.receiver);
        while round.receives.len() < shape.receive_depth
            && let Some(buffer) = round.unposted.pop_front()
        {
            let descriptor = Long::receive(&to.segments(&buffer));
            // SAFETY: the memory outlives the card's use of it, and only `Memory` touches it.
            let slot = to.post(descriptor, |it, handle| unsafe {
                vi.post_receive(it, handle)
            });
            round.receives.push_back((slot, buffer));
        }
    }

    /// A message needs a receive to be waiting, unless it can wait itself or may be lost.
    fn can_post(&self) -> bool {
        let (round, shape) = (&self.round, self.receiver.shape);
        let has_credit =
            shape.flow_control || shape.has_pool || round.awaited < round.receives.len();
        let next = round.operations.get(round.posted);
        round.posted - round.completed < self.sender.shape.send_depth
            && next.is_some_and(|next| has_credit || !next.kind.takes_receive())
    }

    pub fn post_sends(&mut self, from: &mut Process, to: &Process) {
        while self.can_post() {
            let is_reliable = self.is_reliable();
            let (round, vi) = (&mut self.round, &self.sender.vi);
            let next = &mut round.operations[round.posted];
            let is_used = |piece: &&Piece| !piece.is_empty();
            let needs_target = is_reliable && !next.kind.is_send();
            next.is_doomed = from.is_revoked(next.local.iter().filter(is_used))
                || needs_target && to.is_revoked(next.remote.iter().filter(is_used));
            // SAFETY: as in `post_receives`.
            next.slot = from.post(next.descriptor(from, to), |it, handle| unsafe {
                match next.atomic {
                    Some(atomic) => vi.post_atomic(it, handle, atomic),
                    None => vi.post_send(it, handle),
                }
            });
            round.awaited += usize::from(next.kind.takes_receive());
            round.posted += 1;
        }
    }

    /// The sender has been disconnected, so its card may write nothing more for this stream.
    pub fn freeze_sender(&self, from: &mut Process) {
        let unfinished = self.since(self.round.completed).iter();
        (unfinished.flat_map(|it| &it.local)).for_each(|piece| from.memory.freeze(piece));
    }

    /// Likewise the receiver.
    pub fn freeze_receiver(&self, to: &mut Process) {
        let writes = self.since(self.round.landed).iter();
        let ranges = writes.flat_map(|it| &it.remote).chain([&self.board]);
        let buffers = self.round.receives.iter().flat_map(|(_, buffer)| buffer);
        (ranges.chain(buffers)).for_each(|piece| to.memory.freeze(piece));
    }

    /// Whether a read has been spoilt of a descriptor that one of its messages could take.
    fn is_receive_struck(&self, to: &Process) -> bool {
        self.round.has_struck_receive
            || (self.round.receives.iter()).any(|(slot, _)| to.is_slot_struck(slot.start))
            || self.receiver.shape.has_pool && to.is_pooled_struck()
    }

    /// The operations that have been posted, from a cursor on.
    fn since(&self, cursor: usize) -> &[Operation] {
        &self.round.operations[cursor..self.round.posted]
    }
}

impl fmt::Display for Stream {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let (sender, receiver, round) = (&self.sender, &self.receiver, &self.round);
        write!(
            out,
            "{:?} of node{} to {:?} of node{} ({} posted, {} completed, {} passed; {:?})",
            sender.vi,
            sender.node,
            receiver.vi,
            receiver.node,
            round.posted,
            round.completed,
            round.passed,
            receiver.shape
        )
    }
}

//! One direction of one connection.

use std::collections::VecDeque;

use fastrand::Rng;
use vipl::Error;
use vipl::raw::{Atomic, Descriptor, control, status};

use super::node::{Arrival, BLANK_WORD, Node, wipe, word};
use crate::transfers::pair::{Buffer, GUARD, random_bytes};

/// The most messages under way.
pub const DEPTH: usize = 8;
pub const LONGEST: usize = 18_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Send,
    Write,
    WriteImmediate,
    Read,
    /// On the counter that all streams to a node share.
    FetchAdd(u64),
    /// On the stream's own word, which it moves on from this value.
    CompareSwap(u64),
}

impl Kind {
    /// [`Stream::post`] chooses the operands.
    pub const MIX: [Self; 9] = [
        Self::Send,
        Self::Send,
        Self::Send,
        Self::Write,
        Self::WriteImmediate,
        Self::Read,
        Self::FetchAdd(0),
        Self::FetchAdd(0),
        Self::CompareSwap(0),
    ];

    fn operation(self) -> u32 {
        match self {
            Self::Send => status::OP_SEND,
            Self::Write | Self::WriteImmediate => status::OP_RDMA_WRITE,
            Self::Read => status::OP_RDMA_READ,
            Self::FetchAdd(_) | Self::CompareSwap(_) => status::OP_ATOMIC,
        }
    }
}

struct Message {
    kind: Kind,
    data: Vec<u8>,
    /// That of an atomic is empty.
    source: Buffer,
    /// That of a Send is empty, and that of an atomic takes its result.
    target: Buffer,
    descriptor: *mut Descriptor,
}

pub struct Stream {
    link: usize,
    from: usize,
    /// All that the connection has carried. A message's index is its immediate data.
    messages: Vec<Message>,
    /// How many have been taken back, and how many of those succeeded.
    taken: usize,
    succeeded: usize,
    /// The messages that have yet to take a receive.
    due: VecDeque<usize>,
    /// The word for compare-and-swap, and what it will hold once all that is posted is done.
    lock: Buffer,
    predicted: u64,
    /// Both ends have been disconnected, so work may have failed.
    pub is_ending: bool,
}

impl Stream {
    pub fn new(link: usize, from: usize, nodes: &mut [Node; 2]) -> Self {
        Self {
            link,
            from,
            messages: Vec::new(),
            taken: 0,
            succeeded: 0,
            due: VecDeque::new(),
            lock: nodes[1 - from].take(8, 8),
            predicted: BLANK_WORD,
            is_ending: false,
        }
    }

    pub fn room(&self) -> usize {
        DEPTH - (self.messages.len() - self.taken)
    }

    pub fn is_quiet(&self) -> bool {
        self.room() == DEPTH && self.due.is_empty()
    }

    /// Whether a long message has begun to fill a buffer of the receiver's pool.
    pub fn is_in_mid_message(&self, nodes: &[Node; 2]) -> bool {
        let data = self.due.front().map(|number| &self.messages[*number].data);
        data.is_some_and(|data| {
            data.len() > LONGEST / 2 && nodes[1 - self.from].is_filling(&data[..8])
        })
    }

    pub fn post(&mut self, mut kind: Kind, nodes: &mut [Node; 2], random: &mut Rng) {
        let (near, far, number) = (self.from, 1 - self.from, self.messages.len());
        let longest = [16, 300, 5000, LONGEST][random.usize(..4)];
        let length = match kind.operation() {
            status::OP_ATOMIC => 0,
            _ => random.usize(..=longest),
        };
        let source = nodes[if kind == Kind::Read { far } else { near }].take(length, 1);
        let target = match kind {
            Kind::Send => nodes[far].take(0, 1),
            Kind::Write | Kind::WriteImmediate => nodes[far].take(length, 1),
            Kind::Read => nodes[near].take(length, 1),
            Kind::FetchAdd(_) | Kind::CompareSwap(_) => nodes[near].take(8, 8),
        };
        let data = random_bytes(random, length);
        source.write(0, &data);
        let [from, to] = [source, target].map(|it| it.segment(0, it.length));
        let (mut work, atomic) = match &mut kind {
            Kind::Send => (Descriptor::send(&[from]), None),
            Kind::Write | Kind::WriteImmediate => {
                (Descriptor::rdma_write(to.address, to.handle, &[from]), None)
            }
            Kind::Read => (
                Descriptor::rdma_read(from.address, from.handle, &[to]),
                None,
            ),
            Kind::FetchAdd(addend) => {
                *addend = random.u64(..);
                let Buffer {
                    address, handle, ..
                } = nodes[far].counter;
                let atomic = Atomic::FetchAdd(*addend);
                (Descriptor::atomic(address, handle, to), Some(atomic))
            }
            Kind::CompareSwap(former) => {
                *former = self.predicted;
                self.predicted += 1;
                let (compare, swap) = (*former, self.predicted);
                let work = Descriptor::atomic(self.lock.address, self.lock.handle, to);
                (work, Some(Atomic::CompareSwap { compare, swap }))
            }
        };
        if matches!(kind, Kind::Send | Kind::WriteImmediate) {
            work = work.with_immediate(number as u32);
            self.due.push_back(number);
        }
        work.control |= if random.u8(..6) == 0 {
            control::FENCE
        } else {
            0
        };
        let (descriptor, handle) = nodes[near].store(work);
        let vi = &nodes[near].vis[self.link];
        // SAFETY: descriptors and buffers are leaked.
        let outcome = unsafe {
            match atomic {
                Some(atomic) => vi.post_atomic(descriptor, handle, atomic),
                None => vi.post_send(descriptor, handle),
            }
        };
        outcome.unwrap();
        self.messages.push(Message {
            kind,
            data,
            source,
            target,
            descriptor,
        });
    }

    /// Takes back the sends that are done. None may fail while the connection lasts.
    pub fn reap(&mut self, nodes: &[Node; 2]) {
        while let Some(message) = self.messages.get(self.taken) {
            // SAFETY: it lies in leaked memory, and the card stands still while a task runs.
            let found = unsafe { message.descriptor.read_volatile() }.status;
            if found & status::DONE == 0 {
                return;
            }
            let name = self.name(self.taken);
            match nodes[self.from].vis[self.link].send_done() {
                Err(Error::Descriptor { .. }) if self.is_ending => {
                    let errors = [status::FLUSHED_ERROR, status::TRANSPORT_ERROR];
                    assert!(
                        errors.contains(&(found & status::ERROR_MASK)),
                        "{name}: {found:#x}"
                    );
                }
                outcome => {
                    assert_eq!(outcome, Ok(Some(message.descriptor)), "{name}");
                    assert_eq!(found, status::DONE | message.kind.operation(), "{name}");
                    assert_eq!(self.succeeded, self.taken, "{name} follows a failure");
                    assert!(message.kind != Kind::Read || message.is_placed(), "{name}");
                    self.succeeded += 1;
                }
            }
            self.taken += 1;
        }
    }

    /// Checks a receive against the oldest message that is due, and the Writes before that.
    pub fn arrive(&mut self, arrival: &Arrival) {
        let found = &arrival.descriptor;
        if self.is_ending && found.status & status::ERROR_MASK != 0 {
            return;
        }
        let number = self.due.pop_front().expect("a message is due");
        let (message, name) = (&self.messages[number], self.name(number));
        let operation = match message.kind {
            Kind::Send => status::OP_RECEIVE,
            _ => status::OP_REMOTE_RDMA_WRITE,
        };
        let bits = status::DONE | status::IMMEDIATE | operation;
        assert_eq!(
            (found.status, found.immediate, found.length),
            (bits, number as u32, message.data.len() as u32),
            "{name}"
        );
        let is_intact = message.kind != Kind::Send || arrival.bytes.starts_with(&message.data);
        assert!(is_intact, "{name} is not intact");
        let is_write = |it: &&Message| it.kind.operation() == status::OP_RDMA_WRITE;
        let mut writes = self.messages[..=number]
            .iter()
            .rev()
            .filter(is_write)
            .take(DEPTH);
        assert!(writes.all(Message::is_placed), "{name} has passed a Write");
    }

    /// Once the connection is over, checks what each message has left, and wipes that.
    pub fn settle(self, nodes: &mut [Node; 2]) {
        assert_eq!(self.taken, self.messages.len());
        if let Some(&lost) = self.due.front().filter(|due| **due < self.succeeded) {
            panic!("{} succeeded, and never arrived", self.name(lost));
        }
        let (ledger, mut least) = (&mut nodes[1 - self.from].ledger, BLANK_WORD);
        for (number, message) in self.messages.iter().enumerate() {
            let (name, has_succeeded) = (self.name(number), number < self.succeeded);
            let result =
                || Some(word(&message.target)).filter(|it| has_succeeded || *it != BLANK_WORD);
            match message.kind {
                Kind::Send => {}
                Kind::FetchAdd(addend) => match result() {
                    Some(former) => ledger.record(former, addend),
                    None => ledger.doubt(addend),
                },
                Kind::CompareSwap(former) => {
                    if let Some(found) = result() {
                        assert_eq!(found, former, "{name}");
                        least = former + 1;
                    }
                }
                _ if has_succeeded => assert!(message.is_placed(), "{name} is not intact"),
                _ => {
                    let found = message.target.read(0, message.data.len());
                    let mut pairs = found.iter().zip(&message.data);
                    assert!(
                        pairs.all(|(found, byte)| [*byte, GUARD].contains(found)),
                        "{name}"
                    );
                }
            }
            wipe(&message.source);
            wipe(&message.target);
        }
        assert!((least..=self.predicted).contains(&word(&self.lock)));
        wipe(&self.lock);
    }

    fn name(&self, number: usize) -> String {
        let (link, from, kind) = (self.link, self.from, self.messages[number].kind);
        format!("message {number} of link {link} from node {from}, a {kind:x?},")
    }
}

impl Message {
    fn is_placed(&self) -> bool {
        self.target.read(0, self.data.len()) == self.data
    }
}

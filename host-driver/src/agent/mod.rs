//! VIA's kernel agent, as a state machine with no threads or I/O of its own.
//!
//! It never dereferences a client's memory, and checks all that a client or the wire tells it.
//!
//! | Part | Modules |
//! |---|---|
//! | Starting | `config`, `class`, `start` |
//! | A client's calls, and its record | `serving`, `client`, `closing` |
//! | What clients make | `resources`, `vis`, `pools`, `changes`; from the allocators `numbers` and `space` |
//! | What they may ask | `reports`, `functions`, `names`, `loopback` |
//! | The card's command register | `commands`, `batch` |
//! | The network | `port` carries frames, `wire` decodes them, and `connections` and `ip` act on them |
//! | Virtual adapters | `manager` |
//! | Trying a card out, with no agent | `probe` |

mod batch;
mod changes;
mod class;
mod client;
mod closing;
mod commands;
mod config;
mod connections;
mod functions;
mod ip;
mod loopback;
mod manager;
mod names;
mod numbers;
mod pools;
mod port;
mod probe;
mod reports;
mod resources;
mod revival;
mod serving;
mod space;
mod start;
#[cfg(test)]
mod tests;
mod vis;
mod wire;

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use viaduct_abi::ViNumber;
use viaduct_abi::adapters::FunctionStatus;
use viaduct_abi::commands::reserved;
use viaduct_abi::doorbells::{doorbell, page_offset};
use viaduct_abi::queues::{CompletionEntry, kind};
use viaduct_abi::registers::{Capacity, PortControl};

use crate::memory::{CompletionRing, DmaBuffer, Overflow};
use crate::protocol::{
    Answer, Card, ConnectionId, MAX_REQUESTS_IN_FLIGHT, Message, PoolNumber, PoolSpec, Refusal,
    RegionSpec, Request, RequestId, RingSpec,
};
use crate::{Device, Page};
use batch::{Batch, Noted};
use client::Client;
use commands::{Command, CommandQueue};
use connections::Connections;
use manager::Manager;
use names::Names;
use numbers::{Handles, Numbers};
use port::Port;
use space::Space;

pub use crate::protocol::Usage;
pub use class::TrafficClass;
pub use config::{Config, PEER_TIMEOUT, Route, StartError};
pub use manager::ManageError;
pub use probe::Probe;

/// Owns one card, or one virtual adapter: hands out its resources, connects its VIs, and cleans up after its clients.
///
/// No method waits for more than a few register reads. The back end calls
/// - [`connect`](Self::connect), [`request`](Self::request) and [`disconnect`](Self::disconnect)
///   as clients come, speak and go;
/// - [`poll`](Self::poll) when page 0 interrupts or the device's time reaches
///   [`deadline`](Self::deadline). The agent arms that interrupt itself, and spare polls are harmless;
/// - `poll` and then [`probe_peers`](Self::probe_peers) when it reaches [`next_probe`](Self::next_probe);
/// - after any of these, [`take_message`](Self::take_message) until it gives `None`, and then
///   `deadline` and `next_probe` anew.
///
/// The card must be stopped or reset before its agent is dropped.
pub struct Agent<D: Device> {
    card: Card,
    /// As it was when the agent started.
    status: FunctionStatus,
    /// The most that its function can come to have.
    tables: Capacity,
    manager: Option<Box<Manager>>,
    names: Names,
    device: D,
    commands: CommandQueue<Then>,
    batch: Batch,
    /// The completion queue that brings faults and the answers to commands.
    events: CompletionRing,
    event_memory: DmaBuffer,
    port: Port,
    kept: ip::Kept,
    /// The port's settings at the start. Its traffic class is function 0's.
    port_control: PortControl,
    space: Space,
    /// What clients hold of it.
    reserved_bytes: u64,
    pages: Numbers,
    vis: Numbers,
    handles: Handles,
    cqs: Numbers,
    pools: Numbers,
    tags: Numbers,
    clients: BTreeMap<Page, Client>,
    connections: Connections,
    outbox: VecDeque<(Page, Message)>,
}

/// A request that waits for its reply.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Caller {
    page: Page,
    id: RequestId,
}

/// What a call gives at once.
type Outcome = Result<Option<Answer>, Refusal>;
/// The reply will follow.
const LATER: Outcome = Ok(None);
const DONE: Outcome = Ok(Some(Answer::Done));

/// What follows the card's answer to a command.
#[derive(Debug)]
enum Then {
    Nothing,
    PortStarted,
    PortStopped,
    Answer(Caller, Answer),
    RegionCleared(Caller, RegionSpec),
    /// The ring is the old one.
    CqMoved(Caller, RingSpec),
    PoolStopped(Caller, PoolNumber, PoolSpec),
    ReadCounters(Caller),
    ReadLinks(Caller),
    ReadFunction(Caller, u8),
    Manage,
    Report(Caller, ViNumber),
    ViStarted(ConnectionId),
    ViInspected(ConnectionId),
    ViAcknowledged(ConnectionId),
    /// With whether it has broken, so that all of its snapshot is kept.
    ViStopped(ConnectionId, bool),
    Reclaim(Page, Option<Caller>),
}

impl<D: Device> Agent<D> {
    /// The device, for the back end's own use.
    pub fn device(&mut self) -> &mut D {
        &mut self.device
    }

    /// Admits a client and gives it a doorbell page, if one is free.
    pub fn connect(&mut self) -> Option<Page> {
        let page = Page(self.pages.take()? as u8);
        self.clients.insert(page, Client::default());
        Some(page)
    }

    /// Takes a request from the client that has `page`.
    pub fn request(&mut self, page: Page, Request { id, call }: Request) {
        let caller = Caller { page, id };
        let Some(client) = self.clients.get_mut(&page) else {
            return;
        };
        client.unanswered += 1;
        let outcome = if client.closing > 0 {
            Err(Refusal::Invalid)
        } else if client.unanswered > MAX_REQUESTS_IN_FLIGHT {
            Err(Refusal::Exhausted)
        } else {
            self.serve(caller, call)
        };
        if let Some(result) = outcome.transpose() {
            self.reply(caller, result);
        }
        self.flush();
    }

    /// Says that a client's channel has closed. The agent stops its VIs, clears its regions, and
    /// only then unmaps its memory and frees its page. Until then the card may touch that memory.
    pub fn disconnect(&mut self, page: Page) {
        if let Some(client) = self.clients.get_mut(&page) {
            client.gone = true;
            self.outbox.retain(|(to, _)| *to != page);
            self.forget_changes_of(page);
            self.close(page, None);
            self.flush();
        }
    }

    /// Handles all that the card has reported, and all timers that are due. While it is
    /// busy, it may leave some of that for a later call, by the [`deadline`](Self::deadline).
    pub fn poll(&mut self) {
        let mut handled = self.batch.noted();
        loop {
            match self.events.take(&self.event_memory) {
                Ok(Some(entry)) => self.event(entry),
                Ok(None) => break,
                Err(Overflow(_)) => {
                    self.end_batch();
                    self.commands.overflowed(self.device.now());
                    self.port_failed();
                    self.fail_every_vi();
                    self.suspect_every_pool();
                }
            }
            handled += 1;
        }
        if self.batch_goes_on() {
            return self.arm();
        }
        self.end_batch();
        // A flood must not keep the agent from its timers and clients. It comes back for the rest.
        for _ in 0..port::DEPTH {
            let Some(frame) = self.port.receive() else {
                break;
            };
            self.frame_arrived(&frame);
            self.pass_on(frame);
            handled += 1;
        }
        self.run_timers();
        self.run_manager_timer();
        self.unmute();
        self.call_the_roll();
        self.flush();
        self.await_more(handled);
    }

    /// The device's time at which `poll` is next needed, interrupts aside.
    pub fn deadline(&self) -> Option<Duration> {
        let timers = (self.batch.deadline()).or_else(|| {
            let look = self.manager.as_ref().and_then(|manager| manager.deadline());
            self.connections.deadline().into_iter().chain(look).min()
        });
        timers.into_iter().chain(self.commands.deadline()).min()
    }

    /// The next message to deliver, and the page of the client that it is for.
    pub fn take_message(&mut self) -> Option<(Page, Message)> {
        self.outbox.pop_front()
    }

    fn event(&mut self, entry: CompletionEntry) {
        match entry.kind {
            kind::FAULT if entry.vi == reserved::RAW_VI => self.port_failed(),
            kind::FAULT => {
                self.end_batch();
                self.vi_failed(ViNumber(entry.vi), entry.detail as u8);
            }
            kind::POOL_LOW => self.pool_is_low(PoolNumber(entry.vi)),
            kind::COMMAND_DONE | kind::COMMAND_REFUSED => {
                if let Some((then, accepted)) = self.commands.answered(entry) {
                    self.follow(then, accepted);
                }
            }
            _ => {}
        }
    }

    /// An object that the card refused stays on its client's record until the client closes.
    fn follow(&mut self, then: Then, accepted: bool) {
        if !matches!(
            then,
            Then::Nothing | Then::ViStarted(_) | Then::ViStopped(..)
        ) {
            self.end_batch();
        }
        match then {
            Then::Nothing => {}
            Then::PortStarted => self.port_started(),
            Then::PortStopped => self.port_stopped(),
            Then::Answer(caller, answer) => {
                self.reply(caller, accepted.then_some(answer).ok_or(Refusal::Invalid));
            }
            Then::RegionCleared(caller, spec) => {
                self.client(caller.page).count_region(&spec, -1);
                self.reply(caller, Ok(Answer::Done));
            }
            Then::CqMoved(caller, old) => {
                self.client(caller.page).count_range(old.iova, -1);
                self.reply(caller, Ok(Answer::Done));
            }
            Then::PoolStopped(caller, pool, spec) => self.pool_stopped(caller, pool, &spec),
            Then::ReadCounters(caller) => self.read_counters(caller),
            Then::ReadLinks(caller) => self.read_links(caller),
            Then::ReadFunction(caller, first) => self.read_function(caller, first),
            Then::Manage => self.go_on_managing(),
            Then::Report(caller, vi) => self.send_report(caller, vi),
            Then::ViInspected(id) => self.vi_inspected(id),
            Then::ViAcknowledged(id) => self.vi_acknowledged(id),
            Then::ViStarted(id) => self.batch.note(Noted::Started(id, accepted)),
            Then::ViStopped(id, is_broken) => {
                let snapshot = match is_broken {
                    true => commands::snapshot(&mut self.device),
                    false => commands::snapshot_without_counts(&mut self.device),
                };
                self.batch.note(Noted::Stopped(id, snapshot));
            }
            Then::Reclaim(page, caller) => {
                self.reclaim(page);
                if let Some(caller) = caller {
                    self.reply(caller, Ok(Answer::Done));
                }
            }
        }
    }

    /// A client's record outlives all that refers to it, as the last command for it frees it.
    fn client(&mut self, page: Page) -> &mut Client {
        self.clients.get_mut(&page).expect("the page has a client")
    }

    fn submit(&mut self, command: Command, then: Then) {
        self.commands.submit(command, then);
    }

    /// Hands the card what has been queued for it. Until then its snapshot stays as it is.
    fn flush(&mut self) {
        self.pace();
        self.commands.flush(&mut self.device);
        self.port.flush(&mut self.device);
    }

    fn reply(&mut self, caller: Caller, result: Result<Answer, Refusal>) {
        self.tell(caller.page, Message::Reply(caller.id, result));
    }

    fn tell(&mut self, page: Page, message: Message) {
        if let Some(client) = self.clients.get_mut(&page).filter(|client| !client.gone) {
            client.unanswered -= usize::from(matches!(message, Message::Reply(..)));
            self.outbox.push_back((page, message));
        }
    }

    fn arm(&mut self) {
        let offset = page_offset(reserved::AGENT_PAGE) + doorbell::ARM;
        self.device.write(offset, 0);
    }
}

//! Sending a message until it is answered: when its turn comes, and again when its time is up.
//!
//! ```text
//! Queued ──turn──> Flying ──MRA, or no prompt answer──> Resting ──time──> Queued
//! ```
//!
//! No time counts while a message is queued, and no silent peer holds a turn for a millisecond.

use std::time::Duration;

use super::pacer::Ticket;
use super::{Connection, Connections, Manner, State};
use crate::Device;
use crate::agent::Agent;
use crate::agent::wire::cm::{self, reason};
use crate::protocol::{ConnectionId, Refusal};

/// The wait for an answer doubles from 262 µs to 268 ms, so a silent peer is given up after 1.9 s.
pub(super) const FIRST_WAIT: Duration = Duration::from_nanos(4096 << 6);
const LONGEST_WAIT: Duration = Duration::from_nanos(4096 << cm::LOG_LONGEST_WAIT);
/// A wait is this much longer for each message that the same host has to answer first.
const ALLOWANCE: Duration = Duration::from_micros(32);
/// The repeats of a message, and the time that they take unless they have to queue.
const PATIENCE: (u8, Duration) = (cm::RETRIES, Duration::from_millis(1900));
/// The same for the DREQ of a VI that runs on until it is answered.
const LINGERING: (u8, Duration) = (4, Duration::from_millis(8));
/// A foreign peer's wait doubles from [`LONGEST_WAIT`] to this, which is Linux's own: 4.3 s.
const LONGEST_FOREIGN_WAIT: Duration = Duration::from_nanos(4096 << 20);
const FOREIGN_PATIENCE: (u8, Duration) = (cm::RETRIES, Duration::from_secs(56));
/// From this repeat of an unanswered REQ on, ARP is asked again too.
const DOUBTFUL_RETRIES: u8 = 3;
/// The turns of each lane. All their answers together fill under half of the raw receive queue.
const TURNS: usize = 32;
/// Each answer to a request costs a command, so requests get fewer turns while commands queue.
const FEWEST_TURNS: usize = 4;

/// Each lane has its own turns. So two agents cannot wait for each other's, and silent hosts do not
/// go on taking them from new requests.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Lane {
    Replies,
    Requests,
    Repeats,
}

pub(super) const LANES: usize = 3;

/// A message that is sent again until it is answered.
#[derive(Debug)]
pub(super) struct Repeat {
    /// `None` for a direct connection, which waits only for ARP.
    pub message: Option<cm::Message>,
    /// The repeats since the peer last asked for patience.
    pub retries: u8,
    /// Whether it ever has.
    pub heard: bool,
    place: Option<Place>,
    wait: Duration,
    first_sent: Option<Duration>,
}

#[derive(Clone, Copy, Debug)]
enum Place {
    Queued(Lane, Ticket),
    /// It holds a turn until `until`, and is repeated at `due`.
    Flying {
        lane: Lane,
        until: Duration,
        due: Duration,
    },
    Resting(Duration),
}

impl Repeat {
    fn new(message: Option<cm::Message>, wait: Duration) -> Self {
        Self {
            message,
            retries: 0,
            heard: false,
            place: None,
            wait,
            first_sent: None,
        }
    }

    /// Whether its first copy is yet to be sent, or yet to be answered.
    pub fn is_fresh(&self) -> bool {
        self.retries == 0 && !self.heard
    }

    fn is_spent(&self, (retries, time): (u8, Duration), now: Duration) -> bool {
        let is_late = self.first_sent.is_some_and(|first| first + time <= now);
        self.retries >= retries || is_late && self.retries > 0 && !self.heard
    }
}

impl Connection {
    /// Whether a foreign CM is to answer. A direct connection waits only for ARP.
    fn answers_slowly(&self) -> bool {
        self.is_foreign() && self.manner != Manner::Direct
    }
}

impl<D: Device> Agent<D> {
    /// Sends the messages whose turn has come.
    pub(super) fn give_turns(&mut self) {
        let for_requests = TURNS
            .saturating_sub(self.commands.backlog())
            .max(FEWEST_TURNS);
        let lanes = [
            (Lane::Replies, TURNS),
            (Lane::Requests, for_requests),
            (Lane::Repeats, TURNS),
        ];
        let mut time = None;
        for (lane, turns) in lanes {
            while let Some((id, ahead)) = self.connections.pacers[lane as usize].next(turns) {
                // On a real card the time is a register, which is slow to read.
                let now = *time.get_or_insert_with(|| self.device.now());
                let (repeat, start) = (self.connections.repeat(id), now + ALLOWANCE * ahead);
                let (until, due) = (start + FIRST_WAIT, start + repeat.wait);
                repeat.place = Some(Place::Flying { lane, until, due });
                repeat.first_sent.get_or_insert(now);
                self.connections.timers.insert((until, id));
                self.take_turn(id, now);
            }
        }
    }

    fn take_turn(&mut self, id: ConnectionId, now: Duration) {
        let is_doubtful = self.connections.repeat(id).retries >= DOUBTFUL_RETRIES;
        let host = self.connections.get(id).host;
        let known = self.connections.neighbours.find(host);
        let connection = self.connections.get(id);
        connection.mac = connection.mac.or(known);
        match (&connection.state, connection.mac, connection.manner) {
            (&State::Requesting(caller), Some(_), Manner::Direct) => self.start_vi(id, caller),
            (_, None, _) => self.resolve(id, now),
            (State::Requesting(_), ..) if is_doubtful => {
                self.resolve(id, now);
                self.transmit(id);
            }
            _ => self.transmit(id),
        }
    }

    /// Takes an MRA. If `for_long`, the peer will speak when it is ready, and repeats only check
    /// that it still lives.
    pub(super) fn be_patient(&mut self, id: ConnectionId, for_long: bool) {
        let repeat = self.connections.repeat(id);
        let Some(Place::Flying { mut due, .. } | Place::Resting(mut due)) = repeat.place else {
            // A message that waits for its first turn has not been answered.
            repeat.heard |= std::mem::take(&mut repeat.retries) > 0;
            return;
        };
        (repeat.retries, repeat.heard) = (0, true);
        if for_long {
            repeat.wait = LONGEST_WAIT;
            due = self.device.now() + LONGEST_WAIT;
        }
        self.connections.rest(id, due);
    }

    pub(in crate::agent) fn run_timers(&mut self) {
        if self.connections.timers.is_empty() {
            return;
        }
        let now = self.device.now();
        while let Some(&(time, id)) = self.connections.timers.first()
            && time <= now
        {
            let connection = self.connections.get(id);
            let (limits, longest) = match connection.state {
                State::Ending(_) => (LINGERING, LONGEST_WAIT),
                _ if connection.answers_slowly() => (FOREIGN_PATIENCE, LONGEST_FOREIGN_WAIT),
                _ => (PATIENCE, LONGEST_WAIT),
            };
            let repeat = self.connections.repeat(id);
            match repeat.place {
                Some(Place::Flying { due, .. }) if due > now => self.connections.rest(id, due),
                _ if repeat.is_spent(limits, now) => self.unanswered(id),
                _ => {
                    repeat.retries += 1;
                    repeat.wait = longest.min(repeat.wait * 2);
                    self.connections.enqueue(id, Lane::Repeats);
                    self.connections.await_prompt(id);
                }
            }
        }
    }

    fn unanswered(&mut self, id: ConnectionId) {
        let host = self.connections.get(id).host;
        self.connections.neighbours.forget(host);
        match self.connections.get(id).state {
            State::Ending(_) => self.hear_out(id, None),
            State::Closing => self.forget(id, reason::STALE),
            _ => self.abort(id, Refusal::Unreachable, reason::TIMEOUT),
        }
    }
}

impl Connections {
    pub(super) fn send_until_answered(&mut self, id: ConnectionId, message: Option<cm::Message>) {
        self.stop_repeating(id);
        let connection = self.get(id);
        let wait = match connection.answers_slowly() {
            true => LONGEST_WAIT,
            false => FIRST_WAIT,
        };
        connection.repeat = Some(Repeat::new(message, wait));
        match connection.state {
            State::Replying(_) => self.enqueue(id, Lane::Replies),
            _ => self.enqueue(id, Lane::Requests),
        }
    }

    /// Begins again with the message that is being repeated, as if it had never been sent.
    pub(super) fn send_anew(&mut self, id: ConnectionId) {
        let repeat = self.repeat(id);
        if repeat.first_sent.is_some() {
            let message = repeat.message.take();
            self.send_until_answered(id, message);
        }
    }

    /// Puts the next turn off until `due`.
    pub(super) fn rest(&mut self, id: ConnectionId, due: Duration) {
        self.vacate(id);
        self.repeat(id).place = Some(Place::Resting(due));
        self.timers.insert((due, id));
    }

    pub(super) fn stop_repeating(&mut self, id: ConnectionId) {
        let connection = self.get(id);
        if connection.repeat.is_some() {
            let host = connection.host;
            self.vacate(id);
            self.get(id).repeat = None;
            self.neighbours.call_off(host, id);
        }
    }

    pub(super) fn repeat(&mut self, id: ConnectionId) -> &mut Repeat {
        let repeat = self.get(id).repeat.as_mut();
        repeat.expect("the connection repeats a message")
    }

    fn enqueue(&mut self, id: ConnectionId, lane: Lane) {
        self.vacate(id);
        let host = self.get(id).host;
        let ticket = self.pacers[lane as usize].enqueue(host, id);
        self.repeat(id).place = Some(Place::Queued(lane, ticket));
    }

    fn vacate(&mut self, id: ConnectionId) {
        let host = self.get(id).host;
        match self.repeat(id).place.take() {
            Some(Place::Queued(lane, ticket)) => self.pacers[lane as usize].withdraw(host, ticket),
            Some(Place::Flying { lane, until, .. }) => {
                self.pacers[lane as usize].release(host);
                self.timers.remove(&(until, id));
            }
            Some(Place::Resting(due)) => _ = self.timers.remove(&(due, id)),
            None => {}
        }
    }
}

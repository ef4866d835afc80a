//! Stopping the VI of a connection, without flushing a send that the peer has received.
//!
//! A DREQ or DREP says how far its sender has received, and that counts as an ACK. A stopped VI
//! takes no ACK, so a VI with unfinished sends runs on until it has that word.
//!
//! ```text
//! own client leaves:  Inspecting ──> Lingering ──DREP──┐
//!                         │ nothing unfinished         v
//! peer's DREQ:            │                      Acknowledging
//! anything else:          └─────────> Stopping <───────┘
//! ```
//!
//! What this end begins waits for its turn first. So thousands of VIs that stop at once do not
//! queue commands ahead of those that a peer waits for.

use viaduct_abi::Psn;
use viaduct_abi::commands::ViSnapshot;

use super::history::AHEAD;
use super::{Connection, Manner, State};
use crate::Device;
use crate::agent::client::Wreck;
use crate::agent::commands::{self, Command};
use crate::agent::wire::cm::{self, Body, reason};
use crate::agent::wire::via::Receipt;
use crate::agent::{Agent, Caller, Then};
use crate::protocol::{Cause, ConnectionId, Message, Refusal, Snapshot};

/// A VI that is resending has a record of only some of its packets, and an ACK covers no others.
/// So the peer's word is given again, up to this often, while packets before it are left.
const ACKNOWLEDGEMENTS: u8 = 16;
/// A VI has its turn to stop once fewer such commands than this are unanswered.
const STOP_COMMANDS: usize = 16;

/// What is to happen once the VI has stopped.
#[derive(Debug, Default)]
pub(super) struct Ending {
    pub step: Step,
    pub farewell: Farewell,
    /// Why the VI enters the Error state, if it does. Whether it does is fixed from the start.
    pub cause: Option<Cause>,
    /// Replies to the client.
    pub news: Vec<Message>,
    /// The caller of a peer-to-peer request that is to be made again.
    pub retry: Option<Caller>,
    /// The client has said that no send is unfinished, so the peer's word can complete none.
    pub drained: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Step {
    /// The VI runs until its turn comes. If this is true, `Inspecting` follows.
    Waiting(bool),
    /// The card is asked whether any send is unfinished.
    Inspecting,
    /// The DREQ is being repeated, for a few times only.
    Lingering,
    /// The card is being told this, and has been so many times before.
    Acknowledging(Receipt, u8),
    #[default]
    Stopping,
}

/// What the peer is told.
#[derive(Debug, Default)]
pub(super) enum Farewell {
    #[default]
    Nothing,
    /// A REJ, once.
    Reject(Box<cm::Message>),
    /// A DREQ, until it is answered.
    Request,
    /// The DREP to a DREQ with this transaction ID.
    Answer(u64),
}

impl Ending {
    pub fn of(farewell: Farewell) -> Self {
        Self {
            farewell,
            ..Self::default()
        }
    }

    pub fn drained() -> Self {
        Self {
            drained: true,
            ..Self::of(Farewell::Request)
        }
    }

    pub fn broken(cause: Cause, farewell: Farewell) -> Self {
        Self {
            cause: Some(cause),
            ..Self::of(farewell)
        }
    }

    /// Ends the request that was to be made again, if there is one.
    pub fn withdraw(&mut self, refusal: Refusal) {
        let reply = |caller: Caller| Message::Reply(caller.id, Err(refusal));
        self.news.extend(self.retry.take().map(reply));
    }
}

impl Connection {
    fn write_receipt(&mut self, found: &ViSnapshot) {
        self.receipt = self.is_reliable().then_some(Receipt {
            psn: Psn::new(found.receive_psn),
            denial: self.denial.filter(|_| !found.receiving),
        });
    }
}

impl<D: Device> Agent<D> {
    /// Stops a running VI, after telling it what the peer has had.
    pub(super) fn end(&mut self, id: ConnectionId, ending: Ending, receipt: Option<Receipt>) {
        self.connections.get(id).state = State::Ending(ending);
        self.settle(id, receipt);
    }

    /// Stops a running VI when its turn comes. If `gently`, the peer is first asked what it has
    /// received, should that matter.
    pub(super) fn end_in_turn(&mut self, id: ConnectionId, ending: Ending, gently: bool) {
        let connection = self.connections.get(id);
        let gives_receipts = connection.manner != Manner::Direct && !connection.is_foreign();
        let asks = gently && connection.is_reliable() && gives_receipts;
        connection.state = State::Ending(ending);
        self.take_step(id, Step::Waiting(asks));
        self.stop_those_that_wait();
    }

    pub(super) fn stop_those_that_wait(&mut self) {
        while self.connections.stop_commands < STOP_COMMANDS
            && let Some(id) = self.connections.leaving.pop_front()
        {
            match self.step(id) {
                Some(Step::Waiting(true)) => self.take_step(id, Step::Inspecting),
                Some(Step::Waiting(false)) => self.take_step(id, Step::Stopping),
                _ => {}
            }
        }
    }

    /// Takes the peer's last word, or gives up waiting for it.
    pub(super) fn hear_out(&mut self, id: ConnectionId, receipt: Option<Receipt>) {
        if let Some(Step::Waiting(_) | Step::Inspecting | Step::Lingering) = self.step(id) {
            self.settle(id, receipt);
        }
    }

    /// Has the VI stopped without waiting for its peer.
    pub(super) fn hurry(&mut self, id: ConnectionId) {
        match self.step(id) {
            None | Some(Step::Stopping) => {}
            Some(Step::Waiting(_) | Step::Lingering) => self.take_step(id, Step::Waiting(false)),
            Some(_) => self.take_step(id, Step::Stopping),
        }
    }

    fn settle(&mut self, id: ConnectionId, receipt: Option<Receipt>) {
        let connection = self.connections.get(id);
        let drained = matches!(&connection.state, State::Ending(ending) if ending.drained);
        match receipt.filter(|_| connection.is_reliable() && !drained) {
            Some(receipt) => self.take_step(id, Step::Acknowledging(receipt, 0)),
            None => self.take_step(id, Step::Stopping),
        }
    }

    fn step(&self, id: ConnectionId) -> Option<Step> {
        match &self.connections.all.get(&id)?.state {
            State::Ending(ending) => Some(ending.step),
            _ => None,
        }
    }

    fn take_step(&mut self, id: ConnectionId, step: Step) {
        self.connections.stop_repeating(id);
        let connection = self.connections.get(id);
        let vi = connection.vi().expect("the connection has a VI").0;
        let mut is_broken = false;
        if let State::Ending(ending) = &mut connection.state {
            (ending.step, is_broken) = (step, ending.cause.is_some());
        }
        let (command, then) = match step {
            Step::Waiting(_) => return self.connections.leaving.push_back(id),
            Step::Lingering => return self.request_disconnect(id),
            Step::Inspecting => (Command::InspectVi(vi), Then::ViInspected(id)),
            Step::Acknowledging(Receipt { psn, .. }, _) => {
                (Command::AcknowledgeVi(vi, psn), Then::ViAcknowledged(id))
            }
            Step::Stopping => (Command::StopVi(vi), Then::ViStopped(id, is_broken)),
        };
        self.connections.stop_commands += 1;
        self.submit(command, then);
    }

    pub(in crate::agent) fn vi_inspected(&mut self, id: ConnectionId) {
        self.connections.stop_commands -= 1;
        if self.step(id) != Some(Step::Inspecting) {
            return;
        }
        let found = commands::snapshot(&mut self.device).decode();
        self.connections.get(id).write_receipt(&found);
        match found.sending && found.posted != found.completed {
            true => self.take_step(id, Step::Lingering),
            false => self.take_step(id, Step::Stopping),
        }
    }

    pub(in crate::agent) fn vi_acknowledged(&mut self, id: ConnectionId) {
        self.connections.stop_commands -= 1;
        let Some(Step::Acknowledging(receipt, times)) = self.step(id) else {
            return;
        };
        let found = commands::snapshot(&mut self.device).decode();
        let left = Psn::new(receipt.psn.get().wrapping_sub(found.unacknowledged_psn));
        let covered = !(1..AHEAD).contains(&left.get());
        if found.sending && !covered && times + 1 < ACKNOWLEDGEMENTS {
            return self.take_step(id, Step::Acknowledging(receipt, times + 1));
        }
        if let Some(denial) = receipt.denial.filter(|_| found.sending && covered)
            && let State::Ending(ending) = &mut self.connections.get(id).state
            && ending.cause == Some(Cause::PeerLeft)
        {
            ending.cause = Some(Cause::Denied(denial));
        }
        self.take_step(id, Step::Stopping);
    }

    pub(in crate::agent) fn vi_stopped(&mut self, id: ConnectionId, snapshot: Snapshot) {
        self.connections.stop_commands -= 1;
        let found = snapshot.decode();
        let connection = self.connections.get(id);
        let State::Ending(ending) = std::mem::replace(&mut connection.state, State::Closing) else {
            unreachable!("only the card's answer ends the Ending state");
        };
        connection.write_receipt(&found);
        let vi = connection.vi().expect("the connection has a VI");
        let (page, host, errand) = (connection.page, connection.host, connection.errand.take());
        let peer_vi = connection.peer.map(|peer| peer.qpn);
        self.connections.history.stopped(vi, host, &found);
        self.detach(id);
        if let Some(cause) = ending.cause {
            // A reply among the news is to a call that makes the VI idle.
            if ending.news.is_empty()
                && let Some(record) = self.client(page).vis.get_mut(&vi)
            {
                record.wreck = Some(Box::new(Wreck {
                    cause,
                    host,
                    peer_vi,
                    snapshot,
                }));
            }
            self.tell(page, Message::Broken(vi, cause));
        }
        for message in ending.news {
            self.tell(page, message);
        }
        self.say_farewell(id, ending.farewell);
        if let Some((caller, errand)) = ending.retry.zip(errand) {
            self.request_again(caller, errand);
        }
    }

    /// Tells the peer of a connection whose VI is not running. Only a DREQ keeps it on record.
    pub(super) fn say_farewell(&mut self, id: ConnectionId, farewell: Farewell) {
        match farewell {
            _ if self.connections.get(id).manner == Manner::Direct => {}
            Farewell::Nothing => {}
            Farewell::Reject(message) => self.send_rejection(id, *message),
            Farewell::Request => return self.request_disconnect(id),
            Farewell::Answer(transaction) => {
                let connection = self.connections.get(id);
                connection.transaction = transaction;
                let receipt = connection.receipt;
                self.send(id, Body::Disconnected { receipt });
            }
        }
        self.forget(id, reason::STALE);
    }

    fn request_disconnect(&mut self, id: ConnectionId) {
        let transaction = self.connections.random.u64(..);
        let connection = self.connections.get(id);
        connection.transaction = transaction;
        let qpn = connection.peer.expect("the peer has spoken").qpn;
        let receipt = connection.receipt;
        let request = connection.message(id, Body::Disconnect { qpn, receipt });
        self.connections.send_until_answered(id, Some(request));
    }
}

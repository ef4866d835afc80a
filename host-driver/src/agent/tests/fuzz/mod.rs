//! The fuzzers of the agent. `docs/fuzzing.md` describes them.

mod calls;
mod connections;
mod requests;

use std::collections::BTreeMap;

use viaduct_abi::commands::{ViSetup, reserved};
use viaduct_fuzz::{Rng, Tally, variant};

use super::*;

/// Two agents, with a connection that stands by while others are fuzzed.
struct Bench<'a> {
    rig: Rig,
    tally: &'a Tally,
    bystanders: [User; 2],
    /// What the cards have been told of that connection's VIs.
    setups: [(u16, ViSetup); 2],
    /// The replies that are due, by client and request.
    due: BTreeMap<(User, RequestId), usize>,
}

impl<'a> Bench<'a> {
    fn new(rig: Rig, tally: &'a Tally) -> Self {
        let mut pair = Pair::on(rig, 1);
        pair.connect();
        pair.rig.inbox.clear();
        Self {
            setups: [0, 1].map(|end| (pair.vis[end].0, pair.setup(end))),
            bystanders: pair.users,
            rig: pair.rig,
            tally,
            due: BTreeMap::new(),
        }
    }

    fn ask(&mut self, user: User, id: RequestId, call: Call) {
        *self.due.entry((user, id)).or_default() += 1;
        self.rig.agents[user.0].request(user.1, Request { id, call });
    }

    /// Takes what the agents have told their clients, and checks what holds for any message.
    fn news(&mut self) -> Vec<(User, Message)> {
        let news = std::mem::take(&mut self.rig.inbox);
        for (user, message) in &news {
            assert!(!self.bystanders.contains(user), "it is told {message:?}");
            assert!(postcard::to_stdvec(message).unwrap().len() <= MAX_MESSAGE_BYTES);
            if let Message::Reply(id, _) = message {
                let due = self.due.get_mut(&(*user, *id)).filter(|due| **due > 0);
                *due.expect("a request has one reply") -= 1;
            }
            self.tally.count(match message {
                Message::Reply(_, Ok(answer)) => format!("answered {}", variant(answer)),
                Message::Reply(_, Err(refusal)) => format!("refused {refusal:?}"),
                other => format!("told {}", variant(other)),
            });
        }
        for (node, (vi, setup)) in self.setups.iter().enumerate() {
            assert_eq!(self.rig.card(node).running.get(vi), Some(setup));
        }
        news
    }

    /// The VIs that a node's card runs for the fuzzed clients.
    fn running(&mut self, node: usize) -> Vec<ViSetup> {
        let others = [reserved::RAW_VI, self.setups[node].0];
        let running = self.rig.card(node).running.iter();
        let fuzzed = running.filter(|(vi, _)| !others.contains(vi));
        fuzzed.map(|(_, setup)| *setup).collect()
    }

    /// Has `users` close and go. The agents must then be as they were, and connect new clients.
    fn finish(mut self, users: &[User], before: [Usage; 2]) {
        for user in users {
            self.ask(*user, RequestId(1 << 40), Call::Close);
        }
        self.rig.settle();
        self.await_until(|bench| bench.due.values().all(|due| *due == 0));
        for (node, page) in users {
            self.rig.agents[*node].disconnect(*page);
        }
        self.rig.settle();
        self.await_until(|bench| bench.usage() == before);
        assert!((0..2).all(|node| self.running(node).is_empty()));

        let mut pair = Pair::on(self.rig, 1);
        let listening = pair.rig.begin(pair.users[1], listen());
        // A forged refusal can name a request that is yet to be made, which is then taken as stale.
        let request = (0..100).find_map(|_| {
            let request = pair.request();
            let is_over = |rig: &Rig| rig.reply(listening).or(rig.reply(request)).is_some();
            while !is_over(&pair.rig) && pair.rig.advance() {}
            pair.rig.reply(listening).map(|_| request)
        });
        let Some(Ok(Answer::Incoming { connection, .. })) = pair.rig.reply(listening) else {
            panic!("no request gets through any more");
        };
        let accept = pair.accept(connection);
        assert_eq!(pair.rig.finish(accept), Ok(Answer::Done));
        assert!(pair.rig.finish(request.unwrap()).is_ok());
        pair.assert_connected();
    }

    fn usage(&self) -> [Usage; 2] {
        self.rig.agents.each_ref().map(Agent::usage)
    }

    fn await_until(&mut self, holds: impl Fn(&Self) -> bool) {
        for _ in 0..20_000 {
            self.news();
            if holds(self) || !self.rig.advance() {
                break;
            }
        }
        self.due.retain(|_, due| *due > 0);
        let (due, usage) = (&self.due, self.usage());
        assert!(holds(self), "what is left: {due:?} and {usage:?}");
    }
}

fn any_bytes(random: &mut Rng, most: usize) -> Vec<u8> {
    Vec::from_iter((0..random.usize(..=most)).map(|_| random.u8(..)))
}

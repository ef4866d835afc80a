//! Two agents with thousands of VIs each, on cards that take time over their commands.

use std::collections::BTreeMap;
use std::time::Duration;

use super::super::wire::arp::Arp;
use super::super::wire::cm::{NO_DATA, Refused, reason};
use super::super::wire::{Station, cm_frame};
use super::*;

/// In this time a card answers one command.
const TICK: Duration = Duration::from_micros(8);

pub struct Crowd {
    pub rig: Rig,
    pub users: [User; 2],
    pub vis: [Vec<ViNumber>; 2],
    /// Each reply, and when it came.
    pub replies: BTreeMap<RequestId, (Result<Answer, Refusal>, Duration)>,
    /// Which other hosts answer ARP. They refuse every request.
    pub lives: fn(Ipv4Addr) -> bool,
    /// The most frames that either card has sent in one tick.
    pub burst: usize,
}

impl Crowd {
    pub fn new(count: u32) -> Self {
        let mut rig = Rig::new();
        rig.agents = [0, 1].map(|node| Agent::new(MockCard::large(), config(node)).unwrap());
        let users = [0, 1].map(|node| rig.user(node));
        let vis = users.map(|user| {
            let (tag, _) = rig.tag_and_space(user);
            let Ok(Answer::Reserved(iova)) = rig.call(user, Call::Reserve(1 << 26)) else {
                panic!("no space");
            };
            let (member, slabs) = (
                vi_spec(tag, Iova(0)),
                vec![Slab {
                    iova,
                    members: count,
                }],
            );
            rig.vis(
                user,
                BundleSpec {
                    member,
                    stride: 2048,
                    slabs,
                },
            )
        });
        rig.inbox.clear();
        Self {
            rig,
            users,
            vis,
            replies: BTreeMap::new(),
            lives: |_| false,
            burst: 0,
        }
    }

    pub fn now(&mut self) -> Duration {
        self.rig.card(0).now
    }

    /// Makes a call for each VI of a node, all at once.
    pub fn each(&mut self, node: usize, call: impl Fn(usize, ViNumber) -> Call) -> Vec<RequestId> {
        let vis = self.vis[node].iter().enumerate();
        vis.map(|(index, vi)| self.rig.send(self.users[node], call(index, *vi)))
            .collect()
    }

    /// Seeks the other node's VI of the same index.
    pub fn seek(&mut self, node: usize) -> Vec<RequestId> {
        self.each(node, |index, vi| {
            let name = index.to_le_bytes();
            peer(vi, &name, 1 - node, &name)
        })
    }

    /// Lets one tick pass, or the time to the next deadline. Returns whether anything is left to do.
    pub fn step(&mut self) -> bool {
        let (now, mut busy) = (self.now(), false);
        for node in 0..2 {
            self.rig.agents[node].poll();
            while let Some((page, message)) = self.rig.agents[node].take_message() {
                match message {
                    Message::Reply(id, result) => _ = self.replies.insert(id, (result, now)),
                    other => self.rig.inbox.push(((node, page), other)),
                }
            }
        }
        for node in 0..2 {
            let frames = Vec::from_iter(std::iter::from_fn(|| self.rig.card(node).transmit()));
            self.burst = self.burst.max(frames.len());
            for frame in &frames {
                self.rig.carry(frame);
                self.answer_for_others(node, frame);
            }
            busy |= self.rig.card(node).answer() || !frames.is_empty();
        }
        let deadline = self.rig.agents.iter().filter_map(Agent::deadline).min();
        let next = deadline
            .filter(|_| !busy)
            .unwrap_or_default()
            .max(now + TICK);
        (0..2).for_each(|node| self.rig.card(node).now = next);
        busy || deadline.is_some()
    }

    fn answer_for_others(&mut self, node: usize, frame: &[u8]) {
        // The target of an ARP request, or the destination of an IP packet.
        let offset = if frame.len() == 60 { 38 } else { 30 };
        let ip = Ipv4Addr::from(*frame[offset..].first_chunk().unwrap());
        let own = Station {
            mac: 0x0600_0000_0000 | u64::from(ip.to_bits()),
            ip,
        };
        let answer = match (self.lives)(ip).then(|| Frame::parse(frame, ip)).flatten() {
            Some(Frame::Arp(arp)) => Arp::reply(own, arp.sender).frame(),
            Some(Frame::Cm(from, message)) => {
                let refusal = Body::Reject(Refused::Request, reason::NO_LISTENER, NO_DATA);
                cm_frame(own, from, &message.answer(refusal))
            }
            _ => return,
        };
        self.rig.card(node).deliver(&answer);
    }

    /// Runs until these calls have had this reply, and gives the time of the last.
    pub fn finish(
        &mut self,
        calls: &[RequestId],
        expected: impl Fn(&Result<Answer, Refusal>) -> bool,
    ) -> Duration {
        let mut last = Duration::ZERO;
        for call in calls {
            while !self.replies.contains_key(call) {
                assert!(
                    self.now() < Duration::from_secs(60),
                    "{call:?} has no reply"
                );
                self.step();
            }
            let (reply, time) = &self.replies[call];
            assert!(expected(reply), "{call:?}: {reply:?}");
            last = last.max(*time);
        }
        last
    }

    /// Connects all VIs, and checks that each has the right partner.
    pub fn connect(&mut self) -> Duration {
        let calls = [0, 1].map(|node| self.seek(node)).concat();
        let time = self.finish(&calls, Result::is_ok);
        for (near, far) in self.vis[0].iter().zip(&self.vis[1]) {
            let (own, other) = (
                self.rig.card(0).running[&near.0],
                self.rig.card(1).running[&far.0],
            );
            assert_eq!(
                (own.peer_qpn, own.send_psn),
                (far.0.into(), other.receive_psn)
            );
        }
        time
    }

    /// Runs until all is quiet, and checks that no connection is left and no frame was dropped.
    pub fn drain(&mut self) {
        while self.step() {}
        for node in 0..2 {
            assert_eq!(self.rig.agents[node].usage().connections, 0);
            assert_eq!(
                (
                    self.rig.card(node).running.len(),
                    self.rig.card(node).dropped
                ),
                (1, 0)
            );
        }
    }

    pub fn sent(&self, kind: &str) -> usize {
        self.rig.wire.iter().filter(|each| **each == kind).count()
    }
}

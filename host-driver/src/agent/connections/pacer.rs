//! Turns to send, which keep thousands of messages at once from overflowing any agent's queue.

use std::collections::{BTreeMap, VecDeque};
use std::net::Ipv4Addr;

use crate::protocol::ConnectionId;

/// The most turns that the messages for one host hold at once.
const TURNS_PER_HOST: u32 = 16;

/// A place in the queue for a host.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Ticket(u64);

/// Gives hosts turns in rotation, and the messages for each in order.
#[derive(Debug, Default)]
pub(super) struct Pacer {
    hosts: BTreeMap<Ipv4Addr, Host>,
    /// Among these is every host that could use a turn.
    rotation: VecDeque<Ipv4Addr>,
    turns: usize,
    last: Ticket,
}

#[derive(Debug, Default)]
struct Host {
    waiting: BTreeMap<Ticket, ConnectionId>,
    turns: u32,
    in_rotation: bool,
}

impl Pacer {
    pub fn enqueue(&mut self, host: Ipv4Addr, id: ConnectionId) -> Ticket {
        self.last.0 += 1;
        let ticket = self.last;
        self.change(host, |host| _ = host.waiting.insert(ticket, id));
        ticket
    }

    pub fn withdraw(&mut self, host: Ipv4Addr, ticket: Ticket) {
        self.change(host, |host| _ = host.waiting.remove(&ticket));
    }

    /// Gives out a turn, unless `limit` are out. Also says how many others its host holds.
    pub fn next(&mut self, limit: usize) -> Option<(ConnectionId, u32)> {
        while self.turns < limit {
            let host = self.rotation.pop_front()?;
            let turn = self.change(host, |host| {
                host.in_rotation = false;
                let (_, id) = host.waiting.pop_first()?;
                host.turns += 1;
                Some((id, host.turns - 1))
            });
            if turn.is_some() {
                self.turns += 1;
                return turn;
            }
        }
        None
    }

    /// Takes a turn back.
    pub fn release(&mut self, host: Ipv4Addr) {
        self.turns -= 1;
        self.change(host, |host| host.turns -= 1);
    }

    fn change<T>(&mut self, address: Ipv4Addr, change: impl FnOnce(&mut Host) -> T) -> T {
        let host = self.hosts.entry(address).or_default();
        let result = change(host);
        if !host.in_rotation && !host.waiting.is_empty() && host.turns < TURNS_PER_HOST {
            host.in_rotation = true;
            self.rotation.push_back(address);
        } else if !host.in_rotation && host.turns == 0 {
            self.hosts.remove(&address);
        }
        result
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_that_keeps_its_turns_leaves_the_rest_to_others_and_nothing_is_left_behind() {
        let (mut pacer, [dead, live]) = (Pacer::default(), [1, 2].map(Ipv4Addr::from_bits));
        let tickets = Vec::from_iter((0..100).map(|id| pacer.enqueue(dead, ConnectionId(id))));
        assert_eq!(std::iter::from_fn(|| pacer.next(32)).count(), 16);
        for id in (100..200).map(ConnectionId) {
            pacer.enqueue(live, id);
            assert_eq!(pacer.next(16), None);
            assert_eq!(pacer.next(32), Some((id, 0)));
            pacer.release(live);
        }
        (0..16).for_each(|_| pacer.release(dead));
        tickets[16..]
            .iter()
            .for_each(|ticket| pacer.withdraw(dead, *ticket));
        assert_eq!(pacer.next(32), None);
        assert!(pacer.hosts.is_empty() && pacer.rotation.is_empty());
    }
}

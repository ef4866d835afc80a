//! What an agent's heap comes to when strangers send it frames without end.

use std::ops::Range;

use super::super::wire::arp::Arp;
use super::super::wire::cm::{self, NO_DATA, Refused, reason};
use super::super::wire::liveness::Probe;
use super::super::wire::{Station, cm_frame, datagram_frame};
use super::ports::{PORT, open, request};
use super::*;

const MIB: isize = 1 << 20;
/// More than the largest of the agent's limits, 131,072.
const PLENTY: u32 = 135_000;

/// Node 1 under a flood. Its wire takes nothing, its host reads no frame, and its listener answers
/// no request.
struct Victim {
    pair: Pair,
    via_request: cm::Message,
    port_request: cm::Message,
    heap_before: isize,
}

impl Victim {
    fn new(backlog: u32) -> Self {
        let last_request = |rig: &Rig| {
            let frame = rig.wire.iter().rposition(|kind| *kind == "REQ").unwrap();
            match Frame::parse(&rig.frames[frame].1, address(1)) {
                Some(Frame::Cm(_, message)) => message,
                other => panic!("{other:?}"),
            }
        };
        let mut pair = Pair::new();
        request(&mut pair, b"");
        let port_request = last_request(&pair.rig);
        pair.connect();
        open(&mut pair, PORT, backlog).unwrap();
        pair.rig.agents[1].keep_frames();
        Self {
            via_request: last_request(&pair.rig),
            port_request,
            pair,
            heap_before: heap::held(),
        }
    }

    /// Each frame is from another host.
    fn flood(&mut self, hosts: Range<u32>, frame: impl Fn(&Self, Station, Station) -> Vec<u8>) {
        let own = Station {
            mac: config(1).mac,
            ip: address(1),
        };
        for host in hosts {
            let stranger = Station {
                mac: 0x0600_0000_0000 | u64::from(host),
                ip: Ipv4Addr::from_bits(0x0B00_0000 + host),
            };
            let frame = frame(self, stranger, own);
            self.pair.rig.card(1).deliver(&frame);
            let agent = &mut self.pair.rig.agents[1];
            agent.poll();
            while agent.take_message().is_some() {}
        }
        assert_eq!(self.pair.rig.card(1).dropped, 0);
    }

    fn knock(&mut self, hosts: Range<u32>) {
        self.flood(hosts, |it, from, to| cm_frame(from, to, &it.port_request));
    }

    fn flood_in_every_way(&mut self, first: u32, count: u32) {
        let hosts = |way: u32| first + way * count..first + (way + 1) * count;
        self.knock(hosts(0));
        self.flood(hosts(1), |it, from, to| cm_frame(from, to, &it.via_request));
        self.flood(hosts(2), |it, from, to| {
            let body = Body::Reject(Refused::Nothing, reason::TIMEOUT, NO_DATA);
            let withdrawal = cm::Message {
                body,
                ..it.via_request
            };
            cm_frame(from, to, &withdrawal)
        });
        self.flood(hosts(3), |_, from, to| Arp::request(from, to.ip).frame());
        self.flood(hosts(4), |_, from, to| {
            let (transaction, asked) = (from.mac, Vec::new());
            datagram_frame(from, to, &Probe { transaction, asked }.to_bytes())
        });
        self.flood(hosts(5), |_, _, _| vec![0xFF; 1514]);
    }

    /// Checks that the heap is below `limit`, and that more frames add nothing to it.
    fn assert_bounded(mut self, limit: isize) {
        let full = heap::held() - self.heap_before;
        self.flood_in_every_way(1 << 20, 5000);
        let later = heap::held() - self.heap_before;
        println!("the heap grew by {full} bytes, and then to {later}");
        assert!(full < limit && later - full < 20_000);
        self.pair.assert_connected();
    }
}

#[test]
fn a_flood_of_every_kind_of_frame_costs_bounded_memory() {
    let mut victim = Victim::new(128);
    victim.flood_in_every_way(0, 25_000);
    assert_eq!(victim.pair.rig.agents[1].usage().connections, 129);
    victim.assert_bounded(16 * MIB);
}

#[test]
fn so_do_requests_at_a_port_whose_backlog_has_no_limit() {
    let mut victim = Victim::new(u32::MAX);
    victim.knock(0..PLENTY);
    victim.flood_in_every_way(PLENTY, 15_000);
    assert_eq!(victim.pair.rig.agents[1].usage().connections, 131_072);
    victim.assert_bounded(128 * MIB);
}

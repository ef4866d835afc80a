//! Findings on VIs that are stuck for real, in a stepped run, where a stuck VI holds still.

use std::net::Ipv4Addr;
use std::time::Duration;

use viaduct_abi::wire::{header, opcode};
use viaduct_sim::{Config, Context, Frame, Stepped};
use vipl::raw::{
    Descriptor, MemoryAttributes, MemoryHandle, Nic, Segment, Vi, ViAttributes, ViOptions, control,
};

use super::diagnosis::diagnose;
use super::{info, vi};
use crate::card::Card;

const BYTES: u32 = 1 << 18;
/// The card gives its VIs out from 2.
const NEAR: u16 = 2;
const FAR: u16 = 3;

/// A NIC handle with one VI, and memory for descriptors and data.
struct End {
    nic: Nic,
    vi: Vi,
    memory: *mut Descriptor,
    handle: MemoryHandle,
}

impl End {
    fn new() -> Self {
        let nic = Nic::open("nic0").unwrap();
        let attributes = ViAttributes {
            remote_read: true,
            ..ViAttributes::default()
        };
        let vi = nic.create_vi(&attributes, None, None).unwrap();
        let memory = vec![Descriptor::default(); BYTES as usize / 64]
            .leak()
            .as_mut_ptr();
        let rights = MemoryAttributes {
            remote_read: true,
            ..MemoryAttributes::default()
        };
        // SAFETY: the memory is never freed.
        let handle = unsafe { nic.register(memory.cast(), BYTES as usize, &rights) }.unwrap();
        Self {
            nic,
            vi,
            memory,
            handle,
        }
    }

    fn seek(&self, host: Ipv4Addr) {
        self.vi.peer_request(b"", host, b"", None).unwrap();
    }

    fn buffer(&self, length: u32) -> [Segment; 1] {
        [Segment::new(
            self.memory.wrapping_add(256).cast(),
            self.handle,
            length,
        )]
    }

    fn post(&self, slot: usize, descriptor: Descriptor, is_receive: bool) {
        let place = self.memory.wrapping_add(slot);
        // SAFETY: the memory is never freed, and each test uses a slot once.
        let posted = unsafe {
            place.write(descriptor);
            match is_receive {
                true => self.vi.post_receive(place, self.handle),
                false => self.vi.post_send(place, self.handle),
            }
        };
        posted.unwrap();
    }
}

fn codes(vi: u16) -> Vec<&'static str> {
    let findings = diagnose(&Card::open().unwrap().inspect(vi).unwrap());
    findings.into_iter().map(|(code, _)| code).collect()
}

/// Connects two nodes, lets only the frames that `pass` through, and has node 0 `act`. Gives the
/// findings at both ends after 400 µs.
fn stuck(pass: fn(u8) -> bool, act: impl Fn(&End) + Sync) -> Vec<Vec<&'static str>> {
    let program = |context: &Context| {
        let end = End::new();
        end.post(255, Descriptor::receive(&end.buffer(200_000)), true);
        end.seek(
            end.nic
                .host_by_name(["node1", "node0"][context.node()])
                .unwrap(),
        );
        end.vi.peer_wait().unwrap();
        context.barrier();
        if context.node() == 0 {
            let filter = move |_, frame: Frame| {
                Vec::from_iter(pass(frame.bytes[header::BTH]).then_some(frame))
            };
            context.with_cluster(|cluster| cluster.intercept(filter));
            act(&end);
        }
        context.sleep_ns(400_000);
        let codes = codes(NEAR);
        context.barrier();
        codes
    };
    Stepped::run_on_each(Config::default(), program).unwrap()
}

fn send(end: &End, slot: usize, length: u32) {
    end.post(slot, Descriptor::send(&end.buffer(length)), false);
}

#[test]
fn a_send_that_went_through_leaves_both_ends_quiet() {
    assert_eq!(stuck(|_| true, |end| send(end, 0, 8)), [["quiet"]; 2]);
}

#[test]
fn a_silent_peer_shows_as_no_ack_and_then_as_a_closed_window() {
    let one = stuck(|_| false, |end| send(end, 0, 8));
    assert_eq!(one, [["no-ack"], ["quiet"]]);
    let many = stuck(
        |_| false,
        |end| (0..200).for_each(|slot| send(end, slot, 8)),
    );
    assert_eq!(many[0], ["no-ack", "window-closed"]);
    let long = stuck(
        |_| false,
        |end| (0..9).for_each(|slot| send(end, slot, 9000)),
    );
    assert_eq!(long[0], ["no-ack", "window-closed"]);
}

#[test]
fn a_fence_behind_an_unanswered_read_is_named() {
    let findings = stuck(
        |_| false,
        |end| {
            end.post(
                0,
                Descriptor::rdma_read(0, end.handle, &end.buffer(8)),
                false,
            );
            let mut fenced = Descriptor::send(&end.buffer(8));
            fenced.control |= control::FENCE;
            end.post(1, fenced, false);
        },
    );
    assert_eq!(findings[0], ["no-ack", "fence"]);
}

#[test]
fn a_packet_that_never_arrives_shows_as_a_gap_in_a_message() {
    let findings = stuck(|code| code != opcode::SEND_MIDDLE, |end| send(end, 0, 9000));
    assert_eq!(findings, [vec!["no-ack"], vec!["gap", "mid-message"]]);
}

#[test]
fn a_message_without_a_receive_is_named_at_its_receiver() {
    let program = |context: &Context| {
        let (near, far) = (End::new(), End::new());
        near.seek(Ipv4Addr::LOCALHOST);
        far.seek(Ipv4Addr::LOCALHOST);
        near.vi.peer_wait().unwrap();
        send(&near, 0, 8);
        context.sleep_ns(100_000);
        let findings = diagnose(&Card::open().unwrap().inspect(FAR).unwrap());
        assert!(findings[0].1.contains("no receive posted"), "{findings:?}");
        assert_eq!(codes(NEAR), ["fault"]);
        far.vi.disconnect().unwrap();
        assert_eq!(codes(FAR), ["not-connected"]);
    };
    Stepped::run_on_each(Config::default(), program).unwrap();
}

#[test]
fn each_reason_why_a_connection_is_not_made_is_told_apart() {
    let mut run = Stepped::new(Config::default()).unwrap();
    run.spawn(0, |context| {
        let ends = [(); 3].map(|()| End::new());
        let node1 = ends[0].nic.host_by_name("node1").unwrap();
        ends[0].seek(Ipv4Addr::new(10, 0, 0, 99));
        ends[1].seek(node1);
        let patience = Some(Duration::from_millis(5));
        ends[2]
            .vi
            .connect(b"", node1, b"slow", patience)
            .unwrap_err();
        context.barrier();
    });
    run.spawn(1, |context| {
        let nic = Nic::open("nic0").unwrap();
        let _unanswered = nic.connect_wait(b"slow", None).unwrap();
        context.barrier();
    });
    run.spawn(0, |context| {
        context.sleep_ns(1_000_000);
        let expected = [["no-host"], ["awaiting-peer"], ["awaiting-accept"]];
        assert_eq!([2, 3, 4].map(codes), expected);
        context.with_cluster(|cluster| cluster.intercept(|_, _| Vec::new()));
        context.sleep_ns(3_500_000);
        assert_eq!(codes(3), ["no-answer"]);
        context.barrier();
    });
    run.run().unwrap();
}

#[test]
fn a_sender_that_waits_for_an_empty_pool_is_named_and_so_is_the_pool() {
    let mut run = Stepped::new(Config::default()).unwrap();
    run.spawn(0, |context| {
        let (near, mut far) = (End::new(), End::new());
        let (pool, cq) = (
            far.nic.create_pool(16, None).unwrap(),
            far.nic.create_cq(16).unwrap(),
        );
        let options = ViOptions::new()
            .receive_depth(0)
            .pool(&pool)
            .flow_control(true);
        far.vi = (far.nic)
            .create_vi_with(&ViAttributes::default(), &options, None, Some(&cq))
            .unwrap();
        near.seek(Ipv4Addr::LOCALHOST);
        far.seek(Ipv4Addr::LOCALHOST);
        near.vi.peer_wait().unwrap();
        send(&near, 0, 8);
        context.sleep_ns(150_000);
        assert_eq!(codes(NEAR), ["not-ready"]);

        let card = Card::open().unwrap();
        let [sender, receiver] = [NEAR, FAR + 1].map(|vi| vi::page(&card.inspect(vi).unwrap()));
        assert_eq!(sender.json["flow_control"], true);
        assert!(receiver.text.contains("  pool 0\n"), "{}", receiver.text);
        let pools = card.pools().unwrap();
        assert_eq!(
            Vec::from_iter(pools.iter().map(|pool| (pool.depth, pool.vis))),
            [(16, 1)]
        );
    });
    run.run().unwrap();
}

#[test]
fn of_many_vis_all_are_found_and_those_in_trouble_are_listed_first() {
    let mut run = Stepped::new(Config::default()).unwrap();
    run.spawn(0, |_| {
        let nic = Nic::open("nic0").unwrap();
        let create = |_| nic.create_vi(&ViAttributes::default(), None, None).unwrap();
        let vis = Vec::from_iter((0..100).map(create));
        vis[40..50].iter().for_each(|vi| vi.destroy().unwrap());
        vis[99]
            .peer_request(b"", Ipv4Addr::new(10, 0, 0, 99), b"", None)
            .unwrap();
        let reports = Card::open().unwrap().vis().unwrap();
        let numbers = Vec::from_iter(reports.iter().map(|report| report.vi.0));
        assert_eq!(numbers, Vec::from_iter((2..42).chain(52..102)));
        let text = info::list(&reports);
        assert!(text.lines().nth(1).unwrap().starts_with("101 "), "{text}");
        assert!(
            text.contains("64 of 90 VIs: 0 error, 1 pending, 0 connected, 89 idle"),
            "{text}"
        );
    });
    run.run().unwrap();
}

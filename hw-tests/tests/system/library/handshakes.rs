//! Connection management on links that lose frames, and as an outside decoder sees it.

use viaduct_abi::wire::{header, opcode};
use viaduct_sim::{Faults, Frame};
use vipl::raw::Reliability;

use super::*;
use crate::transfers::wire::tshark;

const LEVELS: [Reliability; 3] = [
    Reliability::Unreliable,
    Reliability::Delivery,
    Reliability::Reception,
];

fn set_level(end: &End, reliability: Reliability) {
    let attributes = ViAttributes {
        reliability,
        remote_write: true,
        ..ViAttributes::default()
    };
    end.vi.set_attributes(&attributes).unwrap();
}

fn meet(context: &Context, end: &End) -> Result<ViAttributes, Error> {
    let peer = end.nic.host_by_name(["node1", "node0"][context.node()])?;
    end.vi.peer_request(b"twin", peer, b"twin", None)?;
    end.vi.peer_wait()
}

/// Connects at a level, and from then on loses every ACK and NAK.
fn without_acks(context: &Context, end: &End, level: Reliability) {
    set_level(end, level);
    meet(context, end).unwrap();
    let lose = |_, frame: Frame| {
        let is_ack = frame.bytes[header::BTH] == opcode::ACKNOWLEDGE;
        Vec::from_iter((!is_ack).then_some(frame))
    };
    context.with_cluster(|cluster| cluster.intercept(lose));
    context.barrier();
}

#[test]
fn sends_that_arrived_complete_without_an_ack_whichever_end_disconnects() {
    for (leaver, level) in [0, 1]
        .into_iter()
        .flat_map(|node| LEVELS.map(|level| (node, level)))
    {
        on_two_nodes(|context| {
            let end = End::new();
            let receives = [(); 3].map(|()| end.receive(10_000));
            without_acks(context, &end, level);
            let sends = (context.node() == 0)
                .then(|| [8, 10_000, 0].map(|length| end.send(&vec![7; length])));
            if sends.is_none() {
                receives
                    .iter()
                    .for_each(|receive| assert_eq!(end.vi.receive_wait(PATIENCE), Ok(*receive)));
            }
            context.barrier();
            if context.node() == leaver {
                end.vi.disconnect().unwrap();
            }
            for send in sends.into_iter().flatten() {
                assert_eq!(end.vi.send_wait(PATIENCE), Ok(send), "{leaver} {level:?}");
            }
            context.barrier();
        });
    }
}

/// After each time-out the sender forgets its packets, and its window shrinks.
#[test]
fn they_do_so_at_any_moment_of_a_resend() {
    // The first time-out comes after 65.5 µs.
    for delay_ns in (50_000..70_000).step_by(1500).chain([140_000, 400_000]) {
        on_two_nodes(|context| {
            let end = End::new();
            (0..4).for_each(|_| _ = end.receive(12_000));
            without_acks(context, &end, Reliability::Delivery);
            if context.node() == 1 {
                return context.sleep_ns(delay_ns);
            }
            for send in [(); 4].map(|()| end.send(&[7; 12_000])) {
                assert_eq!(end.vi.send_wait(PATIENCE), Ok(send), "{delay_ns}");
            }
        });
    }
}

#[test]
fn a_descriptor_that_was_refused_gets_the_status_of_the_nak_that_was_lost() {
    type Make = fn(&[Segment]) -> Descriptor;
    let no_receive = status::REMOTE_DESCRIPTOR_ERROR | status::OP_SEND;
    let cases: [(Make, _, _); 5] = [
        (Descriptor::send, None, no_receive),
        (Descriptor::send, Some(5000), no_receive),
        (
            |_| Descriptor::rdma_write(0, MemoryHandle(7), &[]).with_immediate(1),
            None,
            status::REMOTE_DESCRIPTOR_ERROR | status::OP_RDMA_WRITE,
        ),
        (
            |local| Descriptor::rdma_write(0x1000, MemoryHandle(7), local),
            Some(8),
            status::RDMA_PROTECTION_ERROR | status::OP_RDMA_WRITE,
        ),
        (
            |local| Descriptor::rdma_read(0x1000, MemoryHandle(7), local),
            Some(8),
            status::RDMA_PROTECTION_ERROR | status::OP_RDMA_READ,
        ),
    ];
    for (make, room, expected) in cases {
        on_two_nodes(|context| {
            let end = End::new();
            end.nic.on_error(|_| {}).unwrap();
            [Some(8), room]
                .into_iter()
                .flatten()
                .for_each(|room| _ = end.receive(room));
            without_acks(context, &end, Reliability::Reception);
            if context.node() == 0 {
                let taken = end.send(b"taken");
                let refused = end.arena.place(make(&[end.arena.buffer(&[7; 5001])]));
                // SAFETY: arenas are never freed.
                unsafe { end.vi.post_send(refused, end.arena.handle) }.unwrap();
                let later = end.send(b"later");
                let outcomes = [(); 3].map(|()| end.vi.send_wait(PATIENCE));
                let refused = failure(refused, status::DONE | expected);
                assert_eq!(outcomes, [Ok(taken), refused, failure(later, FLUSHED_SEND)]);
            }
            context.barrier();
        });
    }
}

#[test]
fn under_five_percent_of_each_fault_no_connect_reject_or_disconnect_fails() {
    let config = Config {
        faults: Faults::each(0.05),
        ..Config::default()
    };
    run(config, |context| {
        let end = End::new();
        let node1 = end.nic.host_by_name("node1").unwrap();
        let request = || loop {
            match end.vi.connect(b"", node1, DISCRIMINATOR, None) {
                Err(Error::NoMatch) => {}
                outcome => return outcome,
            }
        };
        let listen = || end.nic.connect_wait(DISCRIMINATOR, None).unwrap();
        for round in 0..60_u8 {
            set_level(&end, LEVELS[1 + usize::from(round) % 2]);
            end.receive(1);
            match (round % 3, context.node()) {
                (0, _) => _ = meet(context, &end).unwrap(),
                (_, 0) => {
                    assert_eq!(request(), Err(Error::Rejected));
                    request().unwrap();
                }
                _ => {
                    listen().reject().unwrap();
                    listen().accept(&end.vi).unwrap();
                }
            }
            // Whoever has both messages leaves at once, and the other's send must still complete.
            assert_eq!(end.exchange(&[round]), [round]);
            end.vi.disconnect().unwrap();
        }
        context.barrier();
        let links = context.with_cluster(|cluster| cluster.network_counters());
        let faults = [
            links.lost,
            links.corrupted,
            links.duplicated,
            links.reordered,
        ];
        assert!(faults.iter().all(|count| *count > 10), "{links:?}");
    });
}

#[test]
fn tshark_decodes_unreliable_peers_and_the_refusal_of_a_mismatch() {
    let capture = tempfile::NamedTempFile::new().unwrap();
    let config = Config {
        pcap: Some(capture.path().into()),
        mtu: 1024,
        ..Config::default()
    };
    run(config, |context| {
        let end = End::new();
        set_level(&end, LEVELS[context.node()]);
        assert_eq!(meet(context, &end), Err(Error::InvalidReliability));
        set_level(&end, Reliability::Unreliable);
        end.nic.on_error(|_| {}).unwrap();
        (0..6).for_each(|_| _ = end.receive(3000));
        meet(context, &end).unwrap();
        for length in [1, 3000] {
            let from = [end.arena.buffer(&vec![7; length])];
            // The peer refuses these, which does not matter on the wire.
            let write = Descriptor::rdma_write(0x1000, MemoryHandle(7), &from);
            for plain in [Descriptor::send(&from), write] {
                for descriptor in [plain, plain.with_immediate(1)] {
                    // SAFETY: arenas are never freed.
                    unsafe {
                        end.vi
                            .post_send(end.arena.place(descriptor), end.arena.handle)
                    }
                    .unwrap();
                    end.vi.send_wait(PATIENCE).unwrap();
                }
            }
        }
        context.barrier();
        end.vi.disconnect().unwrap();
        context.sleep_ns(50_000);
    });
    let found = |filter, field| Vec::from_iter(tshark(capture.path(), filter, field));
    let faulty = "_ws.malformed || _ws.expert.severity >= warning || !(arp || infiniband.bth)";
    assert_eq!(found(faulty, "frame.number"), [""; 0]);
    let opcodes = [0x64]
        .into_iter()
        .chain(0x20..=0x2B)
        .map(|opcode: u8| opcode.to_string());
    assert_eq!(
        found("infiniband", "infiniband.bth.opcode"),
        Vec::from_iter(opcodes)
    );
    let service = found(
        "infiniband.cm.req && ip.src == 10.0.0.1",
        "infiniband.cm.req.transpsvctype",
    );
    assert_eq!(service, ["0x01"], "UC");
    assert_eq!(
        found("infiniband.cm.rej.reason", "infiniband.cm.rej.reason"),
        ["0x0009"]
    );
}

//! An agent must outlive a failed read of its own queues, as it has no program to reconnect it.

use std::time::Duration;

use viaduct_abi::counters::counter;
use viaduct_driver::memory::work_ring_bytes;
use viaduct_sim::{Config, ReadFault, Stepped};
use vipl::raw::{Nic, ViAttributes};

/// Spoils node 0's reads of the ring that starts so far into its port's memory, for a while.
fn connects_after_spoilt_reads(ring_at: fn(u64) -> u64, fault: ReadFault) {
    let outcome = Stepped::run_on_each(Config::default(), |context| {
        let nic = Nic::open("/dev/via_eth0").unwrap();
        let vi = nic.create_vi(&ViAttributes::default(), None, None).unwrap();
        let peer = nic
            .host_by_name(["node1", "node0"][context.node()])
            .unwrap();
        if context.node() == 0 {
            context.with_cluster(|cluster| {
                let port = cluster.mappings(0).max_by_key(|it| it.bytes).unwrap();
                let start = port.address + ring_at(port.bytes);
                let (ring, mut left) = (start..start + work_ring_bytes(8) as u64, 0..12);
                cluster.spoil_reads(0, move |read| {
                    (ring.contains(&read.start) && left.next().is_some()).then_some(fault)
                });
            });
        }
        context.barrier();
        // More frames than the card has read receives ahead for.
        for _ in 0..3 {
            let timeout = Some(Duration::from_secs(2));
            vi.peer_request(b"", peer, b"", timeout).unwrap();
            vi.peer_wait().unwrap();
            context.barrier();
            vi.disconnect().unwrap();
            context.barrier();
        }
        context.counter(0, counter::DMA_READ_ERRORS)
    });
    assert!(outcome.unwrap()[0] >= 12);
}

#[test]
fn it_sends_again_after_its_send_ring_was_unreadable() {
    connects_after_spoilt_reads(|_| 0, ReadFault::Poisoned);
}

#[test]
fn it_receives_again_after_its_receive_ring_was_unreadable() {
    connects_after_spoilt_reads(|bytes| bytes / 2, ReadFault::Unsupported);
}

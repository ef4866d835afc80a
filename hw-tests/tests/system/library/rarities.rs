//! Cases that ordinary traffic almost never meets.

use viaduct_sim::Channel;
use vipl::raw::{Queue, control};

use super::*;

#[test]
fn a_registration_that_the_agent_refuses_leaves_no_memory_pinned() {
    on_one_node(|_| {
        let (nic, other, arena) = (open(), open(), Arena::new());
        let attributes = MemoryAttributes {
            tag: Some(other.create_tag().unwrap()),
            ..MemoryAttributes::default()
        };
        let before = spy::usage().reserved_bytes;
        // SAFETY: arenas are never freed.
        let outcome = unsafe { nic.register(arena.pointer(), Arena::BYTES, &attributes) };
        assert_eq!(outcome, Err(Error::InvalidTag));
        assert_eq!(spy::usage().reserved_bytes, before);
    });
}

/// If the wake-up is lost, every task waits for ever, which fails the run.
#[test]
fn an_interrupt_between_arming_and_sleeping_is_not_slept_through() {
    on_two_nodes(|context| {
        let (nic, record) = spy::open_watched();
        let end = End::on(nic, None);
        end.receive(4);
        end.connect(context);
        if context.node() == 0 {
            context.sleep_ns(SETTLE_NS);
            end.send(b"late");
        } else {
            record.lock().unwrap().stalls_after_arming = true;
            assert_eq!(end.vi.receive_wait(None).map(message), Ok(b"late".to_vec()));
            record.lock().unwrap().stalls_after_arming = false;
        }
        context.barrier();
    });
}

/// Without the fence, the library would copy so short a payload as it is posted.
#[test]
fn a_short_fenced_send_carries_what_the_read_before_it_fetched() {
    let places = Channel::new();
    on_two_nodes(|context| {
        let end = End::exposed(Reliability::Delivery);
        end.receive(5);
        end.connect(context);
        if context.node() == 0 {
            let (address, handle) = places.receive(context);
            let buffer = end.arena.buffer(b"stale");
            end.post(Descriptor::rdma_read(address, handle, &[buffer]));
            let mut send = Descriptor::send(&[buffer]);
            send.control |= control::FENCE;
            end.post(send);
        } else {
            let source = end.arena.buffer(b"fresh");
            places.send(context, (source.address, source.handle));
            let received = end.vi.receive_wait(PATIENCE).map(message);
            assert_eq!(received, Ok(b"fresh".to_vec()));
        }
        context.barrier();
    });
}

/// The burst is dense, so the card has begun on the new ring before the old one is read.
#[test]
fn an_entry_from_before_a_resize_stays_ahead_of_a_burst_that_spans_it() {
    const BURST: usize = 500;
    on_two_nodes(|context| {
        let (end, cq) = with_cq(1);
        (0..BURST).for_each(|_| _ = end.receive(0));
        end.connect(context);
        if context.node() == 0 {
            context.sleep_ns(SETTLE_NS);
            (0..BURST).for_each(|_| _ = end.send(b""));
            cq.resize(5000).unwrap();
            assert_eq!(cq.wait(PATIENCE).unwrap().queue, Queue::Receive);
            (0..BURST).for_each(|_| assert_eq!(cq.wait(PATIENCE).unwrap().queue, Queue::Send));
        } else {
            end.send(b"");
        }
        context.barrier();
    });
}

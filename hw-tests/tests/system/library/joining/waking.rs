//! Threads that wait for the agent at the same time.

use super::*;
use crate::library::spy::open_watched;

/// The provider thread waits for an event within a handler, while the task waits for a bundle.
#[test]
fn replies_wake_one_thread_and_each_waiter_still_gets_what_it_waits_for() {
    const MEMBERS: usize = 60;
    on_two_nodes(|context| {
        let (nic, record) = open_watched();
        let end = End::on(nic, None);
        let (bundle, notes) = (end.bundle(MEMBERS).unwrap(), Notes::new());
        let events = Arc::new(end.nic.create_event_queue().unwrap());
        let (note, queue) = (notes.writer(), events.clone());
        let to = SocketAddrV4::new(ABSENT, PORT);
        (end.vi.connect_port(to, b"", PATIENCE, &events, 3)).unwrap();
        end.send(b"flushed");
        (end.vi.send_notify(move |_, _| note(next_outcome(&queue)))).unwrap();
        context.sleep_ns(SETTLE_NS);

        if context.node() == 0 {
            record.lock().unwrap().calls.clear();
            let partners = (0..MEMBERS).map(|index| twin(context, index));
            bundle.connect(partners, None).unwrap().check().unwrap();
            let calls = std::mem::take(&mut record.lock().unwrap().calls);
            let count = |name| calls.iter().filter(|call| **call == name).count();
            assert!(count("wait") >= MEMBERS, "the handler reads each reply");
            assert!(count("wait") + count("doze") < MEMBERS + 10, "{calls:?}");
        } else {
            for index in 0..MEMBERS {
                let outcomes = bundle.connect([twin(context, index)], None);
                outcomes.unwrap().check().unwrap();
            }
        }
        context.sleep_ns(20_000_000);
        assert_eq!(notes.take(context), [(3, Err(Error::Timeout))]);
        context.barrier();
    });
}

#[test]
fn a_thread_that_dozes_takes_over_when_the_one_that_reads_has_had_its_reply() {
    on_two_nodes(|context| {
        let end = End::new();
        if context.node() == 1 {
            context.sleep_ns(3_000_000);
            end.request("node0").unwrap();
            return context.barrier();
        }
        end.vi.peer_request(b"", ABSENT, b"", MILLISECOND).unwrap();
        end.send(b"flushed");
        (end.vi
            .send_notify(|vi, _| assert_eq!(vi.peer_wait(), Err(Error::Timeout))))
        .unwrap();
        context.sleep_ns(SETTLE_NS);
        let request = end.nic.connect_wait(DISCRIMINATOR, None).unwrap();
        assert_eq!(request.accept(&end.vi), Ok(()));
        context.barrier();
    });
}

//! Event queues: their file descriptor, lost connections, and what becomes of events.

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::*;
use crate::library::spy::open_watched;

/// Asks the kernel, and calls nothing in the library.
fn is_readable(events: &EventQueue) -> bool {
    let mut descriptor = [PollFd::new(events, PollFlags::IN)];
    poll(&mut descriptor, Some(&Timespec::default())).unwrap() == 1
}

#[test]
fn the_descriptor_is_readable_while_events_wait_though_the_program_makes_no_call() {
    on_one_node(|context| {
        let (end, events) = with_events();
        let (listener, other) = (end.nic.listen(0, 1, &events, 9).unwrap(), end.another_vi());
        assert!(!is_readable(&events));
        assert_eq!(
            events.wait(Some(Duration::ZERO)).unwrap_err(),
            Error::Timeout
        );

        (end.vi
            .connect_port(listener.address(), b"", None, &events, 0))
        .unwrap();
        context.sleep_ns(SETTLE_NS);
        assert!(is_readable(&events));
        let request = next_request(&events);
        assert!(!is_readable(&events));

        request.accept(&other, b"", &events, 0).unwrap();
        context.sleep_ns(SETTLE_NS);
        for _ in 0..2 {
            assert!(is_readable(&events));
            assert!(matches!(events.done(), Ok(Some(Event::Connected { .. }))));
        }
        assert!(!is_readable(&events));

        let to = SocketAddrV4::new(ABSENT, PORT);
        (end.another_vi()
            .connect_port(to, b"", MILLISECOND, &events, 3))
        .unwrap();
        context.sleep_ns(900_000);
        assert!(!is_readable(&events));
        context.sleep_ns(200_000);
        assert!(is_readable(&events));
        assert_eq!(next_outcome(&events), (3, Err(Error::Timeout)));
    });
}

#[test]
fn a_disconnect_and_a_fault_are_told_apart_and_the_error_handler_hears_of_no_loss() {
    on_two_nodes(|context| {
        let (end, events) = with_events();
        let errors = errors_of(&end.nic);
        let receive = end.receive(8);
        connect_by_port(context, &end, &events);
        if context.node() == 1 {
            assert_eq!(next_outcome(&events), (1, Ok("disconnected")));
            assert_eq!(
                (end.state(), read(receive).status),
                (ViState::Error, FLUSHED_RECEIVE)
            );
        }
        end.vi.disconnect().unwrap();
        assert!(events.done().unwrap().is_none());

        connect_by_port(context, &end, &events);
        if context.node() == 0 {
            end.send(b"finds no receive");
        }
        assert_eq!(next_outcome(&events), (context.node() as u64, Ok("broken")));
        context.sleep_ns(300_000_000);
        let expected = [vec![], vec![ErrorCode::ReceiveQueueEmpty]];
        assert_eq!(codes(errors.take(context)), expected[context.node()]);
    });
}

#[test]
fn once_the_queue_has_gone_requests_are_rejected_and_losses_go_to_the_error_handler() {
    on_two_nodes(|context| {
        let (end, events) = with_events();
        let errors = errors_of(&end.nic);
        connect_by_port(context, &end, &events);
        if context.node() == 1 {
            let _listener = end.nic.listen(PORT, 8, &events, 9).unwrap();
            context.barrier();
            context.sleep_ns(SETTLE_NS);
            assert!(is_readable(&events));
            drop(events);
            context.sleep_ns(300_000_000);
            return assert_eq!(codes(errors.take(context)), [ErrorCode::ConnectionLost]);
        }
        context.barrier();
        for _ in 0..2 {
            (end.another_vi()
                .connect_port(server(), b"", None, &events, 2))
            .unwrap();
            assert_eq!(next_outcome(&events), (2, Err(Error::Rejected)));
        }
    });
}

#[test]
fn the_events_of_a_vi_go_with_it_and_the_others_keep_their_order() {
    on_one_node(|context| {
        let (end, events) = with_events();
        let vis = [(); 3].map(|()| end.another_vi());
        for (index, vi) in (0..).zip(&vis) {
            vi.connect_port(server(), b"", None, &events, index)
                .unwrap();
            context.sleep_ns(SETTLE_NS);
        }
        vis[1].destroy().unwrap();
        assert_eq!(next_outcome(&events), (0, Err(Error::NoMatch)));
        assert!(is_readable(&events));
        vis[2].destroy().unwrap();
        assert!(!is_readable(&events) && events.done().unwrap().is_none());
    });
}

#[test]
fn the_end_of_the_agent_or_of_the_nic_handle_makes_the_descriptor_readable() {
    on_one_node(|context| {
        let (end, events) = with_events();
        let listener = end.nic.listen(0, 1, &events, 0).unwrap();
        drop(end);
        assert!(is_readable(&events));
        is_invalid(events.wait(None), "closed");
        drop(listener);

        let (nic, record) = open_watched();
        let (_errors, events) = (errors_of(&nic), nic.create_event_queue().unwrap());
        record.lock().unwrap().agent_gone = true;
        assert_eq!(events.wait(None).unwrap_err(), Error::AgentGone);
        context.sleep_ns(SETTLE_NS);
        assert!(is_readable(&events));
    });
}

//! Listening, connecting, accepting and rejecting by port.

use super::*;
use crate::library::spy::usage;

fn data(seed: u8) -> [u8; 56] {
    std::array::from_fn(|index| seed + index as u8)
}

#[test]
fn a_request_its_rejection_and_its_acceptance_each_carry_56_bytes_and_no_more() {
    on_two_nodes(|context| {
        let (end, events) = with_events();
        end.receive(8);
        let _listener = (context.node() == 1).then(|| end.nic.listen(PORT, 1, &events, 9).unwrap());
        context.barrier();
        if context.node() == 0 {
            let connect = |data: &[u8]| end.vi.connect_port(server(), data, PATIENCE, &events, 4);
            is_invalid(connect(&[1; 57]), "56 bytes");
            connect(b"short").unwrap();
            assert_eq!(
                (end.state(), connect(b"")),
                (ViState::ConnectPending, Err(Error::InvalidState))
            );
            let Event::Rejected {
                context: 4,
                vi,
                data: told,
                ..
            } = events.wait(PATIENCE).unwrap()
            else {
                panic!("a rejection is due")
            };
            assert_eq!(
                (vi, told, end.state()),
                (end.vi.id(), data(100), ViState::Idle)
            );
            connect(&data(1)).unwrap();
        } else {
            let request = next_request(&events);
            assert_eq!(request.data()[..], [&b"short"[..], &[0; 51]].concat());
            is_invalid(request.reject(&[1; 57]), "56 bytes");
            request.reject(&data(100)).unwrap();
            is_invalid(request.accept(&end.vi, b"", &events, 4), "or rejected");

            let request = next_request(&events);
            assert_eq!(
                (request.data(), request.endpoints().local),
                (&data(1), server())
            );
            is_invalid(request.accept(&end.vi, &[1; 57], &events, 4), "56 bytes");
            request.accept(&end.vi, &data(150), &events, 4).unwrap();
            is_invalid(request.reject(b""), "or rejected");
        }
        let Event::Connected {
            context: 4,
            vi,
            endpoints,
            data: told,
            ..
        } = events.wait(PATIENCE).unwrap()
        else {
            panic!("a connection is due")
        };
        assert_eq!(
            (vi, told),
            (end.vi.id(), [data(150), [0; 56]][context.node()])
        );
        assert_eq!(end.vi.endpoints(), Ok(Some(endpoints)));
        let ends = [endpoints.local, endpoints.peer];
        let (client, listener) = (ends[context.node()], ends[1 - context.node()]);
        assert_eq!((*client.ip(), listener), (host(0), server()));
        assert_ne!(client.port(), 0);
        assert_eq!(end.exchange(b"by port"), b"by port");
        context.barrier();
        end.vi.disconnect().unwrap();
        assert_eq!(end.vi.endpoints(), Ok(None));
    });
}

#[test]
fn no_call_waits_for_the_peer_and_a_send_after_an_accept_waits_for_the_outcome() {
    on_two_nodes(|context| {
        let (end, events) = with_events();
        let _listener = (context.node() == 1).then(|| end.nic.listen(PORT, 1, &events, 9).unwrap());
        context.barrier();
        let request = (context.node() == 1).then(|| next_request(&events));
        let (receive, start) = (end.receive(8), context.now_ns());
        match &request {
            Some(request) => request.accept(&end.vi, b"", &events, 0).unwrap(),
            None => (end.vi.connect_port(server(), b"", None, &events, 0)).unwrap(),
        }
        assert_eq!(context.now_ns(), start);
        match request {
            Some(_) => _ = end.send(b"early"),
            None => assert_eq!(end.vi.receive_wait(PATIENCE), Ok(receive)),
        }
        assert_eq!(next_outcome(&events), (0, Ok("connected")));
        context.barrier();
    });
}

#[test]
fn each_failure_is_told_with_its_context_and_the_vi_keeps_its_receives() {
    on_one_node(|_| {
        let (mut end, events) = with_events();
        let listener = end.nic.listen(0, 1, &events, 9).unwrap();
        let vis = [(); 4].map(|()| end.another_vi());
        let cases = [
            (
                SocketAddrV4::new(Ipv4Addr::BROADCAST, PORT),
                None,
                Error::Unreachable,
            ),
            (server(), None, Error::NoMatch),
            (SocketAddrV4::new(ABSENT, PORT), MILLISECOND, Error::Timeout),
            (SocketAddrV4::new(ABSENT, PORT), None, Error::Unreachable),
        ];
        for ((index, vi), (to, timeout, _)) in (0..).zip(&vis).zip(&cases) {
            end.using(vi).receive(8);
            vi.connect_port(*to, b"", *timeout, &events, index).unwrap();
        }
        for ((index, vi), (.., error)) in (0..).zip(&vis).zip(cases) {
            assert_eq!(next_outcome(&events), (index, Err(error)));
            assert_eq!((state(vi), vi.receive_done()), (ViState::Idle, Ok(None)));
        }

        // A card's own port will do too.
        (vis[0].connect_port(listener.address(), b"", None, &events, 7)).unwrap();
        next_request(&events)
            .accept(&vis[1], b"", &events, 7)
            .unwrap();
        (0..2).for_each(|_| assert_eq!(next_outcome(&events), (7, Ok("connected"))));
    });
}

#[test]
fn an_attempt_can_be_cancelled_and_to_accept_it_then_fails() {
    on_two_nodes(|context| {
        let (end, events) = with_events();
        let _listener = (context.node() == 1).then(|| end.nic.listen(PORT, 1, &events, 9).unwrap());
        for give_up in [Vi::cancel_connect, Vi::disconnect] {
            context.barrier();
            if context.node() == 0 {
                (end.vi.connect_port(server(), b"", None, &events, 0)).unwrap();
                context.sleep_ns(SETTLE_NS);
                give_up(&end.vi).unwrap();
                assert_eq!(next_outcome(&events), (0, Err(Error::Cancelled)));
            } else {
                let request = next_request(&events);
                context.sleep_ns(2 * SETTLE_NS);
                request.accept(&end.vi, b"", &events, 1).unwrap();
                assert_eq!(next_outcome(&events), (1, Err(Error::Timeout)));
            }
            assert_eq!(
                (end.vi.cancel_connect(), end.state()),
                (Ok(()), ViState::Idle)
            );
        }
        end.vi.peer_request(b"", ABSENT, b"", None).unwrap();
        end.vi.cancel_connect().unwrap();
        assert_eq!(end.vi.peer_wait(), Err(Error::Cancelled));
        assert!(events.done().unwrap().is_none());
    });
}

#[test]
fn a_backlog_holds_so_many_requests_until_they_are_answered_or_dropped() {
    on_one_node(|context| {
        let ((end, events), (listening, requests)) = (with_events(), with_events());
        let listener = listening.nic.listen(0, 2, &requests, 9).unwrap();
        let vis = [(); 3].map(|()| end.another_vi());
        let connect = |index: usize| {
            (vis[index].connect_port(listener.address(), b"", None, &events, index as u64))
                .unwrap();
            context.sleep_ns(SETTLE_NS);
        };
        (0..3).for_each(connect);
        assert_eq!(next_outcome(&events), (2, Err(Error::BacklogFull)));
        let taken = next_request(&requests);
        connect(2);
        assert_eq!(next_outcome(&events), (2, Err(Error::BacklogFull)));

        drop(taken);
        assert_eq!(next_outcome(&events), (0, Err(Error::Rejected)));
        connect(2);
        assert!(events.done().unwrap().is_none());

        // One has been taken, and the other goes from the queue with its listener.
        let taken = next_request(&requests);
        drop(listener);
        assert!(requests.done().unwrap().is_none());
        (0..2).for_each(|_| assert_eq!(next_outcome(&events).1, Err(Error::NoMatch)));
        taken.accept(&listening.vi, b"", &requests, 5).unwrap();
        assert_eq!(next_outcome(&requests), (5, Err(Error::Timeout)));
        assert_eq!(usage().connections, 0);
    });
}

#[test]
fn wrong_arguments_are_refused_and_lose_nothing() {
    on_one_node(|_| {
        let ((end, events), (stranger, foreign)) = (with_events(), with_events());
        let listener = end.nic.listen(PORT, 1, &events, 9).unwrap();
        let to = listener.address();
        assert_eq!(to, SocketAddrV4::new(host(0), PORT));
        let again = || stranger.nic.listen(PORT, usize::MAX, &foreign, 0);
        assert_eq!(again().unwrap_err(), Error::PortInUse(PORT));
        is_invalid(end.nic.listen(0, 0, &events, 0), "backlog");
        is_invalid(end.nic.listen(0, 1, &foreign, 0), "another NIC");
        is_invalid(end.vi.watch(&foreign, 0), "another NIC");
        let connect = |to, timeout, events| stranger.vi.connect_port(to, b"", timeout, events, 0);
        is_invalid(connect(to, None, &events), "another NIC");
        is_invalid(connect(to, Some(Duration::ZERO), &foreign), "time-out");
        is_invalid(
            connect(SocketAddrV4::new(host(0), 0), None, &foreign),
            "port 0",
        );

        connect(to, None, &foreign).unwrap();
        let (request, busy, unreliable) =
            (next_request(&events), end.another_vi(), end.another_vi());
        let reliability = Reliability::Unreliable;
        (unreliable.set_attributes(&ViAttributes {
            reliability,
            ..ViAttributes::default()
        }))
        .unwrap();
        busy.peer_request(b"", ABSENT, b"", None).unwrap();
        let accept = |vi| request.accept(vi, b"", &events, 1);
        assert!(request.is_reliable());
        assert_eq!(accept(&unreliable), Err(Error::InvalidReliability));
        assert_eq!(accept(&busy), Err(Error::InvalidState));
        is_invalid(accept(&stranger.vi), "another NIC");
        accept(&end.vi).unwrap();
        assert_eq!(next_outcome(&events), (1, Ok("connected")));

        drop(listener);
        assert_eq!(again().unwrap().address(), to);
        assert_eq!(end.state(), ViState::Connected);
    });
}

#[test]
fn one_thread_serves_many_clients_at_once_while_frames_are_lost() {
    const CLIENTS: usize = 40;
    run(lossy(0.05), |context| {
        let (mut end, events) = with_events();
        let bundle = end.bundle(CLIENTS).unwrap();
        let _listener =
            (context.node() == 1).then(|| end.nic.listen(PORT, CLIENTS, &events, 0).unwrap());
        context.barrier();
        for (index, vi) in (0..).zip(bundle.iter()).filter(|_| context.node() == 0) {
            (vi.connect_port(server(), &[index], None, &events, index.into())).unwrap();
        }
        let mut connected = Vec::new();
        while connected.len() < CLIENTS {
            match events.wait(LONG).unwrap() {
                Event::Request { request, .. } => {
                    let index = request.data()[0];
                    let vi = &bundle[usize::from(index)];
                    request.accept(vi, b"", &events, index.into()).unwrap();
                }
                Event::Connected { context, vi, .. } => {
                    assert_eq!(bundle.index_of(vi), Some(context as usize));
                    connected.push(context as usize);
                }
                other => panic!("{other:?}"),
            }
        }
        end.greet(context, &bundle, &connected);
    });
}

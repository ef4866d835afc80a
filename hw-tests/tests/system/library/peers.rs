//! Peer-to-peer connection.

use super::*;

/// Asks for the other node, with discriminators that differ between the two and for each `pair`.
fn request(context: &Context, nic: &Nic, vi: &Vi, pair: u8, timeout: Option<Duration>) {
    let (own, other) = (context.node() as u8, 1 - context.node() as u8);
    let host = nic.host_by_name(&format!("node{other}")).unwrap();
    vi.peer_request(&[own, pair], host, &[other, pair], timeout)
        .unwrap();
}

#[test]
fn requests_pair_whichever_comes_first_and_the_outcome_lasts_until_a_disconnect() {
    on_two_nodes(|context| {
        let end = End::new();
        let attributes_of = |node| ViAttributes {
            remote_write: node == 0,
            ..ViAttributes::default()
        };
        end.vi
            .set_attributes(&attributes_of(context.node()))
            .unwrap();
        let theirs = attributes_of(1 - context.node());
        for late in [Some(0), Some(1), None] {
            assert_eq!(end.vi.peer_done(), Err(Error::InvalidState));
            assert_eq!(end.vi.peer_wait(), Err(Error::InvalidState));
            end.receive(8);
            context.barrier();
            if late == Some(context.node()) {
                context.sleep_ns(3_000_000);
            }
            request(context, &end.nic, &end.vi, 0, None);
            assert_eq!(end.vi.peer_done(), Ok(None));
            assert_eq!(end.vi.peer_wait(), Ok(theirs));
            assert_eq!(
                (end.vi.peer_done(), end.state()),
                (Ok(Some(theirs)), ViState::Connected)
            );
            assert_eq!(end.exchange(b"paired"), b"paired");
            context.barrier();
            end.vi.disconnect().unwrap();
        }
    });
}

#[test]
fn many_requests_are_pending_together_and_each_finds_its_own_mirror() {
    on_two_nodes(|context| {
        let mut end = End::new();
        let mut vis = Vec::from_iter((0..8).map(|pair| {
            end.vi = end
                .nic
                .create_vi(&ViAttributes::default(), None, None)
                .unwrap();
            end.receive(1);
            (pair, end.vi.clone())
        }));
        let order = vis.clone();
        fastrand::Rng::with_seed(context.seed() + context.node() as u64).shuffle(&mut vis);
        vis.iter()
            .for_each(|(pair, vi)| request(context, &end.nic, vi, *pair, PATIENCE));
        for (pair, vi) in order {
            while vi.peer_done().unwrap().is_none() {}
            end.vi = vi;
            assert_eq!(end.exchange(&[pair]), [pair]);
        }
        context.barrier();
    });
}

#[test]
fn a_request_times_out_while_its_program_makes_no_call_and_keeps_its_receives() {
    on_two_nodes(|context| {
        let (end, millisecond) = (End::new(), Some(Duration::from_millis(1)));
        end.receive(8);
        if context.node() == 0 {
            request(context, &end.nic, &end.vi, 0, millisecond);
            assert_eq!(end.state(), ViState::ConnectPending);
        } else {
            context.sleep_ns(2_000_000);
            request(context, &end.nic, &end.vi, 0, millisecond);
            assert_eq!(end.vi.peer_wait(), Err(Error::Timeout));
        }
        context.barrier();
        if context.node() == 0 {
            assert_eq!(end.vi.peer_done(), Err(Error::Timeout));
        }
        assert_eq!(
            (end.vi.peer_done(), end.state()),
            (Err(Error::InvalidState), ViState::Idle)
        );
        end.connect(context);
        assert_eq!(end.exchange(b"kept"), b"kept");
        context.barrier();
    });
}

#[test]
fn a_handler_that_waits_for_a_peer_sees_the_time_out() {
    on_one_node(|context| {
        let (end, notes) = (End::new(), Notes::new());
        request(
            context,
            &end.nic,
            &end.vi,
            0,
            Some(Duration::from_millis(1)),
        );
        end.send(b"flushed");
        let note = notes.writer();
        end.vi
            .send_notify(move |vi, _| note(vi.peer_wait()))
            .unwrap();
        context.sleep_ns(1_000_000);
        assert_eq!(notes.take(context), [Err(Error::Timeout)]);
    });
}

#[test]
fn attributes_that_differ_fail_both_ends() {
    let usual = ViAttributes::default();
    let cases = [
        (
            ViAttributes {
                reliability: Reliability::Reception,
                ..usual
            },
            Error::InvalidReliability,
        ),
        (
            ViAttributes {
                max_transfer: 100,
                ..usual
            },
            Error::InvalidTransferSize,
        ),
    ];
    on_two_nodes(|context| {
        let end = End::new();
        for (other, error) in cases.clone() {
            end.vi
                .set_attributes(&[usual, other][context.node()])
                .unwrap();
            request(context, &end.nic, &end.vi, 0, PATIENCE);
            assert_eq!(
                (end.vi.peer_wait(), end.state()),
                (Err(error), ViState::Idle)
            );
            context.barrier();
        }
    });
}

#[test]
fn a_disconnect_ends_a_request() {
    on_one_node(|context| {
        let end = End::new();
        let (receive, host) = (end.receive(8), end.nic.attributes().address);
        let again = |timeout| end.vi.peer_request(b"", host, b"", timeout);
        assert!(matches!(
            again(Some(Duration::ZERO)),
            Err(Error::InvalidParameter(_))
        ));
        request(context, &end.nic, &end.vi, 0, None);
        assert_eq!(
            (again(None), end.vi.destroy()),
            (Err(Error::InvalidState), Err(Error::InvalidState))
        );
        end.vi.disconnect().unwrap();
        assert_eq!(end.vi.peer_done(), Err(Error::InvalidState));
        assert_eq!(end.vi.receive_done(), failure(receive, FLUSHED_RECEIVE));
        assert_eq!(end.vi.destroy(), Ok(()));
    });
}

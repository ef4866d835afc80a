//! What a VI does with work in each of its states.

use viaduct_sim::Channel;
use vipl::raw::Queue;

use super::*;

#[test]
fn a_vi_that_is_idle_or_pending_flushes_sends_and_holds_receives() {
    on_one_node(|_| {
        let (end, cq) = with_cq(1);
        let host = end.nic.host_by_name("node1").unwrap();
        for state in [ViState::Idle, ViState::ConnectPending] {
            if state == ViState::ConnectPending {
                end.vi.peer_request(b"", host, b"", None).unwrap();
            }
            let (send, _) = (end.send(b"early"), end.receive(8));
            assert_eq!(cq.done().unwrap().unwrap().queue, Queue::Send);
            assert_eq!(end.vi.send_done(), failure(send, FLUSHED_SEND));
            assert_eq!((cq.done(), end.vi.receive_done()), (Ok(None), Ok(None)));
            assert_eq!(end.state(), state);
        }
    });
}

#[test]
fn a_program_that_only_spins_on_a_status_sees_the_flush() {
    for level in LEVELS {
        on_two_nodes(|context| {
            let end = End::exposed(level);
            let receive = end.receive(8);
            end.connect(context);
            if context.node() == 0 {
                return context.sleep_ns(SETTLE_NS);
            }
            while read(receive).status == 0 {
                context.pause();
            }
            assert_eq!(read(receive).status, FLUSHED_RECEIVE);
        });
    }
}

/// With the last message of the handshake lost, the requester's first Send beats the agent's reply.
#[test]
fn a_thread_can_answer_a_message_while_another_is_still_in_the_accept() {
    const READY_TO_USE: [u8; 2] = [0x00, 0x14];
    /// Where a frame of connection management says what kind it is.
    const ATTRIBUTE: std::ops::Range<usize> = 78..80;
    let shared = Channel::new();
    let mut run = Stepped::new(Config::default()).unwrap();
    let mut first = true;
    run.with_cluster(|cluster| {
        cluster.intercept(move |_, frame| {
            let lost =
                frame.bytes.get(ATTRIBUTE) == Some(&READY_TO_USE) && std::mem::take(&mut first);
            Vec::from_iter((!lost).then_some(frame))
        });
    });
    run.spawn(0, |context| {
        let end = End::new();
        end.receive(4);
        end.connect(context);
        assert_eq!(end.exchange(b"ping"), b"ping");
        context.barrier();
    });
    run.spawn(1, |context| {
        let end = End::new();
        end.receive(4);
        shared.send(context, (end.vi.clone(), end.arena.handle));
        end.accept();
        context.barrier();
    });
    run.spawn(1, |context| {
        let (vi, handle) = shared.receive(context);
        let descriptor = vi.receive_wait(PATIENCE).unwrap();
        assert_eq!(vi.query().unwrap().state, ViState::ConnectPending);
        // SAFETY: it lies in an arena, and has just been taken back.
        unsafe { vi.post_send(descriptor, handle) }.unwrap();
        assert_eq!(vi.send_wait(PATIENCE), Ok(descriptor));
        context.barrier();
    });
    run.run().unwrap();
}

#[test]
fn a_vi_is_connected_many_times_over_at_any_level_with_old_packets_in_flight() {
    on_two_nodes(|context| {
        let end = End::new();
        let _quiet = errors_of(&end.nic);
        let (mut random, long) = (
            fastrand::Rng::with_seed(context.seed()),
            end.arena.buffer(&[0xEE; 20_000]),
        );
        for round in 0..60 {
            let reliability = LEVELS[random.usize(..3)];
            end.vi
                .set_attributes(&ViAttributes {
                    reliability,
                    ..ViAttributes::default()
                })
                .unwrap();
            end.receive(1);
            // Without this receive, a reliable connection ends by a fault.
            random.bool().then(|| end.receive_into(long));
            end.connect(context);
            assert_eq!(end.exchange(&[round]), [round], "{reliability:?}");
            context.barrier();
            end.send_from(long);
            context.sleep_ns([random.u64(..5000), random.u64(..5000)][context.node()]);
            end.vi.disconnect().unwrap();
            for done in [Vi::send_done, Vi::receive_done] {
                assert_ne!(done(&end.vi), Ok(None));
                assert_eq!(done(&end.vi), Err(Error::QueueEmpty));
            }
        }
    });
}

#[test]
fn a_send_whose_buffer_is_deregistered_under_way_is_partial() {
    const LENGTH: usize = 400_000;
    on_two_nodes(|context| {
        let end = End::new();
        end.receive(LENGTH);
        end.connect(context);
        if context.node() == 0 {
            let source = Arena::registered(&end.nic, &MemoryAttributes::default());
            let send = end.send_from(source.buffer(&vec![1; LENGTH]));
            context.sleep_ns(5000);
            end.nic.deregister(source.pointer(), source.handle).unwrap();
            let partial = status::DONE | status::PROTECTION_ERROR | status::PARTIAL_ERROR;
            assert_eq!(end.vi.send_wait(PATIENCE), failure(send, partial));
        }
        context.barrier();
    });
}

#[test]
fn thousands_of_refused_requests_leave_nothing_behind() {
    on_one_node(|context| {
        let end = End::new();
        let host = end.nic.host_by_name("node1").unwrap();
        let before = spy::usage();
        for _ in 0..2000 {
            assert_eq!(
                end.vi.connect(b"", host, DISCRIMINATOR, PATIENCE),
                Err(Error::NoMatch)
            );
        }
        context.sleep_ns(SETTLE_NS);
        assert_eq!(spy::usage(), before);
    });
}

#[test]
fn no_byte_lands_after_a_disconnect_or_a_deregistration_and_both_ends_finish() {
    const LENGTH: usize = 200_000;
    let endings: [fn(&End, Segment); 2] = [
        |end, _| end.vi.disconnect().unwrap(),
        |end, buffer| {
            end.nic
                .deregister(buffer.address as *const u8, buffer.handle)
                .unwrap()
        },
    ];
    for (level, ending) in LEVELS
        .into_iter()
        .flat_map(|level| endings.map(|each| (level, each)))
    {
        on_two_nodes(|context| {
            let end = End::exposed(level);
            let _quiet = errors_of(&end.nic);
            if context.node() == 0 {
                end.connect(context);
                end.send(&vec![1; LENGTH]);
                assert_ne!(end.vi.send_wait(PATIENCE), Err(Error::Timeout));
                return;
            }
            let buffer =
                Arena::registered(&end.nic, &MemoryAttributes::default()).buffer(&vec![0; LENGTH]);
            end.receive_into(buffer);
            end.connect(context);
            while contents(Segment {
                length: 1,
                ..buffer
            }) == [0]
            {
                context.pause();
            }
            ending(&end, buffer);
            let at_return = contents(buffer);
            assert_eq!(at_return[LENGTH - 1], 0);
            assert!(matches!(
                end.vi.receive_wait(PATIENCE),
                Err(Error::Descriptor { .. })
            ));
            context.sleep_ns(SETTLE_NS);
            assert!(contents(buffer) == at_return);
        });
    }
}

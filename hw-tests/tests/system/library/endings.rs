//! Disconnection, the Error state, flushing, and reclaiming what a process leaves.

use viaduct_driver::protocol::Call;
use viaduct_driver::runtime;
use viaduct_sim::Channel;

use super::*;

#[test]
fn a_disconnect_flushes_both_ends_and_keeps_what_had_finished() {
    on_two_nodes(|context| {
        let end = End::new();
        let receives = [8, 8, 8].map(|room| end.receive(room));
        end.connect(context);
        end.send(b"kept");
        end.vi.send_wait(PATIENCE).unwrap();
        context.sleep_ns(10_000);
        if context.node() == 0 {
            end.vi.disconnect().unwrap();
            assert_eq!(end.state(), ViState::Idle);
        }
        assert_eq!(
            end.vi.receive_wait(PATIENCE).map(message),
            Ok(b"kept".to_vec())
        );
        for flushed in &receives[1..] {
            assert_eq!(
                end.vi.receive_wait(PATIENCE),
                failure(*flushed, FLUSHED_RECEIVE)
            );
            assert_eq!(read(*flushed).status, FLUSHED_RECEIVE);
        }
        assert_eq!(end.vi.receive_done(), Err(Error::QueueEmpty));
        if context.node() == 1 {
            assert_eq!(end.state(), ViState::Error);
            assert_eq!(end.vi.destroy(), Err(Error::InvalidState));
            let late = end.receive(8);
            assert_eq!(end.vi.receive_done(), failure(late, FLUSHED_RECEIVE));
        }
        let unsent = end.send(b"late");
        assert_eq!(end.vi.send_done(), failure(unsent, FLUSHED_SEND));
        end.vi.disconnect().unwrap();
        end.vi.destroy().unwrap();
    });
}

#[test]
fn a_process_that_only_polls_and_one_that_sleeps_both_see_the_peer_go() {
    let ways: [fn(&End); 3] = [
        |end| while end.state() == ViState::Connected {},
        |end| while end.vi.receive_done() == Ok(None) {},
        |end| {
            assert!(matches!(
                end.vi.receive_wait(None),
                Err(Error::Descriptor { .. })
            ))
        },
    ];
    for notice in ways {
        on_two_nodes(|context| {
            let end = End::new();
            let receive = end.receive(8);
            end.connect(context);
            if context.node() == 0 {
                return context.sleep_ns(50_000);
            }
            notice(&end);
            assert_eq!(
                (end.state(), read(receive).status),
                (ViState::Error, FLUSHED_RECEIVE)
            );
        });
    }
}

#[test]
fn a_receiver_that_exits_at_once_does_not_fail_the_sends_that_it_got() {
    for (count, length) in [(1, 8), (40, 8), (3, 20_000)] {
        on_two_nodes(|context| {
            let end = End::new();
            if context.node() == 0 {
                end.connect(context);
                (0..count).for_each(|_| _ = end.send(&vec![7; length]));
                (0..count).for_each(|_| _ = end.vi.send_wait(PATIENCE).unwrap());
            } else {
                (0..count).for_each(|_| _ = end.receive(length));
                end.connect(context);
                (0..count).for_each(|_| _ = end.vi.receive_wait(PATIENCE).unwrap());
            }
        });
    }
}

#[test]
fn a_sender_that_exits_at_once_does_not_lose_the_sends_that_had_finished() {
    on_two_nodes(|context| {
        let end = End::new();
        (0..20).for_each(|_| _ = end.receive(3000));
        end.connect(context);
        if context.node() == 0 {
            (0..20).for_each(|index| _ = end.send(&[index; 3000]));
            (0..20).for_each(|_| _ = end.vi.send_wait(PATIENCE).unwrap());
        } else {
            for index in 0..20 {
                assert_eq!(
                    end.vi.receive_wait(PATIENCE).map(message),
                    Ok(vec![index; 3000])
                );
            }
        }
    });
}

#[test]
fn a_message_with_no_receive_breaks_both_ends() {
    on_two_nodes(|context| {
        let end = End::new();
        end.connect(context);
        if context.node() == 0 {
            end.send(b"unwanted");
            assert!(matches!(
                end.vi.send_wait(PATIENCE),
                Err(Error::Descriptor { .. })
            ));
        }
        context.sleep_ns(50_000);
        assert_eq!(end.state(), ViState::Error);
        context.barrier();
    });
}

#[test]
fn a_vi_is_reused_while_flushed_receives_take_its_ring_round() {
    on_two_nodes(|context| {
        let end = End::new();
        for round in 0..6 {
            end.receive(1);
            let spare = end.arena.buffer(&[0]);
            (0..400).for_each(|_| _ = end.receive_into(spare));
            end.connect(context);
            assert_eq!(end.exchange(&[round]), [round]);
            context.barrier();
            end.vi.disconnect().unwrap();
            let taken = std::iter::repeat_with(|| end.vi.receive_done());
            assert_eq!(
                taken
                    .take_while(|taken| *taken != Err(Error::QueueEmpty))
                    .count(),
                400
            );
        }
    });
}

#[test]
fn a_thread_that_sleeps_wakes_when_another_disconnects_or_closes() {
    for closes in [false, true] {
        let shared = Channel::new();
        let mut run = Stepped::new(Config::default()).unwrap();
        run.spawn(0, |context| {
            let end = End::new();
            end.receive(8);
            shared.send(context, end.vi.clone());
            context.sleep_ns(100_000);
            if !closes {
                end.vi.disconnect().unwrap();
                context.sleep_ns(1000);
            }
        });
        let sleeper = run.spawn(0, |context| {
            shared.receive(context).receive_wait(None).err()
        });
        run.run().unwrap();
        match sleeper.result() {
            Some(Error::InvalidParameter(_)) if closes => {}
            Some(Error::Descriptor {
                status: FLUSHED_RECEIVE,
                ..
            }) if !closes => {}
            other => panic!("{other:?}"),
        }
    }
}

#[test]
fn no_byte_lands_after_a_close_in_mid_transfer() {
    const LENGTH: usize = 400_000;
    on_two_nodes(|context| {
        let end = End::new();
        if context.node() == 0 {
            end.connect(context);
            let send = end.send(&vec![1; LENGTH]);
            assert_eq!(end.vi.send_wait(PATIENCE), failure(send, FLUSHED_SEND));
            return;
        }
        let buffer = read(end.receive(LENGTH)).segments[0];
        end.connect(context);
        while contents(Segment {
            length: 1,
            ..buffer
        }) == [0]
        {
            context.pause();
        }
        drop(end);
        let at_close = contents(buffer);
        assert_eq!(at_close[LENGTH - 1], 0);
        context.sleep_ns(100_000);
        assert!(contents(buffer) == at_close);
    });
}

#[test]
fn every_page_and_all_address_space_come_back_from_processes_that_close_or_vanish() {
    on_one_node(|context| {
        let end = End::new();
        let (first_vi, all_space) = (end.vi.id(), end.nic.attributes().max_registered_bytes);
        end.nic.create_cq(1).unwrap();
        drop(end);

        for _ in 0..2 {
            let vanishing = runtime::open().unwrap();
            spy::ask(&*vanishing, Call::Reserve(all_space));
            drop(vanishing);
            context.sleep_ns(10_000);
        }

        let nics: Vec<_> = std::iter::from_fn(|| Nic::open("nic0").ok()).collect();
        assert_eq!(nics.len(), 63);
        assert!(
            matches!(Nic::open("nic0"), Err(Error::Open(text)) if text.contains("close another"))
        );
        let vi = nics[62]
            .create_vi(&ViAttributes::default(), None, None)
            .unwrap();
        assert_eq!(vi.id(), first_vi);
    });
}

//! Work queues, completion queues and waiting.

use viaduct_abi::counters::counter;
use vipl::raw::Queue;

use super::*;

fn next(cq: &Cq, end: &End) -> Queue {
    let completion = cq.wait(PATIENCE).unwrap();
    assert_eq!(completion.vi, end.vi.id());
    completion.queue
}

#[test]
fn each_entry_names_a_queue_whose_descriptor_is_ready() {
    on_two_nodes(|context| {
        let (end, cq) = with_cq(1);
        (0..10).for_each(|_| _ = end.receive(100));
        end.connect(context);
        assert_eq!(end.vi.receive_wait(PATIENCE), Err(Error::QueueFeedsCq));
        (0..10).for_each(|index| _ = end.send(&vec![index; 10 * usize::from(index)]));
        let mut received = Vec::new();
        for _ in 0..20 {
            match next(&cq, &end) {
                Queue::Send => assert!(end.vi.send_done().unwrap().is_some()),
                Queue::Receive => {
                    received.push(message(end.vi.receive_done().unwrap().unwrap()).len())
                }
            }
        }
        assert_eq!(received, [0, 10, 20, 30, 40, 50, 60, 70, 80, 90]);
        assert_eq!(cq.done(), Ok(None));
        context.barrier();
    });
}

#[test]
fn a_full_queue_refuses_one_more_and_a_flush_larger_than_its_cq_loses_nothing() {
    on_one_node(|_| {
        let (end, cq) = with_cq(1);
        let depth = end.nic.attributes().max_descriptors;
        for _ in 0..3 {
            (0..depth).for_each(|_| _ = end.receive(0));
            let one_more = end.arena.place(Descriptor::default());
            // SAFETY: arenas are never freed.
            let posted = unsafe { end.vi.post_receive(one_more, end.arena.handle) };
            assert_eq!(posted, Err(Error::QueueFull));
            end.vi.disconnect().unwrap();
            end.vi.disconnect().unwrap();
            (0..depth).for_each(|_| {
                assert!(matches!(
                    end.vi.receive_done(),
                    Err(Error::Descriptor { .. })
                ))
            });
        }
        assert_eq!(std::iter::from_fn(|| cq.done().unwrap()).count(), 3 * depth);
    });
}

#[test]
fn a_cq_holds_what_was_asked_and_says_when_it_has_overflowed() {
    const ENTRIES: usize = 2048;
    on_two_nodes(|context| {
        let (end, cq) = with_cq(ENTRIES);
        let errors = errors_of(&end.nic);
        end.connect(context);
        let descriptors =
            Vec::from_iter((0..ENTRIES / 4).map(|_| end.arena.place(Descriptor::default())));
        let queue = [Queue::Send, Queue::Receive][context.node()];
        let complete = |count: usize| {
            let post = |queue| {
                for descriptor in &descriptors[..count] {
                    // SAFETY: arenas are never freed, and each was taken back before.
                    let posted = unsafe {
                        match queue {
                            Queue::Send => end.vi.post_send(*descriptor, end.arena.handle),
                            Queue::Receive => end.vi.post_receive(*descriptor, end.arena.handle),
                        }
                    };
                    posted.unwrap();
                }
            };
            for turn in [Queue::Receive, Queue::Send] {
                (turn == queue).then(|| post(queue));
                context.barrier();
            }
            let done = [Vi::send_done, Vi::receive_done][context.node()];
            (0..count).for_each(|_| while done(&end.vi).unwrap().is_none() {});
            context.sleep_ns(1000);
        };
        let drain = || std::iter::from_fn(|| cq.done().unwrap()).count();

        (0..4).for_each(|_| complete(ENTRIES / 4));
        assert_eq!(drain(), ENTRIES);
        (0..4).for_each(|_| complete(ENTRIES / 4));
        complete(1);
        assert_eq!(cq.done(), Err(Error::CqOverflow));
        let [report] = errors.take(context)[..] else {
            panic!("one report is due")
        };
        assert_eq!(
            (report.code, report.cq),
            (ErrorCode::Catastrophic, Some(cq.id()))
        );
        assert_eq!(drain(), ENTRIES);
        context.barrier();
    });
}

#[test]
fn a_destroyed_vi_takes_its_entries_with_it_and_frees_its_cq() {
    on_one_node(|_| {
        let (end, cq) = with_cq(16);
        end.send(b"not connected");
        assert_eq!(end.vi.destroy(), Err(Error::InvalidState));
        assert!(end.vi.send_done().is_err());
        assert_eq!(cq.destroy(), Err(Error::InUse));
        end.vi.destroy().unwrap();
        assert_eq!(cq.done(), Ok(None));
        cq.destroy().unwrap();
        assert!(matches!(cq.done(), Err(Error::InvalidParameter(_))));
        assert!(matches!(end.vi.query(), Err(Error::InvalidParameter(_))));
    });
}

#[test]
fn a_wait_lasts_as_long_as_its_time_out() {
    on_one_node(|context| {
        let (end, cq) = (End::new(), with_cq(1));
        end.receive(8);
        for microseconds in [0, 5, 3000] {
            let timeout = Some(Duration::from_micros(microseconds));
            let waits: [&dyn Fn() -> Option<Error>; 2] =
                [&|| end.vi.receive_wait(timeout).err(), &|| {
                    cq.1.wait(timeout).err()
                }];
            for wait in waits {
                let before = context.now_ns();
                assert_eq!(wait(), Some(Error::Timeout));
                let waited = context.now_ns() - before;
                assert!(
                    (microseconds * 1000..microseconds * 1000 + 3000).contains(&waited),
                    "{waited}"
                );
            }
        }
    });
}

/// The delays straddle the moment at which a wait stops polling and arms the interrupt.
#[test]
fn no_wake_up_is_lost_between_polling_and_sleeping() {
    on_two_nodes(|context| {
        let mut random = fastrand::Rng::with_seed(context.seed() + context.node() as u64);
        let end = End::new();
        (0..150).for_each(|_| _ = end.receive(1));
        end.connect(context);
        let interrupts = context.counter(context.node(), counter::INTERRUPTS);
        for turn in 0..300 {
            if turn % 2 == context.node() {
                context.sleep_ns(random.u64(16_000..24_000));
                end.send(&[turn as u8]);
            } else {
                assert_eq!(end.vi.receive_wait(None).map(message), Ok(vec![turn as u8]));
            }
        }
        assert!(context.counter(context.node(), counter::INTERRUPTS) > interrupts + 20);
        context.barrier();
    });
}

#[test]
fn a_lone_send_is_pushed_but_a_burst_is_not() {
    on_two_nodes(|context| {
        let end = End::new();
        (0..55).for_each(|_| _ = end.receive(8));
        end.connect(context);
        if context.node() == 0 {
            let pushes = || context.counter(0, counter::PUSHES);
            for _ in 0..5 {
                end.send(b"lone");
                end.vi.send_wait(PATIENCE).unwrap();
            }
            assert_eq!(pushes(), 5);
            (0..50).for_each(|_| _ = end.send(b"burst"));
            (0..50).for_each(|_| _ = end.vi.send_wait(PATIENCE).unwrap());
            assert!(pushes() <= 7);
        }
        context.barrier();
    });
}

//! Notify handlers, and the provider thread that runs them.

use std::thread;

use vipl::raw::Queue;

use super::*;

/// What a handler was given, in a form that can pass between threads.
fn address(taken: Result<*mut Descriptor, Error>) -> Result<usize, Error> {
    taken.map(|descriptor| descriptor as usize)
}

#[test]
fn each_handler_takes_one_descriptor_in_order_on_another_thread() {
    on_two_nodes(|context| {
        let (end, notes, own) = (End::new(), Notes::new(), thread::current().id());
        let handler = |number: usize| {
            let note = notes.writer();
            move |_: &Vi, taken| {
                assert_ne!(thread::current().id(), own);
                note((number, address(taken)));
            }
        };
        assert_eq!(end.vi.send_notify(handler(9)), Err(Error::QueueEmpty));
        let receives = [8; 4].map(|room| end.receive(room));
        (0..2).for_each(|number| end.vi.receive_notify(handler(number)).unwrap());
        end.connect(context);
        assert_eq!(notes.take(context), []);
        context.barrier();

        let sends = [b"a", b"b", b"c"].map(|bytes| end.send(bytes));
        assert_eq!(
            notes.take(context),
            [0, 1].map(|number| (number, Ok(receives[number] as usize)))
        );
        assert_eq!(end.vi.receive_done(), Ok(Some(receives[2])));
        end.vi.send_notify(handler(2)).unwrap();
        assert_eq!(notes.take(context), [(2, Ok(sends[0] as usize))]);
        assert_eq!(end.vi.send_done(), Ok(Some(sends[1])));

        end.vi.receive_notify(handler(3)).unwrap();
        context.barrier();
        if context.node() == 0 {
            end.vi.disconnect().unwrap();
        }
        assert_eq!(
            notes.take(context),
            [(3, failure(receives[3], FLUSHED_RECEIVE))]
        );
    });
}

#[test]
fn a_queue_that_feeds_a_cq_notifies_only_through_that() {
    on_two_nodes(|context| {
        let ((end, cq), notes) = (with_cq(1), Notes::new());
        let receive = end.receive(8);
        assert_eq!(end.vi.receive_notify(|_, _| {}), Err(Error::QueueFeedsCq));
        let note = notes.writer();
        cq.notify(move |_, entry| note((entry.vi, entry.queue)))
            .unwrap();
        end.connect(context);
        if context.node() == 0 {
            (0..2).for_each(|_| context.sleep_ns(SETTLE_NS));
            end.send(b"one");
        } else {
            assert_eq!(notes.take(context), []);
        }
        context.barrier();
        let queue = [Queue::Send, Queue::Receive][context.node()];
        assert_eq!(notes.take(context), [(end.vi.id(), queue)]);
        assert_eq!(cq.done(), Ok(None));
        if context.node() == 1 {
            assert_eq!(end.vi.receive_done(), Ok(Some(receive)));
        }
        context.barrier();
    });
}

/// Sends each message back from its own descriptor, and asks for the next.
fn echo(vi: &Vi, handle: MemoryHandle) {
    let handler = move |vi: &Vi, taken: Result<*mut Descriptor, Error>| {
        let Ok(descriptor) = taken else { return };
        // SAFETY: it lies in an arena, and has just been taken back.
        unsafe { vi.post_send(descriptor, handle) }.unwrap();
        vi.send_wait(PATIENCE).unwrap();
        echo(vi, handle);
    };
    vi.receive_notify(handler).unwrap();
}

/// Gives the time of each echo. The first message races the end of the accept.
fn echoes(seed: u64) -> Vec<u64> {
    let config = Config {
        seed: Some(seed),
        ..Config::default()
    };
    let times = Stepped::run_on_each(config, |context| {
        let (end, mut times) = (End::new(), Vec::new());
        (0..61).for_each(|_| _ = end.receive(1));
        if context.node() == 1 {
            echo(&end.vi, end.arena.handle);
        }
        end.connect(context);
        if context.node() == 0 {
            let mut random = fastrand::Rng::with_seed(seed);
            for turn in 0..60 {
                assert_eq!(end.exchange(&[turn]), [turn]);
                times.push(context.now_ns());
                context.sleep_ns(random.u64(..4000));
            }
            context.sleep_ns(SETTLE_NS);
        }
        context.barrier();
        times
    });
    times.unwrap().remove(0)
}

#[test]
fn a_server_made_only_of_handlers_misses_no_message_and_replays_from_its_seed() {
    assert_eq!(echoes(5), echoes(5));
    assert_ne!(echoes(5), echoes(6));
}

#[test]
fn a_handler_can_destroy_its_vi_and_close_its_nic() {
    on_one_node(|context| {
        let (end, notes) = (End::new(), Notes::new());
        end.receive(8);
        let (End { nic, vi, .. }, note) = (end, notes.writer());
        let first = move |vi: &Vi, _| {
            note(vi.destroy());
            note(nic.create_cq(1).map(drop));
            drop(nic);
            note(Ok(()));
        };
        vi.receive_notify(first).unwrap();
        vi.receive_notify(|_, _| panic!("its VI has gone")).unwrap();
        vi.disconnect().unwrap();
        assert_eq!(notes.take(context), [Ok(()), Ok(()), Ok(())]);
        assert!(matches!(vi.query(), Err(Error::InvalidParameter(_))));
    });
}

#[test]
fn closing_waits_for_the_handler_that_runs_and_drops_the_rest() {
    on_one_node(|context| {
        let (end, elsewhere, notes) = (End::new(), open(), Notes::new());
        let (note, token) = (notes.writer(), Arc::new(()));
        let share = token.clone();
        (0..2).for_each(|_| _ = end.send(b"flushed"));
        let slow = move |_: &Vi, _| note(elsewhere.connect_wait(b"", PATIENCE).err());
        end.vi.send_notify(slow).unwrap();
        end.vi
            .send_notify(move |_, _| panic!("called with {share:?}"))
            .unwrap();
        assert_eq!(notes.take(context), []);
        drop(end);
        assert_eq!(*notes.0.lock().unwrap(), [Some(Error::Timeout)]);
        assert_eq!(Arc::strong_count(&token), 1);
    });
}

#[test]
fn a_handler_goes_with_its_cq() {
    on_one_node(|context| {
        let (nic, token) = (open(), Arc::new(()));
        let (cq, share) = (nic.create_cq(1).unwrap(), token.clone());
        cq.notify(move |_, _| panic!("called with {share:?}"))
            .unwrap();
        context.sleep_ns(SETTLE_NS);
        cq.destroy().unwrap();
        assert!(matches!(
            cq.notify(|_, _| {}),
            Err(Error::InvalidParameter(_))
        ));
        // This one has the same number.
        let cq = nic.create_cq(1).unwrap();
        End::on(nic, Some(&cq)).send(b"flushed");
        assert_eq!(Arc::strong_count(&token), 1);
    });
}

#[test]
fn a_run_ends_while_a_handler_is_blocked_but_fails_if_one_panics() {
    let run_with = |handler: fn(&Vi)| {
        let mut run = Stepped::new(Config::default()).unwrap();
        run.spawn(0, move |context| {
            let end = End::new();
            end.receive(8);
            end.send(b"flushed");
            end.vi.send_notify(move |vi, _| handler(vi)).unwrap();
            context.sleep_ns(SETTLE_NS);
            std::mem::forget(end);
        });
        run.run().map(drop)
    };
    assert_eq!(run_with(|vi| drop(vi.receive_wait(None))), Ok(()));
    let outcome = run_with(|_| panic!("on purpose"));
    assert!(outcome.unwrap_err().to_string().contains("on purpose"));
}

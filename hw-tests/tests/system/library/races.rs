//! Threads that share objects, in orders that a seed chooses. They change places only where a call
//! waits; `cli/tests/launch/threads.c` has threads that truly run at once.

use std::sync::OnceLock;

use super::*;

/// Runs `thread` so many times over on node 0, each with its number and with what `make` gave.
pub fn race<S: Send + Sync, T: Send>(
    seed: u64,
    threads: usize,
    make: impl Fn() -> S + Sync,
    thread: impl Fn(&Context, usize, &S) -> T + Sync,
) -> Vec<T> {
    let (shared, make, thread) = (&OnceLock::new(), &make, &thread);
    let mut run = Stepped::new(Config {
        seed: Some(seed),
        ..Config::default()
    })
    .unwrap();
    let tasks = Vec::from_iter((0..threads).map(|number| {
        run.spawn(0, move |context| {
            if number == 0 {
                assert!(shared.set(make()).is_ok());
            }
            context.barrier();
            thread(context, number, shared.get().unwrap())
        })
    }));
    run.run().unwrap();
    tasks.into_iter().map(|task| task.result()).collect()
}

#[test]
fn of_threads_that_destroy_one_cq_one_succeeds_and_the_cq_that_gets_its_number_is_unharmed() {
    for seed in 0..8 {
        let make = || {
            let nic = open();
            (nic.create_cq(1).unwrap(), nic)
        };
        let destroyed = race(seed, 6, make, |context, number, (cq, nic)| {
            let destroyed = match number {
                0..3 => cq.destroy().is_ok(),
                3 => !matches!(cq.wait(None), Err(Error::InvalidParameter(_))),
                4 => !matches!(cq.resize(5000), Ok(()) | Err(Error::InvalidParameter(_))),
                _ => false,
            };
            let other = nic.create_cq(1).unwrap();
            context.barrier();
            assert_eq!(other.resize(5000).and(other.destroy()), Ok(()));
            destroyed
        });
        assert_eq!(destroyed.iter().filter(|each| **each).count(), 1);
    }
}

#[test]
fn threads_that_wait_on_one_queue_get_a_descriptor_each() {
    for seed in 0..4 {
        let make = || {
            let end = End::new();
            (0..4).for_each(|_| _ = end.receive(0));
            (end.vi, end.nic)
        };
        let taken = race(seed, 6, make, |context, number, (vi, _)| match number {
            0 | 1 => {
                context.sleep_ns(SETTLE_NS);
                vi.disconnect().unwrap();
                None
            }
            _ => match vi.receive_wait(None) {
                Err(Error::Descriptor { address, .. }) => Some(address),
                other => panic!("{other:?}"),
            },
        });
        assert_eq!(
            std::collections::BTreeSet::from_iter(taken.into_iter().flatten()).len(),
            4
        );
    }
}

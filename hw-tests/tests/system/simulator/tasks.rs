//! How tasks take turns, and how a run fails.

use super::send_one_message;
use std::sync::Mutex;
use std::time::Duration;
use viaduct_sim::{Channel, Config, Context, Error, Failure, Stepped, Violation};
use vipl::raw::Nic;

fn failure_of(config: Config, program: impl Fn(&Context) + Sync) -> Failure {
    match Stepped::run_on_each(config, program) {
        Err(Error::Failed { failure, .. }) => failure,
        other => panic!("the run gave {other:?}"),
    }
}

#[test]
fn time_passes_only_while_tasks_wait_and_channels_take_none() {
    let channel = Channel::new();
    let mut run = Stepped::new(Config::default()).unwrap();
    let start = run.with_cluster(|cluster| cluster.now_ns());
    run.spawn(0, |context| {
        for value in [1, 2] {
            context.sleep_ns(1_000_000);
            channel.send(context, value);
        }
    });
    let heard = run.spawn(1, |context| {
        [(); 2].map(|()| (channel.receive(context), context.now_ns() - start))
    });
    assert_eq!(run.run().unwrap().time_ns, start + 2_000_000);
    assert_eq!(heard.result(), [(1, 1_000_000), (2, 2_000_000)]);
}

#[test]
fn the_seed_picks_the_order_of_tasks_and_none_passes_a_barrier_early() {
    let order = |seed| {
        let turns = Mutex::new(Vec::new());
        let config = Config {
            nodes: 1,
            seed: Some(seed),
            ..Config::default()
        };
        let mut run = Stepped::new(config).unwrap();
        for task in 0..4 {
            let turns = &turns;
            run.spawn(0, move |context| {
                for round in 0..5 {
                    turns.lock().unwrap().push((round, task));
                    context.barrier();
                }
            });
        }
        run.run().unwrap();
        turns.into_inner().unwrap()
    };
    let first = order(1);
    assert!(first.len() == 20 && first.is_sorted_by_key(|(round, _)| round));
    assert_eq!(first, order(1));
    assert_ne!(first, order(2));
}

#[test]
fn a_time_out_counts_simulated_time() {
    let waited_ms = Stepped::run_on_each(Config::default(), |context| {
        let nic = Nic::open("/dev/via_eth0").unwrap();
        let start = context.now_ns();
        let outcome = nic.connect_wait(b"nobody", Some(Duration::from_secs(30)));
        assert!(outcome.is_err());
        (context.now_ns() - start) / 1_000_000
    });
    assert_eq!(waited_ms.unwrap(), [30_000; 2]);
}

#[test]
fn a_panic_ends_the_run_and_says_how_to_replay_it() {
    let config = Config {
        seed: Some(42),
        ..Config::default()
    };
    let outcome = Stepped::run_on_each(config, |context| {
        let nic = Nic::open("/dev/via_eth0").unwrap();
        context.barrier();
        assert!(context.node() == 0, "on purpose");
        drop(nic.connect_wait(b"nobody", None));
    });
    let message = outcome.unwrap_err().to_string();
    let ending = "task 1 on node1 panicked: on purpose; replay with VIADUCT_SEED=42";
    assert!(message.ends_with(ending), "{message}");
}

#[test]
fn a_deadlock_names_what_each_task_waits_for() {
    let failure = failure_of(Config::default(), |context| match context.node() {
        0 => context.barrier(),
        _ => drop(Nic::open("nic0").unwrap().connect_wait(b"nobody", None)),
    });
    let waiting = "task 0 on node0 waits at the barrier \
                   and task 1 on node1 waits for its card or its agent"
        .into();
    assert_eq!(failure, Failure::Deadlock { waiting });
}

#[test]
fn polling_for_ever_reaches_the_limit_of_time_and_a_long_run_that_of_cycles() {
    let config = Config {
        nodes: 1,
        ..Config::default()
    };
    let failure = failure_of(config, |_| {
        let nic = Nic::open("nic0").unwrap();
        let cq = nic.create_cq(1).unwrap();
        while cq.done().unwrap().is_none() {}
    });
    let waiting = "task 0 on node0 polls".into();
    assert_eq!(failure, Failure::Limit { waiting });

    let config = Config {
        cycle_limit: 2500,
        ..Config::default()
    };
    let failure = failure_of(config, |context| _ = send_one_message(context));
    assert!(matches!(failure, Failure::Limit { .. }));
}

#[test]
fn a_broken_rule_ends_the_run() {
    let failure = failure_of(Config::default(), |context| {
        // The agent's queues lie at the lowest IOVA but one.
        context.with_cluster(|cluster| cluster.unmap(1, viaduct_abi::Iova(0x1000)));
        send_one_message(context);
    });
    let Failure::Rule { node: 1, violation } = failure else {
        panic!("{failure}");
    };
    assert!(matches!(violation, Violation::Unmapped { .. }));
}

//! Idle connections whose peer goes without a word, and those whose peer only seems to.

use viaduct_sim::{Congestion, Error as RunError, Failure, Faults, SharedCard};

use super::*;

const MILLISECOND_NS: u64 = 1_000_000;
const SECOND_NS: u64 = 1000 * MILLISECOND_NS;

/// Neither node sees the other's link go down.
fn switched() -> Config {
    Config {
        switch_buffer: Some(256 << 10),
        ..Config::default()
    }
}

fn shared() -> Config {
    Config {
        shared: vec![SharedCard::of(0..2)],
        ..Config::default()
    }
}

/// Node 0 only waits to receive. Checks that it hears of `failure` within so many milliseconds of
/// that returning, and its handler 250 ms later. A millisecond is allowed for stopping the VI.
fn assert_heard(name: &str, config: Config, most_ms: u64, failure: fn(&Context)) {
    run(config, |context| {
        let end = End::new();
        let errors = errors_of(&end.nic);
        let receive = end.receive(8);
        end.connect(context);
        context.barrier();
        if context.node() == 0 {
            failure(context);
            let start_ns = context.now_ns();
            let outcome = end.vi.receive_wait(None);
            assert_eq!(outcome, super::failure(receive, FLUSHED_RECEIVE));
            let taken_ms = (context.now_ns() - start_ns) / MILLISECOND_NS;
            println!("{name}: {taken_ms} ms");
            assert!(taken_ms <= most_ms, "{name}");
            context.sleep_ns(250 * MILLISECOND_NS);
            assert_eq!(codes(errors.take(context)), [ErrorCode::ConnectionLost]);
        }
        context.barrier();
    });
}

fn pull_host(context: &Context) {
    (context.with_cluster(|cluster| cluster.set_pcie_link(1, false))).unwrap();
}

fn set_cable(context: &Context, node: usize, plugged: bool) {
    context.with_cluster(|cluster| cluster.set_cable(node, plugged));
}

#[test]
fn a_dead_host_or_a_cut_cable_ends_a_wait_and_reaches_the_handler() {
    assert_heard("dead host", Config::default(), 10_000, pull_host);
    assert_heard("dead adapter", shared(), 10_000, pull_host);
    assert_heard("far cable", switched(), 10_000, |it| {
        set_cable(it, 1, false)
    });
    assert_heard("own cable", switched(), 251, |it| set_cable(it, 0, false));
    let hasty = Config {
        peer_timeout: Some(Duration::from_millis(80)),
        ..Config::default()
    };
    assert_heard("dead agent, at 80 ms", hasty, 80, |it| it.stop_agent(1));
}

#[test]
fn so_does_a_peer_that_answers_but_has_forgotten_the_connection() {
    assert_heard("new agent", Config::default(), 2000, |context| {
        context.stop_agent(1);
        context.replace_agent(1);
    });
    // The other end gives up at once, and its farewells are lost.
    assert_heard("cable out for 3 s", switched(), 2000, |context| {
        set_cable(context, 1, false);
        context.sleep_ns(3 * SECOND_NS);
        set_cable(context, 1, true);
    });
}

#[test]
fn an_event_tells_a_send_whose_retries_ran_out_from_one_that_was_refused() {
    run(switched(), |context| {
        let end = End::new();
        let (_errors, events) = (errors_of(&end.nic), end.nic.create_event_queue().unwrap());
        end.vi.watch(&events, 0).unwrap();
        // The peer posts no receive.
        for is_cut in [true, false] {
            end.connect(context);
            context.barrier();
            if context.node() == 0 {
                set_cable(context, 1, !is_cut);
                end.send(b"hello");
                let event = events.wait(Some(Duration::from_secs(1))).unwrap();
                assert!(
                    matches!(event, vipl::raw::Event::Broken { peer_lost, .. } if peer_lost == is_cut),
                    "{event:?}"
                );
                end.vi.send_done().unwrap_err();
                set_cable(context, 1, true);
            }
            context.barrier();
            end.vi.disconnect().unwrap();
            context.barrier();
        }
    });
}

#[test]
fn a_direct_vi_breaks_when_its_peer_on_the_same_card_has_left() {
    on_one_node(|context| {
        let [stayer, leaver] = [End::new(), End::new()];
        let (_errors, receive) = (errors_of(&stayer.nic), stayer.receive(8));
        let addresses = [&stayer, &leaver].map(|end| end.vi.address().unwrap());
        stayer.vi.connect_direct(&addresses[1]).unwrap();
        leaver.vi.connect_direct(&addresses[0]).unwrap();
        context.sleep_ns(20 * SECOND_NS);
        assert_eq!(stayer.state(), ViState::Connected);
        leaver.vi.disconnect().unwrap();
        let outcome = stayer.vi.receive_wait(Some(Duration::from_millis(2001)));
        assert_eq!(outcome, failure(receive, FLUSHED_RECEIVE));
    });
}

#[test]
fn an_idle_connection_outlasts_heavy_loss_and_a_peer_that_makes_no_call() {
    for config in [Config::default(), shared()] {
        let has_wire = config.shared.is_empty();
        run(config, |context| {
            let set_faults = |faults| context.with_cluster(|cluster| cluster.set_faults(faults));
            let end = End::new();
            end.receive(8);
            end.connect(context);
            context.barrier();
            if context.node() == 0 {
                set_faults(Faults::each(0.25));
                // A task that wakes keeps the probes going.
                (0..15).for_each(|_| context.sleep_ns(SECOND_NS));
                set_faults(Faults::NONE);
                let lost = context.with_cluster(|cluster| cluster.network_counters().lost);
                assert_eq!(lost > 10, has_wire);
            }
            context.barrier();
            assert_eq!(end.exchange(b"alive"), b"alive");
            context.barrier();
        });
    }
}

/// The traffic lasts longer than the peer time-out, which is 50,000 times shorter than usual.
#[test]
fn probes_get_through_an_incast_whether_the_switch_drops_or_pauses() {
    const BYTES: usize = 400_000;
    const MESSAGES: usize = 4;
    for pause in [None, Some(16 << 10)] {
        let config = Config {
            nodes: 3,
            switch_buffer: Some(64 << 10),
            congestion: Congestion {
                pause,
                ..Congestion::default()
            },
            peer_timeout: Some(Duration::from_micros(200)),
            ..Config::default()
        };
        run(config, |context| {
            let is_target = context.node() == 1;
            let ends = Vec::from_iter((0..1 + usize::from(is_target)).map(|_| End::new()));
            let buffers = Vec::from_iter(ends.iter().map(|end| end.arena.buffer(&[0; BYTES])));
            for (end, buffer) in ends.iter().zip(&buffers) {
                if is_target {
                    (0..MESSAGES).for_each(|_| _ = end.receive_into(*buffer));
                    end.accept();
                } else {
                    end.request("node1").unwrap();
                }
            }
            context.barrier();
            if !is_target {
                (0..MESSAGES).for_each(|_| _ = ends[0].send_from(buffers[0]));
                (0..MESSAGES).for_each(|_| _ = ends[0].vi.send_wait(PATIENCE).unwrap());
            }
            context.barrier();
            assert!(ends.iter().all(|end| end.state() == ViState::Connected));
            let counters = context.with_cluster(|cluster| cluster.network_counters());
            assert!(pause.map_or(counters.switch_dropped, |_| counters.switch_pauses) > 0);
            context.barrier();
        });
    }
}

/// Node 1 has so many peers that its agent takes their frames in batches.
#[test]
fn probes_neither_hide_a_deadlock_nor_make_a_long_sleep_costly() {
    const NODES: usize = 8;
    let config = Config {
        nodes: NODES,
        ..Config::default()
    };
    let outcome = Stepped::run_on_each(config, |context| {
        let count = if context.node() == 1 { NODES - 1 } else { 1 };
        let ends = Vec::from_iter((0..count).map(|_| End::new()));
        for end in &ends {
            end.receive(8);
            match context.node() {
                1 => end.accept(),
                _ => _ = end.request("node1").unwrap(),
            }
        }
        context.barrier();
        let [short, long] = [2, 40].map(|seconds| {
            let before = context.card_cycles();
            context.sleep_ns(seconds * SECOND_NS);
            context.card_cycles() - before
        });
        assert!(0 < short && long < 4 * short, "{short} {long}");
        ends[0].vi.receive_wait(None).map(drop)
    });
    let Err(RunError::Failed {
        failure: Failure::Deadlock { .. },
        time_ns,
        ..
    }) = outcome
    else {
        panic!("{outcome:?}");
    };
    assert!(time_ns < 44 * SECOND_NS);
}

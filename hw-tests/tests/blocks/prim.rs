//! The primitives of `hw/src/prim`.

use std::collections::VecDeque;

use viaduct_hw::bundles::Incoming;
use viaduct_hw::prelude::*;
use viaduct_hw_tests::{Bench, Model, rng};

/// Chances that the giver and the taker stall.
const STALLS: [(f64, f64); 5] = [(0.0, 0.0), (0.0, 0.8), (0.8, 0.0), (0.3, 0.3), (0.7, 0.7)];

fn stage() -> Model {
    Model::new(Stage::<Incoming>::default)
}

fn slice() -> Model {
    Model::new(Slice::<Incoming>::default)
}

fn fifo() -> Model {
    Model::new(Fifo::<Incoming, 8>::default)
}

fn uneven_fifo() -> Model {
    Model::new(Fifo::<Incoming, 11>::default)
}

fn arbiter() -> Bench {
    Bench::new(Arbiter::<Bits<16>, 3>::default)
}

#[test]
fn stage_slice_and_fifo_keep_every_item_in_order_under_stalls() {
    for model in [stage(), slice(), fifo(), uneven_fifo()] {
        for (pause, stall) in STALLS {
            let (mut bench, mut rng) = (Bench::of(&model), rng());
            let sink = bench.driver("sink", pause);
            let source = bench.monitor("source", stall).steady();
            let items: Vec<_> = (0..300).map(|_| sink.item().randomized(&mut rng)).collect();
            items.iter().for_each(|item| sink.push(item));

            bench.run_until(10_000, |_| source.len() == items.len());
            bench.run(20);
            assert_eq!(source.take(), items);
        }
    }
}

#[test]
fn stage_slice_and_fifo_have_their_stated_latency_and_rate() {
    for (model, latency, interval) in [(stage(), 1, 2), (slice(), 1, 1), (fifo(), 2, 1)] {
        let mut bench = Bench::of(&model);
        let (sink, source) = (bench.driver("sink", 0.0), bench.monitor("source", 0.0));
        (0..50).for_each(|psn| sink.push(sink.item().with("packet.psn", psn)));
        bench.run(200);

        let first = sink.cycles()[0] + latency;
        let expected: Vec<_> = (0..50).map(|index| first + index * interval).collect();
        assert_eq!(source.cycles(), expected);
    }
}

#[test]
fn stage_slice_and_fifo_hold_their_stated_number_until_reset() {
    for (model, capacity) in [(stage(), 1), (slice(), 2), (fifo(), 8), (uneven_fifo(), 11)] {
        let mut bench = Bench::of(&model);
        let (sink, _source) = (bench.driver("sink", 0.0), bench.monitor("source", 1.0));
        (0..20).for_each(|item| sink.push(item));
        bench.run(40);
        assert_eq!(sink.cycles().len(), capacity);

        bench.reset();
        assert!(bench.flag("sink_ready") && !bench.flag("source_valid"));
    }
}

#[test]
fn stage_slice_and_fifo_cut_every_combinational_path() {
    let outputs =
        |bench: &Bench| ["sink_ready", "source_valid", "source_data"].map(|it| bench.value(it));
    for model in [stage(), slice(), fifo()] {
        let (mut bench, mut rng) = (Bench::of(&model), rng());
        for _ in 0..500 {
            let before = outputs(&bench);
            bench.set("sink_valid", rng.bool());
            bench.set("sink_data.source_ip", rng.u32(..));
            bench.set("source_ready", rng.bool());
            assert_eq!(outputs(&bench), before);
            bench.tick();
        }
    }
}

#[test]
fn fifo_counts_the_items_that_came_and_have_not_left() {
    for (pause, stall) in STALLS {
        let mut bench = Bench::of(&fifo());
        let (sink, source) = (bench.driver("sink", pause), bench.monitor("source", stall));
        (0..200).for_each(|item| sink.push(item));
        bench.run_until(10_000, |bench| {
            assert_eq!(bench.get("count") as usize, 200 - sink.len() - source.len());
            source.len() == 200
        });
    }
}

#[test]
fn arbiter_gives_items_in_the_order_taken_and_names_their_origin() {
    for (pause, stall) in STALLS {
        let mut bench = arbiter();
        let source = bench.monitor("source", stall).steady();
        let sinks = [0, 1, 2].map(|sink| bench.driver(&format!("sinks_{sink}"), pause));
        for (origin, sink) in sinks.iter().enumerate() {
            (0..100).for_each(|index| sink.push(origin << 8 | index));
        }
        bench.run_until(10_000, |bench| {
            if bench.flag("source_valid") {
                assert_eq!(bench.get("origin"), bench.get("source_data") >> 8);
            }
            source.len() == 300
        });

        let mut taken = Vec::new();
        for (origin, sink) in (0..).zip(&sinks) {
            taken.extend(sink.cycles().into_iter().zip(origin << 8..));
        }
        taken.sort_unstable();
        let expected: Vec<u64> = taken.iter().map(|(_cycle, item)| *item).collect();
        let given: Vec<_> = source.take().iter().map(|item| item.get("")).collect();
        assert_eq!(given, expected);
    }
}

#[test]
fn arbiter_serves_waiting_sinks_in_turn_one_every_cycle() {
    for waiting in [&[0, 1, 2][..], &[0, 1], &[0, 2], &[1, 2], &[0], &[2]] {
        let mut bench = arbiter();
        let source = bench.monitor("source", 0.0);
        for origin in waiting {
            let sink = bench.driver(&format!("sinks_{origin}"), 0.0);
            (0..20).for_each(|_| sink.push(*origin));
        }
        bench.run(2 + 20 * waiting.len() as u64);

        let origins: Vec<_> = source.take().iter().map(|item| item.get("")).collect();
        assert_eq!(origins.len(), 20 * waiting.len());
        for turn in origins.windows(waiting.len()) {
            assert!(waiting.iter().all(|it| turn.contains(it)), "{origins:?}");
        }
    }
}

#[test]
fn ram_returns_what_was_written_and_holds_it_until_the_next_read() {
    let mut bench = Bench::new(|| Ram::<Bits<16>>::new(8));
    bench.set("write", true);
    for row in 0..8 {
        bench.set("write_address", 8 + row);
        bench.set("write_data", 100 + row);
        bench.tick();
    }
    bench.set("write", false);
    for row in 0..8_u64 {
        for (read, address) in [(true, row), (false, row + 1)] {
            bench.set("read", read);
            bench.set("read_address", address);
            bench.tick();
            assert_eq!(bench.get("read_data"), 100 + row);
        }
    }
}

/// Runs random jobs on a table of four rows, so that most follow closely on one for the same row.
/// Returns the cycles taken.
fn run_table_jobs(jobs: usize, pause: f64, linger: f64) -> u64 {
    let (mut bench, mut rng) = (Bench::new(|| Table::<Bits<16>, Bits<32>>::new(4)), rng());
    let mut rows = [None; 4];
    let mut accepted = VecDeque::new();
    let (mut offered, mut finished) = (0, 0);
    bench.run_until(100 * jobs as u64, |bench| {
        assert_eq!(bench.flag("idle"), accepted.is_empty());
        let (update, done) = (rng.u32(..), rng.f64() >= linger);
        bench.set("d", update);
        bench.set("done", done);
        if bench.flag("active") {
            let (job, index): (usize, usize) = accepted[0];
            assert_eq!(bench.get("job"), job as u64);
            if let Some(row) = rows[index].replace(u64::from(update)) {
                assert_eq!(bench.get("q"), row, "job {job}, row {index}");
            }
            if done {
                accepted.pop_front();
                finished += 1;
            }
        }

        let (valid, index) = (offered < jobs && rng.f64() >= pause, rng.usize(..4));
        bench.set("sink_valid", valid);
        bench.set("sink_data", offered);
        bench.set("index", index);
        if valid && bench.flag("sink_ready") {
            accepted.push_back((offered, index));
            offered += 1;
        }
        finished == jobs
    });
    bench.cycle()
}

#[test]
fn table_shows_each_job_what_earlier_jobs_stored() {
    for (pause, linger) in STALLS {
        run_table_jobs(2_000, pause, linger);
    }
}

#[test]
fn table_takes_a_job_every_two_cycles() {
    // One cycle of reset, and two until the first job appears.
    assert_eq!(run_table_jobs(100, 0.0, 0.0), 1 + 2 + 2 * 99);
}

#[test]
fn quick_fifo_holds_its_depth_in_order_and_offers_each_item_from_the_next_cycle() {
    check_quick_fifo::<32>();
    check_quick_fifo::<64>();
}

fn check_quick_fifo<const DEPTH: usize>() {
    let model = Model::new(QuickFifo::<Bits<16>, DEPTH>::default);
    for (pause, stall) in STALLS {
        let mut bench = Bench::of(&model);
        let sink = bench.driver("sink", pause);
        let source = bench.monitor("source", stall).steady();
        (0..300).for_each(|item| sink.push(item));
        bench.run_until(10_000, |bench| {
            let held = 300 - sink.len() - source.len();
            assert_eq!(bench.flag("source_valid"), held > 0);
            assert_eq!(bench.flag("sink_ready"), held < DEPTH);
            source.len() == 300
        });
        assert!(source.take().iter().map(|item| item.get("")).eq(0..300));
    }
}

#[test]
fn a_tally_shows_whether_fewer_things_have_ended_than_begun() {
    let (mut bench, mut rng) = (Bench::new(Tally::default), rng());
    let (mut under_way, mut most) = (0, 0);
    for rising in [0.5, 0.9, 0.1, 0.5] {
        for _ in 0..600 {
            let ends = under_way > 0 && rng.f64() > rising;
            let begins = (under_way < 255 || ends) && rng.f64() < rising;
            bench.set("begins", begins);
            bench.set("ends", ends);
            assert_eq!(bench.flag("any"), under_way > 0);
            bench.tick();
            under_way += i32::from(begins) - i32::from(ends);
            most = most.max(under_way);
        }
    }
    assert_eq!(most, 255);
}

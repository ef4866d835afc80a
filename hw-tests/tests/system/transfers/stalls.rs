//! The stall counters, in waits that no benchmark has.

use viaduct_abi::counters::counter;
use viaduct_abi::registers::identity::CYCLE_NS;
use viaduct_sim::{Config, Context, Stepped};
use vipl::raw::{Descriptor, Reliability};

use super::pair::{OPERATIONS, Operation, Pair, link};

const STALLS: std::ops::Range<usize> = counter::STALL_WIRE..counter::BUSY_CYCLES;

/// Shorter than the time-out for an ACK, with the reading of the counters on either side.
const WAIT_NS: u64 = 30_000;

/// Indexed by [`counter`]. Only the stalls and the busy cycles are read.
type Counts = [u64; counter::BUSY_CYCLES + 1];

fn read(context: &Context, node: usize) -> Counts {
    std::array::from_fn(|at| match at >= STALLS.start {
        true => context.counter(node, at),
        false => 0,
    })
}

fn growth(context: &Context, node: usize, action: impl FnOnce()) -> Counts {
    let before = read(context, node);
    action();
    let after = read(context, node);
    std::array::from_fn(|at| after[at] - before[at])
}

fn assert_at_rest(context: &Context) {
    context.sleep_ns(20_000);
    for node in 0..2 {
        let counts = growth(context, node, || context.sleep_ns(200_000));
        assert_eq!(counts, Counts::default(), "node {node}");
    }
}

/// Checks that node 0 waits for the peer in every cycle, and for nothing else.
fn assert_waits_for_peer(context: &Context) {
    let start = context.now_ns();
    let before = context.counter(0, counter::STALL_WINDOW);
    context.sleep_ns(WAIT_NS / 2);
    let cycles = (context.now_ns() - start) / CYCLE_NS;
    assert_eq!(context.counter(0, counter::STALL_WINDOW) - before, cycles);

    let counts = growth(context, 0, || ());
    let (window, busy) = (counts[counter::STALL_WINDOW], counts[counter::BUSY_CYCLES]);
    assert!(window > 0 && window.abs_diff(busy) <= 1, "{counts:?}");
    assert_eq!(counts[STALLS].iter().sum::<u64>(), window, "{counts:?}");
}

fn silence_peer(pair: &Pair) {
    pair.intercept(|node, frame| Vec::from_iter((node == 0).then_some(frame)));
}

fn post_write(pair: &Pair, length: usize) {
    let (from, to) = pair.buffers(Operation::Write, length);
    let (from, to) = (from.segment(0, length), to.segment(0, length));
    pair.post(0, Operation::Write, from, to);
}

#[test]
fn an_idle_card_counts_nothing_before_traffic_or_after_it() {
    let fresh = |context: &Context| {
        context.sleep_ns(100_000);
        assert_eq!(read(context, context.node())[STALLS], [0; 9]);
    };
    Stepped::run_on_each(Config::default(), fresh).unwrap();
    Pair::run(Config::default(), |pair| {
        for operation in OPERATIONS {
            pair.copy(0, operation, 100_000);
        }
        assert_at_rest(pair.context);
    });
}

#[test]
fn a_closed_window_counts_every_cycle_whether_or_not_the_card_is_clocked() {
    let run = |clock_always| {
        let config = Config {
            clock_always,
            ..Config::default()
        };
        Pair::run(config, |pair| {
            silence_peer(pair);
            post_write(pair, 100_000);
            pair.context.sleep_ns(15_000);
            let before = pair.context.card_cycles();
            assert_waits_for_peer(pair.context);
            let clocked = pair.context.card_cycles() - before;

            pair.intercept(|_, frame| vec![frame]);
            pair.finish(0, Operation::Write);
            let counts = read(pair.context, 0);
            assert_at_rest(pair.context);
            (counts, clocked)
        })
    };
    let (skipping, clocking) = (run(false), run(true));
    assert_eq!(skipping.0, clocking.0);
    assert!(skipping.1 < clocking.1 / 4, "{skipping:?} {clocking:?}");
}

#[test]
fn a_vi_that_is_stopped_at_a_closed_window_counts_no_more() {
    Pair::run(Config::default(), |pair| {
        silence_peer(pair);
        post_write(pair, 100_000);
        pair.context.sleep_ns(15_000);
        pair.intercept(|_, frame| vec![frame]);
        pair.near().vi.disconnect().unwrap();
        assert_at_rest(pair.context);
    });
}

#[test]
fn an_empty_pool_of_records_counts_as_the_window() {
    // No window closes before 128 packets, but together these need more than 1,024 records.
    let links = vec![link(Reliability::Delivery); 9];
    Pair::run_with(Config::default(), &links, |pair| {
        let (from, to) = pair.buffers(Operation::Write, 8);
        silence_peer(pair);
        for link in (0..9).flat_map(|link| [link; 120]) {
            pair.post(link, Operation::Write, from.segment(0, 8), to.segment(0, 8));
        }
        pair.context.sleep_ns(45_000);
        let counts = growth(pair.context, 0, || ());
        let share = counts[counter::STALL_WINDOW] as f64 / counts[counter::BUSY_CYCLES] as f64;
        assert!(share > 0.9, "{counts:?}");
    });
}

#[test]
fn a_message_waits_for_its_receive_entry_only_if_it_beats_the_read_ahead() {
    Pair::run(Config::default(), |pair| {
        let waited_ns = |lead_ns| {
            let counts = growth(pair.context, 1, || {
                pair.far().post_receive::<2>(Descriptor::receive(&[]));
                pair.context.sleep_ns(lead_ns);
                pair.near().post_send::<2>(Descriptor::send(&[]));
                pair.finish(0, Operation::Send);
            });
            counts[counter::STALL_RECEIVE_ENTRIES] * CYCLE_NS
        };
        // A read of the host takes 500 ns.
        assert!((500..600).contains(&waited_ns(0)));
        assert!(waited_ns(5_000) < 50);
    });
}

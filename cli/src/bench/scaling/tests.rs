//! What cannot be seen through the command: wrong data, and what the clock counts.

use std::time::Duration;

use anyhow::{Result, bail};
use rustix::time::{ClockId, clock_gettime};
use viaduct_sim::{Config, Stepped};

use super::clock::Clock;
use super::fleet::{Fleet, Stock};
use super::side::Side;
use super::{Plan, pair};
use crate::bench::output::figures::Report;
use crate::bench::pattern::Pattern;

fn thread_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap()
}

#[test]
fn one_wrong_bit_and_a_wrong_length_are_found() {
    let pattern = Pattern {
        from_server: true,
        vi: 7,
        number: 2,
    };
    let mut bytes = [0; 100];
    pattern.fill(&mut bytes);
    pattern.check(&bytes, 100).unwrap();
    assert!(pattern.check(&bytes[..99], 100).is_err());
    bytes[99] ^= 1;
    let message = pattern.check(&bytes, 100).unwrap_err().to_string();
    assert!(
        message.starts_with("byte 99 of message 2 on VI 7 "),
        "{message}"
    );
}

#[test]
fn messages_that_reach_the_wrong_vi_are_found() {
    fn crossed(side: &Side, _: Plan) -> Result<Report> {
        let stock = &mut Stock::new(side, 8)?;
        let mut fleet = Fleet::reserve(side, stock, 2)?;
        let mut peers = fleet.swap_addresses()?;
        peers.reverse();
        fleet.connect_direct(peers)?;
        fleet.exchange(2, 2)?;
        bail!("all seemed right");
    }
    let outcome = pair::simulate(Config::default(), crossed, Plan::default());
    let message = outcome.map(drop).unwrap_err().to_string();
    assert!(message.contains(" of message 0 on VI "), "{message}");
}

#[test]
fn the_cpu_time_of_every_node_counts_and_that_of_the_cards_does_not() {
    const WORK: Duration = Duration::from_millis(20);
    let config = Config {
        clock_always: true,
        ..Config::default()
    };
    let mut run = Stepped::new(config).unwrap();
    run.spawn(1, |context| {
        context.sleep_ns(100);
        let start = thread_time();
        while thread_time() - start < WORK {}
    });
    let costs = run.spawn(0, |context| {
        let clock = Clock::Simulated(context);
        let start = clock.cost();
        clock.compute(Duration::from_micros(1));
        let (middle, own) = (clock.cost(), thread_time());
        // This thread is the only one left, so it runs the cards.
        clock.compute(Duration::from_micros(50));
        (middle - start, clock.cost() - middle, thread_time() - own)
    });
    run.run().unwrap();
    let (working, waiting, simulating) = costs.result();
    assert!(working.cpu >= WORK * 9 / 10, "{:?}", working.cpu);
    assert_eq!(waiting.elapsed, Duration::from_micros(50));
    assert!(waiting.cpu < simulating / 10, "{:?}", waiting.cpu);
}

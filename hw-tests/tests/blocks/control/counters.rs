//! The event counters.

use std::collections::VecDeque;

use viaduct_abi::counters::{COUNT, offset};
use viaduct_hw_tests::rng;

use super::Bar;

#[test]
fn a_read_counts_every_event_up_to_its_handshake() {
    // Reads without a pause leave the least time for the sweep.
    for stall in [0.0, 0.95] {
        let (mut card, mut rng) = (Bar::new(stall), rng());
        let (mut totals, mut expected) = ([0; COUNT], VecDeque::new());
        let (mut asked, mut checked) = (0, 0);
        for cycle in 0..6000 {
            if cycle == 4000 {
                card.bench.reset();
                card.replies.take();
                (totals, expected) = ([0; COUNT], VecDeque::new());
            }
            for (counter, total) in totals.iter_mut().enumerate() {
                let amount = [255, rng.u8(..), rng.u8(..2)][counter % 3];
                card.bench.set(&format!("events_{counter}"), amount);
                *total += u64::from(amount);
            }
            if card.accesses.is_empty() {
                // One counter is read for a long time, so that the others depend on the sweep.
                asked = if cycle / 1000 == 1 {
                    1
                } else {
                    rng.usize(..COUNT)
                };
                card.ask(offset(asked));
            } else if card.bench.flag("access_valid") && card.bench.flag("access_ready") {
                expected.push_back(totals[asked]);
            }
            card.bench.tick();
            if let Some(reply) = card.replies.pop() {
                assert_eq!(Some(reply.get("")), expected.pop_front(), "cycle {cycle}");
                checked += 1;
            }
        }
        assert!(checked > 100);
    }
}

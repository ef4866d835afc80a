//! An adapter's cap, on an otherwise idle card.

use viaduct_driver::adapters::Portion;

use super::*;

#[test]
fn a_cap_holds_what_an_adapter_sends_and_answers_but_not_what_it_receives() {
    const BYTES: usize = 1 << 20;
    let mut config = one_shared_card(Config::default());
    config.shared[0].adapters[0].profile.cap = Some(Some(Portion::percent(25)));
    Hosts::run(config, |hosts| {
        for (nodes, operation, gbps) in [
            ([0, 4], Operation::Send, 23.0..26.0),
            ([0, 1], Operation::Send, 23.0..26.0),
            ([4, 0], Operation::Read, 23.0..26.0),
            ([0, 4], Operation::Read, 85.0..100.0),
        ] {
            hosts.connect(nodes, |pair| {
                let (from, to) = pair.buffers(operation, BYTES);
                let start = hosts.context.now_ns();
                pair.post(0, operation, from.segment(0, BYTES), to.segment(0, BYTES));
                pair.finish(0, operation);
                let rate = 8.0 * BYTES as f64 / (hosts.context.now_ns() - start) as f64;
                assert!(gbps.contains(&rate), "{nodes:?}, {operation:?}: {rate}");
            });
        }
    });
}

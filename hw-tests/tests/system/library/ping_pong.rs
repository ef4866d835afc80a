//! A shallow receive queue is as fast as a deep one. The times are simulated, and so exact.

use super::*;

#[test]
fn a_receive_that_is_posted_just_before_each_send_is_on_the_card_in_time() {
    /// Twice the target for one way. A ring read on either side would add 500 ns.
    const ROUND_TRIP_NS: u64 = 2 * 1300;
    on_two_nodes(|context| {
        let end = End::new();
        let client = context.node() == 0;
        end.connect(context);
        context.sleep_ns(SETTLE_NS);
        if !client {
            end.receive(8);
            // The barrier takes no time. A real program's word that it is ready would take this.
            context.sleep_ns(ROUND_TRIP_NS / 2);
        }
        context.barrier();
        let answer = || loop {
            if let Some(descriptor) = end.vi.receive_done().unwrap() {
                break message(descriptor);
            }
        };
        for round in 0..20_u64 {
            let (bytes, start) = (round.to_le_bytes(), context.now_ns());
            if !client {
                assert_eq!(answer(), bytes);
            }
            end.receive(8);
            end.send(&bytes);
            if client {
                assert_eq!(answer(), bytes);
                let taken = context.now_ns() - start;
                assert!(taken <= ROUND_TRIP_NS, "round {round} took {taken} ns");
            }
        }
        context.barrier();
    });
}

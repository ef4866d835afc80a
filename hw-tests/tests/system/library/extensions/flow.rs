//! What becomes of a message that finds no buffer.

use super::*;

#[test]
fn without_flow_control_an_empty_pool_follows_the_level() {
    for level in LEVELS {
        on_two_nodes(|context| {
            let party = Party::new(context, 1, level, pooled);
            let is_reliable = level != Reliability::Unreliable;
            if context.node() == 0 {
                let send = party.send(0, b"early");
                let refused = failure(send, status::DONE | status::REMOTE_DESCRIPTOR_ERROR);
                let expected = if is_reliable { refused } else { Ok(send) };
                assert_eq!(party.next(Queue::Send).1, expected);
            } else {
                let reports = codes(party.errors.take(context));
                assert_eq!(reports, [ErrorCode::ReceiveQueueEmpty]);
                assert_eq!(party.state(0) == ViState::Error, is_reliable);
            }
            context.barrier();
        });
    }
}

#[test]
fn a_sender_waits_for_a_buffer_whichever_end_asked_and_holds_up_no_other_vi() {
    for (asker, from_pool) in [(0, false), (1, false), (1, true)] {
        on_two_nodes(|context| {
            let party = Party::new(context, 2, Reliability::Delivery, |pool| {
                let options = if from_pool {
                    pooled(pool)
                } else {
                    ViOptions::new()
                };
                (options.receive_depth(4)).flow_control(context.node() == asker)
            });
            party.receive(1, party.room(8)).unwrap();
            context.barrier();
            if context.node() == 0 {
                let waiting = [1, 2].map(|turn| party.send(0, &[turn; 5000]));
                context.sleep_ns(3_000_000);
                let passing = party.send(1, b"passing");
                assert_eq!(party.next(Queue::Send), (1, Ok(passing)));
                assert!(context.counter(0, counter::RNR_NAKS) > 1);
                assert_eq!(party.cq.done(), Ok(None));
                context.barrier();
                for send in waiting {
                    assert_eq!(party.next(Queue::Send), (0, Ok(send)));
                }
            } else {
                assert_eq!(party.next(Queue::Receive).0, 1);
                context.barrier();
                for turn in [1, 2] {
                    let room = party.room(5000);
                    match from_pool {
                        true => party.offer(room).unwrap(),
                        false => party.receive(0, room).unwrap(),
                    }
                    assert_eq!(party.next(Queue::Receive), (0, Ok(room)));
                    assert!(message(room) == [turn; 5000]);
                }
            }
            assert_eq!(party.errors.take(context), []);
            context.barrier();
        });
    }
}

#[test]
fn a_waiting_send_is_flushed_when_its_peer_leaves() {
    on_two_nodes(|context| {
        let options = |_: &_| ViOptions::new().receive_depth(0).flow_control(true);
        let party = Party::new(context, 1, Reliability::Reception, options);
        if context.node() == 0 {
            let send = party.send(0, b"unwanted");
            assert_eq!(party.next(Queue::Send).1, failure(send, FLUSHED_SEND));
        } else {
            context.sleep_ns(SETTLE_NS);
            party.vis[0].disconnect().unwrap();
        }
        context.barrier();
    });
}

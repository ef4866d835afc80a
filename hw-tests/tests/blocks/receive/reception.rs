//! Reliable Reception.

use viaduct_abi::commands::level;
use viaduct_hw::bundles::Operation;

use super::{OTHER_VI, VI, one_vi};
use crate::neighbours::Pace;

#[test]
fn an_ack_follows_the_writes_of_its_data_and_then_a_read_of_host_memory() {
    let mut rig = one_vi(Pace::Brisk, |setup| setup.level = level::RECEPTION);
    let ring = rig.vi(VI).setup.receive_ring;
    let exchanges = [rig.send(VI, 600, &[600], None), rig.write(VI, 8, None)];
    for (before, exchange) in exchanges.iter().enumerate() {
        rig.engine.held = true;
        rig.play(exchange);
        rig.run(300);
        assert_eq!(
            (rig.vi(VI).replies.len(), rig.transmit.flushes.len()),
            (1, before)
        );
        rig.engine.held = false;
        rig.conclude();
    }
    assert_eq!(rig.transmit.flushes, [ring; 2]);
}

#[test]
fn an_ack_at_reliable_delivery_waits_for_no_write() {
    let mut rig = one_vi(Pace::Brisk, |_| ());
    rig.engine.held = true;
    let write = rig.write(VI, 600, None);
    rig.play(&write);
    rig.run(300);
    assert_eq!(
        (rig.vi(VI).replies.len(), rig.transmit.flushes.len()),
        (0, 0)
    );
}

#[test]
fn random_messages_at_both_reliable_levels_are_answered() {
    let mut rig = one_vi(Pace::Erratic, |setup| setup.level = level::RECEPTION);
    rig.start(OTHER_VI, |_| ());
    rig.ack_chance = 0.3;
    let mut acks = 0;
    for _ in 0..100 {
        let vi = rig.rng.u16(VI..=OTHER_VI);
        let exchange = rig.random(vi, 1500);
        if vi == VI && exchange.packets[0].operation != Operation::ReadRequest {
            acks += exchange.replies.len();
        }
        rig.play(&exchange);
    }
    rig.conclude();
    assert_eq!(rig.transmit.flushes.len(), acks);
}

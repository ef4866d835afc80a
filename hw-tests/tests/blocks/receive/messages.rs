//! Requests that arrive in order and are good.

use viaduct_abi::commands::reserved;
use viaduct_abi::queues::limit;
use viaduct_hw_tests::rng;

use super::rig::{Rig, VIS};
use super::{OTHER_VI, VI, one_vi};
use crate::neighbours::{Pace, split};

const RAW: u16 = reserved::RAW_VI;

#[test]
fn every_operation_is_carried_out_at_every_mtu_with_lengths_around_its_multiples() {
    for log_mtu in 8..=12 {
        let mut rig = one_vi(Pace::Erratic, |setup| setup.log_mtu = log_mtu);
        let around =
            |packets: u32| (packets << log_mtu).saturating_sub(1)..=(packets << log_mtu) + 1;
        for length in [0, 1, 2, 4].into_iter().flat_map(around) {
            let exchanges = [
                rig.send(VI, length, &[length], None),
                rig.send(VI, length, &[length + 1], Some(0x0102_0304)),
                rig.write(VI, length, None),
                rig.write(VI, length, Some(0xF1F2_F3F4)),
                rig.read(VI, length),
            ];
            exchanges.iter().for_each(|exchange| rig.play(exchange));
        }
        rig.conclude();
    }
}

#[test]
fn a_send_is_scattered_over_any_list_and_leaves_the_rest_alone() {
    let (mut rig, mut rng) = (one_vi(Pace::Erratic, |setup| setup.log_mtu = 10), rng());
    for count in [2, 3, 17, limit::SEGMENTS as usize] {
        for length in [0, 1, 2999, 3000] {
            let send = rig.send(VI, length, &split(&mut rng, 3000, count), None);
            rig.play(&send);
        }
    }
    let empty = rig.send(VI, 0, &[], Some(1));
    rig.play(&empty);
    rig.conclude();
}

#[test]
fn the_packets_of_many_vis_may_interleave() {
    let (mut rig, mut rng) = (Rig::new(Pace::Erratic), rng());
    rig.ack_chance = 0.2;
    for vi in RAW..VIS {
        rig.start(vi, |setup| {
            (setup.log_mtu, setup.log_receive_depth) = (rng.u8(8..=10), rng.u8(2..5))
        });
    }
    for _ in 0..15 {
        let mut streams = Vec::new();
        for vi in RAW..VIS {
            let exchanges = [(); 3].map(|()| rig.random(vi, 3000));
            exchanges.iter().for_each(|exchange| rig.expect(exchange));
            streams.push(exchanges.into_iter().flat_map(|exchange| exchange.packets));
        }
        while !streams.is_empty() {
            let choice = rng.usize(..streams.len());
            match streams[choice].next() {
                Some(packet) => rig.deliver(&[packet]),
                None => drop(streams.remove(choice)),
            }
        }
    }
    rig.conclude();
}

#[test]
fn a_receive_that_is_posted_just_before_its_message_is_found_in_a_ring_of_any_depth() {
    for log_depth in 0..=2 {
        let mut rig = one_vi(Pace::Brisk, |setup| setup.log_receive_depth = log_depth);
        for _ in 0..12 {
            let send = rig.send(VI, 8, &[8], None);
            rig.play(&send);
            rig.conclude();
        }
    }
}

#[test]
fn a_packet_that_does_not_ask_for_an_ack_gets_none() {
    let mut rig = one_vi(Pace::Brisk, |_| ());
    let mut send = rig.send(VI, 600, &[600], None);
    send.packets[2].ack_request = false;
    send.replies.clear();
    rig.play(&send);
    rig.conclude();
}

#[test]
fn an_empty_read_or_write_needs_no_valid_handle() {
    let mut rig = one_vi(Pace::Brisk, |_| ());
    for mut exchange in [
        rig.read(VI, 0),
        rig.write(VI, 0, None),
        rig.write(VI, 0, Some(7)),
    ] {
        exchange.packets[0].reth.as_mut().unwrap().handle = 0;
        rig.play(&exchange);
    }
    rig.conclude();
}

#[test]
fn a_read_finds_the_data_of_an_earlier_write() {
    for (pace, wait) in [(Pace::Brisk, 0), (Pace::Brisk, 200), (Pace::Erratic, 0)] {
        let mut rig = one_vi(pace, |_| ());
        for length in [1, 256, 700] {
            let write = rig.write(VI, length, None);
            let read = rig.read_back(VI, write.effect.regions[0], write.effect.contents.clone());
            rig.engine.held = true;
            rig.play(&write);
            rig.play(&read);
            rig.run(wait);
            rig.engine.held = false;
            rig.conclude();
        }
    }
}

#[test]
fn an_ack_waits_for_its_own_vis_read_responses_and_for_no_others() {
    let mut rig = one_vi(Pace::Erratic, |_| ());
    rig.start(OTHER_VI, |_| ());
    rig.transmit.held = true;
    for exchange in [
        rig.read(VI, 600),
        rig.send(VI, 8, &[8], None),
        rig.send(OTHER_VI, 8, &[8], None),
    ] {
        rig.play(&exchange);
    }
    rig.run_until(|rig| rig.vi(OTHER_VI).replies.is_empty());
    assert_eq!(rig.vi(VI).replies.len(), 4);
    rig.transmit.held = false;
    rig.conclude();

    // Now that its responses have left, the VI's ACKs pass those of the other.
    rig.transmit.held = true;
    for exchange in [rig.read(OTHER_VI, 600), rig.send(VI, 8, &[8], None)] {
        rig.play(&exchange);
    }
    rig.run_until(|rig| rig.vi(VI).replies.is_empty());
    rig.transmit.held = false;
    rig.conclude();
}

#[test]
fn nothing_is_lost_when_any_output_stalls_until_every_queue_is_full() {
    for output in 0..3 {
        let mut rig = one_vi(Pace::Brisk, |setup| setup.log_receive_depth = 8);
        let outputs = [
            &rig.acknowledgements,
            &rig.transmit.fragments,
            &rig.engine.completions,
        ];
        let stalled = outputs[output].clone();
        stalled.set_stall(1.0);
        for number in 0..230 {
            let exchange = match output == 1 && number % 2 == 0 {
                true => rig.read(VI, 8),
                false => rig.send(VI, 8, &[8], None),
            };
            rig.play(&exchange);
        }
        rig.run(2000);
        assert!(!rig.engine.incoming.is_empty() && !rig.bench.flag("idle"));
        stalled.set_stall(0.0);
        rig.conclude();
    }
}

#[test]
fn raw_frames_without_a_receive_are_dropped_and_use_up_no_entry() {
    let mut rig = Rig::new(Pace::Erratic);
    rig.start(RAW, |setup| setup.log_receive_depth = 2);
    let mut dropped = 0;
    for (kept, extra) in [(0, 1), (1, 0), (2, 5), (4, 70), (3, 2), (4, 0)] {
        for number in 0..kept + extra {
            let length = [60, 1514, limit::FRAME_BYTES][number % 3];
            let frame = rig.send(RAW, length, &[limit::FRAME_BYTES], None);
            match number < kept {
                true => rig.play(&frame),
                false => rig.deliver(&frame.packets),
            }
        }
        rig.conclude();
        dropped += extra;
        assert_eq!(rig.events.count("rx_no_receive"), dropped);
    }
}

#[test]
fn a_stream_of_short_messages_keeps_its_rate() {
    const MESSAGES: u64 = 100;
    for length in [8, 256] {
        let mut rig = one_vi(Pace::Brisk, |setup| setup.log_receive_depth = 7);
        for _ in 0..MESSAGES {
            let send = rig.send(VI, length, &[length], None);
            rig.play(&send);
        }
        rig.conclude();
        let cycles = rig.engine.completions.cycles();
        let span = cycles.last().unwrap() - cycles[0];
        assert!(span <= 9 * MESSAGES, "{span} cycles at {length} bytes");
    }
}

#[test]
fn vis_that_differ_in_one_bit_of_their_number_keep_apart() {
    let mut rig = Rig::new(Pace::Erratic);
    let vis: Vec<u16> = (0..=14).map(|bit| 0x3FFF & !(1 << bit)).collect();
    vis.iter().for_each(|vi| rig.start(*vi, |_| ()));
    for vi in vis.repeat(3) {
        let exchange = rig.random(vi, 600);
        rig.play(&exchange);
    }
    rig.conclude();
}

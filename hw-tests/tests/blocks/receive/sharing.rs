//! Functions that share the path. Each VI here is of the function that has its number.

use viaduct_abi::commands::level;
use viaduct_hw::bundles::{Operation, tuning};

use super::exchange::Exchange;
use super::rig::{Rig, VIS};
use super::stock::{Went, pooled};
use super::{OTHER_VI, VI};
use crate::neighbours::{Domain, Frame, Pace, Token};

/// Cycles for which a slow host leaves a read unanswered: enough to make its function a debtor.
const SLOW: u64 = 8000;

fn shared(pace: Pace) -> Rig {
    let mut rig = Rig::new(pace);
    rig.bench.set("sharing.shared", true);
    for vi in [VI, OTHER_VI] {
        rig.start(vi, |setup| {
            (setup.remote_atomic, setup.log_receive_depth) = (true, 6)
        });
    }
    rig
}

impl Rig {
    fn hold(&mut self, vis: &[u16]) {
        self.bench
            .set("held", vis.iter().map(|vi| 1_u64 << vi).sum::<u64>());
    }

    /// Plays a Read of `OTHER_VI`, and gives the cycles until its answer.
    fn time_bystander(&mut self) -> u64 {
        let (read, start) = (self.read(OTHER_VI, 8), self.bench.cycle());
        self.play(&read);
        self.run_until(|rig| rig.vi(OTHER_VI).replies.is_empty());
        self.bench.cycle() - start
    }

    /// Delivers a packet of `OTHER_VI`, while the host answers none of the receiver's reads for a
    /// time. It then answers two, which must be enough for that packet to pass.
    fn pass_slow_host(&mut self) {
        let read = self.read(OTHER_VI, 8);
        self.play(&read);
        self.segment_reader.held = true;
        self.run(SLOW);
        let before = self.segment_reader.reads;
        self.segment_reader.held = false;
        self.run_until(|rig| rig.vi(OTHER_VI).replies.is_empty());
        assert!(self.segment_reader.reads <= before + 1);
        assert!(
            !self.bench.flag("idle"),
            "the clock must run to end the debt"
        );
        self.rest();
    }

    /// Delivers again the exchanges of `VI` that have had no answer. Each must have one reply.
    fn resend(&mut self, exchanges: &[Exchange]) {
        let unanswered = self.vi(VI).replies.len();
        assert!(unanswered > 0 && self.shed > 0);
        for exchange in &exchanges[exchanges.len() - unanswered..] {
            self.deliver(&exchange.packets);
        }
        self.conclude();
    }
}

#[test]
fn random_messages_of_all_functions_are_answered_however_they_are_held() {
    for pace in [Pace::Brisk, Pace::Erratic] {
        let mut rig = shared(pace);
        for vi in OTHER_VI + 1..VIS + 2 {
            rig.start(vi, |setup| {
                setup.level = [level::DELIVERY, level::RECEPTION][usize::from(vi % 2)]
            });
        }
        rig.ack_chance = 0.3;
        for _ in 0..300 {
            let vi = rig.rng.u16(VI..VIS + 2);
            let exchange = rig.random(vi, 2500);
            rig.hold(&[]);
            rig.play(&exchange);
            rig.bench.set("held", rig.rng.u16(..512));
            rig.run_until(|rig| rig.engine.incoming.is_empty());
            rig.run(20);
        }
        rig.hold(&[]);
        rig.conclude();
        assert_eq!((rig.shed, rig.bench.get("wants")), (0, 0));
    }
}

#[test]
fn a_short_read_passes_a_long_one_of_another_function_which_stops_when_it_is_held() {
    let mut rig = shared(Pace::Brisk);
    let (alone, long) = (rig.time_bystander(), rig.read(VI, 100 * 256));
    rig.play(&long);
    rig.run(60);
    assert!(rig.time_bystander() <= alone + 12);
    rig.hold(&[VI]);
    rig.run(30);
    let left = rig.vi(VI).replies.len();
    assert!(rig.time_bystander() <= alone + 2);
    rig.run(200);
    assert!(left > 50 && rig.vi(VI).replies.len() == left);
    assert_eq!(rig.bench.get("wants"), 1 << VI);
    rig.hold(&[]);
    rig.conclude();
}

#[test]
fn a_held_function_that_is_flooded_with_reads_loses_some_and_holds_up_no_other() {
    let mut rig = shared(Pace::Brisk);
    let alone = rig.time_bystander();
    rig.hold(&[VI]);
    let reads: Vec<_> = (0..400).map(|_| rig.read(VI, 8)).collect();
    reads.iter().for_each(|read| rig.play(read));
    assert!(rig.time_bystander() < 400 * 8);
    assert!(rig.time_bystander() <= alone + 2);
    assert!(400 - rig.shed >= u64::from(tuning::CROWDED_REPLIES));
    rig.hold(&[]);
    rig.rest();
    assert_eq!(rig.vi(VI).replies.len() as u64, rig.shed);
    rig.resend(&reads);
}

#[test]
fn the_replies_of_a_cut_function_drain_unsent() {
    let mut rig = shared(Pace::Brisk);
    rig.hold(&[VI]);
    for _ in 0..20 {
        let read = rig.read(VI, 20_000);
        rig.deliver(&read.packets);
    }
    rig.run(300);
    rig.bench.set("sharing.cut", 1_u16 << VI);
    let start = rig.bench.cycle();
    rig.stop(VI);
    assert!(rig.bench.cycle() - start < 200);
    rig.conclude();
}

#[test]
fn a_hold_delays_only_the_tokens_that_change_its_vis_and_those_for_one_time_out() {
    let mut rig = shared(Pace::Brisk);
    rig.hold(&[VI, 0]);
    let read = rig.read(VI, 600);
    rig.deliver(&read.packets);
    rig.run(100);
    let start = rig.bench.cycle();
    rig.command(&Token::Drain);
    rig.command(&Token::Inspect { vi: VI });
    rig.stop(OTHER_VI);
    assert!(rig.bench.cycle() - start < 200);
    rig.stop(VI);
    let patience = u64::from(tuning::TICK_CYCLES);
    assert!((patience..patience + 300).contains(&(rig.bench.cycle() - start)));
    rig.conclude();
}

#[test]
fn the_atomics_of_a_slow_host_give_way_and_still_run_once() {
    let mut rig = shared(Pace::Erratic);
    let word = rig.word(0);
    let atomics: Vec<_> = (0..100)
        .map(|count| rig.fetch_add(VI, word, 1, count))
        .collect();
    rig.segment_reader.held = true;
    atomics.iter().for_each(|atomic| rig.play(atomic));
    rig.pass_slow_host();
    rig.resend(&atomics);
    assert_eq!(rig.value(word), 100);
}

#[test]
fn a_debt_ends_when_the_sharing_does() {
    let mut rig = shared(Pace::Brisk);
    let word = rig.word(0);
    let atomics: Vec<_> = (0..100)
        .map(|count| rig.fetch_add(VI, word, 1, count))
        .collect();
    rig.segment_reader.held = true;
    atomics.iter().for_each(|atomic| rig.play(atomic));
    let read = rig.read(OTHER_VI, 8);
    rig.play(&read);
    rig.run(SLOW);
    rig.segment_reader.held = false;
    rig.run_until(|rig| rig.vi(OTHER_VI).replies.is_empty());

    // No debt is reviewed from now on, so one that stood would shed packets for ever.
    rig.bench.set("sharing.shared", false);
    rig.rest();
    let shed = rig.shed;
    rig.resend(&atomics);
    assert_eq!((rig.shed, rig.value(word)), (shed, 100));
}

#[test]
fn a_slow_host_loses_nothing_while_no_other_function_waits() {
    let mut rig = shared(Pace::Brisk);
    let word = rig.word(0);
    rig.segment_reader.held = true;
    for count in 0..100 {
        let atomic = rig.fetch_add(VI, word, 1, count);
        rig.play(&atomic);
    }
    rig.run(SLOW);
    rig.segment_reader.held = false;
    rig.conclude();
    assert_eq!(rig.shed, 0);
}

#[test]
fn an_atomic_behind_a_read_that_is_held_gives_way() {
    let mut rig = shared(Pace::Brisk);
    let word = rig.word(5);
    rig.hold(&[VI]);
    let exchanges = [
        rig.read_back(VI, word, 5_u64.to_le_bytes().to_vec()),
        rig.fetch_add(VI, word, 1, 5),
        rig.write(VI, 8, None),
    ];
    exchanges.iter().for_each(|exchange| rig.play(exchange));
    rig.run(50);
    assert!(rig.time_bystander() < SLOW);
    rig.hold(&[]);
    rig.rest();
    assert_eq!(rig.value(word), 5);
    rig.resend(&exchanges);
    assert_eq!(rig.value(word), 6);
}

#[test]
fn a_send_that_is_shed_half_way_goes_on_in_the_same_buffer() {
    for has_pool in [false, true] {
        let mut rig = shared(Pace::Erratic);
        if has_pool {
            rig.start_pool(0, 3);
            rig.start(VI, pooled(0, false));
            rig.supply(0, 3, &[500, 800]);
        } else {
            rig.post_own(VI, 3, &[500, 800]);
        }
        let mut packets = Vec::new();
        for _ in 0..3 {
            let send = rig.stock_send(VI, 1200, None);
            rig.expect(&send);
            packets.extend(send.packets);
        }
        rig.deliver(&packets);
        rig.run_until(|rig| rig.segment_reader.reads == 1);
        rig.pass_slow_host();
        assert!(rig.shed > 0);
        rig.deliver(&packets[2..]);
        let went = |number| {
            if has_pool {
                Went::Pool(number)
            } else {
                Went::Own
            }
        };
        assert_eq!(rig.destinations(), [0, 1, 2].map(went));
        assert_eq!(rig.events.count("rx_no_receive"), 0);
    }
}

#[test]
fn an_unreliable_send_that_is_shed_leaves_its_receive_for_the_next() {
    let mut rig = shared(Pace::Erratic);
    rig.start(VI, |setup| setup.level = level::UNRELIABLE);
    rig.post_own(VI, 3, &[500, 800]);
    for _ in 0..3 {
        let lost = rig.stock_send(VI, 1200, None);
        rig.deliver(&lost.packets);
    }
    rig.run_until(|rig| rig.segment_reader.reads == 1);
    rig.pass_slow_host();
    rig.play_sends(VI, 3);
    assert_eq!(rig.destinations(), [Went::Own; 3]);
}

#[test]
fn a_slow_host_whose_read_ahead_delays_another_function_gets_no_more_for_a_time() {
    let mut rig = shared(Pace::Brisk);
    rig.rest();
    rig.ring_reader.held = true;
    rig.ring(VI);
    rig.run(50);
    let send = rig.send(OTHER_VI, 8, &[8], None);
    rig.play(&send);
    rig.run(SLOW);
    rig.ring_reader.held = false;
    rig.run(200);
    let before = rig.ring_reader.reads;
    rig.ring(VI);
    assert!(rig.time_bystander() < 100);
    assert_eq!((rig.ring_reader.reads, rig.shed), (before, 0));
    rig.conclude();
    rig.ring(VI);
    rig.rest();
    assert_eq!(rig.ring_reader.reads, before + 1);
}

#[test]
fn a_vi_takes_no_packet_that_came_for_another_function() {
    let mut rig = shared(Pace::Brisk);
    let write = rig.write(VI, 8, None);
    Domain::assign(|_| 7);
    rig.deliver(&write.packets);
    Domain::assign(Domain::in_turn);
    rig.conclude();
    assert_eq!(rig.events.count("rx_no_connection"), 1);
}

#[test]
fn any_vi_that_starts_as_a_raw_one_takes_frames_and_no_other_does() {
    let mut rig = shared(Pace::Brisk);
    rig.start(OTHER_VI, |setup| setup.level = level::UNRELIABLE);
    rig.start(VI, |setup| setup.level = level::UNRELIABLE);
    let setup = rig.vi(VI).setup;
    Token::Start {
        vi: VI,
        setup,
        fresh: false,
    }
    .launch(&mut rig.bench);
    rig.bench.set("order.raw", true);
    rig.obey();
    let mut send = rig.send(VI, 60, &[60], None);
    rig.deliver(&send.packets);
    send.packets[0].operation = Operation::Raw;
    rig.deliver(&[Frame {
        vi: OTHER_VI,
        ..send.packets[0].clone()
    }]);
    rig.play(&send);
    rig.conclude();
    assert_eq!(rig.events.count("rx_no_connection"), 2);
}

#[test]
fn no_hold_delays_a_token_whose_lane_is_empty() {
    let mut rig = shared(Pace::Brisk);
    rig.hold(&[VI]);
    let start = rig.bench.cycle();
    rig.stop(VI);
    assert!(rig.bench.cycle() - start < 100);
}

#[test]
fn an_ack_stays_behind_a_read_of_its_vi_that_a_token_has_passed() {
    let mut rig = shared(Pace::Brisk);
    rig.hold(&[VI]);
    let (read, write) = (rig.read(VI, 8), rig.write(VI, 8, None));
    rig.play(&read);
    rig.run(100);
    rig.command(&Token::Inspect { vi: VI });
    rig.play(&write);
    rig.run(100);
    assert_eq!(rig.vi(VI).replies.len(), 2);
    rig.hold(&[]);
    rig.conclude();
}

//! Receive entries that are read before their messages come.

use viaduct_abi::commands::level;
use viaduct_abi::queues::limit;
use viaduct_hw_tests::rng;

use super::exchange::Exchange;
use super::rig::Rig;
use super::{VI, one_vi};
use crate::neighbours::{Domain, Pace, Token};

const AHEAD: usize = limit::RECEIVES_AHEAD as usize;

/// VIs whose numbers differ only above the bits that choose a line.
const RIVALS: [u16; 3] = [VI, VI + 0x100, VI + 0x2000];

impl Rig {
    /// Posts the receives of the VI's next Sends, and rings no doorbell.
    fn post_for_sends(&mut self, vi: u16, count: usize) -> Vec<Exchange> {
        let post = |_| {
            let send = self.send(vi, 8, &[8], None);
            self.expect(&send);
            send
        };
        (0..count).map(post).collect()
    }

    fn ring_from(&mut self, vi: u16, function: u8, page: u8) {
        let doorbell = self.doorbells.item().with("vi", vi).with("page", page);
        self.doorbells.push(doorbell.with("function", function));
    }

    pub fn ring(&mut self, vi: u16) {
        let page = self.vi(vi).setup.page;
        self.ring_from(vi, Domain::of(vi).function, page);
    }

    /// Lets the path finish what it is doing, whatever else is expected of it.
    pub fn rest(&mut self) {
        self.run_until(|rig| rig.doorbells.is_empty() && rig.pool_doorbells.is_empty());
        self.run(4);
        self.run_until(|rig| rig.bench.flag("idle"));
    }

    fn deliver_all(&mut self, exchanges: &[Exchange]) {
        exchanges.iter().for_each(|it| self.deliver(&it.packets));
    }

    /// Delivers messages that must complete although the host answers no ring read meanwhile.
    #[track_caller]
    fn deliver_to_entries_on_card(&mut self, exchanges: &[Exchange]) {
        let vi = exchanges[0].vi;
        let left = self.vi(vi).effects.len() - exchanges.len();
        self.ring_reader.held = true;
        self.deliver_all(exchanges);
        self.run_until(|rig| rig.vi(vi).effects.len() == left);
        self.ring_reader.held = false;
        self.rest();
    }
}

#[test]
fn receives_from_before_the_start_need_no_doorbell_and_no_read_after_their_messages() {
    let mut rig = one_vi(Pace::Erratic, |setup| setup.log_receive_depth = 5);
    let sends = rig.post_for_sends(VI, 30);
    let (vi, setup, fresh) = (VI, rig.vi(VI).setup, false);
    rig.command(&Token::Start { vi, setup, fresh });
    rig.rest();
    for burst in sends.chunks(AHEAD) {
        rig.deliver_to_entries_on_card(burst);
    }
    rig.conclude();
}

#[test]
fn a_doorbell_brings_entries_in_across_the_end_of_a_ring_of_any_depth_and_of_its_numbers() {
    for log_depth in [0, 1, 2, 3, limit::LOG_WORK_DEPTH as u8] {
        let mut rig = one_vi(Pace::Erratic, |setup| setup.log_receive_depth = log_depth);
        for count in (1..=AHEAD).cycle().take(12) {
            let sends = rig.post_for_sends(VI, count.min(1 << log_depth));
            rig.ring(VI);
            rig.rest();
            rig.deliver_to_entries_on_card(&sends);
        }
        rig.conclude();
    }
}

#[test]
fn a_doorbell_counts_though_an_earlier_read_is_under_way() {
    let mut rig = one_vi(Pace::Brisk, |_| ());
    for wait in 0..30 {
        rig.ring(VI);
        rig.run(wait);
        let sends = rig.post_for_sends(VI, 1);
        rig.ring(VI);
        rig.rest();
        rig.deliver_to_entries_on_card(&sends);
    }
    rig.conclude();
}

#[test]
fn messages_that_beat_the_news_of_their_receives_find_them() {
    let mut rig = one_vi(Pace::Brisk, |_| ());
    for (early, late) in [(0, 1), (1, 1), (2, 7), (4, 1), (4, 0)] {
        for wait in 0..30 {
            let mut sends = rig.post_for_sends(VI, early);
            rig.ring(VI);
            rig.run(wait);
            sends.extend(rig.post_for_sends(VI, late));
            rig.deliver_all(&sends);
            rig.conclude();
        }
    }
    assert_eq!(rig.events.count("rx_no_receive"), 0);
}

#[test]
fn a_doorbell_from_another_page_or_function_or_for_a_stopped_vi_reads_nothing() {
    let mut rig = one_vi(Pace::Brisk, |_| ());
    rig.rest();
    let (function, page) = (Domain::of(VI).function, rig.vi(VI).setup.page);
    let before = rig.ring_reader.reads;
    (0..6).for_each(|bit| rig.ring_from(VI, function, page ^ 1 << bit));
    (0..4).for_each(|bit| rig.ring_from(VI, function ^ 1 << bit, page));
    rig.rest();
    rig.stop(VI);
    rig.ring(VI);
    rig.ring_from(VI, 0, 0);
    rig.rest();
    assert_eq!(rig.ring_reader.reads, before);
}

/// The new ring has the same index, so only the stop tells its entries from the old ones.
#[test]
fn a_vi_that_starts_again_uses_nothing_that_was_or_is_being_read_for_it() {
    let mut rig = Rig::new(Pace::Brisk);
    for (wait, held) in (0..30).flat_map(|wait| [(wait, false), (wait, true)]) {
        rig.start(VI, |setup| setup.receive_index = 0xFFFE);
        rig.rest();
        rig.post_for_sends(VI, AHEAD);
        rig.ring_reader.held = held;
        rig.ring(VI);
        rig.run(wait);
        rig.stop(VI);
        rig.start(VI, |setup| setup.receive_index = 0xFFFE);
        let sends = rig.post_for_sends(VI, AHEAD);
        rig.ring_reader.held = false;
        rig.run(wait);
        rig.deliver_all(&sends);
        rig.conclude();
    }
}

/// The fence covers only the reads that the read engine has taken.
#[test]
fn a_token_comes_out_only_after_the_read_engine_has_taken_a_read_ahead() {
    let mut rig = one_vi(Pace::Brisk, |_| ());
    rig.rest();
    rig.ring_reader.requests.set_stall(1.0);
    rig.ring(VI);
    rig.run(4);
    let before = (rig.events.count("drained"), rig.ring_reader.reads);
    rig.launch(&Token::Stop { vi: VI });
    rig.run(200);
    assert_eq!(rig.events.count("drained"), before.0);
    rig.ring_reader.requests.set_stall(0.0);
    rig.conclude();
    let after = (rig.events.count("drained"), rig.ring_reader.reads);
    assert_eq!(after, (before.0 + 1, before.1 + 1));
}

/// Messages that find no receive carry the index laps ahead, where old entries have the right phase.
#[test]
fn nothing_that_was_read_before_a_rewind_is_used_after_it() {
    for (log_depth, pace) in [(0, Pace::Brisk), (1, Pace::Erratic), (2, Pace::Erratic)] {
        let mut rig = one_vi(pace, |setup| {
            (setup.level, setup.log_receive_depth) = (level::UNRELIABLE, log_depth);
        });
        rig.ignores_warnings = true;
        let mut dropped = 0;
        for count in (1..12).chain([100]) {
            for _ in 0..count {
                let send = rig.send(VI, 8, &[8], None);
                rig.deliver(&send.packets);
                rig.ring(VI);
                rig.run(4);
            }
            rig.conclude();
            dropped += count;
            assert_eq!(rig.events.count("rx_no_receive"), dropped);
            let sends = rig.post_for_sends(VI, 1 << log_depth);
            rig.deliver_all(&sends);
            rig.conclude();
        }
    }
}

#[test]
fn a_read_ahead_that_fails_is_no_fault_and_leaves_nothing() {
    let mut rig = one_vi(Pace::Erratic, |_| ());
    let ring = rig.vi(VI).queue.handle;
    for _ in 0..20 {
        let sends = rig.post_for_sends(VI, AHEAD);
        rig.host.area(ring).unreadable = true;
        let before = rig.ring_reader.reads;
        rig.ring(VI);
        rig.rest();
        assert!(rig.ring_reader.reads > before);
        rig.host.area(ring).unreadable = false;
        rig.deliver_all(&sends);
        rig.conclude();
    }
}

#[test]
fn vis_that_share_a_line_never_get_each_others_entries() {
    let mut rng = rng();
    for pace in [Pace::Brisk, Pace::Erratic] {
        let mut rig = Rig::new(pace);
        for vi in RIVALS {
            rig.start(vi, |setup| setup.receive_index = 0xFFF0);
        }
        for _ in 0..40 {
            let mut exchanges = Vec::new();
            for _ in 0..8 {
                let vi = RIVALS[rng.usize(..RIVALS.len())];
                let exchange = rig.random(vi, 600);
                rig.expect(&exchange);
                exchanges.push(exchange);
            }
            for exchange in exchanges {
                rig.ring(RIVALS[rng.usize(..RIVALS.len())]);
                rig.run(rng.u64(..40));
                rig.deliver(&exchange.packets);
            }
        }
        rig.conclude();
    }
}

#[test]
fn doorbells_of_many_vis_wait_their_turn_and_leave_room_for_messages() {
    let mut rig = Rig::new(Pace::Brisk);
    let vis = VI..VI + 30;
    vis.clone().for_each(|vi| rig.start(vi, |_| ()));
    rig.rest();
    let sends: Vec<_> = vis.clone().map(|vi| rig.post_for_sends(vi, 1)).collect();
    rig.ring_reader.held = true;
    vis.for_each(|vi| rig.ring(vi));
    rig.run(300);

    let before = rig.ring_reader.reads;
    let (last, others) = sends.split_last().unwrap();
    rig.deliver_all(last);
    rig.run(30);
    assert_eq!(rig.ring_reader.reads, before + 1);

    rig.ring_reader.held = false;
    rig.rest();
    for sends in others {
        rig.deliver_to_entries_on_card(sends);
    }
    rig.conclude();
}

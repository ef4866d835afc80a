//! Shared pools of receive buffers.

use viaduct_abi::commands::level;
use viaduct_abi::queues::{WorkEntry, fault};
use viaduct_abi::via::status;
use viaduct_abi::wire::syndrome;

use super::exchange::Effect;
use super::faults::failed;
use super::rig::Rig;
use super::stock::{Went, pooled};
use super::{OTHER_VI, VI};
use crate::neighbours::{Finished, Frame, Pace, Token, snapshot};

const POOL: u8 = 63;
const OTHER_POOL: u8 = 0;

/// `VI` has no receive queue, and `OTHER_VI` has one.
fn two_vis(pace: Pace, log_depth: u8) -> Rig {
    let mut rig = Rig::new(pace);
    rig.start_pool(POOL, log_depth);
    rig.start(VI, pooled(POOL, false));
    rig.start(OTHER_VI, pooled(POOL, true));
    rig
}

fn start_unreliable(rig: &mut Rig, vi: u16, has_queue: bool) {
    rig.start(vi, |setup| {
        pooled(POOL, has_queue)(setup);
        setup.level = level::UNRELIABLE;
    });
}

fn buffers(numbers: impl IntoIterator<Item = u16>) -> Vec<Went> {
    numbers.into_iter().map(Went::Pool).collect()
}

fn expect_fault(rig: &mut Rig, vi: u16, fault: u8) {
    rig.vi(vi).effects.push_back(Effect {
        finished: Some(Finished {
            vi,
            fault,
            ..Finished::default()
        }),
        ..Effect::default()
    });
}

/// Delivers a Send that must break its VI.
fn play_fatal_send(rig: &mut Rig, vi: u16, syndrome: u8, fault: u8) {
    let nak = Frame::acknowledge(vi, rig.vi(vi).psn, syndrome, rig.vi(vi).msn);
    rig.vi(vi).replies.push_back(nak);
    expect_fault(rig, vi, fault);
    let send = rig.stock_send(vi, 600, None);
    rig.deliver(&send.packets);
}

#[test]
fn messages_take_buffers_as_they_start_and_complete_in_any_order() {
    let mut rig = two_vis(Pace::Erratic, 3);
    rig.start(4, pooled(POOL, false));
    rig.supply(POOL, 3, &[100, 0, 500, 300]);
    let first = rig.stock_send(VI, 900, Some(7));
    let second = rig.stock_send(OTHER_VI, 600, None);
    let write = rig.stock_write(4, 600, 9);
    for exchange in [&first, &second, &write] {
        rig.expect(exchange);
    }
    for exchange in [&write, &first, &second] {
        rig.deliver(&exchange.packets[..2]);
    }
    for exchange in [&write, &second, &first] {
        rig.deliver(&exchange.packets[2..]);
    }
    assert_eq!(rig.destinations(), buffers([2, 1, 0]));
    assert_eq!(rig.events.count("pool_buffers"), 3);
}

#[test]
fn a_ring_of_any_depth_is_used_in_order_lap_after_lap_with_doorbells_or_none() {
    for (log_depth, rings) in [(0, true), (1, false), (3, true), (4, false), (6, true)] {
        let mut rig = two_vis(Pace::Erratic, log_depth);
        let mut next = 0;
        while next < 4 << log_depth {
            let count = rig.rng.u16(1..=1 << log_depth);
            (0..count).for_each(|_| rig.post_buffer(POOL, &[8], |_| ()));
            if rings {
                rig.announce(POOL, next + count);
            }
            rig.play_sends(VI + next % 2, count.into());
            assert_eq!(rig.destinations(), buffers(next..next + count));
            next += count;
        }
    }
}

#[test]
fn announced_buffers_are_on_the_card_before_their_messages() {
    let mut rig = two_vis(Pace::Erratic, 6);
    rig.supply(POOL, 50, &[8]);
    rig.run_until(|rig| rig.pool_doorbells.is_empty());
    rig.conclude();
    (rig.pool_reader.held, rig.ring_reader.held) = (true, true);
    rig.play_sends(VI, 32);
    rig.run_until(|rig| rig.stock.filled.len() == 32);
}

#[test]
fn doorbells_that_lie_or_come_late_lose_and_invent_nothing() {
    let mut rig = two_vis(Pace::Erratic, 2);
    for (round, producer) in (0..).zip([3, 1, 40, 0x7000, 0xE000, 0x100]) {
        (0..3).for_each(|_| rig.post_buffer(POOL, &[8], |_| ()));
        rig.announce(POOL, producer);
        rig.play_sends(VI, 3);
        assert_eq!(rig.destinations(), buffers(3 * round..3 * round + 3));
    }
    play_fatal_send(
        &mut rig,
        VI,
        syndrome::NOT_READY,
        fault::RECEIVE_QUEUE_EMPTY,
    );
    rig.conclude();
}

#[test]
fn a_buffer_that_is_posted_during_a_read_that_finds_none_is_found_by_a_later_message() {
    let mut rig = two_vis(Pace::Brisk, 2);
    start_unreliable(&mut rig, 4, false);
    rig.ignores_warnings = true;
    for number in 0..10 {
        rig.pool_reader.held = true;
        let (reads, dropped) = (rig.pool_reader.reads, rig.stock_send(4, 8, None));
        rig.deliver(&dropped.packets);
        rig.run_until(|rig| rig.pool_reader.reads > reads);
        rig.post_buffer(POOL, &[8], |_| ());
        rig.play_sends(VI, 1);
        rig.run(number.into());
        rig.pool_reader.held = false;
        assert_eq!(rig.destinations(), buffers([number]));
    }
}

#[test]
fn a_vi_uses_all_its_own_receives_first_even_in_a_burst() {
    for pace in [Pace::Brisk, Pace::Erratic] {
        let mut rig = two_vis(pace, 8);
        rig.supply(POOL, 200, &[8]);
        let mut next = 0;
        for (own, more) in [(0, 3), (1, 50), (5, 5), (16, 1), (3, 0), (0, 2), (2, 45)] {
            rig.post_own(OTHER_VI, own, &[8]);
            if own % 2 == 1 {
                rig.ring(OTHER_VI);
                rig.run(200);
            }
            let reads = rig.segment_reader.reads;
            rig.play_sends(OTHER_VI, own + usize::from(more));
            let expected = [vec![Went::Own; own], buffers(next..next + more)].concat();
            assert_eq!(rig.destinations(), expected);
            assert!(rig.segment_reader.reads <= reads + own + 2);
            next += more;
        }
        rig.command(&Token::Inspect { vi: OTHER_VI });
        let first = rig.vi(OTHER_VI).setup.receive_index;
        assert_eq!(snapshot(&rig.bench).received, first.wrapping_add(27));
    }
}

#[test]
fn a_burst_into_the_own_queue_of_a_vi_with_a_pool_takes_one_read_for_eight_messages() {
    let mut rig = two_vis(Pace::Brisk, 0);
    rig.segment_reader.pending = Pace::Brisk.delay(125, 125);
    rig.supply(POOL, 1, &[8]);
    rig.post_own(OTHER_VI, 16, &[8]);
    rig.play_sends(OTHER_VI, 16);
    assert_eq!(rig.destinations(), [Went::Own; 16]);
    assert!(rig.segment_reader.reads <= 4);
}

#[test]
fn the_ring_of_a_vi_with_no_receive_queue_is_never_read() {
    let mut rig = Rig::new(Pace::Erratic);
    rig.start_pool(POOL, 2);
    rig.start(VI, pooled(POOL, false));
    rig.start(OTHER_VI, |setup| setup.no_receive_queue = true);
    for vi in [VI, OTHER_VI] {
        rig.post_own(vi, 2, &[600]);
        rig.ring(vi);
    }
    rig.supply(POOL, 1, &[8]);
    rig.play_sends(VI, 1);
    play_fatal_send(
        &mut rig,
        OTHER_VI,
        syndrome::NOT_READY,
        fault::RECEIVE_QUEUE_EMPTY,
    );
    assert_eq!(rig.destinations(), buffers([0]));
    assert_eq!(rig.ring_reader.reads + rig.segment_reader.reads, 0);
}

#[test]
fn a_vi_that_stops_or_fails_in_mid_message_returns_its_buffer_once() {
    for (vi, fails) in [(VI, false), (OTHER_VI, false), (VI, true)] {
        let mut rig = two_vis(Pace::Erratic, 2);
        rig.supply(POOL, 2, &[600]);
        let (psn, send) = (rig.vi(vi).psn, rig.stock_send(vi, 600, None));
        rig.deliver(&send.packets[..1]);
        if fails {
            let mut short = send.packets[1].clone();
            short.payload.pop();
            let nak = Frame::acknowledge(vi, short.psn, syndrome::INVALID_REQUEST, 0);
            rig.vi(vi).replies.push_back(nak);
            expect_fault(&mut rig, vi, fault::INVALID_REQUEST);
            rig.deliver(&[short]);
        }
        rig.conclude();
        rig.command(&Token::Inspect { vi });
        assert!(rig.stock.returned.is_empty() && snapshot(&rig.bench).receive_psn != psn);
        for _ in 0..2 {
            rig.stop(vi);
            assert_eq!(rig.stock.returned, [(vi, 0)]);
        }
        rig.start(vi, pooled(POOL, false));
        rig.play_sends(vi, 1);
        assert_eq!(rig.destinations(), buffers([1]));
    }
}

#[test]
fn an_unreliable_message_that_is_cut_short_returns_its_buffer_and_keeps_an_own_receive() {
    for (order, has_queue) in [(&[0, 2][..], false), (&[0], true), (&[0, 1], false)] {
        let mut rig = two_vis(Pace::Erratic, 2);
        start_unreliable(&mut rig, 4, has_queue);
        rig.supply(POOL, 2, &[600]);
        rig.post_own(4, has_queue.into(), &[600]);
        for _ in 0..=usize::from(has_queue) {
            let cut = rig.stock_send(4, 600, None);
            order
                .iter()
                .for_each(|n| rig.deliver(&cut.packets[*n..=*n]));
            rig.play_sends(4, 1);
        }
        let expected = [vec![Went::Own; has_queue.into()], buffers([1])].concat();
        assert_eq!(rig.destinations(), expected);
        assert_eq!(rig.stock.returned, [(4, 0)]);
    }
}

#[test]
fn a_bad_buffer_fails_like_a_bad_receive_and_the_pool_goes_on() {
    type Flaw = (fn(&mut WorkEntry), u32, u8);
    let flaws: [Flaw; 3] = [
        (
            |entry| entry.malformed = true,
            status::FORMAT_ERROR,
            syndrome::OPERATIONAL_ERROR,
        ),
        (
            |entry| entry.data ^= 1 << 80,
            status::PROTECTION_ERROR,
            syndrome::OPERATIONAL_ERROR,
        ),
        (
            |entry| entry.data -= 1 << 96,
            status::LENGTH_ERROR,
            syndrome::INVALID_REQUEST,
        ),
    ];
    for (spoil, errors, syndrome) in flaws {
        let mut rig = two_vis(Pace::Erratic, 2);
        rig.post_buffer(POOL, &[8], spoil);
        rig.supply(POOL, 1, &[8]);
        let mut bad = rig.stock_send(VI, 8, None);
        bad.replies = vec![Frame::acknowledge(VI, bad.packets[0].psn, syndrome, 0)];
        let effect = &mut bad.effect;
        effect.finished = (effect.finished).map(|good| failed(good, errors, fault::DESCRIPTOR));
        effect.stocked = Some(Vec::new());
        rig.play(&bad);
        let ignored = rig.stock_send(VI, 8, None);
        rig.deliver(&ignored.packets);
        rig.play_sends(OTHER_VI, 1);
        assert_eq!(rig.destinations(), buffers([0, 1]));
        rig.stop(VI);
        assert_eq!(rig.stock.returned, []);
    }
}

#[test]
fn an_empty_pool_drops_unreliable_messages_with_one_warning_and_few_reads() {
    let mut rig = two_vis(Pace::Brisk, 2);
    rig.pool_reader.pending = Pace::Brisk.delay(125, 125);
    start_unreliable(&mut rig, 4, false);
    rig.start_pool(OTHER_POOL, 7);
    rig.start(5, pooled(OTHER_POOL, false));
    rig.supply(OTHER_POOL, 100, &[8]);
    expect_fault(&mut rig, 4, fault::RECEIVE_QUEUE_EMPTY);
    let start = rig.bench.cycle();
    for _ in 0..100 {
        let dropped = rig.stock_send(4, 8, None);
        rig.deliver(&dropped.packets);
        rig.play_sends(5, 1);
    }
    assert_eq!(rig.destinations(), buffers(0..100));
    let cycles = rig.bench.cycle() - start;
    assert!(cycles < 200 * 12, "{cycles} cycles");
    assert_eq!(rig.events.count("rx_no_receive"), 100);
    rig.supply(POOL, 1, &[8]);
    rig.play_sends(4, 1);
    assert_eq!(rig.destinations(), buffers([0]));
}

#[test]
fn an_unreadable_pool_fails_only_the_vis_that_need_it_and_loses_nothing() {
    let mut rig = two_vis(Pace::Erratic, 4);
    let ring = rig.stock.rings[&POOL].handle;
    rig.host.area(ring).unreadable = true;
    rig.supply(POOL, 12, &[8]);
    rig.post_own(OTHER_VI, 1, &[8]);
    play_fatal_send(&mut rig, VI, syndrome::OPERATIONAL_ERROR, fault::RING);
    rig.play_sends(OTHER_VI, 1);
    assert_eq!(rig.destinations(), [Went::Own]);
    rig.host.area(ring).unreadable = false;
    rig.play_sends(OTHER_VI, 12);
    assert_eq!(rig.destinations(), buffers(0..12));
}

#[test]
fn an_armed_pool_says_once_that_it_has_fallen_below_its_mark() {
    let mut rig = two_vis(Pace::Erratic, 7);
    rig.supply(POOL, 100, &[8]);
    rig.run_until(|rig| rig.pool_doorbells.is_empty());
    rig.arm_pool(POOL, 90);
    for (sends, lows) in [(10, 0), (1, 1), (9, 1)] {
        rig.play_sends(VI, sends);
        rig.conclude();
        assert_eq!(rig.stock.lows, vec![POOL; lows]);
    }
    for (mark, lows) in [(0, 1), (80, 1), (81, 2), (81, 3)] {
        rig.arm_pool(POOL, mark);
        assert_eq!(rig.stock.lows.len(), lows);
    }
}

#[test]
fn a_pool_that_stops_is_empty_and_starts_again_with_nothing_old() {
    let mut rig = Rig::new(Pace::Brisk);
    for wait in 0..24 {
        rig.start_pool(POOL, 5);
        rig.start(VI, pooled(POOL, false));
        rig.supply(POOL, 2, &[8]);
        rig.pool_reader.held = false;
        rig.play_sends(VI, 2);
        assert_eq!(rig.destinations(), buffers(0..2));
        rig.pool_reader.held = wait % 2 == 1;
        rig.supply(POOL, 30, &[8]);
        rig.run(wait);
        rig.stop_pool(POOL);
        play_fatal_send(
            &mut rig,
            VI,
            syndrome::NOT_READY,
            fault::RECEIVE_QUEUE_EMPTY,
        );
        rig.run_until(|rig| rig.vi(VI).effects.is_empty() && rig.vi(VI).replies.is_empty());
        rig.run_until(|rig| rig.engine.is_empty());
        rig.stop(VI);
    }
}

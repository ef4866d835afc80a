//! Damaged and lost frames.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use viaduct_abi::counters::counter;
use viaduct_sim::Config;
use vipl::raw::{ViState, status};

use super::pair::{Buffer, OPERATIONS, Operation, Pair, RELIABLE, link, random_bytes, success};

#[test]
fn a_damaged_frame_is_dropped_counted_and_sent_again() {
    // Offsets in a Send Only: IP checksum, BTH version, payload and ICRC.
    let damages = [
        (24, counter::RX_BAD_HEADER),
        (43, counter::RX_BAD_HEADER),
        (60, counter::RX_BAD_ICRC),
        (157, counter::RX_BAD_ICRC),
    ];
    Pair::run(Config::default(), |pair| {
        for (offset, reason) in damages {
            let count = || pair.context.counter(1, reason);
            let before = count();
            let mut first = true;
            pair.intercept(move |_, mut frame| {
                if std::mem::take(&mut first) {
                    frame.bytes[offset] ^= 1;
                }
                vec![frame]
            });
            pair.copy(0, Operation::Send, 100);
            assert_eq!(count(), before + 1, "byte {offset}");
        }
        assert_eq!(pair.context.counter(0, counter::RESENDS), 4);
    });
}

/// Runs two Sends, a Write and a Read at once, while the frames with the numbers of `victims` are
/// lost. Says whether there were so many frames.
fn exchange(pair: &Pair, buffers: &[(Buffer, Buffer); 3], victims: [usize; 2]) -> bool {
    let frames = Arc::new(AtomicUsize::new(0));
    let counted = frames.clone();
    pair.intercept(move |_, frame| {
        let number = counted.fetch_add(1, Ordering::Relaxed);
        Vec::from_iter((!victims.contains(&number)).then_some(frame))
    });
    let random = &mut fastrand::Rng::with_seed(pair.context.now_ns());
    let messages = [(0, 0, 600), (1, 0, 300), (2, 0, 600), (0, 700, 8)];
    let messages = messages.map(|(kind, start, length)| {
        let ((source, target), data) = (buffers[kind], random_bytes(random, length));
        source.write(start, &data);
        let (from, to) = (source.segment(start, length), target.segment(start, length));
        pair.post(0, OPERATIONS[kind], from, to);
        (OPERATIONS[kind], target, start, data)
    });
    for (operation, target, start, data) in messages {
        pair.finish(0, operation);
        let intact = target.read(start, data.len()) == data;
        assert!(intact, "{operation:?}, with frames {victims:?} lost");
    }
    frames.load(Ordering::Relaxed) > victims[1]
}

#[test]
fn each_frame_of_an_exchange_can_be_lost_and_then_each_pair_with_its_naks_and_resends() {
    for level in RELIABLE {
        let config = Config {
            mtu: 256,
            ..Config::default()
        };
        Pair::run_with(config, &[link(level)], |pair| {
            let buffers = OPERATIONS.map(|operation| pair.buffers(operation, 1000));
            let mut pairs = Vec::new();
            for first in (0..).take_while(|&it| exchange(pair, &buffers, [it, it])) {
                let seconds = (first + 1..).take_while(|&it| exchange(pair, &buffers, [first, it]));
                pairs.push(seconds.count());
            }
            // Seven requests, three Read responses, and an ACK for each of the other messages. With
            // the first frame lost, a NAK and all seven requests again come on top.
            assert_eq!(pairs.len(), 13);
            assert!(pairs[0] >= 12 + 8, "{pairs:?}");
        });
    }
}

#[test]
fn a_dead_peer_ends_every_operation_in_a_transport_error_and_flushes_the_rest() {
    let cases = RELIABLE.map(|level| OPERATIONS.map(|operation| (link(level), operation)));
    let (links, operations): (Vec<_>, Vec<_>) = cases.concat().into_iter().unzip();
    Pair::run_with(Config::default(), &links, |pair| {
        pair.intercept(|node, frame| Vec::from_iter((node == 0).then_some(frame)));
        for (link, operation) in operations.iter().enumerate() {
            let (source, target) = pair.buffers(*operation, 9000);
            let (from, to) = (source.segment(0, 9000), target.segment(0, 9000));
            (0..2).for_each(|_| pair.post(link, *operation, from, to));
        }
        for ((near, _), operation) in pair.links.iter().zip(&operations) {
            for error in [status::TRANSPORT_ERROR, status::FLUSHED_ERROR] {
                assert_eq!(near.sent().status, success(*operation) | error);
            }
            assert_eq!(near.vi.query().unwrap().state, ViState::Error);
        }
        // Each of the six VIs has 15 retries.
        assert_eq!(pair.context.counter(0, counter::RESENDS), 6 * 15);
    });
}

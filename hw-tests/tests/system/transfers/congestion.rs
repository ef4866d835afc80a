//! Traffic classes, marks, CNPs and pauses, between whole cards.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use viaduct_abi::counters::counter;
use viaduct_abi::wire::{Ipv4, header};
use viaduct_driver::agent::TrafficClass;
use viaduct_sim::{Config, Frame, SharedCard, boards};
use vipl::raw::Reliability;

use super::pair::{Operation, Pair, link, random_bytes};
use super::wire::tshark;

const CNP: u8 = 0x81;

fn in_class(dscp: u8) -> Config {
    Config {
        class: TrafficClass::new(Some(dscp), None, None, None),
        ..Config::default()
    }
}

/// The frame as a congested switch passes it on.
fn marked(mut frame: Frame) -> Frame {
    let (mut ip, _) = Ipv4::split(&frame.bytes[header::IPV4..]).unwrap();
    ip.ecn = if ip.ecn == 0 { 0 } else { 3 };
    frame.bytes[header::IPV4..header::UDP].copy_from_slice(&ip.with_checksum().to_bytes());
    frame
}

/// A MAC control frame with these words after its type.
fn control(words: &[u16]) -> Frame {
    let mut bytes = vec![1, 0x80, 0xC2, 0, 0, 1, 2, 0, 0, 0, 0, 9, 0x88, 0x08];
    bytes.extend(words.iter().flat_map(|word| word.to_be_bytes()));
    bytes.resize(60, 0);
    bytes.into()
}

fn now_ns(pair: &Pair) -> u64 {
    pair.context.with_cluster(|cluster| cluster.now_ns())
}

/// The nanoseconds until the sender knows that an operation on the first link is done.
fn time(pair: &Pair, operation: Operation, length: usize) -> u64 {
    let (from, to) = pair.buffers(operation, length);
    let start = now_ns(pair);
    pair.post(0, operation, from.segment(0, length), to.segment(0, length));
    pair.finish(0, operation);
    now_ns(pair) - start
}

#[test]
fn marks_draw_cnps_that_slow_sends_and_reads_and_tshark_decodes_them() {
    let directory = tempfile::tempdir().unwrap();
    let capture = directory.path().join("marked.pcap");
    for (operation, sender, receiver) in [(Operation::Send, 0, 1), (Operation::Read, 1, 0)] {
        let config = Config {
            pcap: Some(capture.clone()),
            ..in_class(26)
        };
        let links = [Reliability::Delivery, Reliability::Unreliable].map(link);
        Pair::run_with(config, &links, |pair| {
            let count = |node, counter| pair.context.counter(node, counter);
            let free_ns = time(pair, operation, 400_000);
            pair.intercept(|_, frame| vec![marked(frame)]);
            pair.copy(1, Operation::Send, 20_000);
            assert_eq!(count(1, counter::RX_MARKED), 0);

            let marked_ns = time(pair, operation, 400_000);
            assert!(marked_ns > 2 * free_ns, "{marked_ns} against {free_ns}");
            pair.context.sleep_ns(5000);
            let cnps = count(receiver, counter::TX_CNPS);
            assert!((5..=marked_ns / 4096 + 1).contains(&cnps), "{cnps}");
            assert_eq!(count(sender, counter::RX_CNPS), cnps);
            assert!(count(receiver, counter::RX_MARKED) >= 400_000 / 4096);
            pair.copy(0, operation, 20_000);
            assert_eq!(count(0, counter::RESENDS), 0);
        });
    }

    let classes = |filter| tshark(&capture, filter, "ip.dsfield");
    for (filter, class) in [
        ("infiniband.bth.opcode < 32", "0x6a"),
        ("infiniband.bth.opcode in {32..63}", "0x68"),
        ("infiniband.bth.opcode == 129", "0xc0"),
    ] {
        assert_eq!(classes(filter), [class.to_owned()].into(), "{filter}");
    }
    assert_eq!(classes("ip.checksum.status == 0"), BTreeSet::new());
}

#[test]
fn an_adapters_packets_have_the_class_of_its_card() {
    let config = Config {
        shared: vec![SharedCard::of([0])],
        ..in_class(40)
    };
    Pair::run(config, |pair| {
        let seen = Arc::new(Mutex::new(BTreeSet::new()));
        let kept = seen.clone();
        pair.intercept(move |_, frame| {
            let is_cnp = frame.bytes[header::BTH] == CNP;
            let class = (is_cnp, frame.bytes[header::IPV4 + 1]);
            kept.lock().unwrap().insert(class);
            vec![marked(frame)]
        });
        pair.copy(0, Operation::Read, 20_000);
        assert_eq!(*seen.lock().unwrap(), [(false, 162), (true, 192)].into());
    });
}

#[test]
fn each_mac_obeys_pauses_for_longer_than_a_time_out_and_resends_nothing() {
    for board in boards() {
        let quantum_ps = 512_000 / u64::from(board.line_rate());
        let quanta = (200_000_000 / quantum_ps) as u16;
        Pair::run(
            Config {
                board,
                ..in_class(26)
            },
            |pair| {
                let count = |counter| pair.context.counter(0, counter);
                let inject = |words: &[u16]| {
                    (pair.context).with_cluster(|cluster| cluster.inject(0, &control(words)));
                    pair.context.sleep_ns(1000);
                };
                let (from, to) = pair.buffers(Operation::Send, 9000);
                let send_after = |words: &[u16]| {
                    let start = now_ns(pair);
                    inject(words);
                    pair.post(
                        0,
                        Operation::Send,
                        from.segment(0, 9000),
                        to.segment(0, 9000),
                    );
                    start
                };
                let finish = |start| {
                    pair.finish(0, Operation::Send);
                    now_ns(pair) - start
                };

                let free_ns = finish(send_after(&[0x0101, 0xF7, 9, 9, 9, quanta, 9, 9, 9, 9]));
                assert!(free_ns < 20_000, "{free_ns}");
                assert_eq!(count(counter::PAUSED_CYCLES), 0);
                let paused_ns = finish(send_after(&[1, quanta]));
                assert!(
                    (200_000..200_000 + free_ns).contains(&paused_ns),
                    "{paused_ns}"
                );
                assert!(count(counter::PAUSED_CYCLES).abs_diff(50_000) < 20);

                let start = send_after(&[0x0101, 0x08, 0, 0, 0, quanta]);
                pair.context.sleep_ns(30_000);
                inject(&[0x0101, 0x08]);
                let resumed_ns = finish(start);
                assert!(
                    (31_000..32_000 + free_ns).contains(&resumed_ns),
                    "{resumed_ns}"
                );

                let pauses = [counter::RX_PAUSES, counter::RX_PAUSES_IGNORED];
                assert_eq!(pauses.map(count), [3, 1]);
                let mishaps = [
                    counter::RESENDS,
                    counter::RX_NOT_OURS,
                    counter::RX_BAD_HEADER,
                    counter::RX_NO_CONNECTION,
                    counter::RX_NO_RECEIVE,
                ];
                assert_eq!(mishaps.map(count), [0; 5]);
            },
        );
    }
}

#[test]
fn a_paused_card_soon_stops_receiving_and_loses_nothing_in_the_end() {
    const MESSAGES: usize = 80;
    Pair::run_with(
        Config::default(),
        &[link(Reliability::Delivery); 4],
        |pair| {
            let (from, to) = pair.buffers(Operation::Send, 4 * MESSAGES * 500);
            let data = random_bytes(&mut pair.random(), from.length);
            from.write(0, &data);
            (pair.context).with_cluster(|cluster| cluster.inject(1, &control(&[1, 30_000])));
            pair.context.sleep_ns(1000);
            for message in 0..4 * MESSAGES {
                let [from, to] = [from, to].map(|buffer| buffer.segment(500 * message, 500));
                pair.post(message % 4, Operation::Send, from, to);
            }
            pair.context.sleep_ns(100_000);
            assert!(pair.context.counter(1, counter::RX_FRAMES) >= 4 * MESSAGES as u64);
            assert!(to.read(0, 500) == data[..500] && to.read(0, to.length) != data);
            (0..4 * MESSAGES).for_each(|message| pair.finish(message % 4, Operation::Send));
            assert!(to.read(0, to.length) == data);
        },
    );
}

#[test]
fn a_pause_on_an_idle_card_ends_on_time_whether_or_not_cycles_are_left_out() {
    let outcomes = [false, true].map(|clock_always| {
        let config = Config {
            clock_always,
            ..Config::default()
        };
        Pair::run(config, |pair| {
            (pair.context).with_cluster(|cluster| cluster.inject(0, &control(&[1, 2000])));
            pair.context.sleep_ns(30_000);
            let paused = pair.context.counter(0, counter::PAUSED_CYCLES);
            // The time-out comes as late as if the clock had never stopped.
            let mut is_first = true;
            pair.intercept(move |_, frame| {
                Vec::from_iter((!std::mem::take(&mut is_first)).then_some(frame))
            });
            (paused, time(pair, Operation::Send, 8))
        })
    });
    assert_eq!(outcomes[0], outcomes[1]);
    assert!(
        outcomes[0].0 == 2560 && outcomes[0].1 > 65_536,
        "{outcomes:?}"
    );
}

#[test]
#[ignore = "it clocks a card for 68 ms; `make soak` runs it"]
fn in_a_storm_of_pauses_commands_still_finish_and_the_card_works_afterwards() {
    let config = Config {
        cycle_limit: u64::MAX,
        ..Config::default()
    };
    let links = [Reliability::Delivery, Reliability::Unreliable].map(link);
    Pair::run_with(config, &links, |pair| {
        let pause = |quanta| {
            (pair.context).with_cluster(|cluster| cluster.inject(0, &control(&[1, quanta])));
        };
        let (from, to) = pair.buffers(Operation::Write, 1 << 16);
        pause(0xFFFF);
        pair.context.sleep_ns(1000);
        pair.post(
            1,
            Operation::Write,
            from.segment(0, 1 << 16),
            to.segment(0, 1 << 16),
        );
        for _ in 0..226 {
            pair.context.sleep_ns(300_000);
            pause(0xFFFF);
        }
        assert_eq!(pair.context.counter(0, counter::PAUSE_STORMS), 1);
        let start = now_ns(pair);
        pair.links[1].0.sent();
        pair.links[1].0.vi.disconnect().unwrap();
        assert!(now_ns(pair) - start < 100_000);
        pause(0);
        pair.copy(0, Operation::Send, 20_000);
    });
}

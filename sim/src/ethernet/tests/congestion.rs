//! The switch's marks and pause frames.

use super::*;
use viaduct_abi::wire::Ipv4;

/// An IPv4 packet of 4 KiB in all for node 0, with DSCP 26 and perhaps a tag of priority 5.
fn packet(source: u64, ecn: u8, tagged: bool) -> Frame {
    let ip = Ipv4 {
        version: 4,
        header_words: 5,
        dscp: 26,
        ecn,
        ..Ipv4::default()
    };
    let tag: &[u8] = if tagged { &[0x81, 0, 0xA0, 7] } else { &[] };
    let addresses = &frame(source, 2, 60).bytes[..12];
    let mut bytes = [addresses, tag, &[8, 0], &ip.with_checksum().to_bytes()].concat();
    bytes.resize(4092, 0);
    bytes.into()
}

/// Has nodes 1 and 2 send ten packets each to node 0 at once, and gives what each node gets.
fn crowd(congestion: Congestion, ecn: u8, tagged: bool) -> (Vec<Vec<Frame>>, NetworkCounters) {
    let nodes = 3;
    let mut bench = Bench::with(&Config {
        nodes,
        congestion,
        ..u50s()
    });
    bench.send(0, &beats(&frame(2, BROADCAST, 60))).unwrap();
    bench.drain();
    for (node, source) in [(1, 4), (2, 6)] {
        let beats = beats(&packet(source, ecn, tagged));
        bench.cards[node].beats.extend(beats.repeat(10));
    }
    bench.flush().unwrap();
    (bench.drain(), bench.network.counters)
}

#[test]
fn ecn_capable_packets_that_find_the_threshold_are_marked_and_no_others() {
    let congestion = Congestion {
        mark: Some(8 << 12),
        ..Congestion::default()
    };
    for (ecn, tagged) in [(0, false), (1, false), (2, false), (2, true)] {
        let (frames, counters) = crowd(congestion, ecn, tagged);
        let is = |frame: &Frame, ecn| [4, 6].map(|it| packet(it, ecn, tagged)).contains(frame);
        let marked = frames[0].iter().filter(|frame| is(frame, 3)).count();
        assert_eq!(counters.switch_marked, marked as u64);
        // The queue grows by one packet for every two that come.
        assert!(
            if ecn == 0 {
                marked == 0
            } else {
                (5..=7).contains(&marked)
            },
            "{marked}"
        );
        assert!(
            frames[0][..20 - marked]
                .iter()
                .all(|frame| is(frame, ecn) || is(frame, 3))
        );
        assert!(frames[0][..12].iter().all(|frame| is(frame, ecn)));
    }
}

#[test]
fn senders_are_paused_until_half_the_threshold_would_be_left() {
    for (priority, tagged, start) in [
        (None, false, Some(&[0, 1][..])),
        (Some(3), false, Some(&[1, 1, 0, 8, 0, 0, 0, 0, 0, 0])),
        (
            Some(5),
            true,
            Some(&[1, 1, 0, 32, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]),
        ),
        (Some(3), true, None),
    ] {
        let congestion = Congestion {
            mark: None,
            pause: Some(8 << 12),
            priority,
        };
        let (frames, counters) = crowd(congestion, 2, tagged);
        let pauses = frames[1..].concat();
        assert_eq!(
            (frames[0].len(), counters.switch_pauses),
            (20, pauses.len() as u64)
        );
        assert_eq!(
            frames[1].is_empty() || frames[2].is_empty(),
            start.is_none()
        );
        for Frame { bytes, .. } in pauses {
            assert_eq!(
                (&bytes[..6], &bytes[12..14]),
                (&[1, 0x80, 0xC2, 0, 0, 1][..], &[0x88, 8][..])
            );
            let time = bytes[14..].strip_prefix(start.unwrap()).unwrap();
            // Of 8 to 11 packets, all but 4 must leave, and each takes 64 quanta.
            let quanta = u16::from_be_bytes([time[0], time[1]]);
            assert_eq!(pause_quanta(&bytes), Some(quanta));
            assert!((4 * 64..8 * 64).contains(&quanta), "{quanta}");
        }
    }
}

#[test]
fn a_cards_pause_frame_goes_no_further_than_the_switch() {
    let mut bench = Bench::with(&Config { nodes: 3, ..u50s() });
    for (destination, copies) in [(0x0180_C200_0001, 0), (0x0180_C200_0010, 2)] {
        bench.send(0, &beats(&frame(2, destination, 60))).unwrap();
        assert_eq!(bench.drain().concat().len(), copies);
    }
}

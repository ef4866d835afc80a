//! Link faults.

use viaduct_hw_tests::rng;

use super::rigs::{Listener, SETTLING, Sender};
use super::wire::{self, Character::Data, Column, IDLES, LOCAL_FAULT, REMOTE_FAULT, SEQUENCE};

/// The ordered set of the fault that the receiver reports.
fn fault(listener: &Listener) -> Option<Column> {
    let status = listener.bench.value("status");
    match (status.flag("receiving"), status.flag("remote_fault")) {
        (false, _) => Some(LOCAL_FAULT),
        (true, true) => Some(REMOTE_FAULT),
        (true, false) => None,
    }
}

/// The faults that the receiver reports in turn, from `columns` and the idles after them.
fn history(columns: &[Column]) -> Vec<Option<Column>> {
    let mut listener = Listener::new();
    listener.wire.extend(columns.as_flattened());
    let mut history = vec![fault(&listener)];
    for _ in 0..columns.len() / 2 + 64 + SETTLING {
        listener.tick();
        history.push(fault(&listener));
    }
    assert!(listener.bench.flag("idle"));
    history.dedup();
    history
}

/// The ordered sets from column `first` on, with this many columns of idles between each two.
fn spaced(first: usize, sets: &[Column], between: usize) -> Vec<Column> {
    let mut columns = vec![IDLES; first];
    for set in sets {
        columns.push(*set);
        columns.extend(vec![IDLES; between]);
    }
    columns
}

#[test]
fn a_fault_takes_four_ordered_sets_fewer_than_128_columns_apart() {
    for set in [LOCAL_FAULT, REMOTE_FAULT] {
        for first in [0, 1] {
            for between in [0, 1, 2, 126, 127] {
                assert_eq!(history(&spaced(first, &[set; 3], between)), [None]);
                for count in [4, 9] {
                    let columns = spaced(first, &vec![set; count], between);
                    assert_eq!(history(&columns), [None, Some(set), None]);
                }
            }
            assert_eq!(history(&spaced(first, &[set; 9], 128)), [None]);
        }
    }
}

#[test]
fn a_fault_ends_after_128_columns_without_an_ordered_set() {
    for set in [LOCAL_FAULT, REMOTE_FAULT] {
        for first in [0, 1] {
            let twice = |idles| {
                [
                    vec![IDLES; first],
                    vec![set; 4],
                    vec![IDLES; idles],
                    vec![set; 4],
                ]
            };
            assert_eq!(history(&twice(127).concat()), [None, Some(set), None]);
            let expected = [None, Some(set), None, Some(set), None];
            assert_eq!(history(&twice(128).concat()), expected);
        }
    }
}

#[test]
fn the_other_fault_restarts_the_count_and_other_ordered_sets_are_ignored() {
    let (local, remote) = (LOCAL_FAULT, REMOTE_FAULT);
    let reserved = [SEQUENCE, Data(0), Data(0), Data(3)];
    let data = [Data(0x9C), Data(0), Data(0), Data(1)];
    for first in [0, 1] {
        let history = |sets: &[Column]| history(&spaced(first, sets, 0));
        assert_eq!(history(&[local, local, local, remote].repeat(9)), [None]);
        assert_eq!(history(&[reserved; 9]), [None]);
        assert_eq!(history(&[data; 9]), [None]);
        assert_eq!(
            history(&[local, reserved].repeat(4)),
            [None, Some(local), None]
        );
        let changing = [[local; 8], [remote; 8], [local; 8]];
        let expected = [None, Some(local), Some(remote), Some(local), None];
        assert_eq!(history(changing.as_flattened()), expected);
    }
}

#[test]
fn a_change_of_fault_never_looks_like_a_good_link_with_one_level_a_cycle_late() {
    let mut listener = Listener::after_reset();
    for set in [LOCAL_FAULT, REMOTE_FAULT].repeat(4) {
        listener.wire.extend(set.repeat(9));
    }
    let mut before = listener.bench.value("status");
    while !listener.wire.is_empty() {
        listener.tick();
        let now = listener.bench.value("status");
        for (one, other) in [(&before, &now), (&now, &before)] {
            assert!(!one.flag("receiving") || other.flag("remote_fault"));
        }
        before = now;
    }
}

#[test]
fn reset_and_the_loss_of_signal_are_local_faults() {
    let mut listener = Listener::after_reset();
    let recovers = |listener: &mut Listener| {
        for _ in 0..63 {
            listener.tick();
            assert_eq!(fault(listener), Some(LOCAL_FAULT));
            assert!(!listener.bench.flag("idle"));
        }
        listener.run(SETTLING);
        assert_eq!(fault(listener), None);
    };
    recovers(&mut listener);

    listener.give(0, &wire::encode(&wire::frame(&mut rng(), 200)));
    listener.run(15);
    listener.bench.set("signal_ok", false);
    assert_eq!(listener.finish(), [None]);
    listener.run(200);
    assert_eq!(fault(&listener), Some(LOCAL_FAULT));
    assert!(listener.bench.flag("idle"));

    listener.bench.set("signal_ok", true);
    recovers(&mut listener);
}

#[test]
fn a_local_fault_is_answered_with_remote_faults_and_a_remote_one_with_idles() {
    let mut rng = rng();
    let faults = [
        ("receiving", false, REMOTE_FAULT),
        ("remote_fault", true, IDLES),
    ];
    for (field, level, answer) in faults {
        for length in 130..138 {
            for onset in 0..50 {
                let mut sender = Sender::new();
                let frames = [(); 4].map(|()| wire::frame(&mut rng, length));
                frames.iter().for_each(|frame| sender.send(frame, false));
                sender.run(onset);
                sender.bench.set(&format!("status.{field}"), level);
                sender.run(8);
                let settled = sender.wire.len();
                let sent = sender.finish();
                assert!(sender.wire[settled..].chunks(4).all(|it| it == answer));
                for (index, it) in sent.iter().enumerate() {
                    let was_cut = it.frame.is_none() && index + 1 == sent.len();
                    assert!(was_cut || it.frame.as_ref() == Some(&frames[index]));
                }

                sender.bench.set(&format!("status.{field}"), !level);
                sender.send(&frames[0], false);
                let after = sender.finish().split_off(sent.len());
                assert!(matches!(&after[..], [it] if it.frame.as_ref() == Some(&frames[0])));
            }
        }
    }
}

#[test]
fn a_link_that_flaps_sends_no_part_of_a_frame_as_a_good_one() {
    let (mut sender, mut rng) = (Sender::new(), rng());
    let frames: Vec<_> = (60..600).map(|it| wire::frame(&mut rng, it)).collect();
    frames.iter().for_each(|frame| sender.send(frame, false));
    while !sender.sink.is_empty() {
        sender.bench.set("status.receiving", false);
        sender.run(rng.usize(1..12));
        sender.bench.set("status.receiving", true);
        sender.run(rng.usize(1..150));
    }
    let sent = sender.finish().into_iter().map(|it| it.frame);
    let (good, cut): (Vec<_>, Vec<_>) = sent.partition(Option::is_some);
    assert!(good.len() > 100 && cut.len() > 100);
    let mut in_order = frames.iter();
    for frame in good.iter().flatten() {
        assert!(in_order.any(|it| it == frame));
    }
}

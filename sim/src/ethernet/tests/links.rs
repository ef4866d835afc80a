//! How links come up and go down, and what a card may do meanwhile.

use super::*;

const UP: (bool, bool) = (true, false);
const DOWN: (bool, bool) = (false, false);

fn boards() -> [Config; 2] {
    [U50, AS02MC04].map(|board| Config { board, ..u50s() })
}

#[test]
fn a_link_gets_its_lock_and_then_loses_its_remote_fault() {
    for config in boards() {
        let mut bench = Bench::cold(&config);
        let mut states = Vec::from_iter((0..500).map(|_| {
            bench.cycle().unwrap();
            bench.links()[0]
        }));
        states.dedup();
        assert_eq!(states, [DOWN, (true, true), UP]);
    }
}

#[test]
fn a_pulled_cable_takes_down_both_of_its_ends_and_no_other() {
    for config in boards() {
        for (nodes, expected) in [(2, &[DOWN, DOWN][..]), (3, &[UP, DOWN, UP])] {
            let config = config.clone();
            let mut bench = Bench::with(&Config { nodes, ..config });
            bench.network.set_cable(1, bench.now, false);
            bench.wait(2000).unwrap();
            assert_eq!(bench.links(), expected);
            bench.network.set_cable(1, bench.now, true);
            bench.wait(2000).unwrap();
            assert_eq!(bench.links(), vec![UP; nodes]);
        }
    }
}

#[test]
fn a_frame_that_loses_its_cable_ends_as_a_bad_one_or_never_leaves_the_switch() {
    for (nodes, expected) in [(2, &[true, false][..]), (3, &[false])] {
        let mut bench = Bench::new(nodes, 0);
        bench.cards[0].beats.extend(beats(&frame(2, 4, 4000)));
        bench.wait(100).unwrap();
        for plugged in [false, true] {
            bench.network.set_cable(0, bench.now, plugged);
            bench.wait(2000).unwrap();
        }
        bench.send(0, &beats(&frame(2, 4, 100))).unwrap();
        let frames = bench.drain().swap_remove(1);
        assert_eq!(Vec::from_iter(frames.iter().map(|it| it.bad_fcs)), expected);
        assert_eq!(frames.last(), Some(&frame(2, 4, 100)));
    }
}

#[test]
fn a_100g_link_needs_the_same_fec_at_both_ends_and_the_switch_has_it() {
    for (without_fec, expected) in [
        (&[true, false][..], &[DOWN, DOWN][..]),
        (&[true, true], &[UP, UP]),
        (&[false, true, true], &[UP, DOWN, DOWN]),
    ] {
        let mut bench = Bench::new(without_fec.len(), 0);
        for (card, without_fec) in bench.cards.iter_mut().zip(without_fec) {
            card.without_fec = *without_fec;
        }
        bench.wait(2000).unwrap();
        assert_eq!(bench.links(), expected);
    }
}

#[test]
fn a_plug_gives_each_card_its_own_frames() {
    let mut bench = Bench::with(&Config {
        plug: true,
        ..u50s()
    });
    bench.send(1, &beats(&frame(2, 2, 300))).unwrap();
    assert_eq!(bench.drain(), [vec![], vec![frame(2, 2, 300)]]);
}

#[test]
fn a_card_with_no_link_must_send_remote_fault_and_no_frame() {
    for config in boards() {
        let mut bench = Bench::with(&config);
        bench.cards[0].heedless = true;
        bench.network.set_cable(0, bench.now, false);
        assert_eq!(bench.wait(600), Ok(()));
        assert_eq!(bench.wait(200), Err(Violation::NoRemoteFault));

        let mut bench = Bench::with(&config);
        bench.network.set_cable(0, bench.now, false);
        bench.wait(1000).unwrap();
        let (card, frame) = (&mut bench.cards[0], frame(2, 4, 60));
        card.beats.extend(beats(&frame));
        card.words.extend(xgmii::words(&xgmii::encode(&frame, 12)));
        assert_eq!(bench.wait(20), Err(Violation::SentWithoutLink));
    }
}

#[test]
fn the_cmac_takes_no_frame_before_it_was_ever_aligned() {
    let mut bench = Bench::cold(&u50s());
    let outcome = bench.send(0, &beats(&frame(2, 4, 60)));
    assert_eq!(outcome, Err(Violation::SentWithoutLink));
}

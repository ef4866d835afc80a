//! Pause frames.

use viaduct_hw_tests::rng;

use super::rigs::{Listener, SETTLING, Sender};
use super::wire::{self, Character, Character::Data, LOCAL_FAULT};

/// 512 bit times.
const QUANTUM_CYCLES: usize = 512 / 64;

fn pause_frame(quanta: u16) -> Vec<u8> {
    let destination = [0x01, 0x80, 0xC2, 0, 0, 0x01];
    let source = [0x02, 0, 0, 0, 0, 0x02];
    let type_and_opcode = [0x88, 0x08, 0x00, 0x01];
    let fields = [
        &destination[..],
        &source,
        &type_and_opcode,
        &quanta.to_be_bytes(),
    ];
    wire::padded(&fields.concat())
}

fn pause(quanta: u16) -> Vec<Character> {
    wire::encode(&pause_frame(quanta))
}

/// Gives what is queued, and counts the cycles of pause that it causes.
fn paused_cycles(listener: &mut Listener) -> usize {
    let (mut paused, mut after) = (0, 0);
    while after < SETTLING || listener.bench.flag("status.paused") {
        listener.tick();
        after += usize::from(listener.wire.is_empty());
        if listener.bench.flag("status.paused") {
            assert!(!listener.bench.flag("idle"));
            assert!(paused < 1 << 20, "the pause does not end");
            paused += 1;
        }
    }
    paused
}

#[test]
fn a_pause_frame_is_consumed_and_lasts_for_its_quanta() {
    let (mut listener, mut rng) = (Listener::new(), rng());
    for (quanta, lane) in [(0, 0), (1, 0), (1, 4), (2, 4), (0x0123, 0), (0x8001, 4)] {
        let frame = wire::frame(&mut rng, 100);
        listener.give(0, &wire::encode(&frame));
        listener.give(lane, &pause(quanta));
        listener.give(0, &wire::encode(&frame));
        let expected = usize::from(quanta) * QUANTUM_CYCLES;
        assert_eq!(paused_cycles(&mut listener), expected);
        assert_eq!(listener.finish(), [Some(frame.clone()), Some(frame)]);
        assert!(listener.bench.flag("idle"));
    }
}

#[test]
fn a_pause_frame_replaces_the_last_and_one_of_no_quanta_resumes() {
    let mut listener = Listener::new();
    for (first, second) in [(0xFFFF, 0), (1000, 5), (5, 20)] {
        listener.give(0, &pause(first));
        listener.give(0, &pause(second));
        // The frames end 10 cycles apart.
        let expected = 10 + usize::from(second) * QUANTUM_CYCLES;
        assert_eq!(paused_cycles(&mut listener), expected);
    }
}

#[test]
fn damaged_and_other_control_frames_pause_nothing() {
    let mut listener = Listener::new();
    // Each byte of the address, type and opcode in turn. Opcode 0x0101 is priority pause.
    for at in (0..6).chain(12..16) {
        let mut frame = pause_frame(100);
        frame[at] ^= 1;
        listener.give(0, &wire::encode(&frame));
        assert_eq!(paused_cycles(&mut listener), 0, "byte {at}");
        let is_control = frame[12..14] == [0x88, 0x08];
        let expected = Vec::from_iter((!is_control).then_some(Some(frame)));
        assert_eq!(listener.finish(), expected);
    }

    let mut damaged = pause(100);
    damaged[50] = Data(1);
    listener.give(0, &damaged);
    for length in 14..60 {
        listener.give(4, &wire::encode(&pause_frame(100)[..length]));
    }
    let frame = wire::frame(&mut rng(), 60);
    listener.give(0, &wire::encode(&frame));
    assert_eq!(paused_cycles(&mut listener), 0);
    assert_eq!(
        Vec::from_iter(listener.finish().into_iter().flatten()),
        [frame]
    );
}

#[test]
fn a_link_fault_ends_a_pause() {
    let mut listener = Listener::new();
    listener.give(0, &pause(0xFFFF));
    listener.give(0, &LOCAL_FAULT.repeat(40));
    listener.finish();
    assert!(!listener.bench.flag("status.paused"));
}

#[test]
fn the_transmitter_finishes_its_frame_and_then_waits_for_the_quanta() {
    let mut rng = rng();
    for length in [60, 1514] {
        for quanta in [1, 2, 30] {
            for onset in 0..24 {
                let (mut sender, mut listener) = (Sender::new(), Listener::new());
                let frame = wire::frame(&mut rng, length);
                let count = 4000 / length + 1;
                (0..count).for_each(|_| sender.send(&frame, false));
                sender.run(onset);
                listener.give(0, &pause(quanta));

                // Each level takes as long to cross as a synchroniser would.
                let mut levels = vec![(false, false); 3];
                while !sender.sink.is_empty() {
                    let paused = listener.bench.flag("status.paused");
                    levels.push((paused, sender.bench.flag("sending")));
                    let (paused, sending) = levels.remove(0);
                    sender.bench.set("status.paused", paused);
                    listener.bench.set("sending", sending);
                    sender.tick();
                    listener.tick();
                }

                let sent = sender.finish();
                assert_eq!(sent.len(), count);
                assert!(sent.iter().all(|it| it.frame.as_ref() == Some(&frame)));
                let gaps = sent.windows(2).map(|pair| pair[1].start - pair[0].end);
                let (longest, asked) = (gaps.max().unwrap(), 64 * usize::from(quanta));
                assert!(
                    (asked..asked + 128).contains(&longest),
                    "{longest} for {asked}"
                );
            }
        }
    }
}

//! What differs at 256 bits.

use super::packets::bits;
use super::*;

/// The beats of a packet of 512 bits, at half that width. Those of a request keep their enables.
pub fn halve(beats: &[Beat]) -> Vec<Beat> {
    let kept = |beat: &Beat| beat.data[..4 * beat.keep.count_ones() as usize].to_vec();
    let packet = Vec::from_iter(beats.iter().flat_map(kept));
    let beat = |chunk: &[u8]| {
        let mut beat = Beat::default();
        beat.data[..chunk.len()].copy_from_slice(chunk);
        beat.keep = (1 << (chunk.len() / 4)) - 1;
        beat
    };
    let mut halves = Vec::from_iter(packet.chunks(32).map(beat));
    halves[0].user = beats[0].user & 0xF | beats[0].user >> 4 & 0xF0;
    halves.last_mut().unwrap().last = true;
    halves
}

fn bench() -> Bench {
    Bench::with(HostModel::REFERENCE, Width::X8)
}

#[test]
fn a_write_touches_only_enabled_bytes() {
    let mut bench = bench();
    bench.send(&write(BASE + 1, &[99; 69])).unwrap();
    bench.wait(400).unwrap();
    let expected = [&[0][..], &[99; 69], &[70, 71]].concat();
    assert_eq!(bench.contents(0, 72), expected);
}

#[test]
fn an_access_has_its_enables_and_its_start_in_the_narrow_tuser() {
    let mut bench = bench();
    bench.bus.write_register(0, 0, 0x18, 1, 8);
    bench.bus.write_register(0, 0, 0x18, 1, 4);
    bench.bus.start_register_read(0, 0, 0x18);
    bench.wait(400).unwrap();
    let fields = |(_, beat): &(u64, Beat)| {
        let field = |(high, low)| bits(beat.user, high, low);
        (beat.keep, [(3, 0), (7, 4), (39, 8), (87, 40)].map(field))
    };
    let expected = [
        (0x3F, [0xF, 0xF, 0xFF_0000, 1]),
        (0x1F, [0xF, 0, 0x0F_0000, 1]),
        (0x0F, [0xF, 0xF, 0, 1]),
    ];
    assert_eq!(Vec::from_iter(bench.accesses.iter().map(fields)), expected);
}

#[test]
fn a_packet_may_not_be_discontinued_or_have_a_hole() {
    let verdict = |stream: fn(&mut Ports) -> &mut Stream, change: fn(&mut Beat)| {
        let mut beats = halve(&write(BASE, &[1; 64]));
        change(&mut beats[1]);
        bench().send_on(stream, &beats).unwrap_err()
    };
    let bad = |stream| Violation::Discontinued { stream };
    assert_eq!(verdict(|it| &mut it.rq, |it| it.user = 1 << 11), bad("RQ"));
    assert_eq!(verdict(|it| &mut it.cc, |it| it.user = 1), bad("CC"));
    let (stream, keep) = ("RQ", 0x7F);
    let hole = verdict(|it| &mut it.rq, |it| it.keep = 0x7F);
    assert_eq!(hole, Violation::Keep { stream, keep });
}

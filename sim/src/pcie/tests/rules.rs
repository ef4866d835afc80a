//! Each rule, broken.

use super::*;
use Violation::*;

const RQ: &str = "RQ";

/// What a host makes of these packets.
fn verdict_of(mut bench: Bench, packets: &[Vec<Beat>]) -> Result<(), Violation> {
    packets.iter().try_for_each(|beats| bench.send(beats))?;
    bench.wait(3000)
}

fn verdict(beats: Vec<Beat>) -> Result<(), Violation> {
    verdict_of(Bench::reference(), &[beats])
}

/// What a host makes of a write of three beats, after `change`.
fn verdict_after(change: impl FnOnce(&mut [Beat])) -> Result<(), Violation> {
    let mut beats = write(BASE, &[1; 128]);
    change(&mut beats);
    verdict(beats)
}

#[test]
fn a_write_may_not_exceed_the_payload_size() {
    assert_eq!(verdict(write(BASE, &[1; 256])), Ok(()));
    let (bytes, limit) = (260, 256);
    let outcome = verdict(write(BASE + 1, &[1; 256]));
    assert_eq!(outcome, Err(PayloadSize { bytes, limit }));
}

#[test]
fn a_read_may_not_exceed_the_request_size() {
    assert_eq!(verdict(read(BASE, 512, 0)), Ok(()));
    let (bytes, limit) = (516, 512);
    assert_eq!(verdict(read(BASE, 513, 0)), Err(ReadSize { bytes, limit }));
}

#[test]
fn a_request_may_not_cross_4_kb() {
    let (address, bytes) = (BASE + 0xFFC, 8);
    assert_eq!(verdict(write(address, &[1; 4])), Ok(()));
    for beats in [write(address, &[1; 5]), read(address, 5, 0)] {
        assert_eq!(verdict(beats), Err(CrossesPage { address, bytes }));
    }
}

#[test]
fn byte_enables_form_one_run_and_a_single_dword_has_no_last() {
    for (dwords, first, last) in [(1, 15, 15), (1, 5, 0), (2, 0, 15), (2, 15, 0), (3, 7, 15)] {
        let mut beats = read(BASE, 4 * dwords, 0);
        beats[0].user = beats[0].user & !0xFFFF | u128::from(first) | u128::from(last) << 8;
        let violation = ByteEnables {
            dwords,
            first,
            last,
        };
        assert_eq!(verdict(beats), Err(violation));
    }
}

#[test]
fn a_tag_is_busy_until_the_card_has_taken_its_last_completion() {
    let mut bench = Bench::reference();
    bench.send(&read(BASE, 512, 7)).unwrap();
    bench.wait(600).unwrap();
    bench.ports.rc.ready = false;
    bench.send(&read(BASE, 4, 7)).unwrap();
    bench.wait(600).unwrap();
    assert_eq!(bench.send(&read(BASE, 4, 7)), Err(TagReused { tag: 7 }));
}

#[test]
fn tags_above_31_need_extended_tags() {
    let bench = Bench::new(HostModel {
        extended_tags: false,
        ..HostModel::REFERENCE
    });
    let outcome = verdict_of(bench, &[read(BASE, 4, 31), read(BASE, 4, 32)]);
    assert_eq!(outcome, Err(TagTooHigh { tag: 32 }));
}

#[test]
fn a_packet_may_have_no_gap() {
    let first_beat = write(BASE, &[1; 128])[..1].to_vec();
    assert_eq!(verdict(first_beat), Err(Gap { stream: RQ }));
}

#[test]
fn a_stalled_beat_must_stay() {
    let changes: [fn(&mut Stream); 2] = [|rq| rq.beat.data[20] ^= 1, |rq| rq.valid = false];
    for change in changes {
        let mut bench = Bench::new(HostModel::HOSTILE);
        (bench.ports.rq.beat, bench.ports.rq.valid) = (write(BASE, &[1; 8])[0], true);
        while bench.cycle().is_ok() && bench.ports.rq.ready {}
        change(&mut bench.ports.rq);
        assert_eq!(bench.cycle(), Err(ChangedWhileStalled { stream: RQ }));
    }
}

#[test]
fn keep_is_full_but_for_a_run_on_the_last_beat() {
    for (beat, keep) in [(0, 0x7FFF), (2, 0), (2, 0b11101)] {
        let outcome = verdict_after(|beats| beats[beat].keep = keep);
        assert_eq!(outcome, Err(Keep { stream: RQ, keep }));
    }
}

#[test]
fn the_start_and_end_flags_agree_with_tlast() {
    let flips = [
        (0, 20),
        (0, 21),
        (0, 22),
        (1, 20),
        (1, 26),
        (2, 26),
        (2, 28),
    ];
    for (beat, bit) in flips {
        let outcome = verdict_after(|beats| beats[beat].user ^= 1 << bit);
        assert_eq!(outcome, Err(Delimiters { stream: RQ }), "{beat} {bit}");
    }
}

#[test]
fn a_packet_may_not_be_discontinued() {
    let outcome = verdict_after(|beats| beats[2].user |= 1 << 36);
    assert_eq!(outcome, Err(Discontinued { stream: RQ }));
}

#[test]
fn a_packet_is_as_long_as_its_descriptor_says() {
    let violation = PacketLength {
        stream: RQ,
        expected: 148,
        actual: 144,
    };
    assert_eq!(verdict_after(|beats| beats[0].data[8] += 1), Err(violation));
}

#[test]
fn a_request_is_a_plain_read_or_write_of_function_0() {
    for (length, fields, name) in [
        (4, 2 << 75, "type"),
        (0, 0, "length"),
        (4, 1, "address type"),
        (4, 1 << 79, "poison bit"),
        (4, 1 << 80, "function"),
        (4, 1 << 125, "class or attribute"),
    ] {
        let outcome = verdict(request(BASE, length, fields, &[]));
        assert!(matches!(outcome, Err(Descriptor { field, .. }) if field == name));
    }
}

#[test]
fn completions_that_the_card_leaves_waiting_overrun_the_buffer() {
    let outcome = |max_completion, reads: u8| {
        let mut bench = Bench::new(HostModel {
            max_completion,
            ..HostModel::REFERENCE
        });
        bench.ports.rc.ready = false;
        let reads: Vec<_> = (0..reads).map(|tag| read(BASE, 512, tag)).collect();
        verdict_of(bench, &reads)
    };
    let overrun = |headers, bytes| Err(CompletionOverrun { headers, bytes });
    // 256 headers are the limit for short completions, and 32 KiB for long ones.
    assert_eq!(outcome(64, 32), Ok(()));
    assert_eq!(outcome(64, 33), overrun(257, 257 * 80));
    assert_eq!(outcome(256, 60), Ok(()));
    assert_eq!(outcome(256, 61), overrun(121, 121 * 272));
}

#[test]
fn dma_needs_a_mapping_when_it_reaches_the_host() {
    let (address, bytes) = (BASE + 0x3000, 4);
    for beats in [write(address, &[1; 4]), read(address, 4, 0)] {
        assert_eq!(verdict(beats), Err(Unmapped { address, bytes }));
    }
    let (mut bench, address) = (Bench::reference(), BASE);
    bench.send(&write(address, &[1; 4])).unwrap();
    bench.bus.hosts[0].iommu.unmap(Iova(address)).unwrap();
    assert_eq!(bench.wait(400), Err(Unmapped { address, bytes }));
}

#[test]
fn a_write_needs_a_writable_mapping() {
    let address = READ_ONLY;
    assert_eq!(verdict(read(address, 4, 0)), Ok(()));
    assert_eq!(verdict(write(address, &[1])), Err(ReadOnly { address }));
}

#[test]
fn a_request_needs_bus_mastering() {
    let mut bench = Bench::reference();
    bench.bus.hosts[0].function.set_bus_master(0, false);
    bench.wait(2000).unwrap();
    assert_eq!(bench.send(&read(BASE, 4, 0)), Err(BusMasterOff));
}

#[test]
fn an_interrupt_carries_a_message_from_the_table() {
    let address = 0xFEE0_0000;
    assert_eq!(verdict(write(address, &[0; 4])), Err(Interrupt { address }));
}

#[test]
fn a_register_read_must_be_answered() {
    let mut bench = Bench::reference();
    bench.bus.start_register_read(0, 0, 0x18);
    assert_eq!(bench.wait(50_000), Ok(()));
    assert_eq!(bench.wait(1000), Err(Unanswered { offset: 0x18 }));
}

#[test]
fn an_answer_must_match_its_read() {
    for (bit, name) in [
        (64, "tag"),
        (48, "requester"),
        (72, "completer"),
        (43, "status"),
        (3, "low address"),
        (16, "byte count"),
        (32, "length"),
    ] {
        let mut bench = Bench::reference();
        bench.bus.start_register_read(0, 0, 0x18);
        bench.wait(400).unwrap();
        let beats = answer(&bench.accesses[0].1, 0, 1 << bit);
        let outcome = bench.send_on(|ports| &mut ports.cc, &beats);
        assert!(matches!(outcome, Err(Descriptor { field, .. }) if field == name));
    }
}

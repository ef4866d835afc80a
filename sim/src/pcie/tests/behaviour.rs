//! The reference host's times and rates, and what both hosts do with data.

use super::packets::bits;
use super::*;

#[test]
fn register_writes_take_300_ns_and_keep_their_order_10_ns_apart() {
    let mut bench = Bench::reference();
    for index in 0..5 {
        bench.bus.write_register(0, 0, 0x18, index, 8);
    }
    bench.wait(400).unwrap();
    let seen = |(time, beat): &(u64, Beat)| (*time, beat.data[16]);
    let seen: Vec<_> = bench.accesses.iter().map(seen).collect();
    // Each waits for the start of a 4 ns cycle.
    assert_eq!(seen, [(300, 0), (312, 1), (320, 2), (332, 3), (340, 4)]);
}

#[test]
fn a_register_read_follows_writes_and_takes_800_ns() {
    let mut bench = Bench::reference();
    bench.bus.write_register(0, 0, 0x18, 1, 8);
    bench.wait(100).unwrap();
    bench.bus.start_register_read(bench.now, 0, 0x18);
    bench.wait(340).unwrap();
    let beats = answer(&bench.accesses[1].1, 77, 0);
    bench.send_on(|ports| &mut ports.cc, &beats).unwrap();
    assert_eq!(bench.bus.take_register_answer(), Some((77, 900_000)));
}

#[test]
fn a_write_is_visible_after_300_ns_and_touches_only_enabled_bytes() {
    let mut bench = Bench::reference();
    bench.send(&write(BASE + 1, &[99; 6])).unwrap();
    bench.wait(296).unwrap();
    assert_eq!(bench.contents(0, 8), [0, 1, 2, 3, 4, 5, 6, 7]);
    bench.cycle().unwrap();
    assert_eq!(bench.contents(0, 8), [0, 99, 99, 99, 99, 99, 99, 7]);
}

#[test]
fn a_read_takes_500_ns_and_sees_earlier_writes_but_not_later_ones() {
    let mut bench = Bench::reference();
    for beats in [write(BASE, &[8; 2]), read(BASE, 3, 5), write(BASE, &[9; 3])] {
        bench.send(&beats).unwrap();
    }
    bench.wait(600).unwrap();
    let [completion] = &bench.completions[..] else {
        panic!("one completion is enough");
    };
    assert_eq!(completion.time_ns, 4 + 500);
    assert_eq!(completion.data, [8, 8, 2]);
}

/// The rate in Gb/s of requests that each move `bytes`.
fn rate(width: Width, packets: impl Iterator<Item = Vec<Beat>>, bytes: usize) -> f64 {
    let mut bench = Bench::with(HostModel::REFERENCE, width);
    let count = packets.map(|beats| bench.send(&beats).unwrap()).count();
    let sent_ns = bench.now_ns();
    bench.wait(24_000).unwrap();
    let busy_ns = match &bench.completions[..] {
        [first, .., last] => last.time_ns - first.time_ns,
        _ => sent_ns,
    };
    (8 * bytes * count) as f64 / busy_ns as f64
}

#[test]
fn the_link_carries_what_pcie_bench_computes_for_gen3() {
    for (width, tlps, read_data) in [(Width::X16, 113.7, 105.5), (Width::X8, 57.9, 53.7)] {
        let writes = rate(width, (0..5000).map(|_| write(BASE, &[0; 240])), 240);
        assert!((writes - tlps * 240.0 / 264.0).abs() < 0.3, "{writes}");
        let reads = rate(width, (0..=255).map(|tag| read(BASE, 512, tag)), 512);
        assert!((reads - read_data).abs() < 0.3, "{reads}");
    }
}

/// Reads random ranges under every tag, and checks each completion against the PCIe rules.
/// Returns the tags in the order of their last completions.
fn check_random_reads(model: HostModel, width: Width, longest: usize) -> Vec<u8> {
    let (mut bench, mut random) = (Bench::with(model, width), fastrand::Rng::with_seed(3));
    let mut left = Vec::new();
    for tag in 0..=255 {
        let start = random.usize(..3500);
        let limit = random.choice([4, 40, 508]).unwrap();
        left.push(start..start + random.usize(1..=limit));
        let beats = read(BASE + start as u64, left[usize::from(tag)].len(), tag);
        bench.send(&beats).unwrap();
    }
    bench.wait(10_000).unwrap();
    let mut finished = Vec::new();
    for completion in std::mem::take(&mut bench.completions) {
        let field = |high, low| bits(completion.descriptor, high, low) as usize;
        let (range, length) = (&mut left[field(71, 64)], completion.data.len());
        assert_eq!((field(11, 0), field(28, 16)), (range.start, range.len()));
        assert_eq!(field(42, 32), (range.start % 4 + length).div_ceil(4));
        assert!(4 * field(42, 32) <= longest);
        assert_eq!(completion.data, bench.contents(range.start, length));
        range.start += length;
        assert_eq!(field(30, 30) == 1, range.start == range.end);
        match range.start == range.end {
            true => finished.push(field(71, 64) as u8),
            false => assert_eq!(range.start % 64, 0),
        }
    }
    assert_eq!(finished.len(), 256);
    finished
}

#[test]
fn the_reference_host_completes_reads_in_order() {
    for width in [Width::X16, Width::X8] {
        assert!(check_random_reads(HostModel::REFERENCE, width, 256).is_sorted());
    }
}

#[test]
fn the_splitting_host_cuts_completions_at_64_bytes_and_keeps_their_order() {
    for width in [Width::X16, Width::X8] {
        assert!(check_random_reads(HostModel::SPLITTING, width, 64).is_sorted());
    }
}

#[test]
fn the_hostile_host_cuts_completions_at_64_bytes_and_reorders_them() {
    for width in [Width::X16, Width::X8] {
        assert!(!check_random_reads(HostModel::HOSTILE, width, 64).is_sorted());
    }
}

#[test]
fn a_read_of_memory_that_has_gone_completes_with_an_error() {
    let mut bench = Bench::reference();
    bench.map(BASE + 0x8000, 0x1000, true).unwrap();
    for _ in 0..2 {
        bench.send(&read(BASE + 0x8000, 512, 9)).unwrap();
        bench.wait(600).unwrap();
    }
    assert_eq!(bench.completions.len(), 2);
    let field = |high, low| bits(bench.completions[0].descriptor, high, low);
    assert_eq!((field(15, 12), field(30, 30), field(42, 32)), (2, 1, 0));
}

#[test]
fn the_message_in_a_vectors_table_entry_raises_that_vector() {
    let mut bench = Bench::reference();
    bench.bus.program_interrupts(0, 0);
    bench.wait(3000).unwrap();
    let dword = |index: usize| bench.accesses[4 * 37 + index].1.data[16..20].to_vec();
    let address = u64::from_le_bytes([dword(0), dword(1)].concat().try_into().unwrap());
    assert_eq!(dword(3), [0; 4], "the vector is unmasked");
    bench.send(&write(address, &dword(2))).unwrap();
    bench.wait(400).unwrap();
    assert_eq!(bench.bus.hosts[0].interrupts, 1 << 37);
}

#[test]
fn consecutive_payload_reaches_memory_in_one_call_but_a_short_write_ends_it() {
    let mut bench = Bench::reference();
    for (offset, length) in [(0, 256), (256, 256), (512, 8), (520, 8), (1024, 256)] {
        bench.send(&write(BASE + offset, &vec![1; length])).unwrap();
    }
    bench.wait(400).unwrap();
    assert_eq!(bench.contents(0, 528), [1; 528]);
    assert_eq!(bench.memory.0.lock().unwrap().1, [520, 8, 256]);
}

#[test]
fn mappings_may_not_overlap_wrap_or_be_empty() {
    let mut bench = Bench::reference();
    for (offset, bytes) in [(0x1000, 1), (0x2FFF, 2), (0x3000, 0), (0x3000, u64::MAX)] {
        assert!(bench.map(BASE + offset, bytes, true).is_err());
    }
    assert!(bench.map(BASE + 0x3000, 0x1000, true).is_ok());
}

#[test]
fn a_spoilt_read_has_one_bad_completion_with_the_codes_of_its_fault() {
    // The error code, the status and the poisoned bit.
    for (fault, codes) in [
        (ReadFault::Unsupported, [2, 1, 0]),
        (ReadFault::Aborted, [2, 4, 0]),
        (ReadFault::Poisoned, [1, 0, 1]),
    ] {
        let mut bench = Bench::new(HostModel::SPLITTING);
        let spoiler = move |range: Range<u64>| (range == (0x100..0x300)).then_some(fault);
        bench.bus.hosts[0].spoiler = Some(Box::new(spoiler));
        let mut places = std::collections::BTreeSet::new();
        for _ in 0..8 {
            bench.send(&read(BASE + 0x100, 512, 3)).unwrap();
            bench.wait(700).unwrap();
            let (truth, all) = (bench.contents(0x100, 512), &mut bench.completions);
            let codes_of = |it: &Completion| {
                [(12, 15), (43, 7), (46, 1)].map(|(low, mask)| it.descriptor >> low & mask)
            };
            let place = all.iter().position(|it| codes_of(it) != [0; 3]).unwrap();
            let is_poisoned = fault == ReadFault::Poisoned;
            let count = if is_poisoned { 8 } else { place + 1 };
            assert_eq!((codes_of(&all[place]), all.len()), (codes, count));
            assert_eq!(all[place].data.len(), 64 * usize::from(is_poisoned));
            for (index, (it, truth)) in all.drain(..).zip(truth.chunks(64)).enumerate() {
                assert_eq!(it.data == truth, index != place);
                assert_eq!(it.descriptor >> 30 & 1 == 1, index + 1 == count);
            }
            places.insert(place);
        }
        assert!(places.len() > 1);
    }
}

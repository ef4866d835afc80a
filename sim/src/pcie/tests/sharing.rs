//! Several hosts on one link.

use super::function::endings;
use super::packets::bits;
use super::*;

const BAD_STATUS: u64 = 2;
const FUNCTION_RESET: u64 = 8;
const TIMEOUT: u64 = 9;

/// Nine hosts. Function 5 finds the second page at [`BASE`], where function 0 finds the first.
fn bench() -> Bench {
    let mut bench = Bench::serving(HostModel::REFERENCE, Width::X16, 9);
    let mapping = Mapping {
        iova: Iova(BASE),
        bytes: 0x1000,
        memory: bench.memory.clone(),
        address: 0x1000,
        writable: true,
    };
    bench.bus.hosts[5].iommu.map(mapping).unwrap();
    bench
}

/// Sends a request with the requester ID of `function`.
fn send(bench: &mut Bench, function: u8, mut beats: Vec<Beat>) {
    beats[0].data[10] = function;
    bench.send(&beats).unwrap();
}

#[test]
fn the_requester_id_picks_the_address_space_and_comes_back_in_the_completion() {
    let mut bench = bench();
    send(&mut bench, 5, write(BASE, &[77; 2]));
    send(&mut bench, 5, read(BASE, 3, 1));
    send(&mut bench, 0, read(BASE, 3, 2));
    bench.wait(600).unwrap();
    let seen = |it: &Completion| (bits(it.descriptor, 63, 48), it.data.clone());
    let expected = [(5, vec![77, 77, (0x1002 % 251) as u8]), (0, vec![0, 1, 2])];
    assert_eq!(Vec::from_iter(bench.completions.iter().map(seen)), expected);
}

#[test]
fn what_an_iommu_blocks_is_counted_for_its_host_and_ends_nothing() {
    let mut bench = bench();
    send(&mut bench, 3, write(BASE, &[77; 4]));
    send(&mut bench, 3, read(BASE, 4, 1));
    send(&mut bench, 3, write(INTERRUPT_WINDOW.start, &[0; 4]));
    send(&mut bench, 0, write(READ_ONLY, &[77; 4]));
    let before = bench.contents(0, 0x3000);
    bench.wait(600).unwrap();
    assert_eq!(endings(&bench), [(1, BAD_STATUS)]);
    assert!(bench.contents(0, 0x3000) == before);
    let faults = Vec::from_iter(bench.bus.hosts.iter().map(|host| host.faults));
    assert_eq!(faults, [1, 0, 0, 3, 0, 0, 0, 0, 0]);
}

#[test]
fn a_shared_card_still_has_to_keep_the_rules() {
    let (stream, field, value) = ("RQ", "function", 9);
    let unknown = Violation::Descriptor {
        stream,
        field,
        value,
    };
    assert_eq!(bench().send(&request(BASE, 4, 9 << 80, &[])), Err(unknown));
    let mut bench = bench();
    bench.bus.hosts[2].function.set_bus_master(0, false);
    bench.wait(2000).unwrap();
    send(&mut bench, 5, read(BASE, 4, 0));
    let outcome = bench.send(&request(BASE, 4, 2 << 80, &[]));
    assert_eq!(outcome, Err(Violation::BusMasterOff));
}

#[test]
fn an_interrupt_reaches_only_the_host_of_its_function() {
    let mut bench = bench();
    let message = (FIRST_MESSAGE + 7).to_le_bytes();
    send(&mut bench, 8, write(INTERRUPT_WINDOW.start, &message));
    bench.wait(400).unwrap();
    let vectors = Vec::from_iter(bench.bus.hosts.iter().map(|host| host.interrupts));
    assert_eq!(vectors, [0, 0, 0, 0, 0, 0, 0, 0, 1 << 7]);
}

#[test]
fn each_host_paces_its_own_writes_which_name_its_function() {
    let mut bench = bench();
    for function in [1, 1, 1, 6] {
        bench.bus.write_register(0, function, 0x18, 0, 8);
    }
    bench.wait(400).unwrap();
    let seen = bench.accesses.iter().map(|(at, beat)| (*at, beat.data[13]));
    assert_eq!(
        Vec::from_iter(seen),
        [(300, 1), (304, 6), (312, 1), (320, 1)]
    );
}

#[test]
fn a_function_reset_touches_only_its_own_reads_and_pins() {
    let mut bench = bench();
    send(&mut bench, 0, read(BASE, 4, 1));
    send(&mut bench, 5, read(BASE, 4, 2));
    bench.bus.start_function_reset(bench.now, 5);
    bench.ports.adapters.flr_done = !0x10;
    bench.wait(600).unwrap();
    assert_eq!(endings(&bench), [(2, FUNCTION_RESET), (1, 0)]);
    let (pins, first) = (&mut bench.ports.adapters, &bench.ports.cfg);
    let seen = (pins.flr_in_process, pins.bus_master, pins.msix_enable);
    assert_eq!(seen, (0x10, !0x10, !0x10));
    assert!(!first.flr_in_process && first.msix_enable);
    pins.flr_done = 0x10;
    bench.wait(8).unwrap();
    assert_eq!(bench.ports.adapters.flr_in_process, 0);
}

#[test]
fn a_pulled_link_loses_what_is_on_it_and_looks_like_a_reset() {
    let mut bench = bench();
    bench.bus.write_register(0, 5, 0x18, 0, 8);
    send(&mut bench, 5, write(BASE, &[77; 4]));
    send(&mut bench, 5, read(BASE, 4, 1));
    send(&mut bench, 0, write(BASE, &[88; 4]));
    bench.bus.disconnect(bench.now, 5);
    bench.bus.write_register(bench.now, 5, 0x18, 0, 8);
    bench.wait(1000).unwrap();
    assert_eq!(endings(&bench), [(1, FUNCTION_RESET)]);
    assert_eq!((bench.accesses.len(), bench.bus.hosts[5].arrivals), (0, 0));
    assert_eq!(bench.contents(0, 4), [88; 4]);
    let pins = &bench.ports.adapters;
    assert_eq!((pins.flr_in_process, pins.bus_master), (0x10, !0x10));
}

#[test]
fn a_silent_host_holds_up_only_its_own_reads_until_they_time_out_or_it_answers() {
    let mut bench = bench();
    bench.bus.set_answering(0, 5, false);
    send(&mut bench, 5, read(BASE, 4, 1));
    send(&mut bench, 0, read(BASE, 4, 2));
    bench.wait(199_000).unwrap();
    assert_eq!(endings(&bench), [(2, 0)]);
    send(&mut bench, 5, read(BASE, 4, 3));
    bench.wait(2000).unwrap();
    assert_eq!(endings(&bench), [(2, 0), (1, TIMEOUT)]);
    bench.bus.set_answering(bench.now, 5, true);
    bench.wait(400).unwrap();
    assert_eq!(endings(&bench), [(2, 0), (1, TIMEOUT), (3, 0)]);
    assert_eq!(bench.bus.next_event(), NEVER);
}

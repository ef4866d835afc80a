//! A shared card, of which one function's host is late or does not answer.

use super::rig::{BULK, PATIENCE, QUARANTINE, Rig};

const BEAT: u64 = PATIENCE / 16 + 1;
const NEVER: u64 = 1 << 40;

fn stalled(rig: &Rig) -> Vec<u8> {
    rig.stalls.iter().map(|(_, function)| *function).collect()
}

/// The function's host stops answering, and its reads take all that they can of both rings.
fn die(rig: &mut Rig, function: u8, length: usize) {
    rig.host.delays[usize::from(function)] = NEVER;
    rig.doomed.push(function);
    rig.functions.retain(|other| *other != function);
    for _ in 0..70 {
        rig.read_for(function, 0, length);
        rig.read_for(function, BULK, length);
    }
    rig.drain();
}

#[test]
fn a_read_is_given_up_after_patience_and_its_late_data_goes_nowhere() {
    for client in [0, BULK] {
        let mut rig = Rig::shared();
        rig.host.delays[6] = 2 * PATIENCE;
        rig.doomed = vec![6];
        rig.read_for(6, client, 512);
        rig.read_for(7, client, 512);
        rig.drain();
        assert_eq!((stalled(&rig), &rig.failed_readers), (vec![6], &vec![6]));
        let waited = rig.stalls[0].0 - rig.host.rq.cycles()[0];
        assert!((PATIENCE..=17 * BEAT + 4).contains(&waited), "{waited}");
        assert!(rig.readers[client].answers.cycles()[1] <= rig.stalls[0].0 + 4);

        // The ring goes round several times while the tag is in quarantine.
        rig.functions = vec![7];
        (0..200).for_each(|_| rig.read_for(7, client, 64));
        rig.drain();
        assert_eq!(rig.host.tags_of(6), 1);
        rig.finish();
        assert_eq!(rig.errors, 1);
    }
}

#[test]
fn a_read_that_comes_just_in_time_stalls_nobody() {
    let mut rig = Rig::shared();
    rig.host.latency = PATIENCE - 30;
    rig.read_for(6, 0, 64);
    rig.read_for(6, BULK, 64);
    rig.finish();
    assert!(rig.stalls.is_empty());
}

#[test]
fn a_read_may_end_in_the_very_cycle_in_which_it_is_given_up() {
    let mut outcomes = Vec::new();
    for latency in 17 * 5 - 20..17 * 5 + 10 {
        let mut rig = Rig::shared();
        rig.bench.set("patience", 64);
        rig.set_quota(1, 2);
        rig.doubtful = vec![1];
        rig.host.latency = latency;
        rig.read_for(1, BULK, 256);
        rig.finish();
        outcomes.push(rig.stalls.len());

        rig.bench.set("patience", PATIENCE);
        rig.set_cut(1, false);
        (0..3).for_each(|_| rig.read_for(1, BULK, 8));
        rig.run(40);
        assert_eq!(rig.host.tags_of(1), 2);
    }
    outcomes.dedup();
    assert_eq!(outcomes, [0, 1]);
}

#[test]
fn writes_pass_while_a_host_is_silent() {
    let mut rig = Rig::shared();
    rig.host.delays[1] = NEVER;
    (0..8).for_each(|_| rig.read_for(1, BULK, 4096));
    (0..50).for_each(|_| rig.write_literal(0, 0, 8));
    rig.run(200);
    let written = rig.host.log.iter().filter(|tlp| !tlp.data.is_empty());
    assert_eq!(written.count(), 50);
}

#[test]
fn time_in_which_rq_is_blocked_counts_against_no_host() {
    let mut rig = Rig::shared();
    rig.host.rq.set_stall(1.0);
    (0..20).for_each(|_| rig.random_read());
    rig.run(3 * PATIENCE);
    rig.host.rq.set_stall(0.0);
    rig.finish();
    assert!(rig.stalls.is_empty());
}

#[test]
fn the_others_carry_on_beside_three_dead_hosts() {
    for (extended_tags, length) in [(true, 512), (true, 8), (false, 512)] {
        let mut rig = Rig::shared();
        rig.configure(1, 2, extended_tags);
        rig.host.latency = 20;
        for function in [1, 0, 8] {
            let start = rig.bench.cycle();
            die(&mut rig, function, length);
            assert!(rig.bench.cycle() - start < PATIENCE + 1500);
            (0..40).for_each(|_| rig.random_read());
            rig.drain();
        }
        assert_eq!(stalled(&rig), [1, 0, 8]);
        assert!(rig.bench.cycle() < QUARANTINE);
    }
}

#[test]
fn a_function_that_is_reset_while_its_host_is_dead_takes_no_more() {
    let mut rig = Rig::shared();
    die(&mut rig, 1, 512);
    let tags = rig.host.tags_of(1);
    for client in [0, BULK, 0, BULK] {
        rig.set_cut(1, false);
        let start = rig.bench.cycle();
        rig.read_for(1, client, 512);
        rig.read_for(2, client, 512);
        rig.drain();
        assert!(rig.bench.cycle() - start < 4 * BEAT + 200);
    }
    assert_eq!((stalled(&rig), rig.host.tags_of(1)), (vec![1; 5], tags));
}

#[test]
fn tags_that_never_come_back_are_taken_back_after_the_quarantine() {
    let mut rig = Rig::with_short_quarantine();
    rig.set_quota(1, 30);
    die(&mut rig, 1, 512);
    let given_up = rig.bench.cycle();
    // The host's check for a tag in use shows that they are not taken back early.
    while rig.bench.cycle() < given_up + QUARANTINE - 5000 {
        rig.random_read();
        rig.drain();
    }
    rig.host.forget(1);
    while rig.bench.cycle() < given_up + QUARANTINE + 1000 {
        rig.random_read();
        rig.drain();
    }
    rig.finish();

    rig.set_cut(1, false);
    rig.doomed.clear();
    rig.host.delays[1] = 0;
    (0..40).for_each(|_| rig.read_for(1, BULK, 8));
    rig.run(100);
    assert_eq!(rig.host.tags_of(1), 30);
    rig.finish();
}

/// Reads for function 1 and then for function 2, until `cycles` have passed or one is stalled.
fn take_turns(rig: &mut Rig, client: usize, cycles: u64) {
    take_turns_after(rig, 1, client, cycles);
}

/// The same, for `first` and the next function.
fn take_turns_after(rig: &mut Rig, first: u8, client: usize, cycles: u64) {
    let end = rig.bench.cycle() + cycles;
    while rig.bench.cycle() < end && rig.stalls.is_empty() {
        rig.read_for(first, client, 64);
        rig.read_for((first + 1) % 9, client, 64);
        rig.drain();
    }
}

#[test]
fn a_host_that_is_always_late_is_stalled_and_not_those_behind_it() {
    for (client, delay) in [(0, PATIENCE - 300), (BULK, PATIENCE / 2)] {
        let mut rig = Rig::shared();
        rig.doubtful = vec![1];
        rig.host.delays[1] = delay;
        take_turns(&mut rig, client, 4 * PATIENCE);
        assert_eq!(stalled(&rig), [1]);
        rig.finish();
    }
}

#[test]
fn each_function_has_its_own_strikes_and_is_forgiven_them_in_time() {
    let (mut rig, patience) = (Rig::shared(), PATIENCE / 8);
    let beat = patience / 16 + 1;
    rig.bench.set("patience", patience);
    rig.host.latency = 10;
    for late in 0..9 {
        rig.doubtful = vec![late];
        rig.host.delays[usize::from(late)] = patience / 2;
        take_turns_after(&mut rig, late, BULK, 4 * patience);
        assert_eq!(stalled(&rig), [late]);
        rig.finish();
        rig.host.delays.fill(0);
        rig.stalls.clear();
        rig.set_cut(late, false);
    }

    // Each has had all its strikes, and would be out at the next if none were forgiven.
    rig.doubtful.clear();
    take_turns(&mut rig, BULK, 3 * 64 * beat);
    for late in 0..9 {
        rig.host.delays[usize::from(late)] = 4 * beat;
        take_turns_after(&mut rig, late, BULK, 1);
        rig.host.delays.fill(0);
    }
    rig.finish();
    assert_eq!(stalled(&rig), []);
}

#[test]
fn a_host_that_is_a_little_slow_or_seldom_late_is_not_stalled() {
    let mut rig = Rig::shared();
    rig.host.delays[1] = PATIENCE / 8 - 140;
    take_turns(&mut rig, BULK, 4 * PATIENCE);
    for _ in 0..20 {
        rig.host.delays[1] = 4 * BEAT - 140;
        take_turns(&mut rig, BULK, 1);
        rig.host.delays[1] = 0;
        take_turns(&mut rig, BULK, 64 * BEAT);
    }
    assert!(rig.stalls.is_empty());
}

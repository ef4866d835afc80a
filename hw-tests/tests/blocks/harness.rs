//! The harness itself: what other tests rely on it to provoke and to notice.

use std::process::Command;
use std::{env, fs};

use viaduct_hw::bundles::{AxisIn, AxisOut};
use viaduct_hw::prelude::*;
use viaduct_hw_tests::{Bench, rng};

/// Passes a stream on, but lets `corrupt` change an offer.
#[derive(LogicBlock, Default)]
struct Wire {
    sink: AxisIn<16, 3>,
    source: AxisOut<16, 3>,
    corrupt: Signal<In, Bit>,
}

impl Logic for Wire {
    #[hdl_gen]
    fn update(&mut self) {
        self.source.tdata.next = self.sink.tdata.val();
        self.source.tkeep.next = self.sink.tkeep.val();
        self.source.tlast.next = self.sink.tlast.val() ^ self.corrupt.val();
        self.source.tuser.next = self.sink.tuser.val();
        self.source.tvalid.next = self.sink.tvalid.val();
        self.sink.tready.next = self.source.tready.val();
    }
}

#[test]
fn axi_beats_pass_whole() {
    let (mut bench, mut rng) = (Bench::new(Wire::default), rng());
    let (sink, source) = (bench.driver("sink", 0.5), bench.monitor("source", 0.5));
    let beats: Vec<_> = (0..50).map(|_| sink.item().randomized(&mut rng)).collect();
    beats.iter().for_each(|beat| sink.push(beat));
    bench.run_until(1000, |_| sink.is_empty());
    assert_eq!(source.take(), beats);
    assert!(bench.cycle() > 100, "the stalls had no effect");
}

#[test]
#[should_panic(expected = "the offer changed before it was taken")]
fn an_offer_that_changes_while_it_waits_fails_the_test() {
    let mut bench = Bench::new(Wire::default);
    bench.driver("sink", 0.0).push(1);
    bench.monitor("source", 1.0);
    bench.run(5);
    bench.set("corrupt", true);
    bench.tick();
}

#[test]
#[should_panic(expected = "does not fit")]
fn a_value_too_wide_for_its_port_fails_the_test() {
    Bench::new(Wire::default).set("sink_tuser", 8);
}

#[test]
fn each_bench_starts_with_other_values_in_ram() {
    let rows = [(); 2].map(|()| {
        let mut bench = Bench::new(|| Ram::<Bits<64>>::new(2));
        bench.set("read", true);
        bench.run(200);
        bench.get("read_data")
    });
    println!("rows: {rows:?}");
    assert_ne!(rows[0], rows[1]);
}

/// Runs the test above in a process of its own, and returns what it prints.
fn rerun(variables: &[(&str, &str)]) -> String {
    run_alone("each_bench_starts_with_other_values_in_ram", variables)
}

fn run_alone(test: &str, variables: &[(&str, &str)]) -> String {
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["--nocapture", test]);
    let output = command.envs(variables.iter().copied()).output().unwrap();
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}

#[test]
fn the_seed_decides_the_run_and_is_printed() {
    let rows = |seed| {
        let text = rerun(&[("VIADUCT_SEED", seed)]);
        assert!(text.contains(&format!("VIADUCT_SEED={seed} cargo test")));
        let line = text.lines().find(|line| line.contains("rows: "));
        line.expect(&text).to_owned()
    };
    assert_eq!(rows("7"), rows("7"));
    assert_ne!(rows("7"), rows("8"));
}

#[test]
fn the_middle_sink_of_an_arbiter_is_served_alone() {
    let mut bench = Bench::new(Arbiter::<Bits<16>, 3>::default);
    bench.set("sinks_1_valid", true);
    bench.tick();
    assert!(bench.flag("source_valid"));
    assert_eq!(bench.get("origin"), 1);
}

/// The arbiter's branches change `any`, which their own conditions read.
#[test]
fn a_record_of_coverage_has_the_branches_taken_and_no_others() {
    let folder = tempfile::tempdir().unwrap();
    let text = run_alone(
        "the_middle_sink_of_an_arbiter_is_served_alone",
        &[("VIADUCT_COVERAGE", folder.path().to_str().unwrap())],
    );
    let file = fs::read_dir(&folder).unwrap().next().expect(&text);
    let record = fs::read_to_string(file.unwrap().path()).unwrap();
    let lines = Vec::from_iter(record.lines());
    let notes = |mark| lines.iter().filter_map(move |it| it.strip_prefix(mark));
    let points = Vec::from_iter(notes("//point "));
    let number = |text: &str| text.split(' ').next().unwrap().parse::<usize>().unwrap();
    let taken = (notes("//reached ").flat_map(|it| it.split(' ')))
        .map(|index| points[number(index)])
        .filter(|point| point.ends_with(" if"))
        .map(|point| lines[number(point) - 1].trim())
        .filter(|line| line.contains("~any)"));
    assert_eq!(Vec::from_iter(taken), ["if (sinks_1_valid && ~any) begin"]);
}

#[test]
fn waves_cover_the_window_asked_for() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let text = rerun(&[
        ("VIADUCT_TRACE", file.path().to_str().unwrap()),
        ("VIADUCT_TRACE_WINDOW", "100..201"),
    ]);
    // An FST file opens with a block's type and length, then its first and last times.
    let waves = fs::read(&file).unwrap();
    assert!(waves.len() > 73, "{text}");
    let time = |at: usize| u64::from_be_bytes(waves[at..at + 8].try_into().unwrap());
    assert_eq!((time(9), time(17)), (100, 200));
    // Their unit is a second times ten to the power of this byte.
    assert_eq!(waves[73].cast_signed(), -9);
}

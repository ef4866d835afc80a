//! The four streams, between 256 bits and 512.

use std::sync::LazyLock;

use fastrand::Rng;
use viaduct_hw::bridge::Gearbox;
use viaduct_hw_tests::{Bench, Driver, Model, Monitor, rng};

use super::formats::*;

static MODEL: LazyLock<Model> = LazyLock::new(|| Model::new(Gearbox::default));

type Port = (&'static str, Format);

/// The streams that are not straddled: where each comes in, and where it leaves.
const STREAMS: [(Port, Port); 3] = [
    (("cq", NARROW_CQ), ("core_cq", WIDE_CQ)),
    (("core_cc", WIDE_CC), ("cc", NARROW_CC)),
    (("core_rq", WIDE_RQ), ("rq", NARROW_RQ)),
];

/// One stream of the block.
struct Rig {
    bench: Bench,
    driver: Driver,
    monitor: Monitor,
    rng: Rng,
}

impl Rig {
    fn new((from, pause): (&str, f64), (to, stall): (&str, f64)) -> Self {
        let mut bench = Bench::of(&MODEL);
        Self {
            driver: bench.driver(from, pause),
            monitor: bench.monitor(to, stall),
            bench,
            rng: rng(),
        }
    }

    /// TLPs from a bare descriptor up to 1 KiB of payload. Most are short.
    fn tlps(&mut self, format: Format, count: usize) -> Vec<Tlp> {
        let tlp = |_| {
            let most = [4, 12, 40, 260][self.rng.usize(..4)];
            let dwords = self.rng.usize(3..=most);
            format.random(&mut self.rng, dwords)
        };
        (0..count).map(tlp).collect()
    }

    fn completions(&mut self, count: usize) -> Vec<Tlp> {
        let format = Format {
            edges: None,
            ..NARROW_CQ
        };
        self.tlps(format, count)
    }

    fn send(&mut self, format: Format, tlps: &[Tlp]) {
        for tlp in tlps {
            format.send(&self.driver, tlp, &mut self.rng);
        }
    }

    /// Runs until the block first says that it is idle, which so must not be early.
    fn settle(&mut self) {
        let done = |bench: &mut Bench| self.driver.is_empty() && bench.flag("idle");
        self.bench.run_until(200_000, done);
    }
}

fn is_unbroken(cycles: &[u64]) -> bool {
    cycles.windows(2).all(|pair| pair[1] == pair[0] + 1)
}

#[track_caller]
fn assert_same(actual: &[Tlp], expected: &[Tlp]) {
    for (index, (actual, expected)) in actual.iter().zip(expected).enumerate() {
        assert_eq!(actual, expected, "TLP {index}");
    }
    assert_eq!(actual.len(), expected.len());
}

/// Discontinue marks a whole beat, so it may spread to the three other TLPs that can end there.
#[track_caller]
fn assert_same_completions(mut actual: Vec<Tlp>, expected: &[Tlp]) {
    for (index, tlp) in actual.iter_mut().enumerate().take(expected.len()) {
        let near = &expected[index.saturating_sub(3)..expected.len().min(index + 4)];
        if !expected[index].discontinued && near.iter().any(|it| it.discontinued) {
            tlp.discontinued = false;
        }
    }
    assert_same(&actual, expected);
}

#[test]
fn requests_and_answers_keep_their_dwords_and_byte_enables() {
    for ((from, given), (to, taken)) in STREAMS {
        for (pause, stall) in [(0.0, 0.0), (0.5, 0.0), (0.0, 0.7), (0.4, 0.4)] {
            let mut rig = Rig::new((from, pause), (to, stall));
            let tlps = rig.tlps(given, 200);
            rig.send(given, &tlps);
            rig.settle();
            assert_same(&taken.parse(&rig.monitor.take()), &tlps);
        }
    }
}

#[test]
fn completions_keep_their_dwords_however_they_straddle() {
    for straddle in [0.0, 0.6, 1.0] {
        for (pause, stall) in [(0.0, 0.0), (0.5, 0.0), (0.3, 0.7)] {
            let mut rig = Rig::new(("rc", pause), ("core_rc", stall));
            let tlps = rig.completions(400);
            send_straddled(&rig.driver, &tlps, straddle, &mut rig.rng);
            rig.settle();
            assert_same_completions(parse_straddled(&rig.monitor.take()), &tlps);
        }
    }
}

#[test]
fn a_tlp_for_the_host_has_no_gap() {
    for ((from, given), (to, _)) in &STREAMS[1..] {
        let mut rig = Rig::new((from, 0.0), (to, 0.4));
        let mut mid_tlp = false;
        for tlp in rig.tlps(*given, 200) {
            rig.send(*given, &[tlp]);
            let mut rest = rig.rng.usize(..3);
            while !rig.driver.is_empty() || rest > 0 {
                rest -= usize::from(rig.driver.is_empty());
                rig.bench.tick();
                mid_tlp = (rig.monitor.pop()).map_or(mid_tlp, |beat| !beat.flag("tlast"));
                assert!(!mid_tlp || rig.bench.flag(&format!("{to}_tvalid")));
            }
        }
    }
}

#[test]
fn the_narrow_side_is_busy_in_every_cycle_and_a_beat_takes_one() {
    for ((from, given), (to, _)) in STREAMS {
        let mut rig = Rig::new((from, 0.0), (to, 0.0));
        let tlps = rig.tlps(given, 200);
        rig.send(given, &tlps);
        rig.settle();
        let (entered, left) = (rig.driver.cycles(), rig.monitor.cycles());
        assert!(is_unbroken(if given.lanes == 8 { &entered } else { &left }));
        assert_eq!(left[left.len() - 1], entered[entered.len() - 1] + 1);
    }
    let mut rig = Rig::new(("rc", 0.0), ("core_rc", 0.0));
    let tlps = rig.completions(400);
    send_straddled(&rig.driver, &tlps, 1.0, &mut rig.rng);
    rig.settle();
    let (entered, left) = (rig.driver.cycles(), rig.monitor.cycles());
    assert!(is_unbroken(&entered));
    assert_eq!(left[left.len() - 1], entered[entered.len() - 1] + 1);
}

#[test]
fn a_reset_at_any_moment_leaves_nothing_behind() {
    let interrupt = |rig: &mut Rig| {
        rig.bench.run(rig.rng.u64(1..40));
        rig.bench.reset();
    };
    for ((from, given), (to, taken)) in STREAMS {
        let mut rig = Rig::new((from, 0.0), (to, 0.5));
        for _ in 0..30 {
            let tlps = rig.tlps(given, 10);
            rig.send(given, &tlps);
            interrupt(&mut rig);
            rig.send(given, &tlps);
            rig.settle();
            assert_same(&taken.parse(&rig.monitor.take()), &tlps);
        }
    }
    let mut rig = Rig::new(("rc", 0.0), ("core_rc", 0.5));
    for _ in 0..30 {
        let tlps = rig.completions(10);
        send_straddled(&rig.driver, &tlps, 0.8, &mut rig.rng);
        interrupt(&mut rig);
        send_straddled(&rig.driver, &tlps, 0.8, &mut rig.rng);
        rig.settle();
        assert_same_completions(parse_straddled(&rig.monitor.take()), &tlps);
    }
}

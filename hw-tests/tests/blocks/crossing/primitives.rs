//! The primitives that pass between clocks, and those that make resets.

use viaduct_hw::emit::elaborate;
use viaduct_hw::prelude::*;
use viaduct_hw_tests::{Bench, Model, rng};

#[test]
fn a_count_is_seen_soon_and_never_ahead() {
    let (model, mut rng) = (Model::new(GrayCount::default), rng());
    for period in [1100, 3103, 6400] {
        let mut bench = Bench::with_clocks(&model, &[("to_clock", period)]);
        bench.set("clear", true);
        bench.run(8);
        bench.set("clear", false);
        let mut steps = 0_u64;
        for _ in 0..1000 {
            let step = rng.bool();
            bench.set("step", step);
            bench.tick();
            steps += u64::from(step);
            assert_eq!(bench.get("count"), steps % 256);
            let seen = bench.get("seen");
            assert!((steps + 256 - seen) % 256 <= 5);
            assert_eq!(bench.get("seen_gray"), seen ^ (seen >> 1));
        }
        bench.set("step", false);
        bench.run(6);
        assert_eq!(bench.get("seen"), steps % 256);
    }
}

#[derive(LogicBlock, Default)]
struct Ages {
    clock: Signal<In, Clock>,
    far_clock: Signal<In, Clock>,
    again: Signal<In, Bit>,
    /// Cycles since each of the two inner resets.
    restarted: Signal<Out, Bits<16>>,
    far: Signal<Out, Bits<16>>,
    restart: Restart,
    domain: ResetSynchroniser,
    near_cycles: Reg<Bits<16>>,
    far_cycles: Reg<Bits<16>>,
    count: GrayCount,
}

impl Logic for Ages {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, restart, count);
        self.restart.restart.next = self.again.val();
        self.near_cycles.clock.next = self.restart.inner_clock.val();
        self.near_cycles.d.next = self.near_cycles.q.val() + 1;
        self.restarted.next = self.near_cycles.q.val();
        self.domain.clock.next = self.far_clock.val();
        self.far_cycles.clock.next = self.domain.inner_clock.val();
        self.far_cycles.d.next = self.far_cycles.q.val() + 1;
        self.far.next = self.far_cycles.q.val();
        self.count.to_clock.next = self.domain.inner_clock.val();
        self.count.step.next = true;
        self.count.clear.next = self.again.val();
    }
}

fn ages(period: u64) -> Bench {
    Bench::with_clocks(&Model::new(Ages::default), &[("far_clock", period)])
}

#[test]
fn each_clock_keeps_its_own_period_and_reset() {
    let mut bench = ages(3200);
    bench.run(10);
    let before = bench.get("far");
    bench.reset();
    bench.run(399);
    assert_eq!(bench.get("restarted"), 399);
    assert_eq!(bench.get("far") - before, 500);
}

#[test]
fn a_restart_resets_a_child_at_the_next_edge() {
    let mut bench = ages(4000);
    bench.run(10);
    bench.set("again", true);
    assert_eq!(bench.get("restarted"), 10);
    bench.tick();
    bench.set("again", false);
    bench.run(3);
    assert_eq!(bench.get("restarted"), 3);
}

#[test]
fn a_reset_that_comes_while_its_clock_stands_still_is_not_lost() {
    let mut bench = ages(4000);
    bench.run(100);
    bench.set_running("far_clock", false);
    bench.set_reset("far_clock", true);
    bench.tick();
    bench.set_reset("far_clock", false);
    bench.run(10);
    assert!(bench.get("far") > 90, "the inner reset is synchronous");
    bench.set_running("far_clock", true);
    bench.run(4);
    assert_eq!(bench.get("far"), 0);
    bench.run(4);
    assert!(bench.get("far") > 0);
}

#[test]
fn each_crossing_is_constrained_by_its_path_from_the_top() {
    let text = elaborate("ages", Ages::default).constraints();
    let path = "-from [get_cells {count/gray/cdc_launch_reg*}] \
                -to [get_cells {count/gray/cdc_first_reg*}] 3.000";
    let commands: Vec<_> = text.lines().filter(|it| !it.starts_with('#')).collect();
    assert_eq!(
        commands,
        [
            "set_false_path -to [get_pins {domain/cdc_caught_reg*/PRE}]",
            &format!("set_max_delay -datapath_only {path}"),
            &format!("set_bus_skew {path}"),
        ]
    );
    assert!(text.contains("read_xdc -ref ages"));
}

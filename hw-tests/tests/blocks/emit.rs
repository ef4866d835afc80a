//! What `viaduct_hw::emit` adds to rust-hdl, as seen in the behaviour of the Verilog.

use viaduct_abi::wire::roce;
use viaduct_hw::bundles::{Incoming, Operation, tuning};
use viaduct_hw::prelude::*;
use viaduct_hw_tests::{Bench, Value, rng};

#[derive(LogicBlock, Default)]
struct Counter {
    clock: Signal<In, Clock>,
    count: Signal<Out, Bits<8>>,
    delayed: Signal<Out, Bits<8>>,
    cycles: Reg<Bits<8>>,
    copy: DataReg<Bits<8>>,
}

impl Logic for Counter {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, cycles, copy);
        self.cycles.d.next = self.cycles.q.val() + 1;
        self.copy.d.next = self.cycles.q.val();
        self.count.next = self.cycles.q.val();
        self.delayed.next = self.copy.q.val();
    }
}

#[derive(LogicBlock, Default)]
struct Counters {
    clock: Signal<In, Clock>,
    counts: [Signal<Out, Bits<8>>; 2],
    delayed: Signal<Out, Bits<8>>,
    counters: [Counter; 2],
}

impl Logic for Counters {
    #[hdl_gen]
    fn update(&mut self) {
        for i in 0..2 {
            self.counters[i].clock.next = self.clock.val();
            self.counts[i].next = self.counters[i].count.val();
        }
        self.delayed.next = self.counters[1].delayed.val();
    }
}

#[test]
fn reset_follows_the_clock_to_every_reg_and_acts_at_its_edge() {
    let mut bench = Bench::new(Counters::default);
    let outputs = |bench: &Bench| ["counts_0", "counts_1", "delayed"].map(|port| bench.get(port));
    bench.run(5);
    bench.set("reset", true);
    assert_eq!(outputs(&bench), [5, 5, 4]);
    bench.tick();
    assert_eq!(outputs(&bench), [0, 0, 5]);
}

#[derive(LogicBlock, Default)]
struct Registers {
    clock: Signal<In, Clock>,
    step: Signal<In, Bit>,
    undo: Signal<In, Bit>,
    values: [Signal<Out, Bits<8>>; 2],
    coming: Signal<Out, Bits<8>>,
    plain: Reg<Bits<8>>,
    watched: Reg<Bits<8>>,
}

impl Logic for Registers {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, plain, watched);
        if self.step.val() {
            self.plain.d.next = self.plain.q.val() + 1;
            self.watched.d.next = self.watched.q.val() + 1;
        }
        if self.undo.val() {
            self.plain.d.next = self.plain.q.val();
            self.watched.d.next = self.watched.q.val();
        }
        self.values[0].next = self.plain.q.val();
        self.values[1].next = self.watched.q.val();
        self.coming.next = self.watched.d.val();
    }
}

#[test]
fn a_register_acts_alike_within_its_owner_and_as_an_instance() {
    let verilog = viaduct_hw::emit::elaborate("top", Registers::default).verilog;
    assert!(verilog.contains("module top_watched") && !verilog.contains("module top_plain"));

    let mut bench = Bench::new(Registers::default);
    for (step, undo, expected) in [(1, 0, 1), (0, 0, 1), (1, 1, 1), (1, 0, 2)] {
        bench.set("step", step);
        bench.set("undo", undo);
        assert_eq!(bench.get("coming"), expected);
        bench.tick();
        let values = ["values_0", "values_1"].map(|port| bench.get(port));
        assert_eq!(values, [expected; 2]);
    }
}

#[derive(LogicBlock, Default)]
struct Constants {
    port: Signal<In, Bits<16>>,
    is_roce: Signal<Out, Bit>,
    window: Signal<Out, Bits<20>>,
}

impl Logic for Constants {
    #[hdl_gen]
    fn update(&mut self) {
        self.is_roce.next = self.port.val() == roce::UDP_PORT.to_bits::<16>();
        self.window.next = tuning::WINDOW_BYTES.to_bits();
    }
}

#[test]
fn constants_of_the_abi_and_of_tuning_keep_their_values() {
    let mut bench = Bench::new(Constants::default);
    assert_eq!(bench.get("window"), u64::from(tuning::WINDOW_BYTES));
    for port in [4790, 4791, 4792] {
        bench.set("port", port);
        assert_eq!(bench.flag("is_roce"), port == 4791);
    }
}

#[derive(LogicBlock, Default)]
struct Fields {
    given: [Signal<In, Incoming>; 2],
    clear: Signal<In, Bit>,
    mixed: Signal<Out, Incoming>,
    nibble: Signal<Out, Bits<4>>,
    odd: Signal<Out, Bit>,
}

impl Logic for Fields {
    #[hdl_gen]
    fn update(&mut self) {
        self.mixed.next = self.given[0].val();
        self.mixed.next.packet.msn = self.given[1].val().packet.psn;
        self.mixed.next.packet.operation = self.given[1].val().packet.operation;
        self.nibble.next = self.given[1].val().packet.psn.get_bits::<4>(8);
        self.odd.next = self.given[1].val().source_ip.get_bit(0);
        if self.clear.val() {
            self.mixed.next = ZERO.val();
            self.nibble.next = ZERO.val();
        }
    }
}

#[test]
fn fields_of_fields_and_their_bits_can_be_read_and_written() {
    let mut bench = Bench::new(Fields::default);
    let background = bench.value("given_0").randomized(&mut rng());
    // Packed by rust-hdl, so that the emitter's offsets are checked against its own.
    let mut other = Incoming::default();
    other.packet.psn = 0x12_3456.into();
    other.packet.operation = Operation::Acknowledge;
    other.source_ip = 1.into();
    bench.set("given_0", &background);
    bench.set("given_1", other);

    let expected = background
        .with("packet.msn", 0x12_3456)
        .with("packet.operation", Operation::Acknowledge);
    assert_eq!(bench.value("mixed"), expected);
    assert_eq!(expected.variant("packet.operation"), "Acknowledge");
    assert_eq!((bench.get("nibble"), bench.flag("odd")), (4, true));
}

#[test]
fn zero_clears_a_signal_of_any_type() {
    let mut bench = Bench::new(Fields::default);
    bench.set("given_0", bench.value("given_0").randomized(&mut rng()));
    bench.set("given_1.packet.psn", 0xFF_FFFF);
    bench.set("clear", true);
    assert_eq!(bench.value("mixed"), Value::of(Incoming::default()));
    assert_eq!(bench.get("nibble"), 0);
}

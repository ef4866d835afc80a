//! The lint of `viaduct_hw::emit::lint`.

use viaduct_hw::bundles::Incoming;
use viaduct_hw::emit::elaborate;
use viaduct_hw::emit::lint::{self, Hazard};
use viaduct_hw::prelude::*;

#[test]
fn the_card_means_the_same_in_verilog_as_in_rust() {
    for (name, design) in crate::DESIGNS.iter() {
        let findings = lint::check(&design.top);
        let lines: String = findings.iter().map(|it| format!("\n{it}")).collect();
        assert!(findings.is_empty(), "{name}:{lines}");
    }
}

#[derive(LogicBlock, Default)]
struct Planted {
    a: Signal<In, Bits<8>>,
    b: Signal<In, Bits<8>>,
    n: Signal<In, Bits<3>>,
    x: Signal<In, Bits<16>>,
    word: Signal<In, Bits<64>>,
    flag: Signal<In, Bit>,
    lanes: [Signal<In, Incoming>; 2],
    test: Signal<Out, Bit>,
    narrow: Signal<Out, Bits<8>>,
    wide: Signal<Out, Bits<16>>,
}

impl Logic for Planted {
    #[hdl_gen]
    fn update(&mut self) {
        self.test.next = self.a.val() & self.b.val() == 0;
        self.test.next = self.a.val() + 1 == self.b.val();
        self.test.next = self.a.val() - self.b.val() < bits::<8>(128);
        self.test.next = (self.a.val() + 2).any();
        self.test.next = !self.a.val() == 0;
        self.test.next = (self.a.val() | 1).all();
        self.narrow.next = (self.a.val() + self.b.val() + 1) >> 1;
        self.wide.next = bit_cast::<16, 8>(self.b.val() + self.a.val());
        self.narrow.next = bit_cast::<8, 3>(!self.n.val());
        self.narrow.next = self.a.val() + !self.flag.val();
        self.narrow.next = self.a.val().replace_bit(2, !self.test.val());
        self.narrow.next = bit_cast::<8, 32>((self.x.val() * self.x.val()) >> 16);
        self.narrow.next = self.word.val().get_bits::<8>(self.n.val().index() << 3);
        self.narrow.next = self.x.val().get_bits::<8>(self.n.val().index() * 2);
        for i in 0..2 {
            if self.lanes[i].val().packet.psn + 1 == 0 {
                self.test.next = self.a.val().get_bit(i + 7);
            }
        }
    }
}

#[test]
fn each_expression_that_changes_its_meaning_is_named() {
    let mut expected = [
        (Hazard::Precedence, "a & b"),
        (Hazard::NoWrap, "a + 1"),
        (Hazard::NoWrap, "a - b"),
        (Hazard::NoWrap, "a + 2"),
        (Hazard::NoWrap, "!a"),
        (Hazard::WidenedAll, "(a | 1)"),
        (Hazard::NoWrap, "a + b"),
        (Hazard::NoWrap, "b + a"),
        (Hazard::NoWrap, "!n"),
        (Hazard::NoWrap, "!flag"),
        (Hazard::NoWrap, "!test"),
        (Hazard::ProductCut, "x * x"),
        (Hazard::OffsetCut, "n << 3"),
        (Hazard::PastTop, "x.get_bits::<8>(n * 2)"),
        (Hazard::NoWrap, "lanes[i].packet.psn + 1"),
        (Hazard::PastTop, "a.get_bit(i + 7)"),
    ];
    expected.sort_by_key(|(_, expression)| *expression);
    let findings = lint::check(&elaborate("planted", Planted::default).top);
    let found = findings.iter().map(|it| (it.hazard, &*it.expression));
    assert_eq!(found.collect::<Vec<_>>(), expected);
}

#[derive(LogicBlock, Default)]
struct Harmless {
    a: Signal<In, Bits<8>>,
    b: Signal<In, Bits<8>>,
    n: Signal<In, Bits<3>>,
    word: Signal<In, Bits<64>>,
    test: Signal<Out, Bit>,
    narrow: Signal<Out, Bits<8>>,
    wide: Signal<Out, Bits<16>>,
}

impl Logic for Harmless {
    #[hdl_gen]
    fn update(&mut self) {
        self.narrow.next = !(self.a.val() + 1) << 2;
        self.test.next = (self.a.val() & !self.b.val()) == 0 && !self.a.val().any();
        self.test.next = bit_cast::<8, 8>(self.a.val() - self.b.val()) < 128;
        self.test.next = self.a.val() + self.b.val() == self.narrow.val();
        self.test.next = ((self.a.val() + 1) & 15) == 0;
        self.wide.next = (bit_cast::<16, 8>(self.a.val()) + 63) >> 6;
        self.narrow.next = self.word.val().get_bits::<8>(self.n.val().index() * 8);
        for i in 0..8 {
            self.test.next = self.a.val().get_bit(7 - i) && self.n.val().index() < i + 2;
        }
    }
}

#[test]
fn expressions_that_keep_their_meaning_pass() {
    assert_eq!(
        lint::check(&elaborate("harmless", Harmless::default).top),
        []
    );
}

#[derive(LogicBlock, Default)]
struct TiedOff {
    level: Signal<Out, Bit>,
}

impl Logic for TiedOff {
    #[hdl_gen]
    fn update(&mut self) {
        self.level.next = true;
    }
}

#[derive(LogicBlock, Default)]
struct Gate {
    clock: Signal<In, Clock>,
    sink: Sink<Bit>,
    source: Source<Bit>,
    open: TiedOff,
    stage: Stage<Bit>,
}

impl Logic for Gate {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, stage);
        Sink::<Bit>::link(&mut self.sink, &mut self.stage.sink);
        if self.open.level.val() {
            Source::<Bit>::link(&mut self.source, &mut self.stage.source);
        }
    }
}

#[test]
fn a_conditional_join_and_a_block_of_constants_are_named_with_their_module() {
    let findings = lint::check(&elaborate("gate", Gate::default).top);
    let lines: Vec<_> = findings.iter().map(ToString::to_string).collect();
    assert_eq!(lines.len(), 2, "{lines:?}");
    assert!(lines[0].starts_with("gate: `source` is joined whatever"));
    assert!(lines[1].starts_with("gate.open: `level` may never be set"));
}

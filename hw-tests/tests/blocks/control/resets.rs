//! The reset of one function.

use viaduct_abi::adapters::{FunctionStatus, adapter, counter_offset, offset};
use viaduct_abi::commands::command::*;
use viaduct_abi::counters::counter;
use viaduct_abi::doorbells::{doorbell, page_offset};
use viaduct_abi::registers::{bar, register};

use super::commands::Effect;
use super::neighbours::Shared;
use super::{BOTH, Bar, Layout, membership};

const VIS: u16 = 6;
const MASKED: u64 = 1 << 32;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Cause {
    Register,
    Flr,
    Disabling,
}

impl Shared {
    /// Uses some of all that a function has.
    pub(super) fn furnish(&mut self, function: u8) {
        (0..VIS).for_each(|vi| assert!(self.command(function, STOP_VI, vi, &[])));
        for operation in [SET_CQ, SET_REGION, START_POOL] {
            (0..2).for_each(|index| assert!(self.command(function, operation, index, &[])));
        }
        self.write(function, register::SCRATCH, 77_u64);
        self.write(function, register::IP_ADDRESS, 78_u64);
        self.write(function, register::ARGUMENT, 79_u64);
        self.write(function, bar::MSIX_TABLE, 0xFEE0_0000_u64);
        self.write(function, bar::MSIX_TABLE + 8, 0_u64);
        self.write(function, page_offset(0) + doorbell::SEND, 0_u64);
        self.write(function, page_offset(1) + doorbell::ARM, 0_u64);
        self.give_news(function, 0);
        self.give_news(function, 1);
        self.settle();
        self.doorbells.take();
    }

    /// What a function can see of that.
    fn furniture(&mut self, function: u8) -> [u64; 5] {
        [
            self.read(function, register::SCRATCH),
            self.read(function, register::IP_ADDRESS),
            self.read(function, bar::MSIX_PENDING),
            self.read(0, counter_offset(function, counter::DOORBELLS)),
            self.status(function).in_use.into(),
        ]
    }

    fn set_flr(&mut self, function: u8, high: bool) {
        match function.checked_sub(1) {
            None => self.card.bench.set("flr", high),
            Some(bit) => self.card.bench.set("adapters.flr", u8::from(high) << bit),
        }
    }

    fn flr_done(&self) -> u64 {
        self.card.bench.get("adapters_flr_done") << 1 | self.card.bench.get("flr_done")
    }

    fn cut(&self) -> u64 {
        self.card.bench.get("sharing.cut")
    }
}

#[test]
fn a_reset_stops_and_clears_all_that_is_the_functions_and_nothing_else() {
    use Cause::*;
    for (function, cause) in [
        (3, Register),
        (8, Flr),
        (1, Disabling),
        (0, Register),
        (0, Flr),
    ] {
        let (mut rig, other) = (Shared::new(), 2);
        rig.write(0, register::PORT_CONTROL, 4_u64);
        rig.write(0, register::MAC_ADDRESS, 9_u64);
        [function, other].into_iter().for_each(|it| rig.furnish(it));
        assert_eq!(rig.furniture(function), [77, 78, 2, 1, 1]);
        rig.effects.clear();
        rig.settings.clear();

        match cause {
            Register => rig.write(function, register::RESET, 1_u64),
            Flr => rig.set_flr(function, true),
            Disabling => rig.write(0, offset(function, adapter::MEMBERSHIP), 0_u64),
        }
        assert_eq!(rig.read(function, register::RESET), 1);
        assert!(FunctionStatus::from(rig.read(0, offset(function, adapter::STATUS))).resetting);
        rig.write(function, page_offset(0) + doorbell::SEND, 0_u64);
        rig.write(function, register::COMMAND, SET_CQ);
        assert!(rig.command(other, INSPECT_VI, VIS - 1, &[]));
        assert!(rig.answers(function).is_empty(), "the other had to wait");
        while rig.effects.last() != Some(&(function, Effect::Fence)) {
            assert!(rig.cut() == 1 << function && rig.flr_done() == 0);
            assert!(rig.card.bench.flag("takes_flr") && !rig.card.bench.flag("reset_asked"));
            rig.tick();
        }
        rig.run(60);
        assert_eq!(rig.flr_done(), u64::from(cause == Flr) << function);
        rig.set_flr(function, false);
        rig.settle();
        assert_eq!(rig.cut(), u64::from(cause == Disabling) << function);
        assert_eq!(
            (rig.flr_done(), rig.read(function, register::RESET)),
            (0, 0)
        );

        let first = Layout::of(function).first;
        let stops = rig.orders(function).into_iter().map(|order| {
            assert!(!order.flag("start") && !order.flag("fresh"));
            let flags = (order.flag("stop"), order.flag("stop_pool"));
            (
                flags,
                order.get("vi") as u16,
                order.get("command.index") as u16,
            )
        });
        let vis = (first[0]..first[0] + VIS)
            .rev()
            .map(|vi| ((true, false), vi, vi));
        let pools = [1, 0].map(|pool| ((false, true), 0, first[3] + pool));
        assert!(stops.eq(vis.chain(pools)), "{cause:?}");
        let answers = rig.answers(function);
        assert!(answers.len() == 1 && answers[0].flag("farewell"));
        assert!(rig.settings.iter().all(|it| it.is("function", function)));
        for topic in ["Vis", "Regions", "Cqs", "Pools"] {
            let latest = rig.settings.iter().rfind(|it| it.variant("topic") == topic);
            assert_eq!(latest.unwrap().get("value") >> 32, 0, "{topic}");
        }
        assert!(rig.doorbells.is_empty());

        assert_eq!(rig.furniture(function), [0; 5]);
        assert_eq!(rig.furniture(other), [77, 78, 2, 1, 1]);
        let own_mac = if function == 0 { 0 } else { 9 };
        assert_eq!(rig.read(0, register::MAC_ADDRESS), own_mac);
        assert_eq!(rig.read(0, register::PORT_CONTROL), 4);
        let mask = if cause == Flr { MASKED } else { 0 };
        assert_eq!(rig.read(function, bar::MSIX_TABLE + 8), mask);

        rig.card.set_up(function, Layout::of(function));
        rig.write(function, page_offset(0) + doorbell::ARM, 0_u64);
        rig.write(function, register::COMMAND, SET_CQ);
        rig.settle();
        assert!(rig.writes.is_empty(), "old news");
        assert!(rig.answers(function)[1].is("setup", 0));
        assert!(!rig.command(function, STOP_VI, 1, &[]));
        assert!(rig.command(function, START_POOL, 1, &[]));
    }
}

#[test]
fn a_stalled_function_is_cut_off_until_its_reset_and_keeps_its_pinned_address() {
    let mut rig = Shared::new();
    rig.write(0, offset(6, adapter::ADDRESS), 55_u64);
    rig.furnish(6);
    rig.effects.clear();
    rig.card.bench.set("stalled", 1 << 6);
    rig.tick();
    rig.card.bench.set("stalled", 0);
    assert!(rig.status(6).stalled && !rig.status(5).stalled);
    rig.write(6, page_offset(0) + doorbell::SEND, 0_u64);
    rig.post_command(6, STOP_VI, 0, &[]);
    rig.settle();
    assert!(rig.cut() == 1 << 6 && rig.effects.is_empty() && rig.doorbells.is_empty());

    rig.write(6, register::RESET, 1_u64);
    rig.settle();
    assert!(!rig.status(6).stalled && rig.cut() == 0);
    assert_eq!(rig.read(6, register::IP_ADDRESS), 55);
    assert_eq!(rig.read(6, register::MAC_ADDRESS), membership(6).mac);
}

#[test]
fn a_reset_waits_for_the_functions_interrupt_to_leave() {
    let mut rig = Shared::new();
    rig.furnish(4);
    rig.writes.set_stall(1.0);
    rig.write(4, page_offset(0) + doorbell::ARM, 0_u64);
    rig.run(30);
    rig.write(4, register::RESET, 1_u64);
    rig.run(1000);
    assert!(matches!(rig.effects.last(), Some((4, Effect::Answer(_)))));
    rig.writes.set_stall(0.0);
    rig.settle();
    assert_eq!(rig.effects.last(), Some(&(4, Effect::Fence)));
    assert_eq!((rig.writes.len(), rig.cut()), (1, 0));
}

#[test]
fn the_card_is_shared_until_the_last_adapter_is_empty() {
    let mut rig = Shared::new();
    rig.furnish(8);
    (1..9).for_each(|function| rig.write(0, offset(function, adapter::MEMBERSHIP), 0_u64));
    rig.run_until(5000, |it| !it.card.bench.flag("sharing"));
    assert!(rig.answers(8).last().unwrap().flag("farewell"));
    assert!(!rig.card.bench.flag("takes_flr"));

    // The reset of an adapter that does not exist shares nothing, and keeps nobody waiting.
    rig.delay = 100;
    rig.write(8, register::RESET, 1_u64);
    assert_eq!(rig.read(8, register::RESET), 1);
    let status = FunctionStatus::from(rig.read(0, offset(8, adapter::STATUS)));
    assert!(!status.resetting && !status.shared);
    rig.write(0, register::RESET, 1_u64);
    rig.settle();
    assert!(rig.card.bench.flag("reset_asked"));
    assert_eq!(rig.read(8, register::RESET), 0);
}

#[test]
fn function_0s_flr_of_the_whole_card_leaves_the_adapters_vectors_unmasked() {
    for (keep, mask) in [(true, 0), (false, MASKED)] {
        let mut card = Bar::new(0.0);
        let word = card.write_access(bar::MSIX_TABLE + 8, BOTH, 0);
        for function in [0, 5] {
            card.accesses.push(word.clone().with("function", function));
        }
        card.flush();
        card.bench.run(2);
        card.bench.set("keep_adapter_vectors", keep);
        card.bench.reset();
        card.bench.tick();
        card.bench.set("keep_adapter_vectors", false);
        card.accesses
            .push(word.with("function", 5).with("write", false));
        card.bench.run_until(1000, |_| !card.replies.is_empty());
        assert_eq!(card.replies.pop().unwrap().get(""), mask);
        assert_eq!(card.read(bar::MSIX_TABLE + 8), MASKED);
    }
}

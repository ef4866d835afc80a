//! Stand-ins for all that surrounds the block, for tests in which several functions act at once.

use fastrand::Rng;
use viaduct_abi::adapters::FunctionStatus;
use viaduct_abi::commands::Command;
use viaduct_abi::registers::register;
use viaduct_hw_tests::{Monitor, Value, rng};

use super::commands::Effect;
use super::{BOTH, Bar, Layout};

/// The block on a shared card, with neighbours that take up to `delay` cycles for each step.
pub struct Shared {
    pub card: Bar,
    pub doorbells: Monitor,
    pub hints: Monitor,
    pub pool_doorbells: Monitor,
    pub writes: Monitor,
    /// Each with the function that it is for.
    pub effects: Vec<(u8, Effect)>,
    pub settings: Vec<Value>,
    pub delay: u64,
    /// The cycle in which each pulse is due.
    pulses: Vec<(&'static str, u64)>,
    answering: bool,
    rng: Rng,
}

impl Shared {
    /// All eight adapters are enabled, and every function has the windows of [`Layout::of`].
    pub fn new() -> Self {
        // The PCIe target leaves gaps too.
        let mut card = Bar::new(0.2);
        (0..9).for_each(|function| card.set_up(function, Layout::of(function)));
        card.bench.set("cfg_msix_enable", true);
        card.bench.set("cfg_bus_master", true);
        card.bench.set("adapters.msix_enable", 0xFF);
        card.bench.set("adapters.bus_master", 0xFF);
        card.bench.set("pushed_ready", true);
        Self {
            doorbells: card.bench.monitor("doorbells", 0.5).steady(),
            hints: card.bench.monitor("receive_doorbells", 0.5).steady(),
            pool_doorbells: card.bench.monitor("pool_doorbells", 0.5).steady(),
            writes: card.bench.monitor("writes", 0.3).steady(),
            card,
            effects: Vec::new(),
            settings: Vec::new(),
            delay: 8,
            pulses: Vec::new(),
            answering: false,
            rng: rng(),
        }
    }

    pub fn tick(&mut self) {
        let bench = &mut self.card.bench;
        let (cycle, function) = (bench.cycle(), bench.get("order.function") as u8);
        let mut later = |port| {
            self.pulses
                .push((port, cycle + self.rng.u64(1..=self.delay)))
        };
        if bench.flag("regions_update_valid") {
            let update = Effect::Update(bench.value("regions_update"));
            self.effects.push((function, update));
        }
        if bench.flag("launch") {
            let launch = Effect::Launch(bench.value("order"));
            self.effects.push((function, launch));
            later("send_drained");
            later("receive_drained");
        }
        if bench.flag("fence") {
            self.effects.push((function, Effect::Fence));
            later("fenced");
        }
        let answering = bench.flag("answers_answer_valid");
        if answering && !self.answering {
            let answer = Effect::Answer(bench.value("answers_answer"));
            self.effects.push((function, answer));
            later("answers_answered");
        }
        self.answering = answering;
        if bench.flag("setting.topic") {
            self.settings.push(bench.value("setting"));
        }
        for port in [
            "send_drained",
            "receive_drained",
            "fenced",
            "answers_answered",
        ] {
            bench.set(port, self.pulses.contains(&(port, cycle)));
        }
        self.pulses.retain(|(_, due)| *due > cycle);
        bench.tick();
    }

    pub fn run(&mut self, cycles: u64) {
        (0..cycles).for_each(|_| self.tick());
    }

    #[track_caller]
    pub fn run_until(&mut self, limit: u64, done: impl Fn(&Self) -> bool) {
        let deadline = self.card.bench.cycle() + limit;
        while !done(self) {
            assert!(self.card.bench.cycle() < deadline, "still waiting");
            self.tick();
        }
    }

    #[track_caller]
    pub fn settle(&mut self) {
        self.run_until(50_000, |it| {
            it.card.accesses.is_empty() && it.card.bench.flag("idle")
        });
    }

    pub fn write(&self, function: u8, address: u32, data: impl Into<u64>) {
        let access = self.card.write_access(address, BOTH, data.into());
        self.card.accesses.push(access.with("function", function));
    }

    pub fn read(&mut self, function: u8, address: u32) -> u64 {
        let access = self.card.write_access(address, BOTH, u64::MAX);
        let access = access.with("function", function).with("write", false);
        self.card.accesses.push(access);
        self.run_until(10_000, |it| !it.card.replies.is_empty());
        self.card.replies.pop().unwrap().get("")
    }

    pub fn status(&mut self, function: u8) -> FunctionStatus {
        self.read(function, register::FUNCTION).into()
    }

    pub fn post_command(&self, function: u8, operation: u8, index: u16, argument: &[u8]) {
        let command = Command {
            operation,
            index,
            ..Command::default()
        };
        let mut padded = [0; 64];
        padded[..argument.len()].copy_from_slice(argument);
        self.card.post_command(command, function, &padded);
    }

    /// Runs a command to its end, and says whether it was accepted.
    pub fn command(&mut self, function: u8, operation: u8, index: u16, argument: &[u8]) -> bool {
        let before = self.answers(function).len();
        self.post_command(function, operation, index, argument);
        self.run_until(10_000, |it| it.answers(function).len() > before);
        self.run(self.delay + 4);
        !self.answers(function)[before].flag("refused")
    }

    pub fn answers(&self, function: u8) -> Vec<&Value> {
        let answers = self.effects.iter().filter_map(|(of, effect)| match effect {
            Effect::Answer(answer) if *of == function => Some(answer),
            _ => None,
        });
        answers.collect()
    }

    pub fn orders(&self, function: u8) -> Vec<&Value> {
        let orders = self.effects.iter().filter_map(|(of, effect)| match effect {
            Effect::Launch(order) if *of == function => Some(order),
            _ => None,
        });
        orders.collect()
    }

    /// Takes a cycle.
    pub fn give_news(&mut self, function: u8, page: u8) {
        self.card.bench.set("news.function", function);
        self.card.bench.set("news.page", page);
        self.card.bench.set("news.valid", true);
        self.tick();
        self.card.bench.set("news.valid", false);
    }
}

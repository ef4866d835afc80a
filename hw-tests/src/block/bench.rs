//! One block under test, with its clocks.

use std::cell::RefCell;
use std::rc::Rc;

use rust_hdl_core::prelude::Block;

use super::clock::Clock;
use super::model::{Instance, Model};
use super::stream::{Driver, Monitor, Stream};
use super::value::{Pack, Value};

const CYCLE_PICOSECONDS: u64 = 4000;

/// A block that has just left reset. Its inputs are zero, and what reset leaves alone is random.
///
/// A cycle goes: [`set`](Self::set) inputs, read outputs, [`tick`](Self::tick). Inputs keep their
/// values, and outputs always show the effect of the inputs set so far.
///
/// A `path` is a port's name in the Verilog, then any fields: `"sinks_0_data.packet.psn"`.
pub struct Bench {
    // Reading an output may evaluate the model, which no caller can observe.
    block: RefCell<Instance>,
    /// The first is `clock`.
    clocks: Vec<Clock>,
}

impl Bench {
    /// A bench for the block that `build` makes.
    pub fn new<B: Block>(build: impl FnOnce() -> B + Send) -> Self {
        Self::of(&Model::new(build))
    }

    /// A bench for a fresh copy of `model`.
    pub fn of(model: &Model) -> Self {
        let mut bench = Self {
            block: RefCell::new(Instance::new(model, crate::rng().u32(..))),
            clocks: vec![Clock::new("clock", CYCLE_PICOSECONDS, 0)],
        };
        if bench.block.get_mut().has("reset") {
            bench.reset();
        }
        bench
    }

    /// A bench whose block has other clocks, each given by its port and its period in picoseconds.
    /// They start in random phases. All resets have been high for eight cycles of every clock.
    pub fn with_clocks(model: &Model, others: &[(&str, u64)]) -> Self {
        let (mut bench, mut rng) = (Self::of(model), crate::rng());
        let now = bench.cycle() * CYCLE_PICOSECONDS;
        let clock = |&(name, period)| Clock::new(name, period, now + rng.u64(..period));
        bench.clocks.extend(others.iter().map(clock));
        let names = others.iter().map(|(name, _)| *name).chain(["clock"]);
        let names = names.filter(|name| bench.block.get_mut().has(name));
        let names: Vec<_> = names.collect();
        bench.reset_on(&names, 8);
        bench
    }

    /// Feeds the stream `name`, pausing in each cycle with the chance `stall`.
    ///
    /// Its ports are `name_data` (or just `name`), `name_valid` and, if it can be stalled,
    /// `name_ready`. An AXI stream's items have the fields `tdata`, `tkeep`, `tlast` and `tuser`.
    #[track_caller]
    pub fn driver(&mut self, name: &str, stall: f64) -> Driver {
        self.driver_on("clock", name, stall)
    }

    /// A [`driver`](Self::driver) on any clock. It counts the cycles of that clock.
    #[track_caller]
    pub fn driver_on(&mut self, clock: &str, name: &str, stall: f64) -> Driver {
        Driver(self.attach(clock, name, true, stall))
    }

    /// Drains the stream `name`, refusing in each cycle with the chance `stall`. Its ports are
    /// named like those of a [`driver`](Self::driver).
    #[track_caller]
    pub fn monitor(&mut self, name: &str, stall: f64) -> Monitor {
        self.monitor_on("clock", name, stall)
    }

    /// A [`monitor`](Self::monitor) on any clock. It counts the cycles of that clock.
    #[track_caller]
    pub fn monitor_on(&mut self, clock: &str, name: &str, stall: f64) -> Monitor {
        Monitor(self.attach(clock, name, false, stall))
    }

    /// Sets an input, or a field of one.
    #[track_caller]
    pub fn set<Kind>(&mut self, path: &str, value: impl Pack<Kind>) {
        let (port, field) = split(path);
        let block = self.block.get_mut();
        let whole = block.read(port).with(field, value);
        block.write(port, whole.raw());
    }

    /// A port or field, with its type.
    #[track_caller]
    pub fn value(&self, path: &str) -> Value {
        let (port, field) = split(path);
        let port = self.block.borrow_mut().read(port);
        match field {
            "" => port,
            _ => port.field(field),
        }
    }

    /// A port or field of up to 64 bits.
    #[track_caller]
    pub fn get(&self, path: &str) -> u64 {
        self.value(path).get("")
    }

    /// A port or field of up to 128 bits.
    #[track_caller]
    pub fn wide(&self, path: &str) -> u128 {
        self.value(path).wide("")
    }

    /// The bytes of a port or field, the lowest first.
    #[track_caller]
    pub fn bytes(&self, path: &str) -> Vec<u8> {
        self.value(path).bytes("")
    }

    /// Whether any bit of a port or field is set.
    #[track_caller]
    pub fn flag(&self, path: &str) -> bool {
        self.value(path).flag("")
    }

    /// Whether a port or field has this value, such as a variant of its enum.
    #[track_caller]
    pub fn is<Kind>(&self, path: &str, value: impl Pack<Kind>) -> bool {
        self.value(path).is("", value)
    }

    /// The number of the present cycle of `clock`. The first reset takes cycle 0.
    pub fn cycle(&self) -> u64 {
        self.clocks[0].cycle
    }

    /// Ends the cycle with a rising edge of `clock`. The other clocks run up to that moment.
    pub fn tick(&mut self) {
        let (block, cycle) = (self.block.get_mut(), self.clocks[0].cycle);
        block.commit(cycle * CYCLE_PICOSECONDS / 1000 + 1);
        while self.clocks[0].cycle == cycle {
            let next = self.clocks.iter_mut().min_by_key(|clock| clock.due);
            next.expect("a bench has a clock").toggle(block);
        }
    }

    /// Ticks `cycles` times.
    pub fn run(&mut self, cycles: u64) {
        (0..cycles).for_each(|_| self.tick());
    }

    /// Ticks until `done`, which is asked once in each cycle. Fails after `limit` cycles.
    #[track_caller]
    pub fn run_until(&mut self, limit: u64, mut done: impl FnMut(&mut Self) -> bool) {
        let start = self.cycle();
        while !done(self) {
            assert!(
                self.cycle() - start < limit,
                "still waiting in cycle {}, after {limit} cycles",
                self.cycle()
            );
            self.tick();
        }
    }

    /// Raises `reset` for one cycle. Drivers and monitors on `clock` drop the items that they hold.
    pub fn reset(&mut self) {
        self.reset_on(&["clock"], 1);
    }

    /// Raises the resets of these `clocks` until each has run for `cycles` of its own.
    pub fn reset_on(&mut self, clocks: &[&str], cycles: u64) {
        let ends = clocks.iter().map(|name| self.clock(name).cycle + cycles);
        let ends: Vec<_> = ends.collect();
        clocks.iter().for_each(|name| self.set_reset(name, true));
        while (clocks.iter().zip(&ends)).any(|(name, end)| self.clock(name).cycle < *end) {
            self.tick();
        }
        clocks.iter().for_each(|name| self.set_reset(name, false));
    }

    /// Raises or drops the reset of `clock`. The streams on that clock rest while it is high.
    pub fn set_reset(&mut self, clock: &str, high: bool) {
        let place = self.place(clock);
        self.clocks[place].set_reset(self.block.get_mut(), high);
    }

    /// Stops or restarts one of the other clocks.
    pub fn set_running(&mut self, clock: &str, running: bool) {
        assert_ne!(clock, "clock", "time is measured by this clock");
        self.clock(clock).running = running;
    }

    #[track_caller]
    fn place(&self, clock: &str) -> usize {
        let place = self.clocks.iter().position(|it| it.name == clock);
        place.unwrap_or_else(|| panic!("the bench was given no clock called `{clock}`"))
    }

    #[track_caller]
    fn clock(&mut self, name: &str) -> &mut Clock {
        let place = self.place(name);
        &mut self.clocks[place]
    }

    #[track_caller]
    fn attach(&mut self, clock: &str, name: &str, inward: bool, stall: f64) -> Rc<RefCell<Stream>> {
        let mut stream = Stream::new(self.block.get_mut(), name, inward, stall);
        stream.drive(self.block.get_mut());
        let stream = Rc::new(RefCell::new(stream));
        self.clock(clock).streams.push(stream.clone());
        stream
    }
}

fn split(path: &str) -> (&str, &str) {
    path.split_once('.').unwrap_or((path, ""))
}

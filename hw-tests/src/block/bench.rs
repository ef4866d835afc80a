//! One block under test, with its clock.

use std::cell::RefCell;
use std::rc::Rc;

use rust_hdl_core::prelude::Block;

use super::model::{Instance, Model};
use super::stream::{Driver, Monitor, Stream};
use super::value::{Pack, Value};

const CYCLE_NANOSECONDS: u64 = 4;

/// A block that has just left reset. Its inputs are zero, and what reset leaves alone is random.
///
/// A cycle goes: [`set`](Self::set) inputs, read outputs, [`tick`](Self::tick). Inputs keep their
/// values, and outputs always show the effect of the inputs set so far.
///
/// A `path` is a port's name in the Verilog, then any fields: `"sinks_0_data.packet.psn"`.
pub struct Bench {
    // Reading an output may evaluate the model, which no caller can observe.
    block: RefCell<Instance>,
    streams: Vec<Rc<RefCell<Stream>>>,
    cycle: u64,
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
            streams: Vec::new(),
            cycle: 0,
        };
        if bench.block.get_mut().has("reset") {
            bench.reset();
        }
        bench
    }

    /// Feeds the stream `name`, pausing in each cycle with the chance `stall`.
    ///
    /// Its ports are `name_data` (or just `name`), `name_valid` and, if it can be stalled,
    /// `name_ready`. An AXI stream's items have the fields `tdata`, `tkeep`, `tlast` and `tuser`.
    #[track_caller]
    pub fn driver(&mut self, name: &str, stall: f64) -> Driver {
        Driver(self.attach(name, true, stall))
    }

    /// Drains the stream `name`, refusing in each cycle with the chance `stall`. Its ports are
    /// named like those of a [`driver`](Self::driver).
    #[track_caller]
    pub fn monitor(&mut self, name: &str, stall: f64) -> Monitor {
        Monitor(self.attach(name, false, stall))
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

    /// The number of the present cycle. The first reset takes cycle 0.
    pub fn cycle(&self) -> u64 {
        self.cycle
    }

    /// Ends the cycle with a rising edge of the clock.
    pub fn tick(&mut self) {
        for stream in &self.streams {
            stream.borrow_mut().sample(self.block.get_mut(), self.cycle);
        }
        self.edge();
        for stream in &self.streams {
            stream.borrow_mut().drive(self.block.get_mut());
        }
    }

    /// Ticks `cycles` times.
    pub fn run(&mut self, cycles: u64) {
        (0..cycles).for_each(|_| self.tick());
    }

    /// Ticks until `done`, which is asked once in each cycle. Fails after `limit` cycles.
    #[track_caller]
    pub fn run_until(&mut self, limit: u64, mut done: impl FnMut(&mut Self) -> bool) {
        let start = self.cycle;
        while !done(self) {
            assert!(
                self.cycle - start < limit,
                "still waiting in cycle {}, after {limit} cycles",
                self.cycle
            );
            self.tick();
        }
    }

    /// Raises `reset` for one cycle. Drivers and monitors drop the items that they hold.
    pub fn reset(&mut self) {
        for stream in &self.streams {
            stream.borrow_mut().reset(self.block.get_mut());
        }
        self.set("reset", true);
        self.edge();
        self.set("reset", false);
    }

    fn edge(&mut self) {
        let block = self.block.get_mut();
        let start = self.cycle * CYCLE_NANOSECONDS;
        block.commit(start + 1);
        for (level, time) in [(false, CYCLE_NANOSECONDS / 2), (true, CYCLE_NANOSECONDS)] {
            if block.has("clock") {
                block.write("clock", &[level.into()]);
            }
            block.commit(start + time);
        }
        self.cycle += 1;
    }

    #[track_caller]
    fn attach(&mut self, name: &str, inward: bool, stall: f64) -> Rc<RefCell<Stream>> {
        let mut stream = Stream::new(self.block.get_mut(), name, inward, stall);
        stream.drive(self.block.get_mut());
        let stream = Rc::new(RefCell::new(stream));
        self.streams.push(stream.clone());
        stream
    }
}

fn split(path: &str) -> (&str, &str) {
    path.split_once('.').unwrap_or((path, ""))
}

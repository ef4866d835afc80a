//! A block's clocks, each with its reset and its streams.

use std::cell::RefCell;
use std::rc::Rc;

use super::model::Instance;
use super::stream::Stream;

pub(super) struct Clock {
    /// The name of its port, which the block need not have.
    pub name: String,
    pub streams: Vec<Rc<RefCell<Stream>>>,
    /// The rising edges so far.
    pub cycle: u64,
    pub running: bool,
    /// When the level next changes, in picoseconds.
    pub due: u64,
    period: u64,
    rising: bool,
    resetting: bool,
}

impl Clock {
    /// A clock that falls half a period after `start`. Both times are in picoseconds.
    pub fn new(name: &str, period: u64, start: u64) -> Self {
        Self {
            name: name.to_owned(),
            streams: Vec::new(),
            cycle: 0,
            running: true,
            due: start + period / 2,
            period,
            rising: false,
            resetting: false,
        }
    }

    /// Makes the change that is due. Out of reset, its streams move on at a rising edge.
    pub fn toggle(&mut self, block: &mut Instance) {
        let (time, rising) = (self.due, self.rising);
        self.due += (self.period + u64::from(!rising)) / 2;
        if !self.running {
            return;
        }
        self.rising = !rising;
        let moving = rising && !self.resetting;
        let streams = if moving { &self.streams[..] } else { &[] };
        for stream in streams {
            stream.borrow_mut().sample(block, self.cycle);
        }
        if block.has(&self.name) {
            // Inputs that were set since the last edge must not seem to change with this one.
            block.settle();
            block.write(&self.name, &[rising.into()]);
        }
        block.commit(time / 1000);
        for stream in streams {
            stream.borrow_mut().drive(block);
        }
        self.cycle += u64::from(rising);
    }

    /// Raises or drops its reset. As that rises, its streams drop the items that they hold.
    pub fn set_reset(&mut self, block: &mut Instance, high: bool) {
        for stream in self.streams.iter().filter(|_| high) {
            stream.borrow_mut().reset(block);
        }
        block.write(&self.name.replace("clock", "reset"), &[high.into()]);
        self.resetting = high;
    }
}

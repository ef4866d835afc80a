//! A short queue for paths on which latency counts.

use crate::prelude::*;

/// Holds `DEPTH` items, a power of two up to 64, and passes one every cycle.
///
/// An item can leave one cycle after it came. No combinational path crosses the block, but the
/// source's `data` comes from a [`LutRam`], which costs as much time as one LUT.
#[derive(LogicBlock)]
pub struct QuickFifo<T: Synth, const DEPTH: usize = 32> {
    pub clock: Signal<In, Clock>,
    pub sink: Sink<T>,
    pub source: Source<T>,
    ram: LutRam<T, DEPTH>,
    depth: Constant<Bits<7>>,
    write_address: Reg<Bits<6>>,
    read_address: Reg<Bits<6>>,
    level: Reg<Bits<7>>,
    showing: Reg<Bit>,
    push: Signal<Local, Bit>,
    pop: Signal<Local, Bit>,
}

impl<T: Synth, const DEPTH: usize> Default for QuickFifo<T, DEPTH> {
    fn default() -> Self {
        Self {
            clock: Signal::default(),
            sink: Sink::default(),
            source: Source::default(),
            ram: LutRam::default(),
            depth: Constant::new(DEPTH.to_bits()),
            write_address: Reg::default(),
            read_address: Reg::default(),
            level: Reg::default(),
            showing: Reg::default(),
            push: Signal::default(),
            pop: Signal::default(),
        }
    }
}

impl<T: Synth, const DEPTH: usize> Logic for QuickFifo<T, DEPTH> {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, ram);
        dff_setup!(self, clock, write_address, read_address, level, showing);
        self.sink.ready.next = !(self.level.q.val() & self.depth.val()).any();
        self.source.valid.next = self.showing.q.val();
        self.ram.read_address.next = self.read_address.q.val();
        self.source.data.next = self.ram.read_data.val();

        self.push.next = self.sink.valid.val() && self.sink.ready.val();
        self.pop.next = self.showing.q.val() && self.source.ready.val();
        self.ram.write.next = self.push.val();
        self.ram.write_address.next = self.write_address.q.val();
        self.ram.write_data.next = self.sink.data.val();

        if self.push.val() {
            self.write_address.d.next = self.write_address.q.val() + 1;
        }
        if self.pop.val() {
            self.read_address.d.next = self.read_address.q.val() + 1;
        }
        if self.push.val() && !self.pop.val() {
            self.level.d.next = self.level.q.val() + 1;
            self.showing.d.next = true;
        } else if self.pop.val() && !self.push.val() {
            self.level.d.next = self.level.q.val() - 1;
            self.showing.d.next = self.level.q.val() != 1;
        }
    }
}

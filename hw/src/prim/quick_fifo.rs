//! A short queue for paths on which latency counts.

use crate::prelude::*;

/// Holds 32 items, and passes one every cycle.
///
/// An item can leave one cycle after it came. No combinational path crosses the block, but the
/// source's `data` comes from a [`LutRam`], which costs as much time as one LUT.
#[derive(LogicBlock, Default)]
pub struct QuickFifo<T: Synth> {
    pub clock: Signal<In, Clock>,
    pub sink: Sink<T>,
    pub source: Source<T>,
    ram: LutRam<T, 32>,
    write_address: Reg<Bits<6>>,
    read_address: Reg<Bits<6>>,
    level: Reg<Bits<6>>,
    showing: Reg<Bit>,
    push: Signal<Local, Bit>,
    pop: Signal<Local, Bit>,
}

impl<T: Synth> Logic for QuickFifo<T> {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, ram);
        dff_setup!(self, clock, write_address, read_address, level, showing);
        self.sink.ready.next = !self.level.q.val().get_bit(5);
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

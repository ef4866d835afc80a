//! Registers for streams. Both cut every combinational path and take one cycle.

use crate::prelude::*;

/// Holds one item, so it passes at most one every two cycles.
#[derive(LogicBlock, Default)]
pub struct Stage<T: Synth> {
    pub clock: Signal<In, Clock>,
    pub sink: Sink<T>,
    pub source: Source<T>,
    item: DataReg<T>,
    full: Reg<Bit>,
}

impl<T: Synth> Logic for Stage<T> {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, item, full);
        self.sink.ready.next = !self.full.q.val();
        self.source.valid.next = self.full.q.val();
        self.source.data.next = self.item.q.val();
        if self.full.q.val() {
            self.full.d.next = !self.source.ready.val();
        } else if self.sink.valid.val() {
            self.full.d.next = true;
            self.item.d.next = self.sink.data.val();
        }
    }
}

/// Holds two items, so it passes one every cycle.
#[derive(LogicBlock, Default)]
pub struct Slice<T: Synth> {
    pub clock: Signal<In, Clock>,
    pub sink: Sink<T>,
    pub source: Source<T>,
    front: DataReg<T>,
    front_full: Reg<Bit>,
    spare: DataReg<T>,
    spare_full: Reg<Bit>,
}

impl<T: Synth> Logic for Slice<T> {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, front, front_full, spare, spare_full);
        self.sink.ready.next = !self.spare_full.q.val();
        self.source.valid.next = self.front_full.q.val();
        self.source.data.next = self.front.q.val();
        if !self.front_full.q.val() || self.source.ready.val() {
            self.front_full.d.next = self.spare_full.q.val() || self.sink.valid.val();
            self.spare_full.d.next = false;
            if self.spare_full.q.val() {
                self.front.d.next = self.spare.q.val();
            } else if self.sink.valid.val() {
                self.front.d.next = self.sink.data.val();
            }
        } else if self.sink.valid.val() && !self.spare_full.q.val() {
            self.spare_full.d.next = true;
            self.spare.d.next = self.sink.data.val();
        }
    }
}

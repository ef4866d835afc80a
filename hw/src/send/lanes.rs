//! The small parts from which each stage makes its lanes, one for each function.

use crate::prelude::*;

/// The copy of a [`PerLane`]'s values that one of its ports reads.
#[derive(LogicBlock, Default)]
struct Replica<T: Synth> {
    pub clock: Signal<In, Clock>,
    pub write: Signal<In, Bit>,
    pub write_lane: Signal<In, Bits<4>>,
    pub new_value: Signal<In, T>,
    /// The lanes that have been written since reset.
    pub written: Signal<In, Bits<9>>,
    pub lane: Signal<In, Bits<4>>,
    pub value: Signal<Out, T>,
    ram: LutRam<T, 16>,
}

impl<T: Synth> Logic for Replica<T> {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, ram);
        self.ram.write.next = self.write.val();
        self.ram.write_address.next = bit_cast::<6, _>(self.write_lane.val());
        self.ram.write_data.next = self.new_value.val();
        self.ram.read_address.next = bit_cast::<6, _>(self.lane.val());
        self.value.next = ZERO.val();
        if bit_cast::<1, 9>(self.written.val() >> self.lane.val()) == 1 {
            self.value.next = self.ram.read_data.val();
        }
    }
}

/// A `T` for each lane, which reset makes zero, with `READS` ports that read within the cycle.
///
/// A write goes to the lane of the first port, and shows from the next cycle on.
#[derive(LogicBlock)]
pub struct PerLane<T: Synth, const READS: usize = 1> {
    pub clock: Signal<In, Clock>,
    pub lane: [Signal<In, Bits<4>>; READS],
    pub value: [Signal<Out, T>; READS],
    pub write: Signal<In, Bit>,
    pub new_value: Signal<In, T>,
    copies: [Replica<T>; READS],
    written: Reg<Bits<9>>,
}

impl<T: Synth, const READS: usize> Default for PerLane<T, READS> {
    fn default() -> Self {
        Self {
            clock: Signal::default(),
            lane: std::array::from_fn(|_| Signal::default()),
            value: std::array::from_fn(|_| Signal::default()),
            write: Signal::default(),
            new_value: Signal::default(),
            copies: std::array::from_fn(|_| Replica::default()),
            written: Reg::default(),
        }
    }
}

impl<T: Synth, const READS: usize> Logic for PerLane<T, READS> {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, written);
        if self.write.val() {
            self.written.d.next = self.written.q.val() | (bits::<9>(1) << self.lane[0].val());
        }
        for i in 0..READS {
            self.copies[i].clock.next = self.clock.val();
            self.copies[i].write.next = self.write.val();
            self.copies[i].write_lane.next = self.lane[0].val();
            self.copies[i].new_value.next = self.new_value.val();
            self.copies[i].written.next = self.written.q.val();
            self.copies[i].lane.next = self.lane[i].val();
            self.value[i].next = self.copies[i].value.val();
        }
    }
}

/// Names, a cycle later, the first of `candidates` after `latest`, in a circle.
#[derive(LogicBlock, Default)]
pub struct Rota {
    pub clock: Signal<In, Clock>,
    pub candidates: Signal<In, Bits<9>>,
    pub latest: Signal<In, Bits<4>>,
    /// There was a candidate.
    pub any: Signal<Out, Bit>,
    pub choice: Signal<Out, Bits<4>>,
    has_chosen: Reg<Bit>,
    chosen: Reg<Bits<4>>,
    later: Signal<Local, Bits<9>>,
    found: Signal<Local, Bit>,
}

impl Logic for Rota {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, has_chosen, chosen);
        self.choice.next = self.chosen.q.val();
        self.any.next = self.has_chosen.q.val();
        self.has_chosen.d.next = self.candidates.val().any();
        self.later.next = self.candidates.val() & (bits::<9>(0x1FE) << self.latest.val());
        self.found.next = false;
        if self.candidates.val().any() {
            for i in 0..9 {
                if self.candidates.val().get_bit(i) && !self.found.val() {
                    self.found.next = true;
                    self.chosen.d.next = i.to_bits();
                }
            }
            self.found.next = false;
            for i in 1..9 {
                if self.later.val().get_bit(i) && !self.found.val() {
                    self.found.next = true;
                    self.chosen.d.next = i.to_bits();
                }
            }
        }
    }
}

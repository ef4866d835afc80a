//! A queue in RAM.

use crate::prelude::*;

/// Holds `DEPTH` items, from 4 to 32,768, and passes one every cycle.
///
/// An item can leave two cycles after it came. No combinational path crosses the block.
#[derive(LogicBlock)]
pub struct Fifo<T: Synth, const DEPTH: usize = 32> {
    pub clock: Signal<In, Clock>,
    pub sink: Sink<T>,
    pub source: Source<T>,
    /// The items that have come and not left.
    pub count: Signal<Out, Bits<16>>,
    ram: Ram<T>,
    depth: Constant<Bits<16>>,
    /// Keeps the counts no wider than they need to be.
    count_mask: Constant<Bits<16>>,
    /// The depth is no power of two, so the addresses do not wrap by themselves after `last_row`.
    uneven: Constant<Bit>,
    last_row: Constant<Bits<16>>,
    write_address: Reg<Bits<16>>,
    read_address: Reg<Bits<16>>,
    level: Reg<Bits<16>>,
    /// Whether the RAM's output holds the oldest item.
    showing: Reg<Bit>,
    push: Signal<Local, Bit>,
    pop: Signal<Local, Bit>,
    unread: Signal<Local, Bit>,
    load: Signal<Local, Bit>,
}

impl<T: Synth, const DEPTH: usize> Fifo<T, DEPTH> {
    /// A queue whose depth is known only when the card is built. `DEPTH` is then ignored.
    pub fn new(depth: usize) -> Self {
        assert!(
            (4..=1 << 15).contains(&depth),
            "a FIFO holds 4 to 32768 items, not {depth}"
        );
        Self {
            clock: Signal::default(),
            sink: Sink::default(),
            source: Source::default(),
            count: Signal::default(),
            ram: Ram::new(depth),
            depth: Constant::new(depth.to_bits()),
            count_mask: Constant::new((2 * depth.next_power_of_two() - 1).to_bits()),
            uneven: Constant::new(!depth.is_power_of_two()),
            last_row: Constant::new((depth - 1).to_bits()),
            write_address: Reg::default(),
            read_address: Reg::default(),
            level: Reg::default(),
            showing: Reg::default(),
            push: Signal::default(),
            pop: Signal::default(),
            unread: Signal::default(),
            load: Signal::default(),
        }
    }
}

impl<T: Synth, const DEPTH: usize> Default for Fifo<T, DEPTH> {
    fn default() -> Self {
        Self::new(DEPTH)
    }
}

impl<T: Synth, const DEPTH: usize> Logic for Fifo<T, DEPTH> {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, ram);
        dff_setup!(self, clock, write_address, read_address, level, showing);
        self.count.next = self.level.q.val();
        self.sink.ready.next = (self.level.q.val() & self.depth.val()) != self.depth.val();
        self.source.valid.next = self.showing.q.val();
        self.source.data.next = self.ram.read_data.val();

        self.push.next = self.sink.valid.val() && self.sink.ready.val();
        self.pop.next = self.showing.q.val() && self.source.ready.val();
        self.unread.next = self.level.q.val() != bit_cast::<16, 1>(self.showing.q.val().into());
        self.load.next = self.unread.val() && (!self.showing.q.val() || self.source.ready.val());

        self.ram.write.next = self.push.val();
        self.ram.write_address.next = self.write_address.q.val();
        self.ram.write_data.next = self.sink.data.val();
        self.ram.read.next = self.load.val();
        self.ram.read_address.next = self.read_address.q.val();

        if self.push.val() {
            self.write_address.d.next = (self.write_address.q.val() + 1) & self.count_mask.val();
            if self.uneven.val() && self.write_address.q.val() == self.last_row.val() {
                self.write_address.d.next = 0.into();
            }
        }
        if self.load.val() {
            self.read_address.d.next = (self.read_address.q.val() + 1) & self.count_mask.val();
            if self.uneven.val() && self.read_address.q.val() == self.last_row.val() {
                self.read_address.d.next = 0.into();
            }
            self.showing.d.next = true;
        } else if self.pop.val() {
            self.showing.d.next = false;
        }
        if self.push.val() && !self.pop.val() {
            self.level.d.next = (self.level.q.val() + 1) & self.count_mask.val();
        } else if self.pop.val() && !self.push.val() {
            self.level.d.next = (self.level.q.val() - 1) & self.count_mask.val();
        }
    }
}

//! Which VI contexts have never been written.

use crate::prelude::*;

/// Keeps a bit for each VI, which only the card's reset clears.
///
/// A VI may still be in a line or a queue of timers when its slot passes to another function. So the
/// stages must know whether their context means anything, which no function's count of used slots
/// can say. After reset it clears 32 bits a cycle, and is then `ready`.
#[derive(LogicBlock)]
pub(super) struct Freshness {
    pub clock: Signal<In, Clock>,
    pub ready: Signal<Out, Bit>,
    /// Holds still from `look` until after `mark`.
    pub vi: Signal<In, Bits<16>>,
    pub look: Signal<In, Bit>,
    /// From the cycle after `look`.
    pub fresh: Signal<Out, Bit>,
    /// The VI is fresh no longer.
    pub mark: Signal<In, Bit>,
    last_row: Constant<Bits<11>>,
    written: Ram<Bits<32>>,
    cursor: Reg<Bits<11>>,
    cleared: Reg<Bit>,
    place: Signal<Local, Bits<5>>,
}

impl Freshness {
    pub(super) fn new(vis: usize) -> Self {
        let rows = vis.div_ceil(32).max(2);
        Self {
            clock: Signal::default(),
            ready: Signal::default(),
            vi: Signal::default(),
            look: Signal::default(),
            fresh: Signal::default(),
            mark: Signal::default(),
            last_row: Constant::new((rows - 1).to_bits()),
            written: Ram::new(rows),
            cursor: Reg::default(),
            cleared: Reg::default(),
            place: Signal::default(),
        }
    }
}

impl Default for Freshness {
    fn default() -> Self {
        Self::new(0)
    }
}

impl Logic for Freshness {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, written);
        dff_setup!(self, clock, cursor, cleared);
        self.ready.next = self.cleared.q.val();
        self.place.next = self.vi.val().get_bits::<5>(0);
        self.written.read.next = self.look.val();
        self.written.read_address.next = self.vi.val() >> 5;
        self.fresh.next = !self
            .written
            .read_data
            .val()
            .get_bit(self.place.val().index());

        self.written.write.next = self.mark.val();
        self.written.write_address.next = self.vi.val() >> 5;
        self.written.write_data.next =
            self.written.read_data.val() | (bits::<32>(1) << self.place.val());
        if !self.cleared.q.val() {
            self.written.write.next = true;
            self.written.write_address.next = bit_cast::<16, _>(self.cursor.q.val());
            self.written.write_data.next = 0.into();
            self.cursor.d.next = self.cursor.q.val() + 1;
            self.cleared.d.next = self.cursor.q.val() == self.last_row.val();
        }
    }
}

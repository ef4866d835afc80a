//! RQ and CC, from 512 bits to 256.

use super::NarrowOut;
use crate::bundles::*;
use crate::prelude::*;

#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
struct Half {
    data: Bits<256>,
    keep: Bits<8>,
    last: Bit,
    user: Bits<8>,
}

/// Gives a beat's lower half, and then its upper half unless that is empty.
///
/// The beat waits on its stream meanwhile. `narrow` comes from registers, and `narrow.tready` goes
/// no further than this block.
#[derive(LogicBlock, Default)]
pub(super) struct Halver<const WIDE_USER: usize, const NARROW_USER: usize> {
    pub clock: Signal<In, Clock>,
    pub wide: AxisIn<16, WIDE_USER>,
    /// The low bits of `narrow.tuser` for the beat on offer. The rest are zero.
    pub user: Signal<In, Bits<8>>,
    pub narrow: NarrowOut<NARROW_USER>,
    pub idle: Signal<Out, Bit>,
    halves: Slice<Half>,
    /// The lower half of the beat on offer has gone.
    upper: Reg<Bit>,
    finishes_beat: Signal<Local, Bit>,
}

impl<const WIDE_USER: usize, const NARROW_USER: usize> Logic for Halver<WIDE_USER, NARROW_USER> {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, halves);
        dff_setup!(self, clock, upper);
        self.finishes_beat.next = self.upper.q.val() || !self.wide.tkeep.val().get_bit(8);
        self.wide.tready.next = self.halves.sink.ready.val() && self.finishes_beat.val();
        if self.wide.tvalid.val() && self.halves.sink.ready.val() {
            self.upper.d.next = !self.finishes_beat.val();
        }

        self.halves.sink.valid.next = self.wide.tvalid.val();
        if self.upper.q.val() {
            self.halves.sink.data.next.data = self.wide.tdata.val().get_bits::<256>(256);
            self.halves.sink.data.next.keep = self.wide.tkeep.val().get_bits::<8>(8);
        } else {
            self.halves.sink.data.next.data = self.wide.tdata.val().get_bits::<256>(0);
            self.halves.sink.data.next.keep = self.wide.tkeep.val().get_bits::<8>(0);
        }
        self.halves.sink.data.next.last = self.wide.tlast.val() && self.finishes_beat.val();
        self.halves.sink.data.next.user = self.user.val();

        self.halves.source.ready.next = self.narrow.tready.val();
        self.narrow.tvalid.next = self.halves.source.valid.val();
        self.narrow.tdata.next = self.halves.source.data.val().data;
        self.narrow.tkeep.next = self.halves.source.data.val().keep;
        self.narrow.tlast.next = self.halves.source.data.val().last;
        self.narrow.tuser.next = bit_cast::<NARROW_USER, 8>(self.halves.source.data.val().user);
        self.idle.next = !self.halves.source.valid.val();
    }
}

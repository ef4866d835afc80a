//! CQ, from 256 bits to 512.

use super::NarrowIn;
use super::joiner::Joiner;
use crate::bundles::*;
use crate::prelude::*;

/// The low bits of `tuser` at 512 bits. Only straddling would use a field's room for a second TLP.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
struct CqUser {
    first_enables: Bits<8>,
    last_enables: Bits<8>,
    enables: Bits<64>,
    starts: Bits<2>,
    start_segments: Bits<4>,
    ends: Bits<2>,
    end_dwords: Bits<8>,
    discontinued: Bit,
}

#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
struct Framing {
    first_enables: Bits<4>,
    last_enables: Bits<4>,
    first: Bit,
    last: Bit,
    keep: Bits<16>,
}

/// Starts each of the host's requests in a wide beat of its own.
#[derive(LogicBlock, Default)]
pub(super) struct RequestWidener {
    pub clock: Signal<In, Clock>,
    pub narrow: NarrowIn<88>,
    pub wide: AxisOut<16, 183>,
    pub idle: Signal<Out, Bit>,
    joiner: Joiner,
    framing: DataReg<Framing>,
    user: Signal<Local, CqUser>,
}

impl Logic for RequestWidener {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, joiner);
        dff_setup!(self, clock, framing);
        self.idle.next = self.joiner.idle.val();
        self.joiner.halves.valid.next = self.narrow.tvalid.val();
        self.joiner.halves.data.next.data = self.narrow.tdata.val();
        self.joiner.halves.data.next.enables = self.narrow.tuser.val().get_bits::<32>(8);
        self.joiner.halves.data.next.discontinued = self.narrow.tuser.val().get_bit(41);
        self.joiner.halves.data.next.closes = self.narrow.tlast.val();
        self.narrow.tready.next = self.joiner.halves.ready.val();

        if self.joiner.takes_lower.val() {
            self.framing.d.next.first_enables = self.narrow.tuser.val().get_bits::<4>(0);
            self.framing.d.next.last_enables = self.narrow.tuser.val().get_bits::<4>(4);
            self.framing.d.next.first = self.narrow.tuser.val().get_bit(40);
            self.framing.d.next.last = self.narrow.tlast.val();
            self.framing.d.next.keep = bit_cast::<16, _>(self.narrow.tkeep.val());
        } else if self.joiner.takes_upper.val() {
            self.framing.d.next.last = self.narrow.tlast.val();
            self.framing.d.next.keep = (bit_cast::<16, _>(self.narrow.tkeep.val()) << 8) | 0xFF;
        }

        self.user.next = ZERO.val();
        self.user.next.first_enables = bit_cast::<8, _>(self.framing.q.val().first_enables);
        self.user.next.last_enables = bit_cast::<8, _>(self.framing.q.val().last_enables);
        self.user.next.enables = self.joiner.enables.val();
        self.user.next.starts = bit_cast::<2, 1>(self.framing.q.val().first.into());
        self.user.next.ends = bit_cast::<2, 1>(self.framing.q.val().last.into());
        self.user.next.discontinued = self.joiner.discontinued.val();
        for i in 0..16 {
            if self.framing.q.val().keep.get_bit(i) {
                self.user.next.end_dwords = i.to_bits();
            }
        }

        self.wide.tvalid.next = self.joiner.valid.val();
        self.wide.tdata.next = self.joiner.data.val();
        self.wide.tkeep.next = self.framing.q.val().keep;
        self.wide.tlast.next = self.framing.q.val().last;
        self.wide.tuser.next = bit_cast::<183, 97>(self.user.val().into());
        self.joiner.ready.next = self.wide.tready.val();
    }
}

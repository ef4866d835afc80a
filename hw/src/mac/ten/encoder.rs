//! Drives the XGMII.

use super::words::{FrameSum, Lanes, Word};
use super::xgmii;
use crate::net::crc::Rewind;
use crate::prelude::*;

/// Puts a preamble before each frame, and its FCS and a terminate after it. A word leaves three
/// cycles after it came. A bad frame has error characters in place of its FCS.
///
/// Between frames it sends idles, or remote faults while `deaf`. The outputs come from registers,
/// and show idles from the second cycle of a reset.
#[derive(LogicBlock, Default)]
pub struct Encoder {
    pub clock: Signal<In, Clock>,
    pub word: Signal<In, Word>,
    /// With a first word: its frame starts in lane 4.
    pub late: Signal<In, Bit>,
    pub deaf: Signal<In, Bit>,
    pub lanes: Signal<Out, Lanes>,
    pub idle: Signal<Out, Bit>,
    crc: FrameSum,
    /// Winds the sum back over the zeros that fill a last word.
    rewind: XorMatrix<Rewind<0, 1>, 256, 32>,
    /// The words whose sums are in `crc` and `rewind`.
    summed: Reg<Word>,
    wound: Reg<Word>,
    /// What did not fit in a frame's last word.
    tail: DataReg<Lanes>,
    has_tail: Reg<Bit>,
    /// Everything leaves a column late, by way of the two below.
    shifted: Reg<Bit>,
    upper_data: DataReg<Bits<32>>,
    upper_control: DataReg<Bits<4>>,
    /// Whether each of the last two cycles had part of a frame.
    was_busy: Reg<Bits<2>>,
    was_deaf: Reg<Bits<2>>,
    result: DataReg<Lanes>,
    zero_bytes: Signal<Local, Bits<3>>,
    fcs: Signal<Local, Bits<32>>,
    /// A last word and its tail.
    ending_data: Signal<Local, Bits<128>>,
    ending_control: Signal<Local, Bits<16>>,
    /// What would leave if every frame started in lane 0.
    plain: Signal<Local, Lanes>,
    busy: Signal<Local, Bit>,
}

impl Logic for Encoder {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, crc, rewind);
        dff_setup!(self, clock, summed, wound, tail, has_tail, shifted);
        dff_setup!(
            self,
            clock,
            upper_data,
            upper_control,
            was_busy,
            was_deaf,
            result
        );
        self.lanes.next = self.result.q.val();

        self.crc.word.next = self.word.val();
        self.summed.d.next = self.word.val();
        if self.word.val().valid && self.word.val().first {
            self.shifted.d.next = self.late.val();
        }

        self.zero_bytes.next = bits::<3>(0) - self.summed.q.val().bytes.get_bits::<3>(0);
        self.rewind.enable.next = self.summed.q.val().valid && self.summed.q.val().last;
        self.rewind.d.next = bit_cast::<256, _>(self.crc.sum.val())
            << (bit_cast::<8, _>(self.zero_bytes.val()) << 5);
        self.wound.d.next = self.summed.q.val();

        self.fcs.next = !self.rewind.q.val();
        self.ending_control.next = bits::<16>(0xFFF0) << self.wound.q.val().bytes;
        if self.wound.q.val().bad {
            self.fcs.next = xgmii::ERRORS.to_bits();
            self.ending_control.next = bits::<16>(0xFFFF) << self.wound.q.val().bytes;
        }
        self.ending_data.next = xgmii::IDLES.to_bits();
        self.ending_data.next = (self.ending_data.val() << 64) | xgmii::IDLES.to_bits();
        self.ending_data.next = (self.ending_data.val() << 8) | xgmii::TERMINATE.to_bits();
        self.ending_data.next = (self.ending_data.val() << 32) | bit_cast::<128, _>(self.fcs.val());
        self.ending_data.next = (self.ending_data.val()
            << (bit_cast::<7, _>(self.wound.q.val().bytes) << 3))
            | bit_cast::<128, _>(self.wound.q.val().data);
        self.tail.d.next.data = self.ending_data.val().get_bits::<64>(64);
        self.tail.d.next.control = self.ending_control.val().get_bits::<8>(8);
        self.has_tail.d.next = self.wound.q.val().valid && self.wound.q.val().last;

        self.busy.next =
            self.summed.q.val().valid || self.wound.q.val().valid || self.has_tail.q.val();
        if self.wound.q.val().valid && self.wound.q.val().last {
            self.plain.next.data = self.ending_data.val().get_bits::<64>(0);
            self.plain.next.control = self.ending_control.val().get_bits::<8>(0);
        } else if self.wound.q.val().valid {
            self.plain.next.data = self.wound.q.val().data;
            self.plain.next.control = 0.into();
        } else if self.summed.q.val().valid {
            self.plain.next.data = xgmii::PREAMBLE.to_bits();
            self.plain.next.control = 1.into();
        } else if self.has_tail.q.val() {
            self.plain.next = self.tail.q.val();
        } else {
            self.plain.next.data = xgmii::IDLES.to_bits();
            self.plain.next.control = 0xFF.into();
        }

        self.upper_data.d.next = self.plain.val().data.get_bits::<32>(32);
        self.upper_control.d.next = self.plain.val().control.get_bits::<4>(4);
        self.was_busy.d.next = (self.was_busy.q.val() << 1) + self.busy.val();
        self.was_deaf.d.next = (self.was_deaf.q.val() << 1) + self.deaf.val();
        self.result.d.next = self.plain.val();
        if self.was_deaf.q.val().get_bit(0) && !self.busy.val() && !self.was_busy.q.val().get_bit(0)
        {
            self.result.d.next.data = xgmii::REMOTE_FAULTS.to_bits();
            self.result.d.next.control = 0x11.into();
        } else if self.shifted.q.val() {
            self.result.d.next.data =
                (self.plain.val().data << 32) | bit_cast::<64, _>(self.upper_data.q.val());
            self.result.d.next.control =
                (self.plain.val().control << 4) | bit_cast::<8, _>(self.upper_control.q.val());
        }

        self.idle.next = !self.busy.val()
            && !self.was_busy.q.val().any()
            && self.was_deaf.q.val().get_bit(0) == self.deaf.val()
            && self.was_deaf.q.val().get_bit(1) == self.deaf.val();
    }
}

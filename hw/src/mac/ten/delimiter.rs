//! Finds frames on the XGMII.

use super::words::{Lanes, Word};
use super::xgmii;
use crate::prelude::*;

/// Gives the words between a preamble in lane 0 and the next control character, a cycle later.
///
/// A last word has zeros beyond its bytes, and may have no bytes. It is bad if that character is
/// not a terminate, or if the frame is too short. A frame that grows too long ends there, as bad. A
/// preamble that has a control character or lacks its delimiter starts nothing.
#[derive(LogicBlock, Default)]
pub struct Delimiter {
    pub clock: Signal<In, Clock>,
    pub lanes: Signal<In, Lanes>,
    pub word: Signal<Out, Word>,
    pub idle: Signal<Out, Bit>,
    result: Reg<Word>,
    in_frame: Reg<Bit>,
    /// The words that the frame has had.
    position: DataReg<Bits<11>>,
    bytes: Signal<Local, Bits<4>>,
    beyond: Signal<Local, Bits<64>>,
    terminated: Signal<Local, Bit>,
    too_long: Signal<Local, Bit>,
    ends: Signal<Local, Bit>,
}

impl Logic for Delimiter {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, result, in_frame, position);
        self.word.next = self.result.q.val();
        self.idle.next = !self.in_frame.q.val() && !self.result.q.val().valid;

        self.bytes.next = 8.into();
        self.beyond.next = ZERO.val();
        self.terminated.next = false;
        for lane in 0..8 {
            if self.lanes.val().control.get_bit(lane) && self.bytes.val().get_bit(3) {
                self.bytes.next = lane.to_bits();
                self.beyond.next =
                    bits::<64>(0xFFFF_FFFF_FFFF_FFFF_u64) << (lane * 8).to_bits::<6>();
                self.terminated.next =
                    self.lanes.val().data.get_bits::<8>(lane * 8) == xgmii::TERMINATE.to_bits();
            }
        }
        self.too_long.next = self.position.q.val() == xgmii::MAX_WORDS.to_bits()
            && !self.lanes.val().control.get_bit(0);
        self.ends.next = self.lanes.val().control.any() || self.too_long.val();

        self.result.d.next.valid = self.in_frame.q.val();
        if self.in_frame.q.val() {
            self.result.d.next.data = self.lanes.val().data & !self.beyond.val();
            self.result.d.next.bytes = self.bytes.val();
            self.result.d.next.first = !self.position.q.val().any();
            self.result.d.next.last = self.ends.val();
            self.result.d.next.bad = self.ends.val()
                && (!self.terminated.val()
                    || self.too_long.val()
                    || self.position.q.val() < xgmii::MIN_WORDS.to_bits());
            self.position.d.next = self.position.q.val() + 1;
            self.in_frame.d.next = !self.ends.val();
        }

        if self.lanes.val().control == 1
            && self.lanes.val().data.get_bits::<8>(0) == xgmii::START.to_bits()
            && self.lanes.val().data.get_bits::<8>(56) == xgmii::FRAME_DELIMITER.to_bits()
        {
            self.in_frame.d.next = true;
            self.position.d.next = 0.into();
        }
    }
}

//! Brings the start of every frame to lane 0.

use super::words::Lanes;
use super::xgmii;
use crate::prelude::*;

/// Passes the XGMII on a cycle later, and a column later still after a start in lane 4.
///
/// A change of lane repeats or drops the column before the start. A gap of 5 bytes is enough for
/// that column to hold only idles.
#[derive(LogicBlock, Default)]
pub struct Aligner {
    pub clock: Signal<In, Clock>,
    pub lanes: Signal<In, Lanes>,
    pub aligned: Signal<Out, Lanes>,
    pub idle: Signal<Out, Bit>,
    result: Reg<Lanes>,
    upper_data: DataReg<Bits<32>>,
    upper_control: DataReg<Bits<4>>,
    /// The last start was in lane 4.
    late: Reg<Bit>,
    /// Whether each of the last two cycles had a start.
    recent: Reg<Bits<2>>,
    starts_early: Signal<Local, Bit>,
    starts_late: Signal<Local, Bit>,
    starts: Signal<Local, Bit>,
}

impl Logic for Aligner {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, result, upper_data, upper_control, late, recent);
        self.aligned.next = self.result.q.val();

        self.starts_early.next = self.lanes.val().control.get_bit(0)
            && self.lanes.val().data.get_bits::<8>(0) == xgmii::START.to_bits();
        self.starts_late.next = self.lanes.val().control.get_bit(4)
            && self.lanes.val().data.get_bits::<8>(32) == xgmii::START.to_bits();
        self.starts.next = self.starts_early.val() || self.starts_late.val();
        if self.starts.val() {
            self.late.d.next = self.starts_late.val();
        }
        self.recent.d.next = (self.recent.q.val() << 1) + self.starts.val();
        self.idle.next = !self.starts.val() && !self.recent.q.val().any();

        self.upper_data.d.next = self.lanes.val().data.get_bits::<32>(32);
        self.upper_control.d.next = self.lanes.val().control.get_bits::<4>(4);
        self.result.d.next = self.lanes.val();
        if self.late.q.val() && !self.starts_early.val() {
            self.result.d.next.data =
                (self.lanes.val().data << 32) | bit_cast::<64, _>(self.upper_data.q.val());
            self.result.d.next.control =
                (self.lanes.val().control << 4) | bit_cast::<8, _>(self.upper_control.q.val());
        }
    }
}

//! The MAC's receive side.

use super::aligner::Aligner;
use super::checker::Checker;
use super::delimiter::Delimiter;
use super::faults::Faults;
use super::widener::Widener;
use super::words::Lanes;
use super::{Status, xgmii};
use crate::net::layout::Beat;
use crate::prelude::*;

/// Turns the XGMII into frames without their FCS. It cannot be stalled.
///
/// Frames may start in lane 0 or 4, with gaps down to 5 bytes. Every frame that shows has a last
/// beat, within six cycles of its end. That is marked bad for a wrong FCS, for fewer than 64 or
/// more than 9,600 bytes, or for any control character but a terminate.
#[derive(LogicBlock, Default)]
pub struct Receiver {
    pub clock: Signal<In, Clock>,
    pub xgmii_rxd: Signal<In, Bits<64>>,
    pub xgmii_rxc: Signal<In, Bits<8>>,
    /// The PCS has a usable signal. Without one, the XGMII is taken to show local faults.
    pub signal_ok: Signal<In, Bit>,
    pub beat: Signal<Out, Beat>,
    pub valid: Signal<Out, Bit>,
    pub status: Signal<Out, Status>,
    /// No frame or change of `status` is under way, by the inputs up to the last cycle.
    pub idle: Signal<Out, Bit>,
    lanes: Reg<Lanes>,
    aligner: Aligner,
    delimiter: Delimiter,
    fcs: Checker,
    widener: Widener,
    faults: Faults,
}

impl Logic for Receiver {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, aligner, delimiter, fcs, widener, faults);
        dff_setup!(self, clock, lanes);
        self.lanes.d.next.data = self.xgmii_rxd.val();
        self.lanes.d.next.control = self.xgmii_rxc.val();
        if !self.signal_ok.val() {
            self.lanes.d.next.data = xgmii::LOCAL_FAULTS.to_bits();
            self.lanes.d.next.control = 0x11.into();
        }

        self.aligner.lanes.next = self.lanes.q.val();
        self.delimiter.lanes.next = self.aligner.aligned.val();
        self.fcs.word.next = self.delimiter.word.val();
        self.widener.word.next = self.fcs.checked.val();
        self.beat.next = self.widener.beat.val();
        self.valid.next = self.widener.valid.val();

        self.faults.lanes.next = self.lanes.q.val();
        self.status.next.receiving = self.faults.receiving.val();
        self.status.next.remote_fault = self.faults.remote_fault.val();

        self.idle.next = self.aligner.idle.val()
            && self.delimiter.idle.val()
            && self.fcs.idle.val()
            && !self.widener.valid.val()
            && self.faults.idle.val();
    }
}

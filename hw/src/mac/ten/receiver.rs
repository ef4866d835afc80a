//! The MAC's receive side.

use super::aligner::Aligner;
use super::checker::Checker;
use super::delimiter::Delimiter;
use super::faults::Faults;
use super::pause::{ControlFilter, PauseTimer};
use super::widener::Widener;
use super::words::Lanes;
use super::{Status, xgmii};
use crate::net::layout::Beat;
use crate::prelude::*;

/// Turns the XGMII into frames without their FCS. It cannot be stalled.
///
/// Frames may start in lane 0 or 4, with gaps down to 5 bytes. Every frame that shows has a last
/// beat, within six cycles of its end. That is marked bad for a wrong FCS, for fewer than 64 or
/// more than 9,600 bytes, or for any control character but a terminate. MAC control frames do not
/// show; a pause frame to 01-80-C2-00-00-01 raises `status.paused`.
#[derive(LogicBlock, Default)]
pub struct Receiver {
    pub clock: Signal<In, Clock>,
    pub xgmii_rxd: Signal<In, Bits<64>>,
    pub xgmii_rxc: Signal<In, Bits<8>>,
    /// The PCS has a usable signal. Without one, the XGMII is taken to show local faults.
    pub signal_ok: Signal<In, Bit>,
    /// The transmitter's `sending`.
    pub sending: Signal<In, Bit>,
    pub beat: Signal<Out, Beat>,
    pub valid: Signal<Out, Bit>,
    pub status: Signal<Out, Status>,
    /// No frame, pause or change of `status` is under way, by the inputs up to the last cycle.
    pub idle: Signal<Out, Bit>,
    lanes: Reg<Lanes>,
    aligner: Aligner,
    delimiter: Delimiter,
    fcs: Checker,
    filter: ControlFilter,
    widener: Widener,
    timer: PauseTimer,
    faults: Faults,
}

impl Logic for Receiver {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(
            self, clock, aligner, delimiter, fcs, filter, widener, timer, faults
        );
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
        self.filter.word.next = self.fcs.checked.val();
        self.widener.word.next = self.filter.passed.val();
        self.beat.next = self.widener.beat.val();
        self.valid.next = self.widener.valid.val();

        self.faults.lanes.next = self.lanes.q.val();
        self.timer.pause.next = self.filter.pause.val();
        self.timer.quanta.next = self.filter.quanta.val();
        self.timer.sending.next = self.sending.val();
        self.timer.link_up.next = self.faults.receiving.val() && !self.faults.remote_fault.val();
        self.status.next.receiving = self.faults.receiving.val();
        self.status.next.remote_fault = self.faults.remote_fault.val();
        self.status.next.paused = self.timer.paused.val();

        self.idle.next = self.aligner.idle.val()
            && self.delimiter.idle.val()
            && self.fcs.idle.val()
            && !self.widener.valid.val()
            && self.timer.idle.val()
            && self.faults.idle.val();
    }
}

//! Adapts frames and the link to AMD's 100G MAC, the CMAC.

use super::crossing::Line;
use crate::bundles::*;
use crate::net::layout::Beat;
use crate::prelude::*;

/// Pads frames to 60 bytes with zeros, as a shorter one can lock the CMAC up.
///
/// It passes a beat every cycle, a cycle after it came, and adds no gap.
#[derive(LogicBlock, Default)]
struct Padder {
    pub clock: Signal<In, Clock>,
    pub sink: Sink<Beat>,
    pub tx: AxisOut<64, 1>,
    pub holding: Signal<Out, Bit>,
    mask: ByteMask,
    slice: Slice<Beat>,
    mid_frame: Reg<Bit>,
    runt: Signal<Local, Bit>,
}

impl Logic for Padder {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, slice);
        dff_setup!(self, clock, mid_frame);
        self.runt.next = !self.mid_frame.q.val() && !self.sink.data.val().keep.get_bit(59);
        self.mask.enable.next = self.sink.valid.val() && self.runt.val();
        self.mask.data.next = self.sink.data.val().data;
        self.mask.keep.next = self.sink.data.val().keep;
        self.slice.sink.data.next = self.sink.data.val();
        self.slice.sink.data.next.data = self.mask.masked.val();
        if self.runt.val() {
            self.slice.sink.data.next.keep = 0x0FFF_FFFF_FFFF_FFFF_u64.into();
        }
        self.slice.sink.valid.next = self.sink.valid.val();
        self.sink.ready.next = self.slice.sink.ready.val();
        if self.sink.valid.val() && self.slice.sink.ready.val() {
            self.mid_frame.d.next = !self.sink.data.val().last;
        }

        self.tx.tdata.next = self.slice.source.data.val().data;
        self.tx.tkeep.next = self.slice.source.data.val().keep;
        self.tx.tlast.next = self.slice.source.data.val().last;
        self.tx.tuser.next = self.slice.source.data.val().bad.into();
        self.tx.tvalid.next = self.slice.source.valid.val();
        self.holding.next = self.slice.source.valid.val();
        self.slice.source.ready.next = self.tx.tready.val();
    }
}

/// Joins a [`Crossing`](super::Crossing) to the CMAC, and brings the link up.
///
/// Until the receiver is aligned, the transmitter is disabled and signals a remote fault. A change
/// of `fec` goes to both halves, and `mac_reset` is then high for 256 cycles.
#[derive(LogicBlock, Default)]
pub struct CmacAdapter {
    pub clock: Signal<In, Clock>,
    pub fec: Signal<In, Bit>,
    pub mac_reset: Signal<Out, Bit>,
    pub busy: Signal<Out, Bit>,

    pub tx_clock: Signal<In, Clock>,
    pub sink: Sink<Beat>,
    pub can_send: Signal<Out, Bit>,
    pub sending: Signal<Out, Bit>,
    pub tx: AxisOut<64, 1>,
    pub ctl: CmacControl,

    pub rx_clock: Signal<In, Clock>,
    pub rx: MacIn,
    pub stat: CmacStatus,
    pub beat: Signal<Out, Beat>,
    pub valid: Signal<Out, Bit>,
    pub line: Signal<Out, Line>,

    padder: Padder,
    heard: Reg<Line>,
    aligned: Synchroniser<Bit>,
    enabled: Reg<Bit>,
    tx_fec: Synchroniser<Bit>,
    rx_fec: Synchroniser<Bit>,
    /// Since `fec` changed, and then since `mac_reset` rose.
    cycles: Reg<Bits<8>>,
    resetting: Reg<Bit>,
    /// What the CMAC had at its last reset. The card's own reset does not change that.
    applied_fec: PowerOnReg<Bit>,
    changed: Signal<Local, Bit>,
}

impl Logic for CmacAdapter {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, cycles, resetting, applied_fec);
        self.padder.clock.next = self.tx_clock.val();
        self.enabled.clock.next = self.tx_clock.val();
        self.heard.clock.next = self.rx_clock.val();

        self.beat.next.data = self.rx.tdata.val();
        self.beat.next.keep = self.rx.tkeep.val();
        self.beat.next.last = self.rx.tlast.val();
        self.beat.next.bad = self.rx.tuser.val();
        self.valid.next = self.rx.tvalid.val();
        self.heard.d.next.signal = self.stat.rx_aligned.val();
        self.heard.d.next.remote_fault = self.stat.rx_remote_fault.val();
        self.line.next = self.heard.q.val();
        self.ctl.rx_enable.next = true;

        self.aligned.from_clock.next = self.rx_clock.val();
        self.aligned.to_clock.next = self.tx_clock.val();
        self.aligned.sent.next = self.heard.q.val().signal;
        self.enabled.d.next = self.aligned.seen.val();
        self.ctl.tx_enable.next = self.enabled.q.val();
        self.ctl.tx_send_rfi.next = !self.enabled.q.val();
        self.can_send.next = self.enabled.q.val();

        Sink::<Beat>::link(&mut self.sink, &mut self.padder.sink);
        AxisOut::<64, 1>::link(&mut self.tx, &mut self.padder.tx);
        // A disabled transmitter may leave a beat waiting for as long as the link is down.
        self.sending.next = self.padder.holding.val() && self.enabled.q.val();

        self.tx_fec.from_clock.next = self.clock.val();
        self.tx_fec.to_clock.next = self.tx_clock.val();
        self.tx_fec.sent.next = self.fec.val();
        self.ctl.tx_rsfec_enable.next = self.tx_fec.seen.val();
        self.rx_fec.from_clock.next = self.clock.val();
        self.rx_fec.to_clock.next = self.rx_clock.val();
        self.rx_fec.sent.next = self.fec.val();
        self.ctl.rx_rsfec_enable.next = self.rx_fec.seen.val();

        // The reset may stop the CMAC's clocks, so the new value first has 32 cycles to get there.
        self.changed.next = self.fec.val() != self.applied_fec.q.val();
        self.cycles.d.next = 0.into();
        if self.resetting.q.val() && self.cycles.q.val().all() {
            self.resetting.d.next = false;
        } else if self.resetting.q.val() {
            self.cycles.d.next = self.cycles.q.val() + 1;
        } else if self.changed.val() && self.cycles.q.val().get_bit(5) {
            self.resetting.d.next = true;
            self.applied_fec.d.next = self.fec.val();
        } else if self.changed.val() {
            self.cycles.d.next = self.cycles.q.val() + 1;
        }
        self.mac_reset.next = self.resetting.q.val();
        self.busy.next = self.changed.val() || self.resetting.q.val();
    }
}

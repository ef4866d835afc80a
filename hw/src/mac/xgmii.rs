//! Joins the two halves of the 10G MAC.

use super::crossing::Line;
use super::ten::{Receiver, Transmitter};
use crate::bundles::*;
use crate::net::layout::Beat;
use crate::prelude::*;

/// Joins a [`Crossing`](super::Crossing) to a 10GBASE-R PCS. The two clocks may be unrelated.
#[derive(LogicBlock, Default)]
pub struct XgmiiAdapter {
    pub xgmii: Xgmii,

    pub tx_clock: Signal<In, Clock>,
    pub sink: Sink<Beat>,
    pub sending: Signal<Out, Bit>,

    pub rx_clock: Signal<In, Clock>,
    pub stat: PcsStatus,
    pub beat: Signal<Out, Beat>,
    pub valid: Signal<Out, Bit>,
    pub line: Signal<Out, Line>,
    pub receiving: Signal<Out, Bit>,

    transmitter: Transmitter,
    receiver: Receiver,
    locked: Reg<Bit>,
    hearing: Synchroniser<Bit>,
    remote_fault: Synchroniser<Bit>,
}

impl Logic for XgmiiAdapter {
    #[hdl_gen]
    fn update(&mut self) {
        self.transmitter.clock.next = self.tx_clock.val();
        Sink::<Beat>::link(&mut self.sink, &mut self.transmitter.sink);
        self.xgmii.txd.next = self.transmitter.xgmii_txd.val();
        self.xgmii.txc.next = self.transmitter.xgmii_txc.val();
        self.sending.next = !self.transmitter.idle.val();

        self.receiver.clock.next = self.rx_clock.val();
        self.locked.clock.next = self.rx_clock.val();
        self.locked.d.next = self.stat.rx_block_lock.val() && !self.stat.rx_hi_ber.val();
        self.receiver.signal_ok.next = self.locked.q.val();
        self.receiver.xgmii_rxd.next = self.xgmii.rxd.val();
        self.receiver.xgmii_rxc.next = self.xgmii.rxc.val();
        self.beat.next = self.receiver.beat.val();
        self.valid.next = self.receiver.valid.val();
        self.line.next.signal = self.receiver.status.val().receiving;
        self.line.next.remote_fault = self.receiver.status.val().remote_fault;
        self.receiving.next = !self.receiver.idle.val();

        self.hearing.from_clock.next = self.rx_clock.val();
        self.hearing.to_clock.next = self.tx_clock.val();
        self.hearing.sent.next = self.receiver.status.val().receiving;
        self.transmitter.status.next.receiving = self.hearing.seen.val();

        self.remote_fault.from_clock.next = self.rx_clock.val();
        self.remote_fault.to_clock.next = self.tx_clock.val();
        self.remote_fault.sent.next = self.receiver.status.val().remote_fault;
        self.transmitter.status.next.remote_fault = self.remote_fault.seen.val();
    }
}

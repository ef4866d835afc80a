//! Keeps frames whole across a reset of the core.

use crate::bundles::*;
use crate::prelude::*;

/// Passes frames both ways in the cycle in which they come, but for those that `restart` cuts.
///
/// A frame that the MAC has begun to take is ended by a beat that marks it as bad, which is offered
/// for as long as the MAC needs. The rest of a frame that was arriving is kept from the core.
#[derive(LogicBlock, Default)]
pub struct FrameGuard {
    pub clock: Signal<In, Clock>,
    /// The core is reset in this cycle.
    pub restart: Signal<In, Bit>,
    pub core_tx: AxisIn<64, 1>,
    pub tx: AxisOut<64, 1>,
    pub rx_valid: Signal<In, Bit>,
    pub rx_last: Signal<In, Bit>,
    pub core_rx_valid: Signal<Out, Bit>,
    /// Some of a frame has passed, but not its last beat.
    sending: Reg<Bit>,
    receiving: Reg<Bit>,
    aborting: Reg<Bit>,
    dropping: Reg<Bit>,
    still_sending: Signal<Local, Bit>,
    still_receiving: Signal<Local, Bit>,
}

impl Logic for FrameGuard {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, sending, receiving, aborting, dropping);
        self.core_tx.tready.next = self.tx.tready.val() && !self.aborting.q.val();
        self.tx.tvalid.next = self.core_tx.tvalid.val() || self.aborting.q.val();
        self.tx.tdata.next = self.core_tx.tdata.val();
        self.tx.tkeep.next = self.core_tx.tkeep.val();
        self.tx.tlast.next = self.core_tx.tlast.val() || self.aborting.q.val();
        self.tx.tuser.next = self.core_tx.tuser.val();
        if self.aborting.q.val() {
            self.tx.tkeep.next = 0xFFFF_FFFF_FFFF_FFFF_u64.into();
            self.tx.tuser.next = 1.into();
        }
        self.still_sending.next = self.sending.q.val();
        if self.tx.tvalid.val() && self.tx.tready.val() {
            self.still_sending.next = !self.tx.tlast.val();
        }
        self.sending.d.next = self.still_sending.val();
        self.aborting.d.next =
            self.still_sending.val() && (self.aborting.q.val() || self.restart.val());

        self.core_rx_valid.next = self.rx_valid.val() && !self.dropping.q.val();
        self.still_receiving.next = self.receiving.q.val();
        if self.rx_valid.val() {
            self.still_receiving.next = !self.rx_last.val();
        }
        self.receiving.d.next = self.still_receiving.val();
        self.dropping.d.next =
            self.still_receiving.val() && (self.dropping.q.val() || self.restart.val());
    }
}

//! The MAC's transmit side.

use super::Status;
use super::encoder::Encoder;
use super::narrower::Narrower;
use super::pacer::Pacer;
use crate::net::layout::Beat;
use crate::prelude::*;

/// Sends frames on the XGMII, padded to 60 bytes and with their FCS, at exactly the line rate.
///
/// A preamble leaves four cycles after the first beat came, if the wire is free. Each further beat
/// must be on offer eight cycles after the last was taken, and have at least one byte. A frame for
/// which one is late, or that is marked bad, ends with error characters.
///
/// During a link fault, frames are taken and discarded, and the XGMII shows remote faults if the
/// fault is local, and idles if it is remote.
#[derive(LogicBlock, Default)]
pub struct Transmitter {
    pub clock: Signal<In, Clock>,
    pub sink: Sink<Beat>,
    /// The receiver's `status`.
    pub status: Signal<In, Status>,
    pub xgmii_txd: Signal<Out, Bits<64>>,
    pub xgmii_txc: Signal<Out, Bits<8>>,
    /// It holds no frame, and the XGMII shows what `status` calls for.
    pub idle: Signal<Out, Bit>,
    narrower: Narrower,
    pacer: Pacer,
    encoder: Encoder,
}

impl Logic for Transmitter {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, narrower, pacer, encoder);
        Sink::<Beat>::link(&mut self.sink, &mut self.narrower.sink);
        self.pacer.status.next = self.status.val();
        self.pacer.word.next = self.narrower.word.val();
        self.narrower.take.next = self.pacer.take.val();
        self.encoder.word.next = self.pacer.paced.val();
        self.encoder.late.next = self.pacer.late.val();
        self.encoder.deaf.next = !self.status.val().receiving;
        self.xgmii_txd.next = self.encoder.lanes.val().data;
        self.xgmii_txc.next = self.encoder.lanes.val().control;
        self.idle.next = self.pacer.idle.val() && self.encoder.idle.val();
    }
}

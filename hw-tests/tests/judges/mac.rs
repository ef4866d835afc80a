//! The two halves of the 10G MAC on one clock, with the ports that cocotbext-axi looks for.

use viaduct_hw::mac::ten::{Receiver, Transmitter};
use viaduct_hw::prelude::*;

#[derive(LogicBlock, Default)]
pub struct Mac {
    pub clock: Signal<In, Clock>,
    pub tx_tdata: Signal<In, Bits<512>>,
    pub tx_tkeep: Signal<In, Bits<64>>,
    pub tx_tlast: Signal<In, Bit>,
    pub tx_tuser: Signal<In, Bit>,
    pub tx_tvalid: Signal<In, Bit>,
    pub tx_tready: Signal<Out, Bit>,
    pub rx_tdata: Signal<Out, Bits<512>>,
    pub rx_tkeep: Signal<Out, Bits<64>>,
    pub rx_tlast: Signal<Out, Bit>,
    pub rx_tuser: Signal<Out, Bit>,
    pub rx_tvalid: Signal<Out, Bit>,
    pub xgmii_txd: Signal<Out, Bits<64>>,
    pub xgmii_txc: Signal<Out, Bits<8>>,
    pub xgmii_rxd: Signal<In, Bits<64>>,
    pub xgmii_rxc: Signal<In, Bits<8>>,
    pub signal_ok: Signal<In, Bit>,
    pub link_up: Signal<Out, Bit>,
    transmitter: Transmitter,
    receiver: Receiver,
}

impl Logic for Mac {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, transmitter, receiver);
        self.transmitter.sink.data.next.data = self.tx_tdata.val();
        self.transmitter.sink.data.next.keep = self.tx_tkeep.val();
        self.transmitter.sink.data.next.last = self.tx_tlast.val();
        self.transmitter.sink.data.next.bad = self.tx_tuser.val();
        self.transmitter.sink.valid.next = self.tx_tvalid.val();
        self.tx_tready.next = self.transmitter.sink.ready.val();
        self.xgmii_txd.next = self.transmitter.xgmii_txd.val();
        self.xgmii_txc.next = self.transmitter.xgmii_txc.val();

        self.receiver.xgmii_rxd.next = self.xgmii_rxd.val();
        self.receiver.xgmii_rxc.next = self.xgmii_rxc.val();
        self.receiver.signal_ok.next = self.signal_ok.val();
        self.rx_tdata.next = self.receiver.beat.val().data;
        self.rx_tkeep.next = self.receiver.beat.val().keep;
        self.rx_tlast.next = self.receiver.beat.val().last;
        self.rx_tuser.next = self.receiver.beat.val().bad;
        self.rx_tvalid.next = self.receiver.valid.val();

        self.transmitter.status.next = self.receiver.status.val();
        self.link_up.next =
            self.receiver.status.val().receiving && !self.receiver.status.val().remote_fault;
    }
}

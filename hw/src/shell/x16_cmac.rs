//! The card top for PCIe Gen3 x16 and AMD's 100G MAC.

use super::body::{Body, Build};
use crate::bundles::*;
use crate::mac::CmacAdapter;
use crate::net::layout::Beat;
use crate::prelude::*;

/// Everything between a 512-bit PCIe block and the CMAC. `docs/integration.md` describes the ports.
#[derive(LogicBlock)]
pub struct X16Cmac {
    pub clock: Signal<In, Clock>,
    pub s_axis_cq: AxisIn<16, 183>,
    pub m_axis_cc: AxisOut<16, 81>,
    pub m_axis_rq: AxisOut<16, 137>,
    pub s_axis_rc: AxisIn<16, 161>,
    pub cfg: PcieBlock,
    pub tx_clock: Signal<In, Clock>,
    pub rx_clock: Signal<In, Clock>,
    pub m_axis_tx: AxisOut<64, 1>,
    pub s_axis_rx: MacIn,
    pub stat: CmacStatus,
    pub ctl: CmacControl,
    pub mac_reset: Signal<Out, Bit>,
    pub led: Leds,
    pub idle: Signal<Out, Bit>,
    pub sleep: Signal<Out, Bits<32>>,
    pub skipped: Signal<In, Bits<32>>,
    tx_domain: ResetSynchroniser,
    rx_domain: ResetSynchroniser,
    body: Body,
    adapter: CmacAdapter,
}

impl X16Cmac {
    pub fn new(sizes: Sizes) -> Self {
        let build = Build {
            lanes: 16,
            gbps: 100,
            has_fec: true,
        };
        Self {
            body: Body::new(sizes, &build),
            clock: Default::default(),
            s_axis_cq: Default::default(),
            m_axis_cc: Default::default(),
            m_axis_rq: Default::default(),
            s_axis_rc: Default::default(),
            cfg: Default::default(),
            tx_clock: Default::default(),
            rx_clock: Default::default(),
            m_axis_tx: Default::default(),
            s_axis_rx: Default::default(),
            stat: Default::default(),
            ctl: Default::default(),
            mac_reset: Default::default(),
            led: Default::default(),
            idle: Default::default(),
            sleep: Default::default(),
            skipped: Default::default(),
            tx_domain: Default::default(),
            rx_domain: Default::default(),
            adapter: Default::default(),
        }
    }
}

impl Logic for X16Cmac {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, body, adapter);
        self.tx_domain.clock.next = self.tx_clock.val();
        self.rx_domain.clock.next = self.rx_clock.val();
        self.body.tx_clock.next = self.tx_domain.inner_clock.val();
        self.body.rx_clock.next = self.rx_domain.inner_clock.val();
        self.adapter.tx_clock.next = self.tx_domain.inner_clock.val();
        self.adapter.rx_clock.next = self.rx_domain.inner_clock.val();

        AxisIn::<16, 183>::link(&mut self.s_axis_cq, &mut self.body.cq);
        AxisOut::<16, 81>::link(&mut self.m_axis_cc, &mut self.body.cc);
        AxisOut::<16, 137>::link(&mut self.m_axis_rq, &mut self.body.rq);
        AxisIn::<16, 161>::link(&mut self.s_axis_rc, &mut self.body.rc);
        PcieBlock::link(&mut self.cfg, &mut self.body.cfg);
        Leds::link(&mut self.led, &mut self.body.led);
        AxisOut::<64, 1>::link(&mut self.m_axis_tx, &mut self.adapter.tx);
        MacIn::link(&mut self.s_axis_rx, &mut self.adapter.rx);
        CmacStatus::link(&mut self.stat, &mut self.adapter.stat);
        CmacControl::link(&mut self.ctl, &mut self.adapter.ctl);
        self.mac_reset.next = self.adapter.mac_reset.val();

        Source::<Beat>::join(&mut self.body.to_mac, &mut self.adapter.sink);
        self.body.mac_can_send.next = self.adapter.can_send.val();
        self.body.mac_sending.next = self.adapter.sending.val();
        self.body.from_mac.next = self.adapter.beat.val();
        self.body.from_mac_valid.next = self.adapter.valid.val();
        self.body.line.next = self.adapter.line.val();
        self.body.mac_receiving.next = self.adapter.valid.val();
        self.adapter.fec.next = self.body.fec.val();

        self.body.busy.next = self.adapter.busy.val();
        self.body.skipped.next = self.skipped.val();
        self.idle.next = self.body.idle.val();
        self.sleep.next = self.body.sleep.val();
    }
}

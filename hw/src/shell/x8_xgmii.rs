//! The card top for PCIe Gen3 x8 and a 10G PCS.

use super::body::{Body, Build};
use crate::bridge::{Gearbox, NarrowIn, NarrowOut};
use crate::bundles::*;
use crate::mac::XgmiiAdapter;
use crate::net::layout::Beat;
use crate::prelude::*;

/// Everything between a 256-bit PCIe block and an XGMII. `docs/integration.md` describes the ports.
#[derive(LogicBlock)]
pub struct X8Xgmii {
    pub clock: Signal<In, Clock>,
    pub s_axis_cq: NarrowIn<88>,
    pub m_axis_cc: NarrowOut<33>,
    pub m_axis_rq: NarrowOut<62>,
    pub s_axis_rc: NarrowIn<75>,
    pub cfg: PcieBlock,
    pub tx_clock: Signal<In, Clock>,
    pub rx_clock: Signal<In, Clock>,
    pub xgmii: Xgmii,
    pub stat: PcsStatus,
    pub led: Leds,
    pub idle: Signal<Out, Bit>,
    pub sleep: Signal<Out, Bits<32>>,
    pub skipped: Signal<In, Bits<32>>,
    tx_domain: ResetSynchroniser,
    rx_domain: ResetSynchroniser,
    gearbox: Gearbox,
    body: Body,
    adapter: XgmiiAdapter,
}

impl X8Xgmii {
    pub fn new(sizes: Sizes) -> Self {
        let build = Build {
            lanes: 8,
            gbps: 10,
            has_fec: false,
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
            xgmii: Default::default(),
            stat: Default::default(),
            led: Default::default(),
            idle: Default::default(),
            sleep: Default::default(),
            skipped: Default::default(),
            tx_domain: Default::default(),
            rx_domain: Default::default(),
            gearbox: Default::default(),
            adapter: Default::default(),
        }
    }
}

impl Logic for X8Xgmii {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, gearbox, body);
        self.tx_domain.clock.next = self.tx_clock.val();
        self.rx_domain.clock.next = self.rx_clock.val();
        self.body.tx_clock.next = self.tx_domain.inner_clock.val();
        self.body.rx_clock.next = self.rx_domain.inner_clock.val();
        self.adapter.tx_clock.next = self.tx_domain.inner_clock.val();
        self.adapter.rx_clock.next = self.rx_domain.inner_clock.val();

        NarrowIn::<88>::link(&mut self.s_axis_cq, &mut self.gearbox.cq);
        NarrowOut::<33>::link(&mut self.m_axis_cc, &mut self.gearbox.cc);
        NarrowOut::<62>::link(&mut self.m_axis_rq, &mut self.gearbox.rq);
        NarrowIn::<75>::link(&mut self.s_axis_rc, &mut self.gearbox.rc);
        PcieBlock::link(&mut self.cfg, &mut self.body.cfg);
        Leds::link(&mut self.led, &mut self.body.led);
        Xgmii::link(&mut self.xgmii, &mut self.adapter.xgmii);
        PcsStatus::link(&mut self.stat, &mut self.adapter.stat);

        AxisOut::<16, 183>::join(&mut self.gearbox.core_cq, &mut self.body.cq);
        AxisOut::<16, 81>::join(&mut self.body.cc, &mut self.gearbox.core_cc);
        AxisOut::<16, 137>::join(&mut self.body.rq, &mut self.gearbox.core_rq);
        AxisOut::<16, 161>::join(&mut self.gearbox.core_rc, &mut self.body.rc);

        Source::<Beat>::join(&mut self.body.to_mac, &mut self.adapter.sink);
        self.body.mac_can_send.next = true;
        self.body.mac_sending.next = self.adapter.sending.val();
        self.body.from_mac.next = self.adapter.beat.val();
        self.body.from_mac_valid.next = self.adapter.valid.val();
        self.body.line.next = self.adapter.line.val();
        self.body.mac_receiving.next = self.adapter.receiving.val();

        self.body.busy.next = !self.gearbox.idle.val();
        self.body.skipped.next = self.skipped.val();
        self.idle.next = self.body.idle.val();
        self.sleep.next = self.body.sleep.val();
    }
}

//! What all card tops have in common.

use super::core::Core;
use super::lamps::Lamps;
use crate::bundles::*;
use crate::card::Lull;
use crate::mac::{Crossing, Line};
use crate::net::layout::Beat;
use crate::prelude::*;

/// What a card top is built for, as its registers report it.
pub(super) struct Build {
    pub lanes: u8,
    pub gbps: u16,
    pub has_fec: bool,
}

/// The core with the queues to a MAC's clocks, and the LEDs.
#[derive(LogicBlock)]
pub(super) struct Body {
    pub clock: Signal<In, Clock>,
    pub cq: AxisIn<16, 183>,
    pub cc: AxisOut<16, 81>,
    pub rq: AxisOut<16, 137>,
    pub rc: AxisIn<16, 161>,
    pub cfg: PcieBlock,
    pub fec: Signal<Out, Bit>,
    pub led: Leds,
    /// The rest of the card top has work on `clock`.
    pub busy: Signal<In, Bit>,
    pub idle: Signal<Out, Bit>,
    pub sleep: Signal<Out, Bits<32>>,
    pub skipped: Signal<In, Bits<32>>,

    pub tx_clock: Signal<In, Clock>,
    pub to_mac: Source<Beat>,
    pub mac_can_send: Signal<In, Bit>,
    pub mac_sending: Signal<In, Bit>,

    pub rx_clock: Signal<In, Clock>,
    pub from_mac: Signal<In, Beat>,
    pub from_mac_valid: Signal<In, Bit>,
    pub line: Signal<In, Line>,
    pub mac_receiving: Signal<In, Bit>,

    core: Core,
    crossing: Crossing,
    lamps: Lamps,
    lull: Lull,
    gbps: Constant<Bits<16>>,
    has_fec: Constant<Bit>,
}

impl Body {
    pub fn new(sizes: Sizes, build: &Build) -> Self {
        Self {
            core: Core::new(sizes, build.lanes),
            gbps: Constant::new(build.gbps.to_bits()),
            has_fec: Constant::new(build.has_fec),
            clock: Default::default(),
            cq: Default::default(),
            cc: Default::default(),
            rq: Default::default(),
            rc: Default::default(),
            cfg: Default::default(),
            fec: Default::default(),
            led: Default::default(),
            busy: Default::default(),
            idle: Default::default(),
            sleep: Default::default(),
            skipped: Default::default(),
            tx_clock: Default::default(),
            to_mac: Default::default(),
            mac_can_send: Default::default(),
            mac_sending: Default::default(),
            rx_clock: Default::default(),
            from_mac: Default::default(),
            from_mac_valid: Default::default(),
            line: Default::default(),
            mac_receiving: Default::default(),
            crossing: Default::default(),
            lamps: Default::default(),
            lull: Default::default(),
        }
    }
}

impl Logic for Body {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, core, crossing, lamps, lull);
        self.crossing.tx_clock.next = self.tx_clock.val();
        self.crossing.rx_clock.next = self.rx_clock.val();

        // PCIe.
        AxisIn::<16, 183>::link(&mut self.cq, &mut self.core.s_axis_cq);
        AxisOut::<16, 81>::link(&mut self.cc, &mut self.core.m_axis_cc);
        AxisOut::<16, 137>::link(&mut self.rq, &mut self.core.m_axis_rq);
        AxisIn::<16, 161>::link(&mut self.rc, &mut self.core.s_axis_rc);
        PcieBlock::link(&mut self.cfg, &mut self.core.cfg);

        // Frames.
        AxisOut::<64, 1>::join(&mut self.core.m_axis_tx, &mut self.crossing.tx);
        self.core.s_axis_rx.tdata.next = self.crossing.rx.val().data;
        self.core.s_axis_rx.tkeep.next = self.crossing.rx.val().keep;
        self.core.s_axis_rx.tlast.next = self.crossing.rx.val().last;
        self.core.s_axis_rx.tuser.next = self.crossing.rx.val().bad;
        self.core.s_axis_rx.tvalid.next = self.crossing.rx_valid.val();
        self.core.port.rx_lost.next = self.crossing.rx_lost.val();
        Source::<Beat>::link(&mut self.to_mac, &mut self.crossing.to_mac);
        self.crossing.mac_can_send.next = self.mac_can_send.val();
        self.crossing.mac_sending.next = self.mac_sending.val();
        self.crossing.from_mac.next = self.from_mac.val();
        self.crossing.from_mac_valid.next = self.from_mac_valid.val();
        self.crossing.line.next = self.line.val();
        self.crossing.mac_receiving.next = self.mac_receiving.val();

        // The port's state and settings.
        self.core.port.link_up.next = self.crossing.link_up.val();
        self.core.port.gbps.next = self.gbps.val();
        self.core.port.has_fec.next = self.has_fec.val();
        self.core.port.no_signal.next = self.crossing.no_signal.val();
        self.core.port.remote_fault.next = self.crossing.remote_fault.val();
        self.crossing.loopback.next = self.core.port.loopback.val();
        self.crossing.paused.next = self.core.port.paused.val();
        self.core.port.sending.next = self.crossing.sending.val();
        self.fec.next = self.core.port.fec.val();

        Leds::link(&mut self.led, &mut self.lamps.led);
        self.lamps.link_up.next = self.crossing.link_up.val();
        self.lamps.traffic.next = self.crossing.rx_valid.val()
            || (self.core.m_axis_tx.tvalid.val() && self.crossing.link_up.val());
        self.lamps.skipped.next = self.skipped.val();

        self.core.skipped.next = self.skipped.val();
        self.sleep.next = self.core.sleep.val();
        self.lull.disturbed.next = self.busy.val() || self.crossing.busy.val();
        self.idle.next = self.core.idle.val() && self.lull.idle.val();
    }
}

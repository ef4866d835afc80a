//! The core with conventional names, for a design that brings its own MAC.

use crate::bridge::{AdapterConfiguration, Configuration};
use crate::bundles::*;
use crate::card::Card;
use crate::prelude::*;

/// The core and its reading of the PCIe block's configuration, all on one clock.
/// `docs/integration.md` describes the ports.
#[derive(LogicBlock)]
pub struct Core {
    pub clock: Signal<In, Clock>,
    pub s_axis_cq: AxisIn<16, 183>,
    pub m_axis_cc: AxisOut<16, 81>,
    pub m_axis_rq: AxisOut<16, 137>,
    pub s_axis_rc: AxisIn<16, 161>,
    pub cfg: PcieBlock,
    pub m_axis_tx: AxisOut<64, 1>,
    pub s_axis_rx: MacIn,
    pub port: EthernetPort,
    pub idle: Signal<Out, Bit>,
    pub sleep: Signal<Out, Bits<32>>,
    pub skipped: Signal<In, Bits<32>>,
    configuration: Configuration,
    functions: AdapterConfiguration,
    card: Card,
}

impl Core {
    /// For a PCIe block that is set to Gen3 and to this many lanes.
    pub fn new(sizes: Sizes, lanes: u8) -> Self {
        Self {
            configuration: Configuration::new(lanes),
            functions: Default::default(),
            card: Card::new(sizes),
            clock: Default::default(),
            s_axis_cq: Default::default(),
            m_axis_cc: Default::default(),
            m_axis_rq: Default::default(),
            s_axis_rc: Default::default(),
            cfg: Default::default(),
            m_axis_tx: Default::default(),
            s_axis_rx: Default::default(),
            port: Default::default(),
            idle: Default::default(),
            sleep: Default::default(),
            skipped: Default::default(),
        }
    }
}

impl Logic for Core {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, configuration, functions, card);
        AxisIn::<16, 183>::link(&mut self.s_axis_cq, &mut self.card.cq);
        AxisOut::<16, 81>::link(&mut self.m_axis_cc, &mut self.card.cc);
        AxisOut::<16, 137>::link(&mut self.m_axis_rq, &mut self.card.rq);
        AxisIn::<16, 161>::link(&mut self.s_axis_rc, &mut self.card.rc);
        AxisOut::<64, 1>::link(&mut self.m_axis_tx, &mut self.card.tx);
        MacIn::link(&mut self.s_axis_rx, &mut self.card.rx);

        self.configuration.cfg_max_payload.next = self.cfg.max_payload.val();
        self.configuration.cfg_max_read_req.next = self.cfg.max_read_req.val();
        self.configuration.cfg_function_status.next = self.cfg.function_status.val();
        self.configuration.cfg_negotiated_width.next = self.cfg.negotiated_width.val();
        self.configuration.cfg_current_speed.next = self.cfg.current_speed.val();
        self.configuration.cfg_interrupt_msix_enable.next = self.cfg.interrupt_msix_enable.val();
        self.configuration.cfg_interrupt_msix_mask.next = self.cfg.interrupt_msix_mask.val();
        self.configuration.cfg_flr_in_process.next = self.cfg.flr_in_process.val();
        self.configuration.cfg_mgmt_read_data.next = self.cfg.mgmt_read_data.val();
        self.configuration.cfg_mgmt_read_write_done.next = self.cfg.mgmt_read_write_done.val();
        self.cfg.mgmt_addr.next = self.configuration.cfg_mgmt_addr.val();
        self.cfg.mgmt_function_number.next = self.configuration.cfg_mgmt_function_number.val();
        self.cfg.mgmt_read.next = self.configuration.cfg_mgmt_read.val();
        self.card.cfg.max_payload.next = self.configuration.max_payload.val();
        self.card.cfg.max_read_req.next = self.configuration.max_read_req.val();
        self.card.cfg.extended_tags.next = self.configuration.extended_tags.val();
        self.card.cfg.bus_master.next = self.configuration.bus_master.val();
        self.card.cfg.msix_enable.next = self.configuration.msix_enable.val();
        self.card.cfg.msix_mask.next = self.configuration.msix_mask.val();
        self.card.bus.next = self.configuration.bus.val();
        self.card.flr.next = self.configuration.flr.val();
        self.configuration.flr_done.next = self.card.flr_done.val();

        self.functions.cfg_function_status.next = self.cfg.function_status.val();
        self.functions.cfg_interrupt_msix_enable.next = self.cfg.interrupt_msix_enable.val();
        self.functions.cfg_interrupt_msix_mask.next = self.cfg.interrupt_msix_mask.val();
        self.functions.cfg_flr_in_process.next = self.cfg.flr_in_process.val();
        self.functions.cfg_vf_status.next = self.cfg.vf_status.val();
        self.functions.cfg_interrupt_msix_vf_enable.next = self.cfg.interrupt_msix_vf_enable.val();
        self.functions.cfg_interrupt_msix_vf_mask.next = self.cfg.interrupt_msix_vf_mask.val();
        self.functions.cfg_vf_flr_in_process.next = self.cfg.vf_flr_in_process.val();
        self.cfg.flr_done.next =
            self.configuration.cfg_flr_done.val() | self.functions.cfg_flr_done.val();
        self.cfg.vf_flr_done.next = self.functions.cfg_vf_flr_done.val();
        self.cfg.vf_flr_func_num.next = self.functions.cfg_vf_flr_func_num.val();
        self.card.adapters.next = self.functions.adapters.val();
        self.functions.flr_done.next = self.card.adapters_flr_done.val();

        self.card.link_up.next = self.port.link_up.val();
        self.card.rx_lost.next = self.port.rx_lost.val();
        self.card.port.next = ZERO.val();
        self.card.port.next.gbps = self.port.gbps.val();
        self.card.port.next.has_fec = self.port.has_fec.val();
        self.card.port.next.no_signal = self.port.no_signal.val();
        self.card.port.next.remote_fault = self.port.remote_fault.val();
        self.card.sending.next = self.port.sending.val();
        self.port.paused.next = self.card.paused.val();
        self.port.fec.next = self.card.port_control.val().fec;
        self.port.loopback.next = self.card.port_control.val().loopback;

        self.card.skipped.next = self.skipped.val();
        self.idle.next = self.card.idle.val();
        self.sleep.next = self.card.sleep.val();
    }
}

//! What the host has set in the card's configuration space.

use crate::bundles::formats::BusStatus;
use crate::prelude::*;

/// Reads the UltraScale+ PCIe block's `cfg_` ports for function 0, and answers its FLR.
///
/// Each output follows its input by a cycle. The block has no port for extended tags, so Device
/// Control is read through `cfg_mgmt`, over and over, with 64 cycles between reads.
#[derive(LogicBlock)]
pub struct Configuration {
    pub clock: Signal<In, Clock>,
    pub cfg_max_payload: Signal<In, Bits<2>>,
    pub cfg_max_read_req: Signal<In, Bits<3>>,
    pub cfg_function_status: Signal<In, Bits<16>>,
    pub cfg_negotiated_width: Signal<In, Bits<3>>,
    pub cfg_current_speed: Signal<In, Bits<2>>,
    pub cfg_interrupt_msix_enable: Signal<In, Bits<4>>,
    pub cfg_interrupt_msix_mask: Signal<In, Bits<4>>,
    pub cfg_flr_in_process: Signal<In, Bits<4>>,
    pub cfg_flr_done: Signal<Out, Bits<4>>,
    pub cfg_mgmt_addr: Signal<Out, Bits<10>>,
    pub cfg_mgmt_function_number: Signal<Out, Bits<8>>,
    pub cfg_mgmt_read: Signal<Out, Bit>,
    pub cfg_mgmt_read_data: Signal<In, Bits<32>>,
    pub cfg_mgmt_read_write_done: Signal<In, Bit>,
    /// This and the next five are the members of [`PcieConfig`](crate::bundles::PcieConfig).
    pub max_payload: Signal<Out, Bits<2>>,
    pub max_read_req: Signal<Out, Bits<3>>,
    pub extended_tags: Signal<Out, Bit>,
    pub bus_master: Signal<Out, Bit>,
    pub msix_enable: Signal<Out, Bit>,
    pub msix_mask: Signal<Out, Bit>,
    pub bus: Signal<Out, BusStatus>,
    pub flr: Signal<Out, Bit>,
    pub flr_done: Signal<In, Bit>,
    built_lanes: Constant<Bits<8>>,
    seen: Reg<Settings>,
    rested_cycles: Reg<Bits<7>>,
}

#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
struct Settings {
    max_payload: Bits<2>,
    max_read_req: Bits<3>,
    extended_tags: Bit,
    bus_master: Bit,
    msix_enable: Bit,
    msix_mask: Bit,
    log_lanes: Bits<3>,
    /// 0 for the first generation.
    speed: Bits<2>,
    flr: Bit,
}

impl Configuration {
    /// For a PCIe block that is set to Gen3 and to this many lanes.
    pub fn new(built_lanes: u8) -> Self {
        Self {
            clock: Signal::default(),
            cfg_max_payload: Signal::default(),
            cfg_max_read_req: Signal::default(),
            cfg_function_status: Signal::default(),
            cfg_negotiated_width: Signal::default(),
            cfg_current_speed: Signal::default(),
            cfg_interrupt_msix_enable: Signal::default(),
            cfg_interrupt_msix_mask: Signal::default(),
            cfg_flr_in_process: Signal::default(),
            cfg_flr_done: Signal::default(),
            cfg_mgmt_addr: Signal::default(),
            cfg_mgmt_function_number: Signal::default(),
            cfg_mgmt_read: Signal::default(),
            cfg_mgmt_read_data: Signal::default(),
            cfg_mgmt_read_write_done: Signal::default(),
            max_payload: Signal::default(),
            max_read_req: Signal::default(),
            extended_tags: Signal::default(),
            bus_master: Signal::default(),
            msix_enable: Signal::default(),
            msix_mask: Signal::default(),
            bus: Signal::default(),
            flr: Signal::default(),
            flr_done: Signal::default(),
            built_lanes: Constant::new(built_lanes.to_bits()),
            seen: Reg::default(),
            rested_cycles: Reg::default(),
        }
    }
}

impl Logic for Configuration {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, seen, rested_cycles);
        self.seen.d.next.max_payload = self.cfg_max_payload.val();
        self.seen.d.next.max_read_req = self.cfg_max_read_req.val();
        self.seen.d.next.bus_master = self.cfg_function_status.val().get_bit(2);
        self.seen.d.next.msix_enable = self.cfg_interrupt_msix_enable.val().get_bit(0);
        self.seen.d.next.msix_mask = self.cfg_interrupt_msix_mask.val().get_bit(0);
        self.seen.d.next.log_lanes = self.cfg_negotiated_width.val();
        self.seen.d.next.speed = self.cfg_current_speed.val();
        self.seen.d.next.flr = self.cfg_flr_in_process.val().get_bit(0);

        // Device Control is the low half of this dword, and its bit 8 enables extended tags.
        self.cfg_mgmt_addr.next = 0x1E.into();
        self.cfg_mgmt_function_number.next = 0.into();
        self.cfg_mgmt_read.next = self.rested_cycles.q.val().get_bit(6);
        if !self.cfg_mgmt_read.val() {
            self.rested_cycles.d.next = self.rested_cycles.q.val() + 1;
        } else if self.cfg_mgmt_read_write_done.val() {
            self.rested_cycles.d.next = 0.into();
            self.seen.d.next.extended_tags = self.cfg_mgmt_read_data.val().get_bit(8);
        }

        self.max_payload.next = self.seen.q.val().max_payload;
        self.max_read_req.next = self.seen.q.val().max_read_req;
        self.extended_tags.next = self.seen.q.val().extended_tags;
        self.bus_master.next = self.seen.q.val().bus_master;
        self.msix_enable.next = self.seen.q.val().msix_enable;
        self.msix_mask.next = self.seen.q.val().msix_mask;
        self.flr.next = self.seen.q.val().flr;
        self.cfg_flr_done.next = bit_cast::<4, 1>(self.flr_done.val().into());

        self.bus.next = ZERO.val();
        self.bus.next.lanes = bits::<8>(1) << self.seen.q.val().log_lanes;
        self.bus.next.generation = bit_cast::<8, _>(self.seen.q.val().speed) + 1;
        self.bus.next.built_lanes = self.built_lanes.val();
        self.bus.next.built_generation = 3.into();
    }
}

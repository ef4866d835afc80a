//! The card's configuration spaces, as the PCIe block shows them on its `cfg_` pins.

use super::function::Function;
use super::{GENERATION, Host, Width};
use crate::config::HostModel;
use crate::error::Violation;
use crate::model::Ports;
use crate::time::Picoseconds;

/// The dword of configuration space that holds Device Control.
const DEVICE_CONTROL: u16 = 0x1E;
/// The block answers a read of configuration space in this cycle of it.
const READ_CYCLES: u8 = 4;
/// The bits of `cfg_function_status`.
const MEMORY_SPACE: u8 = 1 << 1;
const BUS_MASTER: u8 = 1 << 2;

pub(super) struct Configuration {
    model: HostModel,
    width: Width,
    /// The cycles for which the card has asked for a dword.
    read_cycles: u8,
}

impl Configuration {
    pub fn new(model: HostModel, width: Width) -> Self {
        Self {
            model,
            width,
            read_cycles: 0,
        }
    }

    /// `hosts` are by function.
    pub fn drive(&self, hosts: &[Host], ports: &mut Ports) {
        let (cfg, first) = (&mut ports.cfg, &hosts[0].function);
        cfg.max_payload = (self.model.max_payload / 128).ilog2() as u8;
        cfg.max_read_req = (self.model.max_read_request / 128).ilog2() as u8;
        cfg.negotiated_width = self.width.lanes().ilog2() as u8;
        cfg.current_speed = GENERATION - 1;
        cfg.function_status = MEMORY_SPACE | if first.is_bus_master() { BUS_MASTER } else { 0 };
        (cfg.msix_enable, cfg.msix_mask) = (first.msix_enabled, first.msix_masked);
        cfg.flr_in_process = first.is_resetting();

        let control = u32::from(cfg.max_payload) << 5
            | u32::from(self.model.extended_tags) << 8
            | u32::from(cfg.max_read_req) << 12;
        cfg.mgmt_read_write_done = self.read_cycles == READ_CYCLES;
        // The data is wrong in every other cycle, so that a card which takes it then shows it.
        cfg.mgmt_read_data = match cfg.mgmt_read_write_done {
            true => control,
            false => !control,
        };

        let bits = |holds: fn(&Function) -> bool| {
            let adapters = hosts[1..].iter().rev();
            adapters.fold(0, |bits, host| bits << 1 | u8::from(holds(&host.function)))
        };
        let adapters = &mut ports.adapters;
        adapters.bus_master = bits(Function::is_bus_master);
        adapters.msix_enable = bits(|function| function.msix_enabled);
        adapters.msix_mask = bits(|function| function.msix_masked);
        adapters.flr_in_process = bits(Function::is_resetting);
    }

    pub fn sample(
        &mut self,
        now: Picoseconds,
        hosts: &mut [Host],
        ports: &Ports,
    ) -> Result<(), Violation> {
        let cfg = &ports.cfg;
        let (function, dword) = (cfg.mgmt_function_number, cfg.mgmt_addr);
        if cfg.mgmt_read && (function, dword) != (0, DEVICE_CONTROL) {
            return Err(Violation::ConfigurationRead { function, dword });
        }
        self.read_cycles = match cfg.mgmt_read && !cfg.mgmt_read_write_done {
            true => self.read_cycles + 1,
            false => 0,
        };
        let done = u16::from(ports.adapters.flr_done) << 1 | u16::from(cfg.flr_done);
        for (number, host) in hosts.iter_mut().enumerate() {
            host.function.watch_reset(now, done >> number & 1 != 0)?;
        }
        Ok(())
    }
}

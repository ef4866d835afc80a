//! The card's configuration space, as the PCIe block shows it on its `cfg_` pins.

use super::{GENERATION, Width};
use crate::config::HostModel;
use crate::error::Violation;
use crate::model::ConfigPorts;
use crate::time::{NANOSECOND, Picoseconds};

/// The dword of configuration space that holds Device Control.
const DEVICE_CONTROL: u16 = 0x1E;
/// The block answers a read of configuration space in this cycle of it.
const READ_CYCLES: u8 = 4;
/// The bits of `cfg_function_status`.
const MEMORY_SPACE: u8 = 1 << 1;
const BUS_MASTER: u8 = 1 << 2;
/// After bus mastering has gone off, a card has this long to send the requests that it had begun.
const MASTER_GRACE: Picoseconds = 2000 * NANOSECOND;
/// PCIe allows a function reset 100 ms. No more than this is worth simulating.
const RESET_LIMIT: Picoseconds = 1_000_000 * NANOSECOND;

pub(crate) struct Function {
    model: HostModel,
    width: Width,
    /// When bus mastering went off, unless it is on.
    stopped: Option<Picoseconds>,
    pub msix_enabled: bool,
    pub msix_masked: bool,
    /// When the function reset that is under way began.
    pub(super) resetting: Option<Picoseconds>,
    /// The cycles for which the card has asked for a dword.
    read_cycles: u8,
}

impl Function {
    /// One that a driver has set up.
    pub(super) fn new(model: HostModel, width: Width) -> Self {
        Self {
            model,
            width,
            stopped: None,
            msix_enabled: true,
            msix_masked: false,
            resetting: None,
            read_cycles: 0,
        }
    }

    pub fn is_bus_master(&self) -> bool {
        self.stopped.is_none()
    }

    pub fn set_bus_master(&mut self, now: Picoseconds, enabled: bool) {
        self.stopped = (!enabled).then(|| self.stopped.unwrap_or(now));
    }

    pub fn is_resetting(&self) -> bool {
        self.resetting.is_some()
    }

    /// Whether the block sends on a request from the card, or drops it.
    pub(super) fn admits(&self, now: Picoseconds) -> Result<bool, Violation> {
        match self.stopped {
            Some(since) if now >= since + MASTER_GRACE => Err(Violation::BusMasterOff),
            stopped => Ok(stopped.is_none()),
        }
    }

    pub(super) fn drive(&self, cfg: &mut ConfigPorts) {
        cfg.max_payload = (self.model.max_payload / 128).ilog2() as u8;
        cfg.max_read_req = (self.model.max_read_request / 128).ilog2() as u8;
        cfg.negotiated_width = self.width.lanes().ilog2() as u8;
        cfg.current_speed = GENERATION - 1;
        cfg.function_status = MEMORY_SPACE | if self.is_bus_master() { BUS_MASTER } else { 0 };
        (cfg.msix_enable, cfg.msix_mask) = (self.msix_enabled, self.msix_masked);
        cfg.flr_in_process = self.is_resetting();

        let control = u32::from(cfg.max_payload) << 5
            | u32::from(self.model.extended_tags) << 8
            | u32::from(cfg.max_read_req) << 12;
        cfg.mgmt_read_write_done = self.read_cycles == READ_CYCLES;
        // The data is wrong in every other cycle, so that a card which takes it then shows it.
        cfg.mgmt_read_data = match cfg.mgmt_read_write_done {
            true => control,
            false => !control,
        };
    }

    pub(super) fn sample(&mut self, now: Picoseconds, cfg: &ConfigPorts) -> Result<(), Violation> {
        let (function, dword) = (cfg.mgmt_function_number, cfg.mgmt_addr);
        if cfg.mgmt_read && (function, dword) != (0, DEVICE_CONTROL) {
            return Err(Violation::ConfigurationRead { function, dword });
        }
        self.read_cycles = match cfg.mgmt_read && !cfg.mgmt_read_write_done {
            true => self.read_cycles + 1,
            false => 0,
        };
        self.resetting.take_if(|_| cfg.flr_done);
        match self.resetting {
            Some(since) if now >= since + RESET_LIMIT => Err(Violation::ResetUnfinished),
            _ => Ok(()),
        }
    }
}

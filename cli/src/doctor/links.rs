//! Judges the card's two links.

use viaduct_abi::registers::BusStatus;
use viaduct_driver::protocol::Links;

use super::chart::{Fault, Finding};

pub const BUS: &str = "PCIe link";
pub const PORT: &str = "Ethernet link";

/// What the user knows to be amiss, and accepts.
#[derive(clap::Args, Clone, Copy, Default)]
pub struct Leniency {
    /// Accept an Ethernet link that is down
    #[arg(long)]
    pub no_cable: bool,
    /// Accept a PCIe link that is narrower or slower than the card's best
    #[arg(long)]
    pub slow_slot: bool,
}

impl Leniency {
    pub fn judge_bus(self, bus: BusStatus) -> Finding {
        let link = format!("Gen{} x{}", bus.generation, bus.lanes);
        if bus.generation >= bus.built_generation && bus.lanes >= bus.built_lanes {
            return Ok(link);
        }
        let best = format!("Gen{} x{}", bus.built_generation, bus.built_lanes);
        let shortfall = format!("{link}, and the card was built for {best}");
        match self.slow_slot {
            true => Ok(shortfall),
            false => Err(Fault::new(
                shortfall,
                format!(
                    "seat the card anew, in a slot that is wired for {best} and not bifurcated, \
                     or accept less speed with --slow-slot"
                ),
            )),
        }
    }

    pub fn judge_port(self, links: Links) -> Finding {
        match (links.up, self.no_cable) {
            (true, _) => Ok(links.to_string()),
            (false, true) => Ok("down, which --no-cable allows".into()),
            (false, false) => Err(Fault::of_message(&format!(
                "{links}, or give --no-cable for a card that has none"
            ))),
        }
    }
}

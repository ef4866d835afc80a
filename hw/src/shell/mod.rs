//! The card tops: all of the RTL that lies between a board's vendor IP.
//!
//! [`X16Cmac`] and [`X8Xgmii`] each put a PCIe side and a MAC round one `body`, which holds the
//! [`Core`], the clock crossings and the [`Lamps`]. Their ports are those of the generated Verilog.

mod body;
mod core;
mod lamps;
mod x16_cmac;
mod x8_xgmii;

pub use self::core::Core;
pub use lamps::Lamps;
pub use x8_xgmii::X8Xgmii;
pub use x16_cmac::X16Cmac;

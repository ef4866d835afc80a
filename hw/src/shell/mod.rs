//! The card tops: all of the RTL that lies between a board's vendor IP.

mod body;
mod core;
mod lamps;
mod x16_cmac;
mod x8_xgmii;

pub use self::core::Core;
pub use lamps::Lamps;
pub use x8_xgmii::X8Xgmii;
pub use x16_cmac::X16Cmac;

//! The Ethernet side of a card top.

mod cmac;
mod crossing;
mod pause;
pub mod ten;
mod xgmii;

pub use cmac::CmacAdapter;
pub use crossing::{Crossing, Line};
pub use pause::PauseTimer;
pub use xgmii::XgmiiAdapter;

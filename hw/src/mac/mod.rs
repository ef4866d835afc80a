//! The Ethernet side of a card top.

mod cmac;
mod crossing;
pub mod ten;
mod xgmii;

pub use cmac::CmacAdapter;
pub use crossing::{Crossing, Line};
pub use xgmii::XgmiiAdapter;

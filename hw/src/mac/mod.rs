//! The Ethernet side of a card top.
//!
//! A [`Crossing`] carries frames between the core's clock and the MAC's two. Beyond it lies the
//! [`CmacAdapter`], for AMD's 100G MAC, or the [`XgmiiAdapter`], which holds the 10G MAC of [`ten`].

mod cmac;
mod crossing;
pub mod ten;
mod xgmii;

pub use cmac::CmacAdapter;
pub use crossing::{Crossing, Line};
pub use xgmii::XgmiiAdapter;

pub use crate::net::PauseTimer;

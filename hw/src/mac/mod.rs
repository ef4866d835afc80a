//! The Ethernet side of a card top.

pub mod ten;

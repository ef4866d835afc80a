//! The network block, against frames that the tests build for themselves.

mod congestion;
mod floods;
mod forgery;
mod loopback;
mod receive;
mod rig;
mod switching;
mod tags;
mod transmit;
mod wire;

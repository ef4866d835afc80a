//! The network block, against frames that the tests build for themselves.

mod loopback;
mod receive;
mod rig;
mod transmit;
mod wire;

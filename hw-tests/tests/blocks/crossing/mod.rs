//! What lies between the core's clock and the MAC's.

mod frames;
mod link;
mod pause;
mod primitives;
mod rig;
mod upsets;
mod xgmii;

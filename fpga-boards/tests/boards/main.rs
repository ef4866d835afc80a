//! Each board's project, built by a stand-in for Vivado that elaborates it against stubs of the IP.

mod design;
mod images;
mod pins;
mod rig;
mod scripts;
#[path = "../stand-ins/mod.rs"]
mod stand_ins;
mod third;

//! `viaduct board`, as a user runs it, with stand-ins for the programmers and for sysfs.

mod bench;
mod build;
mod flash;
mod refusals;
#[path = "../../../fpga-boards/tests/stand-ins/mod.rs"]
mod stand_ins;

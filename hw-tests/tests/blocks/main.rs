//! Tests of single blocks, on their generated Verilog. `make block BLOCK=name` runs some of them.

mod bridge;
mod completion;
mod control;
mod crossing;
mod dma;
mod emit;
mod harness;
mod lamps;
mod neighbours;
mod net;
mod pcie_target;
mod prim;
mod receive;
mod send;
mod shaper;
mod ten_mac;
mod tpt;
mod walker;

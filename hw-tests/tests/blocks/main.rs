//! Tests of single blocks, on their generated Verilog. `make block BLOCK=name` runs some of them.

mod completion;
mod control;
mod dma;
mod emit;
mod harness;
mod net;
mod pcie_target;
mod prim;
mod tpt;

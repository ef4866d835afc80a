//! Tests of single blocks, on their generated Verilog. `make block BLOCK=name` runs some of them.

mod completion;
mod control;
mod emit;
mod harness;
mod prim;
mod tpt;

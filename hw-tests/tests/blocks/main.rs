//! Tests of single blocks, on their generated Verilog. `make block BLOCK=name` runs some of them.

mod emit;
mod harness;
mod prim;

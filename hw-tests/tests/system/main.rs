//! Tests of whole cards, through the library, in stepped simulation.

mod simulator;
mod transfers;

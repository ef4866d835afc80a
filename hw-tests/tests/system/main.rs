//! Tests of whole cards, through the library, in stepped simulation.

mod library;
mod reset;
mod simulator;
mod transfers;

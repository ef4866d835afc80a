//! Unbounded proofs about the Verilog of the shipped cards. The harnesses are in `hw-tests/proofs`,
//! and `docs/proofs.md` says what each shows.

mod arbiters;
mod dma;
mod instance;
mod probes;
mod proof;
mod prover;
mod rams;
mod streams;
mod tpt;

//! The fuzzers that need whole cards. `docs/fuzzing.md` describes them.

mod frames;
mod memory;
mod mutants;
mod rig;
mod rings;
mod round;
mod simulator;
mod spy;
mod wire;
mod work;

//! The small parts that every block is made of: registers, and then `stream`, `memory`, `logic` and
//! `clocks`. They know nothing of the card, and only this folder holds Verilog text.

mod clocks;
mod line_reg;
mod logic;
mod memory;
mod reg;
mod stream;
mod syntax;
mod tally;

pub use clocks::dual_clock_ram::DualClockRam;
pub use clocks::restart::{ResetSynchroniser, Restart};
pub use clocks::synchroniser::{GrayCount, Synchroniser};
pub use line_reg::LineReg;
pub use logic::byte_mask::ByteMask;
pub use logic::byte_swap::ByteSwap;
pub use logic::rom::{Mapping, Rom};
pub use logic::xor_matrix::{LinearMap, XorMatrix};
pub use memory::byte_ram::ByteRam;
pub use memory::line_ram::LineRam;
pub use memory::lut_ram::LutRam;
pub use memory::ram::Ram;
pub use memory::table::Table;
pub use memory::zeroed_ram::ZeroedRam;
pub(crate) use reg::{CLEARED_REGISTER, DATA_REGISTER};
pub use reg::{DataReg, PowerOnReg, Reg};
pub use stream::arbiter::Arbiter;
pub use stream::fifo::Fifo;
pub use stream::quick_fifo::QuickFifo;
pub use stream::slice::{Slice, Stage};
pub use stream::{Sink, Source};
pub use tally::Tally;

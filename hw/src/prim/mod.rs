//! The small parts that every block is made of. Only this folder holds Verilog text.

mod arbiter;
mod byte_ram;
mod byte_swap;
mod fifo;
mod line_reg;
mod lut_ram;
mod quick_fifo;
mod ram;
mod reg;
mod rom;
mod slice;
mod stream;
mod syntax;
mod table;
mod tally;
mod xor_matrix;

pub use arbiter::Arbiter;
pub use byte_ram::ByteRam;
pub use byte_swap::ByteSwap;
pub use fifo::Fifo;
pub use line_reg::LineReg;
pub use lut_ram::LutRam;
pub use quick_fifo::QuickFifo;
pub use ram::Ram;
pub use reg::{DataReg, Reg};
pub use rom::{Mapping, Rom};
pub use slice::{Slice, Stage};
pub use stream::{Sink, Source};
pub use table::Table;
pub use tally::Tally;
pub use xor_matrix::{LinearMap, XorMatrix};

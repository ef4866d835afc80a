//! The small parts that every block is made of. Only this folder holds Verilog text.

mod arbiter;
mod byte_ram;
mod fifo;
mod line_reg;
mod lut_ram;
mod quick_fifo;
mod ram;
mod reg;
mod slice;
mod stream;
mod table;
mod tally;

pub use arbiter::Arbiter;
pub use byte_ram::ByteRam;
pub use fifo::Fifo;
pub use line_reg::LineReg;
pub use lut_ram::LutRam;
pub use quick_fifo::QuickFifo;
pub use ram::Ram;
pub use reg::{DataReg, Reg};
pub use slice::{Slice, Stage};
pub use stream::{Sink, Source};
pub use table::Table;
pub use tally::Tally;

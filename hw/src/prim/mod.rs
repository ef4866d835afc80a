//! The small parts that every block is made of. Only this folder holds Verilog text.

mod arbiter;
mod fifo;
mod ram;
mod reg;
mod slice;
mod stream;
mod table;

pub use arbiter::Arbiter;
pub use fifo::Fifo;
pub use ram::Ram;
pub use reg::{DataReg, Reg};
pub use slice::{Slice, Stage};
pub use stream::{Sink, Source};
pub use table::Table;

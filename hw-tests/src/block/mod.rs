//! The harness for tests of one block.

mod bench;
mod clock;
mod compile;
mod model;
mod stream;
mod trace;
mod value;

pub use bench::Bench;
pub use model::Model;
pub use stream::{Driver, Monitor};
pub use value::{Pack, Value};

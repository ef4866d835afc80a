//! Reads and writes host memory.

mod read_buffer;
mod row_fetcher;

pub use read_buffer::ReadBuffer;
pub use row_fetcher::RowFetcher;

//! Where reads land. These are no part of [`Dma`](super::Dma): each client holds its own.
//!
//! A `read_buffer` takes bytes at any alignment, and a `row_fetcher` whole entries of rings.

pub(super) mod read_buffer;
pub(super) mod row_fetcher;

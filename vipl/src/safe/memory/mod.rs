//! Registered memory that safe code can hold.
//!
//! A [`block`] is one region. A [`buffer`] is a part of one, which for a small buffer comes from the
//! [`heap`]. A [`window`] is a buffer that is open to peers, who name it by a [`remote`].

mod block;
mod buffer;
mod buffers;
mod heap;
mod remote;
mod window;

pub(super) use block::Block;
pub use buffer::Buffer;
pub use buffers::Buffers;
pub(super) use heap::Heap;
pub use remote::{Access, Remote};
pub use window::Window;

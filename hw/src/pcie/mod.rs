//! The four streams of the UltraScale+ PCIe block.
//!
//! The block is set to 512 bits and dword alignment. Only RC is straddled, with up to four TLPs
//! in a beat. Nothing outside this folder knows the layout of a descriptor, and only
//! [`Gearbox`](crate::bridge::Gearbox) that of `tuser`.

mod cc;
mod rc;
mod rq;
mod target;

pub(crate) use rc::{Chunk, Framing, RcPort};
pub(crate) use rq::{Beat, RqPort};
pub use target::Target;

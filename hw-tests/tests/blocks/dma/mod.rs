//! The DMA engines, against a model of the host that checks the rules of PCIe.

mod buffers;
mod host;
mod reads;
mod rig;
mod sharing;
mod stalls;
mod writes;

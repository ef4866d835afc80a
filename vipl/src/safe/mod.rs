//! The safe API, which the crate's root exports. Its soundness rests on four rules.
//!
//! - Memory is freed only after the agent has confirmed that its region has gone ([`block`]).
//! - Bytes have one [`Buffer`] at a time. While the card may use them, [`descriptors`] holds that.
//! - Only a [`Window`]'s region has remote rights, and a window gives out no plain reference.
//! - No [`raw`](crate::raw) object gets out, since its safe methods could break the other three.

mod block;
mod buffer;
mod buffers;
mod builder;
mod bundle;
mod completion;
mod connect;
mod cq;
mod descriptors;
mod direct;
mod events;
mod heap;
mod nic;
mod pool;
mod port;
mod queues;
mod remote;
mod vi;
mod window;
mod work;

use crate::raw::lock;
pub use buffer::Buffer;
pub use buffers::Buffers;
pub use builder::ViBuilder;
pub use bundle::Bundle;
pub use completion::{Completion, Failed, Fault, Operation};
pub use connect::{ConnectionRequest, Peer};
pub use cq::Cq;
pub use events::{Event, EventQueue};
pub use nic::Nic;
pub use pool::Pool;
pub use port::{Listener, PortRequest};
pub use remote::{Access, Remote};
pub use vi::Vi;
pub use window::Window;
pub use work::Work;

//! The safe API, which the crate's root exports. Its soundness rests on four rules.
//!
//! - Memory is freed only after the agent has confirmed that its region has gone ([`memory`]).
//! - Bytes have one [`Buffer`] at a time. While the card may use them, [`work`] holds that.
//! - Only a [`Window`]'s region has remote rights, and a window gives out no plain reference.
//! - No [`raw`](crate::raw) object gets out, since its safe methods could break the other three.

mod connect;
mod cq;
mod events;
mod memory;
mod nic;
mod pool;
mod vi;
mod work;

use crate::raw::lock;
pub use connect::{ConnectionRequest, Listener, Peer, PortRequest};
pub use cq::Cq;
pub use events::{Event, EventQueue};
pub use memory::{Access, Buffer, Buffers, Remote, Window};
pub use nic::Nic;
pub use pool::Pool;
pub use vi::{Bundle, Vi, ViBuilder};
pub use work::{Completion, Failed, Fault, Operation, Work};

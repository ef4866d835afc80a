//! VIPL's objects, one for one. The caller owns every buffer and descriptor, so registering and
//! posting are `unsafe`.
//!
//! All objects can be shared between threads. [`Vi`], [`Cq`] and [`Pool`] are handles: a clone
//! names the same object, which lasts until it is destroyed or its [`Nic`] is dropped. A time-out of
//! `None` never runs out.
//!
//! ```no_run
//! use vipl::raw::{Descriptor, MemoryAttributes, Nic, Segment, ViAttributes};
//!
//! static GREETING: &[u8] = b"hello";
//!
//! let nic = Nic::open("/dev/via_eth0")?;
//! let vi = nic.create_vi(&ViAttributes::default(), None, None)?;
//! vi.connect(b"", nic.host_by_name("node1")?, b"greeter", None)?;
//!
//! let plain = MemoryAttributes::default();
//! // SAFETY: the text is static, and the descriptor is never freed.
//! unsafe {
//!     let text = nic.register(GREETING.as_ptr(), GREETING.len(), &plain)?;
//!     let send = Descriptor::send(&[Segment::new(GREETING.as_ptr(), text, 5)]);
//!     let send: *mut Descriptor = Box::into_raw(Box::new(send));
//!     let handle = nic.register(send.cast(), size_of::<Descriptor>(), &plain)?;
//!     vi.post_send(send, handle)?;
//! }
//! vi.send_wait(None)?;
//! # Ok::<(), vipl::Error>(())
//! ```
//!
//! # Handlers
//!
//! Each [`Nic`] runs its notify and error handlers one at a time, on a thread of its own that takes
//! no signals. It never runs one within the call that sets it. A handler may make any call, even
//! one that destroys its VI or drops the `Nic`, but while it runs the others wait. One that panics
//! does not stop the rest. Dropping the `Nic` waits for a handler that is running, unless a handler
//! does the dropping; after that none is called.

mod attributes;
mod bundle;
mod connect;
mod cq;
mod events;
mod handlers;
mod memory;
mod names;
mod nic;
mod pool;
mod session;
pub(crate) mod stripes;
mod transfer;
mod vi;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use attributes::{MemoryAttributes, NicAttributes, Reliability, Tag, ViAttributes};
pub use bundle::{Bundle, Outcomes, Partner};
pub use connect::{
    ConnectionRequest, Endpoints, Listener, PORT_DATA_BYTES, PortRequest, ViAddress,
};
pub use cq::{Completion, Cq, CqId};
pub use events::{Event, EventQueue};
pub use handlers::{ErrorCode, ErrorReport};
pub use memory::Registration;
pub use nic::Nic;
pub use pool::{Pool, PoolId};
pub use transfer::{Atomic, Descriptor, MemoryHandle, Segment, control, status};
pub use vi::{Queue, Vi, ViId, ViOptions, ViState, ViStatus};

/// No code of the caller's runs under a lock, so a poisoned one still guards sound data.
#[inline]
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

//! The VI Provider Library (VIPL) of the Viaduct RDMA card.
//!
//! The root of this crate is a safe API. [`raw`] has VIPL's objects one for one, for programs that
//! must register memory of their own. C programs get the same code through `vipl.h` and `libvipl`.
//! Start any of them with `viaduct run -n 2 -- PROGRAM`.
//!
//! ```
//! use vipl::{Nic, Work};
//!
//! fn greet(peer: &str) -> Result<(), vipl::Error> {
//!     let nic = Nic::open()?;
//!     let vi = nic.vi().create()?;
//!     vi.post_receive(nic.buffer(64)?)?;
//!     vi.connect_peer(b"greeter", nic.host_by_name(peer)?, b"greeter", None)?;
//!
//!     let mut buffer = nic.buffer(64)?;
//!     buffer.set(b"hello");
//!     vi.post_send(Work::send(buffer))?;
//!     vi.send_wait(None)?;
//!
//!     let greeting = vi.receive_wait(None)?;
//!     assert_eq!(&greeting.buffers[0][..], b"hello");
//!     Ok(())
//! }
//! # viaduct_sim::Stepped::run_on_each(Default::default(), |context| {
//! #     greet(["node1", "node0"][context.node()]).unwrap()
//! # }).unwrap();
//! ```
//!
//! | Type | Is |
//! |---|---|
//! | [`Nic`] | An open card, which makes the rest |
//! | [`Vi`] | One end of a connection, which takes [`Work`] and gives [`Completion`]s |
//! | [`Cq`] | One place to wait for many VIs |
//! | [`Pool`] | Receive buffers that many VIs share |
//! | [`Buffer`] | Registered bytes, which move into a post and come back with its completion |
//! | [`Window`] | A buffer that is open to RDMA from peers, who know it as a [`Remote`] |
//! | [`Bundle`] | Many VIs that are reserved, connected and closed together |
//! | [`EventQueue`] | One place to hear of connections, without blocking |
//! | [`Listener`] | A port to which clients connect |
//!
//! Each can be dropped in any order, and shared between threads. A time-out of `None` never runs
//! out.
//!
#![doc = include_str!("safe/guarantees.md")]

mod error;
#[doc(hidden)]
pub mod ffi;
pub mod raw;
mod safe;

pub use error::Error;
pub use raw::{
    CqId, Endpoints, ErrorCode, ErrorReport, NicAttributes, Outcomes, PORT_DATA_BYTES, Partner,
    PoolId, Queue, Registration, Reliability, ViAddress, ViId, ViState,
};
pub use safe::{
    Access, Buffer, Buffers, Bundle, Completion, ConnectionRequest, Cq, Event, EventQueue, Failed,
    Fault, Listener, Nic, Operation, Peer, Pool, PortRequest, Remote, Vi, ViBuilder, Window, Work,
};

//! Simulators on real networks. Each test makes network namespaces of its own, in a user namespace.

mod bridge;
mod host;
mod refusals;
mod router;
mod sockets;

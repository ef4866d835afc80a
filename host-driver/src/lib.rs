//! Device access and the agent of the Viaduct RDMA card.

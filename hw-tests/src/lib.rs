//! Block and system tests of the Viaduct RDMA card.

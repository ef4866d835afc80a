//! The VI Provider Library of the Viaduct RDMA card.

//! The Verilated Viaduct card, with models of its host and network.

//! Functions that `#[hdl_gen]` cannot express well, and whose Verilog is therefore computed.

pub(super) mod byte_mask;
pub(super) mod byte_swap;
pub(super) mod rom;
pub(super) mod xor_matrix;

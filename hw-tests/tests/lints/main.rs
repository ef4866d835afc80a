//! Static checks of the whole card. Each is also shown to catch a planted fault.

mod crossings;
mod source;
mod syntax_tree;
mod verilog;

//! Turns a block into Verilog.
//!
//! rust-hdl prints the text. On the way, [`lower`] makes four things work that it would print
//! wrongly, so blocks can use them freely:
//!
//! - A port called `clock` brings a synchronous `reset` with it, wherever it is connected. A
//!   child's `inner_clock` is that child's `clock` with another reset.
//! - Constants of `viaduct-abi` and of [`crate::bundles::tuning`], written as `group::NAME`.
//! - Fields of fields, and bits of fields: `x.val().a.b`, `x.next.a.b`, `x.val().a.get_bit(3)`.
//! - [`ZERO`], for any type.
//!
//! Then `split` parts each module's one process into many, and `registers` moves registers into
//! their owners. Both make it simulate much faster.

mod constraints;
pub mod lint;
mod lower;
mod module;
mod registers;
mod split;

pub use module::{Module, Net};

use rust_hdl_core::prelude::*;

/// Room for a block, which is a large value that constructors move about.
const STACK_BYTES: usize = 1 << 29;

/// The type of [`ZERO`].
pub struct Zero;

/// All bits clear: `self.x.next = ZERO.val()` serves for a signal of any type.
pub const ZERO: Zero = Zero;

impl Zero {
    /// The zero of any type.
    pub fn val<T: Synth>(self) -> T {
        T::default()
    }
}

/// A block that has been checked and printed.
pub struct Design {
    /// The block and all that it contains, as Verilog 2005. Names are joined by `_`.
    pub verilog: String,
    /// The same as a tree, with the statements as they were written.
    pub top: Module,
}

impl Design {
    /// The XDC for its clock crossings. The paths start at the top module, so Vivado must be told
    /// to apply the file within that: `read_xdc -ref NAME`.
    pub fn constraints(&self) -> String {
        constraints::of(&self.top)
    }
}

/// Builds a block and prints it as a module called `name`.
///
/// # Panics
///
/// If rust-hdl's checks find a fault in the RTL, such as a signal that nothing drives.
pub fn elaborate<B: Block>(name: &str, build: impl FnOnce() -> B + Send) -> Design {
    let work = || {
        let mut block = build();
        block.connect_all();
        if let Err(error) = check_all(&block) {
            panic!("the RTL of {name} is faulty: {error:?}");
        }
        let top = Module::of(name, &block);
        let verilog = lower::print(&top, &block).replace('$', "_");
        Design { verilog, top }
    };
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
        let running = thread
            .spawn_scoped(scope, work)
            .expect("a thread can be started");
        running
            .join()
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

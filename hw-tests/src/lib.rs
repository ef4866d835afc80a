//! What the tests of the Viaduct RDMA card share.
//!
//! A [`Bench`] runs one block's generated Verilog under Verilator, a cycle at a time:
//!
//! ```no_run
//! use viaduct_hw::bundles::{Operation, Packet};
//! use viaduct_hw::prim::Fifo;
//! use viaduct_hw_tests::Bench;
//!
//! let mut bench = Bench::new(Fifo::<Packet>::default);
//! let sink = bench.driver("sink", 0.3); // Pauses in 30% of cycles.
//! let source = bench.monitor("source", 0.5); // Stalls in half of them.
//!
//! sink.push(sink.item().with("psn", 7).with("operation", Operation::Write));
//! bench.run_until(100, |_| !source.is_empty());
//!
//! let packet = source.pop().unwrap();
//! assert_eq!(packet.get("psn"), 7);
//! assert!(packet.is("operation", Operation::Write));
//! assert_eq!(bench.get("count"), 0); // Any port, or field of one: "source_data.psn".
//! ```
//!
//! `make block BLOCK=fifo` runs the block tests with `fifo` in their name. They obey these:
//!
//! | Variable | Meaning |
//! |---|---|
//! | `VIADUCT_SEED` | A number, or `random`. The default is 1. A test that fails prints its own. |
//! | `VIADUCT_TRACE` | A file for waves, in FST. Each bench replaces it, so run one test. |
//! | `VIADUCT_TRACE_WINDOW` | `FROM..TO` in nanoseconds, at 4 a cycle. Either may be left out. |
//! | `VIADUCT_COVERAGE` | A folder for records of the lines reached. Blocks then start at zero. |
//!
//! Each block's Verilog is kept as `target/tmp/blocks/<Block>-<hash>/top.v`. For its area and
//! logic depth, run `ci/synthesis/synth.py target/tmp/blocks/<Block>-<hash>/top.v top`.

mod block;
mod seed;

pub use block::{Bench, Driver, Model, Monitor, Pack, Value};
pub use seed::{rng, seed};

use std::path::{Path, PathBuf};

/// The root of the checkout.
pub fn workspace() -> &'static Path {
    let manifest = Path::new(env!("CARGO_MANIFEST_DIR"));
    manifest.parent().expect("the crate is in a workspace")
}

/// Where cargo builds: the running test lies within it.
pub fn target_directory() -> PathBuf {
    let program = std::env::current_exe().unwrap_or_default();
    let mut directories = program.ancestors();
    let target = directories.find(|directory| directory.join(".rustc_info.json").exists());
    target.map_or_else(|| workspace().join("target"), Path::to_owned)
}

/// A Python that has scapy: `VIADUCT_PYTHON`, or else the one that `make setup` installs.
pub fn python() -> PathBuf {
    std::env::var_os("VIADUCT_PYTHON")
        .map(PathBuf::from)
        .unwrap_or_else(|| {
            let python = target_directory().join("venv/bin/python");
            assert!(python.exists(), "scapy is missing: run `make setup`");
            python
        })
}

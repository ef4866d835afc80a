//! Builds the card's model: emits the Verilog, runs Verilator on it and compiles the C++.

#[path = "build/cache.rs"]
mod cache;
#[path = "build/tools.rs"]
mod tools;

use cache::Cache;
use std::path::{Path, PathBuf};
use std::{env, fs};
use tools::{Tools, Unit};
use viaduct_boards::{TOP_MODULE, U50};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

const SHIM: &str = include_str!("src/model/shim.cpp");

/// The code that decides how a library is built, and so a part of every cache key.
const RECIPE: [&str; 2] = [include_str!("build.rs"), include_str!("build/tools.rs")];

/// The code that runs in every cycle is compiled in this many parts, side by side.
const FAST_UNITS: usize = 4;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if let Err(error) = build() {
        println!("cargo::error={error}");
    }
}

fn build() -> Result<()> {
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let tools = Tools::find(&out)?;
    let cache = Cache::open(&out)?;
    let verilog = U50.design().verilog;
    let recipe = (RECIPE, tools.identity());

    cache.fetch("viaduct_model", (recipe, SHIM, &verilog), |work| {
        fs::write(work.join("card.v"), &verilog)?;
        fs::write(work.join("shim.cpp"), SHIM)?;
        tools.verilate(work, "card.v", TOP_MODULE)?;
        tools.compile(work, &model_units(work)?)
    })?;
    cache.fetch("verilated", recipe, |work| {
        let unit = |sources: &[&str]| Unit {
            sources: sources.iter().map(PathBuf::from).collect(),
            optimised: true,
        };
        let core = unit(&["verilated.cpp", "verilated_threads.cpp"]);
        tools.compile(work, &[core, unit(&["verilated_fst_c.cpp"])])
    })?;

    println!("cargo::rustc-link-search=native={}", out.display());
    let own = ["static=viaduct_model", "static=verilated", "stdc++"];
    let system = tools.libraries.iter().map(|library| library.name);
    for library in own.into_iter().chain(system) {
        println!("cargo::rustc-link-lib={library}");
    }
    println!("cargo::rustc-env=VIADUCT_BOARD={}", U50.name);
    Ok(())
}

/// Groups Verilator's many files, since reading its headers costs a second for each unit.
fn model_units(work: &Path) -> Result<Vec<Unit>> {
    let mut sources = Vec::new();
    for entry in fs::read_dir(work)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        if name.ends_with(".cpp") {
            sources.push((entry.metadata()?.len(), name));
        }
    }
    sources.sort_by(|a, b| b.cmp(a));

    let mut fast = vec![(0, Vec::new()); FAST_UNITS];
    let mut slow = Vec::new();
    for (bytes, name) in sources {
        // Start-up and tracing are most of the text and little of the time.
        if name.contains("__Slow") || name.contains("__Trace") {
            slow.push(name.into());
        } else if let Some((total, unit)) = fast.iter_mut().min_by_key(|(total, _)| *total) {
            *total += bytes;
            unit.push(name.into());
        }
    }
    let fast = fast.into_iter().map(|(_, sources)| (sources, true));
    let units = fast.chain([(slow, false)]);
    Ok(units
        .map(|(sources, optimised)| Unit { sources, optimised })
        .collect())
}

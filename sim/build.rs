//! Builds each board's model: emits the Verilog, runs Verilator on it and compiles the C++.

#[path = "build/cache.rs"]
mod cache;
#[path = "build/probes.rs"]
mod probes;
#[path = "src/probes/stages.rs"]
#[expect(dead_code, reason = "only the probes matter here")]
mod stages;
#[path = "build/tools.rs"]
mod tools;

use cache::Cache;
use probes::Probes;
use std::path::{Path, PathBuf};
use std::thread::{self, ScopedJoinHandle};
use std::{env, fs};
use tools::{Tools, Unit};
use viaduct_boards::{BOARDS, Board, CardTop, TOP_MODULE};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Names the boards to build, for whoever cannot wait for all.
const VARIABLE: &str = "VIADUCT_BOARDS";

const SHIM: &str = include_str!("src/model/shim.cpp");

/// Whether the models note which lines they reach.
const INSTRUMENTED: bool = cfg!(feature = "coverage");

/// Verilator's splitting of processes would move a counter behind the statements that follow it,
/// where it tests later values than its branch did.
const COVERAGE_FLAGS: &[&str] = &["--coverage-line", "-fno-split"];

const COVERAGE: &str = include_str!("src/model/coverage.h");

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
    let boards = chosen_boards()?;
    let tools = Tools::find(&out)?;
    let cache = Cache::open(&out)?;
    let recipe = (RECIPE, tools.identity());

    let probes = thread::scope(|scope| {
        let (tools, cache) = (&tools, &cache);
        let start = |board| scope.spawn(move || build_model(board, tools, cache));
        let jobs: Vec<_> = boards.iter().map(start).collect();
        let finish = |job: ScopedJoinHandle<_>| job.join().map_err(|_| "the RTL is faulty")?;
        jobs.into_iter().map(finish).collect::<Result<Vec<_>>>()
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
    for board in &boards {
        println!("cargo::rustc-link-lib=static={}", symbol(board));
    }
    let system = tools.libraries.iter().map(|library| library.name);
    for library in ["static=verilated", "stdc++"].into_iter().chain(system) {
        println!("cargo::rustc-link-lib={library}");
    }
    Ok(fs::write(
        out.join("models.rs"),
        registry(&boards, &probes),
    )?)
}

/// The boards that [`VARIABLE`] names, or else all.
fn chosen_boards() -> Result<Vec<Board>> {
    println!("cargo::rerun-if-env-changed={VARIABLE}");
    let text = env::var_os(VARIABLE).unwrap_or_default();
    let text = text.to_string_lossy();
    let mut chosen = Vec::new();
    for name in text.split([',', ' ']).filter(|name| !name.is_empty()) {
        chosen.push(Board::named(name).ok_or_else(|| {
            let names = Vec::from_iter(BOARDS.iter().map(|board| board.name)).join(", ");
            format!("{VARIABLE} cannot have {name:?}; give one or more of {names}")
        })?);
    }
    let wanted = |board: &Board| chosen.is_empty() || chosen.contains(board);
    Ok(BOARDS.iter().copied().filter(wanted).collect())
}

/// The name of a board's library, and of the one function that it exports.
fn symbol(board: &Board) -> String {
    format!("viaduct_model_{}", board.name.replace('-', "_"))
}

fn build_model(board: &Board, tools: &Tools, cache: &Cache) -> Result<Probes> {
    let (symbol, design) = (symbol(board), board.design());
    let probes = Probes::find(&design.top)?;
    let sources = [
        ("probes.vlt", probes.verilator_config()),
        ("card.v", design.verilog),
    ];
    let class = format!("V{}", board.name.replace('-', "_"));
    let xgmii = u8::from(board.card_top == CardTop::X8Xgmii);
    let header = format!(
        "#include \"{class}.h\"\nusing Card = {class};\n\
         #define FUNCTIONS {symbol}\n#define XGMII {xgmii}\n"
    );
    let coverage = INSTRUMENTED.then_some(COVERAGE);
    let inputs = (RECIPE, tools.identity(), SHIM, coverage, &header, &sources);
    cache.fetch(&symbol, inputs, |work| {
        for (file, text) in &sources {
            fs::write(work.join(file), text)?;
        }
        fs::write(work.join("board.h"), &header)?;
        fs::write(work.join("shim.cpp"), SHIM)?;
        let files = sources.each_ref().map(|(file, _)| *file);
        let flags = if INSTRUMENTED { COVERAGE_FLAGS } else { &[] };
        tools.verilate(work, &files, TOP_MODULE, &class, flags)?;
        let mut units = model_units(work)?;
        if INSTRUMENTED {
            instrument(work, &mut units)?;
        }
        tools.compile(work, &units)
    })?;
    Ok(probes)
}

/// Starts each unit with `coverage.h`, and gives the shim the Verilog for its records.
fn instrument(work: &Path, units: &mut [Unit]) -> Result<()> {
    let verilog = fs::read_to_string(work.join("card.v"))?;
    fs::write(work.join("verilog.inc"), format!("R\"v({verilog})v\""))?;
    fs::write(work.join("coverage.h"), COVERAGE)?;
    for unit in units {
        unit.sources.insert(0, "coverage.h".into());
    }
    Ok(())
}

/// Rust source that declares those functions, and lists them with their probes as `MODELS`.
fn registry(boards: &[Board], probes: &[Probes]) -> String {
    let (mut functions, mut entries) = (String::new(), String::new());
    for (board, probes) in boards.iter().zip(probes) {
        let symbol = symbol(board);
        functions += &format!("    safe fn {symbol}() -> &'static Functions;\n");
        entries += &format!("({:?}, {symbol}, {}), ", board.name, probes.source());
    }
    format!(
        "unsafe extern \"C\" {{\n{functions}}}\n\
         const MODELS: &[Entry] = &[{entries}];\n"
    )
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

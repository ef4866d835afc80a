//! Turns Verilog into a shared object, and keeps the result for later runs.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::time::SystemTime;

/// The least recently used entries beyond this many are deleted. Each is about a megabyte.
const CACHED_ENTRIES: usize = 200;

const SHIM: &str = include_str!("shim.cpp");

const COVERAGE: &str = include_str!("../../../sim/src/model/coverage.h");

const VERILATOR_FLAGS: &str = "--cc --top-module top --prefix Vtop --timescale 1ns/1ns \
    --x-assign unique --x-initial unique --output-split-cfuncs 500 \
    -Wno-fatal -Wno-lint -Wno-style -Wno-UNOPTFLAT";

/// As for a card, in `sim/build.rs`.
const COVERAGE_FLAGS: [&str; 2] = ["--coverage-line", "-fno-split"];

/// Block tests are short, so optimising would take longer than it saves.
const COMPILER_FLAGS: &str = "-std=c++17 -O0 -w -fPIC -fvisibility=hidden -pthread";

/// Verilator's headers, and its version.
static VERILATOR: LazyLock<(PathBuf, String)> = LazyLock::new(|| {
    let root = run(Command::new("verilator").args(["--getenv", "VERILATOR_ROOT"]));
    let include = Path::new(root.trim()).join("include");
    (include, run(Command::new("verilator").arg("--version")))
});

/// The shared object for `verilog`, whose top module is `top` and has these `ports`.
pub(super) fn shared_object(
    name: &str,
    verilog: &str,
    ports: &[&str],
    trace: bool,
) -> io::Result<PathBuf> {
    let runtime = runtime(trace)?;
    let folder = std::env::var_os("VIADUCT_COVERAGE");
    let instrumented = folder.is_some_and(|it| !it.is_empty());
    let coverage = instrumented.then_some((COVERAGE_FLAGS, COVERAGE));
    let entry = cached(name, (verilog, ports, trace, coverage, SHIM), |entry| {
        fs::write(entry.join("top.v"), verilog)?;
        let scratch = tempfile::tempdir_in(entry)?;
        run(Command::new("verilator")
            .current_dir(scratch.path())
            .args(VERILATOR_FLAGS.split_whitespace())
            .args(trace.then_some("--trace-fst"))
            .args(coverage.iter().flat_map(|(flags, _)| flags))
            .args(["--Mdir", ".", "../top.v"]));
        let mut model = unity(scratch.path(), ports)?;
        if let Some((_, header)) = coverage {
            let literal = format!("R\"v({verilog})v\"");
            fs::write(scratch.path().join("verilog.inc"), literal)?;
            fs::write(scratch.path().join("coverage.h"), header)?;
            model.insert_str(0, &include("coverage.h"));
        }
        fs::write(scratch.path().join("model.inc"), model)?;
        fs::write(scratch.path().join("shim.cpp"), SHIM)?;
        run(compiler(scratch.path(), trace)
            .arg("-include")
            .arg(runtime.join("prelude.h"))
            .args(["-shared", "-s", "-o", "../model.so", "shim.cpp"])
            .arg(runtime.join("runtime.o"))
            .args(trace.then_some("-lz")));
        Ok(())
    })?;
    Ok(entry.join("model.so"))
}

/// Verilator's library and a precompiled header, which all models share.
fn runtime(trace: bool) -> io::Result<PathBuf> {
    cached("runtime", trace, |entry| {
        let mut sources = include("verilated.cpp") + &include("verilated_threads.cpp");
        if trace {
            sources += &include("verilated_fst_c.cpp");
        }
        fs::write(entry.join("runtime.cpp"), sources)?;
        fs::write(entry.join("prelude.h"), include("verilated.h"))?;
        run(compiler(entry, trace).args(["-c", "runtime.cpp"]));
        run(compiler(entry, trace).args(["-x", "c++-header", "prelude.h"]));
        Ok(())
    })
}

/// All of a model's sources as one translation unit, and the list of its ports.
fn unity(directory: &Path, ports: &[&str]) -> io::Result<String> {
    let mut text = String::new();
    for file in fs::read_dir(directory)? {
        let name = file?.file_name().to_string_lossy().into_owned();
        if name.ends_with(".cpp") {
            text += &include(&name);
        }
    }
    let header = fs::read_to_string(directory.join("Vtop.h"))?;
    text += "#define PORTS";
    for port in ports {
        // Verilator renames a port that is a word of C++.
        let renamed = header.contains(&format!("__SYM__{port},"));
        text += &format!(" PORT({}{port})", if renamed { "__SYM__" } else { "" });
    }
    Ok(text + "\n")
}

fn include(file: &str) -> String {
    format!("#include \"{file}\"\n")
}

fn compiler(directory: &Path, trace: bool) -> Command {
    let (include, _) = &*VERILATOR;
    let mut command = Command::new("c++");
    command
        .current_dir(directory)
        .args(COMPILER_FLAGS.split_whitespace())
        .arg(format!("-DVM_TRACE={}", u8::from(trace)))
        .arg("-I")
        .arg(include)
        .arg("-I")
        .arg(include.join("vltstd"));
    command
}

/// The directory that `fill` made for `key`, in this run or an earlier one.
fn cached(
    name: &str,
    key: impl Hash,
    fill: impl FnOnce(&Path) -> io::Result<()>,
) -> io::Result<PathBuf> {
    let mut hasher = DefaultHasher::new();
    (key, &*VERILATOR, VERILATOR_FLAGS, COMPILER_FLAGS).hash(&mut hasher);
    let cache = crate::target_directory().join("tmp/blocks");
    let entry = cache.join(format!("{name}-{:016x}", hasher.finish()));
    fs::create_dir_all(&entry)?;

    let directory = File::open(&entry)?;
    directory.lock()?;
    directory.set_modified(SystemTime::now())?;
    let stamp = entry.join("complete");
    if !stamp.exists() {
        fill(&entry)?;
        File::create(stamp)?;
        evict(&cache)?;
    }
    Ok(entry)
}

fn evict(cache: &Path) -> io::Result<()> {
    let last_used = |entry: fs::DirEntry| Some((entry.metadata().ok()?.modified().ok()?, entry));
    let mut entries: Vec<_> = fs::read_dir(cache)?.flatten().flat_map(last_used).collect();
    entries.sort_by_key(|(used, _)| *used);
    for (_, entry) in entries.iter().rev().skip(CACHED_ENTRIES) {
        // Another test may be deleting it too.
        fs::remove_dir_all(entry.path()).ok();
    }
    Ok(())
}

fn run(command: &mut Command) -> String {
    let program = command.get_program().to_string_lossy().into_owned();
    let output = command
        .output()
        .unwrap_or_else(|error| panic!("cannot run {program} ({error}): `make setup` installs it"));
    assert!(
        output.status.success(),
        "{command:?} failed:\n{}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8_lossy(&output.stdout).into_owned()
}

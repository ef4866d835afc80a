//! Runs Verilator and the C++ compiler.

use crate::Result;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

/// The RTL lints run elsewhere. Splitting keeps g++'s time in proportion to the design's size, but
/// the model runs a sixth faster in a few long functions than in hundreds of short ones.
const VERILATOR_FLAGS: &str = "--cc -O3 --Mdir . \
    --output-split 5000 --output-split-cfuncs 20000 --output-split-ctrace 500 \
    --x-assign fast --x-initial unique --timescale-override 1ps/1ps \
    --trace-fst --trace-max-width 4096 --trace-max-array 16 \
    -Wno-fatal -Wno-lint -Wno-style -Wno-UNOPTFLAT";

/// Source files that are compiled as one.
pub struct Unit {
    pub sources: Vec<PathBuf>,
    pub optimised: bool,
}

/// A system library that compresses waves.
pub struct Library {
    /// As the linker knows it.
    pub name: &'static str,
    header: &'static str,
    package: &'static str,
}

const ZLIB: Library = Library {
    name: "z",
    header: "zlib.h",
    package: "zlib1g-dev",
};
const LZ4: Library = Library {
    name: "lz4",
    header: "lz4.h",
    package: "liblz4-dev",
};

pub struct Tools {
    /// Those that this Verilator's output needs.
    pub libraries: Vec<Library>,
    verilator_root: PathBuf,
    identity: String,
}

impl Tools {
    /// Checks that each tool is there, with a scratch file in `out`.
    pub fn find(out: &Path) -> Result<Self> {
        let missing = |what: &str, package: &str| {
            format!("{what} is missing; run `sudo apt-get install {package}`, or its like")
        };
        let ask = |arguments: &[&str]| {
            output_of(Command::new("verilator").args(arguments))
                .map_err(|_| missing("Verilator", "verilator"))
        };
        let version = ask(&["--version"])?;
        if version.starts_with("Verilator 4") {
            return Err(format!("{version} is too old; install 5.006 or later").into());
        }
        let verilator_root: PathBuf = ask(&["--getenv", "VERILATOR_ROOT"])?.into();

        let no_compiler = || missing("a C++ compiler", "g++");
        let compiler = compiler().try_get_compiler().map_err(|_| no_compiler())?;
        let compiler_version =
            output_of(compiler.to_command().arg("--version")).map_err(|_| no_compiler())?;
        // Later versions of Verilator have another writer of FST, which carries no LZ4 of its own.
        let needs_lz4 = verilator_root.join("include/fstcpp").exists();
        let libraries = [Some(ZLIB), needs_lz4.then_some(LZ4)];
        let libraries: Vec<_> = libraries.into_iter().flatten().collect();
        for library in &libraries {
            let probe = out.join("probe.cpp");
            fs::write(&probe, format!("#include <{}>\n", library.header))?;
            output_of(compiler.to_command().arg("-E").arg(probe))
                .map_err(|_| missing(library.header, library.package))?;
        }

        let target = std::env::var("TARGET")?;
        let flags = compiler.args();
        Ok(Self {
            libraries,
            verilator_root,
            identity: format!("{version} {compiler_version} {target} {flags:?}"),
        })
    }

    /// Differs between two sets of tools that could build different libraries.
    pub fn identity(&self) -> &str {
        &self.identity
    }

    /// Turns `files` in `work` into the C++ class `class`, beside them.
    pub fn verilate(
        &self,
        work: &Path,
        files: &[&str],
        top: &str,
        class: &str,
        flags: &[&str],
    ) -> Result<()> {
        let mut verilator = Command::new("verilator");
        verilator.current_dir(work);
        verilator
            .args(VERILATOR_FLAGS.split_whitespace())
            .args(flags);
        output_of(
            verilator
                .args(["--top-module", top, "--prefix", class])
                .args(files),
        )
        .map_err(|error| format!("Verilator refused {files:?} in {work:?}: {error}"))?;
        Ok(())
    }

    /// Compiles the units side by side, as far as Cargo's job limit allows, into one library.
    pub fn compile(&self, work: &Path, units: &[Unit]) -> Result<PathBuf> {
        let include = self.verilator_root.join("include");
        let mut build = compiler();
        build.out_dir(work);
        let mut archive = build.clone();
        build.includes([work, &include, &include.join("vltstd")]);

        let mut builds = [build.clone(), build];
        builds[0].opt_level(0);
        for (index, unit) in units.iter().enumerate() {
            let line = |source: &PathBuf| format!("#include \"{}\"\n", source.display());
            let file = work.join(format!("unit{index}.cc"));
            fs::write(&file, unit.sources.iter().map(line).collect::<String>())?;
            builds[usize::from(unit.optimised)].file(file);
        }
        std::thread::scope(|scope| -> Result<()> {
            let jobs = builds.map(|build| scope.spawn(move || build.try_compile_intermediates()));
            for job in jobs {
                archive.objects(job.join().expect("cc returns its errors")?);
            }
            Ok(())
        })?;
        archive.try_compile("units")?;
        Ok(work.join("libunits.a"))
    }
}

/// The same settings under every Cargo profile: an unoptimised model is of no use to anyone.
fn compiler() -> cc::Build {
    let mut build = cc::Build::new();
    build.cpp(true).std("c++17").opt_level(2).debug(false);
    build.force_frame_pointer(false).inherit_rustflags(false);
    build.warnings(false).flag("-w").cargo_metadata(false);
    build
}

/// What a command printed, or its first complaint.
fn output_of(command: &mut Command) -> Result<String> {
    let output = command.output()?;
    if output.status.success() {
        return Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned());
    }
    let errors = String::from_utf8_lossy(&output.stderr);
    let first = errors.lines().find(|line| line.starts_with("%Error"));
    Err(first.unwrap_or(&errors).into())
}

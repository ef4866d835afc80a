//! VIPL as a C program sees it.
//!
//! The files of `cases/` and `harness/` make one program, which knows only the two headers. Each
//! of its cases is a test here. One more test compares what they confirmed with the reference.

mod bad_wire;
mod reference;
#[allow(dead_code)]
#[path = "../launch/scratch.rs"]
mod scratch;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::{Arc, OnceLock};

use libtest_mimic::{Arguments, Failed, Trial};

use scratch::{Job, Scratch, VIADUCT};

const WARNINGS: [&str; 5] = ["-Wall", "-Wextra", "-Wshadow", "-Wundef", "-Werror"];

struct Case {
    program: PathBuf,
    name: String,
    outcome: OnceLock<Result<String, Failed>>,
}

impl Case {
    /// Runs it, unless that has been done, and gives the lines of its file `confirmed`.
    fn confirmed(&self) -> Result<String, Failed> {
        let run = || {
            let scratch = Scratch::new();
            let mut command = scratch.command(&self.program);
            command.arg(&self.name).env("VIADUCT", VIADUCT);
            let mut run = || Job::start(&mut command).end();
            let ended = match self.name.strip_prefix("bad_wire::") {
                Some(case) => bad_wire::serve(case, &scratch.path(""), run)?,
                None => run(),
            };
            // The library turns a panic into a code, which a case might be expecting.
            if ended.code != Some(0) || ended.errors.contains("panicked") {
                return Err(format!("exit code {:?}\n{}", ended.code, ended.errors).into());
            }
            Ok(fs::read_to_string(scratch.path("confirmed"))?)
        };
        self.outcome.get_or_init(run).clone()
    }
}

fn build(scratch: &Scratch) -> PathBuf {
    let package = Path::new(env!("CARGO_MANIFEST_DIR"));
    let [harness, cases] = ["harness", "cases"].map(|name| package.join("tests/c_abi").join(name));
    let files = [&harness, &cases].map(|folder| fs::read_dir(folder).unwrap());
    let files = files.into_iter().flatten().map(|file| file.unwrap().path());
    let mut sources: Vec<_> = files
        .filter(|file| file.extension() == Some("c".as_ref()))
        .collect();
    sources.sort();

    let (program, test) = (scratch.path("cases"), std::env::current_exe().unwrap());
    let libraries = test.parent().unwrap();
    let mut cc = scratch.command("cc");
    cc.args(["-std=gnu11", "-D_GNU_SOURCE", "-pthread", "-g"]);
    cc.args(WARNINGS).args(sources).arg("-o").arg(&program);
    cc.arg("-I").arg(harness);
    cc.arg("-I").arg(package.join("../vipl/include"));
    cc.arg("-L").arg(libraries).arg("-lvipl");
    cc.args(["-Xlinker", "-rpath", "-Xlinker"]).arg(libraries);
    let ended = Job::start(&mut cc).end();
    assert_eq!(ended.code, Some(0), "{}", ended.errors);
    program
}

fn main() -> ExitCode {
    let (arguments, scratch) = (Arguments::from_args(), Scratch::new());
    let program = build(&scratch);
    let names = Job::start(&mut scratch.command(&program)).succeeds();
    let case = |name: &str| Case {
        program: program.clone(),
        name: name.to_owned(),
        outcome: OnceLock::new(),
    };
    let cases: Vec<_> = names.lines().map(case).map(Arc::new).collect();

    let trial =
        |case: Arc<Case>| Trial::test(case.name.clone(), move || case.confirmed().map(drop));
    let mut trials: Vec<_> = cases.iter().cloned().map(trial).collect();
    let name = "reference::the_cases_confirm_all_that_it_lists_and_nothing_else";
    trials.push(Trial::test(name, move || {
        // A case that fails says so itself, and may leave a gap here.
        let confirmed = cases.iter().filter_map(|case| case.confirmed().ok());
        reference::compare(&names, &confirmed.collect::<String>())
    }));
    libtest_mimic::run(&arguments, trials).exit_code()
}

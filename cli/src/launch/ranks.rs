//! The copies of the user's program: how they start, and what their ends mean.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use rustix::fs::{Access, access};
use rustix::process::{self, Pid, WaitOptions, WaitStatus};

use super::provider;
use crate::report::Exit;
use crate::signals::{Mask, Signal};

/// Programs that spin on memory make no call in which they could yield, so they run at a lower
/// priority than the simulator that they wait for.
const NICENESS: i32 = 5;

/// The exit codes that a shell gives when it cannot run a program, or cannot find it.
const NOT_RUNNABLE: u8 = 126;
pub const NOT_FOUND: u8 = 127;

/// A process that the keeper starts.
pub struct Program {
    /// What a message calls it.
    name: String,
    command: Command,
}

impl Program {
    pub fn new(name: impl Into<String>, command: Command) -> Self {
        let name = name.into();
        Self { name, command }
    }
}

/// `command` once for each NIC.
pub fn copies(command: &[OsString], nics: &[PathBuf]) -> Vec<Program> {
    // Only some programs need the provider, and libfabric tells those that it is missing.
    let providers = provider::search_path().ok();
    let program = |rank| {
        let mut command = copy(command, rank, nics);
        command.envs(providers.iter().map(|path| (provider::VARIABLE, path)));
        if rank != 0 {
            command.stdin(Stdio::null());
        }
        Program::new(format!("rank {rank}"), command)
    };
    (0..nics.len()).map(program).collect()
}

/// The command of these `words`, as one rank runs it.
pub fn copy(words: &[impl AsRef<OsStr>], rank: usize, nics: &[impl AsRef<OsStr>]) -> Command {
    let mut command = Command::new(&words[0]);
    command
        .args(&words[1..])
        .env("VIADUCT_RANK", rank.to_string())
        .env("VIADUCT_SIZE", nics.len().to_string())
        .env("VIADUCT_NIC", &nics[rank]);
    command
}

/// The programs that are still running, with their names.
pub struct Running(HashMap<Pid, String>);

impl Running {
    /// Starts the programs, with the signals of `mask` blocked.
    pub fn start(programs: Vec<Program>, mask: Mask) -> Result<Self, Exit> {
        let start = |Program { name, mut command }| {
            // SAFETY: `prepare` only makes system calls.
            unsafe { command.pre_exec(move || prepare(mask)) };
            let child = command.spawn();
            let child = child.map_err(|error| unstartable(command.get_program(), &error))?;
            Ok((Pid::from_child(&child), name))
        };
        let started = programs.into_iter().map(start);
        Ok(Self(started.collect::<Result<_, Exit>>()?))
    }

    /// Reaps the children that have ended. Says whether all programs have, and fails if one did.
    pub fn have_succeeded(&mut self) -> Result<bool, Exit> {
        let mut failures = Vec::new();
        while let Ok(Some((child, status))) = process::wait(WaitOptions::NOHANG) {
            if let Some(name) = self.0.remove(&child) {
                failures.extend((status.exit_status() != Some(0)).then_some((name, status)));
            }
        }
        // Of several at once, one that crashed is more likely the cause than one that gave up.
        match failures.iter().min_by_key(|(_, status)| status.exited()) {
            Some((name, status)) => Err(failure(name, *status)),
            None => Ok(self.0.is_empty()),
        }
    }
}

/// Fails if `program` is plainly not there, or not executable.
pub fn check(program: &OsStr) -> Result<(), Exit> {
    let places: Vec<_> = match std::env::var_os("PATH") {
        _ if program.as_bytes().contains(&b'/') => vec![program.into()],
        Some(folders) => Vec::from_iter(std::env::split_paths(&folders).map(|it| it.join(program))),
        // The C library has its own list for this case.
        None => return Ok(()),
    };
    let runnable = |path: &PathBuf| path.is_file() && access(path, Access::EXEC_OK).is_ok();
    let kind = match places.iter().any(|path| path.exists()) {
        true if places.iter().any(runnable) => return Ok(()),
        true => ErrorKind::PermissionDenied,
        false => ErrorKind::NotFound,
    };
    Err(unstartable(program, &kind.into()))
}

/// Runs in each copy, before it executes the program.
fn prepare(mask: Mask) -> io::Result<()> {
    mask.restore();
    // The priority only speeds things up, and a sandbox may forbid it.
    let _ = process::nice(NICENESS);
    let signal = Some(process::Signal::KILL);
    Ok(process::set_parent_process_death_signal(signal)?)
}

fn failure(name: &str, status: WaitStatus) -> Exit {
    match status.terminating_signal().map(Signal) {
        Some(signal) => Exit::new(signal.exit_code(), format!("{name} was killed by {signal}")),
        None => {
            let code = status.exit_status().unwrap_or(1) as u8;
            Exit::new(code, format!("{name} exited with code {code}"))
        }
    }
}

pub fn unstartable(program: &OsStr, error: &io::Error) -> Exit {
    let (path, searched) = (Path::new(program), !program.as_bytes().contains(&b'/'));
    let (code, advice) = match error.kind() {
        ErrorKind::NotFound if searched && path.is_file() => {
            let here = Path::new(".").join(path);
            (NOT_FOUND, format!("it is not in PATH; write {here:?}"))
        }
        ErrorKind::NotFound if searched => (
            NOT_FOUND,
            "it is not in PATH; install it, or give its path".into(),
        ),
        ErrorKind::NotFound if path.is_file() => (
            NOT_RUNNABLE,
            "its interpreter is missing; install that, or mend the #! line".into(),
        ),
        ErrorKind::NotFound | ErrorKind::NotADirectory => (
            NOT_FOUND,
            "there is no such file; build it, or mend the path".into(),
        ),
        ErrorKind::PermissionDenied if path.is_dir() => {
            (NOT_RUNNABLE, "it is a directory; name a program".into())
        }
        ErrorKind::PermissionDenied => (
            NOT_RUNNABLE,
            "it is not executable; allow that with chmod +x".into(),
        ),
        _ => (
            NOT_RUNNABLE,
            format!("{error}; check that it runs on its own"),
        ),
    };
    Exit::new(code, format!("cannot run {program:?}: {advice}"))
}

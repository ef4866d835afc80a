//! Finds and runs the programs of others.

use std::io::{self, BufRead, BufReader, Write};
use std::path::{self, Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::{env, thread};

use anyhow::{Context, Result, anyhow, bail};
use rustix::fs::{Access, access};
use viaduct_boards::project::{FAILURE, SUCCESS, VIVADO_RELEASE};

use super::tell;

/// Follows a program's last output. Its pipe may stay open, in a server that it has started.
const END: &str = "\0the program has ended";

/// The absolute path of a program, as it will run in another directory.
fn executable(path: &Path) -> Option<PathBuf> {
    let runs = path.is_file() && access(path, Access::EXEC_OK).is_ok();
    path::absolute(path).ok().filter(|_| runs)
}

pub fn on_path(name: &str) -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH")?).find_map(|folder| executable(&folder.join(name)))
}

/// Runs a program to its end, and hands on each line that it prints on either stream.
pub fn watch(mut command: Command, mut each: impl FnMut(&str)) -> Result<ExitStatus> {
    let program = command.get_program().to_owned();
    let (reader, mut writer) = io::pipe()?;
    command.stdin(Stdio::null());
    command.stdout(writer.try_clone()?);
    command.stderr(writer.try_clone()?);
    let child = command.spawn();
    let mut child = child.with_context(|| format!("cannot start {program:?}"))?;
    let waiter = thread::spawn(move || {
        let status = child.wait();
        writer.write_all(format!("{END}\n").as_bytes()).and(status)
    });
    for line in BufReader::new(reader).split(b'\n') {
        let line = line?;
        let line = String::from_utf8_lossy(&line);
        match line.strip_suffix(END) {
            None => each(line.trim_end()),
            Some("") => break,
            Some(last) => {
                each(last.trim_end());
                break;
            }
        }
    }
    Ok(waiter.join().expect("waiting does not panic")?)
}

pub struct Vivado(PathBuf);

impl Vivado {
    /// The program that the user gave, or else the first of `names` that is installed.
    pub fn find(given: Option<&Path>, names: &[&str]) -> Result<Self> {
        if let Some(path) = given {
            let mend = "give --vivado the file bin/vivado of a Vivado installation";
            let found = executable(path).map(Self);
            return found.ok_or_else(|| anyhow!("{path:?} is not a program; {mend}"));
        }
        let installed = |name: &&str| {
            let root = env::var_os("XILINX_VIVADO").map(PathBuf::from);
            on_path(name).or_else(|| executable(&root?.join("bin").join(name)))
        };
        names.iter().find_map(installed).map(Self).ok_or_else(|| {
            anyhow!(
                "Vivado is not on PATH; install release {VIVADO_RELEASE} and source its \
                 settings64.sh, or give --vivado FILE"
            )
        })
    }

    /// Vivado's launcher and Tcl would both read meaning into a path, so none is ever passed.
    pub fn command(&self, directory: &Path, script: &str) -> Command {
        let mut command = Command::new(&self.0);
        command.current_dir(directory);
        command.args([
            "-mode",
            "batch",
            "-nojournal",
            "-notrace",
            "-source",
            script,
        ]);
        command
    }

    /// Shows Vivado's output as it comes. If the script fails, the error is its reason.
    pub fn run(command: Command) -> Result<()> {
        let (mut reason, mut first_error, mut finished) = (None, None, false);
        let status = watch(command, |line| {
            if let Some(text) = line.strip_prefix(FAILURE) {
                reason = Some(text.to_owned());
            } else if line == SUCCESS {
                finished = true;
            } else {
                tell(line);
                if line.starts_with("ERROR:") {
                    first_error.get_or_insert_with(|| line.to_owned());
                }
            }
        })?;
        match (reason, first_error) {
            (None, _) if finished && status.success() => Ok(()),
            (Some(reason), _) => bail!("{reason}"),
            (None, Some(error)) => bail!("Vivado failed: {error}"),
            (None, None) => {
                bail!("Vivado stopped before its script's end ({status}); see its output")
            }
        }
    }
}

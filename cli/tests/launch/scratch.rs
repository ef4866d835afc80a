//! A place for one test's files, and the means to start processes there and to find them again.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

pub const VIADUCT: &str = env!("CARGO_BIN_EXE_viaduct");

/// Only a test that has hung takes this long.
const HUNG: Duration = Duration::from_secs(300);

/// Each process of a test has the test's own `TMPDIR`, which marks it in the process table.
pub struct Scratch {
    root: TempDir,
    pub temporary: PathBuf,
    /// Dropping this calls off the killing of a hung test's processes.
    _watchdog: Sender<()>,
}

impl Scratch {
    pub fn new() -> Self {
        Self::with_temporary("tmp")
    }

    pub fn with_temporary(name: impl AsRef<Path>) -> Self {
        Self::hung_after(HUNG, name)
    }

    /// A place whose processes are killed once `limit` has passed.
    pub fn hung_after(limit: Duration, name: impl AsRef<Path>) -> Self {
        let root = tempfile::tempdir().unwrap();
        let temporary = root.path().join(name);
        fs::create_dir_all(&temporary).unwrap();
        let ((sender, receiver), mark) = (mpsc::channel(), temporary.clone());
        thread::spawn(move || {
            if receiver.recv_timeout(limit) == Err(RecvTimeoutError::Timeout) {
                kill_marked(&mark);
            }
        });
        Self {
            root,
            temporary,
            _watchdog: sender,
        }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    /// A command that runs here as a job of its own, with none of the user's Viaduct variables.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.root).process_group(0);
        command.env_clear().env("TMPDIR", &self.temporary);
        // Without the variable, a program would take a real card of this machine.
        command.env("VIADUCT_NIC", "");
        command.env("PATH", std::env::var_os("PATH").unwrap());
        // A test run that a shell started in the background ignores these, and would pass that on.
        let heed_signals = || {
            for signal in [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT] {
                // SAFETY: no handler is installed.
                unsafe { libc::signal(signal, libc::SIG_DFL) };
            }
            Ok(())
        };
        // SAFETY: `signal` may be called between a fork and an exec.
        unsafe { command.pre_exec(heed_signals) };
        command
    }

    pub fn viaduct(&self, arguments: &[&str]) -> Job {
        Job::start(self.command(VIADUCT).args(arguments))
    }

    /// Runs a shell script on each of `nodes`.
    pub fn script(&self, nodes: &str, script: &str) -> Job {
        self.viaduct(&["run", "-n", nodes, "--", "sh", "-c", script])
    }

    /// Starts `viaduct sim`, and returns the value of `VIADUCT_NIC` for each node.
    pub fn sim<const NODES: usize>(&self) -> (Job, [OsString; NODES]) {
        let mut job = self.viaduct(&["sim", "-n", &NODES.to_string()]);
        let nics = [(); NODES].map(|()| {
            let line = job.raw_line();
            OsString::from_vec(line.strip_prefix(b"VIADUCT_NIC=").unwrap().to_vec())
        });
        (job, nics)
    }

    /// Starts a program that was built here, on the card `nic`.
    pub fn attach(&self, nic: &OsStr, program: &str, arguments: &[&str]) -> Job {
        let mut command = self.command(self.path(program));
        Job::start(command.env("VIADUCT_NIC", nic).args(arguments))
    }

    /// Builds a C file of the checkout against `libvipl.so`, as a program of the same name here.
    pub fn build(&self, source: &str) {
        let checkout = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
        let test = std::env::current_exe().unwrap();
        let libraries = test.parent().unwrap();
        let mut cc = self.compiler("cc", source);
        cc.arg("-I").arg(checkout.join("vipl/include"));
        cc.arg("-L").arg(libraries).arg("-lvipl");
        cc.args(["-Xlinker", "-rpath", "-Xlinker"]).arg(libraries);
        Job::start(&mut cc).succeeds();
    }

    /// The command that builds a C file of the checkout, to which its libraries can be added.
    pub fn compiler(&self, program: &str, source: &str) -> Command {
        let checkout = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
        let mut cc = self.command(program);
        cc.args(["-O2", "-Wall", "-Wextra", "-Werror"]);
        cc.arg(checkout.join(source));
        cc.arg("-o").arg(Path::new(source).file_stem().unwrap());
        cc
    }

    /// The processes and temporary files of this test that still exist.
    pub fn leftovers(&self) -> Vec<String> {
        let files = fs::read_dir(&self.temporary).unwrap();
        let files = files.map(|file| format!("{file:?}"));
        let processes = marked(&self.temporary).into_iter();
        files.chain(processes.map(|id| format!("{id:?}"))).collect()
    }

    #[track_caller]
    pub fn assert_clean(&self) {
        assert_eq!(self.leftovers(), [""; 0]);
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        kill_marked(&self.temporary);
    }
}

fn marked(temporary: &Path) -> Vec<Pid> {
    let mark = [b"TMPDIR=", temporary.as_os_str().as_bytes()].concat();
    let entries = fs::read_dir("/proc").unwrap().flatten();
    let found = entries.filter_map(|entry| {
        let id = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        let environment = fs::read(entry.path().join("environ")).ok()?;
        let mut variables = environment.split(|byte| *byte == 0);
        variables.any(|variable| variable == mark).then_some(id)
    });
    found.collect()
}

fn kill_marked(temporary: &Path) {
    for process in marked(temporary) {
        let _ = kill_process(process, Signal::KILL);
    }
}

#[track_caller]
pub fn eventually(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < HUNG / 2, "it never came to pass");
        thread::sleep(Duration::from_millis(10));
    }
}

/// A process, with pipes for its three streams.
pub struct Job {
    child: Child,
    pub output: BufReader<ChildStdout>,
}

/// How a job ended. It has no code if a signal killed it.
#[derive(Debug)]
pub struct Ended {
    pub code: Option<i32>,
    pub output: String,
    pub errors: String,
}

impl Job {
    pub fn start(command: &mut Command) -> Self {
        command.stdin(Stdio::piped());
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let output = BufReader::new(child.stdout.take().unwrap());
        Self { child, output }
    }

    pub fn id(&self) -> Pid {
        Pid::from_child(&self.child)
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(self.id(), signal).unwrap();
    }

    pub fn type_in(&mut self, text: &str) {
        let input = self.child.stdin.as_mut().unwrap();
        input.write_all(text.as_bytes()).unwrap();
    }

    #[track_caller]
    pub fn line(&mut self) -> String {
        String::from_utf8(self.raw_line()).unwrap()
    }

    #[track_caller]
    fn raw_line(&mut self) -> Vec<u8> {
        let mut line = Vec::new();
        self.output.read_until(b'\n', &mut line).unwrap();
        if line.pop() != Some(b'\n') {
            let errors = std::io::read_to_string(self.child.stderr.take().unwrap());
            panic!("the output ended, with these errors: {errors:?}");
        }
        line
    }

    pub fn end(mut self) -> Ended {
        drop(self.child.stdin.take());
        let mut output = Vec::new();
        self.output.read_to_end(&mut output).unwrap();
        let rest = self.child.wait_with_output().unwrap();
        Ended {
            code: rest.status.code(),
            output: String::from_utf8_lossy(&output).into(),
            errors: String::from_utf8_lossy(&rest.stderr).into(),
        }
    }

    /// Returns the rest of the output.
    #[track_caller]
    pub fn succeeds(self) -> String {
        let ended = self.end();
        assert_eq!((ended.code, ended.errors.as_str()), (Some(0), ""));
        ended.output
    }

    /// Checks for this exit code, and for one line of errors that holds `text`.
    #[track_caller]
    pub fn fails(self, code: i32, text: &str) {
        let ended = self.end();
        assert_eq!(ended.code, Some(code), "{ended:?}");
        assert_eq!(ended.errors.lines().count(), 1, "{ended:?}");
        assert!(ended.errors.contains(text), "{ended:?}");
    }
}

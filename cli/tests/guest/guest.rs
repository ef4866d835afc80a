//! A guest that runs the commands which a test types at it.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};

/// Only a guest that has hung takes this long over one command.
const HUNG: Duration = Duration::from_secs(1200);

pub struct Guest {
    script: Child,
    lines: Receiver<String>,
    tasks: usize,
}

/// How a command ended. Its two streams are one.
#[derive(Debug)]
#[must_use]
pub struct Outcome {
    pub code: i32,
    pub output: String,
}

/// A command that runs in the background.
pub struct Task {
    pub id: String,
    log: String,
}

/// The command, as the member of the agent's group runs it.
pub fn as_user(command: &str) -> String {
    format!("su user -c 'exec {command}'")
}

impl Guest {
    /// `command` is `ci/guest/run.sh` or `peer.sh` with its options, in a process group of its own.
    pub fn boot(command: &mut Command) -> Self {
        command.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/guest/serve.sh"));
        let command = command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut script = command.spawn().unwrap();
        let output = BufReader::new(script.stdout.take().unwrap());
        let (sender, lines) = mpsc::channel();
        thread::spawn(move || {
            let mut lines = output.split(b'\n').map_while(Result::ok);
            lines.try_for_each(|line| sender.send(String::from_utf8_lossy(&line).into()))
        });
        let mut guest = Self {
            script,
            lines,
            tasks: 0,
        };
        guest.read_until("@booted");
        guest
    }

    #[track_caller]
    pub fn run(&mut self, command: &str) -> Outcome {
        self.type_in(command);
        let (output, code) = self.read_until("@exit ");
        let code = code.parse().unwrap();
        Outcome { code, output }
    }

    #[track_caller]
    pub fn start(&mut self, command: &str) -> Task {
        self.tasks += 1;
        let log = format!("/tmp/task{}", self.tasks);
        let start = format!(": >{log}; {command} >{log} 2>&1 & echo $!");
        let id = self.run(&start).succeeds().trim().into();
        Task { id, log }
    }

    /// Waits until a shell's `condition` holds, which `task` is to bring about.
    #[track_caller]
    pub fn await_that(&mut self, task: &Task, condition: &str) {
        let Task { id, log } = task;
        let wait = format!("until {condition} || ! kill -0 {id}; do sleep 0.1; done");
        self.run(&format!("{wait}; cat {log}; {condition}"))
            .succeeds();
    }

    #[track_caller]
    pub fn await_output(&mut self, task: &Task, word: &str) {
        self.await_that(task, &format!("grep -q {word} {}", task.log));
    }

    #[track_caller]
    pub fn join(&mut self, Task { id, log }: Task) -> Outcome {
        let code = self.run(&format!("wait {id}")).code;
        let output = self.run(&format!("cat {log}")).succeeds();
        Outcome { code, output }
    }

    #[track_caller]
    pub fn signal(&mut self, task: Task, signal: &str) -> Outcome {
        self.run(&format!("kill -{signal} {}", task.id)).succeeds();
        self.join(task)
    }

    /// Restarts the machine without stopping any process first.
    pub fn reboot(&mut self) {
        self.type_in("reboot -f");
        self.read_until("@booted");
    }

    pub fn cut_power(&mut self) {
        if let Ok(None) = self.script.try_wait() {
            let _ = kill_process_group(Pid::from_child(&self.script), Signal::KILL);
            let _ = self.script.wait();
        }
    }

    fn type_in(&mut self, command: &str) {
        writeln!(self.script.stdin.as_ref().unwrap(), "{command}").unwrap();
    }

    /// Returns what comes before the line that starts with `mark`, and the rest of that line.
    #[track_caller]
    fn read_until(&mut self, mark: &str) -> (String, String) {
        let (deadline, mut before) = (Instant::now() + HUNG, Vec::new());
        loop {
            let patience = deadline.saturating_duration_since(Instant::now());
            let line = self.lines.recv_timeout(patience);
            match line.as_deref().map(|line| (line, line.strip_prefix(mark))) {
                Ok((_, Some(rest))) => return (before.join("\n"), rest.into()),
                Ok((line, _)) if line != "@booted" => before.push(line.to_owned()),
                _ => panic!("the guest failed ({line:?}) after:\n{}", before.join("\n")),
            }
        }
    }
}

impl Drop for Guest {
    fn drop(&mut self) {
        self.cut_power();
    }
}

impl Outcome {
    #[track_caller]
    pub fn succeeds(self) -> String {
        self.ends_with(0, &[])
    }

    /// Checks for this exit code, and for each of `texts` in the output.
    #[track_caller]
    pub fn ends_with(self, code: i32, texts: &[&str]) -> String {
        let Self { output, .. } = self;
        assert_eq!(self.code, code, "\n{output}");
        for text in texts {
            assert!(output.contains(text), "no {text:?} in:\n{output}");
        }
        output
    }
}

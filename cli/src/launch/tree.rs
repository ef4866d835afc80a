//! Stops all that a process has started, whichever group or session it has moved to.

use std::collections::HashMap;
use std::fs;
use std::thread::sleep;
use std::time::{Duration, Instant};

use rustix::process::{self, Pid, Signal, WaitOptions};

/// The time between SIGTERM and SIGKILL.
const GRACE: Duration = Duration::from_secs(2);
/// A process that outlasts SIGKILL by this much is another user's, or stuck in the kernel.
const LAST_RESORT: Duration = Duration::from_secs(10);
const LOOK_EVERY: Duration = Duration::from_millis(5);

/// Ends and reaps every descendant of this process, which must be a subreaper.
pub fn stop_descendants() {
    let start = Instant::now();
    if has_children() {
        // One that is suspended must go on, to see the request.
        signal_descendants(&[Signal::TERM, Signal::CONT]);
    }
    while has_children() && start.elapsed() < GRACE + LAST_RESORT {
        if start.elapsed() >= GRACE {
            signal_descendants(&[Signal::KILL]);
        }
        sleep(LOOK_EVERY);
    }
}

/// Reaps those that have ended.
fn has_children() -> bool {
    loop {
        match process::wait(WaitOptions::NOHANG) {
            Ok(Some(_)) => {}
            other => return other.is_ok(),
        }
    }
}

fn signal_descendants(signals: &[Signal]) {
    let mut children: HashMap<Pid, Vec<Pid>> = HashMap::new();
    for entry in fs::read_dir("/proc").into_iter().flatten().flatten() {
        let stat = fs::read(entry.path().join("stat")).unwrap_or_default();
        if let Some((child, parent)) = parse_stat(&String::from_utf8_lossy(&stat)) {
            children.entry(parent).or_default().push(child);
        }
    }
    // Parents go first, so that they do not see their children die and start others.
    let mut parents = vec![process::getpid()];
    while let Some(parent) = parents.pop() {
        for child in children.remove(&parent).unwrap_or_default() {
            for &signal in signals {
                // It may have ended since the list was made.
                let _ = process::kill_process(child, signal);
            }
            parents.push(child);
        }
    }
}

/// The process and its parent, from `PID (NAME) STATE PARENT ...`. The name may hold anything.
fn parse_stat(stat: &str) -> Option<(Pid, Pid)> {
    let number = |text: &str| Pid::from_raw(text.parse::<u32>().ok()?.try_into().ok()?);
    let (process, _) = stat.split_once(' ')?;
    let (_, rest) = stat.rsplit_once(") ")?;
    Some((number(process)?, number(rest.split(' ').nth(1)?)?))
}

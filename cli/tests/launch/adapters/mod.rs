//! `viaduct adapter` and `viaduct stats` on simulated cards that are shared.

mod changes;
mod monitoring;
mod refusals;

use std::collections::BTreeMap;
use std::fs;

use rustix::process::Signal;
use serde_json::Value;

use crate::scratch::{Job, Scratch, VIADUCT};

/// `node0` and `node1` share `card0`, and `node2` is alone on `card1`.
const CLUSTER: &str = r#"
[[card]]
profiles = "profiles"
[[card]]
[[node]]
card = "card0"
[[node]]
card = "card0"
[[node]]
card = "card1"
"#;
const HOSTS: [&str; 5] = ["node0", "node1", "node2", "card0", "card1"];
/// Would end a string, start a comment, add a label or run a command, if it were not plain text.
const AWKWARD: &str = r#"a "b" \n #{x="y"},$(z) <i>网"#;

struct Lab {
    scratch: Scratch,
    sim: Job,
    nics: BTreeMap<&'static str, String>,
}

impl Lab {
    fn new() -> Self {
        let scratch = Scratch::new();
        fs::write(scratch.path("lab.toml"), CLUSTER).unwrap();
        Self::start(scratch)
    }

    fn start(scratch: Scratch) -> Self {
        let mut sim = scratch.viaduct(&["sim", "--cluster", "lab.toml"]);
        let nics = HOSTS.map(|host| (host, sim.line().replace("VIADUCT_NIC=", "")));
        let nics = nics.into();
        Self { scratch, sim, nics }
    }

    fn stop(self) -> Scratch {
        self.sim.signal(Signal::TERM);
        self.sim.succeeds();
        self.scratch
    }

    /// Runs `viaduct` with the words of `line`, in which `AWKWARD` stands for that name.
    fn on(&self, host: &str, line: &str) -> Job {
        let words = line.split(' ').map(|word| word.replace("AWKWARD", AWKWARD));
        let mut command = self.scratch.command(VIADUCT);
        Job::start(command.env("VIADUCT_NIC", &self.nics[host]).args(words))
    }

    #[track_caller]
    fn json(&self, host: &str, line: &str) -> Value {
        serde_json::from_str(&self.on(host, &format!("{line} --json")).succeeds()).unwrap()
    }

    /// Two programs that hold a connection between `node0` and `node1`.
    fn hold(&self) -> [Job; 2] {
        self.scratch.build("cli/tests/launch/holder.c");
        let mut jobs = [("node0", "node1"), ("node1", "node0")].map(|(own, peer)| {
            (self.scratch).attach(self.nics[own].as_ref(), "holder", &["--hold", peer])
        });
        jobs.iter_mut()
            .for_each(|it| assert_eq!(it.line(), "ready"));
        jobs
    }

    /// All that is known of `card0`: its adapters, and the files in its folder.
    fn state(&self) -> (Value, BTreeMap<String, String>) {
        let files = fs::read_dir(self.scratch.path("profiles")).unwrap();
        let files = files.map(|file| file.unwrap().path());
        let files = files.map(|it| (it.display().to_string(), fs::read_to_string(it).unwrap()));
        (self.json("card0", "adapter list"), files.collect())
    }
}

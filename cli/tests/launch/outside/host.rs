//! A network namespace that stands for a machine, and a simulator on it.

use std::process::Command;

use rustix::process::Signal;
use serde_json::Value;

use crate::scratch::{Job, Scratch, VIADUCT, eventually};

/// It lasts as long as the process that holds it.
pub struct Host<'a> {
    scratch: &'a Scratch,
    holder: Job,
}

impl<'a> Host<'a> {
    /// One in a new user namespace, whose root this user is.
    pub fn new(scratch: &'a Scratch) -> Self {
        let mut unshare = scratch.command("unshare");
        Self::held_by(scratch, unshare.args(["--user", "--map-root-user"]))
    }

    /// Another of the same user namespace, with a cable from its `eth0` to `port` of this one.
    pub fn neighbour(&self, port: &str) -> Self {
        let other = Self::held_by(self.scratch, &mut self.command("unshare"));
        let id = other.holder.id().as_raw_nonzero();
        self.sh(&format!(
            "ip link add name {port} up type veth peer name eth0 netns {id}"
        ));
        other.sh("ip link set dev eth0 up");
        other
    }

    fn held_by(scratch: &'a Scratch, unshare: &mut Command) -> Self {
        let script = "ip link set dev lo up && echo && exec cat";
        let mut holder = Job::start(unshare.args(["--net", "sh", "-c", script]));
        holder.line();
        Self { scratch, holder }
    }

    pub fn command(&self, program: &str) -> Command {
        let id = self.holder.id().as_raw_nonzero().to_string();
        let mut command = self.scratch.command("nsenter");
        command.args(["--target", &id, "--user", "--net", "--preserve-credentials"]);
        command.arg(program);
        command
    }

    /// Starts a program with arguments that have spaces between them.
    pub fn start(&self, program: &str, arguments: &str) -> Job {
        Job::start(self.command(program).args(arguments.split_whitespace()))
    }

    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        Job::start(self.command("sh").args(["-e", "-c", script])).succeeds()
    }

    /// Starts `viaduct sim` with one node, and with time-outs that outlast a busy machine.
    #[track_caller]
    pub fn sim(&self, arguments: &str) -> Sim<'_> {
        let arguments = format!("sim -n 1 --time-scale 10 --link-stats {arguments}");
        let mut job = self.start(VIADUCT, &arguments);
        let nic = job.line().strip_prefix("VIADUCT_NIC=").unwrap().to_owned();
        let host = self;
        Sim { host, job, nic }
    }

    /// Waits until `address` answers a ping of so many bytes. Linux's ARP gives up after three
    /// seconds, so one attempt is not enough on a busy machine.
    #[track_caller]
    pub fn ping(&self, address: &str, bytes: usize) {
        let arguments = format!("-n -c 1 -W 20 -s {bytes} -p c0ffee {address}");
        eventually(|| {
            let report = self.start("ping", &arguments).end().output;
            for complaint in ["wrong data", "BAD CHECKSUM", "truncated"] {
                assert!(!report.contains(complaint), "{report}");
            }
            report.contains(&format!("{} bytes from {address}", bytes + 8))
        });
    }
}

pub struct Sim<'a> {
    host: &'a Host<'a>,
    pub job: Job,
    nic: String,
}

impl Sim<'_> {
    /// Starts a program on its node.
    pub fn start(&self, program: &str, arguments: &str) -> Job {
        let mut command = self.host.command(program);
        command.env("VIADUCT_NIC", &self.nic);
        Job::start(command.args(arguments.split_whitespace()))
    }

    pub fn counters<const N: usize>(&self, names: [&str; N]) -> [u64; N] {
        let stats = self.start(VIADUCT, "stats --json").succeeds();
        let stats: Value = serde_json::from_str(&stats).unwrap();
        names.map(|name| stats["counters"][name].as_u64().unwrap())
    }

    /// Checks that its card sends and receives at least so many bytes during `work`.
    #[track_caller]
    pub fn carries(&self, work: impl FnOnce() -> [u64; 2]) -> [u64; 2] {
        let names = ["tx_bytes", "rx_bytes"];
        let (before, payload, after) = (self.counters(names), work(), self.counters(names));
        for (way, name) in names.iter().enumerate() {
            let counted = after[way] - before[way];
            assert!(counted >= payload[way], "{name}: {counted} of {payload:?}");
        }
        payload
    }

    /// Returns its warnings, and after them the line of `--link-stats`.
    #[track_caller]
    pub fn stop(self) -> String {
        self.job.signal(Signal::TERM);
        let ended = self.job.end();
        assert_eq!(ended.code, Some(0), "{ended:?}");
        ended.errors
    }
}

/// A count in the line of `--link-stats`.
#[track_caller]
pub fn count(errors: &str, name: &str) -> u64 {
    let mut counts = errors
        .split_whitespace()
        .filter_map(|it| it.split_once('='));
    let (_, count) = counts.find(|(key, _)| *key == name).expect(errors);
    count.parse().unwrap()
}

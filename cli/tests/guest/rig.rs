//! A simulated pair of cards: node0 is a guest's, and node1 has the simulator's own agent.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use rustix::process::Signal;
use serde_json::Value;

use crate::guest::{Guest, Task, as_user};
use crate::scratch::{Job, Scratch, VIADUCT, eventually};

/// The guest's agent, as root starts it.
pub const AGENT: &str = "viaduct agent --pci $PCI --config $CONFIG";

pub const TIME_SCALE: &str = "20";
/// Each command has a limit of its own. This one is for the programs outside the guest.
const HUNG: Duration = Duration::from_secs(3600);

const PROGRAMS: [&str; 4] = [
    "examples/filecopy.c",
    "examples/pingpong.c",
    "cli/tests/guest/client.c",
    "cli/tests/launch/probe.c",
];

pub struct Rig {
    pub guest: Guest,
    simulator: Job,
    card: String,
    peer: String,
    pub scratch: Scratch,
}

pub fn in_checkout(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

/// The libfabric provider that is under test.
pub fn provider() -> PathBuf {
    Path::new(VIADUCT).with_file_name("deps/libviaduct_fi.so")
}

/// `ci/guest/run.sh`, with the `viaduct` that is under test.
pub fn launcher(scratch: &Scratch) -> Command {
    let mut command = guest_script(scratch, "ci/guest/run.sh");
    command.args(["--time-scale", TIME_SCALE]);
    command
}

/// Either of the scripts that boot a guest.
pub fn guest_script(scratch: &Scratch, path: &str) -> Command {
    let mut command = scratch.command(in_checkout(path));
    // It may have to fetch the guest, into this build's folder and through the user's proxy.
    let is_needed = |name: &str| name.to_ascii_lowercase().ends_with("_proxy");
    command.envs(std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_needed)));
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap();
    command.env("CARGO_TARGET_DIR", target);
    command.args(["--viaduct", VIADUCT]);
    command
}

fn boot(scratch: &Scratch, card: &str, iommu: &str) -> Guest {
    let mut command = launcher(scratch);
    command.args(["--card", card, "--iommu", iommu]);
    command.args(["--qemu", "-action", "--qemu", "reboot=reset"]);
    for source in PROGRAMS {
        command
            .arg("--copy")
            .arg(Path::new(source).file_stem().unwrap());
    }
    command.args(["--copy", "remap", "--copy"]).arg(provider());
    Guest::boot(&mut command)
}

impl Rig {
    pub fn new() -> Self {
        let scratch = Scratch::hung_after(HUNG, "tmp");
        PROGRAMS.iter().for_each(|source| scratch.build(source));
        let mut cc = scratch.compiler("cc", "cli/tests/guest/remap.c");
        Job::start(cc.arg("-lfabric")).succeeds();
        let mut simulator = scratch.viaduct(&["sim", "--vfio-user", "--time-scale", TIME_SCALE]);
        let [card, peer] = [(); 2].map(|()| simulator.line().split_once('=').unwrap().1.to_owned());
        Self {
            guest: boot(&scratch, &card, "48"),
            simulator,
            card,
            peer,
            scratch,
        }
    }

    /// Kills QEMU, and gives the same card to a guest whose IOMMU has this many address bits.
    pub fn replace_guest(&mut self, iommu: &str) {
        self.guest.cut_power();
        self.guest = boot(&self.scratch, &self.card, iommu);
    }

    /// Stops the simulator, and returns what it has complained of.
    pub fn stop(mut self) -> String {
        self.guest.cut_power();
        self.simulator.signal(Signal::TERM);
        self.simulator.end().errors
    }

    #[track_caller]
    pub fn start_agent(&mut self) -> Task {
        let agent = self.guest.start(AGENT);
        self.guest.await_output(&agent, "VIADUCT_NIC=");
        agent
    }

    /// Runs a command as the unprivileged user, and returns its output.
    #[track_caller]
    pub fn user(&mut self, command: &str) -> String {
        self.guest.run(&as_user(command)).succeeds()
    }

    /// Starts a program on node1, with `viaduct` on its `PATH`.
    pub fn on_peer(&self, program: impl AsRef<OsStr>, arguments: &[&str]) -> Job {
        let folders = std::env::var_os("PATH").unwrap();
        let own = Path::new(VIADUCT).parent().unwrap().to_owned();
        let folders = [own].into_iter().chain(std::env::split_paths(&folders));
        let mut command = self.scratch.command(program);
        command.env("PATH", std::env::join_paths(folders).unwrap());
        Job::start(command.env("VIADUCT_NIC", &self.peer).args(arguments))
    }

    /// What `viaduct info` says of the resources of the guest's card.
    pub fn resources(&mut self) -> Value {
        let info: Value = serde_json::from_str(&self.user("viaduct info --json")).unwrap();
        info["resources"].clone()
    }

    /// Waits until the guest's agent has taken back all that its clients had.
    #[track_caller]
    pub fn await_reclaimed(&mut self) {
        eventually(|| {
            let resources = self.resources();
            let mut kinds = resources.as_object().unwrap().values();
            kinds.all(|kind| kind["in_use"] == 0)
        });
    }

    /// How often the guest's kernel has had the agent's vector, and those of clients.
    pub fn interrupts(&mut self) -> (u64, u64) {
        let table = self.guest.run("grep vfio-msix /proc/interrupts").succeeds();
        let count = |line: &str| {
            line.split_whitespace()
                .nth(1)
                .unwrap()
                .parse::<u64>()
                .unwrap()
        };
        let (agent, clients): (Vec<_>, _) = table.lines().partition(|it| it.contains("msix[0]"));
        let [agent, clients] = [agent, clients].map(|lines| lines.into_iter().map(count).sum());
        (agent, clients)
    }
}

//! A simulated card and a guest with Soft-RoCE, on one switch.

use std::cell::Cell;
use std::net::{Ipv4Addr, TcpListener};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::process::Command;
use std::sync::Mutex;
use std::time::Duration;

use rustix::process::Signal;
use serde_json::Value;

use crate::guest::{Guest, Outcome, Task};
use crate::rig::{guest_script, in_checkout};
use crate::scratch::{Job, Scratch, VIADUCT};

pub const CARD: &str = "10.0.0.1";
pub const LINUX: &str = "10.0.0.254";

/// Only a program that has hung takes this long.
const HUNG: &str = "600";

static MACHINE: Mutex<Option<Machine>> = Mutex::new(None);

/// What the tests share.
struct Machine {
    guest: Guest,
    to_guest: u16,
    to_host: u16,
    scratch: Scratch,
}

pub struct Network {
    machine: Machine,
    nic: String,
    /// Programs that end once the simulator has.
    lingering: Vec<Job>,
    /// The bytes sent and received at the last [`assert_carried`](Self::assert_carried).
    carried: Cell<[u64; 2]>,
}

/// `ci/guest/peer.sh`, with the `viaduct` that is under test.
pub fn launcher(scratch: &Scratch) -> Command {
    guest_script(scratch, "ci/guest/peer.sh")
}

pub fn stop_guest() {
    MACHINE.lock().unwrap().take();
}

/// Runs a test on a simulator with these options. If they make it lose frames, the test must have
/// suffered from that.
pub fn with(options: &str, test: fn(&mut Network)) {
    let machine = MACHINE.lock().unwrap().take().unwrap_or_else(Machine::boot);
    let line = format!("sim -n 1 --outside unix-listen:switch --link-stats {options}");
    let mut simulator = machine.scratch.viaduct(&Vec::from_iter(line.split(' ')));
    let mut network = Network {
        machine,
        nic: simulator.line().split_once('=').unwrap().1.into(),
        lingering: Vec::new(),
        carried: Cell::default(),
    };
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        // Verbs gives ARP only one try.
        let reach = format!("ip link set eth0 mtu 1500; until ping -c 1 -W 1 {CARD}; do :; done");
        network.linux(&reach).succeeds();
        test(&mut network);
        ["resends", "rx_duplicate", "rx_out_of_order"].map(|name| network.counter(name))
    }));
    simulator.signal(Signal::TERM);
    let ended = simulator.end();
    let repairs = outcome.unwrap_or_else(|panic| {
        eprint!("{}", ended.errors);
        resume_unwind(panic)
    });
    assert_eq!(ended.code, Some(0), "{ended:?}");
    let is_lossy = options.contains("--loss");
    assert_eq!(ended.errors.contains("lost=0"), !is_lossy, "{ended:?}");
    assert!(!is_lossy || repairs != [0; 3], "{ended:?}");
    network.lingering.into_iter().for_each(|job| _ = job.end());
    *MACHINE.lock().unwrap() = Some(network.machine);
}

/// It lies below those that Linux gives to sockets which ask for any, so it stays free.
fn free_port(first: u16) -> u16 {
    let mut ports = std::iter::repeat_with(|| first + fastrand::u16(..5000));
    let is_free = |port: &u16| TcpListener::bind((Ipv4Addr::LOCALHOST, *port)).is_ok();
    ports.find(is_free).unwrap()
}

impl Machine {
    fn boot() -> Self {
        let scratch = Scratch::hung_after(Duration::from_secs(7200), "tmp");
        scratch.build("examples/via_rping.c");
        scratch.build("examples/via_rc_pingpong.c");
        scratch.build("cli/tests/guest/peer/via.c");
        let (to_guest, to_host) = (free_port(20_000), free_port(25_000));
        let mut command = launcher(&scratch);
        command.args(["--switch", "switch", "--build"]);
        command.arg(in_checkout("cli/tests/guest/peer/verbs.c"));
        command.args(["--to-guest", &to_guest.to_string()]);
        command.args(["--to-host", &to_host.to_string()]);
        Self {
            guest: Guest::boot(&mut command),
            to_guest,
            to_host,
            scratch,
        }
    }
}

impl Network {
    pub fn guest(&mut self) -> &mut Guest {
        &mut self.machine.guest
    }

    pub fn port_to_guest(&self) -> u16 {
        self.machine.to_guest
    }

    pub fn port_to_host(&self) -> u16 {
        self.machine.to_host
    }

    #[track_caller]
    pub fn linux(&mut self, command: &str) -> Outcome {
        (self.guest()).run(&format!("timeout {HUNG} sh -o pipefail -c '{command}'"))
    }

    /// Starts a server in the guest, and waits until a shell's condition shows that it listens.
    #[track_caller]
    pub fn start_on_linux(&mut self, command: &str, listens: &str) -> Task {
        let server = self.guest().start(&format!("timeout {HUNG} {command}"));
        self.guest().await_that(&server, listens);
        server
    }

    /// Starts a program on the card.
    pub fn start(&self, program: &str, arguments: &str) -> Job {
        let scratch = &self.machine.scratch;
        let mut command = scratch.command("timeout");
        command.arg(HUNG).arg(scratch.path(program));
        command.args(arguments.split_whitespace());
        Job::start(command.env("VIADUCT_NIC", &self.nic))
    }

    /// The same, for one whose first line says that it listens.
    #[track_caller]
    pub fn start_server(&self, program: &str, arguments: &str) -> Job {
        let mut server = self.start(program, arguments);
        server.line();
        server
    }

    pub fn outlast(&mut self, program: Job) {
        self.lingering.push(program);
    }

    pub fn counter(&self, name: &str) -> u64 {
        let mut command = self.machine.scratch.command(VIADUCT);
        command.env("VIADUCT_NIC", &self.nic);
        let page = Job::start(command.args(["stats", "--json"])).succeeds();
        let stats: Value = serde_json::from_str(&page).unwrap();
        stats["counters"][name].as_u64().unwrap()
    }

    /// Checks that at least so many bytes have passed through the RTL in each direction, since the
    /// last such check.
    #[track_caller]
    pub fn assert_carried(&self, payload: u64) {
        let after = ["tx_bytes", "rx_bytes"].map(|name| self.counter(name));
        let before = self.carried.replace(after);
        let bytes = [0, 1].map(|way| after[way] - before[way]);
        assert!(
            bytes.iter().all(|it| *it >= payload),
            "{bytes:?} of {payload}"
        );
    }
}

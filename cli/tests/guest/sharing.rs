//! Two guests on one card, each with an adapter of its own behind VFIO.

use std::thread;
use std::time::Duration;

use rustix::process::Signal;

use crate::guest::{Guest, Task, as_user};
use crate::rig::{AGENT, TIME_SCALE, launcher};
use crate::scratch::{Job, Scratch, VIADUCT};

/// The fields are dropped in this order.
struct Tenants {
    guests: [Guest; 2],
    agents: [Task; 2],
    /// Those of the guests, and then the management node's.
    sockets: [String; 3],
    simulator: Job,
    scratch: Scratch,
}

fn start_agent(guest: &mut Guest) -> Task {
    let agent = guest.start(AGENT);
    guest.await_output(&agent, "VIADUCT_NIC=");
    agent
}

impl Tenants {
    fn new() -> Self {
        let scratch = Scratch::hung_after(Duration::from_secs(3600), "tmp");
        scratch.build("examples/pingpong.c");
        scratch.build("cli/tests/launch/probe.c");
        let line = ["sim", "--shared", "--vfio-user=all", "--time-scale"];
        let mut simulator = scratch.viaduct(&[&line[..], &[TIME_SCALE]].concat());
        let sockets = [(); 3].map(|()| simulator.line().split_once('=').unwrap().1.to_owned());
        let mut guests = thread::scope(|scope| {
            let boots = [0, 1].map(|node| {
                let mut command = launcher(&scratch);
                command.args(["--card", &sockets[node], "--node", &node.to_string()]);
                command.args(["--copy", "pingpong", "--copy", "probe"]);
                scope.spawn(move || Guest::boot(&mut command))
            });
            boots.map(|boot| boot.join().unwrap())
        });
        Self {
            agents: guests.each_mut().map(start_agent),
            guests,
            sockets,
            simulator,
            scratch,
        }
    }

    /// Runs a command outside the guests, on one of the nodes.
    fn outside(&self, node: usize, program: &str, arguments: &[&str]) -> Job {
        let mut command = self.scratch.command(program);
        command.env("VIADUCT_NIC", &self.sockets[node]);
        Job::start(command.args(arguments))
    }

    /// Has `command` listen in node1 and call from node0, and returns the output of the latter.
    fn meet(&mut self, command: &str) -> String {
        let [client, server] = &mut self.guests;
        let listener = server.start(&as_user(&format!("{command} --listen")));
        let caller = client.start(&as_user(&format!("{command} --peer node1")));
        let output = client.join(caller).succeeds();
        server.join(listener).succeeds();
        output
    }

    fn pass_self_test(&mut self, options: &str) {
        let command = format!("viaduct selftest {options}");
        let list = self.guests[0].run(&format!("{command} --list")).succeeds();
        let report = self.meet(&command);
        let summary = report.lines().last().unwrap();
        println!("{summary}");
        let cases = list.lines().count();
        assert_eq!(summary, format!("{cases} passed, 0 failed"));
    }

    /// The simulator has found no broken rule.
    fn finish(mut self) {
        self.guests.iter_mut().for_each(Guest::cut_power);
        self.simulator.signal(Signal::TERM);
        self.simulator.succeeds();
    }
}

pub fn two_guests_on_one_card_pass_the_self_test_and_outlive_one_another() {
    let mut tenants = Tenants::new();
    tenants.pass_self_test("--quick");

    // The agent of a guest notices by itself that its link has gone, and that it is back.
    let guest = &mut tenants.guests[0];
    let waiter = guest.start(&as_user("probe sleep"));
    guest.await_output(&waiter, "ready");
    (tenants.outside(0, VIADUCT, &["link", "pcie", "down"])).succeeds();
    let guest = &mut tenants.guests[0];
    guest.join(waiter).ends_with(0, &["agent has gone"]);
    (tenants.outside(0, VIADUCT, &["link", "pcie", "up"])).succeeds();
    tenants.guests[0].await_that(&tenants.agents[0], "viaduct info >/dev/null 2>&1");
    assert!(tenants.meet("pingpong").contains("100 round trips"));

    // The survivor's agent and its program are still those from before.
    let listener = tenants.guests[1].start(&as_user("pingpong --listen"));
    tenants.guests[0].cut_power();
    (tenants.outside(2, "./pingpong", &["--peer", "node1"])).succeeds();
    tenants.guests[1].join(listener).succeeds();
    tenants.finish();
}

pub fn two_guests_on_one_card_pass_the_whole_self_test() {
    let mut tenants = Tenants::new();
    tenants.pass_self_test("");
    tenants.finish();
}

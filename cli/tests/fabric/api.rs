//! Runs the cases of the C program in `api/`, which has one end on each of two cards.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use rustix::process::Signal;

use crate::scratch::{Job, Scratch, VIADUCT, eventually};
use crate::{command, counters, scratch, traffic};

struct Rig {
    sim: Job,
    nics: [OsString; 2],
    program: PathBuf,
    scratch: Scratch,
}

impl Rig {
    /// Builds the cases of one file.
    fn new(file: &str) -> Self {
        Self::with_options(file, &[])
    }

    /// The same, with options for `viaduct sim`.
    fn with_options(file: &str, options: &[&str]) -> Self {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fabric/api");
        let scratch = scratch();
        let mut cc = scratch.command("cc");
        cc.args([
            "-std=gnu11",
            "-pthread",
            "-g",
            "-Wall",
            "-Wextra",
            "-Werror",
        ]);
        cc.args(["harness.c", file].map(|name| folder.join(name)));
        Job::start(cc.args(["-o", "cases", "-lfabric"])).succeeds();
        let mut sim = scratch.viaduct(&[&["sim"], options].concat());
        let nics = [(); 2].map(|()| sim.line().strip_prefix("VIADUCT_NIC=").unwrap().into());
        let program = scratch.path("cases");
        Self {
            sim,
            nics,
            program,
            scratch,
        }
    }

    fn start(&self) -> Job {
        Job::start(command(&self.scratch, "", &self.program).args(&self.nics))
    }

    fn kill_node_1(&self, program: &mut Job) {
        assert_eq!(program.line(), "connected");
        let mut viaduct = command(&self.scratch, &self.nics[1], VIADUCT);
        Job::start(viaduct.args(["link", "pcie", "down"])).succeeds();
    }

    /// The program prints the least that node 0 must have sent.
    fn passes(&self) {
        let payload: u64 = self.start().succeeds().trim().parse().unwrap();
        let ([sent, _], [_, received]) = self
            .nics
            .each_ref()
            .map(|nic| traffic(&self.scratch, nic))
            .into();
        assert!(
            sent.min(received) >= payload,
            "{sent} and {received} of {payload}"
        );
    }
}

#[test]
fn only_what_is_implemented_is_offered() {
    Rig::new("offers.c").passes();
}

#[test]
fn connections_carry_private_data_and_wake_descriptors() {
    Rig::new("connections.c").passes();
}

#[test]
fn messages_injects_rma_and_shared_receives_move_their_data() {
    Rig::new("transfers.c").passes();
}

/// Any limit that InfiniBand can express is below 7.
#[test]
fn a_send_is_retried_until_its_receive_is_posted() {
    let rig = Rig::new("waiting.c");
    let mut program = rig.start();
    eventually(|| counters(&rig.scratch, &rig.nics[0], ["rnr_naks"]) > [20]);
    program.type_in("\n");
    program.succeeds();
}

#[test]
fn faults_and_a_dead_peer_give_errors_and_a_shutdown() {
    Rig::new("faults.c").passes();
}

#[test]
fn a_send_to_a_silent_node_fails_and_ends_the_connection() {
    let rig = Rig::with_options("silence.c", &["--peer-timeout", "off"]);
    let mut program = rig.start();
    rig.kill_node_1(&mut program);
    program.type_in("\n");
    program.succeeds();
}

#[test]
fn a_send_whose_retries_run_out_raises_the_alarm() {
    let rig = Rig::with_options("silence.c", &["--peer-timeout", "off"]);
    let mut cases = command(&rig.scratch, "", &rig.program);
    let mut program = Job::start(cases.args(&rig.nics).env("FI_VIADUCT_EXIT_ON_FAILURE", "1"));
    rig.kill_node_1(&mut program);
    program.type_in("\n");
    let ended = program.end();
    assert_eq!(ended.code, Some(1), "{ended:?}");
    assert!(ended.errors.contains("10.0.0.2 has broken"), "{ended:?}");
}

#[test]
fn a_program_that_only_receives_hears_of_a_dead_node_with_or_without_rxm() {
    let rig = Rig::with_options("receiving.c", &["--peer-timeout", "0.2"]);
    let mut program = rig.start();
    rig.kill_node_1(&mut program);
    program.succeeds();
}

#[test]
fn the_loss_of_the_agent_ends_every_wait() {
    let rig = Rig::new("orphan.c");
    let mut program = rig.start();
    assert_eq!(program.line(), "connected");
    rig.sim.signal(Signal::KILL);
    program.succeeds();
}

#[test]
fn rxm_moves_a_message_that_is_longer_than_the_cards_longest() {
    Rig::new("long.c").passes();
}

//! A client, the agent or the whole guest ends without warning.

use std::fs::{self, File};
use std::thread::sleep;
use std::time::Duration;

use serde_json::Value;

use crate::guest::{Task, as_user};
use crate::rig::{AGENT, Rig};
use crate::scratch::{Job, VIADUCT, eventually};
use crate::transfers::copy_there_and_back;

const KILLED: i32 = 128 + libc::SIGKILL;
const BROKEN: &str = "the connection has broken";
/// No test lasts long enough to copy this much.
const ENDLESS_BYTES: u64 = 1 << 32;

/// Has node1 send to the guest, and returns both ends once the first piece has been saved.
fn start_inflow(rig: &mut Rig) -> (Task, Job) {
    let endless = File::create(rig.scratch.path("endless")).unwrap();
    endless.set_len(ENDLESS_BYTES).unwrap();
    rig.guest.run("rm -f sink").succeeds();
    let receiver = rig.guest.start(&as_user("filecopy --listen sink"));
    let sender = rig.on_peer("./filecopy", &["--peer", "node0", "endless"]);
    rig.guest.await_that(&receiver, "[ -s sink ]");
    (receiver, sender)
}

pub fn a_client_killed_in_mid_transfer_is_reclaimed(rig: &mut Rig) {
    rig.start_agent();
    let (receiver, sender) = start_inflow(rig);
    rig.guest.signal(receiver, "KILL").ends_with(KILLED, &[]);
    sender.fails(1, BROKEN);
    rig.await_reclaimed();

    let receiver = rig.on_peer("./filecopy", &["--listen", "sink"]);
    rig.user(&format!("truncate -s {ENDLESS_BYTES} endless"));
    let sender = rig.guest.start(&as_user("filecopy --peer node1 endless"));
    eventually(|| fs::metadata(rig.scratch.path("sink")).is_ok_and(|sink| sink.len() > 0));
    rig.guest.signal(sender, "KILL").ends_with(KILLED, &[]);
    receiver.fails(1, BROKEN);
    rig.await_reclaimed();
    copy_there_and_back(rig, 5000);
}

pub fn clients_outlive_their_agent_and_a_new_one_opens_the_card(rig: &mut Rig) {
    let agent = rig.start_agent();
    let commands = [
        "client outlive",
        "probe listen",
        "probe sleep",
        "probe spin",
    ];
    let [idle, waiters @ ..] = commands.map(|command| {
        let client = rig.guest.start(&as_user(command));
        rig.guest.await_output(&client, "ready");
        client
    });
    let (receiver, sender) = start_inflow(rig);
    rig.guest.signal(agent, "KILL").ends_with(KILLED, &[]);
    let gone = ["the card's agent has gone"];
    rig.guest.join(receiver).ends_with(1, &gone);
    for waiter in waiters {
        rig.guest.join(waiter).ends_with(0, &gone);
    }

    rig.start_agent();
    stop(sender);
    copy_there_and_back(rig, 5000);
    rig.guest.signal(idle, "USR1").ends_with(0, &gone);
}

pub fn an_idle_receiver_hears_from_its_agents_probes_that_its_peer_has_died(rig: &mut Rig) {
    const PROBE_BYTES: u64 = 322;
    let agent = rig.guest.start(&format!("{AGENT} --peer-timeout 0.05"));
    rig.guest.await_output(&agent, "VIADUCT_NIC=");
    let receiver = rig.guest.start(&as_user("filecopy --listen sink"));
    let mut sender = rig.on_peer("./filecopy", &["--peer", "node0", "/dev/stdin"]);
    // That is one piece, after which the connection idles.
    sender.type_in(&"\n".repeat(256 << 10));
    rig.guest.await_that(&receiver, "[ -s sink ]");
    let received = || {
        let stats = rig.on_peer(VIADUCT, &["stats", "--json"]).succeeds();
        let stats: Value = serde_json::from_str(&stats).unwrap();
        stats["counters"]["rx_bytes"].as_u64().unwrap()
    };
    let before = received();
    eventually(|| {
        sleep(Duration::from_millis(500));
        received() >= before + 3 * PROBE_BYTES
    });

    rig.on_peer(VIADUCT, &["link", "pcie", "down"]).succeeds();
    rig.guest.join(receiver).ends_with(1, &[BROKEN]);
    stop(sender);
    rig.on_peer(VIADUCT, &["link", "pcie", "up"]).succeeds();
    copy_there_and_back(rig, 5000);
}

pub fn the_card_works_after_a_reboot_in_mid_transfer(rig: &mut Rig) {
    rig.start_agent();
    let (_, sender) = start_inflow(rig);
    rig.guest.reboot();
    stop(sender);
    rig.start_agent();
    copy_there_and_back(rig, 5000);
}

pub fn the_card_of_a_guest_that_dies_works_behind_a_39_bit_iommu(rig: &mut Rig) {
    let mappable = |rig: &mut Rig| rig.resources()["mapped_bytes"]["limit"].as_u64().unwrap();
    rig.start_agent();
    assert!(mappable(rig) > 1 << 47);
    let (_, sender) = start_inflow(rig);
    rig.replace_guest("39");
    stop(sender);
    rig.start_agent();
    assert!((1 << 38..1 << 39).contains(&mappable(rig)));
    copy_there_and_back(rig, 50_000);
}

/// Its agent's probes would end it too, but only after seconds of the simulator's slow time.
fn stop(peer: Job) {
    peer.signal(rustix::process::Signal::KILL);
    peer.end();
}

//! `viaduct info` and `viaduct stats` on a running simulator, and `VIADUCT_HOSTS`.

use std::ffi::OsStr;
use std::fs;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::scratch::{Job, Scratch, VIADUCT, eventually};

const HOLDER: &str = "cli/tests/launch/holder.c";

fn ask(scratch: &Scratch, nic: &OsStr, arguments: &[&str]) -> Job {
    Job::start(
        scratch
            .command(VIADUCT)
            .env("VIADUCT_NIC", nic)
            .args(arguments),
    )
}

fn json(scratch: &Scratch, nic: &OsStr, arguments: &[&str]) -> Value {
    let output = ask(scratch, nic, &[arguments, &["--json"]].concat()).succeeds();
    serde_json::from_str(&output).unwrap()
}

/// Whether a line of `text` consists of these words.
fn has_line(text: &str, words: &str) -> bool {
    text.lines()
        .any(|line| line.split_whitespace().eq(words.split(' ')))
}

#[test]
fn info_and_stats_follow_two_programs_until_one_is_killed() {
    let scratch = Scratch::new();
    scratch.build(HOLDER);
    let (_sim, [near, far]) = scratch.sim();
    let fresh = json(&scratch, &far, &["info"]);
    assert_eq!(fresh["card"]["address"], "10.0.0.2");
    assert_eq!(fresh["card"]["mac"], "02:00:0a:00:00:02");
    assert_eq!(
        fresh["resources"]["vis"],
        json!({ "in_use": 0, "limit": 20_478 })
    );
    assert!(fresh["resources"]["regions"]["limit"].as_u64() >= Some(16_384));
    assert_eq!(json(&scratch, &far, &["stats"])["counters"]["rx_frames"], 0);

    let ends = [(&near, "node1"), (&far, "node0")];
    let mut jobs = ends.map(|(nic, peer)| scratch.attach(nic, "holder", &["--hold", peer]));
    jobs.iter_mut()
        .for_each(|job| assert_eq!(job.line(), "ready"));
    let info = json(&scratch, &far, &["info"]);
    let in_use = ["vis", "regions", "cqs"].map(|key| info["resources"][key]["in_use"].clone());
    assert_eq!(in_use, [2, 1, 1]);
    let [idle, connected] = &info["vis"].as_array().unwrap()[..] else {
        panic!("{info}");
    };
    assert_eq!([&idle["state"], &idle["level"]], ["idle", "unreliable"]);
    assert_eq!(
        [&connected["state"], &connected["peer_address"]],
        ["connected", "10.0.0.1"]
    );
    let text = ask(&scratch, &far, &["info"]).succeeds();
    assert!(has_line(&text, "VIs 2 20478"), "{text}");
    let row = format!(
        "3 {} reception connected VI 3 of 10.0.0.1",
        connected["nic_handle"]
    );
    assert!(has_line(&text, &row), "{text}");

    let [ours, theirs] = [&near, &far].map(|nic| json(&scratch, nic, &["info", "--vi", "3"]));
    assert_eq!(ours["findings"][0]["code"], "quiet");
    assert!(ours["progress"]["send_psn"].is_u64());
    assert_eq!(
        ours["progress"]["send_psn"],
        theirs["progress"]["receive_psn"]
    );
    let sent = json(&scratch, &near, &["stats"])["counters"]["tx_frames"].clone();
    assert!(
        sent.as_u64() >= Some(3),
        "ARP, REQ and RTU at least, not {sent}"
    );
    eventually(|| {
        let sent = &json(&scratch, &near, &["stats"])["counters"]["tx_frames"];
        let text = ask(&scratch, &far, &["stats"]).succeeds();
        has_line(&text, &format!("rx_frames {sent}"))
    });

    let stats = json(&scratch, &near, &["stats"]);
    let [stalled, busy] =
        ["stall_send_entries", "busy_cycles"].map(|key| stats["counters"][key].as_f64().unwrap());
    let share = stats["stalls"]["send_entries"].as_f64().unwrap();
    assert!(
        stalled > 0.0 && (share - stalled / busy).abs() < 1e-9,
        "{stats}"
    );
    eventually(|| {
        let share = json(&scratch, &near, &["stats"])["stalls"]["requester"].as_f64();
        let text = ask(&scratch, &near, &["stats"]).succeeds();
        has_line(
            &text,
            &format!("requester {:.0}% the requester", 100.0 * share.unwrap()),
        )
    });
    eventually(|| {
        let quiet = json(&scratch, &near, &["stats", "--interval", "0.01"]);
        let mut counters = quiet["counters"].as_object().unwrap().iter();
        // The agent gives the card a command before it reads them.
        let own = ["interrupts", "busy_cycles"];
        counters.all(|(name, count)| count == 0 || own.contains(&name.as_str()))
    });

    jobs[1].signal(Signal::KILL);
    eventually(|| json(&scratch, &far, &["info"]) == fresh);
    eventually(|| json(&scratch, &near, &["info", "--vi", "3"])["state"] == "error");
    let text = ask(&scratch, &near, &["info", "--vi", "3"]).succeeds();
    assert!(
        text.contains("The peer on 10.0.0.2 has disconnected"),
        "{text}"
    );
}

#[test]
fn a_missing_card_or_vi_is_named() {
    let scratch = Scratch::new();
    let (_sim, [nic]) = scratch.sim();
    for command in ["info", "stats"] {
        scratch
            .viaduct(&[command])
            .fails(1, "VIADUCT_NIC is not set");
        let nowhere = scratch.path("nowhere");
        ask(&scratch, nowhere.as_os_str(), &[command]).fails(1, "no card answers");
    }
    for vi in ["0", "1", "2", "65535"] {
        ask(&scratch, &nic, &["info", "--vi", vi]).fails(1, "`viaduct info` lists the VIs");
    }
    for seconds in ["0", "-1", "NaN", "1e9", "1s"] {
        ask(&scratch, &nic, &["stats", "--interval", seconds]).fails(2, "from 0.001 to 3600");
    }
    for vi in ["65536", "two"] {
        ask(&scratch, &nic, &["info", "--vi", vi]).fails(2, "--vi");
    }
}

#[test]
fn a_long_interval_ends_when_the_simulator_does() {
    let scratch = Scratch::new();
    let (sim, [nic, _]) = scratch.sim();
    let stats = ask(&scratch, &nic, &["stats", "--interval", "3600"]);
    eventually(|| json(&scratch, &nic, &["info"])["resources"]["nic_handles"]["in_use"] == 1);
    sim.signal(Signal::TERM);
    stats.fails(1, "agent");
}

#[test]
fn the_variable_names_a_hosts_file_whose_mistakes_are_told() {
    let scratch = Scratch::new();
    scratch.build(HOLDER);
    let (_sim, [nic, _]) = scratch.sim();
    let look_up = |hosts: &str| {
        let mut command = scratch.command(scratch.path("holder"));
        command.env("VIADUCT_NIC", &nic).env("VIADUCT_HOSTS", hosts);
        Job::start(command.args(["node1", "node0"]))
    };
    assert_eq!(look_up("").succeeds(), "10.0.0.2 node1\n10.0.0.1 node0\n");
    fs::write(scratch.path("good"), "\u{FEFF}10.0.0.2\tBeta \r\n").unwrap();
    assert_eq!(
        look_up("good").succeeds(),
        "10.0.0.2 beta\n10.0.0.1 node0\n"
    );
    fs::write(scratch.path("bad"), "\r\n10.0.0 beta\r\n").unwrap();
    look_up("bad").fails(1, "vipl: the hosts file \"bad\" line 2: \"10.0.0\" is not");
    look_up("none").fails(1, "\"none\" cannot be read");
    fs::File::create(scratch.path("huge"))
        .unwrap()
        .set_len(1 << 40)
        .unwrap();
    look_up("huge").fails(1, "larger than 4 MiB");
}

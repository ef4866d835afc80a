//! An adapter's life, from its making to its move to another card.

use std::fs;

use serde_json::json;

use super::{AWKWARD, Lab};
use crate::scratch::{Job, VIADUCT, eventually};

#[test]
fn a_new_adapter_gives_its_host_a_card_with_its_address_and_quotas_until_it_is_deleted() {
    let mut lab = Lab::new();
    let spare = format!("{}-5", lab.nics["card0"]);
    lab.nics.insert("spare", spare);
    let before = lab.state();
    let line = "adapter create web --function 5 --mac 02-AB-CD-00-00-01 --vlan 7 \
        --address 10.7.0.2 --minimum 12.5% --cap 40 --vis 100 --regions 50 --cqs 9 --pools 0";
    let expected = json!({
        "function": 5, "name": "web", "state": "idle", "mac": "02:ab:cd:00:00:01", "vlan": 7,
        "address": "10.7.0.2", "minimum_percent": 12.5, "cap_percent": 40.0, "read_tags": 64,
        "quotas": { "vis": 100, "regions": 50, "cqs": 9, "pools": 0 },
    });
    assert_eq!(lab.json("card0", line)["adapter"], expected);
    assert_eq!(lab.json("card0", "adapter list")["adapters"][2], expected);
    let table = lab.on("card0", "adapter list").succeeds();
    let row = "5 idle 02:ab:cd:00:00:01 7 10.7.0.2 12.5% 40% 100 50 9 0 64 web";
    assert!(
        table
            .lines()
            .any(|it| it.split_whitespace().eq(row.split(' '))),
        "{table}"
    );

    let info = lab.json("spare", "info");
    assert_eq!(info["card"]["mac"], "02:ab:cd:00:00:01");
    let limits =
        ["vis", "regions", "cqs", "pools"].map(|it| info["resources"][it]["limit"].clone());
    assert_eq!(limits, [100, 50, 9, 0]);
    let own = lab.json("spare", "adapter list");
    assert!(own["management"].is_null() && own["adapters"][1].is_null());
    assert_eq!(own["adapters"][0]["vlan"], 7);

    let changed = lab.json("card0", "adapter set web --vis 200 --vlan none --cap none");
    assert!(changed["adapter"]["vlan"].is_null() && changed["adapter"]["cap_percent"].is_null());
    eventually(|| {
        lab.on("spare", "info --json")
            .end()
            .output
            .contains(r#""limit":200}"#)
    });

    assert_eq!(lab.json("card0", "adapter delete web")["deleted"], "web");
    assert_eq!(lab.state(), before);
    eventually(|| lab.on("spare", "info").end().code == Some(1));
}

#[test]
fn an_adapter_in_use_takes_new_bandwidth_at_once_and_a_reset_only_by_force() {
    let lab = Lab::new();
    let _holders = lab.hold();
    let changed = lab.json("card0", "adapter set node0 --minimum 60% --name first");
    assert_eq!(changed["adapter"]["state"], "in-use");
    let before = lab.state();
    for line in ["adapter set first --vlan 3", "adapter delete first"] {
        lab.on("card0", line).fails(1, "give --force");
    }
    assert_eq!(lab.state(), before);
    assert_eq!(lab.json("node0", "info --vi 3")["state"], "connected");

    let changed = lab.json("card0", "adapter set first --vlan 3 --force");
    assert_eq!(changed["adapter"]["state"], "idle");
    eventually(|| {
        lab.on("node0", "info")
            .end()
            .output
            .contains("No program has a VI")
    });
    assert_eq!(lab.json("node1", "info")["resources"]["vis"]["in_use"], 2);
}

#[test]
fn a_profile_survives_a_restart_and_moves_to_another_card() {
    let lab = Lab::new();
    let made = lab.json(
        "card0",
        "adapter create AWKWARD --minimum 33.3% --vlan 9 --vis 77",
    );
    assert_eq!(made["adapter"]["name"], AWKWARD);
    let before = lab.state();
    let lab = Lab::start(lab.stop());
    assert_eq!(lab.state(), before);

    assert_eq!(
        lab.on("card0", "adapter export AWKWARD moving.toml")
            .succeeds(),
        ""
    );
    let text = fs::read_to_string(lab.scratch.path("moving.toml")).unwrap();
    assert_eq!(lab.on("card0", "adapter export AWKWARD").succeeds(), text);
    assert_eq!(lab.json("card0", "adapter export AWKWARD")["profile"], text);
    lab.on("card0", "adapter delete AWKWARD").succeeds();
    // It has been through an editor on Windows.
    let saved = format!("\u{FEFF}{}", text.replace('\n', "\r\n"));
    fs::write(lab.scratch.path("moving.toml"), saved).unwrap();
    assert_eq!(
        lab.json("card1", "adapter import moving.toml --function 3"),
        made
    );
    let table = lab.on("card1", "adapter list").succeeds();
    assert!(table.ends_with(&format!("  {AWKWARD}\n")), "{table}");

    (lab.on("card1", "adapter import moving.toml")).fails(1, "already; give another name");
    let replaced = lab.json("card1", "adapter import moving.toml --replace --vis 5");
    assert_eq!(replaced["adapter"]["function"], 3);
    assert_eq!(replaced["adapter"]["quotas"]["vis"], 5);
}

#[test]
fn the_standard_streams_serve_as_files_and_a_log_behind_them_is_kept() {
    let lab = Lab::new();
    let script = r#"echo before >log
        { "$0" adapter export node0 /dev/stdout; "$0" stats --prometheus /dev/stdout; } >>log
        "$0" adapter export node1 /dev/stderr 2>>log
        "$0" adapter export node0 | VIADUCT_NIC=$1 "$0" adapter import - --json
        echo after >>log"#;
    let mut shell = lab.scratch.command("sh");
    shell.env("VIADUCT_NIC", &lab.nics["card0"]);
    let output = Job::start(shell.args(["-ec", script, VIADUCT, &lab.nics["card1"]])).succeeds();
    assert!(output.contains(r#""name":"node0""#), "{output}");
    let log = fs::read_to_string(lab.scratch.path("log")).unwrap();
    let parts = [
        "before",
        "name = \"node0\"",
        "viaduct_up",
        "name = \"node1\"",
        "after",
    ];
    assert!(
        parts.map(|part| log.find(part).unwrap()).is_sorted(),
        "{log}"
    );
}

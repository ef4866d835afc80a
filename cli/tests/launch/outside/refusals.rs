//! Ports, addresses and interfaces that cannot be had.

use std::fs;

use super::host::Host;
use crate::scratch::{Job, Scratch, VIADUCT};

#[test]
fn each_mistake_is_named_and_costs_no_file() {
    let scratch = Scratch::new();
    let host = Host::new(&scratch);
    fs::write(scratch.path("kept"), "precious").unwrap();
    host.sh("ip tuntap add name usual mode tap
        ip tuntap add name jumbo mode tap
        ip link set dev jumbo mtu 9000");
    let ports =
        "--outside unix-listen:taken --outside tcp-listen:127.0.0.1:7000 --outside tap:held";
    let _other = host.sim(&format!("{ports} --mtu 4096"));
    assert!(host.sh("ip link show dev held").contains("mtu 4160"));
    let long = format!("--outside unix:{}", "x".repeat(200));
    for (options, code, complaint) in [
        ("--outside eth0", 2, "give tap:NAME, unix:PATH"),
        ("--outside tap:sixteen-letters!", 2, "up to 15 bytes"),
        ("--outside tcp:127.0.0.1:0", 2, "from 1 to 65535"),
        ("--outside-wait -1", 2, "0 to 3600 seconds"),
        ("--address 10.0.0.1/33", 2, "up to 32"),
        ("--outside-wait 5", 1, "add --outside PORT"),
        (&long, 1, "at most 107 bytes"),
        ("--outside unix-listen:kept", 1, "no socket"),
        ("--outside unix-listen:taken", 1, "another program listens"),
        ("--outside unix-listen:no/folder", 1, "cannot listen there"),
        ("--outside tcp-listen:127.0.0.1:7000", 1, "in use"),
        ("--outside tap:held", 1, "another program has"),
        ("--outside tap:lo", 1, "no TAP device"),
        ("--outside tap:usual --mtu 2048", 1, "usual mtu 2112"),
        ("--outside tap:a --outside tap:a", 1, "a name of its own"),
        ("--outside tap:a --plug", 1, "loopback plug"),
        ("--address 10.0.0.254/24", 1, "\"10.0.0.255\""),
        ("--gateway 10.0.0.254", 1, "a prefix length"),
        ("--address 10.0.0.1/24 --gateway 10.0.0.2", 1, "not another"),
        ("--tap a", 1, "a prefix length"),
        ("-n 1 --address 10.0.0.1/8 --tap a --tap b", 1, "no more"),
        ("--address 10.0.0.1/8 --tap jumbo", 1, "jumbo mtu 1500"),
        ("--address 10.0.0.1/8 --tap a --vfio-user", 1, "the guest"),
    ] {
        let job = host.start(VIADUCT, &format!("sim --pcap kept {options}"));
        job.fails(code, complaint);
    }
    assert_eq!(fs::read(scratch.path("kept")).unwrap(), b"precious");

    fs::write(scratch.path("lab.toml"), "outside = 'tap:a'").unwrap();
    for command in ["selftest", "bench latency"] {
        let job = host.start(VIADUCT, &format!("{command} --cluster lab.toml"));
        job.fails(1, "only `viaduct run` and `viaduct sim`");
    }
}

#[test]
fn a_user_without_privileges_can_have_only_devices_that_are_made_for_it() {
    let scratch = Scratch::new();
    let host = Host::new(&scratch);
    host.sh("for name in wire card0; do ip tuntap add name $name mode tap user 0; done");
    let run = |options: &str| {
        let mut command = host.command("setpriv");
        command.args(["--bounding-set=-all", VIADUCT, "run", "-n", "1"]);
        Job::start(command.args(options.split(' ')).arg("true"))
    };
    run("--outside tap:new").fails(1, "ip tuntap add name new mode tap user");
    run("--outside tap:wire --address 10.0.0.5/24 --tap card0").succeeds();
    let link = host.sh("ip link show dev card0");
    assert!(link.contains("02:00:0a:00:00:05"), "{link}");
}

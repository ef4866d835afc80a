//! Link faults and the cluster file, with real programs.

use std::collections::HashMap;
use std::fs;

use crate::examples::random_file;
use crate::scratch::{Job, Scratch, VIADUCT};

fn words(line: &str) -> Vec<&str> {
    line.split(' ').collect()
}

#[test]
fn a_file_is_copied_intact_over_a_bad_link_whose_faults_are_counted_and_logged() {
    let scratch = Scratch::new();
    scratch.build("examples/filecopy.c");
    let bytes = random_file(&scratch, "a", 100_000);
    let line = "run --loss 3% --corrupt 0.03 --duplicate 3% --reorder 3% --mtu 256 --link-stats \
                --log run.log --time-scale 10 -- ./filecopy a b";
    let ended = scratch.viaduct(&words(line)).end();
    assert_eq!(ended.code, Some(0), "{ended:?}");
    assert!(fs::read(scratch.path("b")).unwrap() == bytes);

    let counts = ended.errors.split_whitespace();
    let counts: HashMap<_, _> = counts.filter_map(|it| it.split_once('=')).collect();
    let log = fs::read_to_string(scratch.path("run.log")).unwrap();
    for fault in ["lost", "corrupted", "duplicated", "reordered"] {
        let tells = |line: &&str| line.contains(" link-fault ") && line.contains(fault);
        let logged = log.lines().filter(tells).count();
        assert_ne!(logged, 0, "{fault}");
        assert_eq!(counts[fault], logged.to_string(), "{fault}");
    }
    assert_eq!(counts["switch_dropped"], "0");
}

#[test]
fn the_nodes_of_a_cluster_file_have_its_names_and_addresses() {
    let scratch = Scratch::new();
    scratch.build("examples/filecopy.c");
    let bytes = random_file(&scratch, "a", 20_000);
    fs::create_dir(scratch.path("lab")).unwrap();
    let file = include_str!("../data/cluster-v1.toml");
    fs::write(scratch.path("lab/my cluster.toml"), file).unwrap();
    let script = "echo $VIADUCT_SIZE; case $VIADUCT_RANK in
        0) ./filecopy --peer BETA.example a && ./filecopy --peer node2 a ;;
        1) ./filecopy --listen b ;;
        2) ./filecopy --listen c ;;
    esac >/dev/null";
    let run = |options: &[&str], script| {
        let start = ["run", "--cluster", "lab/my cluster.toml"];
        let arguments = [&start, options, &["sh", "-c", script]].concat();
        scratch.viaduct(&arguments).succeeds()
    };
    assert_eq!(run(&["-n", "1"], "echo $VIADUCT_SIZE"), "1\n");
    assert_eq!(run(&["--time-scale", "10"], script), "4\n".repeat(4));
    for copy in ["b", "c"] {
        assert!(fs::read(scratch.path(copy)).unwrap() == bytes);
    }

    // The capture lies beside the file that names it.
    let capture = fs::read(scratch.path("lab/wire.pcap")).unwrap();
    let macs = [2, 0, 192, 168, 7, 11, 2, 0xAB, 0xCD, 0, 0, 1];
    for addresses in [&macs[..], &[192, 168, 7, 10, 192, 168, 7, 11]] {
        assert!(capture.windows(addresses.len()).any(|it| it == addresses));
    }
}

#[test]
fn a_mistake_in_a_cluster_file_stops_every_command_that_takes_one() {
    let scratch = Scratch::new();
    fs::write(scratch.path("bad.toml"), "seed = 1\r\nlos = 0.1\r\n").unwrap();
    for command in ["run --cluster bad.toml true", "sim --cluster bad.toml"] {
        let job = scratch.viaduct(&words(command));
        job.fails(1, "\"bad.toml\", line 2: there is no key \"los\"");
    }
    let job = scratch.viaduct(&words("bench loss --cluster bad.toml"));
    job.fails(1, "line 2");
    scratch.assert_clean();
}

#[test]
fn a_hosts_file_for_other_machines_does_not_mislead_a_fresh_simulation() {
    let scratch = Scratch::new();
    fs::write(scratch.path("hosts"), "192.0.2.7 node1 beta\n").unwrap();
    let nodes = "[[node]]\n[[node]]\nname = 'beta'\naddress = '192.168.7.11'";
    fs::write(scratch.path("lab.toml"), nodes).unwrap();
    for line in ["selftest call/VipNS", "bench latency --size 8"] {
        let mut command = scratch.command(VIADUCT);
        command.args(words(line)).args(["--cluster", "lab.toml"]);
        Job::start(command.env("VIADUCT_HOSTS", "hosts")).succeeds();
    }
}

//! The C examples, between real processes and through the RTL.

use std::fs;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixDatagram;
use std::path::Path;

use crate::scratch::{Job, Scratch, VIADUCT};

/// `filecopy` writes this much in one message.
const PIECE: usize = 256 << 10;

pub fn random_file(scratch: &Scratch, name: &str, length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(length as u64).fill(&mut bytes);
    fs::write(scratch.path(name), &bytes).unwrap();
    bytes
}

#[test]
fn pingpong_runs_and_calls_its_time_wall_clock() {
    let scratch = Scratch::new();
    scratch.build("examples/pingpong.c");
    let output = scratch.viaduct(&["run", "-n", "2", "--", "./pingpong"]);
    let output = output.succeeds();
    assert!(output.starts_with("100 round trips with node1"), "{output}");
    assert!(output.contains("wall-clock"), "{output}");
    scratch.assert_clean();
}

#[test]
fn filecopy_copies_files_of_any_size() {
    let scratch = Scratch::new();
    scratch.build("examples/filecopy.c");
    // Downwards, so that each copy replaces a longer file.
    for length in [4 * PIECE + 1, PIECE, 4097, 1, 0] {
        let bytes = random_file(&scratch, "the original", length);
        let job = scratch.viaduct(&["run", "--", "./filecopy", "the original", "-copy"]);
        assert!(job.succeeds().contains(&format!("Copied {length} bytes")));
        assert!(
            fs::read(scratch.path("-copy")).unwrap() == bytes,
            "{length}"
        );
    }
}

#[test]
fn filecopy_works_on_the_hostile_host() {
    let scratch = Scratch::new();
    scratch.build("examples/filecopy.c");
    let bytes = random_file(&scratch, "a", PIECE + 12_345);
    let line = "run --hostile --seed 9 --mtu 1024 --board u50 -- ./filecopy a b";
    let arguments: Vec<_> = line.split(' ').collect();
    scratch.viaduct(&arguments).succeeds();
    assert!(fs::read(scratch.path("b")).unwrap() == bytes);
}

#[test]
fn three_nodes_copy_round_a_ring_through_the_switch() {
    let scratch = Scratch::new();
    scratch.build("examples/filecopy.c");
    let files = [0, 1, 2].map(|rank| random_file(&scratch, &format!("from{rank}"), 50_000 + rank));
    let script = "./filecopy --listen at$VIADUCT_RANK &
        ./filecopy --peer node$(((VIADUCT_RANK + 1) % 3)) from$VIADUCT_RANK && wait $!";
    scratch.script("3", script).succeeds();
    for (name, bytes) in ["at1", "at2", "at0"].into_iter().zip(files) {
        assert!(fs::read(scratch.path(name)).unwrap() == bytes, "{name}");
    }
}

#[test]
fn thirty_two_ranks_complete_a_verified_all_to_all() {
    all_to_all(32, &[]);
}

#[test]
fn an_all_to_all_with_more_senders_than_buffers_survives_loss() {
    all_to_all(12, &["--loss", "2%"]);
}

fn all_to_all(ranks: usize, options: &[&str]) {
    let scratch = Scratch::new();
    scratch.build("examples/alltoall.c");
    let count = ranks.to_string();
    let arguments = [&["run", "-n", &count], options, &["--", "./alltoall"]].concat();
    let output = scratch.viaduct(&arguments).succeeds();
    for rank in 0..ranks {
        let others = ranks - 1;
        let line = format!("Rank {rank} has checked the blocks of {others} others.");
        assert!(output.contains(&line), "{output}");
    }
    scratch.assert_clean();
}

#[test]
fn the_server_echoes_on_more_connections_than_it_has_buffers() {
    let scratch = Scratch::new();
    scratch.build("examples/server.c");
    let job = scratch.viaduct(&["run", "-n", "4", "--", "./server"]);
    let output = job.succeeds();
    assert!(
        output.contains("Echoed 384 messages on 96 connections."),
        "{output}"
    );
    assert_eq!(output.matches("node0 echoed 4 lines").count(), 3);
    scratch.assert_clean();
}

#[test]
fn a_client_that_only_waits_fails_over_to_its_standby() {
    let scratch = Scratch::new();
    scratch.build("examples/failover.c");
    let mut run = scratch.command(VIADUCT);
    run.env("PATH", Path::new(VIADUCT).parent().unwrap());
    run.args(["run", "-n", "3", "--peer-timeout", "0.2", "./failover"]);
    let output = Job::start(&mut run).succeeds();
    // The handler speaks only if a program is slow to act on a loss.
    let lines = output.lines().filter(|line| !line.ends_with("is lost."));
    let expected = [
        "node1 says that 1 squared is 1.",
        "node1 says that 2 squared is 4.",
        "node1 says that 3 squared is 9.",
        "node1 has failed; going on with node2.",
        "node2 says that 4 squared is 16.",
        "node2 says that 5 squared is 25.",
        "node2 says that 6 squared is 36.",
    ];
    assert_eq!(Vec::from_iter(lines), expected);
    scratch.assert_clean();
}

#[test]
fn a_requester_tries_again_until_its_peer_listens() {
    let scratch = Scratch::new();
    scratch.build("examples/filecopy.c");
    let bytes = random_file(&scratch, "a", 100);
    // The receiver starts once the sender has been refused, and sleeps before its next try.
    let script = r#"if [ $VIADUCT_RANK = 0 ]; then echo $$ > sender; else
        until grep -qs nanosleep "/proc/$(cat sender 2>&-)/wchan"; do sleep 0.02; done
        fi; exec ./filecopy a b"#;
    scratch.script("2", script).succeeds();
    assert_eq!(fs::read(scratch.path("b")).unwrap(), bytes);
}

#[test]
fn the_examples_say_what_is_wrong_and_spoil_no_file() {
    let scratch = Scratch::new();
    scratch.build("examples/filecopy.c");
    scratch.build("examples/pingpong.c");
    let bytes = random_file(&scratch, "kept", 100);
    for (line, message) in [
        ("./filecopy missing kept", "cannot read missing"),
        ("./filecopy tmp kept", "cannot read tmp"),
        ("./filecopy kept ./kept", "are one file"),
        ("./filecopy kept no/copy", "cannot write no/copy"),
        ("./filecopy kept /dev/full", "cannot write /dev/full"),
        ("./filecopy kept", "filecopy SOURCE DESTINATION"),
        ("-n 1 ./pingpong", "viaduct run -n 2"),
        ("./pingpong --peer node9", "there is no host \"node9\""),
    ] {
        let arguments: Vec<_> = ["run"].into_iter().chain(line.split(' ')).collect();
        let ended = scratch.viaduct(&arguments).end();
        assert_eq!(ended.code, Some(1), "{ended:?}");
        assert!(ended.errors.contains(message), "{ended:?}");
        assert_eq!(fs::read(scratch.path("kept")).unwrap(), bytes);
    }
}

#[test]
fn an_example_writes_its_complaint_in_one_piece_so_that_those_of_two_copies_do_not_mix() {
    let scratch = Scratch::new();
    for name in ["alltoall", "failover", "filecopy", "pingpong", "server"] {
        scratch.build(&format!("examples/{name}.c"));
        // Each write is a datagram.
        let (reader, writer) = UnixDatagram::pair().unwrap();
        let mut command = scratch.command(scratch.path(name));
        let status = command.stderr(OwnedFd::from(writer)).status().unwrap();
        assert_eq!(status.code(), Some(1));
        let mut bytes = [0; 1000];
        let length = reader.recv(&mut bytes).unwrap();
        let piece = String::from_utf8_lossy(&bytes[..length]);
        assert!(piece.starts_with(name) && piece.ends_with('\n'), "{piece}");
    }
}

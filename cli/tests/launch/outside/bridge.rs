//! Two machines, each with a simulator, on a Linux bridge.

use std::fs;
use std::time::Duration;

use serde_json::Value;

use super::host::{Host, Sim};
use crate::examples::random_file;
use crate::scratch::{Job, Scratch, VIADUCT};

/// Sends one file and receives another at once, over one TCP connection.
const SWAP: &str = "
import socket, sys, threading
role, address, source, target = sys.argv[1:]
if role == 'listen':
    server = socket.create_server((address, 7000))
    print(flush=True)
    peer, _ = server.accept()
else:
    peer = socket.create_connection((address, 7000))
def send():
    peer.sendall(open(source, 'rb').read())
    peer.shutdown(socket.SHUT_WR)
threading.Thread(target=send).start()
with open(target, 'wb') as file:
    file.write(peer.makefile('rb').read())
";

/// What a RoCE packet with a payload has beside that, at most.
const OVERHEAD_BYTES: u64 = 81;

/// A machine with a bridge, at 192.168.7.254, and two that are cabled to it.
fn network(scratch: &Scratch) -> (Host<'_>, [Host<'_>; 2]) {
    let middle = Host::new(scratch);
    middle.sh("ip link add name br0 up type bridge; ip address add 192.168.7.254/24 dev br0");
    let ends = ["left", "right"].map(|port| {
        let host = middle.neighbour(port);
        middle.sh(&format!("ip link set dev {port} master br0"));
        host
    });
    (middle, ends)
}

/// Starts a simulator, and joins its switch to the machine's cable.
fn join<'a>(host: &'a Host, options: &str) -> Sim<'a> {
    let sim = host.sim(&format!("--outside tap:wire --tap card0 {options}"));
    // Linux would answer for the card's address on the bridge too, and so be reached without the card.
    host.sh("ip link add name br0 up arp off type bridge
        ip link set dev wire master br0
        ip link set dev eth0 master br0");
    sim
}

/// A lower bound on the payload that has left and reached a machine, by Linux's counters.
fn payload_so_far(host: &Host) -> [i64; 2] {
    let links: Value = serde_json::from_str(&host.sh("ip -s -j link show dev wire")).unwrap();
    ["rx", "tx"].map(|way| {
        let count = |name| links[0]["stats64"][way][name].as_i64().unwrap();
        count("bytes") - OVERHEAD_BYTES as i64 * count("packets")
    })
}

fn pass_the_self_test(client_host: &Host, [client, server]: &[Sim; 2], selection: &str) {
    let names = client.start(VIADUCT, &format!("selftest --list {selection}"));
    let summary = format!("{} passed, 0 failed", names.succeeds().lines().count());
    let test = || {
        let before = payload_so_far(client_host);
        let sides = [
            server.start(VIADUCT, &format!("selftest {selection} --listen")),
            client.start(VIADUCT, &format!("selftest {selection} --peer 192.168.7.2")),
        ];
        for ended in sides.map(Job::end) {
            assert_eq!(ended.code, Some(0), "{}{}", ended.output, ended.errors);
            assert_eq!(ended.output.lines().last(), Some(summary.as_str()));
        }
        let after = payload_so_far(client_host);
        [0, 1].map(|way| u64::try_from(after[way] - before[way]).unwrap())
    };
    let [back, there] = server.carries(|| {
        let [there, back] = client.carries(test);
        [back, there]
    });
    println!("the self-test's payload: {there} bytes there, and {back} back");
    assert!(there > 50_000 && back > 10_000, "{there} {back}");
}

fn swap_files(scratch: &Scratch, hosts: &[Host; 2], [client, server]: &[Sim; 2]) {
    let (there, back) = (1 << 20, 300_000);
    let originals = [("there", there), ("back", back)].map(|it| random_file(scratch, it.0, it.1));
    let side = |host: &Host, role, source, target| {
        let arguments = ["-c", SWAP, role, "192.168.7.2", source, target];
        Job::start(host.command("python3").args(arguments))
    };
    server.carries(|| {
        client.carries(|| {
            let mut listener = side(&hosts[1], "listen", "back", "there.copy");
            listener.line();
            side(&hosts[0], "connect", "there", "back.copy").succeeds();
            listener.succeeds();
            [there as u64, back as u64]
        });
        [back as u64, there as u64]
    });
    for (copy, original) in ["there.copy", "back.copy"].into_iter().zip(originals) {
        assert!(fs::read(scratch.path(copy)).unwrap() == original);
    }
}

#[test]
fn two_simulators_answer_ping_pass_the_quick_self_test_and_carry_tcp() {
    let scratch = Scratch::new();
    let (middle, hosts) = network(&scratch);
    let sims = [
        join(&hosts[0], "--address 192.168.7.1/24"),
        join(&hosts[1], "--address 192.168.7.2/24"),
    ];
    // The agent answers the first two. The last comes in fragments, which it leaves to Linux.
    for bytes in [0, 1472, 4000] {
        for (sim, address) in sims.iter().zip(["192.168.7.1", "192.168.7.2"]) {
            sim.carries(|| {
                middle.ping(address, bytes);
                [bytes as u64; 2]
            });
        }
    }
    hosts[0].ping("192.168.7.254", 56);
    let neighbours = middle.sh("ip neighbour");
    assert!(neighbours.contains("192.168.7.2 dev br0 lladdr 02:00:c0:a8:07:02"));

    pass_the_self_test(&hosts[0], &sims, "--quick");
    swap_files(&scratch, &hosts, &sims);
    for errors in sims.map(Sim::stop) {
        assert_eq!(errors.lines().count(), 1, "{errors}");
    }
}

#[test]
fn an_adapter_carries_tcp_and_outlasts_its_link_and_its_interface() {
    let scratch = Scratch::new();
    let (middle, hosts) = network(&scratch);
    let sims = [
        join(&hosts[0], "--address 192.168.7.1/24 --shared"),
        join(&hosts[1], "--address 192.168.7.2/24"),
    ];
    let adapter = &sims[0];
    hosts[0].ping("192.168.7.2", 56);
    swap_files(&scratch, &hosts, &sims);
    assert_eq!(adapter.counters(["tx_forged"]), [0]);

    // The card lets an adapter send no fragment.
    hosts[0]
        .start("ping", "-c 1 -W 0.1 -s 2000 192.168.7.2")
        .end();
    hosts[0].ping("192.168.7.2", 56);
    assert_eq!(adapter.counters(["tx_forged"]), [2]);

    for state in ["down", "up"] {
        let link = adapter.start(VIADUCT, &format!("link pcie {state}"));
        link.succeeds();
    }
    hosts[0].ping("192.168.7.254", 56);
    hosts[0].sh("ip link delete dev card0");
    middle.ping("192.168.7.1", 56);
    let [errors, _] = sims.map(Sim::stop);
    assert!(errors.contains("card0 has been deleted; node0 goes on"));
}

#[test]
#[ignore = "it takes minutes"]
fn two_simulators_pass_the_whole_self_test() {
    let scratch = Scratch::hung_after(Duration::from_secs(3600), "tmp");
    let (_middle, hosts) = network(&scratch);
    let sims = [
        join(&hosts[0], "--address 192.168.7.1/24"),
        join(&hosts[1], "--address 192.168.7.2/24"),
    ];
    pass_the_self_test(&hosts[0], &sims, "");
}

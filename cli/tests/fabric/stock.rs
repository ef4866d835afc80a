//! Debian's `fi_info` and `fi_pingpong`.

use std::net::TcpListener;

use crate::scratch::{Job, eventually};
use crate::{command, scratch, traffic};

#[test]
fn fi_info_lists_the_provider_alone_and_under_rxm() {
    let scratch = scratch();
    let (_sim, [nic]) = scratch.sim();
    let info = |arguments: &[&str]| {
        Job::start(command(&scratch, &nic, "fi_info").args(arguments)).succeeds()
    };
    assert!(info(&[]).contains("provider: viaduct\n"));
    let tagged = info(&["-p", "viaduct", "-t", "FI_EP_RDM", "-c", "FI_TAGGED"]);
    assert!(
        tagged.starts_with("provider: viaduct;ofi_rxm\n"),
        "{tagged}"
    );
    let core = info(&["-p", "viaduct", "-t", "FI_EP_MSG", "-v"]);
    for line in [
        "mr_mode: [ FI_MR_LOCAL, FI_MR_VIRT_ADDR, FI_MR_ALLOCATED, FI_MR_PROV_KEY ]",
        "src_addr: fi_sockaddr_in://10.0.0.1:0",
        "max_msg_size: 16777216",
    ] {
        assert!(core.contains(line), "{line} in {core}");
    }
}

#[test]
fn with_no_agent_nothing_is_offered_and_only_the_log_says_why() {
    let scratch = scratch();
    for nic in ["".into(), scratch.path("gone")] {
        let info = || command(&scratch, &nic, "fi_info");
        assert!(Job::start(info().arg("-l")).succeeds().contains("viaduct:"));
        let offers = Job::start(&mut info()).succeeds();
        assert!(offers.contains("provider: tcp") && !offers.contains("viaduct"));
        let logged = Job::start(info().args(["-p", "viaduct"]).env("FI_LOG_LEVEL", "info")).end();
        assert!(logged.code != Some(0) && logged.errors.contains("no offer: "));
    }
}

/// Each size is a run of its own, with its data checks on.
fn pingpong(endpoint: &str, sizes: &[u64]) {
    const ROUNDS: u64 = 3;
    let scratch = scratch();
    let (_sim, nics) = scratch.sim::<2>();
    for size in sizes {
        let before = nics.each_ref().map(|nic| traffic(&scratch, nic));
        // The two programs meet over TCP.
        let free = TcpListener::bind("127.0.0.1:0").unwrap().local_addr();
        let port = free.unwrap().port();
        let start = |node: usize, role: String| {
            let line = format!("-p viaduct -e {endpoint} -c -I {ROUNDS} -S {size} {role}");
            Job::start(command(&scratch, &nics[node], "fi_pingpong").args(line.split(' ')))
        };
        let server = start(0, format!("-B {port}"));
        let listening = format!(":{port:04X} 00000000:0000 0A");
        eventually(|| (std::fs::read_to_string("/proc/net/tcp").unwrap()).contains(&listening));
        for job in [start(1, format!("-P {port} 127.0.0.1")), server] {
            let table = job.succeeds();
            assert!(table.contains(&format!(" ={ROUNDS} ")), "{table}");
        }
        for (nic, before) in nics.iter().zip(before) {
            for (after, before) in traffic(&scratch, nic).into_iter().zip(before) {
                assert!(
                    after - before >= ROUNDS * size,
                    "{size}: {before} to {after}"
                );
            }
        }
    }
}

#[test]
fn fi_pingpong_passes_on_msg_endpoints() {
    pingpong("msg", &[8, 5000, 70_000]);
}

/// The sizes take each of `ofi_rxm`'s ways: inject, eager, in segments, and by RDMA Read.
#[test]
fn fi_pingpong_passes_on_rdm_endpoints() {
    pingpong("rdm", &[8, 5000, 40_000, 200_000]);
}

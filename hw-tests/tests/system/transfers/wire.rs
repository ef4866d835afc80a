//! Our frames, as two outside decoders see them.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use viaduct_sim::Config;
use vipl::raw::Descriptor;

use super::pair::{OPERATIONS, Operation, Pair};

/// Records a connection, every opcode with every pad, a NAK and a disconnection.
fn record(path: &Path) {
    let config = Config {
        pcap: Some(path.to_owned()),
        mtu: 1024,
        ..Config::default()
    };
    Pair::run(config, |pair| {
        for length in [0, 1, 2, 3, 8, 100, 2049, 3070] {
            for operation in OPERATIONS {
                pair.copy(0, operation, length);
            }
            let (source, target) = pair.buffers(Operation::Send, 4096);
            let from = [source.segment(0, length)];
            let write = Descriptor::<2>::rdma_write(target.address, target.handle, &from);
            for descriptor in [Descriptor::send(&from), write] {
                pair.far()
                    .post_receive::<2>(Descriptor::receive(&[target.segment(0, 4096)]));
                pair.near()
                    .post_send(descriptor.with_immediate(0x1122_3344));
                pair.far().received();
                pair.near().sent();
            }
        }
        pair.near().post_send::<2>(Descriptor::send(&[]));
        pair.near().sent();
        pair.context.sleep_ns(50_000);
    });
}

fn output_of(command: &mut Command) -> String {
    let output = command.output();
    let output = output.unwrap_or_else(|error| panic!("{command:?}: {error}; run `make setup`"));
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap()
}

/// The distinct values of `field` in the frames that pass `filter`.
fn tshark(capture: &Path, filter: &str, field: &str) -> BTreeSet<String> {
    let mut command = Command::new("tshark");
    // Wireshark takes any short Send for a broken RPC call, or for Ethernet, unless those are off.
    command.args([
        "--disable-protocol",
        "rpcordma",
        "--disable-heuristic",
        "eth_over_ib",
        "-o",
        "ip.check_checksum:TRUE",
        "-r",
    ]);
    command
        .arg(capture)
        .args(["-Y", filter, "-T", "fields", "-e", field]);
    output_of(&mut command).lines().map(str::to_owned).collect()
}

#[test]
fn tshark_decodes_every_frame_and_scapy_agrees_with_every_icrc() {
    let directory = tempfile::tempdir().unwrap();
    let capture = directory.path().join("ours.pcap");
    record(&capture);

    let faulty = "_ws.malformed || _ws.expert.severity >= warning || !(arp || infiniband.bth)";
    assert_eq!(tshark(&capture, faulty, "frame.number"), BTreeSet::new());
    let opcodes = (0..=0x11).chain([0x64]).map(|opcode| opcode.to_string());
    assert_eq!(
        tshark(&capture, "infiniband", "infiniband.bth.opcode"),
        opcodes.collect()
    );
    let messages = ["0x0010", "0x0013", "0x0014", "0x0015", "0x0016"].map(str::to_owned);
    assert_eq!(
        tshark(&capture, "infiniband.mad", "infiniband.mad.attributeid"),
        messages.into()
    );
    let immediates = tshark(&capture, "infiniband.immdt", "infiniband.immdt");
    assert!(
        immediates.iter().all(|it| it.ends_with("11223344")),
        "{immediates:?}"
    );

    let script = viaduct_hw_tests::workspace().join("hw-tests/judges/check_icrc.py");
    let verdict = output_of(
        Command::new(viaduct_hw_tests::python())
            .arg(script)
            .arg(&capture),
    );
    let packets = tshark(&capture, "infiniband", "frame.number").len();
    assert_eq!(verdict.trim(), format!("{packets} right, 0 wrong"));
}

//! Our frames, as two outside decoders see them; and frames as other cards might send them.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;
use std::sync::{Arc, Mutex};

use viaduct_abi::counters::counter;
use viaduct_abi::wire::{Bth, Ipv4, Udp, header, icrc, opcode};
use viaduct_sim::{Config, Frame};
use vipl::raw::{Descriptor, Reliability};

use super::pair::{OPERATIONS, Operation, Pair, link, success};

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
pub fn tshark(capture: &Path, filter: &str, field: &str) -> BTreeSet<String> {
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

/// Changes all that RoCEv2 leaves to a sender or to the routers on its way.
fn with_other_habits(mut frame: Frame, random: &mut fastrand::Rng) -> Frame {
    let bytes = &mut frame.bytes;
    let (mut ip, _) = Ipv4::split(&bytes[header::IPV4..]).unwrap();
    let (mut udp, _) = Udp::split(&bytes[header::UDP..]).unwrap();
    let (mut bth, _) = Bth::split(&bytes[header::BTH..]).unwrap();
    (ip.dscp, ip.ecn) = (random.u8(..64), random.u8(..4));
    (ip.identification, ip.time_to_live) = (random.u16(..), random.u8(1..));
    udp.source_port = random.u16(..);
    (bth.solicited, bth.migrated) = (random.bool(), random.bool());
    // FECN and BECN.
    bth.congestion = random.u8(..4) << 6;
    bytes[header::IPV4..header::UDP].copy_from_slice(&ip.with_checksum().to_bytes());
    bytes[header::UDP..header::BTH].copy_from_slice(&udp.to_bytes());
    bytes[header::BTH..header::EXTENSION].copy_from_slice(&bth.to_bytes());
    if bth.opcode == opcode::ACKNOWLEDGE {
        // An ACK with a count of credits.
        bytes[header::EXTENSION] = random.u8(1..31);
    }
    let end = header::IPV4 + usize::from(ip.total_length) - 4;
    let sum = icrc(&bytes[header::IPV4..end]);
    bytes[end..end + 4].copy_from_slice(&sum);
    frame
}

#[test]
fn a_peer_may_use_any_source_port_set_ecn_bits_and_coalesce_its_acks() {
    // The marks narrow the window of the second link, so it could not have 20 Sends in flight.
    let links = [link(Reliability::Delivery); 2];
    Pair::run_with(Config::default(), &links, |pair| {
        let mut random = pair.random();
        pair.intercept(move |_, frame| vec![with_other_habits(frame, &mut random)]);
        for length in [0, 8, 100, 4097, 100_000] {
            for operation in OPERATIONS {
                pair.copy(1, operation, length);
            }
        }

        let latest_ack = Arc::new(Mutex::new(Frame::default()));
        let kept = latest_ack.clone();
        pair.intercept(move |node, frame| {
            if node == 0 {
                return vec![frame];
            }
            *kept.lock().unwrap() = frame;
            Vec::new()
        });
        let sends = [(); 20].map(|()| {
            pair.far().post_receive::<2>(Descriptor::receive(&[]));
            pair.near().post_send::<2>(Descriptor::send(&[]))
        });
        pair.context.sleep_ns(20_000);
        assert!(!sends[0].is_done());
        let ack = latest_ack.lock().unwrap().clone();
        pair.context.with_cluster(|cluster| cluster.inject(0, &ack));
        for _ in sends {
            assert_eq!(pair.near().sent().status, success(Operation::Send));
        }
        assert_eq!(pair.context.counter(0, counter::RESENDS), 0);
    });
}

//! Making connections, and failing to.

use std::net::Ipv4Addr;
use std::process::Command;

use super::*;

#[test]
fn each_end_learns_the_others_address_and_attributes_and_can_send_at_once() {
    on_two_nodes(|context| {
        let node = context.node();
        let attributes_of = |node| ViAttributes {
            max_transfer: 65472,
            remote_write: node == 0,
            remote_read: node == 1,
            ..ViAttributes::default()
        };
        let mut end = End::new();
        end.vi = end.nic.create_vi(&attributes_of(node), None, None).unwrap();
        end.receive(8);
        if node == 0 {
            assert_eq!(end.request("node1"), Ok(attributes_of(1)));
        } else {
            let request = end.nic.connect_wait(DISCRIMINATOR, PATIENCE).unwrap();
            assert_eq!(Ok(request.host), end.nic.host_by_name("node0"));
            assert_eq!(
                (&*request.discriminator, request.attributes),
                (&b"caller"[..], attributes_of(0))
            );
            request.accept(&end.vi).unwrap();
        }
        assert_eq!(end.state(), ViState::Connected);
        assert_eq!(end.exchange(&[node as u8; 3]), [1 - node as u8; 3]);
        context.barrier();
    });
}

#[test]
fn two_processes_connect_on_one_card() {
    let mut run = Stepped::new(Config::default()).unwrap();
    for process in 0..2 {
        run.spawn(0, move |context| {
            let end = End::new();
            end.receive(5000);
            match process {
                0 => end.request("node0").map(drop).unwrap(),
                _ => end.accept(),
            }
            assert_eq!(end.exchange(&[process; 5000]), [1 - process; 5000]);
            context.barrier();
        });
    }
    run.run().unwrap();
}

#[test]
fn a_host_with_no_process_answers_no_match_before_any_repeat() {
    on_one_node(|context| {
        let end = End::new();
        let host = end.nic.host_by_name("node1").unwrap();
        let before = context.now_ns();
        assert_eq!(
            end.vi.connect(b"", host, DISCRIMINATOR, None),
            Err(Error::NoMatch)
        );
        assert!(context.now_ns() - before < 100_000);
        assert_eq!(end.state(), ViState::Idle);
    });
}

#[test]
fn a_rejected_vi_keeps_its_receives_for_its_next_connection() {
    on_two_nodes(|context| {
        let end = End::new();
        end.receive(8);
        if context.node() == 0 {
            assert_eq!(end.request("node1"), Err(Error::Rejected));
            assert_eq!(end.state(), ViState::Idle);
        } else {
            end.nic
                .connect_wait(DISCRIMINATOR, PATIENCE)
                .unwrap()
                .reject()
                .unwrap();
        }
        end.connect(context);
        assert_eq!(end.exchange(b"again"), b"again");
        context.barrier();
    });
}

#[test]
fn a_request_outlives_an_accept_with_the_wrong_attributes() {
    on_two_nodes(|context| {
        let end = End::new();
        if context.node() == 0 {
            return end.connect(context);
        }
        let short = ViAttributes {
            max_transfer: 32768,
            ..ViAttributes::default()
        };
        let short = end.nic.create_vi(&short, None, None).unwrap();
        let request = end.nic.connect_wait(DISCRIMINATOR, PATIENCE).unwrap();
        assert_eq!(request.accept(&short), Err(Error::InvalidTransferSize));
        assert_eq!(short.query().unwrap().state, ViState::Idle);
        assert_eq!(request.accept(&end.vi), Ok(()));
    });
}

#[test]
fn both_sides_time_out_and_a_late_accept_does_too() {
    let millisecond = Some(Duration::from_millis(1));
    on_two_nodes(|context| {
        let end = End::new();
        let before = context.now_ns();
        assert_eq!(
            end.nic.connect_wait(DISCRIMINATOR, millisecond).err(),
            Some(Error::Timeout)
        );
        assert!((1_000_000..1_010_000).contains(&(context.now_ns() - before)));
        if context.node() == 0 {
            context.sleep_ns(20_000);
            let host = end.nic.host_by_name("node1").unwrap();
            assert_eq!(
                end.vi.connect(b"", host, DISCRIMINATOR, millisecond),
                Err(Error::Timeout)
            );
        } else {
            let request = end.nic.connect_wait(DISCRIMINATOR, None).unwrap();
            context.sleep_ns(2_000_000);
            assert_eq!(request.accept(&end.vi), Err(Error::Timeout));
        }
        assert_eq!(end.state(), ViState::Idle);
    });
}

#[test]
fn a_host_that_does_not_exist_is_unreachable() {
    on_one_node(|_| {
        let end = End::new();
        let nowhere = Ipv4Addr::new(192, 0, 2, 200);
        assert_eq!(
            end.vi.connect(b"", nowhere, b"", None),
            Err(Error::Unreachable)
        );
        assert_eq!(end.state(), ViState::Idle);
    });
}

#[test]
fn the_name_service_knows_the_nodes_and_dotted_addresses() {
    on_two_nodes(|context| {
        let nic = open();
        let (name, address) = (format!("node{}", context.node()), nic.attributes().address);
        assert_eq!(nic.host_by_name(&name), Ok(address));
        assert_eq!(nic.host_by_name(&name.to_uppercase()), Ok(address));
        assert_eq!(nic.host_by_address(address), Ok(name));
        assert_eq!(
            nic.host_by_name("192.0.2.200"),
            Ok(Ipv4Addr::new(192, 0, 2, 200))
        );
        for unknown in ["node2", "", "192.0.2", &"n".repeat(1000)] {
            assert_eq!(nic.host_by_name(unknown), Err(Error::UnknownHost));
        }
        assert_eq!(
            nic.host_by_address(Ipv4Addr::new(192, 0, 2, 200)),
            Err(Error::UnknownHost)
        );
    });
}

#[test]
fn tshark_decodes_every_kind_of_connection_message() {
    let capture = tempfile::NamedTempFile::new().unwrap();
    let config = Config {
        pcap: Some(capture.path().into()),
        ..Config::default()
    };
    run(config, |context| {
        let end = End::new();
        if context.node() == 0 {
            context.sleep_ns(20_000);
            assert_eq!(end.request("node1"), Err(Error::Rejected));
            end.connect(context);
            context.sleep_ns(20_000);
            end.vi.disconnect().unwrap();
        } else {
            let request = end.nic.connect_wait(DISCRIMINATOR, PATIENCE).unwrap();
            // Long enough for the request to be repeated once.
            context.sleep_ns(400_000);
            request.reject().unwrap();
            end.accept();
        }
        context.sleep_ns(100_000);
    });
    let tshark = |filter: &str| {
        let mut command = Command::new("tshark");
        command.args([
            "-o",
            "ip.check_checksum:TRUE",
            "-T",
            "fields",
            "-e",
            "_ws.col.Info",
            "-Y",
            filter,
            "-r",
        ]);
        let output = command
            .arg(capture.path())
            .output()
            .expect("tshark is installed");
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    };
    assert_eq!(
        tshark("_ws.malformed || _ws.expert.severity >= warning"),
        ""
    );
    assert_eq!(tshark("arp").lines().count(), 2);
    assert_eq!(tshark("infiniband.cm.rej.reason == 28").lines().count(), 1);
    let messages = tshark("infiniband.mad").replace("CM: ", "");
    let expected = "ConnectRequest ConnectRequest MsgRcptAck ConnectReject \
        ConnectRequest ConnectReply ReadyToUse DisconnectRequest DisconnectReply";
    assert!(
        messages.split_whitespace().eq(expected.split(' ')),
        "{messages}"
    );
}

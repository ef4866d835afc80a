//! Simulators on two subnets of a Linux router.

use std::fs;

use super::host::{Host, count};
use crate::examples::random_file;
use crate::scratch::{Scratch, VIADUCT};

const CLUSTER: &str = "outside = 'tap:right'
    [[node]]
    address = '172.16.2.9/24'
    gateway = '172.16.2.1'";

fn add_device(router: &Host, name: &str, subnet: u8) {
    router.sh(&format!(
        "ip tuntap add name {name} mode tap
        ip address add 172.16.{subnet}.1/24 dev {name}
        ip link set dev {name} up"
    ));
}

#[test]
fn rdma_and_ping_pass_a_router_by_the_gateway() {
    let scratch = Scratch::new();
    scratch.build("examples/filecopy.c");
    let bytes = random_file(&scratch, "original", 100_000);
    fs::write(scratch.path("right.toml"), CLUSTER).unwrap();
    let router = Host::new(&scratch);
    let far = router.neighbour("far");
    router.sh("echo 1 >/proc/sys/net/ipv4/ip_forward; ip address add 172.16.3.1/24 dev far");
    far.sh("ip address add 172.16.3.9/24 dev eth0; ip route add default via 172.16.3.1");
    add_device(&router, "left", 1);
    add_device(&router, "right", 2);

    let right = router.sim("--cluster right.toml");
    let options = "--outside tap:left --address 172.16.1.9/24";
    let copy = "./filecopy --peer 172.16.2.9 original";
    let lost = router.start(VIADUCT, &format!("run -n 1 {options} {copy}"));
    let lost = lost.end();
    assert!(
        lost.code == Some(1) && lost.errors.contains("does not answer"),
        "{lost:?}"
    );
    assert_eq!(router.sh("ip neighbour show dev left"), "");

    let left = router.sim(&format!("{options} --gateway 172.16.1.1"));
    far.ping("172.16.1.9", 1000);
    let length = bytes.len() as u64;
    right.carries(|| {
        left.carries(|| {
            let receiver = right.start("./filecopy", "--listen copy");
            let sender = left.start("./filecopy", "--peer 172.16.2.9 original");
            sender.succeeds();
            receiver.succeeds();
            [length, 0]
        });
        [0, length]
    });
    assert!(fs::read(scratch.path("copy")).unwrap() == bytes);

    router.sh("ip link delete dev left");
    add_device(&router, "left", 1);
    far.ping("172.16.1.9", 56);
    assert!(left.stop().contains("left has been deleted; waiting"));
}

#[test]
fn a_frame_beyond_a_devices_mtu_is_dropped_with_a_warning_until_that_is_raised() {
    let scratch = Scratch::new();
    let host = Host::new(&scratch);
    let far = host.neighbour("far");
    host.sh("ip tuntap add name narrow mode tap; ip link set dev narrow mtu 1100 up");
    let sim = host.sim("--outside tap:narrow --outside tap:wide");
    host.sh("ip link add name br0 up type bridge
        ip link set dev wide master br0
        ip link set dev far master br0
        ip address add 10.0.0.8/24 dev narrow");
    far.sh("ip address add 10.0.0.9/24 dev eth0");

    // These pass from one outside port to the other.
    far.ping("10.0.0.8", 1072);
    let long = far.start("ping", "-c 1 -W 0.1 -s 1073 10.0.0.8").end();
    assert_eq!(long.code, Some(1));
    far.ping("10.0.0.8", 56);
    host.sh("ip link set dev narrow mtu 1500");
    far.ping("10.0.0.8", 1073);
    let errors = sim.stop();
    assert!(errors.contains("\"tap:narrow\": frames beyond its MTU"));
    assert!(count(&errors, "outside_dropped") >= 1);
}

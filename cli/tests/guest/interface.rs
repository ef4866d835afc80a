//! The card as a network interface of the guest's kernel.

use serde_json::Value;

use crate::rig::{AGENT, Rig};

pub fn the_kernel_pings_through_the_agents_tap_interface(rig: &mut Rig) {
    let agent = rig.guest.start(&format!("{AGENT} --tap via0"));
    rig.guest.await_output(&agent, "VIADUCT_NIC=");
    let carrier = "until grep -q 1 /sys/class/net/via0/carrier; do sleep 1; done";
    rig.guest.run(carrier).succeeds();
    // The kernel gives up an ARP request after three seconds, which a busy machine can take.
    let first = "until ping -c 1 -W 60 10.0.0.2; do :; done";
    rig.guest.run(first).succeeds();
    let pings = rig.guest.run("ping -c 2 -W 60 -s 1472 10.0.0.2");
    pings.ends_with(0, &["1480 bytes from 10.0.0.2"]);
    let stats: Value = serde_json::from_str(&rig.user("viaduct stats --json")).unwrap();
    for counter in ["tx_bytes", "rx_bytes"] {
        assert!(stats["counters"][counter].as_u64().unwrap() >= 1472);
    }

    rig.guest.run("ip link delete via0").succeeds();
    rig.guest.await_output(&agent, "via0 has been deleted");
    rig.user("viaduct info");
}

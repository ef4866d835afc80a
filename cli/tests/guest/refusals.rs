//! A host that is not ready: each message names the cause, as the real kernel shows it.

use crate::guest::as_user;
use crate::rig::{AGENT, Rig};

pub fn a_card_that_is_not_bound_to_vfio_is_named(rig: &mut Rig) {
    let device = "/sys/bus/pci/devices/$PCI";
    let bind = |driver: &str| {
        format!(
            "echo $PCI >{device}/driver/unbind; echo {driver} >{device}/driver_override && \
             echo $PCI >/sys/bus/pci/drivers_probe"
        )
    };
    for (driver, cause) in [("none", "no driver"), ("pci-stub", "pci-stub")] {
        rig.guest.run(&bind(driver)).succeeds();
        for command in [AGENT, "viaduct doctor"] {
            rig.guest.run(command).ends_with(1, &[cause, "vfio-pci"]);
        }
    }
    rig.guest.run(&bind("vfio-pci")).succeeds();
    rig.start_agent();
}

pub fn a_second_agent_is_refused_and_the_first_goes_on(rig: &mut Rig) {
    let first = rig.start_agent();
    rig.guest.run(AGENT).ends_with(1, &["stop"]);
    let second = rig.guest.run(&format!("{AGENT} --socket /tmp/other"));
    second.ends_with(1, &["is in use by", &first.id]);
    rig.user("client read-only");
    rig.guest.signal(first, "TERM").succeeds();
    let late = rig.guest.run(&as_user("viaduct info"));
    late.ends_with(1, &["viaduct agent"]);
}

pub fn a_user_outside_the_group_is_refused(rig: &mut Rig) {
    let unprivileged = rig
        .guest
        .run(&as_user(&format!("{AGENT} --socket /tmp/own")));
    unprivileged.ends_with(1, &["/dev/vfio/"]);

    rig.start_agent();
    for command in ["viaduct info", "pingpong --listen"] {
        let outsider = rig.guest.run(&format!("su outsider -c '{command}'"));
        outsider.ends_with(1, &["usermod -aG viaduct"]);
    }
    rig.user("viaduct info");
}

pub fn a_low_locked_memory_limit_is_named(rig: &mut Rig) {
    rig.start_agent();
    let limited = |kib: u32, command| format!("(ulimit -l {kib}; {})", as_user(command));
    let client = rig.guest.run(&limited(4096, "client limit"));
    client.ends_with(0, &["ulimit -l", "4096 KiB"]);
    // Here even the library's own rings are too much.
    let client = rig.guest.run(&limited(4, "pingpong --listen"));
    client.ends_with(1, &["ulimit -l"]);
    let doctor = rig.guest.run(&limited(64, "viaduct doctor"));
    doctor.ends_with(1, &["64 KiB"]);
    rig.await_reclaimed();
}

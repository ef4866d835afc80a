//! Bring-up, faults, FEC and loopback.

use super::rig::{CMAC, RATIOS, Rig};

fn flags<const N: usize>(rig: &Rig, ports: [&str; N]) -> [bool; N] {
    ports.map(|port| rig.bench.flag(port))
}

#[test]
fn the_transmitter_signals_a_fault_until_the_receiver_is_aligned() {
    let mut rig = Rig::dark(CMAC);
    for aligned in [false, true, false, true] {
        rig.bench.set("stat_rx_aligned", aligned);
        rig.settle();
        assert!(rig.bench.flag("ctl_rx_enable"));
        assert_eq!(flags(&rig, ["ctl_tx_enable", "link_up"]), [aligned; 2]);
        assert_eq!(flags(&rig, ["ctl_tx_send_rfi", "no_signal"]), [!aligned; 2]);
    }
}

#[test]
fn a_remote_fault_takes_the_link_down_and_frames_are_dropped_meanwhile() {
    let mut rig = Rig::new(CMAC);
    rig.bench.set("stat_rx_remote_fault", true);
    rig.await_link(false);
    for _ in 0..10 {
        rig.send(4000);
        rig.receive(4000);
    }
    rig.settle();
    assert_eq!(flags(&rig, ["remote_fault", "no_signal"]), [true, false]);

    rig.bench.set("stat_rx_remote_fault", false);
    rig.await_link(true);
    let (sent, received) = (rig.send(100), rig.receive(100));
    rig.settle();
    assert_eq!(rig.to_mac.take(), [sent]);
    assert_eq!(rig.to_core.take(), [received]);
    assert_eq!((rig.lost, rig.bench.flag("remote_fault")), (0, false));
}

#[test]
fn a_mac_that_stalls_for_good_within_a_frame_holds_nothing_up_once_the_link_is_down() {
    let mut rig = Rig::new(CMAC);
    for _ in 0..5 {
        rig.send(4000);
    }
    rig.run_until(200, |rig| rig.to_mac.mid_frame());
    rig.to_mac.monitor.set_stall(1.0);
    rig.bench.set("stat_rx_aligned", false);
    rig.settle();

    rig.bench.set("stat_rx_aligned", true);
    rig.await_link(true);
    let next = rig.send(100);
    rig.run(20);
    rig.to_mac.monitor.set_stall(0.0);
    rig.settle();
    let frames = rig.to_mac.take();
    assert!(frames[0].bad);
    assert_eq!(frames[1..], [next]);
}

#[test]
fn a_clock_that_stops_takes_the_link_down_and_ends_the_cores_frames() {
    for clock in ["tx_clock", "rx_clock"] {
        let mut rig = Rig::new(CMAC);
        for _ in 0..5 {
            rig.send(4000);
        }
        rig.receive(4000);
        rig.run_until(20, |rig| rig.to_core.mid_frame());
        rig.bench.set_running(clock, false);
        rig.await_link(false);
        rig.run_until(400, |rig| rig.from_core.is_empty());
        let came = rig.to_core.take();
        assert_eq!(came.len(), 1);
        assert_eq!(came[0].bad, clock == "rx_clock");
        assert_eq!(rig.bench.flag("no_signal"), clock == "rx_clock");

        rig.bench.set_running(clock, true);
        rig.await_link(true);
    }
}

#[test]
fn a_change_of_fec_reaches_both_halves_and_then_resets_the_mac_once() {
    let mut rig = Rig::new(CMAC);
    for fec in [true, false] {
        rig.bench.set("fec", fec);
        rig.run_until(50, |rig| rig.bench.flag("mac_reset"));
        let enables = flags(&rig, ["ctl_tx_rsfec_enable", "ctl_rx_rsfec_enable"]);
        assert_eq!(enables, [fec; 2]);
        assert_eq!(rig.run_until(300, |rig| !rig.bench.flag("mac_reset")), 256);

        rig.bench.reset();
        for _ in 0..400 {
            assert!(!rig.bench.flag("mac_reset"));
            rig.tick();
        }
    }
}

#[test]
fn in_loopback_frames_come_back_whatever_the_mac_does() {
    for periods in RATIOS {
        let mut rig = Rig::dark(periods);
        rig.bench.set("loopback", true);
        rig.await_link(true);
        let mut sent = Vec::new();
        for round in 0..8 {
            rig.bench.set("stat_rx_aligned", round % 2 == 1);
            rig.bench.set_reset("tx_clock", round % 3 == 1);
            rig.bench.set_reset("rx_clock", round % 4 == 2);
            for _ in 0..10 {
                let length = rig.some_length();
                sent.push(rig.send(length));
            }
            if round % 4 != 2 {
                rig.receive(1000);
            }
            rig.settle();
            assert_eq!(rig.to_core.frames, sent, "{periods:?}");
        }
        assert_eq!((rig.to_mac.take(), rig.lost), (Vec::new(), 0));
    }
}

/// With no link, the queues are already being emptied, and open two cycles later. Clocks that are
/// slower than that stand in for the skew that the constraints allow.
#[test]
fn loopback_begins_on_a_dead_link_whatever_the_phase_of_the_clocks() {
    let mut rig = Rig::dark([11_000, 9700]);
    for phase in 0..30 {
        rig.bench.set("loopback", false);
        rig.run(50 + phase);
        rig.bench.set("loopback", true);
        rig.await_link(true);
        let sent = rig.send(100);
        rig.run(100);
        assert_eq!(rig.to_core.take(), [sent], "phase {phase}");
    }
}

#[test]
fn loopback_needs_both_of_the_macs_clocks() {
    for clock in ["tx_clock", "rx_clock"] {
        let mut rig = Rig::dark(CMAC);
        rig.bench.set("loopback", true);
        rig.await_link(true);
        rig.bench.set_running(clock, false);
        rig.send(100);
        rig.await_link(false);
        assert_eq!(rig.to_core.take(), []);
    }
}

//! `--stalls`: each limit is made to happen, and must stand out among the counters.

use crate::{bench, complaint, json, number, printed};

/// Checks that each of `limits`, given as "card cause", has most of its card's busy cycles, and
/// that every other cause has few, unless it is among the `consequences`.
fn assert_limited(arguments: &str, limits: &[&str], consequences: &[&str]) {
    let report = json(&format!("{arguments} --stalls"));
    let cards = &report["results"][0]["stalls"];
    let mut found = 0;
    for card in cards.as_array().unwrap() {
        let shares = card.as_object().unwrap().iter();
        for (cause, share) in shares.filter(|(_, value)| value.is_f64()) {
            let name = format!("{} {cause}", card["card"].as_str().unwrap());
            let share = share.as_f64().unwrap();
            if limits.contains(&name.as_str()) {
                found += 1;
                assert!(share > 0.65, "{name} is low in `{arguments}`: {cards}");
            } else if !consequences.contains(&name.as_str()) {
                assert!(share < 0.2, "{name} is high in `{arguments}`: {cards}");
            }
        }
    }
    assert_eq!(found, limits.len(), "{cards}");
}

const LONG: &str = "bandwidth --size 64K --messages 16";

#[test]
fn long_writes_wait_for_the_wire_on_every_board() {
    for board in viaduct_sim::boards() {
        let messages = board.line_rate().div_ceil(6);
        let arguments = format!("--messages {messages} --board {}", board.name);
        assert_limited(
            &format!("bandwidth --size 64K {arguments}"),
            &["client wire"],
            &[],
        );
    }
}

#[test]
fn a_host_that_splits_completions_holds_up_the_payload() {
    let arguments = format!("{LONG} --split-completions");
    assert_limited(&arguments, &["client pcie_reads"], &[]);
}

#[test]
fn a_reader_waits_at_its_window_for_whatever_limits_its_peer() {
    let arguments = format!("{LONG} --op read");
    assert_limited(&arguments, &["client window", "server wire"], &[]);
    let limits = ["client window", "server pcie_reads"];
    assert_limited(&format!("{arguments} --split-completions"), &limits, &[]);
}

#[test]
fn streams_in_both_directions_fill_pcie_towards_the_host() {
    let limits = ["client pcie_writes", "server pcie_writes"];
    let wires = ["client wire", "server wire"];
    assert_limited(&format!("{LONG} --both-ways"), &limits, &wires);
}

#[test]
fn small_packets_wait_for_the_engine_that_is_slowest_with_them() {
    let small = "bandwidth --size 64K --messages 4 --mtu 256";
    assert_limited(small, &["client requester"], &[]);
    let upstream = ["client window", "server wire"];
    assert_limited(
        &format!("{small} --op read"),
        &["client completer"],
        &upstream,
    );
    let upstream = ["client window", "client requester"];
    assert_limited(
        "rate --size 8 --messages 2000",
        &["server receiver"],
        &upstream,
    );
}

#[test]
fn without_push_each_message_waits_one_read_for_its_entry() {
    let waited_ns = |options| {
        let report = json(&format!("latency --size 8 --messages 20 --stalls{options}"));
        let client = &report["results"][0]["stalls"][0];
        4.0 * number(client, "send_entries") * number(client, "busy_cycles") / 20.0
    };
    // The read takes 500 ns. The benchmark's own few signals are counted too.
    assert!((500.0..650.0).contains(&waited_ns(" --no-push")));
    assert!(waited_ns("") < 100.0);
}

#[test]
fn the_table_has_a_line_for_each_card_at_each_size() {
    let table = printed(&mut bench("rate --messages 2 --stalls"));
    let (figures, stalls) = table.split_once("\n\n").unwrap();
    for card in [" client ", " server "] {
        assert_eq!(stalls.matches(card).count(), figures.lines().count() - 2);
    }
    assert!(complaint(&mut bench("host-cost --stalls")).contains("does not take --stalls"));
}

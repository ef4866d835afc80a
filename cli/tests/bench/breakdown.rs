//! `latency --breakdown`. The expected times are those of the reference host and its links.

use serde_json::Value;

use crate::{bench, complaint, json, number, printed};

fn row(options: &str) -> Value {
    json(&format!("latency --breakdown --messages 4 {options}"))["results"][0].take()
}

/// Each stage's name and nanoseconds.
fn stages(row: &Value) -> Vec<(&str, f64)> {
    let stages = row["breakdown"].as_array().unwrap().iter();
    Vec::from_iter(stages.map(|it| (it["stage"].as_str().unwrap(), number(it, "ns"))))
}

#[test]
fn the_stages_add_up_to_a_latency_that_watching_does_not_change() {
    for board in viaduct_sim::boards() {
        for traffic in [
            "--size 8",
            "--size 8 --op read",
            "--size 5000 --op write --offset 1,3 --hostile",
            "--size 40K --op read --mtu 1024 --switch-buffer 256K",
        ] {
            let options = format!("{traffic} --board {}", board.name);
            let mut row = row(&options);
            let sum: f64 = stages(&row).iter().map(|(_, ns)| ns).sum();
            assert!((sum - number(&row, "value")).abs() < 1e-6, "{row}");
            row.as_object_mut().unwrap().remove("breakdown");
            let unwatched = json(&format!("latency --messages 4 {options}"));
            assert_eq!(row, unwatched["results"][0]);
        }
    }
}

#[test]
fn only_the_links_and_a_read_of_the_host_take_long() {
    for (options, reads) in [
        ("--size 8", &[][..]),
        ("--size 8 --no-push", &["entry fetch"]),
        ("--size 64", &["payload fetch"]),
        (
            "--size 64 --op write --no-push",
            &["entry fetch", "payload fetch"],
        ),
    ] {
        let row = row(options);
        for (stage, ns) in stages(&row) {
            let least = match stage {
                "PCIe, to the card" | "PCIe, to the host" => 300.0,
                "MACs and wire" => 200.0,
                _ if reads.contains(&stage) => 500.0,
                _ => 1.0,
            };
            assert!((least..least + 100.0).contains(&ns), "{stage}: {row}");
        }
    }
}

#[test]
fn a_read_crosses_the_wire_twice_and_fetches_its_payload_at_the_peer() {
    let row = row("--op read");
    let stages = row["breakdown"].as_array().unwrap().iter();
    let slow = stages.filter(|it| number(it, "cycles") >= 50.0);
    let slow = slow.map(|it| ["stage", "end"].map(|key| it[key].as_str().unwrap()));
    let expected = [
        ["PCIe, to the card", "local"],
        ["MACs and wire", "remote"],
        ["payload fetch", "remote"],
        ["MACs and wire", "local"],
        ["PCIe, to the host", "local"],
    ];
    assert_eq!(Vec::from_iter(slow), expected);
}

#[test]
fn the_table_is_of_one_size_and_ends_at_its_latency() {
    let table = printed(&mut bench("latency --breakdown --messages 2"));
    let lines = Vec::from_iter(
        table
            .lines()
            .map(|it| Vec::from_iter(it.split_whitespace())),
    );
    assert_eq!((&lines[2][..2], lines[3].len()), (&["8", "B"][..], 0));
    let [latency, end] = [lines[2][2], lines.concat().last().unwrap()];
    let [latency, end] = [latency, end].map(|it| it.parse::<f64>().unwrap());
    assert!((latency - end).abs() <= 0.55, "{table}");
}

#[test]
fn it_is_refused_where_no_single_message_can_be_followed() {
    for (arguments, remedy) in [
        ("bandwidth", "does not take --breakdown"),
        ("transactions", "does not take --breakdown"),
        ("host-cost", "does not take --breakdown"),
        ("latency --under-load", "use --stalls"),
        ("latency --loss 1%", "leave out --loss"),
        ("latency --duplicate 1%", "leave out --loss"),
        ("latency --loopback mac", "inside simulated cards"),
        ("latency --listen", "inside simulated cards"),
    ] {
        let message = complaint(bench(arguments).arg("--breakdown"));
        assert!(message.contains(remedy), "{message}");
    }
}

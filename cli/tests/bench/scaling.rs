//! `connect`, `scale`, `overlap` and `register`. Only the long tests hold CPU time to a figure.

use std::fs;

use serde_json::Value;

use crate::{FLOOR_NS, bench, ceiling_gbps, complaint, json, number, printed, rows};

/// The value of the first row of this name, for so many VIs.
fn figure(report: &Value, name: &str, vis: usize) -> f64 {
    let mut rows = report["results"].as_array().unwrap().iter();
    let row = rows.find(|row| row["name"] == name && row["vis"] == vis);
    number(
        row.unwrap_or_else(|| panic!("no {name} in {report}")),
        "value",
    )
}

#[test]
fn the_headline_of_connect_is_the_sum_of_its_parts_and_grows_no_faster_than_the_count() {
    let report = &json("connect --vis 100");
    let headline = &report["results"][0];
    assert!(headline["name"] == "open" && headline["unit"] == "s" && headline["vis"] == 100);
    for name in ["open", "close"] {
        let part = |part: &str, vis| figure(report, &format!("{name}{part}"), vis);
        let (simulated, cpu) = (part("_simulated", 100), part("_cpu", 100));
        assert!((part("", 100) - simulated - cpu).abs() < 1e-9, "{report}");
        assert!(cpu > 0.0 && simulated < 100.0 / 8191.0, "{report}");
        let growth = simulated / part("_simulated", 10);
        assert!((2.0..=12.0).contains(&growth), "{report}");
        let growth = part("", 100) / part("", 10);
        assert!((part("_growth", 100) - growth).abs() < 1e-6, "{report}");
    }
    assert!(figure(report, "reserve", 100) < figure(report, "open", 100));
    // The pool, and a ring of 16 entries of 64 bytes for each VI. 8,091 more rings must fit.
    let pinned = figure(report, "pinned", 100);
    assert!((4.0 + 100.0 / 1024.0..16.0 - 8091.0 / 1024.0).contains(&pinned));
}

#[test]
fn scale_keeps_its_rate_and_its_latency_over_some_hundred_vis() {
    let report = &json("scale --vis 300 --messages 1500");
    let headline = &report["results"][0];
    assert!(headline["unit"] == "M/s" && headline["messages"] == 1500);
    assert_scales(report, 300);
}

fn assert_scales(report: &Value, vis: usize) {
    // The host rings at most 100 million doorbells a second.
    assert!(
        (20.0..100.0).contains(&figure(report, "rate", vis)),
        "{report}"
    );
    let alone = figure(report, "latency_alone", 0);
    assert!((FLOOR_NS..1300.0).contains(&alone), "{report}");
    let change = 100.0 * (figure(report, "latency_beside", vis) - alone) / alone;
    assert!(change.abs() <= 5.0, "{report}");
    assert!((figure(report, "latency_change", vis) - change).abs() < 1e-6);
}

#[test]
#[ignore = "it takes minutes; `make soak` runs it"]
fn connections_to_8191_peers_open_and_close_in_a_second_and_pin_16_mebibytes() {
    let report = &json("connect");
    println!("{report}");
    assert!(figure(report, "pinned", 8191) <= 16.0);
    // The targets are for the build that is installed; any other is held to its simulated part.
    let part = if cfg!(debug_assertions) {
        "_simulated"
    } else {
        ""
    };
    for name in ["open", "close"] {
        let [full, tenth] = [8191, 819].map(|vis| figure(report, &format!("{name}{part}"), vis));
        assert!(full <= 1.0 && full <= 12.0 * tenth, "{name}");
    }
}

#[test]
#[ignore = "it takes minutes; `make soak` runs it"]
fn scale_keeps_its_rate_and_its_latency_over_16000_vis() {
    assert_scales(&json("scale"), 16_000);
}

#[test]
#[ignore = "it takes a minute; `make soak` runs it"]
fn a_small_card_runs_with_as_many_vis_as_it_has() {
    for name in ["connect", "scale"] {
        let report = json(&format!("{name} --board as02mc04"));
        assert_eq!(report["results"][0]["vis"], 1021);
    }
}

#[test]
fn every_message_arrives_on_a_bad_network() {
    for name in ["connect", "scale --messages 100"] {
        let report = json(&format!("{name} --vis 9 --size 1000 --loss 2% --hostile"));
        assert_eq!(report["results"][0]["size"], 1000);
    }
}

#[test]
fn a_transfer_is_hidden_by_work_that_lasts_as_long() {
    let row = &rows("overlap --size 64K --messages 2", "%")[0];
    let wire_ns = 8.0 * 65_536.0 / ceiling_gbps(4096.0);
    let transfer = number(row, "transfer_ns");
    assert!((wire_ns..3.0 * wire_ns).contains(&transfer), "{row}");
    assert!((95.0..=100.0).contains(&number(row, "value")), "{row}");

    // A transfer that loses a packet takes longer than the mean, and so shows.
    let row = &rows("overlap --size 16K --loss 3%", "%")[0];
    assert!(number(row, "value") < 95.0 && number(row, "exposed_ns") > 0.0);
}

#[test]
fn registering_takes_the_card_the_same_time_at_any_size() {
    let rows = rows("register --messages 3", "us");
    assert_eq!(rows.len(), 5);
    for row in &rows {
        let parts = ["register", "deregister"].map(|call| {
            let simulated = number(row, &format!("{call}_simulated_ns"));
            let first = number(&rows[0], &format!("{call}_simulated_ns"));
            // A command takes a register write, and its answer a DMA write.
            assert!(
                simulated >= 600.0 && (simulated - first).abs() < 50.0,
                "{row}"
            );
            simulated + number(row, &format!("{call}_cpu_ns"))
        });
        let total = 1000.0 * number(row, "value");
        assert!((total - parts[0] - parts[1]).abs() < 5.0, "{row}");
        assert!(number(row, "find_cpu_ns") > 0.0);
    }
}

#[test]
fn the_tables_and_the_plots_say_what_is_simulated() {
    let scratch = tempfile::tempdir().unwrap();
    let file = scratch.path().join("plot.svg");
    for (arguments, in_table, in_plot) in [
        ("connect --vis 10", "open_cpu", "connections"),
        ("scale --vis 1 --messages 1", "latency_beside", "M/s"),
        ("overlap --size 8 --messages 1", "exposed_ns", "8 B"),
        ("register --size 4K --messages 1", "pins no pages", "4 KiB"),
    ] {
        let table = printed(bench(arguments).arg("--plot").arg(&file));
        assert!(table.lines().next().unwrap().contains("simulated u50"));
        assert!(table.contains(in_table), "{table}");
        let plot = fs::read_to_string(&file).unwrap();
        for part in ["simulated", "<circle", in_plot] {
            assert!(plot.contains(part), "{part} is not in {plot}");
        }
    }
}

#[test]
fn bad_input_gets_one_line_that_says_how_to_mend_it() {
    for (arguments, remedy) in [
        ("connect --vis 0", "from 1 to as many as the card has"),
        ("connect --vis -3", "from 1 to as many as the card has"),
        (
            "connect --vis 1022 --board as02mc04",
            "give --vis 1 to 1021\n",
        ),
        ("scale --vis 99999999999", "give --vis 1 to "),
        ("connect --messages 2", "does not take --messages"),
        ("scale --messages 0", "give --messages 1 to 100000"),
        ("scale --size 4097", "at most 4 KiB"),
        ("scale --op write", "does not take --op"),
        ("scale --plug", "leave out --plug"),
        ("scale --plot rate.png", "ends in .svg"),
        ("overlap --vis 2", "does not take --vis"),
        ("latency --vis 2", "does not take --vis"),
        ("host-cost --vis 2", "does not take --vis"),
        ("register --listen", "use --loopback mac"),
        ("register --loss 1%", "leave out --loss"),
        ("sharing --size 8", "does not take --size"),
        ("sharing --op read", "does not take --op"),
        ("sharing --listen", "cannot run on a card"),
        ("sharing --shared", "--shared"),
    ] {
        let message = complaint(&mut bench(arguments));
        assert!(message.contains(remedy), "{arguments}: {message}");
    }
}

//! Rates and metrics for each adapter.

use std::collections::BTreeMap;
use std::fs;

use rustix::process::Signal;
use serde_json::Value;

use super::{AWKWARD, Lab};
use crate::scratch::{Job, Scratch, VIADUCT, eventually};

/// The samples, by name and labels. Each must follow its metric's only `TYPE` line.
fn samples(text: &str) -> BTreeMap<&str, f64> {
    let (mut metrics, mut samples) = (Vec::new(), BTreeMap::new());
    for line in text.lines().filter(|line| !line.starts_with("# HELP ")) {
        if let Some(rest) = line.strip_prefix("# TYPE ") {
            let (metric, _) = rest.split_once(' ').unwrap();
            assert!(!metrics.contains(&metric));
            metrics.push(metric);
        } else {
            let (series, value) = line.rsplit_once(' ').unwrap();
            assert_eq!(series.split('{').next().as_ref(), metrics.last());
            assert_eq!(samples.insert(series, value.parse().unwrap()), None);
        }
    }
    samples
}

#[test]
fn metrics_count_each_adapter_under_its_name_and_an_adapter_sees_only_itself() {
    let lab = Lab::new();
    let _holders = lab.hold();
    lab.json("card0", "adapter set node1 --name AWKWARD --cap 25%");
    let text = lab.on("card0", "stats --prometheus").succeeds();
    let all = samples(&text);
    let card = r#"card="02:00:0a:01:00:01""#;
    let labels = format!(r#"{card},function="2",adapter="a \"b\" \\n #{{x=\"y\"}},$(z) <i>网""#);
    let of = |name: &str, more: &str| all[&*format!("viaduct_adapter_{name}{{{labels}{more}}}")];
    assert_eq!([of("minimum_ratio", ""), of("cap_ratio", "")], [0.1, 0.25]);
    assert_eq!(of("state", r#",state="in-use""#), 1.0);
    assert_eq!(of("quota", r#",of="pools""#), 7.0);
    assert!(of("tx_frames_total", "") >= 2.0);
    let silent = format!(r#"viaduct_adapter_tx_frames_total{{{card},function="0",adapter=""}}"#);
    assert_eq!(all[&*silent], 0.0);
    assert!(all[&*format!("viaduct_doorbells_total{{{card}}}")] >= of("doorbells_total", ""));

    lab.on("node1", "stats --prometheus own.prom").succeeds();
    let text = fs::read_to_string(lab.scratch.path("own.prom")).unwrap();
    let own =
        r#"viaduct_adapter_tx_frames_total{card="02:00:0a:00:00:02",function="2",adapter=""}"#;
    assert!(samples(&text)[own] >= of("tx_frames_total", ""));
    assert!(!text.contains(r#"function="1""#) && !text.contains("viaduct_tx_frames_total"));

    let watch = lab.on(
        "card0",
        "stats --watch --interval 0.01 --prometheus kept.prom",
    );
    let kept = || fs::read_to_string(lab.scratch.path("kept.prom")).unwrap_or_default();
    eventually(|| kept().contains("node0"));
    lab.json("card0", "adapter set node0 --name renamed");
    eventually(|| kept().contains("renamed"));

    // The file says so while the agent is away, and the watch outlasts that.
    let up = format!("viaduct_up{{nic=\"{}\"}}", lab.nics["card0"]);
    assert_eq!(samples(&kept())[&*up], 1.0);
    lab.on("card0", "link pcie down").succeeds();
    eventually(|| samples(&kept()) == BTreeMap::from([(&*up, 0.0)]));
    let once = lab.on("card0", "stats --prometheus").end();
    assert_eq!((once.code, once.output), (Some(1), kept()));
    lab.on("card0", "link pcie up").succeeds();
    eventually(|| kept().contains("renamed"));
    watch.signal(Signal::TERM);
    assert!(watch.end().errors.contains("trying again"));
}

#[test]
fn a_watch_shows_who_sends_and_that_a_cap_holds_it() {
    let lab = Lab::new();
    lab.json("card0", "adapter set node0 --name AWKWARD --cap 20%");
    lab.scratch.build("examples/filecopy.c");
    let endless = fs::File::create(lab.scratch.path("endless")).unwrap();
    endless.set_len(1 << 32).unwrap();
    let copy = |host: &str, line| {
        lab.scratch
            .attach(lab.nics[host].as_ref(), "filecopy", line)
    };
    let _receiver = copy("node2", &["--listen", "sink"]);
    let _sender = copy("node0", &["--peer", "node2", "endless"]);

    let mut watch = lab.on("card0", "stats --watch --interval 0.2 --json");
    let (mut seconds, mut gigabits) = (0.0, 0.0);
    while seconds < 200e-6 {
        let report: Value = serde_json::from_str(&watch.line()).unwrap();
        let [sender, idle] = [1, 2].map(|function| &report["functions"][function]);
        assert_eq!(sender["name"], AWKWARD);
        assert_eq!(idle["tx_gbps"], 0.0);
        let [time, gbps] = [&report["seconds"], &sender["tx_gbps"]].map(|it| it.as_f64().unwrap());
        if gbps > 5.0 {
            (seconds, gigabits) = (seconds + time, gigabits + gbps * time);
        }
    }
    assert!(gigabits / seconds < 22.0, "{}", gigabits / seconds);
    watch.signal(Signal::INT);

    let text = lab
        .on("card0", "stats --watch --interval 0.01 --count 2")
        .succeeds();
    assert_eq!(text.matches(&format!("  {AWKWARD}\n")).count(), 2, "{text}");
    assert!(!text.contains('\x1B'));
}

#[test]
fn an_unshared_card_is_watched_as_one_function() {
    let scratch = Scratch::new();
    let (_sim, [nic]) = scratch.sim();
    let ask = |line: &str| {
        let mut command = scratch.command(VIADUCT);
        Job::start(command.env("VIADUCT_NIC", &nic).args(line.split(' ')))
    };
    let text = ask("stats --watch --interval 0.001 --count 1").succeeds();
    assert!(
        text.lines().count() == 3 && text.ends_with("(management)\n"),
        "{text}"
    );
    let metrics = ask("stats --prometheus").succeeds();
    let rate = r#"viaduct_link_bytes_per_second{card="02:00:0a:00:00:01"}"#;
    assert_eq!(samples(&metrics)[rate], 12.5e9);
    assert!(ask("adapter list").succeeds().contains("not shared"));
    ask("adapter create a").fails(1, "management node of a shared card");
}

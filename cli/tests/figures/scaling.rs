//! The figures of `docs/scale.md`. Each command gives several, and some include CPU time.

use anyhow::Result;
use serde_json::Value;

use crate::pages::{grouped, head, line, size_name};
use crate::record::{Record, number};
use crate::several::{Target, named, rows, value};

/// Each with whether only `make soak` measures it again. The last two are a tenth of the first two.
pub const COMMANDS: &[(&str, bool)] = &[
    ("connect", true),
    ("scale", true),
    ("overlap", false),
    ("register", false),
    ("connect --vis 819", false),
    ("scale --vis 1600 --messages 3200", false),
];

pub const TARGETS: &[Target] = &[
    ("connect", "open", 0.0, 1.0),
    ("connect", "close", 0.0, 1.0),
    ("connect", "open_growth", 0.0, 12.0),
    ("connect", "close_growth", 0.0, 12.0),
    ("connect", "pinned", 0.0, 16.0),
    ("scale", "rate", 20.0, f64::INFINITY),
    ("scale", "latency_change", -5.0, 5.0),
];

/// A report without what depends on the processor or the build.
pub fn without_cpu_time(report: &Value) -> Value {
    let mut report = report.clone();
    if let Some(fields) = report.as_object_mut() {
        fields.remove("optimised");
    }
    let rows = report["results"].as_array_mut().into_iter().flatten();
    for row in rows.filter(|row| row["includes_cpu"] == true) {
        if let Some(columns) = row.as_object_mut() {
            columns.retain(|name, _| name != "value" && !name.ends_with("_cpu_ns"));
        }
    }
    report
}

/// Each table, with the name of its place.
pub fn parts(record: &Record) -> Result<Vec<(String, String)>> {
    let overlap = [
        ("Transfer, in ns", "transfer_ns", 0),
        ("Exposed, in ns", "exposed_ns", 0),
        ("Hidden, in %", "value", 1),
    ];
    let register = [
        ("Register, simulated ns", "register_simulated_ns", 0),
        ("Its CPU ns", "register_cpu_ns", 0),
        ("Deregister, simulated ns", "deregister_simulated_ns", 0),
        ("Its CPU ns", "deregister_cpu_ns", 0),
        ("`find_region`, CPU ns", "find_cpu_ns", 0),
    ];
    let parts = [
        ("limits", limits(record)?),
        ("connect", connect(record)? + build(record, "connect")?),
        ("scale", latencies(record)?),
        ("overlap", by_size(record, "overlap", &overlap)?),
        (
            "register",
            by_size(record, "register", &register)? + build(record, "register")?,
        ),
    ];
    Ok(parts.map(|(name, text)| (name.into(), text)).into())
}

fn limits(record: &Record) -> Result<String> {
    let figure = |command, name, decimals: usize| {
        anyhow::Ok(format!("{:.decimals$}", value(record, command, name)?))
    };
    let mut text = head(&["Limit of VIA", "Remedy", "Measured", "Target"]);
    text += &line(&[
        "On 8,192 nodes a process needs 8,191 connections",
        "A card that holds them all: see [its memory for a VI](synthesis.md#memory-for-each-vi)",
        &format!(
            "[{} M messages/s](#many-vis) over 16,000 VIs, which change another's latency by {}%",
            figure("scale", "rate", 2)?,
            figure("scale", "latency_change", 2)?
        ),
        "20 M/s; 5%",
    ]);
    text += &line(&[
        "They must be reserved beforehand, and opened within 30 s",
        "[Bundles](extensions.md#bundles), which are reserved all or none",
        &format!(
            "[{} s](#opening-and-closing) to reserve and open them, and {} s to close them",
            figure("connect", "open", 3)?,
            figure("connect", "close", 3)?
        ),
        "1 s each",
    ]);
    text += &line(&[
        "Buffers for unexpected messages grow with the peers: 64 MB at 4,096",
        "One [pool](extensions.md#pools), and [short queues](extensions.md#queue-depths)",
        &format!(
            "[{} MiB](#pinned-memory) pinned on a node for 8,191 peers",
            figure("connect", "pinned", 2)?
        ),
        "16 MiB",
    ]);
    text += &line(&[
        "A missing receive kills the connection",
        "[Flow control](extensions.md#flow-control)",
        "Not a figure: the [self-test](selftest.md) checks it",
        "None",
    ]);
    text += &line(&[
        "Arbitrary buffers must be registered on every use",
        "[A query](extensions.md#finding-registered-memory) for what is registered already",
        "[The cost of each](#registering), by size",
        "None",
    ]);
    Ok(text)
}

fn connect(record: &Record) -> Result<String> {
    let mut text = head(&[
        "`viaduct bench connect`",
        "8,191: simulated ms",
        "CPU ms",
        "819: simulated ms",
        "CPU ms",
        "Growth of the sum",
    ]);
    for (what, name) in [
        ("Opening", "open"),
        ("Of that, reserving", "reserve"),
        ("Closing", "close"),
    ] {
        let mut cells = vec![what.to_owned()];
        for count in 0..2 {
            for part in ["simulated", "cpu"] {
                let row = named(record, "connect", &format!("{name}_{part}"), count)?;
                cells.push(format!("{:.1}", 1000.0 * number(row, "value")?));
            }
        }
        let growth = value(record, "connect", &format!("{name}_growth"));
        cells.push(growth.map_or(String::new(), |growth| format!("{growth:.1} times")));
        text += &line(&Vec::from_iter(cells.iter().map(String::as_str)));
    }
    Ok(text)
}

fn latencies(record: &Record) -> Result<String> {
    let mut text = head(&["`viaduct bench scale`", "Simulated latency"]);
    for (what, name) in [
        ("With no other VI", "latency_alone"),
        ("With 16,000 others connected", "latency_beside"),
    ] {
        let ns = grouped(&format!("{:.0}", value(record, "scale", name)?));
        text += &line(&[what, &format!("{ns} ns")]);
    }
    Ok(text)
}

/// Each column has a heading, a key and its decimal places.
fn by_size(record: &Record, command: &str, columns: &[(&str, &str, usize)]) -> Result<String> {
    let first = format!("`viaduct bench {command}`");
    let headings = columns.iter().map(|(heading, ..)| *heading);
    let mut text = head(&Vec::from_iter([&first[..]].into_iter().chain(headings)));
    let mut rows = Vec::from_iter(rows(record, command)?);
    rows.sort_by_key(|row| row["size"].as_u64());
    for row in rows {
        let mut cells = vec![size_name(number(row, "size")? as usize).1];
        for &(_, key, decimals) in columns {
            cells.push(grouped(&format!("{:.decimals$}", number(row, key)?)));
        }
        text += &line(&Vec::from_iter(cells.iter().map(String::as_str)));
    }
    Ok(text)
}

fn build(record: &Record, command: &str) -> Result<&'static str> {
    Ok(match record.report(command)?["optimised"] == true {
        true => "\nThe CPU times are those of the release build.\n",
        false => "\nThe CPU times are those of the tests' build, which is little optimised.\n",
    })
}

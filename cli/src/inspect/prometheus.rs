//! The counters in Prometheus's text format, version 0.0.4.

use std::fmt::Display;

use anyhow::Result;
use viaduct_abi::adapters::{OWN_COUNTERS, functions};
use viaduct_abi::counters::counter;
use viaduct_driver::adapters::{Portion, Table};
use viaduct_driver::addresses::mac_text;
use viaduct_driver::protocol::{FunctionReport, Links, State};

use crate::adapter::view::cap;
use crate::card::Card;
use crate::report::one_line;

pub fn scrape() -> Result<String> {
    let card = Card::open()?;
    Ok(up(true) + &text(&card.counters()?, card.links()?, &card.functions()?))
}

/// Its label needs no agent, so the series is the same one when that has gone.
pub fn up(answers: bool) -> String {
    let nic = std::env::var_os("VIADUCT_NIC").unwrap_or_default();
    let nic = one_line(&nic.to_string_lossy());
    let label = format!("nic=\"{}\"", nic.replace('\\', r"\\").replace('"', "\\\""));
    let help = "1 if the card's agent answers.";
    family("up", help, [(label, u8::from(answers))])
}

/// `all` starts with the agent's own function.
fn text(counters: &[u64], links: Links, all: &[FunctionReport]) -> String {
    let card = format!("card=\"{}\"", mac_text(all[0].mac));
    let of_card =
        |name: &str, help: &str, value: &dyn Display| family(name, help, [(card.clone(), value)]);
    let (up, rate) = (u8::from(links.up), u64::from(links.port.gbps) * 125_000_000);
    let mut text = of_card("link_up", "1 while the Ethernet link is up.", &up);
    text += &of_card("link_bytes_per_second", "The line rate.", &rate);
    let time = all[0].time.as_secs_f64();
    text += &of_card("clock_seconds_total", "The card's own time.", &time);

    // An adapter is not told what the whole card has counted.
    if all[0].function == functions::MANAGEMENT {
        for (name, index) in counter::GROUP.members {
            let help = format!("The counter {name} of the whole card.");
            let name = format!("{}_total", name.to_lowercase());
            text += &of_card(&name, &help, &counters[*index as usize]);
        }
    }
    let labelled = Vec::from_iter(all.iter().map(|report| {
        let name = report.profile.as_ref().map(|it| it.name.quoted());
        let (function, name) = (report.function, name.unwrap_or("\"\"".into()));
        let labels = format!("{card},function=\"{function}\",adapter={name}");
        (labels, report)
    }));
    text + &adapter_counters(&labelled) + &adapter_gauges(&labelled)
}

fn adapter_counters(all: &[(String, &FunctionReport)]) -> String {
    let members = counter::GROUP.members.iter();
    let own = members.filter(|(_, index)| OWN_COUNTERS.contains(&(*index as usize)));
    let families = own.map(|(name, index)| {
        family(
            &format!("adapter_{}_total", name.to_lowercase()),
            &format!("The counter {name} of one function."),
            (all.iter()).map(|(labels, it)| (labels.clone(), it.counter(*index as usize))),
        )
    });
    families.collect()
}

fn adapter_gauges(all: &[(String, &FunctionReport)]) -> String {
    let portions = |portion: fn(&FunctionReport) -> Option<Portion>| {
        let all = all.iter();
        all.filter_map(move |(labels, it)| Some((labels.clone(), portion(it)?.as_fraction())))
    };
    let states = all.iter().flat_map(|(labels, report)| {
        let sample = |state: State| {
            let labels = format!("{labels},state=\"{}\"", state.name());
            (labels, u8::from(report.state == state))
        };
        State::ALL.map(sample)
    });
    let quotas = all.iter().flat_map(|(labels, report)| {
        Table::ALL.map(|it| (format!("{labels},of=\"{}\"", it.key()), report.quotas[it]))
    });
    let minimums = portions(|report| report.minimum);
    [
        family(
            "adapter_minimum_ratio",
            "Its guaranteed part of the line rate.",
            minimums,
        ),
        family(
            "adapter_cap_ratio",
            "Its greatest part of the line rate.",
            portions(cap),
        ),
        family("adapter_state", "1 for the state that it is in.", states),
        family("adapter_quota", "What its programs can have.", quotas),
    ]
    .concat()
}

/// A metric and its samples, or nothing if it has none. By convention, counters end in `_total`.
fn family(
    name: &str,
    help: &str,
    samples: impl IntoIterator<Item = (String, impl Display)>,
) -> String {
    let line = |(labels, value)| format!("viaduct_{name}{{{labels}}} {value}\n");
    let lines = String::from_iter(samples.into_iter().map(line));
    let kind = match name.ends_with("_total") {
        true => "counter",
        false => "gauge",
    };
    match lines.is_empty() {
        true => lines,
        false => format!("# HELP viaduct_{name} {help}\n# TYPE viaduct_{name} {kind}\n{lines}"),
    }
}

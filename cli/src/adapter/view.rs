//! Adapters as a table and as JSON.
//!
//! A name comes last in its row, so that whatever it holds, it can neither pass for another column
//! nor move one.

use std::fmt::Display;

use serde_json::{Map, Value, json};
use viaduct_abi::adapters::functions;
use viaduct_driver::adapters::{Portion, Table};
use viaduct_driver::addresses::mac_text;
use viaduct_driver::protocol::FunctionReport;

use crate::page::{Page, table};

/// `all` starts with the agent's own function.
pub fn list(all: &[FunctionReport]) -> Page {
    let is_adapter = |report: &&FunctionReport| report.function != functions::MANAGEMENT;
    let adapters = Vec::from_iter(all.iter().filter(is_adapter).map(summary));
    let management = all.iter().find(|it| !is_adapter(it)).map(summary);
    let mut text = rows(all);
    if adapters.is_empty() {
        text += "\nThe card is not shared. `viaduct adapter create NAME` makes an adapter.\n";
    }
    let json = json!({ "management": management, "adapters": adapters });
    Page { text, json }
}

pub fn one(report: &FunctionReport) -> Page {
    Page {
        text: rows(std::slice::from_ref(report)),
        json: json!({ "adapter": summary(report) }),
    }
}

pub fn summary(report: &FunctionReport) -> Value {
    let quotas = Table::ALL.map(|table| (table.key().into(), report.quotas[table].into()));
    json!({
        "function": report.function,
        "name": name(report),
        "state": report.state.name(),
        "mac": mac_text(report.mac),
        "vlan": report.vlan,
        "address": report.address,
        "minimum_percent": report.minimum.map(Portion::as_percent),
        "cap_percent": cap(report).map(Portion::as_percent),
        "quotas": Map::from_iter(quotas),
        "read_tags": report.profile.as_ref().map(|profile| profile.read_tags),
    })
}

pub fn name(report: &FunctionReport) -> Option<&str> {
    report.profile.as_ref().map(|profile| profile.name.as_str())
}

pub fn cap(report: &FunctionReport) -> Option<Portion> {
    report.profile.as_ref()?.cap
}

/// The name, or what stands for it in a table.
pub fn title(report: &FunctionReport) -> String {
    let nameless = match report.function {
        functions::MANAGEMENT => "(management)",
        _ => "(this adapter)",
    };
    name(report).unwrap_or(nameless).into()
}

pub fn or_dash(value: Option<impl Display>) -> String {
    value.map_or("-".into(), |value| value.to_string())
}

fn rows(reports: &[FunctionReport]) -> String {
    let heading = [
        "Function",
        "State",
        "MAC address",
        "VLAN",
        "Address",
        "Minimum",
        "Cap",
        "VIs",
        "Regions",
        "CQs",
        "Pools",
        "Read tags",
        "Name",
    ];
    let rows = reports.iter().map(|report| {
        [
            report.function.to_string(),
            report.state.name().into(),
            mac_text(report.mac),
            or_dash(report.vlan),
            or_dash(report.address),
            or_dash(report.minimum),
            or_dash(cap(report)),
            report.quotas.vis.to_string(),
            report.quotas.regions.to_string(),
            report.quotas.cqs.to_string(),
            report.quotas.pools.to_string(),
            or_dash(report.profile.as_ref().map(|profile| profile.read_tags)),
            title(report),
        ]
    });
    table([heading.map(String::from)].into_iter().chain(rows))
}

//! The report on one VI.

use serde_json::{Map, Value, json};
use viaduct_abi::commands::ViSnapshot;
use viaduct_driver::protocol::{Phase, Reliability, ViReport};

use super::diagnosis::diagnose;
use crate::page::{Page, table};

pub fn page(report: &ViReport) -> Page {
    let rights = match (report.service.remote_write, report.service.remote_read) {
        (false, false) => "none",
        (true, false) => "Write",
        (false, true) => "Read",
        (true, true) => "Write and Read",
    };
    let yes_or_no = |holds| String::from(if holds { "yes" } else { "no" });
    let receives = match (report.has_receive_queue, report.pool) {
        (true, None) => "its own queue".into(),
        (true, Some(pool)) => format!("its own queue, then pool {}", pool.0),
        (false, Some(pool)) => format!("pool {}", pool.0),
        (false, None) => "nowhere".into(),
    };
    let facts = [
        ("VI", report.vi.0.to_string()),
        ("NIC handle", report.page.0.to_string()),
        ("Level", level(report).into()),
        ("State", state(report).into()),
        ("Peer", peer(report)),
        ("Protection tag", report.tag.0.to_string()),
        (
            "Longest message, bytes",
            report.service.max_transfer.to_string(),
        ),
        ("RDMA by the peer", rights.into()),
        (
            "Atomics by the peer",
            yes_or_no(report.service.remote_atomic),
        ),
        ("Receives come from", receives),
        ("Flow control", yes_or_no(report.flow_control)),
    ];
    let progress = report.snapshot.map(|snapshot| progress(&snapshot.decode()));
    let numbers = progress.iter().flatten();
    let numbers = numbers.map(|(_, label, value)| (*label, value.to_string()));
    let rows = facts.into_iter().chain(numbers);
    let mut text = table(rows.map(|(label, value)| [label.into(), value])) + "\n";

    let findings = diagnose(report);
    text.extend(findings.iter().map(|(_, words)| format!("{words}\n")));
    let mut json = summary(report);
    let progress =
        progress.map(|rows| Map::from_iter(rows.map(|(key, _, value)| (key.into(), value.into()))));
    json["progress"] = progress.into();
    let findings = findings
        .iter()
        .map(|(code, words)| json!({ "code": code, "text": words }));
    json["findings"] = findings.collect();
    Page { text, json }
}

pub fn summary(report: &ViReport) -> Value {
    json!({
        "vi": report.vi.0,
        "nic_handle": report.page.0,
        "level": level(report),
        "state": state(report),
        "peer_address": report.host,
        "peer_vi": report.peer_vi,
        "tag": report.tag.0,
        "max_transfer": report.service.max_transfer,
        "rdma_write": report.service.remote_write,
        "rdma_read": report.service.remote_read,
        "remote_atomic": report.service.remote_atomic,
        "receive_queue": report.has_receive_queue,
        "pool": report.pool.map(|pool| pool.0),
        "flow_control": report.flow_control,
    })
}

pub fn level(report: &ViReport) -> &'static str {
    match report.service.reliability {
        Reliability::Unreliable => "unreliable",
        Reliability::Delivery => "delivery",
        Reliability::Reception => "reception",
    }
}

/// One of VIA's four.
pub fn state(report: &ViReport) -> &'static str {
    match report.phase {
        Phase::Idle => "idle",
        Phase::Resolving(_)
        | Phase::Requesting(_)
        | Phase::AwaitingAccept
        | Phase::AwaitingPeer
        | Phase::Confirming => "pending",
        Phase::Connected | Phase::Disconnecting => "connected",
        Phase::Broken(_) => "error",
    }
}

pub fn peer(report: &ViReport) -> String {
    match (report.host, report.peer_vi) {
        (Some(host), Some(vi)) => format!("VI {vi} of {host}"),
        (Some(host), None) => host.to_string(),
        (None, _) => "none".into(),
    }
}

fn progress(found: &ViSnapshot) -> [(&'static str, &'static str, u32); 10] {
    [
        ("sends_posted", "Sends posted", found.posted.into()),
        ("sends_sent", "Sends sent", found.sent.into()),
        ("sends_completed", "Sends completed", found.completed.into()),
        ("receives_used", "Receives used", found.received.into()),
        (
            "packets_in_flight",
            "Packets in flight",
            found.in_flight.into(),
        ),
        ("retries", "Retries", found.retries.into()),
        (
            "window_bytes",
            "Send window, bytes",
            u32::from(found.window_kib) << 10,
        ),
        ("send_psn", "Next PSN to send", found.send_psn),
        (
            "unacknowledged_psn",
            "Oldest PSN without an ACK",
            found.unacknowledged_psn,
        ),
        ("receive_psn", "Next PSN to receive", found.receive_psn),
    ]
}

//! What a card is, what is in use on it, and its VIs.

use serde_json::{Map, Value, json};
use viaduct_abi::queues::limit;
use viaduct_abi::registers::BusStatus;
use viaduct_driver::protocol::{Card, Links, MAX_DISCRIMINATOR_BYTES, Usage, ViReport};

use super::{Page, table, vi};

pub fn page(card: &Card, links: Links, usage: &Usage, vis: &[ViReport]) -> Page {
    let octets = card.mac.to_be_bytes().map(|octet| format!("{octet:02x}"));
    let identity: [(_, _, Value); 7] = [
        ("address", "Address", card.address.to_string().into()),
        ("mac", "MAC address", octets[2..].join(":").into()),
        ("hardware_version", "Hardware version", card.version.into()),
        ("mtu", "Path MTU, bytes", card.mtu.into()),
        (
            "max_transfer",
            "Longest message, bytes",
            limit::MESSAGE_BYTES.into(),
        ),
        (
            "max_segments",
            "Segments in a descriptor",
            limit::SEGMENTS.into(),
        ),
        (
            "max_discriminator",
            "Discriminator, bytes",
            MAX_DISCRIMINATOR_BYTES.into(),
        ),
    ];
    let resources = [
        (
            "nic_handles",
            "NIC handles",
            usage.clients as u64,
            card.clients.into(),
        ),
        ("vis", "VIs", usage.vis as u64, card.vis.into()),
        (
            "regions",
            "Regions",
            usage.regions as u64,
            card.regions.into(),
        ),
        (
            "cqs",
            "Completion queues",
            usage.cqs as u64,
            card.cqs.into(),
        ),
        (
            "tags",
            "Protection tags",
            usage.tags as u64,
            card.tags.into(),
        ),
        (
            "mapped_bytes",
            "Mapped bytes",
            usage.reserved_bytes,
            card.mappable_bytes,
        ),
    ];

    let plain = |value: &Value| value.as_str().map_or_else(|| value.to_string(), Into::into);
    let facts = identity
        .iter()
        .map(|(_, label, value)| [label.to_string(), plain(value)]);
    let shares = resources
        .map(|(_, label, used, limit)| [label.into(), used.to_string(), limit.to_string()]);
    let heading = ["", "In use", "Limit"].map(String::from);
    let BusStatus {
        lanes, generation, ..
    } = links.bus;
    let facts = facts.chain([
        ["PCIe".into(), format!("Gen{generation} x{lanes}")],
        ["Ethernet".into(), links.to_string()],
    ]);
    let text = [
        table(facts),
        table([heading].into_iter().chain(shares)),
        list(vis),
    ];

    let shares = resources
        .map(|(key, _, used, limit)| (key.into(), json!({ "in_use": used, "limit": limit })));
    let identity = identity.map(|(key, _, value)| (key.into(), value));
    Page {
        text: text.join("\n"),
        json: json!({
            "card": Map::from_iter(identity),
            "pcie": { "generation": generation, "lanes": lanes },
            "ethernet": { "up": links.up, "gbps": links.port.gbps, "fec": links.control.fec },
            "resources": Map::from_iter(shares),
            "vis": vis.iter().map(vi::summary).collect::<Value>(),
        }),
    }
}

fn list(vis: &[ViReport]) -> String {
    if vis.is_empty() {
        return "No program has a VI.\n".into();
    }
    let heading = ["VI", "NIC handle", "Level", "State", "Peer"].map(String::from);
    let rows = vis.iter().map(|report| {
        [
            report.vi.0.to_string(),
            report.page.0.to_string(),
            vi::level(report).into(),
            vi::state(report).into(),
            vi::peer(report),
        ]
    });
    table([heading].into_iter().chain(rows))
}

//! What a card is, what is in use on it, and its VIs.

use serde_json::{Map, Value, json};
use viaduct_abi::queues::limit;
use viaduct_abi::registers::BusStatus;
use viaduct_driver::addresses::mac_text;
use viaduct_driver::agent::TrafficClass;
use viaduct_driver::protocol::{Card, Links, MAX_DISCRIMINATOR_BYTES, PoolReport, Usage, ViReport};

use super::vi;
use crate::page::{Page, table};

/// The most VIs that the text lists.
const LISTED: usize = 64;

pub fn page(
    card: &Card,
    links: Links,
    usage: &Usage,
    pools: &[PoolReport],
    vis: &[ViReport],
) -> Page {
    let identity: [(_, _, Value); 7] = [
        ("address", "Address", card.address.to_string().into()),
        ("mac", "MAC address", mac_text(card.mac).into()),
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
            "pools",
            "Receive pools",
            usage.pools as u64,
            card.pools.into(),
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
    let TrafficClass {
        dscp,
        priority,
        ecn,
        obey_pause,
    } = links.control.into();
    let word = |is_on| if is_on { "on" } else { "off" };
    let facts = facts.chain([
        ["PCIe".into(), format!("Gen{generation} x{lanes}")],
        ["Ethernet".into(), links.to_string()],
        [
            "Traffic class".into(),
            format!(
                "DSCP {dscp}, priority {priority}, ECN {}, pause {}",
                word(ecn),
                word(obey_pause)
            ),
        ],
    ]);
    let mut text = vec![table(facts), table([heading].into_iter().chain(shares))];
    text.extend((!pools.is_empty()).then(|| list_pools(pools)));
    text.push(list(vis));

    let shares = resources
        .map(|(key, _, used, limit)| (key.into(), json!({ "in_use": used, "limit": limit })));
    let identity = identity.map(|(key, _, value)| (key.into(), value));
    Page {
        text: text.join("\n"),
        json: json!({
            "card": Map::from_iter(identity),
            "pcie": { "generation": generation, "lanes": lanes },
            "ethernet": { "up": links.up, "gbps": links.port.gbps, "fec": links.control.fec },
            "traffic_class": { "dscp": dscp, "priority": priority, "ecn": ecn, "obey_pause": obey_pause },
            "resources": Map::from_iter(shares),
            "pools": pools.iter().map(summarise_pool).collect::<Value>(),
            "vis": vis.iter().map(vi::summary).collect::<Value>(),
        }),
    }
}

fn summarise_pool(report: &PoolReport) -> Value {
    json!({
        "pool": report.pool.0,
        "nic_handle": report.page.0,
        "tag": report.tag.0,
        "depth": report.depth,
        "vis": report.vis,
    })
}

fn list_pools(pools: &[PoolReport]) -> String {
    let heading = ["Pool", "NIC handle", "Depth", "VIs"].map(String::from);
    let rows = pools.iter().map(|report| {
        [
            report.pool.0.to_string(),
            report.page.0.to_string(),
            report.depth.to_string(),
            report.vis.to_string(),
        ]
    });
    table([heading].into_iter().chain(rows))
}

/// Of many VIs, those that may need attention come first.
pub(super) fn list(vis: &[ViReport]) -> String {
    if vis.len() <= LISTED {
        return list_all(vis);
    }
    let by_state = ["error", "pending", "connected", "idle"].map(|state| {
        (
            state,
            vis.iter().filter(move |report| vi::state(report) == state),
        )
    });
    let counts = (by_state.clone()).map(|(state, some)| format!("{} {state}", some.count()));
    let first = by_state.into_iter().flat_map(|(_, some)| some).take(LISTED);
    format!(
        "{}\nThese are {LISTED} of {} VIs: {}. --json lists them all.\n",
        list_all(&Vec::from_iter(first.copied())),
        vis.len(),
        counts.join(", ")
    )
}

fn list_all(vis: &[ViReport]) -> String {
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

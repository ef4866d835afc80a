//! The cluster file: the options of a simulation under their own names, and a list of nodes, in TOML.

use std::path::Path;

use anyhow::Result;
use toml::de::DeTable;
use viaduct_driver::addresses::host;
use viaduct_driver::agent::{Route, TrafficClass};
use viaduct_sim::{AddressPart, NodeAddress, SharedCard};

use super::cards::{self, ADAPTER_KEYS};
use super::{Options, network, values};
use crate::settings::{self, Entry, Kind, Mistake};

const KIND: Kind = Kind {
    name: "cluster file",
    example: "loss = \"1%\"",
    least: "for the defaults, write version = 1",
};
const KEYS: &str = "version, board, seed, mtu, hostile, split-completions, loss, corrupt, \
    duplicate, reorder, switch-buffer, switch-mark, switch-pause, switch-priority, dscp, priority, \
    ecn, obey-pause, peer-timeout, plug, shared, pcap, trace, trace-window, log, time-scale, \
    outside, outside-wait, nodes, [[node]] and [[card]]";
const MAX_NODES: usize = 254;

pub fn read(path: &Path) -> Result<Options> {
    Ok(KIND.read(path, |entries| parse(entries, path))?)
}

fn parse(entries: &[Entry], file: &Path) -> Result<Options, Mistake> {
    let (mut options, mut tables, mut card_tables) = (Options::default(), Vec::new(), Vec::new());
    // The switch's thresholds are checked against its buffer, wherever that is given.
    let mut entries = Vec::from_iter(entries);
    entries.sort_by_key(|entry| ["switch-mark", "switch-pause"].contains(&entry.key.as_str()));
    for entry in entries {
        let word = |text: &str| Ok(text.to_ascii_lowercase());
        let path = settings::path_beside(file);
        match entry.key.as_str() {
            "board" => options.board = Some(entry.parse(word)?),
            "seed" => options.seed = Some(entry.parse(values::seed)?),
            "mtu" => options.mtu = Some(entry.parse(values::mtu)?),
            "hostile" => options.hostile = Some(entry.parse(values::boolean)?),
            "split-completions" => options.split_completions = Some(entry.parse(values::boolean)?),
            "loss" => options.loss = Some(entry.parse(values::chance)?),
            "corrupt" => options.corrupt = Some(entry.parse(values::chance)?),
            "duplicate" => options.duplicate = Some(entry.parse(values::chance)?),
            "reorder" => options.reorder = Some(entry.parse(values::chance)?),
            "switch-buffer" => options.switch_buffer = Some(entry.parse(values::bytes)?),
            "switch-mark" => options.switch_mark = Some(entry.parse(values::threshold)?),
            "switch-pause" => options.switch_pause = Some(entry.parse(values::threshold)?),
            "switch-priority" => {
                options.switch_priority = Some(entry.parse(TrafficClass::parse_priority)?)
            }
            "dscp" => options.dscp = Some(entry.parse(TrafficClass::parse_dscp)?),
            "priority" => options.priority = Some(entry.parse(TrafficClass::parse_priority)?),
            "ecn" => options.ecn = Some(entry.parse(values::boolean)?),
            "obey-pause" => options.obey_pause = Some(entry.parse(values::boolean)?),
            "peer-timeout" => options.peer_timeout = Some(entry.parse(values::peer_timeout)?),
            "plug" => options.plug = Some(entry.parse(values::boolean)?),
            "shared" => options.shared = Some(entry.parse(values::boolean)?),
            "pcap" => options.pcap = Some(entry.parse(path)?),
            "trace" => options.trace = Some(entry.parse(path)?),
            "trace-window" => options.trace_window = Some(entry.parse(values::window)?),
            "log" => options.log = Some(entry.parse(path)?),
            "time-scale" => options.time_scale = Some(entry.parse(values::time_scale)?),
            "outside" => options.network.outside.extend(network::ports(entry, file)?),
            "outside-wait" => options.network.outside_wait = Some(entry.parse(values::wait)?),
            "nodes" if !entry.value.is_array() => options.nodes = Some(entry.parse(values::nodes)?),
            "node" | "nodes" => tables.extend(tables_of(entry, "node")?),
            "card" | "cards" => card_tables.extend(tables_of(entry, "card")?),
            _ => return Err(entry.unknown(&format!("the keys are {KEYS}"))),
        }
        // The settings before this one have passed, so any complaint is about this one.
        let checked = options.checked(options.nodes.unwrap_or(2));
        checked.map_err(|error| entry.mistake(error))?;
    }

    // `[[node]]` and `[[Node]]` make two lists.
    tables.sort_by_key(|(at, _)| *at);
    let most = options.nodes.unwrap_or(MAX_NODES);
    if let Some((at, _)) = tables.get(most) {
        let remedy = match options.nodes {
            Some(_) => "raise `nodes`, or leave it out",
            None => "that is the most that a cluster can have",
        };
        let complaint = format!("there are more nodes than {most}; {remedy}");
        return Err(Mistake(*at, complaint));
    }
    if !tables.is_empty() {
        let count = *options.nodes.get_or_insert(tables.len());
        options.addresses = addresses(&tables, count)?;
    }

    for (node, (_, table)) in tables.iter().enumerate() {
        for entry in Entry::all(table)?.iter().filter(|it| it.key == "tap") {
            let name = entry.parse(str::parse)?;
            options.network.node_taps.push((node, name));
            let checked = options.checked(options.nodes.unwrap_or(2));
            checked.map_err(|error| entry.mistake(error))?;
        }
    }

    card_tables.sort_by_key(|(at, _)| *at);
    let check = |cards: &[SharedCard]| {
        let options = Options {
            cards: cards.to_vec(),
            shared: None,
            ..options.clone()
        };
        let checked = options.checked(options.nodes.unwrap_or(2));
        checked.map(drop).map_err(|error| error.to_string())
    };
    let mut cards = Vec::new();
    for (at, table) in card_tables {
        cards.push(cards::card(cards.len(), table, file)?);
        check(&cards).map_err(|complaint| Mistake(at, complaint))?;
    }
    for (node, (_, table)) in tables.iter().enumerate() {
        let mut entries = Entry::all(table)?;
        entries.retain(|entry| ADAPTER_KEYS.contains(&entry.key.as_str()));
        cards::add_adapter(&mut cards, node, &entries, check)?;
    }
    Ok(Options { cards, ..options })
}

/// Reads the `[[node]]` tables, which describe the first of `count` nodes.
fn addresses(tables: &[(usize, &DeTable)], count: usize) -> Result<Vec<NodeAddress>, Mistake> {
    let mut nodes: Vec<_> = (0..count).map(NodeAddress::of).collect();
    let mut places = Vec::new();
    for (node, (_, table)) in tables.iter().enumerate() {
        let (mut name, mut ip, mut mac) = (None, nodes[node].ip, None);
        let mut route = Route::default();
        for entry in Entry::all(table)? {
            let part = match entry.key.as_str() {
                "name" => AddressPart::Name,
                "address" | "gateway" => AddressPart::Ip,
                "mac" => AddressPart::Mac,
                key if key == "tap" || ADAPTER_KEYS.contains(&key) => continue,
                _ => {
                    let keys = ADAPTER_KEYS.join(", ");
                    return Err(entry.unknown(&format!(
                        "a node has name, address, gateway, mac, tap, {keys}, and all else goes above the first table"
                    )));
                }
            };
            match part {
                AddressPart::Name => name = Some(entry.parse(|it| Ok(it.to_ascii_lowercase()))?),
                AddressPart::Ip if entry.key == "gateway" => {
                    route.gateway = Some(entry.parse(host)?)
                }
                AddressPart::Ip => {
                    let (address, prefix) = entry.parse(values::address)?;
                    (ip, route.prefix) = (address, prefix.unwrap_or(0));
                }
                AddressPart::Mac => mac = Some(entry.parse(values::mac)?),
            }
            places.push((node, part, entry.at));
        }
        let default = NodeAddress::at(node, ip);
        nodes[node] = NodeAddress {
            name: name.unwrap_or(default.name),
            mac: mac.unwrap_or(default.mac),
            ip,
            route,
        };
    }
    NodeAddress::check_all(&nodes).map_err(|error| {
        // A value that the file does not give is a default, which one that it gives has taken.
        let place = |node| places.iter().find(|it| (it.0, it.1) == (node, error.part));
        let place = place(error.node).or(error.rival.and_then(place));
        Mistake(place.map_or(0, |it| it.2), error.to_string())
    })?;
    nodes.truncate(tables.len());
    Ok(nodes)
}

/// The tables of a list, each with its place.
fn tables_of<'a>(entry: &Entry<'a>, kind: &str) -> Result<Vec<(usize, &'a DeTable<'a>)>, Mistake> {
    let tables = entry.value.as_array().and_then(|items| {
        let items = items.iter();
        let tables = items.map(|it| Some((it.span().start, it.get_ref().as_table()?)));
        tables.collect()
    });
    tables.ok_or_else(|| {
        entry.mistake(format!(
            "start each {kind} with [[{kind}]], in double brackets"
        ))
    })
}

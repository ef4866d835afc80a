//! The cluster file: the options of a simulation under their own names, and a list of nodes, in TOML.
//!
//! A file that one release reads must mean the same to every later one. New keys may be added; any
//! other change needs a new `version`, and the old one stays readable.

use std::fmt::Display;
use std::path::Path;

use anyhow::{Result, anyhow};
use toml::de::{DeTable, DeValue};
use viaduct_driver::text;
use viaduct_sim::{AddressPart, NodeAddress};

use super::Options;
use super::values::{self, Parsed};

const VERSION: u64 = 1;
const KEYS: &str = "version, board, seed, mtu, hostile, loss, corrupt, duplicate, reorder, \
    switch-buffer, pcap, trace, trace-window, log, time-scale, nodes and [[node]]";
const MAX_NODES: usize = 254;
/// The most characters of a key or a value that a message repeats.
const MAX_QUOTED: usize = 60;

/// What is wrong, and at which byte of the text.
struct Mistake(usize, String);

pub fn read(path: &Path) -> Result<Options> {
    let text = text::read(path).map_err(|error| anyhow!("the cluster file {path:?} {error}"))?;
    let folder = path.parent().unwrap_or(Path::new(""));
    let text = tidy(&text);
    parse(&text, folder).map_err(|Mistake(at, complaint)| {
        let line = text.bytes().take(at).filter(|it| *it == b'\n').count() + 1;
        anyhow!("the cluster file {path:?}, line {line}: {complaint}")
    })
}

/// TOML takes `true` and `false` only in lower case.
fn tidy(text: &str) -> String {
    let tidy_line = |line: &str| {
        let setting = line.split('#').next().and_then(|it| it.split_once('='));
        match setting.map(|(_, value)| values::boolean(value.trim())) {
            Some(Ok(_)) => line.to_ascii_lowercase(),
            _ => line.to_owned(),
        }
    };
    text.split_inclusive('\n').map(tidy_line).collect()
}

fn parse(text: &str, folder: &Path) -> Result<Options, Mistake> {
    let document = DeTable::parse(text).map_err(|error| {
        let at = error.span().map_or(0, |span| span.start);
        let form = "write each setting once, as key = value, with text in quotes: loss = \"1%\"";
        Mistake(at, format!("{}; {form}", error.message()))
    })?;
    let entries = Entry::all(document.get_ref())?;
    // Taking it for the defaults would hide a file that was never written.
    if entries.is_empty() {
        let complaint = "it has no settings; for the defaults, write version = 1";
        return Err(Mistake(0, complaint.into()));
    }
    // A later version may have keys that mean nothing yet, so this comes first.
    if let Some(entry) = entries.iter().find(|entry| entry.key == "version") {
        entry.parse(|text| match text.parse() {
            Ok(VERSION) => Ok(()),
            Ok(2..) => Err("this release reads version 1, so install a later Viaduct"),
            _ => Err("give 1"),
        })?;
    }

    let (mut options, mut tables) = (Options::default(), Vec::new());
    for entry in &entries {
        let word = |text: &str| Ok(text.to_ascii_lowercase());
        let path = |text: &str| match text {
            "" => Err("give the name of a file"),
            _ => Ok(folder.join(text)),
        };
        match entry.key.as_str() {
            "version" => {}
            "board" => options.board = Some(entry.parse(word)?),
            "seed" => options.seed = Some(entry.parse(values::seed)?),
            "mtu" => options.mtu = Some(entry.parse(values::mtu)?),
            "hostile" => options.hostile = Some(entry.parse(values::boolean)?),
            "loss" => options.loss = Some(entry.parse(values::chance)?),
            "corrupt" => options.corrupt = Some(entry.parse(values::chance)?),
            "duplicate" => options.duplicate = Some(entry.parse(values::chance)?),
            "reorder" => options.reorder = Some(entry.parse(values::chance)?),
            "switch-buffer" => options.switch_buffer = Some(entry.parse(values::bytes)?),
            "pcap" => options.pcap = Some(entry.parse(path)?),
            "trace" => options.trace = Some(entry.parse(path)?),
            "trace-window" => options.trace_window = Some(entry.parse(values::window)?),
            "log" => options.log = Some(entry.parse(path)?),
            "time-scale" => options.time_scale = Some(entry.parse(values::time_scale)?),
            "nodes" if !entry.value.is_array() => options.nodes = Some(entry.parse(values::nodes)?),
            "node" | "nodes" => tables.extend(entry.tables()?),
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
    Ok(options)
}

/// Reads the `[[node]]` tables, which describe the first of `count` nodes.
fn addresses(tables: &[(usize, &DeTable)], count: usize) -> Result<Vec<NodeAddress>, Mistake> {
    let mut nodes: Vec<_> = (0..count).map(NodeAddress::of).collect();
    let mut places = Vec::new();
    for (node, (_, table)) in tables.iter().enumerate() {
        let (mut name, mut ip, mut mac) = (None, nodes[node].ip, None);
        for entry in Entry::all(table)? {
            let part = match entry.key.as_str() {
                "name" => AddressPart::Name,
                "address" => AddressPart::Ip,
                "mac" => AddressPart::Mac,
                _ => {
                    return Err(entry.unknown(
                        "a node has name, address and mac, and all else goes above the first [[node]]",
                    ));
                }
            };
            match part {
                AddressPart::Name => name = Some(entry.parse(|it| Ok(it.to_ascii_lowercase()))?),
                AddressPart::Ip => ip = entry.parse(values::ip)?,
                AddressPart::Mac => mac = Some(entry.parse(values::mac)?),
            }
            places.push((node, part, entry.at));
        }
        let default = NodeAddress::at(node, ip);
        nodes[node] = NodeAddress {
            name: name.unwrap_or(default.name),
            mac: mac.unwrap_or(default.mac),
            ip,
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

/// A key and its value.
struct Entry<'a> {
    /// In lower case, with dashes for underscores.
    key: String,
    at: usize,
    value: &'a DeValue<'a>,
}

impl<'a> Entry<'a> {
    /// The entries of a table, in the file's order.
    fn all(table: &'a DeTable<'a>) -> Result<Vec<Self>, Mistake> {
        let entries = table.iter().map(|(key, value)| Self {
            key: key.get_ref().trim().to_ascii_lowercase().replace('_', "-"),
            at: key.span().start,
            value: value.get_ref(),
        });
        let mut entries: Vec<_> = entries.collect();
        entries.sort_by_key(|entry| entry.at);
        let mut seen = std::collections::HashSet::new();
        let mut settings = entries.iter().filter(|entry| !entry.value.is_array());
        if let Some(entry) = settings.find(|entry| !seen.insert(&entry.key)) {
            let key = quoted(&entry.key);
            return Err(entry.mistake(format!("{key} is given twice; remove one")));
        }
        Ok(entries)
    }

    fn mistake(&self, complaint: impl Display) -> Mistake {
        Mistake(self.at, complaint.to_string())
    }

    fn unknown(&self, remedy: &str) -> Mistake {
        self.mistake(format!("there is no key {}; {remedy}", quoted(&self.key)))
    }

    /// Reads the value as an option's would be, whether or not it is in quotes.
    fn parse<T>(&self, parser: impl Fn(&str) -> Parsed<T>) -> Result<T, Mistake> {
        let key = &self.key;
        let text = match self.value {
            DeValue::String(text) => text.trim().to_owned(),
            DeValue::Integer(number) => i128::from_str_radix(number.as_str(), number.radix())
                .map_or_else(|_| number.to_string(), |number| number.to_string()),
            DeValue::Float(number) => number.as_str().to_owned(),
            DeValue::Boolean(value) => value.to_string(),
            _ => return Err(self.mistake(format!("{key} takes one number, or text in quotes"))),
        };
        let refuse = |remedy| self.mistake(format!("{key} cannot be {}; {remedy}", quoted(&text)));
        parser(&text).map_err(refuse)
    }

    /// The tables of a list, each with its place.
    fn tables(&self) -> Result<Vec<(usize, &'a DeTable<'a>)>, Mistake> {
        let tables = self.value.as_array().and_then(|items| {
            let items = items.iter();
            let tables = items.map(|it| Some((it.span().start, it.get_ref().as_table()?)));
            tables.collect()
        });
        tables.ok_or_else(|| self.mistake("start each node with [[node]], in double brackets"))
    }
}

fn quoted(text: &str) -> String {
    match text.char_indices().nth(MAX_QUOTED) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}

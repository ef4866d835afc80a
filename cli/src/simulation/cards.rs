//! The shared cards of a cluster: the `[[card]]` tables of its file, and `--shared`.

use std::path::Path;

use toml::de::DeTable;
use viaduct_abi::adapters::functions;
use viaduct_sim::{Adapter, SharedCard};

use crate::settings::{self, Entry, Mistake};

/// The keys of a node that are about its adapter.
pub const ADAPTER_KEYS: [&str; 9] = [
    "card",
    "vlan",
    "vis",
    "regions",
    "cqs",
    "pools",
    "read-tags",
    "minimum",
    "cap",
];

/// The `cards` of the file without the adapters of nodes beyond the first `nodes`. If `shared`, then
/// also new ones for the nodes that are left.
pub fn attach(cards: &[SharedCard], nodes: usize, shared: bool) -> Vec<SharedCard> {
    let mut cards = cards.to_vec();
    for card in &mut cards {
        card.adapters.retain(|adapter| adapter.node < nodes);
    }
    let has = |card: &SharedCard, node| card.adapters.iter().any(|it| it.node == node);
    // More nodes than this are refused.
    let all = 0..nodes.min(u8::MAX.into());
    let left = all.filter(|node| shared && !cards.iter().any(|card| has(card, *node)));
    let left = Vec::from_iter(left);
    let groups = left.chunks(functions::ADAPTERS.into());
    cards.extend(groups.map(|nodes| SharedCard::of(nodes.iter().copied())));
    cards
}

/// Reads the `[[card]]` table of the card with this `index`.
pub fn card(index: usize, table: &DeTable, file: &Path) -> Result<SharedCard, Mistake> {
    let mut card = SharedCard {
        name: Some(SharedCard::default_name(index)),
        ..SharedCard::default()
    };
    for entry in Entry::all(table)? {
        match entry.key.as_str() {
            "name" => card.name = Some(entry.parse(|it| Ok(it.to_ascii_lowercase()))?),
            "profiles" => card.profiles = Some(entry.parse(settings::path_beside(file))?),
            _ => {
                return Err(entry.unknown(
                    "a card has name and profiles, and the settings of the cluster go above the first table",
                ));
            }
        }
    }
    Ok(card)
}

/// Gives `node` the adapter that its entries with [`ADAPTER_KEYS`] describe, if it has any.
/// All before it have passed `check`, so any complaint is about this one.
pub fn add_adapter(
    cards: &mut [SharedCard],
    node: usize,
    entries: &[Entry],
    check: impl Fn(&[SharedCard]) -> Result<(), String>,
) -> Result<(), Mistake> {
    let Some(first) = entries.first() else {
        return Ok(());
    };
    let Some(choice) = entries.iter().find(|entry| entry.key == "card") else {
        let key = &first.key;
        let remedy = "give the node card = \"NAME\", and add a [[card]] of that name";
        return Err(first.mistake(format!("{key} is for a node on a shared card; {remedy}")));
    };
    let index = choice.parse(|name| {
        let is_meant = |it: &SharedCard| it.name == Some(name.to_ascii_lowercase());
        let index = cards.iter().position(is_meant);
        index.ok_or("give the name of a [[card]] of this file")
    })?;
    let mut adapter = Adapter::of(node);
    for entry in entries {
        adapter.profile.take(entry)?;
    }
    cards[index].adapters.push(adapter);
    check(cards).map_err(|complaint| choice.mistake(complaint))
}

//! The page of `viaduct stats`.

use serde_json::{Map, json};
use viaduct_abi::counters::counter;

use crate::page::{Page, table};
use crate::stalls::{CAUSES, Stalls};

/// `values` has one for each of [`counter`].
pub fn page(values: &[u64]) -> Page {
    let members = counter::GROUP.members.iter();
    let named = members.map(|(name, index)| (name.to_lowercase(), values[*index as usize]));
    let mut text = table(named.clone().map(|(name, value)| [name, value.to_string()]));

    let stalls = Stalls::read(|counter| values[counter]);
    if stalls.busy > 0 {
        let shares = CAUSES.iter().zip(stalls.percentages());
        let rows = shares.map(|(cause, share)| {
            [
                cause.name.into(),
                format!("{share:>4}"),
                cause.meaning.into(),
            ]
        });
        let headings = ["stall", "of busy cycles", "work waited for"].map(String::from);
        text += "\n";
        text += &table([headings].into_iter().chain(rows));
    }
    let counters = Map::from_iter(named.map(|(name, value)| (name, value.into())));
    let json = json!({ "counters": counters, "stalls": stalls.json() });
    Page { text, json }
}

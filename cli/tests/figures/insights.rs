//! The tables of where the time goes: the stages of a message, and the stalls of a stream.

use anyhow::{Context, Result};
use serde_json::Value;

use crate::pages::{grouped, head, line};
use crate::record::{Record, number};
use crate::rows::ROWS;

/// Smaller shares are left out of the table of stalls.
const LEAST_SHARE: f64 = 0.2;

/// Each table, with the name of its place.
pub fn parts(record: &Record) -> Result<Vec<(String, String)>> {
    let commands =
        |option| (ROWS.iter().map(|row| row.command)).filter(move |it| it.ends_with(option));
    let mut parts = Vec::new();
    for command in commands("--breakdown") {
        parts.push((command.to_owned(), stages(record, command)?));
    }
    let mut text = head(&[
        "`viaduct bench`, simulated",
        "Client's card",
        "Server's card",
    ]);
    for command in commands("--stalls") {
        let cards = list(record, command, "stalls")?;
        let command = format!("`{command}`");
        text += &line(&[&command, &causes(&cards[0]), &causes(&cards[1])]);
    }
    parts.push(("stalls".into(), text));
    Ok(parts)
}

fn list<'a>(record: &'a Record, command: &str, key: &str) -> Result<&'a Vec<Value>> {
    let list = record.report(command)?["results"][0][key].as_array();
    list.with_context(|| format!("`{command}` has no {key}"))
}

fn stages(record: &Record, command: &str) -> Result<String> {
    let heading = format!("`viaduct bench {command}`, simulated");
    let mut text = head(&[&heading, "End", "Cycles", "ns", "Over at, in ns"]);
    let mut at = 0.0;
    for stage in list(record, command, "breakdown")? {
        let [name, end] = ["stage", "end"].map(|key| stage[key].as_str().unwrap_or_default());
        let (cycles, ns) = (number(stage, "cycles")?, number(stage, "ns")?);
        at += ns;
        let [cycles, ns, at] = [cycles, ns, at].map(|it| grouped(&format!("{it:.1}")));
        text += &line(&[name, end, &cycles, &ns, &at]);
    }
    Ok(text)
}

/// The largest shares of one card, in falling order.
fn causes(card: &Value) -> String {
    let fields = card.as_object().into_iter().flatten();
    let shares = fields.filter(|(_, value)| value.is_f64());
    let shares = shares.filter_map(|(cause, share)| Some((cause, share.as_f64()?)));
    let mut shares = Vec::from_iter(shares.filter(|(_, share)| *share >= LEAST_SHARE));
    shares.sort_by(|left, right| right.1.total_cmp(&left.1));
    let cell = |(cause, share): (_, f64)| format!("`{cause}` {:.0}%", 100.0 * share);
    match shares.is_empty() {
        true => "None".into(),
        false => Vec::from_iter(shares.into_iter().map(cell)).join(", "),
    }
}

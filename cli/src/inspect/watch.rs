//! `viaduct stats --watch`: a report after each interval.

use std::io::{self, IsTerminal};
use std::ops::Range;
use std::thread;
use std::time::Duration;

use anyhow::Result;

use super::{StatsOptions, prometheus, rates, wait};
use crate::card::Card;
use crate::page::{Destination, emit};
use crate::report::say;

const INTERVAL: Duration = Duration::from_secs(1);
/// Moves a terminal's cursor home, and clears the screen.
const CLEAR: &str = "\x1B[H\x1B[J";

pub fn rates(card: &Card, options: &StatsOptions) -> Result<()> {
    let redraws = io::stdout().is_terminal() && options.count.is_none();
    let mut before = card.functions()?;
    for turn in turns(options) {
        wait(card, options.interval.unwrap_or(INTERVAL))?;
        let after = card.functions()?;
        let report = rates::page(&before, &after, card.links()?).form(options.json);
        let start = match (options.json, redraws, turn) {
            (false, true, _) => CLEAR,
            (false, false, 1..) => "\n",
            _ => "",
        };
        if !emit(&format!("{start}{report}"))? {
            break;
        }
        before = after;
    }
    Ok(())
}

/// Old figures must not pass for present ones, so an agent that does not answer is reported too. A
/// watch outlasts it, and ends as its last turn does.
pub fn metrics(options: &StatsOptions, destination: Destination) -> Result<()> {
    let mut outcome = Ok(());
    for turn in turns(options) {
        if turn > 0 {
            thread::sleep(options.interval.unwrap_or(INTERVAL));
        }
        let (text, failure) = match prometheus::scrape() {
            Ok(text) => (text, None),
            Err(error) => (prometheus::up(false), Some(error)),
        };
        let is_read = destination.put(&text)?;
        let is_last = !is_read || turn + 1 == turns(options).end;
        if let Some(error) = failure.as_ref().filter(|_| outcome.is_ok() && !is_last) {
            say(&format!("{error:#}; trying again after each interval"));
        }
        outcome = failure.map_or(Ok(()), Err);
        if is_last {
            break;
        }
    }
    outcome
}

fn turns(options: &StatsOptions) -> Range<u64> {
    match options.watch {
        true => 0..options.count.map_or(u64::MAX, u64::from),
        false => 0..1,
    }
}

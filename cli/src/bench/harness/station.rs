//! What a client can see of its card, besides what `vipl` shows.

use anyhow::{Result, bail};
use viaduct_abi::counters::counter;
use viaduct_sim::Context;

use crate::card::Card;
use crate::stalls::Stalls;

#[derive(Clone, Copy)]
pub enum Station<'a> {
    Simulated(&'a Context),
    Running(&'a Card),
}

impl<'a> Station<'a> {
    pub fn simulator(self) -> Result<&'a Context> {
        match self {
            Self::Simulated(context) => Ok(context),
            Self::Running(_) => bail!("this benchmark cannot run on a card"),
        }
    }

    /// The stalls so far of every simulated card, or of the one running card that is in reach.
    pub fn stalls(self) -> Result<Vec<Stalls>> {
        Ok(match self {
            Self::Simulated(context) => {
                let nodes = context.with_cluster(|cluster| cluster.config().nodes);
                // Only function 0 has the counters of a whole card.
                let owner = |node| context.with_cluster(|cluster| cluster.owner(node));
                let of = |node| Stalls::read(|counter| context.counter(owner(node), counter));
                (0..nodes).map(of).collect()
            }
            Self::Running(card) => {
                let values = card.counters()?;
                vec![Stalls::read(|counter| values[counter])]
            }
        })
    }

    /// The register writes of this host so far, and the column for them. A running card counts
    /// only those that are doorbells.
    pub fn register_writes(self) -> Result<(&'static str, u64)> {
        Ok(match self {
            Self::Simulated(context) => {
                let node = context.node();
                let writes = context.with_cluster(|cluster| cluster.register_writes(node));
                ("register_writes_per_message", writes)
            }
            Self::Running(card) => (
                "doorbells_per_message",
                card.counters()?[counter::DOORBELLS],
            ),
        })
    }
}

/// Columns that say what all the cards together have done about lost frames since they started.
pub fn recovery(context: &Context) -> [(&'static str, u64); 2] {
    let nodes = context.with_cluster(|cluster| cluster.config().nodes);
    let total = |counter| (0..nodes).map(move |node| context.counter(node, counter));
    [
        ("resends", counter::RESENDS),
        ("timeouts", counter::TIMEOUTS),
    ]
    .map(|(name, counter)| (name, total(counter).sum()))
}

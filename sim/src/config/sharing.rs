//! Cards that several nodes share, and which function of which card each node has.

use super::refuse;
use crate::{Config, Error, NodeAddress};
use std::net::Ipv4Addr;
use std::path::PathBuf;
use viaduct_abi::adapters::functions;
use viaduct_driver::adapters::Draft;

const ADAPTERS: usize = functions::ADAPTERS as usize;
/// With 254 nodes, that leaves every card a byte of its own in an address.
const MAX_SHARED_CARDS: usize = 254;

/// A card whose virtual adapters go to several nodes.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SharedCard {
    /// That of its management node. The default is `card0`, `card1` and so on.
    pub name: Option<String>,
    /// Functions 1, 2 and so on.
    pub adapters: Vec<Adapter>,
    /// The directory that keeps its profiles. Without one, they last as long as the run.
    pub profiles: Option<PathBuf>,
}

/// A node's adapter.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Adapter {
    pub node: usize,
    /// Its name and addresses are the node's. What else this leaves out stays as the card's
    /// directory has it, or has its default.
    pub profile: Draft,
}

impl SharedCard {
    /// The name of the shared card with this index, unless it is given another.
    pub fn default_name(card: usize) -> String {
        format!("card{card}")
    }

    /// One with a default adapter for each of `nodes`.
    pub fn of(nodes: impl IntoIterator<Item = usize>) -> Self {
        Self {
            adapters: nodes.into_iter().map(Adapter::of).collect(),
            ..Self::default()
        }
    }
}

impl Adapter {
    /// One with the default profile.
    pub fn of(node: usize) -> Self {
        Self {
            node,
            ..Self::default()
        }
    }
}

impl Config {
    /// The nodes with a rank, and after them those without: the management node of each shared
    /// card, and then a host for each adapter that no rank has.
    pub fn all_nodes(&self) -> usize {
        self.first_spare(self.shared.len())
    }

    /// The node that has a function of one of the [`shared`](Self::shared) cards.
    pub fn node_at(&self, card: usize, function: u8) -> usize {
        assert!(function < functions::COUNT, "there is no such function");
        let adapters = &self.shared[card].adapters;
        match usize::from(function).checked_sub(1) {
            None => self.nodes + card,
            Some(index) if index < adapters.len() => adapters[index].node,
            Some(index) => self.first_spare(card) + index - adapters.len(),
        }
    }

    /// The shared card and the function that a node has, unless it has a card of its own.
    pub fn attachment(&self, node: usize) -> Option<(usize, u8)> {
        let mut cards = self.shared.iter().enumerate();
        let Some(unranked) = node.checked_sub(self.nodes) else {
            return cards.find_map(|(card, shared)| {
                let index = shared.adapters.iter().position(|it| it.node == node)?;
                Some((card, index as u8 + 1))
            });
        };
        let Some(mut spare) = unranked.checked_sub(self.shared.len()) else {
            return Some((unranked, functions::MANAGEMENT));
        };
        for (card, shared) in cards {
            let index = shared.adapters.len() + spare;
            match index.checked_sub(ADAPTERS) {
                Some(beyond) => spare = beyond,
                None => return Some((card, index as u8 + 1)),
            }
        }
        None
    }

    fn first_spare(&self, card: usize) -> usize {
        let spares = |card: &SharedCard| ADAPTERS - card.adapters.len();
        self.nodes + self.shared.len() + self.shared[..card].iter().map(spares).sum::<usize>()
    }

    /// The nodes of each card, by function. The unshared cards come first.
    pub(crate) fn cards(&self) -> Vec<Vec<usize>> {
        let alone = (0..self.nodes).filter(|node| self.attachment(*node).is_none());
        let nodes = |card| Vec::from_iter((0..functions::COUNT).map(|it| self.node_at(card, it)));
        let shared = (0..self.shared.len()).map(nodes);
        alone.map(|node| vec![node]).chain(shared).collect()
    }

    /// Function 3 of the first shared card is `card0-3` at 10.1.0.4, and its function 0 is `card0`.
    pub(super) fn unranked_address(&self, node: usize) -> Option<NodeAddress> {
        let (card, function) = self.attachment(node).filter(|_| node >= self.nodes)?;
        let name = self.shared[card].name.clone();
        let name = name.unwrap_or_else(|| SharedCard::default_name(card));
        Some(NodeAddress {
            name: match function {
                functions::MANAGEMENT => name,
                _ => format!("{name}-{function}"),
            },
            ..NodeAddress::at(node, Ipv4Addr::new(10, 1, card as u8, function + 1))
        })
    }

    /// Whether each adapter has a node of its own, and each card the functions for its adapters.
    pub(super) fn check_attachments(&self) -> Result<(), Error> {
        if self.shared.len() > MAX_SHARED_CARDS {
            let name = "the number of shared cards";
            return Err(refuse(name, self.shared.len(), "at most 254"));
        }
        let folders = Vec::from_iter(self.shared.iter().filter_map(|it| it.profiles.as_ref()));
        if let Some(index) = (0..folders.len()).find(|it| folders[..*it].contains(&folders[*it])) {
            let (name, folder) = ("a card's profiles", folders[index].display());
            return Err(refuse(name, folder, "each card a folder of its own"));
        }
        let mut attached = vec![false; self.nodes];
        for card in &self.shared {
            if card.adapters.len() > ADAPTERS {
                let name = "the number of nodes on one card";
                return Err(refuse(name, card.adapters.len(), "at most 8"));
            }
            for &Adapter { node, .. } in &card.adapters {
                if (attached.get_mut(node)).is_none_or(|it| std::mem::replace(it, true)) {
                    let expected = "a node of the cluster that has no other adapter";
                    return Err(refuse("an adapter's node", node, expected));
                }
            }
        }
        Ok(())
    }
}

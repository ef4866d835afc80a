//! The profiles with which a shared card's management agent starts.

use crate::{Config, Error, NodeAddress};
use viaduct_abi::adapters::functions;
use viaduct_driver::adapters::{
    Change, Draft, Drafts, FolderStore, MemoryStore, Objection, Owner, Plan, Profile, Store, Tables,
};

/// Those of one card, which outlast its agents.
pub(crate) enum Profiles {
    Folder(FolderStore),
    Memory(MemoryStore),
}

impl Profiles {
    /// Adds the nodes' adapters to what the card's folder holds, if they can all exist together.
    pub fn new(config: &Config, card: usize) -> Result<Self, Error> {
        let profiles = match &config.shared[card].profiles {
            Some(folder) => Self::Folder(FolderStore::new(folder)),
            None => Self::Memory(MemoryStore::default()),
        };
        let mut store = profiles.store();
        let refuse = |error: _| config.refuse_card(card, &error);
        let stored = store.load().map_err(refuse)?;
        let drafts = config.drafts(card, &stored)?;
        for (function, new) in &drafts {
            let is_another = |old: &&Draft| old.name != new.name && old.mac != new.mac;
            if stored.get(function).filter(is_another).is_some() {
                let node = config.address(config.node_at(card, *function)).name;
                let reason = format!(
                    "{node} would replace the profile {}, which has another name and MAC address; \
                     remove that file, or give it the number of a free function",
                    store.place(*function)
                );
                return Err(config.refuse_card(card, &reason));
            }
        }
        for (function, draft) in drafts {
            if stored.get(&function) != Some(&draft) {
                store.save(function, &draft).map_err(refuse)?;
            }
        }
        Ok(profiles)
    }

    pub fn store(&self) -> Box<dyn Store> {
        match self {
            Self::Folder(store) => Box::new(store.clone()),
            Self::Memory(store) => Box::new(store.clone()),
        }
    }
}

impl Config {
    /// The profiles of a card's nodes, if they fit beside the others that are `stored`.
    pub(super) fn drafts(&self, card: usize, stored: &Drafts) -> Result<Drafts, Error> {
        let sizes = self.board.sizes;
        let [vis, regions, cqs, pools] =
            [sizes.vis, sizes.regions, sizes.cqs, sizes.pools].map(|slots| slots as u32);
        let slots = Tables {
            vis,
            regions,
            cqs,
            pools,
        };
        let NodeAddress { mac, ip, .. } = self.address(self.node_at(card, functions::MANAGEMENT));
        let mut plan = Plan::new(slots, Owner { mac, address: ip });
        let mut drafts = Drafts::new();
        for function in 1..=functions::ADAPTERS {
            let mut add = |old: Option<Draft>| -> Result<(), Objection> {
                let draft = match (self.draft(card, function), old) {
                    (None, None) => return Ok(()),
                    (None, Some(old)) => old,
                    (Some(new), old) => {
                        let base = Profile::new(old.unwrap_or_else(|| new.clone()), slots)?;
                        let draft = Draft::from(base.with(new)?);
                        drafts.insert(function, draft.clone());
                        draft
                    }
                };
                plan.apply(Change::Create(Some(function), draft)).map(drop)
            };
            add(stored.get(&function).cloned()).map_err(|why| {
                let node = self.address(self.node_at(card, function)).name;
                self.refuse_card(card, &format_args!("the adapter of {node}: {why}"))
            })?;
        }
        Ok(drafts)
    }

    /// What these settings say of a function, if a node with a rank has it.
    fn draft(&self, card: usize, function: u8) -> Option<Draft> {
        let adapter = self.shared[card].adapters.get(usize::from(function) - 1)?;
        let NodeAddress { name, mac, ip, .. } = self.address(adapter.node);
        // A node's name may be longer than an adapter's.
        let names = [name, NodeAddress::of(adapter.node).name];
        Some(Draft {
            name: names.iter().find_map(|name| name.parse().ok()),
            mac: Some(mac),
            address: Some(Some(ip)),
            ..adapter.profile.clone()
        })
    }

    fn refuse_card(&self, card: usize, reason: &impl std::fmt::Display) -> Error {
        Error::Card {
            name: self.address(self.node_at(card, functions::MANAGEMENT)).name,
            reason: reason.to_string(),
        }
    }
}

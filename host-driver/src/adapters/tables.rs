//! The card's tables that are divided among its functions.

use std::ops::{Index, IndexMut};

use serde::{Deserialize, Serialize};
use viaduct_abi::adapters::{adapter, functions};
use viaduct_abi::commands::reserved;
use viaduct_abi::registers::Capacity;

/// One of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Table {
    Vis,
    Regions,
    Cqs,
    Pools,
}

impl Table {
    pub const ALL: [Self; 4] = [Self::Vis, Self::Regions, Self::Cqs, Self::Pools];

    /// The name of its quota, as a key or an option.
    pub fn key(self) -> &'static str {
        ["vis", "regions", "cqs", "pools"][self as usize]
    }

    /// What it holds.
    pub(crate) fn noun(self) -> &'static str {
        ["VIs", "regions", "completion queues", "pools"][self as usize]
    }

    /// The slots at the start of each window that the function's agent keeps for itself.
    pub fn reserved(self) -> u32 {
        match self {
            Self::Vis => reserved::FIRST_USER_VI.into(),
            Self::Regions | Self::Cqs => 1,
            Self::Pools => 0,
        }
    }

    /// The least quota that an agent starts with.
    pub(crate) fn least_quota(self) -> u32 {
        u32::from(self != Self::Pools)
    }

    /// What each function has if all divide so many slots evenly.
    pub(crate) fn even_quota(self, slots: u32) -> u32 {
        let even = slots / u32::from(functions::COUNT);
        even.saturating_sub(self.reserved()).max(self.least_quota())
    }

    /// The register of its window.
    pub(super) fn register(self) -> u32 {
        [adapter::VIS, adapter::REGIONS, adapter::CQS, adapter::POOLS][self as usize]
    }
}

/// A value for each [`Table`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tables<T> {
    pub vis: T,
    pub regions: T,
    pub cqs: T,
    pub pools: T,
}

impl<T> Tables<T> {
    pub fn from_fn(value: impl FnMut(Table) -> T) -> Self {
        let [vis, regions, cqs, pools] = Table::ALL.map(value);
        Self {
            vis,
            regions,
            cqs,
            pools,
        }
    }
}

impl<T> Index<Table> for Tables<T> {
    type Output = T;

    fn index(&self, table: Table) -> &T {
        [&self.vis, &self.regions, &self.cqs, &self.pools][table as usize]
    }
}

impl<T> IndexMut<Table> for Tables<T> {
    fn index_mut(&mut self, table: Table) -> &mut T {
        match table {
            Table::Vis => &mut self.vis,
            Table::Regions => &mut self.regions,
            Table::Cqs => &mut self.cqs,
            Table::Pools => &mut self.pools,
        }
    }
}

impl From<Capacity> for Tables<u32> {
    fn from(capacity: Capacity) -> Self {
        Self {
            vis: capacity.vis,
            regions: capacity.regions,
            cqs: capacity.cqs,
            pools: capacity.pools.into(),
        }
    }
}

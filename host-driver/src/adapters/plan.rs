//! The adapters of one card, with their places in its tables. Nothing here touches card or disk.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::ops::Range;

use serde::{Deserialize, Serialize};
use viaduct_abi::adapters::{Window, functions};

use super::values::check_function;
use super::{Draft, Name, Objection, Portion, Profile, Table, Tables};

/// What can be asked of the agent that manages a card.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Change {
    /// A new adapter, on this function or else the first that is free.
    Create(Option<u8>, Draft),
    /// Changes what the draft gives.
    Set(Name, Draft),
    /// Gives the adapter of the draft's name that profile, with defaults for all that it leaves
    /// out. It makes the adapter if there is none.
    Replace(Draft),
    Delete(Name),
}

/// The management function, whose addresses no adapter may have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Owner {
    pub mac: u64,
    pub address: Ipv4Addr,
}

/// A profile with its place on a card.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Adapter {
    pub profile: Profile,
    pub windows: Tables<Window>,
}

/// Adapters that can all exist together.
///
/// Windows are taken from the top of each table, and function 0 has what lies below them all. A
/// window moves only when its own quota changes, as moving it resets the adapter.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Plan {
    slots: Tables<u32>,
    owner: Owner,
    /// The slots that function 0 cannot give up.
    kept: Tables<u32>,
    adapters: BTreeMap<u8, Adapter>,
}

impl Plan {
    /// One with no adapter, for a card whose tables have so many slots.
    pub fn new(slots: Tables<u32>, owner: Owner) -> Self {
        let mut plan = Self {
            slots,
            owner,
            kept: Tables::default(),
            adapters: BTreeMap::new(),
        };
        plan.keep(Tables::default());
        plan
    }

    /// Leaves function 0 at least so many slots in all later changes.
    pub fn keep(&mut self, slots: Tables<u32>) {
        let least = |table: Table| table.reserved() + table.least_quota();
        self.kept = Tables::from_fn(|table| slots[table].max(least(table)));
    }

    /// By function.
    pub fn adapters(&self) -> &BTreeMap<u8, Adapter> {
        &self.adapters
    }

    /// Function 0's windows.
    pub(crate) fn own_windows(&self) -> Tables<Window> {
        Tables::from_fn(|table| {
            let taken = self.taken(table, functions::MANAGEMENT);
            let count = taken.first().map_or(self.slots[table], |it| it.start);
            Window { first: 0, count }
        })
    }

    /// Function 0's minimum: the default, as far as the adapters leave that.
    pub(crate) fn own_minimum(&self) -> Portion {
        Profile::DEFAULT_MINIMUM.min(self.left(functions::MANAGEMENT))
    }

    /// Makes a change and gives the function that it concerns, or changes nothing.
    pub fn apply(&mut self, change: Change) -> Result<u8, Objection> {
        let (function, profile) = match change {
            Change::Create(function, draft) => {
                let profile = Profile::new(draft, self.slots)?;
                (self.vacancy(function, &profile.name)?, profile)
            }
            Change::Set(name, draft) => {
                let function = self.find(&name)?;
                (function, self.adapters[&function].profile.with(draft)?)
            }
            Change::Replace(draft) => {
                let profile = Profile::new(draft, self.slots)?;
                let function = self.find(&profile.name);
                let function = function.or_else(|_| self.vacancy(None, &profile.name))?;
                (function, profile)
            }
            Change::Delete(name) => {
                let function = self.find(&name)?;
                self.adapters.remove(&function);
                return Ok(function);
            }
        };
        let windows = self.adapters.get(&function).map(|it| it.windows);
        self.put(function, profile, windows.unwrap_or_default())?;
        Ok(function)
    }

    /// Gives a function a profile. It keeps each of its `former` windows that can still serve.
    pub(crate) fn put(
        &mut self,
        function: u8,
        profile: Profile,
        former: Tables<Window>,
    ) -> Result<(), Objection> {
        self.check_identity(function, &profile)?;
        let (wanted, left) = (profile.minimum, self.left(function));
        if wanted > left {
            return Err(Objection::Minimums { wanted, left });
        }
        let mut windows = former;
        for table in Table::ALL {
            windows[table] = self.place(table, function, profile.quotas[table], former[table])?;
        }
        self.adapters.insert(function, Adapter { profile, windows });
        Ok(())
    }

    fn find(&self, name: &Name) -> Result<u8, Objection> {
        let mut adapters = self.adapters.iter();
        let found = adapters.find(|(_, adapter)| adapter.profile.name == *name);
        (found.map(|(function, _)| *function)).ok_or_else(|| Objection::Unknown(name.clone()))
    }

    fn vacancy(&self, wish: Option<u8>, name: &Name) -> Result<u8, Objection> {
        if self.find(name).is_ok() {
            return Err(Objection::SameName(name.clone()));
        }
        let Some(function) = wish else {
            let mut all = 1..=functions::ADAPTERS;
            return (all.find(|it| !self.adapters.contains_key(it))).ok_or(Objection::Full);
        };
        match self.adapters.get(&function) {
            Some(it) => Err(Objection::FunctionTaken(function, it.profile.name.clone())),
            None => check_function(function)
                .map_err(|remedy| Objection::Value("function", function.to_string(), remedy)),
        }
    }

    fn others(&self, function: u8) -> impl Iterator<Item = &Adapter> {
        let all = self.adapters.iter();
        all.filter_map(move |(other, adapter)| (*other != function).then_some(adapter))
    }

    /// VLANs are networks of their own, so each may have the same IPv4 address.
    fn check_identity(&self, function: u8, own: &Profile) -> Result<(), Objection> {
        let owner = (None, self.owner.mac, None, Some(self.owner.address));
        let others = self.others(function).map(|adapter| &adapter.profile);
        let others = others.map(|it| (Some(&it.name), it.mac, it.vlan, it.address));
        for (name, mac, vlan, address) in others.chain([owner]) {
            let same_address = address.filter(|_| (vlan, address) == (own.vlan, own.address));
            if name == Some(&own.name) {
                return Err(Objection::SameName(own.name.clone()));
            } else if mac == own.mac {
                return Err(Objection::SameMac(mac, name.cloned()));
            } else if let Some(address) = same_address {
                return Err(Objection::SameAddress(address, name.cloned()));
            }
        }
        Ok(())
    }

    /// What the other adapters' minimums leave.
    fn left(&self, function: u8) -> Portion {
        let minimums = self.others(function).map(|it| it.profile.minimum.0);
        Portion(Portion::WHOLE.0 - minimums.sum::<u16>())
    }

    /// The other adapters' slots, from the bottom up.
    fn taken(&self, table: Table, function: u8) -> Vec<Range<u32>> {
        let windows = self.others(function).map(|it| it.windows[table]);
        let ranges = windows.map(|window| window.first..window.first + window.count);
        let mut ranges = Vec::from_iter(ranges.filter(|range| !range.is_empty()));
        ranges.sort_by_key(|range| range.start);
        ranges
    }

    fn place(
        &self,
        table: Table,
        function: u8,
        wanted: u32,
        former: Window,
    ) -> Result<Window, Objection> {
        let count = wanted.saturating_add(table.reserved());
        if count == 0 {
            return Ok(Window::default());
        }
        let taken = self.taken(table, function);
        let starts = [self.kept[table]].into_iter();
        let starts = starts.chain(taken.iter().map(|range| range.end));
        let ends = taken.iter().map(|it| it.start).chain([self.slots[table]]);
        let gaps = Vec::from_iter(starts.zip(ends).map(|(start, end)| start..end));

        let end = former.first.saturating_add(former.count);
        let holds_former = |gap: &Range<u32>| gap.start <= former.first && end <= gap.end;
        if former.count == count && gaps.iter().any(holds_former) {
            return Ok(former);
        }
        let sizes = gaps.iter().map(|gap| gap.len() as u32);
        let quota = |slots: u32| slots.saturating_sub(table.reserved());
        match gaps.iter().rfind(|gap| gap.len() as u32 >= count) {
            Some(gap) => Ok(Window {
                first: gap.end - count,
                count,
            }),
            None => Err(Objection::Quota {
                table,
                wanted,
                most: quota(sizes.clone().max().unwrap_or(0)),
                free: quota(sizes.sum()),
            }),
        }
    }
}

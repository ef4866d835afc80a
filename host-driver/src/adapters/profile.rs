//! What makes an adapter the one that it is, on whichever card.

use std::fmt::Display;
use std::net::Ipv4Addr;

use serde::{Deserialize, Serialize};

use super::values::{check_cap, check_read_tags, check_vlan};
use super::{Name, Objection, Portion, Table, Tables};
use crate::addresses::{check_host, check_own_mac, mac_text};
use crate::settings::Parsed;

/// All the settings of one adapter.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Profile {
    pub name: Name,
    pub mac: u64,
    pub vlan: Option<u16>,
    /// The only IPv4 address that it may have. With none, its host chooses.
    pub address: Option<Ipv4Addr>,
    /// What its programs can have.
    pub quotas: Tables<u32>,
    /// The DMA reads that it may have in flight.
    pub read_tags: u8,
    /// What it may send, whatever the others do.
    pub minimum: Portion,
    /// What it may not exceed.
    pub cap: Option<Portion>,
}

/// The settings of a [`Profile`] that have been given. `Some(None)` takes one away.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Draft {
    pub name: Option<Name>,
    pub mac: Option<u64>,
    pub vlan: Option<Option<u16>>,
    pub address: Option<Option<Ipv4Addr>>,
    pub quotas: Tables<Option<u32>>,
    pub read_tags: Option<u8>,
    pub minimum: Option<Portion>,
    pub cap: Option<Option<Portion>>,
}

impl Profile {
    pub const DEFAULT_MINIMUM: Portion = Portion::percent(10);
    /// Enough for one adapter to fill the link.
    pub const DEFAULT_READ_TAGS: u8 = 64;

    /// Fills a draft up with the defaults of a card whose tables have so many slots.
    pub fn new(draft: Draft, slots: Tables<u32>) -> Result<Self, Objection> {
        let cap = draft.cap.flatten().unwrap_or(Portion::WHOLE);
        let defaults = Self {
            name: draft.name.clone().ok_or(Objection::Missing("name"))?,
            mac: draft.mac.ok_or(Objection::Missing("mac"))?,
            vlan: None,
            address: None,
            quotas: Tables::from_fn(|table| table.even_quota(slots[table])),
            read_tags: Self::DEFAULT_READ_TAGS,
            minimum: Self::DEFAULT_MINIMUM.min(cap),
            cap: None,
        };
        defaults.with(draft)
    }

    /// The same, but for what the draft gives.
    pub fn with(&self, draft: Draft) -> Result<Self, Objection> {
        let profile = Self {
            name: draft.name.unwrap_or_else(|| self.name.clone()),
            mac: draft.mac.unwrap_or(self.mac),
            vlan: draft.vlan.unwrap_or(self.vlan),
            address: draft.address.unwrap_or(self.address),
            quotas: Tables::from_fn(|table| draft.quotas[table].unwrap_or(self.quotas[table])),
            read_tags: draft.read_tags.unwrap_or(self.read_tags),
            minimum: draft.minimum.unwrap_or(self.minimum),
            cap: draft.cap.unwrap_or(self.cap),
        };
        profile.check().map(|()| profile)
    }

    /// A draft may come from any client, and so need not have passed the readers of its values.
    fn check(&self) -> Result<(), Objection> {
        check("mac", Some(mac_text(self.mac)), |_| check_own_mac(self.mac))?;
        check("vlan", self.vlan, |vlan| check_vlan(*vlan))?;
        check("address", self.address, |address| check_host(*address))?;
        check("read-tags", Some(self.read_tags), |it| check_read_tags(*it))?;
        check("cap", self.cap, |cap| check_cap(*cap))?;
        for table in Table::ALL {
            check(table.key(), Some(self.quotas[table]), |quota| {
                let is_enough = *quota >= table.least_quota();
                is_enough.then_some(()).ok_or("give at least 1")
            })?;
        }
        let minimum = self.minimum;
        match self.cap {
            Some(cap) if cap < minimum => Err(Objection::CapBelowMinimum { cap, minimum }),
            _ => Ok(()),
        }
    }
}

fn check<T: Display, U>(
    key: &'static str,
    value: Option<T>,
    rule: impl Fn(&T) -> Parsed<U>,
) -> Result<(), Objection> {
    value.map_or(Ok(()), |value| {
        let object = |remedy| Objection::Value(key, value.to_string(), remedy);
        rule(&value).map(drop).map_err(object)
    })
}

impl From<Profile> for Draft {
    fn from(profile: Profile) -> Self {
        Self {
            name: Some(profile.name),
            mac: Some(profile.mac),
            vlan: Some(profile.vlan),
            address: Some(profile.address),
            quotas: Tables::from_fn(|table| Some(profile.quotas[table])),
            read_tags: Some(profile.read_tags),
            minimum: Some(profile.minimum),
            cap: Some(profile.cap),
        }
    }
}

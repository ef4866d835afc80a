//! Taking over the adapters of a card, which may have outlived an earlier agent.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use viaduct_abi::adapters::functions;
use viaduct_abi::registers::{PortStatus, register};

use super::{Job, ManageError, Manager, read_status};
use crate::adapters::{Adapter, Objection, Owner, Plan, Profile, Setup, Store, Table};
use crate::{Agent, Device};

impl<D: Device> Agent<D> {
    /// Gives the card the adapters that `store` holds, and lets clients change them from now on.
    /// Call it once, before any client connects. If it fails, it has changed nothing.
    ///
    /// An adapter that already runs as its profile says is not disturbed. Unless another must first
    /// be reset, which [`is_changing`](Self::is_changing) tells, all are enabled on return.
    pub fn manage(&mut self, store: Box<dyn Store>) -> Result<(), ManageError> {
        assert!(self.manager.is_none() && self.clients.is_empty());
        if self.function() != functions::MANAGEMENT {
            return Err(Objection::NotManagement.into());
        }
        let unusable = |function, why| ManageError::Profile(store.place(function), why);
        let mut profiles = BTreeMap::new();
        for (function, draft) in store.load()? {
            let profile = Profile::new(draft, self.tables.into());
            profiles.insert(function, profile.map_err(|why| unusable(function, why))?);
        }

        let (mut enabled, mut draining) = (BTreeMap::new(), BTreeSet::new());
        for function in 1..=functions::ADAPTERS {
            let status = read_status(&mut self.device, function);
            if status.enabled && status.in_use && !profiles.contains_key(&function) {
                return Err(ManageError::Orphan(function, store.place(function)));
            } else if status.enabled {
                enabled.insert(function, Setup::read(&mut self.device, function));
            } else if status.resetting {
                draining.insert(function);
            }
        }

        let (mac, address) = (self.card.mac, self.card.address);
        let mut plan = Plan::new(self.tables.into(), Owner { mac, address });
        // Those that can stay go first, so that no other takes their windows.
        let mut profiles = Vec::from_iter(profiles);
        profiles.sort_by_key(|(function, profile)| {
            !(enabled.get(function)).is_some_and(|setup| can_stay(setup, profile))
        });
        for (function, profile) in profiles {
            let former = enabled.get(&function).filter(|it| can_stay(it, &profile));
            let former = former.map(|setup| setup.windows).unwrap_or_default();
            (plan.put(function, profile, former)).map_err(|why| unusable(function, why))?;
        }

        self.manager = Some(Box::new(Manager {
            store,
            plan,
            gbps: PortStatus::from(self.device.read(register::PORT)).gbps,
            enabled,
            draining,
            waiting: VecDeque::new(),
            job: Some(Job::new(None, self.device.now())),
            is_fenced: false,
        }));
        self.give_up_slots();
        self.go_on_with_job();
        Ok(())
    }
}

fn can_stay(setup: &Setup, profile: &Profile) -> bool {
    let (profile, windows) = (profile.clone(), setup.windows);
    let has_quota = |table: Table| {
        windows[table].count.checked_sub(table.reserved()) == Some(profile.quotas[table])
    };
    Table::ALL.into_iter().all(has_quota) && Setup::of(&Adapter { profile, windows }) == *setup
}

//! Bringing the card into line with the plan, so that no slot ever has two owners.

use viaduct_abi::adapters::functions;

use super::read_status;
use crate::adapters::{Profile, Setup, Table, Tables, write_share, write_windows};
use crate::agent::numbers::Numbers;
use crate::{Agent, Device};

impl<D: Device> Agent<D> {
    /// Goes as far as it can. It fails with a function whose reset must end first.
    pub(super) fn program(&mut self) -> Result<(), u8> {
        let manager = self.manager.as_mut().expect("only a manager has a plan");
        let (device, plan) = (&mut self.device, &manager.plan);
        manager.enabled.retain(|&function, setup| {
            let stays = plan.adapters().get(&function).map(Setup::of) == Some(*setup);
            if !stays {
                setup.disable(device, function);
                manager.draining.insert(function);
            }
            stays
        });
        (manager.draining).retain(|function| read_status(device, *function).resetting);
        if let Some(function) = manager.draining.first() {
            return Err(*function);
        }

        let (own, gbps, windows) = (functions::MANAGEMENT, manager.gbps, plan.own_windows());
        write_windows(device, own, windows);
        let rates = (plan.own_minimum(), None);
        write_share(device, own, gbps, rates, Profile::DEFAULT_READ_TAGS);
        for (&function, adapter) in plan.adapters() {
            let rates = (adapter.profile.minimum, adapter.profile.cap);
            write_share(device, function, gbps, rates, adapter.profile.read_tags);
            manager.enabled.entry(function).or_insert_with(|| {
                let setup = Setup::of(adapter);
                setup.enable(device, function);
                setup
            });
        }
        // Writes are posted, and another host may act as soon as it hears of them.
        read_status(device, own);
        self.end_slots_at(Tables::from_fn(|table| windows[table].count));
        Ok(())
    }

    /// How far up each table the clients of function 0 hold slots.
    pub(super) fn slots_in_use(&mut self) -> Tables<u32> {
        Tables::from_fn(|table| self.numbers(table).least_end())
    }

    /// Hands out no more of the slots that the plan gives to adapters. Those that it gives back to
    /// function 0 are not free until the card has the plan.
    pub(super) fn give_up_slots(&mut self) {
        let windows = self.manager().plan.own_windows();
        let ends = Tables::from_fn(|table| {
            let end = table.reserved() + self.numbers(table).capacity();
            end.min(windows[table].count)
        });
        self.end_slots_at(ends);
    }

    fn end_slots_at(&mut self, ends: Tables<u32>) {
        for table in Table::ALL {
            self.numbers(table).end_at(ends[table]);
        }
        self.card.vis = self.vis.capacity();
        self.card.regions = self.handles.slots.capacity();
        self.card.cqs = self.cqs.capacity();
        self.card.pools = self.pools.capacity();
    }

    fn numbers(&mut self, table: Table) -> &mut Numbers {
        match table {
            Table::Vis => &mut self.vis,
            Table::Regions => &mut self.handles.slots,
            Table::Cqs => &mut self.cqs,
            Table::Pools => &mut self.pools,
        }
    }
}

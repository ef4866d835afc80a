//! Reports on the agent's own function, and on the adapters that it manages.

use std::time::Duration;

use viaduct_abi::adapters::{self, FunctionStatus, OWN_COUNTERS, adapter, functions};
use viaduct_abi::counters;
use viaduct_abi::registers::{identity, register};

use super::commands::Command;
use super::{Agent, Caller, LATER, Outcome, Then};
use crate::Device;
use crate::adapters::{Plan, Tables};
use crate::protocol::{Answer, FunctionReport};

impl<D: Device> Agent<D> {
    /// Whether other functions use the card too.
    pub fn is_shared(&self) -> bool {
        let has_adapters = self.plan().map(|plan| !plan.adapters().is_empty());
        has_adapters.unwrap_or(self.status.shared || self.function() != functions::MANAGEMENT)
    }

    pub(super) fn ask_function(&mut self, caller: Caller, first: u8) -> Outcome {
        self.submit(Command::FENCE, Then::ReadFunction(caller, first));
        LATER
    }

    pub(super) fn read_function(&mut self, caller: Caller, first: u8) {
        let report = (first..functions::COUNT).find_map(|it| self.function_report(it));
        self.reply(caller, Ok(report.map_or(Answer::Done, Answer::Function)));
    }

    pub(super) fn function_report(&mut self, function: u8) -> Option<Box<FunctionReport>> {
        let profile = match function == self.function() {
            true => None,
            false => Some(self.plan()?.adapters().get(&function)?.profile.clone()),
        };
        let status = FunctionStatus::from(self.device.read(match profile {
            Some(_) => adapters::offset(function, adapter::STATUS),
            None => register::FUNCTION,
        }));
        // The counters in function 0's own BAR are those of the whole card.
        let is_part = status.shared && self.function() == functions::MANAGEMENT;
        let offsets = OWN_COUNTERS.map(|counter| match is_part || profile.is_some() {
            true => adapters::counter_offset(function, counter),
            false => counters::offset(counter),
        });
        let cycles = self.device.read(register::TIME);
        let own = FunctionReport {
            function,
            state: status.into(),
            profile: None,
            mac: self.card.mac,
            vlan: Some(status.vlan).filter(|vlan| *vlan != 0),
            address: Some(self.card.address),
            quotas: Tables {
                vis: self.card.vis,
                regions: self.card.regions,
                cqs: self.card.cqs,
                pools: self.card.pools,
            },
            minimum: self.plan().map(Plan::own_minimum),
            time: Duration::from_nanos(cycles.saturating_mul(identity::CYCLE_NS)),
            counters: offsets.map(|offset| self.device.read(offset)),
        };
        Some(Box::new(match profile {
            None => own,
            Some(profile) => FunctionReport {
                mac: profile.mac,
                vlan: profile.vlan,
                address: profile.address,
                quotas: profile.quotas,
                minimum: Some(profile.minimum),
                profile: Some(profile),
                ..own
            },
        }))
    }
}

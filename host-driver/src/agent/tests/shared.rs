//! A stand-in for the registers that share a card, which checks what the card trusts function 0 to do.

use std::collections::BTreeMap;
use std::time::Duration;

use viaduct_abi::adapters::{FunctionStatus, Membership, Share, Window, adapter, offset};
use viaduct_abi::registers::{Capacity, PortStatus, bar, register};

use super::card::MockCard;
use super::*;
use crate::adapters::{Change, Draft, Name, Store};
use crate::agent::ManageError;

/// Of VIs, regions, completion queues and pools.
pub const SLOTS: [u32; 4] = [90, 90, 36, 9];
const WINDOWS: [u32; 4] = [adapter::VIS, adapter::REGIONS, adapter::CQS, adapter::POOLS];

#[derive(Clone, Debug, PartialEq)]
pub struct Functions {
    registers: BTreeMap<u32, u64>,
    /// When each function's latest reset ends.
    resets: [Duration; 9],
    pub reset_time: Duration,
    pub in_use: [bool; 9],
    /// Each function that has been disabled.
    pub disabled: Vec<u8>,
}

impl Functions {
    pub fn new() -> Self {
        let whole = |(register, count)| (offset(0, register), Window { first: 0, count }.into());
        Self {
            registers: WINDOWS.into_iter().zip(SLOTS).map(whole).collect(),
            resets: Default::default(),
            reset_time: Duration::from_micros(35),
            in_use: Default::default(),
            disabled: Vec::new(),
        }
    }

    pub fn get(&self, function: u8, register: u32) -> u64 {
        let value = self.registers.get(&offset(function, register));
        value.copied().unwrap_or(0)
    }

    pub fn membership(&self, function: u8) -> Membership {
        self.get(function, adapter::MEMBERSHIP).into()
    }

    pub fn share(&self, function: u8) -> Share {
        self.get(function, adapter::SHARE).into()
    }

    pub fn windows(&self, function: u8) -> [Window; 4] {
        WINDOWS.map(|register| self.get(function, register).into())
    }

    pub fn own_ends(&self) -> [u16; 4] {
        self.windows(0).map(|window| window.count as u16)
    }

    fn status(&self, function: u8, now: Duration) -> FunctionStatus {
        FunctionStatus {
            function,
            enabled: function == 0 || self.membership(function).enabled,
            resetting: now < self.resets[usize::from(function)],
            shared: (1..9).any(|function| self.membership(function).enabled),
            in_use: self.in_use[usize::from(function)],
            ..FunctionStatus::default()
        }
    }

    /// A counter reads as its own offset.
    pub fn read(&self, at: u32, now: Duration) -> Option<u64> {
        let capacity = |[vis, regions, cqs, pools]: [u32; 4]| Capacity {
            vis,
            regions,
            cqs,
            pools: pools as u8,
            pages: 64,
        };
        Some(match (at, split(at)) {
            (register::CAPACITY, _) => capacity(self.own_ends().map(u32::from)).into(),
            (register::TABLES, _) => capacity(SLOTS).into(),
            (register::FUNCTION, _) => self.status(0, now).into(),
            (register::TIME, _) => now.as_nanos() as u64 / 4,
            (register::PORT, _) => u64::from(PortStatus {
                gbps: 100,
                ..PortStatus::default()
            }),
            (bar::COUNTERS..bar::MSIX_TABLE, _) | (_, Some((_, adapter::COUNTERS..))) => at.into(),
            (_, Some((function, adapter::STATUS))) => self.status(function, now).into(),
            (_, Some((function, register))) => self.get(function, register),
            _ => return None,
        })
    }

    pub fn write(&mut self, at: u32, value: u64, now: Duration) {
        let (function, register) = split(at).unwrap();
        let status = self.status(function, now);
        let disabled = Membership {
            enabled: false,
            ..self.membership(function)
        };
        if (register, value) == (adapter::MEMBERSHIP, disabled.into()) && status.enabled {
            self.resets[usize::from(function)] = now + self.reset_time;
            self.in_use[usize::from(function)] = false;
            self.disabled.push(function);
        } else if function != 0 && register != adapter::SHARE {
            assert!(!status.enabled && !status.resetting, "{function} is live");
        }
        self.registers.insert(at, value);

        let live = (0..9).map(|function| self.status(function, now));
        let live = Vec::from_iter(live.filter(|it| it.enabled || it.resetting));
        for (table, slots) in SLOTS.into_iter().enumerate() {
            let mut owners = vec![None; slots as usize];
            for status in &live {
                let Window { first, count } = self.windows(status.function)[table];
                for slot in first..first + count {
                    assert_eq!(owners[slot as usize].replace(status.function), None);
                }
            }
        }
    }
}

fn split(at: u32) -> Option<(u8, u32)> {
    let at = at.checked_sub(bar::ADAPTERS)?;
    Some(((at / adapter::BYTES) as u8, at % adapter::BYTES))
}

pub fn name(text: &str) -> Name {
    text.parse().unwrap()
}

/// One whose MAC address ends in the first byte of its name.
pub fn draft(text: &str) -> Draft {
    Draft {
        name: Some(name(text)),
        mac: Some(0x0200_0000_0100 + u64::from(text.as_bytes()[0])),
        ..Draft::default()
    }
}

pub fn ask(change: Change, force: bool) -> Call {
    let change = Box::new(change);
    Call::ChangeAdapter { change, force }
}

impl Rig {
    /// One whose node 0 has a card in this state, with an agent that manages nothing yet.
    pub fn on(functions: Functions) -> Self {
        let (mut rig, mut card) = (Self::new(), MockCard::new());
        card.now = functions.resets.into_iter().max().unwrap();
        card.functions = Some(functions);
        rig.agents[0] = Agent::new(card, config(0)).unwrap();
        rig.settle();
        rig
    }

    pub fn manage(&mut self, store: &(impl Store + Clone + 'static)) -> Result<User, ManageError> {
        self.agents[0].manage(Box::new(store.clone()))?;
        Ok(self.user(0))
    }

    pub fn functions(&mut self) -> &mut Functions {
        self.card(0).functions.as_mut().unwrap()
    }

    /// The error is the agent's objection.
    pub fn change(&mut self, user: User, change: Change, force: bool) -> Result<Answer, String> {
        match self.call(user, ask(change, force)).unwrap() {
            Answer::Objection(reason) => Err(reason),
            answer => Ok(answer),
        }
    }

    pub fn create(&mut self, user: User, draft: Draft) {
        (self.change(user, Change::Create(None, draft), false)).unwrap();
    }
}

//! What the agent tells about the functions of a card that may be shared.

use std::net::Ipv4Addr;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use viaduct_abi::adapters::{FunctionStatus, OWN_COUNTERS};

use crate::adapters::{Portion, Profile, Tables};

/// The management function, or a virtual adapter.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FunctionReport {
    pub function: u8,
    pub state: State,
    /// Only a managing agent knows this, and function 0 has none.
    pub profile: Option<Profile>,
    pub mac: u64,
    pub vlan: Option<u16>,
    /// The agent's own, or the one that a profile pins.
    pub address: Option<Ipv4Addr>,
    /// What its programs can have.
    pub quotas: Tables<u32>,
    /// Only a managing agent knows this.
    pub minimum: Option<Portion>,
    /// The card's time when the counters were read.
    pub time: Duration,
    /// The value of each of [`OWN_COUNTERS`].
    pub counters: [u64; OWN_COUNTERS.len()],
}

impl FunctionReport {
    /// The value of one of [`OWN_COUNTERS`]. Any other reads as 0, as on an adapter.
    pub fn counter(&self, counter: usize) -> u64 {
        let place = OWN_COUNTERS.iter().position(|own| *own == counter);
        place.map_or(0, |place| self.counters[place])
    }
}

/// What a function is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum State {
    /// No program has had a VI on it since its last reset.
    Idle,
    InUse,
    /// Its host left a read unanswered, so it is cut off until its next reset.
    Stalled,
    Resetting,
}

impl State {
    pub const ALL: [Self; 4] = [Self::Idle, Self::InUse, Self::Stalled, Self::Resetting];

    pub fn name(self) -> &'static str {
        match self {
            Self::Idle => "idle",
            Self::InUse => "in-use",
            Self::Stalled => "stalled",
            Self::Resetting => "resetting",
        }
    }
}

impl From<FunctionStatus> for State {
    fn from(status: FunctionStatus) -> Self {
        match (status.resetting, status.stalled, status.in_use) {
            (true, ..) => Self::Resetting,
            (_, true, _) => Self::Stalled,
            (.., true) => Self::InUse,
            _ => Self::Idle,
        }
    }
}

//! A card's stall counters, as shares of the cycles in which it had work.

use serde_json::{Map, Value};
use viaduct_abi::counters::counter;

/// One reason for work to wait.
pub struct Cause {
    pub name: &'static str,
    counter: usize,
    /// It completes "waited for".
    pub meaning: &'static str,
}

const fn cause(name: &'static str, counter: usize, meaning: &'static str) -> Cause {
    Cause {
        name,
        counter,
        meaning,
    }
}

pub const CAUSES: [Cause; 9] = [
    cause("wire", counter::STALL_WIRE, "the Ethernet link"),
    cause(
        "pcie_reads",
        counter::STALL_PCIE_READS,
        "payload from the host",
    ),
    cause("window", counter::STALL_WINDOW, "the peer's answers"),
    cause("requester", counter::STALL_REQUESTER, "the requester"),
    cause(
        "send_entries",
        counter::STALL_SEND_ENTRIES,
        "send entries from the host",
    ),
    cause(
        "pcie_writes",
        counter::STALL_PCIE_WRITES,
        "PCIe towards the host",
    ),
    cause(
        "receive_entries",
        counter::STALL_RECEIVE_ENTRIES,
        "receive entries from the host",
    ),
    cause(
        "receiver",
        counter::STALL_RECEIVER,
        "the receiver or the responder",
    ),
    cause("completer", counter::STALL_COMPLETER, "the completer"),
];

/// In cycles.
#[derive(Clone, Copy)]
pub struct Stalls {
    stalled: [u64; CAUSES.len()],
    pub busy: u64,
}

impl Stalls {
    /// `read` gives one of [`counter`]. The busy cycles are read last, so that they cover the others.
    pub fn read(read: impl Fn(usize) -> u64) -> Self {
        Self {
            stalled: CAUSES.map(|cause| read(cause.counter)),
            busy: read(counter::BUSY_CYCLES),
        }
    }

    pub fn since(self, earlier: Self) -> Self {
        self.combine(earlier, u64::saturating_sub)
    }

    pub fn plus(self, other: Self) -> Self {
        self.combine(other, u64::saturating_add)
    }

    fn combine(self, other: Self, operation: fn(u64, u64) -> u64) -> Self {
        Self {
            stalled: std::array::from_fn(|at| operation(self.stalled[at], other.stalled[at])),
            busy: operation(self.busy, other.busy),
        }
    }

    /// For each of [`CAUSES`], from 0 to 1.
    fn shares(&self) -> [f64; CAUSES.len()] {
        // A running card's counters are not read at one instant.
        let share = |cycles: u64| cycles.min(self.busy) as f64 / self.busy.max(1) as f64;
        self.stalled.map(share)
    }

    pub fn percentages(&self) -> [String; CAUSES.len()] {
        self.shares().map(|share| format!("{:.0}%", 100.0 * share))
    }

    /// The shares, by the names of their causes.
    pub fn json(&self) -> Map<String, Value> {
        let names = CAUSES.iter().map(|cause| cause.name.to_owned());
        names.zip(self.shares().map(Value::from)).collect()
    }
}

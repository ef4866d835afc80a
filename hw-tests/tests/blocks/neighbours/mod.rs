//! Models of what surrounds the walker, the send path and the receive path.

mod frames;
mod host;
mod network;
mod ports;
mod queue;

use std::collections::VecDeque;

use fastrand::Rng;
use viaduct_abi::commands::{ViSetup, ViSnapshot, reserved};
use viaduct_hw::bundles::Order;
use viaduct_hw_tests::{Bench, Value, rng};

pub use frames::{Frame, cut, psn_after};
pub use host::{Domain, Host};
pub use network::{Finished, TransmitBuffer, WriteEngine, route_of};
pub use ports::{ReadPort, TptPort};
pub use queue::{WorkQueue, connection};

/// How the neighbours keep time.
#[derive(Clone, Copy, PartialEq)]
pub enum Pace {
    /// Nothing stalls, and every delay is its shortest.
    Brisk,
    /// Each port has its own chance to stall, and delays vary.
    Erratic,
}

impl Pace {
    /// A chance to stall, for one port.
    pub fn stall(self) -> f64 {
        match self {
            Self::Brisk => 0.0,
            Self::Erratic => [0.0, 0.1, 0.4, 0.75][rng().usize(..4)],
        }
    }

    /// A line that takes `shortest` cycles, or up to `longest` at an erratic pace.
    pub fn delay<T>(self, shortest: u64, longest: u64) -> Delay<T> {
        Delay {
            items: VecDeque::new(),
            shortest,
            longest: if self == Self::Brisk {
                shortest
            } else {
                longest
            },
            rng: rng(),
        }
    }
}

/// Holds items for some cycles, and keeps their order.
pub struct Delay<T> {
    items: VecDeque<(u64, T)>,
    shortest: u64,
    longest: u64,
    rng: Rng,
}

impl<T> Delay<T> {
    pub fn push(&mut self, cycle: u64, item: T) {
        let due = cycle + self.rng.u64(self.shortest..=self.longest);
        self.items.push_back((due, item));
    }

    pub fn pop(&mut self, cycle: u64) -> Option<T> {
        let (due, _) = self.items.front()?;
        (*due <= cycle).then(|| self.items.pop_front().unwrap().1)
    }

    pub fn is_empty(&self) -> bool {
        self.items.is_empty()
    }
}

/// What a token is sent for.
pub enum Token {
    /// The first use of a VI's slot, or a later one.
    Start {
        vi: u16,
        setup: ViSetup,
        fresh: bool,
    },
    Stop {
        vi: u16,
    },
    Update {
        vi: u16,
        setup: ViSetup,
    },
    Inspect {
        vi: u16,
    },
    /// The peer has all that comes before `psn`.
    Acknowledge {
        vi: u16,
        psn: u32,
    },
    /// A region has been cleared.
    Drain,
}

impl Token {
    /// Sets `order` and raises `launch`, which the caller lowers after a cycle.
    pub fn launch(&self, bench: &mut Bench) {
        let order = Value::of(Order::default()).randomized(&mut rng());
        let (vi, flags): (u16, &[&str]) = match *self {
            Self::Start {
                vi, fresh: true, ..
            } => (vi, &["fresh", "stop", "start", "update"]),
            Self::Start { vi, .. } => (vi, &["stop", "start", "update"]),
            Self::Stop { vi } => (vi, &["stop"]),
            Self::Update { vi, .. } => (vi, &["update"]),
            Self::Inspect { vi } => (vi, &[]),
            Self::Acknowledge { vi, .. } => (vi, &["acknowledge"]),
            Self::Drain => (0, &[]),
        };
        let mut order = (order.with("vi", vi)).with("function", Domain::of(vi).function);
        order.set("raw", vi == reserved::RAW_VI);
        let of_vis = ["fresh", "stop", "start", "update", "acknowledge"];
        for flag in of_vis
            .into_iter()
            .chain(["start_pool", "stop_pool", "arm_pool"])
        {
            order.set(flag, flags.contains(&flag));
        }
        match self {
            Self::Start { setup, .. } | Self::Update { setup, .. } => {
                order.set("setup", setup.to_bytes());
            }
            Self::Acknowledge { psn, .. } => order.set("setup.send_psn", *psn),
            _ => (),
        }
        bench.set("order", order);
        bench.set("launch", true);
    }
}

/// A path's part of what the latest token found.
pub fn snapshot(bench: &Bench) -> ViSnapshot {
    ViSnapshot::from_bytes(&bench.bytes("snapshot").try_into().unwrap())
}

/// Counts the pulses of a block's event outputs.
pub struct Events(Vec<(&'static str, usize)>);

impl Events {
    pub fn new(ports: &[&'static str]) -> Self {
        Self(ports.iter().map(|port| (*port, 0)).collect())
    }

    pub fn sample(&mut self, bench: &Bench) {
        for (port, count) in &mut self.0 {
            *count += usize::from(bench.flag(port));
        }
    }

    pub fn count(&self, name: &str) -> usize {
        let found = self.0.iter().find(|(port, _)| *port == name);
        found.expect("the event is counted").1
    }
}

/// Random bytes.
pub fn noise(rng: &mut Rng, length: u32) -> Vec<u8> {
    let mut bytes = vec![0; length as usize];
    rng.fill(&mut bytes);
    bytes
}

/// `count` lengths that add up to `total`. About a quarter of them are 0.
pub fn split(rng: &mut Rng, total: u32, count: usize) -> Vec<u32> {
    let mut ends = vec![0, total];
    for _ in 1..count {
        let repeated = ends[rng.usize(..ends.len())];
        let fresh = rng.u32(..=total);
        ends.push(if rng.u8(..4) == 0 { repeated } else { fresh });
    }
    ends.sort_unstable();
    ends.windows(2).map(|pair| pair[1] - pair[0]).collect()
}

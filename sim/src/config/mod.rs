//! What to simulate, and what to record of it.

mod addresses;
mod profiles;
mod sharing;

pub use addresses::{AddressError, AddressPart, NodeAddress};
pub(crate) use profiles::Profiles;
pub use sharing::{Adapter, SharedCard};

use crate::{Congestion, Error, Faults, Surroundings, ethernet, model, pcie};
use serde::Serialize;
use std::ffi::OsString;
use std::ops::Range;
use std::path::PathBuf;
use std::time::Duration;
use viaduct_abi::registers::identity::CYCLE_NS;
use viaduct_boards::{Board, U50};
use viaduct_driver::agent::{PEER_TIMEOUT, TrafficClass};

/// The seed of a run that names none.
pub(crate) const DEFAULT_SEED: u64 = 1;

const DEFAULT_SWITCH_BUFFER: usize = 256 << 10;

/// The settings of a cluster. One that is `None` is taken from the variable named beside it.
#[derive(Clone, Debug, PartialEq)]
pub struct Config {
    /// That of every node.
    pub board: Board,
    /// The nodes with a rank. Each has a card of its own, unless `shared` gives it an adapter.
    pub nodes: usize,
    pub shared: Vec<SharedCard>,
    /// Those of the first nodes. The others have [`NodeAddress::of`] their number.
    pub addresses: Vec<NodeAddress>,
    /// The bytes that each output port of the switch can hold. With `None`, two cards are joined
    /// back to back, and any other number by a switch with 256 KiB.
    pub switch_buffer: Option<usize>,
    /// If the switch is to mark or pause, two cards get one too.
    pub congestion: Congestion,
    /// That of every card.
    pub class: TrafficClass,
    /// That of every agent, in simulated time.
    pub peer_timeout: Option<Duration>,
    /// Each cage holds a loopback plug in place of a cable, so each card gets its own frames back.
    pub plug: bool,
    pub surroundings: Surroundings,
    pub faults: Faults,
    /// Fixes every random choice. `VIADUCT_SEED`.
    pub seed: Option<u64>,
    /// The path MTU in bytes.
    pub mtu: u32,
    pub host: HostModel,
    /// Gets each frame once, as it leaves its card. `VIADUCT_PCAP`.
    pub pcap: Option<PathBuf>,
    /// Gets waves, as FST. `VIADUCT_TRACE`.
    pub trace: Option<PathBuf>,
    /// The nanoseconds that the waves cover. `VIADUCT_TRACE_WINDOW`, as `FROM..TO`.
    pub trace_window: Option<Range<u64>>,
    /// Gets a decoded log of all that enters and leaves each card. `VIADUCT_LOG`.
    pub log: Option<PathBuf>,
    /// Clocks idle cards too, which is slower and changes no result.
    pub clock_always: bool,
    /// A stepped run fails if it is not over after this many simulated nanoseconds.
    pub time_limit_ns: u64,
    /// Likewise, after this many card-cycles. It ends a run whose cards never fall idle.
    pub cycle_limit: u64,
}

impl Default for Config {
    /// Two U50s on the reference host. A build that has no U50 takes its first board.
    fn default() -> Self {
        let board = model::boards().min_by_key(|board| *board != U50);
        Self {
            board: board.unwrap_or(U50),
            nodes: 2,
            shared: Vec::new(),
            addresses: Vec::new(),
            switch_buffer: None,
            congestion: Congestion::default(),
            class: TrafficClass::default(),
            peer_timeout: Some(PEER_TIMEOUT),
            plug: false,
            surroundings: Surroundings::default(),
            faults: Faults::NONE,
            seed: None,
            mtu: 4096,
            host: HostModel::REFERENCE,
            pcap: None,
            trace: None,
            trace_window: None,
            log: None,
            clock_always: false,
            time_limit_ns: 60_000_000_000,
            cycle_limit: 20_000_000,
        }
    }
}

/// The ways in which hosts differ. Latencies and link rates are the same for all.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct HostModel {
    /// The most bytes in a write (MPS): a power of two from 128 to 1024.
    pub max_payload: usize,
    /// The most bytes in a read (MRRS): a power of two from 128 to 4096.
    pub max_read_request: usize,
    /// Whether the card may use 256 tags, or only 32.
    pub extended_tags: bool,
    /// The most bytes in a completion, if MPS allows: a power of two from 64 to 1024.
    pub max_completion: usize,
    /// The chance, up to 90, that a stream stalls in any one cycle. Longer stalls come on top.
    pub stall_percent: u8,
    /// Each read is held up by a random time of up to this, so that completions change order.
    pub reorder_ns: u32,
    /// Whether the agent places each mapping at a random IOVA.
    pub scatter_iovas: bool,
}

impl HostModel {
    /// The host of every published figure.
    pub const REFERENCE: Self = Self {
        max_payload: 256,
        max_read_request: 512,
        extended_tags: true,
        max_completion: 256,
        stall_percent: 0,
        reorder_ns: 0,
        scatter_iovas: false,
    };

    /// The reference host, but it cuts completions at every 64 bytes, as many real ones do.
    pub const SPLITTING: Self = Self {
        max_completion: 64,
        ..Self::REFERENCE
    };

    /// A host that is as awkward as the rules allow.
    pub const HOSTILE: Self = Self {
        max_payload: 128,
        max_completion: 64,
        stall_percent: 20,
        reorder_ns: 600,
        scatter_iovas: true,
        ..Self::REFERENCE
    };
}

/// The parameters in force, to be printed beside a measurement.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Description {
    pub simulated: bool,
    pub board: &'static str,
    pub nodes: usize,
    pub cards: usize,
    /// The nodes that have an adapter of a shared card.
    pub adapters: usize,
    pub seed: u64,
    pub mtu: u32,
    pub clock_mhz: u64,
    #[serde(flatten)]
    pub host: HostModel,
    pub pcie_gbps: f64,
    pub register_write_ns: u64,
    pub register_write_spacing_ns: u64,
    pub register_read_ns: u64,
    pub dma_read_ns: u64,
    pub dma_write_ns: u64,
    pub ethernet_gbps: u64,
    pub mac_and_phy_ns: u64,
    /// `None` if there is no switch.
    pub switch_buffer: Option<usize>,
    #[serde(flatten)]
    pub congestion: Congestion,
    #[serde(flatten)]
    pub class: TrafficClass,
    pub plug: bool,
    #[serde(flatten)]
    pub faults: Faults,
}

impl Config {
    /// Fills the settings that are `None` from the environment, and checks them all.
    pub fn resolved(self) -> Result<Self, Error> {
        self.resolved_from(|name| std::env::var_os(name))
    }

    fn resolved_from(mut self, lookup: impl Fn(&str) -> Option<OsString>) -> Result<Self, Error> {
        let variable = |name| lookup(name).filter(|value| !value.is_empty());
        let text = |name| variable(name).map(|value| value.to_string_lossy().into_owned());
        self.pcap = self.pcap.or(variable("VIADUCT_PCAP").map(Into::into));
        self.trace = self.trace.or(variable("VIADUCT_TRACE").map(Into::into));
        self.log = self.log.or(variable("VIADUCT_LOG").map(Into::into));
        if let (None, Some(seed)) = (self.seed, text("VIADUCT_SEED")) {
            let refusal = |_| refuse("VIADUCT_SEED", &seed, "a whole number, or `random`");
            self.seed = Some(match seed.trim() {
                word if word.eq_ignore_ascii_case("random") => fastrand::u64(..),
                number => number.parse().map_err(refusal)?,
            });
        }
        if let (None, Some(window)) = (&self.trace_window, text("VIADUCT_TRACE_WINDOW")) {
            self.trace_window = Some(parse_window(&window)?);
        }
        self.seed.get_or_insert(DEFAULT_SEED);
        self.check()?;
        Ok(self)
    }

    /// How `node` is known on the network.
    pub fn address(&self, node: usize) -> NodeAddress {
        let given = self.unranked_address(node);
        let given = given.or_else(|| self.addresses.get(node).cloned());
        given.unwrap_or_else(|| NodeAddress::of(node))
    }

    /// The buffer of each port of the switch, if there is a switch.
    pub(crate) fn switch_buffer_bytes(&self) -> Option<usize> {
        let is_needed = self.cards().len() != 2
            || self.congestion.is_active()
            || !self.surroundings.ports.is_empty();
        let default = (is_needed && !self.plug).then_some(DEFAULT_SWITCH_BUFFER);
        self.switch_buffer.or(default)
    }

    /// Whether every setting is within its range.
    pub fn check(&self) -> Result<(), Error> {
        if !model::boards().any(|board| board == self.board) {
            let name = self.board.name;
            return Err(Error::BoardLeftOut { name });
        }
        if !(1..=254).contains(&self.nodes) {
            return Err(refuse("the number of nodes", self.nodes, "1 to 254"));
        }
        self.check_attachments()?;
        let addresses: Vec<_> = (0..self.all_nodes())
            .map(|node| self.address(node))
            .collect();
        NodeAddress::check_all(&addresses).map_err(Error::Address)?;
        self.check_surroundings()?;
        for card in 0..self.shared.len() {
            self.drafts(card, &Default::default())?;
        }
        // The least holds one frame of the largest MTU.
        let unfit = |bytes: &usize| !(8 << 10..=1 << 30).contains(bytes);
        if let Some(bytes) = self.switch_buffer.filter(unfit) {
            return Err(refuse("the switch's buffer", bytes, "8 KiB to 1024 MiB"));
        }
        if let Some(bytes) = self.switch_buffer.filter(|_| self.plug) {
            let expected = "none, as a loopback plug leaves no room for a cable to a switch";
            return Err(refuse("the switch's buffer", bytes, expected));
        }
        self.congestion.check(self.switch_buffer_bytes())?;
        let faults = &self.faults;
        for chance in [
            faults.loss,
            faults.corrupt,
            faults.duplicate,
            faults.reorder,
        ] {
            if !(0.0..=1.0).contains(&chance) {
                return Err(refuse("the chance of a link fault", chance, "0 to 1"));
            }
        }
        let host = &self.host;
        if host.stall_percent > 90 {
            return Err(refuse("the stall chance", host.stall_percent, "0 to 90"));
        }
        let size = |name, value: usize, range: Range<usize>, expected| {
            let valid = value.is_power_of_two() && range.contains(&value);
            valid.then_some(()).ok_or(refuse(name, value, expected))
        };
        let expected = "256, 512, 1024, 2048 or 4096";
        size("the MTU", self.mtu as usize, 256..4097, expected)?;
        size("MPS", host.max_payload, 128..1025, "128, 256, 512 or 1024")?;
        let expected = "a power of two from 128 to 4096";
        size("MRRS", host.max_read_request, 128..4097, expected)?;
        let expected = "a power of two from 64 to 1024";
        size("a completion", host.max_completion, 64..1025, expected)
    }

    /// The parameters of a [resolved](Self::resolved) configuration.
    pub fn describe(&self) -> Description {
        Description {
            simulated: true,
            board: self.board.name,
            nodes: self.nodes,
            cards: self.cards().len(),
            adapters: self.shared.iter().map(|card| card.adapters.len()).sum(),
            seed: self.seed.unwrap_or(DEFAULT_SEED),
            mtu: self.mtu,
            clock_mhz: 1000 / CYCLE_NS,
            host: self.host,
            pcie_gbps: pcie::Width::from(self.board.card_top).link_mbps() as f64 / 1000.0,
            register_write_ns: pcie::REGISTER_WRITE_NS,
            register_write_spacing_ns: pcie::REGISTER_SPACING_NS,
            register_read_ns: pcie::REGISTER_READ_NS,
            dma_read_ns: pcie::DMA_READ_NS,
            dma_write_ns: pcie::DMA_WRITE_NS,
            ethernet_gbps: self.board.line_rate().into(),
            mac_and_phy_ns: ethernet::MAC_AND_PHY_NS,
            switch_buffer: self.switch_buffer_bytes(),
            congestion: self.congestion,
            class: self.class,
            plug: self.plug,
            faults: self.faults,
        }
    }
}

/// Reads a window of time, `FROM..TO` in nanoseconds. Either end may be left out.
pub fn parse_window(text: &str) -> Result<Range<u64>, Error> {
    let end = |text: &str, open| match text.trim() {
        "" => Some(open),
        number => number.parse().ok(),
    };
    let ends = text.split_once("..");
    let window = ends.and_then(|(from, to)| Some(end(from, 0)?..end(to, u64::MAX)?));
    let expected = "FROM..TO in nanoseconds, such as 5000..8000";
    let window = window.filter(|window| !window.is_empty());
    window.ok_or_else(|| refuse("the trace window", text, expected))
}

pub(crate) fn refuse(name: &'static str, value: impl ToString, expected: &'static str) -> Error {
    let value = value.to_string();
    Error::Setting {
        name,
        value,
        expected,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn resolve(config: Config, variables: &[(&str, &str)]) -> Result<Config, Error> {
        config.resolved_from(|name| {
            let found = variables.iter().find(|(variable, _)| *variable == name);
            found.map(|(_, value)| value.into())
        })
    }

    #[test]
    fn the_environment_fills_only_what_is_unset() {
        let variables = [
            ("VIADUCT_SEED", "7"),
            ("VIADUCT_PCAP", "variable.pcap"),
            ("VIADUCT_LOG", "a log.txt"),
            ("VIADUCT_TRACE", ""),
            ("VIADUCT_TRACE_WINDOW", "100.."),
        ];
        let config = Config {
            pcap: Some("flag.pcap".into()),
            ..Config::default()
        };
        let expected = Config {
            seed: Some(7),
            log: Some("a log.txt".into()),
            trace_window: Some(100..u64::MAX),
            ..config.clone()
        };
        assert_eq!(resolve(config, &variables), Ok(expected));
    }

    #[test]
    fn a_bad_setting_is_named_with_its_remedy() {
        let message = |config, variables| resolve(config, variables).unwrap_err().to_string();
        assert_eq!(
            message(Config::default(), &[("VIADUCT_SEED", "x")]),
            "VIADUCT_SEED cannot be \"x\"; give a whole number, or `random`"
        );
        let config = Config {
            mtu: 1500,
            ..Config::default()
        };
        assert_eq!(
            message(config, &[]),
            "the MTU cannot be \"1500\"; give 256, 512, 1024, 2048 or 4096"
        );
        let config = Config {
            board: Board { name: "u51", ..U50 },
            ..Config::default()
        };
        assert!(message(config, &[]).contains("board u51, as VIADUCT_BOARDS left it out"));
        for window in ["5", "9..3", "a..b", "4..4"] {
            assert!(parse_window(window).is_err(), "{window}");
        }
    }
}

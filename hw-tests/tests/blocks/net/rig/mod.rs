//! The network block with stand-ins for its neighbours, which check its ports in every cycle.

mod engines;
mod functions;
mod reader;
mod sending;

use std::collections::BTreeMap;
use std::sync::LazyLock;

use fastrand::Rng;
use viaduct_hw::net::Network;
use viaduct_hw_tests::{Bench, Driver, Model, rng};

use super::wire::{self, CARD, Host};
pub use engines::Delivery;
use engines::Engines;
pub use functions::adapter;
use reader::Reader;
pub use sending::{Payload, Sending};

static MODEL: LazyLock<Model> = LazyLock::new(|| Model::new(Network::default));

const TOTALS: [&str; 6] = [
    "tx_frames",
    "tx_bytes",
    "rx_frames",
    "rx_bytes",
    "rx_marked",
    "rx_pauses_ignored",
];
const PASSAGES: [&str; 5] = ["granted", "acknowledged", "sent", "received", "forged"];
const DROPS: [&str; 6] = [
    "rx_bad_fcs",
    "rx_bad_icrc",
    "rx_bad_header",
    "rx_not_ours",
    "rx_overflow",
    "rx_no_connection",
];

/// A frame that the MAC took.
pub struct Sent {
    pub bytes: Vec<u8>,
    /// The cycle of its first beat.
    pub cycle: u64,
    pub aborted: bool,
}

pub struct Rig {
    pub bench: Bench,
    pub rng: Rng,
    pub fragments: [Driver; 2],
    pub acknowledgements: Driver,
    pub rx: Driver,
    pub reader: Reader,
    pub engines: Engines,
    /// The chance that the MAC refuses a beat.
    pub tx_stall: f64,
    pub sent: Vec<Sent>,
    /// Whom each departure was reported to, with its VI and PSN.
    pub departures: Vec<(String, u64, u64)>,
    /// The quanta of each pause that the block has asked for.
    pub pauses: Vec<u64>,
    hosts: [Host; 9],
    /// The function and bytes that each of [`PASSAGES`] has reported.
    passages: BTreeMap<&'static str, Vec<(u8, usize)>>,
    unfinished: Option<Sent>,
    /// The beat that the MAC refused in the cycle before.
    refused: Option<Vec<u8>>,
    counts: BTreeMap<&'static str, u64>,
}

impl Rig {
    /// A card with 1,024 VIs and its link up, each of whose ports stalls with the chance `stall`.
    pub fn new(stall: f64) -> Self {
        let mut bench = Bench::of(&MODEL);
        bench.set("link_up", true);
        let mut rig = Self {
            rng: rng(),
            fragments: ["fragments_0", "fragments_1"].map(|name| bench.driver(name, stall)),
            acknowledgements: bench.driver("acknowledgements", stall),
            rx: bench.driver("rx", stall),
            reader: Reader::new(&mut bench, stall),
            engines: Engines::new(&mut bench, stall),
            tx_stall: stall,
            sent: Vec::new(),
            departures: Vec::new(),
            pauses: Vec::new(),
            hosts: [CARD; 9],
            passages: BTreeMap::new(),
            unfinished: None,
            refused: None,
            counts: BTreeMap::new(),
            bench,
        };
        rig.set_station(CARD);
        rig.set_vis(0, 0, 1024);
        rig
    }

    /// Queues a frame from the wire.
    pub fn receive(&mut self, frame: &[u8]) {
        self.receive_marked(frame, false);
    }

    /// Queues a frame from the wire, which the MAC marks as `bad` or not.
    pub fn receive_marked(&mut self, frame: &[u8], bad: bool) {
        for (index, bytes) in frame.chunks(64).enumerate() {
            let last = (index + 1) * 64 >= frame.len();
            let junk = wire::random_bytes(&mut self.rng, 64 - bytes.len());
            let beat = (self.rx.item())
                .with("tdata", [bytes, &junk].concat())
                .with("tkeep", u64::MAX >> junk.len())
                .with("tlast", last)
                .with("tuser", if last { bad } else { self.rng.bool() });
            self.rx.push(beat);
        }
    }

    pub fn step(&mut self) {
        let ready = self.rng.f64() >= self.tx_stall;
        self.bench.set("tx_tready", ready);
        self.reader.step(&mut self.bench);
        self.engines.step(&mut self.bench);
        self.watch_mac(ready);
        for name in TOTALS.into_iter().chain(DROPS) {
            *self.counts.entry(name).or_default() += self.bench.get(name);
        }
        for name in PASSAGES {
            let passage = self.bench.value(name);
            if passage.flag("valid") {
                let report = (passage.get("function") as u8, passage.get("bytes") as usize);
                self.passages.entry(name).or_default().push(report);
            }
        }
        if self.bench.flag("pause.valid") {
            self.pauses.push(self.bench.get("pause.quanta"));
        }
        let departure = self.bench.value("departure");
        let report = departure.variant("report");
        if report != "Nobody" {
            (self.departures).push((report, departure.get("vi"), departure.get("psn")));
        }
        self.bench.tick();
    }

    pub fn run(&mut self, cycles: usize) {
        (0..cycles).for_each(|_| self.step());
    }

    #[track_caller]
    pub fn run_until(&mut self, done: impl Fn(&Self) -> bool) {
        let start = self.bench.cycle();
        while !done(self) {
            assert!(self.bench.cycle() - start < 100_000, "the block is stuck");
            self.step();
        }
    }

    /// Runs until all input has been taken and the block first says that it is idle. So every test
    /// also shows that it does not say so early.
    #[track_caller]
    pub fn settle(&mut self) {
        self.run_until(|rig| {
            rig.fragments.iter().all(Driver::is_empty)
                && rig.acknowledgements.is_empty()
                && rig.rx.is_empty()
                && rig.engines.settled()
                && rig.bench.flag("idle")
        });
    }

    /// Takes the frames that went to the wire.
    pub fn frames(&mut self) -> Vec<Vec<u8>> {
        assert!(self.sent.iter().all(|frame| !frame.aborted));
        self.sent.drain(..).map(|frame| frame.bytes).collect()
    }

    pub fn count(&self, name: &str) -> u64 {
        self.counts[name]
    }

    /// Takes the functions and bytes that a port has reported.
    pub fn passages(&mut self, name: &str) -> Vec<(u8, usize)> {
        assert!(PASSAGES.contains(&name));
        self.passages.remove(name).unwrap_or_default()
    }

    /// Takes the counts of dropped frames that are not zero.
    pub fn drops(&mut self) -> Vec<(&'static str, u64)> {
        let counts = DROPS.map(|name| (name, self.counts.remove(name).unwrap_or(0)));
        counts.into_iter().filter(|(_, count)| *count > 0).collect()
    }

    fn watch_mac(&mut self, ready: bool) {
        let refused = self.refused.take().filter(|_| self.bench.flag("link_up"));
        if !self.bench.flag("tx_tvalid") {
            assert!(self.unfinished.is_none(), "a frame has a gap");
            assert!(refused.is_none(), "a beat was withdrawn");
            return;
        }
        let (keep, last) = (self.bench.get("tx_tkeep"), self.bench.flag("tx_tlast"));
        assert_eq!(keep.count_ones(), keep.trailing_ones());
        assert!(keep == u64::MAX || (last && keep != 0));
        let aborted = self.bench.flag("tx_tuser");
        let mut bytes = self.bench.bytes("tx_tdata");
        bytes.truncate(keep.count_ones() as usize);
        assert!(aborted || refused.is_none_or(|earlier| earlier == bytes));
        if !ready {
            self.refused = Some(bytes).filter(|_| self.bench.flag("link_up"));
            return;
        }
        let frame = self.unfinished.get_or_insert(Sent {
            bytes: Vec::new(),
            cycle: self.bench.cycle(),
            aborted: false,
        });
        frame.bytes.extend(bytes);
        frame.aborted = aborted;
        if last {
            self.sent.extend(self.unfinished.take());
        }
    }
}

/// Like `assert_eq!`, but shows only the first items that differ.
#[track_caller]
pub fn assert_same<T: PartialEq + std::fmt::Debug>(actual: &[T], expected: &[T]) {
    for (index, (actual, expected)) in actual.iter().zip(expected).enumerate() {
        assert!(
            actual == expected,
            "item {index} is\n{actual:02x?}\nand not\n{expected:02x?}"
        );
    }
    assert_eq!(actual.len(), expected.len(), "the number of items");
}

//! Scripted cards on a network.

use super::*;
use crate::model::{MacPorts, Word, clocks};
use crate::time::CYCLE;
use std::collections::VecDeque;

const IDLES: Word = Word {
    lanes: [0x07; 8],
    control: 0xFF,
};
pub const REMOTE_FAULTS: Word = Word {
    lanes: [0x9C, 0, 0, 2, 0x9C, 0, 0, 2],
    control: 0x11,
};

/// It drives the pins of both kinds of port.
#[derive(Default)]
pub struct Card {
    pub beats: VecDeque<Beat>,
    pub words: VecDeque<Word>,
    pub without_fec: bool,
    /// It behaves as if the link were up, whether or not it is.
    pub heedless: bool,
    /// What it has had from the CMAC, and the time of each beat.
    pub frames: Vec<Frame>,
    pub beat_times: Vec<Picoseconds>,
    partial: Vec<u8>,
    /// What it has had through XGMII, and when.
    pub heard: Vec<(Picoseconds, Word)>,
}

impl Card {
    fn drive(&mut self, pins: &mut MacPorts) {
        let up = pins.locked || self.heedless;
        (pins.tx_enable, pins.tx_send_rfi, pins.rx_enable) = (up, !up, true);
        (pins.tx_rsfec_enable, pins.rx_rsfec_enable) = (!self.without_fec, !self.without_fec);
        pins.tx.valid = !self.beats.is_empty();
        pins.tx.beat = self.beats.front().copied().unwrap_or_default();
        if pins.tx.ready {
            self.beats.pop_front();
        }
        let filler = if up { IDLES } else { REMOTE_FAULTS };
        pins.xgmii_tx = self.words.pop_front().unwrap_or(filler);
    }

    fn sample(&mut self, now: Picoseconds, pins: &MacPorts) {
        self.heard.push((now, pins.xgmii_rx));
        let beat = &pins.rx.beat;
        if pins.rx.valid {
            self.beat_times.push(now);
            (self.partial).extend(&beat.data[..beat.keep.count_ones() as usize]);
        }
        if pins.rx.valid && beat.last {
            self.frames.push(Frame {
                bytes: std::mem::take(&mut self.partial),
                bad_fcs: beat.user == 1,
            });
        }
    }
}

pub struct Bench {
    pub network: Network,
    pub ports: Vec<Port>,
    pub cards: Vec<Card>,
    pub now: Picoseconds,
}

impl Bench {
    /// U50s, whichever boards were built.
    pub fn new(nodes: usize, stall_percent: u8) -> Self {
        let mut config = Config { nodes, ..u50s() };
        config.host.stall_percent = stall_percent;
        Self::with(&config)
    }

    /// With the links up.
    pub fn with(config: &Config) -> Self {
        let mut bench = Self::cold(config);
        bench.wait(2000).unwrap();
        bench
    }

    pub fn cold(config: &Config) -> Self {
        let random = &mut fastrand::Rng::with_seed(config.describe().seed);
        let nodes = 0..config.nodes;
        Self {
            network: Network::new(config, random),
            cards: nodes.clone().map(|_| Card::default()).collect(),
            ports: nodes.map(|node| Port::new(node, config, random)).collect(),
            now: 0,
        }
    }

    pub fn cycle(&mut self) -> Result<(), Violation> {
        let (start, end) = (self.now, self.now + CYCLE);
        for (port, card) in self.ports.iter_mut().zip(&mut self.cards) {
            for (driven, clock) in port.clocks.clone() {
                let edges = clock.edges(start).take_while(|(time, _)| *time < end);
                for (time, _) in edges.filter(|(_, rises)| *rises) {
                    if driven & clocks::TX != 0 {
                        card.drive(&mut port.pins);
                        port.transmit(time, &mut self.network, &mut |_| {})?;
                    }
                    if driven & clocks::RX != 0 {
                        port.receive(time, &mut self.network, &mut |_| {});
                        card.sample(time, &port.pins);
                    }
                }
            }
        }
        self.now = end;
        Ok(())
    }

    pub fn wait(&mut self, duration_ns: u64) -> Result<(), Violation> {
        (0..duration_ns / 4).try_for_each(|_| self.cycle())
    }

    /// Runs until the cards have sent all that they were given.
    pub fn flush(&mut self) -> Result<(), Violation> {
        let has_work = |card: &Card| !card.beats.is_empty() || !card.words.is_empty();
        while self.cards.iter().any(has_work) {
            self.cycle()?;
        }
        Ok(())
    }

    pub fn send(&mut self, node: usize, beats: &[Beat]) -> Result<(), Violation> {
        self.cards[node].beats.extend(beats);
        self.flush()
    }

    /// The frames that each node has had from its CMAC, once the wires are empty.
    pub fn drain(&mut self) -> Vec<Vec<Frame>> {
        self.wait(8000).unwrap();
        let cards = self.cards.iter_mut();
        cards.map(|card| std::mem::take(&mut card.frames)).collect()
    }

    /// For each port, whether it has a lock and whether it hears of a remote fault.
    pub fn links(&self) -> Vec<(bool, bool)> {
        let link = |port: &Port| (port.pins.locked, port.pins.remote_fault);
        self.ports.iter().map(link).collect()
    }
}

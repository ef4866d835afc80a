//! Each side of the MAC on a bench.

use std::collections::VecDeque;
use std::sync::LazyLock;

use fastrand::Rng;
use viaduct_hw::mac::ten::{Receiver, Transmitter};
use viaduct_hw_tests::{Bench, Driver, Model, Value, rng};

use super::wire::{self, Character, IDLE, Sent};

/// The cycles after which the receiver's outputs show all that it has been given.
pub const SETTLING: usize = 10;

static TRANSMITTER: LazyLock<Model> = LazyLock::new(|| Model::new(Transmitter::default));
static RECEIVER: LazyLock<Model> = LazyLock::new(|| Model::new(Receiver::default));

/// A transmitter whose link is up, and all that it has sent.
pub struct Sender {
    pub bench: Bench,
    pub sink: Driver,
    pub wire: Vec<Character>,
    rng: Rng,
}

impl Sender {
    pub fn new() -> Self {
        let mut bench = Bench::of(&TRANSMITTER);
        bench.reset();
        bench.set("status.receiving", true);
        let sink = bench.driver("sink", 0.0);
        Self {
            bench,
            sink,
            wire: Vec::new(),
            rng: rng(),
        }
    }

    /// The beats of a frame, with random bits wherever they should not matter.
    pub fn beats(&mut self, frame: &[u8], bad: bool) -> Vec<Value> {
        let beat = |(index, bytes): (usize, &[u8])| {
            let last = (index + 1) * 64 >= frame.len();
            let mut data = bytes.to_vec();
            data.resize_with(64, || self.rng.u8(..));
            (self.sink.item().with("data", data))
                .with("keep", u64::MAX >> (64 - bytes.len()))
                .with("last", last)
                .with("bad", if last { bad } else { self.rng.bool() })
        };
        frame.chunks(64).enumerate().map(beat).collect()
    }

    pub fn send(&mut self, frame: &[u8], bad: bool) {
        for beat in self.beats(frame, bad) {
            self.sink.push(beat);
        }
    }

    pub fn tick(&mut self) {
        self.bench.tick();
        let (data, control) = (self.bench.get("xgmii_txd"), self.bench.get("xgmii_txc"));
        self.wire.extend(wire::unpack(data, control));
    }

    pub fn run(&mut self, cycles: usize) {
        (0..cycles).for_each(|_| self.tick());
    }

    /// Runs until the transmitter says that it is idle, and returns every frame so far.
    pub fn finish(&mut self) -> Vec<Sent> {
        let limit = self.bench.cycle() + 16 * self.sink.len() as u64 + 50;
        while !(self.sink.is_empty() && self.bench.flag("idle")) {
            assert!(self.bench.cycle() < limit, "the transmitter is stuck");
            self.tick();
        }
        wire::decode(&self.wire)
    }
}

/// A receiver whose link is up, what it has yet to be given, and the frames that it has found.
pub struct Listener {
    pub bench: Bench,
    pub wire: VecDeque<Character>,
    /// None for one that was marked bad.
    frames: Vec<Option<Vec<u8>>>,
    partial: Vec<u8>,
    pub longest: usize,
}

impl Listener {
    pub fn new() -> Self {
        let mut listener = Self::after_reset();
        listener.run(64 + SETTLING);
        assert!(listener.bench.flag("status.receiving"));
        listener
    }

    pub fn after_reset() -> Self {
        let mut bench = Bench::of(&RECEIVER);
        bench.set("signal_ok", true);
        Self {
            bench,
            wire: VecDeque::new(),
            frames: Vec::new(),
            partial: Vec::new(),
            longest: 0,
        }
    }

    /// Queues characters from `lane`, after the shortest gap that is at least 5 bytes with the
    /// terminate before it.
    pub fn give(&mut self, lane: usize, characters: &[Character]) {
        self.wire.extend([IDLE; 4]);
        while self.wire.len() % 8 != lane {
            self.wire.push_back(IDLE);
        }
        self.wire.extend(characters);
    }

    pub fn tick(&mut self) {
        let characters = [(); 8].map(|()| self.wire.pop_front().unwrap_or(IDLE));
        let (data, control) = wire::pack(&characters);
        self.bench.set("xgmii_rxd", data);
        self.bench.set("xgmii_rxc", control);
        self.bench.tick();
        if !self.bench.flag("valid") {
            return;
        }

        let beat = self.bench.value("beat");
        let (keep, last) = (beat.get("keep"), beat.flag("last"));
        let bytes = keep.count_ones() as usize;
        assert!(bytes > 0 && keep == u64::MAX >> (64 - bytes), "{beat:?}");
        assert!(last || (bytes == 64 && !beat.flag("bad")), "{beat:?}");
        self.partial.extend(&beat.bytes("data")[..bytes]);
        self.longest = self.longest.max(self.partial.len());
        if last {
            let frame = std::mem::take(&mut self.partial);
            self.frames.push((!beat.flag("bad")).then_some(frame));
        }
    }

    pub fn run(&mut self, cycles: usize) {
        (0..cycles).for_each(|_| self.tick());
    }

    /// Gives all that is queued.
    pub fn drain(&mut self) {
        self.run(self.wire.len().div_ceil(8));
    }

    /// Gives all that is queued, and takes the frames that it makes.
    pub fn finish(&mut self) -> Vec<Option<Vec<u8>>> {
        self.drain();
        self.run(SETTLING);
        assert!(self.partial.is_empty(), "a frame has no last beat");
        std::mem::take(&mut self.frames)
    }
}

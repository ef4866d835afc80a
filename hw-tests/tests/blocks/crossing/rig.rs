//! The queues and the CMAC adapter, joined as in a card top, between a core and a CMAC.

use std::sync::LazyLock;

use fastrand::Rng;
use viaduct_hw::bundles::{AxisIn, AxisOut, CmacControl, CmacStatus, MacIn};
use viaduct_hw::mac::{CmacAdapter, Crossing};
use viaduct_hw::net::layout::Beat;
use viaduct_hw::prelude::*;
use viaduct_hw_tests::{Bench, Driver, Model, Monitor, Value, rng};

/// The periods of `tx_clock` and `rx_clock` on the U50, in picoseconds.
pub const CMAC: [u64; 2] = [3103, 3103];

/// Those, the AS02MC04's, some that slide past the core's, and some that are far from it.
pub const RATIOS: [[u64; 2]; 5] = [
    CMAC,
    [6400, 6399],
    [3999, 4001],
    [1300, 9700],
    [11_000, 2900],
];

#[derive(LogicBlock, Default)]
struct Port {
    clock: Signal<In, Clock>,
    tx_clock: Signal<In, Clock>,
    rx_clock: Signal<In, Clock>,
    from_core: AxisIn<64, 1>,
    to_core: Signal<Out, Beat>,
    to_core_valid: Signal<Out, Bit>,
    to_mac: AxisOut<64, 1>,
    from_mac: MacIn,
    stat: CmacStatus,
    ctl: CmacControl,
    fec: Signal<In, Bit>,
    loopback: Signal<In, Bit>,
    paused: Signal<In, Bit>,
    sending: Signal<Out, Bit>,
    mac_reset: Signal<Out, Bit>,
    link_up: Signal<Out, Bit>,
    no_signal: Signal<Out, Bit>,
    remote_fault: Signal<Out, Bit>,
    lost: Signal<Out, Bit>,
    busy: Signal<Out, Bit>,
    tx_domain: ResetSynchroniser,
    rx_domain: ResetSynchroniser,
    crossing: Crossing,
    adapter: CmacAdapter,
}

impl Logic for Port {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, crossing, adapter);
        self.tx_domain.clock.next = self.tx_clock.val();
        self.rx_domain.clock.next = self.rx_clock.val();
        self.crossing.tx_clock.next = self.tx_domain.inner_clock.val();
        self.crossing.rx_clock.next = self.rx_domain.inner_clock.val();
        self.adapter.tx_clock.next = self.tx_domain.inner_clock.val();
        self.adapter.rx_clock.next = self.rx_domain.inner_clock.val();

        AxisIn::<64, 1>::link(&mut self.from_core, &mut self.crossing.tx);
        AxisOut::<64, 1>::link(&mut self.to_mac, &mut self.adapter.tx);
        MacIn::link(&mut self.from_mac, &mut self.adapter.rx);
        CmacStatus::link(&mut self.stat, &mut self.adapter.stat);
        CmacControl::link(&mut self.ctl, &mut self.adapter.ctl);
        self.to_core.next = self.crossing.rx.val();
        self.to_core_valid.next = self.crossing.rx_valid.val();
        self.adapter.fec.next = self.fec.val();
        self.crossing.loopback.next = self.loopback.val();
        self.crossing.paused.next = self.paused.val();
        self.sending.next = self.crossing.sending.val();
        self.mac_reset.next = self.adapter.mac_reset.val();
        self.link_up.next = self.crossing.link_up.val();
        self.no_signal.next = self.crossing.no_signal.val();
        self.remote_fault.next = self.crossing.remote_fault.val();
        self.lost.next = self.crossing.rx_lost.val();
        self.busy.next = self.crossing.busy.val() || self.adapter.busy.val();

        Source::<Beat>::join(&mut self.crossing.to_mac, &mut self.adapter.sink);
        self.crossing.mac_can_send.next = self.adapter.can_send.val();
        self.crossing.mac_sending.next = self.adapter.sending.val();
        self.crossing.from_mac.next = self.adapter.beat.val();
        self.crossing.from_mac_valid.next = self.adapter.valid.val();
        self.crossing.line.next = self.adapter.line.val();
        self.crossing.mac_receiving.next = self.adapter.valid.val();
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Frame {
    pub bytes: Vec<u8>,
    pub bad: bool,
}

impl Frame {
    pub fn random(rng: &mut Rng, length: usize) -> Self {
        Self {
            bytes: (0..length).map(|_| rng.u8(..)).collect(),
            bad: false,
        }
    }

    /// As IEEE 802.3 wants it: 64 bytes at least, with the FCS.
    pub fn padded(&self) -> Self {
        let mut frame = self.clone();
        frame.bytes.resize(self.bytes.len().max(60), 0);
        frame
    }
}

/// Gathers the beats of a stream into frames.
pub struct Gatherer {
    pub monitor: Monitor,
    pub frames: Vec<Frame>,
    /// The fields of a beat: data, keep, last and bad.
    fields: [&'static str; 4],
    partial: Vec<u8>,
}

impl Gatherer {
    fn new(monitor: Monitor, fields: [&'static str; 4]) -> Self {
        Self {
            monitor,
            frames: Vec::new(),
            fields,
            partial: Vec::new(),
        }
    }

    fn gather(&mut self) {
        let [data, keep, last, bad] = self.fields;
        for beat in self.monitor.take() {
            let length = beat.get(keep).trailing_ones();
            assert_eq!(beat.get(keep).count_ones(), length, "a hole in a beat");
            assert!(length == 64 || (length > 0 && beat.flag(last)), "{beat:?}");
            self.partial.extend(&beat.bytes(data)[..length as usize]);
            if beat.flag(last) {
                let (bytes, bad) = (std::mem::take(&mut self.partial), beat.flag(bad));
                self.frames.push(Frame { bytes, bad });
            }
        }
    }

    pub fn mid_frame(&self) -> bool {
        !self.partial.is_empty()
    }

    pub fn take(&mut self) -> Vec<Frame> {
        std::mem::take(&mut self.frames)
    }
}

pub struct Rig {
    pub bench: Bench,
    pub rng: Rng,
    pub from_core: Driver,
    pub from_mac: Driver,
    pub to_core: Gatherer,
    pub to_mac: Gatherer,
    pub lost: usize,
}

impl Rig {
    /// Just out of reset, with no signal.
    pub fn dark([tx, rx]: [u64; 2]) -> Self {
        static MODEL: LazyLock<Model> = LazyLock::new(|| Model::new(Port::default));
        let mut bench = Bench::with_clocks(&MODEL, &[("tx_clock", tx), ("rx_clock", rx)]);
        let to_core = bench.monitor("to_core", 0.0);
        let to_mac = bench.monitor_on("tx_clock", "to_mac", 0.0);
        Self {
            rng: rng(),
            from_core: bench.driver("from_core", 0.0),
            from_mac: bench.driver_on("rx_clock", "from_mac", 0.0),
            to_core: Gatherer::new(to_core, ["data", "keep", "last", "bad"]),
            to_mac: Gatherer::new(to_mac.gapless(), ["tdata", "tkeep", "tlast", "tuser"]),
            lost: 0,
            bench,
        }
    }

    /// With its link up.
    pub fn new(periods: [u64; 2]) -> Self {
        let mut rig = Self::dark(periods);
        rig.bench.set("stat_rx_aligned", true);
        rig.await_link(true);
        rig
    }

    pub fn tick(&mut self) {
        self.lost += usize::from(self.bench.flag("lost"));
        self.bench.tick();
        self.to_core.gather();
        self.to_mac.gather();
    }

    pub fn run(&mut self, cycles: u64) {
        (0..cycles).for_each(|_| self.tick());
    }

    /// Returns the cycles that it took.
    #[track_caller]
    pub fn run_until(&mut self, limit: u64, done: impl Fn(&Self) -> bool) -> u64 {
        for cycles in 0..limit {
            if done(self) {
                return cycles;
            }
            self.tick();
        }
        panic!("still waiting after {limit} cycles");
    }

    #[track_caller]
    pub fn await_link(&mut self, up: bool) {
        self.run_until(300, |rig| rig.bench.flag("link_up") == up);
    }

    /// Runs until all has been handed in and a card top would say that it is idle. A test that then
    /// misses a frame has found a hole in `busy`.
    #[track_caller]
    pub fn settle(&mut self) {
        let mut calm_cycles = 0;
        for _ in 0..100_000 {
            let waiting = !self.from_core.is_empty() || !self.from_mac.is_empty();
            let busy = waiting || self.bench.flag("busy");
            calm_cycles = if busy { 0 } else { calm_cycles + 1 };
            if calm_cycles == 16 {
                return;
            }
            self.tick();
        }
        panic!("still busy");
    }

    /// Has the core send a random frame.
    pub fn send(&mut self, length: usize) -> Frame {
        let frame = Frame::random(&mut self.rng, length);
        offer(&self.from_core, &frame, &mut self.rng);
        frame
    }

    /// Has the MAC receive one.
    pub fn receive(&mut self, length: usize) -> Frame {
        let frame = Frame::random(&mut self.rng, length);
        offer(&self.from_mac, &frame, &mut self.rng);
        frame
    }

    /// Mostly short, and up to the longest that the core sends.
    pub fn some_length(&mut self) -> usize {
        let longest = [70, 70, 200, 1000, 4224][self.rng.usize(..5)];
        self.rng.usize(14..=longest)
    }

    /// Forgets the frame that was arriving on `clock`, as a neighbour does in reset.
    pub fn forget(&mut self, clock: &str) {
        match clock {
            "clock" => self.to_core.partial.clear(),
            "tx_clock" => self.to_mac.partial.clear(),
            _ => {}
        }
    }
}

/// Queues a frame's beats, with random bytes after its end.
pub fn offer(driver: &Driver, frame: &Frame, rng: &mut Rng) {
    let beats = frame.bytes.len().div_ceil(64);
    for (number, bytes) in (1..).zip(frame.bytes.chunks(64)) {
        let mut data = [0; 64].map(|_: u8| rng.u8(..));
        data[..bytes.len()].copy_from_slice(bytes);
        let beat: Value = driver.item().with("tdata", data);
        let beat = beat.with("tkeep", u64::MAX >> (64 - bytes.len()));
        let last = number == beats;
        driver.push(beat.with("tlast", last).with("tuser", last && frame.bad));
    }
}

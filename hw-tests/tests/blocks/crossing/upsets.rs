//! Resets, lost clocks, faults and changes of mode, at random moments and on top of one another.

use super::rig::{Frame, RATIOS, Rig};

const CLOCKS: [&str; 3] = ["clock", "tx_clock", "rx_clock"];

/// Four cycles of the slowest `tx_clock`. A MAC ignores its stream until its reset has taken effect.
const TX_RESET_CYCLES: u64 = 11;

/// What can go wrong. The numbers are places in [`CLOCKS`].
#[derive(Clone, Copy, PartialEq)]
enum Upset {
    Reset(usize),
    Stop(usize),
    NoSignal,
    RemoteFault,
    Loopback,
}

const UPSETS: [Upset; 8] = [
    Upset::Reset(0),
    Upset::Reset(1),
    Upset::Reset(2),
    Upset::Stop(1),
    Upset::Stop(2),
    Upset::NoSignal,
    Upset::RemoteFault,
    Upset::Loopback,
];

struct Storm {
    rig: Rig,
    /// Each upset that is under way, and the cycle in which it ends.
    active: Vec<(Upset, u64)>,
    /// For how many cycles the MAC receives nothing, as it has no signal just after its reset.
    deaf_cycles: u64,
    sent: Vec<Frame>,
    received: Vec<Frame>,
}

impl Storm {
    fn apply(&mut self, upset: Upset, on: bool) {
        let rig = &mut self.rig;
        match upset {
            Upset::Reset(clock) => {
                rig.bench.set_reset(CLOCKS[clock], on);
                rig.forget(CLOCKS[clock]);
            }
            Upset::Stop(clock) => rig.bench.set_running(CLOCKS[clock], !on),
            Upset::NoSignal => rig.bench.set("stat_rx_aligned", !on),
            Upset::RemoteFault => rig.bench.set("stat_rx_remote_fault", on),
            Upset::Loopback => rig.bench.set("loopback", on),
        }
    }

    fn has(&self, upset: Upset) -> bool {
        self.active.iter().any(|(it, _)| *it == upset)
    }

    fn strike(&mut self) {
        let upset = UPSETS[self.rig.rng.usize(..UPSETS.len())];
        let longest = [3, 30, 400][self.rig.rng.usize(..3)];
        let mut cycles = self.rig.rng.u64(1..=longest);
        if upset == Upset::Reset(1) {
            cycles += TX_RESET_CYCLES;
        }
        if !self.has(upset) {
            self.apply(upset, true);
            self.active.push((upset, self.rig.bench.cycle() + cycles));
        }
    }

    fn tick(&mut self) {
        let now = self.rig.bench.cycle();
        // Only the time in which its clock runs counts towards a reset of the transmitter.
        if self.has(Upset::Stop(1)) {
            let resets = self.active.iter_mut();
            resets.for_each(|(it, end)| *end += u64::from(*it == Upset::Reset(1)));
        }
        let over: Vec<_> = self.active.extract_if(.., |(_, end)| *end <= now).collect();
        over.iter().for_each(|(upset, _)| self.apply(*upset, false));

        if self.rig.from_core.is_empty() && !self.has(Upset::Reset(0)) {
            let length = self.rig.some_length().max(60);
            self.sent.push(self.rig.send(length));
        }
        if self.has(Upset::Reset(2)) || (self.deaf_cycles > 0 && self.has(Upset::Stop(2))) {
            self.deaf_cycles = 20;
        } else if self.deaf_cycles > 0 {
            self.deaf_cycles -= 1;
        } else if self.rig.from_mac.is_empty() {
            let length = self.rig.some_length().max(60);
            self.received.push(self.rig.receive(length));
        }
        self.rig.tick();
    }
}

/// Checks that each good frame is one of a source's, and later than the last that came from there.
/// Returns how many frames were good, and how many marked.
fn check(came: &[Frame], sources: &[&[Frame]]) -> (usize, usize) {
    let mut sources = sources.to_vec();
    let good: Vec<_> = came.iter().filter(|frame| !frame.bad).collect();
    for frame in &good {
        let found = sources.iter_mut().any(|source| {
            let place = source.iter().position(|it| it == *frame);
            place
                .inspect(|place| *source = &source[place + 1..])
                .is_some()
        });
        assert!(found, "a frame of {} bytes is wrong", frame.bytes.len());
    }
    (good.len(), came.len() - good.len())
}

fn weather(periods: [u64; 2], cycles: u64) {
    println!("tx_clock and rx_clock: {periods:?} ps");
    let mut storm = Storm {
        rig: Rig::new(periods),
        active: Vec::new(),
        deaf_cycles: 0,
        sent: Vec::new(),
        received: Vec::new(),
    };
    storm.rig.from_core.set_stall(0.1);
    storm.rig.from_mac.set_stall(0.3);
    storm.rig.to_mac.monitor.set_stall(0.3);
    for cycle in 0..cycles {
        // Upsets come in bursts, so that they meet each phase of the recovery from the one before.
        let chance = if cycle % 700 < 100 { 30 } else { 500 };
        if storm.rig.rng.u32(..chance) == 0 {
            storm.strike();
        }
        storm.tick();
    }
    while !storm.active.is_empty() {
        storm.tick();
    }

    let rig = &mut storm.rig;
    rig.settle();
    assert!(rig.bench.flag("link_up"), "{periods:?}");
    let outgoing = check(&rig.to_mac.take(), &[&storm.sent]);
    let incoming = check(&rig.to_core.take(), &[&storm.received, &storm.sent]);
    for (good, marked) in [outgoing, incoming] {
        assert!(good > 50 && marked > 5, "too mild: {good}, {marked}");
    }
    let (sent, received) = (rig.send(4224), rig.receive(4224));
    rig.settle();
    assert_eq!(rig.to_mac.take(), [sent]);
    assert_eq!(rig.to_core.take(), [received]);
}

#[test]
fn no_upset_wedges_the_queues_or_lets_half_a_frame_out_unmarked() {
    for periods in RATIOS {
        weather(periods, 40_000);
    }
}

#[test]
#[ignore = "takes minutes"]
fn no_upset_does_harm_at_random_ratios_of_clocks() {
    let mut rng = viaduct_hw_tests::rng();
    for _ in 0..50 {
        weather([(); 2].map(|()| rng.u64(1300..11_000)), 60_000);
    }
}

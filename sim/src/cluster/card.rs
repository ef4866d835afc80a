//! One card with its hosts, and the choice of the cycles in which it is clocked.

use crate::config::Config;
use crate::debug::{Event, Recorder};
use crate::error::Violation;
use crate::ethernet::{Network, Port};
use crate::model::{Model, Ports, clocks};
use crate::pcie::Bus;
use crate::time::{CYCLE, NEVER, Picoseconds, RESET};

/// A card is left alone after this many idle cycles with nothing on its ports, and woken this
/// many before its next timer. That covers the registers between its blocks and `idle`.
const QUIET_CYCLES: u32 = 16;

/// An edge of some of a card's [`clocks`]. Edges sort by time.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Edge {
    pub time: Picoseconds,
    pub card: usize,
    clocks: u8,
    rises: bool,
}

impl Edge {
    /// Whether one of these [`clocks`] rises.
    pub fn raises(self, clocks: u8) -> bool {
        self.rises && self.clocks & clocks != 0
    }
}

/// A cycle of the core starts with [`settle`](Self::settle), where its clock falls, and goes on
/// with each of its [`edges`](Self::edges).
///
/// Each of those calls evaluates the card's logic once. No logic acts on a falling edge, so unless
/// waves are `traced`, a clock simply falls in the call after the one in which it rose. There is
/// always one before it rises again, since no clock is twice as fast as the core's.
pub(super) struct Card {
    index: usize,
    /// By function. What concerns the whole card is told of the first.
    pub nodes: Vec<usize>,
    pub bus: Bus,
    pub port: Port,
    ports: Ports,
    /// The [`clocks`] that are high.
    high: u8,
    reset_until: Picoseconds,
    quiet_cycles: u32,
    /// The cycle after the last one that was clocked.
    clocked_until: Picoseconds,
    /// When the card must run again for the sake of a timer.
    pub alarm: Picoseconds,
}

impl Card {
    /// A card that has just got power, and so is in reset.
    pub fn new(
        index: usize,
        nodes: Vec<usize>,
        config: &Config,
        model: &mut Model,
        seeds: &mut fastrand::Rng,
    ) -> Self {
        let port = Port::new(index, config, seeds);
        model.drive_mac(index, &port.pins);
        Self {
            index,
            bus: boot(0, config, nodes.len(), seeds),
            nodes,
            port,
            ports: Ports::default(),
            high: 0,
            reset_until: RESET,
            quiet_cycles: 0,
            clocked_until: 0,
            alarm: NEVER,
        }
    }

    /// Raises the PCIe block's reset, and gives the card new hosts. The Ethernet IP runs on.
    pub fn reset(&mut self, now: Picoseconds, config: &Config, seeds: &mut fastrand::Rng) {
        self.bus = boot(now, config, self.nodes.len(), seeds);
        self.ports = Ports::default();
        (self.reset_until, self.clocked_until) = (now + RESET, now);
        self.port.excuse(now);
        self.wake();
    }

    /// Has the card clocked, as one of its inputs has changed.
    pub fn wake(&mut self) {
        self.quiet_cycles = 0;
    }

    /// When the card or its bus next has work, timers aside.
    pub fn next_work(&self, network: &Network) -> Picoseconds {
        match self.quiet_cycles < QUIET_CYCLES {
            true => 0,
            false => self.bus.next_event().min(self.next_arrival(network)),
        }
    }

    /// Whether the card needs the cycle that starts at `now`.
    pub fn needs_clock(&self, now: Picoseconds, network: &Network) -> bool {
        self.quiet_cycles < QUIET_CYCLES
            || self.bus.has_beat()
            || self.alarm.min(self.next_arrival(network)) <= now
    }

    /// The start of the cycle in which something next comes out of the cable.
    fn next_arrival(&self, network: &Network) -> Picoseconds {
        network.next_event(self.index) / CYCLE * CYCLE
    }

    /// Lets all that is due on its PCIe link arrive.
    pub fn advance(&mut self, now: Picoseconds, recorder: &mut Recorder) -> Result<(), Violation> {
        (self.bus).advance(now, &mut scribe(recorder, &self.nodes, now))
    }

    /// Starts the cycle at `now`: the bus sets the card's inputs, and takes its outputs.
    pub fn settle(
        &mut self,
        now: Picoseconds,
        traced: bool,
        model: &mut Model,
        recorder: &mut Recorder,
    ) -> Result<(), Violation> {
        self.high &= if traced {
            self.port.high_before(now)
        } else {
            0
        };
        let skipped = self.catch_up(now, model);
        let ports = &mut self.ports;
        (ports.skipped, ports.reset) = (skipped, now < self.reset_until);
        self.bus.drive(now, ports);
        model.settle(self.index, self.high, ports);
        if ports.reset {
            return Ok(());
        }
        if ports.mac_reset {
            self.port.reset(now);
        }

        let streams = [&ports.cq, &ports.cc, &ports.rq, &ports.rc];
        let resetting = ports.cfg.flr_in_process || ports.adapters.flr_in_process != 0;
        let busy = resetting || streams.iter().any(|stream| stream.valid);
        self.quiet_cycles = match ports.idle && skipped == 0 && !busy {
            true => QUIET_CYCLES.min(self.quiet_cycles + 1),
            false => 0,
        };
        self.alarm = match ports.sleep {
            u32::MAX => NEVER,
            cycles => now + u64::from(cycles.saturating_sub(QUIET_CYCLES)) * CYCLE,
        };
        (self.bus).sample(now, ports, &mut scribe(recorder, &self.nodes, now))
    }

    /// Adds the edges of the cycle that starts at `now` to `edges`, in no order.
    pub fn edges(&self, now: Picoseconds, traced: bool, edges: &mut Vec<Edge>) {
        let mut add = |clocks, (time, rises)| {
            if rises || traced {
                edges.push(Edge {
                    time,
                    card: self.index,
                    clocks,
                    rises,
                });
            }
        };
        add(clocks::CORE, (now + CYCLE / 2, true));
        for (clocks, clock) in &self.port.clocks {
            let within = clock.edges(now).take_while(|(time, _)| *time < now + CYCLE);
            within.for_each(|edge| add(*clocks, edge));
        }
    }

    /// Passes an edge. At one of its own, the Ethernet IP acts as a register does: it takes the
    /// outputs that the card had before, and the card sees its new inputs only after.
    pub fn pass(
        &mut self,
        edge: Edge,
        traced: bool,
        model: &mut Model,
        network: &mut Network,
        recorder: &mut Recorder,
    ) -> Result<(), Violation> {
        self.high = match (edge.rises, traced) {
            (true, false) => edge.clocks,
            (true, true) => self.high | edge.clocks,
            (false, _) => self.high & !edge.clocks,
        };
        if edge.clocks == clocks::CORE || !edge.rises {
            model.set_clocks(self.index, self.high);
            return Ok(());
        }
        let record = &mut |event: Event| recorder.record(self.nodes[0], edge.time, event);
        if edge.clocks & clocks::TX != 0 {
            model.sample_mac(self.index, &mut self.port.pins);
            self.port.transmit(edge.time, network, record)?;
        }
        if edge.clocks & clocks::RX != 0 {
            self.port.receive(edge.time, network, record);
        }
        model.set_clocks(self.index, self.high);
        model.drive_mac(self.index, &self.port.pins);
        if traced {
            model.set_clocks(self.index, self.high);
        }
        if self.port.is_busy(edge.time) {
            self.wake();
        }
        Ok(())
    }

    /// Returns the cycles left out before `now`. Any that `skipped` is too narrow for are passed
    /// to the card first, in idle cycles of their own.
    fn catch_up(&mut self, now: Picoseconds, model: &mut Model) -> u32 {
        let mut cycles = (now - self.clocked_until) / CYCLE;
        self.clocked_until = now + CYCLE;
        while cycles > u64::from(u32::MAX) {
            self.ports.skipped = u32::MAX;
            model.settle(self.index, self.high, &mut self.ports);
            model.set_clocks(self.index, self.high | clocks::CORE);
            cycles -= 1 << u32::BITS;
        }
        cycles as u32
    }
}

/// A bus whose first host has begun to set up its interrupts. An adapter's does so once it exists.
fn boot(now: Picoseconds, config: &Config, functions: usize, seeds: &mut fastrand::Rng) -> Bus {
    let mut bus = Bus::new(config.host, config.board.card_top.into(), functions, seeds);
    bus.program_interrupts(now, 0);
    bus
}

/// Records each function's events under its node.
fn scribe(recorder: &mut Recorder, nodes: &[usize], now: Picoseconds) -> impl FnMut(u8, Event) {
    move |function, event| recorder.record(nodes[usize::from(function)], now, event)
}

//! One card in its host, and the choice of the cycles in which it is clocked.

use crate::config::HostModel;
use crate::debug::Event;
use crate::error::Violation;
use crate::ethernet::Network;
use crate::model::{Model, Ports};
use crate::pcie::Host;
use crate::time::{CYCLE, NEVER, Picoseconds};

const RESET_CYCLES: usize = 16;

/// A card is left alone after this many idle cycles with nothing on its ports, and woken this
/// many before its next timer. That covers the registers between its blocks and `idle`.
const QUIET_CYCLES: u32 = 16;

pub(crate) struct Node {
    index: usize,
    pub host: Host,
    ports: Ports,
    quiet_cycles: u32,
    /// The cycle after the last one that was clocked.
    clocked_until: Picoseconds,
    /// When the card must run again for the sake of a timer.
    pub alarm: Picoseconds,
}

impl Node {
    /// Resets the card, and starts to set up its interrupts.
    pub fn new(
        index: usize,
        now: Picoseconds,
        host: HostModel,
        model: &mut Model,
        seeds: &mut fastrand::Rng,
    ) -> Self {
        let mut host = Host::new(host, seeds);
        let mut ports = Ports::default();
        host.drive(now, &mut ports);
        ports.reset = true;
        for _ in 0..RESET_CYCLES {
            model.settle(index, &mut ports);
            model.clock(index);
        }
        ports.reset = false;
        host.program_interrupts(now);
        Self {
            index,
            host,
            ports,
            quiet_cycles: 0,
            clocked_until: now,
            alarm: NEVER,
        }
    }

    /// Has the card clocked, as one of its inputs has changed.
    pub fn wake(&mut self) {
        self.quiet_cycles = 0;
    }

    /// When the card or its host next has work, timers aside.
    pub fn next_work(&self, network: &Network) -> Picoseconds {
        match self.quiet_cycles < QUIET_CYCLES {
            true => 0,
            false => self.host.next_event().min(network.next_event(self.index)),
        }
    }

    /// Whether the card needs the cycle that starts at `now`.
    pub fn needs_clock(&self, now: Picoseconds, network: &Network) -> bool {
        self.quiet_cycles < QUIET_CYCLES
            || self.host.has_beat()
            || self.alarm.min(network.next_event(self.index)) <= now
    }

    /// Runs the cycle that starts at `now`, up to its clock edge.
    pub fn settle(
        &mut self,
        now: Picoseconds,
        model: &mut Model,
        network: &mut Network,
        record: &mut impl FnMut(Event),
    ) -> Result<(), Violation> {
        let skipped = self.catch_up(now, model);
        let ports = &mut self.ports;
        ports.skipped = skipped;
        self.host.drive(now, ports);
        network.drive(self.index, now, ports, record);
        model.settle(self.index, ports);

        let streams = [
            &ports.cq, &ports.cc, &ports.rq, &ports.rc, &ports.tx, &ports.rx,
        ];
        let quiet = ports.idle && skipped == 0 && streams.iter().all(|stream| !stream.valid);
        self.quiet_cycles = if quiet {
            QUIET_CYCLES.min(self.quiet_cycles + 1)
        } else {
            0
        };
        self.alarm = match ports.sleep {
            u32::MAX => NEVER,
            cycles => now + u64::from(cycles.saturating_sub(QUIET_CYCLES)) * CYCLE,
        };
        self.host.sample(now, ports, record)?;
        network.sample(self.index, now, ports, record)
    }

    /// Returns the cycles left out before `now`. Any that `skipped` is too narrow for are passed
    /// to the card first, in idle cycles of their own.
    fn catch_up(&mut self, now: Picoseconds, model: &mut Model) -> u32 {
        let mut cycles = (now - self.clocked_until) / CYCLE;
        self.clocked_until = now + CYCLE;
        while cycles > u32::MAX.into() {
            self.ports.skipped = u32::MAX;
            model.settle(self.index, &mut self.ports);
            model.clock(self.index);
            cycles -= 1 << u32::BITS;
        }
        cycles as u32
    }
}

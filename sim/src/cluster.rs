//! The cards, their hosts and the network, under one clock.

use crate::config::{Config, DEFAULT_SEED};
use crate::debug::{Event, Recorder};
use crate::error::{Error, Failure, Violation};
use crate::ethernet::{Faults, Frame, Network, NetworkCounters};
use crate::model::Model;
use crate::node::Node;
use crate::pcie::Mapping;
use crate::time::{CYCLE, NANOSECOND, NEVER, Picoseconds, cycle_from};
use std::io;
use viaduct_abi::Iova;

/// A simulated cluster, without the software that runs on it.
///
/// Time stands still except in the `run_` methods and in [`read_register`](Self::read_register).
/// Once one of those has failed, all of them fail with the same error. A method that takes a
/// `node` panics if there is no such node.
pub struct Cluster {
    config: Config,
    model: Model,
    nodes: Vec<Node>,
    network: Network,
    recorder: Recorder,
    /// The start of the next cycle.
    now: Picoseconds,
    card_cycles: u64,
    /// The cards that are clocked in this cycle.
    clocked: Vec<usize>,
    failure: Option<Error>,
}

impl Cluster {
    /// Resets the cards, and opens the files that `config` or the environment asks for.
    pub fn new(config: Config) -> Result<Self, Error> {
        let config = config.resolved()?;
        let recorder = Recorder::open(&config)?;
        let mut seeds = fastrand::Rng::with_seed(config.seed.unwrap_or(DEFAULT_SEED));
        let mut model = Model::new(config.nodes, &mut seeds, recorder.waves_path());
        let nodes = (0..config.nodes)
            .map(|index| Node::new(index, 0, config.host, &mut model, &mut seeds))
            .collect();
        Ok(Self {
            network: Network::new(&config, &mut seeds),
            config,
            model,
            nodes,
            recorder,
            now: 0,
            card_cycles: 0,
            clocked: Vec::new(),
            failure: None,
        })
    }

    /// The settings in force, with those from the environment filled in.
    pub fn config(&self) -> &Config {
        &self.config
    }

    pub fn seed(&self) -> u64 {
        self.config.seed.unwrap_or(DEFAULT_SEED)
    }

    /// Simulated nanoseconds since reset.
    pub fn now_ns(&self) -> u64 {
        self.now / NANOSECOND
    }

    /// The cycles that have been simulated, summed over the cards. Those left out do not count.
    pub fn card_cycles(&self) -> u64 {
        self.card_cycles
    }

    /// Whether every card is idle and every link empty. A card's timer may still be running.
    pub fn is_idle(&self) -> bool {
        let idle = |node: &Node| node.next_work(&self.network) == NEVER;
        self.nodes.iter().all(idle)
    }

    /// When something next happens of its own accord, if ever.
    pub fn next_event_ns(&self) -> Option<u64> {
        let next = self.next_event();
        (next != NEVER).then_some(next / NANOSECOND)
    }

    /// Posts a write of 8 bytes at `offset` in a card's BAR.
    pub fn write_register(&mut self, node: usize, offset: u32, value: u64) {
        let event = Event::RegisterWrite { offset, value };
        self.recorder.record(node, self.now, event);
        let host = &mut self.nodes[node].host;
        host.write_register(self.now, offset, value, 8);
    }

    /// Posts a write of 4 bytes.
    pub fn write_register_dword(&mut self, node: usize, offset: u32, value: u32) {
        let value = value.into();
        let event = Event::RegisterWrite { offset, value };
        self.recorder.record(node, self.now, event);
        let host = &mut self.nodes[node].host;
        host.write_register(self.now, offset, value, 4);
    }

    /// Reads 8 bytes at `offset` in a card's BAR, and runs until the CPU has them.
    pub fn read_register(&mut self, node: usize, offset: u32) -> Result<u64, Error> {
        self.nodes[node].host.start_register_read(self.now, offset);
        let mut answer = None;
        self.run(NEVER, |nodes| {
            answer = nodes[node].host.take_register_answer();
            answer.is_some()
        })?;
        let (value, time) = answer.expect("a read that is not answered breaks a rule");
        self.run(time, |_| false)?;
        let event = Event::RegisterRead { offset, value };
        self.recorder.record(node, self.now, event);
        Ok(value)
    }

    /// Reads one of [`counter`](viaduct_abi::counters::counter), as a register.
    pub fn counter(&mut self, node: usize, counter: usize) -> Result<u64, Error> {
        self.read_register(node, viaduct_abi::counters::offset(counter))
    }

    /// Lets a card reach some memory. Fails if the range is empty, wraps or overlaps another.
    pub fn map(&mut self, node: usize, mapping: Mapping) -> io::Result<()> {
        self.nodes[node].host.iommu.map(mapping)
    }

    /// Removes the mapping that starts at `iova`, if there is one.
    pub fn unmap(&mut self, node: usize, iova: Iova) -> Option<Mapping> {
        self.nodes[node].host.iommu.unmap(iova)
    }

    /// Resets a card and its PCIe host, whatever they are doing. All their mappings are gone.
    ///
    /// The link stays up: a frame that was leaving ends with a bad FCS, and the card gets the rest
    /// of one that was arriving.
    pub fn reset(&mut self, node: usize) {
        let seeds = &mut fastrand::Rng::with_seed(self.seed() ^ self.now);
        self.nodes[node] = Node::new(node, self.now, self.config.host, &mut self.model, seeds);
        self.network.abort(node);
    }

    /// Allows or forbids a card's DMA. It starts allowed.
    pub fn set_bus_master(&mut self, node: usize, enabled: bool) {
        self.nodes[node].host.bus_master = enabled;
        self.nodes[node].wake();
    }

    /// Sets the two bits of a card's MSI-X capability. It starts enabled and not masked.
    pub fn set_msix(&mut self, node: usize, enabled: bool, masked: bool) {
        self.nodes[node].host.msix = (enabled, masked);
        self.nodes[node].wake();
    }

    /// Resets a card's function and programs its MSI-X table anew. Its mappings and its
    /// configuration are kept.
    pub fn function_reset(&mut self, node: usize) -> Result<(), Error> {
        let old = &mut self.nodes[node].host;
        let kept = (std::mem::take(&mut old.iommu), old.bus_master, old.msix);
        self.reset(node);
        let new = &mut self.nodes[node].host;
        (new.iommu, new.bus_master, new.msix) = kept;
        self.run(self.now, |_| false)
    }

    /// The generation and the lanes of each card's PCIe link.
    pub fn pcie_link(&self) -> (u8, u8) {
        (3, 16)
    }

    /// A bit for each MSI-X vector that has reached the host since the last call.
    pub fn take_interrupts(&mut self, node: usize) -> u64 {
        std::mem::take(&mut self.nodes[node].host.interrupts)
    }

    /// Counts the DMA writes and interrupts that have reached a host.
    pub fn arrivals(&self, node: usize) -> u64 {
        self.nodes[node].host.arrivals
    }

    /// From now on, `interceptor` gets each frame that a card sends, with that card's node, and
    /// returns the frames that travel on in its place.
    pub fn intercept(
        &mut self,
        interceptor: impl FnMut(usize, Frame) -> Vec<Frame> + Send + 'static,
    ) {
        self.network.interceptor = Some(Box::new(interceptor));
    }

    /// Changes the chances of link faults, for the frames that start from now on.
    pub fn set_faults(&mut self, faults: Faults) {
        self.config.faults = faults;
        self.network.set_faults(faults);
    }

    /// What the links and the switch have done so far.
    pub fn network_counters(&self) -> NetworkCounters {
        self.network.counters
    }

    /// Sends a frame to a card, behind those that are on their way to it.
    pub fn inject(&mut self, node: usize, frame: &Frame) {
        self.network.inject(node, self.now, frame);
    }

    /// Runs until `time_ns`, rounded up to a whole cycle.
    pub fn run_until(&mut self, time_ns: u64) -> Result<(), Error> {
        self.run(time_ns.saturating_mul(NANOSECOND), |_| false)
    }

    /// Runs until `time_ns`, or until a DMA write or an interrupt reaches any host.
    pub fn run_until_arrival(&mut self, time_ns: u64) -> Result<(), Error> {
        let arrivals = |nodes: &[Node]| nodes.iter().map(|node| node.host.arrivals).sum::<u64>();
        let before = arrivals(&self.nodes);
        self.run(time_ns.saturating_mul(NANOSECOND), |nodes| {
            arrivals(nodes) != before
        })
    }

    /// Completes the capture, the log and the waves. Dropping does so too, but reports no error.
    pub fn finish(&mut self) -> Result<(), Error> {
        self.model.close_waves();
        self.recorder.close()
    }

    /// The error for something that has gone wrong just now.
    pub fn error(&self, failure: Failure) -> Error {
        Error::Failed {
            failure,
            time_ns: self.now_ns(),
            seed: self.seed(),
        }
    }

    fn next_event(&self) -> Picoseconds {
        let next = |node: &Node| node.next_work(&self.network).min(node.alarm);
        let next = self.nodes.iter().map(next).min().unwrap_or(NEVER);
        cycle_from(next).max(self.now)
    }

    /// Runs until `end`, or until `stop` says so after a cycle.
    fn run(
        &mut self,
        end: Picoseconds,
        mut stop: impl FnMut(&mut [Node]) -> bool,
    ) -> Result<(), Error> {
        let end = cycle_from(end);
        while self.now < end && self.failure.is_none() {
            if !self.config.clock_always {
                self.now = self.next_event().min(end);
            }
            if self.now == end {
                break;
            }
            match self.cycle() {
                Err((node, violation)) => {
                    self.failure = Some(self.error(Failure::Rule { node, violation }));
                }
                Ok(()) if stop(&mut self.nodes) => break,
                Ok(()) => {}
            }
        }
        for (index, node) in self.nodes.iter_mut().enumerate() {
            node.host.iommu.flush();
            for (address, bytes) in node.host.iommu.lost.drain(..) {
                let event = Event::WriteLost { address, bytes };
                self.recorder.record(index, self.now, event);
            }
        }
        self.failure.clone().map_or(Ok(()), Err)
    }

    fn cycle(&mut self) -> Result<(), (usize, Violation)> {
        let (now, model, network) = (self.now, &mut self.model, &mut self.network);
        let traced = self.recorder.traces(now);
        self.clocked.clear();
        let settled = (0..).zip(&mut self.nodes).try_for_each(|(index, node)| {
            let record = &mut |event: Event| self.recorder.record(index, now, event);
            let blame = |violation| (index, violation);
            node.host.advance(now, record).map_err(blame)?;
            if self.config.clock_always || node.needs_clock(now, network) {
                self.clocked.push(index);
                node.settle(now, model, network, record).map_err(blame)?;
            }
            Ok(())
        });
        // The cycle that breaks a rule is the one that the waves must not lack.
        if traced {
            model.dump_waves(now / NANOSECOND);
        }
        settled?;
        for &card in &self.clocked {
            model.clock(card);
        }
        if traced {
            model.dump_waves((now + CYCLE / 2) / NANOSECOND);
        }
        self.card_cycles += self.clocked.len() as u64;
        self.now += CYCLE;
        Ok(())
    }
}

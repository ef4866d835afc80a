//! The cards, their hosts and the network, under one time.

mod hosts;
mod links;
mod meter;
mod watch;

use crate::config::{Config, DEFAULT_SEED};
use crate::debug::{Event, Recorder};
use crate::error::{Error, Failure, Violation};
use crate::ethernet::Network;
use crate::model::{Model, clocks};
use crate::node::{Edge, Node};
use crate::probes::{Domain, Probes};
use crate::time::{CYCLE, NANOSECOND, NEVER, Picoseconds, cycle_from};

/// A simulated cluster, without the software that runs on it.
///
/// Time stands still except in the `run_` methods, in [`read_register`](Self::read_register)
/// and in [`function_reset`](Self::function_reset).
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
    /// For each node.
    register_writes: Vec<u64>,
    /// Those of this cycle.
    edges: Vec<Edge>,
    /// Only while the cards are being watched.
    probes: Option<Probes>,
    failure: Option<Error>,
    /// It runs while a task or an agent does.
    pub(crate) meter: meter::Meter,
}

impl Cluster {
    /// Powers the cards up, and opens the files that `config` or the environment asks for.
    pub fn new(config: Config) -> Result<Self, Error> {
        let config = config.resolved()?;
        let recorder = Recorder::open(&config)?;
        let mut seeds = fastrand::Rng::with_seed(config.seed.unwrap_or(DEFAULT_SEED));
        let mut model = Model::new(
            &config.board,
            config.nodes,
            &mut seeds,
            recorder.waves_path(),
        );
        let nodes = (0..config.nodes)
            .map(|index| Node::new(index, &config, &mut model, &mut seeds))
            .collect();
        Ok(Self {
            network: Network::new(&config, &mut seeds),
            register_writes: vec![0; config.nodes],
            config,
            model,
            nodes,
            recorder,
            now: 0,
            card_cycles: 0,
            edges: Vec::new(),
            probes: None,
            failure: None,
            meter: meter::Meter::default(),
        })
    }

    /// The settings in force, with those from the environment filled in.
    pub fn config(&self) -> &Config {
        &self.config
    }

    pub fn seed(&self) -> u64 {
        self.config.seed.unwrap_or(DEFAULT_SEED)
    }

    /// Simulated nanoseconds since the cards got power.
    pub fn now_ns(&self) -> u64 {
        self.now / NANOSECOND
    }

    /// The core cycles that have been simulated, summed over the cards. Those left out do not count.
    pub fn card_cycles(&self) -> u64 {
        self.card_cycles
    }

    /// The writes that a node's CPU has made to its card. Each is one TLP.
    pub fn register_writes(&self, node: usize) -> u64 {
        self.register_writes[node]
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
        self.register_writes[node] += 1;
        if let Some(probes) = &mut self.probes {
            probes.register_write(node, self.now);
        }
    }

    /// Posts a write of 4 bytes.
    pub fn write_register_dword(&mut self, node: usize, offset: u32, value: u32) {
        let value = value.into();
        let event = Event::RegisterWrite { offset, value };
        self.recorder.record(node, self.now, event);
        let host = &mut self.nodes[node].host;
        host.write_register(self.now, offset, value, 4);
        self.register_writes[node] += 1;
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
        // Software that reads a register waits here, in simulated time.
        let was_metering = self.meter.stop();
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
        if was_metering {
            self.meter.start();
        }
        self.failure.clone().map_or(Ok(()), Err)
    }

    fn cycle(&mut self) -> Result<(), (usize, Violation)> {
        let traced = self.recorder.traces(self.now);
        let mut reached = self.now;
        let outcome = self.settle(traced);
        let outcome = outcome.and_then(|()| self.pass_edges(traced, &mut reached));
        // The instant that breaks a rule is the one that the waves must not lack.
        if traced {
            self.model.dump_waves(reached);
        }
        outcome.map(|()| self.now += CYCLE)
    }

    /// Starts the cycle on each card that needs it, and gathers the edges of their clocks.
    fn settle(&mut self, traced: bool) -> Result<(), (usize, Violation)> {
        let now = self.now;
        self.edges.clear();
        for (index, node) in self.nodes.iter_mut().enumerate() {
            let record = &mut |event: Event| self.recorder.record(index, now, event);
            let blame = |violation| (index, violation);
            node.host.advance(now, record).map_err(blame)?;
            if self.config.clock_always || node.needs_clock(now, &self.network) {
                self.card_cycles += 1;
                node.edges(now, traced, &mut self.edges);
                (node.settle(now, traced, &mut self.model, record)).map_err(blame)?;
                if let Some(probes) = &mut self.probes {
                    probes.sample(&self.model, index, Domain::Core, now);
                }
            }
        }
        Ok(())
    }

    /// Passes those edges in the order of time. `reached` is the instant that the waves lack.
    fn pass_edges(
        &mut self,
        traced: bool,
        reached: &mut Picoseconds,
    ) -> Result<(), (usize, Violation)> {
        self.edges.sort_unstable();
        for &edge in &self.edges {
            if traced && edge.time > *reached {
                self.model.dump_waves(std::mem::replace(reached, edge.time));
            }
            if let Some(probes) = &mut self.probes {
                for (clock, domain) in [
                    (clocks::TX, Domain::Transmit),
                    (clocks::RX, Domain::Receive),
                ] {
                    if edge.raises(clock) {
                        probes.sample(&self.model, edge.node, domain, edge.time);
                    }
                }
            }
            let record = &mut |event: Event| self.recorder.record(edge.node, edge.time, event);
            let node = &mut self.nodes[edge.node];
            let passed = node.pass(edge, traced, &mut self.model, &mut self.network, record);
            passed.map_err(|violation| (edge.node, violation))?;
        }
        Ok(())
    }
}

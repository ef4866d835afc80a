//! The cards, their hosts and the network, under one time.

mod accesses;
mod card;
mod hosts;
mod links;
mod meter;
mod outside;
mod seats;
mod setup;
mod watch;

pub(crate) use seats::Health;

use crate::config::{Config, DEFAULT_SEED};
use crate::debug::{Event, Recorder};
use crate::error::{Error, Failure, Violation};
use crate::ethernet::Network;
use crate::model::{Model, clocks};
use crate::probes::{Domain, Probes};
use crate::time::{CYCLE, NANOSECOND, NEVER, Picoseconds, cycle_from};
use card::{Card, Edge};
use seats::Seat;

/// A simulated cluster, without the software that runs on it.
///
/// A node is a host with one function of a card. Time stands still except in the `run_` methods, in
/// [`read_register`](Self::read_register), [`function_reset`](Self::function_reset) and
/// [`set_pcie_link`](Self::set_pcie_link).
/// Once one of those has failed, all of them fail with the same error. A method that takes a
/// `node` panics if there is no such node.
pub struct Cluster {
    config: Config,
    model: Model,
    cards: Vec<Card>,
    /// By node.
    seats: Vec<Seat>,
    network: Network,
    recorder: Recorder,
    /// The start of the next cycle.
    now: Picoseconds,
    card_cycles: u64,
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
        let layout = config.cards();
        let owners = Vec::from_iter(layout.iter().map(|nodes| nodes[0]));
        let mut model = Model::new(&config.board, &owners, &mut seeds, recorder.waves_path());
        let card = |(index, nodes)| Card::new(index, nodes, &config, &mut model, &mut seeds);
        let cards = Vec::from_iter(layout.into_iter().enumerate().map(card));
        Ok(Self {
            network: Network::new(&config, &mut seeds),
            seats: Seat::all(&cards),
            config,
            model,
            cards,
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

    /// Whether every card is idle and every link empty. A card's timer may still be running.
    pub fn is_idle(&self) -> bool {
        let idle = |card: &Card| card.next_work(&self.network) == NEVER;
        self.cards.iter().all(idle)
    }

    /// When something next happens of its own accord, if ever.
    pub fn next_event_ns(&self) -> Option<u64> {
        let next = self.next_event();
        (next != NEVER).then_some(next / NANOSECOND)
    }

    /// Runs until `time_ns`, rounded up to a whole cycle.
    pub fn run_until(&mut self, time_ns: u64) -> Result<(), Error> {
        self.run(time_ns.saturating_mul(NANOSECOND), |_| false)
    }

    /// Runs until `time_ns`, or until a DMA write or an interrupt reaches any host.
    pub fn run_until_arrival(&mut self, time_ns: u64) -> Result<(), Error> {
        let arrivals = |cards: &[Card]| {
            let hosts = cards.iter().flat_map(|card| &card.bus.hosts);
            hosts.map(|host| host.arrivals).sum::<u64>()
        };
        let before = arrivals(&self.cards);
        self.run(time_ns.saturating_mul(NANOSECOND), |cards| {
            arrivals(cards) != before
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
        let next = |card: &Card| card.next_work(&self.network).min(card.alarm);
        let next = self.cards.iter().map(next).min().unwrap_or(NEVER);
        cycle_from(next).max(self.now)
    }

    /// Does the simulator's own work, which is not the software's CPU time.
    fn unmetered<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let was_metering = self.meter.stop();
        let result = work(self);
        if was_metering {
            self.meter.start();
        }
        result
    }

    /// Runs until `end`, or until `stop` says so after a cycle.
    fn run(
        &mut self,
        end: Picoseconds,
        stop: impl FnMut(&mut [Card]) -> bool,
    ) -> Result<(), Error> {
        self.unmetered(|cluster| cluster.run_cycles(end, stop))
    }

    fn run_cycles(
        &mut self,
        end: Picoseconds,
        mut stop: impl FnMut(&mut [Card]) -> bool,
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
                Err((card, violation)) => {
                    let node = self.cards[card].nodes[0];
                    self.failure = Some(self.error(Failure::Rule { node, violation }));
                }
                Ok(()) if stop(&mut self.cards) => break,
                Ok(()) => {}
            }
        }
        for card in &mut self.cards {
            for (host, node) in card.bus.hosts.iter_mut().zip(&card.nodes) {
                host.iommu.flush();
                for (address, bytes) in host.iommu.lost.drain(..) {
                    let event = Event::WriteLost { address, bytes };
                    self.recorder.record(*node, self.now, event);
                }
            }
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
        for (index, card) in self.cards.iter_mut().enumerate() {
            let blame = |violation| (index, violation);
            card.advance(now, &mut self.recorder).map_err(blame)?;
            if self.config.clock_always || card.needs_clock(now, &self.network) {
                self.card_cycles += 1;
                card.edges(now, traced, &mut self.edges);
                (card.settle(now, traced, &mut self.model, &mut self.recorder)).map_err(blame)?;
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
                        probes.sample(&self.model, edge.card, domain, edge.time);
                    }
                }
            }
            let (card, recorder) = (&mut self.cards[edge.card], &mut self.recorder);
            let passed = card.pass(edge, traced, &mut self.model, &mut self.network, recorder);
            passed.map_err(|violation| (edge.card, violation))?;
        }
        Ok(())
    }
}

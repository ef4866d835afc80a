//! One seed: its cluster, its faults and its programs.

use fastrand::Rng;
use viaduct_abi::counters::counter;
use viaduct_boards::AS02MC04;
use viaduct_sim::{Channel, Config, Context, Faults, HostModel, Stepped};

use crate::couple::{Couple, UPSETS, Upset};
use crate::leaks;
use crate::spoiler::Spoiler;
use crate::tally::{Hazard, Tally};

/// All that a seed fixes before the run.
pub struct Plan {
    pub config: Config,
    /// That of the [`Spoiler`], or 0 if no read is to be spoilt.
    pub zeal: usize,
    pub upsets: Vec<Upset>,
    /// The programs that run at once, and the rounds of each.
    pub couples: usize,
    pub rounds: usize,
    /// The most operations in a round.
    pub budget: usize,
}

impl Plan {
    /// Any five seeds in a row have both boards and hosts, and each kind of fault with and without.
    pub fn of(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let mut chance = || [0.002, 0.005, 0.02][random.usize(..3)];
        let faults = Faults {
            loss: chance(),
            corrupt: chance(),
            duplicate: chance(),
            reorder: chance(),
        };
        let mut config = Config {
            seed: Some(seed),
            nodes: random.usize(3..=4),
            host: [HostModel::REFERENCE, HostModel::HOSTILE][seed as usize % 2],
            faults: [Faults::NONE, faults, faults][seed as usize % 3],
            mtu: [256, 1024, 4096, 4096][random.usize(..4)],
            time_limit_ns: 10_000_000_000,
            cycle_limit: 10_000_000,
            ..Config::default()
        };
        if random.u8(..4) == 0 {
            config.host.max_read_request = 128 << random.u8(..6);
            config.host.extended_tags = random.bool();
        }
        // At 10 Gb/s, each byte takes ten times as many cycles.
        let is_slow = seed % 5 == 4;
        if is_slow {
            config.board = AS02MC04;
        }
        let mut upsets = UPSETS.to_vec();
        upsets.rotate_left(random.usize(..UPSETS.len()));
        // A storm has little work between its upsets, and many spoilt reads.
        let (zeal, couples, rounds, budget) = match seed % 11 {
            10 => (5, 4, 6, 120),
            _ => (
                seed as usize / 2 % 2,
                3,
                3,
                if is_slow { 300 } else { 1500 },
            ),
        };
        Self {
            config,
            zeal,
            upsets,
            couples,
            rounds,
            budget,
        }
    }

    /// `meddle` may add tasks of its own. A failure ends with the command that replays the seed.
    pub fn run(&self, meddle: impl FnOnce(&mut Stepped)) -> Result<Tally, String> {
        let seed = self.config.seed.expect("a plan has a seed");
        self.try_run(!seed, meddle).map_err(|error| {
            format!(
                "{error}\nVIADUCT_SEED={seed} cargo test -p viaduct-hw-tests --test soak -- \
                 --ignored --exact one_seed"
            )
        })
    }

    fn try_run(
        &self,
        seed: u64,
        meddle: impl FnOnce(&mut Stepped),
    ) -> Result<Tally, viaduct_sim::Error> {
        let (mut random, nodes) = (Rng::with_seed(seed), 0..self.config.nodes);
        let (spoiler, tallies) = (&Spoiler::default(), &Channel::new());
        let mut run = Stepped::new(self.config.clone())?;
        let first = run.with_cluster(|cluster| {
            for node in nodes.clone().filter(|_| self.zeal > 0) {
                spoiler.attach(cluster, node, self.zeal, random.fork());
            }
            Vec::from_iter(nodes.clone().map(|node| leaks::pinned(cluster, node)))
        });
        for couple in 0..self.couples {
            let random = random.fork();
            run.spawn(0, move |context| {
                tallies.send(context, self.play(context, couple, spoiler, random));
            });
        }
        let total = run.spawn(0, move |context| {
            let mut tally = Tally::default();
            (0..self.couples).for_each(|_| tally.add(tallies.receive(context)));
            for node in nodes {
                context.with_cluster(|cluster| cluster.spoil_reads(node, |_| None));
            }
            leaks::check(context, &first);
            tally.add(spoiler.take_tally());
            self.count_hazards(context, &mut tally);
            tally
        });
        meddle(&mut run);
        let report = run.run()?;
        let mut tally = total.result();
        tally.count_seed(report.card_cycles);
        Ok(tally)
    }

    /// When a process has ended, so does its partner, and a new couple takes their place.
    fn play(&self, context: &Context, index: usize, spoiler: &Spoiler, mut random: Rng) -> Tally {
        let mut tally = Tally::default();
        let upsets = self.upsets.iter().cycle().skip(index * self.rounds);
        let mut upsets = upsets.take(self.rounds).peekable();
        while upsets.peek().is_some() {
            let mut couple = Couple::new(context, spoiler, &mut tally, random.fork());
            while couple.is_whole()
                && let Some(upset) = upsets.next()
            {
                couple.play_round(random.usize(self.budget / 2..=self.budget), *upset);
            }
            couple.part();
        }
        tally
    }

    fn count_hazards(&self, context: &Context, tally: &mut Tally) {
        let config = &self.config;
        let links = context.with_cluster(|cluster| cluster.network_counters());
        let total = |counter| {
            (0..config.nodes)
                .map(|it| context.counter(it, counter))
                .sum()
        };
        for (hazard, times) in [
            (Hazard::HostileHost, (config.host.stall_percent > 0).into()),
            (Hazard::SlowBoard, (config.board == AS02MC04).into()),
            (Hazard::Loss, links.lost),
            (Hazard::Corruption, links.corrupted),
            (Hazard::Duplication, links.duplicated),
            (Hazard::Reordering, links.reordered),
            (Hazard::Resend, total(counter::RESENDS)),
            (Hazard::NotReady, total(counter::RNR_NAKS)),
        ] {
            tally.meet(hazard, times);
        }
    }
}

//! The options that say what kind of messages a benchmark moves, and how they are watched.

use anyhow::{Result, ensure};
use serde::Serialize;

use super::harness::Benchmark;

const PAGE_BYTES: usize = 4096;

#[derive(clap::Args)]
#[group(id = "traffic")]
pub struct Options {
    /// The operation of latency, bandwidth, rate or loss [default: send for latency and rate, else write]
    #[arg(long, value_name = "OP", ignore_case = true)]
    op: Option<Op>,
    /// Run the stream of bandwidth, rate or loss in both directions at once, and give the sum
    #[arg(long)]
    both_ways: bool,
    /// Measure latency while a second VI streams RDMA Writes in both directions
    #[arg(long)]
    under_load: bool,
    /// Ring only the doorbell, so that the card reads each work queue entry from host memory
    #[arg(long)]
    no_push: bool,
    /// Start the data this far into a page at its source, and at its destination, such as 1,3
    #[arg(long, value_name = "FROM[,TO]", value_parser = parse_offsets)]
    #[arg(allow_hyphen_values = true)]
    offset: Option<Offsets>,
    /// Also give the cycles that a message of latency spends in each stage of the simulated cards
    #[arg(long)]
    breakdown: bool,
    /// Also give the share of each card's busy cycles that each cause of stalls has
    #[arg(long)]
    stalls: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Op {
    /// Sends, each into a posted receive
    Send,
    /// RDMA Writes
    Write,
    /// RDMA Reads
    Read,
}

/// How far into its page the first message starts, at each end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Offsets {
    pub source: usize,
    pub destination: usize,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Traffic {
    pub op: Op,
    pub both_ways: bool,
    pub under_load: bool,
    pub push: bool,
    pub offsets: Offsets,
    /// The size of the client's messages, where only the server's have that of the load.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request_size: Option<usize>,
    #[serde(skip)]
    pub breakdown: bool,
    #[serde(skip)]
    pub stalls: bool,
}

/// An option that only some benchmarks take.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Choice {
    Op,
    BothWays,
    UnderLoad,
    Breakdown,
}

impl Options {
    /// The first of these options that was given.
    pub fn any_given(&self) -> Option<&'static str> {
        let options = [
            (self.op.is_some(), "--op"),
            (self.both_ways, "--both-ways"),
            (self.under_load, "--under-load"),
            (self.no_push, "--no-push"),
            (self.offset.is_some(), "--offset"),
            (self.breakdown, "--breakdown"),
            (self.stalls, "--stalls"),
        ];
        (options.into_iter()).find_map(|(is_given, option)| is_given.then_some(option))
    }

    /// The benchmark's own traffic, as these options change it.
    pub fn for_benchmark(&self, benchmark: &Benchmark) -> Result<Traffic> {
        for (choice, is_given, option) in [
            (Choice::Op, self.op.is_some(), "--op"),
            (Choice::BothWays, self.both_ways, "--both-ways"),
            (Choice::UnderLoad, self.under_load, "--under-load"),
            (Choice::Breakdown, self.breakdown, "--breakdown"),
        ] {
            ensure!(
                !is_given || benchmark.choices.contains(&choice),
                "`{}` does not take {option}; leave it out",
                benchmark.name
            );
        }
        ensure!(
            !(self.breakdown && self.under_load),
            "--breakdown follows a message that has the cards to itself; \
             use --stalls with --under-load"
        );
        let own = benchmark.traffic;
        Ok(Traffic {
            op: self.op.unwrap_or(own.op),
            both_ways: self.both_ways || own.both_ways,
            under_load: self.under_load,
            push: !self.no_push,
            offsets: self.offset.unwrap_or(own.offsets),
            breakdown: self.breakdown,
            stalls: self.stalls,
            ..own
        })
    }
}

impl Traffic {
    pub const fn of(op: Op) -> Self {
        Self {
            op,
            both_ways: false,
            under_load: false,
            push: true,
            offsets: Offsets {
                source: 0,
                destination: 0,
            },
            request_size: None,
            breakdown: false,
            stalls: false,
        }
    }

    pub fn messages(&self) -> &'static str {
        match self.op {
            Op::Send => "Sends",
            Op::Write => "RDMA Writes",
            Op::Read => "RDMA Reads",
        }
    }

    /// What a benchmark's method leaves unsaid, with a comma before each part.
    pub fn remarks(&self) -> String {
        let mut text = String::new();
        if self.under_load {
            text += ", under load";
        }
        if !self.push {
            text += ", push off";
        }
        match (self.offsets.source, self.offsets.destination) {
            (0, 0) => text,
            (from, to) => text + &format!(", from offset {from} to offset {to}"),
        }
    }
}

fn parse_offsets(text: &str) -> Result<Offsets, &'static str> {
    let (source, destination) = text.split_once(',').unwrap_or((text, text));
    let offset = |text: &str| {
        let offset = text.trim().parse().ok().filter(|it| *it < PAGE_BYTES);
        offset.ok_or("give a number from 0 to 4095, or one for each end, such as 1,3")
    };
    Ok(Offsets {
        source: offset(source)?,
        destination: offset(destination)?,
    })
}

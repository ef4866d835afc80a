//! `latency --breakdown`: the time that a message spends in each stage, as seen inside simulated cards.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use viaduct_abi::registers::identity::CYCLE_NS;
use viaduct_sim::{Config, Context, Exchange, Faults, Span};

use crate::bench::load::nanoseconds;
use crate::bench::output::align;
use crate::bench::traffic::Op;

/// Each stage's time, summed over messages that all took one route.
#[derive(Clone, Default)]
pub struct Breakdown {
    spans: Vec<Span>,
    messages: usize,
}

/// A frame that comes twice, late or never would be taken for another message's.
pub fn check(config: &Config) -> Result<()> {
    ensure!(
        config.faults == Faults::NONE,
        "--breakdown follows each message over a sound link; \
         leave out --loss, --corrupt, --duplicate and --reorder"
    );
    Ok(())
}

/// Call this just before the client posts.
pub fn watch(context: &Context) {
    context.with_cluster(|cluster| cluster.watch());
}

impl Breakdown {
    /// Adds the messages of the round trip that has been watched, and has ended just now.
    pub fn add(&mut self, context: &Context, op: Op, round_trip: Duration) -> Result<()> {
        let exchange = match op {
            Op::Send | Op::Write => Exchange::PingPong,
            Op::Read => Exchange::Read,
        };
        let messages = context.with_cluster(|cluster| cluster.breakdown(exchange, 0, 1))?;
        let traced: u64 = messages.iter().flatten().map(|span| span.picoseconds).sum();
        ensure!(
            traced == 1000 * nanoseconds(round_trip),
            "the stages cover {} ns of a round trip of {round_trip:?}; \
             make sim/src/probes/stages.rs follow the RTL",
            traced / 1000
        );
        for spans in messages {
            self.messages += 1;
            if self.spans.is_empty() {
                self.spans = spans;
                continue;
            }
            for (total, span) in self.spans.iter_mut().zip(spans) {
                total.picoseconds += span.picoseconds;
            }
        }
        Ok(())
    }

    /// Each stage, the end at which it finishes, and its mean time in nanoseconds.
    fn means(&self) -> impl Iterator<Item = (&'static str, &'static str, f64)> {
        self.spans.iter().map(|span| {
            let end = if span.remote { "remote" } else { "local" };
            let ns = span.picoseconds as f64 / (1000 * self.messages) as f64;
            (span.stage, end, ns)
        })
    }

    pub fn json(&self) -> Value {
        let object = |(stage, end, ns): (_, _, f64)| json!({ "stage": stage, "end": end, "cycles": ns / CYCLE_NS as f64, "ns": ns });
        self.means().map(object).collect()
    }

    pub fn table(&self) -> String {
        let mut lines = vec![
            ["stage", "end", "cycles", "ns", "at_ns"]
                .map(String::from)
                .into(),
        ];
        let mut at = 0.0;
        for (stage, end, ns) in self.means() {
            at += ns;
            let figures = [ns / CYCLE_NS as f64, ns, at].map(|figure| format!("{figure:.1}"));
            lines.push(
                [stage.into(), end.into()]
                    .into_iter()
                    .chain(figures)
                    .collect(),
            );
        }
        format!("\nthe mean time in each stage, in cycles of {CYCLE_NS} ns\n") + &align(&lines)
    }
}

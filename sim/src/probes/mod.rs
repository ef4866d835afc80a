//! Watches signals inside the cards, to say where a message's time went.

mod stages;

pub(crate) use stages::Domain;

use crate::model::{Condition, Model};
use crate::time::{NANOSECOND, Picoseconds};
use stages::Stage;

/// Follows the last of the stages, and ends when the program sees Done.
const LAST_STAGE: &str = "PCIe, to the host";

/// What a program has done, and has just seen the end of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exchange {
    /// A Send or an RDMA Write with immediate data, which the peer answered with another at once.
    PingPong,
    Read,
}

/// The time that a message spent in one stage.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    pub stage: &'static str,
    /// It ends at the peer of the host that posted the message.
    pub remote: bool,
    pub picoseconds: u64,
}

/// An exchange has not passed the probes in the order of their table.
#[derive(Debug, thiserror::Error)]
#[error(
    "no message was seen to enter the stage {0:?} between {1} and {2} ns; \
     make sim/src/probes/stages.rs follow the RTL"
)]
pub struct Untraced(&'static str, u64, u64);

/// When each probe of each card has fired.
pub(crate) struct Probes {
    names: Vec<(&'static str, Domain)>,
    cards: Vec<Card>,
    since: Picoseconds,
}

struct Card {
    /// In the order of `names`, each with the times at which it held.
    probes: Vec<(Condition, Vec<Picoseconds>)>,
    /// When the host wrote to a register.
    writes: Vec<Picoseconds>,
}

impl Probes {
    pub fn new(model: &Model, cards: usize, now: Picoseconds) -> Self {
        let card = |card| Card {
            probes: Vec::from_iter(model.conditions(card).map(|it| (it, Vec::new()))),
            writes: Vec::new(),
        };
        Self {
            names: stages::probes(),
            cards: (0..cards).map(card).collect(),
            since: now,
        }
    }

    /// Looks at the probes of one clock, whose edge comes next.
    pub fn sample(&mut self, model: &Model, card: usize, domain: Domain, time: Picoseconds) {
        for ((condition, times), name) in self.cards[card].probes.iter_mut().zip(&self.names) {
            if name.1 == domain && model.holds(condition) {
                times.push(time);
            }
        }
    }

    pub fn register_write(&mut self, card: usize, time: Picoseconds) {
        self.cards[card].writes.push(time);
    }

    /// The stages of each message of an exchange that `client` has seen the end of at `now`.
    pub fn trace(
        &self,
        exchange: Exchange,
        (client, server): (usize, usize),
        now: Picoseconds,
    ) -> Result<Vec<Vec<Span>>, Untraced> {
        let mut time = now;
        Ok(match exchange {
            Exchange::Read => vec![self.trace_back(stages::READ, [client, server], &mut time)?],
            Exchange::PingPong => {
                let pong = self.trace_back(stages::ONE_WAY, [server, client], &mut time)?;
                let ping = self.trace_back(stages::ONE_WAY, [client, server], &mut time)?;
                vec![ping, pong]
            }
        })
    }

    /// Follows one message from Done, at `time`, back to its post, and leaves `time` there.
    /// `cards` are the one that it was posted to, and its peer.
    ///
    /// Each stage ends at its probe's last firing that is not after the next stage's end. That
    /// picks a long message's last packet, and passes over ACKs, which set out behind their cause.
    fn trace_back(
        &self,
        route: &[&[Stage]],
        cards: [usize; 2],
        time: &mut Picoseconds,
    ) -> Result<Vec<Span>, Untraced> {
        let card = |remote| &self.cards[cards[usize::from(remote)]];
        // Each stage, and the times at which something has entered it.
        let mut entries = Vec::new();
        let (mut remote, mut times) = (false, &card(false).writes);
        for stage in route.concat() {
            remote ^= stage.crosses;
            entries.push((stage.name, remote, times));
            let probe = (stage.probe, stage.domain);
            let index = self.names.iter().position(|name| *name == probe);
            times = &card(remote).probes[index.expect("every stage's probe is listed")].1;
        }
        entries.push((LAST_STAGE, remote, times));

        let mut spans = Vec::new();
        for (stage, remote, times) in entries.into_iter().rev() {
            let start = times.iter().copied().rfind(|start| start <= time);
            let start =
                start.ok_or(Untraced(stage, self.since / NANOSECOND, *time / NANOSECOND))?;
            let picoseconds = std::mem::replace(time, start) - start;
            spans.push(Span {
                stage,
                remote,
                picoseconds,
            });
        }
        spans.reverse();
        Ok(spans)
    }
}

//! How much of a transfer is hidden while both processes compute, and make no call of the library.
//!
//! The sides send each other a message at the same time. They first wait for it at once, which
//! gives its time. Then they compute for that long before they look, and what is left is exposed.

use std::time::Duration;

use anyhow::{Context, Result};
use vipl::{Buffer, Vi, Work};

use super::side::Side;
use super::{Plan, Rules, pair};
use crate::bench::load::{KIB, MIB, nanoseconds};
use crate::bench::output::figures::{Figure, Report, Unit};
use crate::bench::output::plot::Axis;
use crate::bench::{Options, PATIENCE, buffer_of};

const SWEEP: &[usize] = &[64 * KIB, 8, 256, 4 * KIB, MIB];
/// Unless the user says, there are so many messages of each size, or as many as make the bytes.
const MESSAGES: usize = 16;
const BYTES: usize = 256 * KIB;

const RULES: Rules = Rules {
    name: "overlap",
    takes_vis: false,
    most_messages: Some(1000),
    most_bytes: None,
};

struct Exchange<'a> {
    side: &'a Side<'a>,
    vi: &'a Vi,
    size: usize,
    /// Two, between transfers.
    buffers: Vec<Buffer>,
    /// The transfers so far.
    number: usize,
}

pub fn run(options: &Options) -> Result<()> {
    pair::run(options, &RULES, program)
}

fn program(side: &Side, plan: Plan) -> Result<Report> {
    let vi = &side.nic.vi().create()?;
    let [own, sought] = [side.is_server, !side.is_server].map(|server| [server.into()]);
    let connected = vi.connect_peer(&own, side.peer, &sought, Some(PATIENCE));
    connected.context("cannot connect")?;
    let figure = |size: usize| {
        let messages = plan.messages.unwrap_or(BYTES.div_ceil(size).min(MESSAGES));
        let mut exchange = Exchange {
            side,
            vi,
            size,
            buffers: side.nic.buffers(2, size)?,
            number: 0,
        };
        let (transfer, _) = exchange.mean_exposed(messages, Duration::ZERO)?;
        let (exposed, messages) = exchange.mean_exposed(messages, transfer)?;
        let hidden = 100.0 * (1.0 - exposed.div_duration_f64(transfer)).max(0.0);
        let figure = Figure::new("hidden", hidden, Unit("%", 1));
        let figure = figure.with("size", size).with("messages", messages);
        let figure = figure.with("transfer_ns", nanoseconds(transfer));
        anyhow::Ok(figure.with("exposed_ns", nanoseconds(exposed)))
    };
    let figures = plan.sizes(SWEEP).into_iter().map(figure);
    Ok(Report {
        method: "Sends both ways, while both sides compute",
        figures: figures.collect::<Result<_>>()?,
        against: ("size", Axis::MESSAGE_SIZE),
        note: "",
    })
}

impl Exchange<'_> {
    /// The mean time that a transfer adds to `work`, on the side where that is more, and the
    /// number of transfers.
    fn mean_exposed(&mut self, messages: usize, work: Duration) -> Result<(Duration, usize)> {
        let side = self.side;
        let round = || (0..messages).map(|_| self.exposed(work)).sum();
        let rounds: Vec<Duration> = side.rounds(round)?;
        let count = messages * rounds.len();
        let own = nanoseconds(rounds.into_iter().sum()).div_ceil(count as u64);
        Ok((Duration::from_nanos(own.max(side.swap_number(own)?)), count))
    }

    /// The time from before the post until both of this side's descriptors are back, less `work`.
    fn exposed(&mut self, work: Duration) -> Result<Duration> {
        let (side, vi) = (self.side, self.vi);
        let [own, theirs] = side.patterns(0, self.number);
        let mut outgoing = self.buffers.remove(0);
        own.fill(&mut outgoing);
        vi.post_receive(self.buffers.remove(0))?;
        side.meet()?;

        let start = side.clock.now();
        vi.post_send(Work::send(outgoing))?;
        side.clock.compute(work);
        let (sent, received) = (
            vi.send_wait(Some(PATIENCE)),
            vi.receive_wait(Some(PATIENCE)),
        );
        let exposed = (side.clock.now() - start).saturating_sub(work);

        let outgoing = buffer_of(sent.context("a send did not succeed")?)?;
        let incoming = buffer_of(received.context("a receive did not succeed")?)?;
        theirs.check(&incoming, self.size)?;
        self.buffers.extend([outgoing, incoming]);
        self.number += 1;
        Ok(exposed)
    }
}

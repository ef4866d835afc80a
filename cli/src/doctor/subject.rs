//! A card under trial, and how to wait for it.

use std::thread;
use std::time::Duration;

use viaduct_abi::commands::reserved::AGENT_PAGE;
use viaduct_abi::registers::{identity, register};
use viaduct_driver::agent::Probe;
use viaduct_driver::vfio::Card;
use viaduct_driver::{Device, Page};

use super::chart::Fault;

const FIRST_PAUSE: Duration = Duration::from_micros(2);
const LONGEST_PAUSE: Duration = Duration::from_millis(20);

/// What the doctor needs of a card beyond what an agent does.
pub trait Subject: Device {
    /// Lets about this much time pass.
    fn pause(&mut self, time: Duration);

    /// Whether the agent's page has interrupted since the last call.
    fn take_interrupt(&mut self) -> bool;
}

impl Subject for Card {
    fn pause(&mut self, time: Duration) {
        thread::sleep(time);
    }

    fn take_interrupt(&mut self) -> bool {
        self.wait_for_interrupt(Page(AGENT_PAGE), Duration::ZERO)
    }
}

/// The time that a card has for one thing. It is the card's own, so a busy host fails no check.
pub struct Patience {
    end: Duration,
    latest: Duration,
    pause: Duration,
}

impl Patience {
    pub fn new(card: &mut impl Subject, limit: Duration) -> Self {
        let latest = card.now();
        Self {
            end: latest + limit,
            latest,
            pause: FIRST_PAUSE,
        }
    }

    /// Pauses, for longer each time. Says whether there was time left for that.
    pub fn wait(&mut self, card: &mut impl Subject) -> Result<bool, Fault> {
        if self.latest >= self.end {
            return Ok(false);
        }
        card.pause(self.pause);
        self.pause = LONGEST_PAUSE.min(2 * self.pause);
        check_presence(card)?;
        let before = std::mem::replace(&mut self.latest, card.now());
        match self.latest > before {
            true => Ok(true),
            false => Err(Fault::new("the card's clock stands still", REBUILD)),
        }
    }
}

/// The mend for logic that does not work as it was written.
pub const REBUILD: &str = "check the card's cooling, and build the bitstream anew with \
    `viaduct board build`, which fails on unmet timing";

pub fn check_presence(card: &mut impl Subject) -> Result<(), Fault> {
    match card.read(register::MAGIC) {
        identity::MAGIC => Ok(()),
        u64::MAX => Err(Fault::new(
            "the card has begun to read as all ones, so its PCIe link has gone down",
            "check the card's power and cooling, look at `dmesg`, and restart the machine",
        )),
        other => Err(Fault::new(
            format!("the card has begun to identify as {other:#018x}"),
            REBUILD,
        )),
    }
}

/// Lets at least `time` pass on the card.
pub fn rest(card: &mut impl Subject, time: Duration) -> Result<(), Fault> {
    let mut patience = Patience::new(card, time);
    while patience.wait(card)? {}
    Ok(())
}

/// Says whether the register at `offset` comes to hold `value` within `limit`.
pub fn await_register(
    card: &mut impl Subject,
    (offset, value): (u32, u64),
    limit: Duration,
) -> Result<bool, Fault> {
    let mut patience = Patience::new(card, limit);
    while card.read(offset) != value {
        if !patience.wait(card)? {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Says whether `is_done` comes to hold within `limit`.
pub fn poll_until<S: Subject>(
    probe: &mut Probe<S>,
    limit: Duration,
    mut is_done: impl FnMut(&mut Probe<S>) -> bool,
) -> Result<bool, Fault> {
    let mut patience = Patience::new(probe.device(), limit);
    loop {
        probe.poll();
        if is_done(probe) {
            return Ok(true);
        }
        if !patience.wait(probe.device())? {
            return Ok(false);
        }
    }
}

//! A card's Ethernet IP: its clocks, its resets, and how its link comes up.

use super::clock::Clock;
use super::cmac::{self, Cmac};
use super::xgmii::{self, Xgmii};
use super::{Network, Signal};
use crate::config::Config;
use crate::debug::Event;
use crate::error::Violation;
use crate::model::{MacPorts, clocks};
use crate::stream::Stalls;
use crate::time::{NANOSECOND, Picoseconds, RESET};
use viaduct_boards::CardTop;

/// From a good signal to alignment or block lock. Hardware takes milliseconds.
const LOCK_TIME: Picoseconds = 200 * NANOSECOND;

/// The time that a card has to act on a change of its link, or to get over a reset.
const GRACE: Picoseconds = 500 * NANOSECOND;

/// A state that the card must have acted on once it has lasted for [`GRACE`].
pub(super) struct Ultimatum(Option<Picoseconds>);

impl Ultimatum {
    /// One that has always held.
    pub const EXPIRED: Self = Self(Some(0));
    pub const LIFTED: Self = Self(None);

    /// Notes whether the state holds now, and says whether the card's time is up.
    pub fn has_expired(&mut self, now: Picoseconds, holds: bool) -> bool {
        self.0 = holds.then(|| self.0.unwrap_or(now + GRACE));
        self.0.is_some_and(|deadline| deadline <= now)
    }
}

enum Mac {
    Cmac(Box<Cmac>),
    Xgmii(Xgmii),
}

pub(crate) struct Port {
    node: usize,
    pub pins: MacPorts,
    /// Each with the [`clocks`] that it drives.
    pub clocks: Vec<(u8, Clock)>,
    mac: Mac,
    reset_until: Picoseconds,
    /// Since when the receiver has had a signal that it can lock to.
    good_since: Option<Picoseconds>,
    /// The card is not held to the rules before this.
    excused_until: Picoseconds,
    busy_until: Picoseconds,
}

impl Port {
    /// The port of `node`, in reset.
    pub fn new(node: usize, config: &Config, random: &mut fastrand::Rng) -> Self {
        let (mac, hertz, driven) = match config.board.card_top {
            CardTop::X16Cmac => {
                let cmac = Cmac::new(Stalls::new(config.host.stall_percent, random));
                let mac = Mac::Cmac(cmac.into());
                (mac, cmac::HERTZ, &[clocks::TX | clocks::RX][..])
            }
            CardTop::X8Xgmii => {
                let mac = Mac::Xgmii(Xgmii::default());
                (mac, xgmii::HERTZ, &[clocks::TX, clocks::RX][..])
            }
        };
        let clock = |driven: &u8| (*driven, Clock::new(hertz, random));
        Self {
            node,
            pins: MacPorts {
                tx_reset: true,
                rx_reset: true,
                ..MacPorts::default()
            },
            clocks: driven.iter().map(clock).collect(),
            mac,
            reset_until: RESET,
            good_since: None,
            excused_until: 0,
            busy_until: RESET + GRACE,
        }
    }

    /// Raises both resets of the IP, whatever it is doing. Its link goes down for a while.
    pub fn reset(&mut self, now: Picoseconds) {
        self.reset_until = now + RESET;
        self.keep_busy(self.reset_until + GRACE);
    }

    /// Lets the card break off its frame, as the PCIe block is resetting it.
    pub fn excuse(&mut self, now: Picoseconds) {
        self.excused_until = now + RESET + GRACE;
        self.keep_busy(self.excused_until);
    }

    /// Whether the card must be clocked for the port's sake.
    pub fn is_busy(&self, now: Picoseconds) -> bool {
        now <= self.busy_until
    }

    fn keep_busy(&mut self, until: Picoseconds) {
        self.busy_until = self.busy_until.max(until);
    }

    /// The [`clocks`] that are high just before `time`.
    pub fn high_before(&self, time: Picoseconds) -> u8 {
        let falls_next = |clock: &Clock| clock.edges(time).next().is_some_and(|(_, rises)| !rises);
        let high = self.clocks.iter().filter(|(_, clock)| falls_next(clock));
        high.map(|(driven, _)| driven).sum()
    }

    /// Takes the card's outputs, at a rising edge of the transmit clock.
    pub fn transmit(
        &mut self,
        now: Picoseconds,
        network: &mut Network,
        record: &mut impl FnMut(Event),
    ) -> Result<(), Violation> {
        let (node, pins) = (self.node, &mut self.pins);
        let in_reset = std::mem::replace(&mut pins.tx_reset, now < self.reset_until);
        let outcome = match &mut self.mac {
            _ if in_reset => Ok(false),
            Mac::Cmac(cmac) => cmac.transmit(node, now, pins, network, record),
            Mac::Xgmii(xgmii) => xgmii.transmit(node, now, pins, network, record),
        };
        if in_reset || outcome.is_err() && now < self.excused_until {
            network.abort(node);
            match &mut self.mac {
                Mac::Cmac(cmac) => cmac.restart(),
                Mac::Xgmii(xgmii) => xgmii.restart(),
            }
            if in_reset {
                pins.tx.ready = false;
                network.signal(node, now, Signal::default());
            }
        } else if outcome? {
            self.keep_busy(now);
        }
        Ok(())
    }

    /// Sets the card's inputs, at a rising edge of the receive clock.
    pub fn receive(
        &mut self,
        now: Picoseconds,
        network: &mut Network,
        record: &mut impl FnMut(Event),
    ) {
        let (pins, inlet) = (&mut self.pins, &mut network.inlets[self.node]);
        inlet.advance(now);
        pins.rx_reset = now < self.reset_until;
        let decodable = match self.mac {
            Mac::Cmac(_) => pins.rx_enable && pins.rx_rsfec_enable == inlet.signal.rs_fec,
            Mac::Xgmii(_) => true,
        };
        let good = inlet.signal.present && decodable && !pins.rx_reset;
        self.good_since = good.then(|| self.good_since.unwrap_or(now));
        let before = (pins.locked, pins.remote_fault);
        pins.locked = (self.good_since).is_some_and(|since| now >= since + LOCK_TIME);
        pins.remote_fault = pins.locked && inlet.signal.remote_fault;
        let (status, locking) = ((pins.locked, pins.remote_fault), good && !pins.locked);

        let arriving = inlet.next_event() <= now;
        let frame = match &mut self.mac {
            Mac::Cmac(cmac) => cmac.receive(now, pins, inlet),
            Mac::Xgmii(xgmii) => xgmii.receive(now, pins, inlet),
        };
        if let Some(frame) = frame {
            record(Event::FrameReceived { frame });
        }
        if status != before {
            let state = match status {
                (false, _) => "no lock",
                (true, true) => "remote fault",
                (true, false) => "up",
            };
            record(Event::Link { state });
            self.keep_busy(now + GRACE);
        } else if arriving || locking {
            self.keep_busy(now);
        }
    }
}

//! The 100G CMAC, as a card sees it through its two streams and its controls.

use super::inlet::Inlet;
use super::port::Ultimatum;
use super::{FCS_BYTES, GAP_BYTES, Network, PREAMBLE_BYTES, Signal, byte_time, check_length};
use crate::debug::Event;
use crate::error::Violation;
use crate::model::MacPorts;
use crate::stream::{BEAT_BYTES, Monitor, Stalls, keep_of};
use crate::time::Picoseconds;
use viaduct_boards::CardTop;

pub(super) const HERTZ: u64 = 322_265_625;
const BYTE_TIME: Picoseconds = byte_time(CardTop::X16Cmac.line_rate());
/// The MAC takes no more from the card while it holds this much work for the wire.
const BACKLOG_LIMIT: Picoseconds = 2 * BEAT_BYTES as u64 * BYTE_TIME;

pub(super) struct Cmac {
    monitor: Monitor,
    stalls: Stalls,
    /// When the wire will have carried all that has been taken from the card.
    sent_until: Picoseconds,
    /// A frame is on offer, or partly taken.
    offered: bool,
    /// The link has been down during that frame, so the card may give it up.
    doomed: bool,
    unaligned: Ultimatum,
    unable_to_send: Ultimatum,
    /// Bytes of the frame that is arriving which the wire has delivered.
    delivered: usize,
    /// Part of that frame came without alignment, so the card gets no more of it.
    missed: bool,
    /// The end of the gap after the frame before it.
    received_until: Picoseconds,
}

impl Cmac {
    pub fn new(stalls: Stalls) -> Self {
        Self {
            monitor: Monitor::new("TX", BEAT_BYTES, 1),
            stalls,
            sent_until: 0,
            offered: false,
            doomed: false,
            unaligned: Ultimatum::LIFTED,
            unable_to_send: Ultimatum::EXPIRED,
            delivered: 0,
            missed: false,
            received_until: 0,
        }
    }

    /// Forgets the frame that it was taking.
    pub fn restart(&mut self) {
        self.monitor.restart();
        self.offered = false;
    }

    /// Takes frames from the card at the wire's rate. Says whether there is one.
    pub fn transmit(
        &mut self,
        node: usize,
        now: Picoseconds,
        pins: &mut MacPorts,
        network: &mut Network,
        record: &mut impl FnMut(Event),
    ) -> Result<bool, Violation> {
        let signal = Signal {
            present: true,
            rs_fec: pins.tx_rsfec_enable,
            remote_fault: pins.tx_send_rfi,
        };
        network.signal(node, now, signal);
        self.check_bring_up(now, pins)?;

        if let Some(transfer) = self.monitor.sample(&pins.tx)? {
            self.sent_until = self.sent_until.max(now);
            if transfer.first {
                network.begin(node, self.sent_until);
                self.sent_until += PREAMBLE_BYTES * BYTE_TIME;
            }
            self.sent_until += transfer.bytes.len() as u64 * BYTE_TIME;
            let last = transfer.beat.last;
            check_length(network.extend(node, transfer.bytes).len(), last)?;
            if last {
                let end = self.sent_until + FCS_BYTES * BYTE_TIME;
                (self.sent_until, self.offered) = (end + GAP_BYTES * BYTE_TIME, false);
                match (transfer.beat.user, self.doomed) {
                    (0, _) => network.finish(node, now, end, record),
                    (_, true) => network.abort(node),
                    (_, false) => return Err(Violation::Discontinued { stream: "TX" }),
                }
            }
        }
        pins.tx.ready = self.sent_until <= now + BACKLOG_LIMIT && !self.stalls.at(now);
        Ok(pins.tx.valid)
    }

    fn check_bring_up(&mut self, now: Picoseconds, pins: &MacPorts) -> Result<(), Violation> {
        let able = pins.locked && pins.tx_enable;
        let forbidden = self.unable_to_send.has_expired(now, !able);
        let unaligned = self.unaligned.has_expired(now, !pins.locked);
        if pins.tx.valid && !self.offered {
            (self.offered, self.doomed) = (true, false);
            if forbidden {
                return Err(Violation::SentWithoutLink);
            }
        }
        self.doomed |= !able || pins.remote_fault;
        match unaligned && !self.offered && (pins.tx_enable || !pins.tx_send_rfi) {
            true => Err(Violation::NoRemoteFault),
            false => Ok(()),
        }
    }

    /// Gives the card each beat as soon as the wire has delivered it. Returns the frame that ends.
    pub fn receive<'a>(
        &mut self,
        now: Picoseconds,
        pins: &mut MacPorts,
        inlet: &'a mut Inlet,
    ) -> Option<&'a [u8]> {
        pins.rx.valid = false;
        let arrival = inlet.front()?;
        let rest = &arrival.bytes[self.delivered..];
        let count = rest.len().min(BEAT_BYTES);
        let last = arrival.whole && count == rest.len();
        let beat = &mut pins.rx.beat;
        if !pins.locked && self.delivered > 0 && !std::mem::replace(&mut self.missed, true) {
            // A frame that loses its link ends as a bad one. In a reset it just stops.
            (beat.last, beat.user, pins.rx.valid) = (true, 1, !pins.rx_reset);
        }

        // The last beat must wait for the FCS.
        let bytes = (self.delivered + count) as u64 + if last { FCS_BYTES } else { 0 };
        let due = arrival.start.max(self.received_until) + (PREAMBLE_BYTES + bytes) * BYTE_TIME;
        if due > now || !last && count < BEAT_BYTES {
            return None;
        }
        self.missed |= !pins.locked;
        self.delivered += count;
        if !self.missed {
            beat.data[..count].copy_from_slice(&rest[..count]);
            (beat.keep, beat.last) = (keep_of(count), last);
            beat.user = (last && arrival.bad_fcs).into();
            pins.rx.valid = true;
        }
        if !last {
            return None;
        }
        (self.delivered, self.received_until) = (0, due + GAP_BYTES * BYTE_TIME);
        Some(inlet.pop()).filter(|_| !std::mem::take(&mut self.missed))
    }
}

//! Holds the card's words to the standard, and turns them into frames on the wire.

use super::super::port::Ultimatum;
use super::super::{FCS_BYTES, GAP_BYTES, Signal, check_length};
use super::*;

/// Gaps may be shorter than 12 bytes to keep the start in its lane, by this much in all.
const MAX_DEFICIT: u64 = 3;

#[derive(Clone, Copy)]
enum State {
    /// Between frames, with the bytes since the last one, its terminate character included.
    Gap(u64),
    /// With the bytes since the start character.
    Preamble(usize),
    Frame,
    /// In what is left of a frame that was broken off, or that began before a reset.
    Wreck,
}

pub(super) struct Transmitter {
    state: State,
    /// Bytes of the frame that have not gone to the wire. Its last four are the FCS.
    tail: Vec<u8>,
    deficit: u64,
    /// The link has been down during this frame, so the card may break it off.
    doomed: bool,
    local_fault: Ultimatum,
    any_fault: Ultimatum,
}

impl Default for Transmitter {
    fn default() -> Self {
        Self {
            state: State::Wreck,
            tail: Vec::new(),
            deficit: 0,
            doomed: false,
            local_fault: Ultimatum::LIFTED,
            any_fault: Ultimatum::LIFTED,
        }
    }
}

fn broken(what: &'static str) -> Result<(), Violation> {
    Err(Violation::Xgmii { what })
}

impl Transmitter {
    pub fn sample(
        &mut self,
        node: usize,
        now: Picoseconds,
        pins: &MacPorts,
        network: &mut Network,
        record: &mut impl FnMut(Event),
    ) -> Result<bool, Violation> {
        let faulty = !pins.locked || pins.remote_fault;
        let forbidden = self.any_fault.has_expired(now, faulty);
        self.doomed |= faulty;
        let mut remote_fault = false;
        for first in [0, COLUMN_LANES] {
            let column = std::array::from_fn(|lane| pins.xgmii_tx.character(first + lane));
            remote_fault = column == REMOTE_FAULT;
            for (place, character) in column.into_iter().enumerate() {
                let time = now + (first + place) as u64 * BYTE_TIME;
                // To the frames, the ordered set is as good as idles.
                let character = if remote_fault { IDLE } else { character };
                match (self.state, character) {
                    (State::Gap(_), START) if forbidden => return Err(Violation::SentWithoutLink),
                    (State::Gap(gap), START) => {
                        self.start(place, gap)?;
                        self.doomed = faulty;
                        network.begin(node, time);
                    }
                    (State::Frame, TERMINATE) => {
                        self.check_end(node, network)?;
                        network.finish(node, now, time, record);
                    }
                    (State::Preamble(_) | State::Frame, Control(_)) if self.doomed => {
                        self.state = State::Wreck;
                        network.abort(node);
                    }
                    _ => self.take(character)?,
                }
            }
        }

        let signal = Signal {
            present: true,
            rs_fec: false,
            remote_fault,
        };
        network.signal(node, now, signal);
        let sending = matches!(self.state, State::Preamble(_) | State::Frame);
        if let State::Frame = self.state {
            check_length(self.flush(node, network).len(), false)?;
        }
        // A frame that had begun may end first.
        let overdue = (self.local_fault).has_expired(now, !pins.locked && !sending);
        match overdue && !remote_fault {
            true => Err(Violation::NoRemoteFault),
            false => Ok(sending),
        }
    }

    /// Takes a start character, in lane `place` of its column and after `gap` bytes.
    fn start(&mut self, place: usize, gap: u64) -> Result<(), Violation> {
        self.deficit = (self.deficit + GAP_BYTES).saturating_sub(gap);
        self.state = State::Preamble(0);
        self.tail.clear();
        match (place, self.deficit) {
            (0, ..=MAX_DEFICIT) => Ok(()),
            (0, _) => broken("gaps that fall more than 3 bytes short of 12 each"),
            _ => broken("a start character that is in neither lane 0 nor lane 4"),
        }
    }

    /// Takes a character that neither begins nor ends a frame.
    fn take(&mut self, character: Character) -> Result<(), Violation> {
        self.state = match (self.state, character) {
            (State::Gap(gap), IDLE) => State::Gap(gap + 1),
            (State::Gap(_), _) => return broken("neither idles nor remote fault between frames"),
            (State::Preamble(count), _) if character != Data(PREAMBLE[count]) => {
                return broken("a preamble that is not six bytes of 0x55 and one of 0xD5");
            }
            (State::Preamble(count), _) if count + 1 < PREAMBLE.len() => State::Preamble(count + 1),
            (State::Preamble(_), _) => State::Frame,
            (State::Frame, Data(byte)) => {
                self.tail.push(byte);
                State::Frame
            }
            (State::Frame, ERROR) => return Err(Violation::Discontinued { stream: "XGMII" }),
            (State::Frame, _) => return broken("a frame that ends without a terminate character"),
            (State::Wreck, IDLE) => State::Gap(GAP_BYTES),
            (State::Wreck, _) => State::Wreck,
        };
        Ok(())
    }

    /// Passes on all that cannot be the FCS, and returns the frame so far.
    fn flush<'a>(&mut self, node: usize, network: &'a mut Network) -> &'a [u8] {
        let certain = self.tail.len().saturating_sub(FCS_BYTES as usize);
        network.extend(node, self.tail.drain(..certain).as_slice())
    }

    /// Takes a terminate character.
    fn check_end(&mut self, node: usize, network: &mut Network) -> Result<(), Violation> {
        self.state = State::Gap(1);
        let frame = self.flush(node, network);
        check_length(frame.len(), true)?;
        match self.tail == crc32fast::hash(frame).to_le_bytes() {
            true => Ok(()),
            false => broken("a frame with a wrong FCS"),
        }
    }
}

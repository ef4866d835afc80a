//! The 10G PCS, as the card's own MAC sees it through XGMII (IEEE 802.3, clause 46).

mod receive;
mod transmit;

use super::inlet::Inlet;
use super::{Network, byte_time};
use crate::debug::Event;
use crate::error::Violation;
use crate::model::{MacPorts, Word};
use crate::time::Picoseconds;
use receive::Receiver;
use transmit::Transmitter;
use viaduct_boards::CardTop;

pub(super) const HERTZ: u64 = 156_250_000;
const BYTE_TIME: Picoseconds = byte_time(CardTop::X8Xgmii.line_rate());
/// A word has two columns. A frame or an ordered set starts only with one.
const COLUMN_LANES: usize = 4;

/// What one lane carries in one cycle.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Character {
    Data(u8),
    Control(u8),
}
use Character::{Control, Data};

const IDLE: Character = Control(0x07);
const START: Character = Control(0xFB);
const TERMINATE: Character = Control(0xFD);
const ERROR: Character = Control(0xFE);
const LOCAL_FAULT: [Character; COLUMN_LANES] = [Control(0x9C), Data(0), Data(0), Data(1)];
const REMOTE_FAULT: [Character; COLUMN_LANES] = [Control(0x9C), Data(0), Data(0), Data(2)];
/// What follows the start character.
const PREAMBLE: [u8; 7] = [0x55, 0x55, 0x55, 0x55, 0x55, 0x55, 0xD5];

impl Word {
    fn character(&self, lane: usize) -> Character {
        match self.control >> lane & 1 {
            0 => Data(self.lanes[lane]),
            _ => Control(self.lanes[lane]),
        }
    }

    fn set(&mut self, lane: usize, character: Character) {
        let (Data(byte) | Control(byte)) = character;
        self.lanes[lane] = byte;
        self.control = self.control & !(1 << lane) | u8::from(character == Control(byte)) << lane;
    }
}

#[derive(Default)]
pub(super) struct Xgmii {
    transmitter: Transmitter,
    receiver: Receiver,
}

impl Xgmii {
    /// Forgets the frame that it was taking.
    pub fn restart(&mut self) {
        self.transmitter = Transmitter::default();
    }

    /// Checks a word from the card, and puts it on the wire. Says whether it is part of a frame.
    pub fn transmit(
        &mut self,
        node: usize,
        now: Picoseconds,
        pins: &MacPorts,
        network: &mut Network,
        record: &mut impl FnMut(Event),
    ) -> Result<bool, Violation> {
        self.transmitter.sample(node, now, pins, network, record)
    }

    /// Gives the card the next word. Returns the frame that ends in it.
    pub fn receive<'a>(
        &mut self,
        now: Picoseconds,
        pins: &mut MacPorts,
        inlet: &'a mut Inlet,
    ) -> Option<&'a [u8]> {
        self.receiver.drive(now, pins, inlet)
    }
}

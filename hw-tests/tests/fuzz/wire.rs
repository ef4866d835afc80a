//! The cable between the two cards: it checks each frame that they send, and may spoil it.

use viaduct_abi::commands::reserved::FIRST_USER_VI;
use viaduct_abi::wire::{header, opcode, syndrome};
use viaduct_fuzz::{Tally, frame};
use viaduct_sim::Frame;

use crate::memory::{PUBLIC, SECRET};
use crate::mutants::Mutator;

#[derive(Default)]
pub struct Wire {
    pub tally: Tally,
    /// The bystander's QPN, which is the same on both nodes.
    pub bystander: u32,
    /// All that the fuzzed VIs may send is [`PUBLIC`]. Without this, it is anything but secrets.
    pub is_strict: bool,
    pub forbids_reads: bool,
    pub mutator: Option<Mutator>,
    /// The first thing wrong. A panic here would unwind through the simulator.
    pub complaint: Option<String>,
}

impl Wire {
    /// Gives the frames that travel on.
    pub fn carry(&mut self, frame: Frame) -> Vec<Frame> {
        let bth = frame::transport(&frame.bytes);
        let Some(bth) = bth.filter(|it| it.destination_qpn >= FIRST_USER_VI.into()) else {
            return vec![frame];
        };
        let is_fuzzed = bth.destination_qpn != self.bystander;
        let complaint = match frame::is_whole(&frame.bytes) {
            true if is_fuzzed => self.inspect(&frame::open(&frame.bytes), bth.opcode, bth.pad),
            true => None,
            false => Some("is malformed"),
        };
        if let Some(complaint) = complaint {
            let complaint = format!("a frame {complaint}: {:02x?}", frame.bytes);
            self.complaint.get_or_insert(complaint);
            return vec![frame];
        }
        match &mut self.mutator {
            Some(mutator) => mutator.pass(frame, is_fuzzed),
            None => vec![frame],
        }
    }

    fn inspect(&self, open: &[u8], code: u8, pad: u8) -> Option<&'static str> {
        let rest = &open[header::EXTENSION..];
        let Some(length) = (rest.len()).checked_sub(extension_bytes(code) + usize::from(pad))
        else {
            return Some("is too short for its opcode");
        };
        let (extension, rest) = rest.split_at(extension_bytes(code));
        let (payload, pad) = rest.split_at(length);
        if code == opcode::ACKNOWLEDGE {
            let name = syndrome::GROUP.name_of(extension[0].into());
            // The masks come first in the group, and have the values of two syndromes.
            self.tally.count(match extension[0] {
                syndrome::ACK => "answered ACK".into(),
                syndrome::SEQUENCE_ERROR => "answered SEQUENCE_ERROR".into(),
                _ => format!("answered {}", name.unwrap_or("otherwise")),
            });
        }
        let has_secret = |bytes: &[u8]| bytes.windows(4).any(|word| word == [SECRET; 4]);
        let is_response =
            (opcode::READ_RESPONSE_FIRST..=opcode::READ_RESPONSE_ONLY).contains(&code);
        let leaks = match self.is_strict {
            true => payload.iter().any(|byte| *byte != PUBLIC),
            false => has_secret(payload),
        };
        if leaks || code == opcode::ATOMIC_ACKNOWLEDGE && has_secret(extension) {
            Some("gives away protected bytes")
        } else if self.forbids_reads && is_response && !payload.is_empty() {
            Some("answers a Read that its VI forbids")
        } else {
            (pad.iter().any(|byte| *byte != 0)).then_some("has a pad that is not zero")
        }
    }
}

/// The bytes between the BTH and the payload, as InfiniBand has them.
pub fn extension_bytes(code: u8) -> usize {
    use opcode::*;
    match code & !UNRELIABLE {
        SEND_LAST_IMMEDIATE | SEND_ONLY_IMMEDIATE | WRITE_LAST_IMMEDIATE => 4,
        READ_RESPONSE_FIRST | READ_RESPONSE_LAST | READ_RESPONSE_ONLY | ACKNOWLEDGE => 4,
        ATOMIC_ACKNOWLEDGE => 12,
        WRITE_FIRST | WRITE_ONLY | READ_REQUEST | CNP => 16,
        WRITE_ONLY_IMMEDIATE => 20,
        COMPARE_SWAP | FETCH_ADD => 28,
        _ => 0,
    }
}

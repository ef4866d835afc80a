//! The 10G MAC: frames of 512-bit beats on one side, and a 64-bit XGMII on the other.
//!
//! [`Transmitter`] and [`Receiver`] have a clock each. The two levels of the receiver's [`Status`]
//! pass between them. Each comes straight from a register and may be synchronised by itself.
//!
//! Clause numbers are those of IEEE 802.3.

mod aligner;
mod checker;
mod delimiter;
mod encoder;
mod faults;
mod narrower;
mod pacer;
mod receiver;
mod transmitter;
mod widener;
mod words;

pub use receiver::Receiver;
pub use transmitter::Transmitter;

use crate::prelude::*;

/// What the receiver has learnt of the link. All zero is a local fault.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct Status {
    /// There is no local fault. The link is up if there is no remote one either.
    pub receiving: Bit,
    /// The far end says that it cannot hear this one.
    pub remote_fault: Bit,
}

viaduct_abi::constants! {
    /// What passes over the XGMII. The lowest byte of a value is the first on the wire.
    pub mod xgmii {
        START: u8 = 0xFB;
        TERMINATE: u8 = 0xFD;
        /// The last byte of a preamble.
        FRAME_DELIMITER: u8 = 0xD5;
        /// The start character, the preamble and its delimiter.
        PREAMBLE: u64 = 0xD555_5555_5555_55FB;
        IDLES: u64 = 0x0707_0707_0707_0707;
        ERRORS: u32 = 0xFEFE_FEFE;
        /// An ordered set fills a column, of which only the first byte is a control character.
        LOCAL_FAULT: u32 = 0x0100_009C;
        REMOTE_FAULT: u32 = 0x0200_009C;
        /// The same in both columns.
        LOCAL_FAULTS: u64 = LOCAL_FAULT as u64 * 0x1_0000_0001;
        REMOTE_FAULTS: u64 = REMOTE_FAULT as u64 * 0x1_0000_0001;
        /// The lanes of a first beat that the shortest frame fills, without its FCS.
        PADDED_LANES: u64 = (1 << 60) - 1;
        /// The shortest and the longest frame, with its FCS, in words of eight bytes.
        MIN_WORDS: u32 = 64 / 8;
        MAX_WORDS: u32 = 9600 / 8;
    }
}

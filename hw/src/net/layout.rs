//! What the transmit and receive paths share: beats, the headers of every packet, and their sum.

use crate::bundles::formats::{Bth, Ethernet, Ipv4, Udp};
use crate::prelude::*;

/// A beat as the MAC has it.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct Beat {
    pub data: Bits<512>,
    /// All ones, except that a frame's last beat has ones only up to its end.
    pub keep: Bits<64>,
    pub last: Bit,
    /// With `last`: the MAC found the frame damaged.
    pub bad: Bit,
}

/// Where an incoming frame is from.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct Origin {
    /// A function, or the number of functions for the wire.
    pub sender: Bits<4>,
    pub vlan: Bits<12>,
    /// It was four bytes longer on the wire.
    pub had_tag: Bit,
}

/// The headers that start every packet, as one big-endian number: the last field comes first.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct BaseHeaders {
    pub bth: Bth,
    pub udp: Udp,
    pub ipv4: Ipv4,
    pub ethernet: Ethernet,
}

pub const BASE_BITS: usize = BaseHeaders::BITS;

/// Adds up the 16-bit words of an IPv4 header when enabled. The sum shows a cycle later, with its
/// carries above bit 15, and holds.
#[derive(LogicBlock, Default)]
pub struct HeaderSum {
    pub clock: Signal<In, Clock>,
    pub enable: Signal<In, Bit>,
    pub ipv4: Signal<In, Ipv4>,
    pub sum: Signal<Out, Bits<20>>,
    total: DataReg<Bits<20>>,
    words: Signal<Local, Bits<{ Ipv4::BITS }>>,
    word: Signal<Local, Bits<16>>,
    partial: Signal<Local, Bits<20>>,
}

impl Logic for HeaderSum {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, total);
        self.sum.next = self.total.q.val();
        self.words.next = self.ipv4.val().into();
        self.word.next = 0.into();
        self.partial.next = 0.into();
        if self.enable.val() {
            for i in 0..(Ipv4::BITS / 16) {
                self.word.next = self.words.val().get_bits::<16>(i * 16);
                self.partial.next = self.partial.val() + bit_cast::<20, _>(self.word.val());
            }
            self.total.d.next = self.partial.val();
        }
    }
}

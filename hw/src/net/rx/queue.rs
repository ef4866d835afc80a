//! Where packets wait for their engine.

use super::allowance::{Allowance, Claim};
use super::parser::Arrival;
use crate::bundles::*;
use crate::prelude::*;

#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct Queued {
    pub arrival: Arrival,
    /// It is a broadcast, and has its sender's reserved place.
    pub reserved: Bit,
}

/// Passes a packet every cycle, two cycles after it came.
///
/// The sink is ready only for a packet whose `claim`, a cycle before, was within its [`Allowance`].
#[derive(LogicBlock, Default)]
pub struct PacketQueue {
    pub clock: Signal<In, Clock>,
    pub claim: Signal<In, Claim>,
    pub sink: Sink<Queued>,
    pub source: Source<Queued>,
    pub idle: Signal<Out, Bit>,
    packets: Fifo<Queued, { tuning::QUEUED_PACKETS as usize }>,
    places: Allowance,
}

impl Logic for PacketQueue {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, packets, places);
        self.idle.next = !self.packets.count.val().any();
        self.places.claim.next = self.claim.val();
        self.places.free.next =
            tuning::QUEUED_PACKETS.to_bits::<12>() - self.packets.count.val().get_bits::<12>(0);

        self.sink.ready.next = self.packets.sink.ready.val() && self.places.granted.val();
        self.packets.sink.valid.next = self.sink.valid.val() && self.places.granted.val();
        self.packets.sink.data.next = self.sink.data.val();
        self.places.taken.next.valid = self.sink.valid.val() && self.sink.ready.val();
        self.places.taken.next.payer = self.sink.data.val().arrival.audience.payer;
        self.places.taken.next.size = 1.into();

        self.source.valid.next = self.packets.source.valid.val();
        self.source.data.next = self.packets.source.data.val();
        self.packets.source.ready.next = self.source.ready.val();
        self.places.returned.next.valid = self.source.valid.val() && self.source.ready.val();
        self.places.returned.next.payer = self.packets.source.data.val().arrival.audience.payer;
        self.places.returned.next.size = 1.into();
    }
}

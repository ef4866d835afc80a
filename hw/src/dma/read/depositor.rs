//! Moves the data of completions to where it was asked for.

use crate::bundles::*;
use crate::dma::READERS;
use crate::pcie::Chunk;
use crate::prelude::*;

/// Where the data of a read goes.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Destination {
    pub client: Bits<3>,
    /// The byte of the client's buffer at which the read's 4 KB page would start.
    pub origin: Bits<16>,
}

/// Turns each chunk into a deposit, one cycle later. One that has failed or is unwanted makes none.
///
/// A request whose address, offset and length are multiples of 64 gets deposits of whole rows,
/// because a host cuts completions only at such multiples.
#[derive(LogicBlock, Default)]
pub(super) struct Depositor {
    pub clock: Signal<In, Clock>,
    pub chunk: Signal<In, Chunk>,
    pub chunk_valid: Signal<In, Bit>,
    pub wanted: Signal<In, Bit>,
    pub destination: Signal<In, Destination>,
    pub deposit: Signal<Out, Deposit>,
    /// One bit for each client.
    pub recipient: Signal<Out, Bits<READERS>>,
    made: DataReg<Deposit>,
    made_for: Reg<Bits<READERS>>,
    /// The byte of the buffer that the chunk's first dword goes to.
    place: Signal<Local, Bits<16>>,
    rotation: Signal<Local, Bits<6>>,
    data: Signal<Local, Bits<512>>,
    enables: Signal<Local, Bits<64>>,
    first_row: Signal<Local, Bits<64>>,
}

impl Logic for Depositor {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, made, made_for);
        self.deposit.next = self.made.q.val();
        self.recipient.next = self.made_for.q.val();

        self.place.next =
            self.destination.val().origin + (bit_cast::<16, _>(self.chunk.val().address) << 2);
        self.rotation.next = self.destination.val().origin.get_bits::<6>(0)
            + (bit_cast::<6, _>(self.chunk.val().skew) << 2);
        self.first_row.next = !bits::<64>(0) << self.place.val().get_bits::<6>(0);
        self.data.next = self.chunk.val().data;
        self.enables.next = self.chunk.val().enables;
        for i in 0..6 {
            if self.rotation.val().get_bit(i) {
                self.data.next = (self.data.val() << (8_usize << i).to_bits::<9>())
                    | (self.data.val() >> (512 - (8_usize << i)).to_bits::<9>());
                self.enables.next = (self.enables.val() << (1_usize << i).to_bits::<6>())
                    | (self.enables.val() >> (64 - (1_usize << i)).to_bits::<6>());
            }
        }

        self.made_for.d.next = 0.into();
        if self.chunk_valid.val() && !self.chunk.val().failed {
            if self.wanted.val() {
                self.made_for.d.next = bits::<READERS>(1) << self.destination.val().client;
            }
            self.made.d.next.data = self.data.val();
            self.made.d.next.lanes = self.enables.val() & self.first_row.val();
            self.made.d.next.spill_lanes = self.enables.val() & !self.first_row.val();
            self.made.d.next.row = self.place.val().get_bits::<10>(6);
        }
    }
}

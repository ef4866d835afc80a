//! The MSI-X tables, in the layout that PCI gives them, but for the masks.

use viaduct_abi::registers::bar;

use crate::control::gate::Action;
use crate::prelude::*;

/// What a vector writes, and where.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Message {
    /// A multiple of 4.
    pub address: Bits<64>,
    pub data: Bits<32>,
}

/// Holds the messages of each function's 64 vectors. Reset leaves them alone.
///
/// `message` follows a read by one cycle, and holds until the next.
#[derive(LogicBlock, Default)]
pub(super) struct VectorTable {
    pub clock: Signal<In, Clock>,
    pub action: Signal<In, Action>,
    pub read: Signal<In, Bit>,
    pub owner: Signal<In, Bits<4>>,
    pub vector: Signal<In, Bits<6>>,
    pub message: Signal<Out, Message>,
    /// Without their two lowest bits, which are zero.
    low_addresses: Ram<Bits<30>, 1024>,
    high_addresses: Ram<Bits<32>, 1024>,
    payloads: Ram<Bits<32>, 1024>,
    written_row: Signal<Local, Bits<16>>,
    read_row: Signal<Local, Bits<16>>,
    writes: Signal<Local, Bit>,
    /// The access is to a vector's data and mask, not to its address.
    second_word: Signal<Local, Bit>,
}

impl Logic for VectorTable {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, low_addresses, high_addresses, payloads);
        self.writes.next = self.action.val().write
            && (self.action.val().address & 0x7_FC00) == bar::MSIX_TABLE.to_bits();
        self.second_word.next = self.action.val().address.get_bit(3);
        self.written_row.next = (bit_cast::<16, _>(self.action.val().function) << 6)
            | bit_cast::<16, _>(self.action.val().address.get_bits::<6>(4));
        self.read_row.next =
            (bit_cast::<16, _>(self.owner.val()) << 6) | bit_cast::<16, _>(self.vector.val());

        self.low_addresses.write.next =
            self.writes.val() && self.action.val().halves.get_bit(0) && !self.second_word.val();
        self.low_addresses.write_address.next = self.written_row.val();
        self.low_addresses.write_data.next = self.action.val().data.get_bits::<30>(2);
        self.high_addresses.write.next =
            self.writes.val() && self.action.val().halves.get_bit(1) && !self.second_word.val();
        self.high_addresses.write_address.next = self.written_row.val();
        self.high_addresses.write_data.next = self.action.val().data.get_bits::<32>(32);
        self.payloads.write.next =
            self.writes.val() && self.action.val().halves.get_bit(0) && self.second_word.val();
        self.payloads.write_address.next = self.written_row.val();
        self.payloads.write_data.next = self.action.val().data.get_bits::<32>(0);

        self.low_addresses.read.next = self.read.val();
        self.low_addresses.read_address.next = self.read_row.val();
        self.high_addresses.read.next = self.read.val();
        self.high_addresses.read_address.next = self.read_row.val();
        self.payloads.read.next = self.read.val();
        self.payloads.read_address.next = self.read_row.val();
        self.message.next.address = (bit_cast::<64, 32>(self.high_addresses.read_data.val()) << 32)
            | (bit_cast::<64, 30>(self.low_addresses.read_data.val()) << 2);
        self.message.next.data = self.payloads.read_data.val();
    }
}

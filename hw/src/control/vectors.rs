//! The MSI-X table, in the layout that PCI gives it.

use viaduct_abi::registers::bar;

use crate::bundles::*;
use crate::prelude::*;

/// What a vector writes, and where.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Message {
    /// A multiple of 4.
    pub address: Bits<64>,
    pub data: Bits<32>,
}

/// Holds 64 vectors. Reset leaves their messages alone, and masks them all unless `keep` is high in
/// the cycle after it.
///
/// It has one read port, without a register: while `read` is high it gives `value`, and otherwise
/// the `message` of `vector`.
#[derive(LogicBlock, Default)]
pub(super) struct VectorTable {
    pub clock: Signal<In, Clock>,
    pub keep: Signal<In, Bit>,
    pub access: Signal<In, RegisterAccess>,
    pub write: Signal<In, Bit>,
    pub read: Signal<In, Bit>,
    pub value: Signal<Out, Bits<64>>,
    pub vector: Signal<In, Bits<6>>,
    pub message: Signal<Out, Message>,
    pub unmasked: Signal<Out, Bits<64>>,
    /// Without their two lowest bits, which are zero.
    low_addresses: LutRam<Bits<30>, 64>,
    high_addresses: LutRam<Bits<32>, 64>,
    payloads: LutRam<Bits<32>, 64>,
    enables: DataReg<Bits<64>>,
    /// Low in the cycle after reset.
    awake: Reg<Bit>,
    offset: Signal<Local, Bits<19>>,
    in_table: Signal<Local, Bit>,
    /// The vector that the access names.
    named: Signal<Local, Bits<6>>,
    named_bit: Signal<Local, Bits<64>>,
    /// The access is to a vector's data and mask, not to its address.
    second_word: Signal<Local, Bit>,
    write_low: Signal<Local, Bit>,
    write_high: Signal<Local, Bit>,
    row: Signal<Local, Bits<6>>,
}

impl Logic for VectorTable {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, low_addresses, high_addresses, payloads);
        dff_setup!(self, clock, enables, awake);
        self.unmasked.next = self.enables.q.val();
        self.offset.next = self.access.val().address ^ bar::MSIX_TABLE.to_bits::<19>();
        self.in_table.next = !self.offset.val().get_bits::<9>(10).any();
        self.named.next = self.offset.val().get_bits::<6>(4);
        self.named_bit.next = bits::<64>(1) << self.named.val();
        self.second_word.next = self.offset.val().get_bit(3);

        self.write_low.next =
            self.write.val() && self.in_table.val() && self.access.val().halves.get_bit(0);
        self.write_high.next =
            self.write.val() && self.in_table.val() && self.access.val().halves.get_bit(1);
        self.low_addresses.write.next = self.write_low.val() && !self.second_word.val();
        self.low_addresses.write_address.next = self.named.val();
        self.low_addresses.write_data.next = self.access.val().data.get_bits::<30>(2);
        self.high_addresses.write.next = self.write_high.val() && !self.second_word.val();
        self.high_addresses.write_address.next = self.named.val();
        self.high_addresses.write_data.next = self.access.val().data.get_bits::<32>(32);
        self.payloads.write.next = self.write_low.val() && self.second_word.val();
        self.payloads.write_address.next = self.named.val();
        self.payloads.write_data.next = self.access.val().data.get_bits::<32>(0);
        if self.write_high.val() && self.second_word.val() {
            if self.access.val().data.get_bit(32) {
                self.enables.d.next = self.enables.q.val() & !self.named_bit.val();
            } else {
                self.enables.d.next = self.enables.q.val() | self.named_bit.val();
            }
        }

        self.awake.d.next = true;
        if !self.awake.q.val() && !self.keep.val() {
            self.enables.d.next = 0.into();
        }

        self.row.next = self.vector.val();
        if self.read.val() {
            self.row.next = self.named.val();
        }
        self.low_addresses.read_address.next = self.row.val();
        self.high_addresses.read_address.next = self.row.val();
        self.payloads.read_address.next = self.row.val();
        self.message.next.address = (bit_cast::<64, 32>(self.high_addresses.read_data.val()) << 32)
            | (bit_cast::<64, 30>(self.low_addresses.read_data.val()) << 2);
        self.message.next.data = self.payloads.read_data.val();

        if !self.in_table.val() {
            self.value.next = 0.into();
        } else if !self.second_word.val() {
            self.value.next = self.message.val().address;
        } else if self.enables.q.val().get_bit(self.named.val().index()) {
            self.value.next = bit_cast::<64, 32>(self.message.val().data);
        } else {
            self.value.next = bit_cast::<64, 32>(self.message.val().data) | 0x1_0000_0000_u64;
        }
    }
}

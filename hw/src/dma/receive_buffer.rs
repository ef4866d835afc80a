//! Holds the payload of incoming packets until it has been written to the host.

use crate::bundles::*;
use crate::prelude::*;

/// The rows in each of the two banks.
const BANK_ROWS: usize = 1024;

/// 128 KiB that are written by rows, and read 64 bytes at a time from any byte.
///
/// `data` follows a read by one cycle and holds until the next read. Offsets wrap.
#[derive(LogicBlock, Default)]
pub(super) struct ReceiveBuffer {
    pub clock: Signal<In, Clock>,
    pub fill: Signal<In, RowWrite>,
    pub read: Signal<In, Bit>,
    pub offset: Signal<In, Bits<17>>,
    pub data: Signal<Out, Bits<512>>,
    /// A read touches two neighbouring rows, so they lie in different banks.
    even: Ram<Bits<512>, BANK_ROWS>,
    odd: Ram<Bits<512>, BANK_ROWS>,
    /// Where the latest read started within its pair of rows.
    start: DataReg<Bits<7>>,
    pair: Signal<Local, Bits<16>>,
    from_even: Signal<Local, Bits<512>>,
    window: Signal<Local, Bits<512>>,
}

impl Logic for ReceiveBuffer {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, even, odd);
        dff_setup!(self, clock, start);
        self.even.write.next = self.fill.val().valid && !self.fill.val().row.get_bit(0);
        self.even.write_address.next = bit_cast::<16, _>(self.fill.val().row >> 1);
        self.even.write_data.next = self.fill.val().data;
        self.odd.write.next = self.fill.val().valid && self.fill.val().row.get_bit(0);
        self.odd.write_address.next = bit_cast::<16, _>(self.fill.val().row >> 1);
        self.odd.write_data.next = self.fill.val().data;

        self.pair.next = bit_cast::<16, _>(self.offset.val() >> 7);
        self.even.read.next = self.read.val();
        self.even.read_address.next = self.pair.val() + self.offset.val().get_bit(6);
        self.odd.read.next = self.read.val();
        self.odd.read_address.next = self.pair.val();
        if self.read.val() {
            self.start.d.next = self.offset.val().get_bits::<7>(0);
        }

        self.from_even.next =
            !bits::<512>(0) << (bit_cast::<9, _>(self.start.q.val().get_bits::<6>(0)) << 3);
        if self.start.q.val().get_bit(6) {
            self.from_even.next = !self.from_even.val();
        }
        self.window.next = (self.even.read_data.val() & self.from_even.val())
            | (self.odd.read_data.val() & !self.from_even.val());
        for i in 0..6 {
            if self.start.q.val().get_bit(i) {
                self.window.next = (self.window.val() >> (8_usize << i).to_bits::<9>())
                    | (self.window.val() << (512 - (8_usize << i)).to_bits::<9>());
            }
        }
        self.data.next = self.window.val();
    }
}

//! Where a client of the read engine receives its data.

use crate::bundles::*;
use crate::prelude::*;

/// A RAM of 64-byte rows that takes one [`Deposit`] every cycle.
///
/// `data` follows a read by one cycle and holds until the next read. A row can be read from the
/// cycle after its deposit. Row numbers wrap at the buffer's size.
#[derive(LogicBlock)]
pub struct ReadBuffer {
    pub clock: Signal<In, Clock>,
    pub deposit: Signal<In, Deposit>,
    pub deposit_valid: Signal<In, Bit>,
    pub read: Signal<In, Bit>,
    pub row: Signal<In, Bits<10>>,
    pub data: Signal<Out, Bits<512>>,
    /// A deposit touches two neighbouring rows, so they lie in different banks.
    even: ByteRam,
    odd: ByteRam,
    showing_odd: DataReg<Bit>,
    pair: Signal<Local, Bits<16>>,
}

impl ReadBuffer {
    /// `rows` is a power of two, from 4 to 1,024.
    pub fn new(rows: usize) -> Self {
        assert!(
            rows.is_power_of_two() && (4..=1024).contains(&rows),
            "a read buffer has a power of two of rows, from 4 to 1024, not {rows}"
        );
        Self {
            clock: Signal::default(),
            deposit: Signal::default(),
            deposit_valid: Signal::default(),
            read: Signal::default(),
            row: Signal::default(),
            data: Signal::default(),
            even: ByteRam::new(rows / 2),
            odd: ByteRam::new(rows / 2),
            showing_odd: DataReg::default(),
            pair: Signal::default(),
        }
    }
}

/// A buffer of 4 KiB, which holds the longest read.
impl Default for ReadBuffer {
    fn default() -> Self {
        Self::new(64)
    }
}

impl Logic for ReadBuffer {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, even, odd);
        dff_setup!(self, clock, showing_odd);

        self.pair.next = bit_cast::<16, _>(self.deposit.val().row >> 1);
        self.even.write.next = self.deposit_valid.val();
        self.even.write_data.next = self.deposit.val().data;
        self.odd.write.next = self.deposit_valid.val();
        self.odd.write_data.next = self.deposit.val().data;
        self.odd.write_address.next = self.pair.val();
        if self.deposit.val().row.get_bit(0) {
            self.odd.lanes.next = self.deposit.val().lanes;
            self.even.lanes.next = self.deposit.val().spill_lanes;
            self.even.write_address.next = self.pair.val() + 1;
        } else {
            self.odd.lanes.next = self.deposit.val().spill_lanes;
            self.even.lanes.next = self.deposit.val().lanes;
            self.even.write_address.next = self.pair.val();
        }

        self.even.read.next = self.read.val() && !self.row.val().get_bit(0);
        self.even.read_address.next = bit_cast::<16, _>(self.row.val() >> 1);
        self.odd.read.next = self.read.val() && self.row.val().get_bit(0);
        self.odd.read_address.next = bit_cast::<16, _>(self.row.val() >> 1);
        if self.read.val() {
            self.showing_odd.d.next = self.row.val().get_bit(0);
        }
        if self.showing_odd.q.val() {
            self.data.next = self.odd.read_data.val();
        } else {
            self.data.next = self.even.read_data.val();
        }
    }
}

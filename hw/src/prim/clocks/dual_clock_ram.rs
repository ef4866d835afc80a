//! Memory between two clocks.

use rust_hdl_core::prelude::*;

/// A block RAM of 128 rows that is written on one clock and read on another.
///
/// `read_data` follows a read by one cycle and holds until the next read. A row may be read only
/// once a [`Synchroniser`](crate::prim::Synchroniser) has told of its writing. Addresses wrap.
#[derive(LogicBlock, Default)]
pub struct DualClockRam<T: Synth> {
    pub write_clock: Signal<In, Clock>,
    pub write: Signal<In, Bit>,
    pub write_address: Signal<In, Bits<8>>,
    pub write_data: Signal<In, T>,
    pub read_clock: Signal<In, Clock>,
    pub read: Signal<In, Bit>,
    pub read_address: Signal<In, Bits<8>>,
    pub read_data: Signal<Out, T>,
}

impl<T: Synth> Logic for DualClockRam<T> {
    fn update(&mut self) {}

    fn connect(&mut self) {
        self.read_data.connect();
    }

    fn hdl(&self) -> Verilog {
        // A block RAM has no timed path from one port to the other, so it needs no constraint.
        let top_bit = T::BITS - 1;
        Verilog::Custom(format!(
            "(* ram_style = \"block\" *) reg [{top_bit}:0] cdc_rows [0:127];
always @(posedge write_clock) if (write) cdc_rows[write_address[6:0]] <= write_data;
always @(posedge read_clock) if (read) read_data <= cdc_rows[read_address[6:0]];"
        ))
    }
}

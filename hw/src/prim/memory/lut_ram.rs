//! Small memory that needs no clock to be read.

use rust_hdl_core::prelude::*;

/// A RAM of `DEPTH` rows, a power of two from 2 to 64. It starts with unknown contents.
///
/// `read_data` follows `read_address` in the same cycle, and shows a write from the next cycle on.
/// Addresses wrap at the depth.
#[derive(LogicBlock, Default)]
pub struct LutRam<T: Synth, const DEPTH: usize> {
    pub clock: Signal<In, Clock>,
    pub write: Signal<In, Bit>,
    pub write_address: Signal<In, Bits<6>>,
    pub write_data: Signal<In, T>,
    pub read_address: Signal<In, Bits<6>>,
    pub read_data: Signal<Out, T>,
}

impl<T: Synth, const DEPTH: usize> Logic for LutRam<T, DEPTH> {
    fn update(&mut self) {}

    fn connect(&mut self) {
        self.read_data.connect();
    }

    fn hdl(&self) -> Verilog {
        const { assert!(DEPTH.is_power_of_two() && DEPTH >= 2 && DEPTH <= 64) };
        let (top_bit, last_row, top_address) = (T::BITS - 1, DEPTH - 1, clog2(DEPTH) - 1);
        Verilog::Custom(format!(
            "(* ram_style = \"distributed\" *) reg [{top_bit}:0] rows [0:{last_row}];
wire [{top_bit}:0] row = rows[read_address[{top_address}:0]];
always @(*) read_data = row;
always @(posedge clock) if (write) rows[write_address[{top_address}:0]] <= write_data;"
        ))
    }
}

//! Memory.

use rust_hdl_core::prelude::*;

/// A RAM with one write port and one read port. It starts with unknown contents.
///
/// `read_data` follows a read by one cycle and holds until the next read. It is unknown if the
/// same row was written in the cycle of the read. Addresses wrap at the depth if that is a power
/// of two. Otherwise one beyond it reads as unknown, and must not be written.
#[derive(LogicBlock)]
pub struct Ram<T: Synth, const DEPTH: usize = 32> {
    pub clock: Signal<In, Clock>,
    pub write: Signal<In, Bit>,
    pub write_address: Signal<In, Bits<16>>,
    pub write_data: Signal<In, T>,
    pub read: Signal<In, Bit>,
    pub read_address: Signal<In, Bits<16>>,
    pub read_data: Signal<Out, T>,
    _depth: usize,
}

impl<T: Synth, const DEPTH: usize> Ram<T, DEPTH> {
    /// `depth` is from 2 to 65,536. It takes the place of `DEPTH`.
    pub fn new(depth: usize) -> Self {
        assert!(
            (2..=1 << 16).contains(&depth),
            "the depth of a RAM is from 2 to 65536, not {depth}"
        );
        Self {
            clock: Signal::default(),
            write: Signal::default(),
            write_address: Signal::default(),
            write_data: Signal::default(),
            read: Signal::default(),
            read_address: Signal::default(),
            read_data: Signal::default(),
            _depth: depth,
        }
    }
}

impl<T: Synth, const DEPTH: usize> Default for Ram<T, DEPTH> {
    fn default() -> Self {
        Self::new(DEPTH)
    }
}

impl<T: Synth, const DEPTH: usize> Logic for Ram<T, DEPTH> {
    fn update(&mut self) {}

    fn connect(&mut self) {
        self.read_data.connect();
    }

    fn hdl(&self) -> Verilog {
        let (top_bit, last_row, top_address) =
            (T::BITS - 1, self._depth - 1, clog2(self._depth) - 1);
        Verilog::Custom(format!(
            "(* no_rw_check *) reg [{top_bit}:0] rows [0:{last_row}];
always @(posedge clock) begin
    if (read) read_data <= rows[read_address[{top_address}:0]];
    if (write) rows[write_address[{top_address}:0]] <= write_data;
end"
        ))
    }
}

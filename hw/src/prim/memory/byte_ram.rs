//! Memory with byte enables.

use rust_hdl_core::prelude::*;

/// A [`Ram`](crate::prim::Ram) of 64-byte rows, in which a write sets only the bytes of `lanes`.
#[derive(LogicBlock)]
pub struct ByteRam {
    pub clock: Signal<In, Clock>,
    pub write: Signal<In, Bit>,
    pub lanes: Signal<In, Bits<64>>,
    pub write_address: Signal<In, Bits<16>>,
    pub write_data: Signal<In, Bits<512>>,
    pub read: Signal<In, Bit>,
    pub read_address: Signal<In, Bits<16>>,
    pub read_data: Signal<Out, Bits<512>>,
    _depth: usize,
}

impl ByteRam {
    /// `depth` is a power of two, from 2 to 65,536.
    pub fn new(depth: usize) -> Self {
        assert!(
            depth.is_power_of_two() && (2..=1 << 16).contains(&depth),
            "the depth of a RAM is a power of two from 2 to 65536, not {depth}"
        );
        Self {
            clock: Signal::default(),
            write: Signal::default(),
            lanes: Signal::default(),
            write_address: Signal::default(),
            write_data: Signal::default(),
            read: Signal::default(),
            read_address: Signal::default(),
            read_data: Signal::default(),
            _depth: depth,
        }
    }
}

impl Logic for ByteRam {
    fn update(&mut self) {}

    fn connect(&mut self) {
        self.read_data.connect();
    }

    // Each dword has a memory of its own, because Yosys takes minutes over 64 write ports of the
    // full width. The writes are blocking, which is safe because they follow the memory's only
    // read. For non-blocking ones, Verilator would clear and test 64 flags in every cycle.
    fn hdl(&self) -> Verilog {
        let (last_row, top_address) = (self._depth - 1, clog2(self._depth) - 1);
        Verilog::Custom(format!(
            "genvar dword;
generate for (dword = 0; dword < 16; dword = dword + 1) begin : column
    (* no_rw_check *) reg [31:0] rows [0:{last_row}];
    integer lane;
    always @(posedge clock) begin
        if (read) read_data[32*dword +: 32] <= rows[read_address[{top_address}:0]];
        /* verilator lint_off BLKSEQ */
        if (write) for (lane = 0; lane < 4; lane = lane + 1)
            if (lanes[4*dword + lane])
                rows[write_address[{top_address}:0]][8*lane +: 8] = write_data[32*dword + 8*lane +: 8];
        /* verilator lint_on BLKSEQ */
    end
end endgenerate"
        ))
    }
}

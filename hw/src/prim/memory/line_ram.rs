//! Wide rows that the host fills piece by piece.

use rust_hdl_core::prelude::*;

/// Holds 16 rows of 64 bytes in block RAM, which are written one 8-byte word at a time.
///
/// `q` follows a read by one cycle and holds until the next. Reset clears it, and no row.
#[derive(LogicBlock, Default)]
pub struct LineRam {
    pub clock: Signal<In, Clock>,
    pub write_row: Signal<In, Bits<4>>,
    /// Which 4-byte halves of `word` take `data`: bit 0 for the low one.
    pub halves: Signal<In, Bits<2>>,
    pub word: Signal<In, Bits<3>>,
    /// All words take them, whatever `word` is.
    pub every_word: Signal<In, Bit>,
    pub data: Signal<In, Bits<64>>,
    pub read: Signal<In, Bit>,
    pub read_row: Signal<In, Bits<4>>,
    pub q: Signal<Out, Bits<512>>,
}

impl Logic for LineRam {
    fn update(&mut self) {}

    fn connect(&mut self) {
        self.q.connect();
    }

    // The writes are blocking, for the reason that `ByteRam` gives.
    fn hdl(&self) -> Verilog {
        let lanes = |text: fn(usize) -> String| (0..16).map(text).collect::<String>();
        let memories = lanes(|lane| {
            format!("(* no_rw_check, ram_style = \"block\" *) reg [31:0] lane{lane} [0:15];\n")
        });
        let reads =
            lanes(|lane| format!("        q[{}+:32] <= lane{lane}[read_row];\n", 32 * lane));
        let writes = lanes(|lane| {
            let (word, half) = (lane / 2, lane % 2);
            format!(
                "        if ((every_word || word == {word}) && halves[{half}]) \
                 lane{lane}[write_row] = data[{}+:32];\n",
                32 * half
            )
        });
        Verilog::Custom(format!(
            "{memories}always @(posedge clock) begin
    if (reset) q <= 0; else if (read) begin
{reads}    end
    /* verilator lint_off BLKSEQ */
    if (|halves) begin
{writes}    end
    /* verilator lint_on BLKSEQ */
end"
        ))
    }
}

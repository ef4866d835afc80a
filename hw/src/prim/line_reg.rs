//! A wide register that the host fills piece by piece.

use rust_hdl_core::prelude::*;

/// Holds 64 bytes, which are written one 8-byte word at a time. Reset clears it.
#[derive(LogicBlock, Default)]
pub struct LineReg {
    pub clock: Signal<In, Clock>,
    /// Which 4-byte halves of `word` take `data`: bit 0 for the low one.
    pub halves: Signal<In, Bits<2>>,
    pub word: Signal<In, Bits<3>>,
    pub data: Signal<In, Bits<64>>,
    /// Clears every word but the first.
    pub truncate: Signal<In, Bit>,
    pub q: Signal<Out, Bits<512>>,
}

impl Logic for LineReg {
    fn update(&mut self) {}

    fn connect(&mut self) {
        self.q.connect();
    }

    fn hdl(&self) -> Verilog {
        let writes: String = (0..16)
            .map(|lane| {
                let (word, half) = (lane / 2, lane % 2);
                let (to, from) = (32 * lane, 32 * half);
                format!(
                    "        if (word == {word} && halves[{half}]) q[{to}+:32] <= data[{from}+:32];\n"
                )
            })
            .collect();
        Verilog::Custom(format!(
            "always @(posedge clock) begin
    if (|halves) begin
{writes}    end
    if (reset) q[63:0] <= 0;
    if (reset || truncate) q[511:64] <= 0;
end"
        ))
    }
}

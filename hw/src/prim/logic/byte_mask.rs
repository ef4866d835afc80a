//! Clears the bytes of a beat that are not part of its frame.

use rust_hdl_core::prelude::*;

/// Passes `data` on in the same cycle. Under `enable`, bytes whose `keep` bit is low become zero.
#[derive(LogicBlock, Default)]
pub struct ByteMask {
    pub enable: Signal<In, Bit>,
    pub data: Signal<In, Bits<512>>,
    pub keep: Signal<In, Bits<64>>,
    pub masked: Signal<Out, Bits<512>>,
}

impl Logic for ByteMask {
    fn update(&mut self) {}

    fn connect(&mut self) {
        self.masked.connect();
    }

    fn hdl(&self) -> Verilog {
        let clears: String = (0..64)
            .map(|byte| format!("        if (!keep[{byte}]) masked[{}+:8] = 0;\n", 8 * byte))
            .collect();
        Verilog::Custom(format!(
            "always @(*) begin
    masked = data;
    if (enable) begin
{clears}    end
end"
        ))
    }
}

//! Resets that differ from the one that comes with a clock.
//!
//! Each block here has an `inner_clock`. A child that is connected to it gets the block's own
//! `clock`, straight from the parent's port, with another reset.

use rust_hdl_core::prelude::*;

use crate::prim::syntax::nets;

/// Lets logic reset some of its children.
#[derive(LogicBlock, Default)]
pub struct Restart {
    pub clock: Signal<In, Clock>,
    pub restart: Signal<In, Bit>,
    /// Is in reset while `clock` is, and in each cycle in which `restart` is high.
    pub inner_clock: Signal<Out, Clock>,
}

impl Logic for Restart {
    fn update(&mut self) {}

    fn connect(&mut self) {
        self.inner_clock.connect();
    }

    fn hdl(&self) -> Verilog {
        nets(
            "assign inner_clock = clock;
assign inner_reset = reset || restart;",
        )
    }
}

/// Makes a synchronous reset of one that may come at any time, even while the clock stands still.
///
/// The inner reset rises within three cycles of the outer one, lasts for two at least, and falls
/// within five cycles of its end. It is also high for the first four cycles after power-on.
#[derive(LogicBlock, Default)]
pub struct ResetSynchroniser {
    pub clock: Signal<In, Clock>,
    pub inner_clock: Signal<Out, Clock>,
}

impl Logic for ResetSynchroniser {
    fn update(&mut self) {}

    fn connect(&mut self) {
        self.inner_clock.connect();
    }

    // In SystemVerilog a value given in a declaration wakes no process, so its readers stay unknown.
    fn hdl(&self) -> Verilog {
        nets(
            "(* ASYNC_REG = \"TRUE\" *) reg [1:0] cdc_caught;
(* ASYNC_REG = \"TRUE\" *) reg cdc_first;
(* ASYNC_REG = \"TRUE\" *) reg cdc_second;
initial cdc_caught = 3;
initial cdc_first = 1;
initial cdc_second = 1;
always @(posedge clock or posedge reset)
    if (reset) cdc_caught <= 3; else cdc_caught <= {cdc_caught[0], 1'b0};
always @(posedge clock) begin
    cdc_first <= cdc_caught[1];
    cdc_second <= cdc_first;
end
assign inner_clock = clock;
assign inner_reset = cdc_second;",
        )
    }
}

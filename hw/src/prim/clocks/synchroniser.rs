//! Levels and counts that pass from one clock to another.
//!
//! [`Design::constraints`](crate::emit::Design::constraints) finds each crossing by the names of
//! its registers, which start with `cdc_`.

use crate::prelude::*;
use crate::prim::syntax::nets;

/// Shows a value on another clock. At most one of its bits may change in a cycle.
///
/// The value passes one register on `from_clock` and two on `to_clock`, so one that lasts for less
/// than two cycles of `to_clock` may be missed. They are zero at power-on, and ignore both resets.
#[derive(LogicBlock, Default)]
pub struct Synchroniser<T: Synth> {
    pub from_clock: Signal<In, Clock>,
    pub sent: Signal<In, T>,
    /// The first register, which is on `from_clock`.
    pub launched: Signal<Out, T>,
    pub to_clock: Signal<In, Clock>,
    pub seen: Signal<Out, T>,
}

impl<T: Synth> Logic for Synchroniser<T> {
    fn update(&mut self) {}

    fn connect(&mut self) {
        self.launched.connect();
        self.seen.connect();
    }

    fn hdl(&self) -> Verilog {
        let range = match T::BITS {
            1 => String::new(),
            bits => format!(" [{}:0]", bits - 1),
        };
        nets(&format!(
            "(* DONT_TOUCH = \"TRUE\" *) reg{range} cdc_launch;
(* ASYNC_REG = \"TRUE\" *) reg{range} cdc_first;
(* ASYNC_REG = \"TRUE\" *) reg{range} cdc_second;
initial cdc_launch = 0;
initial cdc_first = 0;
initial cdc_second = 0;
always @(posedge from_clock) cdc_launch <= sent;
always @(posedge to_clock) begin
    cdc_first <= cdc_launch;
    cdc_second <= cdc_first;
end
assign launched = cdc_launch;
assign seen = cdc_second;"
        ))
    }
}

/// Counts events on one clock, and shows the count on another. It wraps, and ignores both resets.
///
/// Each value that is seen is one that the count has had, except just after `clear`.
#[derive(LogicBlock, Default)]
pub struct GrayCount {
    pub clock: Signal<In, Clock>,
    pub step: Signal<In, Bit>,
    pub clear: Signal<In, Bit>,
    pub count: Signal<Out, Bits<8>>,
    pub to_clock: Signal<In, Clock>,
    /// The count in Gray code, which is `count ^ (count >> 1)`. It comes straight from registers.
    pub seen_gray: Signal<Out, Bits<8>>,
    /// The same in binary, which costs two LUTs of depth.
    pub seen: Signal<Out, Bits<8>>,
    binary: DataReg<Bits<8>>,
    gray: Synchroniser<Bits<8>>,
    updated: Signal<Local, Bits<8>>,
    folded: Signal<Local, Bits<8>>,
}

impl Logic for GrayCount {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, binary);
        self.gray.from_clock.next = self.clock.val();
        self.gray.to_clock.next = self.to_clock.val();
        self.count.next = self.binary.q.val();

        self.updated.next = self.binary.q.val();
        if self.clear.val() {
            self.updated.next = 0.into();
        } else if self.step.val() {
            self.updated.next = self.binary.q.val() + 1;
        }
        self.binary.d.next = self.updated.val();
        self.gray.sent.next = self.updated.val() ^ (self.updated.val() >> 1);

        self.seen_gray.next = self.gray.seen.val();
        self.folded.next = self.gray.seen.val() ^ (self.gray.seen.val() >> 4);
        self.folded.next = self.folded.val() ^ (self.folded.val() >> 2);
        self.seen.next = self.folded.val() ^ (self.folded.val() >> 1);
    }
}

//! Converts the four PCIe streams between the core's 512 bits and the 256 of a Gen3 x8 block.
//!
//! Both are dword-aligned. Only RC is straddled: by two TLPs at 256 bits, and by four at 512.

mod completions;
mod halver;
mod joiner;
mod requests;

use crate::bundles::*;
use crate::prelude::*;
use completions::CompletionWidener;
use halver::Halver;
use requests::RequestWidener;

/// A 256-bit AXI stream that the card drives, with `USER` user bits and a keep bit for each dword.
#[derive(LogicInterface, Default)]
#[join = "NarrowIn"]
pub struct NarrowOut<const USER: usize> {
    pub tdata: Signal<Out, Bits<256>>,
    pub tkeep: Signal<Out, Bits<8>>,
    pub tlast: Signal<Out, Bit>,
    pub tuser: Signal<Out, Bits<USER>>,
    pub tvalid: Signal<Out, Bit>,
    pub tready: Signal<In, Bit>,
}

/// A 256-bit AXI stream that the card takes.
#[derive(LogicInterface, Default)]
#[join = "NarrowOut"]
pub struct NarrowIn<const USER: usize> {
    pub tdata: Signal<In, Bits<256>>,
    pub tkeep: Signal<In, Bits<8>>,
    pub tlast: Signal<In, Bit>,
    pub tuser: Signal<In, Bits<USER>>,
    pub tvalid: Signal<In, Bit>,
    pub tready: Signal<Out, Bit>,
}

/// Passes 256 bits a cycle on each stream, one cycle after all of a beat has come.
///
/// A TLP that the core gives without a gap leaves without one. Of `tuser`, parity is not carried,
/// nor what the core leaves zero: sequence numbers, and discontinue on RQ and CC.
#[derive(LogicBlock, Default)]
pub struct Gearbox {
    pub clock: Signal<In, Clock>,
    pub cq: NarrowIn<88>,
    pub cc: NarrowOut<33>,
    pub rq: NarrowOut<62>,
    pub rc: NarrowIn<75>,
    pub core_cq: AxisOut<16, 183>,
    pub core_cc: AxisIn<16, 81>,
    pub core_rq: AxisIn<16, 137>,
    pub core_rc: AxisOut<16, 161>,
    pub idle: Signal<Out, Bit>,
    requests_in: RequestWidener,
    answers_out: Halver<81, 33>,
    requests_out: Halver<137, 62>,
    answers_in: CompletionWidener,
}

impl Logic for Gearbox {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, requests_in, answers_out);
        clock!(self, clock, requests_out, answers_in);
        NarrowIn::<88>::link(&mut self.cq, &mut self.requests_in.narrow);
        AxisOut::<16, 183>::link(&mut self.core_cq, &mut self.requests_in.wide);
        NarrowIn::<75>::link(&mut self.rc, &mut self.answers_in.narrow);
        AxisOut::<16, 161>::link(&mut self.core_rc, &mut self.answers_in.wide);

        AxisIn::<16, 81>::link(&mut self.core_cc, &mut self.answers_out.wide);
        NarrowOut::<33>::link(&mut self.cc, &mut self.answers_out.narrow);
        self.answers_out.user.next = 0.into();

        // The byte enables of a request's first dword, and then those of its last.
        AxisIn::<16, 137>::link(&mut self.core_rq, &mut self.requests_out.wide);
        NarrowOut::<62>::link(&mut self.rq, &mut self.requests_out.narrow);
        self.requests_out.user.next = bit_cast::<8, _>(self.core_rq.tuser.val().get_bits::<4>(0))
            | (bit_cast::<8, _>(self.core_rq.tuser.val().get_bits::<4>(8)) << 4);

        self.idle.next = self.requests_in.idle.val()
            && self.answers_out.idle.val()
            && self.requests_out.idle.val()
            && self.answers_in.idle.val();
    }
}

//! Slows the Read responses of a VI whose peer has sent a CNP.

use crate::bundles::*;
use crate::prelude::*;

/// After a CNP, the VI's next Read response is the last of its function's lane for a while.
///
/// A responder has no window to close, so it yields time: the rest of a period of 2,048 cycles, or
/// 8.2 µs, which starts with the first CNP. A lane sends at least one packet in each period,
/// however many CNPs come. Of each function, only the VI that was notified last is watched.
#[derive(LogicBlock, Default)]
pub struct Brake {
    pub clock: Signal<In, Clock>,
    pub notified: Signal<In, Subject>,
    /// The VI whose Read the responder is answering.
    pub reader: Signal<In, Subject>,
    /// The responder's turn must end with its next packet. It follows `reader` by a cycle.
    pub braking: Signal<Out, Bit>,
    /// It has ended.
    pub turn_over: Signal<In, Bit>,
    /// The functions whose lanes must wait, from the cycle after that.
    pub braked: Signal<Out, Bits<9>>,
    pub idle: Signal<Out, Bit>,
    vis: LutRam<Bits<16>, 16>,
    /// The functions that have had a CNP, and have not waited for it yet.
    warned: Reg<Bits<9>>,
    waiting: Reg<Bits<9>>,
    aimed: Reg<Bit>,
    cycles: Reg<Bits<11>>,
    own: Signal<Local, Bits<9>>,
    remaining: Signal<Local, Bits<9>>,
}

impl Logic for Brake {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, vis);
        dff_setup!(self, clock, warned, waiting, aimed, cycles);
        self.braking.next = self.aimed.q.val();
        self.braked.next = self.waiting.q.val();
        self.idle.next = !self.warned.q.val().any() && !self.waiting.q.val().any();
        self.vis.write.next = self.notified.val().valid;
        self.vis.write_address.next = bit_cast::<6, _>(self.notified.val().function);
        self.vis.write_data.next = self.notified.val().vi;
        self.vis.read_address.next = bit_cast::<6, _>(self.reader.val().function);

        self.own.next = bits::<9>(1) << self.reader.val().function;
        self.remaining.next = self.warned.q.val();
        self.aimed.d.next = false;
        self.cycles.d.next = 0.into();
        if !self.idle.val() {
            self.cycles.d.next = self.cycles.q.val() + 1;
            self.aimed.d.next = self.reader.val().valid
                && (self.warned.q.val() & self.own.val()).any()
                && self.vis.read_data.val() == self.reader.val().vi;
            if self.cycles.q.val().all() {
                // A CNP that found no response to slow was for the VI's requests.
                self.remaining.next = self.warned.q.val() & self.waiting.q.val();
                self.waiting.d.next = 0.into();
            } else if self.aimed.q.val() && self.turn_over.val() {
                self.remaining.next = self.warned.q.val() & !self.own.val();
                self.waiting.d.next = self.waiting.q.val() | self.own.val();
            }
        }
        self.warned.d.next = self.remaining.val();
        if self.notified.val().valid {
            self.warned.d.next =
                self.remaining.val() | (bits::<9>(1) << self.notified.val().function);
        }
    }
}

//! Decides where an outgoing frame goes.

use super::filter::Filter;
use super::matcher::{Functions, Matcher};
use crate::bundles::*;
use crate::net::layout::{BASE_BITS, BaseHeaders};
use crate::prelude::*;

/// Whose a frame is.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct Sender {
    pub function: Bits<4>,
    pub vlan: Bits<12>,
    /// That of its tag, if it gets one.
    pub priority: Bits<3>,
    pub station: Station,
    pub raw: Bit,
    /// This is a broadcast's second copy, for the card's other functions.
    pub echo: Bit,
}

#[derive(LogicState, Clone, Copy, Debug, PartialEq)]
pub enum Way {
    Wire,
    /// It turns round within the core.
    Inside,
    Nowhere,
    /// Nowhere, and it counts against its sender.
    Forged,
}

/// What is to happen to a frame.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct Course {
    pub way: Way,
    pub function: Bits<4>,
    pub vlan: Bits<12>,
    pub priority: Bits<3>,
    pub echo: Bit,
}

/// Switches a frame inside if a function of its sender's VLAN has its address.
///
/// It takes a frame every other cycle. The course shows three cycles after `start`, and holds.
#[derive(LogicBlock, Default)]
pub struct Router {
    pub clock: Signal<In, Clock>,
    pub sharing: Signal<In, Sharing>,
    pub setting: Signal<In, Setting>,
    /// Function 0's frames to itself go to the wire.
    pub no_shortcut: Signal<In, Bit>,
    /// `data` is a frame's first beat.
    pub start: Signal<In, Bit>,
    pub data: Signal<In, Bits<512>>,
    /// It is read in the cycle after `start`.
    pub sender: Signal<In, Sender>,
    pub course: Signal<Out, Course>,
    base: ByteSwap<Bits<BASE_BITS>, BaseHeaders>,
    matcher: Matcher,
    filter: Filter,
    matching: Reg<Bit>,
    deciding: Reg<Bit>,
    /// The course, if the frame's addresses change nothing.
    draft: DataReg<Course>,
    decided: DataReg<Course>,
    own: Signal<Local, Functions>,
    adapter: Signal<Local, Bit>,
}

impl Logic for Router {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, base, matcher, filter);
        dff_setup!(self, clock, matching, deciding, draft, decided);
        self.course.next = self.decided.q.val();
        self.base.enable.next = self.start.val();
        self.base.d.next = self.data.val().get_bits::<BASE_BITS>(0);
        self.matching.d.next = self.start.val();
        self.deciding.d.next = self.matching.q.val();

        self.matcher.sharing.next = self.sharing.val();
        self.matcher.setting.next = self.setting.val();
        self.matcher.enable.next = self.matching.q.val();
        self.matcher.mac.next = self.base.q.val().ethernet.destination;
        self.matcher.vlan.next = self.sender.val().vlan;
        self.filter.enable.next = self.matching.q.val();
        self.filter.base.next = self.base.q.val();
        self.filter.raw.next = self.sender.val().raw;
        self.filter.station.next = self.sender.val().station;
        if self.matching.q.val() {
            self.draft.d.next.way = Way::Wire;
            self.draft.d.next.function = self.sender.val().function;
            self.draft.d.next.vlan = self.sender.val().vlan;
            self.draft.d.next.priority = self.sender.val().priority;
            self.draft.d.next.echo = self.sender.val().echo;
        }

        self.own.next = bits::<9>(1) << self.draft.q.val().function;
        self.adapter.next = self.draft.q.val().function.any();
        if self.deciding.q.val() {
            self.decided.d.next = self.draft.q.val();
            // A function that is cut is no member of its own VLAN.
            if !(self.matcher.members.val() & self.own.val()).any() {
                self.decided.d.next.way = Way::Nowhere;
            } else if self.adapter.val() && !self.filter.allowed.val() {
                self.decided.d.next.way = Way::Forged;
            } else if self.draft.q.val().echo {
                self.decided.d.next.way = Way::Nowhere;
                if self.matcher.members.val() != self.own.val() {
                    self.decided.d.next.way = Way::Inside;
                }
            } else if self.matcher.owners.val().get_bits::<8>(1).any()
                || (self.matcher.owners.val().get_bit(0)
                    && (self.adapter.val() || !self.no_shortcut.val()))
            {
                self.decided.d.next.way = Way::Inside;
            }
        }
    }
}

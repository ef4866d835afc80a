//! Decides whom an incoming frame is for.

use viaduct_abi::adapters::functions;
use viaduct_abi::commands::reserved;

use super::directory::{Directory, Identity};
use super::matcher::{FUNCTIONS, Functions, Lowest, Matcher};
use crate::bundles::formats::Window;
use crate::bundles::*;
use crate::net::layout::Origin;
use crate::prelude::*;

/// The functions that get a frame.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct Audience {
    pub first: Bits<4>,
    /// Only a broadcast or a multicast has any.
    pub others: Functions,
    pub other_count: Bits<4>,
    pub sender: Bits<4>,
    /// The function that answers for the room that it takes: its sender, so that no function can
    /// use up another's, or for a frame from the wire its first recipient.
    pub payer: Bits<4>,
}

/// Finds the function that has a frame's address in its VLAN. A broadcast or a multicast is for all
/// there that have a raw VI, but its sender.
///
/// It takes a frame every cycle. `foreign` and `unheard` follow `valid` by one cycle, and
/// `audience` and `identity` by two.
#[derive(LogicBlock, Default)]
pub struct Recipients {
    pub clock: Signal<In, Clock>,
    pub sharing: Signal<In, Sharing>,
    pub setting: Signal<In, Setting>,
    pub valid: Signal<In, Bit>,
    pub destination: Signal<In, Bits<48>>,
    pub origin: Signal<In, Origin>,
    /// It is for no function.
    pub foreign: Signal<Out, Bit>,
    /// None that it is for has any VI.
    pub unheard: Signal<Out, Bit>,
    pub audience: Signal<Out, Audience>,
    /// That of the first of the audience.
    pub identity: Signal<Out, Identity>,
    matcher: Matcher,
    lowest: Lowest,
    directory: Directory,
    has_raw_vi: Reg<Functions>,
    matched: Reg<Bit>,
    to_group: DataReg<Bit>,
    sender: DataReg<Bits<4>>,
    /// All but the sender.
    strangers: DataReg<Functions>,
    chosen: DataReg<Audience>,
    found: DataReg<Identity>,
    window: Signal<Local, Window>,
    own: Signal<Local, Functions>,
    named: Signal<Local, Functions>,
    others: Signal<Local, Bits<4>>,
}

impl Logic for Recipients {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, matcher, directory);
        dff_setup!(self, clock, has_raw_vi, matched, to_group, sender);
        dff_setup!(self, clock, strangers, chosen, found);
        self.identity.next = self.found.q.val();

        self.window.next = self.setting.val().value.into();
        if self.setting.val().topic == Topic::Vis {
            self.has_raw_vi.d.next = self.has_raw_vi.q.val().replace_bit(
                self.setting.val().function.index(),
                self.window.val().count.get_bits::<17>(0) > reserved::RAW_VI.to_bits(),
            );
        }

        self.matcher.sharing.next = self.sharing.val();
        self.matcher.setting.next = self.setting.val();
        self.matcher.enable.next = self.valid.val();
        self.matcher.mac.next = self.destination.val();
        self.matcher.vlan.next = self.origin.val().vlan;
        self.matched.d.next = self.valid.val();
        self.own.next = bits::<9>(1) << self.origin.val().sender;
        if self.valid.val() {
            // The low bit of an address's first byte marks a broadcast or a multicast.
            self.to_group.d.next = self.destination.val().get_bit(40);
            self.sender.d.next = self.origin.val().sender;
            self.strangers.d.next = !self.own.val();
        }

        self.named.next = self.matcher.owners.val();
        self.lowest.set.next = self.matcher.owners.val();
        if self.to_group.q.val() {
            self.named.next = self.matcher.members.val() & self.strangers.q.val();
            self.lowest.set.next = self.named.val() & self.has_raw_vi.q.val();
        }
        self.foreign.next = !self.named.val().any();
        self.unheard.next = !(self.named.val() & self.has_raw_vi.q.val()).any();
        self.directory.setting.next = self.setting.val();
        self.directory.number.next = self.lowest.number.val();
        if self.matched.q.val() {
            self.found.d.next = self.directory.identity.val();
            self.chosen.d.next.first = self.lowest.number.val();
            self.chosen.d.next.sender = self.sender.q.val();
            self.chosen.d.next.payer = self.sender.q.val();
            if self.sender.q.val() == functions::COUNT.to_bits() {
                self.chosen.d.next.payer = self.lowest.number.val();
            }
            self.chosen.d.next.other_count = 0.into();
            self.chosen.d.next.others = 0.into();
            if self.to_group.q.val() {
                self.chosen.d.next.others = self.lowest.rest.val();
            }
        }

        self.others.next = 0.into();
        for i in 1..FUNCTIONS {
            self.others.next = self.others.val() + self.chosen.q.val().others.get_bit(i);
        }
        self.audience.next = self.chosen.q.val();
        self.audience.next.other_count = self.others.val();
    }
}

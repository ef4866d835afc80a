//! The functions, by address.

use viaduct_abi::adapters::functions;

use crate::bundles::formats::Membership;
use crate::bundles::*;
use crate::prelude::*;

pub const FUNCTIONS: usize = functions::COUNT as usize;

/// A bit for each function.
pub type Functions = Bits<FUNCTIONS>;

/// Finds the functions that an address names, when enabled. They show a cycle later, and hold.
///
/// It passes over those that are cut, and over all adapters while the card is not shared.
#[derive(LogicBlock, Default)]
pub struct Matcher {
    pub clock: Signal<In, Clock>,
    pub sharing: Signal<In, Sharing>,
    pub setting: Signal<In, Setting>,
    pub enable: Signal<In, Bit>,
    pub mac: Signal<In, Bits<48>>,
    pub vlan: Signal<In, Bits<12>>,
    /// Those in the VLAN.
    pub members: Signal<Out, Functions>,
    /// Those of them that have the address.
    pub owners: Signal<Out, Functions>,
    memberships: [DataReg<Membership>; FUNCTIONS],
    in_vlan: DataReg<Functions>,
    addressed: DataReg<Functions>,
    member: Signal<Local, Membership>,
    live: Signal<Local, Functions>,
    same_vlan: Signal<Local, Functions>,
    same_mac: Signal<Local, Functions>,
}

impl Logic for Matcher {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, in_vlan, addressed);
        self.members.next = self.in_vlan.q.val();
        self.owners.next = self.addressed.q.val();

        for i in 0..FUNCTIONS {
            self.memberships[i].clock.next = self.clock.val();
            self.memberships[i].d.next = self.memberships[i].q.val();
            if self.setting.val().topic == Topic::Membership
                && self.setting.val().function.index() == i
            {
                self.memberships[i].d.next = self.setting.val().value.into();
            }
        }

        self.live.next = 1.into();
        if self.sharing.val().shared {
            self.live.next = !self.sharing.val().cut;
        }
        self.member.next = ZERO.val();
        self.same_vlan.next = 0.into();
        self.same_mac.next = 0.into();
        if self.enable.val() {
            for i in 0..FUNCTIONS {
                self.member.next = self.memberships[i].q.val();
                self.same_vlan.next = self
                    .same_vlan
                    .val()
                    .replace_bit(i, self.member.val().vlan == self.vlan.val());
                self.same_mac.next = self
                    .same_mac
                    .val()
                    .replace_bit(i, self.member.val().mac == self.mac.val());
            }
            self.in_vlan.d.next = self.live.val() & self.same_vlan.val();
            self.addressed.d.next = self.live.val() & self.same_vlan.val() & self.same_mac.val();
        }
    }
}

/// Takes the lowest function out of a set, in the same cycle. An empty set gives function 0.
#[derive(LogicBlock, Default)]
pub struct Lowest {
    pub set: Signal<In, Functions>,
    pub number: Signal<Out, Bits<4>>,
    pub rest: Signal<Out, Functions>,
    found: Signal<Local, Bit>,
}

impl Logic for Lowest {
    #[hdl_gen]
    fn update(&mut self) {
        self.rest.next = self.set.val() & (self.set.val() - 1);
        self.number.next = 0.into();
        self.found.next = false;
        for i in 0..FUNCTIONS {
            if self.set.val().get_bit(i) && !self.found.val() {
                self.number.next = i.to_bits();
                self.found.next = true;
            }
        }
    }
}

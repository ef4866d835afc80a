//! Says what a frame costs its function.

use viaduct_abi::wire::ethernet;

use crate::bundles::formats::Membership;
use crate::bundles::*;
use crate::net::switch::matcher::Functions;
use crate::prelude::*;

/// Adds all else that a frame takes of the wire: filler, VLAN tag, preamble, FCS and gap.
///
/// It takes a frame every cycle, and gives its charge two cycles later.
#[derive(LogicBlock, Default)]
pub struct Meter {
    pub clock: Signal<In, Clock>,
    pub setting: Signal<In, Setting>,
    pub frame: Signal<In, Passage>,
    pub charge: Signal<Out, Passage>,
    has_vlan: Reg<Functions>,
    bare: Reg<Passage>,
    charged: Reg<Passage>,
    membership: Signal<Local, Membership>,
    padded: Signal<Local, Bits<13>>,
    added: Signal<Local, Bits<13>>,
}

impl Logic for Meter {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, has_vlan, bare, charged);
        self.charge.next = self.charged.q.val();

        self.membership.next = self.setting.val().value.into();
        if self.setting.val().topic == Topic::Membership {
            self.has_vlan.d.next = self.has_vlan.q.val().replace_bit(
                self.setting.val().function.index(),
                self.membership.val().vlan.any(),
            );
        }

        self.bare.d.next = self.frame.val();
        self.padded.next = self.bare.q.val().bytes;
        if self.bare.q.val().bytes < ethernet::MIN_FRAME_BYTES.to_bits() {
            self.padded.next = ethernet::MIN_FRAME_BYTES.to_bits();
        }
        self.added.next = ethernet::OVERHEAD_BYTES.to_bits();
        if bit_cast::<1, _>(self.has_vlan.q.val() >> self.bare.q.val().function).any() {
            self.added.next = (ethernet::OVERHEAD_BYTES + ethernet::TAG_BYTES).to_bits();
        }
        self.charged.d.next = self.bare.q.val();
        self.charged.d.next.bytes = self.padded.val() + self.added.val();
    }
}

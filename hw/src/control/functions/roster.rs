//! Which functions exist, and which of them are resetting or stalled.

use viaduct_abi::adapters::adapter;
use viaduct_abi::commands::reserved;
use viaduct_abi::registers::register;

use crate::bundles::formats::{FunctionStatus, Membership};
use crate::bundles::*;
use crate::control::gate::Action;
use crate::prelude::*;

/// Keeps a few bits for each function, and decides what kind of reset one gets.
///
/// Function 0 resets the whole card unless that is shared. Any other reset is the function's own,
/// and lasts until the action that wipes it. The card stays shared while an adapter is enabled or
/// leaving, and while function 0 is cut off.
#[derive(LogicBlock, Default)]
pub(in crate::control) struct Roster {
    pub clock: Signal<In, Clock>,
    pub action: Signal<In, Action>,
    pub setting: Signal<In, Setting>,
    pub flr: Signal<In, Bits<9>>,
    pub flr_done: Signal<Out, Bits<9>>,
    /// An FLR of function 0 is served here, and must not reset the card.
    pub takes_flr: Signal<Out, Bit>,
    pub card_reset_asked: Signal<Out, Bit>,
    /// Pulses.
    pub stalls: Signal<In, Bits<9>>,
    pub resetting: Signal<Out, Bits<9>>,
    /// This and `sharing` follow a change by a cycle.
    pub open: Signal<Out, Bits<9>>,
    pub sharing: Signal<Out, Sharing>,
    /// Of the action's function, without `pinned` and `vlan`.
    pub status: Signal<Out, FunctionStatus>,
    /// The action's function is in an FLR.
    pub in_flr: Signal<Out, Bit>,
    pub idle: Signal<Out, Bit>,
    /// The adapters that are enabled.
    members: Reg<Bits<9>>,
    /// Those that have been disabled, and are not yet reset.
    leaving: Reg<Bits<9>>,
    in_reset: Reg<Bits<9>>,
    stalled: Reg<Bits<9>>,
    in_use: Reg<Bits<9>>,
    flr_seen: Reg<Bits<9>>,
    flr_served: Reg<Bits<9>>,
    card_reset: Reg<Bit>,
    was_open: Reg<Bits<9>>,
    was_sharing: Reg<Sharing>,
    subject: Signal<Local, Bits<9>>,
    told: Signal<Local, Bits<9>>,
    membership: Signal<Local, Membership>,
    shared: Signal<Local, Bit>,
    working: Signal<Local, Bits<9>>,
    shown_resets: Signal<Local, Bits<9>>,
    new_flr: Signal<Local, Bits<9>>,
    asked: Signal<Local, Bits<9>>,
    wiped: Signal<Local, Bits<9>>,
}

impl Logic for Roster {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, members, leaving, in_reset, stalled, in_use);
        dff_setup!(self, clock, flr_seen, flr_served, card_reset);
        dff_setup!(self, clock, was_open, was_sharing);
        self.shared.next = self.members.q.val().any()
            || self.leaving.q.val().any()
            || self.in_reset.q.val().get_bit(0)
            || self.stalled.q.val().get_bit(0);
        self.working.next =
            (self.members.q.val() | 1) & !self.in_reset.q.val() & !self.stalled.q.val();
        self.was_open.d.next = self.working.val();
        self.was_sharing.d.next = ZERO.val();
        if self.shared.val() {
            self.was_sharing.d.next.shared = true;
            self.was_sharing.d.next.cut = !self.working.val();
        }
        self.open.next = self.was_open.q.val();
        self.sharing.next = self.was_sharing.q.val();
        self.resetting.next = self.in_reset.q.val();
        self.card_reset_asked.next = self.card_reset.q.val();
        self.flr_done.next = self.flr_served.q.val();
        self.takes_flr.next = self.shared.val() || self.flr_seen.q.val().get_bit(0);
        self.idle.next = !self.in_reset.q.val().any() && !self.flr_seen.q.val().any();

        self.subject.next = bits::<9>(1) << self.action.val().function;
        self.status.next = ZERO.val();
        self.status.next.function = self.action.val().function;
        self.status.next.enabled = ((self.members.q.val() | 1) & self.subject.val()).any();
        // The reset of an adapter that does not exist keeps nothing from being set up.
        self.shown_resets.next = self.in_reset.q.val();
        if self.action.val().managed {
            self.shown_resets.next =
                self.in_reset.q.val() & (self.members.q.val() | self.leaving.q.val() | 1);
        }
        self.status.next.resetting = (self.shown_resets.val() & self.subject.val()).any()
            || (self.card_reset.q.val() && self.subject.val().get_bit(0));
        self.status.next.stalled = (self.stalled.q.val() & self.subject.val()).any();
        self.status.next.shared = self.shared.val();
        self.status.next.in_use = (self.in_use.q.val() & self.subject.val()).any();
        self.in_flr.next =
            (self.flr_seen.q.val() & !self.flr_served.q.val() & self.subject.val()).any();

        self.new_flr.next = self.flr.val() & !self.flr_seen.q.val();
        if !self.shared.val() {
            self.new_flr.next = self.new_flr.val() & 0x1FE;
        }
        self.flr_seen.d.next = self.flr.val() & (self.flr_seen.q.val() | self.new_flr.val());
        self.flr_served.d.next = self.flr.val()
            & (self.flr_served.q.val() | (self.flr_seen.q.val() & !self.in_reset.q.val()));

        self.asked.next = 0.into();
        if self.action.val().write
            && self.action.val().address == register::RESET.to_bits()
            && self.action.val().halves.get_bit(0)
            && self.action.val().data.get_bit(0)
        {
            if self.shared.val() || self.action.val().function.any() {
                self.asked.next = self.subject.val();
            } else {
                self.card_reset.d.next = true;
            }
        }
        self.membership.next = self.action.val().data.into();
        if self.action.val().sets
            && self.action.val().address.get_bits::<10>(0) == adapter::MEMBERSHIP.to_bits()
        {
            if self.membership.val().enabled {
                self.members.d.next = (self.members.q.val() | self.subject.val()) & 0x1FE;
            } else {
                self.members.d.next = self.members.q.val() & !self.subject.val();
                self.asked.next = self.members.q.val() & self.subject.val();
                self.leaving.d.next = self.leaving.q.val() | self.asked.val();
            }
        }

        self.told.next = 0.into();
        if self.setting.val().topic == Topic::Vis
            && self.setting.val().value.get_bits::<17>(32) > reserved::FIRST_USER_VI.to_bits::<17>()
        {
            self.told.next = bits::<9>(1) << self.setting.val().function;
        }
        self.wiped.next = 0.into();
        if self.action.val().wipe {
            self.wiped.next = self.subject.val();
            self.leaving.d.next = self.leaving.q.val() & !self.subject.val();
        }
        self.in_use.d.next = (self.in_use.q.val() | self.told.val()) & !self.wiped.val();
        self.stalled.d.next =
            (self.stalled.q.val() | (self.stalls.val() & self.working.val())) & !self.wiped.val();
        self.in_reset.d.next =
            (self.in_reset.q.val() & !self.wiped.val()) | self.asked.val() | self.new_flr.val();
    }
}

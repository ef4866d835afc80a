//! How the network knows each function, and what share of the links it has.

use viaduct_abi::adapters::{adapter, functions};
use viaduct_abi::registers::register;

use crate::bundles::formats::{FunctionStatus, Membership, Share};
use crate::bundles::*;
use crate::control::gate::Action;
use crate::prelude::*;

/// Holds each function's membership, address and share, and gives each change as a `setting` in
/// the cycle of its action. `value` follows a read by one cycle, and holds until the next.
///
/// Only function 0 chooses its own MAC address. Any function chooses its IPv4 address, unless that
/// is pinned.
#[derive(LogicBlock, Default)]
pub(in crate::control) struct Profiles {
    pub clock: Signal<In, Clock>,
    pub action: Signal<In, Action>,
    pub status: Signal<In, FunctionStatus>,
    pub value: Signal<Out, Bits<64>>,
    pub setting: Signal<Out, Setting>,
    memberships: LutRam<Membership, 16>,
    addresses: LutRam<Bits<32>, 16>,
    shares: LutRam<Bits<40>, 16>,
    pinned: Reg<Bits<9>>,
    fetched: DataReg<Bits<64>>,
    row: Signal<Local, Bits<6>>,
    subject: Signal<Local, Bits<9>>,
    is_pinned: Signal<Local, Bit>,
    /// Within a managed block.
    offset: Signal<Local, Bits<10>>,
    low_mac: Signal<Local, Bits<32>>,
    high_mac: Signal<Local, Bits<16>>,
    membership: Signal<Local, Membership>,
    share: Signal<Local, Share>,
    packed_share: Signal<Local, Bits<64>>,
    whole_status: Signal<Local, FunctionStatus>,
}

impl Logic for Profiles {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, memberships, addresses, shares);
        dff_setup!(self, clock, pinned, fetched);
        self.value.next = self.fetched.q.val();
        self.row.next = bit_cast::<6, _>(self.action.val().function);
        self.subject.next = bits::<9>(1) << self.action.val().function;
        self.is_pinned.next = (self.pinned.q.val() & self.subject.val()).any();
        self.offset.next = self.action.val().address.get_bits::<10>(0);
        self.memberships.read_address.next = self.row.val();
        self.addresses.read_address.next = self.row.val();
        self.shares.read_address.next = self.row.val();

        self.low_mac.next = self.memberships.read_data.val().mac.get_bits::<32>(0);
        if self.action.val().halves.get_bit(0) {
            self.low_mac.next = self.action.val().data.get_bits::<32>(0);
        }
        self.high_mac.next = self.memberships.read_data.val().mac.get_bits::<16>(32);
        if self.action.val().halves.get_bit(1) {
            self.high_mac.next = self.action.val().data.get_bits::<16>(32);
        }
        self.membership.next = self.action.val().data.into();
        self.membership.next.mac =
            (bit_cast::<48, _>(self.high_mac.val()) << 32) | bit_cast::<48, _>(self.low_mac.val());
        self.membership.next.reserved = 0.into();
        if !self.action.val().function.any() {
            self.membership.next.vlan = 0.into();
            self.membership.next.enabled = true;
        }
        self.share.next = self.action.val().data.into();
        if self.action.val().first_time {
            self.share.next.read_tags = functions::FIRST_READ_TAGS.to_bits();
        }
        self.packed_share.next = self.share.val().into();

        self.memberships.write.next = self.action.val().forget_mac
            || (self.action.val().sets
                && self.offset.val() == adapter::MEMBERSHIP.to_bits()
                && self.action.val().function.any())
            || (self.action.val().write
                && self.action.val().open
                && self.action.val().address == register::MAC_ADDRESS.to_bits()
                && !self.action.val().function.any());
        self.memberships.write_address.next = self.row.val();
        self.memberships.write_data.next = self.membership.val();

        self.addresses.write.next = !self.is_pinned.val()
            && (self.action.val().wipe
                || (self.action.val().write
                    && self.action.val().open
                    && self.action.val().address == register::IP_ADDRESS.to_bits()
                    && self.action.val().halves.get_bit(0)));
        if self.action.val().sets && self.offset.val() == adapter::ADDRESS.to_bits() {
            if self.action.val().data.get_bits::<32>(0).any() {
                self.addresses.write.next = true;
                self.pinned.d.next = self.pinned.q.val() | self.subject.val();
            } else {
                self.addresses.write.next = self.is_pinned.val();
                self.pinned.d.next = self.pinned.q.val() & !self.subject.val();
            }
        }
        self.addresses.write_address.next = self.row.val();
        self.addresses.write_data.next = self.action.val().data.get_bits::<32>(0);

        self.shares.write.next =
            self.action.val().sets && self.offset.val() == adapter::SHARE.to_bits();
        self.shares.write_address.next = self.row.val();
        self.shares.write_data.next = self.packed_share.val().get_bits::<40>(0);

        self.setting.next.topic = Topic::Nothing;
        self.setting.next.function = self.action.val().function;
        self.setting.next.value = bit_cast::<64, _>(self.low_mac.val());
        if self.memberships.write.val() {
            self.setting.next.topic = Topic::Membership;
            self.setting.next.value = self.membership.val().into();
        } else if self.shares.write.val() {
            self.setting.next.topic = Topic::Share;
            self.setting.next.value = bit_cast::<64, _>(self.packed_share.val().get_bits::<40>(0));
        } else if self.addresses.write.val() {
            self.setting.next.topic = Topic::Address;
        }

        self.whole_status.next = self.status.val();
        self.whole_status.next.pinned = self.is_pinned.val();
        self.whole_status.next.vlan = self.memberships.read_data.val().vlan;
        if self.action.val().read {
            if self.action.val().address == register::MAC_ADDRESS.to_bits() {
                self.fetched.d.next = bit_cast::<64, _>(self.memberships.read_data.val().mac);
            } else if self.action.val().managed
                && self.offset.val() == adapter::MEMBERSHIP.to_bits()
                && self.action.val().function.any()
            {
                self.fetched.d.next = self.memberships.read_data.val().into();
            } else if self.action.val().address == register::IP_ADDRESS.to_bits()
                || (self.action.val().managed
                    && self.offset.val() == adapter::ADDRESS.to_bits()
                    && self.is_pinned.val())
            {
                self.fetched.d.next = bit_cast::<64, _>(self.addresses.read_data.val());
            } else if self.action.val().managed && self.offset.val() == adapter::SHARE.to_bits() {
                self.fetched.d.next = bit_cast::<64, _>(self.shares.read_data.val());
            } else if self.action.val().address == register::FUNCTION.to_bits()
                || (self.action.val().managed && self.offset.val() == adapter::STATUS.to_bits())
            {
                self.fetched.d.next = self.whole_status.val().into();
            } else {
                self.fetched.d.next = 0.into();
            }
        }
    }
}

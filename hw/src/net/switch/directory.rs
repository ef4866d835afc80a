//! The functions' addresses and windows, by number.

use crate::bundles::formats::{Membership, Window};
use crate::bundles::*;
use crate::prelude::*;

/// What the network needs to know of a function.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct Identity {
    pub station: Station,
    /// 0 stands for none.
    pub vlan: Bits<12>,
    /// The VI that it knows as 0.
    pub first_vi: Bits<16>,
    /// Its VIs from this one up are absent.
    pub vi_count: Bits<17>,
}

/// Gives a function's identity in the same cycle. What no [`Setting`] has told it is unknown.
#[derive(LogicBlock, Default)]
pub struct Directory {
    pub clock: Signal<In, Clock>,
    pub setting: Signal<In, Setting>,
    pub number: Signal<In, Bits<4>>,
    pub identity: Signal<Out, Identity>,
    memberships: LutRam<Membership, 16>,
    addresses: LutRam<Bits<32>, 16>,
    windows: LutRam<Window, 16>,
}

impl Logic for Directory {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, memberships, addresses, windows);
        self.memberships.write.next = self.setting.val().topic == Topic::Membership;
        self.memberships.write_address.next = bit_cast::<6, _>(self.setting.val().function);
        self.memberships.write_data.next = self.setting.val().value.into();
        self.addresses.write.next = self.setting.val().topic == Topic::Address;
        self.addresses.write_address.next = bit_cast::<6, _>(self.setting.val().function);
        self.addresses.write_data.next = self.setting.val().value.get_bits::<32>(0);
        self.windows.write.next = self.setting.val().topic == Topic::Vis;
        self.windows.write_address.next = bit_cast::<6, _>(self.setting.val().function);
        self.windows.write_data.next = self.setting.val().value.into();

        self.memberships.read_address.next = bit_cast::<6, _>(self.number.val());
        self.addresses.read_address.next = bit_cast::<6, _>(self.number.val());
        self.windows.read_address.next = bit_cast::<6, _>(self.number.val());
        self.identity.next.station.mac = self.memberships.read_data.val().mac;
        self.identity.next.station.ip = self.addresses.read_data.val();
        self.identity.next.vlan = self.memberships.read_data.val().vlan;
        self.identity.next.first_vi = self.windows.read_data.val().first.get_bits::<16>(0);
        self.identity.next.vi_count = self.windows.read_data.val().count.get_bits::<17>(0);
    }
}

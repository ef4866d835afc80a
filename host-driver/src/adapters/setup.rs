//! An adapter as the card's registers hold it.

use std::net::Ipv4Addr;

use viaduct_abi::adapters::{Membership, Share, Window, adapter, functions, offset};
use viaduct_abi::registers::identity;

use super::{Adapter, Portion, Table, Tables};
use crate::Device;

/// The registers that can change only while the adapter is disabled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Setup {
    membership: Membership,
    address: u64,
    pub windows: Tables<Window>,
}

impl Setup {
    pub fn of(Adapter { profile, windows }: &Adapter) -> Self {
        Self {
            membership: Membership {
                mac: profile.mac,
                vlan: profile.vlan.unwrap_or(0),
                enabled: true,
                reserved: 0,
            },
            address: profile.address.map_or(0, Ipv4Addr::to_bits).into(),
            windows: *windows,
        }
    }

    pub fn read(device: &mut impl Device, function: u8) -> Self {
        let mut read = |register| device.read(offset(function, register));
        Self {
            membership: read(adapter::MEMBERSHIP).into(),
            address: read(adapter::ADDRESS),
            windows: Tables::from_fn(|table| read(table.register()).into()),
        }
    }

    pub fn enable(&self, device: &mut impl Device, function: u8) {
        write_windows(device, function, self.windows);
        device.write(offset(function, adapter::ADDRESS), self.address);
        let membership = self.membership.into();
        device.write(offset(function, adapter::MEMBERSHIP), membership);
    }

    /// Starts the adapter's reset, for which its addresses must stay as they are.
    pub fn disable(&self, device: &mut impl Device, function: u8) {
        let membership = Membership {
            enabled: false,
            ..self.membership
        };
        device.write(offset(function, adapter::MEMBERSHIP), membership.into());
    }
}

pub(crate) fn write_windows(device: &mut impl Device, function: u8, windows: Tables<Window>) {
    for table in Table::ALL {
        device.write(offset(function, table.register()), windows[table].into());
    }
}

/// `gbps` is the port's line rate.
pub(crate) fn write_share(
    device: &mut impl Device,
    function: u8,
    gbps: u16,
    (minimum, cap): (Portion, Option<Portion>),
    read_tags: u8,
) {
    let line_bytes = u64::from(gbps) * identity::CYCLE_NS * u64::from(functions::RATE_CYCLES) / 8;
    let rate = |portion: Portion| {
        let bytes = line_bytes * u64::from(portion.0) / u64::from(Portion::WHOLE.0);
        bytes.try_into().unwrap_or(u16::MAX)
    };
    let share = Share {
        minimum: rate(minimum),
        cap: cap.map_or(0, |cap| rate(cap).max(1)),
        read_tags,
        reserved: 0,
    };
    device.write(offset(function, adapter::SHARE), share.into());
}

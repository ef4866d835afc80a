//! Tells the block of the card's functions, as `control` does.

use viaduct_hw::bundles::Topic;

use super::Rig;
use crate::net::wire::{CARD, Host};

/// The addresses of a function in [`Rig::shared`].
pub fn adapter(function: u8) -> Host {
    Host {
        mac: CARD.mac + (u64::from(function) << 8),
        ip: CARD.ip + 16 * u32::from(function),
    }
}

impl Rig {
    /// A card whose functions are in these VLANs, from function 0 on. Each has 1,024 VIs.
    pub fn shared(stall: f64, vlans: [u16; 9]) -> Self {
        let mut rig = Self::new(stall);
        for (function, vlan) in (0..).zip(vlans) {
            rig.set_member(function, adapter(function), vlan);
            rig.set_vis(function, 1100 * u16::from(function), 1024);
        }
        rig.bench.set("sharing.shared", true);
        rig
    }

    pub fn host(&self, function: u8) -> Host {
        self.hosts[usize::from(function)]
    }

    pub fn set_station(&mut self, station: Host) {
        self.set_member(0, station, 0);
    }

    pub fn set_member(&mut self, function: u8, host: Host, vlan: u16) {
        self.hosts[usize::from(function)] = host;
        let membership = 1 << 60 | u64::from(vlan) << 48 | host.mac;
        self.tell(Topic::Membership, function, membership);
        self.tell(Topic::Address, function, host.ip.into());
    }

    pub fn set_vis(&mut self, function: u8, first: u16, count: u32) {
        self.engines.first_vis.insert(function, first);
        self.tell(
            Topic::Vis,
            function,
            u64::from(count) << 32 | u64::from(first),
        );
    }

    fn tell(&mut self, topic: Topic, function: u8, value: u64) {
        self.bench.set("setting.topic", topic);
        self.bench.set("setting.function", function);
        self.bench.set("setting.value", value);
        self.step();
        self.bench.set("setting.topic", Topic::Nothing);
        self.bench.set("setting.value", self.rng.u64(..));
    }
}

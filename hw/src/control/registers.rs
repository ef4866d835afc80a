//! The registers that say what the card is, hold its settings, and show a VI's state.

use viaduct_abi::registers::{Capacity, identity, register};

use crate::bundles::formats::{BusStatus, PortControl, PortStatus};
use crate::bundles::*;
use crate::card::Sizes;
use crate::prelude::*;

/// A register's two halves, which can be written apart.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
struct Halves {
    low: Bits<32>,
    high: Bits<32>,
}

/// Takes an access every cycle. `value` follows a read by one cycle, and holds until the next.
#[derive(LogicBlock)]
pub(super) struct Registers {
    pub clock: Signal<In, Clock>,
    pub access: Signal<In, RegisterAccess>,
    pub write: Signal<In, Bit>,
    pub read: Signal<In, Bit>,
    pub value: Signal<Out, Bits<64>>,
    pub now: Signal<In, Bits<64>>,
    pub link_up: Signal<In, Bit>,
    pub bus: Signal<In, BusStatus>,
    pub port: Signal<In, PortStatus>,
    pub snapshot: Signal<In, Bits<192>>,
    pub station: Signal<Out, Station>,
    pub port_control: Signal<Out, PortControl>,
    pub reset_asked: Signal<Out, Bit>,
    capacity: Constant<Bits<64>>,
    scratch: Reg<Halves>,
    mac_low: Reg<Bits<32>>,
    mac_high: Reg<Bits<16>>,
    ip: Reg<Bits<32>>,
    /// The bits of a `PortControl` that are not reserved, with `fec` inverted, as reset sets it.
    switches: Reg<Bits<3>>,
    resetting: Reg<Bit>,
    fetched: DataReg<Bits<64>>,
    address: Signal<Local, Bits<19>>,
    mac: Signal<Local, Bits<48>>,
}

impl Registers {
    pub(super) fn new(sizes: Sizes) -> Self {
        let capacity = Capacity {
            vis: sizes.vis as u32,
            log_regions: sizes.regions.ilog2() as u8,
            log_cqs: sizes.cqs.ilog2() as u8,
            log_pools: sizes.pools.ilog2() as u8,
            reserved: 0,
        };
        Self {
            clock: Signal::default(),
            access: Signal::default(),
            write: Signal::default(),
            read: Signal::default(),
            value: Signal::default(),
            now: Signal::default(),
            link_up: Signal::default(),
            bus: Signal::default(),
            port: Signal::default(),
            snapshot: Signal::default(),
            station: Signal::default(),
            port_control: Signal::default(),
            reset_asked: Signal::default(),
            capacity: Constant::new(u64::from_le_bytes(capacity.to_bytes()).into()),
            scratch: Reg::default(),
            mac_low: Reg::default(),
            mac_high: Reg::default(),
            ip: Reg::default(),
            switches: Reg::default(),
            resetting: Reg::default(),
            fetched: DataReg::default(),
            address: Signal::default(),
            mac: Signal::default(),
        }
    }
}

impl Logic for Registers {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, scratch, mac_low, mac_high, ip);
        dff_setup!(self, clock, switches, resetting, fetched);
        self.address.next = self.access.val().address;
        self.mac.next = (bit_cast::<48, 16>(self.mac_high.q.val()) << 32)
            | bit_cast::<48, 32>(self.mac_low.q.val());
        self.station.next.mac = self.mac.val();
        self.station.next.ip = self.ip.q.val();
        self.port_control.next = ZERO.val();
        self.port_control.next.fec = !self.switches.q.val().get_bit(0) && self.port.val().has_fec;
        self.port_control.next.loopback = self.switches.q.val().get_bit(1);
        self.port_control.next.no_shortcut = self.switches.q.val().get_bit(2);
        self.reset_asked.next = self.resetting.q.val();
        self.value.next = self.fetched.q.val();

        if self.write.val() && self.access.val().halves.get_bit(0) {
            if self.address.val() == register::SCRATCH.to_bits() {
                self.scratch.d.next.low = self.access.val().data.get_bits::<32>(0);
            }
            if self.address.val() == register::MAC_ADDRESS.to_bits() {
                self.mac_low.d.next = self.access.val().data.get_bits::<32>(0);
            }
            if self.address.val() == register::IP_ADDRESS.to_bits() {
                self.ip.d.next = self.access.val().data.get_bits::<32>(0);
            }
            if self.address.val() == register::PORT_CONTROL.to_bits() {
                self.switches.d.next = self.access.val().data.get_bits::<3>(0) ^ 1;
            }
            if self.address.val() == register::RESET.to_bits() && self.access.val().data.get_bit(0)
            {
                self.resetting.d.next = true;
            }
        }
        if self.write.val() && self.access.val().halves.get_bit(1) {
            if self.address.val() == register::SCRATCH.to_bits() {
                self.scratch.d.next.high = self.access.val().data.get_bits::<32>(32);
            }
            if self.address.val() == register::MAC_ADDRESS.to_bits() {
                self.mac_high.d.next = self.access.val().data.get_bits::<16>(32);
            }
        }

        if self.read.val() {
            if self.address.val() == register::MAGIC.to_bits() {
                self.fetched.d.next = identity::MAGIC.to_bits();
            } else if self.address.val() == register::VERSION.to_bits() {
                self.fetched.d.next = identity::VERSION.to_bits();
            } else if self.address.val() == register::CAPACITY.to_bits() {
                self.fetched.d.next = self.capacity.val();
            } else if self.address.val() == register::SCRATCH.to_bits() {
                self.fetched.d.next = self.scratch.q.val().into();
            } else if self.address.val() == register::TIME.to_bits() {
                self.fetched.d.next = self.now.val();
            } else if self.address.val() == register::LINK.to_bits() {
                self.fetched.d.next = bit_cast::<64, 1>(self.link_up.val().into());
            } else if self.address.val() == register::MAC_ADDRESS.to_bits() {
                self.fetched.d.next = bit_cast::<64, 48>(self.mac.val());
            } else if self.address.val() == register::IP_ADDRESS.to_bits() {
                self.fetched.d.next = bit_cast::<64, 32>(self.ip.q.val());
            } else if self.address.val() == register::BUS.to_bits() {
                self.fetched.d.next = self.bus.val().into();
            } else if self.address.val() == register::PORT.to_bits() {
                self.fetched.d.next = self.port.val().into();
            } else if self.address.val() == register::PORT_CONTROL.to_bits() {
                self.fetched.d.next = self.port_control.val().into();
            } else if self.address.val() == register::RESET.to_bits() {
                self.fetched.d.next = bit_cast::<64, 1>(self.resetting.q.val().into());
            } else if self.address.val() == register::SNAPSHOT.to_bits() {
                self.fetched.d.next = self.snapshot.val().get_bits::<64>(0);
            } else if self.address.val() == (register::SNAPSHOT.to_bits::<19>() | 8) {
                self.fetched.d.next = self.snapshot.val().get_bits::<64>(64);
            } else if self.address.val() == (register::SNAPSHOT.to_bits::<19>() | 16) {
                self.fetched.d.next = self.snapshot.val().get_bits::<64>(128);
            } else {
                self.fetched.d.next = 0.into();
            }
        }
    }
}

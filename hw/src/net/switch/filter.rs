//! Keeps an adapter from posing as anyone else.

use viaduct_abi::wire::{ethernet, ipv4, opcode, roce};

use crate::bundles::formats::Ipv4;
use crate::bundles::*;
use crate::net::layout::BaseHeaders;
use crate::prelude::*;

/// What the headers show, before it is known which of them the frame has.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
struct Findings {
    raw: Bit,
    own_source: Bit,
    link_local: Bit,
    experimental: Bit,
    own_arp: Bit,
    own_ipv4: Bit,
    to_roce: Bit,
    to_cm: Bit,
}

/// Says whether an adapter may send a frame. The answer shows a cycle after `enable`, and holds.
///
/// There are too many ways to wrap one frame in another to list them, so a raw frame must be from
/// the adapter's MAC address and of one of three kinds: ARP with its own addresses, IPv4 from its
/// own address, or experimental. Options and fragments could hide the UDP port, so they are
/// refused. Of RoCE, only connection management may be made by hand.
#[derive(LogicBlock, Default)]
pub struct Filter {
    pub clock: Signal<In, Clock>,
    pub enable: Signal<In, Bit>,
    pub base: Signal<In, BaseHeaders>,
    /// The headers are the adapter's work.
    pub raw: Signal<In, Bit>,
    pub station: Signal<In, Station>,
    pub allowed: Signal<Out, Bit>,
    found: DataReg<Findings>,
    /// ARP's format, operation, sender's MAC address and sender's IPv4 address, from the top down.
    arp: Signal<Local, Bits<{ Ipv4::BITS }>>,
}

impl Logic for Filter {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, found);
        self.arp.next = self.base.val().ipv4.into();
        if self.enable.val() {
            self.found.d.next.raw = self.raw.val();
            self.found.d.next.own_source =
                self.base.val().ethernet.source == self.station.val().mac;
            self.found.d.next.link_local = self.base.val().ethernet.destination.get_bits::<44>(4)
                == (ethernet::LINK_LOCAL >> 4).to_bits();
            self.found.d.next.experimental =
                self.base.val().ethernet.ether_type == ethernet::TYPE_EXPERIMENTAL.to_bits();
            self.found.d.next.own_arp = self.base.val().ethernet.ether_type
                == ethernet::TYPE_ARP.to_bits()
                && self.arp.val().get_bits::<48>(112) == ethernet::ARP_FORMAT.to_bits()
                && self.arp.val().get_bits::<48>(48) == self.base.val().ethernet.source
                && self.arp.val().get_bits::<32>(16) == self.station.val().ip;
            self.found.d.next.own_ipv4 = self.base.val().ethernet.ether_type
                == ethernet::TYPE_IPV4.to_bits()
                && self.base.val().ipv4.version == ipv4::VERSION.to_bits()
                && self.base.val().ipv4.header_words == ipv4::HEADER_WORDS.to_bits()
                && !self.base.val().ipv4.more_fragments
                && !self.base.val().ipv4.fragment_offset.any()
                && self.base.val().ipv4.source == self.station.val().ip;
            self.found.d.next.to_roce = self.base.val().ipv4.protocol
                == ipv4::PROTOCOL_UDP.to_bits()
                && self.base.val().udp.destination_port == roce::UDP_PORT.to_bits();
            self.found.d.next.to_cm = self.base.val().bth.opcode == opcode::DATAGRAM_SEND.to_bits()
                && self.base.val().bth.destination_qpn == roce::CM_QPN.to_bits();
        }

        self.allowed.next = self.found.q.val().own_source
            && !self.found.q.val().link_local
            && (!self.found.q.val().raw
                || self.found.q.val().experimental
                || self.found.q.val().own_arp
                || (self.found.q.val().own_ipv4
                    && (!self.found.q.val().to_roce || self.found.q.val().to_cm)));
    }
}

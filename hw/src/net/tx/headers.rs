//! Builds a packet's headers.

use viaduct_abi::wire::{ethernet, header, ipv4, roce};

use super::intake::Frame;
use crate::bundles::formats::{Aeth, AtomicEth, PortControl, Reth};
use crate::bundles::*;
use crate::net::layout::{BASE_BITS, BaseHeaders, HeaderSum};
use crate::net::switch::directory::Identity;
use crate::prelude::*;

/// Lays out all of a frame that does not come from the transmit buffer: headers and inline data.
///
/// The result shows two cycles after `load`, and holds through the cycle of the next one. The
/// lanes after the headers are zero, unless the packet is inline.
#[derive(LogicBlock, Default)]
pub struct Headers {
    pub clock: Signal<In, Clock>,
    pub load: Signal<In, Bit>,
    pub frame: Signal<In, Frame>,
    /// That of the frame's function.
    pub identity: Signal<In, Identity>,
    pub port_control: Signal<In, PortControl>,
    pub first_beat: Signal<Out, Bits<512>>,
    pub second_beat: Signal<Out, Bits<512>>,
    loaded: Reg<Bit>,
    /// Still without the IPv4 checksum.
    draft: DataReg<BaseHeaders>,
    words: HeaderSum,
    base_lanes: ByteSwap<BaseHeaders, Bits<BASE_BITS>>,
    /// The headers after the BTH, from the top bit down.
    extension_lanes: ByteSwap<Bits<224>, Bits<224>>,
    /// Inline data, in its place after the extension headers.
    inline_lanes: DataReg<Bits<288>>,
    packet: Signal<Local, Packet>,
    base: Signal<Local, BaseHeaders>,
    reth: Signal<Local, Reth>,
    aeth: Signal<Local, Aeth>,
    atomic_eth: Signal<Local, AtomicEth>,
    operands: Signal<Local, Bits<128>>,
    /// The AETH or the immediate data, if there is one.
    word: Signal<Local, Bits<32>>,
    inline_data: Signal<Local, Bits<288>>,
    folded: Signal<Local, Bits<17>>,
    after_base: Signal<Local, Bits<512>>,
}

impl Logic for Headers {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, words, base_lanes, extension_lanes);
        dff_setup!(self, clock, loaded, draft, inline_lanes);
        self.loaded.d.next = self.load.val();

        self.packet.next = self.frame.val().outgoing.packet;
        self.base.next = ZERO.val();
        self.reth.next = ZERO.val();
        self.aeth.next = ZERO.val();
        self.atomic_eth.next = ZERO.val();
        self.operands.next = ZERO.val();
        self.word.next = ZERO.val();
        self.inline_data.next = ZERO.val();

        self.base.next.ethernet.destination = self.frame.val().outgoing.route.mac;
        self.base.next.ethernet.source = self.identity.val().station.mac;
        self.base.next.ethernet.ether_type = ethernet::TYPE_IPV4.to_bits();

        self.base.next.ipv4.version = ipv4::VERSION.to_bits();
        self.base.next.ipv4.header_words = ipv4::HEADER_WORDS.to_bits();
        self.base.next.ipv4.total_length =
            bit_cast::<16, _>(self.frame.val().frame_bytes) - header::IPV4.to_bits();
        self.base.next.ipv4.dont_fragment = true;
        self.base.next.ipv4.time_to_live = ipv4::TIME_TO_LIVE.to_bits();
        self.base.next.ipv4.protocol = ipv4::PROTOCOL_UDP.to_bits();
        self.base.next.ipv4.source = self.identity.val().station.ip;
        self.base.next.ipv4.destination = self.frame.val().outgoing.route.ip;

        self.base.next.udp.source_port = (self.packet.val().vi - self.identity.val().first_vi)
            | roce::SOURCE_PORT_BASE.to_bits();
        self.base.next.udp.destination_port = roce::UDP_PORT.to_bits();
        self.base.next.udp.length =
            bit_cast::<16, _>(self.frame.val().frame_bytes) - header::UDP.to_bits();

        self.base.next.bth.opcode = self.frame.val().shape.opcode;
        self.base.next.bth.pad = bits::<2>(0) - self.packet.val().length.get_bits::<2>(0);
        self.base.next.bth.partition_key = roce::PARTITION_KEY.to_bits();
        self.base.next.bth.destination_qpn = self.frame.val().outgoing.route.qpn;
        self.base.next.bth.ack_request = self.packet.val().ack_request;
        self.base.next.bth.psn = self.packet.val().psn;

        self.base.next.ipv4.dscp = self.port_control.val().dscp;
        if self.frame.val().shape.kind.operation == Operation::Notification {
            self.base.next.ipv4.dscp = roce::CNP_DSCP.to_bits();
            self.base.next.bth.congestion = roce::BECN.to_bits();
        }
        // An unreliable VI has no window to close, so a switch had better drop its packets.
        if !self.port_control.val().no_ecn && !self.frame.val().shape.kind.unreliable {
            self.base.next.ipv4.ecn = ipv4::ECN_CAPABLE.to_bits();
        }

        self.words.enable.next = self.load.val();
        self.words.ipv4.next = self.base.val().ipv4;
        self.extension_lanes.enable.next = self.load.val();

        self.reth.next.address = self.packet.val().remote_address;
        self.reth.next.handle = self.packet.val().remote_handle;
        self.reth.next.length = self.packet.val().remote_length;
        self.aeth.next.syndrome = self.packet.val().syndrome;
        self.aeth.next.msn = self.packet.val().msn;
        if self.frame.val().shape.has_aeth {
            self.word.next = self.aeth.val().into();
        } else if self.frame.val().shape.kind.has_immediate {
            self.word.next = self.packet.val().immediate;
        }
        if self.frame.val().shape.has_reth {
            self.extension_lanes.d.next = (bit_cast::<224, 128>(self.reth.val().into()) << 96)
                | (bit_cast::<224, _>(self.word.val()) << 64);
        } else if self.frame.val().shape.has_atomic_eth {
            self.operands.next = self.frame.val().outgoing.data;
            self.atomic_eth.next.address = self.packet.val().remote_address;
            self.atomic_eth.next.handle = self.packet.val().remote_handle;
            self.atomic_eth.next.operand = self.operands.val().get_bits::<64>(0);
            self.atomic_eth.next.compare = self.operands.val().get_bits::<64>(64);
            self.extension_lanes.d.next = self.atomic_eth.val().into();
        } else if self.frame.val().shape.has_atomic_ack_eth {
            self.extension_lanes.d.next = (bit_cast::<224, _>(self.word.val()) << 192)
                | (bit_cast::<224, _>(self.packet.val().atomic_value) << 128);
        } else {
            self.extension_lanes.d.next = bit_cast::<224, _>(self.word.val()) << 192;
        }

        if self.load.val() {
            self.draft.d.next = self.base.val();
            if self.frame.val().outgoing.inline {
                self.inline_data.next = bit_cast::<288, _>(self.frame.val().outgoing.data);
            }
            if self.frame.val().shape.has_reth {
                self.inline_data.next = self.inline_data.val() << 128;
            }
            if self.frame.val().shape.has_aeth || self.frame.val().shape.kind.has_immediate {
                self.inline_data.next = self.inline_data.val() << 32;
            }
            self.inline_lanes.d.next = self.inline_data.val();
        }

        self.folded.next = bit_cast::<17, _>(self.words.sum.val().get_bits::<16>(0))
            + bit_cast::<17, _>(self.words.sum.val().get_bits::<4>(16));
        self.base_lanes.enable.next = self.loaded.q.val();
        self.base_lanes.d.next = self.draft.q.val();
        self.base_lanes.d.next.ipv4.checksum =
            !(self.folded.val().get_bits::<16>(0) + self.folded.val().get_bit(16));

        self.after_base.next = bit_cast::<512, _>(self.extension_lanes.q.val())
            | bit_cast::<512, _>(self.inline_lanes.q.val());
        self.first_beat.next = bit_cast::<512, _>(self.base_lanes.q.val())
            | (self.after_base.val() << (8 * header::EXTENSION).to_bits::<10>());
        self.second_beat.next =
            self.after_base.val() >> (512 - 8 * header::EXTENSION).to_bits::<10>();
    }
}

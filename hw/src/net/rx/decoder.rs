//! Reads the headers of an incoming frame.

use viaduct_abi::commands::reserved;
use viaduct_abi::queues::limit;
use viaduct_abi::wire::{ethernet, header, ipv4, roce};

use crate::bundles::formats::{Aeth, Reth};
use crate::bundles::*;
use crate::net::layout::BaseHeaders;
use crate::net::opcodes::{ByOpcode, Shape};
use crate::prelude::*;

/// What a frame claims to be.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct Reading {
    /// UDP to the RoCEv2 port, over IPv4 without options. The fields below mean something only then.
    pub is_roce: Bit,
    pub shape: Shape,
    /// What the UDP length leaves after headers, pad and ICRC. The top bit is a sign.
    pub payload_bytes: Bits<17>,
}

/// Makes a packet of any frame, in one cycle, without asking whether it is a good one.
#[derive(LogicBlock, Default)]
pub struct Decoder {
    pub clock: Signal<In, Clock>,
    pub valid: Signal<In, Bit>,
    pub base: Signal<In, BaseHeaders>,
    /// The 28 bytes after the base headers, as a big-endian number.
    pub extension: Signal<In, Bits<224>>,
    pub frame_bytes: Signal<In, Bits<14>>,
    pub reading: Signal<Out, Reading>,
    /// Its `offset` counts from the start of the frame, and its `vi` from that of a window.
    pub incoming: Signal<Out, Incoming>,
    shapes: Rom<ByOpcode>,
    claims: DataReg<Reading>,
    result: DataReg<Incoming>,
    is_roce: Signal<Local, Bit>,
    shape: Signal<Local, Shape>,
    payload_bytes: Signal<Local, Bits<17>>,
    reth: Signal<Local, Reth>,
    aeth: Signal<Local, Aeth>,
}

impl Logic for Decoder {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, claims, result);
        self.reading.next = self.claims.q.val();
        self.incoming.next = self.result.q.val();

        self.shapes.key.next = self.base.val().bth.opcode;
        self.shape.next = self.shapes.value.val();
        self.is_roce.next = self.base.val().ethernet.ether_type == ethernet::TYPE_IPV4.to_bits()
            && self.base.val().ipv4.version == ipv4::VERSION.to_bits()
            && self.base.val().ipv4.header_words == ipv4::HEADER_WORDS.to_bits()
            && self.base.val().ipv4.protocol == ipv4::PROTOCOL_UDP.to_bits()
            && self.base.val().udp.destination_port == roce::UDP_PORT.to_bits();
        self.payload_bytes.next = bit_cast::<17, _>(self.base.val().udp.length)
            + header::UDP.to_bits()
            - roce::ICRC_BYTES.to_bits()
            - bit_cast::<17, _>(self.shape.val().header_bytes)
            - bit_cast::<17, _>(self.base.val().bth.pad);
        self.reth.next = self.extension.val().get_bits::<128>(96).into();
        self.aeth.next = self.extension.val().get_bits::<32>(192).into();

        if self.valid.val() {
            self.claims.d.next.is_roce = self.is_roce.val();
            self.claims.d.next.shape = self.shape.val();
            self.claims.d.next.payload_bytes = self.payload_bytes.val();

            self.result.d.next.function = 0.into();
            self.result.d.next.source_ip = self.base.val().ipv4.source;
            self.result.d.next.marked =
                self.is_roce.val() && self.base.val().ipv4.ecn == ipv4::ECN_MARKED.to_bits::<2>();
            self.result.d.next.packet.psn = self.base.val().bth.psn;
            self.result.d.next.packet.remote_address = self.reth.val().address;
            self.result.d.next.packet.remote_handle = self.reth.val().handle;
            self.result.d.next.packet.remote_length = self.reth.val().length;
            self.result.d.next.packet.syndrome = self.aeth.val().syndrome;
            self.result.d.next.packet.msn = self.aeth.val().msn;
            self.result.d.next.packet.immediate = self.extension.val().get_bits::<32>(192);
            // An atomic's header starts like a RETH that has immediate data behind it.
            if self.shape.val().has_reth || self.shape.val().has_atomic_eth {
                self.result.d.next.packet.immediate = self.extension.val().get_bits::<32>(64);
            }
            self.result.d.next.packet.atomic_value = self.extension.val().get_bits::<64>(0);
            if self.shape.val().has_atomic_ack_eth {
                self.result.d.next.packet.atomic_value = self.extension.val().get_bits::<64>(128);
            }

            if !self.is_roce.val() || self.shape.val().kind.operation == Operation::Raw {
                self.result.d.next.offset = 0.into();
                self.result.d.next.packet.vi = reserved::RAW_VI.to_bits();
                self.result.d.next.packet.operation = Operation::Raw;
                self.result.d.next.packet.unreliable = true;
                self.result.d.next.packet.first = true;
                self.result.d.next.packet.last = true;
                self.result.d.next.packet.has_immediate = false;
                self.result.d.next.packet.ack_request = false;
                self.result.d.next.packet.length = self.frame_bytes.val().get_bits::<13>(0);
            } else {
                self.result.d.next.offset = bit_cast::<17, _>(self.shape.val().header_bytes);
                self.result.d.next.packet.vi =
                    self.base.val().bth.destination_qpn.get_bits::<16>(0);
                self.result.d.next.packet.operation = self.shape.val().kind.operation;
                self.result.d.next.packet.unreliable = self.shape.val().kind.unreliable;
                self.result.d.next.packet.first = self.shape.val().kind.first;
                self.result.d.next.packet.last = self.shape.val().kind.last;
                self.result.d.next.packet.has_immediate = self.shape.val().kind.has_immediate;
                self.result.d.next.packet.ack_request = self.base.val().bth.ack_request;
                self.result.d.next.packet.length = self.payload_bytes.val().get_bits::<13>(0);
                if self.shape.val().kind.operation == Operation::Unsupported {
                    self.result.d.next.packet.length = 0.into();
                }
                // The value counts as payload too, so that its write ends with a release.
                if self.shape.val().has_atomic_ack_eth {
                    self.result.d.next.offset = header::ORIGINAL.to_bits();
                    self.result.d.next.packet.length = limit::ATOMIC_BYTES.to_bits();
                }
            }
        }
    }
}

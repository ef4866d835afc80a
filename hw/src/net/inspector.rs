//! Decides whether an incoming frame is a good one.

use viaduct_abi::commands::reserved;
use viaduct_abi::queues::limit;
use viaduct_abi::wire::{ethernet, header, roce};

use super::decoder::Reading;
use super::layout::{BaseHeaders, HeaderSum};
use crate::bundles::*;
use crate::prelude::*;

/// Why a frame is dropped. Each has its counter.
#[derive(LogicState, Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    Nothing,
    BadFcs,
    NotOurs,
    BadHeader,
    BadIcrc,
    NoConnection,
    Overflow,
}

/// What the headers show, before it is known which of them the frame has.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
struct Findings {
    damaged: Bit,
    bad_size: Bit,
    other_mac: Bit,
    other_ip: Bit,
    bad_lengths: Bit,
    bad_fields: Bit,
    qpn_unused: Bit,
    qpn_is_cm: Bit,
}

/// Finds the first fault of a frame, from the outermost layer inwards.
///
/// It takes a frame every cycle. `reading` follows `valid` by one cycle, `icrc_good` by two, and
/// `fault` by three.
#[derive(LogicBlock, Default)]
pub struct Inspector {
    pub clock: Signal<In, Clock>,
    pub station: Signal<In, Station>,
    pub vi_count: Signal<In, Bits<17>>,
    pub valid: Signal<In, Bit>,
    pub base: Signal<In, BaseHeaders>,
    pub frame_bytes: Signal<In, Bits<14>>,
    /// The MAC marked the frame as bad.
    pub damaged: Signal<In, Bit>,
    pub reading: Signal<In, Reading>,
    pub icrc_good: Signal<In, Bit>,
    pub fault: Signal<Out, Fault>,
    words: HeaderSum,
    found: DataReg<Findings>,
    /// The fault if the ICRC is good, and whether a bad ICRC comes before it.
    provisional: DataReg<Fault>,
    icrc_matters: DataReg<Bit>,
    verdict: DataReg<Fault>,
    /// The byte after the ICRC, as the IPv4 header has it and as the UDP header has it.
    ip_end: Signal<Local, Bits<17>>,
    udp_end: Signal<Local, Bits<17>>,
    checksum_gap: Signal<Local, Bits<16>>,
    bad_payload: Signal<Local, Bit>,
    datagram: Signal<Local, Bit>,
}

impl Logic for Inspector {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, words);
        dff_setup!(self, clock, found, provisional, icrc_matters, verdict);
        self.fault.next = self.verdict.q.val();

        self.words.enable.next = self.valid.val();
        self.words.ipv4.next = self.base.val().ipv4;
        self.ip_end.next =
            bit_cast::<17, _>(self.base.val().ipv4.total_length) + header::IPV4.to_bits();
        self.udp_end.next = bit_cast::<17, _>(self.base.val().udp.length) + header::UDP.to_bits();
        if self.valid.val() {
            self.found.d.next.damaged = self.damaged.val();
            self.found.d.next.bad_size = self.frame_bytes.val()
                < ethernet::MIN_FRAME_BYTES.to_bits()
                || self.frame_bytes.val() > limit::FRAME_BYTES.to_bits();
            // The low bit of an address's first byte marks a broadcast or a multicast.
            self.found.d.next.other_mac = !self.base.val().ethernet.destination.get_bit(40)
                && self.base.val().ethernet.destination != self.station.val().mac;
            self.found.d.next.other_ip = self.base.val().ipv4.destination != self.station.val().ip;
            self.found.d.next.bad_lengths = self.ip_end.val() != self.udp_end.val()
                || self.udp_end.val() > bit_cast::<17, _>(self.frame_bytes.val())
                || self.base.val().udp.length.get_bits::<2>(0).any();
            self.found.d.next.bad_fields = self.base.val().ipv4.more_fragments
                || self.base.val().ipv4.fragment_offset.any()
                || self.base.val().bth.version.any()
                || self.base.val().bth.partition_key != roce::PARTITION_KEY.to_bits();
            self.found.d.next.qpn_unused = !self.base.val().bth.destination_qpn.any()
                || self.base.val().bth.destination_qpn >= bit_cast::<24, _>(self.vi_count.val());
            self.found.d.next.qpn_is_cm =
                self.base.val().bth.destination_qpn == roce::CM_QPN.to_bits();
        }

        // With a correct checksum, the words and their carries add up to all ones.
        self.checksum_gap.next = self.words.sum.val().get_bits::<16>(0)
            ^ bit_cast::<16, _>(self.words.sum.val().get_bits::<4>(16));
        self.datagram.next = self.reading.val().shape.kind.operation == Operation::Raw;
        if self.reading.val().shape.kind.operation == Operation::Unsupported {
            // Headers that the card does not know may lie in what looks like payload.
            self.bad_payload.next = self.reading.val().payload_bytes.get_bit(16);
        } else if self.reading.val().shape.has_payload {
            self.bad_payload.next =
                self.reading.val().payload_bytes > roce::MAX_PAYLOAD_BYTES.to_bits();
        } else {
            self.bad_payload.next = self.reading.val().payload_bytes.any();
        }

        self.provisional.d.next = Fault::Nothing;
        self.icrc_matters.d.next = false;
        if self.found.q.val().damaged {
            self.provisional.d.next = Fault::BadFcs;
        } else if self.found.q.val().bad_size {
            self.provisional.d.next = Fault::BadHeader;
        } else if self.found.q.val().other_mac {
            self.provisional.d.next = Fault::NotOurs;
        } else if !self.reading.val().is_roce {
            if self.vi_count.val() <= reserved::RAW_VI.to_bits() {
                self.provisional.d.next = Fault::NoConnection;
            }
        } else if self.found.q.val().other_ip {
            self.provisional.d.next = Fault::NotOurs;
        } else if !self.checksum_gap.val().all()
            || self.found.q.val().bad_lengths
            || self.found.q.val().bad_fields
            || !self.reading.val().shape.known
            || self.bad_payload.val()
        {
            self.provisional.d.next = Fault::BadHeader;
        } else {
            self.icrc_matters.d.next = true;
            // Connection management has datagrams, and nothing else has.
            if self.found.q.val().qpn_unused || self.found.q.val().qpn_is_cm != self.datagram.val()
            {
                self.provisional.d.next = Fault::NoConnection;
            }
        }

        self.verdict.d.next = self.provisional.q.val();
        if self.icrc_matters.q.val() && !self.icrc_good.val() {
            self.verdict.d.next = Fault::BadIcrc;
        }
    }
}

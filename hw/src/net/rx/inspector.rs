//! Decides whether an incoming frame is a good one.

use viaduct_abi::queues::limit;
use viaduct_abi::wire::{ethernet, header, roce};

use super::decoder::Reading;
use crate::bundles::*;
use crate::net::layout::{BaseHeaders, HeaderSum};
use crate::net::switch::directory::Identity;
use crate::prelude::*;

/// Why a frame is dropped. Each has its counter, but for `Control`.
#[derive(LogicState, Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    Nothing,
    BadFcs,
    NotOurs,
    BadHeader,
    BadIcrc,
    NoConnection,
    Overflow,
    /// It is a MAC control frame, which is for the link alone.
    Control,
}

/// What the headers show, before it is known which of them the frame has.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
struct Findings {
    damaged: Bit,
    bad_size: Bit,
    control: Bit,
    /// A shared card could not tell whose VI such a packet is for.
    to_group: Bit,
    bad_lengths: Bit,
    bad_fields: Bit,
    qpn_impossible: Bit,
    qpn_is_cm: Bit,
    ip: Bits<32>,
}

/// What is known of a frame before its function's identity and its ICRC are.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
struct Provisional {
    fault: Fault,
    /// Whether a wrong address, and a bad ICRC, would come before that.
    ip_matters: Bit,
    icrc_matters: Bit,
    ip: Bits<32>,
}

/// Finds the first fault of a frame, from the outermost layer inwards.
///
/// It takes a frame every cycle. `reading`, `foreign` and `unheard` follow `valid` by one cycle,
/// `identity`, `vi` and `icrc_good` by two, and `fault` by three.
#[derive(LogicBlock, Default)]
pub struct Inspector {
    pub clock: Signal<In, Clock>,
    pub shared: Signal<In, Bit>,
    pub valid: Signal<In, Bit>,
    pub base: Signal<In, BaseHeaders>,
    pub frame_bytes: Signal<In, Bits<14>>,
    /// The MAC marked the frame as bad.
    pub damaged: Signal<In, Bit>,
    /// Its VLAN tag counts towards the shortest length, and not towards the longest.
    pub had_tag: Signal<In, Bit>,
    pub reading: Signal<In, Reading>,
    pub foreign: Signal<In, Bit>,
    pub unheard: Signal<In, Bit>,
    pub identity: Signal<In, Identity>,
    /// Within the function's window.
    pub vi: Signal<In, Bits<16>>,
    pub icrc_good: Signal<In, Bit>,
    pub fault: Signal<Out, Fault>,
    words: HeaderSum,
    found: DataReg<Findings>,
    provisional: DataReg<Provisional>,
    verdict: DataReg<Fault>,
    /// The byte after the ICRC, as the IPv4 header has it and as the UDP header has it.
    ip_end: Signal<Local, Bits<17>>,
    udp_end: Signal<Local, Bits<17>>,
    shortest: Signal<Local, Bits<14>>,
    checksum_gap: Signal<Local, Bits<16>>,
    bad_payload: Signal<Local, Bit>,
    datagram: Signal<Local, Bit>,
}

impl Logic for Inspector {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, words);
        dff_setup!(self, clock, found, provisional, verdict);
        self.fault.next = self.verdict.q.val();

        self.words.enable.next = self.valid.val();
        self.words.ipv4.next = self.base.val().ipv4;
        self.ip_end.next =
            bit_cast::<17, _>(self.base.val().ipv4.total_length) + header::IPV4.to_bits();
        self.udp_end.next = bit_cast::<17, _>(self.base.val().udp.length) + header::UDP.to_bits();
        self.shortest.next = ethernet::MIN_FRAME_BYTES.to_bits();
        if self.had_tag.val() {
            self.shortest.next = (ethernet::MIN_FRAME_BYTES - ethernet::TAG_BYTES).to_bits();
        }
        if self.valid.val() {
            self.found.d.next.damaged = self.damaged.val();
            self.found.d.next.bad_size = self.frame_bytes.val() < self.shortest.val()
                || self.frame_bytes.val() > limit::FRAME_BYTES.to_bits();
            self.found.d.next.control =
                self.base.val().ethernet.ether_type == ethernet::TYPE_CONTROL.to_bits();
            self.found.d.next.to_group =
                self.shared.val() && self.base.val().ethernet.destination.get_bit(40);
            self.found.d.next.ip = self.base.val().ipv4.destination;
            self.found.d.next.bad_lengths = self.ip_end.val() != self.udp_end.val()
                || self.udp_end.val() > bit_cast::<17, _>(self.frame_bytes.val())
                || self.base.val().udp.length.get_bits::<2>(0).any();
            self.found.d.next.bad_fields = self.base.val().ipv4.more_fragments
                || self.base.val().ipv4.fragment_offset.any()
                || self.base.val().bth.version.any()
                || self.base.val().bth.partition_key != roce::PARTITION_KEY.to_bits();
            self.found.d.next.qpn_impossible = !self.base.val().bth.destination_qpn.any()
                || self.base.val().bth.destination_qpn.get_bits::<8>(16).any();
            self.found.d.next.qpn_is_cm =
                self.base.val().bth.destination_qpn == roce::CM_QPN.to_bits();
        }

        // With a correct checksum, the words and their carries add up to all ones.
        self.checksum_gap.next = self.words.sum.val().get_bits::<16>(0)
            ^ bit_cast::<16, _>(self.words.sum.val().get_bits::<4>(16));
        self.datagram.next = self.reading.val().shape.kind.operation == Operation::Raw;
        if self.reading.val().shape.kind.operation == Operation::Unsupported
            || self.reading.val().shape.has_payload
        {
            // Headers that the card does not know may lie in what looks like payload. One that is
            // too long is for its VI to refuse.
            self.bad_payload.next = self.reading.val().payload_bytes.get_bit(16);
        } else {
            self.bad_payload.next = self.reading.val().payload_bytes.any();
        }

        self.provisional.d.next.fault = Fault::Nothing;
        self.provisional.d.next.ip_matters = false;
        self.provisional.d.next.icrc_matters = false;
        self.provisional.d.next.ip = self.found.q.val().ip;
        if self.found.q.val().damaged {
            self.provisional.d.next.fault = Fault::BadFcs;
        } else if self.found.q.val().bad_size {
            self.provisional.d.next.fault = Fault::BadHeader;
        } else if self.found.q.val().control {
            self.provisional.d.next.fault = Fault::Control;
        } else if self.foreign.val() || (self.reading.val().is_roce && self.found.q.val().to_group)
        {
            self.provisional.d.next.fault = Fault::NotOurs;
        } else if !self.reading.val().is_roce {
            if self.unheard.val() {
                self.provisional.d.next.fault = Fault::NoConnection;
            }
        } else if !self.checksum_gap.val().all()
            || self.found.q.val().bad_lengths
            || self.found.q.val().bad_fields
            || !self.reading.val().shape.known
            || self.bad_payload.val()
        {
            self.provisional.d.next.ip_matters = true;
            self.provisional.d.next.fault = Fault::BadHeader;
        } else {
            self.provisional.d.next.ip_matters = true;
            self.provisional.d.next.icrc_matters = true;
            // Connection management has datagrams, and nothing else has.
            if self.unheard.val()
                || self.found.q.val().qpn_impossible
                || self.found.q.val().qpn_is_cm != self.datagram.val()
            {
                self.provisional.d.next.fault = Fault::NoConnection;
            }
        }

        self.verdict.d.next = self.provisional.q.val().fault;
        if self.provisional.q.val().ip_matters
            && self.provisional.q.val().ip != self.identity.val().station.ip
        {
            self.verdict.d.next = Fault::NotOurs;
        } else if self.provisional.q.val().icrc_matters && !self.icrc_good.val() {
            self.verdict.d.next = Fault::BadIcrc;
        } else if self.provisional.q.val().icrc_matters
            && bit_cast::<17, _>(self.vi.val()) >= self.identity.val().vi_count
        {
            self.verdict.d.next = Fault::NoConnection;
        }
    }
}

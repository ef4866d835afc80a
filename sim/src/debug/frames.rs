//! One line about a frame.

use super::log::name;
use std::fmt::{self, Display};
use std::net::Ipv4Addr;
use viaduct_abi::wire::{
    Aeth, AtomicAckEth, AtomicEth, Bth, Ethernet, Ipv4, Reth, Udp, ethernet, ipv4,
    not_ready_wait_us, opcode, roce, syndrome,
};
use viaduct_driver::vlan::untagged;

pub(super) struct Summary<'a>(pub &'a [u8]);

/// The headers of a RoCEv2 packet, and what follows them.
fn roce_headers(frame: &[u8]) -> Option<(Ipv4, Bth, &[u8])> {
    let (link, rest) = untagged(frame)?;
    let (ip, rest) = Ipv4::split(rest)?;
    let (udp, rest) = Udp::split(rest)?;
    let (bth, rest) = Bth::split(rest)?;
    let is_roce = link.ether_type == ethernet::TYPE_IPV4
        && ip.protocol == ipv4::PROTOCOL_UDP
        && udp.destination_port == roce::UDP_PORT;
    is_roce.then_some((ip, bth, rest))
}

impl Display for Summary<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "bytes={}", self.0.len())?;
        let Some((ip, bth, rest)) = roce_headers(self.0) else {
            return Ethernet::split(self.0).map_or(Ok(()), |(link, _)| {
                let kind = name(ethernet::GROUP, link.ether_type);
                let (from, to) = (link.source, link.destination);
                write!(out, " {from:012x} > {to:012x} {kind}")
            });
        };
        let (from, to) = (Ipv4Addr::from(ip.source), Ipv4Addr::from(ip.destination));
        let (service, code) = match bth.opcode.checked_sub(opcode::UNRELIABLE) {
            Some(twin @ ..opcode::READ_REQUEST) => ("UNRELIABLE_", twin),
            _ => ("", bth.opcode),
        };
        let operation = name(opcode::GROUP, code);
        let (qpn, psn) = (bth.destination_qpn, bth.psn);
        write!(
            out,
            " {from} > {to} {service}{operation} qpn={qpn} psn={psn}"
        )?;
        if ip.ecn == ipv4::ECN_MARKED {
            write!(out, " marked")?;
        }
        if bth.ack_request {
            write!(out, " ack-request")?;
        }
        match (code, Reth::split(rest), Aeth::split(rest)) {
            (
                opcode::WRITE_FIRST
                | opcode::WRITE_ONLY
                | opcode::WRITE_ONLY_IMMEDIATE
                | opcode::READ_REQUEST,
                Some((reth, _)),
                _,
            ) => write!(
                out,
                " address={:#x} handle={:#x} length={}",
                reth.address, reth.handle, reth.length
            ),
            (opcode::COMPARE_SWAP | opcode::FETCH_ADD, ..) => {
                AtomicEth::split(rest).map_or(Ok(()), |(atomic, _)| {
                    let AtomicEth {
                        address,
                        handle,
                        operand,
                        compare,
                    } = atomic;
                    write!(out, " address={address:#x} handle={handle:#x}")?;
                    write!(out, " operand={operand:#x} compare={compare:#x}")
                })
            }
            (opcode::ATOMIC_ACKNOWLEDGE, _, Some((aeth, rest))) => AtomicAckEth::split(rest)
                .map_or(Ok(()), |(answer, _)| {
                    write!(out, " msn={} original={:#x}", aeth.msn, answer.original)
                }),
            (opcode::ACKNOWLEDGE, _, Some((aeth, _))) => {
                // Masks have the same values as these two syndromes.
                let meaning = match aeth.syndrome {
                    syndrome::SEQUENCE_ERROR => "SEQUENCE_ERROR".to_owned(),
                    syndrome::ACK => "ACK".to_owned(),
                    other if other & syndrome::CLASS_MASK == syndrome::CLASS_NOT_READY => {
                        format!("NOT_READY wait={}us", not_ready_wait_us(other))
                    }
                    other => name(syndrome::GROUP, other),
                };
                write!(out, " {meaning} msn={}", aeth.msn)
            }
            _ => Ok(()),
        }
    }
}

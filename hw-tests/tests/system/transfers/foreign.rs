//! Packets that another vendor's peer may send, and that the card does not offer.

use std::sync::{Arc, Mutex};

use viaduct_abi::counters::counter;
use viaduct_abi::wire::{Ipv4, header, icrc};
use viaduct_sim::{Config, Frame};
use vipl::raw::{Reliability, status};

use super::pair::{OPERATIONS, Operation, Pair, link, success};

const ACKNOWLEDGE: u8 = 0x11;

/// A packet with another opcode, and with this many more bytes after its BTH.
fn recast(frame: &Frame, opcode: u8, extra: u16) -> Frame {
    let (mut ip, _) = Ipv4::split(&frame.bytes[header::IPV4..]).unwrap();
    let mut bytes = frame.bytes[..header::IPV4 + usize::from(ip.total_length) - 4].to_vec();
    bytes.resize(bytes.len() + usize::from(extra), 0x5A);
    bytes[header::BTH] = opcode;
    ip.total_length += extra;
    bytes[header::IPV4..header::UDP].copy_from_slice(&ip.with_checksum().to_bytes());
    bytes[header::UDP + 4..][..2].copy_from_slice(&(ip.total_length - 20).to_be_bytes());
    bytes.extend(icrc(&bytes[header::IPV4..]));
    bytes.into()
}

/// Recasts node 0's next Send of one packet, and gives the syndromes with which node 1 answers.
fn recast_next_send(pair: &Pair, opcode: u8, extra: u16) -> Arc<Mutex<Vec<u8>>> {
    let syndromes = Arc::new(Mutex::new(Vec::new()));
    let (kept, mut is_due) = (syndromes.clone(), true);
    pair.intercept(move |node, frame| {
        match (node, frame.bytes[header::BTH]) {
            (0, 0x04) if std::mem::take(&mut is_due) => return vec![recast(&frame, opcode, extra)],
            (1, ACKNOWLEDGE) => kept.lock().unwrap().push(frame.bytes[header::EXTENSION]),
            _ => {}
        }
        vec![frame]
    });
    syndromes
}

#[test]
fn an_unsupported_opcode_or_a_packet_beyond_the_mtu_gets_nak_0x61_and_harms_no_other_vi() {
    // Send with invalidate, a reserved opcode, and Sends beyond the path MTU.
    for (mtu, cases) in [
        (1024, &[(0x17, 4), (0x1F, 0), (0x04, 4), (0x04, 3072)][..]),
        (4096, &[(0x04, 4)]),
    ] {
        let links = vec![link(Reliability::Delivery); 1 + cases.len()];
        Pair::run_with(
            Config {
                mtu,
                ..Config::default()
            },
            &links,
            |pair| {
                for (victim, &(opcode, extra)) in (1..).zip(cases) {
                    let syndromes = recast_next_send(pair, opcode, extra);
                    let (from, to) = pair.buffers(Operation::Send, 8192);
                    pair.post(
                        victim,
                        Operation::Send,
                        from.segment(0, mtu as usize),
                        to.segment(0, 8192),
                    );
                    from.write(0, &[1; 8192]);
                    let (near, far) = &pair.links[victim];
                    assert_eq!(
                        near.sent().status,
                        success(Operation::Send) | status::REMOTE_DESCRIPTOR_ERROR
                    );
                    assert_eq!(*syndromes.lock().unwrap(), [0x61], "{opcode:#x}");
                    assert_ne!(far.received().status & status::ERROR_MASK, 0);
                    assert!(to.is_untouched());
                    for operation in OPERATIONS {
                        pair.copy(0, operation, 5000);
                    }
                }
            },
        );
    }
}

#[test]
fn a_packet_of_another_service_is_dropped_and_counted() {
    Pair::run(Config::default(), |pair| {
        // The Send Only of the unreliable connected, reliable datagram, unreliable datagram and
        // extended reliable services.
        for (opcode, counter) in [
            (0x24, counter::RX_NO_CONNECTION),
            (0x44, counter::RX_BAD_HEADER),
            (0x64, counter::RX_NO_CONNECTION),
            (0xA4, counter::RX_BAD_HEADER),
        ] {
            let before = pair.context.counter(1, counter);
            let syndromes = recast_next_send(pair, opcode, 0);
            // The resend after a time-out is the first that the VI hears of it.
            pair.copy(0, Operation::Send, 100);
            assert_eq!(*syndromes.lock().unwrap(), [0x1F]);
            assert_eq!(pair.context.counter(1, counter), before + 1, "{opcode:#x}");
        }
    });
}

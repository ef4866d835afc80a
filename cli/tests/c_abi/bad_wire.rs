//! The clusters of `cases/bad_wire.c`. Each does to its frames what no option of `viaduct sim` can.

use std::io;
use std::os::fd::AsFd;
use std::path::Path;
use std::thread;

use libtest_mimic::Failed;
use viaduct_abi::wire::{Deth, Reth, header, icrc, opcode};
use viaduct_sim::{Config, Frame, FreeRunning};

// Where InfiniBand's connection management puts things, from the start of a frame.
const DATAGRAM: usize = header::EXTENSION + Deth::BYTES;
const CM_KIND: usize = DATAGRAM + 17;
const REQ_MTU: usize = DATAGRAM + 24 + 50;
const REQ: u8 = 0x10;
const RTU: u8 = 0x14;
const MTU_4096: u8 = 5 << 4;

/// Changes a RoCE frame, and says whether it travels on.
type Damage = fn(&mut [u8]) -> bool;

fn damage_of(case: &str) -> Damage {
    match case {
        "a_send_that_never_gets_through_is_a_transport_error" => {
            |frame| frame[header::BTH] == opcode::DATAGRAM_SEND
        }
        "an_accept_that_is_never_confirmed_is_not_reachable" => |frame| !is_cm(frame, RTU),
        "a_peer_with_which_no_path_mtu_can_be_agreed_is_rejected" => |frame| {
            if is_cm(frame, REQ) {
                frame[REQ_MTU] = MTU_4096;
            }
            true
        },
        "a_write_that_is_shorter_than_it_says_is_corrupt" => |frame| {
            if is_whole_write(frame) {
                // The last byte of its length.
                frame[header::EXTENSION + Reth::BYTES - 1] += 4;
            }
            true
        },
        "a_write_that_begins_with_a_short_packet_is_a_transport_fault" => |frame| {
            if is_whole_write(frame) {
                frame[header::BTH] = frame[header::BTH] & opcode::UNRELIABLE | opcode::WRITE_FIRST;
            }
            true
        },
        _ => panic!("say here what is to happen to the frames of {case}"),
    }
}

fn is_cm(frame: &[u8], kind: u8) -> bool {
    frame[header::BTH] == opcode::DATAGRAM_SEND && frame[CM_KIND] == kind
}

fn is_whole_write(frame: &[u8]) -> bool {
    let operation = frame[header::BTH] & !opcode::UNRELIABLE;
    [opcode::WRITE_ONLY, opcode::WRITE_ONLY_IMMEDIATE].contains(&operation)
}

/// Runs `program` beside a cluster whose sockets are in `folder`.
pub fn serve<T: Send>(
    case: &str,
    folder: &Path,
    program: impl FnOnce() -> T + Send,
) -> Result<T, Failed> {
    let config = Config {
        mtu: 1024,
        ..Config::default()
    };
    let mut cluster = FreeRunning::new(config, folder, 1.0)?;
    let damage = damage_of(case);
    cluster.intercept(move |_, Frame { mut bytes, .. }| {
        // All that is not IPv4 is ARP.
        if bytes[header::IPV4 - 2..header::IPV4] == [8, 0] {
            if !damage(&mut bytes) {
                return Vec::new();
            }
            let (packet, trailer) = bytes[header::IPV4..].split_last_chunk_mut().unwrap();
            *trailer = icrc(packet);
        }
        vec![bytes.into()]
    });
    let (ended, running) = io::pipe()?;
    thread::scope(|scope| {
        let program = scope.spawn(|| {
            let _running = running;
            program()
        });
        let outcome = cluster.run_until_readable(&[ended.as_fd()]);
        // If a card has broken a rule, this ends the program's waits.
        drop(cluster);
        Ok(outcome.map(|()| program.join().unwrap())?)
    })
}

//! What the log says of pools, atomics and RNR NAKs.

use super::Event;
use super::log::Decoder;
use viaduct_abi::commands::{Command, CqSetup, PoolSetup, ViSetup, command};
use viaduct_abi::doorbells::{doorbell, page_offset};
use viaduct_abi::queues::{CompletionEntry, WorkEntry, atomic, kind};
use viaduct_abi::registers::register;

/// The last line that an event makes, if any.
fn line(decoder: &mut Decoder, event: Event) -> String {
    let mut last = String::new();
    decoder.decode(event, &mut |kind, details| {
        last = format!("{kind} {details}")
    });
    last
}

fn write(decoder: &mut Decoder, offset: u32, bytes: [u8; 8]) -> String {
    let value = u64::from_le_bytes(bytes);
    line(decoder, Event::RegisterWrite { offset, value })
}

fn run(decoder: &mut Decoder, operation: u8, index: u16, argument: &[u8]) {
    let padded = [argument, &[0; 7]].concat();
    for (offset, word) in (register::ARGUMENT..).step_by(8).zip(padded.as_chunks().0) {
        write(decoder, offset, *word);
    }
    let command = Command {
        operation,
        index,
        ..Command::default()
    };
    write(decoder, register::COMMAND, command.to_bytes());
}

fn read(decoder: &mut Decoder, address: u64, entry: WorkEntry) -> String {
    let data = &entry.to_bytes();
    line(decoder, Event::MemoryRead { address, data })
}

#[test]
fn a_ring_is_known_by_its_latest_owner() {
    let decoder = &mut Decoder::default();
    for (vi, ring) in [(2, 0x1000), (3, 0x1100), (4, 0x1200)] {
        let setup = ViSetup {
            send_ring: ring,
            receive_ring: ring,
            log_send_depth: 2,
            no_receive_queue: true,
            ..ViSetup::default()
        };
        run(decoder, command::START_VI, vi, &setup.to_bytes());
    }
    let pool = PoolSetup {
        ring: 0x10C0,
        log_depth: 1,
        ..PoolSetup::default()
    };
    run(decoder, command::START_POOL, 7, &pool.to_bytes());

    let entry = WorkEntry::default();
    assert_eq!(read(decoder, 0x1000, entry), "");
    assert_eq!(read(decoder, 0x1140, entry), "");
    assert!(read(decoder, 0x1100, entry).starts_with("work-entry receive pool=7 slot=1 "));
    let add = read(
        decoder,
        0x1200,
        WorkEntry {
            atomic: atomic::FETCH_ADD,
            ..entry
        },
    );
    assert!(add.starts_with("work-entry send vi=4 slot=0 ") && add.ends_with(" atomic=FETCH_ADD"));
}

#[test]
fn a_pool_is_named_in_its_doorbell_and_a_buffer_in_its_entry() {
    let decoder = &mut Decoder::default();
    let rung = write(
        decoder,
        page_offset(3) + doorbell::POOL,
        [7, 0, 9, 0, 0, 0, 0, 0],
    );
    assert_eq!(rung, "doorbell page=3 pool=7 producer=9");

    run(decoder, command::SET_CQ, 1, &CqSetup::default().to_bytes());
    for (kind, text) in [
        (kind::POOL_RECEIVE, "POOL_RECEIVE vi=5 buffer=300"),
        (kind::POOL_RETURN, "POOL_RETURN vi=5 buffer=300"),
        (kind::POOL_LOW, "POOL_LOW pool=5"),
    ] {
        let data = &CompletionEntry {
            vi: 5,
            detail: 300,
            kind,
            sequence: 1,
        }
        .to_bytes();
        let written = line(decoder, Event::MemoryWritten { address: 0, data });
        assert_eq!(written, format!("cq-entry cq=1 sequence=1 {text}"));
    }
}

#[test]
fn frames_show_an_atomics_values_and_an_rnr_naks_wait() {
    let swap = [0x1008, 0x5_0003 << 32, 0x11 << 32, 0x22 << 32].map(u64::to_be_bytes);
    let packets: [(u8, &[u8], &str); 4] = [
        (
            0x13,
            &swap.concat(),
            "address=0x1008 handle=0x50003 operand=0x11 compare=0x22",
        ),
        (
            0x12,
            &[0x1F, 0, 0, 2, 0, 0, 0, 0, 0, 0, 1, 2],
            "psn=0 msn=2 original=0x102",
        ),
        (0x11, &[0x25, 0, 0, 2], "psn=0 NOT_READY wait=60us msn=2"),
        (0x11, &[0x1F, 0, 0, 2], "psn=0 ACK msn=2"),
    ];
    for (opcode, extension, ending) in packets {
        let mut headers = [0; 54];
        (headers[12], headers[23], headers[42]) = (0x08, 17, opcode);
        headers[36..38].copy_from_slice(&4791_u16.to_be_bytes());
        let frame = &[&headers, extension].concat();
        let sent = line(&mut Decoder::default(), Event::FrameSent { frame });
        assert!(sent.ends_with(ending), "{sent}");
        let frame = &[&frame[..12], &[0x81, 0, 0, 5], &frame[12..]].concat();
        let tagged = line(&mut Decoder::default(), Event::FrameSent { frame });
        assert!(tagged.ends_with(ending), "{tagged}");
    }
}

//! A host that drives its adapter itself, with no agent to keep it to the rules.

use std::cell::Cell;
use std::io;
use std::sync::{Arc, Mutex};

use viaduct_abi::commands::{Command, CqSetup, Region, ViSetup, command, level, reserved};
use viaduct_abi::doorbells::{Ring, doorbell, page_offset};
use viaduct_abi::queues::{CompletionEntry, WorkEntry, kind};
use viaduct_abi::registers::register;
use viaduct_abi::via::DataSegment;
use viaduct_abi::{Iova, MemoryHandle};
use viaduct_sim::{Mapping, Memory};

use super::Hosts;

/// Its memory has the same addresses for the card, and is all one region.
pub const MEMORY_BYTES: u64 = 1 << 20;
pub const HANDLE: MemoryHandle = MemoryHandle::new(0, 1);
pub const LOG_DEPTH: u8 = 6;
const LOG_ANSWERS: u8 = 12;
/// After the completion queue come a page for each VI's ring, its descriptors, and then data.
const RINGS: u64 = 0x1_0000;
const DESCRIPTORS: u64 = 0x3_0000;
pub const DATA: u64 = 0x4_0000;

struct Bytes(Mutex<Vec<u8>>);

impl Memory for Bytes {
    fn read(&self, address: u64, bytes: &mut [u8]) -> io::Result<()> {
        bytes.copy_from_slice(&self.0.lock().unwrap()[address as usize..][..bytes.len()]);
        Ok(())
    }

    fn write(&self, address: u64, bytes: &[u8]) -> io::Result<()> {
        self.0.lock().unwrap()[address as usize..][..bytes.len()].copy_from_slice(bytes);
        Ok(())
    }
}

pub struct Rogue<'a> {
    hosts: &'a Hosts<'a>,
    pub node: usize,
    memory: Arc<Bytes>,
    answers_read: Cell<u64>,
    /// By VI.
    posted: [Cell<u16>; 32],
}

impl<'a> Rogue<'a> {
    /// Resets the adapter, and gives it a completion queue and a region.
    pub fn take_over(hosts: &'a Hosts<'a>, node: usize) -> Self {
        hosts.context.stop_agent(node);
        let memory = Arc::new(Bytes(Mutex::new(vec![0; MEMORY_BYTES as usize])));
        let mapping = Mapping {
            iova: Iova(0),
            bytes: MEMORY_BYTES,
            memory: memory.clone(),
            address: 0,
            writable: true,
        };
        hosts.with(|cluster| {
            cluster.unmap_all(node);
            cluster.map(node, mapping).unwrap();
        });
        let rogue = Self {
            hosts,
            node,
            memory,
            answers_read: Cell::new(0),
            posted: Default::default(),
        };
        let answers = CqSetup {
            log_depth: LOG_ANSWERS,
            ..CqSetup::default()
        };
        assert!(rogue.command(command::SET_CQ, reserved::AGENT_CQ, &answers.to_bytes()));
        assert!(rogue.command(command::STOP_VI, 0, &[]));
        rogue.set_tag(0);
        rogue
    }

    pub fn set_tag(&self, tag: u16) {
        let region = Region {
            length: MEMORY_BYTES,
            tag,
            key: HANDLE.key(),
            writable: true,
            remote_write: true,
            remote_read: true,
            ..Region::default()
        };
        assert!(self.command(command::SET_REGION, HANDLE.index(), &region.to_bytes()));
    }

    pub fn write(&self, offset: u32, value: u64) {
        (self.hosts).with(|cluster| cluster.write_register(self.node, offset, value));
    }

    pub fn read(&self, offset: u32) -> u64 {
        (self.hosts).with(|cluster| cluster.read_register(self.node, offset).unwrap())
    }

    pub fn store(&self, address: u64, bytes: &[u8]) {
        self.memory.write(address, bytes).unwrap();
    }

    pub fn load<const N: usize>(&self, address: u64) -> [u8; N] {
        let mut bytes = [0; N];
        self.memory.read(address, &mut bytes).unwrap();
        bytes
    }

    pub fn holds(&self, bytes: &[u8]) -> bool {
        (self.memory.0.lock().unwrap().windows(bytes.len())).any(|window| window == bytes)
    }

    pub fn issue(&self, operation: u8, index: u16, argument: &[u8]) {
        for (offset, bytes) in (register::ARGUMENT..).step_by(8).zip(argument.chunks(8)) {
            let mut word = [0; 8];
            word[..bytes.len()].copy_from_slice(bytes);
            self.write(offset, u64::from_le_bytes(word));
        }
        let command = Command {
            operation,
            index,
            ..Command::default()
        };
        self.write(register::COMMAND, u64::from_le_bytes(command.to_bytes()));
    }

    /// Waits for the answer, and says whether the card has carried the command out.
    pub fn command(&self, operation: u8, index: u16, argument: &[u8]) -> bool {
        self.issue(operation, index, argument);
        for _ in 0..1000 {
            let read = self.answers_read.get();
            let entry = CompletionEntry::from_bytes(&self.load(8 * read));
            if entry.sequence == 0 {
                self.hosts.context.sleep_ns(200);
                continue;
            }
            self.answers_read.set(read + 1);
            if matches!(entry.kind, kind::COMMAND_DONE | kind::COMMAND_REFUSED) {
                return entry.kind == kind::COMMAND_DONE;
            }
        }
        panic!("the card does not answer command {operation}");
    }

    /// An unreliable VI with no peer, as the raw one must be.
    pub fn setup(vi: u16) -> ViSetup {
        let ring = RINGS + 0x1000 * u64::from(vi);
        ViSetup {
            send_ring: ring,
            receive_ring: ring,
            no_receive_queue: true,
            log_send_depth: LOG_DEPTH,
            log_receive_depth: LOG_DEPTH,
            send_cq: reserved::NO_CQ,
            receive_cq: reserved::NO_CQ,
            log_mtu: 12,
            max_transfer: 1 << 20,
            level: level::UNRELIABLE,
            ..ViSetup::default()
        }
    }

    /// Starts a VI anew. The slots before it must have been used.
    pub fn start(&self, vi: u16, setup: ViSetup) {
        assert!(self.command(command::STOP_VI, vi, &[]));
        self.posted[usize::from(vi)].set(0);
        assert!(self.command(command::START_VI, vi, &setup.to_bytes()));
    }

    /// Posts `entry` with one segment, and gives the address of its descriptor.
    pub fn post(&self, vi: u16, entry: WorkEntry, segment: DataSegment) -> u64 {
        let index = self.posted[usize::from(vi)].get();
        let place = 0x1000 * u64::from(vi) + 64 * u64::from(index % (1 << LOG_DEPTH));
        let descriptor = DESCRIPTORS + place % (DATA - DESCRIPTORS);
        let entry = WorkEntry {
            phase: WorkEntry::phase_at(index, LOG_DEPTH),
            segments: 1,
            descriptor,
            descriptor_handle: HANDLE.0,
            length: segment.length,
            data: u128::from_le_bytes(segment.to_bytes()),
            ..entry
        };
        self.store(descriptor, &[0; 64]);
        self.store(RINGS + place, &entry.to_bytes());
        self.posted[usize::from(vi)].set(index.wrapping_add(1));
        self.ring(0, vi, index.wrapping_add(1));
        descriptor
    }

    pub fn ring(&self, page: u8, vi: u16, producer: u16) {
        let ring = Ring {
            vi,
            producer,
            ..Ring::default()
        };
        let offset = page_offset(page) + doorbell::SEND;
        self.write(offset, u64::from_le_bytes(ring.to_bytes()));
    }
}

/// So many bytes of the rogue's own data.
pub fn own(offset: u64, length: usize) -> DataSegment {
    DataSegment {
        address: DATA + offset,
        handle: HANDLE.0,
        length: length as u32,
    }
}

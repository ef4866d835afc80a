//! A stand-in for the card's command and raw frame queues, which checks the rules of their use.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;
use std::time::Duration;

use viaduct_abi::Iova;
use viaduct_abi::commands::{
    Command, CqSetup, PoolSetup, Region, ViSetup, ViSnapshot, command, reserved,
};
use viaduct_abi::doorbells::{Ring, page_offset};
use viaduct_abi::queues::{CompletionEntry, WorkEntry, kind};
use viaduct_abi::registers::{bar, identity, register};
use viaduct_abi::via::{DataSegment, descriptor, status};
use viaduct_abi::wire::{Ethernet, ethernet};

use super::shared::Functions;
use crate::{Device, Mapping};

/// 16 VIs, 16 regions, 4 completion queues and 2 pools.
const CAPACITY: u64 = 0x8008_0010_0020_0010;
const LARGE_CAPACITY: u64 = 0x8008_0010_0020_5000;

#[derive(Debug)]
pub struct MockCard {
    pub registers: BTreeMap<u32, u64>,
    /// The registers with which function 0 shares the card, if it has them.
    pub functions: Option<Functions>,
    pub now: Duration,
    /// While this is set, the card answers no command.
    pub stalled: bool,
    pub running: BTreeMap<u16, ViSetup>,
    /// What a command finds in each VI that runs.
    pub states: BTreeMap<u16, ViSnapshot>,
    pub regions: BTreeMap<u16, Region>,
    pub pools: BTreeMap<u16, PoolSetup>,
    /// How often an argument register has been written.
    pub argument_writes: usize,
    /// How often any register has been read.
    pub reads: usize,
    /// The operation and index of each command carried out.
    pub log: Vec<(u8, u16)>,
    /// The most PSNs that one `ACKNOWLEDGE_VI` covers.
    pub records: u32,
    /// The frames that found no receive posted.
    pub dropped: usize,
    pub unmapped: Vec<Iova>,
    mappings: Vec<Mapping>,
    command: Option<Command>,
    /// The slots used, of VIs, regions and completion queues.
    used: [u16; 3],
    events: Option<CqSetup>,
    sequence: u32,
    /// The raw send queue's producer, and the next entry of each raw queue.
    producer: u16,
    sent: u16,
    received: u16,
}

impl MockCard {
    pub fn new() -> Self {
        Self {
            registers: BTreeMap::from([
                (register::MAGIC, identity::MAGIC),
                (register::VERSION, identity::VERSION),
                (register::CAPACITY, CAPACITY),
                (register::PORT_CONTROL, 0),
                (register::FUNCTION, 0),
            ]),
            functions: None,
            now: Duration::ZERO,
            stalled: false,
            running: BTreeMap::new(),
            states: BTreeMap::new(),
            regions: BTreeMap::new(),
            pools: BTreeMap::new(),
            argument_writes: 0,
            reads: 0,
            log: Vec::new(),
            records: u32::MAX,
            dropped: 0,
            unmapped: Vec::new(),
            mappings: Vec::new(),
            command: None,
            used: [0; 3],
            events: None,
            sequence: 0,
            producer: 0,
            sent: 0,
            received: 0,
        }
    }

    /// One with 20,480 VIs, as the U50 has.
    pub fn large() -> Self {
        let mut card = Self::new();
        card.registers.insert(register::CAPACITY, LARGE_CAPACITY);
        card
    }

    pub fn pinned_bytes(&self) -> u64 {
        self.mappings.iter().map(|mapping| mapping.bytes).sum()
    }

    /// Carries out the command that is waiting. Returns whether there was one.
    pub fn answer(&mut self) -> bool {
        let Some(Command {
            operation, index, ..
        }) = self.command.take_if(|_| !self.stalled)
        else {
            return false;
        };
        let table = match operation {
            0 => {
                self.report(index, kind::COMMAND_REFUSED, 0);
                return true;
            }
            command::START_POOL | command::STOP_POOL | command::ARM_POOL => None,
            command::SET_REGION | command::CLEAR_REGION => Some(1),
            command::SET_CQ => Some(2),
            _ => Some(0),
        };
        if let Some(functions) = &self.functions {
            assert!(index < functions.own_ends()[table.unwrap_or(3)]);
        }
        if let Some(used) = table.map(|table| &mut self.used[table]) {
            assert!(index <= *used, "command {operation} skips to slot {index}");
            *used = (*used).max(index + 1);
        }
        let words = self
            .registers
            .range(register::ARGUMENT..register::ARGUMENT + 64);
        let argument: Vec<u8> = words.flat_map(|(_, word)| word.to_le_bytes()).collect();
        let mut found = ViSnapshot::default();
        match operation {
            command::SET_REGION => {
                _ = self
                    .regions
                    .insert(index, Region::split(&argument).unwrap().0)
            }
            command::CLEAR_REGION => assert!(self.regions.remove(&index).is_some()),
            command::SET_CQ => {
                _ = self
                    .events
                    .get_or_insert(CqSetup::split(&argument).unwrap().0)
            }
            _ if table.is_none() => {
                self.command_pool(operation, index, PoolSetup::split(&argument).unwrap().0);
            }
            _ => {
                let setup = ViSetup::split(&argument).map(|(setup, _)| setup);
                found = self.command_vi(operation, index, setup.unwrap_or_default());
            }
        }
        let found = found.to_bytes();
        for (offset, word) in (register::SNAPSHOT..).step_by(8).zip(found.as_chunks().0) {
            self.registers.insert(offset, u64::from_le_bytes(*word));
        }
        self.log.push((operation, index));
        self.report(index, kind::COMMAND_DONE, 0);
        true
    }

    fn command_pool(&mut self, operation: u8, pool: u16, setup: PoolSetup) {
        let names_it = |vi: &ViSetup| vi.has_pool && u16::from(vi.pool) == pool;
        match operation {
            command::START_POOL => assert_eq!(self.pools.insert(pool, setup), None),
            command::ARM_POOL => self.pools.get_mut(&pool).unwrap().mark = setup.mark,
            _ => {
                assert!(!self.running.values().any(names_it), "the pool is in use");
                self.pools.remove(&pool);
            }
        }
    }

    fn command_vi(&mut self, operation: u8, vi: u16, setup: ViSetup) -> ViSnapshot {
        match (operation, self.running.get_mut(&vi)) {
            (command::START_VI, running) => {
                assert_eq!(running, None, "VI {vi} runs already");
                assert!(!setup.has_pool || self.pools.contains_key(&setup.pool.into()));
                self.running.insert(vi, setup);
                let state = ViSnapshot {
                    sending: true,
                    receiving: true,
                    send_psn: setup.send_psn,
                    unacknowledged_psn: setup.send_psn,
                    receive_psn: setup.receive_psn,
                    ..ViSnapshot::default()
                };
                self.states.insert(vi, state);
            }
            (command::STOP_VI, _) => {
                self.running.remove(&vi);
                return self.states.remove(&vi).unwrap_or_default();
            }
            (command::UPDATE_VI, Some(running)) => {
                running.tag = setup.tag;
                running.remote_write = setup.remote_write;
                running.remote_read = setup.remote_read;
                running.remote_atomic = setup.remote_atomic;
            }
            (command::ACKNOWLEDGE_VI, running) => {
                assert!(running.is_some(), "a stopped VI takes no ACK");
                let oldest = &mut self.states.get_mut(&vi).unwrap().unacknowledged_psn;
                let covered = setup.send_psn.wrapping_sub(*oldest) & 0xFF_FFFF;
                *oldest = (*oldest + covered.min(self.records)) & 0xFF_FFFF;
            }
            _ => {}
        }
        self.states.get(&vi).copied().unwrap_or_default()
    }

    /// Adds an entry to the agent's completion queue.
    pub fn report(&mut self, vi: u16, kind: u8, fault: u8) {
        let events = self
            .events
            .expect("the first command sets up the agent's queue");
        let slot = u64::from(self.sequence) % (1 << events.log_depth);
        self.sequence += 1;
        let sequence = self.sequence;
        let entry = CompletionEntry {
            vi,
            kind,
            detail: fault.into(),
            sequence,
        };
        self.put(self.address_of(events.ring) + slot * 8, &entry.to_bytes());
    }

    /// Takes the next frame that the agent has rung for.
    pub fn transmit(&mut self) -> Option<Vec<u8>> {
        if self.sent == self.producer {
            return None;
        }
        let raw = self.running[&reserved::RAW_VI];
        let (entry, buffer) = self
            .entry(raw.send_ring, raw.log_send_depth, self.sent)
            .unwrap();
        self.sent = self.sent.wrapping_add(1);
        self.complete(&entry, entry.length);
        Some(self.get(buffer.address, buffer.length as usize))
    }

    pub fn deliver(&mut self, frame: &[u8]) {
        let destination = Ethernet::split(frame).unwrap().0.destination;
        let raw = self.running[&reserved::RAW_VI];
        if let Some((entry, buffer)) =
            self.entry(raw.receive_ring, raw.log_receive_depth, self.received)
        {
            if ![self.registers[&register::MAC_ADDRESS], ethernet::BROADCAST].contains(&destination)
            {
                return;
            }
            assert!(frame.len() <= buffer.length as usize);
            self.received = self.received.wrapping_add(1);
            self.put(buffer.address, frame);
            self.complete(&entry, frame.len() as u32);
        } else {
            self.dropped += 1;
        }
    }

    fn entry(&self, ring: u64, log_depth: u8, index: u16) -> Option<(WorkEntry, DataSegment)> {
        let address = self.address_of(ring) + u64::from(index) % (1 << log_depth) * 64;
        let (entry, _) = WorkEntry::split(&self.get(address, 64))?;
        let buffer = DataSegment::from_bytes(&entry.data.to_le_bytes());
        (entry.phase == WorkEntry::phase_at(index, log_depth)).then_some((entry, buffer))
    }

    fn complete(&self, entry: &WorkEntry, length: u32) {
        let words = [length, status::DONE].map(u32::to_le_bytes);
        self.put(
            entry.descriptor + u64::from(descriptor::STATUS) - 4,
            words.as_flattened(),
        );
    }

    fn address_of(&self, iova: u64) -> u64 {
        let holds = |mapping: &&Mapping| iova.wrapping_sub(mapping.iova.0) < mapping.bytes;
        let mapping = self
            .mappings
            .iter()
            .find(holds)
            .expect("the IOVA is mapped");
        mapping.address + (iova - mapping.iova.0)
    }

    fn checked(&self, address: u64, length: usize) -> *mut u8 {
        let holds = |mapping: &Mapping| {
            mapping.address <= address && address + length as u64 <= mapping.address + mapping.bytes
        };
        assert!(self.mappings.iter().any(holds), "the range is mapped");
        address as *mut u8
    }

    fn get(&self, address: u64, length: usize) -> Vec<u8> {
        // SAFETY: the range is mapped, so it is allocated, and the agent is not running.
        unsafe { std::slice::from_raw_parts(self.checked(address, length), length) }.to_vec()
    }

    fn put(&self, address: u64, bytes: &[u8]) {
        // SAFETY: as in `get`.
        unsafe {
            self.checked(address, bytes.len())
                .copy_from(bytes.as_ptr(), bytes.len())
        }
    }
}

impl Device for MockCard {
    fn read(&mut self, offset: u32) -> u64 {
        assert_eq!(self.command, None, "the snapshot is about to change");
        self.reads += 1;
        let shared = self
            .functions
            .as_ref()
            .and_then(|it| it.read(offset, self.now));
        shared.unwrap_or_else(|| self.registers[&offset])
    }

    fn write(&mut self, offset: u32, value: u64) {
        if let Some(functions) = &mut self.functions
            && (bar::ADAPTERS..bar::DOORBELLS).contains(&offset)
        {
            functions.write(offset, value, self.now);
            let ends = functions.own_ends();
            for (used, end) in self.used.iter_mut().zip(ends) {
                *used = end.min(*used);
            }
            assert!(self.running.keys().all(|vi| *vi < ends[0]));
            assert!(self.regions.keys().all(|slot| *slot < ends[1]));
            assert!(self.pools.keys().all(|pool| *pool < ends[3]));
            return;
        }
        if offset == register::COMMAND && value as u8 == 0 && self.command.is_some() {
            // A busy card ignores a probe.
            return;
        }
        let argument = register::ARGUMENT..register::ARGUMENT + 64;
        if offset == register::COMMAND || argument.contains(&offset) {
            assert_eq!(self.command, None, "a command is running");
        }
        self.argument_writes += usize::from(argument.contains(&offset));
        if offset == register::COMMAND {
            self.command = Some(Command::from_bytes(&value.to_le_bytes()));
        } else if offset == page_offset(reserved::AGENT_PAGE) {
            assert!(
                self.running.contains_key(&reserved::RAW_VI),
                "the ring would be ignored"
            );
            self.producer = Ring::from_bytes(&value.to_le_bytes()).producer;
        }
        self.registers.insert(offset, value);
    }

    fn now(&mut self) -> Duration {
        self.now
    }

    fn iova_ranges(&self) -> Vec<Range<u64>> {
        vec![0..1 << 30, 1 << 32..1 << 39]
    }

    unsafe fn map(&mut self, mapping: Mapping) -> io::Result<()> {
        self.mappings.push(mapping);
        Ok(())
    }

    fn unmap(&mut self, iova: Iova, _bytes: u64) {
        self.unmapped.push(iova);
    }
}

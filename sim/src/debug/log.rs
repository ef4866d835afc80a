//! Turns events into lines of the log.

use super::frames::Summary;
use super::{Event, Party};
use std::collections::BTreeMap;
use std::fmt::Arguments;
use viaduct_abi::ConstantGroup;
use viaduct_abi::commands::{Command, CqSetup, PoolSetup, Region, ViSetup, command};
use viaduct_abi::counters::counter;
use viaduct_abi::doorbells::{Ring, doorbell};
use viaduct_abi::queues::{CompletionEntry, WorkEntry, atomic, fault, kind};
use viaduct_abi::registers::{bar, register};

/// Takes the kind of a line and its details.
type Lines<'a> = &'a mut dyn FnMut(&str, Arguments);

/// A ring in host memory.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Queue {
    Send { vi: u16 },
    Receive { vi: u16 },
    Pool { pool: u16 },
    Completion { cq: u16 },
}

/// Decodes the events of one node. It learns where the rings lie from the agent's commands.
#[derive(Clone)]
pub(super) struct Decoder {
    argument: [u8; 64],
    /// Each ring and its size in bytes, by its IOVA.
    rings: BTreeMap<u64, (Queue, u64)>,
}

impl Default for Decoder {
    fn default() -> Self {
        Self {
            argument: [0; 64],
            rings: BTreeMap::new(),
        }
    }
}

/// The name of `value` in `group`, or else the number.
pub(super) fn name(group: ConstantGroup, value: impl Into<u64>) -> String {
    let value = value.into();
    let known = group.name_of(value);
    known.map_or_else(|| format!("{value:#x}"), str::to_owned)
}

fn register_name(offset: u32) -> String {
    match offset.checked_sub(bar::COUNTERS) {
        Some(within) if offset < bar::MSIX_TABLE => name(counter::GROUP, within / 8),
        _ => name(register::GROUP, offset),
    }
}

impl Decoder {
    pub fn decode(&mut self, event: Event, line: Lines) {
        match event {
            Event::RegisterWrite { offset, value } => self.register_write(offset, value, line),
            Event::RegisterRead { offset, value } => {
                let name = register_name(offset);
                line("register", format_args!("read {name} = {value:#x}"));
            }
            Event::Request {
                address,
                bytes,
                tag: Some(tag),
            } => line(
                "tlp",
                format_args!("read {address:#x} bytes={bytes} tag={tag}"),
            ),
            Event::Request { address, bytes, .. } => {
                line("tlp", format_args!("write {address:#x} bytes={bytes}"));
            }
            Event::Completion { tag, bytes, last } => {
                let end = match (bytes, last) {
                    (0, _) => " failed",
                    (_, true) => " last",
                    (_, false) => "",
                };
                line("tlp", format_args!("data bytes={bytes} tag={tag}{end}"));
            }
            Event::MemoryRead { address, data } => self.work_entries(address, data, line),
            Event::MemoryWritten { address, data } => self.memory_written(address, data, line),
            Event::WriteLost { address, bytes } => {
                line("write-lost", format_args!("{address:#x} bytes={bytes}"));
            }
            Event::IommuFault { cause } => line("iommu-fault", format_args!("{cause}")),
            Event::Host { state } => line("host", format_args!("{state}")),
            Event::Interrupt { vector } => line("interrupt", format_args!("vector={vector}")),
            Event::FrameSent { frame } => line("frame-out", format_args!("{}", Summary(frame))),
            Event::FrameReceived { frame } => line("frame-in", format_args!("{}", Summary(frame))),
            Event::Link { state } => line("link", format_args!("{state}")),
            Event::LinkFault { to, what } => {
                line("link-fault", format_args!("to={} {what}", Party(to)))
            }
        }
    }

    fn register_write(&mut self, offset: u32, value: u64, line: Lines) {
        let bytes = value.to_le_bytes();
        let in_argument = offset.wrapping_sub(register::ARGUMENT) as usize;
        if let Some(within) = offset.checked_sub(bar::DOORBELLS) {
            let page = within / bar::PAGE_BYTES;
            match within % bar::PAGE_BYTES {
                doorbell::SEND => {
                    let ring = Ring::from_bytes(&bytes);
                    let (vi, producer, words) = (ring.vi, ring.producer, ring.pushed_words);
                    let details = format!("vi={vi} producer={producer} pushed={words}");
                    line("doorbell", format_args!("page={page} {details}"));
                }
                doorbell::RECEIVE => {
                    let vi = Ring::from_bytes(&bytes).vi;
                    line("doorbell", format_args!("page={page} receive vi={vi}"));
                }
                doorbell::POOL => {
                    let Ring { vi, producer, .. } = Ring::from_bytes(&bytes);
                    line(
                        "doorbell",
                        format_args!("page={page} pool={vi} producer={producer}"),
                    );
                }
                doorbell::ARM => line("arm", format_args!("page={page}")),
                place => {
                    let word = place.wrapping_sub(doorbell::PUSH) / 8;
                    let details = format!("word={word} {value:#018x}");
                    line("push", format_args!("page={page} {details}"));
                }
            }
        } else if let Some(word) = self.argument.get_mut(in_argument..in_argument + 8) {
            word.copy_from_slice(&bytes);
        } else if offset == register::COMMAND {
            self.command(Command::from_bytes(&bytes), line);
        } else {
            let name = register_name(offset);
            line("register", format_args!("write {name} = {value:#x}"));
        }
    }

    fn command(&mut self, command: Command, line: Lines) {
        const FITS: &str = "every argument fits the argument registers";
        let index = command.index;
        let bytes = |log_depth: u8| (WorkEntry::BYTES as u64) << log_depth;
        let argument = match command.operation {
            command::START_VI => {
                let (setup, _) = ViSetup::split(&self.argument).expect(FITS);
                let (send, receive) = (Queue::Send { vi: index }, Queue::Receive { vi: index });
                self.add_ring(send, setup.send_ring, bytes(setup.log_send_depth));
                if !setup.no_receive_queue {
                    self.add_ring(receive, setup.receive_ring, bytes(setup.log_receive_depth));
                }
                format!(" {setup:x?}")
            }
            command::START_POOL => {
                let (setup, _) = PoolSetup::split(&self.argument).expect(FITS);
                self.add_ring(
                    Queue::Pool { pool: index },
                    setup.ring,
                    bytes(setup.log_depth),
                );
                format!(" {setup:x?}")
            }
            command::ARM_POOL => {
                let (setup, _) = PoolSetup::split(&self.argument).expect(FITS);
                format!(" mark={}", setup.mark)
            }
            command::SET_CQ => {
                let (setup, _) = CqSetup::split(&self.argument).expect(FITS);
                let bytes = (CompletionEntry::BYTES as u64) << setup.log_depth;
                self.add_ring(Queue::Completion { cq: index }, setup.ring, bytes);
                format!(" {setup:x?}")
            }
            command::SET_REGION => {
                let (region, _) = Region::split(&self.argument).expect(FITS);
                self.forget_rings(region.iova, region.length);
                format!(" {region:x?}")
            }
            _ => String::new(),
        };
        let operation = name(command::GROUP, command.operation);
        line("command", format_args!("{operation} {index}{argument}"));
    }

    fn add_ring(&mut self, queue: Queue, iova: u64, bytes: u64) {
        self.forget_rings(iova, bytes);
        self.rings.insert(iova, (queue, bytes));
    }

    /// No command says that a ring is gone, but its IOVAs have now been put to another use.
    fn forget_rings(&mut self, iova: u64, bytes: u64) {
        // No two rings overlap, so those that reach into the range are the last before its end.
        while let Some((&start, &(_, size))) =
            self.rings.range(..iova.saturating_add(bytes)).next_back()
            && start.saturating_add(size) > iova
        {
            self.rings.remove(&start);
        }
    }

    /// The ring that holds `address`, and the offset within it.
    fn ring_at(&self, address: u64) -> Option<(Queue, usize)> {
        let (start, (queue, bytes)) = self.rings.range(..=address).next_back()?;
        (address - start < *bytes).then_some((*queue, (address - start) as usize))
    }

    fn work_entries(&self, address: u64, data: &[u8], line: Lines) {
        let (owner, number, offset) = match self.ring_at(address) {
            Some((Queue::Send { vi }, offset)) => ("send vi", vi, offset),
            Some((Queue::Receive { vi }, offset)) => ("receive vi", vi, offset),
            Some((Queue::Pool { pool }, offset)) => ("receive pool", pool, offset),
            _ => return,
        };
        let (entries, _) = data.as_chunks();
        for (slot, bytes) in (offset / WorkEntry::BYTES..).zip(entries) {
            let entry = WorkEntry::from_bytes(bytes);
            let mut details = format!(
                "phase={} control={:#x} length={} segments={} inline={} descriptor={:#x}",
                u8::from(entry.phase),
                entry.control,
                entry.length,
                entry.segments,
                u8::from(entry.inline),
                entry.descriptor,
            );
            if entry.atomic != atomic::NONE {
                details += &format!(" atomic={}", name(atomic::GROUP, entry.atomic));
            }
            let place = format!("{owner}={number} slot={slot}");
            line("work-entry", format_args!("{place} {details}"));
        }
    }

    fn memory_written(&self, address: u64, data: &[u8], line: Lines) {
        const SHOWN_BYTES: usize = 16;
        let Some((Queue::Completion { cq }, _)) = self.ring_at(address) else {
            let shown = data.iter().take(SHOWN_BYTES);
            let start: String = shown.map(|byte| format!("{byte:02x}")).collect();
            let more = if data.len() > SHOWN_BYTES { "..." } else { "" };
            let details = format!("bytes={} {start}{more}", data.len());
            return line("written", format_args!("{address:#x} {details}"));
        };
        for bytes in data.as_chunks().0 {
            let entry = CompletionEntry::from_bytes(bytes);
            let CompletionEntry {
                vi,
                detail,
                sequence,
                ..
            } = entry;
            let subject = match entry.kind {
                kind::FAULT => format!("{} vi={vi}", name(fault::GROUP, detail)),
                kind::POOL_RECEIVE | kind::POOL_RETURN => format!("vi={vi} buffer={detail}"),
                kind::POOL_LOW => format!("pool={vi}"),
                _ => format!("vi={vi}"),
            };
            let details = format!(
                "sequence={sequence} {} {subject}",
                name(kind::GROUP, entry.kind)
            );
            line("cq-entry", format_args!("cq={cq} {details}"));
        }
    }
}

//! A card's link and its hosts, as it sees them through the four streams of the UltraScale+ PCIe block.
//!
//! In each cycle, [`Bus::advance`] does what is due, [`Bus::drive`] sets the card's inputs and
//! [`Bus::sample`] takes its outputs. Each event is recorded with its function.

mod configuration;
mod function;
mod host;
mod iommu;
mod outages;
mod packets;
mod reads;
mod registers;
#[cfg(test)]
mod tests;
mod width;

pub(crate) use host::Host;
pub use iommu::Mapping;
pub use reads::ReadFault;
pub(crate) use width::Width;

use crate::config::HostModel;
use crate::debug::Event;
use crate::error::Violation;
use crate::model::Ports;
use crate::stream::Stalls;
use crate::time::{NANOSECOND, NEVER, Picoseconds};
use configuration::Configuration;
use packets::{Intake, Request, RequestKind};
use reads::{Fault, Reads};
use registers::Registers;
use std::collections::VecDeque;
use std::ops::Range;
use viaduct_abi::registers::bar;

pub(crate) const GENERATION: u8 = 3;
pub(crate) const REGISTER_WRITE_NS: u64 = 300;
pub(crate) const REGISTER_SPACING_NS: u64 = 10;
pub(crate) const REGISTER_READ_NS: u64 = 800;
/// From the request to the first data.
pub(crate) const DMA_READ_NS: u64 = 500;
/// Until the CPU sees it. A read takes as long to reach the host, and so passes no write.
pub(crate) const DMA_WRITE_NS: u64 = 300;
const REQUEST_OVERHEAD_BYTES: usize = 24;
const COMPLETION_OVERHEAD_BYTES: usize = 20;
/// The PCIe block takes no more from the card while it holds this much work for the link.
const BACKLOG_LIMIT: Picoseconds = 64 * NANOSECOND;
/// The shortest completion time-out that PCIe allows by default.
const COMPLETION_TIMEOUT: Picoseconds = 50_000 * NANOSECOND;

/// A write to these addresses is an interrupt, as on x86, so no mapping can lie there.
pub const INTERRUPT_WINDOW: Range<u64> = 0xFEE0_0000..0xFEF0_0000;
/// The message of vector 0. The others count up from it.
const FIRST_MESSAGE: u32 = 0x4020;

/// One direction of the link.
#[derive(Clone, Copy)]
struct Link {
    mbps: u64,
    free: Picoseconds,
}

impl Link {
    /// Sends a TLP at `time` or as soon after as the link is free, and returns when it starts.
    fn send(&mut self, time: Picoseconds, bytes: usize) -> Picoseconds {
        let start = self.free.max(time);
        self.free = start + (bytes as u64 * 8_000_000).div_ceil(self.mbps);
        start
    }
}

/// A request on its way to its host.
#[derive(Clone, Copy)]
struct Upstream {
    arrival: Picoseconds,
    function: u8,
    address: u64,
    bytes: usize,
    /// Only a read has one.
    tag: Option<u8>,
}

pub(crate) struct Bus {
    model: HostModel,
    width: Width,
    /// By function.
    pub hosts: Vec<Host>,
    configuration: Configuration,
    registers: Registers,
    reads: Reads,
    rq: Intake,
    cc: Intake,
    /// For CQ, CC, RQ and RC.
    stalls: [Stalls; 4],
    up: Link,
    down: Link,
    upstream: VecDeque<Upstream>,
    /// The reads that have reached a host which does not answer, the oldest first.
    withheld: VecDeque<Upstream>,
    /// The bytes of the writes in `upstream`.
    upstream_data: VecDeque<u8>,
    scratch: Vec<u8>,
}

impl Bus {
    /// One that serves the card's first `functions`.
    pub fn new(
        model: HostModel,
        width: Width,
        functions: usize,
        random: &mut fastrand::Rng,
    ) -> Self {
        let mbps = width.link_mbps();
        let link = Link { mbps, free: 0 };
        Self {
            model,
            width,
            hosts: Vec::from_iter((0..functions).map(|_| Host::new(functions > 1))),
            configuration: Configuration::new(model, width),
            registers: Registers::default(),
            reads: Reads::new(&model, width, random.fork()),
            rq: Intake::requests(width),
            cc: Intake::completions(width),
            stalls: [(); 4].map(|()| Stalls::new(model.stall_percent, random)),
            up: link,
            down: link,
            upstream: VecDeque::new(),
            withheld: VecDeque::new(),
            upstream_data: VecDeque::new(),
            scratch: Vec::new(),
        }
    }

    pub fn host(&self, function: u8) -> &Host {
        &self.hosts[usize::from(function)]
    }

    pub fn host_mut(&mut self, function: u8) -> &mut Host {
        &mut self.hosts[usize::from(function)]
    }

    /// Fills and unmasks a function's MSI-X table a dword at a time, as a kernel does.
    pub fn program_interrupts(&mut self, now: Picoseconds, function: u8) {
        for vector in 0..bar::PAGES {
            let entry = [INTERRUPT_WINDOW.start as u32, 0, FIRST_MESSAGE + vector, 0];
            for (index, dword) in (0..).zip(entry) {
                let offset = bar::MSIX_TABLE + 16 * vector + 4 * index;
                self.write_register(now, function, offset, dword.into(), 4);
            }
        }
    }

    pub fn write_register(
        &mut self,
        now: Picoseconds,
        function: u8,
        offset: u32,
        value: u64,
        bytes: usize,
    ) {
        if self.host(function).connected {
            self.registers.write(now, function, offset, value, bytes);
        }
    }

    pub fn start_register_read(&mut self, now: Picoseconds, function: u8, offset: u32) {
        self.registers.start_read(now, function, offset);
    }

    /// The value read and the time at which the CPU has it, once the card has answered.
    pub fn take_register_answer(&mut self) -> Option<(u64, Picoseconds)> {
        self.registers.take_answer()
    }

    /// Whether some access to a function's registers has yet to be offered to the card.
    pub fn has_accesses(&self, function: u8) -> bool {
        self.registers.has_accesses(function)
    }

    /// Whether the block has something to give the card now.
    pub fn has_beat(&self) -> bool {
        self.registers.has_beat() || self.reads.has_beat()
    }

    /// When the bus next has something to do, if the card stays silent.
    pub fn next_event(&self) -> Picoseconds {
        if self.has_beat() {
            return 0;
        }
        let up = self.upstream.front().map_or(NEVER, |next| next.arrival);
        let down = self.registers.next_due().min(self.reads.next_due());
        let down = down.max(self.down.free);
        let deadline = self.registers.deadline().min(self.next_timeout());
        up.min(down).min(deadline)
    }

    /// Lets all that is due arrive, at either end of the link.
    pub fn advance(
        &mut self,
        now: Picoseconds,
        record: &mut impl FnMut(u8, Event),
    ) -> Result<(), Violation> {
        while self
            .upstream
            .front()
            .is_some_and(|next| next.arrival <= now)
        {
            self.serve_next(record)?;
        }
        self.time_out(now);
        loop {
            let access = self.registers.next_due().max(self.down.free);
            let completion = self.reads.next_due().max(self.down.free);
            if access.min(completion) > now {
                return self.registers.check_deadline(now);
            }
            // Posted writes must be able to pass completions.
            if access <= completion {
                let bytes = self.registers.arrive();
                self.down.send(access, REQUEST_OVERHEAD_BYTES + bytes);
            } else {
                let bytes = COMPLETION_OVERHEAD_BYTES + self.reads.arrive(record)?;
                self.down.send(completion, bytes);
            }
        }
    }

    fn serve_next(&mut self, record: &mut impl FnMut(u8, Event)) -> Result<(), Violation> {
        let request = self.upstream.pop_front().expect("a request is due");
        let (function, address, bytes) = (request.function, request.address, request.bytes);
        let host = &mut self.hosts[usize::from(function)];
        let record = &mut |event: Event| record(function, event);
        match request.tag {
            Some(tag) if host.answering => {
                let spoilt = host.spoil(address, bytes);
                let fetch = |data: &mut [u8]| host.read(address, data, record);
                (self.reads).serve(request.arrival, (tag, address, bytes), spoilt, fetch)?;
            }
            Some(_) => {
                host.withheld += 1;
                self.withheld.push_back(request);
            }
            None => {
                self.scratch.resize(bytes, 0);
                std::io::Read::read_exact(&mut self.upstream_data, &mut self.scratch)
                    .expect("a write's bytes are queued with it");
                if host.connected {
                    host.write(address, &self.scratch, record)?;
                }
            }
        }
        Ok(())
    }

    pub fn drive(&mut self, now: Picoseconds, ports: &mut Ports) {
        self.configuration.drive(&self.hosts, ports);
        let [cq, cc, rq, rc] = &self.stalls;
        let room = self.up.free <= now + BACKLOG_LIMIT;
        ports.cc.ready = room && !cc.at(now);
        ports.rq.ready = room && !rq.at(now);
        if !ports.cq.valid && self.registers.has_beat() && !cq.at(now) {
            self.registers.fill(self.width, &mut ports.cq.beat);
            ports.cq.valid = true;
        }
        if !ports.rc.valid && self.reads.has_beat() && !rc.at(now) {
            self.reads.fill(&mut ports.rc.beat);
            ports.rc.valid = true;
        }
    }

    pub fn sample(
        &mut self,
        now: Picoseconds,
        ports: &mut Ports,
        record: &mut impl FnMut(u8, Event),
    ) -> Result<(), Violation> {
        const LATENCY: Picoseconds = DMA_WRITE_NS * NANOSECOND;
        self.configuration.sample(now, &mut self.hosts, ports)?;
        ports.cq.retire();
        if ports.rc.retire() {
            self.reads.beat_taken();
        }
        if let Some(packet) = self.cc.sample(&ports.cc)? {
            let start = self.up.send(now, COMPLETION_OVERHEAD_BYTES + 8);
            self.registers.answer(start + LATENCY, &packet)?;
        }
        let Some(packet) = self.rq.sample(&ports.rq)? else {
            return Ok(());
        };
        let request = Request::parse(&packet, self.width, &self.model, self.hosts.len())?;
        let (function, host) = (request.function, &self.hosts[usize::from(request.function)]);
        let admitted = host.function.admits(now)?;
        let (tag, bytes) = match request.kind {
            RequestKind::Read { tag, .. } if !admitted => {
                self.reads.claim(function, tag)?;
                match host.function.is_resetting() || !host.connected {
                    true => self.reads.fail(tag, now, Fault::FunctionReset),
                    false => self
                        .reads
                        .fail(tag, now + COMPLETION_TIMEOUT, Fault::Timeout),
                }
                return Ok(());
            }
            RequestKind::Write(_) if !admitted => return Ok(()),
            RequestKind::Read { tag, bytes } => {
                self.reads.claim(function, tag)?;
                (Some(tag), bytes)
            }
            RequestKind::Write(data) => {
                self.upstream_data.extend(data);
                (None, data.len())
            }
        };
        let (address, on_link) = (request.address, request.payload_bytes);
        let event = Event::Request {
            address,
            bytes,
            tag,
        };
        record(function, event);
        self.upstream.push_back(Upstream {
            arrival: self.up.send(now, REQUEST_OVERHEAD_BYTES + on_link) + LATENCY,
            function,
            address,
            bytes,
            tag,
        });
        Ok(())
    }
}

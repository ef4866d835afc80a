//! A node's reads and writes of its function's BAR.

use super::Cluster;
use crate::debug::Event;
use crate::error::Error;
use crate::pcie::REGISTER_READ_NS;
use crate::time::NEVER;

impl Cluster {
    /// The writes that a node's CPU has made to its card. Each is one TLP.
    pub fn register_writes(&self, node: usize) -> u64 {
        self.seats[node].register_writes
    }

    /// Posts a write of 8 bytes at `offset` in a node's BAR.
    pub fn write_register(&mut self, node: usize, offset: u32, value: u64) {
        self.post(node, offset, value, 8);
        self.notice_membership(node, offset, value);
        if let Some(probes) = &mut self.probes {
            probes.register_write(self.seats[node].card, self.now);
        }
    }

    /// Posts a write of 4 bytes.
    pub fn write_register_dword(&mut self, node: usize, offset: u32, value: u32) {
        self.post(node, offset, value.into(), 4);
    }

    /// Reads 8 bytes at `offset` in a node's BAR, and runs until the CPU has them.
    pub fn read_register(&mut self, node: usize, offset: u32) -> Result<u64, Error> {
        // Software waits here, in simulated time.
        self.unmetered(|cluster| cluster.await_register(node, offset))
    }

    fn await_register(&mut self, node: usize, offset: u32) -> Result<u64, Error> {
        let value = if self.host(node).connected {
            let (card, function) = (self.seats[node].card, self.seats[node].function);
            (self.cards[card].bus).start_register_read(self.now, function, offset);
            let mut answer = None;
            self.run(NEVER, |cards| {
                answer = cards[card].bus.take_register_answer();
                answer.is_some()
            })?;
            let (value, time) = answer.expect("a read that is not answered breaks a rule");
            self.run(time, |_| false)?;
            value
        } else {
            self.run_until(self.now_ns() + REGISTER_READ_NS)?;
            u64::MAX
        };
        let event = Event::RegisterRead { offset, value };
        self.recorder.record(node, self.now, event);
        Ok(value)
    }

    /// Reads one of [`counter`](viaduct_abi::counters::counter), as a register.
    pub fn counter(&mut self, node: usize, counter: usize) -> Result<u64, Error> {
        self.read_register(node, viaduct_abi::counters::offset(counter))
    }

    fn post(&mut self, node: usize, offset: u32, value: u64, bytes: usize) {
        let event = Event::RegisterWrite { offset, value };
        self.recorder.record(node, self.now, event);
        let seat = &mut self.seats[node];
        seat.register_writes += 1;
        let bus = &mut self.cards[seat.card].bus;
        bus.write_register(self.now, seat.function, offset, value, bytes);
    }
}

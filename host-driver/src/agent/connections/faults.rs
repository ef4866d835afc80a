//! What the card reports of a running VI.

use std::time::Duration;

use viaduct_abi::ViNumber;
use viaduct_abi::queues::fault;

use super::stopping::{Ending, Farewell};
use super::{Manner, State};
use crate::Device;
use crate::agent::commands::Command;
use crate::agent::{Agent, Then};
use crate::protocol::{Cause, ConnectionId, Denial, Message};

/// An unreliable VI may give this many warnings in a row, and then one in each interval.
const WARNING_BURST: u32 = 32;
const WARNING_INTERVAL: Duration = Duration::from_millis(10);

impl<D: Device> Agent<D> {
    pub(in crate::agent) fn vi_failed(&mut self, vi: ViNumber, fault: u8) {
        let Some(&id) = self.connections.by_vi.get(&vi) else {
            return;
        };
        // Only a requester that has the REP can have sent what caused the fault.
        self.confirm(id);
        let connection = self.connections.get(id);
        let fatal = [fault::NONE, fault::COMPLETION_PROTECTION, fault::RING];
        if !connection.is_reliable() && !fatal.contains(&fault) {
            return self.warn(id, vi, fault);
        }
        connection.denial = match fault {
            fault::RDMA_WRITE_PROTECTION | fault::RDMA_WRITE_CORRUPT => Some(Denial::Write),
            fault::RDMA_READ_PROTECTION => Some(Denial::Read),
            fault::ATOMIC_PROTECTION => Some(Denial::Atomic),
            fault::NONE | fault::RDMA_TRANSPORT => connection.denial,
            _ => connection.denial.or(Some(Denial::Receive)),
        };
        match &mut connection.state {
            State::Established => {
                let ending = Ending::broken(Cause::Fault(fault), Farewell::Request);
                self.end_in_turn(id, ending, false);
            }
            // Nothing holds a direct peer back until the VI runs.
            State::Starting(_) if connection.manner == Manner::Direct => {
                connection.early_fault.get_or_insert(fault);
            }
            // The peer's DREQ may overtake the report of the fault that it follows from.
            State::Ending(ending)
                if matches!(ending.cause, Some(Cause::PeerLeft | Cause::Denied(_))) =>
            {
                ending.cause = Some(Cause::Fault(fault));
            }
            _ => {}
        }
    }

    /// Reports of faults were lost, so any VI may be waiting in vain to be stopped.
    pub(in crate::agent) fn fail_every_vi(&mut self) {
        let vis: Vec<_> = self.connections.by_vi.keys().copied().collect();
        for vi in vis {
            self.vi_failed(vi, fault::NONE);
        }
    }

    /// The card now keeps quiet about this VI until a command names it.
    fn warn(&mut self, id: ConnectionId, vi: ViNumber, fault: u8) {
        let now = self.device.now();
        let connection = self.connections.get(id);
        let burst = WARNING_INTERVAL * WARNING_BURST;
        connection.warned_until =
            connection.warned_until.clamp(now, now + burst) + WARNING_INTERVAL;
        let (page, due) = (
            connection.page,
            connection.warned_until.saturating_sub(burst),
        );
        self.connections.muted.insert((due, vi));
        self.tell(page, Message::Warning(vi, fault));
    }

    pub(in crate::agent) fn unmute(&mut self) {
        while let Some(&(due, vi)) = self.connections.muted.first()
            && due <= self.device.now()
        {
            self.connections.muted.pop_first();
            self.submit(Command::InspectVi(vi.0), Then::Nothing);
        }
    }
}

//! What the completer keeps for each VI, and what commands do to it.

use viaduct_abi::commands::level;

use super::patience::Patience;
use super::records::Chain;
use super::rest::Rest;
use crate::bundles::formats::ViSnapshot;
use crate::bundles::*;
use crate::prelude::*;
use crate::send::items::Cursor;

#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct Context {
    pub running: Bit,
    /// The VI has a tick coming. That outlasts a connection, as ticks cannot be cancelled.
    pub timed: Bit,
    /// Nothing answers its packets, and an error fails only its own entry.
    pub unreliable: Bit,
    pub flow_control: Bit,
    pub owner: Owner,
    pub peer_ip: Bits<32>,
    pub log_mtu: Bits<4>,
    pub patience: Patience,
    pub rest: Rest,
    pub chain: Chain,
    /// The chain may hold the record of an entry that has failed.
    pub has_failure: Bit,
    /// The oldest packet that is not acknowledged. Within a Read, its PSN is the next response's.
    pub cursor: Cursor,
    /// Bytes of the oldest record's Read that have been placed.
    pub placed: Bits<15>,
}

/// Notes what a token finds, and gives the context that its command leaves, within the cycle.
#[derive(LogicBlock, Default)]
pub struct Registrar {
    pub clock: Signal<In, Clock>,
    pub order: Signal<In, Order>,
    pub vi: Signal<In, Context>,
    /// The token arrives, and has changed nothing yet.
    pub note: Signal<In, Bit>,
    pub snapshot: Signal<Out, Bits<192>>,
    pub changed: Signal<Out, Context>,
    found: DataReg<ViSnapshot>,
}

impl Logic for Registrar {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, found);
        self.snapshot.next = self.found.q.val().into();
        if self.note.val() {
            self.found.d.next = ZERO.val();
            self.found.d.next.sending = self.vi.val().running;
            self.found.d.next.completed = self.vi.val().cursor.index;
            self.found.d.next.unacknowledged_psn = self.vi.val().cursor.psn;
            self.found.d.next.in_flight = self.vi.val().chain.count;
            self.found.d.next.retries = self.vi.val().patience.retries;
            self.found.d.next.not_ready = self.vi.val().rest.resting;
        }

        self.changed.next = self.vi.val();
        if self.order.val().stop {
            self.changed.next = ZERO.val();
            self.changed.next.running = self.order.val().start;
            self.changed.next.timed = self.vi.val().timed && !self.order.val().fresh;
            self.changed.next.rest.alarmed = self.vi.val().rest.alarmed && !self.order.val().fresh;
            self.changed.next.unreliable =
                self.order.val().setup.level == level::UNRELIABLE.to_bits();
            self.changed.next.flow_control = self.order.val().setup.flow_control;
            self.changed.next.owner.function = self.order.val().function;
            self.changed.next.owner.page = self.order.val().setup.page;
            self.changed.next.owner.cq = self.order.val().setup.send_cq;
            self.changed.next.peer_ip = self.order.val().setup.peer_ip;
            self.changed.next.log_mtu = self.order.val().setup.log_mtu;
            self.changed.next.patience.log_timeout = self.order.val().setup.log_timeout;
            self.changed.next.patience.retry_limit = self.order.val().setup.retry_limit;
            self.changed.next.cursor.index = self.order.val().setup.send_index;
            self.changed.next.cursor.psn = self.order.val().setup.send_psn;
        }
        if self.order.val().update {
            self.changed.next.owner.tag = self.order.val().setup.tag;
        }
    }
}

//! The part of an enabled endpoint that its queues reach: its VI, and what is posted there.

use std::sync::{Arc, Mutex};

use vipl::Error;
use vipl::raw::{Queue, Vi};

use crate::alarm::Alarm;
use crate::cq::Entry;
use crate::error::Errno;
use crate::ledger::Ledger;
use crate::lock;
use crate::sys::*;

/// How far a connection has come, by what the program has done or its event queue has seen.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    Idle,
    Connecting,
    Accepting,
    Connected,
    Ended,
    /// What is flushed now is discarded.
    Closing,
}

pub struct Link {
    pub vi: Vi,
    pub phase: Mutex<Phase>,
    pub sends: Ledger,
    /// Its own, or those of its shared receive context.
    pub receives: Arc<Ledger>,
    pub is_pooled: bool,
    pub alarm: Alarm,
}

impl Link {
    pub fn phase(&self) -> Phase {
        *lock(&self.phase)
    }

    /// Moves on, unless the connection is over. Gives the phase that it was in.
    pub fn advance(&self, next: Phase) -> Phase {
        let mut phase = lock(&self.phase);
        match *phase {
            Phase::Ended | Phase::Closing => *phase,
            _ => std::mem::replace(&mut phase, next),
        }
    }

    pub fn ledger(&self, queue: Queue) -> &Ledger {
        match queue {
            Queue::Send => &self.sends,
            Queue::Receive => &self.receives,
        }
    }

    /// Takes back one finished descriptor. Gives its entry, if the program is to have one.
    pub fn take(&self, queue: Queue) -> Option<Entry> {
        let taken = match queue {
            Queue::Send => self.vi.send_done(),
            Queue::Receive => self.vi.receive_done(),
        };
        let entry = match taken {
            Ok(descriptor) => self.ledger(queue).finish(descriptor? as Address, None),
            Err(Error::Descriptor { address, status }) => {
                self.ledger(queue).finish(address, Some(status))
            }
            Err(_) => None,
        };
        entry.filter(|it| it.error != Some(Errno(FI_ECANCELED)) || self.phase() != Phase::Closing)
    }
}

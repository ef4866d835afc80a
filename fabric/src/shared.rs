//! A shared receive context: one of the card's pools.

use std::sync::Arc;

use vipl::raw::{Pool, ViOptions};

use crate::domain::Domain;
use crate::error::{Result, ensure};
use crate::info::depth;
use crate::ledger::{Ledger, Rules};
use crate::sys::*;
use crate::work::{IOV_LIMIT, Kind, RECEIVE_FLAGS, Work};

pub struct Shared {
    pub pool: Pool,
    pub ledger: Arc<Ledger>,
    pub domain: Arc<Domain>,
}

impl Shared {
    pub fn open(domain: Arc<Domain>, attr: &fi_rx_attr) -> Result<Self> {
        ensure(attr.op_flags & !RECEIVE_FLAGS == 0, FI_EBADFLAGS)?;
        ensure(
            attr.size <= ViOptions::MAX_DEPTH && attr.iov_limit <= IOV_LIMIT,
            FI_EINVAL,
        )?;
        let rules = Rules {
            depth: depth(attr.size),
            injects: false,
            op_flags: attr.op_flags,
            selective: false,
        };
        Ok(Self {
            ledger: Arc::new(Ledger::new(&domain, rules)?),
            pool: domain.nic().create_pool(rules.depth, Some(domain.tag))?,
            domain,
        })
    }

    /// # Safety
    /// As for [`Endpoint::post`](crate::endpoint::Endpoint::post).
    pub unsafe fn post(&self, work: &Work) -> Result<()> {
        ensure(matches!(work.kind, Kind::Receive), FI_ENOSYS)?;
        // SAFETY: the caller vouches for the buffers, and the ledger outlives the pool.
        unsafe {
            (self.ledger).post(work, |descriptor, region| {
                self.pool.post(descriptor, region)
            })
        }
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        // Its endpoints have gone, so this fails only if the agent has too.
        let _ = self.pool.destroy();
    }
}

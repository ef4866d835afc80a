//! What a NIC handle keeps for its queues.

use std::collections::BTreeMap;
use std::mem;
use std::sync::Mutex;

use viaduct_driver::protocol::PoolNumber;

use super::slabs::Slabs;
use crate::raw::{Pool, lock};

/// No other lock is taken while one of these is held.
#[derive(Default)]
pub(in crate::raw) struct Store {
    pub(super) slabs: Mutex<Slabs>,
    pub pools: Mutex<BTreeMap<PoolNumber, Pool>>,
    /// The numbers of the VIs that the thread with the turn is making.
    pub created: Mutex<Vec<u16>>,
}

impl Store {
    pub fn pool_is_low(&self, number: PoolNumber) {
        let pool = lock(&self.pools).get(&number).cloned();
        pool.inspect(Pool::fall_low);
    }

    /// Makes every later call on a pool fail. Gives the slabs, to be kept until the card has stopped.
    pub(super) fn close(&self) -> Slabs {
        let pools = mem::take(&mut *lock(&self.pools));
        pools.values().for_each(Pool::abandon);
        mem::take(&mut lock(&self.slabs))
    }
}

//! Taking receives from a VI that has a pool, where two sources must come out in one order.

use super::queue::taken;
use crate::error::{Error, Result};
use crate::raw::cq::Arrival;
use crate::raw::memory::Regions;
use crate::raw::vi::Work;
use crate::raw::{Cq, Descriptor, Pool, Queue, Vi, ViState};

impl Vi {
    /// Its pool, and the completion queue that keeps its inbox.
    #[inline]
    pub(super) fn pooled(&self) -> Option<(&Pool, &Cq)> {
        let cq = self.0.cqs[Queue::Receive as usize].as_ref();
        self.0.options.pool.as_ref().zip(cq)
    }

    pub(in crate::raw) fn pooled_cq(&self) -> Option<&Cq> {
        self.pooled().map(|(_, cq)| cq)
    }

    pub(super) fn take_arrival(
        &self,
        work: &mut Work,
        regions: &Regions,
        (pool, cq): (&Pool, &Cq),
    ) -> Result<Option<*mut Descriptor>> {
        let own = &mut work.queues[Queue::Receive as usize];
        match cq.next_arrival(self.id()) {
            Some(Arrival::Own) => own.take(regions),
            Some(Arrival::Pooled(number)) => pool.take(number).map_or(Ok(None), |mut posted| {
                // The card has let go, so this does harm only to a status that was scribbled on.
                posted.flush(regions, None);
                taken(&posted, regions)
            }),
            None if own.posted.is_empty()
                && matches!(work.state, ViState::Idle | ViState::Error) =>
            {
                Err(Error::QueueEmpty)
            }
            None => Ok(None),
        }
    }
}

//! Receive buffers that VIs share.

use std::fmt;
use std::sync::Arc;

use super::work::{Descriptors, Target, scatter};
use super::{Buffers, Failed, Nic, Work};
use crate::error::Result;
use crate::raw::{self, PoolId, control};

/// Receives that many VIs share: a VI with none of its own posted takes the pool's oldest.
///
/// The entry in the completion queue names the VI, and that VI's
/// [`receive_done`](super::Vi::receive_done) gives the buffers, in the order of the VI's messages.
/// A buffer whose message is never finished, or never taken from its VI, returns to the pool. The
/// pool lasts, with its buffers, until it and all its VIs have been dropped.
///
/// ```
/// # use vipl::{Nic, Work};
/// # viaduct_sim::Stepped::run_on_each(Default::default(), |context| -> Result<(), vipl::Error> {
/// # let nic = Nic::open()?;
/// # let peer = nic.host_by_name(["node1", "node0"][context.node()])?;
/// let (cq, pool) = (nic.cq(64)?, nic.pool(64)?);
/// for buffer in nic.buffers(64, 1024)? {
///     pool.post(buffer)?;
/// }
/// let vi = nic.vi().receive_depth(0).pool(&pool).receive_cq(&cq).flow_control(true).create()?;
/// vi.connect_peer(b"demo", peer, b"demo", None)?;
/// vi.post_send(Work::send(nic.buffer(5)?))?;
///
/// let (id, _) = cq.wait(None)?;
/// assert_eq!(id, vi.id());
/// let message = vi.receive_done()?.unwrap();
/// assert_eq!(message.length, 5);
/// pool.post(message.buffers)?;
/// # vi.send_wait(None)?;
/// # Ok(()) }).unwrap().into_iter().for_each(Result::unwrap);
/// ```
pub struct Pool(pub(super) Arc<Shared>);

/// Each VI of the pool has a share.
pub(super) struct Shared {
    pub raw: raw::Pool,
    /// Last, as they keep the card open.
    descriptors: Arc<Descriptors>,
}

impl Nic {
    /// Makes an empty pool that holds up to `depth` receives: from 1 to 16,384.
    pub fn pool(&self, depth: usize) -> Result<Pool> {
        let descriptors = self.descriptors()?;
        let raw = self.0.create_pool(depth, None)?;
        Ok(Pool(Arc::new(Shared { raw, descriptors })))
    }
}

impl Pool {
    /// What an event calls this pool.
    pub fn id(&self) -> PoolId {
        self.0.raw.id()
    }

    /// The most receives that it holds.
    pub fn depth(&self) -> usize {
        self.0.raw.depth()
    }

    /// How many receives have been posted and not taken back, whether they are free, are being
    /// filled or wait in a VI.
    pub fn posted(&self) -> Result<usize> {
        self.0.raw.posted()
    }

    /// Adds room for one message, as [`Vi::post_receive`](super::Vi::post_receive) does. Any VI may
    /// get it, so it should hold the longest message of them all.
    #[inline]
    pub fn post(&self, buffers: impl Into<Buffers>) -> std::result::Result<(), Failed> {
        let work = Work::new(control::OP_SEND_RECEIVE, buffers.into(), None);
        self.0.descriptors.post(Target::Pool(&self.0.raw), work)
    }

    /// Has `handler` called once, as soon as fewer than `mark` receives are free, which may be at
    /// once. It runs as [`Nic::on_error`]'s does, and may post buffers and set the next mark.
    ///
    /// `mark` is from 1 to the depth. A pool has one mark, so this replaces an earlier one that has
    /// not fired; if that was just about to, `handler` is called for it.
    pub fn on_low(&self, mark: usize, handler: impl FnOnce(&Pool) + Send + 'static) -> Result<()> {
        let pool = Arc::downgrade(&self.0);
        self.0.raw.on_low(mark, move |_| {
            if let Some(pool) = pool.upgrade() {
                handler(&Pool(pool));
            }
        })
    }

    /// Frees the pool, and gives back the buffers of each receive that it held, with length 0.
    /// While it has a VI, this gives [`Error::InUse`](crate::Error::InUse) and changes nothing.
    pub fn close(&self) -> Result<Vec<Buffers>> {
        self.0.close()
    }
}

impl Shared {
    fn close(&self) -> Result<Vec<Buffers>> {
        let reclaim = |descriptor| {
            // SAFETY: all that the pool is given comes from here, and the card has let go of it.
            let (_, mut buffers) = unsafe { self.descriptors.reclaim(descriptor) };
            scatter(&mut buffers, 0);
            buffers
        };
        Ok(self.raw.destroy()?.into_iter().map(reclaim).collect())
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        // It fails only if it is closed already, or the agent has gone.
        let _ = self.close();
    }
}

impl fmt::Debug for Pool {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.raw.fmt(formatter)
    }
}

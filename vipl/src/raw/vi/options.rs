//! What a VI can be given beyond VIA's attributes.

use viaduct_abi::queues::limit;
use viaduct_driver::protocol::Service;

use crate::error::{Error, Result};
use crate::raw::{Pool, Reliability, ViAttributes};

/// The extensions that a VI is made with. They last as long as it does.
///
/// The default is a plain VI: two queues of 1,024 descriptors, which pin 128 KiB, and nothing else.
///
/// ```
/// # use vipl::raw::{Nic, ViAttributes, ViOptions};
/// # viaduct_sim::Stepped::run_on_each(Default::default(), |_| -> Result<(), vipl::Error> {
/// # let nic = Nic::open("/dev/via_eth0")?;
/// let (cq, pool) = (nic.create_cq(4096)?, nic.create_pool(1024, None)?);
/// let options = ViOptions::new().send_depth(16).receive_depth(0).pool(&pool).flow_control(true);
/// let vi = nic.create_vi_with(&ViAttributes::default(), &options, Some(&cq), Some(&cq))?;
/// # Ok(()) }).unwrap().into_iter().for_each(Result::unwrap);
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct ViOptions {
    /// Indexed by [`Queue`](crate::raw::Queue).
    pub(super) depths: [usize; 2],
    pub(in crate::raw) pool: Option<Pool>,
    pub(super) flow_control: bool,
    pub(super) remote_atomic: bool,
}

impl ViOptions {
    /// The depth of a plain VI's queues.
    pub const DEFAULT_DEPTH: usize = 1024;
    /// The most descriptors that a work queue or a pool can hold.
    pub const MAX_DEPTH: usize = 1 << limit::LOG_WORK_DEPTH;

    /// Those of a plain VI.
    pub fn new() -> Self {
        Self {
            depths: [Self::DEFAULT_DEPTH; 2],
            pool: None,
            flow_control: false,
            remote_atomic: false,
        }
    }

    /// Sets how many descriptors the send queue holds: from 1 to [`MAX_DEPTH`](Self::MAX_DEPTH).
    /// A queue pins 64 bytes for each, with their number rounded up to a power of two, and to 4.
    pub fn send_depth(mut self, descriptors: usize) -> Self {
        self.depths[0] = descriptors;
        self
    }

    /// The same for the receive queue. With 0 there is none, and the VI receives only into its pool.
    pub fn receive_depth(mut self, descriptors: usize) -> Self {
        self.depths[1] = descriptors;
        self
    }

    /// Lets a message that finds no receive of the VI's own take a buffer from `pool`. The VI must
    /// have the pool's tag, and its receives must feed a completion queue.
    pub fn pool(mut self, pool: &Pool) -> Self {
        self.pool = Some(pool.clone());
        self
    }

    /// Makes a message that finds no buffer wait, without limit, where it would break the
    /// connection. That holds in both directions if either end asks. It needs a reliable level.
    pub fn flow_control(mut self, on: bool) -> Self {
        self.flow_control = on;
        self
    }

    /// Lets the peer carry out atomics through this VI, in regions that allow it too. It needs a
    /// reliable level.
    pub fn remote_atomic(mut self, allowed: bool) -> Self {
        self.remote_atomic = allowed;
        self
    }

    pub(super) fn check(&self, attributes: &ViAttributes) -> Result<()> {
        let [sends, receives] = self.depths;
        if !(1..=Self::MAX_DEPTH).contains(&sends) || receives > Self::MAX_DEPTH {
            return Err(Error::InvalidParameter(
                "a send queue holds from 1 to 16,384 descriptors, and a receive queue at most 16,384",
            ));
        }
        let unreliable = attributes.reliability == Reliability::Unreliable;
        match unreliable && (self.flow_control || self.remote_atomic) {
            true => Err(Error::NeedsReliability),
            false => Ok(()),
        }
    }

    pub(super) fn service(&self, attributes: &ViAttributes) -> Service {
        Service {
            flow_control: self.flow_control,
            remote_atomic: self.remote_atomic,
            ..attributes.service()
        }
    }
}

impl Default for ViOptions {
    fn default() -> Self {
        Self::new()
    }
}

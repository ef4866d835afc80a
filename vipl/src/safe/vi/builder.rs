//! Making a VI.

use crate::error::Result;
use crate::raw::{Reliability, ViAttributes, ViOptions};
use crate::safe::{Access, Bundle, Cq, Nic, Pool, Vi};

/// The settings of a VI that is yet to be made. See [`Nic::vi`].
#[derive(Clone, Copy, Debug)]
#[must_use = "no VI is made until `create` is called"]
pub struct ViBuilder<'a> {
    nic: &'a Nic,
    attributes: ViAttributes,
    send_cq: Option<&'a Cq>,
    receive_cq: Option<&'a Cq>,
    send_depth: usize,
    receive_depth: usize,
    pool: Option<&'a Pool>,
    flow_control: bool,
    remote_atomic: bool,
}

impl Nic {
    /// Begins to make a VI. Unless told otherwise it has Reliable Delivery, the longest messages,
    /// two queues of 1,024, no completion queue and no extension, and allows its peer no RDMA.
    pub fn vi(&self) -> ViBuilder<'_> {
        ViBuilder {
            nic: self,
            attributes: ViAttributes::default(),
            send_cq: None,
            receive_cq: None,
            send_depth: ViOptions::DEFAULT_DEPTH,
            receive_depth: ViOptions::DEFAULT_DEPTH,
            pool: None,
            flow_control: false,
            remote_atomic: false,
        }
    }
}

impl<'a> ViBuilder<'a> {
    /// Sets the level, which must be the same at both ends.
    pub fn reliability(mut self, level: Reliability) -> Self {
        self.attributes.reliability = level;
        self
    }

    /// Sets the longest message, in bytes, which must be the same at both ends.
    pub fn max_transfer(mut self, bytes: u32) -> Self {
        self.attributes.max_transfer = bytes;
        self
    }

    /// Lets the peer use the [`Window`](crate::Window)s that allow the same. An unreliable VI
    /// cannot allow Reads.
    pub fn access(mut self, access: Access) -> Self {
        self.attributes.remote_read = access.reads();
        self.attributes.remote_write = access.writes();
        self
    }

    /// Makes the send queue feed `cq`, on which its waits must then be.
    pub fn send_cq(mut self, cq: &'a Cq) -> Self {
        self.send_cq = Some(cq);
        self
    }

    /// Makes the receive queue feed `cq`, on which its waits must then be.
    pub fn receive_cq(mut self, cq: &'a Cq) -> Self {
        self.receive_cq = Some(cq);
        self
    }

    /// Sets how many pieces of work the send queue holds: from 1 to 16,384. A queue pins 64 bytes
    /// for each, with their number rounded up to a power of two, and to 4.
    pub fn send_depth(mut self, depth: usize) -> Self {
        self.send_depth = depth;
        self
    }

    /// The same for the receive queue. With 0 there is none, and the VI receives only into its pool.
    pub fn receive_depth(mut self, depth: usize) -> Self {
        self.receive_depth = depth;
        self
    }

    /// Lets a message that finds no receive of the VI's own take one from `pool`. The VI needs a
    /// [`receive_cq`](Self::receive_cq).
    pub fn pool(mut self, pool: &'a Pool) -> Self {
        self.pool = Some(pool);
        self
    }

    /// Makes a message that finds no receive wait, without limit, where it would break the
    /// connection. That holds in both directions if either end asks. It needs a reliable level.
    pub fn flow_control(mut self, on: bool) -> Self {
        self.flow_control = on;
        self
    }

    /// Lets the peer carry out atomics in the windows that
    /// [allow them](crate::Buffer::expose_with_atomics). It needs a reliable level.
    pub fn remote_atomic(mut self, allowed: bool) -> Self {
        self.remote_atomic = allowed;
        self
    }

    /// Makes an idle VI.
    pub fn create(self) -> Result<Vi> {
        Ok(self.create_many(1)?.remove(0))
    }

    /// Makes `count` idle VIs that are alike. If the card has too few, or their rings cannot be
    /// pinned, it takes nothing.
    pub fn bundle(self, count: usize) -> Result<Bundle> {
        Bundle::new(&self.nic.0, self.create_many(count)?)
    }

    /// Makes `count` idle VIs, or none.
    fn create_many(self, count: usize) -> Result<Vec<Vi>> {
        let mut options = ViOptions::new()
            .send_depth(self.send_depth)
            .receive_depth(self.receive_depth)
            .flow_control(self.flow_control)
            .remote_atomic(self.remote_atomic);
        if let Some(pool) = self.pool {
            options = options.pool(&pool.0.raw);
        }
        let (descriptors, cqs) = (self.nic.descriptors()?, [self.send_cq, self.receive_cq]);
        let [send_cq, receive_cq] = cqs.map(|cq| cq.map(|cq| &cq.0.raw));
        let all =
            (self.nic.0).create_vis(count, &self.attributes, &options, send_cq, receive_cq)?;
        let wrap = |raw| Vi {
            raw,
            max_transfer: self.attributes.max_transfer,
            _cqs: cqs.map(|cq| cq.map(|cq| cq.0.clone())),
            _pool: self.pool.map(|pool| pool.0.clone()),
            descriptors: descriptors.clone(),
        };
        Ok(all.into_iter().map(wrap).collect())
    }
}

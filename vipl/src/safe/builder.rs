//! Making a VI.

use super::queues::Queues;
use super::{Access, Cq, Nic, Vi};
use crate::error::Result;
use crate::raw::{Reliability, ViAttributes};

/// The settings of a VI that is yet to be made. See [`Nic::vi`].
#[derive(Clone, Copy, Debug)]
#[must_use = "no VI is made until `create` is called"]
pub struct ViBuilder<'a> {
    nic: &'a Nic,
    attributes: ViAttributes,
    send_cq: Option<&'a Cq>,
    receive_cq: Option<&'a Cq>,
}

impl Nic {
    /// Begins to make a VI. Unless told otherwise it has Reliable Delivery, the longest messages
    /// and no completion queue, and allows its peer no RDMA.
    pub fn vi(&self) -> ViBuilder<'_> {
        ViBuilder {
            nic: self,
            attributes: ViAttributes::default(),
            send_cq: None,
            receive_cq: None,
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

    /// Lets the peer use the [`Window`](super::Window)s that allow the same. An unreliable VI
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

    /// Makes an idle VI. Its descriptors take one of the card's regions.
    pub fn create(self) -> Result<Vi> {
        let (nic, cqs) = (&self.nic.0, [self.send_cq, self.receive_cq]);
        let queues = Queues::new(nic, self.attributes.max_transfer)?;
        let [send_cq, receive_cq] = cqs.map(|cq| cq.map(|cq| &cq.0.raw));
        Ok(Vi {
            raw: nic.create_vi(&self.attributes, send_cq, receive_cq)?,
            _cqs: cqs.map(|cq| cq.map(|cq| cq.0.clone())),
            queues,
        })
    }
}

//! Connection with no handshake.

use std::time::Duration;

use crate::error::Result;
use crate::raw::ViAddress;
use crate::safe::Vi;

impl Vi {
    /// What a peer needs to [`connect_direct`](Self::connect_direct) to this idle VI. It holds for
    /// one connection: after a disconnect, ask again.
    pub fn address(&self) -> Result<ViAddress> {
        self.raw.address()
    }

    /// Connects an idle VI to the one at `peer`, which must do the same with this one's
    /// [`address`](Self::address). The peer may be a plain verbs program.
    ///
    /// It waits for no packet, but for ARP if the peer's MAC address is neither given nor known. So
    /// nothing checks that the peer exists, or has the same level, longest message and flow
    /// control; and neither end should send until both have connected. From then on the agent
    /// probes the peer's host, which need not answer if its MAC address was given. A disconnect is
    /// not told to the peer, which finds out from its own probes, or when a reliable send times out.
    ///
    /// ```
    /// # use vipl::{Error, Nic, ViAddress, Work};
    /// # let mail: [viaduct_sim::Channel<[u8; 20]>; 2] = Default::default();
    /// # viaduct_sim::Stepped::run_on_each(Default::default(), |context| -> Result<(), Error> {
    /// # let nic = Nic::open()?;
    /// # let swap = |own| {
    /// #     mail[context.node()].send(context, own);
    /// #     mail[1 - context.node()].receive(context)
    /// # };
    /// # let barrier = || context.barrier();
    /// let vi = nic.vi().create()?;
    /// vi.post_receive([])?;
    /// // The job's launcher provides `swap` and `barrier`.
    /// let theirs = swap(vi.address()?.to_bytes());
    /// vi.connect_direct(&ViAddress::from_bytes(&theirs)?)?;
    /// barrier();
    /// vi.post_send(Work::send([]))?;
    /// vi.receive_wait(None)?;
    /// # barrier();
    /// # Ok(()) }).unwrap().into_iter().for_each(Result::unwrap);
    /// ```
    pub fn connect_direct(&self, peer: &ViAddress) -> Result<()> {
        self.raw.connect_direct(peer)
    }

    /// As [`connect_direct`](Self::connect_direct), for a slow peer such as one in software. The VI
    /// waits at least `ack_timeout`, which is at most 2 s, before it sends a packet again. It has
    /// one Read request or atomic under way at a time, as a verbs program may serve no more.
    pub fn connect_direct_with(&self, peer: &ViAddress, ack_timeout: Duration) -> Result<()> {
        self.raw.connect_direct_with(peer, ack_timeout)
    }
}

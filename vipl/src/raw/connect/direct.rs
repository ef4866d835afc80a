//! Connection with no handshake.

use std::time::Duration;

use viaduct_driver::protocol::{Answer, Call, RequestId};

use super::attempt::Kind;
use crate::error::{Error, Result};
use crate::raw::session::answer;
use crate::raw::{Vi, ViAddress};

/// The longest that the card can wait for an acknowledgement.
const LONGEST_ACK_TIMEOUT: Duration = Duration::from_secs(2);

impl Vi {
    /// What a peer needs to [`connect_direct`](Self::connect_direct) to this idle VI. It holds for
    /// one connection: after a disconnect, ask again.
    pub fn address(&self) -> Result<ViAddress> {
        let answer = self.0.session.finish(self.begin_address()?, None)?;
        Ok(address_in(answer))
    }

    /// Connects an idle VI to the one at `peer`, which must do the same with this one's
    /// [`address`](Self::address). The peer may be a plain verbs program.
    ///
    /// It waits for no packet, but for ARP if the peer's MAC address is neither given nor known. So
    /// nothing checks that the peer exists, or has the same level, longest message and flow
    /// control; and neither end should send until both have connected. From then on the agent
    /// probes the peer's host, which need not answer if its MAC address was given. A disconnect is
    /// not told to the peer, which finds out from its own probes, or when a reliable send times out.
    pub fn connect_direct(&self, peer: &ViAddress) -> Result<()> {
        self.finish_attempt(self.begin_direct(peer, None)?, None)
            .map(drop)
    }

    /// As [`connect_direct`](Self::connect_direct), for a slow peer such as one in software. The VI
    /// waits at least `ack_timeout`, which is at most 2 s, before it sends a packet again. It has
    /// one Read request or atomic under way at a time, as a verbs program may serve no more.
    pub fn connect_direct_with(&self, peer: &ViAddress, ack_timeout: Duration) -> Result<()> {
        if ack_timeout > LONGEST_ACK_TIMEOUT {
            return Err(Error::InvalidParameter(
                "the time-out for an acknowledgement is at most 2 s",
            ));
        }
        self.finish_attempt(self.begin_direct(peer, Some(ack_timeout))?, None)
            .map(drop)
    }

    pub(in crate::raw) fn begin_address(&self) -> Result<RequestId> {
        let work = self.work()?;
        work.check_idle()?;
        self.0.session.begin(Call::Address(self.0.number))
    }

    pub(in crate::raw) fn begin_direct(
        &self,
        peer: &ViAddress,
        ack_timeout: Option<Duration>,
    ) -> Result<RequestId> {
        let peer = peer.for_agent()?;
        self.attempt(Kind::Request, None, |start| Call::ConnectDirect {
            start,
            peer,
            ack_timeout,
        })
    }
}

pub(in crate::raw) fn address_in(answer: Answer) -> ViAddress {
    answer!(answer, Answer::Address(address) => ViAddress::of_agent(address))
}

//! Bundles: many VIs that are reserved, connected and closed together.

mod outcomes;

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use viaduct_driver::protocol::{Answer, RequestId};

pub use outcomes::{Outcomes, Partner};

use super::connect::{Kind, address_in, check_timeout};
use super::session::Session;
use super::{Cq, Descriptor, Nic, Vi, ViAddress, ViAttributes, ViId, ViOptions};
use crate::error::{Error, Result};

const NO_MEMBER: Error = Error::InvalidParameter("the bundle has no member at that index");

/// VIs that are reserved together, and whose connections are made and closed overlapped, so that
/// each costs some microseconds and no round trip.
///
/// It is a slice of its members. Each is a VI like any other, and can be connected and disconnected
/// by itself, but is destroyed only with the bundle. Dropping the bundle
/// [destroys](Self::destroy) it.
pub struct Bundle {
    session: Arc<Session>,
    members: Vec<Vi>,
    indices: HashMap<ViId, usize>,
    /// What the members were made with.
    attributes: ViAttributes,
}

impl Nic {
    /// Makes `count` idle VIs, each as [`create_vi_with`](Self::create_vi_with) would. If the card
    /// has too few, or the rings cannot be pinned, it takes nothing.
    pub fn create_bundle(
        &self,
        count: usize,
        attributes: &ViAttributes,
        options: &ViOptions,
        send_cq: Option<&Cq>,
        receive_cq: Option<&Cq>,
    ) -> Result<Bundle> {
        let members = self.create_vis(count, attributes, options, send_cq, receive_cq)?;
        self.bundle_up(members)
    }

    /// Makes a bundle of new VIs that are alike.
    pub(crate) fn bundle_up(&self, members: Vec<Vi>) -> Result<Bundle> {
        let mut attributes = ViAttributes::default();
        for vi in &members {
            let mut work = vi.work()?;
            (work.bundled, attributes) = (true, work.attributes);
        }
        Ok(Bundle {
            session: self.session.clone(),
            indices: members.iter().map(Vi::id).zip(0..).collect(),
            members,
            attributes,
        })
    }
}

impl Bundle {
    /// The index of the member that a completion or an event names.
    pub fn index_of(&self, vi: ViId) -> Option<usize> {
        self.indices.get(&vi).copied()
    }

    /// Connects each member that is named, by its index, to its [`Partner`], as
    /// [`Vi::peer_request`] would. Either side may call first. It returns once each has an outcome.
    ///
    /// A host that does not answer costs about 2 s, and gives [`Error::Unreachable`]. A partner
    /// that has not asked within `timeout` gives [`Error::Timeout`]. An index that is out of range,
    /// or given twice, fails the whole call before anything is done.
    pub fn connect(
        &self,
        partners: impl IntoIterator<Item = (usize, Partner)>,
        timeout: Option<Duration>,
    ) -> Result<Outcomes> {
        check_timeout(timeout)?;
        let deadline = self.session.deadline(timeout);
        self.connect_each(partners, |vi, Partner { host, own, sought }| {
            vi.begin_peer(Kind::Request, deadline, own, *host, sought)
        })
    }

    /// The [`address`](Vi::address) of each member. All must be idle.
    pub fn addresses(&self) -> Result<Vec<ViAddress>> {
        let answers = self.overlap(self.members.iter().map(Vi::begin_address));
        answers.map(|answer| answer.map(address_in)).collect()
    }

    /// As [`connect`](Self::connect), but with no handshake, as [`Vi::connect_direct`] would.
    pub fn connect_direct(
        &self,
        peers: impl IntoIterator<Item = (usize, ViAddress)>,
    ) -> Result<Outcomes> {
        self.connect_each(peers, |vi, peer| vi.begin_direct(peer, None))
    }

    /// Closes every member's connection, as [`Vi::disconnect`] would. They stay reserved.
    pub fn disconnect(&self) -> Result<()> {
        self.disconnect_each(&Vec::from_iter(&self.members))
    }

    /// Puts a fresh VI in the place of a member, whatever its state. That is idle and empty, has the
    /// attributes that the bundle was made with, and has no handler, event or completion waiting.
    /// Gives the descriptors that the old one still held, all finished or flushed.
    ///
    /// The fresh VI takes over the old one's place on the card, so this cannot fail for want of a
    /// VI. It takes over its [`ViId`] and its handles too.
    pub fn replace(&self, index: usize) -> Result<Vec<*mut Descriptor>> {
        self.renew(index)?.clear()
    }

    /// Does all of [`replace`](Self::replace) but the emptying of the member's queues.
    pub(crate) fn renew(&self, index: usize) -> Result<&Vi> {
        let vi = self.members.get(index).ok_or(NO_MEMBER)?;
        self.session.forget_watches(vi.id());
        vi.disconnect()?;
        if vi.work()?.attributes != self.attributes {
            vi.set_attributes(&self.attributes)?;
        }
        self.session.forget(Some(vi.id()), None);
        Ok(vi)
    }

    /// Closes every member's connection, and frees them all. The descriptors that they still held
    /// are the caller's again.
    pub fn destroy(&self) -> Result<()> {
        self.stop()?;
        Vi::destroy_all(&self.members)
    }

    /// Makes every member idle. The agent is not asked about those that are.
    pub(crate) fn stop(&self) -> Result<()> {
        let is_busy = |vi: &&Vi| vi.work().is_ok_and(|work| work.check_idle().is_err());
        self.disconnect_each(&Vec::from_iter(self.members.iter().filter(is_busy)))
    }

    fn connect_each<T>(
        &self,
        peers: impl IntoIterator<Item = (usize, T)>,
        begin: impl Fn(&Vi, &T) -> Result<RequestId>,
    ) -> Result<Outcomes> {
        let mut named = BTreeMap::new();
        for (index, peer) in peers {
            let vi = self.members.get(index).ok_or(NO_MEMBER)?;
            if named.insert(index, (vi, peer)).is_some() {
                return Err(Error::InvalidParameter("a member is named twice"));
            }
        }
        let answers = self.overlap(named.values().map(|(vi, peer)| begin(vi, peer)));
        let outcomes = named.keys().copied().zip(answers.map(|it| it.map(drop)));
        let outcomes = Outcomes(outcomes.collect());
        // These are no fault of any member's.
        self.session.check_open()?;
        self.session.take_messages()?;
        Ok(outcomes)
    }

    fn disconnect_each(&self, members: &[&Vi]) -> Result<()> {
        let begun = Vec::from_iter(members.iter().map(|vi| vi.begin_disconnect()));
        let answers = self.overlap(begun.clone().into_iter());
        let mut outcome = Ok(());
        for ((vi, begun), answer) in members.iter().zip(begun).zip(answers) {
            outcome = outcome.and(begun.and_then(|_| vi.end_disconnect(answer)));
        }
        outcome
    }

    /// Sends all the requests before it waits for any. One that cannot be sent keeps its error.
    fn overlap<I: Iterator<Item = Result<RequestId>>>(
        &self,
        requests: I,
    ) -> impl Iterator<Item = Result<Answer>> + use<I> {
        let requests = Vec::from_iter(requests);
        let sent = requests.iter().flatten().copied();
        let mut answers = self.session.finish_all(sent).into_iter();
        let mut answer = move |_| answers.next().expect("each request has an outcome");
        (requests.into_iter()).map(move |request| request.and_then(&mut answer))
    }
}

impl Deref for Bundle {
    type Target = [Vi];

    fn deref(&self) -> &[Vi] {
        &self.members
    }
}

impl Drop for Bundle {
    fn drop(&mut self) {
        // It fails only if they have gone: by now, with the NIC handle or with the agent.
        let _ = self.destroy();
    }
}

impl fmt::Debug for Bundle {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Bundle({} VIs)", self.members.len())
    }
}

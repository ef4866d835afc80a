//! Bundles.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use crate::error::Result;
use crate::raw::{self, Outcomes, Partner, ViAddress, ViId};
use crate::safe::Vi;

/// VIs that are reserved together, and whose connections are made and closed overlapped, so that
/// each costs some microseconds and no round trip. See
/// [`ViBuilder::bundle`](crate::ViBuilder::bundle).
///
/// It is a slice of its members. Each is a VI like any other, and can be connected and disconnected
/// by itself. Dropping the bundle closes them all, as fast as [`disconnect`](Self::disconnect).
///
/// ```
/// # use std::time::Duration;
/// # use vipl::{Error, Nic, Partner, Work};
/// # viaduct_sim::Stepped::run_on_each(Default::default(), |context| -> Result<(), Error> {
/// # let nic = Nic::open()?;
/// # let (rank, hosts) = (context.node(), [nic.host_by_name("node0")?, nic.host_by_name("node1")?]);
/// // A member for each rank of a job, of which this rank's own stays idle.
/// let bundle = nic.vi().bundle(hosts.len())?;
/// let others = || (0..hosts.len()).filter(|other| *other != rank);
/// for other in others() {
///     bundle[other].post_receive([])?;
/// }
///
/// let name = |rank: usize| rank.to_be_bytes();
/// let partners = others().map(|other| (other, Partner::new(name(rank), hosts[other], name(other))));
/// let outcomes = bundle.connect(partners, Some(Duration::from_secs(30)))?;
/// for (other, error) in outcomes.failed() {
///     eprintln!("rank {other}: {error}");
/// }
/// for other in outcomes.connected() {
///     bundle[other].post_send(Work::send([]))?;
///     bundle[other].receive_wait(None)?;
/// }
/// # context.barrier();
/// # outcomes.check() }).unwrap().into_iter().for_each(Result::unwrap);
/// ```
pub struct Bundle {
    raw: raw::Bundle,
    members: Vec<Vi>,
    _nic: Arc<raw::Nic>,
}

impl Bundle {
    pub(super) fn new(nic: &Arc<raw::Nic>, members: Vec<Vi>) -> Result<Self> {
        Ok(Self {
            raw: nic.bundle_up(members.iter().map(|vi| vi.raw.clone()).collect())?,
            members,
            _nic: nic.clone(),
        })
    }

    /// The index of the member that a completion queue or an event names.
    pub fn index_of(&self, vi: ViId) -> Option<usize> {
        self.raw.index_of(vi)
    }

    /// Connects each member that is named, by its index, to its [`Partner`], as
    /// [`Vi::connect_peer`] would. Either side may call first. It returns once each has an outcome.
    ///
    /// A host that does not answer costs about 2 s, and gives
    /// [`Error::Unreachable`](crate::Error::Unreachable). A partner that has not asked within
    /// `timeout` gives [`Error::Timeout`](crate::Error::Timeout). An index that is out of range, or
    /// given twice, fails the whole call before anything is done.
    pub fn connect(
        &self,
        partners: impl IntoIterator<Item = (usize, Partner)>,
        timeout: Option<Duration>,
    ) -> Result<Outcomes> {
        self.raw.connect(partners, timeout)
    }

    /// The [`address`](Vi::address) of each member. All must be idle.
    pub fn addresses(&self) -> Result<Vec<ViAddress>> {
        self.raw.addresses()
    }

    /// As [`connect`](Self::connect), but with no handshake, as [`Vi::connect_direct`] would.
    pub fn connect_direct(
        &self,
        peers: impl IntoIterator<Item = (usize, ViAddress)>,
    ) -> Result<Outcomes> {
        self.raw.connect_direct(peers)
    }

    /// Closes every member's connection, as [`Vi::disconnect`] would. They stay reserved.
    pub fn disconnect(&self) -> Result<()> {
        self.raw.disconnect()
    }

    /// Drops a member, whatever its state, and puts a fresh, idle VI in its place.
    ///
    /// That takes over the old one's place on the card, and its [`ViId`], so this cannot fail for
    /// want of a VI.
    pub fn replace(&mut self, index: usize) -> Result<&Vi> {
        self.raw.renew(index)?;
        self.members[index].clear()?;
        Ok(&self.members[index])
    }
}

impl Deref for Bundle {
    type Target = [Vi];

    fn deref(&self) -> &[Vi] {
        &self.members
    }
}

impl Drop for Bundle {
    /// It fails only if the agent has gone, and then the members leak the card's memory.
    fn drop(&mut self) {
        if self.raw.stop().is_ok() {
            let _ = Vi::destroy_all(&self.members);
        }
    }
}

impl fmt::Debug for Bundle {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.raw.fmt(formatter)
    }
}

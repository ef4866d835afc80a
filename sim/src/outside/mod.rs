//! Where a free-running cluster meets real networks: ports of its switch that lead outside, and
//! the TAP interfaces of its nodes. `docs/network.md` describes them.

mod address;
mod link;
mod pace;
mod port;
mod settings;
mod socket;
mod stream;
mod tap;

pub use address::Outside;
pub use settings::Surroundings;

use crate::world::World;
use crate::{Cluster, Config, Error, NodeAddress};
use pace::Pace;
use port::Port;
use rustix::event::{PollFd, PollFlags};
use std::time::{Duration, Instant};
use viaduct_driver::tap::Interface;

/// The frames of all outside ports.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct OutsideCounters {
    pub received: u64,
    pub sent: u64,
    /// In either direction: those that were unfit, or found no peer or a full queue.
    pub dropped: u64,
}

/// All of a cluster's [`Surroundings`], open.
pub(crate) struct Border {
    ports: Vec<Port>,
    /// With their nodes.
    interfaces: Vec<(usize, Interface)>,
    pace: Pace,
    pub counters: OutsideCounters,
}

impl Border {
    /// The nodes in `guests` have no agent.
    pub fn open(config: &Config, guests: &[usize]) -> Result<Self, Error> {
        let Surroundings { ports, wait, taps } = &config.surroundings;
        let ports = (0..ports.len()).map(|number| Port::open(number, config));
        let interfaces = taps.iter().map(|&(node, ref name)| {
            let NodeAddress { mac, ip, route, .. } = config.address(node);
            let interface = match guests.contains(&node) {
                true => Err("its agent is in the guest, so give that --tap instead".into()),
                false => Interface::open(name, mac, (ip, route.prefix)).map_err(|e| e.to_string()),
            };
            let interface = interface.map_err(|reason| Error::Interface { node, reason })?;
            Ok((node, interface))
        });
        Ok(Self {
            ports: ports.collect::<Result<_, _>>()?,
            interfaces: interfaces.collect::<Result<_, Error>>()?,
            pace: Pace::new(*wait),
            counters: OutsideCounters::default(),
        })
    }

    pub fn has_ports(&self) -> bool {
        !self.ports.is_empty()
    }

    /// How many [`interests`](Self::interests) it has.
    pub fn count(&self) -> usize {
        self.ports.len() + self.interfaces.len()
    }

    /// What each port waits on, and then each interface.
    pub fn interests<'a>(&'a self, world: &'a World) -> impl Iterator<Item = PollFd<'a>> {
        let ports = self.ports.iter().map(|port| port.link.interest());
        let interfaces = self.interfaces.iter().map(|(node, interface)| {
            let file = interface.interest(world.agent(*node)?)?;
            Some(PollFd::from_borrowed_fd(file, PollFlags::IN))
        });
        // `poll` passes over a negative descriptor.
        let nothing = || PollFd::from_borrowed_fd(rustix::fs::CWD, PollFlags::empty());
        (ports.chain(interfaces)).map(move |interest| interest.unwrap_or_else(nothing))
    }

    /// When it must be served, even if nothing is ready.
    pub fn deadline(&self) -> Option<Instant> {
        let deadlines = self.ports.iter().filter_map(|port| port.link.deadline());
        deadlines.min()
    }

    /// Whether frames are on their way in or out, so that time must pass.
    pub fn is_busy(&self, cluster: &Cluster) -> bool {
        cluster.has_outbound() || self.ports.iter().any(Port::is_busy)
    }

    /// Whether frames wait for a slow peer.
    pub fn is_behind(&self) -> bool {
        self.ports.iter().any(|port| port.link.is_behind())
    }

    /// As [`Pace::take_news`].
    pub fn take_news(&mut self) -> bool {
        self.pace.take_news()
    }

    /// As [`Pace::thaw`]. With no ports, only the hold counts.
    pub fn thaw(&mut self, wall: Instant, hold: Duration, due_ns: u64, agents_ns: u64) -> Instant {
        match self.has_ports() {
            true => self.pace.thaw(wall, hold, due_ns, agents_ns),
            false => wall + hold,
        }
    }

    /// Passes frames on, and says whether a port had any. `ready` follows the interests.
    pub fn serve(&mut self, ready: &[bool], world: &mut World) -> bool {
        let (ports, interfaces) = ready.split_at(self.ports.len());
        let mut crossed = false;
        for (port, ready) in self.ports.iter_mut().zip(ports) {
            let cluster = &mut world.cluster();
            crossed |= port.serve(*ready, cluster, &mut self.pace, &mut self.counters);
        }
        for ((node, interface), ready) in self.interfaces.iter_mut().zip(interfaces) {
            let outcome = world.call_agent(*node, |agent| interface.exchange(agent, *ready));
            if let Some(Err(error)) = outcome {
                link::warn(format_args!("{error}; node{node} goes on without it"));
            }
        }
        crossed
    }
}

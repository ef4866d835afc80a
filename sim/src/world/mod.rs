//! All that is not a program, in either mode: the cluster, each node's agent, and the agents' clients.

mod device;

pub use device::Card;
pub(crate) use device::map_local;

use crate::{Cluster, Error, Failure};
use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use viaduct_abi::commands::reserved::AGENT_PAGE;
use viaduct_abi::registers::bar;
use viaduct_driver::protocol::{Message, Request};
use viaduct_driver::{Agent, Page};

/// The time of something that never happens.
pub(crate) const NEVER_NS: u64 = u64::MAX;

/// A time on the clock of the agent and the library, in nanoseconds.
pub(crate) fn nanoseconds(time: Option<Duration>) -> u64 {
    time.map_or(NEVER_NS, |time| {
        time.as_nanos().try_into().unwrap_or(NEVER_NS)
    })
}

/// A panic ends the run and is reported, so the lock that it poisoned is still good for that.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// An open NIC handle.
#[derive(Clone, Copy)]
pub(crate) struct ClientId {
    pub node: usize,
    pub page: Page,
}

#[derive(Default)]
struct Client {
    /// See [`viaduct_driver::Runtime`].
    events: u64,
    /// Counts the events that end a doze.
    alerts: u64,
    inbox: VecDeque<Message>,
}

struct Software {
    agent: Agent<Card>,
    agent_deadline_ns: u64,
    /// By page.
    clients: Vec<Client>,
    /// Counts the events of all clients.
    events: u64,
    /// The cluster's count of arrivals, as of the last [`World::deliver`].
    arrivals: u64,
}

impl Software {
    fn count_event(&mut self, page: usize) {
        self.clients[page].events += 1;
        self.events += 1;
    }

    /// Calls the agent, and then does what must follow any call.
    fn call<T>(&mut self, call: impl FnOnce(&mut Agent<Card>) -> T) -> T {
        let result = call(&mut self.agent);
        while let Some((page, message)) = self.agent.take_message() {
            let client = &mut self.clients[usize::from(page.0)];
            client.alerts += u64::from(!matches!(message, Message::Reply(..)));
            client.inbox.push_back(message);
            self.count_event(page.0.into());
        }
        self.agent_deadline_ns = nanoseconds(self.agent.deadline());
        result
    }
}

pub(crate) struct World {
    /// Each agent's [`Card`] has a share, so no call of an agent is made with this locked.
    cluster: Arc<Mutex<Cluster>>,
    /// A node whose card a guest drives has none.
    nodes: Vec<Option<Software>>,
}

impl World {
    pub fn new(cluster: Cluster) -> Result<Self, Error> {
        Self::with_agents(cluster, |_| true)
    }

    /// A world in which only some nodes have an agent. The others can have no clients.
    pub fn with_agents(cluster: Cluster, has_agent: impl Fn(usize) -> bool) -> Result<Self, Error> {
        let count = cluster.config().nodes;
        let mut world = Self {
            cluster: Arc::new(Mutex::new(cluster)),
            nodes: Vec::new(),
        };
        for node in 0..count {
            let software = has_agent(node).then(|| world.start_agent(node, 0));
            world.nodes.push(software.transpose()?);
        }
        Ok(world)
    }

    /// Gives a node whose card has been reset a new agent, which knows none of the old one's
    /// clients or mappings.
    pub fn replace_agent(&mut self, node: usize) -> Result<(), Error> {
        self.cluster().unmap_all(node);
        // Peers still remember the identifiers that the old agent drew.
        let salt = self.cluster().now_ns();
        self.nodes[node] = Some(self.start_agent(node, salt)?);
        Ok(())
    }

    fn start_agent(&self, node: usize, salt: u64) -> Result<Software, Error> {
        let cluster = self.cluster.clone();
        let mut config = self.cluster().agent_config(node);
        config.seed ^= salt;
        let agent = Agent::new(Card { cluster, node }, config);
        // A broken rule is the cause of whatever the agent made of it.
        self.cluster().run_until(0)?;
        let agent = agent.map_err(|error| {
            let reason = error.to_string();
            self.cluster().error(Failure::Agent { node, reason })
        })?;
        Ok(Software {
            agent_deadline_ns: nanoseconds(agent.deadline()),
            agent,
            clients: (0..bar::PAGES).map(|_| Client::default()).collect(),
            events: 0,
            arrivals: 0,
        })
    }

    pub fn cluster(&self) -> MutexGuard<'_, Cluster> {
        lock(&self.cluster)
    }

    /// Hands on the interrupts that have arrived, and runs the agents that are due.
    pub fn deliver(&mut self) {
        for (node, software) in self.nodes.iter_mut().enumerate() {
            let Some(software) = software else { continue };
            let mut cluster = lock(&self.cluster);
            let (now, mut vectors) = (cluster.now_ns(), cluster.take_interrupts(node));
            software.arrivals = cluster.arrivals(node);
            drop(cluster);
            if vectors & 1 << AGENT_PAGE != 0 || software.agent_deadline_ns <= now {
                lock(&self.cluster).meter.start();
                software.call(Agent::poll);
                lock(&self.cluster).meter.stop();
            }
            vectors &= !(1 << AGENT_PAGE);
            while vectors != 0 {
                software.count_event(vectors.trailing_zeros() as usize);
                vectors &= vectors - 1;
            }
        }
    }

    /// When the first agent's timer is due.
    pub fn agent_deadline_ns(&self) -> u64 {
        let deadlines = self
            .nodes
            .iter()
            .flatten()
            .map(|node| node.agent_deadline_ns);
        deadlines.min().unwrap_or(NEVER_NS)
    }

    /// Grows whenever something changes that a task on `node` could poll for.
    pub fn activity(&self, node: usize) -> u64 {
        self.software(node).events + self.software(node).arrivals
    }

    pub fn connect(&mut self, node: usize) -> Option<ClientId> {
        let page = self.software_mut(node).call(Agent::connect)?;
        Some(ClientId { node, page })
    }

    pub fn disconnect(&mut self, client: ClientId) {
        let software = self.software_mut(client.node);
        software.call(|agent| agent.disconnect(client.page));
        software.clients[usize::from(client.page.0)].inbox.clear();
    }

    pub fn request(&mut self, client: ClientId, request: Request) {
        self.software_mut(client.node)
            .call(|agent| agent.request(client.page, request));
    }

    pub fn take_message(&mut self, client: ClientId) -> Option<Message> {
        let clients = &mut self.software_mut(client.node).clients;
        clients[usize::from(client.page.0)].inbox.pop_front()
    }

    pub fn events(&self, client: ClientId) -> u64 {
        self.software(client.node).clients[usize::from(client.page.0)].events
    }

    pub fn alerts(&self, client: ClientId) -> u64 {
        self.software(client.node).clients[usize::from(client.page.0)].alerts
    }

    pub fn wake(&mut self, client: ClientId) {
        let software = self.software_mut(client.node);
        software.clients[usize::from(client.page.0)].alerts += 1;
        software.count_event(client.page.0.into());
    }

    fn software(&self, node: usize) -> &Software {
        self.nodes[node].as_ref().expect("the node has an agent")
    }

    fn software_mut(&mut self, node: usize) -> &mut Software {
        self.nodes[node].as_mut().expect("the node has an agent")
    }
}

//! Taking charge of a card that is fresh from reset.

use std::collections::{BTreeMap, VecDeque};
use std::io;

use viaduct_abi::Iova;
use viaduct_abi::commands::{CqSetup, reserved};
use viaduct_abi::queues::limit;
use viaduct_abi::registers::{Capacity, bar, identity, register};

use super::commands::{Command, CommandQueue};
use super::config::is_path_mtu;
use super::connections::Connections;
use super::names::Names;
use super::numbers::{Handles, Numbers};
use super::port::{self, Port};
use super::space::Space;
use super::wire::Station;
use super::{Agent, Config, StartError, Then};
use crate::Device;
use crate::memory::{CompletionRing, DmaBuffer};
use crate::protocol::Card;

/// The agent's completion queue has room for four faults of every VI, and for at least this much.
const MIN_LOG_EVENTS: u8 = 12;

impl<D: Device> Agent<D> {
    /// Checks the card and begins to set it up. Clients may connect at once.
    pub fn new(mut device: D, config: Config) -> Result<Self, StartError> {
        if !is_path_mtu(config.mtu) {
            return Err(StartError::Mtu(config.mtu));
        }
        let capacity = identify(&mut device)?;
        device.write(register::MAC_ADDRESS, config.mac);
        device.write(register::IP_ADDRESS, config.address.to_bits().into());

        let port_control = device.read(register::PORT_CONTROL).into();

        let mut space = Space::new(device.iova_ranges());
        let log_events = (capacity.vis.next_power_of_two().ilog2() as u8 + 2).max(MIN_LOG_EVENTS);
        let event_memory = DmaBuffer::new(CompletionRing::bytes(log_events))?;
        let port_memory = DmaBuffer::new(Port::BYTES)?;
        let events_iova = map(&mut device, &mut space, &event_memory)?;
        let port_iova = map(&mut device, &mut space, &port_memory)
            .inspect_err(|_| device.unmap(events_iova, event_memory.bytes()))?;
        let port = Port::new(port_memory);

        let (region, raw_vi) = port.setup(port_iova);
        let events = CqSetup {
            ring: events_iova.0,
            log_depth: log_events,
            reserved: 0,
        };
        let mut commands = CommandQueue::new();
        for (command, then) in [
            (Command::SetCq(reserved::AGENT_CQ, events), Then::Nothing),
            (
                Command::SetRegion(port::HANDLE.index(), region),
                Then::Nothing,
            ),
            // This uses up slot 0, which must come before the raw VI's.
            (Command::FENCE, Then::Nothing),
            (
                Command::StartVi(reserved::RAW_VI, raw_vi),
                Then::PortStarted,
            ),
        ] {
            commands.submit(command, then);
        }
        commands.flush(&mut device);

        let mut random = fastrand::Rng::with_seed(config.seed ^ config.mac.rotate_left(16));
        let pages = Numbers::new(u32::from(reserved::AGENT_PAGE) + 1..bar::PAGES);
        let vis = Numbers::new(reserved::FIRST_USER_VI.into()..capacity.vis);
        let handles = Handles::new(1..1 << capacity.log_regions, &mut random);
        let cqs = Numbers::new(1..u32::min(1 << capacity.log_cqs, reserved::NO_CQ.into()));
        let pools = Numbers::new(0..1 << capacity.log_pools);
        let tags = Numbers::new(u32::from(port::TAG) + 1..1 << u16::BITS);
        let own = Station {
            mac: config.mac,
            ip: config.address,
        };
        let mut agent = Self {
            card: Card {
                version: identity::VERSION,
                address: config.address,
                mac: config.mac,
                mtu: config.mtu,
                clients: pages.capacity(),
                vis: vis.capacity(),
                regions: handles.slots.capacity(),
                cqs: cqs.capacity(),
                pools: pools.capacity(),
                tags: tags.capacity(),
                mappable_bytes: space.largest(),
            },
            names: Names::new(config.hosts, config.address),
            device,
            commands,
            events: CompletionRing::new(0, log_events),
            event_memory,
            port,
            port_control,
            space,
            reserved_bytes: 0,
            pages,
            vis,
            handles,
            cqs,
            pools,
            tags,
            clients: BTreeMap::new(),
            connections: Connections::new(own, config.route, random),
            outbox: VecDeque::new(),
        };
        agent.arm();
        Ok(agent)
    }
}

fn identify(device: &mut impl Device) -> Result<Capacity, StartError> {
    match device.read(register::MAGIC) {
        identity::MAGIC => {}
        other => return Err(StartError::NotViaduct(other)),
    }
    match device.read(register::VERSION) {
        identity::VERSION => {}
        other => return Err(StartError::Version(other)),
    }
    let value = device.read(register::CAPACITY);
    let capacity = Capacity::from_bytes(&value.to_le_bytes());
    let sizes = [capacity.log_regions, capacity.log_cqs];
    let has_vis = (2..=1 << 16).contains(&capacity.vis);
    let has_pools = u32::from(capacity.log_pools) <= limit::POOLS.ilog2();
    match has_vis && has_pools && sizes.iter().all(|log| (1..=16).contains(log)) {
        true => Ok(capacity),
        false => Err(StartError::Capacity(value)),
    }
}

pub(super) fn map(
    device: &mut impl Device,
    space: &mut Space,
    memory: &DmaBuffer,
) -> io::Result<Iova> {
    let iova = space.take(memory.bytes());
    let iova = iova.ok_or_else(|| io::Error::other("the IOMMU offers too little address space"))?;
    // SAFETY: the agent keeps the buffer until it is dropped, when the card has been stopped.
    unsafe { device.map(memory.mapping(iova)) }?;
    Ok(iova)
}

//! Taking charge of a card that is fresh from reset.

use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::net::Ipv4Addr;

use viaduct_abi::Iova;
use viaduct_abi::adapters::{FunctionStatus, functions};
use viaduct_abi::commands::{CqSetup, reserved};
use viaduct_abi::queues::limit;
use viaduct_abi::registers::{Capacity, bar, identity, register};

use super::batch::Batch;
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
    ///
    /// A virtual adapter has the MAC address of its profile, whatever `config` says.
    pub fn new(mut device: D, mut config: Config) -> Result<Self, StartError> {
        if !is_path_mtu(config.mtu) {
            return Err(StartError::Mtu(config.mtu));
        }
        let status = identify(&mut device)?;
        let capacity = read_capacity(&mut device, register::CAPACITY)?;
        let mut tables = capacity;
        if status.function != functions::MANAGEMENT {
            config.mac = device.read(register::MAC_ADDRESS);
            check_address(&mut device, status, config.address)?;
        } else if status.shared {
            tables = read_capacity(&mut device, register::TABLES)?;
        }
        device.write(register::MAC_ADDRESS, config.mac);
        device.write(register::IP_ADDRESS, config.address.to_bits().into());

        let found = device.read(register::PORT_CONTROL).into();
        let port_control = match status.function {
            functions::MANAGEMENT => config.class.applied_to(found),
            _ => found,
        };
        if port_control != found {
            device.write(register::PORT_CONTROL, port_control.into());
        }

        let mut space = Space::new(device.iova_ranges());
        let log_events = (tables.vis.next_power_of_two().ilog2() as u8 + 2).max(MIN_LOG_EVENTS);
        let event_memory = DmaBuffer::new(CompletionRing::bytes(log_events))?;
        let port_memory = DmaBuffer::new(Port::BYTES)?;
        let events_iova = map(&mut device, &mut space, &event_memory)?;
        let port_iova = map(&mut device, &mut space, &port_memory)
            .inspect_err(|_| device.unmap(events_iova, event_memory.bytes()))?;
        let mut port = Port::new(port_memory);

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
        let handles = Handles::new(1..capacity.regions, tables.regions, &mut random);
        let cqs = Numbers::new(1..capacity.cqs);
        let pools = Numbers::new(0..capacity.pools.into());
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
            status,
            tables,
            manager: None,
            names: Names::new(config.hosts, config.address),
            device,
            commands,
            batch: Batch::default(),
            events: CompletionRing::new(0, log_events),
            event_memory,
            port,
            kept: None,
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
            connections: Connections::new(own, config.route, config.peer_timeout, random),
            outbox: VecDeque::new(),
        };
        agent.arm();
        Ok(agent)
    }

    /// What its clients are told of the card.
    pub fn card(&self) -> Card {
        self.card
    }

    /// The number of its PCIe function: 0, or that of a virtual adapter.
    pub fn function(&self) -> u8 {
        self.status.function
    }
}

fn identify(device: &mut impl Device) -> Result<FunctionStatus, StartError> {
    match device.read(register::MAGIC) {
        identity::MAGIC => {}
        other => return Err(StartError::NotViaduct(other)),
    }
    match device.read(register::VERSION) {
        identity::VERSION => {}
        other => return Err(StartError::Version(other)),
    }
    let status = FunctionStatus::from(device.read(register::FUNCTION));
    match status.enabled || status.function == functions::MANAGEMENT {
        true => Ok(status),
        false => Err(StartError::NoAdapter(status.function)),
    }
}

/// The card would drop every frame from another address than the one that is pinned.
fn check_address(
    device: &mut impl Device,
    status: FunctionStatus,
    given: Ipv4Addr,
) -> Result<(), StartError> {
    let pinned = status.pinned.then(|| device.read(register::IP_ADDRESS));
    match pinned.map(|bits| Ipv4Addr::from_bits(bits as u32)) {
        Some(pinned) if pinned != given => Err(StartError::Pinned { pinned, given }),
        _ => Ok(()),
    }
}

fn read_capacity(device: &mut impl Device, offset: u32) -> Result<Capacity, StartError> {
    let value = device.read(offset);
    let capacity = Capacity::from(value);
    let tables = [capacity.vis, capacity.regions, capacity.cqs];
    let has_tables = tables.iter().all(|slots| (2..=1 << 16).contains(slots));
    match has_tables && u32::from(capacity.pools) <= limit::POOLS {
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

//! `extension/port/`: connection by port, in which no call waits for the peer.

use std::net::SocketAddrV4;

use vipl::Error;
use vipl::raw::{Endpoints, Event, EventQueue, Listener, PORT_DATA_BYTES, PortRequest, ViState};

use super::bundles::pair_up;
use crate::selftest::cases::{LEVELS, Suite};
use crate::selftest::check::{Check, INVALID_PARAMETER, Stop, equal, refused};
use crate::selftest::control::PATIENCE;
use crate::selftest::end::End;
use crate::selftest::memory::pattern;
use crate::selftest::side::Side;

/// The contexts of a listener's events and of a VI's. Each needs all 64 bits.
const LISTENER: u64 = 0x8000_0001_0000_0002;
const VI: u64 = 0x8000_0003_0000_0004;

pub fn add_to(suite: &mut Suite) {
    suite.add_at(LEVELS, "extension/port/accept", accept);
    suite.add_slow("extension/port/reject", reject);
    suite.add_slow("extension/port/backlog", backlog);
    suite.add_slow("extension/port/listener", listener);
}

/// As much data as there is room for.
fn data(seed: u32) -> Vec<u8> {
    pattern(seed, PORT_DATA_BYTES)
}

/// An event queue on each side, and a port on which the server listens.
pub struct Port<'a> {
    side: &'a Side<'a>,
    pub events: EventQueue,
    listener: Option<Listener>,
    address: SocketAddrV4,
}

impl<'a> Port<'a> {
    pub fn open(side: &'a Side, backlog: usize) -> Check<Self> {
        let events = side.nic().create_event_queue()?;
        let listen = || side.nic().listen(0, backlog, &events, LISTENER);
        let listener = (!side.is_client).then(listen).transpose()?;
        let own = listener.as_ref().map(Listener::address);
        let address = side.swap(own)?.or(own).expect("the server listens");
        Ok(Self {
            side,
            events,
            listener,
            address,
        })
    }

    /// Connects a VI of each side, with data both ways, and gives the ends as this side sees them.
    #[track_caller]
    pub fn connect(&self, end: &End) -> Check<Endpoints> {
        if self.side.is_client {
            self.ask(end, &data(1))?;
            return self.connected(end, &data(2));
        }
        let request = self.request()?;
        equal("the request's data", &request.data()[..], &data(1))?;
        let is_reliable = request.is_reliable();
        equal("its reliability", is_reliable, self.side.is_reliable())?;
        self.accept(&request, end, &data(2))
    }

    pub fn ask(&self, end: &End, data: &[u8]) -> Result<(), Error> {
        (end.vi).connect_port(self.address, data, Some(PATIENCE), &self.events, VI)
    }

    #[track_caller]
    fn accept(&self, request: &PortRequest, end: &End, data: &[u8]) -> Check<Endpoints> {
        request.accept(&end.vi, data, &self.events, VI)?;
        let endpoints = self.connected(end, &[0; PORT_DATA_BYTES])?;
        equal("the request's ends", request.endpoints(), endpoints)?;
        Ok(endpoints)
    }

    #[track_caller]
    fn next(&self) -> Check<Event> {
        self.side.wait("an event", || self.events.done())
    }

    /// The next event, which must concern `end`.
    #[track_caller]
    fn next_of(&self, end: &End) -> Check<Event> {
        let event = self.next()?;
        let (what, found) = (format!("whose {event:?} is"), (event.vi(), event.context()));
        equal(&what, found, (Some(end.vi.id()), VI))?;
        Ok(event)
    }

    #[track_caller]
    pub fn request(&self) -> Check<PortRequest> {
        match self.next()? {
            Event::Request {
                context: LISTENER,
                request,
                ..
            } => Ok(request),
            other => Err(unexpected("the listener's Request", &other)),
        }
    }

    #[track_caller]
    fn connected(&self, end: &End, expected: &[u8]) -> Check<Endpoints> {
        match self.next_of(end)? {
            Event::Connected {
                endpoints, data, ..
            } => {
                equal("the data of a connection", &data[..], expected)?;
                end.is_in(ViState::Connected).map(|()| endpoints)
            }
            other => Err(unexpected("Connected", &other)),
        }
    }

    #[track_caller]
    pub fn rejected(&self, end: &End, expected: &[u8]) -> Check {
        match self.next_of(end)? {
            Event::Rejected { data, .. } => equal("the data of a rejection", &data[..], expected)?,
            other => return Err(unexpected("Rejected", &other)),
        }
        end.is_in(ViState::Idle)
    }

    #[track_caller]
    fn failed(&self, end: &End, expected: Error) -> Check {
        match self.next_of(end)? {
            Event::Failed { error, .. } => equal("the failure", error, expected)?,
            other => return Err(unexpected("Failed", &other)),
        }
        end.is_in(ViState::Idle)
    }
}

#[track_caller]
pub fn unexpected(expected: &str, found: &Event) -> Stop {
    Stop::failed("the event", expected, format_args!("{found:?}"))
}

/// The two sides agree on the connection's ends, and the server hears of its close.
fn accept(side: &Side) -> Check {
    let (port, end) = (Port::open(side, 1)?, side.idle()?);
    let Endpoints { local, peer, .. } = port.connect(&end)?;
    equal("the peer's ends", side.swap((peer, local))?, (local, peer))?;
    let servers = if side.is_client { peer } else { local };
    equal("the server's end", servers, port.address)?;
    end.carries(1)?;
    if side.is_client {
        return Ok(end.vi.disconnect()?);
    }
    match port.next_of(&end)? {
        Event::Disconnected { .. } => end.is_in(ViState::Error),
        other => Err(unexpected("Disconnected", &other)),
    }
}

/// The first request is rejected with data and the second is dropped. The VI can still connect.
fn reject(side: &Side) -> Check {
    let (port, end) = (Port::open(side, 1)?, side.idle()?);
    let too_much = [0; PORT_DATA_BYTES + 1];
    if side.is_client {
        refused("57 bytes", port.ask(&end, &too_much), INVALID_PARAMETER)?;
        for answer in [data(3), vec![0; PORT_DATA_BYTES]] {
            port.ask(&end, b"short")?;
            port.rejected(&end, &answer)?;
        }
    } else {
        let (request, mut padded) = (port.request()?, b"short".to_vec());
        padded.resize(PORT_DATA_BYTES, 0);
        equal("short data", &request.data()[..], &padded)?;
        refused("57 bytes", request.reject(&too_much), INVALID_PARAMETER)?;
        request.reject(&data(3))?;
        let late = request.accept(&end.vi, &[], &port.events, VI);
        refused("accepting it after all", late, INVALID_PARAMETER)?;
        drop(port.request()?);
    }
    port.connect(&end)?;
    end.carries(1)
}

/// Two requests fill the backlog. A third is turned away until they have been answered.
fn backlog(side: &Side) -> Check {
    let port = Port::open(side, 2)?;
    let ends = [side.idle()?, side.idle()?, side.idle()?];
    let mut requests = Vec::new();
    for (seed, end) in (10..).zip(&ends[..2]) {
        match side.is_client {
            true => port.ask(end, &data(seed))?,
            false => requests.push(port.request()?),
        }
        side.meet()?;
    }
    if side.is_client {
        port.ask(&ends[2], &[])?;
        port.failed(&ends[2], Error::BacklogFull)?;
    }
    side.meet()?;
    // They need not be answered in order.
    for (seed, end) in [(11, &ends[1]), (10, &ends[0])] {
        match requests.pop() {
            Some(request) => {
                equal("the request's data", &request.data()[..], &data(seed))?;
                port.accept(&request, end, &data(seed + 2))?
            }
            None => port.connected(end, &data(seed + 2))?,
        };
        side.meet()?;
    }
    port.connect(&ends[2])?;
    pair_up(side, &ends)
}

/// A port has one listener at a time, and its connections outlast that.
fn listener(side: &Side) -> Check {
    let (mut port, first, second) = (Port::open(side, 1)?, side.idle()?, side.idle()?);
    port.connect(&first)?;
    let number = port.address.port();
    if !side.is_client {
        let rival = side.another()?;
        let events = rival.nic().create_event_queue()?;
        let outcome = rival.nic().listen(number, 1, &events, LISTENER);
        refused("a second listener", outcome, Error::PortInUse(number))?;
        port.listener = None;
    }
    side.meet()?;
    if side.is_client {
        port.ask(&second, &[])?;
        port.failed(&second, Error::NoMatch)?;
    }
    first.carries(1)?;
    if !side.is_client {
        port.listener = Some(side.nic().listen(number, 1, &port.events, LISTENER)?);
    }
    side.meet()?;
    port.connect(&second)?;
    second.carries(2)
}

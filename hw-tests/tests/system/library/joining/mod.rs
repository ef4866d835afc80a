//! The extensions for connection: bundles, addresses, ports and events.

mod bundles;
mod direct;
mod events;
mod ports;
mod waking;

use std::net::{Ipv4Addr, SocketAddrV4};

use viaduct_sim::Faults;
use vipl::raw::{Bundle, Event, EventQueue, Partner, PortRequest, ViOptions};

use super::*;

/// On the subnet, but no card has it.
const ABSENT: Ipv4Addr = Ipv4Addr::new(10, 0, 0, 99);
const PORT: u16 = 7471;
const MILLISECOND: Option<Duration> = Some(Duration::from_millis(1));
/// Longer than an agent tries a silent host.
const LONG: Option<Duration> = Some(Duration::from_secs(10));

fn host(node: usize) -> Ipv4Addr {
    Ipv4Addr::new(10, 0, 0, 1 + node as u8)
}

fn other_host(context: &Context) -> Ipv4Addr {
    host(1 - context.node())
}

/// Node 1 listens there.
fn server() -> SocketAddrV4 {
    SocketAddrV4::new(host(1), PORT)
}

/// Loses, damages, repeats and reorders so many of the frames.
fn lossy(chance: f64) -> Config {
    Config {
        faults: Faults::each(chance),
        ..Config::default()
    }
}

#[track_caller]
fn is_invalid<T: std::fmt::Debug>(outcome: Result<T, Error>, word: &str) {
    let error = outcome.unwrap_err();
    let is_named = matches!(error, Error::InvalidParameter(text) if text.contains(word));
    assert!(is_named, "{error}");
}

fn state(vi: &Vi) -> ViState {
    vi.query().unwrap().state
}

/// The member at `index` of the other node's bundle.
fn twin(context: &Context, index: usize) -> (usize, Partner) {
    let name = |node: usize| format!("{node}:{index}");
    let (own, other) = (name(context.node()), name(1 - context.node()));
    (index, Partner::new(own, other_host(context), other))
}

impl End {
    fn bundle(&self, count: usize) -> Result<Bundle, Error> {
        let options = ViOptions::new().send_depth(4).receive_depth(4);
        (self.nic).create_bundle(count, &ViAttributes::default(), &options, None, None)
    }

    fn another_vi(&self) -> Vi {
        (self.nic.create_vi(&ViAttributes::default(), None, None)).unwrap()
    }

    /// Makes the methods of [`End`] act on another VI.
    fn using(&mut self, vi: &Vi) -> &Self {
        self.vi = vi.clone();
        self
    }

    /// Checks that each of these VIs is connected to the one at its index on the other node.
    fn greet(&mut self, context: &Context, vis: &[Vi], indices: &[usize]) {
        (indices.iter()).for_each(|index| _ = self.using(&vis[*index]).receive(8));
        context.barrier();
        (indices.iter()).for_each(|index| _ = self.using(&vis[*index]).send(&index.to_be_bytes()));
        for index in indices {
            vis[*index].send_wait(LONG).unwrap();
            let receive = vis[*index].receive_wait(LONG).unwrap();
            assert_eq!(message(receive), index.to_be_bytes());
        }
        context.barrier();
    }
}

fn with_events() -> (End, EventQueue) {
    let end = End::new();
    let events = end.nic.create_event_queue().unwrap();
    (end, events)
}

#[track_caller]
fn next_request(events: &EventQueue) -> PortRequest {
    match events.wait(LONG).unwrap() {
        Event::Request { request, .. } => request,
        other => panic!("{other:?}"),
    }
}

/// The context of the next event, and what it says of an attempt or a connection.
#[track_caller]
fn next_outcome(events: &EventQueue) -> (u64, Result<&'static str, Error>) {
    let event = events.wait(LONG).unwrap();
    let outcome = match &event {
        Event::Connected { .. } => Ok("connected"),
        Event::Disconnected { .. } => Ok("disconnected"),
        Event::Broken { .. } => Ok("broken"),
        Event::Rejected { .. } => Err(Error::Rejected),
        Event::Failed { error, .. } => Err(error.clone()),
        other => panic!("{other:?}"),
    };
    (event.context(), outcome)
}

/// Connects node 0 to a port of node 1, with the node's number for a context.
fn connect_by_port(context: &Context, end: &End, events: &EventQueue) {
    let listener = (context.node() == 1).then(|| end.nic.listen(PORT, 1, events, 9).unwrap());
    context.barrier();
    match listener {
        Some(_) => next_request(events).accept(&end.vi, b"", events, 1),
        None => end.vi.connect_port(server(), b"", None, events, 0),
    }
    .unwrap();
    assert_eq!(
        next_outcome(events),
        (context.node() as u64, Ok("connected"))
    );
    context.barrier();
}

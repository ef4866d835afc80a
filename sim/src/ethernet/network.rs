//! What lies between the cards' ports, and takes frames from one to another.

use super::faults::{Fate, Faults, Injector};
use super::inlet::Inlet;
use super::switch::Switch;
use super::{Frame, Interceptor, LINK_LATENCY, NetworkCounters, Signal, byte_time};
use crate::config::Config;
use crate::debug::Event;
use crate::time::{CYCLE, Picoseconds};

/// What a port of the switch sends. Only a 100G port has a use for the FEC.
const SWITCH_SIGNAL: Signal = Signal {
    present: true,
    rs_fec: true,
    remote_fault: false,
};

/// The link out of one card.
#[derive(Clone, Default)]
struct Outlet {
    signal: Signal,
    unplugged: bool,
    /// Whether a frame is being sent. The rest is about that frame, or the last one.
    sending: bool,
    frame: Vec<u8>,
    /// When its preamble began.
    start: Picoseconds,
    /// Only a frame that goes straight to a card has its fate drawn when it begins.
    fate: Option<Fate>,
    /// The cable has been out since it began.
    severed: bool,
}

pub(crate) struct Network {
    outlets: Vec<Outlet>,
    pub(super) inlets: Vec<Inlet>,
    /// Without one, each cage holds a plug, or else two cards are joined back to back.
    switch: Option<Switch>,
    plugs: bool,
    injector: Injector,
    pub interceptor: Option<Interceptor>,
    pub counters: NetworkCounters,
}

impl Network {
    pub fn new(config: &Config, random: &mut fastrand::Rng) -> Self {
        let (nodes, byte_time) = (config.nodes, byte_time(config.board.line_rate()));
        let buffer = config.switch_buffer_bytes();
        let mut network = Self {
            outlets: vec![Outlet::default(); nodes],
            inlets: (0..nodes).map(|_| Inlet::default()).collect(),
            switch: buffer.map(|bytes| Switch::new(nodes, bytes, byte_time)),
            plugs: config.plug,
            injector: Injector::new(config.faults, random.fork()),
            interceptor: None,
            counters: NetworkCounters::default(),
        };
        (0..nodes).for_each(|node| network.refresh(node, 0));
        network
    }

    pub fn set_faults(&mut self, faults: Faults) {
        self.injector.faults = faults;
    }

    /// Puts the cable into the cage of `node`, or pulls it out.
    pub fn set_cable(&mut self, node: usize, now: Picoseconds, plugged: bool) {
        self.outlets[node].unplugged = !plugged;
        self.outlets[node].severed |= !plugged;
        self.refresh(node, now);
        self.refresh(self.far_end(node).unwrap_or(node), now);
    }

    /// When the link into `node` next has something to do.
    pub fn next_event(&self, node: usize) -> Picoseconds {
        self.inlets[node].next_event()
    }

    /// Queues a frame for `node`, whose preamble begins at `start` if the wire is free.
    pub fn inject(&mut self, node: usize, start: Picoseconds, frame: &Frame) {
        if !frame.bytes.is_empty() {
            self.inlets[node].push(start, &frame.bytes, true, frame.bad_fcs);
        }
    }

    /// The node at the other end of a node's cable, unless that is the switch.
    fn far_end(&self, node: usize) -> Option<usize> {
        match self.switch {
            Some(_) => None,
            None if self.plugs => Some(node),
            None => Some(1 - node),
        }
    }

    /// Sets the signal that `node` sends.
    pub(super) fn signal(&mut self, node: usize, now: Picoseconds, signal: Signal) {
        if std::mem::replace(&mut self.outlets[node].signal, signal) != signal
            && let Some(far) = self.far_end(node)
        {
            self.refresh(far, now);
        }
    }

    /// Works out the signal that sets out for `node` now.
    fn refresh(&mut self, node: usize, now: Picoseconds) {
        let far = self.far_end(node).map(|far| &self.outlets[far]);
        let signal = match self.outlets[node].unplugged || far.is_some_and(|far| far.unplugged) {
            true => Signal::default(),
            false => far.map_or(SWITCH_SIGNAL, |far| far.signal),
        };
        self.inlets[node].change(now + LINK_LATENCY, signal);
    }

    /// The inlet that gets the frame which `node` is sending as it comes. That is so for a frame
    /// that goes straight to a card and meets no fault.
    fn follower(&mut self, node: usize) -> Option<&mut Inlet> {
        self.outlets[node].fate.filter(Fate::is_clean)?;
        self.far_end(node).map(|far| &mut self.inlets[far])
    }

    /// Begins a frame from `node`, with its preamble at `start`.
    pub(super) fn begin(&mut self, node: usize, start: Picoseconds) {
        let direct = self.switch.is_none() && self.interceptor.is_none();
        let outlet = &mut self.outlets[node];
        outlet.frame.clear();
        (outlet.sending, outlet.start, outlet.severed) = (true, start, outlet.unplugged);
        outlet.fate = direct.then(|| self.injector.draw());
        if let Some(inlet) = self.follower(node) {
            inlet.push(start + LINK_LATENCY, &[], false, false);
            Fate::default().count(&mut self.counters);
        }
    }

    /// Adds to that frame, and returns all that it has so far.
    pub(super) fn extend(&mut self, node: usize, bytes: &[u8]) -> &[u8] {
        if let Some(inlet) = self.follower(node) {
            inlet.open().bytes.extend_from_slice(bytes);
        }
        self.outlets[node].frame.extend_from_slice(bytes);
        &self.outlets[node].frame
    }

    /// Ends the frame that `node` is sending, if there is one, with a bad FCS.
    pub(super) fn abort(&mut self, node: usize) {
        if std::mem::take(&mut self.outlets[node].sending)
            && let Some(inlet) = self.follower(node)
        {
            let arrival = inlet.open();
            // The card may have had all the rest, and still needs a last beat.
            arrival.bytes.push(0);
            (arrival.whole, arrival.bad_fcs) = (true, true);
        }
    }

    /// Ends that frame well. Its FCS will have left at `end`.
    pub(super) fn finish(
        &mut self,
        node: usize,
        now: Picoseconds,
        end: Picoseconds,
        record: &mut impl FnMut(Event),
    ) {
        self.outlets[node].sending = false;
        let frame = &self.outlets[node].frame;
        record(Event::FrameSent { frame });
        if let Some(inlet) = self.follower(node) {
            inlet.open().whole = true;
            return;
        }
        if self.outlets[node].severed {
            return;
        }
        let frame = Frame::from(self.outlets[node].frame.clone());
        let frames = match &mut self.interceptor {
            Some(interceptor) => interceptor(node, frame),
            None => vec![frame],
        };
        for frame in frames.iter().filter(|frame| !frame.bytes.is_empty()) {
            let Outlet { start, fate, .. } = self.outlets[node];
            if let Some(far) = self.far_end(node) {
                let fate = fate.unwrap_or_else(|| self.injector.draw());
                // It is too late to wake a card for this cycle.
                let start = (now + CYCLE).max(start + LINK_LATENCY);
                self.carry(far, start, frame, fate, record);
            } else {
                self.switch_frame(node, end + LINK_LATENCY, frame, record);
            }
        }
    }

    /// Sends on a frame from `from` that the switch has whole at `stored`.
    fn switch_frame(
        &mut self,
        from: usize,
        stored: Picoseconds,
        frame: &Frame,
        record: &mut impl FnMut(Event),
    ) {
        // A switch stores each frame, and so can drop a bad one.
        let Some(switch) = self.switch.as_mut().filter(|_| !frame.bad_fcs) else {
            return;
        };
        let ports = switch.route(from, &frame.bytes);
        let starts = ports.map(|to| (to, switch.enqueue(to, stored, frame.bytes.len())));
        for (to, start) in starts.collect::<Vec<_>>() {
            if let Some(start) = start {
                let fate = self.injector.draw();
                self.carry(to, start + LINK_LATENCY, frame, fate, record);
            } else {
                self.counters.switch_dropped += 1;
                let what = "dropped by the switch";
                record(Event::LinkFault { to, what });
            }
        }
    }

    /// Takes a frame over the link into `to`, where it would begin at `start`.
    fn carry(
        &mut self,
        to: usize,
        start: Picoseconds,
        frame: &Frame,
        fate: Fate,
        record: &mut impl FnMut(Event),
    ) {
        fate.count(&mut self.counters);
        let mut note = |what| record(Event::LinkFault { to, what });
        if fate.lost {
            return note("lost");
        }
        let (inlet, mut frame) = (&mut self.inlets[to], frame.clone());
        if let Some(delay) = fate.duplicated {
            note("duplicated");
            inlet.hold(start + delay, frame.clone());
        }
        if fate.corrupted {
            frame.bad_fcs |= self.injector.corrupt(&mut frame.bytes);
            note(match frame.bad_fcs {
                true => "corrupted, with a bad FCS",
                false => "corrupted, with a good FCS",
            });
        }
        if let Some(delay) = fate.reordered {
            note("reordered");
            inlet.hold(start + delay, frame);
        } else {
            inlet.push(start, &frame.bytes, true, frame.bad_fcs);
        }
    }
}

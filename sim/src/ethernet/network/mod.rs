//! What lies between the cards' ports, and takes frames from one to another.

mod outside;

use super::congestion::{Congestion, marked};
use super::faults::{Fate, Faults, Injector};
use super::inlet::Inlet;
use super::switch::Switch;
use super::{Frame, Interceptor, LINK_LATENCY, NetworkCounters, Signal, byte_time};
use crate::config::Config;
use crate::debug::{Event, Party};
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
    /// The node by which each card is known outside, and then the [`Party`] of each outside port.
    owners: Vec<usize>,
    outlets: Vec<Outlet>,
    pub(super) inlets: Vec<Inlet>,
    /// Without one, each cage holds a plug, or else two cards are joined back to back.
    switch: Option<Switch>,
    congestion: Congestion,
    plugs: bool,
    injector: Injector,
    pub interceptor: Option<Interceptor>,
    pub counters: NetworkCounters,
}

impl Network {
    pub fn new(config: &Config, random: &mut fastrand::Rng) -> Self {
        let mut owners = Vec::from_iter(config.cards().iter().map(|nodes| nodes[0]));
        let (cards, byte_time) = (owners.len(), byte_time(config.board.line_rate()));
        owners.extend((0..config.surroundings.ports.len()).map(|port| Party::outside(port).0));
        let ports = owners.len();
        let buffer = config.switch_buffer_bytes();
        let mut network = Self {
            owners,
            outlets: vec![Outlet::default(); cards],
            inlets: (0..ports).map(|_| Inlet::default()).collect(),
            switch: buffer.map(|bytes| Switch::new(ports, bytes, byte_time)),
            congestion: config.congestion,
            plugs: config.plug,
            injector: Injector::new(config.faults, random.fork()),
            interceptor: None,
            counters: NetworkCounters::default(),
        };
        (0..cards).for_each(|card| network.refresh(card, 0));
        network
    }

    pub fn set_faults(&mut self, faults: Faults) {
        self.injector.faults = faults;
    }

    /// Puts the cable into the cage of `card`, or pulls it out.
    pub fn set_cable(&mut self, card: usize, now: Picoseconds, plugged: bool) {
        self.outlets[card].unplugged = !plugged;
        self.outlets[card].severed |= !plugged;
        self.refresh(card, now);
        self.refresh(self.far_end(card).unwrap_or(card), now);
    }

    /// When the link into `card` next has something to do.
    pub fn next_event(&self, card: usize) -> Picoseconds {
        self.inlets[card].next_event()
    }

    /// Queues a frame for `card`, whose preamble begins at `start` if the wire is free.
    pub fn inject(&mut self, card: usize, start: Picoseconds, frame: &Frame) {
        if !frame.bytes.is_empty() {
            self.inlets[card].push(start, &frame.bytes, true, frame.bad_fcs);
        }
    }

    /// The card at the other end of a card's cable, unless that is the switch.
    pub fn far_end(&self, card: usize) -> Option<usize> {
        match self.switch {
            Some(_) => None,
            None if self.plugs => Some(card),
            None => Some(1 - card),
        }
    }

    /// Sets the signal that `card` sends.
    pub(super) fn signal(&mut self, card: usize, now: Picoseconds, signal: Signal) {
        if std::mem::replace(&mut self.outlets[card].signal, signal) != signal
            && let Some(far) = self.far_end(card)
        {
            self.refresh(far, now);
        }
    }

    /// Works out the signal that sets out for `card` now.
    fn refresh(&mut self, card: usize, now: Picoseconds) {
        let far = self.far_end(card).map(|far| &self.outlets[far]);
        let signal = match self.outlets[card].unplugged || far.is_some_and(|far| far.unplugged) {
            true => Signal::default(),
            false => far.map_or(SWITCH_SIGNAL, |far| far.signal),
        };
        self.inlets[card].change(now + LINK_LATENCY, signal);
    }

    /// The inlet that gets the frame which `card` is sending as it comes. That is so for a frame
    /// that goes straight to a card and meets no fault.
    fn follower(&mut self, card: usize) -> Option<&mut Inlet> {
        self.outlets[card].fate.filter(Fate::is_clean)?;
        self.far_end(card).map(|far| &mut self.inlets[far])
    }

    /// Begins a frame from `card`, with its preamble at `start`.
    pub(super) fn begin(&mut self, card: usize, start: Picoseconds) {
        let direct = self.switch.is_none() && self.interceptor.is_none();
        let outlet = &mut self.outlets[card];
        outlet.frame.clear();
        (outlet.sending, outlet.start, outlet.severed) = (true, start, outlet.unplugged);
        outlet.fate = direct.then(|| self.injector.draw());
        if let Some(inlet) = self.follower(card) {
            inlet.push(start + LINK_LATENCY, &[], false, false);
            Fate::default().count(&mut self.counters);
        }
    }

    /// Adds to that frame, and returns all that it has so far.
    pub(super) fn extend(&mut self, card: usize, bytes: &[u8]) -> &[u8] {
        if let Some(inlet) = self.follower(card) {
            inlet.open().bytes.extend_from_slice(bytes);
        }
        self.outlets[card].frame.extend_from_slice(bytes);
        &self.outlets[card].frame
    }

    /// Ends the frame that `card` is sending, if there is one, with a bad FCS.
    pub(super) fn abort(&mut self, card: usize) {
        if std::mem::take(&mut self.outlets[card].sending)
            && let Some(inlet) = self.follower(card)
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
        card: usize,
        now: Picoseconds,
        end: Picoseconds,
        record: &mut impl FnMut(Event),
    ) {
        self.outlets[card].sending = false;
        let frame = &self.outlets[card].frame;
        record(Event::FrameSent { frame });
        if let Some(inlet) = self.follower(card) {
            inlet.open().whole = true;
            return;
        }
        if self.outlets[card].severed {
            return;
        }
        let frame = Frame::from(self.outlets[card].frame.clone());
        let frames = match &mut self.interceptor {
            Some(interceptor) => interceptor(self.owners[card], frame),
            None => vec![frame],
        };
        for frame in frames.iter().filter(|frame| !frame.bytes.is_empty()) {
            let Outlet { start, fate, .. } = self.outlets[card];
            if let Some(far) = self.far_end(card) {
                let fate = fate.unwrap_or_else(|| self.injector.draw());
                // It is too late to wake a card for this cycle.
                let start = (now + CYCLE).max(start + LINK_LATENCY);
                self.carry(far, start, frame, fate, record);
            } else {
                self.switch_frame(card, end + LINK_LATENCY, frame, record);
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
        let starts = ports.map(|to| {
            let backlog = switch.backlog(to, stored);
            (to, backlog, switch.enqueue(to, stored, frame.bytes.len()))
        });
        for (to, backlog, start) in starts.collect::<Vec<_>>() {
            self.pause_sender(from, to, stored, backlog, frame);
            if let Some(start) = start {
                let is_due = self.congestion.mark.is_some_and(|bytes| backlog >= bytes);
                let marked = is_due.then(|| marked(frame)).flatten();
                self.counters.switch_marked += u64::from(marked.is_some());
                let frame = marked.as_ref().unwrap_or(frame);
                let fate = self.injector.draw();
                self.carry(to, start + LINK_LATENCY, frame, fate, record);
            } else {
                self.counters.switch_dropped += 1;
                let (to, what) = (self.owners[to], "dropped by the switch");
                record(Event::LinkFault { to, what });
            }
        }
    }

    /// Pauses `from`, if its frame has found too long a `backlog` at `to`. No fault befalls that.
    fn pause_sender(
        &mut self,
        from: usize,
        to: usize,
        stored: Picoseconds,
        backlog: usize,
        frame: &Frame,
    ) {
        if let (Some(switch), Some(bytes)) = (&self.switch, self.congestion.pause)
            && backlog >= bytes
            && self.congestion.is_lossless(&frame.bytes)
        {
            let pause = (self.congestion).pause_frame(switch.quanta_until(to, stored, bytes / 2));
            self.inlets[from].push_ahead(stored + LINK_LATENCY, &pause);
            self.counters.switch_pauses += 1;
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
        let owner = self.owners[to];
        let mut note = |what| record(Event::LinkFault { to: owner, what });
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

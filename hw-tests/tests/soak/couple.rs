//! The random program: two processes with a few links, which connect, work, are upset and settle.

use fastrand::Rng;
use viaduct_sim::Context;

use crate::link::{Link, facing};
use crate::process::Process;
use crate::spoiler::Spoiler;
use crate::stream::Stream;
use crate::tally::{Hazard, Tally};

/// It is a hang if no descriptor comes back for so long. The longest wait for an ACK is 17 ms.
const PATIENCE_NS: u64 = 200_000_000;
/// An unreliable message has so long to arrive: enough for a full switch port and receive buffer.
const FLIGHT_NS: u64 = 2_000_000;
/// It is not worth waiting long for one that may well be lost.
const LOSSY_FLIGHT_NS: u64 = 30_000;
/// After its VIs have stopped, a card has so long to make a late write before memory is checked.
const AFTERMATH_NS: u64 = 10_000;

/// What is done in the midst of a round.
#[derive(Clone, Copy, PartialEq)]
pub enum Upset {
    Nothing,
    Disconnect,
    Deregister,
    ShortReceive,
    Kill,
    Close,
    /// The process deregisters its descriptors, and closes a little later.
    Disown,
}

/// The upsets come in this order, so that a few seeds meet them all.
pub const UPSETS: [Upset; 11] = [
    Upset::Disconnect,
    Upset::Deregister,
    Upset::Kill,
    Upset::ShortReceive,
    Upset::Deregister,
    Upset::Close,
    Upset::Nothing,
    Upset::Disconnect,
    Upset::Kill,
    Upset::Deregister,
    Upset::Disown,
];

pub struct Couple<'a> {
    context: &'a Context,
    random: Rng,
    tally: &'a mut Tally,
    links: Vec<Link>,
    processes: [Process; 2],
    /// When a descriptor last came back, or the round began.
    progress_ns: u64,
    is_new: bool,
}

impl<'a> Couple<'a> {
    /// Now and then both processes are on one node.
    pub fn new(
        context: &'a Context,
        spoiler: &Spoiler,
        tally: &'a mut Tally,
        mut random: Rng,
    ) -> Self {
        let count = context.with_cluster(|cluster| cluster.config().nodes);
        let first = random.usize(..count);
        let step = random.usize(1..count) * usize::from(random.u8(..7) > 0);
        let nodes = [first, (first + step) % count];
        let mut processes = nodes.map(|node| Process::start(context, node, spoiler, &mut random));
        let links = (0..random.usize(2..=4)).map(|_| Link::new(&mut processes, &mut random));
        Self {
            context,
            links: links.collect(),
            random,
            tally,
            processes,
            progress_ns: 0,
            is_new: true,
        }
    }

    pub fn is_whole(&self) -> bool {
        !self.processes.iter().any(Process::has_ended)
    }

    /// Connects every link, posts up to `budget` operations, and checks all that has come of them.
    pub fn play_round(&mut self, mut budget: usize, upset: Upset) {
        let victim = (
            self.random.usize(..self.links.len()),
            self.random.usize(..2),
        );
        self.connect(Some(victim).filter(|_| upset == Upset::Deregister));
        // What is left of the budget when the upset comes. A short receive needs a Send to follow.
        let mut moment = Some(match upset {
            Upset::ShortReceive => budget,
            _ => self.random.usize(1..=budget.div_ceil(2)),
        });
        let is_stingy = self.random.u8(..3) == 0;
        self.progress_ns = self.context.now_ns();
        while self.is_busy(budget) {
            self.post(&mut budget, is_stingy);
            self.wait();
            self.reap();
            if moment.take_if(|left| budget <= *left).is_some() {
                self.upset(upset, victim);
            }
            self.look_after_links();
        }
        self.settle();
    }

    /// Ends the processes that live. Half of them first free all that they hold.
    pub fn part(mut self) {
        for (side, process) in self.processes.iter_mut().enumerate() {
            if !process.has_ended() && self.random.bool() {
                (self.links.iter()).for_each(|link| link.ends[side].vi.destroy().unwrap());
                process.tidy();
                self.tally.meet(Hazard::Tidying, 1);
            }
            process.end();
        }
        self.context.sleep_ns(AFTERMATH_NS);
        self.audit();
    }

    /// Some buffers of the link and side that `fragile` gives will lie in the fragile region.
    fn connect(&mut self, fragile: Option<(usize, usize)>) {
        self.processes.iter_mut().for_each(Process::begin_round);
        for (index, link) in self.links.iter_mut().enumerate() {
            let side = fragile.filter(|(link, _)| *link == index).map(|it| it.1);
            link.begin_round(&mut self.processes, side, &mut self.random);
            self.tally.meet(Hazard::Reconnection, (!self.is_new).into());
        }
        self.links.iter().for_each(Link::await_connection);
        self.is_new = false;
    }

    fn quiet_ns(&self) -> u64 {
        self.context.now_ns() - self.progress_ns
    }

    fn is_busy(&self, budget: usize) -> bool {
        let quiet_ns = self.quiet_ns();
        self.links.iter().any(|link| {
            if !link.is_up() {
                return !link.connected(&self.processes).is_empty();
            }
            let flight_ns = match link.is_lossy(self.context) {
                true => LOSSY_FLIGHT_NS,
                false => FLIGHT_NS,
            };
            link.streams.iter().enumerate().any(|(side, stream)| {
                let (from, to) = (&self.processes[side], &self.processes[1 - side]);
                stream.is_busy()
                    || budget > 0 && stream.can_plan(from, to)
                    || quiet_ns < flight_ns && stream.is_in_the_air(to)
            })
        })
    }

    /// A program that `is_stingy` is slow to post receives, so senders with flow control must wait.
    fn post(&mut self, budget: &mut usize, is_stingy: bool) {
        let dawdles = is_stingy && self.quiet_ns() < AFTERMATH_NS;
        let random = &mut self.random;
        for link in self.links.iter_mut().filter(|link| link.is_up()) {
            for (side, stream) in link.streams.iter_mut().enumerate() {
                let [from, to] = facing(&mut self.processes, side);
                for _ in 0..random.usize(..=24) {
                    if *budget > 0 && stream.can_plan(from, to) {
                        stream.plan(from, to, random);
                        *budget -= 1;
                    }
                }
                if !dawdles || random.u8(..40) == 0 {
                    stream.post_receives(to);
                    to.stock_pool();
                }
                stream.post_sends(from, to);
            }
        }
    }

    /// Often only until a card's next write, so that a completion is met the instant that it shows.
    fn wait(&mut self) {
        let quiet_ns = self.quiet_ns();
        if quiet_ns > PATIENCE_NS {
            let streams = self.links.iter().flat_map(|link| &link.streams);
            let streams = Vec::from_iter(streams.map(Stream::to_string)).join("\n");
            panic!("a hang: nothing comes back from\n{streams}");
        } else if quiet_ns < AFTERMATH_NS && self.random.u8(..4) > 0 {
            self.processes[self.random.usize(..2)].lifeline.pause();
        } else {
            (self.context).sleep_ns(self.random.u64(1..1500) + quiet_ns / 8);
        }
    }

    fn reap(&mut self) {
        let living = self.processes.iter_mut().filter(|it| !it.has_ended());
        living.for_each(Process::read_cq);
        for link in &mut self.links {
            if link.reap(&mut self.processes) {
                self.progress_ns = self.context.now_ns();
            }
        }
    }

    /// After a handshake, an end must stop by itself once the other has. Without one it is told to.
    fn look_after_links(&mut self) {
        for link in &mut self.links {
            link.watch(&self.processes);
            if link.is_direct && !link.is_up() && self.random.bool() {
                for side in link.connected(&self.processes) {
                    link.disconnect(side, &mut self.processes);
                }
            }
        }
    }

    /// An upset is counted only if it meets work in flight.
    fn upset(&mut self, upset: Upset, (link, side): (usize, usize)) {
        (self.links.iter_mut()).for_each(|link| link.watch(&self.processes));
        let is_working = |link: &Link| link.is_up() && link.streams.iter().any(Stream::is_sending);
        let (one, any) = (
            is_working(&self.links[link]),
            self.links.iter().any(is_working),
        );
        let process = &mut self.processes[side];
        let is_fatal = matches!(upset, Upset::Kill | Upset::Close | Upset::Disown);
        if is_fatal {
            process.stop_listening();
        }
        match upset {
            Upset::Nothing => {}
            Upset::ShortReceive => {
                let links = self.links.iter_mut().filter(|link| link.is_up());
                _ = links.flat_map(|link| &mut link.streams).any(Stream::skimp);
            }
            Upset::Disconnect => {
                self.tally.meet(Hazard::Disconnection, one.into());
                self.links[link].is_cut = true;
                self.links[link].disconnect(side, &mut self.processes);
            }
            Upset::Deregister => {
                self.tally.meet(Hazard::Deregistration, one.into());
                process.revoke();
            }
            Upset::Kill => {
                self.tally.meet(Hazard::Kill, any.into());
                process.lifeline.cut();
                let start_ns = self.context.now_ns();
                while process.is_mapped(self.context) {
                    let waited_ns = self.context.now_ns() - start_ns;
                    assert!(waited_ns < PATIENCE_NS, "a leak: a dead process's memory");
                    self.context.sleep_ns(1000 + waited_ns / 8);
                }
            }
            Upset::Close => self.tally.meet(Hazard::Closing, any.into()),
            Upset::Disown => {
                self.tally.meet(Hazard::Disowning, any.into());
                process.deregister(0);
                self.context.sleep_ns(self.random.u64(1..AFTERMATH_NS));
            }
        }
        if is_fatal {
            self.processes[side].end();
            self.links.iter_mut().for_each(|link| link.is_cut = true);
        }
    }

    fn settle(&mut self) {
        for link in &self.links {
            let first = self.random.usize(..2);
            link.disconnect(first, &mut self.processes);
            link.disconnect(1 - first, &mut self.processes);
        }
        self.reap();
        self.context.sleep_ns(AFTERMATH_NS);
        self.reap();
        for link in &mut self.links {
            link.settle(self.context, &mut self.processes);
            (link.streams.iter()).for_each(|stream| stream.count(self.tally));
        }
        for process in &self.processes {
            let reports = process.reports.lock().unwrap().clone();
            assert_eq!(reports, [], "reports that nothing explains");
        }
        self.audit();
    }

    fn audit(&mut self) {
        (self.processes.iter_mut()).for_each(|process| process.memory.audit());
    }
}

//! The hosts that this card has connections with, and when each is to be probed.
//!
//! ```text
//! Trusted ──digests differ──> Doubted ──they differ again──> Audited ──all asked about──> Trusted
//! ```
//!
//! A host costs one timer and one probe in a round, however many connections it has. Only if it
//! twice gives another digest of them than this card's is it asked about each.
//!
//! Silence is counted in probes and not in time, so an agent that was held up blames no peer.

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;
use std::time::Duration;

use super::repeats::FIRST_WAIT;
use crate::agent::wire::Station;
use crate::agent::wire::arp::Arp;
use crate::agent::wire::liveness::{Echo, Ends, MOST_ASKED, Name, Probe};
use crate::protocol::ConnectionId;

/// The peer time-out has this many ticks. All hosts share them, so one wake serves many.
const TICKS: u32 = 80;
/// The ticks from an answer to the next probe. Each of the others has a probe of its own.
const QUIET_TICKS: u32 = 8;
/// The most hosts that are probed in each [`FIRST_WAIT`], so that the raw queue holds their echoes.
pub(super) const BURST: usize = 32;

#[derive(Debug)]
pub(super) struct Watch {
    /// `None` if nobody is probed. The digests are kept all the same, for those who probe.
    tick: Option<Duration>,
    random: fastrand::Rng,
    hosts: BTreeMap<Ipv4Addr, Host>,
    timers: BTreeSet<(Duration, Ipv4Addr)>,
    /// No timer counts before this.
    resume: Duration,
    /// The hosts for which ARP has been asked, each behind the address that was sought.
    sought: BTreeSet<(Ipv4Addr, Ipv4Addr)>,
}

/// What shows that a host lives, besides an echo.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Evidence {
    /// Nothing: it is known to answer probes.
    #[default]
    EchoOnly,
    /// ARP from this address, which is its own or its gateway's.
    Arp(Ipv4Addr),
    /// It may ignore both probes and ARP, so it is taken to live until it has answered either.
    /// With its own address, if ARP can reach that.
    Assumed(Option<Ipv4Addr>),
}

#[derive(Debug, Default)]
struct Host {
    mac: u64,
    evidence: Evidence,
    /// That of all its probes, so that a slow host's echo counts however late it is.
    transaction: u64,
    /// By the name of this end: that of the other, and the connection.
    members: BTreeMap<Name, (Name, ConnectionId)>,
    /// What its echoes should give, and what this card's give it.
    expected_digest: u64,
    own_digest: u64,
    standing: Standing,
    due: Duration,
    unanswered: u32,
    /// When the round began that is under way, and when the last that ended well did.
    round: Option<Duration>,
    last_round: Option<Duration>,
}

#[derive(Clone, Copy, Debug, Default)]
enum Standing {
    #[default]
    Trusted,
    /// A handshake or a farewell may have been under way.
    Doubted,
    /// The members from this one on are yet to be asked about.
    Audited(Name),
}

/// What is to be done for a host whose time has come.
pub(super) enum Duty {
    /// With an address to seek by ARP too.
    Probe(Station, Probe, Option<Ipv4Addr>),
    GiveUp(Vec<ConnectionId>),
}

/// What follows from an echo.
#[derive(Default)]
pub(super) struct Verdict {
    pub forgotten: Vec<ConnectionId>,
    pub next: Option<(Station, Probe)>,
}

impl Host {
    fn probe(&self) -> Probe {
        let asked = match self.standing {
            Standing::Audited(first) => (self.members.range(first..).take(MOST_ASKED))
                .map(|(&prober, &(probed, _))| Ends { prober, probed })
                .collect(),
            _ => Vec::new(),
        };
        let transaction = self.transaction;
        Probe { transaction, asked }
    }

    fn weigh(&mut self, ends: Ends, change: fn(u64, u64) -> u64) {
        self.expected_digest = change(self.expected_digest, ends.weight());
        self.own_digest = change(self.own_digest, ends.reversed().weight());
    }
}

impl Watch {
    pub fn new(timeout: Option<Duration>, seed: u64) -> Self {
        Self {
            tick: timeout.map(|timeout| (timeout / TICKS).max(Duration::from_nanos(1))),
            random: fastrand::Rng::with_seed(seed),
            hosts: BTreeMap::new(),
            timers: BTreeSet::new(),
            resume: Duration::ZERO,
            sought: BTreeSet::new(),
        }
    }

    pub fn deadline(&self) -> Option<Duration> {
        self.timers.first().map(|(due, _)| self.resume.max(*due))
    }

    /// Whether every host has passed a round that began after `time`.
    pub fn is_sure_since(&self, time: Duration) -> bool {
        self.hosts.values().all(|host| host.last_round > Some(time))
    }

    /// The digest that a probe from this address gets.
    pub fn digest_for(&self, ip: Ipv4Addr) -> u64 {
        self.hosts.get(&ip).map_or(0, |host| host.own_digest)
    }

    /// Adds a connection. Only a host's first makes this ask for the time.
    pub fn join(
        &mut self,
        (id, ends): (ConnectionId, Ends),
        Station { mac, ip }: Station,
        evidence: Evidence,
        now: impl FnOnce() -> Duration,
    ) {
        let host = self.hosts.entry(ip).or_insert_with(|| Host {
            evidence,
            transaction: self.random.u64(..),
            ..Host::default()
        });
        let is_first = host.members.is_empty();
        host.mac = mac;
        host.members.insert(ends.prober, (ends.probed, id));
        host.weigh(ends, u64::wrapping_add);
        match (host.evidence, evidence) {
            (_, Evidence::EchoOnly) => self.rely_on_echoes(ip),
            (Evidence::Assumed(_), Evidence::Arp(_)) => host.evidence = evidence,
            _ => {}
        }
        if is_first && self.tick.is_some() {
            // The death of any other host may go unseen until it has answered once.
            let is_known = evidence == Evidence::EchoOnly;
            self.schedule(ip, now(), if is_known { QUIET_TICKS } else { 1 });
        }
    }

    /// Takes away the connection whose end here has this name, if it has joined.
    pub fn leave(&mut self, ip: Ipv4Addr, prober: Name) {
        let Some(host) = self.hosts.get_mut(&ip) else {
            return;
        };
        if let Some((probed, _)) = host.members.remove(&prober) {
            host.weigh(Ends { prober, probed }, u64::wrapping_sub);
        }
        if host.members.is_empty() {
            self.timers.remove(&(host.due, ip));
            if let Evidence::Arp(hop) = host.evidence {
                self.sought.remove(&(hop, ip));
            }
            self.hosts.remove(&ip);
        }
    }

    /// The duty for the next host whose time has come.
    pub fn next_duty(&mut self, now: Duration) -> Option<Duty> {
        self.deadline().filter(|due| *due <= now)?;
        let &(_, ip) = self.timers.first()?;
        self.schedule(ip, now, 1);
        let host = self.hosts.get_mut(&ip)?;
        if host.unanswered == TICKS - QUIET_TICKS {
            host.unanswered = 0;
            return Some(Duty::GiveUp(host.members.values().map(|it| it.1).collect()));
        }
        host.round.get_or_insert(now);
        host.unanswered += 1;
        let (to, probe) = (Station { mac: host.mac, ip }, host.probe());
        let mut sought = None;
        match host.evidence {
            _ if host.unanswered == 1 => {}
            Evidence::EchoOnly => {}
            Evidence::Arp(hop) => {
                self.sought.insert((hop, ip));
                sought = Some(hop);
            }
            Evidence::Assumed(own) => {
                sought = own;
                self.end_round(ip, now, Standing::Trusted);
            }
        }
        Some(Duty::Probe(to, probe, sought))
    }

    /// Puts the other hosts off, after a whole burst.
    pub fn pause(&mut self, now: Duration) {
        self.resume = now + self.tick.unwrap_or_default().min(FIRST_WAIT);
    }

    /// Notes a message of connection management, which shows that its sender lives.
    pub fn hear(&mut self, from: Station) {
        if let Some(host) = self.hosts.get_mut(&from.ip).filter(|it| it.mac == from.mac) {
            host.unanswered = 0;
        }
    }

    pub fn hear_arp(&mut self, arp: &Arp, mut now: impl FnMut() -> Duration) {
        let hop = arp.sender.ip;
        // A host that asks need not be one that answers.
        if let Some(host) = self.hosts.get_mut(&hop)
            && host.evidence == Evidence::Assumed(Some(hop))
            && !arp.is_request
        {
            host.evidence = Evidence::Arp(hop);
        }
        let behind = (hop, Ipv4Addr::UNSPECIFIED)..=(hop, Ipv4Addr::BROADCAST);
        while let Some(&(_, ip)) = self.sought.range(behind.clone()).next() {
            self.sought.remove(&(hop, ip));
            self.end_round(ip, now(), Standing::Trusted);
        }
    }

    pub fn hear_echo(&mut self, ip: Ipv4Addr, echo: &Echo, now: Duration) -> Verdict {
        let Echo { probe, findings } = echo;
        let mut verdict = Verdict::default();
        let host = self.hosts.get_mut(&ip);
        let Some(host) = host.filter(|host| host.transaction == probe.transaction) else {
            return verdict;
        };
        host.unanswered = 0;
        let (agrees, bits) = findings.map_or((true, 0), |found| {
            (found.digest == host.expected_digest, found.forgotten)
        });
        for (index, ends) in probe.asked.iter().enumerate() {
            let member = host.members.get(&ends.prober);
            let member = member.filter(|it| bits >> index & 1 != 0 && it.0 == ends.probed);
            verdict.forgotten.extend(member.map(|(_, id)| *id));
        }
        let last_asked = probe.asked.last().map(|ends| ends.prober);
        let standing = match (host.standing, last_asked) {
            _ if host.round.is_none() => None,
            _ if agrees => Some(Standing::Trusted),
            (Standing::Trusted, _) => Some(Standing::Doubted),
            (Standing::Doubted, _) => Some(Standing::Audited(Name::default())),
            (Standing::Audited(first), Some(last)) if last >= first => {
                Some(Standing::Audited(Name(last.0.saturating_add(1))))
            }
            // A copy of an earlier echo, unless nothing is left to ask about.
            (Standing::Audited(_), _) => host.probe().asked.is_empty().then_some(host.standing),
        };
        match standing {
            Some(audited @ Standing::Audited(_)) => {
                host.standing = audited;
                let (to, next) = (Station { mac: host.mac, ip }, host.probe());
                match next.asked.is_empty() {
                    true => self.end_round(ip, now, Standing::Trusted),
                    false => verdict.next = Some((to, next)),
                }
            }
            Some(standing) => self.end_round(ip, now, standing),
            None => {}
        }
        self.rely_on_echoes(ip);
        verdict
    }

    fn rely_on_echoes(&mut self, ip: Ipv4Addr) {
        let host = self.hosts.get_mut(&ip);
        if let Some(Evidence::Arp(hop)) = host.map(|host| std::mem::take(&mut host.evidence)) {
            self.sought.remove(&(hop, ip));
        }
    }

    fn end_round(&mut self, ip: Ipv4Addr, now: Duration, standing: Standing) {
        let Some(host) = self.hosts.get_mut(&ip) else {
            return;
        };
        let began = host.round.take();
        host.last_round = began.filter(|_| matches!(standing, Standing::Trusted));
        (host.standing, host.unanswered) = (standing, 0);
        self.schedule(ip, now, QUIET_TICKS);
    }

    /// Sets a host's timer to so many ticks after the last one.
    fn schedule(&mut self, ip: Ipv4Addr, now: Duration, ticks: u32) {
        let Some((tick, host)) = self.tick.zip(self.hosts.get_mut(&ip)) else {
            return;
        };
        let past = Duration::from_nanos((now.as_nanos() % tick.as_nanos()) as u64);
        self.timers.remove(&(host.due, ip));
        host.due = now - past + tick * ticks;
        self.timers.insert((host.due, ip));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_that_nothing_can_reach_and_that_may_ignore_probes_is_never_given_up() {
        let mut watch = Watch::new(Some(Duration::from_secs(10)), 1);
        let (prober, probed, ip) = (Name(1), Name(2), Ipv4Addr::new(10, 9, 0, 1));
        let member = (ConnectionId(1), Ends { prober, probed });
        watch.join(
            member,
            Station { mac: 2, ip },
            Evidence::Assumed(None),
            Duration::default,
        );
        for _ in 0..10 * TICKS {
            let duty = watch.next_duty(watch.deadline().unwrap());
            assert!(matches!(duty, Some(Duty::Probe(_, _, None))));
        }
        watch.leave(ip, prober);
        assert!(watch.hosts.is_empty() && watch.deadline().is_none());
    }
}

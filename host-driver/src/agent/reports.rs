//! What any client may learn of the whole card.

use viaduct_abi::{ViNumber, counters};

use super::commands::{self, Command};
use super::{Agent, Caller, LATER, Outcome, Then};
use crate::Device;
use crate::protocol::{Answer, Links, Phase, PoolNumber, PoolReport, Refusal, Usage, ViReport};

impl<D: Device> Agent<D> {
    /// What the clients hold now.
    pub fn usage(&self) -> Usage {
        Usage {
            clients: self.pages.in_use(),
            vis: self.vis.in_use(),
            regions: self.handles.slots.in_use(),
            cqs: self.cqs.in_use(),
            pools: self.pools.in_use(),
            tags: self.tags.in_use(),
            reserved_bytes: self.reserved_bytes,
            connections: self.connections.count(),
        }
    }

    /// Registers are read only within `poll`, so this goes by way of a command.
    pub(super) fn ask_counters(&mut self, caller: Caller) -> Outcome {
        self.submit(Command::FENCE, Then::ReadCounters(caller));
        LATER
    }

    pub(super) fn read_counters(&mut self, caller: Caller) {
        let offsets = (0..counters::COUNT).map(counters::offset);
        let values = offsets.map(|offset| self.device.read(offset)).collect();
        self.reply(caller, Ok(Answer::Counters(values)));
    }

    pub(super) fn ask_links(&mut self, caller: Caller) -> Outcome {
        self.submit(Command::FENCE, Then::ReadLinks(caller));
        LATER
    }

    pub(super) fn read_links(&mut self, caller: Caller) {
        let links = Links::read(&mut self.device);
        self.reply(caller, Ok(Answer::Links(links)));
    }

    pub(super) fn next_vi(&self, first: ViNumber) -> Answer {
        let clients = self.clients.values();
        let firsts = clients.filter_map(|client| client.vis.range(first..).next());
        let report = firsts
            .map(|(vi, _)| *vi)
            .min()
            .and_then(|vi| self.report(vi));
        report.map_or(Answer::Done, |report| {
            let snapshot = None;
            Answer::Report(ViReport { snapshot, ..report })
        })
    }

    pub(super) fn next_pool(&self, first: PoolNumber) -> Answer {
        let firsts = self.clients.iter().filter_map(|(&page, client)| {
            let (&pool, record) = client.pools.range(first..).next()?;
            Some(PoolReport {
                pool,
                page,
                tag: record.spec.tag,
                depth: 1 << record.spec.ring.log_depth,
                vis: record.users,
            })
        });
        let report = firsts.min_by_key(|report| report.pool);
        report.map_or(Answer::Done, Answer::PoolReport)
    }

    pub(super) fn inspect_vi(&mut self, caller: Caller, vi: ViNumber) -> Outcome {
        self.report(vi).ok_or(Refusal::Invalid)?;
        self.submit(Command::InspectVi(vi.0), Then::Report(caller, vi));
        LATER
    }

    pub(super) fn send_report(&mut self, caller: Caller, vi: ViNumber) {
        let mut report = self.report(vi);
        if let Some(report) = &mut report
            && matches!(report.phase, Phase::Connected | Phase::Disconnecting)
        {
            report.snapshot = Some(commands::snapshot(&mut self.device));
        }
        self.reply(caller, report.map(Answer::Report).ok_or(Refusal::Invalid));
    }

    fn report(&self, vi: ViNumber) -> Option<ViReport> {
        let mut clients = self.clients.iter();
        let (&page, record) = clients.find_map(|(page, own)| Some((page, own.vis.get(&vi)?)))?;
        let mut report = ViReport {
            vi,
            page,
            tag: record.spec.tag,
            service: record.spec.service,
            has_receive_queue: record.spec.receive.ring.is_some(),
            pool: record.spec.receive.pool,
            flow_control: record.spec.service.flow_control,
            phase: Phase::Idle,
            host: None,
            peer_vi: None,
            snapshot: None,
        };
        if let Some(id) = record.connection {
            self.connections.describe(id, &mut report);
        } else if let Some(wreck) = &record.wreck {
            report.phase = Phase::Broken(wreck.cause);
            report.host = Some(wreck.host);
            report.peer_vi = wreck.peer_vi;
            report.snapshot = Some(wreck.snapshot);
        }
        Some(report)
    }
}

//! The reports that wait for the error handler. Thousands of VIs may fail or close together, so
//! what is done for one of them does not look at the others.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::time::Duration;

use crate::raw::{CqId, ErrorCode, ErrorReport, ViId};

/// Once so many reports wait for a slow handler, those that say nothing new are dropped.
const MOST_REPORTS: usize = 1024;

/// What a report is about.
pub(super) type Subject = (Option<ViId>, Option<CqId>);

#[derive(Default)]
pub(super) struct Backlog {
    /// By their order of coming.
    reports: BTreeMap<u64, ErrorReport>,
    by_subject: BTreeSet<(Subject, u8, u64)>,
    next: u64,
    /// Lost connections, with the times at which they are to be reported.
    losses: BTreeSet<(Duration, ViId)>,
    loss_times: BTreeMap<ViId, Duration>,
    /// What the default handler has said, and will not repeat until the VI is disconnected.
    logged: BTreeSet<(Subject, u8)>,
}

fn gist(report: &ErrorReport) -> (Subject, u8) {
    ((report.vi, report.cq), report.code as u8)
}

fn span(subject: Subject, first: u8, last: u8) -> RangeInclusive<(Subject, u8, u64)> {
    (subject, first, 0)..=(subject, last, u64::MAX)
}

impl Backlog {
    /// Says whether it was kept.
    pub fn push(&mut self, report: ErrorReport) -> bool {
        let (subject, code) = gist(&report);
        let mut alike = self.by_subject.range(span(subject, code, code));
        let kept = self.reports.len() < MOST_REPORTS || alike.next().is_none();
        if kept {
            self.reports.insert(self.next, report);
            self.by_subject.insert((subject, code, self.next));
            self.next += 1;
        }
        kept
    }

    /// Takes the oldest report, or else a loss that is due.
    pub fn pop(&mut self, now: Duration) -> Option<ErrorReport> {
        if let Some((place, report)) = self.reports.pop_first() {
            let (subject, code) = gist(&report);
            self.by_subject.remove(&(subject, code, place));
            return Some(report);
        }
        let (_, vi) = *self.losses.first().filter(|(due, _)| *due <= now)?;
        self.forget_loss(vi);
        Some(ErrorReport::of_vi(vi, ErrorCode::ConnectionLost))
    }

    pub fn push_loss(&mut self, vi: ViId, due: Duration) {
        self.forget_loss(vi);
        self.losses.insert((due, vi));
        self.loss_times.insert(vi, due);
    }

    pub fn next_loss(&self) -> Option<Duration> {
        self.losses.first().map(|(due, _)| *due)
    }

    pub fn forget_loss(&mut self, vi: ViId) {
        if let Some(due) = self.loss_times.remove(&vi) {
            self.losses.remove(&(due, vi));
        }
    }

    /// Says whether the default handler has yet to say this.
    pub fn log(&mut self, report: &ErrorReport) -> bool {
        self.logged.insert(gist(report))
    }

    pub fn forget_logged(&mut self, subject: Subject) {
        while let Some(&gist) = self.logged.range((subject, 0)..=(subject, u8::MAX)).next() {
            self.logged.remove(&gist);
        }
    }

    pub fn forget_reports(&mut self, subject: Subject) {
        while let Some(&key) = self.by_subject.range(span(subject, 0, u8::MAX)).next() {
            self.by_subject.remove(&key);
            self.reports.remove(&key.2);
        }
    }
}

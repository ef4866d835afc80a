//! The far ends of a TPT client and of a read client.

use viaduct_hw_tests::{Bench, Driver, Monitor, Value};

use super::{Delay, Host, Pace};

/// Answers lookups in order, three cycles after the handshake at a brisk pace.
pub struct TptPort {
    lookups: Monitor,
    answers: Driver,
    pending: Delay<Option<u64>>,
}

impl TptPort {
    pub fn new(bench: &mut Bench, name: &str, pace: Pace) -> Self {
        Self {
            lookups: bench.monitor(&format!("{name}_lookup"), pace.stall()),
            answers: bench.driver(&format!("{name}_answer"), 0.0),
            pending: pace.delay(1, 3),
        }
    }

    pub fn step(&mut self, cycle: u64, host: &Host) {
        if let Some(lookup) = self.lookups.pop() {
            self.pending.push(cycle, host.translate(&lookup));
        }
        if let Some(iova) = self.pending.pop(cycle) {
            let answer = self.answers.item().with("granted", iova.is_some());
            self.answers.push(answer.with("iova", iova.unwrap_or(!0)));
        }
    }
}

/// Serves reads of whole rows in order. It samples memory at once, the earliest that a host could.
pub struct ReadPort {
    pub requests: Monitor,
    deposits: Driver,
    answers: Driver,
    pub pending: Delay<(Value, Option<Vec<u8>>)>,
    /// The answer that follows the deposits under way.
    answer: Option<Value>,
    /// The requests taken so far.
    pub reads: usize,
    /// It takes requests, and starts to answer none.
    pub held: bool,
}

impl ReadPort {
    pub fn new(bench: &mut Bench, name: &str, pace: Pace) -> Self {
        Self {
            requests: bench.monitor(&format!("{name}_request"), pace.stall()),
            deposits: bench.driver(&format!("{name}_deposit"), pace.stall() / 2.0),
            answers: bench.driver(&format!("{name}_done"), 0.0),
            pending: pace.delay(8, 50),
            answer: None,
            reads: 0,
            held: false,
        }
    }

    pub fn step(&mut self, cycle: u64, host: &mut Host) {
        if let Some(request) = self.requests.pop() {
            assert_eq!(request.get("offset") % 64, 0);
            let data = host.dma(&request).map(|bytes| bytes.to_vec());
            self.pending.push(cycle, (request, data));
            self.reads += 1;
        }
        if !self.deposits.is_empty() {
            return;
        }
        if let Some(answer) = self.answer.take() {
            self.answers.push(answer);
        }
        if self.held {
            return;
        }
        if let Some((request, data)) = self.pending.pop(cycle) {
            let answer = self.answers.item().with("last", request.flag("last"));
            self.answer = Some(answer.with("failed", data.is_none()));
            for (row, bytes) in
                (request.get("offset") / 64..).zip(data.unwrap_or_default().chunks(64))
            {
                let deposit = self.deposits.item().with("row", row % 1024);
                let lanes = u64::MAX >> (64 - bytes.len());
                self.deposits
                    .push(deposit.with("data", bytes).with("lanes", lanes));
            }
        }
    }
}

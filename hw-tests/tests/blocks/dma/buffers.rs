//! The clients' ends of the read engine.

use std::collections::VecDeque;

use viaduct_hw::dma::{ReadBuffer, RowFetcher};
use viaduct_hw_tests::{Bench, Driver, Monitor, Value, rng};

use super::host::memory;

#[test]
fn a_read_buffer_keeps_the_enabled_lanes_of_both_rows_and_wraps() {
    const ROWS: usize = 8;
    let mut bench = Bench::new(|| ReadBuffer::new(ROWS));
    let mut rng = rng();
    let mut bytes = [0; 64 * ROWS];
    bench.set("deposit_valid", true);
    bench.set("deposit.lanes", u64::MAX);
    for row in 0..ROWS {
        bench.set("deposit.row", row);
        bench.tick();
    }

    let mut shown = None;
    for _ in 0..3000 {
        let (deposit, valid) = (bench.value("deposit").randomized(&mut rng), rng.bool());
        let (first, row) = (deposit.get("row") as usize, rng.usize(..1024));
        let collides = valid && (row + 1024 - first) % ROWS < 2;
        let read = rng.bool() && !collides;
        bench.set("deposit", &deposit);
        bench.set("deposit_valid", valid);
        bench.set("read", read);
        bench.set("row", row);
        bench.tick();

        if read {
            shown = Some(bytes[row % ROWS * 64..][..64].to_vec());
        }
        let lanes = deposit.wide("lanes") | deposit.wide("spill_lanes") << 64;
        let data = deposit.bytes("data");
        for lane in (0..128).filter(|lane| valid && lanes >> lane & 1 == 1) {
            bytes[(64 * first + lane) % (64 * ROWS)] = data[lane % 64];
        }
        if let Some(shown) = &shown {
            assert_eq!(&bench.bytes("data"), shown);
        }
    }
}

/// A row fetcher, and a read engine that serves it. Reads by function 0 fail.
struct Fetcher {
    bench: Bench,
    requests: Driver,
    rows: Monitor,
    reads: Monitor,
    deposits: Driver,
    answers: Driver,
    serving: Option<Value>,
    expected: VecDeque<Option<Vec<u8>>>,
}

fn row(function: u8, iova: u64) -> Vec<u8> {
    let bytes = (iova..iova + 64).map(|address| memory(function, address));
    bytes.collect()
}

impl Fetcher {
    fn new(stall: f64) -> Self {
        let mut bench = Bench::new(RowFetcher::default);
        Self {
            requests: bench.driver("requests", stall),
            rows: bench.monitor("rows", stall).steady(),
            reads: bench.monitor("dma_request", stall),
            deposits: bench.driver("dma_deposit", 0.0),
            answers: bench.driver("dma_done", 0.0),
            bench,
            serving: None,
            expected: VecDeque::new(),
        }
    }

    fn ask(&mut self, function: u8, iova: u64, rows: u64) {
        let request = self.requests.item().with("function", function);
        (self.requests).push(request.with("iova", iova).with("rows", rows));
        let wanted = |index| (function != 0).then(|| row(function, iova + 64 * index));
        self.expected.extend((0..rows).map(wanted));
    }

    fn serve(&mut self) {
        if !self.deposits.is_empty() {
            return;
        }
        if let Some(read) = self.serving.take() {
            let failed = read.get("function") == 0;
            self.answers
                .push(self.answers.item().with("failed", failed));
        }
        self.serving = self.reads.pop();
        let Some(read) = &self.serving else { return };
        for byte in (0..read.get("length")).step_by(64) {
            let data = row(read.get("function") as u8, read.get("iova") + byte);
            let deposit = (self.deposits.item().with("data", data))
                .with("lanes", u64::MAX)
                .with("row", (read.get("offset") + byte) / 64 % 1024);
            self.deposits.push(deposit);
        }
    }

    fn finish(&mut self) {
        while let Some(expected) = self.expected.pop_front() {
            let limit = self.bench.cycle() + 1000;
            while self.rows.is_empty() {
                assert!(self.bench.cycle() < limit, "a row never came");
                self.serve();
                self.bench.tick();
            }
            let row = self.rows.pop().unwrap();
            assert_eq!((!row.flag("failed")).then(|| row.bytes("data")), expected);
        }
        self.bench.run(10);
        assert!(self.rows.is_empty() && self.bench.flag("idle"));
    }
}

#[test]
fn a_row_fetcher_gives_rows_in_order_and_marks_those_that_failed() {
    let mut rng = rng();
    for (stall, longest) in [(0.0, 8), (0.3, 1), (0.8, 8)] {
        let mut fetcher = Fetcher::new(0.2);
        fetcher.rows.set_stall(stall);
        for _ in 0..500 {
            fetcher.ask(rng.u8(..4), rng.u64(..1 << 57) * 64, rng.u64(1..=longest));
        }
        fetcher.finish();
    }
}

#[test]
fn a_row_fetcher_has_64_rows_in_flight_and_shows_one_a_cycle_after_its_answer() {
    let mut fetcher = Fetcher::new(0.0);
    (0..100).for_each(|index| fetcher.ask(1, 64 * index, 1));
    fetcher.bench.run(200);
    assert_eq!(fetcher.reads.len(), 64);
    assert!(!fetcher.bench.flag("idle"));
    fetcher.finish();
    assert_eq!(fetcher.rows.cycles()[0], fetcher.answers.cycles()[0] + 1);
}

//! The engines between their clients and the host, with a scoreboard for each direction.

use std::collections::VecDeque;
use std::sync::LazyLock;

use fastrand::Rng;
use viaduct_abi::adapters::Share;
use viaduct_hw::bundles::{Release, Topic};
use viaduct_hw::dma::Dma;
use viaduct_hw_tests::{Bench, Driver, Model, Monitor, Value};

use super::host::{Host, memory};

pub const BULK: usize = viaduct_hw::dma::SHORT_READERS;
pub const RECEIVE_BYTES: usize = 128 * 1024;
const CLIENT_BYTES: usize = 64 * 1024;
pub const PATIENCE: u64 = 4096;
pub const QUARANTINE: u64 = 60_000;

static MODEL: LazyLock<Model> = LazyLock::new(|| Model::new(Dma::default));

struct Read {
    offset: usize,
    length: usize,
    last: bool,
    /// `None` if it may go either way.
    fails: Option<bool>,
}

/// A client of the read engine.
pub struct Reader {
    pub requests: Driver,
    pub answers: Monitor,
    deposits: Monitor,
    unanswered: VecDeque<Read>,
    /// What each byte of the buffer waits for. A deposit to any other byte fails the test.
    wanted: Vec<Option<u8>>,
    /// Where the next request's bytes may start.
    cursor: usize,
}

impl Reader {
    fn check(&mut self) {
        // Answers go first, because their data must have come in an earlier cycle.
        if let Some(answer) = self.answers.pop() {
            let read = self.unanswered.pop_front().expect("nothing was asked");
            assert_eq!(answer.flag("last"), read.last);
            let failed = answer.flag("failed");
            assert_eq!(failed, read.fails.unwrap_or(failed));
            for byte in read.offset..read.offset + read.length {
                let missing = self.wanted[byte % CLIENT_BYTES].take();
                assert!(failed || missing.is_none(), "byte {byte} never came");
            }
        }
        if let Some(deposit) = self.deposits.pop() {
            let lanes = deposit.wide("lanes") | deposit.wide("spill_lanes") << 64;
            let (data, row) = (deposit.bytes("data"), deposit.get("row") as usize);
            for lane in (0..128).filter(|lane| lanes >> lane & 1 == 1) {
                let byte = (64 * row + lane) % CLIENT_BYTES;
                assert_eq!(Some(data[lane % 64]), self.wanted[byte].take(), "{byte}");
            }
        }
    }
}

pub struct Rig {
    pub bench: Bench,
    pub host: Host,
    pub readers: Vec<Reader>,
    pub writers: Vec<Driver>,
    pub rng: Rng,
    /// The functions among which new requests choose.
    pub functions: Vec<u8>,
    /// Those whose new reads must fail, and whose new writes must be dropped.
    pub doomed: Vec<u8>,
    /// Those whose new reads may fail.
    pub doubtful: Vec<u8>,
    pub errors: usize,
    /// The function of each error.
    pub failed_readers: Vec<u8>,
    /// The cycle and the function of each stall. As on a card, that function is then cut.
    pub stalls: Vec<(u64, u8)>,
    /// The cycles in which `fenced` was high.
    pub fences: Vec<u64>,
    /// The cycles in which something was released.
    pub releases: Vec<u64>,
    receive_buffer: Vec<u8>,
    /// Each writer's requests that have not been taken.
    offered: Vec<VecDeque<Value>>,
    /// The function, address and value of each byte that the host should be written next.
    expected: VecDeque<(u8, u64, u8)>,
    expected_releases: VecDeque<String>,
    checked_tlps: usize,
}

impl Rig {
    pub fn new() -> Self {
        Self::of(&MODEL)
    }

    fn of(model: &Model) -> Self {
        let mut bench = Bench::of(model);
        let mut rng = viaduct_hw_tests::rng();
        let mut receive_buffer = vec![0; RECEIVE_BYTES];
        rng.fill(&mut receive_buffer);
        bench.set("fill.valid", true);
        for (row, data) in receive_buffer.chunks(64).enumerate() {
            bench.set("fill.row", row);
            bench.set("fill.data", data);
            bench.tick();
        }
        bench.set("fill.valid", false);
        bench.set("fill.data", 0);
        bench.set("cfg_bus_master", true);

        let reader = |index| Reader {
            requests: bench.driver(&format!("readers_{index}_request"), 0.0),
            answers: bench.monitor(&format!("readers_{index}_done"), 0.0),
            deposits: bench.monitor(&format!("readers_{index}_deposit"), 0.0),
            unanswered: VecDeque::new(),
            wanted: vec![None; CLIENT_BYTES],
            cursor: 0,
        };
        let readers = (0..=BULK).map(reader).collect();
        let writer = |index| bench.driver(&format!("writers_{index}"), 0.0);
        let mut rig = Self {
            readers,
            writers: (0..4).map(writer).collect(),
            host: Host::new(&mut bench),
            bench,
            rng,
            functions: (0..16).collect(),
            doomed: Vec::new(),
            doubtful: Vec::new(),
            errors: 0,
            failed_readers: Vec::new(),
            stalls: Vec::new(),
            fences: Vec::new(),
            releases: Vec::new(),
            receive_buffer,
            offered: vec![VecDeque::new(); 4],
            expected: VecDeque::new(),
            expected_releases: VecDeque::new(),
            checked_tlps: 0,
        };
        rig.configure(1, 2, true);
        rig
    }

    /// A shared card, whose nine functions all work.
    pub fn shared() -> Self {
        Self::shared_of(&MODEL)
    }

    /// The same, but its quarantine is [`QUARANTINE`], where a card's has millions of cycles.
    pub fn with_short_quarantine() -> Self {
        Self::shared_of(&Model::new(|| Dma::with_quarantine(QUARANTINE)))
    }

    fn shared_of(model: &Model) -> Self {
        let mut rig = Self::of(model);
        rig.functions = (0..9).collect();
        rig.bench.set("sharing.shared", true);
        rig.bench.set("masters", 0xFF);
        rig.bench.set("patience", PATIENCE);
        rig.run(2);
        rig
    }

    pub fn set_quota(&mut self, function: u8, read_tags: u8) {
        let share = Share {
            read_tags,
            minimum: self.rng.u16(..),
            cap: self.rng.u16(..),
            ..Share::default()
        };
        self.bench.set("setting.topic", Topic::Share);
        self.bench.set("setting.function", function);
        self.bench.set("setting.value", u64::from(share));
        self.run(1);
        self.bench.set("setting.topic", Topic::Address);
        self.bench.set("setting.value", 1_u64 << 32);
    }

    pub fn set_cut(&mut self, function: u8, cut: bool) {
        let others = self.bench.get("sharing.cut") & !(1 << function);
        self.bench
            .set("sharing.cut", others | u64::from(cut) << function);
    }

    fn function(&mut self) -> u8 {
        self.functions[self.rng.usize(..self.functions.len())]
    }

    /// Takes the sizes as the Device Control register codes them.
    pub fn configure(&mut self, max_payload: usize, max_read_req: usize, extended_tags: bool) {
        self.bench.set("cfg_max_payload", max_payload);
        self.bench.set("cfg_max_read_req", max_read_req);
        self.bench.set("cfg_extended_tags", extended_tags);
        self.host.max_payload = 128 << max_payload;
        self.host.max_read = 128 << max_read_req;
        self.host.tags = if extended_tags { 256 } else { 32 };
        self.run(2);
    }

    /// Stalls every port, and makes the host as awkward as PCIe allows.
    pub fn stall(&mut self, chance: f64) {
        self.host.unruly = true;
        self.host.latency = 10;
        self.host.rq.set_stall(chance);
        self.host.rc.set_stall(chance);
        let readers = self.readers.iter().map(|reader| &reader.requests);
        for driver in readers.chain(&self.writers) {
            driver.set_stall(chance);
        }
    }

    /// The start of a random page. Half of them lie just below a multiple of 4 GB.
    pub fn page(&mut self) -> u64 {
        self.rng.u64(..u64::MAX - (1 << 33)) & !0xFFF | (u64::from(self.rng.bool()) * 0xFFFF_F000)
    }

    /// Asks for a read into free space that starts in `lane`, once the buffer has such space.
    pub fn read(&mut self, client: usize, iova: u64, length: usize, lane: usize) {
        let offset = self.readers[client].cursor.next_multiple_of(64) + lane;
        self.run_until(|rig| {
            let oldest = rig.readers[client].unanswered.front();
            oldest.is_none_or(|oldest| offset + length - oldest.offset <= CLIENT_BYTES)
        });
        let (function, last) = (self.function(), self.rng.bool());
        let fails = (self.host.faults.range(iova..iova + length as u64).next()).is_some();
        let fails = fails || (length > 0 && self.doomed.contains(&function));
        let fails = (!self.doubtful.contains(&function)).then_some(fails);
        let reader = &mut self.readers[client];
        for (byte, address) in (offset..offset + length).zip(iova..) {
            reader.wanted[byte % CLIENT_BYTES] = Some(memory(function, address));
        }
        reader.cursor = offset + length;
        reader.unanswered.push_back(Read {
            offset,
            length,
            last,
            fails,
        });
        let request = (reader.requests.item().with("function", function))
            .with("iova", iova)
            .with("length", length)
            .with("offset", offset % CLIENT_BYTES)
            .with("last", last);
        reader.requests.push(request);
    }

    pub fn random_read(&mut self) {
        let client = self.rng.usize(..=BULK);
        let longest = [0, 8, 200, 700, 4096][self.rng.usize(..5)];
        let (length, lane) = (self.rng.usize(..=longest), self.rng.usize(..64));
        let iova = self.page() + self.rng.u64(..4096);
        self.read(client, iova, length, lane);
    }

    pub fn random_write(&mut self) {
        let (iova, length) = (self.page() + self.rng.u64(..4096), self.rng.usize(..600));
        let (writer, request) = (self.rng.usize(..4), self.write_request(iova, length));
        self.offer(writer, request);
    }

    /// An aligned read for one function.
    pub fn read_for(&mut self, function: u8, client: usize, length: usize) {
        let functions = std::mem::replace(&mut self.functions, vec![function]);
        let iova = self.page();
        self.read(client, iova, length, 0);
        self.functions = functions;
    }

    pub fn write(&mut self, writer: usize, iova: u64, length: usize, offset: usize) {
        let request = self.write_request(iova, length).with("offset", offset);
        self.offer(writer, request);
    }

    pub fn write_literal(&mut self, writer: usize, iova: u64, length: usize) {
        let request = self.write_request(iova, length).with("literal", true);
        self.offer(writer, request);
    }

    /// A write from the receive buffer, whose other fields are random.
    pub fn write_request(&mut self, iova: u64, length: usize) -> Value {
        (self.writers[0].item().randomized(&mut self.rng))
            .with("iova", iova)
            .with("length", length)
            .with("literal", false)
            .with("function", self.function())
    }

    pub fn offer(&mut self, writer: usize, request: Value) {
        self.writers[writer].push(&request);
        self.offered[writer].push_back(request);
    }

    pub fn run(&mut self, cycles: u64) {
        (0..cycles).for_each(|_| self.tick());
    }

    #[track_caller]
    pub fn run_until(&mut self, done: impl Fn(&Self) -> bool) {
        let limit = self.bench.cycle() + 500_000;
        while !done(self) {
            assert!(self.bench.cycle() < limit, "the engines are stuck");
            self.tick();
        }
    }

    /// Runs until the clients have all that they asked for.
    #[track_caller]
    pub fn drain(&mut self) {
        self.run_until(|rig| {
            (rig.readers.iter()).all(|reader| reader.unanswered.is_empty())
                && rig.writers.iter().all(Driver::is_empty)
                && rig.expected.is_empty()
                && rig.expected_releases.is_empty()
        });
    }

    /// Runs until all that was asked is done, and checks that nothing more happens.
    #[track_caller]
    pub fn finish(&mut self) {
        self.drain();
        if self.bench.flag("sharing.shared") {
            self.run_until(|rig| rig.host.in_flight.is_empty());
        }
        self.run(50);
        assert!(self.bench.flag("idle"));
        assert!(!self.bench.flag("awaiting") && !self.bench.flag("mid_tlp"));
    }

    fn tick(&mut self) {
        if self.bench.flag("dma_read_errors") {
            self.errors += 1;
            self.failed_readers
                .push(self.bench.get("failed_reader") as u8);
        }
        let stalled = self.bench.get("stalled");
        if self.bench.flag("fenced") {
            self.fences.push(self.bench.cycle());
        }
        if !self.bench.is("released", Release::Nothing) {
            let release = self.bench.value("released").variant("");
            assert_eq!(Some(&release), self.expected_releases.pop_front().as_ref());
            self.releases.push(self.bench.cycle());
        }
        // Nothing waits for a read that has been given up.
        let lost = |function| self.doomed.contains(function) || self.doubtful.contains(function);
        let awaited = (self.host.in_flight.values()).any(|read| !lost(&read.function));
        let busy = !self.expected.is_empty() || awaited;
        assert!(!(busy && self.bench.flag("idle")), "idle with work in hand");
        let unguarded = |port, work: bool| work && !self.bench.flag(port);
        let offered = self.bench.flag("rq_tvalid") || self.bench.flag("rc_tvalid");
        let unsafe_to_reset =
            unguarded("awaiting", !self.host.in_flight.is_empty()) || unguarded("mid_tlp", offered);
        assert!(!unsafe_to_reset, "a reset would be let through");

        self.bench.tick();
        for function in (0..9).filter(|function| stalled >> function & 1 == 1) {
            self.stalls.push((self.bench.cycle(), function));
            self.set_cut(function, true);
        }
        self.host.step(&self.bench);
        self.readers.iter_mut().for_each(Reader::check);
        for writer in 0..4 {
            if self.offered[writer].len() > self.writers[writer].len() {
                let request = self.offered[writer].pop_front().unwrap();
                self.expect(&request);
            }
        }
        for tlp in &self.host.log[self.checked_tlps..] {
            for (byte, address) in tlp.data.iter().zip(tlp.address..) {
                let written = (tlp.function, address, *byte);
                assert_eq!(Some(written), self.expected.pop_front());
            }
        }
        self.checked_tlps = self.host.log.len();
    }

    fn expect(&mut self, request: &Value) {
        let (function, iova) = (request.get("function") as u8, request.get("iova"));
        let value = request.bytes("value");
        let (source, offset) = match request.flag("literal") {
            true => (&value, 0),
            false => (&self.receive_buffer, request.get("offset") as usize),
        };
        let kept = !self.doomed.contains(&function);
        for index in 0..request.get("length") * u64::from(kept) {
            let byte = source[(offset + index as usize) % RECEIVE_BYTES];
            self.expected.push_back((function, iova + index, byte));
        }
        if !request.is("release", Release::Nothing) {
            self.expected_releases.push_back(request.variant("release"));
        }
    }
}

/// The cycles from the first of `cycles` to the last, both counted.
pub fn duration(cycles: &[u64]) -> u64 {
    cycles[cycles.len() - 1] - cycles[0] + 1
}

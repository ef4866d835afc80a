//! The completion writer, against the order of writes that `viaduct_abi::queues` promises.

use std::collections::VecDeque;

use fastrand::Rng;
use viaduct_abi::commands::CqSetup;
use viaduct_abi::commands::reserved::{AGENT_CQ, AGENT_PAGE, NO_CQ};
use viaduct_abi::queues::{CompletionEntry, fault, kind};
use viaduct_abi::via::descriptor;
use viaduct_hw::bundles::{Access, PoolEvent, Topic};
use viaduct_hw::completion::{CompletionWriter, ENGINES};
use viaduct_hw_tests::{Bench, Driver, Monitor, Value, rng};

const VIS: usize = 16;
/// The functions that have windows, and the completion queues in each.
const FUNCTIONS: u64 = 3;
const CQS: u16 = 8;
const AGENT: (u16, u64) = (AGENT_CQ, AGENT_PAGE as u64);
const TPT_LATENCY: u64 = 3;
/// Descriptors have IOVAs below this, and rings above.
const RINGS: u64 = 1 << 62;
/// The stand-in for the TPT refuses these handles, and maps those to an odd IOVA.
const REFUSED: u64 = 0xBAD;
const SKEWED: u64 = 0x0DD;

/// Where a function's windows start. Those of the VIs overlap, which the block does not mind.
fn first_vi(function: u64) -> u16 {
    function as u16 * 300
}

fn first_pool(function: u64) -> u16 {
    function as u16 * 20
}

fn translate(handle: u64, address: u64) -> Option<u64> {
    let skew = if handle == SKEWED { 2 } else { 0 };
    (handle != REFUSED).then_some((address ^ handle << 12 ^ skew) % RINGS)
}

#[derive(Debug, PartialEq)]
struct Write {
    function: u64,
    iova: u64,
    bytes: Vec<u8>,
}

struct Queue {
    setup: CqSetup,
    written: u32,
}

/// What is still to come out of the block. Each entry and each piece of news has the number of
/// descriptors that must have been written before it, and the news that of the entries too.
#[derive(Default)]
struct Expected {
    queues: [Vec<Queue>; FUNCTIONS as usize],
    /// The VIs that have reported a descriptor that cannot be written. Their numbers wrap.
    complained: [bool; VIS],
    lookups: VecDeque<Value>,
    descriptors: Vec<Write>,
    entries: Vec<(Write, usize)>,
    news: VecDeque<([u64; 2], usize, usize)>,
}

impl Expected {
    fn notify(&mut self, function: u64, (cq, page): (u16, u64), vi: u16, kind: u8, detail: u16) {
        if let Some(queue) = self.queues[function as usize].get_mut(usize::from(cq)) {
            let slot = u64::from(queue.written) % (1 << queue.setup.log_depth);
            queue.written += 1;
            let entry = CompletionEntry {
                vi,
                kind,
                detail,
                sequence: queue.written,
            };
            let write = Write {
                function,
                iova: queue.setup.ring + slot * CompletionEntry::BYTES as u64,
                bytes: entry.to_bytes().to_vec(),
            };
            self.entries.push((write, self.descriptors.len()));
        }
        let news = ([function, page], self.descriptors.len(), self.entries.len());
        self.news.push_back(news);
    }

    fn complete(&mut self, completion: &Value) {
        let get = |field| completion.get(field);
        let mut fault = get("fault") as u8;
        let (function, owner) = (
            get("owner.function"),
            (get("owner.cq") as u16, get("owner.page")),
        );
        let vi = (get("vi") as u16).wrapping_sub(first_vi(function));
        let buffer = get("buffer") as u16;
        if completion.is("pool_event", PoolEvent::Returned) {
            self.notify(function, owner, vi, kind::POOL_RETURN, buffer);
        } else if completion.is("pool_event", PoolEvent::Low) {
            let pool = (get("vi") as u16).wrapping_sub(first_pool(function));
            self.notify(function, AGENT, pool, kind::POOL_LOW, 0);
        } else if completion.flag("has_descriptor") {
            self.lookups.push_back(completion.clone());
            let address = get("descriptor.address");
            let aligned =
                |iova: &u64| (iova | address).is_multiple_of(descriptor::ALIGNMENT.into());
            if let Some(iova) = translate(get("descriptor.handle"), address).filter(aligned) {
                let (kind, offset, fields) = match completion.flag("receive") {
                    true => (kind::RECEIVE, descriptor::IMMEDIATE_DATA, 0..),
                    false => (kind::SEND, descriptor::STATUS, 2..),
                };
                let words = ["immediate", "length", "status"].map(|it| get(it) as u32);
                self.descriptors.push(Write {
                    function: get("owner.function"),
                    iova: iova + u64::from(offset),
                    bytes: words.map(u32::to_le_bytes)[fields].concat(),
                });
                match completion.is("pool_event", PoolEvent::Filled) {
                    true => self.notify(function, owner, vi, kind::POOL_RECEIVE, buffer),
                    false => self.notify(function, owner, vi, kind, 0),
                }
            } else if std::mem::replace(&mut self.complained[get("vi") as usize % VIS], true) {
                fault = fault::NONE;
            } else {
                fault = fault::COMPLETION_PROTECTION;
            }
        }
        if fault != fault::NONE {
            self.notify(function, AGENT, vi, kind::FAULT, fault.into());
        }
    }

    fn answer(&mut self, answer: &Value) {
        let (function, index) = (answer.get("function"), answer.get("index"));
        self.complained[answer.get("vi") as usize % VIS] = false;
        if answer.flag("farewell") {
            return;
        }
        if answer.flag("set_cq") {
            let queue = Queue {
                setup: CqSetup::split(&answer.bytes("setup")).unwrap().0,
                written: 0,
            };
            let queues = &mut self.queues[function as usize];
            match queues.get_mut(index as usize) {
                Some(old) => *old = queue,
                None => queues.push(queue),
            }
        }
        let kind = match answer.flag("refused") {
            true => kind::COMMAND_REFUSED,
            false => kind::COMMAND_DONE,
        };
        self.notify(function, AGENT, index as u16, kind, 0);
    }
}

/// The block, with a stand-in for the TPT and a scoreboard on every output.
struct Rig {
    bench: Bench,
    engines: [Driver; ENGINES],
    lookups: Monitor,
    translations: VecDeque<(u64, Option<u64>)>,
    writes: Monitor,
    expected: Expected,
    descriptors_written: usize,
    entries_written: usize,
    completed: usize,
}

impl Rig {
    fn new(pause: f64, tpt_stall: f64, write_stall: f64) -> Self {
        let mut bench = Bench::new(|| CompletionWriter::new(VIS, 4 * usize::from(CQS)));
        let mut rig = Self {
            engines: std::array::from_fn(|i| bench.driver(&format!("completions_{i}"), pause)),
            lookups: bench.monitor("tpt_lookup", tpt_stall).steady(),
            translations: VecDeque::new(),
            writes: bench.monitor("writes", write_stall).steady(),
            expected: Expected::default(),
            descriptors_written: 0,
            entries_written: 0,
            completed: 0,
            bench,
        };
        for function in 0..FUNCTIONS {
            rig.set_window(Topic::Vis, function, first_vi(function), 0);
            rig.set_window(Topic::Pools, function, first_pool(function), 0);
            rig.count_queues(function);
        }
        // No VI runs before a command has named it.
        for vi in 0..VIS as u16 {
            rig.answer(&rig.random_answer(&mut rng()).with("vi", vi));
        }
        rig
    }

    fn set_window(&mut self, topic: Topic, function: u64, first: u16, used: usize) {
        let setting = self.bench.value("setting").with("function", function);
        let setting = setting.with("value", (used as u64) << 32 | u64::from(first));
        self.bench.set("setting", setting.with("topic", topic));
        self.tick();
        self.bench.set("setting", 0);
    }

    fn count_queues(&mut self, function: u64) {
        let used = self.expected.queues[function as usize].len();
        self.set_window(Topic::Cqs, function, function as u16 * (CQS + 1), used);
    }

    fn tick(&mut self) {
        let cycle = self.bench.cycle();
        let due = self.translations.front().is_some_and(|it| it.0 == cycle);
        self.bench.set("tpt_answer_valid", due);
        if due {
            let (_, iova) = self.translations.pop_front().unwrap();
            self.bench.set("tpt_answer.granted", iova.is_some());
            self.bench.set("tpt_answer.iova", iova.unwrap_or(0));
        }
        for engine in 0..ENGINES {
            let port = |name| self.bench.value(&format!("completions_{engine}_{name}"));
            if port("valid").flag("") && port("ready").flag("") {
                self.expected.complete(&port("data"));
            }
        }
        if self.bench.flag("news.valid") {
            let (page, descriptors, entries) = self.expected.news.pop_front().unwrap();
            assert_eq!(
                ["news.function", "news.page"].map(|it| self.bench.get(it)),
                page
            );
            assert!(self.descriptors_written >= descriptors && self.entries_written >= entries);
        }
        if self.bench.flag("completed") {
            let function = self.expected.descriptors[self.completed].function;
            assert_eq!(self.bench.get("completer"), function);
            self.completed += 1;
        }

        self.bench.tick();
        if let Some(lookup) = self.lookups.pop() {
            self.check_lookup(&lookup);
            let iova = translate(lookup.get("handle"), lookup.get("address"));
            self.translations.push_back((cycle + TPT_LATENCY, iova));
        }
        if let Some(request) = self.writes.pop() {
            self.check_write(&request);
        }
    }

    fn check_lookup(&mut self, lookup: &Value) {
        let completion = self.expected.lookups.pop_front().unwrap();
        let expected = (lookup.clone())
            .with("function", completion.get("owner.function"))
            .with("tag", completion.get("owner.tag"))
            .with("access", Access::LocalWrite)
            .with("handle", completion.get("descriptor.handle"))
            .with("address", completion.get("descriptor.address"))
            .with("length", 32);
        assert_eq!(*lookup, expected);
    }

    fn check_write(&mut self, request: &Value) {
        assert!(request.flag("literal") && request.variant("release") == "Nothing");
        let write = Write {
            function: request.get("function"),
            iova: request.get("iova"),
            bytes: request.bytes("value")[..request.get("length") as usize].to_vec(),
        };
        if write.iova < RINGS {
            assert_eq!(write, self.expected.descriptors[self.descriptors_written]);
            self.descriptors_written += 1;
        } else {
            let (entry, descriptors) = &self.expected.entries[self.entries_written];
            assert_eq!(write, *entry);
            assert!(self.descriptors_written >= *descriptors);
            self.entries_written += 1;
        }
    }

    fn run_until(&mut self, done: impl Fn(&Self) -> bool) {
        let deadline = self.bench.cycle() + 50_000;
        while !done(self) {
            assert!(self.bench.cycle() < deadline, "the writer is stuck");
            self.tick();
        }
    }

    /// Runs until the block says that it is idle, by when all must have come out.
    fn drain(&mut self) {
        self.run_until(|rig| rig.engines.iter().all(Driver::is_empty) && rig.bench.flag("idle"));
        assert_eq!(self.descriptors_written, self.expected.descriptors.len());
        assert_eq!(self.completed, self.descriptors_written);
        assert_eq!(self.entries_written, self.expected.entries.len());
        assert!(self.expected.news.is_empty());
    }

    /// Posts an answer behind all that the engines offer, while that may still be in the block.
    fn answer(&mut self, answer: &Value) {
        self.run_until(|rig| rig.engines.iter().all(Driver::is_empty));
        self.expected.answer(answer);
        self.bench.set("answers_answer", answer);
        self.bench.set("answers_answer_valid", true);
        self.run_until(|rig| rig.bench.flag("answers_answered"));
        if answer.flag("farewell") {
            assert_eq!(self.descriptors_written, self.expected.descriptors.len());
            assert!(self.expected.news.is_empty());
        }
        self.tick();
        self.bench.set("answers_answer_valid", false);
        self.bench.set("answers_answer", 0);
        self.count_queues(answer.get("function"));
    }

    fn random_answer(&self, rng: &mut Rng) -> Value {
        let answer = self.bench.value("answers_answer").randomized(rng);
        (answer.with("set_cq", false)).with("function", rng.u64(..FUNCTIONS))
    }

    fn set_cq(&mut self, rng: &mut Rng, function: u64, index: u16, log_depth: u8) {
        // Every ring starts just below a multiple of 4 GiB, so that its slots' addresses carry.
        let setup = CqSetup {
            ring: RINGS + (rng.u64(1..1 << 30) << 32) - 64,
            log_depth,
            reserved: 0,
        };
        let answer = (self.random_answer(rng).with("index", index))
            .with("function", function)
            .with("farewell", false)
            .with("refused", false)
            .with("set_cq", true)
            .with("setup", setup.to_bytes());
        self.answer(&answer);
    }

    /// A completion of a descriptor that can be written, with no fault.
    fn good(&self, rng: &mut Rng, cq: u16) -> Value {
        (self.engines[0].item().randomized(rng))
            .with("has_descriptor", true)
            .with("descriptor.address", rng.u64(..) & !63)
            .with("descriptor.handle", rng.u32(0x1000..))
            .with("owner.function", 0)
            .with("owner.cq", cq)
            .with("fault", fault::NONE)
            .with("pool_event", PoolEvent::Nothing)
    }

    fn any(&self, rng: &mut Rng) -> Value {
        let cq = [NO_CQ, rng.u16(..CQS), rng.u16(..2), CQS + rng.u16(..CQS)][rng.usize(..4)];
        let fault = if rng.u8(..5) == 0 { rng.u8(1..8) } else { 0 };
        let mut completion = self
            .good(rng, cq)
            .with("fault", fault)
            .with("owner.function", rng.u64(..FUNCTIONS));
        let bare = completion.clone().with("has_descriptor", false);
        if completion.flag("receive") && rng.bool() {
            completion = completion.with("pool_event", PoolEvent::Filled);
        }
        let misaligned = completion.get("descriptor.address") | 1 << rng.u32(..6);
        match rng.u8(..16) {
            0 | 1 => bare,
            2 => completion.with("descriptor.handle", REFUSED),
            3 => completion.with("descriptor.handle", SKEWED),
            4 => completion.with("descriptor.address", misaligned),
            5 => bare.with("pool_event", PoolEvent::Returned),
            6 => bare.with("pool_event", PoolEvent::Low).with("fault", 0),
            _ => completion,
        }
    }
}

#[test]
fn completion_writes_descriptor_then_entry_then_news_amid_commands_and_stalls() {
    let stalls = [
        (0.0, 0.0, 0.0),
        (0.0, 0.0, 0.9),
        (0.0, 0.8, 0.0),
        (0.9, 0.4, 0.4),
    ];
    for (pause, tpt_stall, write_stall) in stalls {
        let (mut rig, mut rng) = (Rig::new(pause, tpt_stall, write_stall), rng());
        // The first rounds come before the agent has a queue.
        for round in 0..120 {
            for _ in 0..rng.usize(..80) {
                rig.engines[rng.usize(..ENGINES)].push(rig.any(&mut rng));
            }
            if round < 2 || rng.bool() {
                rig.answer(&rig.random_answer(&mut rng));
            } else {
                let function = rng.u64(..FUNCTIONS);
                let unused = (rig.expected.queues[function as usize].len() as u16).min(CQS - 1);
                let (index, log_depth) = (rng.u16(..=unused * 2).min(unused), rng.u8(..6));
                rig.set_cq(&mut rng, function, index, log_depth);
            }
        }
        rig.drain();
        assert!(rig.descriptors_written > 500 && rig.entries_written > 500);
    }
}

#[test]
fn completion_faults_of_one_vi_cannot_flood_the_agent_or_hide_those_of_another() {
    let (mut rig, mut rng) = (Rig::new(0.0, 0.0, 0.0), rng());
    rig.set_cq(&mut rng, 0, AGENT_CQ, 4);
    for _ in 0..2 {
        rig.drain();
        let before = rig.entries_written;
        for vi in [[2_u16; 100], [3; 100], [2; 100]].concat() {
            let refused = rig.good(&mut rng, NO_CQ).with("descriptor.handle", REFUSED);
            rig.engines[rng.usize(..ENGINES)].push(refused.with("vi", vi));
        }
        rig.drain();
        assert_eq!(rig.entries_written, before + 2);
        for vi in [2_u16, 3] {
            rig.answer(&rig.random_answer(&mut rng).with("vi", vi));
        }
    }
}

#[test]
fn completion_queues_wrap_at_their_depth() {
    let (mut rig, mut rng) = (Rig::new(0.0, 0.0, 0.0), rng());
    rig.set_cq(&mut rng, 0, AGENT_CQ, 0);
    for log_depth in (0..=8).chain([20]) {
        rig.set_cq(&mut rng, 0, 1, log_depth);
        (0..300).for_each(|_| rig.engines[0].push(rig.good(&mut rng, 1)));
        rig.drain();
        assert_eq!(rig.expected.queues[0][1].written, 300);
    }
}

#[test]
fn completion_has_its_stated_latency_and_rate() {
    let (mut rig, mut rng) = (Rig::new(0.0, 0.0, 0.0), rng());
    rig.set_cq(&mut rng, 0, AGENT_CQ, 4);
    rig.engines[0].push(rig.good(&mut rng, AGENT_CQ));
    rig.drain();
    let taken = rig.engines[0].cycles()[0];
    assert_eq!(rig.writes.cycles()[1..], [taken + 6, taken + 9]);

    (0..200).for_each(|_| rig.engines[0].push(rig.good(&mut rng, AGENT_CQ)));
    let start = rig.bench.cycle();
    rig.drain();
    let cycles = rig.bench.cycle() - start;
    assert!(cycles <= 2 * 200 + 16, "{cycles}");
}

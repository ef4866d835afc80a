//! What the library asks of its runtime, and what it makes of a refusal.

use std::io;

use viaduct_abi::doorbells::doorbell;
use viaduct_driver::protocol::{Answer, Call, Message, Request, RequestId, Usage};
use viaduct_driver::runtime::{self, Gone, Join};
use viaduct_driver::{Mapping, Runtime};

use super::*;

/// Speaks to the agent as the library does, but can vanish without a word.
pub fn ask(client: &dyn Runtime, call: Call) -> Answer {
    let id = RequestId(0);
    client.send(Request { id, call }).unwrap();
    loop {
        let seen = client.events();
        match client.receive().unwrap() {
            Some(Message::Reply(_, answer)) => return answer.unwrap(),
            _ => client.wait(seen, None),
        }
    }
}

/// What the clients of this node's agent hold.
pub fn usage() -> Usage {
    match ask(&*runtime::open().unwrap(), Call::Usage) {
        Answer::Usage(usage) => usage,
        other => panic!("{other:?}"),
    }
}

#[derive(Default)]
pub struct Record {
    pub mappings: Vec<Mapping>,
    /// The calls that on a real card are system calls.
    pub calls: Vec<&'static str>,
    /// Makes `map` fail as it does at the locked-memory limit.
    pub cannot_pin: bool,
    /// A thread that arms its interrupt loses the processor until there has been an event.
    pub stalls_after_arming: bool,
    pub agent_gone: bool,
}

struct Spy(Box<dyn Runtime>, Arc<Mutex<Record>>);

/// Opens a NIC handle whose runtime is watched. The task can open no other afterwards.
pub fn open_watched() -> (Nic, Arc<Mutex<Record>>) {
    let record = Arc::<Mutex<Record>>::default();
    let spy: Box<dyn Runtime> = Box::new(Spy(runtime::open().unwrap(), record.clone()));
    let spy = Cell::new(Some(spy));
    runtime::bind_thread(move || Ok(spy.take().unwrap()));
    (open(), record)
}

impl Spy {
    fn note(&self, call: &'static str) -> Result<&dyn Runtime, Gone> {
        let mut record = self.1.lock().unwrap();
        record.calls.push(call);
        (!record.agent_gone).then_some(&*self.0).ok_or(Gone)
    }
}

impl Runtime for Spy {
    fn now(&self) -> Duration {
        self.0.now()
    }

    fn events(&self) -> u64 {
        self.0.events() + u64::from(self.1.lock().unwrap().agent_gone)
    }

    fn wake(&self) {
        let _ = self.note("wake");
        self.0.wake();
    }

    fn wait(&self, seen: u64, deadline: Option<Duration>) {
        let _ = self.note("wait").map(|inner| inner.wait(seen, deadline));
    }

    fn doze(&self, seen: u64, deadline: Option<Duration>) {
        let _ = self.note("doze").map(|inner| inner.doze(seen, deadline));
    }

    fn spawn(&self, body: Box<dyn Fn() + Send>) -> io::Result<Join> {
        self.note("spawn").map_err(io::Error::other)?.spawn(body)
    }

    fn pause(&self) {
        self.0.pause();
    }

    fn write_doorbell(&self, offset: u32, words: &[u64]) {
        self.0.write_doorbell(offset, words);
        if offset == doorbell::ARM && self.1.lock().unwrap().stalls_after_arming {
            self.0.wait(self.0.events(), None);
        }
    }

    unsafe fn map(&self, mapping: Mapping) -> io::Result<()> {
        if self.1.lock().unwrap().cannot_pin {
            return Err(io::ErrorKind::OutOfMemory.into());
        }
        self.1.lock().unwrap().mappings.push(mapping);
        // SAFETY: the caller promises the same.
        unsafe { self.0.map(mapping) }
    }

    fn send(&self, request: Request) -> Result<(), Gone> {
        self.note("send")?.send(request)
    }

    fn receive(&self) -> Result<Option<Message>, Gone> {
        self.note("receive")?.receive()
    }
}

#[test]
fn the_thread_starts_with_the_first_connection_and_traffic_makes_no_system_call() {
    on_two_nodes(|context| {
        let (nic, record) = open_watched();
        let calls = || std::mem::take(&mut record.lock().unwrap().calls);
        let end = End::on(nic, None);
        (0..21).for_each(|_| _ = end.receive(1));
        assert!(!calls().contains(&"spawn"));
        end.connect(context);
        context.sleep_ns(SETTLE_NS);
        assert_eq!(calls().iter().filter(|call| **call == "spawn").count(), 1);
        context.barrier();
        for _ in 0..20 {
            end.send(b"x");
            while end.vi.send_done().unwrap().is_none() {}
            while end.vi.receive_done().unwrap().is_none() {}
        }
        assert_eq!(calls(), [""; 0]);

        context.barrier();
        if context.node() == 0 {
            context.sleep_ns(SETTLE_NS);
            end.send(b"x");
        } else {
            end.vi.receive_wait(None).unwrap();
            let calls = calls();
            assert!(
                calls.contains(&"wait") && !calls.contains(&"doze"),
                "only the caller wakes: {calls:?}"
            );
        }
        context.barrier();
    });
}

#[test]
fn memory_that_cannot_be_pinned_names_the_limit_and_leaks_nothing() {
    on_one_node(|_| {
        let observer = runtime::open().unwrap();
        let ((nic, record), arena) = (open_watched(), Arena::new());
        let cq = nic.create_cq(1).unwrap();
        let before = ask(&*observer, Call::Usage);
        record.lock().unwrap().cannot_pin = true;
        let errors = [
            // SAFETY: arenas are never freed.
            unsafe { nic.register(arena.pointer(), 1, &MemoryAttributes::default()) }.err(),
            nic.create_vi(&ViAttributes::default(), None, None).err(),
            nic.create_cq(1).err(),
            cq.resize(5000).err(),
        ];
        for text in errors.map(|error| error.unwrap().to_string()) {
            assert!(
                text.contains("locked-memory limit") && text.contains("ulimit -l"),
                "{text}"
            );
        }
        assert_eq!(ask(&*observer, Call::Usage), before);
    });
}

#[test]
fn the_loss_of_the_agent_is_reported_once() {
    on_one_node(|context| {
        let (nic, record) = open_watched();
        let errors = errors_of(&nic);
        context.sleep_ns(SETTLE_NS);
        record.lock().unwrap().agent_gone = true;
        (0..2).for_each(|_| assert_eq!(nic.create_cq(1).err(), Some(Error::AgentGone)));
        let [report] = errors.take(context)[..] else {
            panic!("one report is due")
        };
        assert_eq!(
            (report.code, report.vi, report.cq),
            (ErrorCode::Catastrophic, None, None)
        );
    });
}

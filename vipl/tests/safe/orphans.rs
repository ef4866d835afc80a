//! An agent that dies while its card goes on, as a real card would.

use std::cell::Cell;
use std::fs::File;
use std::io;
use std::mem::ManuallyDrop;
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use std::time::Duration;

use viaduct_driver::protocol::{Call, Message, Request};
use viaduct_driver::runtime::{self, Gone, Join};
use viaduct_driver::{Mapping, Runtime};
use vipl::{Access, Error, Nic, Vi, Window, Work};

use crate::drops::{VI, WINDOW, get_busy};
use crate::quarantine::{is_freed, is_untouched};
use crate::{Directory, PATIENCE, connect, on_one_node, on_two_nodes, open_quietly};

/// The channel between a NIC handle and its agent.
#[derive(Default)]
struct Line {
    cut: AtomicBool,
    /// It is to be cut once a completion queue's move has been asked for.
    frail: AtomicBool,
    requests: AtomicUsize,
    /// The address of what was last mapped for the card.
    mapped: AtomicU64,
}

impl Line {
    /// Takes hold of that of the next NIC handle that this thread opens.
    fn tap() -> Arc<Self> {
        let line = Arc::new(Self::default());
        let card = ManuallyDrop::new(runtime::open().unwrap());
        let tapped = Cell::new(Some(Tapped(card, line.clone())));
        runtime::bind_thread(move || Ok(Box::new(tapped.take().unwrap())));
        line
    }

    fn check(&self) -> Result<(), Gone> {
        (!self.cut.load(Ordering::Relaxed))
            .then_some(())
            .ok_or(Gone)
    }
}

/// It never closes the channel, so the agent never stops the card.
struct Tapped(ManuallyDrop<Box<dyn Runtime>>, Arc<Line>);

impl Runtime for Tapped {
    fn now(&self) -> Duration {
        self.0.now()
    }

    fn events(&self) -> u64 {
        self.0.events() + u64::from(self.1.check().is_err())
    }

    fn wake(&self) {
        self.0.wake();
    }

    fn wait(&self, seen: u64, deadline: Option<Duration>) {
        self.0.wait(seen, deadline);
    }

    fn doze(&self, seen: u64, deadline: Option<Duration>) {
        self.0.doze(seen, deadline);
    }

    fn spawn(&self, body: Box<dyn Fn() + Send>) -> io::Result<Join> {
        self.0.spawn(body)
    }

    fn pause(&self) {
        self.0.pause();
    }

    fn write_doorbell(&self, offset: u32, words: &[u64]) {
        self.0.write_doorbell(offset, words);
    }

    unsafe fn map(&self, mapping: Mapping) -> io::Result<()> {
        self.1.mapped.store(mapping.address, Ordering::Relaxed);
        // SAFETY: the caller's promise is the same.
        unsafe { self.0.map(mapping) }
    }

    fn send(&self, request: Request) -> Result<(), Gone> {
        self.1.requests.fetch_add(1, Ordering::Relaxed);
        self.1.check()?;
        if matches!(request.call, Call::MoveCq(..)) && self.1.frail.load(Ordering::Relaxed) {
            self.1.cut.store(true, Ordering::Relaxed);
        }
        self.0.send(request)
    }

    fn receive(&self) -> Result<Option<Message>, Gone> {
        self.1.check().and_then(|()| self.0.receive())
    }
}

/// If the rings were unmapped, the card's next completion would crash this test.
#[test]
fn without_its_agent_a_busy_card_keeps_all_its_memory() {
    for first in 0..3 {
        let directory = Directory::default();
        on_two_nodes(|context| {
            let line = Line::tap();
            let Some(mut busy) = get_busy(context, &directory, first)? else {
                return Ok(());
            };
            line.cut.store(true, Ordering::Relaxed);

            let vi = busy.handles[VI].take().unwrap().downcast::<Vi>().unwrap();
            assert_eq!(vi.disconnect(), Err(Error::AgentGone));
            for failed in [vi.send_done().unwrap_err(), vi.receive_done().unwrap_err()] {
                assert_eq!((failed.error, failed.buffers.len()), (Error::AgentGone, 0));
            }
            let window = busy.handles[WINDOW].take().unwrap().downcast::<Window>();
            assert_eq!(window.unwrap().close().unwrap_err(), Error::AgentGone);
            drop((vi, busy.handles));

            context.sleep_ns(60_000);
            assert!(is_untouched());
            assert!(!is_freed(busy.exposed) && !busy.posted.into_iter().any(is_freed));
            Ok(())
        });
    }
}

#[test]
fn a_completion_queue_keeps_both_rings_if_the_agent_dies_while_it_grows() {
    on_two_nodes(|context| {
        let line = Line::tap();
        let nic = open_quietly()?;
        let cq = nic.cq(1)?;
        let vi = nic.vi().receive_cq(&cq).create()?;
        vi.post_receive([])?;
        connect(context, &vi)?;
        if context.node() == 0 {
            line.frail.store(true, Ordering::Relaxed);
            let memory = File::open("/proc/self/mem").unwrap();
            assert_eq!(cq.resize(1 << 16), Err(Error::AgentGone));
            let ring = line.mapped.load(Ordering::Relaxed);
            memory.read_exact_at(&mut [0], ring).unwrap();
            drop((nic, cq, vi));
            context.barrier();
        } else {
            context.barrier();
            context.sleep_ns(20_000);
            vi.post_send(Work::send([]))?;
            vi.send_wait(PATIENCE)?;
        }
        context.sleep_ns(40_000);
        Ok(())
    });
}

#[test]
fn a_raw_handle_that_is_closed_without_its_agent_keeps_its_rings() {
    on_one_node(|_| {
        let (line, memory) = (Line::tap(), File::open("/proc/self/mem").unwrap());
        let nic = vipl::raw::Nic::open("/dev/via_eth0")?;
        nic.create_vi(&Default::default(), None, None)?;
        line.cut.store(true, Ordering::Relaxed);
        drop(nic);
        let rings = line.mapped.load(Ordering::Relaxed);
        memory.read_exact_at(&mut [0], rings).unwrap();
        Ok(())
    });
}

#[test]
fn a_buffer_that_may_have_been_exposed_does_not_come_back() {
    on_one_node(|_| {
        let line = Line::tap();
        let buffer = Nic::open()?.buffer(8)?;
        let address = buffer.as_ptr() as usize;
        line.cut.store(true, Ordering::Relaxed);
        let failed = buffer.expose(Access::Write).unwrap_err();
        assert_eq!((failed.error, failed.buffers.len()), (Error::AgentGone, 0));
        assert!(!is_freed(address));
        Ok(())
    });
}

#[test]
fn the_data_path_needs_no_agent_and_gives_back_the_very_same_memory() {
    on_two_nodes(|context| {
        let line = Line::tap();
        let nic = Nic::open()?;
        let vi = nic.vi().create()?;
        let [message, room] = [nic.buffer(100)?, nic.buffer(100)?];
        let addresses = [message.as_ptr(), room.as_ptr()];
        let before_connecting = line.requests.load(Ordering::Relaxed);
        connect(context, &vi)?;
        let before = line.requests.load(Ordering::Relaxed);
        assert!(before > before_connecting);

        vi.post_receive(room)?;
        context.barrier();
        vi.post_send(Work::send(message))?;
        let back = [vi.send_wait(PATIENCE)?, vi.receive_wait(PATIENCE)?];
        assert_eq!(line.requests.load(Ordering::Relaxed), before);
        assert_eq!(back.map(|done| done.buffers[0].as_ptr()), addresses);
        Ok(())
    });
}

//! Dropping and forgetting everything, while the card moves data in both directions.

use std::any::Any;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, Ordering};

use viaduct_sim::{Config, Context, Stepped};
use vipl::{Access, Error, Nic, Work};

use crate::quarantine::{POISON, is_freed, is_untouched};
use crate::{
    Directory, PATIENCE, connect, contents, holding, on_one_node, on_two_nodes, open_quietly,
    pattern,
};

/// It takes about 8 µs to cross the link.
const BYTES: usize = 96 << 10;
/// By then the first message of each side is partly in the other's memory.
const MIDWAY_NS: u64 = 4000;
/// By then all that was posted would have finished.
const AFTERMATH_NS: u64 = 60_000;

pub const VI: usize = 2;
pub const WINDOW: usize = 3;

/// What node 0 has while its card is busy.
pub struct Busy {
    /// The NIC handle, the completion queue, the VI and the window.
    pub handles: [Option<Box<dyn Any>>; 4],
    /// The address of each buffer that is posted.
    pub posted: Vec<usize>,
    pub exposed: usize,
}

/// Posts every kind of work, with the kind `first` ahead of the others, and lets it get under way.
/// Node 1 does the same, and then checks all that it has been sent.
pub fn get_busy(context: &Context, all: &Directory, first: usize) -> Result<Option<Busy>, Error> {
    let nic = open_quietly()?;
    let cq = nic.cq(8)?;
    let vi = nic.vi().access(Access::ReadWrite).send_cq(&cq).create()?;
    let (window, theirs) = all.swap(context, holding(&nic, &pattern(2 * BYTES))?)?;
    let [room, copy] = [nic.buffer(BYTES)?, nic.buffer(BYTES)?];
    let [sent, written] = [(); 2].map(|()| holding(&nic, &[0x80; BYTES]).unwrap());
    let posted = [&room, &copy, &sent, &written].map(|buffer| buffer.as_ptr() as usize);
    vi.post_receive(room)?;
    connect(context, &vi)?;
    context.barrier();

    let mut all_work = [
        Work::send(sent),
        Work::rdma_write(written, theirs),
        Work::rdma_read(copy, theirs.skip(BYTES as u64)),
    ];
    all_work.rotate_left(first % 3);
    for work in all_work {
        vi.post_send(work)?;
    }
    context.sleep_ns(MIDWAY_NS);
    assert!(vi.send_done()?.is_none() && vi.receive_done()?.is_none());
    if first % 3 == 1 {
        let arrived = contents(&window);
        assert!(arrived[0] == 0x80 && arrived[BYTES - 1] != 0x80);
    }
    if context.node() == 0 {
        let exposed = window.remote().address as usize;
        let handles: [Box<dyn Any>; 4] =
            [Box::new(nic), Box::new(cq), Box::new(vi), Box::new(window)];
        return Ok(Some(Busy {
            handles: handles.map(Some),
            posted: posted.into(),
            exposed,
        }));
    }

    context.sleep_ns(AFTERMATH_NS);
    vi.disconnect()?;
    let sends = (0..3).map(|_| vi.send_done().transpose().unwrap());
    for outcome in sends.chain([vi.receive_wait(PATIENCE)]) {
        let mut buffers = outcome.map_or_else(|failed| failed.buffers, |done| done.buffers);
        buffers[0].set_len(BYTES);
        assert!(!buffers[0].contains(&POISON), "freed memory was sent");
    }
    assert!(!window.close()?.contains(&POISON), "freed memory was sent");
    Ok(None)
}

/// Lets go of node 0's handles in this order, forgetting those whose bits are set.
fn let_go(order: [usize; 4], forgotten: usize, first: usize) {
    let directory = Directory::default();
    let is_dropped = |handle: usize| forgotten >> handle & 1 == 0;
    on_two_nodes(|context| {
        let Some(mut busy) = get_busy(context, &directory, first)? else {
            return Ok(());
        };
        for handle in order {
            match is_dropped(handle) {
                true => drop(busy.handles[handle].take()),
                false => std::mem::forget(busy.handles[handle].take()),
            }
        }
        context.sleep_ns(AFTERMATH_NS);
        let case = format!("order {order:?}, forgotten {forgotten:04b}");
        assert!(is_untouched(), "{case}");
        assert_eq!(is_freed(busy.exposed), is_dropped(WINDOW), "{case}");
        for buffer in busy.posted {
            assert_eq!(is_freed(buffer), is_dropped(VI), "{case}");
        }
        Ok(())
    });
}

#[test]
fn dropping_in_any_order_frees_everything_and_the_card_touches_none_of_it() {
    let orders = (0..256).map(|number| [0, 2, 4, 6].map(|shift| number >> shift & 3));
    let orders = orders.filter(|order| (0..4).all(|handle| order.contains(&handle)));
    for (turn, order) in orders.enumerate() {
        let_go(order, 0, turn);
    }
}

#[test]
fn forgetting_any_handles_leaks_just_what_the_card_may_still_touch() {
    for forgotten in 1..16 {
        let_go([0, 1, 2, 3], forgotten, forgotten);
    }
}

/// A stepped run stops its cards at a panic, so the agent confirms nothing during the unwinding.
#[test]
fn a_panic_frees_nothing_that_the_card_has_not_let_go_of() {
    let (directory, leaked) = (Directory::default(), AtomicBool::new(false));
    let run = Stepped::run_on_each(Config::default(), |context| {
        let Some(busy) = get_busy(context, &directory, 0).unwrap() else {
            return;
        };
        let unwound = panic::catch_unwind(AssertUnwindSafe(|| {
            let _handles = busy.handles;
            panic::resume_unwind(Box::new("on purpose"));
        }));
        let mut all = busy.posted.into_iter().chain([busy.exposed]);
        leaked.store(!all.any(is_freed), Ordering::Relaxed);
        panic::resume_unwind(unwound.unwrap_err());
    });
    assert!(run.unwrap_err().to_string().contains("on purpose"));
    assert!(leaked.into_inner());
}

#[test]
fn buffers_of_one_region_keep_it_until_the_last_is_dropped() {
    on_one_node(|_| {
        let nic = Nic::open()?;
        let vi = nic.vi().create()?;
        let mut buffers = nic.buffers(3, 100)?;
        let address = buffers[0].as_ptr() as usize;
        vi.post_receive(buffers.remove(1))?;
        drop((nic, buffers));
        assert!(!is_freed(address));
        drop(vi);
        assert!(is_freed(address));
        Ok(())
    });
}

/// A card has 63 doorbell pages, so this fails if a handle stays open.
#[test]
fn the_last_drop_closes_the_card() {
    on_one_node(|_| {
        for _ in 0..70 {
            let nic = Nic::open()?;
            let cq = nic.cq(1)?;
            let vi = nic.vi().receive_cq(&cq).create()?;
            vi.post_receive(nic.buffer(1)?)?;
            let window = nic.buffer(1)?.expose(Access::Write)?;
            drop((nic, cq, vi, window));
        }
        Ok(())
    });
}

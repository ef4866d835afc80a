//! The library's own threads. Each is a task, but the run does not wait for it.

use super::scheduler::{Scheduler, Wait};
use super::{Context, STACK_BYTES, lock};
use crate::world::NEVER_NS;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use viaduct_driver::runtime::{Gone, Join};

/// See [`Runtime::spawn`](viaduct_driver::Runtime::spawn).
pub(super) fn spawn(
    scheduler: &Arc<Scheduler>,
    node: usize,
    body: Box<dyn Fn() + Send>,
) -> io::Result<Join> {
    let task = scheduler.state().add_background_task(node);
    let task = task.ok_or_else(|| io::Error::other(Gone))?;
    let ended = Arc::new(AtomicBool::new(false));
    let (context, share, flag) = (
        Context::new(scheduler.clone(), node),
        scheduler.clone(),
        ended.clone(),
    );
    let body = move |_: &Context| {
        body();
        flag.store(true, Ordering::Relaxed);
        share.state().signals += 1;
    };
    let thread = std::thread::Builder::new()
        .name(format!("provider on node{node}"))
        .stack_size(STACK_BYTES)
        .spawn(move || context.run(task, Box::new(body)))
        .inspect_err(|error| {
            scheduler.fail_task(task, format!("its thread could not start: {error}"));
        })?;
    let mut threads = lock(&scheduler.background);
    threads.retain(|thread| !thread.is_finished());
    threads.push(thread);

    let scheduler = scheduler.clone();
    Ok(Box::new(move || {
        let mut state = scheduler.state();
        while !ended.load(Ordering::Relaxed) && !state.has_ended() {
            let wait = Wait::Signal(state.signals, "waits for a handler to return");
            scheduler.block(state, wait, NEVER_NS);
            state = scheduler.state();
        }
    }))
}

/// Waits for those that the end of the run has unwound.
pub(super) fn join_all(scheduler: &Scheduler) {
    let threads = std::mem::take(&mut *lock(&scheduler.background));
    threads.into_iter().for_each(|thread| drop(thread.join()));
}

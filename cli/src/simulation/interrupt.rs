//! Ends a stepped run in good order on Ctrl-C, so that its capture, log and waves are complete.

use std::sync::atomic::{AtomicBool, AtomicI32, Ordering};

use anyhow::Result;
use libc::c_int;
use viaduct_sim::Stepped;

use crate::report::Exit;
use crate::signals::{STOP_REQUESTS, Signal, is_ignored};

static CAUGHT: AtomicI32 = AtomicI32::new(0);
static WATCHED: AtomicBool = AtomicBool::new(false);

/// While one exists, a signal is only noted, and its owner must look for it and stop.
pub struct Watch(());

impl Watch {
    pub fn start() -> Self {
        WATCHED.store(true, Ordering::SeqCst);
        Self(())
    }

    /// Fails as an interrupted run does, once a signal has come.
    pub fn check() -> Result<(), viaduct_sim::Error> {
        match CAUGHT.load(Ordering::SeqCst) {
            0 => Ok(()),
            _ => Err(viaduct_sim::Error::Interrupted),
        }
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        WATCHED.store(false, Ordering::SeqCst);
    }
}

/// Runs a command that may start stepped runs. Outside those and a [`Watch`], signals have their
/// usual effect.
pub fn interruptible(command: impl FnOnce() -> Result<()>) -> Result<()> {
    for signal in STOP_REQUESTS.into_iter().filter(|it| !is_ignored(*it)) {
        let handler: extern "C" fn(c_int) = catch;
        // SAFETY: the handler uses only atomics and calls that are safe in one.
        unsafe { libc::signal(signal, handler as libc::sighandler_t) };
    }
    let outcome = command();
    match CAUGHT.load(Ordering::SeqCst) {
        0 => outcome,
        number => {
            let signal = Signal(number);
            Err(Exit::new(signal.exit_code(), format!("stopped by {signal}")).into())
        }
    }
}

extern "C" fn catch(signal: c_int) {
    CAUGHT.store(signal, Ordering::SeqCst);
    if !Stepped::interrupt() && !WATCHED.load(Ordering::SeqCst) {
        // SAFETY: both calls are safe in a handler.
        unsafe {
            libc::signal(signal, libc::SIG_DFL);
            libc::raise(signal);
        }
    }
}

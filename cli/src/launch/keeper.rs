//! A second process that starts the programs and cleans up after them.
//!
//! It outlives the simulator, so that even a crash or a SIGKILL of that leaves nothing behind.
//! The two share a socket. A byte from the simulator starts the programs, and the end of the stream,
//! however it comes about, stops them. The keeper answers with an exit code and a message.

use std::fs;
use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::path::Path;

use anyhow::{Context, Result, bail};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::retry_on_intr;
use rustix::process::{self, Pid, WaitOptions};

use super::ranks::{Program, Running};
use super::tree;
use crate::report::Exit;
use crate::signals::{Mask, STOP_REQUESTS, Signals};

/// The simulator's handle on the keeper. It is readable once the programs have all gone.
pub struct Keeper {
    socket: UnixStream,
    process: Pid,
}

impl Keeper {
    /// Makes a keeper that will run `programs`, if there are any, and in the end remove `directory`.
    /// The caller must have started no thread.
    pub fn fork(programs: Vec<Program>, directory: &Path) -> Result<Self> {
        let (socket, keepers_end) = UnixStream::pair().context("cannot make a socket")?;
        // The keeper takes its orders from the simulator alone.
        let usual = Mask::of(&STOP_REQUESTS).block();
        // SAFETY: there is one thread, so the child finds no lock held.
        let forked = unsafe { libc::fork() };
        if forked == 0 {
            drop(socket);
            let outcome = keep(&keepers_end, programs, usual);
            tree::stop_descendants();
            // The simulator does so too, if it is still there; and if not, it reads no answer.
            let _ = fs::remove_dir_all(directory);
            let _ = answer(&keepers_end, outcome);
            std::process::exit(0);
        }
        usual.restore();
        let process = Pid::from_raw(forked.max(0)).ok_or_else(io::Error::last_os_error);
        let process = process.context("cannot start a process; raise `ulimit -u`")?;
        Ok(Self { socket, process })
    }

    /// Says that the cards are ready.
    pub fn start(&mut self) -> Result<()> {
        let sent = self.socket.write_all(&[0]);
        sent.context("the process viaduct-keeper has gone; run the command again")
    }

    /// Has the programs stopped, unless they have ended already.
    pub fn stop(&self) {
        // This fails only if the keeper has gone, which `outcome` reports.
        let _ = self.socket.shutdown(Shutdown::Write);
    }

    /// Waits until the programs have gone, and says whether one of them failed of its own accord.
    pub fn outcome(mut self) -> Result<()> {
        let mut answer = Vec::new();
        let read = self.socket.read_to_end(&mut answer);
        match (read, answer.split_first()) {
            (_, Some((0, _))) => Ok(()),
            (_, Some((&code, text))) => Err(Exit::new(code, String::from_utf8_lossy(text)).into()),
            _ => bail!("the process viaduct-keeper was killed, and the programs with it"),
        }
    }
}

impl AsFd for Keeper {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        self.stop();
        // With SIGCHLD ignored this fails, but only once the keeper has ended.
        let _ = retry_on_intr(|| process::waitpid(Some(self.process), WaitOptions::empty()));
    }
}

/// The keeper's work, until the programs are to be stopped.
fn keep(mut socket: &UnixStream, programs: Vec<Program>, usual: Mask) -> Result<()> {
    rustix::thread::set_name(c"viaduct-keeper")?;
    // Orphans of the programs become children of the keeper, and so stay its descendants.
    process::set_child_subreaper(Some(process::getpid()))?;
    let ended = Signals::children()?;
    if socket.read_exact(&mut [0]).is_err() {
        return Ok(());
    }
    let is_idle = programs.is_empty();
    let mut running = Running::start(programs, usual)?;
    // The programs stay in the user's job, so they can use the terminal. The keeper leaves it, so it
    // survives a signal that kills the whole job.
    process::setpgid(None, None)?;

    while is_idle || !running.have_succeeded()? {
        let mut awaited =
            [socket.as_fd(), ended.as_fd()].map(|one| PollFd::from_borrowed_fd(one, PollFlags::IN));
        retry_on_intr(|| poll(&mut awaited, None))?;
        if !awaited[0].revents().is_empty() {
            break;
        }
        ended.take();
    }
    Ok(())
}

fn answer(mut socket: &UnixStream, outcome: Result<()>) -> io::Result<()> {
    let (code, message) = match outcome {
        Ok(()) => (0, String::new()),
        Err(error) => (Exit::code_of(&error), format!("{error:#}")),
    };
    socket.write_all(&[&[code], message.as_bytes()].concat())
}

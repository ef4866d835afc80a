//! Bringing a function of a shared card back into service.
//!
//! Such a function can be reset, cut off or deleted from another host, and its cable can be pulled.
//! None of that needs mending here, so its agent waits for it.

use std::os::fd::BorrowedFd;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;

use super::{Function, Problem, Server};
use crate::protocol::Links;
use crate::tap::TapError;

/// The pause before each attempt. Programs let go of the function meanwhile.
const PAUSE: Timespec = Timespec {
    tv_sec: 1,
    tv_nsec: 0,
};

/// What [`keep_serving`] has to tell.
#[derive(Debug)]
pub enum News {
    /// The state of the links at each start, and whenever that changes.
    Links(Links),
    /// The agent has ended, and its programs have been failed.
    Lost(Problem),
    /// Why no new agent can start yet. A reason is not repeated.
    Waiting(String),
    /// The card is served without its TAP interface from now on.
    Untapped(TapError),
}

/// Runs a server until `stop` can be read. If its function is lost and the card is shared, it calls
/// `restart` until that gives another. The loss of an unshared card is an error.
pub fn keep_serving<F: Function>(
    mut server: Server<F>,
    stop: BorrowedFd,
    mut restart: impl FnMut() -> Result<Server<F>, String>,
    mut report: impl FnMut(News),
) -> Result<(), Problem> {
    loop {
        let problem = match server.serve(stop, &mut report) {
            Err(problem) if problem.is_loss() && server.is_shared() => problem,
            outcome => return outcome,
        };
        drop(server);
        report(News::Lost(problem));
        let mut told = String::new();
        server = loop {
            let mut watched = [PollFd::from_borrowed_fd(stop, PollFlags::IN)];
            let stops = retry_on_intr(|| poll(&mut watched, Some(&PAUSE)));
            if stops.map_err(Problem::system("wait"))? > 0 {
                return Ok(());
            }
            match restart() {
                Ok(server) => break server,
                Err(reason) if reason == told => {}
                Err(reason) => {
                    told.clone_from(&reason);
                    report(News::Waiting(reason));
                }
            }
        };
    }
}

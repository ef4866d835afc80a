//! The card, the agent and the clock as a client sees them.

use std::cell::RefCell;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use crate::channel::greeting::{self, RELEASE, Welcome};
use crate::protocol::{Message, Request};
use crate::{Mapping, simulator, vfio};

/// The agent has gone, or the simulation has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the card's agent has gone; start it again, then open the card again")]
pub struct Gone;

/// Why a client got no [`Runtime`].
#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    /// Nothing says which card to open.
    #[error(
        "VIADUCT_NIC is not set; start this program with `viaduct run -n 2 -- PROGRAM`, \
         or start `viaduct agent` for a real card"
    )]
    NoCard,
    /// Nothing says which of these to open.
    #[error("several cards have an agent; set VIADUCT_NIC to one of {0:?}")]
    Several(Vec<PathBuf>),
    /// The agent admits only its own user, root and this group.
    #[error("the card's agent does not admit this user; {}", match .0 {
        Some(group) => format!("as root, run `usermod -aG {group} USER`, and log in again"),
        None => "start it with --group and a group that this user is in".into(),
    })]
    Forbidden(Option<String>),
    /// Nothing answers at the place named.
    #[error(
        "no card answers at VIADUCT_NIC={name:?} ({cause}); \
         start `viaduct sim -n 2` or `viaduct agent`, and use a value that it prints"
    )]
    Unreachable {
        /// The value of `VIADUCT_NIC`.
        name: String,
        /// What the attempt gave.
        cause: io::Error,
    },
    /// [`Agent::connect`](crate::Agent::connect) had no page to give.
    #[error("every doorbell page of the card is in use; close another NIC handle first")]
    NoPage,
    /// A simulated node has no agent just now. The text says why, and what to do.
    #[error("this node has no card: {0}")]
    Absent(String),
}

/// Waits until a thread that [`Runtime::spawn`] started has ended.
pub type Join = Box<dyn FnOnce() + Send>;

/// What stands behind one open NIC handle: a doorbell page, its interrupt and a channel to the agent.
///
/// Any thread may call any method, several at once. Only [`wait`](Self::wait),
/// [`doze`](Self::doze) and [`pause`](Self::pause) may run another host task or let simulated time
/// pass: the others are called with locks held.
///
/// Dropping the runtime closes the channel, upon which the back end calls
/// [`Agent::disconnect`](crate::Agent::disconnect).
///
/// # Events
/// The runtime counts events: each interrupt of its page, each message that arrives from the
/// agent, the loss of the agent, and each call of [`wake`](Self::wake). A waiter reads the count,
/// looks for what it wants, and passes the count to `wait`, so that no wake-up is lost.
pub trait Runtime: Send + Sync {
    /// The clock that VIPL time-outs count. It has any origin and never goes back.
    fn now(&self) -> Duration;

    /// The number of events so far. A message is counted once [`receive`](Self::receive) can
    /// return it, whether or not any thread is in `wait`.
    ///
    /// Every empty poll calls this, so on a real card it makes no system call.
    fn events(&self) -> u64;

    /// Counts an event, so that every waiting thread looks again.
    fn wake(&self);

    /// Sleeps until [`events`](Self::events) differs from `seen`, or [`now`](Self::now) reaches
    /// `deadline`. It may return early.
    fn wait(&self, seen: u64, deadline: Option<Duration>);

    /// As `wait`, but once asleep it sleeps through interrupts and replies. So a thread that is
    /// there only for bad news costs the others nothing.
    fn doze(&self, seen: u64, deadline: Option<Duration>);

    /// Runs `body` on a thread that takes none of the program's signals, and does not keep the
    /// program from ending. After a panic `body` runs anew, unless that fails a stepped simulation.
    fn spawn(&self, body: Box<dyn Fn() + Send>) -> io::Result<Join>;

    /// Says that a poll found nothing, and will soon be repeated.
    ///
    /// On a real card this is a spin hint. A stepped simulation lets time pass: until the card's
    /// next write to this host is visible or there is an event, and at most about a microsecond.
    /// A free-running one gives up the processor.
    fn pause(&self);

    /// Posts one 8-byte write for each of `words`, in order, from byte `offset` of the doorbell
    /// page upwards. The card sees them after the caller's earlier stores.
    fn write_doorbell(&self, offset: u32, words: &[u64]);

    /// The doorbell page, if it is mapped into this process. Posts then write it directly.
    fn doorbell_page(&self) -> Option<Arc<vfio::DoorbellPage>> {
        None
    }

    /// Lets the card reach memory of this process, at an IOVA that the agent has reserved for it.
    /// The caller has checked that the memory exists and allows the access. The mapping holds
    /// before the agent gets any later request, and the agent removes it.
    ///
    /// # Safety
    /// The memory must stay allocated for as long as the card has a reason to touch it.
    unsafe fn map(&self, mapping: Mapping) -> io::Result<()>;

    /// Sends a request to the agent, reliably and in order, without waiting for the reply.
    fn send(&self, request: Request) -> Result<(), Gone>;

    /// Takes the agent's next message, without waiting. Fails once the agent has gone and no
    /// message is left; every call of the library then fails too, so blocked tasks come to an end.
    fn receive(&self) -> Result<Option<Message>, Gone>;
}

/// Makes a runtime for each NIC handle that a thread opens.
type Opener = Box<dyn Fn() -> Result<Box<dyn Runtime>, OpenError>>;

thread_local! {
    static OPENER: RefCell<Option<Opener>> = const { RefCell::new(None) };
}

/// Makes [`open`], on this thread, call `opener` and ignore the environment.
///
/// This is how a stepped simulation puts each of its host tasks on a node.
#[doc(hidden)]
pub fn bind_thread(opener: impl Fn() -> Result<Box<dyn Runtime>, OpenError> + 'static) {
    OPENER.set(Some(Box::new(opener)));
}

/// Passes each runtime that this thread opens through `wrap`.
///
/// # Panics
/// Unless [`bind_thread`] has been called on it.
#[doc(hidden)]
pub fn wrap_thread(
    wrap: impl Fn(Box<dyn Runtime>) -> Result<Box<dyn Runtime>, OpenError> + 'static,
) {
    let open = OPENER.take().expect("the thread is bound");
    bind_thread(move || wrap(open()?));
}

/// Connects to the card that `VIADUCT_NIC` names; without that variable, to the one that has an agent
/// in [`RUN_FOLDER`](vfio::RUN_FOLDER). An empty value names no card.
pub fn open() -> Result<Box<dyn Runtime>, OpenError> {
    if let Some(bound) = OPENER.with_borrow(|opener| opener.as_ref().map(|open| open())) {
        return bound;
    }
    match std::env::var_os("VIADUCT_NIC") {
        Some(name) if name.is_empty() => Err(OpenError::NoCard),
        Some(name) => connect(Path::new(&name)),
        None => connect(&vfio::only_socket(Path::new(vfio::RUN_FOLDER))?),
    }
}

/// Connects to the agent, of a real card or a simulated one, whose socket is at `path`.
pub fn connect(path: &Path) -> Result<Box<dyn Runtime>, OpenError> {
    let unreachable = |cause| OpenError::Unreachable {
        name: path.to_string_lossy().into_owned(),
        cause,
    };
    let (channel, welcome, descriptors) = greeting::greet(path).map_err(unreachable)?;
    let runtime = match welcome {
        Welcome::OtherRelease(theirs) => Err(io::Error::other(format!(
            "its agent is release {theirs}, and this library {RELEASE}"
        ))),
        Welcome::NoPage => return Err(OpenError::NoPage),
        Welcome::Absent(reason) => return Err(OpenError::Absent(reason)),
        Welcome::Forbidden { group } => return Err(OpenError::Forbidden(group)),
        Welcome::Simulated { time_scale } => simulator::attach(channel, time_scale),
        Welcome::Real {
            time_scale,
            doorbell,
        } => vfio::attach(channel, time_scale, doorbell, descriptors),
    };
    runtime.map_err(unreachable)
}

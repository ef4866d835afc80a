//! Signals, as something to poll for and to name.

use std::fmt;
use std::io;
use std::mem::{self, MaybeUninit};
use std::os::fd::{AsFd, BorrowedFd, FromRawFd, OwnedFd};
use std::ptr;

use libc::c_int;

/// The signals with which a user, a terminal or a script asks a program to stop.
pub const STOP_REQUESTS: [c_int; 3] = [libc::SIGINT, libc::SIGTERM, libc::SIGHUP];

/// The number of a signal, which is shown by its name.
#[derive(Clone, Copy)]
pub struct Signal(pub c_int);

impl Signal {
    /// As a shell reports a death by this signal.
    pub fn exit_code(self) -> u8 {
        128 + self.0 as u8
    }
}

impl fmt::Display for Signal {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self.0 {
            libc::SIGHUP => "SIGHUP",
            libc::SIGINT => "SIGINT",
            libc::SIGQUIT => "SIGQUIT",
            libc::SIGILL => "SIGILL",
            libc::SIGTRAP => "SIGTRAP",
            libc::SIGABRT => "SIGABRT",
            libc::SIGBUS => "SIGBUS",
            libc::SIGFPE => "SIGFPE",
            libc::SIGKILL => "SIGKILL",
            libc::SIGSEGV => "SIGSEGV",
            libc::SIGPIPE => "SIGPIPE",
            libc::SIGALRM => "SIGALRM",
            libc::SIGTERM => "SIGTERM",
            number => return write!(formatter, "signal {number}"),
        })
    }
}

/// A set of signals that a thread blocks.
#[derive(Clone, Copy)]
pub struct Mask(libc::sigset_t);

impl Mask {
    pub fn of(signals: &[c_int]) -> Self {
        let mut set = MaybeUninit::uninit();
        // SAFETY: the first call initialises the set.
        unsafe {
            libc::sigemptyset(set.as_mut_ptr());
            for &signal in signals {
                libc::sigaddset(set.as_mut_ptr(), signal);
            }
            Self(set.assume_init())
        }
    }

    /// Blocks these signals too, and returns those that were blocked before.
    pub fn block(&self) -> Self {
        let mut before = Self::of(&[]);
        // SAFETY: both sets are initialised.
        unsafe { libc::pthread_sigmask(libc::SIG_BLOCK, &self.0, &mut before.0) };
        before
    }

    /// Blocks these signals and no others. This is safe between a fork and an exec.
    pub fn restore(&self) {
        // SAFETY: the set is initialised.
        unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &self.0, ptr::null_mut()) };
    }
}

/// Readable while one of its signals is pending. They have no other effect on this thread.
pub struct Signals(OwnedFd);

impl Signals {
    /// Catches the requests to stop; but under `nohup`, SIGHUP is none.
    pub fn stop_requests() -> io::Result<Self> {
        let mut signals = STOP_REQUESTS.to_vec();
        signals.retain(|&signal| signal != libc::SIGHUP || !is_ignored(signal));
        Self::catch(&signals)
    }

    /// Catches the ends of children.
    pub fn children() -> io::Result<Self> {
        // SAFETY: no handler is installed. Left ignored, the signal would take exit codes with it.
        unsafe { libc::signal(libc::SIGCHLD, libc::SIG_DFL) };
        Self::catch(&[libc::SIGCHLD])
    }

    /// Takes a pending signal.
    pub fn take(&self) -> Option<Signal> {
        let mut record = [0; size_of::<libc::signalfd_siginfo>()];
        rustix::io::read(&self.0, &mut record).ok()?;
        // The record starts with the signal's number.
        Some(Signal(c_int::from_ne_bytes(*record.first_chunk()?)))
    }

    fn catch(signals: &[c_int]) -> io::Result<Self> {
        let mask = Mask::of(signals);
        mask.block();
        // SAFETY: the set is initialised.
        match unsafe { libc::signalfd(-1, &mask.0, libc::SFD_CLOEXEC | libc::SFD_NONBLOCK) } {
            -1 => Err(io::Error::last_os_error()),
            // SAFETY: the descriptor is new, and has no other owner.
            descriptor => Ok(Self(unsafe { OwnedFd::from_raw_fd(descriptor) })),
        }
    }
}

impl AsFd for Signals {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// Whether whoever started this process has turned `signal` off.
pub fn is_ignored(signal: c_int) -> bool {
    // SAFETY: all zeros is a valid `sigaction`, and with no new action the call only reads the old.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}

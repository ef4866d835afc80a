//! Descriptors that a forked child does not inherit.
//!
//! An agent reclaims a client when its socket closes, which a child's copy would put off. Linux
//! has no close-on-fork flag, so a fork handler closes the descriptors on a list.

use std::cell::Cell;
use std::io;
use std::mem::ManuallyDrop;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

type List = MutexGuard<'static, Vec<RawFd>>;

static OPEN: Mutex<Vec<RawFd>> = Mutex::new(Vec::new());
/// The number of forks between the first process and this one.
static GENERATION: AtomicU64 = AtomicU64::new(0);

thread_local! {
    /// The list, locked while this thread forks. With no destructor, it is there at any time.
    static FORKING: Cell<Option<ManuallyDrop<List>>> = const { Cell::new(None) };
}

/// Tells a process from the children that it forks, once it has an [`Unshared`].
#[derive(Clone, Copy, Debug)]
pub(crate) struct Generation(u64);

impl Generation {
    pub fn current() -> Self {
        Self(GENERATION.load(Ordering::Relaxed))
    }

    /// Whether this is a child of the process that made it.
    #[inline]
    pub fn is_past(self) -> bool {
        self.0 != GENERATION.load(Ordering::Relaxed)
    }
}

/// No fork happens while `act` runs, so it must not wait, nor open or drop an [`Unshared`].
pub(crate) fn without_forks<T>(act: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    let _list = guarded_list()?;
    act()
}

/// A descriptor that is closed in the child of a fork.
#[derive(Debug)]
pub(crate) struct Unshared {
    descriptor: ManuallyDrop<OwnedFd>,
    generation: Generation,
}

impl Unshared {
    /// No fork happens while `open` runs, so it must not wait.
    pub fn open(open: impl FnOnce() -> rustix::io::Result<OwnedFd>) -> io::Result<Self> {
        let mut list = guarded_list()?;
        Ok(Self::enter(&mut list, open()?))
    }

    /// The same for any number of descriptors, and what comes with them.
    pub fn open_several<T>(
        open: impl FnOnce() -> io::Result<(T, Vec<OwnedFd>)>,
    ) -> io::Result<(T, Vec<Self>)> {
        let mut list = guarded_list()?;
        let (rest, descriptors) = open()?;
        let all = descriptors.into_iter().map(|it| Self::enter(&mut list, it));
        Ok((rest, all.collect()))
    }

    fn enter(list: &mut List, descriptor: OwnedFd) -> Self {
        list.push(descriptor.as_raw_fd());
        Self {
            descriptor: ManuallyDrop::new(descriptor),
            generation: Generation::current(),
        }
    }

    /// Whether this is a child's copy. Its number may by now be another file's, and must not be used.
    pub fn is_lost(&self) -> bool {
        self.generation.is_past()
    }
}

impl AsFd for Unshared {
    fn as_fd(&self) -> BorrowedFd<'_> {
        assert!(!self.is_lost(), "a fork has closed this descriptor");
        self.descriptor.as_fd()
    }
}

impl Drop for Unshared {
    fn drop(&mut self) {
        if !self.is_lost() {
            let mut list = list();
            list.retain(|number| *number != self.descriptor.as_raw_fd());
            // SAFETY: the descriptor is open, and `self` is not used again.
            unsafe { ManuallyDrop::drop(&mut self.descriptor) };
        }
    }
}

/// The list, which from now on every fork locks too.
fn guarded_list() -> io::Result<List> {
    static REGISTERED: OnceLock<i32> = OnceLock::new();
    // SAFETY: the handlers neither allocate nor unwind, and the child's only closes and unlocks.
    let register = || unsafe { libc::pthread_atfork(Some(before), Some(after), Some(in_child)) };
    match *REGISTERED.get_or_init(register) {
        0 => Ok(list()),
        code => Err(io::Error::from_raw_os_error(code)),
    }
}

fn list() -> List {
    OPEN.lock().unwrap_or_else(PoisonError::into_inner)
}

extern "C" fn before() {
    FORKING.set(Some(ManuallyDrop::new(list())));
}

extern "C" fn after() {
    drop(FORKING.take().map(ManuallyDrop::into_inner));
}

extern "C" fn in_child() {
    GENERATION.fetch_add(1, Ordering::Relaxed);
    if let Some(mut list) = FORKING.take().map(ManuallyDrop::into_inner) {
        for number in list.drain(..) {
            // SAFETY: its owner now counts it as lost, and neither uses nor closes it.
            unsafe { rustix::io::close(number) };
        }
    }
}

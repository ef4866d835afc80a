//! The locks of the data path, arranged so that a post or a poll takes only one.
//!
//! The process has a fixed set of locks, the stripes. What changes often, such as a VI's queues, is
//! [`Striped`]: one stripe guards it. What is mostly read, such as the regions and the table of C's
//! handles, is [`Common`]: any stripe lets a thread read it, and a change takes them all.
//!
//! Unrelated things share a stripe, so a thread that holds one must not ask for another.

use std::cell::UnsafeCell;
use std::io;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering};

use rustix::thread::futex;

/// More would let more threads work apart, and make each change of something common slower.
const COUNT: usize = 128;
/// The looks that a thread takes at a held stripe before it sleeps.
const SPINS: usize = 100;

/// The bits of a stripe.
const HELD: u32 = 1;
/// A thread may be asleep on it. Whoever clears this wakes one, which sets it again.
const WANTED: u32 = 2;

static STRIPES: [Stripe; COUNT] = [const { Stripe(AtomicU32::new(0)) }; COUNT];

/// A mutex with a cache line to itself. Unlike `std`'s, it spends no time on poisoning, and a fork
/// handler can hold it without a guard.
#[repr(align(64))]
pub(crate) struct Stripe(AtomicU32);

impl Stripe {
    /// The width of a mark.
    pub const MARK_BITS: u32 = (COUNT * size_of::<Self>()).ilog2();

    /// What names it in the low bits of a number.
    pub fn mark(&'static self) -> usize {
        std::ptr::from_ref(self).addr() - STRIPES.as_ptr().addr()
    }

    /// Any number names some stripe.
    #[inline]
    pub fn marked(number: usize) -> &'static Self {
        &STRIPES[number / size_of::<Self>() % COUNT]
    }

    /// Each in turn.
    pub fn next() -> &'static Self {
        static NEXT: AtomicUsize = AtomicUsize::new(0);
        &STRIPES[NEXT.fetch_add(1, Ordering::Relaxed) % COUNT]
    }

    #[inline]
    pub fn lock(&'static self) -> Held {
        self.acquire();
        Held(self)
    }

    #[inline]
    pub fn try_lock(&'static self) -> Option<Held> {
        self.try_acquire().then(|| Held(self))
    }

    #[inline]
    fn try_acquire(&self) -> bool {
        self.0.fetch_or(HELD, Ordering::Acquire) & HELD == 0
    }

    #[inline]
    fn acquire(&self) {
        if !self.try_acquire() {
            self.contend();
        }
    }

    #[cold]
    fn contend(&self) {
        for _ in 0..SPINS {
            if self.0.load(Ordering::Relaxed) & HELD == 0 && self.try_acquire() {
                return;
            }
            std::hint::spin_loop();
        }
        while self.0.fetch_or(HELD | WANTED, Ordering::Acquire) & HELD != 0 {
            // Whatever ended the sleep, the next try tells.
            let _ = futex::wait(&self.0, futex::Flags::PRIVATE, HELD | WANTED, None);
        }
    }

    #[inline]
    fn release(&self) {
        if self.0.fetch_sub(HELD, Ordering::Release) != HELD {
            self.wake();
        }
    }

    #[cold]
    #[inline(never)]
    fn wake(&self) {
        self.0.fetch_and(!WANTED, Ordering::Relaxed);
        let _ = futex::wake(&self.0, futex::Flags::PRIVATE, 1);
    }
}

extern "C" fn acquire_all() {
    STRIPES.iter().for_each(Stripe::acquire);
}

extern "C" fn release_all() {
    STRIPES.iter().for_each(Stripe::release);
}

/// From now on a fork waits for every stripe, so that its child finds none held.
pub(crate) fn watch_for_forks() -> io::Result<()> {
    static CODE: OnceLock<i32> = OnceLock::new();
    // SAFETY: the handlers neither allocate nor unwind, and no code of the program's but a signal
    // handler runs under a stripe. One that forks there would wait for ever, as the manual says.
    let register =
        || unsafe { libc::pthread_atfork(Some(acquire_all), Some(release_all), Some(release_all)) };
    match *CODE.get_or_init(register) {
        0 => Ok(()),
        code => Err(io::Error::from_raw_os_error(code)),
    }
}

/// A stripe that is locked until this is dropped.
pub(crate) struct Held(&'static Stripe);

impl Held {
    #[inline]
    pub fn key(&mut self) -> Key<'_> {
        Key(self.0, PhantomData)
    }
}

impl Drop for Held {
    #[inline]
    fn drop(&mut self) {
        self.0.release();
    }
}

/// Opens one thing that a held stripe guards.
pub(crate) struct Key<'a>(&'static Stripe, PhantomData<&'a mut Held>);

impl<'a> Key<'a> {
    #[inline]
    pub fn pass(&self) -> Pass<'a> {
        Pass(PhantomData)
    }
}

/// Shows that some stripe is held.
#[derive(Clone, Copy)]
pub(crate) struct Pass<'a>(PhantomData<&'a Held>);

pub(crate) struct Striped<T> {
    stripe: &'static Stripe,
    value: UnsafeCell<T>,
}

// SAFETY: only the thread that holds the stripe reaches the value.
unsafe impl<T: Send> Sync for Striped<T> {}

impl<T> Striped<T> {
    pub fn new(value: T) -> Self {
        Self {
            stripe: Stripe::next(),
            value: UnsafeCell::new(value),
        }
    }

    #[inline]
    pub fn stripe(&self) -> &'static Stripe {
        self.stripe
    }

    /// `None` if the key is another stripe's.
    #[inline]
    #[allow(clippy::mut_from_ref)]
    pub fn open<'a>(&'a self, key: Key<'a>) -> Option<&'a mut T> {
        // SAFETY: the stripe is held, and has no other key, for as long as the reference lasts.
        std::ptr::eq(key.0, self.stripe).then(|| unsafe { &mut *self.value.get() })
    }

    #[inline]
    pub fn lock(&self) -> Guard<'_, T> {
        Guard(self, self.stripe.lock(), PhantomData)
    }

    /// As it never waits, a thread that holds another stripe may call it.
    pub fn try_lock(&self) -> Option<Guard<'_, T>> {
        Some(Guard(self, self.stripe.try_lock()?, PhantomData))
    }
}

/// A [`Striped`] value with its stripe held. It is `Sync` only if the value is.
pub(crate) struct Guard<'a, T>(&'a Striped<T>, Held, PhantomData<&'a mut T>);

impl<T> Guard<'_, T> {
    #[inline]
    pub fn split(&mut self) -> (&mut T, Pass<'_>) {
        // SAFETY: the stripe is held, and `self` is the only way to it.
        (unsafe { &mut *self.0.value.get() }, self.1.key().pass())
    }
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: the stripe is held, and `self` is the only way to it.
        unsafe { &*self.0.value.get() }
    }
}

impl<T> DerefMut for Guard<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        self.split().0
    }
}

#[derive(Default)]
pub(crate) struct Common<T>(UnsafeCell<T>);

// SAFETY: it is a readers-writer lock.
unsafe impl<T: Send + Sync> Sync for Common<T> {}

impl<T> Common<T> {
    pub const fn new(value: T) -> Self {
        Self(UnsafeCell::new(value))
    }

    #[inline]
    pub fn get<'a>(&'a self, _: Pass<'a>) -> &'a T {
        // SAFETY: a change needs the stripe that the pass shows to be held.
        unsafe { &*self.0.get() }
    }

    /// For a thread that holds no stripe.
    #[inline]
    pub fn read<R>(&self, stripe: &'static Stripe, look: impl FnOnce(&T) -> R) -> R {
        look(self.get(stripe.lock().key().pass()))
    }

    /// Likewise. Every post and poll of the process waits meanwhile.
    pub fn change<R>(&self, change: impl FnOnce(&mut T) -> R) -> R {
        let _all = STRIPES.each_ref().map(Stripe::lock);
        // SAFETY: no other thread holds a stripe, and so none has a pass.
        change(unsafe { &mut *self.0.get() })
    }
}

#[cfg(test)]
mod tests;

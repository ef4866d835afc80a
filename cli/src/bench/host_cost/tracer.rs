//! Counts what a piece of code does, exactly and without hardware counters: a child process follows
//! the calling thread with `ptrace`.

use std::io::{self, ErrorKind, Read, Write};
use std::mem::MaybeUninit;
use std::os::unix::net::UnixStream;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicU8, Ordering};

use anyhow::{Context, Result, bail};
use libc::{c_int, c_long, pid_t};
use memmap2::{MmapMut, MmapRaw};

/// Stepping never gets through a load-exclusive loop, which older Arm processors use for atomics.
const MOST_STOPS: i64 = 1_000_000;

/// Where the thread is, which it tells the tracer through shared memory.
const BEFORE: u8 = 0;
const WITHIN: u8 = 1;
const AFTER: u8 = 2;

/// What the thread is stopped at.
#[derive(Clone, Copy)]
pub enum Event {
    /// In user mode. Entering the kernel counts as one.
    Instruction,
    SystemCall,
}

/// What is measured.
pub trait Code {
    fn run(&mut self);
}

pub struct Tracer {
    child: pid_t,
    socket: UnixStream,
    place: Place,
}

struct Place(MmapRaw);

impl Place {
    fn get(&self) -> &AtomicU8 {
        // SAFETY: the byte lasts as long as `self`, and this is the only view of it.
        unsafe { AtomicU8::from_ptr(self.0.as_mut_ptr()) }
    }
}

impl Tracer {
    pub fn start() -> Result<Self> {
        let file = rustix::fs::memfd_create("tracer", rustix::fs::MemfdFlags::CLOEXEC)?;
        rustix::fs::ftruncate(&file, 1)?;
        // SAFETY: no other process has the file, and `Place` uses it atomically.
        let place = Place(unsafe { MmapMut::map_mut(&file) }?.into());
        let (socket, theirs) = UnixStream::pair()?;
        // SAFETY: the child makes only system calls, and never returns.
        let child = unsafe { libc::fork() };
        if child == 0 {
            drop(socket);
            serve(&theirs, place.get());
        } else if child < 0 {
            return Err(io::Error::last_os_error()).context("cannot start the tracer");
        }
        // SAFETY: it takes no pointer. It fails where there is no Yama, and is not needed there.
        unsafe { libc::prctl(libc::PR_SET_PTRACER, c_long::from(child), 0, 0, 0) };
        Ok(Self {
            child,
            socket,
            place,
        })
    }

    /// Runs `code` and counts its events. A few instructions of this function's are among them,
    /// always the same.
    #[inline(never)]
    pub fn count(&self, event: Event, code: &mut dyn Code) -> Result<u64> {
        let place = self.place.get();
        place.store(BEFORE, Ordering::SeqCst);
        let thread = rustix::thread::gettid().as_raw_nonzero().get();
        send(&self.socket, thread.into())?;
        send(&self.socket, event as i64)?;
        self.answer()?;
        place.store(WITHIN, Ordering::SeqCst);
        std::hint::black_box(code).run();
        place.store(AFTER, Ordering::SeqCst);
        let stops = self.answer()?;
        Ok(match event {
            Event::Instruction => stops,
            // One on the way in, and one on the way out.
            Event::SystemCall => stops / 2,
        })
    }

    fn answer(&self) -> Result<u64> {
        let answer = receive(&self.socket).context("the tracer has gone")?;
        match -answer as c_int {
            ..=0 => Ok(answer as u64),
            libc::ELOOP => bail!("this processor cannot be stepped through an atomic operation"),
            code => bail!(
                "cannot count instructions with ptrace: {}; run this outside a debugger, with \
                 kernel.yama.ptrace_scope at most 1, and in a container with CAP_SYS_PTRACE",
                io::Error::from_raw_os_error(code)
            ),
        }
    }
}

impl Drop for Tracer {
    fn drop(&mut self) {
        let _ = self.socket.shutdown(std::net::Shutdown::Both);
        // SAFETY: a null status is allowed.
        unsafe { libc::waitpid(self.child, null_mut(), 0) };
    }
}

/// The child. It answers each request twice: when it has the thread, and with the number of stops.
/// An answer below zero is an `errno`.
fn serve(socket: &UnixStream, place: &AtomicU8) -> ! {
    // Were Ctrl-C to end this process in the middle of a step, the thread would die of the trap.
    let mut all = MaybeUninit::uninit();
    // SAFETY: the first call fills `all`.
    unsafe {
        libc::sigfillset(all.as_mut_ptr());
        libc::sigprocmask(libc::SIG_SETMASK, all.as_ptr(), null_mut());
    }
    while let (Ok(thread), Ok(event)) = (receive(socket), receive(socket)) {
        let stops = follow(socket, place, thread as pid_t, event);
        let code = |error: io::Error| -i64::from(error.raw_os_error().unwrap_or(libc::EIO));
        let _ = send(socket, stops.unwrap_or_else(code));
    }
    // SAFETY: it ends the process, and runs nothing of the parent's.
    unsafe { libc::_exit(0) }
}

fn follow(socket: &UnixStream, place: &AtomicU8, thread: pid_t, event: i64) -> io::Result<i64> {
    let ptrace = |request, data: c_int| {
        // SAFETY: none of the requests below takes a pointer.
        match unsafe { libc::ptrace(request, thread, 0_usize, data as usize) } {
            -1 => Err(io::Error::last_os_error()),
            _ => Ok(()),
        }
    };
    let (resume, trap) = match event == Event::Instruction as i64 {
        true => (libc::PTRACE_SINGLESTEP, libc::SIGTRAP),
        false => (libc::PTRACE_SYSCALL, libc::SIGTRAP | 0x80),
    };
    ptrace(libc::PTRACE_SEIZE, libc::PTRACE_O_TRACESYSGOOD)?;
    ptrace(libc::PTRACE_INTERRUPT, 0)?;
    let mut status = next_stop(thread)?;
    send(socket, 0)?;
    let mut stops = 0;
    loop {
        // A signal that is meant for the thread goes on to it. Higher bits mark ptrace's own stops.
        let signal = if status == trap || status > 0xFF {
            0
        } else {
            status
        };
        match place.load(Ordering::SeqCst) {
            AFTER => return ptrace(libc::PTRACE_DETACH, signal).map(|()| stops),
            WITHIN => stops += i64::from(status == trap),
            _ => {}
        }
        if stops > MOST_STOPS {
            ptrace(libc::PTRACE_DETACH, signal)?;
            return Err(io::Error::from_raw_os_error(libc::ELOOP));
        }
        ptrace(resume, signal)?;
        status = next_stop(thread)?;
    }
}

/// Gives the signal that the thread has stopped with, and above it the event.
fn next_stop(thread: pid_t) -> io::Result<c_int> {
    let mut status = 0;
    // SAFETY: `status` can be written.
    match unsafe { libc::waitpid(thread, &mut status, libc::__WALL) } {
        -1 => Err(io::Error::last_os_error()),
        _ if libc::WIFSTOPPED(status) => Ok(status >> 8),
        _ => Err(ErrorKind::NotFound.into()),
    }
}

fn send(mut socket: &UnixStream, number: i64) -> io::Result<()> {
    socket.write_all(&number.to_ne_bytes())
}

fn receive(mut socket: &UnixStream) -> io::Result<i64> {
    let mut bytes = [0; 8];
    socket.read_exact(&mut bytes)?;
    Ok(i64::from_ne_bytes(bytes))
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Nops<const COUNT: usize>;
    struct Yields(u64);

    impl<const COUNT: usize> Code for Nops<COUNT> {
        fn run(&mut self) {
            // SAFETY: they do nothing.
            unsafe { std::arch::asm!(".rept {}", "nop", ".endr", const COUNT) };
        }
    }

    impl Code for Yields {
        fn run(&mut self) {
            (0..self.0).for_each(|_| rustix::thread::sched_yield());
        }
    }

    #[test]
    fn the_counts_are_those_of_the_code() {
        let tracer = Tracer::start().unwrap();
        let few = tracer.count(Event::Instruction, &mut Nops::<1>).unwrap();
        let many = tracer.count(Event::Instruction, &mut Nops::<101>).unwrap();
        assert_eq!(many - few, 100);
        for calls in [0, 1, 7] {
            assert_eq!(
                tracer.count(Event::SystemCall, &mut Yields(calls)).unwrap(),
                calls
            );
        }
    }
}

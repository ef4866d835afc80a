//! The four ways in which a call is measured. Each disturbs the others, so a call gets only one.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{FromRawFd, RawFd};
use std::time::Instant;

use anyhow::Result;
use serde::Serialize;

use super::tracer::{Code, Event, Tracer};

/// The messages that each meter sees.
pub const MESSAGES: usize = 15;

/// A way to send messages.
pub trait Sender {
    /// Sends `message`, and checks that it arrives. Gives the readings of the call that posts it,
    /// and of the call that takes it back.
    fn send(&mut self, message: &[u8], meter: &Meter) -> Result<[u64; 2]>;
}

pub enum Meter<'a> {
    Traced(&'a Tracer, Event),
    /// A perf event that counts this thread's instructions in the kernel.
    Kernel(File),
    Nanoseconds,
}

/// What one message costs its sender.
#[derive(Serialize)]
pub struct Cost {
    /// In user mode: the most of any message.
    #[serde(rename = "value")]
    pub instructions: u64,
    pub post: u64,
    pub reap: u64,
    /// The most of any message.
    pub system_calls: u64,
    /// The median, if it can be had.
    pub kernel_instructions: Option<u64>,
    /// The median.
    pub ns: u64,
}

impl Cost {
    pub fn of(sender: &mut dyn Sender, size: usize, tracer: &Tracer) -> Result<Self> {
        let mut random = fastrand::Rng::with_seed(size as u64);
        let mut message = vec![0; size];
        // The first message of a queue makes room for its book-keeping.
        sender.send(&message, &Meter::Nanoseconds)?;
        let mut sorted = |meter: Meter| -> Result<Vec<[u64; 2]>> {
            let idle = meter.idle()?;
            let mut readings = Vec::new();
            for _ in 0..MESSAGES {
                random.fill(&mut message);
                let both = sender.send(&message, &meter)?;
                readings.push(both.map(|reading| reading.saturating_sub(idle)));
            }
            readings.sort_by_key(|[post, reap]| post + reap);
            Ok(readings)
        };
        let total = |[post, reap]: [u64; 2]| post + reap;
        let (median, most) = (MESSAGES / 2, MESSAGES - 1);
        let [post, reap] = sorted(Meter::Traced(tracer, Event::Instruction))?[most];
        let kernel = Meter::kernel().ok().map(&mut sorted).transpose()?;
        Ok(Self {
            instructions: post + reap,
            post,
            reap,
            system_calls: total(sorted(Meter::Traced(tracer, Event::SystemCall))?[most]),
            kernel_instructions: kernel.map(|readings| total(readings[median])),
            ns: total(sorted(Meter::Nanoseconds)?[median]),
        })
    }
}

impl Meter<'_> {
    /// Fails where the processor shows no counters, or `kernel.perf_event_paranoid` forbids them.
    fn kernel() -> io::Result<Self> {
        /// The first version of `perf_event_attr`, which every kernel takes.
        #[repr(C)]
        #[derive(Default)]
        struct Attributes {
            kind: u32,
            size: u32,
            config: u64,
            sampling: [u64; 3],
            flags: u64,
            rest: [u64; 2],
        }
        const HARDWARE: u32 = 0;
        const INSTRUCTIONS: u64 = 1;
        const EXCLUDE_USER: u64 = 1 << 4;
        const CLOSE_ON_EXEC: libc::c_ulong = 1 << 3;
        let attributes = Attributes {
            kind: HARDWARE,
            size: size_of::<Attributes>() as u32,
            config: INSTRUCTIONS,
            flags: EXCLUDE_USER,
            ..Attributes::default()
        };
        let (open, this_thread, any_cpu, no_group) = (libc::SYS_perf_event_open, 0, -1, -1);
        let event = &raw const attributes;
        // SAFETY: the attributes are as long as they say.
        match unsafe { libc::syscall(open, event, this_thread, any_cpu, no_group, CLOSE_ON_EXEC) } {
            -1 => Err(io::Error::last_os_error()),
            // SAFETY: the descriptor is new.
            number => Ok(Self::Kernel(unsafe { File::from_raw_fd(number as RawFd) })),
        }
    }

    /// Runs `call`, and gives its result and the reading.
    pub fn read<T>(&self, call: impl FnMut() -> T) -> Result<(T, u64)> {
        let mut job = Job { call, result: None };
        let reading = self.run(&mut job)?;
        Ok((job.result.expect("the call has run"), reading))
    }

    /// What it reads when there is nothing to measure.
    fn idle(&self) -> Result<u64> {
        let readings = (0..MESSAGES).map(|_| self.read(|| ()).map(|((), reading)| reading));
        let mut readings = readings.collect::<Result<Vec<_>>>()?;
        readings.sort_unstable();
        Ok(readings[MESSAGES / 2])
    }

    #[inline(never)]
    fn run(&self, code: &mut dyn Code) -> Result<u64> {
        match self {
            Self::Traced(tracer, event) => tracer.count(*event, code),
            Self::Kernel(counter) => {
                let before = value_of(counter)?;
                code.run();
                Ok(value_of(counter)? - before)
            }
            Self::Nanoseconds => {
                let start = Instant::now();
                code.run();
                Ok(start.elapsed().as_nanos() as u64)
            }
        }
    }
}

struct Job<F, T> {
    call: F,
    result: Option<T>,
}

impl<F: FnMut() -> T, T> Code for Job<F, T> {
    fn run(&mut self) {
        // Nothing is there to drop, and a look for it would be counted.
        std::mem::forget(self.result.replace((self.call)()));
    }
}

fn value_of(mut counter: &File) -> io::Result<u64> {
    let mut bytes = [0; 8];
    counter.read_exact(&mut bytes)?;
    Ok(u64::from_ne_bytes(bytes))
}

//! A function whose registers are a table, and whose device and container are files in memory.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::AsFd;
use std::sync::{Arc, Mutex, MutexGuard};

use rustix::fs::{MemfdFlags, memfd_create};
use rustix::process::{Resource, getrlimit, setrlimit};
use viaduct_abi::Iova;
use viaduct_abi::adapters::FunctionStatus;
use viaduct_abi::registers::{bar, identity, register};
use vmm_sys_util::eventfd::EventFd;

use crate::Mapping;
use crate::vfio::{Function, Loan};

/// Where the BAR lies in the device's file.
pub const BAR_OFFSET: u64 = 1 << 20;

/// Something that was done to the function, other than a read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Act {
    Write(u32, u64),
    /// A read has found the reset over.
    ResetSeen,
    BusMaster(bool),
    Connect(usize),
    Map(Mapping),
}

#[derive(Default)]
pub struct State {
    pub registers: BTreeMap<u32, u64>,
    pub acts: Vec<Act>,
    /// How many more reads find a reset under way.
    pub resetting: u64,
    pub gone: bool,
    pub has_old_kernel: bool,
    /// The vectors, then the recall.
    pub eventfds: Vec<EventFd>,
}

#[derive(Clone)]
pub struct Fake {
    state: Arc<Mutex<State>>,
    pub device: Arc<File>,
    container: Arc<File>,
    /// Tells its files from those of other tests.
    pub name: String,
}

impl Fake {
    pub fn new() -> Self {
        // Each card takes over a hundred descriptors, and many tests may run at once.
        let mut limit = getrlimit(Resource::Nofile);
        limit.current = limit.maximum;
        setrlimit(Resource::Nofile, limit).unwrap();

        let name = format!("fake-{}", fastrand::u64(..));
        let file = |kind| memfd_create(format!("{name}-{kind}"), MemfdFlags::CLOEXEC).unwrap();
        let [device, container] = ["device", "container"].map(|it| Arc::new(File::from(file(it))));
        device.set_len(BAR_OFFSET + u64::from(bar::BYTES)).unwrap();
        let state = State {
            registers: BTreeMap::from([
                (register::MAGIC, identity::MAGIC),
                (register::VERSION, identity::VERSION),
                (register::CAPACITY, 0x8004_0010_0020_0010),
            ]),
            resetting: 3,
            ..State::default()
        };
        Self {
            state: Arc::new(Mutex::new(state)),
            device,
            container,
            name,
        }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn set(&self, offset: u32, value: u64) {
        self.state().registers.insert(offset, value);
    }

    fn act(&self, act: Act) -> io::Result<()> {
        self.state().acts.push(act);
        Ok(())
    }
}

impl Function for Fake {
    fn read(&self, offset: u32) -> u64 {
        let mut state = self.state();
        match offset {
            _ if state.gone => u64::MAX,
            register::RESET if state.resetting > 0 => {
                state.resetting -= 1;
                1
            }
            register::RESET => {
                state.acts.push(Act::ResetSeen);
                0
            }
            _ => state.registers.get(&offset).copied().unwrap_or(0),
        }
    }

    fn write(&self, offset: u32, value: u64) {
        let mut state = self.state();
        state.registers.insert(offset, value);
        state.acts.push(Act::Write(offset, value));
        if let (register::RESET, Some(status)) =
            (offset, state.registers.get_mut(&register::FUNCTION))
        {
            *status = u64::from(FunctionStatus {
                stalled: false,
                ..(*status).into()
            });
        }
    }

    fn set_bus_master(&self, on: bool) -> io::Result<()> {
        self.act(Act::BusMaster(on))
    }

    fn connect(&self, vectors: &[EventFd], recall: &EventFd) -> io::Result<()> {
        let all = vectors.iter().chain([recall]).map(EventFd::try_clone);
        self.state().eventfds = all.collect::<io::Result<_>>()?;
        self.act(Act::Connect(vectors.len()))
    }

    fn iova_ranges(&self) -> io::Result<Vec<Range<u64>>> {
        Ok(vec![0xFEDF_C000..0xFEE0_0000, 0xFEF0_0000..1 << 39])
    }

    unsafe fn map(&self, mapping: Mapping) -> io::Result<()> {
        self.act(Act::Map(mapping))
    }

    fn unmap(&self, _: Iova, _: u64) -> io::Result<()> {
        Err(io::ErrorKind::InvalidInput.into())
    }

    fn unmaps_for_others(&self, _: Iova) -> io::Result<bool> {
        Ok(!self.state().has_old_kernel)
    }

    fn lend(&self) -> Loan<'_> {
        Loan {
            container: self.container.as_fd(),
            device: self.device.as_fd(),
            bar: BAR_OFFSET,
        }
    }
}

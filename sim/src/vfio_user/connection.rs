//! One guest's connection. The protocol's library blocks, so it has a thread of its own, which turns
//! the messages into [`Request`]s for the simulator's thread and keeps their order.

use super::config_space;
use super::dma::Window;
use rustix::event::{EventfdFlags, PollFd, PollFlags, eventfd};
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixListener;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread;
use vfio_bindings::bindings::vfio::{
    VFIO_IRQ_INFO_EVENTFD, VFIO_PCI_BAR0_REGION_INDEX, VFIO_PCI_CONFIG_REGION_INDEX,
    VFIO_PCI_MSIX_IRQ_INDEX, VFIO_PCI_NUM_IRQS, VFIO_PCI_NUM_REGIONS, VFIO_REGION_INFO_FLAG_READ,
    VFIO_REGION_INFO_FLAG_WRITE, vfio_region_info,
};
use vfio_user::{DmaMapFlags, DmaUnmapFlags, IrqInfo, Server, ServerBackend, ServerRegion};
use viaduct_abi::registers::bar;

/// With this many requests waiting, the guest is stalled.
const BACKLOG: usize = 256;

/// Where an access starts. All of it lies within that space.
#[derive(Clone, Copy)]
pub(super) enum Place {
    Bar(u32),
    Config(usize),
}

pub(super) enum Request {
    Read(Place, usize, Answer<Vec<u8>>),
    Write(Place, Vec<u8>),
    Map(Window),
    /// The guest may reuse the memory once it has the answer.
    Unmap(Range<u64>, Answer<()>),
    Reset(Answer<()>),
    /// These MSI-X vectors now signal these eventfds, or nothing if there are too few.
    Route(Range<u32>, Vec<File>),
    /// The last request. It has an error only if the connection could not even be accepted.
    Gone(io::Result<()>),
}

/// What the guest is waiting for.
pub(super) struct Answer<T>(SyncSender<T>);

impl<T> Answer<T> {
    pub fn give(self, value: T) {
        // The other end is dropped only after it has received.
        let _ = self.0.send(value);
    }
}

pub(super) struct Connection {
    requests: Receiver<Request>,
    bell: Arc<OwnedFd>,
}

impl Connection {
    /// Takes the connection that is waiting. Its thread blocks the signals that this one does.
    pub fn accept(listener: &UnixListener) -> io::Result<Self> {
        let server = Server::from_owned_fd(listener.try_clone()?.into(), true, irqs(), regions());
        let bell = Arc::new(eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?);
        let (sender, requests) = sync_channel(BACKLOG);
        let mut relay = Relay {
            requests: sender,
            bell: bell.clone(),
        };
        let serve = move || {
            // The library panics at some malformed messages. That ends the connection alone.
            let outcome = match catch_unwind(AssertUnwindSafe(|| server.run(&mut relay))) {
                Ok(Err(vfio_user::Error::SocketAccept(error))) => Err(error),
                _ => Ok(()),
            };
            let _ = relay.post(Request::Gone(outcome));
        };
        let builder = thread::Builder::new().name("vfio-user".into());
        builder.spawn(serve)?;
        Ok(Self { requests, bell })
    }

    /// Ready if a request has come since the last [`acknowledge`](Self::acknowledge).
    pub fn interest(&self) -> PollFd<'_> {
        PollFd::new(&self.bell, PollFlags::IN)
    }

    pub fn acknowledge(&self) {
        let _ = rustix::io::read(&self.bell, &mut [0; 8]);
    }

    pub fn take(&self) -> Option<Request> {
        self.requests.try_recv().ok()
    }
}

struct Relay {
    requests: SyncSender<Request>,
    bell: Arc<OwnedFd>,
}

impl Relay {
    fn post(&self, request: Request) -> io::Result<()> {
        let sent = self.requests.send(request);
        sent.or(Err(io::ErrorKind::BrokenPipe))?;
        rustix::io::write(&self.bell, &1_u64.to_ne_bytes())?;
        Ok(())
    }

    fn ask<T>(&self, request: impl FnOnce(Answer<T>) -> Request) -> io::Result<T> {
        let (sender, answer) = sync_channel(1);
        self.post(request(Answer(sender)))?;
        Ok(answer.recv().or(Err(io::ErrorKind::BrokenPipe))?)
    }
}

impl ServerBackend for Relay {
    fn region_read(&mut self, region: u32, offset: u64, data: &mut [u8]) -> io::Result<()> {
        match place(region, offset, data.len()) {
            Some(place) => {
                let read = self.ask(|answer| Request::Read(place, data.len(), answer))?;
                data.copy_from_slice(&read);
            }
            None => data.fill(!0),
        }
        Ok(())
    }

    fn region_write(&mut self, region: u32, offset: u64, data: &[u8]) -> io::Result<()> {
        // An error would be answered, even to a posted write.
        let place = place(region, offset, data.len());
        place.map_or(Ok(()), |it| self.post(Request::Write(it, data.to_vec())))
    }

    fn dma_map(
        &mut self,
        flags: DmaMapFlags,
        offset: u64,
        iova: u64,
        bytes: u64,
        file: Option<File>,
    ) -> io::Result<()> {
        // ROM comes with no file, and stays out of the card's reach.
        let Some(file) = file else { return Ok(()) };
        self.post(Request::Map(Window {
            iova,
            bytes,
            file,
            offset,
            writable: flags.contains(DmaMapFlags::WRITE),
        }))
    }

    fn dma_unmap(&mut self, _flags: DmaUnmapFlags, iova: u64, bytes: u64) -> io::Result<()> {
        // The request to unmap everything has no size. Its flag differs between implementations.
        let end = match bytes {
            0 => u64::MAX,
            bytes => iova.saturating_add(bytes),
        };
        self.ask(|answer| Request::Unmap(iova..end, answer))
    }

    fn reset(&mut self) -> io::Result<()> {
        self.ask(Request::Reset)
    }

    fn set_irqs(
        &mut self,
        index: u32,
        _flags: u32,
        start: u32,
        count: u32,
        events: Vec<File>,
    ) -> io::Result<()> {
        let vectors = match (index, count) {
            (VFIO_PCI_MSIX_IRQ_INDEX, 0) => 0..bar::PAGES,
            (VFIO_PCI_MSIX_IRQ_INDEX, _) => start..start.saturating_add(count).min(bar::PAGES),
            _ => return Ok(()),
        };
        self.post(Request::Route(vectors, events))
    }
}

fn size_of_region(region: u32) -> u64 {
    match region {
        VFIO_PCI_BAR0_REGION_INDEX => bar::BYTES.into(),
        VFIO_PCI_CONFIG_REGION_INDEX => config_space::BYTES as u64,
        _ => 0,
    }
}

fn place(region: u32, offset: u64, bytes: usize) -> Option<Place> {
    let inside = bytes > 0 && offset.checked_add(bytes as u64)? <= size_of_region(region);
    inside.then_some(match region {
        VFIO_PCI_BAR0_REGION_INDEX => Place::Bar(offset as u32),
        _ => Place::Config(offset as usize),
    })
}

/// None can be mapped, so that every access comes here.
fn regions() -> Vec<ServerRegion> {
    let region = |index| ServerRegion {
        region_info: vfio_region_info {
            argsz: size_of::<vfio_region_info>() as u32,
            flags: VFIO_REGION_INFO_FLAG_READ | VFIO_REGION_INFO_FLAG_WRITE,
            index,
            size: size_of_region(index),
            ..Default::default()
        },
        sparse_areas: Vec::new(),
        mmap_fd: None,
    };
    (0..VFIO_PCI_NUM_REGIONS).map(region).collect()
}

fn irqs() -> Vec<IrqInfo> {
    let irq = |index| IrqInfo {
        index,
        flags: VFIO_IRQ_INFO_EVENTFD,
        count: match index {
            VFIO_PCI_MSIX_IRQ_INDEX => bar::PAGES,
            _ => 0,
        },
    };
    (0..VFIO_PCI_NUM_IRQS).map(irq).collect()
}

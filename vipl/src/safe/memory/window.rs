//! Memory that peers can reach.

use std::mem::{self, ManuallyDrop};
use std::ops::Deref;
use std::sync::atomic::{AtomicU8, Ordering};
use std::{fmt, slice};

use crate::error::{Error, Result};
use crate::raw::{MemoryAttributes, MemoryHandle};
use crate::safe::{Access, Buffer, Failed, Remote};

/// A [`Buffer`] that is open to RDMA from peers.
///
/// A peer may use it at any moment, so it derefs to atomic bytes and never to plain ones.
/// [`read`](Self::read) and [`write`](Self::write) copy; [`close`](Self::close) shuts the peers out
/// and gives the buffer back. Dropping it closes it too.
///
/// It is open to the peer of every VI of its [`Nic`](crate::Nic) that allows the same [`Access`].
/// To keep peers apart, open a `Nic` for each.
///
/// ```
/// # use vipl::{Access, Nic, Remote, Work};
/// # viaduct_sim::Stepped::run_on_each(Default::default(), |context| -> Result<(), vipl::Error> {
/// # let nic = Nic::open()?;
/// # let peer = nic.host_by_name(["node1", "node0"][context.node()])?;
/// let vi = nic.vi().access(Access::Write).create()?;
/// let window = nic.buffer(8)?.expose(Access::Write)?;
/// vi.post_receive(nic.buffer(Remote::BYTES)?)?;
/// vi.post_receive([])?;
/// vi.connect_peer(b"demo", peer, b"demo", None)?;
///
/// // Each end tells the other where its window is.
/// let mut buffer = nic.buffer(Remote::BYTES)?;
/// buffer.set(&window.remote().to_bytes());
/// vi.post_send(Work::send(buffer))?;
/// let theirs = Remote::from_bytes(&vi.receive_wait(None)?.buffers[0]).unwrap();
///
/// // Immediate data makes a Write take a receive, so the peer hears of it.
/// let mut buffers = vi.send_wait(None)?.buffers;
/// buffers[0].set(b"hi");
/// vi.post_send(Work::rdma_write(buffers, theirs.skip(3)).immediate(7))?;
/// vi.send_wait(None)?;
/// assert_eq!(vi.receive_wait(None)?.immediate, Some(7));
/// assert_eq!(&window.close()?[..], b"\0\0\0hi\0\0\0");
/// # Ok(()) }).unwrap().into_iter().for_each(Result::unwrap);
/// ```
pub struct Window {
    /// It is let go of only once the region has gone.
    buffer: ManuallyDrop<Buffer>,
    /// A second region, of the buffer's bytes and no others.
    handle: MemoryHandle,
}

impl Buffer {
    /// Opens the buffer's bytes, up to its length, to RDMA. That takes one of the card's regions.
    ///
    /// After a failure the buffer comes back, unless the agent has gone.
    pub fn expose(self, access: Access) -> std::result::Result<Window, Failed> {
        self.open(access, false)
    }

    /// As [`expose`](Self::expose), and peers may also carry out [atomics](crate::Work::fetch_add)
    /// on each 8 bytes from the start. While they do, [`Window::read`] may see a word half changed.
    pub fn expose_with_atomics(self, access: Access) -> std::result::Result<Window, Failed> {
        self.open(access, true)
    }

    fn open(self, access: Access, atomics: bool) -> std::result::Result<Window, Failed> {
        let buffer = ManuallyDrop::new(self);
        let (start, length) = buffer.extent();
        let attributes = MemoryAttributes {
            remote_read: access.reads(),
            remote_write: access.writes(),
            ..MemoryAttributes::default()
        };
        let nic = buffer.block().nic();
        // SAFETY: a window keeps its bytes allocated, and all its access to them is atomic.
        match unsafe { nic.register_with(start, length, &attributes, atomics) } {
            Ok(handle) => Ok(Window { buffer, handle }),
            // The region may have been made.
            Err(Error::AgentGone) => Err(Error::AgentGone.into()),
            Err(error) => Err(Failed::new(error, ManuallyDrop::into_inner(buffer))),
        }
    }
}

impl Window {
    /// What a peer needs in order to reach it.
    pub fn remote(&self) -> Remote {
        let (start, length) = self.buffer.extent();
        Remote {
            address: start as u64,
            length: length as u64,
            handle: self.handle.0,
        }
    }

    /// Copies bytes out, from `offset` on. Those that a peer is writing may be old or new.
    ///
    /// # Panics
    /// If the range runs past the end.
    #[track_caller]
    pub fn read(&self, offset: usize, bytes: &mut [u8]) {
        let source = &self[offset..][..bytes.len()];
        for (byte, source) in bytes.iter_mut().zip(source) {
            *byte = source.load(Ordering::Acquire);
        }
    }

    /// Copies bytes in, from `offset` on.
    ///
    /// # Panics
    /// If the range runs past the end.
    #[track_caller]
    pub fn write(&self, offset: usize, bytes: &[u8]) {
        for (target, byte) in self[offset..][..bytes.len()].iter().zip(bytes) {
            target.store(*byte, Ordering::Release);
        }
    }

    /// Shuts peers out, even in mid-transfer, and gives the buffer back. A peer that uses the
    /// window afterwards is refused, which breaks a reliable connection.
    ///
    /// It fails only if the agent has gone, and then the memory is leaked.
    pub fn close(self) -> Result<Buffer> {
        let mut window = ManuallyDrop::new(self);
        // SAFETY: the window is neither used nor dropped afterwards.
        unsafe { window.release() }
    }

    /// # Safety
    /// It must be the last use of the window.
    unsafe fn release(&mut self) -> Result<Buffer> {
        let (start, _) = self.buffer.extent();
        self.buffer.block().nic().deregister(start, self.handle)?;
        // SAFETY: the caller uses the field no more.
        Ok(unsafe { ManuallyDrop::take(&mut self.buffer) })
    }
}

impl Deref for Window {
    type Target = [AtomicU8];

    #[inline]
    fn deref(&self) -> &[AtomicU8] {
        let (start, length) = self.buffer.extent();
        // SAFETY: the bytes are initialised, and this is the only view of them while `self` lasts.
        unsafe { slice::from_raw_parts(start.cast(), length) }
    }
}

impl Drop for Window {
    fn drop(&mut self) {
        // SAFETY: nothing follows a drop.
        mem::drop(unsafe { self.release() });
    }
}

impl fmt::Debug for Window {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Window({:x?})", self.remote())
    }
}

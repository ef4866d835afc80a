//! Registering memory, and the library's own record of what is registered.
//!
//! [`access`] asks the kernel what a range allows. [`regions`] finds a region by its handle, for
//! each post, and through [`spans`] by an address.

mod access;
mod regions;
mod spans;

use viaduct_abi::Iova;
use viaduct_driver::Mapping;
use viaduct_driver::memory::pages_of;
use viaduct_driver::protocol::{Answer, Call, RegionSpec};

use super::session::answer;
use super::{MemoryAttributes, MemoryHandle, Nic, Tag};
use crate::error::{Error, Result};
use access::{Access, MAPS};
use regions::Region;

pub(super) use access::Probe;
pub(super) use regions::{Epoch, Regions};

const READ_ONLY: Error =
    Error::InvalidParameter("read-only memory cannot take RDMA Writes or atomics");
const NO_RANGE: Error = Error::InvalidParameter("the range is empty or wraps round");
const NO_SUCH_REGION: Error = Error::InvalidParameter("no region has that handle and that start");

/// A region, as [`Nic::find_region`] gives it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Registration {
    /// Its handle.
    pub handle: MemoryHandle,
    /// The address of its first byte.
    pub address: usize,
    /// In bytes.
    pub length: usize,
    /// What it was registered with, or last given.
    pub attributes: MemoryAttributes,
    /// Whether the card may write it, as descriptors and receives need.
    pub writable: bool,
    /// Whether a peer may carry out atomics in it.
    pub remote_atomic: bool,
}

impl Nic {
    /// Lets the card use `length` bytes of this process, where they lie and at any alignment.
    ///
    /// Memory that is read-only can be sent from, but can hold neither a descriptor nor a receive.
    ///
    /// # Safety
    /// The memory must stay allocated while a posted descriptor lies in it or names it, and with
    /// `remote_write` or `remote_read` until it is deregistered. With `remote_write` it can change
    /// at any time, so no Rust reference may point into it while a peer might write.
    ///
    /// A deregistration that fails with [`Error::AgentGone`] does not give the memory back.
    pub unsafe fn register(
        &self,
        address: *const u8,
        length: usize,
        attributes: &MemoryAttributes,
    ) -> Result<MemoryHandle> {
        // SAFETY: the caller's promise is the same.
        unsafe { self.register_with(address, length, attributes, false) }
    }

    /// # Safety
    /// As for [`register`](Self::register) and [`set_remote_atomic`](Self::set_remote_atomic).
    pub(crate) unsafe fn register_with(
        &self,
        address: *const u8,
        length: usize,
        attributes: &MemoryAttributes,
        remote_atomic: bool,
    ) -> Result<MemoryHandle> {
        let (address, length) = (address as u64, length as u64);
        let pages = pages_of(address, length).ok_or(NO_RANGE)?;
        let unknown = |cause| Error::System(format!("cannot read {MAPS} ({cause})"));
        let writable = match access::of(pages.clone()).map_err(unknown)? {
            Access::None => Err(Error::InvalidParameter(
                "the range is not all mapped and readable",
            )),
            Access::Read if attributes.remote_write || remote_atomic => Err(READ_ONLY),
            access => Ok(access == Access::ReadWrite),
        }?;
        let tag = self.tag_or_default(attributes.tag);
        let mapping = Mapping {
            address: pages.start,
            bytes: pages.end - pages.start,
            iova: Iova::default(),
            writable,
        };
        let _turn = self.session.turn()?;
        // SAFETY: the card keeps to the bytes of the region, for which the caller vouches.
        let iova = unsafe { self.session.map(mapping) }?;
        let call = Call::Register(RegionSpec {
            address,
            length,
            iova: Iova(iova.0 + (address - pages.start)),
            tag: tag.0,
            writable,
            remote_write: attributes.remote_write,
            remote_read: attributes.remote_read,
            remote_atomic,
        });
        let answer = self.session.call_or_release(call, iova)?;
        let handle = answer!(answer, Answer::Region(handle) => MemoryHandle(handle.0));
        let region = Region {
            handle,
            address,
            length,
            writable,
            remote_atomic,
            tag,
            attributes: *attributes,
            iova,
        };
        self.session.regions.change(|all| all.insert(region));
        Ok(handle)
    }

    /// Ends the registration that starts at `address`. Afterwards neither the card nor the library
    /// touches that memory through this handle. The memory need no longer be mapped.
    ///
    /// A descriptor in the region that is still posted counts as failed, and can be taken back. The
    /// card may yet use its buffers, and then reports [`ErrorCode::CompletionProtection`].
    ///
    /// [`ErrorCode::CompletionProtection`]: super::ErrorCode::CompletionProtection
    pub fn deregister(&self, address: *const u8, handle: MemoryHandle) -> Result<()> {
        let _turn = self.session.turn()?;
        let region = (self.session.regions).change(|all| all.remove(address as u64, handle));
        let region = region.ok_or(NO_SUCH_REGION)?;
        let handle = viaduct_abi::MemoryHandle(handle.0);
        self.session.call(Call::Deregister(handle))?;
        self.session.release(region.iova)
    }

    /// Finds a region of this NIC handle that holds all of a range, and has `tag`, where `None`
    /// stands for the default tag. Of several it gives one that reaches furthest past the range.
    ///
    /// It makes no system call, and its time grows with the logarithm of the number of regions. It
    /// knows only of registrations: memory that was unmapped without being deregistered is found.
    pub fn find_region(
        &self,
        address: *const u8,
        length: usize,
        tag: Option<Tag>,
    ) -> Result<Option<Registration>> {
        self.session.check_open()?;
        let (start, tag) = (address as u64, self.tag_or_default(tag));
        let end = start.checked_add(length as u64).filter(|end| *end > start);
        let end = end.ok_or(NO_RANGE)?;
        let region = (self.session).with_regions(|all| all.holding(tag, start, end));
        Ok(region.map(|region| Registration {
            handle: region.handle,
            address: region.address as usize,
            length: region.length as usize,
            attributes: region.attributes,
            writable: region.writable,
            remote_atomic: region.remote_atomic,
        }))
    }

    /// The attributes of the registration that starts at `address`.
    pub fn memory_attributes(
        &self,
        address: *const u8,
        handle: MemoryHandle,
    ) -> Result<MemoryAttributes> {
        let region = (self.session).with_regions(|all| all.starting_at(address as u64, handle));
        Ok(region.ok_or(NO_SUCH_REGION)?.attributes)
    }

    /// Changes the attributes of the registration that starts at `address`; its handle stays. On
    /// return, no access that only the former attributes allowed is under way.
    ///
    /// # Safety
    /// As for [`register`](Self::register) with these attributes.
    pub unsafe fn set_memory_attributes(
        &self,
        address: *const u8,
        handle: MemoryHandle,
        attributes: &MemoryAttributes,
    ) -> Result<()> {
        self.change_region(address, handle, |region| {
            region.tag = self.tag_or_default(attributes.tag);
            region.attributes = *attributes;
        })
    }

    /// Sets whether peers may carry out atomics in the registration that starts at `address`, through
    /// VIs that allow it too. At first they may not. The right is independent of those to read and
    /// to write. On return, no atomic that only the former setting allowed is under way.
    ///
    /// # Safety
    /// While it is allowed, as for [`register`](Self::register) with `remote_write`.
    pub unsafe fn set_remote_atomic(
        &self,
        address: *const u8,
        handle: MemoryHandle,
        allowed: bool,
    ) -> Result<()> {
        self.change_region(address, handle, |region| region.remote_atomic = allowed)
    }

    fn change_region(
        &self,
        address: *const u8,
        handle: MemoryHandle,
        change: impl FnOnce(&mut Region),
    ) -> Result<()> {
        let _turn = self.session.turn()?;
        let region = (self.session).with_regions(|all| all.starting_at(address as u64, handle));
        let mut region = region.ok_or(NO_SUCH_REGION)?;
        change(&mut region);
        if (region.attributes.remote_write || region.remote_atomic) && !region.writable {
            return Err(READ_ONLY);
        }
        self.session.call(Call::SetRegion {
            handle: viaduct_abi::MemoryHandle(handle.0),
            tag: region.tag.0,
            remote_write: region.attributes.remote_write,
            remote_read: region.attributes.remote_read,
            remote_atomic: region.remote_atomic,
        })?;
        self.session.regions.change(|all| all.insert(region));
        Ok(())
    }
}

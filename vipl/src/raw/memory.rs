//! Registering memory.

use viaduct_abi::Iova;
use viaduct_driver::Mapping;
use viaduct_driver::memory::pages_of;
use viaduct_driver::protocol::{Answer, Call, RegionSpec};

use super::access::{self, Access};
use super::regions::Region;
use super::session::answer;
use super::{MemoryAttributes, MemoryHandle, Nic};
use crate::error::{Error, Result};

const NO_SUCH_REGION: Error = Error::InvalidParameter("no region has that handle and that start");

impl Nic {
    /// Lets the card use `length` bytes of this process, where they lie and at any alignment.
    ///
    /// Memory that is read-only can be sent from, but can hold neither a descriptor nor a receive.
    ///
    /// # Safety
    /// The memory must stay allocated while a posted descriptor lies in it or names it, and with
    /// `remote_write` or `remote_read` until it is deregistered. With `remote_write` it can change
    /// at any time, so no Rust reference may point into it while a peer might write.
    pub unsafe fn register(
        &self,
        address: *const u8,
        length: usize,
        attributes: &MemoryAttributes,
    ) -> Result<MemoryHandle> {
        let (address, length) = (address as u64, length as u64);
        let pages = pages_of(address, length);
        let pages = pages.ok_or(Error::InvalidParameter("the range is empty or wraps round"))?;
        let writable = match access::of(pages.clone()).map_err(Error::pin)? {
            Access::None => Err("the range is not all mapped and readable"),
            Access::Read if attributes.remote_write => {
                Err("read-only memory cannot take RDMA Writes")
            }
            access => Ok(access == Access::ReadWrite),
        };
        let writable = writable.map_err(Error::InvalidParameter)?;
        let tag = self.tag_or_default(attributes.tag);
        let mapping = Mapping {
            address: pages.start,
            bytes: pages.end - pages.start,
            iova: Iova::default(),
            writable,
        };
        let register = |Iova(first_page)| {
            self.session.call(Call::Register(RegionSpec {
                address,
                length,
                iova: Iova(first_page + (address - pages.start)),
                tag: tag.0,
                writable,
                remote_write: attributes.remote_write,
                remote_read: attributes.remote_read,
            }))
        };
        // SAFETY: the card keeps to the bytes of the region, for which the caller vouches.
        let (iova, answer) = unsafe { self.session.map(mapping, register) }?;
        let handle = answer!(answer, Answer::Region(handle) => MemoryHandle(handle.0));
        self.session.regions_mut().insert(Region {
            handle,
            address,
            length,
            writable,
            tag,
            attributes: *attributes,
            iova,
        });
        Ok(handle)
    }

    /// Ends the registration that starts at `address`. Afterwards neither the card nor the library
    /// touches that memory through this handle.
    pub fn deregister(&self, address: *const u8, handle: MemoryHandle) -> Result<()> {
        let region = self.session.regions_mut().remove(address as u64, handle);
        let region = region.ok_or(NO_SUCH_REGION)?;
        let handle = viaduct_abi::MemoryHandle(handle.0);
        self.session.call(Call::Deregister(handle))?;
        self.session.release(region.iova)
    }

    /// The attributes of the registration that starts at `address`.
    pub fn memory_attributes(
        &self,
        address: *const u8,
        handle: MemoryHandle,
    ) -> Result<MemoryAttributes> {
        match self.session.regions().get(handle) {
            Some(region) if region.address == address as u64 => Ok(region.attributes),
            _ => Err(NO_SUCH_REGION),
        }
    }
}

//! A memory region. There is no cache: each is one registration, which ends when it is closed.

use std::sync::Arc;

use vipl::raw::{MemoryAttributes, MemoryHandle};

use crate::domain::Domain;
use crate::error::{Result, ensure};
use crate::sys::*;

const ACCESS: u64 = FI_SEND | FI_RECV | FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE;

pub struct Region {
    domain: Arc<Domain>,
    address: Address,
    /// Both its descriptor and its key. It is 0, which names nothing, if the region is empty.
    pub handle: MemoryHandle,
}

impl Region {
    /// # Safety
    /// As for [`vipl::raw::Nic::register`].
    pub unsafe fn register(
        domain: Arc<Domain>,
        address: Address,
        length: usize,
        access: u64,
    ) -> Result<Self> {
        // Some programs pass their capabilities, in which the kinds of transfer do no harm.
        ensure(access & !(ACCESS | FI_MSG | FI_RMA) == 0, FI_EINVAL)?;
        let attributes = MemoryAttributes {
            tag: Some(domain.tag),
            remote_write: access & FI_REMOTE_WRITE != 0,
            remote_read: access & FI_REMOTE_READ != 0,
        };
        let handle = match length {
            0 => MemoryHandle(0),
            // SAFETY: the caller's promise is the same.
            _ => unsafe { domain.nic().register(address as _, length, &attributes) }?,
        };
        Ok(Self {
            domain,
            address,
            handle,
        })
    }

    /// Ends the registration, and says whether the card is known to have let go of the memory.
    pub fn release(&mut self) -> bool {
        let handle = std::mem::take(&mut self.handle);
        handle.0 == 0 || (self.domain.nic().deregister(self.address as _, handle)).is_ok()
    }
}

impl Drop for Region {
    fn drop(&mut self) {
        self.release();
    }
}

//! Posting atomics.

use crate::ffi::{Handle, Return, call};
use crate::raw::{Atomic, Descriptor, MemoryHandle};

#[unsafe(no_mangle)]
pub unsafe extern "C" fn VipExtPostFetchAdd(
    vi: Handle,
    descriptor: *mut Descriptor,
    handle: MemoryHandle,
    addend: u64,
) -> Return {
    let operation = Atomic::FetchAdd(addend);
    // SAFETY: the header asks of its caller what `post_atomic` does.
    call(|| Ok(unsafe { vi.vi()?.post_atomic(descriptor, handle, operation) }?))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn VipExtPostCompareSwap(
    vi: Handle,
    descriptor: *mut Descriptor,
    handle: MemoryHandle,
    compare: u64,
    swap: u64,
) -> Return {
    let operation = Atomic::CompareSwap { compare, swap };
    // SAFETY: the header asks of its caller what `post_atomic` does.
    call(|| Ok(unsafe { vi.vi()?.post_atomic(descriptor, handle, operation) }?))
}

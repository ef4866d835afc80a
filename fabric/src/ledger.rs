//! The descriptors of one work queue or pool, and what each that is posted stands for.

use std::ptr;
use std::sync::{Arc, Mutex};

use vipl::raw::{Descriptor, MemoryHandle, status};

use crate::cq::Entry;
use crate::domain::Domain;
use crate::error::{Errno, Result, ensure};
use crate::lock;
use crate::region::Region;
use crate::sys::*;
use crate::work::{Buffer, Buffers, FullDescriptor, INJECT_BYTES, Style, Work};

/// A slot is a descriptor and then, in a send queue, room for an injected payload.
const UNIT: usize = size_of::<FullDescriptor>();

pub struct Ledger {
    /// Of a leaked slice, as the card writes it while others hold references to the ledger.
    memory: Address,
    stride: usize,
    region: Region,
    rules: Rules,
    state: Mutex<State>,
}

#[derive(Clone, Copy)]
pub struct Rules {
    pub depth: usize,
    pub injects: bool,
    /// The flags of calls that take none.
    pub op_flags: u64,
    /// A success has an entry only with `FI_COMPLETION`.
    pub selective: bool,
}

struct State {
    posted: Vec<Option<Posted>>,
    vacant: Vec<usize>,
    /// How many descriptors have ever been posted.
    count: u64,
    /// The status of the first piece that failed, of a transfer whose last piece is yet to come.
    failure: Option<u32>,
}

#[derive(Clone, Copy)]
struct Posted {
    entry: Entry,
    /// Its place in the order of posting.
    number: u64,
    is_last: bool,
    tells_success: bool,
    tells_failure: bool,
}

impl Ledger {
    pub fn new(domain: &Arc<Domain>, rules: Rules) -> Result<Self> {
        let stride = UNIT + usize::from(rules.injects) * INJECT_BYTES.next_multiple_of(UNIT);
        let bytes = rules.depth * stride;
        let mut memory = vec![FullDescriptor::default(); bytes / UNIT].into_boxed_slice();
        // SAFETY: the memory is freed only once the region has been released.
        let region =
            unsafe { Region::register(domain.clone(), memory.as_mut_ptr() as _, bytes, 0) }?;
        Ok(Self {
            memory: Box::into_raw(memory).cast::<u8>() as Address,
            stride,
            region,
            rules,
            state: Mutex::new(State {
                posted: vec![None; rules.depth],
                vacant: (0..rules.depth).rev().collect(),
                count: 0,
                failure: None,
            }),
        })
    }

    pub fn depth(&self) -> usize {
        self.rules.depth
    }

    /// Whether it holds work of which the program will hear no more, and so may think done.
    pub fn holds_untold(&self) -> bool {
        let state = lock(&self.state);
        (state.posted.iter().flatten()).any(|posted| !posted.tells_success)
    }

    /// Writes the descriptors of `work`, and has `submit` post each. All fit, or none is posted.
    ///
    /// # Safety
    /// The buffers of an inject must be readable.
    pub unsafe fn post(
        &self,
        work: &Work,
        submit: impl Fn(*mut Descriptor, MemoryHandle) -> std::result::Result<(), vipl::Error>,
    ) -> Result<()> {
        let (flags, pieces) = (work.check(self.rules.op_flags)?, work.pieces());
        let is_told = !matches!(work.style, Style::Inject);
        let mut state = lock(&self.state);
        ensure(state.vacant.len() >= pieces, FI_EAGAIN)?;
        for piece in 0..pieces {
            let slot = state.vacant[state.vacant.len() - 1];
            let place = (self.memory + slot * self.stride) as *mut FullDescriptor;
            let mut work = *work;
            // SAFETY: the slot is vacant. Only a send queue's work passes the check with
            // `FI_INJECT`, and then its payload fits.
            unsafe {
                if flags & FI_INJECT != 0 {
                    work.buffers = self.copy(&work.buffers, place.add(1).cast());
                }
                place.write(work.descriptor(piece));
            }
            submit(place.cast(), self.region.handle)?;
            state.vacant.pop();
            state.count += 1;
            state.posted[slot] = Some(Posted {
                entry: Entry::new(work.context, work.operation()),
                number: state.count,
                is_last: piece + 1 == pieces,
                tells_success: is_told && (!self.rules.selective || flags & FI_COMPLETION != 0),
                tells_failure: is_told,
            });
        }
        Ok(())
    }

    /// # Safety
    /// The buffers must be readable, and `to` must be a part of the ledger that holds them all.
    unsafe fn copy(&self, buffers: &Buffers, to: *mut u8) -> Buffers {
        let mut length = 0;
        for buffer in buffers.iter().filter(|buffer| buffer.length > 0) {
            // SAFETY: the caller vouches for both.
            unsafe { ptr::copy(buffer.address as *const u8, to.add(length), buffer.length) };
            length += buffer.length;
        }
        let mut copy = Buffers::default();
        copy[0] = Buffer {
            address: to as Address,
            length,
            desc: self.region.handle.0 as Address,
        };
        copy
    }

    /// Frees the slot of a descriptor that has been taken back. Gives its entry, if one is due.
    pub fn finish(&self, descriptor: Address, failure: Option<u32>) -> Option<Entry> {
        let slot = descriptor.checked_sub(self.memory)? / self.stride;
        let mut state = lock(&self.state);
        let posted = state.posted.get_mut(slot)?.take()?;
        state.vacant.push(slot);
        state.failure = state.failure.or(failure);
        let mut entry = posted.is_last.then_some(posted.entry)?;
        if let Some(status) = state.failure.take() {
            let entry = entry.failed(Errno::of_status(status), status);
            return posted.tells_failure.then_some(entry);
        }
        if entry.flags & FI_RECV != 0 {
            // SAFETY: it is this slot's, the card has finished with it, and the lock is held.
            let done = unsafe { &*((self.memory + slot * self.stride) as *const FullDescriptor) };
            entry.length = done.length as usize;
            if done.status & status::OP_MASK == status::OP_REMOTE_RDMA_WRITE {
                entry.flags = FI_RMA | FI_REMOTE_WRITE;
            }
            if done.status & status::IMMEDIATE != 0 {
                entry.flags |= FI_REMOTE_CQ_DATA;
                entry.data = done.immediate.into();
            }
        }
        (posted.tells_success || entry.flags & FI_REMOTE_WRITE != 0).then_some(entry)
    }

    /// Fails all that is posted, as the agent has gone. The card may still own the slots.
    pub fn abandon(&self) -> Vec<Entry> {
        let mut state = lock(&self.state);
        let posted = state.posted.iter_mut().filter_map(Option::take);
        let mut told: Vec<_> = posted.filter(|it| it.is_last && it.tells_failure).collect();
        told.sort_by_key(|it| it.number);
        told.iter()
            .map(|it| it.entry.failed(Errno(FI_EIO), 0))
            .collect()
    }
}

impl Drop for Ledger {
    fn drop(&mut self) {
        if self.region.release() {
            let units = self.rules.depth * self.stride / UNIT;
            let memory = ptr::slice_from_raw_parts_mut(self.memory as *mut FullDescriptor, units);
            // SAFETY: this is the slice that `new` leaked, and the card can no longer reach it.
            drop(unsafe { Box::from_raw(memory) });
        }
    }
}

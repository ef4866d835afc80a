//! The table behind C's handles.
//!
//! A handle is a slot of the table and a serial number, not an address. So one that is stale, made
//! up or of the wrong kind is simply not found. Nor is a parent's, since a forked child starts with
//! an empty table.

use std::cell::UnsafeCell;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, OnceLock, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use super::address::HostBytes;
use super::management::Hosts;
use super::{Handle, Result, Return};
use crate::raw::{ConnectionRequest, Cq, CqId, Nic, Tag, Vi, ViId};

/// What C knows of a NIC handle, beyond the [`Nic`].
pub(super) struct OpenNic {
    pub nic: Nic,
    pub name: String,
    /// What `LocalNicAddress` points to.
    pub address: HostBytes,
    /// What `ADAddrArray` points to.
    pub hosts: OnceLock<Hosts>,
    pub name_service_running: AtomicBool,
}

#[derive(Clone)]
pub(super) enum Object {
    Nic(Arc<OpenNic>),
    Vi(Vi),
    Cq(Cq),
    Tag(Tag),
    Request(Arc<ConnectionRequest>),
}

/// What the core calls an object that a call must give back to C as a handle.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Name {
    Vi(ViId),
    Cq(CqId),
    Tag(Tag),
}

struct Entry {
    handle: Handle,
    /// The NIC handle that it was made through; null for a NIC handle.
    owner: Handle,
    object: Object,
}

struct Table {
    slots: Vec<Option<Entry>>,
    free: Vec<usize>,
    by_name: BTreeMap<(Handle, Name), Handle>,
}

/// No call into the core is made, and no object is dropped, while this is locked: both can wait.
struct Lock(UnsafeCell<RwLock<Table>>);

// SAFETY: only `forget_all` writes the cell, when the process has one thread.
unsafe impl Sync for Lock {}

static TABLE: Lock = Lock(UnsafeCell::new(RwLock::new(Table::EMPTY)));
/// It outlasts a fork, so that no handle of a child equals one of its parent's.
static SERIAL: AtomicU32 = AtomicU32::new(0);

#[inline]
fn lock() -> &'static RwLock<Table> {
    // SAFETY: see `forget_all`.
    unsafe { &*TABLE.0.get() }
}

#[inline]
fn table() -> RwLockReadGuard<'static, Table> {
    lock().read().unwrap_or_else(PoisonError::into_inner)
}

fn table_mut() -> RwLockWriteGuard<'static, Table> {
    lock().write().unwrap_or_else(PoisonError::into_inner)
}

/// Runs in the child of a fork. The old table is leaked, and its lock goes with it: a thread that
/// the child lacks may hold that, or one of an object's.
unsafe extern "C" fn forget_all() {
    // SAFETY: this is the only thread, and no code of the program's runs while the table is locked.
    unsafe { TABLE.0.get().write(RwLock::new(Table::EMPTY)) }
}

fn watch_for_forks() -> Result<()> {
    static CODE: OnceLock<i32> = OnceLock::new();
    // SAFETY: the handler only stores to memory.
    match CODE.get_or_init(|| unsafe { libc::pthread_atfork(None, None, Some(forget_all)) }) {
        0 => Ok(()),
        _ => Err(Return::ErrorResource),
    }
}

impl Entry {
    fn name(&self) -> Option<(Handle, Name)> {
        match &self.object {
            Object::Vi(vi) => Some((self.owner, Name::Vi(vi.id()))),
            Object::Cq(cq) => Some((self.owner, Name::Cq(cq.id()))),
            Object::Tag(tag) => Some((self.owner, Name::Tag(*tag))),
            _ => None,
        }
    }
}

impl Table {
    const EMPTY: Self = Self {
        slots: Vec::new(),
        free: Vec::new(),
        by_name: BTreeMap::new(),
    };

    #[inline]
    fn get(&self, handle: Handle) -> Option<&Entry> {
        let entry = self.slots.get(handle.slot())?.as_ref();
        entry.filter(|entry| entry.handle == handle)
    }

    fn remove(&mut self, handle: Handle) -> Option<Entry> {
        let entry = self
            .slots
            .get_mut(handle.slot())?
            .take_if(|entry| entry.handle == handle)?;
        self.free.push(handle.slot());
        // Another thread may have been given the same name already.
        if let Some(name) = entry.name()
            && self.by_name.get(&name) == Some(&handle)
        {
            self.by_name.remove(&name);
        }
        Some(entry)
    }
}

impl Handle {
    #[inline]
    fn slot(self) -> usize {
        self.0 as u32 as usize
    }

    /// Enters an object that was made through the NIC handle `owner`, unless that has been closed.
    pub(super) fn new(owner: Handle, object: Object) -> Result<Self> {
        watch_for_forks()?;
        let mut table = table_mut();
        if owner != Self::NULL && table.get(owner).is_none() {
            return Err(Return::InvalidParameter);
        }
        let slot = table.free.pop().unwrap_or(table.slots.len());
        if slot == table.slots.len() {
            table.slots.push(None);
        }
        let serial = SERIAL.fetch_add(1, Ordering::Relaxed) % u32::MAX + 1;
        let handle = Self((serial as usize) << u32::BITS | slot);
        let entry = Entry {
            handle,
            owner,
            object,
        };
        table
            .by_name
            .extend(entry.name().map(|name| (name, handle)));
        table.slots[slot] = Some(entry);
        Ok(handle)
    }

    /// Makes the handle stale. Of threads that race to do so, one succeeds.
    pub(super) fn forget(self) -> Result<()> {
        let entry = table_mut().remove(self);
        entry.map(drop).ok_or(Return::InvalidParameter)
    }

    /// Makes a NIC handle stale, and all that were made through it.
    pub(super) fn forget_with_children(self) -> Result<()> {
        let mut table = table_mut();
        let entries = table.slots.iter().flatten();
        let family = entries.filter(|entry| entry.handle == self || entry.owner == self);
        let family: Vec<_> = family.map(|entry| entry.handle).collect();
        let entries: Vec<_> = family.into_iter().map(|each| table.remove(each)).collect();
        drop(table);
        (!entries.is_empty())
            .then_some(())
            .ok_or(Return::InvalidParameter)
    }

    /// The handle of something that was made through this NIC handle.
    #[inline]
    pub(super) fn child(self, name: Name) -> Option<Self> {
        table().by_name.get(&(self, name)).copied()
    }

    #[inline]
    fn find<T>(self, pick: impl FnOnce(&Entry) -> Option<T>) -> Result<T> {
        table()
            .get(self)
            .and_then(pick)
            .ok_or(Return::InvalidParameter)
    }

    /// The NIC handle that this one was made through.
    #[inline]
    pub(super) fn owner(self) -> Result<Self> {
        self.find(|entry| Some(entry.owner))
    }

    pub(super) fn nic(self) -> Result<Arc<OpenNic>> {
        self.find(|entry| match &entry.object {
            Object::Nic(nic) => Some(nic.clone()),
            _ => None,
        })
    }

    #[inline]
    pub(super) fn vi(self) -> Result<Vi> {
        self.find(|entry| match &entry.object {
            Object::Vi(vi) => Some(vi.clone()),
            _ => None,
        })
    }

    #[inline]
    pub(super) fn cq(self) -> Result<Cq> {
        self.find(|entry| match &entry.object {
            Object::Cq(cq) => Some(cq.clone()),
            _ => None,
        })
    }

    pub(super) fn request(self) -> Result<Arc<ConnectionRequest>> {
        self.find(|entry| match &entry.object {
            Object::Request(request) => Some(request.clone()),
            _ => None,
        })
    }

    /// The tag, if it was made through the NIC handle `owner`.
    pub(super) fn tag(self, owner: Handle) -> Result<Tag> {
        self.find(|entry| match entry.object {
            Object::Tag(tag) if entry.owner == owner => Some(tag),
            _ => None,
        })
    }

    /// Reads the `Ptag` of an attribute struct.
    pub(super) fn optional_tag(self, owner: Handle) -> Result<Option<Tag>> {
        let tag = (self != Self::NULL).then(|| self.tag(owner));
        tag.transpose().map_err(|_| Return::InvalidPtag)
    }

    /// The `Ptag` for an attribute struct, given the NIC handle.
    pub(super) fn of_tag(owner: Handle, tag: Option<Tag>) -> Self {
        tag.and_then(|tag| owner.child(Name::Tag(tag)))
            .unwrap_or(Self::NULL)
    }
}

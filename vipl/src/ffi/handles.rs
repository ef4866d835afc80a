//! The table behind C's handles.
//!
//! A handle is a slot of the table and a serial number, not an address. So one that is stale, made
//! up or of the wrong kind is simply not found. Nor is a parent's, since a forked child starts with
//! an empty table.
//!
//! A handle also names the stripe to look it up under. A VI's names the VI's own, so that one lock
//! does for a whole post.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, OnceLock};

use super::address::HostBytes;
use super::management::Hosts;
use super::{Handle, Result, Return};
use crate::raw::stripes::{Common, Key, Stripe};
use crate::raw::{
    Bundle, ConnectionRequest, Cq, CqId, EventQueue, Listener, Nic, Pool, PoolId, PortRequest, Tag,
    Vi, ViId,
};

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
    Pool(Pool),
    Tag(Tag),
    Request(Arc<ConnectionRequest>),
    Bundle(Arc<Bundle>),
    EventQueue(Arc<EventQueue>),
    Listener(Arc<Listener>),
    PortRequest(Arc<PortRequest>),
}

/// What the core calls an object that a call must give back to C as a handle.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Name {
    Vi(ViId),
    Cq(CqId),
    Pool(PoolId),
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

/// From its top, a handle has 32 bits of serial number, then its slot, and then its stripe's mark.
const SLOT_SHIFT: u32 = Stripe::MARK_BITS;
const SLOTS: usize = 1 << (u32::BITS - SLOT_SHIFT);

/// Nothing that can wait is called, and no object is dropped, while this is locked.
static TABLE: Common<Table> = Common::new(Table::EMPTY);
/// It outlasts a fork, so that no handle of a child equals one of its parent's.
static SERIAL: AtomicU32 = AtomicU32::new(0);

/// Runs in the child of a fork. The old table is leaked, as a thread that the child lacks may hold
/// the lock of one of its objects.
extern "C" fn forget_all() {
    TABLE.change(|table| std::mem::forget(std::mem::replace(table, Table::EMPTY)));
}

fn watch_for_forks() -> Result<()> {
    static CODE: OnceLock<i32> = OnceLock::new();
    // SAFETY: the handler only takes stripes and stores to memory. Opening a card has registered
    // the one that frees the stripes, which therefore runs first.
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
            Object::Pool(pool) => Some((self.owner, Name::Pool(pool.id()))),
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
        (self.0 as u32 >> SLOT_SHIFT) as usize
    }

    #[inline]
    pub(super) fn stripe(self) -> &'static Stripe {
        Stripe::marked(self.0)
    }

    /// Enters an object that was made through the NIC handle `owner`, unless that has been closed.
    pub(super) fn new(owner: Handle, object: Object) -> Result<Self> {
        watch_for_forks()?;
        let stripe = match &object {
            Object::Vi(vi) => vi.stripe(),
            _ => Stripe::next(),
        };
        TABLE.change(|table| {
            if owner != Self::NULL && table.get(owner).is_none() {
                return Err(Return::InvalidParameter);
            }
            let slot = table.free.pop().unwrap_or(table.slots.len());
            if slot == SLOTS {
                return Err(Return::ErrorResource);
            } else if slot == table.slots.len() {
                table.slots.push(None);
            }
            let serial = SERIAL.fetch_add(1, Ordering::Relaxed) % u32::MAX + 1;
            let place = slot << SLOT_SHIFT | stripe.mark();
            let handle = Self((serial as usize) << u32::BITS | place);
            let entry = Entry {
                handle,
                owner,
                object: object.clone(),
            };
            (table.by_name).extend(entry.name().map(|name| (name, handle)));
            table.slots[slot] = Some(entry);
            Ok(handle)
        })
    }

    /// Makes the handle stale. Of threads that race to do so, one succeeds.
    pub(super) fn forget(self) -> Result<()> {
        let entry = TABLE.change(|table| table.remove(self));
        entry.map(drop).ok_or(Return::InvalidParameter)
    }

    /// Makes a NIC handle stale, and all that were made through it.
    pub(super) fn forget_with_children(self) -> Result<()> {
        let entries = TABLE.change(|table| {
            let entries = table.slots.iter().flatten();
            let family = entries.filter(|entry| entry.handle == self || entry.owner == self);
            let family: Vec<_> = family.map(|entry| entry.handle).collect();
            Vec::from_iter(family.into_iter().map(|each| table.remove(each)))
        });
        (!entries.is_empty())
            .then_some(())
            .ok_or(Return::InvalidParameter)
    }

    /// The handle of something that was made through this NIC handle.
    #[inline]
    pub(super) fn child(self, name: Name) -> Option<Self> {
        let find = |table: &Table| table.by_name.get(&(self, name)).copied();
        TABLE.read(self.stripe(), find)
    }

    /// The same for the NIC handle that this one was made through. It takes this handle's stripe, so
    /// the threads of one NIC handle do not meet here.
    #[inline]
    pub(super) fn sibling(self, name: Name) -> Option<Self> {
        let find = |table: &Table| table.by_name.get(&(table.get(self)?.owner, name)).copied();
        TABLE.read(self.stripe(), find)
    }

    #[inline]
    fn find<T>(self, pick: impl FnOnce(&Entry) -> Option<T>) -> Result<T> {
        let found = TABLE.read(self.stripe(), |table| table.get(self).and_then(pick));
        found.ok_or(Return::InvalidParameter)
    }

    /// Its VI, for a thread that holds its stripe.
    #[inline(always)]
    pub(super) fn vi_under<'a>(self, key: &Key<'a>) -> Option<&'a Vi> {
        match TABLE.get(key.pass()).slots.get(self.slot())? {
            Some(Entry {
                object: Object::Vi(vi),
                handle,
                ..
            }) if *handle == self => Some(vi),
            _ => None,
        }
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

    /// For an argument that may be null.
    pub(super) fn optional_cq(self) -> Result<Option<Cq>> {
        (self != Self::NULL).then(|| self.cq()).transpose()
    }

    #[inline]
    pub(super) fn pool(self) -> Result<Pool> {
        self.find(|entry| match &entry.object {
            Object::Pool(pool) => Some(pool.clone()),
            _ => None,
        })
    }

    pub(super) fn request(self) -> Result<Arc<ConnectionRequest>> {
        self.find(|entry| match &entry.object {
            Object::Request(request) => Some(request.clone()),
            _ => None,
        })
    }

    pub(super) fn bundle(self) -> Result<Arc<Bundle>> {
        self.find(|entry| match &entry.object {
            Object::Bundle(bundle) => Some(bundle.clone()),
            _ => None,
        })
    }

    pub(super) fn event_queue(self) -> Result<Arc<EventQueue>> {
        self.find(|entry| match &entry.object {
            Object::EventQueue(events) => Some(events.clone()),
            _ => None,
        })
    }

    pub(super) fn listener(self) -> Result<Arc<Listener>> {
        self.find(|entry| match &entry.object {
            Object::Listener(listener) => Some(listener.clone()),
            _ => None,
        })
    }

    pub(super) fn port_request(self) -> Result<Arc<PortRequest>> {
        self.find(|entry| match &entry.object {
            Object::PortRequest(request) => Some(request.clone()),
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

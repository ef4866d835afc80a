//! Bundles.

use std::ffi::c_ulong;
use std::sync::Arc;

use viaduct_driver::protocol::MAX_DISCRIMINATOR_BYTES;

use super::{ViAddress, ViOptions};
use crate::ffi::handles::{Name, Object};
use crate::ffi::{Handle, Output, Result, Return, ViAttributes, call, input, timeout_of};
use crate::raw::{self, Bundle, Outcomes, Vi};

/// `VIP_EXT_PARTNER`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Partner {
    pub index: c_ulong,
    pub host: [u8; 4],
    pub own_length: u16,
    pub sought_length: u16,
    pub own: [u8; MAX_DISCRIMINATOR_BYTES],
    pub sought: [u8; MAX_DISCRIMINATOR_BYTES],
}

/// `VIP_EXT_DIRECT_PARTNER`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct DirectPartner {
    pub index: c_ulong,
    pub address: ViAddress,
}

impl Partner {
    /// A discriminator that overruns its field stays too long, and so fails its own member.
    fn to_raw(self) -> raw::Partner {
        let cut = |bytes: &[u8], length: u16| {
            let mut bytes = bytes.to_vec();
            bytes.resize(usize::from(length).min(MAX_DISCRIMINATOR_BYTES + 1), 0);
            bytes
        };
        let own = cut(&self.own, self.own_length);
        raw::Partner::new(own, self.host.into(), cut(&self.sought, self.sought_length))
    }
}

/// An array that a call fills. It is checked before the call does anything.
struct Outputs<T>(*mut T);

impl<T> Outputs<T> {
    /// # Safety
    /// The pointer is null, or has room for `count` values until the call returns.
    unsafe fn new(pointer: *mut T, count: usize) -> Result<Self> {
        let is_valid = count == 0 || !pointer.is_null();
        (is_valid.then_some(Self(pointer))).ok_or(Return::InvalidParameter)
    }

    /// # Safety
    /// There are no more values than `new` was told.
    unsafe fn set(&self, values: impl IntoIterator<Item = T>) {
        for (index, value) in values.into_iter().enumerate() {
            // SAFETY: `new` was promised the room.
            unsafe { self.0.add(index).write_unaligned(value) }
        }
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn VipExtCreateBundle(
    nic: Handle,
    count: c_ulong,
    attributes: *const ViAttributes,
    options: *const ViOptions,
    send_cq: Handle,
    receive_cq: Handle,
    bundle: *mut Handle,
    members: *mut Handle,
) -> Return {
    call(|| {
        let count = count as usize;
        // SAFETY: the caller vouches for its pointers.
        let (attributes, options, output, members) = unsafe {
            (
                input(attributes)?,
                ViOptions::read(options)?,
                Output::new(bundle)?,
                Outputs::new(members, count)?,
            )
        };
        let open = nic.nic()?;
        let (send_cq, receive_cq) = (send_cq.optional_cq()?, receive_cq.optional_cq()?);
        let attributes = attributes.to_raw(nic)?;
        let (send_cq, receive_cq) = (send_cq.as_ref(), receive_cq.as_ref());
        let bundle = (open.nic).create_bundle(count, &attributes, &options, send_cq, receive_cq)?;
        let vis = bundle.iter().cloned().map(Object::Vi).collect::<Vec<_>>();
        let mut handles = Vec::with_capacity(count + 1);
        for object in vis.into_iter().chain([Object::Bundle(Arc::new(bundle))]) {
            handles.push(Handle::new(nic, object).inspect_err(|_| forget_all(&handles))?);
        }
        output.set(handles[count]);
        // SAFETY: there is room for so many.
        unsafe { members.set(handles.into_iter().take(count)) };
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn VipExtDestroyBundle(bundle: Handle) -> Return {
    call(|| {
        let (nic, members) = (bundle.owner()?, bundle.bundle()?);
        bundle.forget()?;
        // Their numbers may pass to other VIs as soon as they are free.
        forget_all(&Vec::from_iter(
            members.iter().filter_map(|vi| handle_of(nic, vi)),
        ));
        Ok(members.destroy()?)
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn VipExtConnectBundle(
    bundle: Handle,
    count: c_ulong,
    partners: *const Partner,
    timeout: c_ulong,
    outcomes: *mut Return,
) -> Return {
    let split = |partner: Partner| (partner.index as usize, partner.to_raw());
    let connect = |bundle: &Bundle, partners| bundle.connect(partners, timeout_of(timeout));
    // SAFETY: the caller vouches for its pointers.
    call(|| unsafe { connect_each(bundle, count, partners, outcomes, split, connect) })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn VipExtConnectBundleDirect(
    bundle: Handle,
    count: c_ulong,
    partners: *const DirectPartner,
    outcomes: *mut Return,
) -> Return {
    let split = |partner: DirectPartner| (partner.index as usize, partner.address.to_raw());
    let connect = |bundle: &Bundle, partners| bundle.connect_direct(partners);
    // SAFETY: the caller vouches for its pointers.
    call(|| unsafe { connect_each(bundle, count, partners, outcomes, split, connect) })
}

/// # Safety
/// Each pointer is null, or is to an array of `count`.
unsafe fn connect_each<C, R>(
    bundle: Handle,
    count: c_ulong,
    partners: *const C,
    outcomes: *mut Return,
    split: impl Fn(C) -> (usize, R),
    connect: impl FnOnce(&Bundle, Vec<(usize, R)>) -> crate::error::Result<Outcomes>,
) -> Result<()> {
    let (bundle, count) = (bundle.bundle()?, count as usize);
    if count > bundle.len() {
        return Err(Return::InvalidParameter);
    }
    // SAFETY: the caller vouches for both, and a null pointer fails at the first partner.
    let (output, partners) = unsafe {
        let each = (0..count).map(|index| input(partners.wrapping_add(index)).map(&split));
        (
            Outputs::new(outcomes, count)?,
            each.collect::<Result<Vec<_>>>()?,
        )
    };
    let indices = Vec::from_iter(partners.iter().map(|(index, _)| *index));
    let outcomes = connect(&bundle, partners)?;
    let code = |index| outcomes.get(index)?.err().map(Return::from);
    // SAFETY: there is one for each partner.
    unsafe { output.set((indices.into_iter()).map(|it| code(it).unwrap_or(Return::Success))) };
    outcomes.check().or(Err(Return::NotDone))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn VipExtQueryBundleAddresses(
    bundle: Handle,
    addresses: *mut ViAddress,
) -> Return {
    call(|| {
        let bundle = bundle.bundle()?;
        // SAFETY: the caller vouches for the room, which is one address for each member.
        unsafe {
            let output = Outputs::new(addresses, bundle.len())?;
            output.set(bundle.addresses()?.into_iter().map(ViAddress::from_raw));
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn VipExtDisconnectBundle(bundle: Handle) -> Return {
    call(|| Ok(bundle.bundle()?.disconnect()?))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn VipExtReplaceMember(
    bundle: Handle,
    index: c_ulong,
    vi: *mut Handle,
) -> Return {
    call(|| {
        // SAFETY: the caller vouches for its pointer.
        let output = unsafe { Output::new(vi) }?;
        let (nic, bundle) = (bundle.owner()?, bundle.bundle()?);
        bundle.replace(index as usize)?;
        let member = &bundle[index as usize];
        let old = handle_of(nic, member);
        output.set(Handle::new(nic, Object::Vi(member.clone()))?);
        forget_all(old.as_slice());
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn VipExtFindMember(
    bundle: Handle,
    vi: Handle,
    index: *mut c_ulong,
) -> Return {
    call(|| {
        // SAFETY: the caller vouches for its pointer.
        let output = unsafe { Output::new(index) }?;
        let is_sibling = bundle.owner()? == vi.owner()?;
        let found = bundle.bundle()?.index_of(vi.vi()?.id());
        output.set(found.filter(|_| is_sibling).ok_or(Return::NoMatch)? as c_ulong);
        Ok(())
    })
}

fn handle_of(nic: Handle, vi: &Vi) -> Option<Handle> {
    nic.child(Name::Vi(vi.id()))
}

/// Any of them may have gone with their NIC handle.
fn forget_all(handles: &[Handle]) {
    handles.iter().for_each(|handle| _ = handle.forget());
}

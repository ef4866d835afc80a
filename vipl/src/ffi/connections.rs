//! Client/server and peer-to-peer connection.

use std::ffi::c_ulong;
use std::sync::Arc;

use super::address::Address;
use super::handles::Object;
use super::{Handle, NetAddress, Output, Return, ViAttributes, call, timeout_of};
use crate::raw::{self, Vi};
use crate::{Error, error};

#[unsafe(no_mangle)]
pub unsafe extern "C" fn VipConnectWait(
    nic: Handle,
    local: *mut NetAddress,
    timeout: c_ulong,
    remote: *mut NetAddress,
    remote_attributes: *mut ViAttributes,
    request: *mut Handle,
) -> Return {
    call(|| {
        // SAFETY: the caller vouches for its pointers.
        let (local, remote, attributes, output) = unsafe {
            (
                Address::new(local)?,
                Address::new(remote)?,
                Output::new(remote_attributes)?,
                Output::new(request)?,
            )
        };
        let open = nic.nic()?;
        let request = open
            .nic
            .connect_wait(&local.discriminator()?, timeout_of(timeout))?;
        remote.set_host(request.host);
        remote.set_discriminator(&request.discriminator);
        attributes.set(ViAttributes::from_raw(&request.attributes, nic));
        output.set(Handle::new(nic, Object::Request(Arc::new(request)))?);
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn VipConnectAccept(request: Handle, vi: Handle) -> Return {
    call(|| {
        let outcome = request.request()?.accept(&vi.vi()?);
        if matches!(outcome, Ok(()) | Err(Error::Timeout | Error::Unreachable)) {
            let _ = request.forget();
        }
        Ok(outcome?)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn VipConnectReject(request: Handle) -> Return {
    call(|| {
        let spent = request.request()?;
        request.forget()?;
        Ok(spent.reject()?)
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn VipConnectRequest(
    vi: Handle,
    local: *mut NetAddress,
    remote: *mut NetAddress,
    timeout: c_ulong,
    remote_attributes: *mut ViAttributes,
) -> Return {
    call(|| {
        // SAFETY: the caller vouches for its pointers.
        let (local, remote, output) = unsafe {
            (
                Address::new(local)?,
                Address::new(remote)?,
                Output::new(remote_attributes)?,
            )
        };
        let (nic, vi) = (vi.owner()?, vi.vi()?);
        let (own, sought) = (local.discriminator()?, remote.discriminator()?);
        let attributes = vi.connect(&own, remote.host()?, &sought, timeout_of(timeout))?;
        output.set(ViAttributes::from_raw(&attributes, nic));
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn VipDisconnect(vi: Handle) -> Return {
    call(|| Ok(vi.vi()?.disconnect()?))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn VipConnectPeerRequest(
    vi: Handle,
    local: *mut NetAddress,
    remote: *mut NetAddress,
    timeout: c_ulong,
) -> Return {
    call(|| {
        // SAFETY: the caller vouches for its pointers.
        let (local, remote) = unsafe { (Address::new(local)?, Address::new(remote)?) };
        let vi = vi.vi()?;
        let (own, sought) = (local.discriminator()?, remote.discriminator()?);
        Ok(vi.peer_request(&own, remote.host()?, &sought, timeout_of(timeout))?)
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn VipConnectPeerDone(
    vi: Handle,
    remote_attributes: *mut ViAttributes,
) -> Return {
    // SAFETY: the caller vouches for its pointer.
    unsafe { peer_outcome(vi, remote_attributes, Vi::peer_done) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn VipConnectPeerWait(
    vi: Handle,
    remote_attributes: *mut ViAttributes,
) -> Return {
    // SAFETY: the caller vouches for its pointer.
    unsafe { peer_outcome(vi, remote_attributes, |vi| vi.peer_wait().map(Some)) }
}

unsafe fn peer_outcome(
    vi: Handle,
    remote_attributes: *mut ViAttributes,
    get: impl FnOnce(&Vi) -> error::Result<Option<raw::ViAttributes>>,
) -> Return {
    call(|| {
        // SAFETY: the caller vouches for its pointer.
        let output = unsafe { Output::new(remote_attributes) }?;
        let attributes = get(&vi.vi()?)?.ok_or(Return::NotDone)?;
        output.set(ViAttributes::from_raw(&attributes, Handle::NULL));
        Ok(())
    })
}

//! Making, querying, changing and destroying VIs.

use std::ffi::c_int;

use super::{
    Handle, Output, RELIABLE_DELIVERY, RELIABLE_RECEPTION, Result, Return, UNRELIABLE,
    ViAttributes, ViState, VipExtCreateVi, call, input,
};
use crate::raw::{self, Reliability};

#[unsafe(no_mangle)]
pub unsafe extern "C" fn VipCreateVi(
    nic: Handle,
    attributes: *const ViAttributes,
    send_cq: Handle,
    receive_cq: Handle,
    vi: *mut Handle,
) -> Return {
    // SAFETY: the caller vouches for its pointers.
    unsafe { VipExtCreateVi(nic, attributes, std::ptr::null(), send_cq, receive_cq, vi) }
}

#[unsafe(no_mangle)]
pub extern "C" fn VipDestroyVi(vi: Handle) -> Return {
    call(|| {
        vi.vi()?.destroy()?;
        vi.forget()
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn VipQueryVi(
    vi: Handle,
    state: *mut ViState,
    attributes: *mut ViAttributes,
    send_queue_empty: *mut c_int,
    receive_queue_empty: *mut c_int,
) -> Return {
    call(|| {
        // SAFETY: the caller vouches for its pointers.
        let (state, attributes, no_sends, no_receives) = unsafe {
            (
                Output::new(state)?,
                Output::new(attributes)?,
                Output::new(send_queue_empty)?,
                Output::new(receive_queue_empty)?,
            )
        };
        let (nic, status) = (vi.owner()?, vi.vi()?.query()?);
        state.set(match status.state {
            raw::ViState::Idle => ViState::Idle,
            raw::ViState::Connected => ViState::Connected,
            raw::ViState::ConnectPending => ViState::ConnectPending,
            raw::ViState::Error => ViState::Error,
        });
        attributes.set(ViAttributes::from_raw(&status.attributes, nic));
        no_sends.set((status.sends == 0).into());
        no_receives.set((status.receives == 0).into());
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn VipSetViAttributes(vi: Handle, attributes: *const ViAttributes) -> Return {
    call(|| {
        // SAFETY: the caller vouches for its pointer.
        let attributes = unsafe { input(attributes) }?;
        Ok(vi.vi()?.set_attributes(&attributes.to_raw(vi.owner()?)?)?)
    })
}

impl ViAttributes {
    pub(super) fn to_raw(self, nic: Handle) -> Result<raw::ViAttributes> {
        if self.qos != 0 {
            return Err(Return::InvalidQos);
        }
        Ok(raw::ViAttributes {
            reliability: match self.reliability {
                UNRELIABLE => Reliability::Unreliable,
                RELIABLE_DELIVERY => Reliability::Delivery,
                RELIABLE_RECEPTION => Reliability::Reception,
                _ => return Err(Return::InvalidReliabilityLevel),
            },
            max_transfer: self.max_transfer.try_into().or(Err(Return::InvalidMtu))?,
            tag: self.tag.optional_tag(nic)?,
            remote_write: self.remote_write != 0,
            remote_read: self.remote_read != 0,
        })
    }

    pub(super) fn from_raw(attributes: &raw::ViAttributes, nic: Handle) -> Self {
        Self {
            reliability: match attributes.reliability {
                Reliability::Unreliable => UNRELIABLE,
                Reliability::Delivery => RELIABLE_DELIVERY,
                Reliability::Reception => RELIABLE_RECEPTION,
            },
            max_transfer: attributes.max_transfer.into(),
            qos: 0,
            tag: Handle::of_tag(nic, attributes.tag),
            remote_write: attributes.remote_write.into(),
            remote_read: attributes.remote_read.into(),
        }
    }
}

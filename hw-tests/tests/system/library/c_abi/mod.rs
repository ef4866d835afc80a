//! The calls of `vipl.h`, as C makes them.
//!
//! Every pointer passed here is null or points to a live value of its type, and all descriptors
//! and buffers lie in arenas. That is the reason for each `unsafe` block.

#![allow(clippy::undocumented_unsafe_blocks)]

mod bad_input;
mod calls;
mod closing;
mod names;
mod stale;

use std::mem::MaybeUninit;
use std::ptr::null_mut;

use viaduct_sim::Context;
use vipl::ffi::*;
use vipl::raw::{Descriptor, MemoryHandle, Segment, status};

use super::{Arena, contents, message, on_one_node, on_two_nodes, read};

/// In milliseconds.
const PATIENCE: u64 = 20;
const ATTRIBUTES: ViAttributes = ViAttributes {
    reliability: RELIABLE_DELIVERY,
    max_transfer: 65536,
    qos: 0,
    tag: Handle::NULL,
    remote_write: 0,
    remote_read: 0,
};

/// Makes a call that has one output.
fn output<T>(call: impl FnOnce(*mut T) -> Return) -> Result<T, Return> {
    let mut value = MaybeUninit::uninit();
    match call(value.as_mut_ptr()) {
        Return::Success => Ok(unsafe { value.assume_init() }),
        code => Err(code),
    }
}

fn open() -> Handle {
    output(|nic| unsafe { VipOpenNic(c"/dev/via_eth0".as_ptr(), nic) }).unwrap()
}

fn create_tag(nic: Handle) -> Handle {
    output(|tag| unsafe { VipCreatePtag(nic, tag) }).unwrap()
}

fn create_cq(nic: Handle, entries: u64) -> Result<Handle, Return> {
    output(|cq| unsafe { VipCreateCQ(nic, entries, cq) })
}

fn create_vi(nic: Handle, attributes: ViAttributes, cq: Handle) -> Result<Handle, Return> {
    output(|vi| unsafe { VipCreateVi(nic, &attributes, Handle::NULL, cq, vi) })
}

fn register(
    nic: Handle,
    address: *const u8,
    length: usize,
    tag: Handle,
) -> Result<MemoryHandle, Return> {
    let attributes = MemoryAttributes {
        tag,
        ..MemoryAttributes::default()
    };
    output(|handle| unsafe { VipRegisterMem(nic, address, length as u64, &attributes, handle) })
}

fn arena(nic: Handle, tag: Handle) -> Arena {
    let arena = Arena::new();
    let handle = register(nic, arena.pointer(), Arena::BYTES, tag).unwrap();
    Arena { handle, ..arena }
}

/// The state and attributes of a VI, and whether each of its queues is empty.
fn query(vi: Handle) -> Result<(ViState, ViAttributes, [i32; 2]), Return> {
    let (mut attributes, mut sends, mut receives) = (ViAttributes::default(), -1, -1);
    let state = output(|state| unsafe {
        VipQueryVi(vi, state, &mut attributes, &mut sends, &mut receives)
    })?;
    Ok((state, attributes, [sends, receives]))
}

/// The code and the descriptor that a Done or Wait call gives.
fn taken(call: impl FnOnce(*mut *mut Descriptor) -> Return) -> (Return, *mut Descriptor) {
    let mut descriptor = std::ptr::dangling_mut();
    (call(&mut descriptor), descriptor)
}

/// A `VIP_NET_ADDRESS` with room to spare, in which unused bytes are 0xEE.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Address([u8; 40]);

impl Address {
    fn new(host: &[u8], discriminator: &[u8]) -> Self {
        let lengths = [host.len(), discriminator.len()].map(|length| (length as u16).to_ne_bytes());
        let used = [lengths.as_flattened(), host, discriminator].concat();
        Self(std::array::from_fn(|index| {
            used.get(index).copied().unwrap_or(0xEE)
        }))
    }

    fn of(nic: Handle, node: usize, discriminator: &[u8]) -> Self {
        let (name, mut found) = (format!("node{node}\0"), Self::new(&[], &[]));
        let code = unsafe { VipNSGetHostByName(nic, name.as_ptr().cast(), found.pointer(), 0) };
        assert_eq!(code, Return::Success);
        Self::new(&found.0[4..10], discriminator)
    }

    fn pointer(&mut self) -> *mut NetAddress {
        self.0.as_mut_ptr().cast()
    }
}

fn request(nic: Handle, vi: Handle) -> Result<ViAttributes, Return> {
    // The local host's bytes are left as garbage, as MPICH leaves them.
    let (mut local, mut remote) = (Address::new(&[0xAB; 6], b"me"), Address::of(nic, 1, b"you"));
    loop {
        match output(|peer| unsafe {
            VipConnectRequest(vi, local.pointer(), remote.pointer(), PATIENCE, peer)
        }) {
            Err(Return::NoMatch) => {}
            outcome => return outcome,
        }
    }
}

fn wait_for_request(nic: Handle) -> Handle {
    let (mut local, mut remote) = (Address::of(nic, 1, b"you"), Address::new(&[], &[]));
    let mut peer = ViAttributes::default();
    let request = output(|request| unsafe {
        VipConnectWait(
            nic,
            local.pointer(),
            INFINITE,
            remote.pointer(),
            &mut peer,
            request,
        )
    });
    assert_eq!((remote, peer), (Address::of(nic, 0, b"me"), ATTRIBUTES));
    request.unwrap()
}

/// Node 0 requests, and node 1 accepts.
fn connect(context: &Context, nic: Handle, vi: Handle) {
    match context.node() {
        0 => assert_eq!(request(nic, vi), Ok(ATTRIBUTES)),
        _ => assert_eq!(VipConnectAccept(wait_for_request(nic), vi), Return::Success),
    }
}

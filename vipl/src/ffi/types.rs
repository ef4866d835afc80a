//! The types of `vipl.h`. A test holds the two to the same layout.

use std::ffi::{c_char, c_int, c_ulong, c_void};

use crate::raw::Descriptor;

/// `VIP_INFINITE`.
pub const INFINITE: c_ulong = 0xFFFF_FFFF;
/// `VIP_SERVICE_UNRELIABLE`.
pub const UNRELIABLE: u16 = 1;
/// `VIP_SERVICE_RELIABLE_DELIVERY`.
pub const RELIABLE_DELIVERY: u16 = 2;
/// `VIP_SERVICE_RELIABLE_RECEPTION`.
pub const RELIABLE_RECEPTION: u16 = 4;

/// `VIP_SMI_AUTODISCOVERY`.
pub const AUTODISCOVERY: c_ulong = 1;

/// `VIP_VI_CALLBACK`.
pub type ViCallback = unsafe extern "C" fn(*mut c_void, Handle, Handle, *mut Descriptor);
/// `VIP_CQ_CALLBACK`.
pub type CqCallback = unsafe extern "C" fn(*mut c_void, Handle, Handle, c_int);
/// `VIP_ERROR_HANDLER`.
pub type ErrorHandler = unsafe extern "C" fn(*mut c_void, *mut ErrorDescriptor);

/// Any of the handles that C holds as a `void *`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[repr(transparent)]
pub struct Handle(pub usize);

impl Handle {
    pub const NULL: Self = Self(0);
}

/// `VIP_RETURN`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub enum Return {
    Success,
    NotDone,
    InvalidParameter,
    ErrorResource,
    Timeout,
    Reject,
    InvalidReliabilityLevel,
    InvalidMtu,
    InvalidQos,
    InvalidPtag,
    InvalidRdmaRead,
    DescriptorError,
    InvalidState,
    ErrorNameService,
    NoMatch,
    NotReachable,
    ErrorNotSupported,
}

/// `VIP_VI_STATE`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub enum ViState {
    Idle,
    Connected,
    ConnectPending,
    Error,
}

/// `VIP_NET_ADDRESS`. The host's bytes and then the discriminator go on past its end.
#[derive(Debug)]
#[repr(C)]
pub struct NetAddress {
    pub host_length: u16,
    pub discriminator_length: u16,
    pub bytes: [u8; 1],
}

/// `VIP_VI_ATTRIBUTES`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct ViAttributes {
    pub reliability: u16,
    pub max_transfer: c_ulong,
    pub qos: usize,
    pub tag: Handle,
    pub remote_write: c_int,
    pub remote_read: c_int,
}

/// `VIP_MEM_ATTRIBUTES`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct MemoryAttributes {
    pub tag: Handle,
    pub remote_write: c_int,
    pub remote_read: c_int,
}

/// `VIP_NIC_ATTRIBUTES`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct NicAttributes {
    pub name: [c_char; 64],
    pub hardware_version: c_ulong,
    pub provider_version: c_ulong,
    pub address_length: u16,
    pub address: *const u8,
    pub thread_safe: c_int,
    pub max_discriminator: u16,
    pub max_registered_bytes: c_ulong,
    pub max_regions: c_ulong,
    pub max_region_bytes: c_ulong,
    pub max_vis: c_ulong,
    pub max_descriptors: c_ulong,
    pub max_segments: c_ulong,
    pub max_cqs: c_ulong,
    pub max_cq_entries: c_ulong,
    pub max_transfer: c_ulong,
    pub mtu: c_ulong,
    pub max_tags: c_ulong,
    pub reliability_levels: u16,
    pub rdma_read_levels: u16,
}

/// `VIP_AUTODISCOVERY_LIST`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct AutodiscoveryList {
    pub hops: c_ulong,
    pub addresses: *mut *mut NetAddress,
    pub count: c_ulong,
}

/// `VIP_RESOURCE_CODE`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub enum Resource {
    Nic,
    Vi,
    Cq,
    Descriptor,
}

/// `VIP_ERROR_DESCRIPTOR`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct ErrorDescriptor {
    pub nic: Handle,
    pub vi: Handle,
    pub cq: Handle,
    pub descriptor: *mut Descriptor,
    pub operation: c_ulong,
    pub resource: Resource,
    /// The value of an [`ErrorCode`](crate::raw::ErrorCode).
    pub code: c_int,
}

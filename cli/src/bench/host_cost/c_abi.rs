//! Sending as a C program does.

use std::ffi::c_ulong;
use std::hint::black_box;
use std::net::Ipv4Addr;
use std::ptr::null_mut;

use anyhow::{Result, ensure};
use memmap2::{MmapMut, MmapRaw};
use viaduct_abi::queues::limit;
use vipl::ffi::{self, Handle, NetAddress, Return, ViAttributes};
use vipl::raw::{Descriptor, MemoryHandle, Segment};

use super::meter::{Meter, Sender};
use super::senders::{RECEIVER, Receiver, SENDER};
use crate::bench::PATIENCE;

const PATIENCE_MS: c_ulong = PATIENCE.as_millis() as c_ulong;

type Post = unsafe extern "C" fn(Handle, *mut Descriptor, MemoryHandle) -> Return;
type Done = unsafe extern "C" fn(Handle, *mut *mut Descriptor) -> Return;

pub struct CAbi {
    nic: Handle,
    vi: Handle,
    /// It tells when the send is done, and leaves it in its queue.
    cq: Handle,
    /// The descriptor, and then the message.
    memory: MmapRaw,
    region: MemoryHandle,
    receiver: Receiver,
}

/// Makes a call of the C ABI, which must succeed.
macro_rules! vip {
    ($name:ident($($argument:expr),*)) => {
        check(stringify!($name), ffi::$name($($argument),*))
    };
}

fn check(call: &str, code: Return) -> Result<()> {
    ensure!(code == Return::Success, "{call} gave {code:?}");
    Ok(())
}

impl CAbi {
    pub fn open(size: usize) -> Result<Self> {
        let mut this = Self {
            nic: Handle::NULL,
            vi: Handle::NULL,
            cq: Handle::NULL,
            memory: MmapMut::map_anon(size_of::<Descriptor>() + size)?.into(),
            region: MemoryHandle::default(),
            receiver: Receiver::open(size)?,
        };
        let mut attributes = ViAttributes {
            reliability: ffi::RELIABLE_DELIVERY,
            max_transfer: limit::MESSAGE_BYTES.into(),
            ..ViAttributes::default()
        };
        let mut ends = [SENDER, RECEIVER].map(|end| address(this.receiver.host, end));
        let [own, sought] = ends
            .each_mut()
            .map(|it| it.as_mut_ptr().cast::<NetAddress>());
        let (start, bytes) = (this.memory.as_ptr(), this.memory.len() as c_ulong);
        // SAFETY: each pointer is to what `vipl.h` asks for, and the memory outlasts the NIC handle.
        unsafe {
            vip!(VipOpenNic(c"/dev/via_eth0".as_ptr(), &mut this.nic))?;
            let (nic, none, plain) = (this.nic, Handle::NULL, Default::default());
            vip!(VipRegisterMem(nic, start, bytes, &plain, &mut this.region))?;
            vip!(VipCreateCQ(nic, 1, &mut this.cq))?;
            vip!(VipCreateVi(nic, &attributes, this.cq, none, &mut this.vi))?;
            vip!(VipConnectPeerRequest(this.vi, own, sought, PATIENCE_MS))?;
            vip!(VipConnectPeerWait(this.vi, &mut attributes))?;
        }
        Ok(this)
    }
}

impl Sender for CAbi {
    fn send(&mut self, message: &[u8], meter: &Meter) -> Result<[u64; 2]> {
        assert!(size_of::<Descriptor>() + message.len() <= self.memory.len());
        let (vi, region) = (self.vi, self.region);
        let descriptor = self.memory.as_mut_ptr().cast::<Descriptor>();
        let data = descriptor.wrapping_add(1).cast::<u8>();
        let segment = Segment::new(data, region, message.len() as u32);
        // A C compiler could not inline them either.
        let (post, done) = black_box::<(Post, Done)>((ffi::VipPostSend, ffi::VipSendDone));
        let (mut taken, mut which, mut is_receive) = (null_mut(), Handle::NULL, 0);
        // SAFETY: there is room for both, and the card has them only from the post until the reap.
        // After a failure nothing more is sent.
        let readings = unsafe {
            data.copy_from(message.as_ptr(), message.len());
            descriptor.write(Descriptor::send(&[segment]));
            let (code, posting) = meter.read(move || post(vi, descriptor, region))?;
            check("VipPostSend", code)?;
            vip!(VipCQWait(self.cq, PATIENCE_MS, &mut which, &mut is_receive))?;
            let output = &raw mut taken;
            let (code, reaping) = meter.read(move || done(vi, output))?;
            check("VipSendDone", code)?;
            [posting, reaping]
        };
        ensure!(taken == descriptor, "another descriptor came back");
        self.receiver.expect(message)?;
        Ok(readings)
    }
}

impl Drop for CAbi {
    fn drop(&mut self) {
        ffi::VipCloseNic(self.nic);
    }
}

/// The bytes of a `VIP_NET_ADDRESS`.
fn address(host: Ipv4Addr, discriminator: &[u8]) -> Vec<u8> {
    let host = [&host.octets()[..], &[0, 0]].concat();
    let lengths = [host.len(), discriminator.len()].map(|length| (length as u16).to_ne_bytes());
    [lengths.as_flattened(), &host, discriminator].concat()
}

//! The calls that post messages and RMA. Each is another spelling of one [`Work`].

use libc::iovec;

use super::object::body;
use super::{count, given, slice};
use crate::endpoint::Endpoint;
use crate::error::{Errno, Result, ensure};
use crate::shared::Shared;
use crate::sys::*;
use crate::work::{Buffer, Buffers, IOV_LIMIT, Kind, Remote, Style, Work};

/// An `fi_addr_t`, which a connected endpoint has no use for.
type Peer = u64;

pub const MSG_OPS: fi_ops_msg = fi_ops_msg {
    size: size_of::<fi_ops_msg>(),
    recv: recv as Op,
    recvv: recvv as Op,
    recvmsg: recvmsg as Op,
    send: send as Op,
    sendv: sendv as Op,
    sendmsg: sendmsg as Op,
    inject: inject as Op,
    senddata: senddata as Op,
    injectdata: injectdata as Op,
};

pub const RMA_OPS: fi_ops_rma = fi_ops_rma {
    size: size_of::<fi_ops_rma>(),
    read: read as Op,
    readv: readv as Op,
    readmsg: readmsg as Op,
    write: write as Op,
    writev: writev as Op,
    writemsg: writemsg as Op,
    inject: inject_write as Op,
    writedata: writedata as Op,
    injectdata: inject_writedata as Op,
};

unsafe fn post(fid: *const fid, work: impl FnOnce() -> Result<Work>) -> isize {
    count(|| {
        match body::<Endpoint>(fid) {
            Ok(endpoint) => endpoint.post(&work()?)?,
            Err(_) => body::<Shared>(fid)?.post(&work()?)?,
        }
        Ok(0)
    })
}

fn one(address: Address, length: usize, desc: Address) -> Buffers {
    let mut buffers = Buffers::default();
    buffers[0] = Buffer {
        address,
        length,
        desc,
    };
    buffers
}

unsafe fn many(iov: *const iovec, descs: *const Address, count: usize) -> Result<Buffers> {
    ensure(count <= IOV_LIMIT, FI_EINVAL)?;
    let mut buffers = Buffers::default();
    for (index, part) in slice(iov, count)?.iter().enumerate() {
        buffers[index] = Buffer {
            address: part.iov_base as Address,
            length: part.iov_len,
            desc: if descs.is_null() {
                0
            } else {
                *descs.add(index)
            },
        };
    }
    Ok(buffers)
}

fn plain(kind: Kind, buffers: Buffers, data: Option<u64>, context: Address) -> Result<Work> {
    let style = Style::Plain;
    Ok(Work {
        kind,
        buffers,
        data,
        context,
        style,
    })
}

fn injected(kind: Kind, start: Address, length: usize, data: Option<u64>) -> Result<Work> {
    let (work, style) = (plain(kind, one(start, length, 0), data, 0)?, Style::Inject);
    Ok(Work { style, ..work })
}

fn flagged(kind: Kind, buffers: Buffers, data: u64, context: Address, flags: u64) -> Result<Work> {
    let data = (flags & FI_REMOTE_CQ_DATA != 0).then_some(data);
    let (work, style) = (plain(kind, buffers, data, context)?, Style::Flags(flags));
    Ok(Work { style, ..work })
}

unsafe fn message(kind: Kind, msg: *const fi_msg, flags: u64) -> Result<Work> {
    let msg = given(msg)?;
    let buffers = many(msg.msg_iov, msg.desc, msg.iov_count)?;
    flagged(kind, buffers, msg.data, msg.context, flags)
}

unsafe fn rma(kind: fn(Remote) -> Kind, msg: *const fi_msg_rma, flags: u64) -> Result<Work> {
    let msg = given(msg)?;
    let &[
        fi_rma_iov {
            addr: address,
            len,
            key,
        },
    ] = slice(msg.rma_iov, msg.rma_iov_count)?
    else {
        return Err(Errno(FI_EINVAL));
    };
    let buffers = many(msg.msg_iov, msg.desc, msg.iov_count)?;
    let work = flagged(
        kind(Remote { address, key }),
        buffers,
        msg.data,
        msg.context,
        flags,
    )?;
    ensure(work.length() <= len, FI_EINVAL).map(|()| work)
}

unsafe extern "C" fn recv(
    fid: *const fid,
    start: Address,
    length: usize,
    desc: Address,
    _: Peer,
    context: Address,
) -> isize {
    post(fid, || {
        plain(Kind::Receive, one(start, length, desc), None, context)
    })
}

unsafe extern "C" fn recvv(
    fid: *const fid,
    iov: *const iovec,
    descs: *const Address,
    parts: usize,
    _: Peer,
    context: Address,
) -> isize {
    post(fid, || {
        plain(Kind::Receive, many(iov, descs, parts)?, None, context)
    })
}

unsafe extern "C" fn recvmsg(fid: *const fid, msg: *const fi_msg, flags: u64) -> isize {
    post(fid, || message(Kind::Receive, msg, flags))
}

unsafe extern "C" fn send(
    fid: *const fid,
    start: Address,
    length: usize,
    desc: Address,
    _: Peer,
    context: Address,
) -> isize {
    post(fid, || {
        plain(Kind::Send, one(start, length, desc), None, context)
    })
}

unsafe extern "C" fn sendv(
    fid: *const fid,
    iov: *const iovec,
    descs: *const Address,
    parts: usize,
    _: Peer,
    context: Address,
) -> isize {
    post(fid, || {
        plain(Kind::Send, many(iov, descs, parts)?, None, context)
    })
}

unsafe extern "C" fn sendmsg(fid: *const fid, msg: *const fi_msg, flags: u64) -> isize {
    post(fid, || message(Kind::Send, msg, flags))
}

unsafe extern "C" fn senddata(
    fid: *const fid,
    start: Address,
    length: usize,
    desc: Address,
    data: u64,
    _: Peer,
    context: Address,
) -> isize {
    post(fid, || {
        plain(Kind::Send, one(start, length, desc), Some(data), context)
    })
}

unsafe extern "C" fn inject(fid: *const fid, start: Address, length: usize, _: Peer) -> isize {
    post(fid, || injected(Kind::Send, start, length, None))
}

unsafe extern "C" fn injectdata(
    fid: *const fid,
    start: Address,
    length: usize,
    data: u64,
    _: Peer,
) -> isize {
    post(fid, || injected(Kind::Send, start, length, Some(data)))
}

unsafe extern "C" fn read(
    fid: *const fid,
    start: Address,
    length: usize,
    desc: Address,
    _: Peer,
    address: u64,
    key: u64,
    context: Address,
) -> isize {
    let kind = Kind::Read(Remote { address, key });
    post(fid, || plain(kind, one(start, length, desc), None, context))
}

unsafe extern "C" fn readv(
    fid: *const fid,
    iov: *const iovec,
    descs: *const Address,
    parts: usize,
    _: Peer,
    address: u64,
    key: u64,
    context: Address,
) -> isize {
    let kind = Kind::Read(Remote { address, key });
    post(fid, || plain(kind, many(iov, descs, parts)?, None, context))
}

unsafe extern "C" fn readmsg(fid: *const fid, msg: *const fi_msg_rma, flags: u64) -> isize {
    post(fid, || rma(Kind::Read, msg, flags))
}

unsafe extern "C" fn write(
    fid: *const fid,
    start: Address,
    length: usize,
    desc: Address,
    _: Peer,
    address: u64,
    key: u64,
    context: Address,
) -> isize {
    let kind = Kind::Write(Remote { address, key });
    post(fid, || plain(kind, one(start, length, desc), None, context))
}

unsafe extern "C" fn writev(
    fid: *const fid,
    iov: *const iovec,
    descs: *const Address,
    parts: usize,
    _: Peer,
    address: u64,
    key: u64,
    context: Address,
) -> isize {
    let kind = Kind::Write(Remote { address, key });
    post(fid, || plain(kind, many(iov, descs, parts)?, None, context))
}

unsafe extern "C" fn writemsg(fid: *const fid, msg: *const fi_msg_rma, flags: u64) -> isize {
    post(fid, || rma(Kind::Write, msg, flags))
}

unsafe extern "C" fn writedata(
    fid: *const fid,
    start: Address,
    length: usize,
    desc: Address,
    data: u64,
    _: Peer,
    address: u64,
    key: u64,
    context: Address,
) -> isize {
    let kind = Kind::Write(Remote { address, key });
    post(fid, || {
        plain(kind, one(start, length, desc), Some(data), context)
    })
}

unsafe extern "C" fn inject_write(
    fid: *const fid,
    start: Address,
    length: usize,
    _: Peer,
    address: u64,
    key: u64,
) -> isize {
    let kind = Kind::Write(Remote { address, key });
    post(fid, || injected(kind, start, length, None))
}

unsafe extern "C" fn inject_writedata(
    fid: *const fid,
    start: Address,
    length: usize,
    data: u64,
    _: Peer,
    address: u64,
    key: u64,
) -> isize {
    let kind = Kind::Write(Remote { address, key });
    post(fid, || injected(kind, start, length, Some(data)))
}

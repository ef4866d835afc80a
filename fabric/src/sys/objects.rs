//! The heads of objects, and their tables of operations.

use std::ffi::c_char;

use super::Address;

/// A C function, with the signature that the headers give for its place in its table.
pub type Op = *const ();

/// A table that is long enough to stand for those of tagged messages, atomics and collectives.
#[repr(C)]
pub struct AnyOps {
    pub size: usize,
    pub ops: [Op; 16],
}

structs! {
    struct fi_provider {
        version: u32,
        fi_version: u32,
        context: [usize; 4],
        name: *const c_char,
        getinfo: Op,
        fabric: Op,
        cleanup: Op,
    }
    struct fid {
        fclass: usize,
        context: Address,
        ops: &'static fi_ops,
    }
    struct fid_fabric {
        fid: fid,
        ops: &'static fi_ops_fabric,
        api_version: u32,
    }
    struct fid_domain {
        fid: fid,
        ops: &'static fi_ops_domain,
        mr: &'static fi_ops_mr,
    }
    struct fid_mr {
        fid: fid,
        mem_desc: Address,
        key: u64,
    }
    struct fid_eq {
        fid: fid,
        ops: &'static fi_ops_eq,
    }
    struct fid_cq {
        fid: fid,
        ops: &'static fi_ops_cq,
    }
    struct fid_pep {
        fid: fid,
        ops: &'static fi_ops_ep,
        cm: &'static fi_ops_cm,
    }
    struct fid_ep {
        fid: fid,
        ops: &'static fi_ops_ep,
        cm: &'static fi_ops_cm,
        msg: &'static fi_ops_msg,
        rma: &'static fi_ops_rma,
        tagged: &'static AnyOps,
        atomic: &'static AnyOps,
        collective: &'static AnyOps,
    }
    struct fi_ops {
        size: usize,
        close: Op,
        bind: Op,
        control: Op,
        ops_open: Op,
        tostr: Op,
        ops_set: Op,
    }
    struct fi_ops_fabric {
        size: usize,
        domain: Op,
        passive_ep: Op,
        eq_open: Op,
        wait_open: Op,
        trywait: Op,
        domain2: Op,
    }
    struct fi_ops_domain {
        size: usize,
        av_open: Op,
        cq_open: Op,
        endpoint: Op,
        scalable_ep: Op,
        cntr_open: Op,
        poll_open: Op,
        stx_ctx: Op,
        srx_ctx: Op,
        query_atomic: Op,
        query_collective: Op,
        endpoint2: Op,
    }
    struct fi_ops_mr {
        size: usize,
        reg: Op,
        regv: Op,
        regattr: Op,
    }
    struct fi_ops_eq {
        size: usize,
        read: Op,
        readerr: Op,
        write: Op,
        sread: Op,
        strerror: Op,
    }
    struct fi_ops_cq {
        size: usize,
        read: Op,
        readfrom: Op,
        readerr: Op,
        sread: Op,
        sreadfrom: Op,
        signal: Op,
        strerror: Op,
    }
    struct fi_ops_ep {
        size: usize,
        cancel: Op,
        getopt: Op,
        setopt: Op,
        tx_ctx: Op,
        rx_ctx: Op,
        rx_size_left: Op,
        tx_size_left: Op,
    }
    struct fi_ops_cm {
        size: usize,
        setname: Op,
        getname: Op,
        getpeer: Op,
        connect: Op,
        listen: Op,
        accept: Op,
        reject: Op,
        shutdown: Op,
        join: Op,
    }
    struct fi_ops_msg {
        size: usize,
        recv: Op,
        recvv: Op,
        recvmsg: Op,
        send: Op,
        sendv: Op,
        sendmsg: Op,
        inject: Op,
        senddata: Op,
        injectdata: Op,
    }
    struct fi_ops_rma {
        size: usize,
        read: Op,
        readv: Op,
        readmsg: Op,
        write: Op,
        writev: Op,
        writemsg: Op,
        inject: Op,
        writedata: Op,
        injectdata: Op,
    }
}

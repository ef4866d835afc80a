//! What calls take and give.

use libc::{iovec, sockaddr_in};

/// A pointer that is mostly just handed back. As a number, it leaves its struct plain data.
pub type Address = usize;

structs! {
    #[derive(Default)]
    struct fi_tx_attr {
        caps: u64,
        mode: u64,
        op_flags: u64,
        msg_order: u64,
        comp_order: u64,
        inject_size: usize,
        size: usize,
        iov_limit: usize,
        rma_iov_limit: usize,
        tclass: u32,
    }
    #[derive(Default)]
    struct fi_rx_attr {
        caps: u64,
        mode: u64,
        op_flags: u64,
        msg_order: u64,
        comp_order: u64,
        total_buffered_recv: usize,
        size: usize,
        iov_limit: usize,
    }
    #[derive(Default)]
    struct fi_ep_attr {
        r#type: u32,
        protocol: u32,
        protocol_version: u32,
        max_msg_size: usize,
        msg_prefix_size: usize,
        max_order_raw_size: usize,
        max_order_war_size: usize,
        max_order_waw_size: usize,
        mem_tag_format: u64,
        tx_ctx_cnt: usize,
        rx_ctx_cnt: usize,
        auth_key_size: usize,
        auth_key: Address,
    }
    #[derive(Default)]
    struct fi_domain_attr {
        domain: Address,
        name: Address,
        threading: u32,
        control_progress: u32,
        data_progress: u32,
        resource_mgmt: u32,
        av_type: u32,
        mr_mode: u32,
        mr_key_size: usize,
        cq_data_size: usize,
        cq_cnt: usize,
        ep_cnt: usize,
        tx_ctx_cnt: usize,
        rx_ctx_cnt: usize,
        max_ep_tx_ctx: usize,
        max_ep_rx_ctx: usize,
        max_ep_stx_ctx: usize,
        max_ep_srx_ctx: usize,
        cntr_cnt: usize,
        mr_iov_limit: usize,
        caps: u64,
        mode: u64,
        auth_key: Address,
        auth_key_size: usize,
        max_err_data: usize,
        mr_cnt: usize,
        tclass: u32,
    }
    #[derive(Default)]
    struct fi_fabric_attr {
        fabric: Address,
        name: Address,
        prov_name: Address,
        prov_version: u32,
        api_version: u32,
    }
    struct fi_info {
        next: *mut fi_info,
        caps: u64,
        mode: u64,
        addr_format: u32,
        src_addrlen: usize,
        dest_addrlen: usize,
        src_addr: *mut sockaddr_in,
        dest_addr: *mut sockaddr_in,
        handle: Address,
        tx_attr: *mut fi_tx_attr,
        rx_attr: *mut fi_rx_attr,
        ep_attr: *mut fi_ep_attr,
        domain_attr: *mut fi_domain_attr,
        fabric_attr: *mut fi_fabric_attr,
        nic: Address,
    }
    struct fi_mr_attr {
        mr_iov: *const iovec,
        iov_count: usize,
        access: u64,
        offset: u64,
        requested_key: u64,
        context: Address,
        auth_key_size: usize,
        auth_key: Address,
        iface: u32,
        device: u64,
    }
    struct fi_eq_attr {
        size: usize,
        flags: u64,
        wait_obj: u32,
        signaling_vector: i32,
        wait_set: Address,
    }
    struct fi_eq_cm_entry {
        fid: Address,
        info: *mut fi_info,
    }
    struct fi_eq_err_entry {
        fid: Address,
        context: Address,
        data: u64,
        err: i32,
        prov_errno: i32,
        err_data: *mut u8,
        err_data_size: usize,
    }
    struct fi_cq_attr {
        size: usize,
        flags: u64,
        format: u32,
        wait_obj: u32,
        signaling_vector: i32,
        wait_cond: u32,
        wait_set: Address,
    }
    struct fi_cq_entry {
        op_context: Address,
    }
    struct fi_cq_msg_entry {
        op_context: Address,
        flags: u64,
        len: usize,
    }
    struct fi_cq_data_entry {
        op_context: Address,
        flags: u64,
        len: usize,
        buf: Address,
        data: u64,
    }
    struct fi_cq_tagged_entry {
        op_context: Address,
        flags: u64,
        len: usize,
        buf: Address,
        data: u64,
        tag: u64,
    }
    #[derive(Default)]
    struct fi_cq_err_entry {
        op_context: Address,
        flags: u64,
        len: usize,
        buf: Address,
        data: u64,
        tag: u64,
        olen: usize,
        err: i32,
        prov_errno: i32,
        err_data: Address,
        err_data_size: usize,
    }
    struct fi_msg {
        msg_iov: *const iovec,
        desc: *const Address,
        iov_count: usize,
        addr: u64,
        context: Address,
        data: u64,
    }
    struct fi_rma_iov {
        addr: u64,
        len: usize,
        key: u64,
    }
    struct fi_msg_rma {
        msg_iov: *const iovec,
        desc: *const Address,
        iov_count: usize,
        addr: u64,
        rma_iov: *const fi_rma_iov,
        rma_iov_count: usize,
        context: Address,
        data: u64,
    }
}

//! `call/NAME`: a case for each of VIPL's 41 calls, through its counterpart in `vipl::raw`.

mod connections;
mod cqs;
mod memory;
mod nic;
mod queues;
mod vis;

use super::{Program, Suite};

const CALLS: [(&str, Program); 41] = [
    ("VipOpenNic", nic::open_nic),
    ("VipCloseNic", nic::close_nic),
    ("VipQueryNic", nic::query_nic),
    (
        "VipQuerySystemManagementInfo",
        nic::query_system_management_info,
    ),
    ("VipErrorCallback", nic::error_callback),
    ("VipNSInit", nic::ns_init),
    ("VipNSGetHostByName", nic::ns_get_host_by_name),
    ("VipNSGetHostByAddr", nic::ns_get_host_by_addr),
    ("VipNSShutdown", nic::ns_shutdown),
    ("VipCreatePtag", memory::create_ptag),
    ("VipDestroyPtag", memory::destroy_ptag),
    ("VipRegisterMem", memory::register_mem),
    ("VipDeregisterMem", memory::deregister_mem),
    ("VipQueryMem", memory::query_mem),
    ("VipSetMemAttributes", memory::set_mem_attributes),
    ("VipCreateVi", vis::create_vi),
    ("VipDestroyVi", vis::destroy_vi),
    ("VipQueryVi", vis::query_vi),
    ("VipSetViAttributes", vis::set_vi_attributes),
    ("VipConnectWait", connections::connect_wait),
    ("VipConnectAccept", connections::connect_accept),
    ("VipConnectReject", connections::connect_reject),
    ("VipConnectRequest", connections::connect_request),
    ("VipDisconnect", connections::disconnect),
    ("VipConnectPeerRequest", connections::connect_peer_request),
    ("VipConnectPeerDone", connections::connect_peer_done),
    ("VipConnectPeerWait", connections::connect_peer_wait),
    ("VipPostSend", queues::post_send),
    ("VipPostRecv", queues::post_recv),
    ("VipSendDone", queues::send_done),
    ("VipRecvDone", queues::recv_done),
    ("VipSendWait", queues::send_wait),
    ("VipRecvWait", queues::recv_wait),
    ("VipSendNotify", queues::send_notify),
    ("VipRecvNotify", queues::recv_notify),
    ("VipCreateCQ", cqs::create_cq),
    ("VipDestroyCQ", cqs::destroy_cq),
    ("VipResizeCQ", cqs::resize_cq),
    ("VipCQDone", cqs::cq_done),
    ("VipCQWait", cqs::cq_wait),
    ("VipCQNotify", cqs::cq_notify),
];

pub fn add_to(suite: &mut Suite) {
    for (name, run) in CALLS {
        suite.add(&format!("call/{name}"), run);
    }
}

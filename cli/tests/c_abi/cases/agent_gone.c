/* A program that outlives its card's agent. */
#include "end.h"

#define LOST(call) GIVES(VIP_ERROR_RESOURCE, call)

static void on_entry(VIP_PVOID context, VIP_NIC_HANDLE nic, VIP_VI_HANDLE vi, VIP_BOOLEAN receive)
{
    fail("a handler was called with %p, %p, %p and %d", context, nic, vi, receive);
}

static void on_error(VIP_PVOID context, VIP_ERROR_DESCRIPTOR *report)
{
    fail("a handler was called with %p and report %d", context, report->ErrorCode);
}

static void lose_agent(struct end *end)
{
    kill_cluster();
    EQUAL(REPORTED(end, VIP_ERROR_CATASTROPHIC)->ResourceCode, VIP_RESOURCE_NIC);
}

CASE(nothing_can_be_made_changed_or_freed_but_the_handle_can_be_closed)
{
    struct end *end = OPEN_END(0);
    VIP_NIC_HANDLE nic = end->nic;
    VIP_PVOID tag, cq, made;
    VIP_MEM_ATTRIBUTES rights = {0};
    VIP_MEM_HANDLE region;
    VIP_AUTODISCOVERY_LIST list;
    VIP_NIC_ATTRIBUTES card;
    union address address = address_of(1, "");
    char name[64];
    VIP_ULONG length = sizeof name;
    OK(VipCreatePtag(nic, &tag));
    OK(VipCreatePtag(nic, &tag));
    OK(VipCreateCQ(nic, 1, &cq));
    lose_agent(end);

    LOST(VipQuerySystemManagementInfo(nic, VIP_SMI_AUTODISCOVERY, &list));
    LOST(VipErrorCallback(nic, NULL, on_error));
    LOST(VipCreatePtag(nic, &made));
    LOST(VipDestroyPtag(nic, tag));
    LOST(VipRegisterMem(nic, end->data, 8, &rights, &region));
    LOST(VipSetMemAttributes(nic, end->data, end->data_handle, &rights));
    OK(VipQueryMem(nic, end->data, end->data_handle, &rights));
    LOST(VipDeregisterMem(nic, end->data, end->data_handle));
    LOST(VipCreateVi(nic, &end->attributes, NULL, NULL, &made));
    LOST(VipSetViAttributes(end->vi, &end->attributes));
    LOST(VipDestroyVi(end->vi));
    LOST(VipCreateCQ(nic, 1, &made));
    LOST(VipResizeCQ(cq, 65536));
    LOST(VipCQNotify(cq, NULL, on_entry));
    LOST(VipDestroyCQ(cq));
    LOST(VipNSGetHostByName(nic, "node1", &address.net, 0));
    LOST(VipNSGetHostByAddr(nic, &address.net, name, &length));
    OK(VipQueryNic(nic, &card));
    OK(VipCloseNic(nic));
}

CASE(no_call_waits_or_polls_in_vain)
{
    CONNECTED_ENDS(a, b);
    VIP_CQ_HANDLE cq;
    VIP_DESCRIPTOR *done;
    VIP_VI_HANDLE vi;
    VIP_VI_STATE state;
    VIP_BOOLEAN flag;
    OK(VipCreateCQ(a->nic, 1, &cq));
    lose_agent(a);

    post_send(a, message(a, 0, 8));
    post_receive(a, message(a, 0, 8));
    LOST(VipSendDone(a->vi, &done));
    LOST(VipRecvDone(a->vi, &done));
    LOST(VipSendWait(a->vi, VIP_INFINITE, &done));
    LOST(VipRecvWait(a->vi, VIP_INFINITE, &done));
    LOST(VipCQDone(cq, &vi, &flag));
    LOST(VipCQWait(cq, VIP_INFINITE, &vi, &flag));
    LOST(VipQueryVi(a->vi, &state, &a->attributes, &flag, &flag));
    LOST(VipDisconnect(a->vi));
}

CASE(no_connection_can_be_made)
{
    IDLE_ENDS(a, b);
    struct end *peer = sibling(b, (struct setup){0});
    union address own = address_of(1, "b"), remote = address_of(0, "a");
    VIP_VI_ATTRIBUTES found;
    VIP_CONN_HANDLE other;
    struct request *request = hold_request(a, b, VIP_ERROR_RESOURCE);
    seek(peer, "b", 0, "a", VIP_INFINITE);
    lose_agent(b);
    join_thread(request->thread);

    LOST(VipConnectAccept(request->handle, b->vi));
    LOST(VipConnectReject(request->handle));
    LOST(VipConnectWait(b->nic, &own.net, VIP_INFINITE, &remote.net, &found, &other));
    LOST(VipConnectPeerRequest(b->vi, &own.net, &remote.net, VIP_INFINITE));
    LOST(VipConnectPeerDone(peer->vi, &found));
    LOST(VipConnectPeerWait(peer->vi, &found));
}

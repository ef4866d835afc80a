/* Every call, with each kind of bad handle and with each pointer NULL. */
#include "end.h"

enum kind { NIC, VI, CQ, TAG, REQUEST, KINDS };

/* Arguments that are good, so that only the one under test is bad. */
static struct end *end;
static VIP_PVOID good[KINDS], made;
static union address own, peer, remote;
static VIP_NIC_ATTRIBUTES card;
static VIP_AUTODISCOVERY_LIST list;
static VIP_VI_ATTRIBUTES attributes;
static VIP_MEM_ATTRIBUTES rights;
static VIP_MEM_HANDLE region;
static VIP_DESCRIPTOR *descriptor, *done;
static VIP_VI_STATE state;
static VIP_BOOLEAN flag;
static char name[64];
static VIP_ULONG length = sizeof name;

static void on_descriptor(VIP_PVOID context, VIP_NIC_HANDLE nic, VIP_VI_HANDLE vi,
                          VIP_DESCRIPTOR *finished)
{
    fail("a handler was called with %p, %p, %p and %p", context, nic, vi, (void *)finished);
}

static void on_entry(VIP_PVOID context, VIP_NIC_HANDLE nic, VIP_VI_HANDLE vi, VIP_BOOLEAN receive)
{
    fail("a handler was called with %p, %p, %p and %d", context, nic, vi, receive);
}

static pthread_t requesters[8];
static size_t requests;

/* A request that must be refused before the case concludes. */
static VIP_CONN_HANDLE doomed_request(struct end *server)
{
    struct request *request = hold_request(OPEN_END(1), server, VIP_REJECT);
    CHECK(requests < COUNT(requesters));
    requesters[requests++] = request->thread;
    return request->handle;
}

/* Makes one object of each kind through a new NIC handle. */
static struct end *make_all(VIP_PVOID handles[KINDS])
{
    struct end *owner = OPEN_END(0);
    handles[NIC] = owner->nic;
    handles[VI] = owner->vi;
    OK(VipCreateCQ(owner->nic, 1, &handles[CQ]));
    OK(VipCreatePtag(owner->nic, &handles[TAG]));
    OK(VipCreatePtag(owner->nic, &handles[TAG]));
    handles[REQUEST] = doomed_request(owner);
    return owner;
}

static void prepare(void)
{
    end = make_all(good);
    own = address_of(0, "own");
    peer = address_of(1, "peer");
    descriptor = message(end, 0, 8);
}

/* None of the bad calls has spent or harmed a good handle. */
static void conclude(void)
{
    trying("the good handles");
    OK(VipConnectReject(good[REQUEST]));
    while (requests)
        join_thread(requesters[--requests]);
    OK(VipDestroyCQ(good[CQ]));
    OK(VipDestroyPtag(good[NIC], good[TAG]));
    struct end *other = OPEN_END(1);
    connect_ends(other, end);
    CARRIES(end, other);
}

static void check_nic(VIP_NIC_HANDLE nic)
{
    INVALID(VipCloseNic(nic));
    INVALID(VipQueryNic(nic, &card));
    INVALID(VipQuerySystemManagementInfo(nic, VIP_SMI_AUTODISCOVERY, &list));
    INVALID(VipErrorCallback(nic, NULL, NULL));
    INVALID(VipCreatePtag(nic, &made));
    INVALID(VipDestroyPtag(nic, good[TAG]));
    INVALID(VipRegisterMem(nic, end->data, 8, &rights, &region));
    INVALID(VipDeregisterMem(nic, end->data, end->data_handle));
    INVALID(VipQueryMem(nic, end->data, end->data_handle, &rights));
    INVALID(VipSetMemAttributes(nic, end->data, end->data_handle, &rights));
    INVALID(VipCreateVi(nic, &end->attributes, NULL, NULL, &made));
    INVALID(VipCreateCQ(nic, 1, &made));
    INVALID(VipConnectWait(nic, &own.net, LONG, &remote.net, &attributes, &made));
    INVALID(VipNSInit(nic, NULL));
    INVALID(VipNSGetHostByName(nic, "node1", &remote.net, 0));
    INVALID(VipNSGetHostByAddr(nic, &peer.net, name, &length));
    INVALID(VipNSShutdown(nic));
}

static void check_vi(VIP_VI_HANDLE vi)
{
    INVALID(VipDestroyVi(vi));
    INVALID(VipQueryVi(vi, &state, &attributes, &flag, &flag));
    INVALID(VipSetViAttributes(vi, &end->attributes));
    INVALID(VipConnectAccept(good[REQUEST], vi));
    INVALID(VipConnectRequest(vi, &own.net, &peer.net, LONG, &attributes));
    INVALID(VipConnectPeerRequest(vi, &own.net, &peer.net, LONG));
    INVALID(VipConnectPeerDone(vi, &attributes));
    INVALID(VipConnectPeerWait(vi, &attributes));
    INVALID(VipDisconnect(vi));
    INVALID(VipPostSend(vi, descriptor, end->descriptors_handle));
    INVALID(VipPostRecv(vi, descriptor, end->descriptors_handle));
    INVALID(VipSendDone(vi, &done));
    INVALID(VipRecvDone(vi, &done));
    INVALID(VipSendWait(vi, LONG, &done));
    INVALID(VipRecvWait(vi, LONG, &done));
    INVALID(VipSendNotify(vi, NULL, on_descriptor));
    INVALID(VipRecvNotify(vi, NULL, on_descriptor));
}

static void check_cq_of_vi(VIP_CQ_HANDLE cq)
{
    INVALID(VipCreateVi(end->nic, &end->attributes, cq, NULL, &made));
    INVALID(VipCreateVi(end->nic, &end->attributes, NULL, cq, &made));
}

static void check_cq(VIP_CQ_HANDLE cq)
{
    INVALID(VipDestroyCQ(cq));
    INVALID(VipResizeCQ(cq, 1));
    INVALID(VipCQDone(cq, &made, &flag));
    INVALID(VipCQWait(cq, LONG, &made, &flag));
    INVALID(VipCQNotify(cq, NULL, on_entry));
    if (cq)
        check_cq_of_vi(cq);
}

static void check_tag(VIP_PROTECTION_HANDLE tag)
{
    VIP_MEM_ATTRIBUTES of_region = {.Ptag = tag};
    VIP_VI_ATTRIBUTES of_vi = end->attributes;
    of_vi.Ptag = tag;
    INVALID(VipDestroyPtag(end->nic, tag));
    if (!tag)
        return;
    GIVES(VIP_INVALID_PTAG, VipRegisterMem(end->nic, end->data, 8, &of_region, &region));
    GIVES(VIP_INVALID_PTAG, VipSetMemAttributes(end->nic, end->data, end->data_handle, &of_region));
    GIVES(VIP_INVALID_PTAG, VipCreateVi(end->nic, &of_vi, NULL, NULL, &made));
    GIVES(VIP_INVALID_PTAG, VipSetViAttributes(end->vi, &of_vi));
}

static void check_request(VIP_CONN_HANDLE request)
{
    INVALID(VipConnectAccept(request, end->vi));
    INVALID(VipConnectReject(request));
}

static void check_region(void *start, VIP_MEM_HANDLE handle)
{
    INVALID(VipQueryMem(end->nic, start, handle, &rights));
    INVALID(VipSetMemAttributes(end->nic, start, handle, &rights));
    INVALID(VipDeregisterMem(end->nic, start, handle));
    INVALID(VipPostSend(end->vi, start, handle));
    INVALID(VipPostRecv(end->vi, start, handle));
}

static void (*const checks[KINDS])(VIP_PVOID) = {check_nic, check_vi, check_cq, check_tag,
                                                 check_request};

CASE(a_null_or_made_up_handle_is_invalid)
{
    prepare();
    VIP_PVOID handles[] = {NULL, (void *)1, (void *)~0UL, &card, pages(PAGE) + PAGE};
    FOR_EACH(handle, handles) {
        trying("%p", *handle);
        FOR_EACH(check, checks)
            (*check)(*handle);
    }
    check_region(descriptor, 0);
    check_region(descriptor, 0xFFFFFFFF);
    conclude();
}

CASE(a_handle_of_another_kind_is_invalid)
{
    prepare();
    for (int wanted = 0; wanted < KINDS; wanted++)
        for (int given = 0; given < KINDS; given++) {
            trying("kind %d for kind %d", given, wanted);
            if (given != wanted)
                checks[wanted](good[given]);
        }
    conclude();
}

CASE(a_destroyed_handle_is_invalid_even_when_its_object_has_a_successor)
{
    prepare();
    struct end *client = OPEN_END(1), *server = sibling(end, (struct setup){0});
    VIP_PVOID gone[KINDS] = {open_node(0), server->vi};
    struct request *accepted = hold_request(client, server, VIP_SUCCESS);
    OK(VipConnectAccept(accepted->handle, server->vi));
    join_thread(accepted->thread);
    OK(VipCreateCQ(end->nic, 1, &gone[CQ]));
    OK(VipCreatePtag(end->nic, &gone[TAG]));
    gone[REQUEST] = doomed_request(end);

    OK(VipCloseNic(gone[NIC]));
    OK(VipDisconnect(gone[VI]));
    OK(VipDestroyVi(gone[VI]));
    OK(VipDestroyCQ(gone[CQ]));
    OK(VipDestroyPtag(end->nic, gone[TAG]));
    OK(VipConnectReject(gone[REQUEST]));
    OK(VipDeregisterMem(end->nic, server->data, server->data_handle));
    for (int successors = 0; successors < 2; successors++) {
        VIP_PVOID newer[KINDS];
        for (int kind = 0; kind < KINDS; kind++)
            checks[kind](gone[kind]);
        check_request(accepted->handle);
        check_region(server->data, server->data_handle);
        register_memory(end->nic, server->data, DATA_BYTES, true);
        make_all(newer);
        OK(VipConnectReject(newer[REQUEST]));
    }
    conclude();
}

CASE(all_that_a_closed_nic_handle_made_is_invalid)
{
    VIP_PVOID stale[KINDS];
    struct end *closed = make_all(stale);
    OK(VipCloseNic(closed->nic));
    prepare();
    for (int kind = 0; kind < KINDS; kind++)
        checks[kind](stale[kind]);
    check_region(closed->data, closed->data_handle);
    conclude();
}

CASE(what_one_nic_handle_made_is_foreign_to_another)
{
    VIP_PVOID foreign[KINDS];
    struct end *other = make_all(foreign);
    prepare();
    check_cq_of_vi(foreign[CQ]);
    check_tag(foreign[TAG]);
    check_region(other->data, other->data_handle);
    INVALID(VipConnectAccept(foreign[REQUEST], end->vi));
    INVALID(VipConnectAccept(good[REQUEST], foreign[VI]));
    OK(VipConnectReject(foreign[REQUEST]));
    conclude();
}

static void use_inherited_handles(void)
{
    /* The second time, the child has objects of its own in the same places. */
    for (int turn = 0; turn < 2; turn++) {
        check_nic(good[NIC]);
        check_vi(good[VI]);
        check_cq(good[CQ]);
        check_request(good[REQUEST]);
        CONNECTED_ENDS(a, b);
        INVALID(VipDestroyPtag(a->nic, good[TAG]));
        CARRIES(a, b);
    }
}

CASE(what_a_parent_made_is_foreign_to_its_child)
{
    prepare();
    join_process(start_process(use_inherited_handles));
    conclude();
}

static void *query_until_closed(void *nic)
{
    VIP_NIC_ATTRIBUTES found;
    while (VipQueryNic(nic, &found) == VIP_SUCCESS)
        ;
    return NULL;
}

static void open_own_handle(void)
{
    alarm(LONG / 1000);
    OK(VipCloseNic(open_node(0)));
}

CASE(a_child_can_open_the_card_whatever_its_parents_threads_were_doing)
{
    VIP_NIC_HANDLE nic = open_node(0);
    pthread_t thread = start_thread(query_until_closed, nic);
    for (int turn = 0; turn < 50; turn++)
        join_process(start_process(open_own_handle));
    OK(VipCloseNic(nic));
    join_thread(thread);
}

CASE(a_null_pointer_is_invalid)
{
    prepare();
    VIP_NIC_HANDLE nic = end->nic;
    VIP_VI_HANDLE vi = end->vi;
    INVALID(VipOpenNic(NULL, &made));
    INVALID(VipOpenNic("nic0", NULL));
    INVALID(VipQueryNic(nic, NULL));
    INVALID(VipQuerySystemManagementInfo(nic, VIP_SMI_AUTODISCOVERY, NULL));
    INVALID(VipCreatePtag(nic, NULL));
    INVALID(VipRegisterMem(nic, end->data, 8, &rights, NULL));
    INVALID(VipQueryMem(nic, end->data, end->data_handle, NULL));
    INVALID(VipSetMemAttributes(nic, end->data, end->data_handle, NULL));
    INVALID(VipCreateVi(nic, NULL, NULL, NULL, &made));
    INVALID(VipCreateVi(nic, &end->attributes, NULL, NULL, NULL));
    INVALID(VipSetViAttributes(vi, NULL));
    INVALID(VipCreateCQ(nic, 1, NULL));
    INVALID(VipConnectPeerDone(vi, NULL));
    INVALID(VipConnectPeerWait(vi, NULL));
    INVALID(VipSendDone(vi, NULL));
    INVALID(VipRecvDone(vi, NULL));
    INVALID(VipSendWait(vi, LONG, NULL));
    INVALID(VipRecvWait(vi, LONG, NULL));
    INVALID(VipSendNotify(vi, NULL, NULL));
    INVALID(VipRecvNotify(vi, NULL, NULL));
    INVALID(VipCQNotify(good[CQ], NULL, NULL));
/* The pointer, except in the turn that has this number. */
#define BUT(number, pointer) (turn == (number) ? NULL : (pointer))
    for (int turn = 0; turn < 4; turn++) {
        trying("turn %d", turn);
        INVALID(VipQueryVi(vi, BUT(0, &state), BUT(1, &attributes), BUT(2, &flag), BUT(3, &flag)));
        INVALID(VipConnectWait(nic, BUT(0, &own.net), LONG, BUT(1, &remote.net),
                               BUT(2, &attributes), BUT(3, &made)));
        if (turn >= 3)
            continue;
        INVALID(VipConnectRequest(vi, BUT(0, &own.net), BUT(1, &peer.net), LONG,
                                  BUT(2, &attributes)));
        INVALID(VipNSGetHostByAddr(nic, BUT(0, &peer.net), BUT(1, name), BUT(2, &length)));
        if (turn >= 2)
            continue;
        INVALID(VipConnectPeerRequest(vi, BUT(0, &own.net), BUT(1, &peer.net), LONG));
        INVALID(VipCQDone(good[CQ], BUT(0, &made), BUT(1, &flag)));
        INVALID(VipCQWait(good[CQ], LONG, BUT(0, &made), BUT(1, &flag)));
        INVALID(VipNSGetHostByName(nic, BUT(0, "node1"), BUT(1, &remote.net), 0));
    }
    conclude();
}

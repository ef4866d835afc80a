/* Options, pools, atomics, finding regions and a completion queue's file descriptor. */
#include <poll.h>
#include <sys/epoll.h>
#include <vipl_ext.h>

#include "end.h"

/* An end whose VI has options, and whose receives feed its completion queue. */
static void extend(struct end *end, const VIP_EXT_VI_OPTIONS *options)
{
    OK(VipDestroyVi(end->vi));
    OK(VipExtCreateVi(end->nic, &end->attributes, options, NULL, end->cq, &end->vi));
}

CASE(options_are_checked_and_may_be_a_later_releases)
{
    struct end *end = OPEN_END(0, .level = UNRELIABLE, .receive_cq = true);
    const VIP_EXT_VI_OPTIONS plain = VIP_EXT_VI_OPTIONS_INIT;
    VIP_EXT_VI_OPTIONS bad[] = {plain, plain, plain, plain, plain, plain};
    bad[0].Size = 0;
    bad[1].Size = ~0UL;
    bad[2].SendDepth = 0;
    bad[3].RecvDepth = VIP_EXT_MAX_DEPTH + 1;
    bad[4].Pool = end->cq;
    bad[5].Flags = 0x4;
    VIP_VI_HANDLE vi;
    FOR_EACH(options, bad)
        INVALID(VipExtCreateVi(end->nic, &end->attributes, options, NULL, end->cq, &vi));

    struct {
        VIP_EXT_VI_OPTIONS known;
        VIP_ULONG added;
    } later = {plain, 1};
    later.known.Size = sizeof later;
    INVALID(VipExtCreateVi(end->nic, &end->attributes, &later.known, NULL, NULL, &vi));
    later.added = 0;
    later.known.Flags = VIP_EXT_FLOW_CONTROL;
    GIVES(VIP_INVALID_RELIABILITY_LEVEL,
          VipExtCreateVi(end->nic, &end->attributes, &later.known, NULL, NULL, &vi));
    later.known.Flags = 0;
    later.known.RecvDepth = 1;
    extend(end, &later.known);
    post_receive(end, message(end, 0, 8));
    GIVES(VIP_ERROR_RESOURCE, VipPostRecv(end->vi, message(end, 0, 8), end->descriptors_handle));
}

static _Atomic VIP_EXT_POOL_HANDLE low_pool;

static void note_low(VIP_PVOID context, VIP_NIC_HANDLE nic, VIP_EXT_POOL_HANDLE pool)
{
    EQUAL(nic, ((struct end *)context)->nic);
    low_pool = pool;
}

CASE(a_pool_takes_messages_says_when_it_is_low_and_gives_back_the_rest)
{
    IDLE_ENDS(a, b, .receive_cq = true);
    VIP_EXT_VI_OPTIONS options = VIP_EXT_VI_OPTIONS_INIT;
    INVALID(VipExtCreatePool(b->nic, 0, NULL, &options.Pool));
    INVALID(VipExtCreatePool(b->nic, 2, NULL, NULL));
    GIVES(VIP_INVALID_PTAG, VipExtCreatePool(b->nic, 2, b->cq, &options.Pool));
    OK(VipExtCreatePool(b->nic, 2, NULL, &options.Pool));
    VIP_EXT_POOL_HANDLE pool = options.Pool;
    options.Flags = VIP_EXT_FLOW_CONTROL;
    extend(b, &options);
    connect_ends(a, b);

    fill(a->data, 100, 1);
    VIP_DESCRIPTOR *early = post_send(a, message(a, 0, 100));
    VIP_DESCRIPTOR *first = message(b, 0, 100), *second = message(b, 100, 100), *left[2];
    INVALID(VipExtPostPool(pool, first, b->data_handle));
    OK(VipExtPostPool(pool, first, b->descriptors_handle));
    OK(VipExtPostPool(pool, second, b->descriptors_handle));
    GIVES(VIP_ERROR_RESOURCE, VipExtPostPool(pool, message(b, 0, 0), b->descriptors_handle));
    INVALID(VipExtPoolNotify(pool, 3, b, note_low));
    INVALID(VipExtPoolNotify(pool, 2, b, NULL));
    OK(VipExtPoolNotify(pool, 2, b, note_low));
    SEND_ENDS(a, early, SENT);
    EVENTUALLY(low_pool == pool);

    /* A receive of the VI's own, which is finished too, must not overtake the pool's. */
    VIP_DESCRIPTOR *own = post_receive(b, message(b, 200, 8));
    RUN_SEND(a, message(a, 0, 8), SENT);
    for (int turn = 0; turn < 2; turn++) {
        VIP_VI_HANDLE vi;
        VIP_BOOLEAN is_receive;
        OK(VipCQWait(b->cq, LONG, &vi, &is_receive));
        CHECK(vi == b->vi && is_receive);
    }
    RECEIVE_ENDS(b, first, RECEIVED);
    RECEIVE_ENDS(b, own, RECEIVED);
    CHECK(first->CS.Length == 100 && is_filled(b->data, 100, 1));

    VIP_ULONG depth, count;
    OK(VipExtQueryPool(pool, &depth, &count));
    CHECK(depth == 2 && count == 1);
    GIVES(VIP_ERROR_RESOURCE, VipExtDestroyPool(pool, left, &count));
    OK(VipDisconnect(b->vi));
    OK(VipDestroyVi(b->vi));
    OK(VipExtDestroyPool(pool, left, &count));
    CHECK(count == 1 && left[0] == second && second->CS.Status & FLUSHED);
    INVALID(VipExtQueryPool(pool, &depth, &count));
}

CASE(atomics_give_the_former_value)
{
    IDLE_ENDS(a, b);
    VIP_EXT_VI_OPTIONS options = VIP_EXT_VI_OPTIONS_INIT;
    options.Flags = VIP_EXT_REMOTE_ATOMIC;
    extend(b, &options);
    connect_ends(a, b);
    INVALID(VipExtSetMemAtomic(b->nic, b->data + 8, b->data_handle, VIP_TRUE));
    OK(VipExtSetMemAtomic(b->nic, b->data, b->data_handle, VIP_TRUE));
    volatile uint64_t *word = (uint64_t *)b->data, *result = (uint64_t *)a->data;
    *word = 40;

    INVALID(VipExtPostFetchAdd(a->vi, rdma(a, 0, b, 4), a->descriptors_handle, 2));
    VIP_DESCRIPTOR *work = rdma(a, 0, b, 8);
    OK(VipExtPostFetchAdd(a->vi, work, a->descriptors_handle, 2));
    SEND_ENDS(a, work, VIP_STATUS_DONE | VIP_EXT_STATUS_OP_ATOMIC);
    EQUAL(*result, 40);
    OK(VipExtPostCompareSwap(a->vi, work, a->descriptors_handle, 42, 7));
    SEND_ENDS(a, work, VIP_STATUS_DONE | VIP_EXT_STATUS_OP_ATOMIC);
    EQUAL(*result, 42);
    EVENTUALLY(*word == 7);
}

CASE(a_registered_range_is_found_with_its_rights)
{
    struct end *end = OPEN_END(0);
    VIP_EXT_REGION region;
    OK(VipExtSetMemAtomic(end->nic, end->data, end->data_handle, VIP_TRUE));
    OK(VipExtFindRegion(end->nic, end->data + 5, DATA_BYTES - 5, NULL, &region));
    CHECK(region.Address == end->data && region.Length == DATA_BYTES);
    CHECK(region.Handle == end->data_handle && region.Writable && region.EnableAtomic);
    CHECK(region.Attributes.EnableRdmaRead && region.Attributes.EnableRdmaWrite);
    GIVES(VIP_NO_MATCH, VipExtFindRegion(end->nic, end->data + 5, DATA_BYTES, NULL, &region));
    INVALID(VipExtFindRegion(end->nic, end->data, 0, NULL, &region));
    INVALID(VipExtFindRegion(end->nic, end->data, 1, NULL, NULL));
}

enum { MESSAGES = 60 };

static int epoll, finished[2];
static _Atomic int entries_taken;

static void *take_entries(void *argument)
{
    struct end *end = argument;
    struct epoll_event event;
    VIP_VI_HANDLE vi;
    VIP_BOOLEAN is_receive;
    while (epoll_wait(epoll, &event, 1, LONG) == 1 && event.data.fd != finished[0])
        while (VipCQDone(end->cq, &vi, &is_receive) == VIP_SUCCESS)
            entries_taken++;
    return NULL;
}

CASE(threads_that_share_an_edge_triggered_descriptor_miss_no_entry)
{
    CONNECTED_ENDS(a, b, .receive_cq = true);
    int fd, again;
    INVALID(VipExtCQFd(b->vi, &fd));
    INVALID(VipExtCQFd(b->cq, NULL));
    OK(VipExtCQFd(b->cq, &fd));
    OK(VipExtCQFd(b->cq, &again));
    EQUAL(again, fd);
    epoll = epoll_create1(0);
    CHECK(!pipe(finished));
    struct epoll_event entry = {EPOLLIN | EPOLLET, {.fd = fd}}, end = {EPOLLIN, {.fd = finished[0]}};
    CHECK(!epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &entry));
    CHECK(!epoll_ctl(epoll, EPOLL_CTL_ADD, finished[0], &end));
    pthread_t threads[3];
    FOR_EACH(thread, threads)
        *thread = start_thread(take_entries, b);

    for (int sent = 1; sent <= MESSAGES; sent++) {
        post_receive(b, message(b, 0, 8));
        post_send(a, message(a, 0, 8));
        if (sent % 5 < 2)
            EVENTUALLY(entries_taken == sent);
    }
    EQUAL(write(finished[1], "", 1), 1);
    FOR_EACH(thread, threads)
        join_thread(*thread);
    EQUAL(entries_taken, MESSAGES);
}

CASE(the_descriptor_wakes_a_program_whose_agent_has_gone)
{
    struct end *end = OPEN_END(0, .receive_cq = true);
    struct pollfd wanted = {.events = POLLIN};
    VIP_VI_HANDLE vi;
    VIP_BOOLEAN is_receive;
    OK(VipExtCQFd(end->cq, &wanted.fd));
    EQUAL(poll(&wanted, 1, SHORT), 0);
    kill_cluster();
    for (int turn = 0; turn < 2; turn++) {
        EQUAL(poll(&wanted, 1, LONG), 1);
        GIVES(VIP_ERROR_RESOURCE, VipCQDone(end->cq, &vi, &is_receive));
    }
}

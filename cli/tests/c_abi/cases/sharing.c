/* Several processes on one card, and connections within one. */
#include <sys/mman.h>

#include "end.h"

enum { SIZE = 9001 };

/* Sends one message back, and stays until its parent is ready. */
static void echo_once(void)
{
    struct end *end = OPEN_END(0);
    VIP_DESCRIPTOR *receive = post_receive(end, message(end, 0, SIZE));
    accept_one(end, "child");
    RECEIVE_ENDS(end, receive, RECEIVED);
    RUN_SEND(end, receive, SENT);
    meet();
}

static void check_echo(struct end *end)
{
    VIP_DESCRIPTOR *reply = post_receive(end, message(end, SIZE, SIZE));
    request_one(end, 0, "child");
    fill(end->data, SIZE, 1);
    RUN_SEND(end, message(end, 0, SIZE), SENT);
    RECEIVE_ENDS(end, reply, RECEIVED);
    CHECK(is_filled(end->data + SIZE, SIZE, 1));
}

CASE(two_processes_on_one_card_connect_and_an_exit_is_reported)
{
    pid_t child = start_process(echo_once);
    struct end *end = OPEN_END(0);
    check_echo(end);
    meet();
    join_process(child);
    REPORTED(end, VIP_ERROR_CONN_LOST);
}

CASE(a_killed_process_breaks_only_its_own_connections)
{
    pid_t child = start_process(echo_once);
    CONNECTED_ENDS(a, b);
    struct end *end = OPEN_END(1);
    check_echo(end);
    VIP_DESCRIPTOR *receive = post_receive(end, message(end, 0, 8));
    kill_process(child);
    RECEIVE_ENDS(end, receive, RECEIVED | FLUSHED);
    REPORTED(end, VIP_ERROR_CONN_LOST);
    CARRIES(a, b);
    EQUAL(a->reports_made + b->reports_made, 0);
}

/* Shared between the two processes, so that each has it at the same address. */
static struct {
    VIP_MEM_HANDLE handle;
    uint8_t bytes[SIZE];
} *offered;

static void offer_memory(void)
{
    offered->handle = register_memory(open_node(0), offered->bytes, SIZE, true);
    meet();
    meet();
}

CASE(another_processs_region_cannot_be_used_freed_or_reached)
{
    offered = mmap(NULL, sizeof *offered, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANON, -1, 0);
    CHECK(offered != MAP_FAILED);
    pid_t child = start_process(offer_memory);
    meet();
    CONNECTED_ENDS(sender, far);
    CONNECTED_ENDS(target, writer);
    INVALID(VipDeregisterMem(sender->nic, offered->bytes, offered->handle));
    sender->data = target->data = offered->bytes;
    sender->data_handle = target->data_handle = offered->handle;
    RUN_SEND(sender, message(sender, 0, 8), SENT | VIP_STATUS_PROTECTION_ERROR);
    fill(writer->data, SIZE, 1);
    RUN_SEND(writer, rdma(writer, WRITE, target, SIZE), WRITTEN | VIP_STATUS_RDMA_PROT_ERROR);
    CHECK(is_all(offered->bytes, SIZE, 0));
    meet();
    join_process(child);
}

CASE(two_vis_of_one_nic_handle_connect_at_each_level)
{
    FOR_EACH(level, levels) {
        trying("level %d", *level);
        struct setup setup = {.level = *level};
        struct end *a = open_end(0, setup), *b = sibling(a, setup);
        connect_ends(a, b);
        fill(a->data, SIZE, 1);
        RUN_SEND(a, rdma(a, WRITE, b, SIZE), WRITTEN);
        CARRIES(a, b);
        CHECK(is_filled(b->data, SIZE, 1));
        CARRIES(b, a);
    }
}

CASE(localhost_is_the_programs_own_card)
{
    struct end *a = OPEN_END(1), *b = OPEN_END(1);
    union address own = address_of(1, "a"), remote = address_of(0, "b");
    VIP_VI_ATTRIBUTES found;
    OK(VipNSGetHostByName(a->nic, "localhost", &remote.net, 0));
    OK(VipConnectPeerRequest(a->vi, &own.net, &remote.net, LONG));
    seek(b, "b", 1, "a", LONG);
    OK(VipConnectPeerWait(a->vi, &found));
    OK(VipConnectPeerWait(b->vi, &found));
    CARRIES(a, b);
}

CASE(a_descriptor_that_is_scribbled_on_harms_only_its_own_vi)
{
    CONNECTED_ENDS(a, b);
    struct end *c = sibling(a, (struct setup){0}), *d = sibling(b, (struct setup){0});
    connect_ends(c, d);
    VIP_DESCRIPTOR *receive = message(b, 0, 8);
    add_segment(receive, b->data, b->data_handle, 8);
    post_receive(b, receive);
    memset(receive->DS, 0xEE, sizeof receive->DS);
    RUN_SEND(a, message(a, 0, 16), SENT | VIP_STATUS_REMOTE_DESC_ERROR);
    RECEIVE_ENDS(b, receive, RECEIVED | VIP_STATUS_PROTECTION_ERROR);
    CARRIES(c, d);
    CARRIES(d, c);
}

/* What MP_Lite needs beyond VIA's rules. */
#include <sys/mman.h>
#include <sys/shm.h>

#include "end.h"

CASE(the_flags_of_a_receive_are_ignored)
{
    CONNECTED_ENDS(a, b);
    VIP_DESCRIPTOR *receive = message(b, 0, 8), *send = message(a, 0, 8);
    receive->CS.Control = VIP_CONTROL_IMMEDIATE | VIP_CONTROL_QFENCE;
    post_receive(b, receive);
    RUN_SEND(a, send, SENT);
    RECEIVE_ENDS(b, receive, RECEIVED);

    send->CS.Control = VIP_CONTROL_IMMEDIATE;
    send->CS.ImmediateData = 7;
    post_receive(b, receive);
    RUN_SEND(a, send, SENT);
    RECEIVE_ENDS(b, receive, RECEIVED | VIP_STATUS_IMMEDIATE);
    EQUAL(receive->CS.ImmediateData, 7);
}

static const uint8_t twelve_bytes[12] = {1, 0, 0, 0, 2, 0, 0, 0, 3};

static void *request_with_twelve_bytes(void *argument)
{
    struct end *end = argument;
    union address own = binary_address(0, twelve_bytes, 12), remote = address_of(1, "server");
    VIP_VI_ATTRIBUTES found;
    ENDS_IN(VIP_SUCCESS, VIP_NO_MATCH,
            VipConnectRequest(end->vi, &own.net, &remote.net, LONG, &found));
    return NULL;
}

CASE(a_wait_writes_no_more_of_the_remote_address_than_its_lengths)
{
    enum { ROOM = offsetof(VIP_NET_ADDRESS, HostAddress) + 6 + 12 };
    IDLE_ENDS(a, b);
    union address local = address_of(1, "server"), expected = binary_address(0, twelve_bytes, 12);
    uint8_t *page = pages(PAGE), *remote = page + PAGE - ROOM;
    VIP_VI_ATTRIBUTES found;
    VIP_CONN_HANDLE request;
    pthread_t thread = start_thread(request_with_twelve_bytes, a);
    /* One byte more would fault. */
    OK(VipConnectWait(b->nic, &local.net, LONG, (VIP_NET_ADDRESS *)remote, &found, &request));
    CHECK(!memcmp(remote, &expected, ROOM) && is_all(page, PAGE - ROOM, 0));
    OK(VipConnectAccept(request, b->vi));
    join_thread(thread);
}

static void start_late(void)
{
    meet();
    accept_one(OPEN_END(1), "server");
    meet();
}

CASE(a_request_gets_no_match_before_the_peer_has_opened_its_card)
{
    pid_t peer = start_process(start_late);
    struct end *end = OPEN_END(0);
    union address own = address_of(0, ""), remote = address_of(1, "server");
    VIP_VI_ATTRIBUTES found;
    /* With no time-out, an answer that waited for one or for the peer would never come. */
    for (int attempt = 0; attempt < 50; attempt++)
        GIVES(VIP_NO_MATCH, VipConnectRequest(end->vi, &own.net, &remote.net, ~0UL, &found));
    meet();
    ENDS_IN(VIP_SUCCESS, VIP_NO_MATCH,
            VipConnectRequest(end->vi, &own.net, &remote.net, LONG, &found));
    meet();
    join_process(peer);
}

CASE(memory_can_be_freed_after_a_disconnect_and_closing_cleans_up)
{
    enum { VIS = 11, HELD = 200, BYTES = DESCRIPTORS * sizeof(VIP_DESCRIPTOR) };
    struct end shared = {.nic = open_node(0)}, *peer = OPEN_END(1), *ends[VIS];
    OK(VipCreateCQ(shared.nic, 1, &shared.cq));
    FOR_EACH(end, ends) {
        struct end *far = sibling(peer, (struct setup){0});
        *end = sibling(&shared, (struct setup){.receive_cq = true});
        connect_ends(*end, far);
        for (int posted = 0; posted < HELD; posted++)
            post_receive(*end, message(*end, 0, PAGE));
        /* These are still arriving as the program begins to end. */
        for (int posted = 0; end == ends + VIS - 1 && posted < HELD; posted++)
            post_send(far, message(far, 0, PAGE));
    }
    for (int index = VIS; index--;) {
        struct end *end = ends[index];
        OK(VipDisconnect(end->vi));
        /* The library would fault on these, but the simulated card's writes would land. */
        memset(end->descriptors, 0xA5, BYTES);
        memset(end->data, 0xA5, PAGE);
        CHECK(!mprotect(end->descriptors, BYTES, PROT_NONE));
        OK(VipDisconnect(end->vi));
        GIVES(VIP_INVALID_STATE, VipDestroyVi(end->vi));
    }
    GIVES(VIP_ERROR_RESOURCE, VipDestroyCQ(shared.cq));
    OK(VipCloseNic(shared.nic));

    struct end *next = OPEN_END(0);
    connect_ends(next, peer);
    CARRIES(peer, next);
    FOR_EACH(end, ends) {
        CHECK(!mprotect((*end)->descriptors, BYTES, PROT_READ));
        CHECK(is_all((*end)->descriptors, BYTES, 0xA5) && is_all((*end)->data, PAGE, 0xA5));
    }
}

enum { SIZE = 5000 };

static uint8_t static_data[SIZE];

/* Sends from the memory and then receives into it, where it lies. */
static void check_both_ways(struct end *end, struct end *peer, uint8_t *memory,
                            VIP_MEM_HANDLE handle)
{
    VIP_DESCRIPTOR *own = new_descriptor(end, 1), *peers = message(peer, 0, SIZE);
    unsigned seed = (unsigned)end->descriptors_used;
    add_segment(own, memory, handle, SIZE);
    fill(memory, SIZE, seed);
    post_receive(peer, peers);
    RUN_SEND(end, own, SENT);
    RECEIVE_ENDS(peer, peers, RECEIVED);
    memset(memory, 0, SIZE);
    post_receive(end, own);
    RUN_SEND(peer, peers, SENT);
    RECEIVE_ENDS(end, own, RECEIVED);
    CHECK(is_filled(memory, SIZE, seed));
}

CASE(any_memory_is_registered_where_it_lies_again_and_again)
{
    CONNECTED_ENDS(a, b);
    uint8_t stack[SIZE];
    int segment = shmget(IPC_PRIVATE, SIZE, 0600);
    uint8_t *shared = shmat(segment, NULL, 0), *alias = shmat(segment, NULL, 0);
    CHECK(!shmctl(segment, IPC_RMID, NULL) && shared != (void *)-1 && alias != (void *)-1);
    uint8_t *kinds[] = {malloc(SIZE), pages(2 * PAGE) + 1, shared, stack, static_data};
    FOR_EACH(memory, kinds) {
        trying("kind %td", memory - kinds);
        fill(*memory, SIZE, 0);
        VIP_MEM_HANDLE lasting = register_memory(a->nic, *memory, SIZE, false);
        CHECK(is_filled(*memory, SIZE, 0));
        /* These share its pages, which must stay pinned when they go. */
        for (int offset = 0; offset < SIZE; offset += 100) {
            VIP_MEM_HANDLE passing = register_memory(a->nic, *memory + offset, SIZE - offset, true);
            CHECK(passing != 0 && passing != 0xFFFFFFFF && passing != lasting);
            OK(VipDeregisterMem(a->nic, *memory + offset, passing));
        }
        check_both_ways(a, b, *memory, lasting);
        OK(VipDeregisterMem(a->nic, *memory, lasting));
    }
    CHECK(!memcmp(alias, shared, SIZE));
}

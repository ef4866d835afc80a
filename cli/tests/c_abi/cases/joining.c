/* The extensions for connection: bundles, addresses, ports and events. */
#include <poll.h>
#include <vipl_ext.h>

#include "end.h"

enum { MEMBERS = 4, PORT = 7471 };

struct side {
    struct end *end;
    VIP_EXT_BUNDLE_HANDLE bundle;
    VIP_VI_HANDLE members[MEMBERS];
    VIP_EXT_PARTNER partners[MEMBERS];
    VIP_RETURN outcomes[MEMBERS];
};

/* Each member is to seek the other node's of the same index. */
static struct side open_side(int node)
{
    struct side side = {.end = OPEN_END(node)};
    OK(VipExtCreateBundle(side.end->nic, MEMBERS, &side.end->attributes, NULL, NULL, NULL,
                          &side.bundle, side.members));
    for (int index = 0; index < MEMBERS; index++)
        side.partners[index] =
            (VIP_EXT_PARTNER){index, {10, 0, 0, 2 - node}, 1, 1, {index}, {index}};
    return side;
}

static struct end *member(struct side *side, int index)
{
    side->end->vi = side->members[index];
    return side->end;
}

static void *connect_side(void *argument)
{
    struct side *side = argument;
    return (void *)VipExtConnectBundle(side->bundle, MEMBERS, side->partners, LONG, side->outcomes);
}

/* The next event must be of this kind, and the descriptor must tell of it. */
static VIP_EXT_EVENT next(VIP_EXT_EVENT_QUEUE_HANDLE events, VIP_EXT_EVENT_KIND kind, void *context)
{
    VIP_EXT_EVENT event;
    struct pollfd wanted = {.events = POLLIN};
    EQUAL(VipExtEventQueueFd(events, &wanted.fd), VIP_SUCCESS);
    EQUAL(poll(&wanted, 1, LONG), 1);
    OK(VipExtEventDone(events, &event));
    EQUAL(event.Kind, kind);
    EQUAL(event.Context, context);
    return event;
}

#define NEXT(events, kind, context) (HERE, next(events, VIP_EXT_EVENT_##kind, context))

static VIP_EXT_EVENT_QUEUE_HANDLE events_of(struct end *end)
{
    VIP_EXT_EVENT_QUEUE_HANDLE events;
    OK(VipExtCreateEventQueue(end->nic, &events));
    return events;
}

CASE(a_bundle_names_the_members_that_failed_and_one_is_replaced)
{
    struct side a = open_side(0), b = open_side(1);
    a.partners[1].Host[0] = b.partners[1].Host[0] = 224; /* A group, and no host. */
    a.partners[2].OwnLen = b.partners[2].SoughtLen = 21;
    pthread_t thread = start_thread(connect_side, &b);
    EQUAL(connect_side(&a), VIP_NOT_DONE);
    EQUAL(join_thread(thread), VIP_NOT_DONE);
    VIP_RETURN expected[] = {VIP_SUCCESS, VIP_NOT_REACHABLE, VIP_INVALID_PARAMETER, VIP_SUCCESS};
    CHECK(!memcmp(a.outcomes, expected, sizeof expected));
    CHECK(!memcmp(b.outcomes, expected, sizeof expected));
    CARRIES(member(&a, 3), member(&b, 3));

    VIP_ULONG index;
    VIP_VI_HANDLE old = a.members[3];
    VIP_DESCRIPTOR *held = post_receive(a.end, message(a.end, 0, 8));
    EQUAL(VipDestroyVi(a.members[1]), VIP_ERROR_RESOURCE);
    INVALID(VipExtReplaceMember(a.bundle, MEMBERS, &a.members[3]));
    OK(VipExtReplaceMember(a.bundle, 3, &a.members[3]));
    CHECK(held->CS.Status & FLUSHED);
    INVALID(VipExtFindMember(a.bundle, old, &index));
    GIVES(VIP_NO_MATCH, VipExtFindMember(a.bundle, b.members[3], &index));
    OK(VipExtFindMember(a.bundle, a.members[3], &index));
    EQUAL(index, 3);
    REACHES(member(&b, 3), VIP_STATE_ERROR);
    OK(VipDisconnect(b.members[3]));
    connect_ends(member(&a, 3), b.end);
    CARRIES(a.end, b.end);

    OK(VipExtDestroyBundle(a.bundle));
    INVALID(VipDisconnect(a.members[0]));
    INVALID(VipExtDisconnectBundle(a.bundle));
    REACHES(member(&b, 0), VIP_STATE_ERROR);
    OK(VipCloseNic(b.end->nic));
    INVALID(VipExtDestroyBundle(b.bundle));
}

CASE(a_bundle_refuses_wrong_arguments_and_takes_nothing)
{
    struct side a = open_side(0);
    VIP_NIC_ATTRIBUTES card;
    VIP_EXT_BUNDLE_HANDLE none = NULL;
    OK(VipQueryNic(a.end->nic, &card));
    VIP_VI_HANDLE *all = calloc(card.MaxVI, sizeof *all);
    VIP_EXT_VI_OPTIONS small = {sizeof small, 1, 0, NULL, 0};
    GIVES(VIP_ERROR_RESOURCE, VipExtCreateBundle(a.end->nic, card.MaxVI, &a.end->attributes,
                                                 &small, NULL, NULL, &none, all));
    INVALID(VipExtCreateBundle(a.end->nic, 1, &a.end->attributes, NULL, NULL, NULL, &none, NULL));
    CHECK(!none && !all[0]);

    INVALID(VipExtConnectBundle(a.end->vi, 1, a.partners, LONG, a.outcomes));
    INVALID(VipExtConnectBundle(a.bundle, 1, NULL, LONG, a.outcomes));
    INVALID(VipExtConnectBundle(a.bundle, 1, a.partners, LONG, NULL));
    INVALID(VipExtConnectBundle(a.bundle, ~0UL, a.partners, LONG, a.outcomes));
    INVALID(VipExtQueryBundleAddresses(a.bundle, NULL));
    a.partners[1].Index = 0;
    INVALID(VipExtConnectBundle(a.bundle, 2, a.partners, LONG, a.outcomes));
    EQUAL(state_of(member(&a, 0)), VIP_STATE_IDLE);
    GIVES(VIP_NOT_DONE, VipExtConnectBundle(a.bundle, 1, a.partners, SHORT, a.outcomes));
    EQUAL(a.outcomes[0], VIP_TIMEOUT);
}

CASE(vis_connect_from_their_addresses)
{
    struct side a = open_side(0), b = open_side(1);
    VIP_EXT_VI_ADDRESS own[MEMBERS], theirs;
    VIP_EXT_DIRECT_PARTNER partners[MEMBERS];
    VIP_UINT8 bytes[VIP_EXT_ADDRESS_BYTES];
    OK(VipExtQueryBundleAddresses(a.bundle, own));
    for (int index = 0; index < MEMBERS; index++) {
        OK(VipExtQueryAddress(b.members[index], &theirs));
        OK(VipExtPackAddress(&theirs, bytes));
        CHECK(!memcmp(bytes, "\x0A\0\0\2", 4) && bytes[11] == (theirs.Psn & 0xFF));
        partners[index].Index = index;
        OK(VipExtUnpackAddress(bytes, &partners[index].Address));
        OK(VipExtConnectDirect(b.members[index], &own[index], index));
    }
    OK(VipExtConnectBundleDirect(a.bundle, MEMBERS, partners, a.outcomes));
    for (int index = 0; index < MEMBERS; index++)
        CARRIES(member(&a, index), member(&b, index));

    GIVES(VIP_INVALID_STATE, VipExtQueryAddress(a.end->vi, own));
    OK(VipExtDisconnectBundle(a.bundle));
    INVALID(VipExtConnectDirect(a.end->vi, &theirs, 2001));
    theirs.Mtu = 1500;
    INVALID(VipExtConnectDirect(a.end->vi, &theirs, 0));
    INVALID(VipExtPackAddress(&theirs, bytes));
    memset(bytes, 0, sizeof bytes);
    INVALID(VipExtUnpackAddress(bytes, &theirs));
}

CASE(a_port_carries_data_and_a_descriptor_tells_each_step)
{
    IDLE_ENDS(a, b);
    VIP_EXT_EVENT_QUEUE_HANDLE client = events_of(a), server = events_of(b);
    VIP_EXT_LISTENER_HANDLE listener, second;
    VIP_EXT_ENDPOINT to = {{10, 0, 0, 2}, PORT}, local, peer;
    VIP_EXT_EVENT event;
    uint8_t data[VIP_EXT_DATA_BYTES + 1];
    fill(data, sizeof data, 1);
    GIVES(VIP_NOT_DONE, VipExtEventDone(client, &event));
    GIVES(VIP_TIMEOUT, VipExtEventWait(client, SHORT, &event));
    INVALID(VipExtConnectPort(a->vi, &to, data, 57, LONG, client, a));
    INVALID(VipExtConnectPort(a->vi, &to, NULL, 1, LONG, client, a));
    OK(VipExtConnectPort(a->vi, &to, NULL, 0, LONG, client, a));
    EQUAL(NEXT(client, FAILED, a).Status, VIP_NO_MATCH);

    OK(VipExtListen(b->nic, PORT, 4, server, &listener, &listener, &local));
    CHECK(!memcmp(&local, &to, sizeof to));
    GIVES(VIP_ERROR_RESOURCE, VipExtListen(b->nic, PORT, 4, server, NULL, &second, NULL));
    OK(VipExtConnectPort(a->vi, &to, data, 56, LONG, client, a));
    event = NEXT(server, REQUEST, &listener);
    CHECK(event.Reliable && is_filled(event.Data, 56, 1) && event.Peer.Host[3] == 1);
    INVALID(VipExtReject(event.Request, data, 57));
    OK(VipExtReject(event.Request, "no", 2));
    INVALID(VipExtAccept(event.Request, b->vi, NULL, 0, server, b));
    event = NEXT(client, REJECTED, a);
    CHECK(event.ViHandle == a->vi && !strcmp((char *)event.Data, "no"));

    OK(VipExtConnectPort(a->vi, &to, NULL, 0, LONG, client, a));
    event = NEXT(server, REQUEST, &listener);
    OK(VipExtCancelConnect(a->vi));
    EQUAL(NEXT(client, FAILED, a).Status, VIP_INVALID_STATE);
    OK(VipExtReject(event.Request, NULL, 0));

    GIVES(VIP_INVALID_STATE, VipExtQueryEndpoints(b->vi, &local, &peer));
    OK(VipExtConnectPort(a->vi, &to, NULL, 0, LONG, client, a));
    event = NEXT(server, REQUEST, &listener);
    INVALID(VipExtAccept(event.Request, b->vi, data, 57, server, b));
    OK(VipExtAccept(event.Request, b->vi, data, 56, server, b));
    EQUAL(NEXT(server, CONNECTED, b).ViHandle, b->vi);
    event = NEXT(client, CONNECTED, a);
    OK(VipExtQueryEndpoints(b->vi, &local, &peer));
    CHECK(is_filled(event.Data, 56, 1) && local.Port == PORT && peer.Port == event.Local.Port);
    OK(VipExtCloseListener(listener));
    INVALID(VipExtCloseListener(listener));
    CARRIES(a, b);

    OK(VipExtWatchVi(b->vi, server, data));
    OK(VipDisconnect(a->vi));
    EQUAL(NEXT(server, DISCONNECTED, data).ViHandle, b->vi);
}

static void *wait_for_event(void *events)
{
    VIP_EXT_EVENT event;
    return (void *)VipExtEventWait(events, VIP_INFINITE, &event);
}

CASE(a_pool_tells_its_mark_and_a_wait_ends_with_its_queue_or_the_agent)
{
    struct end *end = OPEN_END(0);
    VIP_EXT_EVENT_QUEUE_HANDLE events = events_of(end), other = events_of(end);
    VIP_EXT_POOL_HANDLE pool;
    VIP_EXT_EVENT event;
    OK(VipExtCreatePool(end->nic, 4, NULL, &pool));
    INVALID(VipExtArmPool(pool, 5, events, end));
    OK(VipExtArmPool(pool, 1, events, end));
    EQUAL(NEXT(events, POOL_LOW, end).Pool, pool);

    pthread_t thread = start_thread(wait_for_event, other);
    usleep(SHORT * 1000);
    OK(VipExtDestroyEventQueue(other));
    EQUAL(join_thread(thread), VIP_INVALID_PARAMETER);

    struct pollfd wanted = {.events = POLLIN};
    OK(VipExtEventQueueFd(events, &wanted.fd));
    EQUAL(poll(&wanted, 1, 0), 0);
    kill_cluster();
    EQUAL(poll(&wanted, 1, LONG), 1);
    GIVES(VIP_ERROR_RESOURCE, VipExtEventDone(events, &event));
}

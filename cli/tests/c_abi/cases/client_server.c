/* Connections between a requester and a waiter. */
#include "end.h"

/* A VipConnectWait in a thread of its own. */
struct waiter {
    struct end *end;
    union address local, remote;
    VIP_VI_ATTRIBUTES attributes;
};

static void *wait_and_accept(void *argument)
{
    struct waiter *waiter = argument;
    VIP_CONN_HANDLE request;
    OK(VipConnectWait(waiter->end->nic, &waiter->local.net, VIP_INFINITE, &waiter->remote.net,
                      &waiter->attributes, &request));
    OK(VipConnectAccept(request, waiter->end->vi));
    return NULL;
}

CASE(each_end_learns_the_others_attributes_and_the_waiter_the_requesters_address)
{
    VIP_VI_ATTRIBUTES found;
    IDLE_ENDS(a, b, .level = RECEPTION, .max_transfer = 65472);
    a->attributes.EnableRdmaRead = b->attributes.EnableRdmaWrite = VIP_FALSE;
    OK(VipSetViAttributes(a->vi, &a->attributes));
    OK(VipSetViAttributes(b->vi, &b->attributes));
    struct waiter waiter = {.end = b, .local = address_of(1, "b")};
    union address own = binary_address(0, "\0a\0\xff", 4);
    pthread_t thread = start_thread(wait_and_accept, &waiter);
    ENDS_IN(VIP_SUCCESS, VIP_NO_MATCH,
            VipConnectRequest(a->vi, &own.net, &waiter.local.net, ~0UL, &found));
    join_thread(thread);

    CHECK(is_same_address(&own, &waiter.remote));
    CHECK(found.ReliabilityLevel == RECEPTION && waiter.attributes.ReliabilityLevel == RECEPTION);
    CHECK(found.MaxTransferSize == 65472 && waiter.attributes.MaxTransferSize == 65472);
    CHECK(found.EnableRdmaRead == VIP_TRUE && waiter.attributes.EnableRdmaRead == VIP_FALSE);
    CHECK(found.EnableRdmaWrite == VIP_FALSE && waiter.attributes.EnableRdmaWrite == VIP_TRUE);
}

CASE(a_discriminator_matches_on_its_length_and_on_every_byte)
{
    IDLE_ENDS(a, b);
    VIP_NIC_ATTRIBUTES card;
    VIP_VI_ATTRIBUTES found;
    VIP_CONN_HANDLE request;
    OK(VipQueryNic(a->nic, &card));
    size_t longest = card.MaxDiscriminatorLen;
    uint8_t zeros[48] = {0}, other[48] = {0};
    other[longest - 1] = 1;
    union address own = address_of(0, ""), too_long = binary_address(1, zeros, longest + 1);
    union address misses[] = {binary_address(1, zeros, longest - 1),
                              binary_address(1, other, longest), binary_address(0, zeros, longest)};
    struct waiter waiter = {.end = b, .local = binary_address(1, zeros, longest)};
    pthread_t thread = start_thread(wait_and_accept, &waiter);

    INVALID(VipConnectWait(b->nic, &too_long.net, LONG, &own.net, &found, &request));
    INVALID(VipConnectRequest(a->vi, &own.net, &too_long.net, LONG, &found));
    INVALID(VipConnectRequest(a->vi, &too_long.net, &waiter.local.net, LONG, &found));
    for (int round = 0; round < 3; round++)
        FOR_EACH(miss, misses)
            GIVES(VIP_NO_MATCH, VipConnectRequest(a->vi, &own.net, &miss->net, LONG, &found));
    ENDS_IN(VIP_SUCCESS, VIP_NO_MATCH,
            VipConnectRequest(a->vi, &own.net, &waiter.local.net, LONG, &found));
    join_thread(thread);
}

CASE(a_wait_that_times_out_leaves_no_backlog)
{
    IDLE_ENDS(a, b);
    union address own = address_of(0, ""), awaited = address_of(1, "b"), remote;
    VIP_VI_ATTRIBUTES found;
    VIP_CONN_HANDLE request;
    GIVES(VIP_TIMEOUT, VipConnectWait(b->nic, &awaited.net, SHORT, &remote.net, &found, &request));
    GIVES(VIP_NO_MATCH, VipConnectRequest(a->vi, &own.net, &awaited.net, LONG, &found));
    GIVES(VIP_TIMEOUT, VipConnectWait(b->nic, &awaited.net, 0, &remote.net, &found, &request));
}

CASE(a_failed_request_leaves_the_vi_idle_with_its_receives)
{
    IDLE_ENDS(a, b);
    union address own = address_of(0, ""), nobody = address_of(1, "b");
    union address absent = address_of(ABSENT_NODE, "b"), short_host = nobody;
    VIP_VI_ATTRIBUTES found;
    VIP_DESCRIPTOR *receive = post_receive(a, message(a, 0, 8));
    short_host.net.HostAddressLen = 4;
    INVALID(VipConnectRequest(a->vi, &own.net, &short_host.net, LONG, &found));
    INVALID(VipConnectRequest(a->vi, &own.net, &nobody.net, 0, &found));
    GIVES(VIP_NO_MATCH, VipConnectRequest(a->vi, &own.net, &nobody.net, LONG, &found));
    GIVES(VIP_NOT_REACHABLE, VipConnectRequest(a->vi, &own.net, &absent.net, LONG, &found));

    struct request *request = hold_request(a, b, VIP_REJECT);
    OK(VipConnectReject(request->handle));
    join_thread(request->thread);
    EQUAL(state_of(a), VIP_STATE_IDLE);

    connect_ends(a, b);
    RUN_SEND(b, message(b, 0, 8), SENT);
    RECEIVE_ENDS(a, receive, RECEIVED);
}

CASE(a_request_outlives_a_vi_that_does_not_fit_it)
{
    CONNECTED_ENDS(a, busy);
    struct end *client = sibling(a, (struct setup){0}), *fit = sibling(busy, (struct setup){0});
    struct end *other_level = sibling(busy, (struct setup){.level = RECEPTION});
    struct end *other_size = sibling(busy, (struct setup){.max_transfer = 32768});
    struct request *request = hold_request(client, fit, VIP_SUCCESS);
    GIVES(VIP_INVALID_RELIABILITY_LEVEL, VipConnectAccept(request->handle, other_level->vi));
    GIVES(VIP_INVALID_MTU, VipConnectAccept(request->handle, other_size->vi));
    GIVES(VIP_INVALID_STATE, VipConnectAccept(request->handle, busy->vi));
    EQUAL(state_of(other_level), VIP_STATE_IDLE);
    EQUAL(state_of(client), VIP_STATE_CONNECT_PENDING);
    OK(VipConnectAccept(request->handle, fit->vi));
    join_thread(request->thread);
    CARRIES(client, fit);
    CARRIES(a, busy);
}

CASE(only_an_idle_vi_can_request)
{
    CONNECTED_ENDS(a, b);
    union address own = address_of(0, ""), remote = address_of(1, "b");
    VIP_VI_ATTRIBUTES found;
    GIVES(VIP_INVALID_STATE, VipConnectRequest(a->vi, &own.net, &remote.net, LONG, &found));
    OK(VipDisconnect(b->vi));
    REACHES(a, VIP_STATE_ERROR);
    GIVES(VIP_INVALID_STATE, VipConnectRequest(a->vi, &own.net, &remote.net, LONG, &found));
}

CASE(a_disconnect_calls_off_a_request_and_its_accept_times_out)
{
    IDLE_ENDS(a, b);
    struct request *request = hold_request(a, b, VIP_INVALID_STATE);
    OK(VipDisconnect(a->vi));
    join_thread(request->thread);
    GIVES(VIP_TIMEOUT, VipConnectAccept(request->handle, b->vi));
    EQUAL(state_of(a), VIP_STATE_IDLE);
    EQUAL(state_of(b), VIP_STATE_IDLE);
    connect_ends(a, b);
}

static void *hold(void *argument)
{
    struct waiter *waiter = argument;
    VIP_CONN_HANDLE request;
    OK(VipConnectWait(waiter->end->nic, &waiter->local.net, LONG, &waiter->remote.net,
                      &waiter->attributes, &request));
    return request;
}

CASE(a_request_that_is_held_too_long_times_out_at_both_ends)
{
    IDLE_ENDS(a, b);
    struct waiter waiter = {.end = b, .local = address_of(1, "b")};
    union address own = address_of(0, "");
    VIP_VI_ATTRIBUTES found;
    VIP_CONN_HANDLE request;
    pthread_t thread = start_thread(hold, &waiter);
    /* On a busy machine the time may run out before the waiter has heard of the request. */
    do
        ENDS_IN(VIP_TIMEOUT, VIP_NO_MATCH,
                VipConnectRequest(a->vi, &own.net, &waiter.local.net, 10 * SHORT, &found));
    while (pthread_tryjoin_np(thread, &request));
    EQUAL(state_of(a), VIP_STATE_IDLE);
    GIVES(VIP_TIMEOUT, VipConnectAccept(request, b->vi));
    EQUAL(state_of(b), VIP_STATE_IDLE);
}

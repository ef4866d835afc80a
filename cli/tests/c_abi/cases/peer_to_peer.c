/* Connections between two equal ends. */
#include "end.h"

/* One end waits for the outcome, and the other polls for it. */
static void check_outcome(struct end *waiter, struct end *poller, VIP_RETURN code)
{
    VIP_VI_ATTRIBUTES found;
    VIP_VI_STATE state = code == VIP_SUCCESS ? VIP_STATE_CONNECTED : VIP_STATE_IDLE;
    GIVES(code, VipConnectPeerWait(waiter->vi, &found));
    ENDS_IN(code, VIP_NOT_DONE, VipConnectPeerDone(poller->vi, &found));
    EQUAL(state_of(waiter), state);
    EQUAL(state_of(poller), state);
}

CASE(two_requests_pair_in_either_order_at_each_level)
{
    for (int turn = 0; turn < 6; turn++) {
        trying("turn %d", turn);
        struct end *first = OPEN_END(turn % 2, .level = levels[turn / 2]);
        struct end *second = OPEN_END(!(turn % 2), .level = levels[turn / 2]);
        VIP_VI_ATTRIBUTES found;
        seek(first, "first", second->node, "second", LONG);
        GIVES(VIP_NOT_DONE, VipConnectPeerDone(first->vi, &found));
        EQUAL(state_of(first), VIP_STATE_CONNECT_PENDING);
        seek(second, "second", first->node, "first", VIP_INFINITE);
        check_outcome(second, first, VIP_SUCCESS);
        CARRIES(first, second);
        CARRIES(second, first);
    }
}

CASE(each_peer_learns_the_others_attributes)
{
    VIP_VI_ATTRIBUTES of_a, of_b;
    IDLE_ENDS(a, b, .max_transfer = 32768);
    a->attributes.EnableRdmaWrite = VIP_FALSE;
    OK(VipSetViAttributes(a->vi, &a->attributes));
    seek(a, "", 1, "", LONG);
    seek(b, "", 0, "", LONG);
    OK(VipConnectPeerWait(a->vi, &of_b));
    ENDS_IN(VIP_SUCCESS, VIP_NOT_DONE, VipConnectPeerDone(b->vi, &of_a));
    CHECK(of_a.ReliabilityLevel == DELIVERY && of_b.ReliabilityLevel == DELIVERY);
    CHECK(of_a.MaxTransferSize == 32768 && of_b.MaxTransferSize == 32768);
    CHECK(of_a.EnableRdmaWrite == VIP_FALSE && of_b.EnableRdmaWrite == VIP_TRUE);
}

CASE(several_pending_vis_each_find_their_own_peer_on_either_card)
{
    static const char *const names[] = {"x", "y", "z"};
    for (int node = 0; node < 2; node++) {
        struct end *near[3] = {OPEN_END(0)}, *far[3] = {OPEN_END(node)};
        for (int index = 1; index < 3; index++) {
            near[index] = sibling(near[0], (struct setup){0});
            far[index] = sibling(far[0], (struct setup){0});
        }
        for (int index = 0; index < 3; index++)
            seek(near[index], names[index], node, "far", LONG);
        for (int index = 3; index--;)
            seek(far[index], "far", 0, names[index], LONG);
        for (int index = 0; index < 3; index++) {
            check_outcome(near[index], far[index], VIP_SUCCESS);
            CARRIES(near[index], far[index]);
        }
    }
}

CASE(requests_that_agree_only_one_way_time_out_and_keep_their_receives)
{
    IDLE_ENDS(a, b);
    VIP_DESCRIPTOR *receive = post_receive(b, message(b, 0, 8));
    seek(a, "a", 1, "b", 10 * SHORT);
    seek(b, "b", 0, "not a", 10 * SHORT);
    check_outcome(a, b, VIP_TIMEOUT);

    seek(a, "a", 1, "b", LONG);
    seek(b, "b", 0, "a", LONG);
    check_outcome(a, b, VIP_SUCCESS);
    RUN_SEND(a, message(a, 0, 8), SENT);
    RECEIVE_ENDS(b, receive, RECEIVED);
}

CASE(peers_whose_attributes_differ_are_both_told)
{
    struct end *a = OPEN_END(0), *other_level = OPEN_END(1, .level = RECEPTION);
    struct end *other_size = OPEN_END(1, .max_transfer = 32768);
    seek(a, "a", 1, "b", LONG);
    seek(other_level, "b", 0, "a", LONG);
    check_outcome(a, other_level, VIP_INVALID_RELIABILITY_LEVEL);
    seek(other_size, "b", 0, "a", LONG);
    seek(a, "a", 1, "b", LONG);
    check_outcome(a, other_size, VIP_INVALID_MTU);
}

CASE(a_peer_never_pairs_with_a_client_or_a_server)
{
    IDLE_ENDS(a, b);
    union address of_a = address_of(0, "a"), of_b = address_of(1, "b"), remote;
    VIP_VI_ATTRIBUTES found;
    VIP_CONN_HANDLE request;
    seek(a, "a", 1, "b", LONG);
    GIVES(VIP_NO_MATCH, VipConnectRequest(b->vi, &of_b.net, &of_a.net, LONG, &found));
    GIVES(VIP_TIMEOUT,
          VipConnectWait(b->nic, &of_b.net, 25 * SHORT, &remote.net, &found, &request));
    GIVES(VIP_NOT_DONE, VipConnectPeerDone(a->vi, &found));
}

CASE(a_request_needs_an_idle_vi_and_an_outcome_needs_a_request)
{
    IDLE_ENDS(a, b);
    union address own = address_of(0, "a"), remote = address_of(1, "b");
    union address too_long = address_of(1, "a discriminator of thirty bytes");
    INVALID(VipConnectPeerRequest(a->vi, &own.net, &remote.net, 0));
    INVALID(VipConnectPeerRequest(a->vi, &own.net, &too_long.net, LONG));
    check_outcome(a, b, VIP_INVALID_STATE);

    seek(a, "a", 1, "b", LONG);
    GIVES(VIP_INVALID_STATE, VipConnectPeerRequest(a->vi, &own.net, &remote.net, LONG));
    OK(VipDisconnect(a->vi));
    check_outcome(a, a, VIP_INVALID_STATE);

    connect_ends(a, b);
    GIVES(VIP_INVALID_STATE, VipConnectPeerRequest(a->vi, &own.net, &remote.net, LONG));
}

CASE(a_host_that_does_not_answer_is_not_reachable)
{
    IDLE_ENDS(a, b);
    seek(a, "a", ABSENT_NODE, "b", LONG);
    seek(b, "b", ABSENT_NODE, "a", LONG);
    check_outcome(a, b, VIP_NOT_REACHABLE);
}

static bool is_done(const VIP_DESCRIPTOR *descriptor)
{
    return __atomic_load_n(&descriptor->CS.Status, __ATOMIC_ACQUIRE) & VIP_STATUS_DONE;
}

CASE(a_program_that_only_posts_and_spins_can_answer_the_first_message)
{
    IDLE_ENDS(a, b);
    VIP_VI_ATTRIBUTES found;
    VIP_DESCRIPTOR *question = post_receive(b, message(b, 0, 8));
    post_receive(a, message(a, 0, 8));
    seek(b, "b", 0, "a", VIP_INFINITE);
    seek(a, "a", 1, "b", VIP_INFINITE);
    OK(VipConnectPeerWait(a->vi, &found));
    RUN_SEND(a, message(a, 0, 8), SENT);
    EVENTUALLY(is_done(question));
    VIP_DESCRIPTOR *answer = post_send(b, message(b, 0, 8));
    EVENTUALLY(is_done(answer));
    EQUAL(answer->CS.Status, SENT);
}

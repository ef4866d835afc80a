/* What only a dead link or a faulty peer can cause. bad_wire.rs damages each case's frames. */
#include "end.h"

CASE(a_send_that_never_gets_through_is_a_transport_error)
{
    use_bad_wire();
    FOR_EACH(level, reliable_levels) {
        trying("level %d", *level);
        CONNECTED_ENDS(a, b, .level = *level);
        VIP_DESCRIPTOR *first = post_send(a, message(a, 0, 8));
        VIP_DESCRIPTOR *second = post_send(a, message(a, 0, 8));
        SEND_ENDS(a, first, SENT | VIP_STATUS_TRANSPORT_ERROR);
        SEND_ENDS(a, second, SENT | FLUSHED);
        REPORTED(a, VIP_ERROR_CONN_LOST);
        REACHES(b, VIP_STATE_ERROR);
    }
    CONNECTED_ENDS(a, b, .level = UNRELIABLE);
    RUN_SEND(a, message(a, 0, 8), SENT);
    EQUAL(state_of(a), VIP_STATE_CONNECTED);
}

CASE(an_accept_that_is_never_confirmed_is_not_reachable)
{
    use_bad_wire();
    IDLE_ENDS(a, b);
    struct request *request = hold_request(a, b, VIP_SUCCESS);
    GIVES(VIP_NOT_REACHABLE, VipConnectAccept(request->handle, b->vi));
    join_thread(request->thread);
    EQUAL(state_of(b), VIP_STATE_IDLE);
    INVALID(VipConnectReject(request->handle));
    REACHES(a, VIP_STATE_ERROR);
}

CASE(a_peer_with_which_no_path_mtu_can_be_agreed_is_rejected)
{
    use_bad_wire();
    IDLE_ENDS(a, b);
    VIP_VI_ATTRIBUTES found;
    seek(a, "a", 1, "b", LONG);
    seek(b, "b", 0, "a", LONG);
    GIVES(VIP_REJECT, VipConnectPeerWait(a->vi, &found));
    seek(a, "a", 1, "b", LONG);
    ENDS_IN(VIP_REJECT, VIP_NOT_DONE, VipConnectPeerDone(a->vi, &found));
    EQUAL(state_of(a), VIP_STATE_IDLE);
}

CASE(a_write_that_is_shorter_than_it_says_is_corrupt)
{
    use_bad_wire();
    FOR_EACH(level, levels) {
        trying("level %d", *level);
        CONNECTED_ENDS(a, b, .level = *level);
        VIP_DESCRIPTOR *receive = post_receive(b, message(b, 0, 0));
        post_send(a, rdma(a, WRITE | VIP_CONTROL_IMMEDIATE, b, 100));
        EQUAL(REPORTED(b, VIP_ERROR_RDMAW_DATA)->OpCode, VIP_STATUS_OP_REMOTE_RDMA_WRITE);
        if (*level == UNRELIABLE)
            RECEIVE_ENDS(b, receive, VIP_STATUS_DONE | VIP_STATUS_OP_REMOTE_RDMA_WRITE |
                                         VIP_STATUS_TRANSPORT_ERROR);
        else
            RECEIVE_ENDS(b, receive, RECEIVED | FLUSHED);
    }
}

CASE(a_write_that_begins_with_a_short_packet_is_a_transport_fault)
{
    use_bad_wire();
    FOR_EACH(level, levels) {
        trying("level %d", *level);
        CONNECTED_ENDS(a, b, .level = *level);
        fill(a->data, 100, 1);
        post_send(a, rdma(a, WRITE, b, 100));
        REPORTED(b, VIP_ERROR_RDMA_TRANSPORT);
        EQUAL(state_of(b), *level == UNRELIABLE ? VIP_STATE_CONNECTED : VIP_STATE_ERROR);
        CHECK(is_all(b->data, 100, 0));
    }
}

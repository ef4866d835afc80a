/* Making, changing and destroying VIs, and their states. */
#include "end.h"

static void check_refused(struct end *end, VIP_VI_ATTRIBUTES attributes, VIP_RETURN code)
{
    VIP_VI_HANDLE vi;
    GIVES(code, VipCreateVi(end->nic, &attributes, NULL, NULL, &vi));
    GIVES(code, VipSetViAttributes(end->vi, &attributes));
}

static void check_attributes(struct end *end, VIP_VI_ATTRIBUTES expected)
{
    VIP_VI_STATE state;
    VIP_VI_ATTRIBUTES found;
    VIP_BOOLEAN no_sends, no_receives;
    OK(VipQueryVi(end->vi, &state, &found, &no_sends, &no_receives));
    EQUAL(found.ReliabilityLevel, expected.ReliabilityLevel);
    EQUAL(found.MaxTransferSize, expected.MaxTransferSize);
    EQUAL(found.QoS, expected.QoS);
    EQUAL(found.Ptag, expected.Ptag);
    EQUAL(found.EnableRdmaWrite, expected.EnableRdmaWrite);
    EQUAL(found.EnableRdmaRead, expected.EnableRdmaRead);
}

static void check_empty(struct end *end, VIP_BOOLEAN sends, VIP_BOOLEAN receives)
{
    VIP_VI_STATE state;
    VIP_VI_ATTRIBUTES attributes;
    VIP_BOOLEAN no_sends, no_receives;
    OK(VipQueryVi(end->vi, &state, &attributes, &no_sends, &no_receives));
    EQUAL(no_sends, sends);
    EQUAL(no_receives, receives);
}

/* The end's attributes, but for one. */
#define BUT(end, member, value)                     \
    ({                                              \
        VIP_VI_ATTRIBUTES but_ = (end)->attributes; \
        but_.member = (value);                      \
        but_;                                       \
    })

CASE(each_bad_attribute_has_its_code_and_changes_nothing)
{
    struct end *end = OPEN_END(0);
    static const VIP_RELIABILITY_LEVEL bad_levels[] = {0, DELIVERY | RECEPTION, 8, 1 << 14};
    static const VIP_ULONG bad_sizes[] = {0, MAX_TRANSFER + 1, (1UL << 32) + 8};
    FOR_EACH(level, bad_levels)
        check_refused(end, BUT(end, ReliabilityLevel, *level), VIP_INVALID_RELIABILITY_LEVEL);
    FOR_EACH(size, bad_sizes)
        check_refused(end, BUT(end, MaxTransferSize, *size), VIP_INVALID_MTU);
    check_refused(end, BUT(end, QoS, end), VIP_INVALID_QOS);
    check_refused(end, BUT(end, Ptag, end), VIP_INVALID_PTAG);
    check_refused(end, BUT(end, ReliabilityLevel, UNRELIABLE), VIP_INVALID_RDMAREAD);
    check_attributes(end, end->attributes);
}

CASE(an_idle_vi_takes_any_change_and_connects_with_it)
{
    struct end *a = OPEN_END(0), *b = OPEN_END(1, .level = UNRELIABLE, .max_transfer = 100);
    OK(VipSetViAttributes(a->vi, &b->attributes));
    check_attributes(a, b->attributes);
    connect_ends(a, b);
    RUN_SEND(a, message(a, 0, 101), SENT | VIP_STATUS_LENGTH_ERROR);
    CARRIES(a, b);
}

CASE(a_connected_vi_can_change_its_rights_but_not_its_service)
{
    CONNECTED_ENDS(a, b, .level = RECEPTION);
    VIP_VI_ATTRIBUTES fixed[] = {BUT(b, ReliabilityLevel, DELIVERY), BUT(b, MaxTransferSize, 8)};
    VIP_VI_ATTRIBUTES closed = BUT(b, EnableRdmaWrite, VIP_FALSE);
    FOR_EACH(attributes, fixed)
        GIVES(VIP_INVALID_STATE, VipSetViAttributes(b->vi, attributes));
    RUN_SEND(a, rdma(a, WRITE, b, 100), WRITTEN);
    OK(VipSetViAttributes(b->vi, &closed));
    check_attributes(b, closed);
    RUN_SEND(a, rdma(a, READ, b, 100), FETCHED);
    RUN_SEND(a, rdma(a, WRITE, b, 100), WRITTEN | VIP_STATUS_RDMA_PROT_ERROR);
}

CASE(a_vi_whose_tag_has_changed_loses_its_old_regions)
{
    VIP_PROTECTION_HANDLE tag;
    CONNECTED_ENDS(a, b);
    OK(VipCreatePtag(b->nic, &tag));
    OK(VipCreatePtag(b->nic, &tag));
    b->attributes.Ptag = tag;
    OK(VipSetViAttributes(b->vi, &b->attributes));
    check_attributes(b, b->attributes);
    GIVES(VIP_ERROR_RESOURCE, VipDestroyPtag(b->nic, tag));
    RUN_SEND(a, rdma(a, READ, b, 100), FETCHED | VIP_STATUS_RDMA_PROT_ERROR);
}

CASE(only_an_idle_vi_with_empty_queues_can_be_destroyed)
{
    CONNECTED_ENDS(a, b);
    check_empty(a, VIP_TRUE, VIP_TRUE);
    GIVES(VIP_INVALID_STATE, VipDestroyVi(a->vi));
    VIP_DESCRIPTOR *receive = post_receive(a, message(a, 0, 8));
    OK(VipDisconnect(a->vi));
    check_empty(a, VIP_TRUE, VIP_FALSE);
    GIVES(VIP_INVALID_STATE, VipDestroyVi(a->vi));
    RECEIVE_ENDS(a, receive, RECEIVED | FLUSHED);

    VIP_DESCRIPTOR *send = post_send(a, message(a, 0, 8));
    check_empty(a, VIP_FALSE, VIP_TRUE);
    GIVES(VIP_INVALID_STATE, VipDestroyVi(a->vi));
    SEND_ENDS(a, send, SENT | FLUSHED);
    OK(VipDestroyVi(a->vi));

    REACHES(b, VIP_STATE_ERROR);
    GIVES(VIP_INVALID_STATE, VipDestroyVi(b->vi));
}

CASE(until_it_is_connected_a_vi_fails_sends_and_holds_receives)
{
    IDLE_ENDS(a, b);
    EQUAL(state_of(a), VIP_STATE_IDLE);
    VIP_DESCRIPTOR *early = post_receive(a, message(a, 0, 8));
    RUN_SEND(a, message(a, 0, 8), SENT | FLUSHED);

    struct request *request = hold_request(a, b, VIP_SUCCESS);
    EQUAL(state_of(a), VIP_STATE_CONNECT_PENDING);
    VIP_DESCRIPTOR *late = post_receive(a, message(a, 0, 8));
    RUN_SEND(a, message(a, 0, 8), SENT | FLUSHED);
    GIVES(VIP_INVALID_STATE, VipDestroyVi(a->vi));

    OK(VipConnectAccept(request->handle, b->vi));
    RUN_SEND(b, message(b, 0, 8), SENT);
    RUN_SEND(b, message(b, 0, 8), SENT);
    join_thread(request->thread);
    EQUAL(state_of(a), VIP_STATE_CONNECTED);
    EQUAL(state_of(b), VIP_STATE_CONNECTED);
    RECEIVE_ENDS(a, early, RECEIVED);
    RECEIVE_ENDS(a, late, RECEIVED);
}

CASE(a_disconnect_flushes_both_ends_which_can_then_connect_again)
{
    FOR_EACH(level, levels) {
        trying("level %d", *level);
        CONNECTED_ENDS(a, b, .level = *level);
        VIP_DESCRIPTOR *finished = post_receive(a, message(a, 0, 8));
        VIP_DESCRIPTOR *own = post_receive(a, message(a, 0, 8));
        VIP_DESCRIPTOR *peers = post_receive(b, message(b, 0, 8));
        RUN_SEND(b, message(b, 0, 8), SENT);
        EVENTUALLY(*(volatile VIP_UINT32 *)&finished->CS.Status);

        OK(VipDisconnect(a->vi));
        EQUAL(state_of(a), VIP_STATE_IDLE);
        EQUAL(own->CS.Status, RECEIVED | FLUSHED);
        RECEIVE_ENDS(a, finished, RECEIVED);
        RECEIVE_ENDS(a, own, RECEIVED | FLUSHED);

        RECEIVE_ENDS(b, peers, RECEIVED | FLUSHED);
        EQUAL(state_of(b), VIP_STATE_ERROR);
        RUN_SEND(b, message(b, 0, 8), SENT | FLUSHED);
        RECEIVE_ENDS(b, post_receive(b, message(b, 0, 8)), RECEIVED | FLUSHED);
        OK(VipDisconnect(b->vi));
        EQUAL(state_of(b), VIP_STATE_IDLE);

        connect_ends(b, a);
        CARRIES(a, b);
        CARRIES(b, a);
    }
}

CASE(the_card_has_as_many_vis_as_it_says)
{
    struct end *end = OPEN_END(0);
    VIP_NIC_ATTRIBUTES card;
    VIP_VI_HANDLE vi;
    OK(VipQueryNic(end->nic, &card));
    for (VIP_ULONG made = 1; made < card.MaxVI; made++)
        OK(VipCreateVi(end->nic, &end->attributes, NULL, NULL, &vi));
    GIVES(VIP_ERROR_RESOURCE, VipCreateVi(end->nic, &end->attributes, NULL, NULL, &vi));
    OK(VipDestroyVi(end->vi));
    OK(VipCreateVi(end->nic, &end->attributes, NULL, NULL, &vi));
}

/* The three notify calls. */
#include "end.h"

/* What a handler was last given. */
struct notice {
    VIP_NIC_HANDLE nic;
    VIP_VI_HANDLE vi;
    VIP_DESCRIPTOR *descriptor;
    VIP_BOOLEAN is_receive;
    pthread_t thread;
    _Atomic int calls;
};

static void note_descriptor(VIP_PVOID context, VIP_NIC_HANDLE nic, VIP_VI_HANDLE vi,
                            VIP_DESCRIPTOR *descriptor)
{
    struct notice *notice = context;
    notice->nic = nic;
    notice->vi = vi;
    notice->descriptor = descriptor;
    notice->thread = pthread_self();
    notice->calls++;
}

static void note_entry(VIP_PVOID context, VIP_NIC_HANDLE nic, VIP_VI_HANDLE vi,
                       VIP_BOOLEAN is_receive)
{
    ((struct notice *)context)->is_receive = is_receive;
    note_descriptor(context, nic, vi, NULL);
}

/* It makes no VIPL call meanwhile, so the library must act by itself. */
static void expect_notice(struct notice *notice, const struct end *end, VIP_DESCRIPTOR *descriptor)
{
    EVENTUALLY(notice->calls);
    EQUAL(notice->nic, end->nic);
    EQUAL(notice->vi, end->vi);
    EQUAL(notice->descriptor, descriptor);
    CHECK(!pthread_equal(notice->thread, pthread_self()));
    EQUAL(notice->calls--, 1);
}

CASE(a_handler_gets_one_descriptor_which_has_left_its_queue)
{
    CONNECTED_ENDS(a, b);
    struct notice sent = {0}, received = {0};
    VIP_DESCRIPTOR *first = post_receive(b, message(b, 0, 8));
    VIP_DESCRIPTOR *second = post_receive(b, message(b, 0, 8));
    OK(VipRecvNotify(b->vi, &received, note_descriptor));
    VIP_DESCRIPTOR *send = post_send(a, message(a, 0, 8));
    OK(VipSendNotify(a->vi, &sent, note_descriptor));
    expect_notice(&sent, a, send);
    expect_notice(&received, b, first);
    EQUAL(send->CS.Status, SENT);
    EQUAL(first->CS.Status, RECEIVED);

    RUN_SEND(a, message(a, 0, 8), SENT);
    RECEIVE_ENDS(b, second, RECEIVED);
    EQUAL(sent.calls + received.calls, 0);
}

CASE(a_handler_gets_a_descriptor_that_was_flushed_before_or_after_the_call)
{
    CONNECTED_ENDS(a, b);
    struct notice notice = {0};
    VIP_DESCRIPTOR *first = post_receive(b, message(b, 0, 8));
    VIP_DESCRIPTOR *second = post_receive(b, message(b, 0, 8));
    OK(VipRecvNotify(b->vi, &notice, note_descriptor));
    OK(VipDisconnect(a->vi));
    expect_notice(&notice, b, first);
    OK(VipRecvNotify(b->vi, &notice, note_descriptor));
    expect_notice(&notice, b, second);
    EQUAL(second->CS.Status, RECEIVED | FLUSHED);
}

CASE(a_work_queue_must_hold_a_descriptor_and_feed_no_completion_queue)
{
    struct end *empty = OPEN_END(0), *feeding = OPEN_END(0, .send_cq = true, .receive_cq = true);
    post_send(feeding, message(feeding, 0, 8));
    post_receive(feeding, message(feeding, 0, 8));
    GIVES(VIP_DESCRIPTOR_ERROR, VipSendNotify(empty->vi, NULL, note_descriptor));
    GIVES(VIP_DESCRIPTOR_ERROR, VipRecvNotify(empty->vi, NULL, note_descriptor));
    GIVES(VIP_ERROR_RESOURCE, VipSendNotify(feeding->vi, NULL, note_descriptor));
    GIVES(VIP_ERROR_RESOURCE, VipRecvNotify(feeding->vi, NULL, note_descriptor));
}

CASE(a_completion_queues_handler_gets_one_entry_and_leaves_the_descriptor)
{
    CONNECTED_ENDS(a, b, .send_cq = true, .receive_cq = true);
    struct notice sent = {0}, received = {0};
    VIP_DESCRIPTOR *receive = post_receive(b, message(b, 0, 8));
    VIP_VI_HANDLE vi;
    VIP_BOOLEAN is_receive;
    OK(VipCQNotify(b->cq, &received, note_entry));
    RUN_SEND(a, message(a, 0, 8), SENT);
    OK(VipCQNotify(a->cq, &sent, note_entry));
    expect_notice(&sent, a, NULL);
    expect_notice(&received, b, NULL);
    CHECK(sent.is_receive == VIP_FALSE && received.is_receive == VIP_TRUE);
    RECEIVE_ENDS(b, receive, RECEIVED);
    GIVES(VIP_NOT_DONE, VipCQDone(b->cq, &vi, &is_receive));

    CARRIES(a, b);
    OK(VipCQWait(b->cq, LONG, &vi, &is_receive));
    EQUAL(sent.calls + received.calls, 0);
}

static void echo(VIP_PVOID context, VIP_NIC_HANDLE nic, VIP_VI_HANDLE vi, VIP_DESCRIPTOR *receive)
{
    struct end *end = context;
    VIP_DESCRIPTOR *reply = message(end, 0, receive->CS.Length), *done;
    /* This one needs the agent's answer while the handler runs. */
    OK(VipDeregisterMem(nic, end->data, register_memory(nic, end->data, 1, false)));
    post_receive(end, receive);
    OK(VipRecvNotify(vi, end, echo));
    post_send(end, reply);
    VipSendWait(vi, LONG, &done);
}

CASE(a_handler_can_call_the_library_and_ask_to_be_called_again)
{
    CONNECTED_ENDS(a, b);
    post_receive(b, message(b, 0, 100));
    OK(VipRecvNotify(b->vi, b, echo));
    for (unsigned round = 0; round < 20; round++) {
        VIP_DESCRIPTOR *reply = post_receive(a, message(a, 100, 100));
        fill(a->data, 100, round);
        RUN_SEND(a, message(a, 0, 100), SENT);
        RECEIVE_ENDS(a, reply, RECEIVED);
        CHECK(is_filled(a->data + 100, 100, round));
    }
}

static void close_own_nic(VIP_PVOID context, VIP_NIC_HANDLE nic, VIP_VI_HANDLE vi,
                          VIP_DESCRIPTOR *descriptor)
{
    OK(VipCloseNic(nic));
    note_descriptor(context, nic, vi, descriptor);
}

CASE(a_handler_can_close_its_own_nic_handle)
{
    struct end *end = OPEN_END(0);
    struct notice notice = {0};
    VIP_DESCRIPTOR *send = post_send(end, message(end, 0, 8));
    OK(VipSendNotify(end->vi, &notice, close_own_nic));
    expect_notice(&notice, end, send);
    INVALID(VipCloseNic(end->nic));
}

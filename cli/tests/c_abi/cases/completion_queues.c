/* Completion queues. */
#include "end.h"

static void expect_entry(VIP_CQ_HANDLE cq, const struct end *end, VIP_BOOLEAN is_receive)
{
    VIP_VI_HANDLE vi;
    VIP_BOOLEAN found;
    OK(VipCQWait(cq, LONG, &vi, &found));
    EQUAL(vi, end->vi);
    EQUAL(found, is_receive);
}

static void expect_no_entry(VIP_CQ_HANDLE cq)
{
    VIP_VI_HANDLE vi;
    VIP_BOOLEAN is_receive;
    GIVES(VIP_NOT_DONE, VipCQDone(cq, &vi, &is_receive));
    GIVES(VIP_TIMEOUT, VipCQWait(cq, 0, &vi, &is_receive));
}

/* Finishes this many empty sends, and leaves their entries where they are. */
static void finish_sends(struct end *from, struct end *to, size_t count)
{
    enum { BATCH = 512 };
    VIP_DESCRIPTOR *writes[BATCH];
    FOR_EACH(write, writes)
        *write = rdma(from, WRITE, to, 0);
    for (size_t batch; count; count -= batch) {
        batch = count < BATCH ? count : BATCH;
        for (size_t index = 0; index < batch; index++)
            post_send(from, writes[index]);
        for (size_t index = 0; index < batch; index++)
            SEND_ENDS(from, writes[index], WRITTEN);
    }
}

CASE(an_entry_names_a_queue_whose_descriptor_is_ready_to_take)
{
    struct setup both = {.send_cq = true, .receive_cq = true};
    struct end *a = open_end(0, both), *other = sibling(a, both);
    IDLE_ENDS(near, far);
    connect_ends(a, far);
    connect_ends(other, near);
    expect_no_entry(a->cq);

    VIP_DESCRIPTOR *receive = post_receive(other, message(other, 0, 8)), *done;
    VIP_VI_HANDLE vi;
    VIP_BOOLEAN is_receive;
    post_send(near, message(near, 0, 8));
    ENDS_IN(VIP_SUCCESS, VIP_NOT_DONE, VipCQDone(a->cq, &vi, &is_receive));
    CHECK(vi == other->vi && is_receive == VIP_TRUE);
    OK(VipRecvDone(vi, &done));
    EQUAL(done, receive);

    VIP_DESCRIPTOR *write = post_send(a, rdma(a, WRITE, far, 8));
    expect_entry(a->cq, a, VIP_FALSE);
    OK(VipSendDone(a->vi, &done));
    EQUAL(done, write);
    expect_no_entry(a->cq);
}

CASE(flushed_descriptors_have_entries_too)
{
    CONNECTED_ENDS(a, b, .receive_cq = true);
    post_receive(a, message(a, 0, 8));
    post_receive(b, message(b, 0, 8));
    OK(VipDisconnect(a->vi));
    expect_entry(a->cq, a, VIP_TRUE);
    expect_entry(b->cq, b, VIP_TRUE);
    expect_no_entry(a->cq);
    expect_no_entry(b->cq);
}

CASE(a_size_must_be_from_one_to_the_limit)
{
    VIP_NIC_HANDLE nic = open_node(0);
    VIP_NIC_ATTRIBUTES card;
    VIP_CQ_HANDLE cq;
    OK(VipQueryNic(nic, &card));
    INVALID(VipCreateCQ(nic, 0, &cq));
    GIVES(VIP_ERROR_RESOURCE, VipCreateCQ(nic, card.MaxCQEntries + 1, &cq));
    OK(VipCreateCQ(nic, card.MaxCQEntries, &cq));
    OK(VipCreateCQ(nic, 1, &cq));
    INVALID(VipResizeCQ(cq, 0));
    GIVES(VIP_ERROR_RESOURCE, VipResizeCQ(cq, card.MaxCQEntries + 1));
    OK(VipResizeCQ(cq, card.MaxCQEntries));
    OK(VipResizeCQ(cq, 1));
}

CASE(the_card_has_as_many_completion_queues_as_it_says)
{
    VIP_NIC_HANDLE nic = open_node(0);
    VIP_NIC_ATTRIBUTES card;
    VIP_CQ_HANDLE last, extra;
    OK(VipQueryNic(nic, &card));
    for (VIP_ULONG made = 0; made < card.MaxCQ; made++)
        OK(VipCreateCQ(nic, 1, &last));
    GIVES(VIP_ERROR_RESOURCE, VipCreateCQ(nic, 1, &extra));
    OK(VipDestroyCQ(last));
    OK(VipCreateCQ(nic, 1, &extra));
}

CASE(a_completion_queue_cannot_be_destroyed_while_a_work_queue_feeds_it)
{
    struct end *sender = OPEN_END(0, .send_cq = true);
    struct end *receiver = sibling(sender, (struct setup){.receive_cq = true});
    GIVES(VIP_ERROR_RESOURCE, VipDestroyCQ(sender->cq));
    OK(VipDestroyVi(sender->vi));
    GIVES(VIP_ERROR_RESOURCE, VipDestroyCQ(sender->cq));
    OK(VipDestroyVi(receiver->vi));
    OK(VipDestroyCQ(sender->cq));
}

/* The harness asks for 1,024 entries, and gets room for twice as many. */
enum { ROOM = 2048 };

CASE(resizing_a_live_queue_loses_no_entry_and_makes_room)
{
    CONNECTED_ENDS(a, b, .send_cq = true);
    finish_sends(a, b, 10);
    VIP_DESCRIPTOR *under_way = post_send(a, rdma(a, WRITE, b, DATA_BYTES));
    OK(VipResizeCQ(a->cq, 2 * ROOM));
    SEND_ENDS(a, under_way, WRITTEN);
    finish_sends(a, b, ROOM + 1);
    for (int entry = 0; entry < 10 + 1 + ROOM + 1; entry++)
        expect_entry(a->cq, a, VIP_FALSE);
    expect_no_entry(a->cq);
}

CASE(an_overflow_is_told_and_the_queue_goes_on)
{
    CONNECTED_ENDS(a, b, .send_cq = true);
    VIP_VI_HANDLE vi;
    VIP_BOOLEAN is_receive;
    /* The last entry may come after its descriptor's Status, so one too many would not do. */
    finish_sends(a, b, ROOM + 2);
    GIVES(VIP_ERROR_RESOURCE, VipCQDone(a->cq, &vi, &is_receive));
    const VIP_ERROR_DESCRIPTOR *report = REPORTED(a, VIP_ERROR_CATASTROPHIC);
    CHECK(report->ResourceCode == VIP_RESOURCE_CQ && report->CQHandle == a->cq);
    ENDS_IN(VIP_SUCCESS, VIP_ERROR_RESOURCE, VipCQWait(a->cq, LONG, &vi, &is_receive));
}

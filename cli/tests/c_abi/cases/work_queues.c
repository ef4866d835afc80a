/* Posting descriptors and taking them back. */
#include "end.h"

/* Not NULL, to show whether a call has written its result. */
static VIP_DESCRIPTOR unwritten;

#define TAKES(code, expected, call)        \
    do {                                   \
        VIP_DESCRIPTOR *done = &unwritten; \
        GIVES(code, call);                 \
        EQUAL(done, expected);             \
    } while (0)

CASE(an_empty_queue_gives_a_descriptor_error_and_null)
{
    CONNECTED_ENDS(a, b);
    TAKES(VIP_DESCRIPTOR_ERROR, NULL, VipSendDone(a->vi, &done));
    TAKES(VIP_DESCRIPTOR_ERROR, NULL, VipRecvDone(a->vi, &done));
    TAKES(VIP_DESCRIPTOR_ERROR, NULL, VipSendWait(a->vi, LONG, &done));
    TAKES(VIP_DESCRIPTOR_ERROR, NULL, VipRecvWait(a->vi, LONG, &done));
}

CASE(an_unfinished_descriptor_stays_queued_until_it_is_flushed)
{
    CONNECTED_ENDS(a, b);
    VIP_DESCRIPTOR *receives[] = {post_receive(a, message(a, 0, 8)), message(a, 0, 8)};
    VIP_DESCRIPTOR *sends[] = {post_long_write(a, b), rdma(a, WRITE, b, 8)};
    post_receive(a, receives[1]);
    post_send(a, sends[1]);
    TAKES(VIP_NOT_DONE, NULL, VipSendDone(a->vi, &done));
    TAKES(VIP_NOT_DONE, NULL, VipRecvDone(a->vi, &done));
    TAKES(VIP_TIMEOUT, NULL, VipSendWait(a->vi, 0, &done));
    TAKES(VIP_TIMEOUT, NULL, VipRecvWait(a->vi, 0, &done));
    OK(VipDisconnect(a->vi));
    TAKES(VIP_DESCRIPTOR_ERROR, sends[0], VipSendDone(a->vi, &done));
    TAKES(VIP_DESCRIPTOR_ERROR, sends[1], VipSendWait(a->vi, 0, &done));
    TAKES(VIP_DESCRIPTOR_ERROR, receives[0], VipRecvDone(a->vi, &done));
    TAKES(VIP_DESCRIPTOR_ERROR, receives[1], VipRecvWait(a->vi, 0, &done));
    EQUAL(sends[1]->CS.Status, WRITTEN | FLUSHED);
}

CASE(descriptors_come_back_in_order_whatever_next_holds)
{
    CONNECTED_ENDS(a, b);
    VIP_DESCRIPTOR *sends[3], *receives[3];
    for (size_t index = 0; index < 3; index++) {
        sends[index] = message(a, 0, 5000 - 2499 * index);
        receives[index] = message(b, 0, 5000);
        /* Programs post descriptors straight from their free lists. */
        sends[index]->CS.Next.Address = sends[0];
        receives[index]->CS.Next.AddressBits = ~0UL;
        post_receive(b, receives[index]);
        post_send(a, sends[index]);
    }
    TAKES(VIP_SUCCESS, sends[0], VipSendWait(a->vi, VIP_INFINITE, &done));
    TAKES(VIP_SUCCESS, sends[1], VipSendWait(a->vi, ~0UL, &done));
    TAKES(VIP_SUCCESS, receives[0], VipRecvWait(b->vi, VIP_INFINITE, &done));
    TAKES(VIP_SUCCESS, receives[1], VipRecvWait(b->vi, ~0UL, &done));
    EVENTUALLY(*(volatile VIP_UINT32 *)&sends[2]->CS.Status);
    EVENTUALLY(*(volatile VIP_UINT32 *)&receives[2]->CS.Status);
    TAKES(VIP_SUCCESS, sends[2], VipSendDone(a->vi, &done));
    TAKES(VIP_SUCCESS, receives[2], VipRecvDone(b->vi, &done));
    TAKES(VIP_DESCRIPTOR_ERROR, NULL, VipSendDone(a->vi, &done));
    for (size_t index = 0; index < 3; index++)
        EQUAL(receives[index]->CS.Length, 5000 - 2499 * index);
}

CASE(only_the_queue_that_feeds_a_completion_queue_cannot_be_waited_on)
{
    struct end *a = OPEN_END(0, .receive_cq = true), *b = OPEN_END(1, .send_cq = true);
    connect_ends(a, b);
    VIP_DESCRIPTOR *receive = post_receive(b, message(b, 0, 8));
    VIP_DESCRIPTOR *send = post_send(a, message(a, 0, 8));
    TAKES(VIP_SUCCESS, send, VipSendWait(a->vi, LONG, &done));
    TAKES(VIP_SUCCESS, receive, VipRecvWait(b->vi, LONG, &done));
    post_receive(a, message(a, 0, 8));
    post_send(b, message(b, 0, 8));
    TAKES(VIP_ERROR_RESOURCE, NULL, VipRecvWait(a->vi, LONG, &done));
    TAKES(VIP_ERROR_RESOURCE, NULL, VipSendWait(b->vi, LONG, &done));
}

CASE(a_descriptor_in_the_wrong_place_is_refused_and_not_touched)
{
    CONNECTED_ENDS(a, b);
    uint8_t *page = pages(PAGE);
    VIP_MEM_HANDLE half = register_memory(a->nic, page, PAGE / 2 + 16, false), other_tag;
    VIP_MEM_ATTRIBUTES tagged = {0};
    OK(VipCreatePtag(a->nic, &tagged.Ptag));
    OK(VipCreatePtag(a->nic, &tagged.Ptag));
    OK(VipRegisterMem(a->nic, page, PAGE, &tagged, &other_tag));
    memset(page, 0xA5, PAGE);
    const struct {
        void *start;
        VIP_MEM_HANDLE handle;
    } places[] = {
        {NULL, half},        {page + 32, half},          {page + PAGE / 2, half},
        {page + PAGE, half}, {page, a->data_handle}, {page, other_tag},
    };
    FOR_EACH(place, places) {
        trying("place %td", place - places);
        INVALID(VipPostSend(a->vi, place->start, place->handle));
        INVALID(VipPostRecv(a->vi, place->start, place->handle));
    }
    CHECK(is_all(page, PAGE, 0xA5));
}

CASE(a_queue_holds_as_many_descriptors_as_the_card_says)
{
    struct end *end = OPEN_END(0);
    VIP_NIC_ATTRIBUTES card;
    OK(VipQueryNic(end->nic, &card));
    for (VIP_ULONG posted = 0; posted < card.MaxDescriptorsPerQueue; posted++) {
        post_send(end, message(end, 0, 8));
        post_receive(end, message(end, 0, 8));
    }
    VIP_DESCRIPTOR *extra = message(end, 0, 8);
    GIVES(VIP_ERROR_RESOURCE, VipPostSend(end->vi, extra, end->descriptors_handle));
    GIVES(VIP_ERROR_RESOURCE, VipPostRecv(end->vi, extra, end->descriptors_handle));
    REPORTED(end, VIP_ERROR_VI_OVERRUN);
    SEND_ENDS(end, end->descriptors, SENT | FLUSHED);
    post_send(end, extra);
}

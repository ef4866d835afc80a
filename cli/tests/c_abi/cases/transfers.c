/* Each operation at each level, when all goes well. */
#include "end.h"

enum { IMMEDIATE = VIP_CONTROL_IMMEDIATE, LENGTH = 9001 };

CASE(a_send_brings_its_length_and_its_immediate_data)
{
    FOR_EACH(level, levels) {
        trying("level %d", *level);
        CONNECTED_ENDS(a, b, .level = *level);
        VIP_DESCRIPTOR *receive = post_receive(b, message(b, 5, LENGTH + 100));
        VIP_DESCRIPTOR *send = message(a, 3, LENGTH);
        send->CS.Control = IMMEDIATE;
        send->CS.ImmediateData = 0xFEDCBA98;
        fill(a->data + 3, LENGTH, 1);
        RUN_SEND(a, send, SENT);
        RECEIVE_ENDS(b, receive, RECEIVED | VIP_STATUS_IMMEDIATE);
        EQUAL(receive->CS.ImmediateData, 0xFEDCBA98);
        EQUAL(receive->CS.Length, LENGTH);
        CHECK(is_all(b->data, 5, 0) && is_filled(b->data + 5, LENGTH, 1));
        CHECK(is_all(b->data + 5 + LENGTH, 100, 0));
    }
}

CASE(an_empty_message_has_no_segment_or_one_of_no_length)
{
    CONNECTED_ENDS(a, b);
    VIP_DESCRIPTOR *bare = post_receive(b, new_descriptor(b, 0));
    VIP_DESCRIPTOR *roomy = post_receive(b, message(b, 0, 8));
    RUN_SEND(a, message(a, 0, 0), SENT);
    RUN_SEND(a, new_descriptor(a, 0), SENT);
    RECEIVE_ENDS(b, bare, RECEIVED);
    RECEIVE_ENDS(b, roomy, RECEIVED);
    EQUAL(roomy->CS.Length, 0);
}

CASE(only_a_write_with_immediate_data_takes_a_receive)
{
    FOR_EACH(level, levels) {
        trying("level %d", *level);
        CONNECTED_ENDS(a, b, .level = *level);
        VIP_DESCRIPTOR *receive = post_receive(b, message(b, LENGTH, 4));
        VIP_DESCRIPTOR *announced = rdma(a, WRITE | IMMEDIATE, b, 100);
        announced->CS.ImmediateData = 7;
        fill(a->data, LENGTH, 1);
        RUN_SEND(a, rdma(a, WRITE, b, LENGTH), WRITTEN);
        RUN_SEND(a, announced, WRITTEN);
        RECEIVE_ENDS(b, receive, WRITTEN_TO);
        EQUAL(receive->CS.ImmediateData, 7);
        EQUAL(receive->CS.Length, 100);
        CHECK(is_filled(b->data, LENGTH, 1) && is_all(b->data + LENGTH, 4, 0));
    }
}

CASE(a_fenced_send_carries_what_the_read_before_it_fetched)
{
    FOR_EACH(level, reliable_levels) {
        trying("level %d", *level);
        CONNECTED_ENDS(a, b, .level = *level);
        VIP_DESCRIPTOR *receive = post_receive(b, message(b, LENGTH, LENGTH));
        VIP_DESCRIPTOR *send = message(a, 0, LENGTH);
        send->CS.Control = VIP_CONTROL_QFENCE;
        fill(b->data, LENGTH, 1);
        /* Immediate data means nothing on a Read. */
        VIP_DESCRIPTOR *read = post_send(a, rdma(a, READ | IMMEDIATE, b, LENGTH));
        post_send(a, send);
        SEND_ENDS(a, read, FETCHED);
        SEND_ENDS(a, send, SENT);
        RECEIVE_ENDS(b, receive, RECEIVED);
        CHECK(is_filled(b->data + LENGTH, LENGTH, 1));
    }
}

CASE(a_descriptor_gathers_or_scatters_as_many_segments_as_the_card_says)
{
    CONNECTED_ENDS(a, b);
    VIP_NIC_ATTRIBUTES card;
    OK(VipQueryNic(a->nic, &card));
    size_t most = card.MaxSegmentsPerDesc;
    VIP_DESCRIPTOR *send = new_descriptor(a, most + 1), *receive = new_descriptor(b, most);
    for (size_t index = 0; index < most; index++) {
        add_segment(send, a->data + 3 * (most - 1 - index), a->data_handle, 3);
        add_segment(receive, b->data + 3 * (most - 1 - index), b->data_handle, 3);
    }
    fill(a->data, 3 * most, 1);
    post_receive(b, receive);
    RUN_SEND(a, send, SENT);
    RECEIVE_ENDS(b, receive, RECEIVED);
    CHECK(is_filled(b->data, 3 * most, 1));

    add_segment(send, a->data, a->data_handle, 3);
    RUN_SEND(a, send, SENT | VIP_STATUS_FORMAT_ERROR);
}

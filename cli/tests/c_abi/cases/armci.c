/* What ARMCI needs beyond VIA's rules. */
#include <sched.h>

#include "end.h"

/* One message within a card, between VIs and a region that have these attributes. */
static void check_tags_agree(VIP_NIC_HANDLE nic, VIP_PROTECTION_HANDLE of_vis,
                             VIP_MEM_ATTRIBUTES *of_memory)
{
    struct end ends[2];
    VIP_VI_ATTRIBUTES attributes = {DELIVERY, 65472, NULL, of_vis, VIP_TRUE, VIP_FALSE};
    FOR_EACH(end, ends) {
        uint8_t *memory = pages(PAGE + DATA_BYTES);
        *end = (struct end){.nic = nic, .descriptors = (void *)memory, .data = memory + PAGE};
        OK(VipCreateVi(nic, &attributes, NULL, NULL, &end->vi));
        OK(VipRegisterMem(nic, memory, PAGE + DATA_BYTES, of_memory, &end->data_handle));
        end->descriptors_handle = end->data_handle;
    }
    connect_ends(&ends[0], &ends[1]);
    CARRIES(&ends[0], &ends[1]);

    /* The checks are no weaker for it. */
    VIP_MEM_ATTRIBUTES other = {0};
    OK(VipCreatePtag(nic, &other.Ptag));
    OK(VipCreatePtag(nic, &other.Ptag));
    OK(VipRegisterMem(nic, ends[0].data, 100, &other, &ends[0].data_handle));
    RUN_SEND(&ends[0], message(&ends[0], 0, 100), SENT | VIP_STATUS_PROTECTION_ERROR);
}

CASE(no_tag_and_the_first_tag_are_the_same_tag)
{
    VIP_MEM_ATTRIBUTES tagged = {0};
    VIP_NIC_HANDLE armci = open_node(0), pm2 = open_node(0), mpich = open_node(0);
    OK(VipCreatePtag(armci, &tagged.Ptag));
    check_tags_agree(armci, NULL, &tagged);
    OK(VipCreatePtag(pm2, &tagged.Ptag));
    check_tags_agree(pm2, tagged.Ptag, NULL);
    check_tags_agree(mpich, NULL, NULL);
}

CASE(a_receive_may_declare_more_than_its_region_holds)
{
    enum { FITS = 5000, START = DATA_BYTES - FITS };
    CONNECTED_ENDS(a, b);
    VIP_DESCRIPTOR *fitting = post_receive(b, message(b, START, 65472));
    VIP_DESCRIPTOR *overrun = post_receive(b, message(b, START, 65472));
    fill(a->data, FITS + 1, 1);
    RUN_SEND(a, message(a, 0, FITS), SENT);
    RECEIVE_ENDS(b, fitting, RECEIVED);
    CHECK(is_filled(b->data + START, FITS, 1));
    post_send(a, message(a, 0, FITS + 1));
    RECEIVE_ENDS(b, overrun, RECEIVED | VIP_STATUS_PROTECTION_ERROR);
}

CASE(a_flag_at_the_end_of_a_write_is_seen_only_after_the_rest)
{
    START_CLUSTER("--hostile", "--reorder", "5%");
    CONNECTED_ENDS(a, b);
    for (unsigned round = 1; round <= 24; round++) {
        size_t body = 8 * (53 * round * round % 2000), width = round % 2 ? 4 : 8;
        uint64_t flag = round * 0x0101010101010101;
        trying("%zu bytes and a flag of %zu", body, width);
        memset(b->data, 0, DATA_BYTES);
        fill(a->data, body, round);
        memcpy(a->data + body, &flag, width);
        VIP_DESCRIPTOR *write = post_send(a, rdma(a, WRITE, b, body + width));
        /* Like the program, this neither sleeps nor calls the library. */
        while (!__atomic_load_n(b->data + body + width - 1, __ATOMIC_ACQUIRE))
            sched_yield();
        CHECK(is_filled(b->data, body, round));
        SEND_ENDS(a, write, WRITTEN);
    }
}

CASE(the_name_service_does_not_take_the_host_length_for_a_size)
{
    VIP_NIC_HANDLE nic = open_node(0);
    union address found = {.net.HostAddressLen = 0}, expected = address_of(1, "");
    OK(VipNSInit(nic, NULL));
    OK(VipNSGetHostByName(nic, "node1", &found.net, 0));
    CHECK(is_same_address(&expected, &found));
}

static void abort_on_any_report(VIP_PVOID context, VIP_ERROR_DESCRIPTOR *report)
{
    fail("%s got report %d", (char *)context, report->ErrorCode);
}

/* The time scale stretches the library's delay far beyond any lag of a busy machine. */
CASE_ON_EACH_NODE(a_process_that_exits_just_after_its_peer_gets_no_report, 1000)
{
    struct end *end = OPEN_END(own_rank());
    OK(VipErrorCallback(end->nic, "the slower process", abort_on_any_report));
    VIP_DESCRIPTOR *farewell = post_receive(end, message(end, 0, 8));
    if (own_rank() == 0) {
        request_one(end, 1, "armci");
        RUN_SEND(end, message(end, 0, 8), SENT);
    } else {
        accept_one(end, "armci");
        RECEIVE_ENDS(end, farewell, RECEIVED);
        REACHES(end, VIP_STATE_ERROR);
        /* It lags by this much, which a report without a delay would not need. */
        usleep(200000);
    }
}

CASE(a_wait_that_runs_out_gives_timeout_and_keeps_the_descriptor)
{
    CONNECTED_ENDS(a, b);
    VIP_DESCRIPTOR *receive = post_receive(a, message(a, 0, 8)), *done;
    uint64_t start = now_ms();
    GIVES(VIP_TIMEOUT, VipRecvWait(a->vi, SHORT, &done));
    CHECK(now_ms() - start >= SHORT);
    RUN_SEND(b, message(b, 0, 8), SENT);
    RECEIVE_ENDS(a, receive, RECEIVED);
    post_long_write(a, b);
    GIVES(VIP_TIMEOUT, VipSendWait(a->vi, SHORT, &done));
}

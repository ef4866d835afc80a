/* The error bits of Status, and the reports to the error handler. */
#include "end.h"

/* An error breaks a reliable connection, and leaves an unreliable one working. */
static void check_aftermath(struct end *erring, struct end *other)
{
    if (erring->attributes.ReliabilityLevel == UNRELIABLE) {
        CARRIES(erring, other);
        CARRIES(other, erring);
    } else {
        REACHES(erring, VIP_STATE_ERROR);
        REACHES(other, VIP_STATE_ERROR);
    }
    OK(VipCloseNic(erring->nic));
    OK(VipCloseNic(other->nic));
}

/* Only a reliable sender learns of a fault at the far end. */
static void check_sender(struct end *end, VIP_DESCRIPTOR *send, VIP_UINT32 good, VIP_UINT32 error)
{
    bool told = end->attributes.ReliabilityLevel != UNRELIABLE;
    RUN_SEND(end, send, told ? good | error : good);
}

enum flaw {
    RESERVED_FIELD,
    RESERVED_BIT,
    RESERVED_OPERATION,
    WRONG_HANDLE,
    PAST_THE_REGION,
    WRONG_TOTAL,
    TOO_LONG,
    FLAWS,
};

enum { SIZE = 100 };

/* Spoils a descriptor of SIZE bytes, and gives the bit that it should get. */
static VIP_UINT32 spoil(struct end *end, VIP_DESCRIPTOR *descriptor, enum flaw flaw)
{
    switch (flaw) {
    case RESERVED_FIELD:
        descriptor->CS.Reserved = 1;
        return VIP_STATUS_FORMAT_ERROR;
    case RESERVED_BIT:
        descriptor->CS.Control = 0x10;
        return VIP_STATUS_FORMAT_ERROR;
    case RESERVED_OPERATION:
        descriptor->CS.Control = VIP_CONTROL_OP_RESERVED;
        return VIP_STATUS_FORMAT_ERROR;
    case WRONG_HANDLE:
        descriptor->DS[0].Local.Handle = end->descriptors_handle;
        return VIP_STATUS_PROTECTION_ERROR;
    case PAST_THE_REGION:
        descriptor->DS[0].Local.Data.Address = end->data + DATA_BYTES - SIZE + 1;
        return VIP_STATUS_PROTECTION_ERROR;
    case WRONG_TOTAL:
        descriptor->CS.Length--;
        return VIP_STATUS_LENGTH_ERROR;
    default:
        descriptor->CS.Length = descriptor->DS[0].Local.Length = SIZE + 1;
        return VIP_STATUS_LENGTH_ERROR;
    }
}

CASE(a_faulty_send_gets_its_own_bit)
{
    FOR_EACH(level, levels)
        for (enum flaw flaw = 0; flaw < FLAWS; flaw++) {
            trying("level %d and flaw %d", *level, flaw);
            CONNECTED_ENDS(a, b, .level = *level, .max_transfer = SIZE);
            VIP_DESCRIPTOR *send = message(a, 0, SIZE);
            VIP_UINT32 error = spoil(a, send, flaw);
            RUN_SEND(a, send, SENT | error);
            check_aftermath(a, b);
        }
}

CASE(a_faulty_receive_gets_its_own_bit_and_a_reliable_sender_is_told)
{
    static const enum flaw flaws[] = {RESERVED_FIELD, RESERVED_OPERATION, WRONG_HANDLE,
                                      PAST_THE_REGION};
    FOR_EACH(level, levels)
        FOR_EACH(flaw, flaws) {
            trying("level %d and flaw %d", *level, *flaw);
            CONNECTED_ENDS(a, b, .level = *level);
            VIP_DESCRIPTOR *receive = message(b, 0, SIZE);
            VIP_UINT32 error = spoil(b, receive, *flaw);
            post_receive(b, receive);
            check_sender(a, message(a, 0, SIZE), SENT, VIP_STATUS_REMOTE_DESC_ERROR);
            RECEIVE_ENDS(b, receive, RECEIVED | error);
            check_aftermath(b, a);
        }
}

CASE(a_receive_that_is_too_small_gets_a_length_error_and_is_not_overrun)
{
    FOR_EACH(level, levels) {
        trying("level %d", *level);
        CONNECTED_ENDS(a, b, .level = *level);
        VIP_DESCRIPTOR *receive = post_receive(b, message(b, 0, SIZE - 1));
        fill(a->data, SIZE, 1);
        check_sender(a, message(a, 0, SIZE), SENT, VIP_STATUS_REMOTE_DESC_ERROR);
        RECEIVE_ENDS(b, receive, RECEIVED | VIP_STATUS_LENGTH_ERROR);
        EQUAL(b->data[SIZE - 1], 0);
        check_aftermath(b, a);
    }
}

CASE(a_message_that_finds_no_receive_is_reported)
{
    FOR_EACH(level, levels) {
        trying("level %d", *level);
        CONNECTED_ENDS(a, b, .level = *level);
        check_sender(a, message(a, 0, SIZE), SENT, VIP_STATUS_REMOTE_DESC_ERROR);
        const VIP_ERROR_DESCRIPTOR *report = REPORTED(b, VIP_ERROR_RECVQ_EMPTY);
        EQUAL(report->ResourceCode, VIP_RESOURCE_VI);
        EQUAL(report->OpCode, VIP_STATUS_OP_RECEIVE);
        check_aftermath(b, a);
    }
}

CASE(a_refused_write_is_reported_at_its_target_and_places_nothing)
{
    FOR_EACH(level, levels) {
        trying("level %d", *level);
        CONNECTED_ENDS(a, b, .level = *level);
        b->data_handle = register_memory(b->nic, b->data, DATA_BYTES, false);
        fill(a->data, SIZE, 1);
        check_sender(a, rdma(a, WRITE, b, SIZE), WRITTEN, VIP_STATUS_RDMA_PROT_ERROR);
        EQUAL(REPORTED(b, VIP_ERROR_RDMAW_PROT)->OpCode, VIP_STATUS_OP_REMOTE_RDMA_WRITE);
        CHECK(is_all(b->data, SIZE, 0));
        check_aftermath(b, a);
    }
}

CASE(a_refused_read_is_reported_at_its_target_and_fetches_nothing)
{
    FOR_EACH(level, reliable_levels) {
        trying("level %d", *level);
        CONNECTED_ENDS(a, b, .level = *level);
        b->data_handle = register_memory(b->nic, b->data, SIZE - 1, true);
        fill(b->data, SIZE, 1);
        RUN_SEND(a, rdma(a, READ, b, SIZE), FETCHED | VIP_STATUS_RDMA_PROT_ERROR);
        EQUAL(REPORTED(b, VIP_ERROR_RDMAR_PROT)->OpCode, VIP_STATUS_OP_RDMA_READ);
        CHECK(is_all(a->data, SIZE, 0));
        check_aftermath(b, a);
    }
}

CASE(a_read_on_an_unreliable_vi_is_a_format_error)
{
    CONNECTED_ENDS(a, b, .level = UNRELIABLE);
    RUN_SEND(a, rdma(a, READ, b, SIZE), FETCHED | VIP_STATUS_FORMAT_ERROR);
    check_aftermath(a, b);
}

/* Takes a long Write's source away once its first byte has arrived. */
static void cut_a_write_short(struct end *from, struct end *to)
{
    VIP_DESCRIPTOR *write = post_long_write(from, to);
    uint8_t *source = write->DS[1].Local.Data.Address;
    volatile uint8_t *target = write->DS[0].Remote.Data.Address;
    EVENTUALLY(*target);
    OK(VipDeregisterMem(from->nic, source, write->DS[1].Local.Handle));
    SEND_ENDS(from, write, WRITTEN | VIP_STATUS_PROTECTION_ERROR | VIP_STATUS_PARTIAL_ERROR);
}

CASE(a_write_that_loses_its_source_half_way_is_partial)
{
    CONNECTED_ENDS(a, b);
    cut_a_write_short(a, b);
    check_aftermath(a, b);
}

CASE(an_unreliable_write_that_is_cut_short_is_reported_when_the_next_message_comes)
{
    CONNECTED_ENDS(a, b, .level = UNRELIABLE);
    cut_a_write_short(a, b);
    CARRIES(a, b);
    REPORTED(b, VIP_ERROR_RDMAW_ABORT);
}

CASE(a_misplaced_descriptor_is_reported_with_its_address)
{
    CONNECTED_ENDS(a, b);
    VIP_DESCRIPTOR *receive = message(a, 0, SIZE);
    INVALID(VipPostRecv(a->vi, receive, a->data_handle));
    const VIP_ERROR_DESCRIPTOR *report = REPORTED(a, VIP_ERROR_POST_DESC);
    EQUAL(report->ResourceCode, VIP_RESOURCE_DESCRIPTOR);
    EQUAL(report->DescriptorPtr, receive);
    EQUAL(report->OpCode, VIP_STATUS_OP_RECEIVE);
}

CASE(a_completion_whose_descriptor_was_deregistered_is_reported_and_not_written)
{
    CONNECTED_ENDS(a, b);
    VIP_DESCRIPTOR *receive = post_receive(b, message(b, 0, SIZE));
    OK(VipDeregisterMem(b->nic, b->descriptors, b->descriptors_handle));
    post_send(a, message(a, 0, SIZE));
    REPORTED(b, VIP_ERROR_COMP_PROT);
    EQUAL(receive->CS.Status, 0);
    check_aftermath(b, a);
}

CASE(a_peers_disconnect_is_reported_and_ones_own_is_not)
{
    FOR_EACH(level, levels) {
        trying("level %d", *level);
        CONNECTED_ENDS(a, b, .level = *level);
        OK(VipDisconnect(a->vi));
        EQUAL(REPORTED(b, VIP_ERROR_CONN_LOST)->ResourceCode, VIP_RESOURCE_VI);
        EQUAL(state_of(b), VIP_STATE_ERROR);
        EQUAL(a->reports_made, 0);
    }
}

CASE(without_a_handler_a_report_is_logged)
{
    CONNECTED_ENDS(a, b);
    char line[256] = "";
    int log[2], errors = dup(STDERR_FILENO);
    OK(VipErrorCallback(b->nic, NULL, NULL));
    CHECK(!pipe(log) && dup2(log[1], STDERR_FILENO) >= 0);
    VipPostSend(a->vi, message(a, 0, SIZE), a->descriptors_handle);
    bool logged = fgets(line, sizeof line, fdopen(log[0], "r"));
    dup2(errors, STDERR_FILENO);
    CHECK(logged && strstr(line, "vipl: ") && strstr(line, "receive"));
    EQUAL(b->reports_made, 0);
}

#include "end.h"

VIP_DESCRIPTOR *new_descriptor(struct end *end, size_t segments)
{
    size_t bytes = sizeof(VIP_CONTROL_SEGMENT) + segments * sizeof(VIP_DATA_SEGMENT);
    VIP_DESCRIPTOR *descriptor = end->descriptors + end->descriptors_used;
    end->descriptors_used += (bytes + sizeof *descriptor - 1) / sizeof *descriptor;
    CHECK(end->descriptors_used <= DESCRIPTORS);
    return descriptor;
}

void add_segment(VIP_DESCRIPTOR *descriptor, void *start, VIP_MEM_HANDLE handle, size_t length)
{
    VIP_DATA_SEGMENT *segments = (VIP_DATA_SEGMENT *)((char *)descriptor + sizeof descriptor->CS);
    segments[descriptor->CS.SegCount++] =
        (VIP_DATA_SEGMENT){{.Address = start}, handle, (VIP_UINT32)length};
    descriptor->CS.Length += (VIP_UINT32)length;
}

VIP_DESCRIPTOR *message(struct end *end, size_t offset, size_t length)
{
    VIP_DESCRIPTOR *descriptor = new_descriptor(end, 1);
    add_segment(descriptor, end->data + offset, end->data_handle, length);
    return descriptor;
}

VIP_DESCRIPTOR *rdma(struct end *end, VIP_UINT16 control, const struct end *peer, size_t length)
{
    VIP_DESCRIPTOR *descriptor = new_descriptor(end, 2);
    descriptor->CS.Control = control;
    add_segment(descriptor, peer->data, peer->data_handle, 0);
    add_segment(descriptor, end->data, end->data_handle, length);
    return descriptor;
}

VIP_DESCRIPTOR *post_send(struct end *end, VIP_DESCRIPTOR *descriptor)
{
    OK(VipPostSend(end->vi, descriptor, end->descriptors_handle));
    return descriptor;
}

VIP_DESCRIPTOR *post_receive(struct end *end, VIP_DESCRIPTOR *descriptor)
{
    OK(VipPostRecv(end->vi, descriptor, end->descriptors_handle));
    return descriptor;
}

VIP_DESCRIPTOR *post_long_write(struct end *from, struct end *to)
{
    VIP_DESCRIPTOR *write = new_descriptor(from, 2);
    uint8_t *source = pages(MAX_TRANSFER), *target = pages(MAX_TRANSFER);
    VIP_MEM_HANDLE handle = register_memory(from->nic, source, MAX_TRANSFER, false);
    *source = 1;
    write->CS.Control = WRITE;
    add_segment(write, target, register_memory(to->nic, target, MAX_TRANSFER, true), 0);
    add_segment(write, source, handle, MAX_TRANSFER);
    return post_send(from, write);
}

static void check_outcome(VIP_RETURN code, VIP_DESCRIPTOR *done, VIP_DESCRIPTOR *descriptor,
                          VIP_UINT32 status)
{
    EQUAL(done, descriptor);
    EQUAL(done->CS.Status, status);
    EQUAL(code, status & VIP_STATUS_ERROR_MASK ? VIP_DESCRIPTOR_ERROR : VIP_SUCCESS);
    confirm("Status", status);
}

void send_ends(struct end *end, VIP_DESCRIPTOR *descriptor, VIP_UINT32 status)
{
    VIP_DESCRIPTOR *done;
    VIP_RETURN code;
    EVENTUALLY((code = VipSendDone(end->vi, &done)) != VIP_NOT_DONE);
    check_outcome(code, done, descriptor, status);
}

void receive_ends(struct end *end, VIP_DESCRIPTOR *descriptor, VIP_UINT32 status)
{
    VIP_DESCRIPTOR *done;
    VIP_RETURN code;
    EVENTUALLY((code = VipRecvDone(end->vi, &done)) != VIP_NOT_DONE);
    check_outcome(code, done, descriptor, status);
}

void carries(struct end *from, struct end *to)
{
    enum { LENGTH = 100, OFFSET = DATA_BYTES - LENGTH };
    unsigned seed = (unsigned)from->descriptors_used;
    fill(from->data + OFFSET, LENGTH, seed);
    memset(to->data + OFFSET, 0, LENGTH);
    VIP_DESCRIPTOR *receive = post_receive(to, message(to, OFFSET, LENGTH));
    RUN_SEND(from, message(from, OFFSET, LENGTH), SENT);
    RECEIVE_ENDS(to, receive, RECEIVED);
    EQUAL(receive->CS.Length, LENGTH);
    CHECK(is_filled(to->data + OFFSET, LENGTH, seed));
}

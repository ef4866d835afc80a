#include "end.h"

const VIP_RELIABILITY_LEVEL levels[3] = {UNRELIABLE, DELIVERY, RECEPTION};
const VIP_RELIABILITY_LEVEL reliable_levels[2] = {DELIVERY, RECEPTION};

static void keep_report(VIP_PVOID context, VIP_ERROR_DESCRIPTOR *report)
{
    struct end *end = context;
    if (end->reports_made < MAX_REPORTS) {
        end->reports[end->reports_made] = *report;
        end->reports_made++;
    }
}

VIP_MEM_HANDLE register_memory(VIP_NIC_HANDLE nic, void *start, size_t bytes, bool rdma)
{
    VIP_MEM_HANDLE handle;
    VIP_MEM_ATTRIBUTES rights = {.EnableRdmaWrite = rdma, .EnableRdmaRead = rdma};
    OK(VipRegisterMem(nic, start, bytes, &rights, &handle));
    return handle;
}

struct end *sibling(const struct end *other, struct setup setup)
{
    struct end *end = calloc(1, sizeof *end);
    CHECK(end);
    end->node = other->node;
    end->nic = other->nic;
    end->cq = other->cq;
    end->attributes = (VIP_VI_ATTRIBUTES){
        .ReliabilityLevel = setup.level ? setup.level : DELIVERY,
        .MaxTransferSize = setup.max_transfer ? setup.max_transfer : MAX_TRANSFER,
        .EnableRdmaWrite = VIP_TRUE,
        .EnableRdmaRead = setup.level != UNRELIABLE,
    };
    OK(VipCreateVi(end->nic, &end->attributes, setup.send_cq ? end->cq : NULL,
                   setup.receive_cq ? end->cq : NULL, &end->vi));
    size_t bytes = DESCRIPTORS * sizeof(VIP_DESCRIPTOR);
    end->descriptors = (VIP_DESCRIPTOR *)pages(bytes);
    end->descriptors_handle = register_memory(end->nic, end->descriptors, bytes, false);
    end->data = pages(DATA_BYTES);
    end->data_handle = register_memory(end->nic, end->data, DATA_BYTES, true);
    return end;
}

struct end *open_end(int node, struct setup setup)
{
    struct end shared = {.node = node, .nic = open_node(node)};
    if (setup.send_cq || setup.receive_cq)
        OK(VipCreateCQ(shared.nic, 1024, &shared.cq));
    struct end *end = sibling(&shared, setup);
    OK(VipErrorCallback(end->nic, end, keep_report));
    return end;
}

VIP_VI_STATE state_of(const struct end *end)
{
    VIP_VI_STATE state;
    VIP_VI_ATTRIBUTES attributes;
    VIP_BOOLEAN no_sends, no_receives;
    EQUAL(VipQueryVi(end->vi, &state, &attributes, &no_sends, &no_receives), VIP_SUCCESS);
    return state;
}

const VIP_ERROR_DESCRIPTOR *reported(struct end *end, VIP_ERROR_CODE code)
{
    EVENTUALLY(end->reports_made > end->reports_seen);
    const VIP_ERROR_DESCRIPTOR *report = &end->reports[end->reports_seen++];
    EQUAL(report->ErrorCode, code);
    EQUAL(report->NicHandle, end->nic);
    VIP_RESOURCE_CODE resource = report->ResourceCode;
    bool of_vi = resource == VIP_RESOURCE_VI || resource == VIP_RESOURCE_DESCRIPTOR;
    EQUAL(report->ViHandle, of_vi ? end->vi : NULL);
    confirm("ErrorCode", code);
    return report;
}

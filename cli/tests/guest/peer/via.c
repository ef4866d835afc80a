/* The card's end of plan.h. It posts all its work at once, whatever the peer serves. */
#include <stddef.h>
#include <string.h>
#include <vipl_ext.h>

#include "plan.h"

#define CHECK(call) REQUIRE((call) == VIP_SUCCESS)

static struct {
    _Alignas(VIP_DESCRIPTOR_ALIGNMENT) VIP_DESCRIPTOR work[ATOMICS + READS];
    VIP_DESCRIPTOR send, receive;
    Target target;
    Results results;
} memory;
static VIP_MEM_HANDLE region;
static VIP_VI_HANDLE vi;
static VIP_EXT_EVENT_QUEUE_HANDLE events;
static Place peer;

static VIP_DESCRIPTOR *describe(size_t offset, void *result, VIP_UINT32 length)
{
    static int used;
    VIP_DESCRIPTOR *work = &memory.work[used++];
    work->CS = (VIP_CONTROL_SEGMENT){.SegCount = 2, .Length = length};
    work->DS[0].Remote = (VIP_ADDRESS_SEGMENT){{.AddressBits = peer.address + offset}, peer.key, 0};
    work->DS[1].Local = (VIP_DATA_SEGMENT){{.Address = result}, region, length};
    return work;
}

static void post_all(void)
{
    uint64_t *former = memory.results.former;
    for (int i = 0; i < ADDITIONS; i++)
        CHECK(VipExtPostFetchAdd(vi, describe(offsetof(Target, sum), former++, 8), region, STEP));
    for (int i = 0; i < SWAPS; i++)
        CHECK(VipExtPostCompareSwap(vi, describe(offsetof(Target, lock), former++, 8), region,
                                    swaps[i].compare, swaps[i].swap));
    for (int i = 0; i < READS; i++) {
        size_t offset = offsetof(Target, table) + i * READ_BYTES;
        VIP_DESCRIPTOR *work = describe(offset, memory.results.table[i], READ_BYTES);
        work->CS.Control = VIP_CONTROL_OP_RDMAREAD;
        CHECK(VipPostSend(vi, work, region));
    }
}

static VIP_EXT_EVENT await(VIP_EXT_EVENT_KIND kind)
{
    VIP_EXT_EVENT event;
    CHECK(VipExtEventWait(events, VIP_INFINITE, &event));
    REQUIRE(event.Kind == kind);
    return event;
}

int main(void)
{
    VIP_NIC_HANDLE nic;
    VIP_EXT_LISTENER_HANDLE listener;
    VIP_MEM_ATTRIBUTES rights = {.EnableRdmaRead = VIP_TRUE};
    VIP_VI_ATTRIBUTES service = {
        .ReliabilityLevel = VIP_SERVICE_RELIABLE_RECEPTION,
        .MaxTransferSize = READ_BYTES,
        .EnableRdmaRead = VIP_TRUE,
    };
    VIP_EXT_VI_OPTIONS options = VIP_EXT_VI_OPTIONS_INIT;
    options.Flags = VIP_EXT_REMOTE_ATOMIC;
    fill(&memory.target);
    CHECK(VipOpenNic("/dev/via_eth0", &nic));
    CHECK(VipRegisterMem(nic, &memory, sizeof memory, &rights, &region));
    CHECK(VipExtSetMemAtomic(nic, &memory, region, VIP_TRUE));
    CHECK(VipExtCreateVi(nic, &service, &options, NULL, NULL, &vi));
    CHECK(VipPostRecv(vi, &memory.receive, region));
    CHECK(VipExtCreateEventQueue(nic, &events));
    CHECK(VipExtListen(nic, PORT, 1, events, NULL, &listener, NULL));
    puts("listening");
    fflush(stdout);

    Place own = {(uintptr_t)&memory.target, region};
    VIP_EXT_EVENT request = await(VIP_EXT_EVENT_REQUEST);
    memcpy(&peer, request.Data, sizeof peer);
    CHECK(VipExtAccept(request.Request, vi, &own, sizeof own, events, NULL));
    await(VIP_EXT_EVENT_CONNECTED);

    VIP_DESCRIPTOR *done;
    post_all();
    for (int i = 0; i < ATOMICS + READS; i++)
        CHECK(VipSendWait(vi, VIP_INFINITE, &done));
    CHECK(VipRecvWait(vi, VIP_INFINITE, &done));
    REQUIRE(done->CS.ImmediateData == FINISHED);
    verify(&memory.target, &memory.results);
    memory.send.CS.Control = VIP_CONTROL_IMMEDIATE;
    memory.send.CS.ImmediateData = FINISHED;
    CHECK(VipPostSend(vi, &memory.send, region));
    await(VIP_EXT_EVENT_DISCONNECTED);
    return 0;
}

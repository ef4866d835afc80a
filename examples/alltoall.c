/*
 * Every rank sends a block to every other, and checks the blocks that it gets.
 *
 *     cc alltoall.c -o alltoall $(pkg-config --cflags --libs vipl)
 *     viaduct run -n 32 -- ./alltoall
 *
 * One bundle holds a VI for each rank. They share a pool of eight buffers, however many ranks there
 * are, and flow control makes a sender wait while all eight are in use.
 */
#define _POSIX_C_SOURCE 200809L

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <vipl_ext.h>

enum { WORDS = 2048, BUFFERS = 8, PATIENCE_MS = 300000 };

/* The descriptor comes first, so that a completion leads to its block. */
typedef struct {
    _Alignas(VIP_DESCRIPTOR_ALIGNMENT) VIP_DESCRIPTOR descriptor;
    VIP_UINT32 words[WORDS];
} Block;

static unsigned rank, ranks;
static VIP_NIC_HANDLE nic;
static VIP_MEM_HANDLE region;
static VIP_CQ_HANDLE cq;
static VIP_EXT_POOL_HANDLE pool;
static VIP_EXT_BUNDLE_HANDLE bundle;

static void check(VIP_RETURN result, const char *action)
{
    if (result == VIP_SUCCESS)
        return;
    fprintf(stderr, "alltoall: rank %u cannot %s: VIP_RETURN %d, which vipl.h explains\n", rank,
            action, (int)result);
    exit(EXIT_FAILURE);
}

static void *allocate(size_t count, size_t size)
{
    void *memory = NULL;
    if (posix_memalign(&memory, VIP_DESCRIPTOR_ALIGNMENT, count * size))
        check(VIP_ERROR_RESOURCE, "allocate memory");
    return memset(memory, 0, count * size);
}

/* No two words of the whole exchange are alike. */
static VIP_UINT32 word(unsigned from, unsigned to, unsigned index)
{
    return (from * ranks + to) * WORDS + index;
}

static VIP_DESCRIPTOR *describe(Block *block)
{
    VIP_DESCRIPTOR *descriptor = &block->descriptor;
    descriptor->CS = (VIP_CONTROL_SEGMENT){.SegCount = 1, .Length = sizeof block->words};
    descriptor->DS[0].Local =
        (VIP_DATA_SEGMENT){{.Address = block->words}, region, sizeof block->words};
    return descriptor;
}

/* Member i of the bundle leads to rank i, so this rank's own stays idle. */
static void reserve(VIP_VI_HANDLE *members)
{
    VIP_VI_ATTRIBUTES service = {
        .ReliabilityLevel = VIP_SERVICE_RELIABLE_DELIVERY,
        .MaxTransferSize = WORDS * sizeof(VIP_UINT32),
    };
    VIP_EXT_VI_OPTIONS options = VIP_EXT_VI_OPTIONS_INIT;
    options.SendDepth = 1;
    options.RecvDepth = 0;
    options.Pool = pool;
    options.Flags = VIP_EXT_FLOW_CONTROL;
    check(VipExtCreateBundle(nic, ranks, &service, &options, cq, cq, &bundle, members),
          "reserve its VIs");

    /* A rank that has finished leaves. That is an event, which nobody here needs to read. */
    VIP_EXT_EVENT_QUEUE_HANDLE events;
    check(VipExtCreateEventQueue(nic, &events), "create an event queue");
    for (unsigned other = 0; other < ranks; other++)
        check(VipExtWatchVi(members[other], events, NULL), "watch a VI");
}

static VIP_EXT_PARTNER partner(unsigned other)
{
    union {
        VIP_NET_ADDRESS net;
        VIP_UINT8 bytes[64];
    } address;
    char name[20];
    snprintf(name, sizeof name, "node%u", other);
    check(VipNSGetHostByName(nic, name, &address.net, 0), "find a host");

    VIP_EXT_PARTNER partner = {.Index = other};
    memcpy(partner.Host, address.bytes + offsetof(VIP_NET_ADDRESS, HostAddress), 4);
    partner.OwnLen = sprintf((char *)partner.Own, "rank%u", rank);
    partner.SoughtLen = sprintf((char *)partner.Sought, "rank%u", other);
    return partner;
}

static void connect_all(void)
{
    VIP_EXT_PARTNER *partners = allocate(ranks, sizeof *partners);
    VIP_RETURN *outcomes = allocate(ranks, sizeof *outcomes);
    check(VipNSInit(nic, NULL), "start the name service");
    for (unsigned i = 0; i < ranks - 1; i++)
        partners[i] = partner((rank + 1 + i) % ranks);

    VIP_RETURN result = VipExtConnectBundle(bundle, ranks - 1, partners, PATIENCE_MS, outcomes);
    for (unsigned i = 0; result == VIP_NOT_DONE && i < ranks - 1; i++)
        if (outcomes[i] != VIP_SUCCESS)
            fprintf(stderr, "alltoall: rank %u cannot reach rank %lu: VIP_RETURN %d\n", rank,
                    (unsigned long)partners[i].Index, (int)outcomes[i]);
    check(result, "connect");
    free(partners);
    free(outcomes);
}

/* Checks the block that `vi` has received, and gives its buffer back to the pool. */
static void take_block(VIP_VI_HANDLE vi, bool *heard)
{
    VIP_DESCRIPTOR *done;
    VIP_ULONG from;
    check(VipRecvDone(vi, &done), "receive");
    check(VipExtFindMember(bundle, vi, &from), "find the sender");

    Block *block = (Block *)done;
    bool right = !heard[from] && done->CS.Length == sizeof block->words;
    for (unsigned i = 0; i < WORDS; i++)
        right = right && block->words[i] == word(from, rank, i);
    if (!right) {
        fprintf(stderr, "alltoall: rank %u got a wrong block from rank %lu\n", rank,
                (unsigned long)from);
        exit(EXIT_FAILURE);
    }
    heard[from] = true;
    check(VipExtPostPool(pool, describe(block), region), "refill the pool");
}

static void exchange(VIP_VI_HANDLE *members, Block *outgoing)
{
    for (unsigned step = 1; step < ranks; step++) {
        unsigned to = (rank + step) % ranks;
        for (unsigned i = 0; i < WORDS; i++)
            outgoing[to].words[i] = word(rank, to, i);
        check(VipPostSend(members[to], describe(&outgoing[to]), region), "post a send");
    }

    bool *heard = allocate(ranks, sizeof *heard);
    for (unsigned left = 2 * (ranks - 1); left > 0; left--) {
        VIP_VI_HANDLE vi;
        VIP_BOOLEAN is_receive;
        VIP_DESCRIPTOR *done;
        check(VipCQWait(cq, PATIENCE_MS, &vi, &is_receive), "wait for a completion");
        if (is_receive)
            take_block(vi, heard);
        else
            check(VipSendDone(vi, &done), "send");
    }
    free(heard);
}

int main(void)
{
    const char *own = getenv("VIADUCT_RANK"), *size = getenv("VIADUCT_SIZE");
    if (!own || !size || atoi(size) < 2) {
        fputs("alltoall: start me with `viaduct run -n N -- alltoall`, for N from 2\n", stderr);
        return EXIT_FAILURE;
    }
    rank = atoi(own);
    ranks = atoi(size);

    Block *blocks = allocate(BUFFERS + ranks, sizeof *blocks);
    VIP_VI_HANDLE *members = allocate(ranks, sizeof *members);
    VIP_MEM_ATTRIBUTES rights = {0};
    check(VipOpenNic("/dev/via_eth0", &nic), "open the card");
    check(VipRegisterMem(nic, blocks, (BUFFERS + ranks) * sizeof *blocks, &rights, &region),
          "register memory");
    check(VipCreateCQ(nic, ranks, &cq), "create a completion queue");
    check(VipExtCreatePool(nic, BUFFERS, NULL, &pool), "create a pool");
    for (unsigned i = 0; i < BUFFERS; i++)
        check(VipExtPostPool(pool, describe(&blocks[i]), region), "fill the pool");

    reserve(members);
    connect_all();
    exchange(members, blocks + BUFFERS);
    printf("Rank %u has checked the blocks of %u others.\n", rank, ranks - 1);

    /* This disconnects, and frees all that the card holds. */
    check(VipCloseNic(nic), "close the card");
    free(members);
    free(blocks);
    return EXIT_SUCCESS;
}

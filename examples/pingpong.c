/*
 * Bounces a message between two cards with Send and Receive, and polls for each completion.
 *
 *     cc pingpong.c -o pingpong $(pkg-config --cflags --libs vipl)
 *     viaduct run -n 2 -- ./pingpong
 *
 * Or start `pingpong --listen` on one host, and `pingpong --peer HOST` on another.
 */
#define _POSIX_C_SOURCE 200809L

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <vipl.h>

enum { ROUNDS = 100 };

static VIP_NIC_HANDLE nic;
static VIP_VI_HANDLE vi;

/* All that the card touches, descriptors included, lies in one registered region. */
static struct {
    _Alignas(VIP_DESCRIPTOR_ALIGNMENT) VIP_DESCRIPTOR send;
    VIP_DESCRIPTOR receive;
    VIP_UINT64 outgoing, incoming;
} memory;
static VIP_MEM_HANDLE region;

static void fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    /* Other copies share this stream, so the line must go out in one piece. */
    static char line[BUFSIZ];
    setvbuf(stderr, line, _IOLBF, sizeof line);
    fputs("pingpong: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    exit(EXIT_FAILURE);
}

static void check(VIP_RETURN result, const char *action)
{
    if (result == VIP_DESCRIPTOR_ERROR)
        fail("cannot %s: the connection has broken; see what the other side reports", action);
    if (result != VIP_SUCCESS)
        fail("cannot %s: VIP_RETURN %d, which vipl.h explains", action, (int)result);
}

/* An address is a host's bytes and then a discriminator, which is to VIA what a port is to TCP. */
typedef union {
    VIP_NET_ADDRESS net;
    VIP_UINT8 bytes[64];
} Address;

static void add_discriminator(Address *address)
{
    static const char name[] = "pingpong";
    size_t offset = offsetof(VIP_NET_ADDRESS, HostAddress) + address->net.HostAddressLen;
    address->net.DiscriminatorLen = sizeof name - 1;
    memcpy(address->bytes + offset, name, sizeof name - 1);
}

/* Connects the VI to `peer`, or with no peer to whoever asks first. */
static void connect_to(char *peer)
{
    VIP_NIC_ATTRIBUTES card;
    VIP_VI_ATTRIBUTES theirs;
    Address local, remote;

    check(VipQueryNic(nic, &card), "query the card");
    local.net.HostAddressLen = card.NicAddressLen;
    memcpy(local.bytes + offsetof(VIP_NET_ADDRESS, HostAddress), card.LocalNicAddress,
           card.NicAddressLen);
    add_discriminator(&local);
    if (!peer) {
        VIP_CONN_HANDLE request;
        check(VipConnectWait(nic, &local.net, VIP_INFINITE, &remote.net, &theirs, &request),
              "wait for a peer");
        check(VipConnectAccept(request, vi), "accept the peer");
        return;
    }

    check(VipNSInit(nic, NULL), "start the name service");
    if (VipNSGetHostByName(nic, peer, &remote.net, 0) != VIP_SUCCESS)
        fail("there is no host \"%s\"; give a name such as node0, or an IPv4 address", peer);
    add_discriminator(&remote);
    /* VIA has no backlog: until the peer waits, the answer is VIP_NO_MATCH. */
    for (int tries = 0; tries < 600; tries++) {
        VIP_RETURN result = VipConnectRequest(vi, &local.net, &remote.net, VIP_INFINITE, &theirs);
        if (result == VIP_NOT_REACHABLE)
            fail("%s does not answer; check its address, and that its card is up", peer);
        if (result != VIP_NO_MATCH) {
            check(result, "connect");
            return;
        }
        nanosleep(&(struct timespec){.tv_nsec = 100000000}, NULL);
    }
    fail("nobody listens on %s; start pingpong --listen there", peer);
}

static void open_card(void)
{
    VIP_PROTECTION_HANDLE tag;
    check(VipOpenNic("/dev/via_eth0", &nic), "open the card");
    check(VipCreatePtag(nic, &tag), "create a protection tag");

    VIP_MEM_ATTRIBUTES rights = {.Ptag = tag};
    check(VipRegisterMem(nic, &memory, sizeof memory, &rights, &region), "register memory");
    VIP_VI_ATTRIBUTES service = {
        .ReliabilityLevel = VIP_SERVICE_RELIABLE_DELIVERY,
        .MaxTransferSize = sizeof memory.outgoing,
        .Ptag = tag,
    };
    check(VipCreateVi(nic, &service, NULL, NULL, &vi), "create a VI");
}

static VIP_DESCRIPTOR *describe(VIP_DESCRIPTOR *descriptor, VIP_UINT64 *number)
{
    descriptor->CS = (VIP_CONTROL_SEGMENT){.SegCount = 1, .Length = sizeof *number};
    descriptor->DS[0].Local = (VIP_DATA_SEGMENT){{.Address = number}, region, sizeof *number};
    return descriptor;
}

/* A receive must be posted before the peer sends. */
static void post_receive(void)
{
    check(VipPostRecv(vi, describe(&memory.receive, &memory.incoming), region), "post a receive");
}

static void send_number(VIP_UINT64 number)
{
    VIP_DESCRIPTOR *done;
    VIP_RETURN result;
    memory.outgoing = number;
    check(VipPostSend(vi, describe(&memory.send, &memory.outgoing), region), "post a send");
    while ((result = VipSendDone(vi, &done)) == VIP_NOT_DONE)
        continue;
    check(result, "send");
}

static void receive_number(VIP_UINT64 expected)
{
    VIP_DESCRIPTOR *done;
    VIP_RETURN result;
    while ((result = VipRecvDone(vi, &done)) == VIP_NOT_DONE)
        continue;
    check(result, "receive");
    if (done->CS.Length != sizeof expected || memory.incoming != expected)
        fail("message %llu arrived changed", (unsigned long long)expected);
    post_receive();
}

static double wall_clock_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e6 + now.tv_nsec / 1e3;
}

int main(int argc, char **argv)
{
    const char *rank = getenv("VIADUCT_RANK"), *size = getenv("VIADUCT_SIZE");
    char *peer = NULL;
    if (argc == 3 && !strcmp(argv[1], "--peer"))
        peer = argv[2];
    else if (argc == 1 && rank && size && !strcmp(size, "2"))
        peer = strcmp(rank, "0") ? NULL : "node1";
    else if (argc != 2 || strcmp(argv[1], "--listen"))
        fail("start me with `viaduct run -n 2 -- pingpong`, or with --listen or --peer HOST");

    open_card();
    post_receive();
    connect_to(peer);

    double start = wall_clock_us();
    for (VIP_UINT64 ping = 1; ping < 2 * ROUNDS; ping += 2) {
        if (peer) {
            send_number(ping);
            receive_number(ping + 1);
        } else {
            receive_number(ping);
            send_number(ping + 1);
        }
    }
    if (peer)
        printf("%d round trips with %s, %.1f us of wall-clock time each.\n"
               "In a simulation that is the simulator's speed; for the card's, run "
               "`viaduct bench latency`.\n",
               ROUNDS, peer, (wall_clock_us() - start) / ROUNDS);

    /* This disconnects, and frees the VI, the region and the tag. */
    check(VipCloseNic(nic), "close the card");
    return EXIT_SUCCESS;
}

/*
 * Copies a file between two cards with RDMA Write, and sleeps until each completion.
 *
 *     cc filecopy.c -o filecopy $(pkg-config --cflags --libs vipl)
 *     viaduct run -n 2 -- ./filecopy SOURCE DESTINATION
 *
 * Or start `filecopy --listen DESTINATION` on one host, and `filecopy --peer HOST SOURCE` on
 * another.
 *
 * The receiver offers its buffer. The sender writes a piece of the file straight into it, with the
 * length as immediate data. The receiver saves the piece and offers the buffer again. An empty
 * piece ends the file, and the offer after that says that the copy is complete.
 */
#define _POSIX_C_SOURCE 200809L

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <vipl.h>

enum { PIECE_BYTES = 256 * 1024 };

static VIP_NIC_HANDLE nic;
static VIP_VI_HANDLE vi;

/* The peer may write to the buffer alone, so the rest is a region of its own. */
static char buffer[PIECE_BYTES];
static struct {
    _Alignas(VIP_DESCRIPTOR_ALIGNMENT) VIP_DESCRIPTOR send;
    VIP_DESCRIPTOR receive;
    VIP_ADDRESS_SEGMENT offer;
} control;
static VIP_MEM_HANDLE buffer_region, control_region;

static void fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    /* Other copies share this stream, so the line must go out in one piece. */
    static char line[BUFSIZ];
    setvbuf(stderr, line, _IOLBF, sizeof line);
    fputs("filecopy: ", stderr);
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
    static const char name[] = "filecopy";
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
    fail("nobody listens on %s; start filecopy --listen there", peer);
}

static void open_card(VIP_BOOLEAN receiving)
{
    VIP_PROTECTION_HANDLE tag;
    check(VipOpenNic("/dev/via_eth0", &nic), "open the card");
    check(VipCreatePtag(nic, &tag), "create a protection tag");

    VIP_MEM_ATTRIBUTES rights = {.Ptag = tag};
    check(VipRegisterMem(nic, &control, sizeof control, &rights, &control_region),
          "register the descriptors");
    rights.EnableRdmaWrite = receiving;
    check(VipRegisterMem(nic, buffer, sizeof buffer, &rights, &buffer_region),
          "register the buffer");
    VIP_VI_ATTRIBUTES service = {
        .ReliabilityLevel = VIP_SERVICE_RELIABLE_DELIVERY,
        .MaxTransferSize = PIECE_BYTES,
        .Ptag = tag,
        .EnableRdmaWrite = receiving,
    };
    check(VipCreateVi(nic, &service, NULL, NULL, &vi), "create a VI");
}

static VIP_DESCRIPTOR *describe_offer(VIP_DESCRIPTOR *descriptor)
{
    VIP_UINT32 length = sizeof control.offer;
    descriptor->CS = (VIP_CONTROL_SEGMENT){.SegCount = 1, .Length = length};
    descriptor->DS[0].Local =
        (VIP_DATA_SEGMENT){{.Address = &control.offer}, control_region, length};
    return descriptor;
}

/* A receive must be posted before the peer sends. Immediate data uses one up too. */
static void post_receive(void)
{
    check(VipPostRecv(vi, describe_offer(&control.receive), control_region), "post a receive");
}

/* Waits for the peer's next message, and returns its immediate data. */
static VIP_UINT32 await_peer(void)
{
    VIP_DESCRIPTOR *done;
    check(VipRecvWait(vi, VIP_INFINITE, &done), "receive");
    return done->CS.ImmediateData;
}

static void transmit(VIP_DESCRIPTOR *descriptor)
{
    check(VipPostSend(vi, descriptor, control_region), "post a send");
    check(VipSendWait(vi, VIP_INFINITE, &descriptor), "send");
}

static void send_file(char *peer, const char *path)
{
    unsigned long long total = 0;
    VIP_UINT32 length;
    FILE *file = fopen(path, "rb");
    if (!file)
        fail("cannot read %s: %s", path, strerror(errno));

    open_card(VIP_FALSE);
    post_receive();
    connect_to(peer);
    await_peer();
    do {
        total += length = fread(buffer, 1, sizeof buffer, file);
        if (ferror(file))
            fail("cannot read %s: %s", path, strerror(errno));
        control.send.CS = (VIP_CONTROL_SEGMENT){
            .SegCount = 2,
            .Control = VIP_CONTROL_OP_RDMAWRITE | VIP_CONTROL_IMMEDIATE,
            .ImmediateData = length,
            .Length = length,
        };
        control.send.DS[0].Remote = control.offer;
        control.send.DS[1].Local = (VIP_DATA_SEGMENT){{.Address = buffer}, buffer_region, length};
        post_receive();
        transmit(&control.send);
        await_peer();
    } while (length > 0);
    fclose(file);
    printf("Copied %llu bytes to %s by RDMA Write.\n", total, peer);
}

static void receive_file(const char *path)
{
    VIP_UINT32 length;
    FILE *file = NULL;

    open_card(VIP_TRUE);
    control.offer = (VIP_ADDRESS_SEGMENT){.Data.Address = buffer, .Handle = buffer_region};
    post_receive();
    connect_to(NULL);
    transmit(describe_offer(&control.send));
    do {
        if ((length = await_peer()) > sizeof buffer)
            fail("the peer claims a piece of %lu bytes; is it filecopy?", (unsigned long)length);
        /* An old file is replaced only once there is something to put in its place. */
        if (!file)
            file = fopen(path, "wb");
        if (!file || fwrite(buffer, 1, length, file) != length || (length == 0 && fclose(file)))
            fail("cannot write %s: %s", path, strerror(errno));
        post_receive();
        transmit(describe_offer(&control.send));
    } while (length > 0);
}

static int same_file(const char *one, const char *other)
{
    struct stat a, b;
    return !stat(one, &a) && !stat(other, &b) && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

int main(int argc, char **argv)
{
    const char *rank = getenv("VIADUCT_RANK"), *size = getenv("VIADUCT_SIZE");
    if (argc == 3 && !strcmp(argv[1], "--listen"))
        receive_file(argv[2]);
    else if (argc == 4 && !strcmp(argv[1], "--peer"))
        send_file(argv[2], argv[3]);
    else if (argc != 3 || !strcmp(argv[1], "--peer") || !rank || !size || strcmp(size, "2"))
        fail("start me with `viaduct run -n 2 -- filecopy SOURCE DESTINATION`, "
             "or with --listen DESTINATION or --peer HOST SOURCE");
    else if (same_file(argv[1], argv[2]))
        fail("%s and %s are one file; choose another destination", argv[1], argv[2]);
    else if (!strcmp(rank, "0"))
        send_file("node1", argv[1]);
    else
        receive_file(argv[2]);

    /* This disconnects, and frees the VI, the regions and the tag. */
    check(VipCloseNic(nic), "close the card");
    return EXIT_SUCCESS;
}

/*
 * The other end of Linux's `ibv_rc_pingpong`, as its server or as its client.
 *
 *     cc via_rc_pingpong.c -o via_rc_pingpong $(pkg-config --cflags --libs vipl)
 *     ./via_rc_pingpong             # and on Linux: ibv_rc_pingpong -g 1 THIS_HOST
 *     ./via_rc_pingpong LINUX_HOST  # after `ibv_rc_pingpong -g 1` there
 *
 * No connection manager takes part. The two swap their addresses over TCP, by any network, and then
 * bounce a Send. They do not compare their options: give both the same -s, -n and -m.
 */
#define _POSIX_C_SOURCE 200809L

#include <errno.h>
#include <netdb.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>
#include <vipl_ext.h>

/* An address is "LID:QPN:PSN:GID" in hexadecimal, and a NUL. The client ends with "done" and one. */
enum { ADDRESS_BYTES = 4 + 1 + 6 + 1 + 6 + 1 + 32 + 1 };
#define IPV4_GID "00000000000000000000ffff"
static const char farewell[] = "done";

/* Linux's program fills its buffer with this, but for a zero in each page if it is given -c. */
enum { FILLER = 0x7b, PAGE = 4096 };

static struct {
    char *port, *interface;
    unsigned long size, rounds, mtu, ack_timeout_ms, linger_s;
} options = {"18515", NULL, 4096, 1000, 1024, 268, 2};

static struct {
    _Alignas(VIP_DESCRIPTOR_ALIGNMENT) VIP_DESCRIPTOR sends[2];
    VIP_DESCRIPTOR receive;
} descriptors;
static unsigned char *outgoing, *incoming;
static VIP_MEM_HANDLE descriptor_region, data_region;
static VIP_NIC_HANDLE nic;
static VIP_VI_HANDLE vi;

static _Noreturn void fail(const char *format, ...)
{
    char line[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    fprintf(stderr, "via_rc_pingpong: %s\n", line);
    exit(EXIT_FAILURE);
}

static void check(VIP_RETURN result, const char *action)
{
    if (result == VIP_DESCRIPTOR_ERROR)
        fail("cannot %s: the connection has broken; do both ends have the same -s and -m?", action);
    if (result == VIP_NOT_REACHABLE)
        fail("cannot %s: the address in the peer's GID does not answer the card's ARP", action);
    if (result != VIP_SUCCESS)
        fail("cannot %s: VIP_RETURN %d, which vipl.h explains", action, (int)result);
}

static void open_card(void)
{
    VIP_MEM_ATTRIBUTES rights = {0};
    VIP_VI_ATTRIBUTES service = {
        .ReliabilityLevel = VIP_SERVICE_RELIABLE_DELIVERY,
        .MaxTransferSize = options.size,
    };
    /* Verbs programs expect a message to wait until a receive has been posted. */
    VIP_EXT_VI_OPTIONS extras = VIP_EXT_VI_OPTIONS_INIT;
    extras.Flags = VIP_EXT_FLOW_CONTROL;

    if (!(outgoing = calloc(2, options.size)))
        fail("there is no memory for the messages");
    incoming = outgoing + options.size;
    for (unsigned long i = 0; i < options.size; i++)
        outgoing[i] = i % PAGE ? FILLER : 0;

    check(VipOpenNic("/dev/via_eth0", &nic), "open the card");
    check(VipRegisterMem(nic, &descriptors, sizeof descriptors, &rights, &descriptor_region),
          "register memory");
    check(VipRegisterMem(nic, outgoing, 2 * options.size, &rights, &data_region), "register memory");
    check(VipExtCreateVi(nic, &service, &extras, NULL, NULL, &vi), "create a VI");
}

/* ---- Swapping addresses ---- */

/* Calls `server`, or with none waits for a call. */
static int open_socket(const char *server)
{
    struct addrinfo wanted = {.ai_family = AF_INET, .ai_socktype = SOCK_STREAM}, *found;
    const char *host = server ? server : options.interface;
    wanted.ai_flags = server ? 0 : AI_PASSIVE;
    int error = getaddrinfo(host, options.port, &wanted, &found);
    if (error)
        fail("cannot find %s: %s", host ? host : "this host", gai_strerror(error));

    int fd = socket(AF_INET, SOCK_STREAM, 0);
    if (server && connect(fd, found->ai_addr, found->ai_addrlen))
        fail("cannot reach port %s of %s: %s", options.port, server, strerror(errno));
    if (!server) {
        int listener = fd;
        setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
        if (bind(listener, found->ai_addr, found->ai_addrlen) || listen(listener, 1))
            fail("cannot listen on port %s: %s", options.port, strerror(errno));
        printf("Listening on TCP port %s.\n", options.port);
        fflush(stdout);
        if ((fd = accept(listener, NULL, NULL)) < 0)
            fail("cannot accept a client: %s", strerror(errno));
        close(listener);
    }
    freeaddrinfo(found);
    return fd;
}

static void say(int fd, const char *text, ssize_t length)
{
    if (send(fd, text, length, MSG_NOSIGNAL) != length)
        fail("the peer has hung up; see what it reports");
}

static void hear(int fd, char *text, ssize_t length)
{
    if (recv(fd, text, length, MSG_WAITALL) != length)
        fail("the peer has hung up; see what it reports");
    text[length - 1] = '\0';
}

static void tell_address(int fd, const VIP_EXT_VI_ADDRESS *own)
{
    char text[2 * ADDRESS_BYTES];
    snprintf(text, sizeof text, "0000:%06x:%06x:" IPV4_GID "%02x%02x%02x%02x",
             (unsigned)own->QueuePair, (unsigned)own->Psn, own->Host[0], own->Host[1], own->Host[2],
             own->Host[3]);
    say(fd, text, ADDRESS_BYTES);
}

static void connect_to_address(int fd)
{
    char text[ADDRESS_BYTES];
    VIP_EXT_VI_ADDRESS peer = {.Mtu = options.mtu};
    hear(fd, text, sizeof text);
    if (sscanf(text, "%*4x:%6x:%6x:" IPV4_GID "%2hhx%2hhx%2hhx%2hhx", &peer.QueuePair, &peer.Psn,
               &peer.Host[0], &peer.Host[1], &peer.Host[2], &peer.Host[3]) != 6)
        fail("the peer has sent no IPv4 GID; give it -g with the index that `ibv_devinfo -v` "
             "shows for ::ffff:a.b.c.d, RoCE v2");
    check(VipExtConnectDirect(vi, &peer, options.ack_timeout_ms), "connect");
}

/* The client sends first, so the server connects before it gives its own address. */
static void meet(const char *server)
{
    VIP_EXT_VI_ADDRESS own;
    char last_word[sizeof farewell];
    check(VipExtQueryAddress(vi, &own), "get the VI's address");
    if (own.Mtu < options.mtu)
        fail("the card's MTU is %u; give both ends -m %u", (unsigned)own.Mtu, (unsigned)own.Mtu);

    int fd = open_socket(server);
    if (server) {
        tell_address(fd, &own);
        connect_to_address(fd);
        say(fd, farewell, sizeof farewell);
    } else {
        connect_to_address(fd);
        tell_address(fd, &own);
        hear(fd, last_word, sizeof last_word);
    }
    close(fd);
}

/* ---- Bouncing the message ---- */

static VIP_DESCRIPTOR *describe(VIP_DESCRIPTOR *descriptor, void *data)
{
    descriptor->CS = (VIP_CONTROL_SEGMENT){.SegCount = 1, .Length = options.size};
    descriptor->DS[0].Local = (VIP_DATA_SEGMENT){{.Address = data}, data_region, options.size};
    return descriptor;
}

static void expect_message(void)
{
    memset(incoming, 0xFF, options.size);
    check(VipPostRecv(vi, describe(&descriptors.receive, incoming), descriptor_region),
          "post a receive");
}

static void receive_message(unsigned long round)
{
    VIP_DESCRIPTOR *done;
    check(VipRecvWait(vi, VIP_INFINITE, &done), "receive");
    if (done->CS.Length != options.size)
        fail("the peer sends %u bytes; give both ends the same -s", (unsigned)done->CS.Length);
    for (unsigned long i = 0; i < options.size; i++)
        if (incoming[i] != FILLER && incoming[i] != outgoing[i])
            fail("byte %lu of message %lu has arrived changed", i, round);
    expect_message();
}

/* It waits only for the send before, whose lost ACK this one's makes up for. */
static void send_message(unsigned long round)
{
    VIP_DESCRIPTOR *done;
    check(VipPostSend(vi, describe(&descriptors.sends[round % 2], outgoing), descriptor_region),
          "post a send");
    if (round > 0)
        check(VipSendWait(vi, VIP_INFINITE, &done), "send");
}

static unsigned long number(int option, unsigned long least, unsigned long most)
{
    char *end;
    unsigned long value = strtoul(optarg, &end, 10);
    if (end == optarg || *end || value < least || value > most)
        fail("-%c cannot be \"%s\"; give a number from %lu to %lu", option, optarg, least, most);
    return value;
}

/* Returns the server's name, if one is given. */
static const char *parse(int argc, char **argv)
{
    bool is_sound = true;
    for (int option; (option = getopt(argc, argv, ":p:a:s:n:m:T:w:")) != -1;) {
        switch (option) {
        case 'p': number(option, 1, UINT16_MAX), options.port = optarg; break;
        case 'a': options.interface = optarg; break;
        case 's': options.size = number(option, 1, 1 << 24); break;
        case 'n': options.rounds = number(option, 1, INT32_MAX); break;
        case 'm': options.mtu = number(option, 256, 4096); break;
        case 'T': options.ack_timeout_ms = number(option, 1, 2000); break;
        case 'w': options.linger_s = number(option, 0, 86400); break;
        default: is_sound = false;
        }
    }
    if (options.mtu & (options.mtu - 1))
        fail("-m cannot be %lu; give 256, 512, 1024, 2048 or 4096", options.mtu);
    if (!is_sound || argc - optind > 1)
        fail("my options are [-p PORT] [-s SIZE] [-n ROUNDS] [-m MTU] [-T ACK_TIMEOUT_MS] "
             "[-w SECONDS_TO_STAY], and then the server's name or else [-a OWN_TCP_ADDRESS]");
    return argv[optind];
}

int main(int argc, char **argv)
{
    const char *server = parse(argc, argv);
    open_card();
    expect_message();
    meet(server);

    for (unsigned long round = 0; round < options.rounds; round++) {
        if (server)
            send_message(round);
        receive_message(round);
        if (!server)
            send_message(round);
    }
    printf("Verified %lu messages, %lu bytes each way.\n", options.rounds,
           options.rounds * options.size);
    fflush(stdout);

    /*
     * Neither end says when it leaves. So the last send may never get its ACK, and the card must
     * stay for a while, in case the peer lacks that message or the ACK of its own.
     */
    VIP_DESCRIPTOR *done;
    VipRecvWait(vi, 1000 * options.linger_s, &done);
    check(VipCloseNic(nic), "close the card");
    return EXIT_SUCCESS;
}

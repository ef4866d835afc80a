/*
 * The other end of Linux's `rping`, as its server or as its client.
 *
 *     cc via_rping.c -o via_rping $(pkg-config --cflags --libs vipl)
 *     ./via_rping -s                      # and on Linux: rping -c -V -C 10 -a THIS_CARD
 *     ./via_rping -c -a LINUX_HOST -C 10  # after `rping -s` there
 *
 * In each round the client says where its text is, and the server fetches that with an RDMA Read.
 * Then the client names an empty buffer, and the server fills it with an RDMA Write. The server
 * answers each of the two notes with one whose content means nothing. The client always compares.
 */
#define _DEFAULT_SOURCE

#include <arpa/inet.h>
#include <endian.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <vipl_ext.h>

enum { SHORTEST = 32, LONGEST = 65535 };

/* A buffer of the client's, in big-endian numbers. To verbs, a memory handle is a remote key. */
typedef struct {
    uint64_t address;
    uint32_t handle, length;
} Note;

/* The peer may read and write `texts`, and nothing else. */
static struct {
    _Alignas(VIP_DESCRIPTOR_ALIGNMENT) VIP_DESCRIPTOR send;
    VIP_DESCRIPTOR receive, transfer;
    Note outgoing, incoming;
} memory;
static struct {
    char ping[LONGEST], pong[LONGEST];
} texts;
static VIP_MEM_HANDLE memory_region, text_region;

static VIP_NIC_HANDLE nic;
static VIP_VI_HANDLE vi;
static VIP_EXT_EVENT_QUEUE_HANDLE events;
static int unfinished_sends;

static _Noreturn void fail(const char *format, ...)
{
    char line[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    fprintf(stderr, "via_rping: %s\n", line);
    exit(EXIT_FAILURE);
}

static void check(VIP_RETURN result, const char *action)
{
    if (result == VIP_DESCRIPTOR_ERROR)
        fail("cannot %s: the connection has ended; see what the other side reports", action);
    if (result != VIP_SUCCESS)
        fail("cannot %s: VIP_RETURN %d, which vipl.h explains", action, (int)result);
}

static void open_card(bool is_client)
{
    VIP_MEM_ATTRIBUTES closed = {0};
    VIP_MEM_ATTRIBUTES shown = {.EnableRdmaRead = is_client, .EnableRdmaWrite = is_client};
    VIP_VI_ATTRIBUTES service = {
        .ReliabilityLevel = VIP_SERVICE_RELIABLE_DELIVERY,
        .MaxTransferSize = LONGEST,
        .EnableRdmaRead = is_client,
        .EnableRdmaWrite = is_client,
    };
    /* Verbs programs expect a message to wait until a receive has been posted. */
    VIP_EXT_VI_OPTIONS options = VIP_EXT_VI_OPTIONS_INIT;
    options.Flags = VIP_EXT_FLOW_CONTROL;

    check(VipOpenNic("/dev/via_eth0", &nic), "open the card");
    check(VipRegisterMem(nic, &memory, sizeof memory, &closed, &memory_region), "register memory");
    check(VipRegisterMem(nic, &texts, sizeof texts, &shown, &text_region), "register memory");
    check(VipExtCreateVi(nic, &service, &options, NULL, NULL, &vi), "create a VI");
    check(VipExtCreateEventQueue(nic, &events), "create an event queue");
}

static VIP_EXT_EVENT next_event(void)
{
    VIP_EXT_EVENT event;
    check(VipExtEventWait(events, VIP_INFINITE, &event), "wait for an event");
    return event;
}

static VIP_DESCRIPTOR *describe(VIP_DESCRIPTOR *descriptor, Note *note)
{
    descriptor->CS = (VIP_CONTROL_SEGMENT){.SegCount = 1, .Length = sizeof *note};
    descriptor->DS[0].Local = (VIP_DATA_SEGMENT){{.Address = note}, memory_region, sizeof *note};
    return descriptor;
}

static void expect_note(void)
{
    check(VipPostRecv(vi, describe(&memory.receive, &memory.incoming), memory_region),
          "post a receive");
}

/* Gives false if the connection has ended. */
static bool receive_note(Note *note)
{
    VIP_DESCRIPTOR *done;
    VIP_RETURN result = VipRecvWait(vi, VIP_INFINITE, &done);
    if (result == VIP_DESCRIPTOR_ERROR)
        return false;
    check(result, "receive");
    if (done->CS.Length != sizeof *note)
        fail("the peer is no rping: it has sent %u bytes", (unsigned)done->CS.Length);
    *note = memory.incoming;
    return true;
}

static void post(VIP_DESCRIPTOR *descriptor)
{
    check(VipPostSend(vi, descriptor, memory_region), "post a send");
    unfinished_sends++;
}

static void finish_sends(void)
{
    VIP_DESCRIPTOR *done;
    for (; unfinished_sends > 0; unfinished_sends--)
        check(VipSendWait(vi, VIP_INFINITE, &done), "send");
}

/* The peer answers each note with one of its own. */
static void send_note(Note note)
{
    finish_sends();
    expect_note();
    memory.outgoing = note;
    post(describe(&memory.send, &memory.outgoing));
}

/* ---- The server ---- */

/* Moves the text to or from the client's buffer. */
static void transfer(VIP_UINT16 operation, Note buffer, VIP_UINT32 length)
{
    VIP_DESCRIPTOR *descriptor = &memory.transfer;
    descriptor->CS = (VIP_CONTROL_SEGMENT){.Control = operation, .SegCount = 2, .Length = length};
    descriptor->DS[0].Remote = (VIP_ADDRESS_SEGMENT){
        .Data.AddressBits = be64toh(buffer.address),
        .Handle = be32toh(buffer.handle),
    };
    descriptor->DS[1].Local = (VIP_DATA_SEGMENT){{.Address = texts.ping}, text_region, length};
    post(descriptor);
    finish_sends();
}

static void accept_client(VIP_UINT16 port)
{
    VIP_EXT_LISTENER_HANDLE listener;
    VIP_EXT_ENDPOINT own;
    char host[INET_ADDRSTRLEN];
    check(VipExtListen(nic, port, 1, events, NULL, &listener, &own), "listen on the port");
    printf("Listening on %s, port %d.\n", inet_ntop(AF_INET, own.Host, host, sizeof host), port);
    fflush(stdout);

    expect_note();
    check(VipExtAccept(next_event().Request, vi, NULL, 0, events, NULL), "accept the client");
    check(VipExtCloseListener(listener), "stop listening");
    check(next_event().Status, "accept the client");
}

static void serve(void)
{
    unsigned long rounds = 0, bytes = 0;
    Note source, sink;
    for (; receive_note(&source); rounds++) {
        VIP_UINT32 length = be32toh(source.length);
        if (length > LONGEST)
            fail("the client's text has %u bytes, and rping allows %d", (unsigned)length, LONGEST);
        transfer(VIP_CONTROL_OP_RDMAREAD, source, length);
        send_note((Note){0});
        if (!receive_note(&sink))
            fail("the client has left in the middle of a round");
        if (be32toh(sink.length) < length)
            fail("the client's buffer is too short for its text of %u bytes", (unsigned)length);
        transfer(VIP_CONTROL_OP_RDMAWRITE, sink, length);
        send_note((Note){0});
        bytes += length;
    }
    if (next_event().Kind != VIP_EXT_EVENT_DISCONNECTED)
        fail("the connection has broken after %lu pings", rounds);
    printf("Echoed %lu pings, %lu bytes each way.\n", rounds, bytes);
}

/* ---- The client ---- */

static void connect_to(char *host, VIP_UINT16 port)
{
    union {
        VIP_NET_ADDRESS net;
        VIP_UINT8 bytes[64];
    } address;
    VIP_EXT_ENDPOINT server = {.Port = port};
    if (VipNSGetHostByName(nic, host, &address.net, 0) != VIP_SUCCESS)
        fail("there is no host \"%s\"; give a name or an IPv4 address", host);
    memcpy(server.Host, address.bytes + offsetof(VIP_NET_ADDRESS, HostAddress), sizeof server.Host);

    check(VipExtConnectPort(vi, &server, NULL, 0, VIP_INFINITE, events, NULL), "connect");
    VIP_RETURN outcome = next_event().Status;
    if (outcome == VIP_NO_MATCH)
        fail("nobody listens on port %d of %s; start `rping -s` there", port, host);
    if (outcome == VIP_NOT_REACHABLE)
        fail("%s does not answer; check its address, and `rdma link` there", host);
    if (outcome == VIP_REJECT)
        fail("%s has refused; if this card has restarted since it last connected, try again", host);
    check(outcome, "connect");
}

/* Shows the server a buffer, and waits until it has dealt with that. */
static void offer(char *text, VIP_UINT32 size)
{
    Note answer;
    send_note((Note){htobe64((uintptr_t)text), htobe32(text_region), htobe32(size)});
    if (!receive_note(&answer))
        fail("the server has left; its -S must be at least %u", (unsigned)size);
}

static void ping(unsigned long rounds, VIP_UINT32 size)
{
    for (unsigned long round = 0; round < rounds; round++) {
        /* Linux's server echoes as far as the first NUL. */
        for (VIP_UINT32 i = 0; i < size - 1; i++)
            texts.ping[i] = 'a' + (round + i + i / 256) % 26;
        offer(texts.ping, size);
        offer(texts.pong, size);
        if (memcmp(texts.ping, texts.pong, size))
            fail("ping %lu has come back changed", round);
    }
    printf("Verified %lu pings, %lu bytes each way.\n", rounds, rounds * size);
}

static unsigned long number(int option, unsigned long least, unsigned long most)
{
    char *end;
    unsigned long value = strtoul(optarg, &end, 10);
    if (end == optarg || *end || value < least || value > most)
        fail("-%c cannot be \"%s\"; give a number from %lu to %lu", option, optarg, least, most);
    return value;
}

int main(int argc, char **argv)
{
    unsigned long port = 7174, rounds = 10, size = 64;
    char *host = NULL;
    int role = 0;
    for (int option; role != '?' && (option = getopt(argc, argv, ":sca:p:C:S:V")) != -1;) {
        switch (option) {
        case 's':
        case 'c': role = option; break;
        case 'a': host = optarg; break;
        case 'p': port = number(option, 1, UINT16_MAX); break;
        case 'C': rounds = number(option, 1, INT32_MAX); break;
        case 'S': size = number(option, SHORTEST, LONGEST); break;
        case 'V': break;
        default: role = '?';
        }
    }
    if (optind < argc || !(role == 's' || (role == 'c' && host)))
        fail("start me with -s [-p PORT], or with -c -a HOST [-p PORT] [-C COUNT] [-S SIZE]");

    open_card(role == 'c');
    if (role == 'c') {
        connect_to(host, port);
        ping(rounds, size);
    } else {
        accept_client(port);
        serve();
    }
    /* This disconnects, which is how an rping server learns that its client has finished. */
    check(VipCloseNic(nic), "close the card");
    return EXIT_SUCCESS;
}

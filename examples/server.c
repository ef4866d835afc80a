/*
 * A server that echoes the messages of many VIs from one epoll loop, and a client for it.
 *
 *     cc server.c -o server $(pkg-config --cflags --libs vipl)
 *     viaduct run -n 4 -- ./server
 *
 * There rank 0 serves the others, and ends when they have left. Or start `server --listen` on one
 * host, and `server --peer HOST` on any number of others.
 *
 * All clients share 64 buffers, and the server trusts them to take their echoes. One that did not
 * could hold every buffer.
 */
#define _POSIX_C_SOURCE 200809L

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <time.h>
#include <vipl_ext.h>

enum { PORT = 7, BUFFERS = 64, BYTES = 64, CONNECTIONS = 32, ROUNDS = 4 };

/* The descriptor comes first, so that a completion leads to its text. */
typedef struct {
    _Alignas(VIP_DESCRIPTOR_ALIGNMENT) VIP_DESCRIPTOR descriptor;
    char text[BYTES];
} Buffer;

static const char greeting[VIP_EXT_DATA_BYTES] = "echo, version 1";

/* The first ones fill the pool. A client sends from the rest. */
static Buffer buffers[BUFFERS + CONNECTIONS];
static VIP_NIC_HANDLE nic;
static VIP_MEM_HANDLE region;
static VIP_CQ_HANDLE cq;
static VIP_EXT_POOL_HANDLE pool;
static VIP_EXT_EVENT_QUEUE_HANDLE events;

static void fail(const char *why)
{
    fprintf(stderr, "server: %s\n", why);
    exit(EXIT_FAILURE);
}

static void check(VIP_RETURN result, const char *action)
{
    if (result == VIP_SUCCESS)
        return;
    fprintf(stderr, "server: cannot %s: VIP_RETURN %d, which vipl.h explains\n", action,
            (int)result);
    exit(EXIT_FAILURE);
}

static VIP_DESCRIPTOR *describe(Buffer *buffer, VIP_UINT32 length)
{
    VIP_DESCRIPTOR *descriptor = &buffer->descriptor;
    descriptor->CS = (VIP_CONTROL_SEGMENT){.SegCount = 1, .Length = length};
    descriptor->DS[0].Local = (VIP_DATA_SEGMENT){{.Address = buffer->text}, region, length};
    return descriptor;
}

static void refill(VIP_DESCRIPTOR *descriptor)
{
    check(VipExtPostPool(pool, describe((Buffer *)descriptor, BYTES), region), "fill the pool");
}

static void open_card(void)
{
    VIP_MEM_ATTRIBUTES rights = {0};
    check(VipOpenNic("/dev/via_eth0", &nic), "open the card");
    check(VipRegisterMem(nic, buffers, sizeof buffers, &rights, &region), "register memory");
    check(VipCreateCQ(nic, BUFFERS + CONNECTIONS, &cq), "create a completion queue");
    check(VipExtCreateEventQueue(nic, &events), "create an event queue");
    check(VipExtCreatePool(nic, BUFFERS, NULL, &pool), "create a pool");
    for (int i = 0; i < BUFFERS; i++)
        refill(&buffers[i].descriptor);
}

/* A VI has no buffers of its own. With flow control, its peer waits while the pool is empty. */
static VIP_RETURN create_vi(VIP_VI_HANDLE *vi)
{
    VIP_VI_ATTRIBUTES service = {
        .ReliabilityLevel = VIP_SERVICE_RELIABLE_DELIVERY,
        .MaxTransferSize = BYTES,
    };
    VIP_EXT_VI_OPTIONS options = VIP_EXT_VI_OPTIONS_INIT;
    options.SendDepth = BUFFERS;
    options.RecvDepth = 0;
    options.Pool = pool;
    options.Flags = VIP_EXT_FLOW_CONTROL;
    return VipExtCreateVi(nic, &service, &options, cq, cq, vi);
}

/* ---- The server ---- */

/* Each buffer goes from the pool to a receive, then to a send, and back. Gives how many it sent. */
static long take_completions(void)
{
    long echoed = 0;
    VIP_VI_HANDLE vi;
    VIP_BOOLEAN is_receive;
    VIP_RETURN result;
    while ((result = VipCQDone(cq, &vi, &is_receive)) == VIP_SUCCESS) {
        VIP_DESCRIPTOR *done = NULL;
        result = is_receive ? VipRecvDone(vi, &done) : VipSendDone(vi, &done);
        if (is_receive && result == VIP_SUCCESS) {
            check(VipPostSend(vi, describe((Buffer *)done, done->CS.Length), region), "echo");
            echoed++;
        } else if (done) {
            refill(done);
        }
    }
    /* Only this answer arms the file descriptor again. */
    if (result != VIP_NOT_DONE)
        check(result, "take a completion");
    return echoed;
}

static void admit(const VIP_EXT_EVENT *request)
{
    VIP_VI_HANDLE vi;
    if (!request->Reliable || memcmp(request->Data, greeting, sizeof greeting))
        check(VipExtReject(request->Request, "unknown protocol", 16), "reject a client");
    else if (create_vi(&vi) != VIP_SUCCESS)
        check(VipExtReject(request->Request, "too many clients", 16), "reject a client");
    else
        check(VipExtAccept(request->Request, vi, NULL, 0, events, NULL), "accept a client");
}

/* Buffers that wait in the VI's send queue are ours to return. The pool takes back the others. */
static void dismiss(VIP_VI_HANDLE vi)
{
    check(VipDisconnect(vi), "disconnect");
    for (;;) {
        VIP_DESCRIPTOR *done = NULL;
        VipSendDone(vi, &done);
        if (!done)
            break;
        refill(done);
    }
    check(VipDestroyVi(vi), "destroy a VI");
}

/* Gives how many connections have ended. */
static long take_events(void)
{
    long ended = 0;
    VIP_EXT_EVENT event;
    VIP_RETURN result;
    while ((result = VipExtEventDone(events, &event)) == VIP_SUCCESS) {
        if (event.Kind == VIP_EXT_EVENT_REQUEST) {
            admit(&event);
        } else if (event.Kind != VIP_EXT_EVENT_CONNECTED) {
            dismiss(event.ViHandle);
            ended++;
        }
    }
    if (result != VIP_NOT_DONE)
        check(result, "take an event");
    return ended;
}

static void serve(long connections)
{
    VIP_EXT_LISTENER_HANDLE listener;
    int epoll = epoll_create1(EPOLL_CLOEXEC), fds[2];
    check(VipExtCQFd(cq, &fds[0]), "get the completion queue's file descriptor");
    check(VipExtEventQueueFd(events, &fds[1]), "get the event queue's file descriptor");
    for (int i = 0; i < 2; i++)
        if (epoll_ctl(epoll, EPOLL_CTL_ADD, fds[i], &(struct epoll_event){EPOLLIN, {.fd = fds[i]}}))
            fail(strerror(errno));
    check(VipExtListen(nic, PORT, 1024, events, NULL, &listener, NULL), "listen");

    long echoed = 0, ended = 0;
    while (ended < connections) {
        struct epoll_event ready[2];
        int count = epoll_wait(epoll, ready, 2, -1);
        if (count < 0 && errno != EINTR)
            fail(strerror(errno));
        for (int i = 0; i < count; i++) {
            if (ready[i].data.fd == fds[0])
                echoed += take_completions();
            else
                ended += take_events();
        }
    }
    printf("Echoed %ld messages on %ld connections.\n", echoed, ended);
}

/* ---- The client ---- */

static void dial(VIP_VI_HANDLE vi, const VIP_EXT_ENDPOINT *server)
{
    check(VipExtConnectPort(vi, server, greeting, sizeof greeting, VIP_INFINITE, events, NULL),
          "connect");
}

/* All attempts overlap. One that comes before the server listens is made again. */
static void connect_all(VIP_VI_HANDLE *vis, char *host)
{
    union {
        VIP_NET_ADDRESS net;
        VIP_UINT8 bytes[64];
    } address;
    VIP_EXT_ENDPOINT server = {.Port = PORT};
    check(VipNSInit(nic, NULL), "start the name service");
    if (VipNSGetHostByName(nic, host, &address.net, 0) != VIP_SUCCESS)
        fail("there is no such host; give a name such as node0, or an IPv4 address");
    memcpy(server.Host, address.bytes + offsetof(VIP_NET_ADDRESS, HostAddress), 4);

    for (int i = 0; i < CONNECTIONS; i++) {
        check(create_vi(&vis[i]), "create a VI");
        dial(vis[i], &server);
    }
    for (int connected = 0, refusals = 0; connected < CONNECTIONS;) {
        VIP_EXT_EVENT event;
        check(VipExtEventWait(events, VIP_INFINITE, &event), "wait for the server");
        if (event.Kind == VIP_EXT_EVENT_CONNECTED) {
            connected++;
        } else if (event.Status != VIP_NO_MATCH) {
            fail("the server refuses, or does not answer");
        } else if (++refusals == 6000) {
            fail("nobody listens there; start server --listen");
        } else {
            nanosleep(&(struct timespec){.tv_nsec = 10000000}, NULL);
            dial(event.ViHandle, &server);
        }
    }
}

/* Sends a line on each connection, and checks that each brings its own back. */
static void ask_all(VIP_VI_HANDLE *vis, int round)
{
    Buffer *lines = buffers + BUFFERS;
    for (int i = 0; i < CONNECTIONS; i++) {
        int length = sprintf(lines[i].text, "round %d on connection %d", round, i) + 1;
        check(VipPostSend(vis[i], describe(&lines[i], length), region), "post a send");
    }
    for (int left = 2 * CONNECTIONS; left > 0; left--) {
        VIP_DESCRIPTOR *done;
        VIP_VI_HANDLE vi;
        VIP_BOOLEAN is_receive;
        check(VipCQWait(cq, VIP_INFINITE, &vi, &is_receive), "wait for an echo");
        check(is_receive ? VipRecvDone(vi, &done) : VipSendDone(vi, &done), "exchange a line");
        if (!is_receive)
            continue;
        int i = 0;
        while (vis[i] != vi)
            i++;
        if (done->CS.Length != strlen(lines[i].text) + 1 ||
            memcmp(((Buffer *)done)->text, lines[i].text, done->CS.Length))
            fail("a line came back changed");
        refill(done);
    }
}

static void ask(char *host)
{
    VIP_VI_HANDLE vis[CONNECTIONS];
    connect_all(vis, host);
    for (int round = 0; round < ROUNDS; round++)
        ask_all(vis, round);
    printf("%s echoed %d lines on each of %d connections.\n", host, ROUNDS, CONNECTIONS);
}

int main(int argc, char **argv)
{
    const char *rank = getenv("VIADUCT_RANK"), *size = getenv("VIADUCT_SIZE");
    char *peer = NULL;
    long connections = LONG_MAX;
    if (argc == 3 && !strcmp(argv[1], "--peer")) {
        peer = argv[2];
    } else if (argc == 1 && rank && size && atoi(size) > 1) {
        peer = atoi(rank) ? "node0" : NULL;
        connections = (atoi(size) - 1L) * CONNECTIONS;
    } else if (argc != 2 || strcmp(argv[1], "--listen")) {
        fail("start me with `viaduct run -n 2 -- server`, or with --listen or --peer HOST");
    }

    open_card();
    if (peer)
        ask(peer);
    else
        serve(connections);
    check(VipCloseNic(nic), "close the card");
    return EXIT_SUCCESS;
}

/*
 * A client whose server dies, and that goes on with a standby.
 *
 *     cc failover.c -o failover $(pkg-config --cflags --libs vipl)
 *     viaduct run -n 3 --peer-timeout 1 -- ./failover
 *
 * node0 has node1 square some numbers. node1 takes the fourth, and then loses its card without a
 * word, as in a crash. The client has nothing to resend, and only waits for its answer. Its agent
 * finds the node silent and breaks the connection, which ends that wait. The client then puts the
 * same question to node2.
 *
 * node1 stages its death with `viaduct link pcie down`, or with the command in the arguments.
 */
#define _POSIX_C_SOURCE 200809L

#include <spawn.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <vipl.h>

enum { QUESTIONS = 6, FATAL_QUESTION = 4, SERVERS = 2 };

extern char **environ;

/* One connection, with all that the card touches for it. */
typedef struct {
    _Alignas(VIP_DESCRIPTOR_ALIGNMENT) VIP_DESCRIPTOR send;
    VIP_DESCRIPTOR receive;
    VIP_UINT64 outgoing, incoming;
    VIP_VI_HANDLE vi;
    char *peer;
} Link;

static VIP_NIC_HANDLE nic;
static Link links[SERVERS];
static VIP_MEM_HANDLE region;

static void fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    /* Other copies share this stream, so the line must go out in one piece. */
    static char line[BUFSIZ];
    setvbuf(stderr, line, _IOLBF, sizeof line);
    fputs("failover: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    exit(EXIT_FAILURE);
}

static void check(VIP_RETURN result, const char *action)
{
    if (result != VIP_SUCCESS)
        fail("cannot %s: VIP_RETURN %d, which vipl.h explains", action, (int)result);
}

/* Whether a wait ended well. A lost connection gives its descriptors back with an error. */
static bool survived(VIP_RETURN result)
{
    if (result != VIP_DESCRIPTOR_ERROR)
        check(result, "wait");
    return result == VIP_SUCCESS;
}

static VIP_DESCRIPTOR *describe(VIP_DESCRIPTOR *descriptor, VIP_UINT64 *number)
{
    descriptor->CS = (VIP_CONTROL_SEGMENT){.SegCount = 1, .Length = sizeof *number};
    descriptor->DS[0].Local = (VIP_DATA_SEGMENT){{.Address = number}, region, sizeof *number};
    return descriptor;
}

static void post_receive(Link *link)
{
    check(VipPostRecv(link->vi, describe(&link->receive, &link->incoming), region), "post");
}

static bool send_number(Link *link, VIP_UINT64 number)
{
    VIP_DESCRIPTOR *done;
    link->outgoing = number;
    check(VipPostSend(link->vi, describe(&link->send, &link->outgoing), region), "post");
    return survived(VipSendWait(link->vi, VIP_INFINITE, &done));
}

/* It needs no time-out: a peer that is slow is waited for, and one that is dead is reported. */
static bool receive_number(Link *link, VIP_UINT64 *number)
{
    VIP_DESCRIPTOR *done;
    if (!survived(VipRecvWait(link->vi, VIP_INFINITE, &done)))
        return false;
    *number = link->incoming;
    post_receive(link);
    return true;
}

/* This is how a program hears of a connection on which it waits for nothing, such as a standby's. */
static void on_error(VIP_PVOID context, VIP_ERROR_DESCRIPTOR *error)
{
    (void)context;
    for (Link *link = links; link < links + SERVERS; link++)
        if (error->ErrorCode == VIP_ERROR_CONN_LOST && error->ViHandle == link->vi)
            printf("The connection with %s is lost.\n", link->peer);
}

/* An address is a host's bytes and then a discriminator, which is to VIA what a port is to TCP. */
typedef union {
    VIP_NET_ADDRESS net;
    VIP_UINT8 bytes[64];
} Address;

static Address address_of(char *host)
{
    static const char name[] = "failover";
    Address address;
    check(VipNSGetHostByName(nic, host, &address.net, 0), "find a node");
    size_t offset = offsetof(VIP_NET_ADDRESS, HostAddress) + address.net.HostAddressLen;
    address.net.DiscriminatorLen = sizeof name - 1;
    memcpy(address.bytes + offset, name, sizeof name - 1);
    return address;
}

static void connect_link(Link *link, char *own, char *peer)
{
    VIP_VI_ATTRIBUTES theirs, ours = {
        .ReliabilityLevel = VIP_SERVICE_RELIABLE_DELIVERY,
        .MaxTransferSize = sizeof link->outgoing,
    };
    Address local = address_of(own), remote = address_of(peer);
    link->peer = peer;
    check(VipCreateVi(nic, &ours, NULL, NULL, &link->vi), "create a VI");
    post_receive(link);
    check(VipConnectPeerRequest(link->vi, &local.net, &remote.net, VIP_INFINITE), "connect");
    check(VipConnectPeerWait(link->vi, &theirs), "connect");
}

static void ask(void)
{
    Link *server = links;
    connect_link(&links[0], "node0", "node1");
    connect_link(&links[1], "node0", "node2");
    for (unsigned question = 1; question <= QUESTIONS; question++) {
        VIP_UINT64 answer;
        /* Nobody knows whether the dead server acted, so a question must bear repeating. */
        while (!send_number(server, question) || !receive_number(server, &answer)) {
            check(VipDisconnect(server->vi), "disconnect");
            if (++server == links + SERVERS)
                fail("no server is left");
            printf("%s has failed; going on with %s.\n", server[-1].peer, server->peer);
        }
        printf("%s says that %u squared is %llu.\n", server->peer, question,
               (unsigned long long)answer);
    }
}

static void die(char **command)
{
    pid_t child;
    int status;
    if (posix_spawnp(&child, command[0], NULL, NULL, command, environ) ||
        waitpid(child, &status, 0) != child || status != 0)
        fail("cannot run %s; put viaduct in PATH, or give me `PATH/viaduct link pcie down`",
             command[0]);
}

/* Serves until the client leaves. With a `death`, only until the fatal question. */
static void serve(char *own, char **death)
{
    VIP_UINT64 question;
    connect_link(links, own, "node0");
    while (receive_number(links, &question)) {
        if (death && question == FATAL_QUESTION) {
            die(death);
            return;
        }
        if (!send_number(links, question * question))
            return;
    }
}

int main(int argc, char **argv)
{
    const char *rank = getenv("VIADUCT_RANK"), *size = getenv("VIADUCT_SIZE");
    char *pull_card[] = {"viaduct", "link", "pcie", "down", NULL};
    if (!rank || !size || strcmp(size, "3"))
        fail("start me with `viaduct run -n 3 --peer-timeout 1 -- ./failover`");

    setvbuf(stdout, NULL, _IOLBF, 0);
    check(VipOpenNic("/dev/via_eth0", &nic), "open the card");
    check(VipNSInit(nic, NULL), "start the name service");
    check(VipErrorCallback(nic, NULL, on_error), "set the error handler");
    check(VipRegisterMem(nic, links, sizeof links, NULL, &region), "register memory");
    if (!strcmp(rank, "0"))
        ask();
    else if (!strcmp(rank, "1"))
        serve("node1", argc > 1 ? argv + 1 : pull_card);
    else
        serve("node2", NULL);
    check(VipCloseNic(nic), "close the card");
    return EXIT_SUCCESS;
}

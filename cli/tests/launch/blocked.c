/*
 * Blocks a thread in each kind of call. It says "ready", and the simulator is then stopped, so that
 * even calls which need only the agent block. Once it has said "blocked", the simulator is killed.
 */
#define _GNU_SOURCE

#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>
#include <vipl_ext.h>

#include "probe.h"

#define OK(call) EXPECT((call) == VIP_SUCCESS)

enum {
    SEND, RECEIVE, COMPLETION, COMPLETION_FD, EVENT, EVENT_FD, LISTEN, REQUEST, PEER, DIRECT,
    BUNDLE, DISCONNECT, REGISTER, CREATE, RESIZE, NAME, OPEN, CLOSE, CALLS
};

static VIP_NIC_HANDLE second_nic;
static VIP_VI_HANDLE busy[2], leaving[2], idle[3], member;
static VIP_CQ_HANDLE cqs[3];
static VIP_EXT_EVENT_QUEUE_HANDLE events;
static VIP_EXT_BUNDLE_HANDLE bundle;
static VIP_EXT_VI_ADDRESS direct;
static VIP_MEM_HANDLE region;
static _Alignas(VIP_DESCRIPTOR_ALIGNMENT) VIP_DESCRIPTOR descriptors[2];
static union {
    VIP_NET_ADDRESS net;
    char room[64];
} own, other;
static int cq_fd, event_fd;
static atomic_int threads[CALLS];

static void await_readable(int fd)
{
    EXPECT(poll(&(struct pollfd){fd, POLLIN, 0}, 1, -1) == 1);
}

static VIP_RETURN make(long call)
{
    VIP_DESCRIPTOR *done;
    VIP_PVOID handle;
    VIP_BOOLEAN flag;
    VIP_EXT_EVENT event;
    VIP_VI_ATTRIBUTES theirs;
    VIP_MEM_HANDLE memory;
    VIP_RETURN outcome;
    switch (call) {
    case SEND:
        OK(VipPostSend(busy[0], &descriptors[0], region));
        return VipSendWait(busy[0], VIP_INFINITE, &done);
    case RECEIVE:
        return VipRecvWait(busy[1], VIP_INFINITE, &done);
    case COMPLETION:
        return VipCQWait(cqs[0], VIP_INFINITE, &handle, &flag);
    case COMPLETION_FD:
        while ((outcome = VipCQDone(cqs[1], &handle, &flag)) == VIP_NOT_DONE)
            await_readable(cq_fd);
        return outcome;
    case EVENT:
        return VipExtEventWait(events, VIP_INFINITE, &event);
    case EVENT_FD:
        await_readable(event_fd);
        return VipExtEventDone(events, &event);
    case LISTEN:
        return VipConnectWait(nic, &own.net, VIP_INFINITE, &other.net, &theirs, &handle);
    case REQUEST:
        return VipConnectRequest(idle[0], &own.net, &own.net, VIP_INFINITE, &theirs);
    case PEER:
        return VipConnectPeerWait(idle[1], &theirs);
    case DIRECT:
        return VipExtConnectDirect(idle[2], &direct, 0);
    case BUNDLE:
        return VipExtConnectBundle(bundle, 1, &(VIP_EXT_PARTNER){.Host = {10, 0, 0, 1}},
                                   VIP_INFINITE, &outcome);
    case DISCONNECT:
        return VipDisconnect(leaving[0]);
    case REGISTER:
        return VipRegisterMem(nic, &direct, sizeof direct, NULL, &memory);
    case CREATE:
        return VipCreateCQ(nic, 4, &handle);
    case RESIZE:
        return VipResizeCQ(cqs[2], 65536);
    case NAME:
        return VipNSGetHostByName(nic, "node0", &other.net, 0);
    case OPEN:
        return VipOpenNic("nic0", &handle);
    default:
        return VipCloseNic(second_nic);
    }
}

static void *run(void *call)
{
    threads[(long)call] = gettid();
    return (void *)(long)make((long)call);
}

/* A thread that has returned has no file, and fails the test. */
static int is_asleep(int thread)
{
    char path[64], state = 0;
    snprintf(path, sizeof path, "/proc/self/task/%d/stat", thread);
    FILE *file = fopen(path, "r");
    EXPECT(file && fscanf(file, "%*d %*s %c", &state) == 1);
    fclose(file);
    return state == 'S';
}

static void prepare(void)
{
    VIP_VI_ATTRIBUTES ours = {VIP_SERVICE_RELIABLE_RECEPTION, .MaxTransferSize = PAGE};
    OK(VipOpenNic("nic0", &nic));
    OK(VipOpenNic("nic0", &second_nic));
    connect_pair(busy, NULL);
    connect_pair(leaving, NULL);
    for (int index = 0; index < 3; index++) {
        OK(VipCreateVi(nic, &ours, NULL, NULL, &idle[index]));
        OK(VipCreateCQ(nic, 4, &cqs[index]));
    }
    OK(VipExtCQFd(cqs[1], &cq_fd));
    OK(VipExtCreateEventQueue(nic, &events));
    OK(VipExtEventQueueFd(events, &event_fd));
    OK(VipExtCreateBundle(nic, 1, &ours, NULL, NULL, NULL, &bundle, &member));
    OK(VipExtQueryAddress(idle[2], &direct));
    OK(VipRegisterMem(nic, descriptors, sizeof descriptors, NULL, &region));
    OK(VipPostRecv(busy[1], &descriptors[1], region));
    OK(VipNSGetHostByName(nic, "node0", &own.net, 0));
    own.net.DiscriminatorLen = 0;
    other = own;
    other.net.DiscriminatorLen = 1;
    OK(VipConnectPeerRequest(idle[1], &own.net, &other.net, VIP_INFINITE));
}

int main(void)
{
    pthread_t handles[CALLS];
    setvbuf(stdout, NULL, _IOLBF, 0);
    prepare();
    puts("ready");
    EXPECT(getchar() == '\n');
    for (long call = 0; call < CALLS; call++) {
        EXPECT(!pthread_create(&handles[call], NULL, run, (void *)call));
        do
            usleep(2000);
        while (!threads[call] || !is_asleep(threads[call]));
    }
    puts("blocked");
    for (long call = 0; call < CALLS; call++) {
        void *outcome;
        EXPECT(!pthread_join(handles[call], &outcome));
        /* A handle is closed even without its agent. */
        if ((long)outcome != (call == CLOSE ? VIP_SUCCESS : VIP_ERROR_RESOURCE))
            printf("call %ld gave %ld\n", call, (long)outcome);
    }
    return 0;
}

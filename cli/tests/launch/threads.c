/* Scenarios for threads that truly run at once, on two VIs of one process. The argument names one. */
#define _GNU_SOURCE

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>
#include <vipl.h>

#define EXPECT(condition) \
    ((condition) ? (void)0 : (fprintf(stderr, "line %d: not %s\n", __LINE__, #condition), exit(1)))
#define OK(call) EXPECT((call) == VIP_SUCCESS)

enum { THREADS = 4, MESSAGES = 1000, ROUNDS = 400, PAGE = 4096 };

static VIP_NIC_HANDLE nic;
static VIP_VI_HANDLE vis[2];
static VIP_CQ_HANDLE cq;
static VIP_MEM_HANDLE handle;
static struct {
    _Alignas(64) VIP_DESCRIPTOR sends[MESSAGES], receives[2][MESSAGES];
} memory;
static atomic_int sent, received;
static _Atomic enum { RUNNING, FINISHED, CLOSING } phase;
static sem_t handled;

/* The second VI's receives feed a completion queue, if one is wanted. */
static void set_up(int with_cq)
{
    VIP_VI_ATTRIBUTES attributes = {VIP_SERVICE_RELIABLE_DELIVERY, 65536, 0, 0, 0, 0};
    union {
        VIP_NET_ADDRESS net;
        unsigned char bytes[16];
    } addresses[2];
    OK(VipOpenNic("nic0", &nic));
    OK(VipRegisterMem(nic, &memory, sizeof memory, NULL, &handle));
    if (with_cq)
        OK(VipCreateCQ(nic, 1, &cq));
    for (int end = 0; end < 2; end++) {
        OK(VipCreateVi(nic, &attributes, NULL, end ? cq : NULL, &vis[end]));
        OK(VipNSGetHostByName(nic, "node0", &addresses[end].net, 0));
        addresses[end].net.DiscriminatorLen = 1;
        addresses[end].bytes[10] = end;
    }
    for (int end = 0; end < 2; end++)
        OK(VipConnectPeerRequest(vis[end], &addresses[end].net, &addresses[!end].net, VIP_INFINITE));
    for (int end = 0; end < 2; end++)
        OK(VipConnectPeerWait(vis[end], &attributes));
}

static void post_receives(int end, int count)
{
    for (int index = 0; index < count; index++)
        OK(VipPostRecv(vis[end], &memory.receives[end][index], handle));
}

static VIP_RETURN send_number(int end, int number)
{
    memory.sends[number].CS.Control = VIP_CONTROL_IMMEDIATE;
    memory.sends[number].CS.ImmediateData = number;
    return VipPostSend(vis[end], &memory.sends[number], handle);
}

static void start(pthread_t *threads, int count, void *(*body)(void *))
{
    for (long index = 0; index < count; index++)
        EXPECT(!pthread_create(&threads[index], NULL, body, (void *)index));
}

static void join(pthread_t *threads, int count)
{
    for (int index = 0; index < count; index++)
        EXPECT(!pthread_join(threads[index], NULL));
}

static void *sender(void *index)
{
    VIP_DESCRIPTOR *descriptor;
    for (int number = (long)index; number < MESSAGES; number += THREADS) {
        OK(send_number(0, number));
        OK(VipSendWait(vis[0], VIP_INFINITE, &descriptor));
        sent += descriptor->CS.ImmediateData;
    }
    return NULL;
}

static void *receiver(void *unused)
{
    for (int count = 0; count < MESSAGES / THREADS; count++) {
        VIP_VI_HANDLE vi;
        VIP_BOOLEAN is_receive;
        VIP_DESCRIPTOR *descriptor;
        OK(VipCQWait(cq, VIP_INFINITE, &vi, &is_receive));
        EXPECT(vi == vis[1] && is_receive);
        OK(VipRecvDone(vi, &descriptor));
        received += descriptor->CS.ImmediateData;
    }
    return unused;
}

static void *meddler(void *unused)
{
    VIP_RETURN result = VIP_SUCCESS;
    for (int turn = 0; phase != FINISHED && !result; turn++) {
        VIP_MEM_HANDLE again;
        (void)((result = VipResizeCQ(cq, 5000 >> turn % 3)) ||
               (result = VipRegisterMem(nic, &memory, 64, NULL, &again)) ||
               (result = VipDeregisterMem(nic, &memory, again)));
    }
    EXPECT(result == VIP_SUCCESS || (phase == CLOSING && result == VIP_INVALID_PARAMETER));
    return unused;
}

static void crowd(void)
{
    pthread_t workers[2 * THREADS], meddlers[2];
    unsigned next[THREADS] = {0};
    set_up(1);
    post_receives(1, MESSAGES);
    start(meddlers, 2, meddler);
    start(workers, THREADS, receiver);
    start(workers + THREADS, THREADS, sender);
    join(workers, 2 * THREADS);
    phase = FINISHED;
    join(meddlers, 2);
    EXPECT(sent == MESSAGES * (MESSAGES - 1) / 2 && received == sent);
    /* Each thread's messages arrived once, and in its order. */
    for (int index = 0; index < MESSAGES; index++) {
        unsigned number = memory.receives[1][index].CS.ImmediateData;
        EXPECT(number / THREADS == next[number % THREADS]++);
    }
}

static void echo(VIP_PVOID seed, VIP_NIC_HANDLE from, VIP_VI_HANDLE vi, VIP_DESCRIPTOR *descriptor)
{
    EXPECT(from == nic && vi == vis[1]);
    usleep(rand_r(seed) % 300);
    OK(send_number(1, descriptor->CS.ImmediateData + 1));
    OK(VipRecvNotify(vi, seed, echo));
}

/* A wake-up that is lost, at either end, leaves this hanging. */
static void ping_pong(void)
{
    static unsigned seeds[] = {1, 2};
    set_up(0);
    post_receives(0, ROUNDS);
    post_receives(1, ROUNDS + 1);
    OK(VipRecvNotify(vis[1], &seeds[1], echo));
    for (unsigned number = 0; number < 2 * ROUNDS; number += 2) {
        VIP_DESCRIPTOR *descriptor;
        OK(send_number(0, number));
        usleep(rand_r(&seeds[0]) % 1500);
        OK(VipRecvWait(vis[0], VIP_INFINITE, &descriptor));
        EXPECT(descriptor->CS.ImmediateData == number + 1);
    }
}

static void *wait_until_closed(void *index)
{
    VIP_VI_HANDLE vi;
    VIP_BOOLEAN is_receive;
    VIP_DESCRIPTOR *descriptor;
    VIP_RETURN result;
    if (index == (void *)0)
        result = VipCQWait(cq, VIP_INFINITE, &vi, &is_receive);
    else if (index == (void *)1)
        result = VipRecvWait(vis[0], VIP_INFINITE, &descriptor);
    else
        while ((result = VipRecvDone(vis[0], &descriptor)) == VIP_NOT_DONE)
            continue;
    EXPECT(result == VIP_INVALID_PARAMETER);
    return NULL;
}

static void close_nic(VIP_PVOID unused, VIP_ERROR_DESCRIPTOR *error)
{
    (void)unused;
    OK(VipCloseNic(error->NicHandle));
    sem_post(&handled);
}

/* There are more rounds than doorbell pages. In every other one a handler does the closing. */
static void closing(void)
{
    for (int round = 0; round < 140; round++) {
        pthread_t threads[4];
        phase = RUNNING;
        set_up(1);
        post_receives(0, 1);
        start(threads, 3, wait_until_closed);
        start(threads + 3, 1, meddler);
        usleep(round * 20);
        phase = CLOSING;
        if (round % 2) {
            OK(VipErrorCallback(nic, NULL, close_nic));
            EXPECT(VipPostSend(vis[0], NULL, handle) == VIP_INVALID_PARAMETER);
            sem_wait(&handled);
        } else {
            OK(VipCloseNic(nic));
        }
        join(threads, 4);
    }
}

/* If the provider thread could take the signal, it would kill the process. */
static void signal_and_fork(void)
{
    int taken, status;
    sigset_t set;
    set_up(0);
    sigemptyset(&set);
    sigaddset(&set, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
    kill(getpid(), SIGUSR1);
    EXPECT(!sigwait(&set, &taken));
    /* A child has no such thread, and must not wait for it. */
    pid_t child = fork();
    if (child == 0)
        _exit(VipCloseNic(nic) != VIP_INVALID_PARAMETER);
    EXPECT(waitpid(child, &status, 0) == child && status == 0);
}

/* The card writes to the memory, and then the provider thread would, but it has gone. */
static void unmapped(void)
{
    VIP_MEM_HANDLE gone;
    VIP_DESCRIPTOR *descriptor;
    VIP_VI_STATE state;
    VIP_VI_ATTRIBUTES attributes;
    VIP_BOOLEAN empty;
    set_up(0);
    VIP_DESCRIPTOR *page = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
    OK(VipRegisterMem(nic, page, PAGE, NULL, &gone));
    OK(VipPostRecv(vis[1], page, gone));
    OK(VipPostRecv(vis[1], page + 1, gone));
    EXPECT(!munmap(page, PAGE));
    OK(send_number(0, 0));
    OK(VipSendWait(vis[0], VIP_INFINITE, &descriptor));
    OK(VipDisconnect(vis[0]));
    do
        OK(VipQueryVi(vis[1], &state, &attributes, &empty, &empty));
    while (state != VIP_STATE_ERROR);
    OK(VipDeregisterMem(nic, page, gone));
    OK(VipCloseNic(nic));
    set_up(0);
}

/* It makes no call while it waits for the flush, and then stays until its input ends. */
static void unhandled(void)
{
    set_up(0);
    post_receives(0, 1);
    OK(send_number(0, 0));
    while (!*(volatile VIP_UINT32 *)&memory.receives[0][0].CS.Status)
        usleep(100);
    EXPECT(memory.receives[0][0].CS.Status & VIP_STATUS_DESC_FLUSHED_ERROR);
    getchar();
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } scenarios[] = {{"crowd", crowd},       {"ping-pong", ping_pong},    {"closing", closing},
                     {"unmapped", unmapped}, {"signal", signal_and_fork}, {"unhandled", unhandled}};
    EXPECT(argc == 2 && !sem_init(&handled, 0, 0));
    for (size_t index = 0; index < sizeof scenarios / sizeof *scenarios; index++)
        if (!strcmp(argv[1], scenarios[index].name))
            return scenarios[index].run(), 0;
    return 1;
}

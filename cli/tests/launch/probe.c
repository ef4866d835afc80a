/* Scenarios for a process that attaches to a simulator. The argument names one. */
#define _GNU_SOURCE

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
#include <vipl.h>

#include "probe.h"

static int open_descriptors(void)
{
    int count = 0;
    DIR *directory = opendir("/proc/self/fd");
    while (readdir(directory))
        count++;
    closedir(directory);
    return count;
}

static void expect_success_of(pid_t child)
{
    int status;
    EXPECT(waitpid(child, &status, 0) == child && status == 0);
}

static void registration(void)
{
    VIP_MEM_HANDLE handle;
    VIP_MEM_ATTRIBUTES local = {0}, remote_write = {.EnableRdmaWrite = VIP_TRUE};
    char *writable = mmap(NULL, 4 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
    char *read_only = writable + PAGE, *hole = writable + 2 * PAGE, *guard = writable + 3 * PAGE;
    EXPECT(!mprotect(read_only, PAGE, PROT_READ) && !mprotect(guard, PAGE, PROT_NONE));
    EXPECT(!munmap(hole, PAGE));

    EXPECT(VipRegisterMem(nic, hole - 1, 2, &local, &handle) == VIP_INVALID_PARAMETER);
    EXPECT(VipRegisterMem(nic, guard, 1, &local, &handle) == VIP_INVALID_PARAMETER);
    EXPECT(VipRegisterMem(nic, writable, PAGE + 1, &remote_write, &handle) != VIP_SUCCESS);
    EXPECT(VipRegisterMem(nic, writable, PAGE, &remote_write, &handle) == VIP_SUCCESS);
    EXPECT(VipRegisterMem(nic, read_only, PAGE, &local, &handle) == VIP_SUCCESS);
    /* Memory that has gone can still be deregistered. */
    EXPECT(!munmap(read_only, PAGE));
    EXPECT(VipDeregisterMem(nic, read_only, handle) == VIP_SUCCESS);
}

/* Sends 40, 41 and 42 bytes, of which only the last find their buffer. Prints the others' address. */
static void receive_into_unmapped_memory(void)
{
    struct {
        VIP_DESCRIPTOR send, receives[3];
        char outgoing[64], incoming[64];
    } *kept = mmap(NULL, 3 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
    char *gone = (char *)kept + PAGE;
    VIP_VI_HANDLE vis[2];
    VIP_MEM_HANDLE region;
    VIP_DESCRIPTOR *done;
    connect_pair(vis, NULL);
    EXPECT(VipRegisterMem(nic, kept, 2 * PAGE, NULL, &region) == VIP_SUCCESS);
    for (int index = 0; index < 3; index++) {
        VIP_DESCRIPTOR *receive = &kept->receives[index];
        char *buffer = index < 2 ? gone : kept->incoming;
        receive->CS.SegCount = 1;
        receive->DS[0].Local = (VIP_DATA_SEGMENT){{.Address = buffer}, region, 64};
        EXPECT(VipPostRecv(vis[1], receive, region) == VIP_SUCCESS);
    }
    printf("%p\n", (void *)gone);
    strcpy(kept->outgoing, "still alive");
    EXPECT(!munmap(gone, PAGE));
    for (VIP_UINT32 length = 40; length <= 42; length++) {
        kept->send.CS = (VIP_CONTROL_SEGMENT){.SegCount = 1, .Length = length};
        kept->send.DS[0].Local = (VIP_DATA_SEGMENT){{.Address = kept->outgoing}, region, length};
        EXPECT(VipPostSend(vis[0], &kept->send, region) == VIP_SUCCESS);
        EXPECT(VipSendWait(vis[0], VIP_INFINITE, &done) == VIP_SUCCESS);
        EXPECT(VipRecvWait(vis[1], VIP_INFINITE, &done) == VIP_SUCCESS);
    }
    EXPECT(!strcmp(kept->incoming, "still alive"));
    EXPECT(VipCloseNic(nic) == VIP_SUCCESS);
}

static void forking(char *program, int descriptors)
{
    VIP_CQ_HANDLE cq;
    pid_t child = fork();
    if (child == 0) {
        EXPECT(open_descriptors() == descriptors);
        /* This takes the number that the socket had, and must outlive the handle. */
        int file = open("/dev/null", O_RDONLY);
        EXPECT(VipCreateCQ(nic, 4, &cq) == VIP_INVALID_PARAMETER);
        EXPECT(VipCloseNic(nic) == VIP_INVALID_PARAMETER);
        EXPECT(fcntl(file, F_GETFD) != -1);
        EXPECT(VipOpenNic("nic0", &nic) == VIP_SUCCESS && VipCreateCQ(nic, 4, &cq) == VIP_SUCCESS);
        exit(0);
    }
    expect_success_of(child);

    /* This way of starting a program runs no fork handlers. */
    char count[16], *arguments[] = {program, "count", count, NULL};
    snprintf(count, sizeof count, "%d", descriptors);
    EXPECT(!posix_spawn(&child, program, NULL, NULL, arguments, environ));
    expect_success_of(child);

    EXPECT(VipCreateCQ(nic, 4, &cq) == VIP_SUCCESS);
    EXPECT(VipCloseNic(nic) == VIP_SUCCESS);
    EXPECT(open_descriptors() == descriptors);
}

/* If another thread could take the signal, it would kill the process. */
static void blocked_signal(void)
{
    int taken;
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR1);
    sigprocmask(SIG_BLOCK, &set, NULL);
    kill(getpid(), SIGUSR1);
    EXPECT(!sigwait(&set, &taken));
}

static VIP_RETURN listen_for(VIP_ULONG timeout)
{
    union {
        VIP_NET_ADDRESS net;
        char room[64];
    } local = {.room = {0}}, remote;
    VIP_VI_ATTRIBUTES theirs;
    VIP_CONN_HANDLE request;
    return VipConnectWait(nic, &local.net, timeout, &remote.net, &theirs, &request);
}

static void print_length_of_time_out(void)
{
    struct timespec start, end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    EXPECT(listen_for(10) == VIP_TIMEOUT);
    clock_gettime(CLOCK_MONOTONIC, &end);
    printf("%.0f\n", (end.tv_sec - start.tv_sec) * 1e3 + (end.tv_nsec - start.tv_nsec) / 1e6);
}

/* The agent frees a dead process's handles in its own time, so there may be none yet. */
static void hoard(void)
{
    int handles = 0;
    while (VipOpenNic("nic0", &nic) == VIP_SUCCESS)
        handles++;
    printf("%d\n", handles);
    pause();
}

/* Waits in one of three ways for something that never comes. */
static void outlive_the_simulator(const char *how)
{
    VIP_CQ_HANDLE cq;
    VIP_VI_HANDLE vi;
    VIP_BOOLEAN is_receive;
    VIP_RETURN result;
    EXPECT(VipCreateCQ(nic, 4, &cq) == VIP_SUCCESS);
    puts("ready");
    if (!strcmp(how, "listen"))
        result = listen_for(VIP_INFINITE);
    else if (!strcmp(how, "sleep"))
        result = VipCQWait(cq, VIP_INFINITE, &vi, &is_receive);
    else
        while ((result = VipCQDone(cq, &vi, &is_receive)) == VIP_NOT_DONE)
            continue;
    EXPECT(result == VIP_ERROR_RESOURCE);
    EXPECT(VipCloseNic(nic) == VIP_SUCCESS);
}

int main(int argc, char **argv)
{
    int descriptors = open_descriptors();
    if (argc == 3)
        return descriptors != atoi(argv[2]);

    setvbuf(stdout, NULL, _IOLBF, 0);
    EXPECT(argc == 2);
    if (!strcmp(argv[1], "hoard"))
        hoard();
    EXPECT(VipOpenNic("nic0", &nic) == VIP_SUCCESS);
    if (!strcmp(argv[1], "register"))
        registration();
    else if (!strcmp(argv[1], "unmap"))
        receive_into_unmapped_memory();
    else if (!strcmp(argv[1], "fork"))
        forking(argv[0], descriptors);
    else if (!strcmp(argv[1], "signal"))
        blocked_signal();
    else if (!strcmp(argv[1], "wait-10-ms"))
        print_length_of_time_out();
    else
        outlive_the_simulator(argv[1]);
    return 0;
}

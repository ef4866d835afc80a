/* Scenarios that only a card behind VFIO shows. The argument names one. */
#define _GNU_SOURCE

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../launch/probe.h"

enum { BATCH = 16, ROUNDS = 32, SLOT = 256 };

static struct {
    _Alignas(VIP_DESCRIPTOR_ALIGNMENT) VIP_DESCRIPTOR sends[BATCH];
    VIP_DESCRIPTOR receives[BATCH];
    char outgoing[BATCH][SLOT], incoming[BATCH][SLOT];
} memory;
static VIP_MEM_HANDLE region;
static VIP_VI_HANDLE vis[2];
static VIP_CQ_HANDLE cq;

static VIP_MEM_HANDLE register_memory(const void *start, size_t bytes)
{
    VIP_MEM_HANDLE handle;
    EXPECT(VipRegisterMem(nic, (void *)start, bytes, NULL, &handle) == VIP_SUCCESS);
    return handle;
}

static VIP_DESCRIPTOR *describe(VIP_DESCRIPTOR *descriptor, const void *start,
                                VIP_MEM_HANDLE handle, VIP_UINT32 bytes)
{
    descriptor->CS = (VIP_CONTROL_SEGMENT){.SegCount = 1, .Length = bytes};
    descriptor->DS[0].Local = (VIP_DATA_SEGMENT){{.Address = (void *)start}, handle, bytes};
    return descriptor;
}

/* Sends SLOT bytes from one VI to the other, and returns the Status of the receive. */
static VIP_UINT32 transfer(const void *from, VIP_MEM_HANDLE source, const void *to,
                           VIP_MEM_HANDLE target)
{
    VIP_DESCRIPTOR *done;
    EXPECT(!VipPostRecv(vis[1], describe(memory.receives, to, target, SLOT), region));
    EXPECT(!VipPostSend(vis[0], describe(memory.sends, from, source, SLOT), region));
    VipSendWait(vis[0], VIP_INFINITE, &done);
    VipRecvWait(vis[1], VIP_INFINITE, &done);
    EXPECT(done == memory.receives);
    return done->CS.Status;
}

/* From now on, any system call of this thread but exit_group kills the process with SIGSYS. */
static void forbid_system_calls(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
    };
    struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
    EXPECT(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    EXPECT(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter));
}

/* Polls for one completion, or with `sleeps` waits for it. */
static void complete_one(int sleeps)
{
    VIP_VI_HANDLE vi;
    VIP_BOOLEAN is_receive;
    VIP_DESCRIPTOR *done;
    VIP_RETURN result;
    do
        result = sleeps ? VipCQWait(cq, VIP_INFINITE, &vi, &is_receive)
                        : VipCQDone(cq, &vi, &is_receive);
    while (result == VIP_NOT_DONE);
    EXPECT(result == VIP_SUCCESS);
    EXPECT((is_receive ? VipRecvDone : VipSendDone)(vi, &done) == VIP_SUCCESS);
}

/* The messages are of every length up to SLOT, so some travel in their entries and some by DMA. */
static void exchange_without_system_calls(int sleeps)
{
    VIP_DESCRIPTOR *done;
    forbid_system_calls();
    for (int round = 0; round < ROUNDS; round++) {
        VIP_UINT32 lengths[BATCH];
        for (int slot = 0; slot < BATCH; slot++) {
            char *from = memory.outgoing[slot], *to = memory.incoming[slot];
            lengths[slot] = (round * BATCH + slot) % SLOT + 1;
            memset(from, round + slot + 1, SLOT);
            EXPECT(!VipPostRecv(vis[1], describe(&memory.receives[slot], to, region, SLOT), region));
            EXPECT(slot > 0 || VipRecvDone(vis[1], &done) == VIP_NOT_DONE);
            describe(&memory.sends[slot], from, region, lengths[slot]);
            EXPECT(!VipPostSend(vis[0], &memory.sends[slot], region));
        }
        for (int count = 0; count < 2 * BATCH; count++)
            complete_one(sleeps);
        for (int slot = 0; slot < BATCH; slot++)
            EXPECT(!memcmp(memory.incoming[slot], memory.outgoing[slot], lengths[slot]));
    }
    _exit(0);
}

static void use_read_only_memory(void)
{
    static const char text[SLOT] = "in the program's own file", other[SLOT] = "never written";
    VIP_MEM_HANDLE source = register_memory(text, SLOT), target = register_memory(other, SLOT);
    EXPECT(!(transfer(text, source, memory.incoming, region) & VIP_STATUS_ERROR_MASK));
    EXPECT(!memcmp(memory.incoming, text, SLOT));
    EXPECT(transfer(text, source, other, target) & VIP_STATUS_PROTECTION_ERROR);
    EXPECT(*(volatile const char *)other == 'n');
}

/* A second view of the page shows what the card does with it once the first has gone. */
static void receive_into_a_page_that_was_unmapped(void)
{
    int file = memfd_create("page", 0), rights = PROT_READ | PROT_WRITE;
    EXPECT(!ftruncate(file, PAGE));
    char *first = mmap(NULL, PAGE, rights, MAP_SHARED, file, 0);
    char *second = mmap(NULL, PAGE, rights, MAP_SHARED, file, 0);
    VIP_MEM_HANDLE handle = register_memory(first, PAGE);
    EXPECT(mmap(first, PAGE, rights, MAP_PRIVATE | MAP_ANON | MAP_FIXED, -1, 0) == first);
    strcpy(memory.outgoing[0], "to the old page");
    EXPECT(!(transfer(memory.outgoing, region, first, handle) & VIP_STATUS_ERROR_MASK));
    EXPECT(!strcmp(second, "to the old page") && !*first);
    EXPECT(!munmap(first, PAGE));
    EXPECT(VipDeregisterMem(nic, first, handle) == VIP_SUCCESS);
}

/* Under a limit of 4 MiB. What was refused or deregistered must not count against it. */
static void exceed_the_locked_memory_limit(void)
{
    static char large[8 << 20];
    VIP_MEM_HANDLE handle;
    EXPECT(VipRegisterMem(nic, large, sizeof large, NULL, &handle) == VIP_ERROR_RESOURCE);
    for (int round = 0; round < 5; round++)
        EXPECT(!VipDeregisterMem(nic, large, register_memory(large, 1 << 20)));
}

/* Is in no call when the agent dies, and uses its handles again after SIGUSR1. */
static void outlive_the_agent(void)
{
    int taken;
    sigset_t set;
    VIP_DESCRIPTOR *done;
    VIP_CQ_HANDLE another;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR1);
    sigprocmask(SIG_BLOCK, &set, NULL);
    puts("ready");
    EXPECT(!sigwait(&set, &taken));

    /* Whether or not the post notices, it must neither fault nor reach the new agent's card. */
    if (!VipPostSend(vis[0], describe(memory.sends, memory.outgoing, region, 8), region))
        EXPECT(VipSendWait(vis[0], VIP_INFINITE, &done) == VIP_ERROR_RESOURCE);
    EXPECT(VipCreateCQ(nic, 4, &another) == VIP_ERROR_RESOURCE);
    EXPECT(VipCloseNic(nic) == VIP_SUCCESS);
    EXPECT(VipOpenNic("nic0", &nic) == VIP_SUCCESS && VipCreateCQ(nic, 4, &cq) == VIP_SUCCESS);
}

int main(int argc, char **argv)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    EXPECT(argc == 2 && VipOpenNic("nic0", &nic) == VIP_SUCCESS);
    int polls = !strcmp(argv[1], "poll"), sleeps = !strcmp(argv[1], "sleep");
    if (polls || sleeps)
        EXPECT(VipCreateCQ(nic, 4 * BATCH, &cq) == VIP_SUCCESS);
    connect_pair(vis, cq);
    region = register_memory(&memory, sizeof memory);
    if (polls || sleeps)
        exchange_without_system_calls(sleeps);
    else if (!strcmp(argv[1], "read-only"))
        use_read_only_memory();
    else if (!strcmp(argv[1], "unmapped"))
        receive_into_a_page_that_was_unmapped();
    else if (!strcmp(argv[1], "limit"))
        exceed_the_locked_memory_limit();
    else if (!strcmp(argv[1], "outlive"))
        outlive_the_agent();
    else
        EXPECT(!"a scenario");
    return 0;
}

#include "cluster.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

enum { NODES = 2, MAX_ARGUMENTS = 16 };

static pid_t simulator;
static char cards[NODES][PATH_MAX];
static int relative = -1;

/* The child does not outlive a case that fails. */
static pid_t fork_dependant(void)
{
    pid_t child = fork();
    CHECK(child >= 0);
    if (!child)
        CHECK(!prctl(PR_SET_PDEATHSIG, SIGTERM));
    return child;
}

void start_cluster(const char **options)
{
    const char *arguments[MAX_ARGUMENTS] = {getenv("VIADUCT"), "sim", "-n", "2"};
    int output[2];
    for (int next = 4; *options; next++) {
        CHECK(next < MAX_ARGUMENTS - 1);
        arguments[next] = *options++;
    }
    CHECK(!simulator && !pipe2(output, O_CLOEXEC));
    if (!(simulator = fork_dependant())) {
        dup2(output[1], STDOUT_FILENO);
        execv(arguments[0], (char **)arguments);
        fail("cannot run $VIADUCT");
    }
    close(output[1]);
    FILE *lines = fdopen(output[0], "r");
    FOR_EACH(card, cards)
        CHECK(fscanf(lines, " VIADUCT_NIC=%4095[^\n]", *card) == 1);
}

void use_bad_wire(void)
{
    for (int node = 0; node < NODES; node++)
        snprintf(cards[node], sizeof cards[node], "./node%d", node);
}

void stop_cluster(void)
{
    if (simulator) {
        CHECK(!kill(simulator, SIGTERM));
        join_process(simulator);
        simulator = 0;
    }
}

void kill_cluster(void)
{
    kill_process(simulator);
    simulator = 0;
}

static void need_cluster(void)
{
    if (!*cards[0])
        START_CLUSTER(NULL);
}

int own_rank(void)
{
    const char *rank = getenv("VIADUCT_RANK");
    return rank ? atoi(rank) : -1;
}

void use_node(int node)
{
    if (node == own_rank())
        return;
    need_cluster();
    CHECK(!setenv("VIADUCT_NIC", cards[node], true));
}

VIP_NIC_HANDLE open_node(int node)
{
    VIP_NIC_HANDLE nic;
    use_node(node);
    OK(VipOpenNic("/dev/via_eth0", &nic));
    return nic;
}

pid_t start_process(void (*run)(void))
{
    int sockets[2];
    need_cluster();
    CHECK(!socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets));
    pid_t child = fork_dependant();
    relative = sockets[!child];
    close(sockets[!!child]);
    if (child)
        return child;
    run();
    exit(0);
}

void join_process(pid_t process)
{
    int status;
    EQUAL(waitpid(process, &status, 0), process);
    EQUAL(status, 0);
}

void kill_process(pid_t process)
{
    int status;
    CHECK(process > 0 && !kill(process, SIGKILL));
    EQUAL(waitpid(process, &status, 0), process);
    CHECK(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
}

void meet(void)
{
    char token = 0;
    CHECK(send(relative, &token, 1, MSG_NOSIGNAL) == 1 && read(relative, &token, 1) == 1);
}

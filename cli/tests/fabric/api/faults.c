/* Bad posts, truncation, protection, and a peer whose process dies. */

#include "harness.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

static Node near, far;

static void both_are_shut_down(Pair pair)
{
    EQUAL(event(&near, FI_SHUTDOWN).fid, pair.client);
    EQUAL(event(&far, FI_SHUTDOWN).fid, pair.server);
    EQUAL(fi_inject(pair.client, "late", 4, 0), -FI_ENOTCONN);
    part(pair);
}

static void a_bad_post_leaves_the_connection_up(void)
{
    Pair pair = join(&near, &far);
    struct iovec five[5] = {0};
    EQUAL(fi_send(pair.client, near.memory, 8, NULL, 0, NULL), -FI_EINVAL);
    EQUAL(fi_send(pair.client, near.memory, (1 << 24) + 1, near.desc, 0, NULL), -FI_EMSGSIZE);
    EQUAL(fi_inject(pair.client, near.memory, 257, 0), -FI_EMSGSIZE);
    EQUAL(fi_sendv(pair.client, five, NULL, 5, 0, NULL), -FI_EINVAL);
    struct fi_msg nothing = {.msg_iov = &(struct iovec){NULL, 8}, .iov_count = 1};
    EQUAL(fi_sendmsg(pair.client, &nothing, FI_INJECT), -FI_EINVAL);
    EQUAL(fi_inject(pair.client, NULL, 8, 0), -FI_EINVAL);
    EQUAL(fi_recvmsg(pair.client, &(struct fi_msg){0}, FI_MULTI_RECV), -FI_EBADFLAGS);
    EQUAL(fi_inject_write(pair.client, "", 1, 0, far.address, far.key | 1ull << 32), -FI_EINVAL);
    OK(fi_write(pair.client, near.memory, 8, near.desc, 0, far.address, far.key, CONTEXT(1)));
    completion(&near, 1, FI_RMA | FI_WRITE);
    part(pair);
}

static void a_short_receive_is_truncated(void)
{
    Pair pair = join(&near, &far);
    memset(near.memory, 'x', 100);
    OK(fi_recv(pair.server, far.memory, 99, far.desc, 0, CONTEXT(1)));
    OK(fi_recv(pair.server, far.memory, 99, far.desc, 0, CONTEXT(2)));
    OK(fi_send(pair.client, near.memory, 100, near.desc, 0, CONTEXT(3)));
    failure(&far, 1, FI_ETRUNC);
    failure(&far, 2, FI_ECANCELED);
    failure(&near, 3, FI_EREMOTEIO);
    EQUAL(far.memory[99], 0);
    both_are_shut_down(pair);
}

static void write_is_refused(void *desc, uint64_t address, uint64_t key)
{
    Pair pair = join(&near, &far);
    OK(fi_write(pair.client, near.memory, 100, desc, 0, address, key, CONTEXT(1)));
    failure(&near, 1, FI_EACCES);
    EQUAL(*(char *)address, 0);
    both_are_shut_down(pair);
}

static void regions_protect_memory(void)
{
    struct fid_mr *mr;
    struct fid_domain *other;
    memset(far.memory, 0, BYTES);
    write_is_refused(near.desc, far.address + BYTES - 99, far.key);

    OK(fi_mr_reg(far.domain, far.memory, 100, FI_REMOTE_READ, 0, 0, 0, &mr, NULL));
    write_is_refused(near.desc, far.address, fi_mr_key(mr));
    OK(fi_close(&mr->fid));

    /* Nothing is cached, so a closed region is gone at once. */
    OK(fi_mr_reg(far.domain, far.memory, 100, FI_REMOTE_WRITE, 0, 0, 0, &mr, NULL));
    uint64_t stale = fi_mr_key(mr);
    OK(fi_close(&mr->fid));
    write_is_refused(near.desc, far.address, stale);

    OK(fi_domain(far.fabric, far.info, &other, NULL));
    OK(fi_mr_reg(other, far.memory, 100, FI_REMOTE_WRITE, 0, 0, 0, &mr, NULL));
    write_is_refused(near.desc, far.address, fi_mr_key(mr));
    OK(fi_close(&other->fid));
    OK(fi_close(&mr->fid));

    OK(fi_mr_reg(near.domain, near.memory, 99, FI_WRITE, 0, 0, 0, &mr, NULL));
    write_is_refused(fi_mr_desc(mr), far.address, far.key);
    OK(fi_close(&mr->fid));
}

/* It connects to the address that it is sent, posts nothing, and waits to be killed. */
static void be_the_victim(int pipe)
{
    struct sockaddr_in name;
    EQUAL(read(pipe, &name, sizeof name), sizeof name);
    Node node = open_node(0);
    OK(fi_connect(endpoint(&node, node.info), &name, NULL, 0));
    exit(read(pipe, &name, 1));
}

static void a_dead_peer_fails_all_work(pid_t victim, int pipe)
{
    EQUAL(write(pipe, &far.name, sizeof far.name), sizeof far.name);
    struct fid_ep *ep = accept_next(&far);
    OK(fi_send(ep, far.memory, 8, far.desc, 0, CONTEXT(1)));
    OK(fi_inject(ep, "untold", 6, 0));
    OK(fi_recv(ep, far.memory, 8, far.desc, 0, CONTEXT(2)));
    OK(kill(victim, SIGKILL));
    EQUAL(waitpid(victim, NULL, 0), victim);
    EQUAL(event(&far, FI_SHUTDOWN).fid, ep);
    /* The Send is refused if it meets the dead process's memory, and the queues keep no order. */
    long contexts = 0;
    for (int count = 0; count < 2; count++) {
        struct fi_cq_err_entry entry = {0};
        EQUAL(fi_cq_sread(far.cq, &entry, 1, NULL, FOREVER), -FI_EAVAIL);
        EQUAL(fi_cq_readerr(far.cq, &entry, 0), 1);
        TRUE(entry.err == FI_ECANCELED || (entry.err == FI_EREMOTEIO && entry.flags & FI_SEND));
        contexts |= (long)entry.op_context;
    }
    EQUAL(contexts, 1 | 2);
    OK(fi_close(&ep->fid));
}

long cases(void)
{
    /* None of these is a lost peer, so none may raise the alarm. */
    OK(setenv("FI_VIADUCT_EXIT_ON_FAILURE", "1", 1));
    int ends[2];
    OK(pipe(ends));
    pid_t victim = fork();
    TRUE(victim >= 0);
    OK(close(ends[victim == 0]));
    if (victim == 0)
        be_the_victim(ends[0]);
    near = open_node(0);
    far = open_node(1);
    a_bad_post_leaves_the_connection_up();
    a_short_receive_is_truncated();
    regions_protect_memory();
    a_dead_peer_fails_all_work(victim, ends[1]);
    close_node(&near);
    close_node(&far);
    return 100;
}

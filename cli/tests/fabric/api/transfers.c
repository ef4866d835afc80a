/* Messages, injects, RMA and shared receive contexts. */

#include "harness.h"

#include <pthread.h>

enum { LONG = 20000, INJECT = 256, INJECTS = 300, THREADS = 3, ROUNDS = 30 };
static const uint64_t SENT = FI_MSG | FI_SEND, RECEIVED = FI_MSG | FI_RECV;
static Node near, far;

static void messages_gather_scatter_and_carry_data(Pair pair)
{
    char *from = near.memory, *to = far.memory;
    struct iovec out[] = {{from, 1}, {from + 1, 0}, {from + 1, 4999}, {from + 5000, LONG - 5000}};
    struct iovec in[] = {{to + 30000, 7}, {to, 30000}};
    fill(from, LONG, 1);
    OK(fi_recvv(pair.server, in, (void *[]){far.desc, far.desc}, 2, 0, CONTEXT(1)));
    OK(fi_sendv(pair.client, out, (void *[]){near.desc, NULL, near.desc, near.desc}, 4, 0, CONTEXT(2)));
    EQUAL(completion(&far, 1, RECEIVED).len, LONG);
    completion(&near, 2, SENT);
    TRUE(holds(to + 30000, 7, 1) && holds(to, LONG - 7, 8));

    OK(fi_recv(pair.server, NULL, 0, NULL, 0, CONTEXT(3)));
    OK(fi_senddata(pair.client, NULL, 0, NULL, 0xFEDCBA98, 0, CONTEXT(4)));
    EQUAL(completion(&far, 3, RECEIVED | FI_REMOTE_CQ_DATA).data, 0xFEDCBA98);
    completion(&near, 4, SENT);
}

/* They are more than the queue holds, and the sender never reads its completion queue. */
static void injects_free_their_buffer_and_have_no_completion(Pair pair)
{
    char bytes[INJECT];
    struct fi_cq_data_entry entry;
    for (int number = 0; number < INJECTS; number++) {
        ssize_t outcome;
        size_t length = number % 2 ? INJECT : 9;
        fill(bytes, length, number);
        while ((outcome = fi_inject_write(pair.client, bytes, length, 0, far.address + number, far.key)))
            EQUAL(outcome, -FI_EAGAIN);
    }
    OK(fi_recv(pair.server, far.memory + 1000, INJECT, far.desc, 0, CONTEXT(1)));
    while (fi_injectdata(pair.client, bytes, INJECT, 77, 0) == -FI_EAGAIN)
        continue;
    memset(bytes, 0, sizeof bytes);
    entry = completion(&far, 1, RECEIVED | FI_REMOTE_CQ_DATA);
    TRUE(entry.data == 77 && entry.len == INJECT && holds(far.memory + 1000, INJECT, INJECTS - 1));
    TRUE(holds(far.memory, INJECTS - 1 + INJECT, 0));
    EQUAL(fi_cq_sread(near.cq, &entry, 1, NULL, 50), -FI_EAGAIN);
}

static void rma_moves_data_and_only_cq_data_tells_the_target(Pair pair)
{
    struct fi_cq_data_entry entry;
    OK(fi_recv(pair.server, NULL, 0, NULL, 0, CONTEXT(1)));
    fill(near.memory, LONG, 5);
    OK(fi_write(pair.client, near.memory, LONG, near.desc, 0, far.address + 3, far.key, CONTEXT(2)));
    completion(&near, 2, FI_RMA | FI_WRITE);
    TRUE(holds(far.memory + 3, LONG, 5));
    EQUAL(fi_cq_read(far.cq, &entry, 1), -FI_EAGAIN);

    OK(fi_writedata(pair.client, near.memory, 100, near.desc, 42, 0, far.address, far.key, CONTEXT(3)));
    entry = completion(&far, 1, FI_RMA | FI_REMOTE_WRITE | FI_REMOTE_CQ_DATA);
    TRUE(entry.data == 42 && entry.len == 100 && holds(far.memory, 100, 5));
    completion(&near, 3, FI_RMA | FI_WRITE);

    fill(far.memory, LONG, 6);
    OK(fi_read(pair.client, near.memory + 1, LONG, near.desc, 0, far.address, far.key, CONTEXT(4)));
    completion(&near, 4, FI_RMA | FI_READ);
    TRUE(holds(near.memory + 1, LONG, 6));

    struct iovec parts[] = {{near.memory + 500, 10}, {near.memory, 90}};
    struct fi_rma_iov source = {far.address + 7, 100, far.key};
    struct fi_msg_rma read = {parts, (void *[]){near.desc, near.desc}, 2, 0, &source, 1, CONTEXT(5), 0};
    OK(fi_readmsg(pair.client, &read, FI_COMPLETION));
    completion(&near, 5, FI_RMA | FI_READ);
    TRUE(holds(near.memory + 500, 10, 13) && holds(near.memory, 90, 23));
}

static void completions_can_be_selective(void)
{
    near.cq_flags = FI_SELECTIVE_COMPLETION;
    Pair pair = join(&near, &far);
    near.cq_flags = 0;
    struct fi_msg message = {&(struct iovec){"unregistered", 13}, NULL, 1, 0, CONTEXT(4), 0};
    OK(fi_recv(pair.server, far.memory, 100, far.desc, 0, CONTEXT(1)));
    OK(fi_recv(pair.server, far.memory, 100, far.desc, 0, CONTEXT(2)));
    OK(fi_send(pair.client, near.memory, 100, near.desc, 0, CONTEXT(3)));
    OK(fi_sendmsg(pair.client, &message, FI_INJECT | FI_COMPLETION));
    completion(&near, 4, SENT);
    completion(&far, 1, RECEIVED);
    completion(&far, 2, RECEIVED);
    OK(strcmp(far.memory, "unregistered"));
    part(pair);
}

static void an_inject_outlasts_the_closing_of_its_endpoint(void)
{
    Pair pair = join(&near, &far);
    for (int number = 0; number < 20; number++)
        OK(fi_recv(pair.server, far.memory, INJECT, far.desc, 0, CONTEXT(number)));
    for (int number = 0; number < 20; number++)
        OK(fi_inject(pair.client, near.memory, INJECT, 0));
    OK(fi_close(&pair.client->fid));
    for (int number = 0; number < 20; number++)
        completion(&far, number, RECEIVED);
    OK(fi_close(&pair.server->fid));
}

static void endpoints_share_receives(void)
{
    OK(fi_srx_context(far.domain, &(struct fi_rx_attr){.size = 2}, &far.shared, NULL));
    Pair pairs[] = {join(&near, &far), join(&near, &far)};
    EQUAL(fi_recv(pairs[0].server, far.memory, 8, far.desc, 0, NULL), -FI_EOPBADSTATE);
    for (int number = 0; number < 2; number++)
        OK(fi_recv(far.shared, far.memory + 5000 * number, 5000, far.desc, 0, CONTEXT(number)));
    EQUAL(fi_recv(far.shared, far.memory, 8, far.desc, 0, NULL), -FI_EAGAIN);
    for (int number = 0; number < 6; number++) {
        /* The buffers stay when one endpoint goes. */
        if (number == 4)
            part(pairs[1]);
        char *buffer = far.memory + 5000 * (number % 2);
        fill(near.memory, 5000, number);
        OK(fi_send(pairs[number < 4 ? number % 2 : 0].client, near.memory, 5000, near.desc, 0, NULL));
        completion(&near, 0, SENT);
        EQUAL(completion(&far, number, RECEIVED).len, 5000);
        TRUE(holds(buffer, 5000, number));
        OK(fi_recv(far.shared, buffer, 5000, far.desc, 0, CONTEXT(number + 2)));
    }
    part(pairs[0]);
    OK(fi_close(&far.shared->fid));
}

static Pair common;
static _Atomic int times_seen[2][THREADS * ROUNDS];

/* Each thread may take any other's completion. */
static void *take_turns(void *given)
{
    long side = (long)given % 2, first = (long)given / 2 * ROUNDS;
    struct fi_cq_data_entry entry;
    for (long number = first; number < first + ROUNDS; number++) {
        if (side == 0)
            OK(fi_send(common.client, near.memory, 8, near.desc, 0, CONTEXT(number)));
        else
            OK(fi_recv(common.server, far.memory, 8, far.desc, 0, CONTEXT(number)));
        EQUAL(fi_cq_sread(side ? far.cq : near.cq, &entry, 1, NULL, FOREVER), 1);
        times_seen[side][(long)entry.op_context]++;
    }
    return NULL;
}

static void threads_share_an_endpoint_and_its_queue(void)
{
    pthread_t threads[2 * THREADS];
    common = join(&near, &far);
    for (int number = 0; number < 2 * THREADS; number++)
        OK(pthread_create(&threads[number], NULL, take_turns, CONTEXT(number)));
    for (int number = 0; number < 2 * THREADS; number++)
        OK(pthread_join(threads[number], NULL));
    for (int number = 0; number < THREADS * ROUNDS; number++)
        TRUE(times_seen[0][number] == 1 && times_seen[1][number] == 1);
    part(common);
}

static void an_endpoint_outlives_all_that_it_was_made_from(void)
{
    Node node = open_node(0);
    Pair pair = join(&node, &far);
    close_node(&node);
    OK(fi_recv(pair.server, far.memory, 100, far.desc, 0, CONTEXT(1)));
    OK(fi_inject(pair.client, "still here", 11, 0));
    completion(&far, 1, RECEIVED);
    OK(strcmp(far.memory, "still here"));
    part(pair);
}

long cases(void)
{
    near = open_node(0);
    far = open_node(1);
    Pair pair = join(&near, &far);
    messages_gather_scatter_and_carry_data(pair);
    injects_free_their_buffer_and_have_no_completion(pair);
    rma_moves_data_and_only_cq_data_tells_the_target(pair);
    part(pair);
    completions_can_be_selective();
    an_inject_outlasts_the_closing_of_its_endpoint();
    threads_share_an_endpoint_and_its_queue();
    an_endpoint_outlives_all_that_it_was_made_from();
    endpoints_share_receives();
    close_node(&near);
    close_node(&far);
    return 2 * LONG + INJECTS / 2 * INJECT + 6 * 5000;
}

/* Private data, refusals, shutdown, and the wait descriptors of both kinds of queue. */

#define _GNU_SOURCE
#include "harness.h"

#include <arpa/inet.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

static Node near, far;

static bool is_readable(struct fid *queue, int timeout)
{
    struct pollfd wanted = {.events = POLLIN};
    OK(fi_control(queue, FI_GETWAIT, &wanted.fd));
    return poll(&wanted, 1, timeout) == 1;
}

static struct fi_eq_err_entry refusal(struct fid_ep *ep, int error)
{
    Event event;
    uint32_t kind;
    struct fi_eq_err_entry entry = {0};
    EQUAL(fi_eq_sread(near.eq, &kind, &event, sizeof event, FOREVER, 0), -FI_EAVAIL);
    EQUAL(fi_eq_readerr(near.eq, &entry, 0), sizeof entry);
    EQUAL(entry.fid, ep);
    EQUAL(entry.context, &near);
    EQUAL(entry.err, error);
    return entry;
}

static void private_data_goes_with_each_step(void)
{
    char data[CM_DATA + 2];
    size_t most, length = sizeof most;
    OK(fi_getopt(&far.pep->fid, FI_OPT_ENDPOINT, FI_OPT_CM_DATA_SIZE, &most, &length));
    EQUAL(most, CM_DATA);
    struct fid_ep *client = endpoint(&near, near.info);
    fill(data, sizeof data, 1);

    /* What does not fit is cut off. */
    OK(fi_connect(client, &far.name, data, CM_DATA + 1));
    Event request = event(&far, FI_CONNREQ);
    EQUAL(request.fid, far.pep);
    TRUE(holds(request.data, CM_DATA, 1));
    OK(fi_reject(far.pep, request.info->handle, (char[CM_DATA + 1]){"busy"}, CM_DATA + 1));
    EQUAL(fi_reject(far.pep, request.info->handle, NULL, 0), -FI_EINVAL);
    struct fi_eq_err_entry refused = refusal(client, FI_ECONNREFUSED);
    EQUAL(refused.err_data_size, CM_DATA);
    OK(strcmp(refused.err_data, "busy"));

    OK(fi_connect(client, &far.name, "again", 6));
    request = event(&far, FI_CONNREQ);
    OK(strcmp(request.data, "again"));
    struct fid_ep *server = endpoint(&far, request.info);
    OK(fi_accept(server, data + 1, CM_DATA + 1));
    TRUE(holds(event(&near, FI_CONNECTED).data, CM_DATA, 2));
    EQUAL(event(&far, FI_CONNECTED).fid, server);

    struct sockaddr_in name;
    length = sizeof name;
    OK(fi_getpeer(client, &name, &length));
    OK(memcmp(&name, &far.name, sizeof name));
    OK(fi_getname(&client->fid, &name, &length));
    OK(memcmp(&name, request.info->dest_addr, sizeof name));

    OK(fi_shutdown(client, 0));
    EQUAL(event(&far, FI_SHUTDOWN).fid, server);
    part((Pair){client, server});
}

static void addresses_are_checked(void)
{
    struct fid_pep *second;
    OK(fi_passive_ep(far.fabric, far.info, &second, NULL));
    OK(fi_pep_bind(second, &far.eq->fid, 0));
    OK(fi_setname(&second->fid, &far.name, sizeof far.name));
    EQUAL(fi_listen(second), -FI_EADDRINUSE);
    OK(fi_close(&second->fid));

    struct sockaddr_in nobody = far.name;
    struct fid_ep *client = endpoint(&near, near.info);
    nobody.sin_port = htons(9);
    OK(fi_connect(client, &nobody, NULL, 0));
    EQUAL(refusal(client, FI_ECONNREFUSED).err_data_size, 0);
    nobody.sin_addr.s_addr = inet_addr("10.0.0.9");
    OK(fi_connect(client, &nobody, NULL, 0));
    refusal(client, FI_EHOSTUNREACH);
    OK(fi_close(&client->fid));
}

/* As a program would, since a wake-up may find nothing. */
static void sleep_until_news(Node *node, struct fid *queue)
{
    do
        TRUE(is_readable(queue, FOREVER));
    while (fi_trywait(node->fabric, &queue, 1) == 0);
}

static void descriptors_wake_a_sleeper(void)
{
    struct fid *queues[] = {&far.eq->fid, &far.cq->fid};
    OK(fi_trywait(far.fabric, queues, 2));
    TRUE(!is_readable(queues[0], 0) && !is_readable(queues[1], 0));

    struct fid_ep *client = endpoint(&near, near.info);
    OK(fi_connect(client, &far.name, NULL, 0));
    sleep_until_news(&far, queues[0]);
    TRUE(is_readable(queues[0], 0));
    struct fid_ep *server = accept_next(&far);
    event(&near, FI_CONNECTED);

    for (int round = 1; round <= 3; round++) {
        OK(fi_recv(server, far.memory, 8, far.desc, 0, CONTEXT(round)));
        OK(fi_trywait(far.fabric, queues, 2));
        OK(fi_inject(client, "wake up", 8, 0));
        sleep_until_news(&far, queues[1]);
        TRUE(is_readable(queues[1], 0));
        completion(&far, round, FI_MSG | FI_RECV);
    }
    part((Pair){client, server});
}

static void *interrupt(void *unused)
{
    OK(fi_cq_signal(far.cq));
    EQUAL(fi_eq_write(far.eq, FI_NOTIFY, "a note", 7, 0), 7);
    return unused;
}

static void waits_end_without_traffic(void)
{
    struct fi_cq_data_entry entry;
    char note[64];
    uint32_t kind;
    pthread_t thread;
    EQUAL(fi_cq_sread(far.cq, &entry, 1, NULL, 10), -FI_EAGAIN);
    EQUAL(fi_eq_sread(far.eq, &kind, note, sizeof note, 10, 0), -FI_EAGAIN);
    OK(pthread_create(&thread, NULL, interrupt, NULL));
    EQUAL(fi_cq_sread(far.cq, &entry, 1, NULL, FOREVER), -FI_EAGAIN);
    EQUAL(fi_eq_sread(far.eq, &kind, note, sizeof note, FOREVER, FI_PEEK), 7);
    EQUAL(fi_eq_read(far.eq, &kind, note, sizeof note, 0), 7);
    TRUE(kind == FI_NOTIFY && !strcmp(note, "a note"));
    EQUAL(fi_eq_read(far.eq, &kind, note, sizeof note, 0), -FI_EAGAIN);
    OK(pthread_join(thread, NULL));
}

typedef struct {
    pthread_t thread;
    _Atomic pid_t id;
    bool for_events;
} Sleeper;

static void *wait_in_vain(void *given)
{
    Sleeper *sleeper = given;
    Event news;
    uint32_t kind;
    sleeper->id = gettid();
    if (sleeper->for_events)
        EQUAL(fi_eq_sread(far.eq, &kind, &news, sizeof news, FOREVER, 0), -FI_EAGAIN);
    else
        EQUAL(fi_cq_sread(far.cq, &news, 1, NULL, FOREVER), -FI_EAGAIN);
    return NULL;
}

static void put_to_sleep(Sleeper *sleeper)
{
    char path[64], state = 0;
    OK(pthread_create(&sleeper->thread, NULL, wait_in_vain, sleeper));
    while (!sleeper->id)
        usleep(1000);
    sprintf(path, "/proc/self/task/%d/stat", sleeper->id);
    while (state != 'S') {
        usleep(1000);
        FILE *file = fopen(path, "r");
        TRUE(file && fscanf(file, "%*d %*s %c", &state) == 1);
        OK(fclose(file));
    }
}

static void one_cq_signal_wakes_every_thread(void)
{
    Sleeper sleepers[3] = {0};
    for (int number = 0; number < 3; number++)
        put_to_sleep(&sleepers[number]);
    OK(fi_cq_signal(far.cq));
    for (int number = 0; number < 3; number++)
        OK(pthread_join(sleepers[number].thread, NULL));
    TRUE(!is_readable(&far.cq->fid, 0));
}

static void catch(int number)
{
    (void)number;
}

static void a_caught_signal_ends_a_wait(bool for_events)
{
    Sleeper sleeper = {.for_events = for_events};
    TRUE(signal(SIGUSR1, catch) != SIG_ERR);
    put_to_sleep(&sleeper);
    /* One that comes between two sleeps is missed, as with any call that blocks. */
    while (pthread_tryjoin_np(sleeper.thread, NULL)) {
        pthread_kill(sleeper.thread, SIGUSR1);
        usleep(1000);
    }
}

long cases(void)
{
    near = open_node(0);
    far = open_node(1);
    private_data_goes_with_each_step();
    addresses_are_checked();
    descriptors_wake_a_sleeper();
    waits_end_without_traffic();
    one_cq_signal_wakes_every_thread();
    a_caught_signal_ends_a_wait(false);
    a_caught_signal_ends_a_wait(true);
    close_node(&near);
    close_node(&far);
    return 3 * 8;
}

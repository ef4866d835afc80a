/*
 * Exchanges large messages through libfabric's ofi_rxm, from a buffer that is unmapped and mapped
 * again at the same address before each transfer.
 *
 *     remap listen         prints its address, and serves one peer from a buffer that stays
 *     remap fresh ADDRESS  leaves it to ofi_rxm to register the buffer, as Open MPI does
 *     remap stale ADDRESS  registers it once, as a cache that misses munmap would
 *
 * Each end then prints how many of the messages that it received were wrong.
 */
#define _GNU_SOURCE
#include <rdma/fabric.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* ofi_rxm copies up to 128 KiB through buffers of its own. A longer message is read in place. */
enum { SIZE = 260 << 10, ROUNDS = 3, NAME = 16 };

static struct fid_fabric *fabric;
static struct fid_domain *domain;
static struct fid_av *av;
static struct fid_cq *cq;
static struct fid_ep *endpoint;
static struct fid_mr *kept;
static fi_addr_t peer;
static unsigned char *buffer;

static void check(long result, const char *call)
{
    if (result >= 0)
        return;
    fprintf(stderr, "remap: %s: %s\n", call, fi_strerror(-result));
    exit(EXIT_FAILURE);
}

#define CHECK(call) check(call, #call)

static void open_endpoint(bool registers)
{
    struct fi_info *hints = fi_allocinfo(), *info;
    hints->caps = FI_MSG;
    hints->ep_attr->type = FI_EP_RDM;
    hints->fabric_attr->prov_name = strdup("viaduct;ofi_rxm");
    if (registers)
        hints->domain_attr->mr_mode =
            FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY;
    CHECK(fi_getinfo(FI_VERSION(1, 17), NULL, NULL, 0, hints, &info));
    CHECK(fi_fabric(info->fabric_attr, &fabric, NULL));
    CHECK(fi_domain(fabric, info, &domain, NULL));
    CHECK(fi_av_open(domain, &(struct fi_av_attr){.type = FI_AV_MAP}, &av, NULL));
    CHECK(fi_cq_open(domain, &(struct fi_cq_attr){.format = FI_CQ_FORMAT_CONTEXT}, &cq, NULL));
    CHECK(fi_endpoint(domain, info, &endpoint, NULL));
    CHECK(fi_ep_bind(endpoint, &av->fid, 0));
    CHECK(fi_ep_bind(endpoint, &cq->fid, FI_SEND | FI_RECV));
    CHECK(fi_enable(endpoint));
    fi_freeinfo(hints);
    fi_freeinfo(info);
}

static void close_endpoint(void)
{
    CHECK(fi_close(&endpoint->fid));
    if (kept)
        CHECK(fi_close(&kept->fid));
    CHECK(fi_close(&cq->fid));
    CHECK(fi_close(&av->fid));
    CHECK(fi_close(&domain->fid));
    CHECK(fi_close(&fabric->fid));
}

/* Makes progress, and says whether a transfer has ended. It sleeps, as the simulator needs a core. */
static bool has_ended(void)
{
    struct fi_cq_entry entry;
    struct fi_cq_err_entry error = {0};
    long result = fi_cq_read(cq, &entry, 1);
    if (result == -FI_EAVAIL && fi_cq_readerr(cq, &error, 0) == 1)
        check(-error.err, "a transfer");
    if (result != -FI_EAGAIN)
        return check(result, "fi_cq_read"), true;
    usleep(1000);
    return false;
}

static void transfer(bool sends, size_t size)
{
    void *descriptor = kept ? fi_mr_desc(kept) : NULL;
    long result;
    do
        result = sends ? fi_send(endpoint, buffer, size, descriptor, peer, NULL)
                       : fi_recv(endpoint, buffer, size, descriptor, FI_ADDR_UNSPEC, NULL);
    while (result == -FI_EAGAIN && !has_ended());
    check(result, sends ? "fi_send" : "fi_recv");
    while (!has_ended())
        ;
}

static void map(void)
{
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | (buffer ? MAP_FIXED_NOREPLACE : 0);
    if (buffer)
        CHECK(munmap(buffer, SIZE));
    buffer = mmap(buffer, SIZE, PROT_READ | PROT_WRITE, flags, -1, 0);
    check(buffer == MAP_FAILED ? -FI_ENOMEM : 0, "mmap");
}

static unsigned char byte(unsigned message, unsigned index)
{
    return (message * 1000003u + index) * 2654435761u >> 24;
}

static void send_message(unsigned message)
{
    for (unsigned index = 0; index < SIZE; index++)
        buffer[index] = byte(message, index);
    transfer(true, SIZE);
}

static bool receives_wrongly(unsigned message)
{
    transfer(false, SIZE);
    for (unsigned index = 0; index < SIZE; index++)
        if (buffer[index] != byte(message, index))
            return true;
    return false;
}

static void get_name(void)
{
    CHECK(fi_getname(&endpoint->fid, buffer, &(size_t){NAME}));
}

static void meet(void)
{
    CHECK(fi_av_insert(av, buffer, 1, &peer, 0, NULL) - 1);
}

static int serve(void)
{
    get_name();
    for (int index = 0; index < NAME; index++)
        printf("%02x", buffer[index]);
    printf("\n");
    fflush(stdout);
    transfer(false, NAME);
    meet();

    int wrong = 0;
    for (unsigned round = 0; round < ROUNDS; round++) {
        wrong += receives_wrongly(2 * round);
        send_message(2 * round + 1);
    }
    /* The peer stays until it has heard that all has come. */
    transfer(true, 1);
    return wrong;
}

static int call(const char *address, bool keeps)
{
    for (int index = 0; index < NAME; index++)
        CHECK(sscanf(address + 2 * index, "%2hhx", &buffer[index]) - 1);
    meet();
    if (keeps)
        CHECK(fi_mr_reg(domain, buffer, SIZE, FI_SEND | FI_RECV, 0, 0, 0, &kept, NULL));
    get_name();
    transfer(true, NAME);

    /* The first round keeps the first mapping, and so shows that even a kept registration works. */
    int wrong = 0;
    for (unsigned round = 0; round < ROUNDS; round++) {
        if (round)
            map();
        send_message(2 * round);
        if (round)
            map();
        wrong += receives_wrongly(2 * round + 1);
    }
    transfer(false, 1);
    return wrong;
}

int main(int count, char **arguments)
{
    bool listens = count == 2, keeps = count == 3 && !strcmp(arguments[1], "stale");
    if (!listens && (count != 3 || strlen(arguments[2]) != 2 * NAME))
        check(-FI_EINVAL, "the arguments");
    open_endpoint(keeps);
    map();
    int wrong = listens ? serve() : call(arguments[2], keeps);
    printf("%d of %d messages of %d bytes were wrong\n", wrong, ROUNDS, SIZE);
    close_endpoint();
    return EXIT_SUCCESS;
}

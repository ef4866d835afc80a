/* Linux's end of plan.h. It asks to issue 16 Reads and atomics at once, and serves only one. */
#include <arpa/inet.h>
#include <rdma/rdma_cma.h>
#include <rdma/rdma_verbs.h>
#include <stddef.h>
#include <string.h>

#include "plan.h"

static struct {
    Target target;
    Results results;
} memory;
static struct rdma_cm_id *id;
static struct ibv_mr *region;

static void post(struct ibv_send_wr work, void *result, uint32_t length)
{
    struct ibv_sge segment = {(uintptr_t)result, length, region->lkey};
    struct ibv_send_wr *refused;
    work.sg_list = &segment;
    work.num_sge = length > 0;
    REQUIRE(!ibv_post_send(id->qp, &work, &refused));
}

static void post_all(Place peer)
{
    uint64_t *former = memory.results.former;
    for (int i = 0; i < ADDITIONS; i++) {
        struct ibv_send_wr work = {
            .opcode = IBV_WR_ATOMIC_FETCH_AND_ADD,
            .wr.atomic = {peer.address + offsetof(Target, sum), STEP, 0, peer.key},
        };
        post(work, former++, sizeof *former);
    }
    for (int i = 0; i < SWAPS; i++) {
        uint64_t lock = peer.address + offsetof(Target, lock);
        struct ibv_send_wr work = {
            .opcode = IBV_WR_ATOMIC_CMP_AND_SWP,
            .wr.atomic = {lock, swaps[i].compare, swaps[i].swap, peer.key},
        };
        post(work, former++, sizeof *former);
    }
    for (int i = 0; i < READS; i++) {
        struct ibv_send_wr work = {
            .opcode = IBV_WR_RDMA_READ,
            .wr.rdma = {peer.address + offsetof(Target, table) + i * READ_BYTES, peer.key},
        };
        post(work, memory.results.table[i], READ_BYTES);
    }
}

int main(int argc, char **argv)
{
    struct rdma_addrinfo hints = {.ai_port_space = RDMA_PS_TCP}, *address;
    struct ibv_qp_init_attr queues = {.cap = {ATOMICS + READS, 1, 1, 1, 0}, .sq_sig_all = 1};
    REQUIRE(argc == 2 && !rdma_getaddrinfo(argv[1], AS_TEXT(PORT), &hints, &address));
    REQUIRE(!rdma_create_ep(&id, address, NULL, &queues));
    fill(&memory.target);
    int rights = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC;
    REQUIRE((region = ibv_reg_mr(id->pd, &memory, sizeof memory, rights)));
    REQUIRE(!rdma_post_recvv(id, NULL, NULL, 0));

    Place own = {(uintptr_t)&memory.target, region->rkey}, peer;
    struct rdma_conn_param terms = {
        .private_data = &own,
        .private_data_len = sizeof own,
        .responder_resources = 1,
        .initiator_depth = 16,
        .retry_count = 7,
        .rnr_retry_count = 7,
    };
    REQUIRE(!rdma_connect(id, &terms));
    memcpy(&peer, id->event->param.conn.private_data, sizeof peer);

    struct ibv_wc done;
    post_all(peer);
    for (int i = 0; i < ATOMICS + READS; i++)
        REQUIRE(rdma_get_send_comp(id, &done) == 1 && done.status == IBV_WC_SUCCESS);
    post((struct ibv_send_wr){.opcode = IBV_WR_SEND_WITH_IMM, .imm_data = htonl(FINISHED)}, NULL, 0);
    REQUIRE(rdma_get_recv_comp(id, &done) == 1 && done.status == IBV_WC_SUCCESS);
    REQUIRE(ntohl(done.imm_data) == FINISHED);
    verify(&memory.target, &memory.results);
    REQUIRE(!rdma_disconnect(id));
    return 0;
}

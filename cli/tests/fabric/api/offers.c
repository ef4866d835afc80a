/* What `fi_getinfo` offers, and what calls refuse. */

#include "harness.h"

#include <arpa/inet.h>
#include <rdma/fi_atomic.h>

#define NOT_OFFERED(change)                                                  \
    do {                                                                     \
        struct fi_info *asked = hints(), *info;                              \
        asked->change;                                                       \
        EQUAL(fi_getinfo(VERSION, NULL, NULL, 0, asked, &info), -FI_ENODATA); \
    } while (0)

static void hints_that_cannot_be_met(void)
{
    NOT_OFFERED(caps |= FI_TAGGED);
    NOT_OFFERED(caps |= FI_ATOMIC);
    NOT_OFFERED(caps |= FI_MULTI_RECV);
    NOT_OFFERED(caps |= FI_HMEM);
    NOT_OFFERED(addr_format = FI_SOCKADDR_IN6);
    NOT_OFFERED(ep_attr->type = FI_EP_DGRAM);
    NOT_OFFERED(ep_attr->max_msg_size = (1 << 24) + 1);
    NOT_OFFERED(ep_attr->tx_ctx_cnt = FI_SHARED_CONTEXT);
    NOT_OFFERED(tx_attr->inject_size = 257);
    NOT_OFFERED(tx_attr->iov_limit = 5);
    NOT_OFFERED(tx_attr->msg_order = FI_ORDER_WAR);
    NOT_OFFERED(rx_attr->size = 16385);
    NOT_OFFERED(domain_attr->mr_mode &= ~FI_MR_LOCAL);
    NOT_OFFERED(domain_attr->mr_mode &= ~FI_MR_PROV_KEY);
    NOT_OFFERED(domain_attr->cq_data_size = 8);
    NOT_OFFERED(domain_attr->cntr_cnt = 1);
    NOT_OFFERED(domain_attr->name = strdup("eth0"));
}

static void is_address(void *given, const char *host, int port)
{
    struct sockaddr_in *address = given;
    EQUAL(address->sin_addr.s_addr, inet_addr(host));
    EQUAL(ntohs(address->sin_port), port);
}

static void addresses_and_modes(void)
{
    struct fi_info *info, *asked = hints();
    OK(fi_getinfo(VERSION, "node1", "7471", 0, asked, &info));
    is_address(info->src_addr, "10.0.0.1", 0);
    is_address(info->dest_addr, "10.0.0.2", 7471);
    EQUAL(info->domain_attr->cq_data_size, 4);
    OK(fi_getinfo(VERSION, NULL, "7471", FI_SOURCE, asked, &info));
    is_address(info->src_addr, "10.0.0.1", 7471);
    EQUAL(fi_getinfo(VERSION, "10.0.0.2", "1", FI_SOURCE, asked, &info), -FI_ENODATA);
    EQUAL(fi_getinfo(VERSION, "node1", "65536", 0, asked, &info), -FI_ENODATA);

    asked->mode = FI_LOCAL_MR;
    asked->domain_attr->mr_mode = FI_MR_BASIC;
    OK(fi_getinfo(VERSION, NULL, NULL, 0, asked, &info));
    EQUAL(info->mode, FI_LOCAL_MR);
    EQUAL(info->domain_attr->mr_mode, FI_MR_BASIC);
    EQUAL(info->domain_attr->cq_data_size, 0);
}

static void calls_that_are_refused(Node *node)
{
    struct fid_av *av;
    struct fid_cntr *counter;
    struct fid_cq *cq;
    struct fid_mr *mr;
    struct fid_ep *ep;
    EQUAL(fi_av_open(node->domain, &(struct fi_av_attr){0}, &av, NULL), -FI_ENOSYS);
    EQUAL(fi_cntr_open(node->domain, &(struct fi_cntr_attr){0}, &counter, NULL), -FI_ENOSYS);
    struct fi_cq_attr attr = {.wait_obj = FI_WAIT_MUTEX_COND};
    EQUAL(fi_cq_open(node->domain, &attr, &cq, NULL), -FI_ENOSYS);
    EQUAL(fi_mr_reg(node->domain, CONTEXT(4096), 8, FI_SEND, 0, 0, 0, &mr, NULL), -FI_EINVAL);
    struct fi_mr_attr region = {.mr_iov = &(struct iovec){node->memory, 8}, .iov_count = 1};
    OK(fi_mr_regattr(node->domain, &region, 0, &mr));
    OK(fi_close(&mr->fid));
    region.auth_key = (uint8_t *)"key";
    region.auth_key_size = 3;
    EQUAL(fi_mr_regattr(node->domain, &region, 0, &mr), -FI_ENOSYS);

    OK(fi_endpoint(node->domain, node->info, &ep, NULL));
    EQUAL(fi_recv(ep, node->memory, 8, node->desc, 0, NULL), -FI_EOPBADSTATE);
    EQUAL(fi_enable(ep), -FI_ENOEQ);
    OK(fi_ep_bind(ep, &node->eq->fid, 0));
    EQUAL(fi_enable(ep), -FI_ENOCQ);
    OK(fi_ep_bind(ep, &node->cq->fid, FI_TRANSMIT | FI_RECV));
    OK(fi_enable(ep));
    EQUAL(fi_send(ep, node->memory, 8, node->desc, 0, NULL), -FI_ENOTCONN);
    EQUAL(fi_tinject(ep, "", 0, 0, 0), -FI_ENOSYS);
    EQUAL(fi_inject_atomic(ep, "", 1, 0, 0, 0, FI_UINT8, FI_SUM), -FI_ENOSYS);
    for (size_t count = 0; count < node->info->rx_attr->size; count++)
        OK(fi_recv(ep, node->memory, 8, node->desc, 0, NULL));
    EQUAL(fi_recv(ep, node->memory, 8, node->desc, 0, NULL), -FI_EAGAIN);

    /* Closing discards what is posted. */
    struct fi_cq_data_entry entry;
    OK(fi_close(&ep->fid));
    EQUAL(fi_cq_read(node->cq, &entry, 1), -FI_EAGAIN);
}

/* The card has 64 pools, and frees one only once its VIs have gone. */
static void closing_frees_what_the_card_holds(Node *node)
{
    for (int count = 0; count < 65; count++) {
        OK(fi_srx_context(node->domain, NULL, &node->shared, NULL));
        struct fid_ep *ep = endpoint(node, node->info);
        OK(fi_recv(node->shared, node->memory, 8, node->desc, 0, NULL));
        OK(fi_close(&node->shared->fid));
        OK(fi_close(&ep->fid));
    }
}

long cases(void)
{
    Node node = open_node(0);
    hints_that_cannot_be_met();
    addresses_and_modes();
    calls_that_are_refused(&node);
    closing_frees_what_the_card_holds(&node);
    close_node(&node);
    return 0;
}

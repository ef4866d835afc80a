/* Ends with tagged messages, through `ofi_rxm`. */

#include <unistd.h>

#include "harness.h"

typedef struct {
    struct fid_ep *ep;
    struct fid_cq *cq;
    struct fid_av *av;
    struct sockaddr_in name;
} End;

static End open_end(int node)
{
    End end;
    struct fi_info *info, *asked = hints();
    struct fid_fabric *fabric;
    struct fid_domain *domain;
    size_t length = sizeof end.name;
    asked->caps = FI_TAGGED;
    asked->ep_attr->type = FI_EP_RDM;
    asked->domain_attr->mr_mode = 0;
    use_card(node);
    OK(fi_getinfo(VERSION, NULL, NULL, 0, asked, &info));
    EQUAL(info->ep_attr->max_msg_size, 1ul << 31);
    OK(fi_fabric(info->fabric_attr, &fabric, NULL));
    OK(fi_domain(fabric, info, &domain, NULL));
    OK(fi_cq_open(domain, &(struct fi_cq_attr){.format = FI_CQ_FORMAT_TAGGED}, &end.cq, NULL));
    OK(fi_av_open(domain, &(struct fi_av_attr){.type = FI_AV_TABLE}, &end.av, NULL));
    OK(fi_endpoint(domain, info, &end.ep, NULL));
    OK(fi_ep_bind(end.ep, &end.cq->fid, FI_TRANSMIT | FI_RECV));
    OK(fi_ep_bind(end.ep, &end.av->fid, 0));
    OK(fi_enable(end.ep));
    OK(fi_getname(&end.ep->fid, &end.name, &length));
    return end;
}

/* Both ends need progress until both have finished. */
static int finished(End *ends)
{
    int count = 0;
    for (int node = 0; node < 2; node++) {
        struct fi_cq_tagged_entry entry;
        ssize_t outcome = fi_cq_read(ends[node].cq, &entry, 1);
        TRUE(outcome == 1 || outcome == -FI_EAGAIN);
        count += outcome == 1;
    }
    return count;
}

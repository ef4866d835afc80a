#include "harness.h"

static char **cards;

int main(int count, char **arguments)
{
    EQUAL(count, 3);
    cards = arguments + 1;
    printf("%ld\n", cases());
    return EXIT_SUCCESS;
}

void equal(long value, long wanted, const char *text, const char *file, int line)
{
    if (value != wanted) {
        fprintf(stderr, "%s:%d: %s is %ld, not %ld\n", file, line, text, value, wanted);
        exit(EXIT_FAILURE);
    }
}

void use_card(int node)
{
    OK(setenv("VIADUCT_NIC", cards[node], 1));
}

struct fi_info *hints(void)
{
    struct fi_info *hints = fi_allocinfo();
    hints->caps = FI_MSG | FI_RMA;
    hints->mode = FI_RX_CQ_DATA;
    hints->ep_attr->type = FI_EP_MSG;
    hints->domain_attr->mr_mode = FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY;
    hints->fabric_attr->prov_name = strdup("viaduct");
    return hints;
}

Node open_node(int number)
{
    Node node = {.memory = calloc(1, BYTES)};
    struct fi_eq_attr eq = {.wait_obj = FI_WAIT_FD, .flags = FI_WRITE};
    struct fi_cq_attr cq = {.wait_obj = FI_WAIT_FD, .format = FI_CQ_FORMAT_DATA};
    use_card(number);
    OK(fi_getinfo(VERSION, NULL, NULL, 0, hints(), &node.info));
    OK(fi_fabric(node.info->fabric_attr, &node.fabric, NULL));
    OK(fi_domain(node.fabric, node.info, &node.domain, NULL));
    OK(fi_eq_open(node.fabric, &eq, &node.eq, NULL));
    OK(fi_cq_open(node.domain, &cq, &node.cq, NULL));
    OK(fi_mr_reg(node.domain, node.memory, BYTES, ALL_ACCESS, 0, 0, 0, &node.mr, NULL));
    node.desc = fi_mr_desc(node.mr);
    node.key = fi_mr_key(node.mr);
    node.address = (uintptr_t)node.memory;
    if (number == 1) {
        size_t length = sizeof node.name;
        OK(fi_passive_ep(node.fabric, node.info, &node.pep, NULL));
        OK(fi_pep_bind(node.pep, &node.eq->fid, 0));
        OK(fi_listen(node.pep));
        OK(fi_getname(&node.pep->fid, &node.name, &length));
    }
    return node;
}

void close_node(Node *node)
{
    if (node->pep)
        OK(fi_close(&node->pep->fid));
    OK(fi_close(&node->mr->fid));
    OK(fi_close(&node->cq->fid));
    OK(fi_close(&node->eq->fid));
    OK(fi_close(&node->domain->fid));
    OK(fi_close(&node->fabric->fid));
    fi_freeinfo(node->info);
}

struct fid_ep *endpoint(Node *node, struct fi_info *info)
{
    struct fid_ep *ep;
    OK(fi_endpoint(node->domain, info, &ep, node));
    OK(fi_ep_bind(ep, &node->eq->fid, 0));
    OK(fi_ep_bind(ep, &node->cq->fid, FI_TRANSMIT | FI_RECV | node->cq_flags));
    if (node->shared)
        OK(fi_ep_bind(ep, &node->shared->fid, 0));
    OK(fi_enable(ep));
    return ep;
}

Event event(Node *node, uint32_t kind)
{
    Event event = {0};
    uint32_t found;
    TRUE(fi_eq_sread(node->eq, &found, &event, sizeof event, FOREVER, 0) > 0);
    EQUAL(found, kind);
    return event;
}

struct fid_ep *accept_next(Node *server)
{
    Event request = event(server, FI_CONNREQ);
    struct fid_ep *ep = endpoint(server, request.info);
    fi_freeinfo(request.info);
    OK(fi_accept(ep, NULL, 0));
    EQUAL(event(server, FI_CONNECTED).fid, ep);
    return ep;
}

Pair join(Node *client, Node *server)
{
    Pair pair = {.client = endpoint(client, client->info)};
    OK(fi_connect(pair.client, &server->name, NULL, 0));
    pair.server = accept_next(server);
    EQUAL(event(client, FI_CONNECTED).fid, pair.client);
    return pair;
}

void part(Pair pair)
{
    OK(fi_close(&pair.client->fid));
    OK(fi_close(&pair.server->fid));
}

struct fi_cq_data_entry completion(Node *node, long context, uint64_t flags)
{
    struct fi_cq_data_entry entry;
    EQUAL(fi_cq_sread(node->cq, &entry, 1, NULL, FOREVER), 1);
    EQUAL(entry.op_context, context);
    EQUAL(entry.flags, flags);
    return entry;
}

void failure(Node *node, long context, int error)
{
    struct fi_cq_err_entry entry = {0};
    EQUAL(fi_cq_sread(node->cq, &entry, 1, NULL, FOREVER), -FI_EAVAIL);
    EQUAL(fi_cq_readerr(node->cq, &entry, 0), 1);
    EQUAL(entry.op_context, context);
    EQUAL(entry.err, error);
    TRUE(strlen(fi_cq_strerror(node->cq, entry.prov_errno, entry.err_data, NULL, 0)) > 0);
}

static char byte(size_t index, unsigned seed)
{
    return (char)((index + seed) * 2654435761u >> 24);
}

void fill(char *bytes, size_t length, unsigned seed)
{
    for (size_t index = 0; index < length; index++)
        bytes[index] = byte(index, seed);
}

bool holds(const char *bytes, size_t length, unsigned seed)
{
    for (size_t index = 0; index < length; index++)
        if (bytes[index] != byte(index, seed))
            return false;
    return true;
}

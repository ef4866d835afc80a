#include "end.h"

union address binary_address(int node, const void *discriminator, size_t length)
{
    const uint8_t host[] = {10, 0, 0, (uint8_t)(node + 1), 0, 0};
    union address address = {.room = {0}};
    uint8_t *bytes = address.room + offsetof(VIP_NET_ADDRESS, HostAddress);
    address.net.HostAddressLen = sizeof host;
    address.net.DiscriminatorLen = (VIP_UINT16)length;
    memcpy(bytes, host, sizeof host);
    memcpy(bytes + sizeof host, discriminator, length);
    return address;
}

union address address_of(int node, const char *discriminator)
{
    return binary_address(node, discriminator, strlen(discriminator));
}

bool is_same_address(const union address *one, const union address *other)
{
    size_t header = offsetof(VIP_NET_ADDRESS, HostAddress);
    return !memcmp(one, other, header + one->net.HostAddressLen + one->net.DiscriminatorLen);
}

static VIP_CONN_HANDLE await_request(struct end *server, const char *discriminator)
{
    union address local = address_of(server->node, discriminator), remote;
    VIP_VI_ATTRIBUTES attributes;
    VIP_CONN_HANDLE request;
    OK(VipConnectWait(server->nic, &local.net, LONG, &remote.net, &attributes, &request));
    return request;
}

static void request(struct end *client, int node, const char *discriminator, VIP_RETURN outcome)
{
    union address local = address_of(client->node, "client");
    union address remote = address_of(node, discriminator);
    VIP_VI_ATTRIBUTES attributes;
    ENDS_IN(outcome, VIP_NO_MATCH,
            VipConnectRequest(client->vi, &local.net, &remote.net, LONG, &attributes));
}

void accept_one(struct end *server, const char *discriminator)
{
    OK(VipConnectAccept(await_request(server, discriminator), server->vi));
}

void request_one(struct end *client, int node, const char *discriminator)
{
    request(client, node, discriminator, VIP_SUCCESS);
}

static void *make_request(void *argument)
{
    struct request *held = argument;
    request(held->client, held->node, "server", held->outcome);
    return NULL;
}

struct request *hold_request(struct end *client, struct end *server, VIP_RETURN outcome)
{
    struct request *held = malloc(sizeof *held);
    CHECK(held);
    *held = (struct request){.client = client, .node = server->node, .outcome = outcome};
    held->thread = start_thread(make_request, held);
    held->handle = await_request(server, "server");
    return held;
}

void connect_ends(struct end *client, struct end *server)
{
    struct request *held = hold_request(client, server, VIP_SUCCESS);
    OK(VipConnectAccept(held->handle, server->vi));
    join_thread(held->thread);
    free(held);
}

void seek(struct end *end, const char *own, int node, const char *sought, VIP_ULONG timeout)
{
    union address local = address_of(end->node, own), remote = address_of(node, sought);
    OK(VipConnectPeerRequest(end->vi, &local.net, &remote.net, timeout));
}

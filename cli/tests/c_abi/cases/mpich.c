/* What MPICH and SQL Server need beyond VIA's rules. */
#include "end.h"

CASE(a_receive_is_posted_again_with_its_old_status_and_length)
{
    CONNECTED_ENDS(a, b);
    VIP_DESCRIPTOR *receive = post_receive(b, message(b, 0, 5000)), *send = message(a, 0, 1), *done;
    RUN_SEND(a, send, SENT);
    RECEIVE_ENDS(b, receive, RECEIVED);
    EQUAL(receive->CS.Length, 1);

    post_receive(b, receive);
    EQUAL(receive->CS.Status, 0);
    GIVES(VIP_NOT_DONE, VipRecvDone(b->vi, &done));
    fill(a->data, 5000, 1);
    RUN_SEND(a, message(a, 0, 5000), SENT);
    RECEIVE_ENDS(b, receive, RECEIVED);
    EQUAL(receive->CS.Length, 5000);
    CHECK(is_filled(b->data, 5000, 1));
}

static union address without_host(const char *discriminator)
{
    union address address = address_of(0, discriminator);
    memset(address.room + offsetof(VIP_NET_ADDRESS, HostAddress), 0xCD, 6);
    return address;
}

static void *request_without_host(void *argument)
{
    struct end *end = argument;
    union address own = without_host("client"), remote = address_of(1, "server");
    VIP_VI_ATTRIBUTES found;
    ENDS_IN(VIP_SUCCESS, VIP_NO_MATCH,
            VipConnectRequest(end->vi, &own.net, &remote.net, LONG, &found));
    return NULL;
}

CASE(the_host_bytes_of_a_local_address_are_ignored)
{
    IDLE_ENDS(a, b);
    union address of_a = address_of(0, "client"), of_b = address_of(1, "server"), remote;
    union address local_a = without_host("client"), local_b = without_host("server");
    VIP_VI_ATTRIBUTES found;
    VIP_CONN_HANDLE request;
    pthread_t thread = start_thread(request_without_host, a);
    OK(VipConnectWait(b->nic, &local_b.net, LONG, &remote.net, &found, &request));
    CHECK(is_same_address(&of_a, &remote));
    OK(VipConnectAccept(request, b->vi));
    join_thread(thread);
    CARRIES(a, b);

    IDLE_ENDS(c, d);
    OK(VipConnectPeerRequest(c->vi, &local_a.net, &of_b.net, LONG));
    OK(VipConnectPeerRequest(d->vi, &local_b.net, &of_a.net, LONG));
    OK(VipConnectPeerWait(c->vi, &found));
    OK(VipConnectPeerWait(d->vi, &found));
    CARRIES(c, d);
}

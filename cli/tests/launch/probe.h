/* What the programs that probe a card have in common. */
#include <stdio.h>
#include <stdlib.h>
#include <vipl.h>

#define EXPECT(condition) \
    ((condition) ? (void)0 : (fprintf(stderr, "line %d: not %s\n", __LINE__, #condition), exit(1)))

enum { PAGE = 4096 };

static VIP_NIC_HANDLE nic;

/* Connects two VIs of this process to each other. They feed `cq`, unless that is NULL. */
static void connect_pair(VIP_VI_HANDLE vis[2], VIP_CQ_HANDLE cq)
{
    VIP_VI_ATTRIBUTES theirs, ours = {VIP_SERVICE_RELIABLE_RECEPTION, .MaxTransferSize = PAGE};
    union {
        VIP_NET_ADDRESS net;
        char room[64];
    } ends[2];
    for (int end = 0; end < 2; end++) {
        VIP_NET_ADDRESS *net = &ends[end].net;
        EXPECT(VipCreateVi(nic, &ours, cq, cq, &vis[end]) == VIP_SUCCESS);
        EXPECT(VipNSGetHostByName(nic, "node0", net, 0) == VIP_SUCCESS);
        ends[end].room[offsetof(VIP_NET_ADDRESS, HostAddress) + net->HostAddressLen] = 'a' + end;
        net->DiscriminatorLen = 1;
    }
    for (int end = 0; end < 2; end++)
        EXPECT(!VipConnectPeerRequest(vis[end], &ends[end].net, &ends[!end].net, VIP_INFINITE));
    for (int end = 0; end < 2; end++)
        EXPECT(VipConnectPeerWait(vis[end], &theirs) == VIP_SUCCESS);
}

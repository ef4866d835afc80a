/* Holds things on a card, or looks hosts up, for the tests of `viaduct info` and of the name service. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <vipl.h>

#define OK(call) ((call) == VIP_SUCCESS ? (void)0 : (printf("line %d failed\n", __LINE__), exit(1)))

typedef union {
    VIP_NET_ADDRESS net;
    VIP_UINT8 bytes[32];
} Address;

static VIP_NIC_HANDLE nic;

/* Prints each name's address, and the name of that. */
static void look_up(char **names)
{
    for (; *names; names++) {
        Address address = {0};
        char name[256];
        VIP_ULONG length = sizeof name;
        const VIP_UINT8 *host = address.bytes + 4;
        OK(VipNSGetHostByName(nic, *names, &address.net, 0));
        OK(VipNSGetHostByAddr(nic, &address.net, name, &length));
        printf("%d.%d.%d.%d %s\n", host[0], host[1], host[2], host[3], name);
    }
}

/* Makes an idle VI, one that is connected to `peer`, a region and a CQ. Lasts until its input ends. */
static void hold(char *peer)
{
    static char memory[100];
    VIP_VI_ATTRIBUTES attributes = {VIP_SERVICE_UNRELIABLE, 65536, 0, 0, VIP_TRUE, VIP_FALSE};
    VIP_VI_HANDLE idle, connected;
    VIP_CQ_HANDLE cq;
    VIP_MEM_HANDLE region;
    Address address = {0};
    OK(VipCreateCQ(nic, 4, &cq));
    OK(VipRegisterMem(nic, memory, sizeof memory, NULL, &region));
    OK(VipCreateVi(nic, &attributes, NULL, NULL, &idle));
    attributes.ReliabilityLevel = VIP_SERVICE_RELIABLE_RECEPTION;
    OK(VipCreateVi(nic, &attributes, cq, cq, &connected));
    OK(VipNSGetHostByName(nic, peer, &address.net, 0));
    OK(VipConnectPeerRequest(connected, &address.net, &address.net, VIP_INFINITE));
    OK(VipConnectPeerWait(connected, &attributes));
    puts("ready");
    while (getchar() != EOF)
        continue;
}

int main(int argc, char **argv)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    OK(VipOpenNic("nic0", &nic));
    if (argc == 3 && !strcmp(argv[1], "--hold"))
        hold(argv[2]);
    else
        look_up(argv + 1);
    return 0;
}

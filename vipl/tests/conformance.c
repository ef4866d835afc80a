/*
 * Holds vipl.h to the values, layouts and signatures of VIPL 1.0 on x86-64, and makes each of the
 * 41 calls with a null handle. It is valid as C89, C11 and C++.
 */
#include <stddef.h>
#include <stdio.h>
#include <vipl.h>

static int failures;

static void check(int holds, const char *claim) {
    if (!holds) {
        printf("not so: %s\n", claim);
        failures++;
    }
}

#define CHECK(claim) check(claim, #claim)
#define AT(type, member, offset) CHECK(offsetof(type, member) == offset)
#define REFUSED(call) CHECK(call == VIP_INVALID_PARAMETER)

static void constants(void) {
    CHECK(VIP_SUCCESS == 0);
    CHECK(VIP_NOT_DONE == 1);
    CHECK(VIP_INVALID_PARAMETER == 2);
    CHECK(VIP_ERROR_RESOURCE == 3);
    CHECK(VIP_TIMEOUT == 4);
    CHECK(VIP_REJECT == 5);
    CHECK(VIP_INVALID_RELIABILITY_LEVEL == 6);
    CHECK(VIP_INVALID_MTU == 7);
    CHECK(VIP_INVALID_QOS == 8);
    CHECK(VIP_INVALID_PTAG == 9);
    CHECK(VIP_INVALID_RDMAREAD == 10);
    CHECK(VIP_DESCRIPTOR_ERROR == 11);
    CHECK(VIP_INVALID_STATE == 12);
    CHECK(VIP_ERROR_NAMESERVICE == 13);
    CHECK(VIP_NO_MATCH == 14);
    CHECK(VIP_NOT_REACHABLE == 15);
    CHECK(VIP_ERROR_NOT_SUPPORTED == 16);
    CHECK(VIP_SERVICE_UNRELIABLE == 1);
    CHECK(VIP_SERVICE_RELIABLE_DELIVERY == 2);
    CHECK(VIP_SERVICE_RELIABLE_RECEPTION == 4);
    CHECK(VIP_STATE_IDLE == 0);
    CHECK(VIP_STATE_CONNECTED == 1);
    CHECK(VIP_STATE_CONNECT_PENDING == 2);
    CHECK(VIP_STATE_ERROR == 3);
    CHECK(VIP_RESOURCE_NIC == 0);
    CHECK(VIP_RESOURCE_VI == 1);
    CHECK(VIP_RESOURCE_CQ == 2);
    CHECK(VIP_RESOURCE_DESCRIPTOR == 3);
    CHECK(VIP_CONTROL_OP_SENDRECV == 0);
    CHECK(VIP_CONTROL_OP_RDMAWRITE == 1);
    CHECK(VIP_CONTROL_OP_RDMAREAD == 2);
    CHECK(VIP_CONTROL_OP_RESERVED == 3);
    CHECK(VIP_CONTROL_OP_MASK == 3);
    CHECK(VIP_CONTROL_IMMEDIATE == 0x4);
    CHECK(VIP_CONTROL_QFENCE == 0x8);
    CHECK(VIP_CONTROL_RESERVED == 0xFFF0);
    CHECK(VIP_STATUS_OP_SEND == 0);
    CHECK(VIP_STATUS_OP_RECEIVE == 0x10000);
    CHECK(VIP_STATUS_OP_RDMA_WRITE == 0x20000);
    CHECK(VIP_STATUS_OP_REMOTE_RDMA_WRITE == 0x30000);
    CHECK(VIP_STATUS_OP_RDMA_READ == 0x40000);
    CHECK(VIP_STATUS_OP_MASK == 0x70000);
    CHECK(VIP_STATUS_ERROR_MASK == 0x1FE);
    CHECK(VIP_STATUS_IMMEDIATE == 0x80000);
    CHECK(VIP_STATUS_RESERVED == 0xFFF0FE00);
    CHECK(VIP_DESCRIPTOR_ALIGNMENT == 64);
    CHECK(VIP_SMI_AUTODISCOVERY == 1);
    CHECK(VIP_STATUS_DONE == 0x001);
    CHECK(VIP_STATUS_FORMAT_ERROR == 0x002);
    CHECK(VIP_STATUS_PROTECTION_ERROR == 0x004);
    CHECK(VIP_STATUS_LENGTH_ERROR == 0x008);
    CHECK(VIP_STATUS_PARTIAL_ERROR == 0x010);
    CHECK(VIP_STATUS_DESC_FLUSHED_ERROR == 0x020);
    CHECK(VIP_STATUS_TRANSPORT_ERROR == 0x040);
    CHECK(VIP_STATUS_RDMA_PROT_ERROR == 0x080);
    CHECK(VIP_STATUS_REMOTE_DESC_ERROR == 0x100);
    CHECK(VIP_ERROR_POST_DESC == 0);
    CHECK(VIP_ERROR_CONN_LOST == 1);
    CHECK(VIP_ERROR_RECVQ_EMPTY == 2);
    CHECK(VIP_ERROR_VI_OVERRUN == 3);
    CHECK(VIP_ERROR_RDMAW_PROT == 4);
    CHECK(VIP_ERROR_RDMAW_DATA == 5);
    CHECK(VIP_ERROR_RDMAW_ABORT == 6);
    CHECK(VIP_ERROR_RDMAR_PROT == 7);
    CHECK(VIP_ERROR_COMP_PROT == 8);
    CHECK(VIP_ERROR_RDMA_TRANSPORT == 9);
    CHECK(VIP_ERROR_CATASTROPHIC == 10);
    CHECK(VIP_TRUE == 1);
    CHECK(VIP_FALSE == 0);
    CHECK(VIP_INFINITE == 0xFFFFFFFF);
}

static void layouts(void) {
    CHECK(sizeof(VIP_BOOLEAN) == 4);
    CHECK(sizeof(VIP_ULONG) == 8);
    CHECK(sizeof(VIP_UINT32) == 4);
    CHECK(sizeof(VIP_MEM_HANDLE) == 4);
    CHECK(sizeof(VIP_RELIABILITY_LEVEL) == 2);
    CHECK(sizeof(VIP_PVOID64) == 8);
    CHECK(sizeof(VIP_DESCRIPTOR_SEGMENT) == 16);

    CHECK(sizeof(VIP_CONTROL_SEGMENT) == 32);
    AT(VIP_CONTROL_SEGMENT, Next, 0);
    AT(VIP_CONTROL_SEGMENT, NextHandle, 8);
    AT(VIP_CONTROL_SEGMENT, SegCount, 12);
    AT(VIP_CONTROL_SEGMENT, Control, 14);
    AT(VIP_CONTROL_SEGMENT, Reserved, 16);
    AT(VIP_CONTROL_SEGMENT, ImmediateData, 20);
    AT(VIP_CONTROL_SEGMENT, Length, 24);
    AT(VIP_CONTROL_SEGMENT, Status, 28);

    CHECK(sizeof(VIP_ADDRESS_SEGMENT) == 16);
    AT(VIP_ADDRESS_SEGMENT, Data, 0);
    AT(VIP_ADDRESS_SEGMENT, Handle, 8);
    AT(VIP_ADDRESS_SEGMENT, Reserved, 12);

    CHECK(sizeof(VIP_DATA_SEGMENT) == 16);
    AT(VIP_DATA_SEGMENT, Data, 0);
    AT(VIP_DATA_SEGMENT, Handle, 8);
    AT(VIP_DATA_SEGMENT, Length, 12);

    CHECK(sizeof(VIP_DESCRIPTOR) == 64);
    AT(VIP_DESCRIPTOR, CS.Status, 28);
    AT(VIP_DESCRIPTOR, DS[0].Remote.Handle, 40);
    AT(VIP_DESCRIPTOR, DS[1].Local.Length, 60);
    AT(VIP_DESCRIPTOR, Control.Status, 28);
    AT(VIP_DESCRIPTOR, Data[0].Length, 44);

    CHECK(sizeof(VIP_NET_ADDRESS) == 6);
    AT(VIP_NET_ADDRESS, HostAddressLen, 0);
    AT(VIP_NET_ADDRESS, DiscriminatorLen, 2);
    AT(VIP_NET_ADDRESS, HostAddress, 4);

    CHECK(sizeof(VIP_VI_ATTRIBUTES) == 40);
    AT(VIP_VI_ATTRIBUTES, ReliabilityLevel, 0);
    AT(VIP_VI_ATTRIBUTES, MaxTransferSize, 8);
    AT(VIP_VI_ATTRIBUTES, QoS, 16);
    AT(VIP_VI_ATTRIBUTES, Ptag, 24);
    AT(VIP_VI_ATTRIBUTES, EnableRdmaWrite, 32);
    AT(VIP_VI_ATTRIBUTES, EnableRdmaRead, 36);

    CHECK(sizeof(VIP_MEM_ATTRIBUTES) == 16);
    AT(VIP_MEM_ATTRIBUTES, Ptag, 0);
    AT(VIP_MEM_ATTRIBUTES, EnableRdmaWrite, 8);
    AT(VIP_MEM_ATTRIBUTES, EnableRdmaRead, 12);

    CHECK(sizeof(VIP_ERROR_DESCRIPTOR) == 48);
    AT(VIP_ERROR_DESCRIPTOR, NicHandle, 0);
    AT(VIP_ERROR_DESCRIPTOR, ViHandle, 8);
    AT(VIP_ERROR_DESCRIPTOR, CQHandle, 16);
    AT(VIP_ERROR_DESCRIPTOR, DescriptorPtr, 24);
    AT(VIP_ERROR_DESCRIPTOR, OpCode, 32);
    AT(VIP_ERROR_DESCRIPTOR, ResourceCode, 40);
    AT(VIP_ERROR_DESCRIPTOR, ErrorCode, 44);

    CHECK(sizeof(VIP_AUTODISCOVERY_LIST) == 24);
    AT(VIP_AUTODISCOVERY_LIST, NumberOfHops, 0);
    AT(VIP_AUTODISCOVERY_LIST, ADAddrArray, 8);
    AT(VIP_AUTODISCOVERY_LIST, NumAdAddrs, 16);

    CHECK(sizeof(VIP_NIC_ATTRIBUTES) == 200);
    AT(VIP_NIC_ATTRIBUTES, Name, 0);
    AT(VIP_NIC_ATTRIBUTES, HardwareVersion, 64);
    AT(VIP_NIC_ATTRIBUTES, ProviderVersion, 72);
    AT(VIP_NIC_ATTRIBUTES, NicAddressLen, 80);
    AT(VIP_NIC_ATTRIBUTES, LocalNicAddress, 88);
    AT(VIP_NIC_ATTRIBUTES, ThreadSafe, 96);
    AT(VIP_NIC_ATTRIBUTES, MaxDiscriminatorLen, 100);
    AT(VIP_NIC_ATTRIBUTES, MaxRegisterBytes, 104);
    AT(VIP_NIC_ATTRIBUTES, MaxRegisterRegions, 112);
    AT(VIP_NIC_ATTRIBUTES, MaxRegisterBlockBytes, 120);
    AT(VIP_NIC_ATTRIBUTES, MaxVI, 128);
    AT(VIP_NIC_ATTRIBUTES, MaxDescriptorsPerQueue, 136);
    AT(VIP_NIC_ATTRIBUTES, MaxSegmentsPerDesc, 144);
    AT(VIP_NIC_ATTRIBUTES, MaxCQ, 152);
    AT(VIP_NIC_ATTRIBUTES, MaxCQEntries, 160);
    AT(VIP_NIC_ATTRIBUTES, MaxTransferSize, 168);
    AT(VIP_NIC_ATTRIBUTES, NativeMTU, 176);
    AT(VIP_NIC_ATTRIBUTES, MaxPtags, 184);
    AT(VIP_NIC_ATTRIBUTES, ReliabilityLevelSupport, 192);
    AT(VIP_NIC_ATTRIBUTES, RDMAReadSupport, 194);
}

static void on_descriptor(VIP_PVOID context, VIP_NIC_HANDLE nic, VIP_VI_HANDLE vi,
                          VIP_DESCRIPTOR *descriptor) {
    check(0, "no descriptor is reported");
    (void)context, (void)nic, (void)vi, (void)descriptor;
}

static void on_entry(VIP_PVOID context, VIP_NIC_HANDLE nic, VIP_VI_HANDLE vi, VIP_BOOLEAN receive) {
    check(0, "no entry is reported");
    (void)context, (void)nic, (void)vi, (void)receive;
}

static void on_error(VIP_PVOID context, VIP_ERROR_DESCRIPTOR *error) {
    check(0, "no error is reported");
    (void)context, (void)error;
}

static void calls(void) {
    static VIP_NIC_ATTRIBUTES nic;
    static VIP_VI_ATTRIBUTES vi;
    static VIP_MEM_ATTRIBUTES memory;
    static VIP_NET_ADDRESS address;
    static VIP_DESCRIPTOR descriptor;
    VIP_DESCRIPTOR *taken = &descriptor;
    VIP_CHAR name[] = "node0";
    VIP_ULONG length = sizeof name;
    VIP_PVOID handle;
    VIP_MEM_HANDLE region;
    VIP_VI_STATE state;
    VIP_BOOLEAN flag;

    REFUSED(VipOpenNic("/dev/via_eth8", &handle));
    REFUSED(VipCloseNic(NULL));
    REFUSED(VipCreateVi(NULL, &vi, NULL, NULL, &handle));
    REFUSED(VipDestroyVi(NULL));
    REFUSED(VipConnectWait(NULL, &address, 1, &address, &vi, &handle));
    REFUSED(VipConnectAccept(NULL, NULL));
    REFUSED(VipConnectReject(NULL));
    REFUSED(VipConnectRequest(NULL, &address, &address, 1, &vi));
    REFUSED(VipDisconnect(NULL));
    REFUSED(VipConnectPeerRequest(NULL, &address, &address, 1));
    REFUSED(VipConnectPeerDone(NULL, &vi));
    REFUSED(VipConnectPeerWait(NULL, &vi));
    REFUSED(VipCreatePtag(NULL, &handle));
    REFUSED(VipDestroyPtag(NULL, NULL));
    REFUSED(VipRegisterMem(NULL, name, length, &memory, &region));
    REFUSED(VipDeregisterMem(NULL, name, 1));
    REFUSED(VipPostSend(NULL, &descriptor, 1));
    REFUSED(VipPostRecv(NULL, &descriptor, 1));
    REFUSED(VipSendDone(NULL, &taken));
    CHECK(taken == NULL);
    REFUSED(VipRecvDone(NULL, &taken));
    REFUSED(VipSendWait(NULL, VIP_INFINITE, &taken));
    REFUSED(VipRecvWait(NULL, VIP_INFINITE, &taken));
    REFUSED(VipSendNotify(NULL, NULL, on_descriptor));
    REFUSED(VipRecvNotify(NULL, NULL, on_descriptor));
    REFUSED(VipCreateCQ(NULL, 1, &handle));
    REFUSED(VipDestroyCQ(NULL));
    REFUSED(VipResizeCQ(NULL, 1));
    REFUSED(VipCQDone(NULL, &handle, &flag));
    REFUSED(VipCQWait(NULL, VIP_INFINITE, &handle, &flag));
    REFUSED(VipCQNotify(NULL, NULL, on_entry));
    REFUSED(VipQueryNic(NULL, &nic));
    REFUSED(VipQueryVi(NULL, &state, &vi, &flag, &flag));
    REFUSED(VipSetViAttributes(NULL, &vi));
    REFUSED(VipQueryMem(NULL, name, 1, &memory));
    REFUSED(VipSetMemAttributes(NULL, name, 1, &memory));
    REFUSED(VipQuerySystemManagementInfo(NULL, VIP_SMI_AUTODISCOVERY, &handle));
    REFUSED(VipErrorCallback(NULL, NULL, on_error));
    REFUSED(VipNSInit(NULL, NULL));
    REFUSED(VipNSGetHostByName(NULL, name, &address, 0));
    REFUSED(VipNSGetHostByAddr(NULL, &address, name, &length));
    REFUSED(VipNSShutdown(NULL));

    /* The test runs this program with no card to be found. */
    CHECK(VipOpenNic("/dev/via_eth0", &handle) == VIP_ERROR_RESOURCE);
}

int main(void) {
    constants();
    layouts();
    calls();
    return failures != 0;
}

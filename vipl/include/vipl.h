/*
 * vipl.h: the VI Provider Library of the Viaduct RDMA card. For C89 and later, and for C++.
 *
 * Every call is thread-safe, and gives VIP_INVALID_PARAMETER for a handle that is NULL, stale, of
 * the wrong kind or inherited over a fork. Time-outs are in milliseconds. No call gives
 * VIP_ERROR_NOT_SUPPORTED.
 *
 * A NIC handle runs its notify and error handlers one at a time, on a thread of its own that takes
 * no signals. A handler may make any call, even VipDestroyVi or VipCloseNic, but while it runs the
 * others wait.
 */
#ifndef VIPL_H
#define VIPL_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Programs use these to mark their own parameters. */
#ifndef IN
#define IN
#endif
#ifndef OUT
#define OUT
#endif

/* ---- Base types ---- */

typedef void *VIP_PVOID;
typedef int VIP_BOOLEAN;
typedef char VIP_CHAR;
typedef unsigned char VIP_UCHAR;
typedef short VIP_SHORT;
typedef unsigned short VIP_USHORT;
typedef long VIP_LONG;
typedef unsigned long VIP_ULONG;
typedef uint8_t VIP_UINT8;
typedef uint16_t VIP_UINT16;
typedef uint32_t VIP_UINT32;
typedef uint64_t VIP_UINT64;

#define VIP_FALSE 0
#define VIP_TRUE 1

/* A time-out that never runs out. ~0UL means the same. */
#define VIP_INFINITE 0xFFFFFFFFUL

typedef VIP_PVOID VIP_NIC_HANDLE;
typedef VIP_PVOID VIP_VI_HANDLE;
typedef VIP_PVOID VIP_CQ_HANDLE;
typedef VIP_PVOID VIP_CONN_HANDLE;
typedef VIP_PVOID VIP_EVENT_HANDLE;
/* In attributes, NULL stands for the NIC handle's default tag. */
typedef VIP_PVOID VIP_PROTECTION_HANDLE;
/* Never 0 or 0xFFFFFFFF. It can be sent to a peer, for RDMA. */
typedef VIP_UINT32 VIP_MEM_HANDLE;
/* Always 0. */
typedef VIP_PVOID VIP_QOS;

typedef enum {
    VIP_SUCCESS = 0,
    VIP_NOT_DONE = 1,                  /* Nothing has finished yet; try again. */
    VIP_INVALID_PARAMETER = 2,         /* A bad handle, pointer, range or length. */
    /*
     * A table or queue is full, the object is in use, or the card cannot be reached. A cause
     * outside the program is written to standard error.
     */
    VIP_ERROR_RESOURCE = 3,
    VIP_TIMEOUT = 4,                   /* The time ran out, or the requester gave up. */
    VIP_REJECT = 5,                    /* The peer refused the connection. */
    VIP_INVALID_RELIABILITY_LEVEL = 6, /* Not one level, or not the peer's. */
    VIP_INVALID_MTU = 7,               /* MaxTransferSize is 0, too large, or not the peer's. */
    VIP_INVALID_QOS = 8,               /* QoS is not 0. */
    VIP_INVALID_PTAG = 9,              /* The tag is not one of this NIC handle's. */
    VIP_INVALID_RDMAREAD = 10,         /* An unreliable VI cannot enable RDMA Reads. */
    VIP_DESCRIPTOR_ERROR = 11,         /* The descriptor failed, or the queue is empty. */
    VIP_INVALID_STATE = 12,            /* The VI's state does not allow the call. */
    VIP_ERROR_NAMESERVICE = 13,        /* No such host, or the name service cannot run. */
    VIP_NO_MATCH = 14,                 /* Nobody waits on that discriminator yet. */
    VIP_NOT_REACHABLE = 15,            /* The host does not answer. */
    VIP_ERROR_NOT_SUPPORTED = 16       /* Never given. */
} VIP_RETURN;

/* ---- Descriptors ---- */

#define VIP_DESCRIPTOR_ALIGNMENT 64

/* Control */
#define VIP_CONTROL_OP_SENDRECV 0x0000
#define VIP_CONTROL_OP_RDMAWRITE 0x0001
#define VIP_CONTROL_OP_RDMAREAD 0x0002
#define VIP_CONTROL_OP_RESERVED 0x0003
#define VIP_CONTROL_OP_MASK 0x0003
#define VIP_CONTROL_IMMEDIATE 0x0004
#define VIP_CONTROL_QFENCE 0x0008
#define VIP_CONTROL_RESERVED 0xFFF0

/* Status. After an error, Length and the buffers of a receive or a Read are unspecified. */
#define VIP_STATUS_DONE 0x00000001
#define VIP_STATUS_FORMAT_ERROR 0x00000002       /* A bad operation, SegCount or reserved field. */
#define VIP_STATUS_PROTECTION_ERROR 0x00000004   /* A local buffer failed its checks. */
#define VIP_STATUS_LENGTH_ERROR 0x00000008       /* A wrong Length, or a message too long. */
#define VIP_STATUS_PARTIAL_ERROR 0x00000010      /* With another error: part had been sent. */
#define VIP_STATUS_DESC_FLUSHED_ERROR 0x00000020 /* Not finished, as the VI is not connected. */
#define VIP_STATUS_TRANSPORT_ERROR 0x00000040    /* Lost or damaged beyond recovery. */
#define VIP_STATUS_RDMA_PROT_ERROR 0x00000080    /* The target refused the RDMA access. */
#define VIP_STATUS_REMOTE_DESC_ERROR 0x00000100  /* The peer had no usable receive. */
#define VIP_STATUS_ERROR_MASK 0x000001FE
#define VIP_STATUS_OP_SEND 0x00000000
#define VIP_STATUS_OP_RECEIVE 0x00010000
#define VIP_STATUS_OP_RDMA_WRITE 0x00020000
#define VIP_STATUS_OP_REMOTE_RDMA_WRITE 0x00030000
#define VIP_STATUS_OP_RDMA_READ 0x00040000
#define VIP_STATUS_OP_MASK 0x00070000
#define VIP_STATUS_IMMEDIATE 0x00080000
#define VIP_STATUS_RESERVED 0xFFF0FE00

struct _VIP_DESCRIPTOR;

typedef union {
    VIP_UINT64 AddressBits;
    VIP_PVOID Address;
    struct _VIP_DESCRIPTOR *Descriptor;
} VIP_PVOID64;

typedef struct {
    VIP_PVOID64 Next;          /* Neither read nor written. */
    VIP_MEM_HANDLE NextHandle; /* Likewise. */
    VIP_UINT16 SegCount;       /* The segments that follow, an address segment included. */
    VIP_UINT16 Control;
    VIP_UINT32 Reserved; /* Must be 0. */
    VIP_UINT32 ImmediateData;
    VIP_UINT32 Length; /* The total of the data segments; after a receive, the bytes that came. */
    VIP_UINT32 Status; /* Cleared by posting. Poll it only through a volatile pointer. */
} VIP_CONTROL_SEGMENT;

/* The first segment of an RDMA descriptor: a place in the peer's memory. */
typedef struct {
    VIP_PVOID64 Data;
    VIP_MEM_HANDLE Handle;
    VIP_UINT32 Reserved; /* Must be 0. */
} VIP_ADDRESS_SEGMENT;

typedef struct {
    VIP_PVOID64 Data;
    VIP_MEM_HANDLE Handle;
    VIP_UINT32 Length;
} VIP_DATA_SEGMENT;

typedef union {
    VIP_ADDRESS_SEGMENT Remote;
    VIP_DATA_SEGMENT Local;
} VIP_DESCRIPTOR_SEGMENT;

/* C89 has no unnamed unions, but GCC and Clang allow them there if asked. */
#ifdef __GNUC__
#define VIP_EXTENSION __extension__
#else
#define VIP_EXTENSION
#endif

/*
 * A descriptor is aligned to 64 bytes, and lies in a registered region that has its VI's tag.
 * Segments after the second go on past the end of the struct. Programs spell the members in two
 * ways, so both are here.
 */
VIP_EXTENSION typedef struct _VIP_DESCRIPTOR {
    union {
        VIP_CONTROL_SEGMENT CS;
        VIP_CONTROL_SEGMENT Control;
    };
    union {
        VIP_DESCRIPTOR_SEGMENT DS[2];
        VIP_DATA_SEGMENT Data[2];
    };
} VIP_DESCRIPTOR;

#undef VIP_EXTENSION

/* ---- Attributes and addresses ---- */

/* One of these bits, or in VIP_NIC_ATTRIBUTES a mask of them. */
typedef VIP_USHORT VIP_RELIABILITY_LEVEL;
#define VIP_SERVICE_UNRELIABLE 1
#define VIP_SERVICE_RELIABLE_DELIVERY 2
#define VIP_SERVICE_RELIABLE_RECEPTION 4

typedef enum {
    VIP_STATE_IDLE = 0,
    VIP_STATE_CONNECTED = 1,
    VIP_STATE_CONNECT_PENDING = 2,
    VIP_STATE_ERROR = 3
} VIP_VI_STATE;

/*
 * The host's bytes, and straight after them the discriminator's. Allocate room for
 * NicAddressLen + MaxDiscriminatorLen of them. A host is six bytes: its IPv4 address and two zeros.
 */
typedef struct {
    VIP_UINT16 HostAddressLen;
    VIP_UINT16 DiscriminatorLen;
    VIP_UINT8 HostAddress[1];
} VIP_NET_ADDRESS;

typedef struct {
    VIP_RELIABILITY_LEVEL ReliabilityLevel; /* Must be the same at both ends. */
    VIP_ULONG MaxTransferSize;              /* Likewise. */
    VIP_QOS QoS;
    VIP_PROTECTION_HANDLE Ptag;
    VIP_BOOLEAN EnableRdmaWrite; /* What the peer may do through this VI. */
    VIP_BOOLEAN EnableRdmaRead;
} VIP_VI_ATTRIBUTES;

typedef struct {
    VIP_PROTECTION_HANDLE Ptag;
    VIP_BOOLEAN EnableRdmaWrite; /* What a peer may do to this region. */
    VIP_BOOLEAN EnableRdmaRead;
} VIP_MEM_ATTRIBUTES;

typedef struct {
    VIP_CHAR Name[64];
    VIP_ULONG HardwareVersion;
    VIP_ULONG ProviderVersion;
    VIP_UINT16 NicAddressLen;
    const VIP_UINT8 *LocalNicAddress; /* Good until the NIC handle is closed. */
    VIP_BOOLEAN ThreadSafe;
    VIP_UINT16 MaxDiscriminatorLen;
    VIP_ULONG MaxRegisterBytes;
    VIP_ULONG MaxRegisterRegions;
    VIP_ULONG MaxRegisterBlockBytes;
    VIP_ULONG MaxVI;
    VIP_ULONG MaxDescriptorsPerQueue;
    VIP_ULONG MaxSegmentsPerDesc;
    VIP_ULONG MaxCQ;
    VIP_ULONG MaxCQEntries;
    VIP_ULONG MaxTransferSize;
    VIP_ULONG NativeMTU;
    VIP_ULONG MaxPtags;
    VIP_RELIABILITY_LEVEL ReliabilityLevelSupport;
    VIP_RELIABILITY_LEVEL RDMAReadSupport;
} VIP_NIC_ATTRIBUTES;

#define VIP_SMI_AUTODISCOVERY ((VIP_ULONG)1)

typedef struct {
    VIP_ULONG NumberOfHops;        /* Always 1. */
    VIP_NET_ADDRESS **ADAddrArray; /* The library's own, and good until the NIC handle is closed. */
    VIP_ULONG NumAdAddrs;
} VIP_AUTODISCOVERY_LIST;

/* ---- Asynchronous errors and notification ---- */

typedef enum {
    VIP_RESOURCE_NIC = 0,
    VIP_RESOURCE_VI = 1,
    VIP_RESOURCE_CQ = 2,
    VIP_RESOURCE_DESCRIPTOR = 3
} VIP_RESOURCE_CODE;

typedef enum {
    VIP_ERROR_POST_DESC = 0,      /* A post was refused for the descriptor's address or handle. */
    VIP_ERROR_CONN_LOST = 1,      /* The peer left, or an error broke the connection. */
    VIP_ERROR_RECVQ_EMPTY = 2,    /* A message found no receive. */
    VIP_ERROR_VI_OVERRUN = 3,     /* A post was refused as its queue was full. */
    VIP_ERROR_RDMAW_PROT = 4,     /* An incoming RDMA Write was refused. */
    VIP_ERROR_RDMAW_DATA = 5,     /* An incoming RDMA Write did not match its own length. */
    VIP_ERROR_RDMAW_ABORT = 6,    /* An unreliable incoming RDMA Write was cut short. */
    VIP_ERROR_RDMAR_PROT = 7,     /* An incoming RDMA Read was refused. */
    VIP_ERROR_COMP_PROT = 8,      /* A descriptor's Status could not be written. */
    VIP_ERROR_RDMA_TRANSPORT = 9, /* An incoming RDMA request broke the protocol's rules. */
    VIP_ERROR_CATASTROPHIC = 10   /* See below. */
} VIP_ERROR_CODE;

/*
 * VIP_ERROR_CONN_LOST comes 250 ms after the VI has entered the Error state, and not at all if the
 * VI is disconnected before then. VIP_ERROR_CATASTROPHIC means that a VI's ring has been
 * overwritten, that a completion queue has overflowed, or for the NIC that its agent has gone.
 */
typedef struct {
    VIP_NIC_HANDLE NicHandle;
    VIP_VI_HANDLE ViHandle;        /* With VIP_RESOURCE_VI and VIP_RESOURCE_DESCRIPTOR, or NULL. */
    VIP_CQ_HANDLE CQHandle;        /* With VIP_RESOURCE_CQ, or NULL. */
    VIP_DESCRIPTOR *DescriptorPtr; /* With VIP_ERROR_POST_DESC and VIP_ERROR_VI_OVERRUN, or NULL. */
    VIP_ULONG OpCode;              /* A VIP_STATUS_OP_ value, or 0 if it is not known. */
    VIP_RESOURCE_CODE ResourceCode;
    VIP_ERROR_CODE ErrorCode;
} VIP_ERROR_DESCRIPTOR;

typedef void (*VIP_VI_CALLBACK)(VIP_PVOID context, VIP_NIC_HANDLE nic, VIP_VI_HANDLE vi,
                                VIP_DESCRIPTOR *descriptor);
typedef void (*VIP_CQ_CALLBACK)(VIP_PVOID context, VIP_NIC_HANDLE nic, VIP_VI_HANDLE vi,
                                VIP_BOOLEAN is_receive);
typedef void (*VIP_ERROR_HANDLER)(VIP_PVOID context, VIP_ERROR_DESCRIPTOR *error);

/* ---- The card ---- */

/*
 * Opens the card that the environment variable VIADUCT_NIC names. The name may be /dev/via_eth0 to
 * /dev/via_eth7, /dev/via_lo, /etc/via_lo, /dev/clanvi0, nic0 or VINIC0.
 */
VIP_RETURN VipOpenNic(const VIP_CHAR *name, VIP_NIC_HANDLE *nic);
/*
 * Frees all that was made through the handle, as the end of the process does. Threads that wait on
 * any of it get VIP_INVALID_PARAMETER. It waits for a handler that is running, unless a handler
 * calls it.
 */
VIP_RETURN VipCloseNic(VIP_NIC_HANDLE nic);
VIP_RETURN VipQueryNic(VIP_NIC_HANDLE nic, VIP_NIC_ATTRIBUTES *attributes);
/*
 * The type must be VIP_SMI_AUTODISCOVERY, and info a VIP_AUTODISCOVERY_LIST, which is only written.
 * It lists the hosts that the card's agent knows, its own among them.
 */
VIP_RETURN VipQuerySystemManagementInfo(VIP_NIC_HANDLE nic, VIP_ULONG type, VIP_PVOID info);
/*
 * NULL restores the default handler, which writes a line to standard error, once for each kind of
 * error on each connection. A call of the former handler that has begun is not waited for.
 */
VIP_RETURN VipErrorCallback(VIP_NIC_HANDLE nic, VIP_PVOID context, VIP_ERROR_HANDLER handler);

/* ---- Memory ---- */

/* The first tag of a NIC handle is its default tag. */
VIP_RETURN VipCreatePtag(VIP_NIC_HANDLE nic, VIP_PROTECTION_HANDLE *tag);
/* VIP_ERROR_RESOURCE while a VI, a pool or a region carries the tag. */
VIP_RETURN VipDestroyPtag(VIP_NIC_HANDLE nic, VIP_PROTECTION_HANDLE tag);
/* Takes any mapped memory, at any alignment. NULL attributes mean the default tag and no RDMA. */
VIP_RETURN VipRegisterMem(VIP_NIC_HANDLE nic, VIP_PVOID address, VIP_ULONG length,
                          VIP_MEM_ATTRIBUTES *attributes, VIP_MEM_HANDLE *handle);
/* Once this returns, the card touches the region no more. The memory may be unmapped already. */
VIP_RETURN VipDeregisterMem(VIP_NIC_HANDLE nic, VIP_PVOID address, VIP_MEM_HANDLE handle);
VIP_RETURN VipQueryMem(VIP_NIC_HANDLE nic, VIP_PVOID address, VIP_MEM_HANDLE handle,
                       VIP_MEM_ATTRIBUTES *attributes);
/* The handle stays. On return, no access that only the former attributes allowed is under way. */
VIP_RETURN VipSetMemAttributes(VIP_NIC_HANDLE nic, VIP_PVOID address, VIP_MEM_HANDLE handle,
                               VIP_MEM_ATTRIBUTES *attributes);

/* ---- VIs ---- */

/* Either completion queue may be NULL. VIP_INVALID_RDMAREAD if an unreliable VI enables Reads. */
VIP_RETURN VipCreateVi(VIP_NIC_HANDLE nic, VIP_VI_ATTRIBUTES *attributes, VIP_CQ_HANDLE send_cq,
                       VIP_CQ_HANDLE receive_cq, VIP_VI_HANDLE *vi);
/* VIP_INVALID_STATE unless the VI is idle and both its queues are empty. */
VIP_RETURN VipDestroyVi(VIP_VI_HANDLE vi);
VIP_RETURN VipQueryVi(VIP_VI_HANDLE vi, VIP_VI_STATE *state, VIP_VI_ATTRIBUTES *attributes,
                      VIP_BOOLEAN *send_queue_empty, VIP_BOOLEAN *receive_queue_empty);
/* VIP_INVALID_STATE for a new level or MaxTransferSize unless the VI is idle. */
VIP_RETURN VipSetViAttributes(VIP_VI_HANDLE vi, VIP_VI_ATTRIBUTES *attributes);

/* ---- Connections ---- */

/* Waits for one request that seeks the local discriminator. There is no backlog. */
VIP_RETURN VipConnectWait(VIP_NIC_HANDLE nic, VIP_NET_ADDRESS *local, VIP_ULONG timeout,
                          VIP_NET_ADDRESS *remote, VIP_VI_ATTRIBUTES *remote_attributes,
                          VIP_CONN_HANDLE *request);
/* If the VI's attributes do not match, the request can still be accepted or rejected. */
VIP_RETURN VipConnectAccept(VIP_CONN_HANDLE request, VIP_VI_HANDLE vi);
VIP_RETURN VipConnectReject(VIP_CONN_HANDLE request);
/* VIP_NO_MATCH at once if nobody waits on the remote discriminator; the caller may try again. */
VIP_RETURN VipConnectRequest(VIP_VI_HANDLE vi, VIP_NET_ADDRESS *local, VIP_NET_ADDRESS *remote,
                             VIP_ULONG timeout, VIP_VI_ATTRIBUTES *remote_attributes);
/* Makes the VI idle, and flushes its unfinished descriptors. They stay queued until taken back. */
VIP_RETURN VipDisconnect(VIP_VI_HANDLE vi);
/* Begins to connect to the VI whose request mirrors this one. Either may ask first. */
VIP_RETURN VipConnectPeerRequest(VIP_VI_HANDLE vi, VIP_NET_ADDRESS *local, VIP_NET_ADDRESS *remote,
                                 VIP_ULONG timeout);
/*
 * Give the outcome of that request: success until the VI is disconnected, or a failure once. With
 * no request to report on they give VIP_INVALID_STATE.
 */
VIP_RETURN VipConnectPeerDone(VIP_VI_HANDLE vi, VIP_VI_ATTRIBUTES *remote_attributes);
VIP_RETURN VipConnectPeerWait(VIP_VI_HANDLE vi, VIP_VI_ATTRIBUTES *remote_attributes);

/* ---- Work queues ---- */

/*
 * The handle is that of the region which holds the descriptor. A descriptor in the wrong place
 * gives VIP_INVALID_PARAMETER, and a full queue VIP_ERROR_RESOURCE; the error handler hears of
 * both, and the VI goes on. Other faults show in Status. A send on a VI that is not connected is
 * flushed.
 */
VIP_RETURN VipPostSend(VIP_VI_HANDLE vi, VIP_DESCRIPTOR *descriptor, VIP_MEM_HANDLE handle);
VIP_RETURN VipPostRecv(VIP_VI_HANDLE vi, VIP_DESCRIPTOR *descriptor, VIP_MEM_HANDLE handle);
/*
 * Take back the oldest descriptor if it is finished. VIP_DESCRIPTOR_ERROR comes with a descriptor
 * that failed, or with NULL if the queue is empty.
 */
VIP_RETURN VipSendDone(VIP_VI_HANDLE vi, VIP_DESCRIPTOR **descriptor);
VIP_RETURN VipRecvDone(VIP_VI_HANDLE vi, VIP_DESCRIPTOR **descriptor);
/* The same, but they wait. VIP_ERROR_RESOURCE if the queue feeds a completion queue. */
VIP_RETURN VipSendWait(VIP_VI_HANDLE vi, VIP_ULONG timeout, VIP_DESCRIPTOR **descriptor);
VIP_RETURN VipRecvWait(VIP_VI_HANDLE vi, VIP_ULONG timeout, VIP_DESCRIPTOR **descriptor);
/*
 * Have the handler called once, with the next descriptor to finish, which is taken from its queue.
 * Several handlers get one each, in order. VIP_DESCRIPTOR_ERROR if the queue is empty, and
 * VIP_ERROR_RESOURCE if it feeds a completion queue.
 */
VIP_RETURN VipSendNotify(VIP_VI_HANDLE vi, VIP_PVOID context, VIP_VI_CALLBACK handler);
VIP_RETURN VipRecvNotify(VIP_VI_HANDLE vi, VIP_PVOID context, VIP_VI_CALLBACK handler);

/* ---- Completion queues ---- */

/* It holds the next power of two, and at least 2,048. Entries of flushed descriptors need no room. */
VIP_RETURN VipCreateCQ(VIP_NIC_HANDLE nic, VIP_ULONG entries, VIP_CQ_HANDLE *cq);
/* VIP_ERROR_RESOURCE while a work queue feeds it. */
VIP_RETURN VipDestroyCQ(VIP_CQ_HANDLE cq);
/*
 * Name a work queue that has one more finished descriptor, for VipSendDone or VipRecvDone. If the
 * queue has overflowed they give VIP_ERROR_RESOURCE once; the descriptors are still in their queues.
 */
VIP_RETURN VipCQDone(VIP_CQ_HANDLE cq, VIP_VI_HANDLE *vi, VIP_BOOLEAN *is_receive);
VIP_RETURN VipCQWait(VIP_CQ_HANDLE cq, VIP_ULONG timeout, VIP_VI_HANDLE *vi,
                     VIP_BOOLEAN *is_receive);
/* Keeps every entry, in order, even if they are more than the new size. Traffic may go on. */
VIP_RETURN VipResizeCQ(VIP_CQ_HANDLE cq, VIP_ULONG entries);
/* Has the handler called once, with the next entry. Several handlers get one each, in order. */
VIP_RETURN VipCQNotify(VIP_CQ_HANDLE cq, VIP_PVOID context, VIP_CQ_CALLBACK handler);

/* ---- The name service ---- */

/*
 * info is the path of a hosts file, or NULL for the one that VIADUCT_HOSTS names, if any. Each line
 * holds an IPv4 address and its names, as in /etc/hosts. A mistake gives VIP_ERROR_NAMESERVICE and a
 * line on standard error, and changes nothing. The service runs from VipOpenNic on, as if this had
 * been called with NULL.
 */
VIP_RETURN VipNSInit(VIP_NIC_HANDLE nic, VIP_PVOID info);
/*
 * Takes a dotted address, or asks the hosts file, the cluster (node0 and so on) and then the system's
 * resolver. index chooses among a name's addresses. Writes only the host's bytes and their length.
 */
VIP_RETURN VipNSGetHostByName(VIP_NIC_HANDLE nic, VIP_CHAR *name, VIP_NET_ADDRESS *address,
                              VIP_ULONG index);
/*
 * On entry *length is the size of the buffer; on return, the length of the name without its NUL.
 * A buffer that is too small gives VIP_INVALID_PARAMETER, and the size needed in *length.
 */
VIP_RETURN VipNSGetHostByAddr(VIP_NIC_HANDLE nic, VIP_NET_ADDRESS *address, VIP_CHAR *name,
                              VIP_ULONG *length);
VIP_RETURN VipNSShutdown(VIP_NIC_HANDLE nic);

#ifdef __cplusplus
}
#endif

#endif /* VIPL_H */

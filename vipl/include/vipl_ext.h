/*
 * vipl_ext.h: Viaduct's extensions of VIPL, for programs with many peers. For C89 and later, and
 * for C++.
 *
 * What vipl.h says of threads, handles, time-outs and handlers holds here too, and its calls work
 * on the VIs that are made here. A program that makes none of these calls gets plain VIA.
 */
#ifndef VIPL_EXT_H
#define VIPL_EXT_H

#include "vipl.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef VIP_PVOID VIP_EXT_POOL_HANDLE;

/* ---- VIs with options ---- */

/* The descriptors that each queue of a plain VI holds, and the most that a queue or a pool can. */
#define VIP_EXT_DEFAULT_DEPTH 1024
#define VIP_EXT_MAX_DEPTH 16384

/*
 * A message that finds no buffer waits, without limit, where it would break the connection. That
 * holds in both directions if either end asks.
 */
#define VIP_EXT_FLOW_CONTROL 0x1
/* The peer may carry out atomics through this VI, in regions that allow it too. */
#define VIP_EXT_REMOTE_ATOMIC 0x2

/*
 * Start from VIP_EXT_VI_OPTIONS_INIT, which describes a plain VI. Later releases may add members at
 * the end. A library that does not know them takes the struct if they are zero.
 *
 * A queue pins 64 bytes for each descriptor, with their number rounded up to a power of two, and
 * to 4.
 */
typedef struct {
    VIP_ULONG Size;           /* sizeof(VIP_EXT_VI_OPTIONS) */
    VIP_ULONG SendDepth;      /* At least 1. */
    VIP_ULONG RecvDepth;      /* With 0 the VI has no receive queue. */
    VIP_EXT_POOL_HANDLE Pool; /* For messages that find no receive of the VI's own; or NULL. */
    VIP_ULONG Flags;          /* VIP_EXT_FLOW_CONTROL, VIP_EXT_REMOTE_ATOMIC */
} VIP_EXT_VI_OPTIONS;

#define VIP_EXT_VI_OPTIONS_INIT \
    { sizeof(VIP_EXT_VI_OPTIONS), VIP_EXT_DEFAULT_DEPTH, VIP_EXT_DEFAULT_DEPTH, NULL, 0 }

/*
 * As VipCreateVi. The options, which may be NULL, last as long as the VI. Either flag needs a
 * reliable level (VIP_INVALID_RELIABILITY_LEVEL). A VI with a pool needs the pool's tag
 * (VIP_INVALID_PTAG) and a receive_cq.
 */
VIP_RETURN VipExtCreateVi(VIP_NIC_HANDLE nic, const VIP_VI_ATTRIBUTES *attributes,
                          const VIP_EXT_VI_OPTIONS *options, VIP_CQ_HANDLE send_cq,
                          VIP_CQ_HANDLE receive_cq, VIP_VI_HANDLE *vi);

/* ---- Pools of receive buffers ---- */

/*
 * A VI with no receive of its own takes the oldest descriptor of its pool. The entry in the
 * completion queue names the VI, and VipRecvDone on that VI gives the descriptor, in the order of
 * the VI's messages. A descriptor whose message is never finished, or that is still in its VI when
 * that is destroyed, returns to the pool by itself.
 */

typedef void (*VIP_EXT_POOL_CALLBACK)(VIP_PVOID context, VIP_NIC_HANDLE nic,
                                      VIP_EXT_POOL_HANDLE pool);

/* The pool holds up to `depth` descriptors. A NULL tag stands for the default tag. */
VIP_RETURN VipExtCreatePool(VIP_NIC_HANDLE nic, VIP_ULONG depth, VIP_PROTECTION_HANDLE tag,
                            VIP_EXT_POOL_HANDLE *pool);
/*
 * VIP_ERROR_RESOURCE while a VI has the pool. The descriptors that it still held are marked as
 * flushed. They are listed in `descriptors`, which must have room for the pool's depth, and counted
 * in *count. Either may be NULL.
 */
VIP_RETURN VipExtDestroyPool(VIP_EXT_POOL_HANDLE pool, VIP_DESCRIPTOR **descriptors,
                             VIP_ULONG *count);
/* As VipPostRecv. VIP_ERROR_RESOURCE if the pool is full. A refusal goes to no error handler. */
VIP_RETURN VipExtPostPool(VIP_EXT_POOL_HANDLE pool, VIP_DESCRIPTOR *descriptor,
                          VIP_MEM_HANDLE handle);
/* *posted counts the descriptors that have not been taken back, whether they are free or not. */
VIP_RETURN VipExtQueryPool(VIP_EXT_POOL_HANDLE pool, VIP_ULONG *depth, VIP_ULONG *posted);
/*
 * Has the handler called once, as soon as fewer than `mark` descriptors are free, which may be at
 * once. The mark is from 1 to the depth. A pool has one, so this replaces any that has not fired.
 */
VIP_RETURN VipExtPoolNotify(VIP_EXT_POOL_HANDLE pool, VIP_ULONG mark, VIP_PVOID context,
                            VIP_EXT_POOL_CALLBACK handler);

/* ---- Atomics ---- */

/* In Status, under VIP_STATUS_OP_MASK; and the OpCode of a VIP_ERROR_RDMAW_PROT for an atomic. */
#define VIP_EXT_STATUS_OP_ATOMIC 0x00050000

/*
 * These queue work in the send queue of a reliable VI, as VipPostSend does. The descriptor has a
 * SegCount of 2, and a Control of 0 or VIP_CONTROL_QFENCE. Its address segment names the peer's
 * 64-bit word, and its data segment the 8 bytes that get the word's former value. Both lie at
 * multiples of 8. Any other shape gives VIP_INVALID_PARAMETER, and the VI goes on.
 *
 * An atomic is carried out exactly once. It is atomic against all others of the peer's card, but
 * not against the peer's processor. If the peer's VI or region does not allow atomics, it fails
 * with VIP_STATUS_RDMA_PROT_ERROR, and the connection breaks.
 */
VIP_RETURN VipExtPostFetchAdd(VIP_VI_HANDLE vi, VIP_DESCRIPTOR *descriptor, VIP_MEM_HANDLE handle,
                              VIP_UINT64 addend);
VIP_RETURN VipExtPostCompareSwap(VIP_VI_HANDLE vi, VIP_DESCRIPTOR *descriptor,
                                 VIP_MEM_HANDLE handle, VIP_UINT64 compare, VIP_UINT64 swap);
/*
 * Sets whether peers may carry out atomics in a region, which must be writable. At first they may
 * not. The right is independent of the other two, and VipSetMemAttributes leaves it alone.
 */
VIP_RETURN VipExtSetMemAtomic(VIP_NIC_HANDLE nic, VIP_PVOID address, VIP_MEM_HANDLE handle,
                              VIP_BOOLEAN allowed);

/* ---- Finding registered memory ---- */

typedef struct {
    VIP_PVOID Address;
    VIP_ULONG Length;
    VIP_MEM_HANDLE Handle;
    VIP_MEM_ATTRIBUTES Attributes;
    VIP_BOOLEAN Writable; /* Descriptors and receives need this. */
    VIP_BOOLEAN EnableAtomic;
} VIP_EXT_REGION;

/*
 * Finds a region with this tag (NULL for the default) that holds all of a range, or gives
 * VIP_NO_MATCH. Of several it gives one that reaches furthest past the range. It makes no system
 * call, and its time grows with the logarithm of the number of regions.
 */
VIP_RETURN VipExtFindRegion(VIP_NIC_HANDLE nic, const void *address, VIP_ULONG length,
                            VIP_PROTECTION_HANDLE tag, VIP_EXT_REGION *region);

/* ---- A completion queue's file descriptor ---- */

/*
 * For poll or epoll. It becomes readable when the queue has an entry or an error to give, and stays
 * so until VipCQDone gives VIP_NOT_DONE, which arms it again. So after each wake-up take entries
 * until there are none. A wake-up may find the queue empty.
 *
 * Each call gives the same descriptor. It is the library's: do not read, write or close it, and do
 * not use it once the queue is destroyed.
 */
VIP_RETURN VipExtCQFd(VIP_CQ_HANDLE cq, int *fd);

/* ---- Connection with no handshake ---- */

/* One end, in the plain values that verbs programs exchange. */
typedef struct {
    VIP_UINT8 Host[4];    /* IPv4: the first 4 bytes of a host address, or the last 4 of a GID. */
    VIP_UINT32 QueuePair; /* From 2 to 0xFFFFFF. */
    VIP_UINT32 Psn;       /* Of the first packet that this end sends: at most 0xFFFFFF. */
    VIP_UINT32 Mtu;       /* 256, 512, 1024, 2048 or 4096. The smaller of the two ends' is used. */
    VIP_UINT8 Mac[6];     /* Zeros if it is not known, and then ARP asks for it. */
} VIP_EXT_VI_ADDRESS;

/* Of an idle VI. It holds for one connection: after a disconnect, ask again. */
VIP_RETURN VipExtQueryAddress(VIP_VI_HANDLE vi, VIP_EXT_VI_ADDRESS *address);

/*
 * Connects an idle VI to the one at `peer`, which must do the same. It waits for no packet but ARP.
 * So nothing checks that the peer exists, or has the same level, MaxTransferSize and flow control;
 * and neither end should send until both have connected. From then on the agent probes the peer's
 * host, which need not answer if its MAC address was given. A disconnect is not told to the peer:
 * that finds out a second or two later from its agent's probes, or when a reliable send times out.
 *
 * ack_timeout is 0; or for a slow peer, the least time to wait before a resend, at most 2,000. That
 * peer may be a verbs program, so the VI then has one Read request or atomic under way at a time.
 * VIP_NOT_REACHABLE if ARP gets no answer.
 */
VIP_RETURN VipExtConnectDirect(VIP_VI_HANDLE vi, const VIP_EXT_VI_ADDRESS *peer,
                               VIP_ULONG ack_timeout);

/*
 * The form for exchange: Host, QueuePair and Psn in 4 bytes each, Mtu in 2, and Mac. Numbers are
 * big-endian. Both calls give VIP_INVALID_PARAMETER for a value that is out of range.
 */
#define VIP_EXT_ADDRESS_BYTES 20
VIP_RETURN VipExtPackAddress(const VIP_EXT_VI_ADDRESS *address, VIP_UINT8 *bytes);
VIP_RETURN VipExtUnpackAddress(const VIP_UINT8 *bytes, VIP_EXT_VI_ADDRESS *address);

/* ---- Bundles ---- */

typedef VIP_PVOID VIP_EXT_BUNDLE_HANDLE;

/* Whom one member seeks: the VI on Host that asks for this host, with Own and Sought swapped. */
typedef struct {
    VIP_ULONG Index; /* The member's. */
    VIP_UINT8 Host[4];
    VIP_UINT16 OwnLen, SoughtLen;
    VIP_UINT8 Own[20], Sought[20]; /* Discriminators. */
} VIP_EXT_PARTNER;

typedef struct {
    VIP_ULONG Index;
    VIP_EXT_VI_ADDRESS Address;
} VIP_EXT_DIRECT_PARTNER;

/*
 * Makes `count` idle VIs as VipExtCreateVi would, and puts their handles in `members`. After a failure,
 * such as VIP_ERROR_RESOURCE for too few VIs, nothing is taken. A member is a VI like any other, but
 * VipDestroyVi gives VIP_ERROR_RESOURCE.
 */
VIP_RETURN VipExtCreateBundle(VIP_NIC_HANDLE nic, VIP_ULONG count,
                              const VIP_VI_ATTRIBUTES *attributes,
                              const VIP_EXT_VI_OPTIONS *options, VIP_CQ_HANDLE send_cq,
                              VIP_CQ_HANDLE receive_cq, VIP_EXT_BUNDLE_HANDLE *bundle,
                              VIP_VI_HANDLE *members);

/*
 * Connects the members that `partners` names, overlapped, as VipConnectPeerRequest would. It
 * returns once each has an outcome, with VIP_SUCCESS if all are connected and else VIP_NOT_DONE.
 * outcomes[i] is then the code for partners[i]. A member that failed keeps its receives, and can
 * be tried again.
 *
 * With any other code `outcomes` is not written. An index that is out of range or given twice gives
 * VIP_INVALID_PARAMETER before anything is done.
 */
VIP_RETURN VipExtConnectBundle(VIP_EXT_BUNDLE_HANDLE bundle, VIP_ULONG count,
                               const VIP_EXT_PARTNER *partners, VIP_ULONG timeout,
                               VIP_RETURN *outcomes);

/* Gives one address for each member. All must be idle. */
VIP_RETURN VipExtQueryBundleAddresses(VIP_EXT_BUNDLE_HANDLE bundle, VIP_EXT_VI_ADDRESS *addresses);

/* As VipExtConnectBundle, but as VipExtConnectDirect would. */
VIP_RETURN VipExtConnectBundleDirect(VIP_EXT_BUNDLE_HANDLE bundle, VIP_ULONG count,
                                     const VIP_EXT_DIRECT_PARTNER *partners, VIP_RETURN *outcomes);

/* Does VipDisconnect for every member, overlapped. They stay reserved. */
VIP_RETURN VipExtDisconnectBundle(VIP_EXT_BUNDLE_HANDLE bundle);

/*
 * Puts a fresh, idle VI in the place of a member in any state, and cannot fail for want of a VI.
 * The old handle is stale. The descriptors that it held are finished or flushed, and the caller's
 * again; its completions and events are dropped.
 */
VIP_RETURN VipExtReplaceMember(VIP_EXT_BUNDLE_HANDLE bundle, VIP_ULONG index, VIP_VI_HANDLE *vi);

/* Gives a VI's index, or VIP_NO_MATCH if it is no member. */
VIP_RETURN VipExtFindMember(VIP_EXT_BUNDLE_HANDLE bundle, VIP_VI_HANDLE vi, VIP_ULONG *index);

/* Disconnects and destroys every member, overlapped. Their descriptors are the caller's again. */
VIP_RETURN VipExtDestroyBundle(VIP_EXT_BUNDLE_HANDLE bundle);

/* ---- Events ---- */

typedef VIP_PVOID VIP_EXT_EVENT_QUEUE_HANDLE;
typedef VIP_PVOID VIP_EXT_LISTENER_HANDLE;
typedef VIP_PVOID VIP_EXT_REQUEST_HANDLE;

/* The most data with a request, an acceptance or a rejection. The peer gets zeros after less. */
#define VIP_EXT_DATA_BYTES 56

typedef struct {
    VIP_UINT8 Host[4];
    VIP_UINT16 Port; /* In this machine's byte order. */
} VIP_EXT_ENDPOINT;

/* An attempt by port ends in exactly one of CONNECTED, REJECTED and FAILED. */
typedef enum {
    /* A client asks: Request, Reliable, Local, Peer and Data. Accept it or reject it. */
    VIP_EXT_EVENT_REQUEST = 0,
    /* ViHandle, Local and Peer; and at the client, the server's Data. */
    VIP_EXT_EVENT_CONNECTED = 1,
    /* ViHandle and Data. As after FAILED, the VI is idle and keeps its receives. */
    VIP_EXT_EVENT_REJECTED = 2,
    /*
     * ViHandle and Status: VIP_NO_MATCH if nobody listens, VIP_ERROR_RESOURCE if the backlog is
     * full, VIP_NOT_REACHABLE, VIP_TIMEOUT, or VIP_INVALID_STATE if the program gave it up.
     */
    VIP_EXT_EVENT_FAILED = 3,
    /* The peer of ViHandle has disconnected or ended. The VI is in the Error state. */
    VIP_EXT_EVENT_DISCONNECTED = 4,
    /* The same, for a fault or a silent peer. */
    VIP_EXT_EVENT_BROKEN = 5,
    /* Pool has fallen below its mark. */
    VIP_EXT_EVENT_POOL_LOW = 6
} VIP_EXT_EVENT_KIND;

/* Members that its kind does not name are zero. */
typedef struct {
    VIP_EXT_EVENT_KIND Kind;
    VIP_RETURN Status; /* VIP_REJECT for REJECTED. */
    VIP_PVOID Context; /* What was given along with the event queue. */
    VIP_VI_HANDLE ViHandle;
    VIP_EXT_POOL_HANDLE Pool;
    VIP_EXT_REQUEST_HANDLE Request;
    VIP_BOOLEAN Reliable; /* Whether the client's VI has either of the reliable levels. */
    VIP_EXT_ENDPOINT Local, Peer;
    VIP_UINT8 Data[VIP_EXT_DATA_BYTES];
} VIP_EXT_EVENT;

/* It cannot overflow. The events of a VI, a listener or a pool go when that does. */
VIP_RETURN VipExtCreateEventQueue(VIP_NIC_HANDLE nic, VIP_EXT_EVENT_QUEUE_HANDLE *events);

/*
 * Rejects the requests in it, and any that would follow. Connections and attempts stay. Threads that
 * wait on it get VIP_INVALID_PARAMETER.
 */
VIP_RETURN VipExtDestroyEventQueue(VIP_EXT_EVENT_QUEUE_HANDLE events);

/*
 * A descriptor for poll or epoll, which is readable while an event waits, and for good once the
 * agent has gone. Neither read nor close it: call VipExtEventDone until that gives VIP_NOT_DONE.
 */
VIP_RETURN VipExtEventQueueFd(VIP_EXT_EVENT_QUEUE_HANDLE events, int *fd);

VIP_RETURN VipExtEventDone(VIP_EXT_EVENT_QUEUE_HANDLE events, VIP_EXT_EVENT *event);
VIP_RETURN VipExtEventWait(VIP_EXT_EVENT_QUEUE_HANDLE events, VIP_ULONG timeout,
                           VIP_EXT_EVENT *event);

/*
 * From now on the loss of the VI's connection is an event, and no VIP_ERROR_CONN_LOST. Call it
 * before connecting. A connection by port does this by itself.
 */
VIP_RETURN VipExtWatchVi(VIP_VI_HANDLE vi, VIP_EXT_EVENT_QUEUE_HANDLE events, VIP_PVOID context);

/*
 * Asks for one event as soon as fewer than `mark` buffers are free, which may be at once. The mark
 * is from 1 to the pool's depth, and replaces an earlier one.
 */
VIP_RETURN VipExtArmPool(VIP_EXT_POOL_HANDLE pool, VIP_ULONG mark,
                         VIP_EXT_EVENT_QUEUE_HANDLE events, VIP_PVOID context);

/* ---- Connection by port. No call here waits for the peer. ---- */

/*
 * Listens on `port`, or on a free one if that is 0; VIP_ERROR_RESOURCE if it is taken. At most
 * `backlog` requests wait for an answer. `local`, which may be NULL, gets the address for clients.
 */
VIP_RETURN VipExtListen(VIP_NIC_HANDLE nic, VIP_UINT16 port, VIP_ULONG backlog,
                        VIP_EXT_EVENT_QUEUE_HANDLE events, VIP_PVOID context,
                        VIP_EXT_LISTENER_HANDLE *listener, VIP_EXT_ENDPOINT *local);

/* Clients that have had no answer get VIP_NO_MATCH. Connections stay. */
VIP_RETURN VipExtCloseListener(VIP_EXT_LISTENER_HANDLE listener);

/* Begins to connect an idle VI. An event follows if, and only if, this succeeds. */
VIP_RETURN VipExtConnectPort(VIP_VI_HANDLE vi, const VIP_EXT_ENDPOINT *to, const void *data,
                             VIP_ULONG length, VIP_ULONG timeout, VIP_EXT_EVENT_QUEUE_HANDLE events,
                             VIP_PVOID context);

/*
 * Gives up a VipExtConnectPort or a VipConnectPeerRequest, which then fails with VIP_INVALID_STATE.
 * If the peer has agreed already, or no such attempt is under way, nothing changes.
 */
VIP_RETURN VipExtCancelConnect(VIP_VI_HANDLE vi);

/*
 * Either call spends the request if it succeeds, and otherwise leaves it waiting. The VI must be
 * idle, and reliable if the client's is and not otherwise; nothing checks its other attributes. Its
 * sends wait for the event, which is FAILED with VIP_TIMEOUT if the client had given up.
 */
VIP_RETURN VipExtAccept(VIP_EXT_REQUEST_HANDLE request, VIP_VI_HANDLE vi, const void *data,
                        VIP_ULONG length, VIP_EXT_EVENT_QUEUE_HANDLE events, VIP_PVOID context);
VIP_RETURN VipExtReject(VIP_EXT_REQUEST_HANDLE request, const void *data, VIP_ULONG length);

/* VIP_INVALID_STATE unless the VI has been connected by port, and not disconnected since. */
VIP_RETURN VipExtQueryEndpoints(VIP_VI_HANDLE vi, VIP_EXT_ENDPOINT *local, VIP_EXT_ENDPOINT *peer);

#ifdef __cplusplus
}
#endif

#endif /* VIPL_EXT_H */

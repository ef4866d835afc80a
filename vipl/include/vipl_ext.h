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

#ifdef __cplusplus
}
#endif

#endif /* VIPL_EXT_H */

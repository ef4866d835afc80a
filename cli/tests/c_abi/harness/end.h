/* One end of a connection: a NIC handle, a VI and registered memory, and ways to use them. */
#ifndef END_H
#define END_H

#include "cluster.h"

enum {
    UNRELIABLE = VIP_SERVICE_UNRELIABLE,
    DELIVERY = VIP_SERVICE_RELIABLE_DELIVERY,
    RECEPTION = VIP_SERVICE_RELIABLE_RECEPTION,

    WRITE = VIP_CONTROL_OP_RDMAWRITE,
    READ = VIP_CONTROL_OP_RDMAREAD,

    /* The Status of each operation, when all went well. */
    SENT = VIP_STATUS_DONE | VIP_STATUS_OP_SEND,
    RECEIVED = VIP_STATUS_DONE | VIP_STATUS_OP_RECEIVE,
    WRITTEN = VIP_STATUS_DONE | VIP_STATUS_OP_RDMA_WRITE,
    WRITTEN_TO = VIP_STATUS_DONE | VIP_STATUS_OP_REMOTE_RDMA_WRITE | VIP_STATUS_IMMEDIATE,
    FETCHED = VIP_STATUS_DONE | VIP_STATUS_OP_RDMA_READ,
    FLUSHED = VIP_STATUS_DESC_FLUSHED_ERROR,

    DATA_BYTES = 1 << 17,
    MAX_TRANSFER = 1 << 24,
    DESCRIPTORS = 1 << 13,
    MAX_REPORTS = 16,
};

extern const VIP_RELIABILITY_LEVEL levels[3], reliable_levels[2];

/* The default is Reliable Delivery, the longest messages, all RDMA, and no completion queue. */
struct setup {
    VIP_RELIABILITY_LEVEL level;
    VIP_ULONG max_transfer;
    /* Which work queues feed the end's completion queue. */
    bool send_cq, receive_cq;
};

struct end {
    int node;
    VIP_NIC_HANDLE nic;
    VIP_VI_HANDLE vi;
    VIP_CQ_HANDLE cq;
    VIP_VI_ATTRIBUTES attributes;
    VIP_DESCRIPTOR *descriptors;
    size_t descriptors_used;
    /* DATA_BYTES of zeros, which the peer may write and read. */
    uint8_t *data;
    VIP_MEM_HANDLE descriptors_handle, data_handle;
    /* What the error handler has been given, and how many of those the case has looked at. */
    VIP_ERROR_DESCRIPTOR reports[MAX_REPORTS];
    _Atomic unsigned reports_made;
    unsigned reports_seen;
};

/* A VIP_NET_ADDRESS with room for its bytes. */
union address {
    VIP_NET_ADDRESS net;
    uint8_t room[64];
};

#define OPEN_END(node, ...) (HERE, open_end(node, (struct setup){__VA_ARGS__}))
/* Declares two ends, on nodes 0 and 1. */
#define IDLE_ENDS(a, b, ...) struct end *a = OPEN_END(0, __VA_ARGS__), *b = OPEN_END(1, __VA_ARGS__)
#define CONNECTED_ENDS(a, b, ...) \
    IDLE_ENDS(a, b, __VA_ARGS__); \
    connect_ends(a, b)

struct end *open_end(int node, struct setup setup);
/* Another end like this one, which shares its NIC handle and its completion queue. */
struct end *sibling(const struct end *end, struct setup setup);
VIP_MEM_HANDLE register_memory(VIP_NIC_HANDLE nic, void *start, size_t bytes, bool rdma);

union address binary_address(int node, const void *discriminator, size_t length);
union address address_of(int node, const char *discriminator);
bool is_same_address(const union address *one, const union address *other);
/* The two halves of a connection, for ends in different threads or processes. */
void accept_one(struct end *server, const char *discriminator);
void request_one(struct end *client, int node, const char *discriminator);
void connect_ends(struct end *client, struct end *server);
/* Begins a peer-to-peer request. */
void seek(struct end *end, const char *own, int node, const char *sought, VIP_ULONG timeout);

/* A request that another thread makes, and that the server holds unanswered. */
struct request {
    VIP_CONN_HANDLE handle;
    struct end *client;
    int node;
    VIP_RETURN outcome;
    pthread_t thread;
};

/* The requester checks that it ends with `outcome`; join its thread. */
struct request *hold_request(struct end *client, struct end *server, VIP_RETURN outcome);

VIP_VI_STATE state_of(const struct end *end);

/* A zeroed descriptor with room for this many segments. */
VIP_DESCRIPTOR *new_descriptor(struct end *end, size_t segments);
void add_segment(VIP_DESCRIPTOR *descriptor, void *start, VIP_MEM_HANDLE handle, size_t length);
/* A send or a receive of part of the end's data. */
VIP_DESCRIPTOR *message(struct end *end, size_t offset, size_t length);
/* A WRITE or READ between the start of the end's data and the start of the peer's. */
VIP_DESCRIPTOR *rdma(struct end *end, VIP_UINT16 control, const struct end *peer, size_t length);
/* These give their descriptor back. */
VIP_DESCRIPTOR *post_send(struct end *end, VIP_DESCRIPTOR *descriptor);
VIP_DESCRIPTOR *post_receive(struct end *end, VIP_DESCRIPTOR *descriptor);
/* A Write of the longest message, which takes seconds to simulate. Its first byte is 1. */
VIP_DESCRIPTOR *post_long_write(struct end *from, struct end *to);

/* These wait for what they name. A descriptor must be the oldest of its queue. */
#define SEND_ENDS(end, descriptor, status) (HERE, send_ends(end, descriptor, status))
#define RECEIVE_ENDS(end, descriptor, status) (HERE, receive_ends(end, descriptor, status))
#define RUN_SEND(end, descriptor, status) SEND_ENDS(end, post_send(end, descriptor), status)
#define REPORTED(end, code) (HERE, reported(end, code))
#define REACHES(end, state) EVENTUALLY(state_of(end) == (state))
/* Sends one message, and checks it. */
#define CARRIES(from, to) (HERE, carries(from, to))

void send_ends(struct end *end, VIP_DESCRIPTOR *descriptor, VIP_UINT32 status);
void receive_ends(struct end *end, VIP_DESCRIPTOR *descriptor, VIP_UINT32 status);
/* The next report must have this code. */
const VIP_ERROR_DESCRIPTOR *reported(struct end *end, VIP_ERROR_CODE code);
void carries(struct end *from, struct end *to);

#endif

/* Ends of connections, and checks. Each other file here defines `cases`. */

#include <rdma/fi_cm.h>
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>
#include <netinet/in.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#define EQUAL(value, wanted) equal((long)(value), (long)(wanted), #value, __FILE__, __LINE__)
#define OK(call) EQUAL(call, 0)
#define TRUE(condition) EQUAL(!!(condition), 1)
#define CONTEXT(number) ((void *)(long)(number))

#define VERSION FI_VERSION(1, 17)
#define ALL_ACCESS (FI_SEND | FI_RECV | FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE)
enum { BYTES = 65536, CM_DATA = 56, FOREVER = -1 };

/* An open card, with one of each queue and a registered buffer. Node 1 listens. */
typedef struct {
    struct fi_info *info;
    struct fid_fabric *fabric;
    struct fid_domain *domain;
    struct fid_eq *eq;
    struct fid_cq *cq;
    struct fid_pep *pep;
    struct sockaddr_in name;
    struct fid_mr *mr;
    void *desc;
    uint64_t key, address;
    char *memory;
    /* What new endpoints are bound with. */
    struct fid_ep *shared;
    uint64_t cq_flags;
} Node;

typedef struct {
    struct fid *fid;
    struct fi_info *info;
    char data[CM_DATA];
} Event;

typedef struct {
    struct fid_ep *client, *server;
} Pair;

/* Returns the payload that node 0 has sent to node 1. */
long cases(void);

void equal(long value, long wanted, const char *text, const char *file, int line);
void use_card(int node);
struct fi_info *hints(void);
Node open_node(int node);
void close_node(Node *node);
struct fid_ep *endpoint(Node *node, struct fi_info *info);
Event event(Node *node, uint32_t kind);
struct fid_ep *accept_next(Node *server);
Pair join(Node *client, Node *server);
void part(Pair pair);
struct fi_cq_data_entry completion(Node *node, long context, uint64_t flags);
void failure(Node *node, long context, int error);
void fill(char *bytes, size_t length, unsigned seed);
bool holds(const char *bytes, size_t length, unsigned seed);

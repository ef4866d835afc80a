/* The simulator that a case runs on, and the processes that share it. */
#ifndef CLUSTER_H
#define CLUSTER_H

#include "check.h"

/* No simulated host has this number. */
enum { ABSENT_NODE = 98 };

/* Starts `viaduct sim -n 2` with these options. Otherwise the first need starts it with none. */
#define START_CLUSTER(...) start_cluster((const char *[]){__VA_ARGS__, NULL})
void start_cluster(const char **options);
/* Uses the cluster that bad_wire.rs runs for the case. */
void use_bad_wire(void);
/* Fails if the simulator found that a card broke a rule. */
void stop_cluster(void);
/* Takes the agents away from under the case. */
void kill_cluster(void);

/* The node that `viaduct run` has started this process on. */
int own_rank(void);
/* Points VIADUCT_NIC at a node's card. */
void use_node(int node);
VIP_NIC_HANDLE open_node(int node);

/* Forks. The child can use none of the handles that the case has made. */
pid_t start_process(void (*run)(void));
void join_process(pid_t process);
void kill_process(pid_t process);
/* A parent and its one child meet here. */
void meet(void);

#endif

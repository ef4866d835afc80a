/* A Send finds no receive until a line comes on standard input. */

#include "harness.h"

long cases(void)
{
    Node near = open_node(0), far = open_node(1);
    Pair pair = join(&near, &far);
    struct fi_cq_data_entry entry;
    fill(near.memory, 100, 9);
    OK(fi_send(pair.client, near.memory, 100, near.desc, 0, CONTEXT(1)));
    EQUAL(getchar(), '\n');
    EQUAL(fi_cq_read(near.cq, &entry, 1), -FI_EAGAIN);
    OK(fi_recv(pair.server, far.memory, 100, far.desc, 0, CONTEXT(2)));
    completion(&far, 2, FI_MSG | FI_RECV);
    completion(&near, 1, FI_MSG | FI_SEND);
    TRUE(holds(far.memory, 100, 9));
    return 100;
}

/* The agents are killed once this has said that it is connected. */

#include "harness.h"

long cases(void)
{
    Node near = open_node(0), far = open_node(1);
    Pair pair = join(&near, &far);
    /* The last receive takes the place that the first has left, and must still fail last. */
    for (int number = 0; number < 2; number++)
        OK(fi_recv(pair.client, near.memory, 8, near.desc, 0, CONTEXT(number)));
    OK(fi_send(pair.server, far.memory, 8, far.desc, 0, NULL));
    completion(&near, 0, FI_MSG | FI_RECV);
    OK(fi_recv(pair.client, near.memory, 8, near.desc, 0, CONTEXT(2)));
    puts("connected");
    fflush(stdout);

    struct fi_cq_data_entry entry;
    failure(&near, 1, FI_EIO);
    failure(&near, 2, FI_EIO);
    EQUAL(fi_cq_sread(near.cq, &entry, 1, NULL, FOREVER), -FI_EIO);

    uint32_t kind;
    EQUAL(event(&far, FI_SHUTDOWN).fid, pair.server);
    EQUAL(fi_eq_sread(far.eq, &kind, &entry, sizeof entry, FOREVER, 0), -FI_EIO);
    part(pair);
    close_node(&near);
    close_node(&far);
    return 0;
}

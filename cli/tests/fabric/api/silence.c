/* The peer's node loses its card once this has said that it is connected. */

#include "harness.h"

long cases(void)
{
    Node near = open_node(0), far = open_node(1);
    Pair pair = join(&near, &far);
    OK(fi_recv(pair.client, near.memory, 8, near.desc, 0, CONTEXT(1)));
    puts("connected");
    fflush(stdout);
    EQUAL(getchar(), '\n');

    OK(fi_send(pair.client, near.memory, 8, near.desc, 0, CONTEXT(2)));
    failure(&near, 2, FI_EIO);
    failure(&near, 1, FI_ECANCELED);
    EQUAL(event(&near, FI_SHUTDOWN).fid, pair.client);
    part(pair);
    return 0;
}

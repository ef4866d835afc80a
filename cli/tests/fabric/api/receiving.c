/* Node 0 only receives. Node 1 loses its card once this has said that it is connected. */

#include "layered.h"

long cases(void)
{
    Node near = open_node(0), far = open_node(1);
    Pair pair = join(&near, &far);
    OK(fi_recv(pair.client, near.memory, 8, near.desc, 0, CONTEXT(1)));

    End ends[] = {open_end(0), open_end(1)};
    fi_addr_t peer;
    ssize_t outcome;
    char byte = 0, room[2];
    EQUAL(fi_av_insert(ends[1].av, &ends[0].name, 1, &peer, 0, NULL), 1);
    for (int index = 0; index < 2; index++)
        OK(fi_trecv(ends[0].ep, room + index, 1, NULL, FI_ADDR_UNSPEC, 0, 0, CONTEXT(2)));
    while ((outcome = fi_tsend(ends[1].ep, &byte, 1, NULL, peer, 0, NULL)) == -FI_EAGAIN)
        OK(finished(ends));
    OK(outcome);
    for (int count = 0; count < 2;)
        count += finished(ends);
    puts("connected");
    fflush(stdout);

    failure(&near, 1, FI_ECANCELED);
    EQUAL(event(&near, FI_SHUTDOWN).fid, pair.client);

    struct fi_cq_err_entry entry = {0};
    while ((outcome = fi_cq_read(ends[0].cq, &entry, 1)) == -FI_EAGAIN)
        usleep(1000);
    EQUAL(outcome, -FI_EAVAIL);
    EQUAL(fi_cq_readerr(ends[0].cq, &entry, 0), 1);
    EQUAL(entry.err, FI_ECONNABORTED);
    EQUAL(entry.op_context, NULL);
    return 0;
}

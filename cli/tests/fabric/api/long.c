/* A tagged message through `ofi_rxm`, whose RDMA Read takes two of the card's descriptors. */

#include "layered.h"

enum { LENGTH = (1 << 24) + 5000, TAG = 7 };

/* It also shows that `ofi_rxm` can use a shared receive context, and that nothing need be closed. */
long cases(void)
{
    OK(setenv("FI_OFI_RXM_USE_SRX", "1", 1));
    End ends[] = {open_end(0), open_end(1)};
    char *from = malloc(LENGTH), *to = calloc(1, LENGTH);
    fi_addr_t peer;
    ssize_t outcome;
    fill(from, LENGTH, 1);
    EQUAL(fi_av_insert(ends[0].av, &ends[1].name, 1, &peer, 0, NULL), 1);
    OK(fi_trecv(ends[1].ep, to, LENGTH, NULL, FI_ADDR_UNSPEC, TAG, 0, NULL));
    while ((outcome = fi_tsend(ends[0].ep, from, LENGTH, NULL, peer, TAG, NULL)) == -FI_EAGAIN)
        OK(finished(ends));
    OK(outcome);
    for (int count = 0; count < 2;)
        count += finished(ends);
    TRUE(holds(to, LENGTH, 1));
    return LENGTH;
}

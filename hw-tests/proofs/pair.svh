// Two clients that alternate. The harness gives `asking` and `granted`, with a bit for each.
// It gives IDLE_BOUND too, and `unused` for a cycle in which the arbiter could serve, and serves nobody.

localparam BOUND = 1;
wire watched = $anyconst;
wire waits = asking[watched], served = granted[watched], other_served = granted[!watched];
wire idles = waits && unused;
`include "wait.svh"

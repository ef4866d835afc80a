// Two clients that alternate. The harness gives `asking` and `granted`, with a bit for each.

localparam BOUND = 1;
wire watched = $anyconst;
wire waits = asking[watched], served = granted[watched], other_served = granted[!watched];
`include "wait.svh"

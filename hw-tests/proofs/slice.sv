// prim::Slice.
module harness;
    `include "claims.svh"
    localparam CAPACITY = 2, LATENCY = 0;
    wire may_follow = 1;
    `include "sink_to_source.svh"

    `INVARIANT(spare, !following || due || dut.spare_q == item)
endmodule

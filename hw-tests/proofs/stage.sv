// prim::Stage.
module harness;
    `include "claims.svh"
    localparam CAPACITY = 1, LATENCY = 0;
    wire may_follow = 1;
    `include "sink_to_source.svh"
endmodule

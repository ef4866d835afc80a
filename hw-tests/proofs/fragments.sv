// net's Intake takes a packet of requests and one of responses in turn.
module harness;
    `include "claims.svh"
    wire [1:0] asking = fragments_valid;
    wire [1:0] granted = asking & fragments_ready & {fragments_1_data.last, fragments_0_data.last};
    `include "pair.svh"
endmodule

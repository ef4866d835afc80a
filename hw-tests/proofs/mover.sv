// dma::Mover gives RQ to reads and writes in turn, a TLP each.
module harness;
    `include "claims.svh"
    wire [1:0] asking = {writes_valid, reads_valid};
    wire [1:0] granted = asking & {writes_ready, reads_ready};
    `include "pair.svh"
endmodule

// dma::ReadEngine takes a short read and a bulk read in turn.
module harness;
    `include "claims.svh"
    localparam IDLE_BOUND = 0;
    wire [1:0] asking = {dut.bulk.reads_valid, dut.short.reads_valid};
    wire [1:0] granted = asking & {dut.bulk.reads_ready, dut.short.reads_ready};
    wire unused = reads_ready && granted == 0;
    `include "pair.svh"
endmodule

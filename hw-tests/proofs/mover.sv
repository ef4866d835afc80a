// dma::Mover gives RQ to reads and writes in turn, a TLP each.
module harness;
    `include "claims.svh"
    localparam IDLE_BOUND = 0;
    wire [1:0] asking = {writes_valid, reads_valid};
    wire [1:0] granted = asking & {writes_ready, reads_ready};
    // A write is granted with its last beat.
    wire unused = dut.advance && granted == 0 && !(writes_valid && dut.writing && !dut.last);
    `include "pair.svh"
endmodule

// dma::ReadEngine lets its two tag rings give up a read in turn, and passes on the lapse of each.
module harness;
    `include "claims.svh"
    localparam IDLE_BOUND = 0;
    wire [1:0] asking = {2{dut.watching}};
    wire [1:0] granted = {dut.bulk.lapse_turn, dut.short.lapse_turn};
    wire unused = !(dut.completions.chunk_valid && dut.outcome.failed) && granted == 0;
    `include "pair.svh"

    reg [1:0] were_granted;
    always @($global_clock) were_granted <= reset ? 2'd0 : granted;
    `PROMISE(turns_are_single, granted != 3 && (granted & were_granted) == 0)
    `PROMISE(lapse_is_passed_on, were_granted == 0 || lapse == (were_granted[1] ? dut.bulk.lapse : dut.short.lapse))
endmodule

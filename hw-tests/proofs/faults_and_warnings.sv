// The receive path reports the responder's faults and the pools' warnings in turn.
module harness;
    `include "claims.svh"
    localparam IDLE_BOUND = 1;
    wire [1:0] asking = {dut.pools.lows_valid, dut.responder.completions_valid};
    wire [1:0] granted = asking & {dut.pools.lows_ready, dut.responder.completions_ready};
    wire unused = faults_ready && granted == 0;
    `include "pair.svh"

    reg [1:0] were_granted;
    always @($global_clock) were_granted <= granted;
    `ASSUME(pause_after_report, (asking & were_granted) == 0)
endmodule

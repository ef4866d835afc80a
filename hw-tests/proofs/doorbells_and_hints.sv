// The sequencer's Usher gives the turns that nothing else wants to doorbells and hints alike.
module harness;
    `include "claims.svh"
    localparam IDLE_BOUND = 0;
    wire [1:0] asking = {hints_valid, doorbells_valid};
    wire [1:0] granted = asking & {hints_ready, doorbells_ready};
    wire is_spare = !feedback_valid && !dut.token_waits_q && !(requests_valid && has_room);
    wire unused = is_spare && jobs_ready && eager && granted == 0;
    `include "pair.svh"
endmodule

// net's Intake takes a packet of requests and one of responses in turn.
module harness;
    `include "claims.svh"
    localparam IDLE_BOUND = 1;
    wire [1:0] asking = fragments_valid;
    wire [1:0] granted = asking & fragments_ready & {fragments_1_data.last, fragments_0_data.last};
    // A packet that has begun keeps the turn between its fragments.
    wire may_go = dut.gathering_q ? asking[dut.turn_q] : dut.room_q;
    wire unused = may_go && dut.request.sink_ready && frames_ready && (asking & fragments_ready) == 0;
    `include "pair.svh"
endmodule

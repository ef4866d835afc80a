// control's Interrupts look for a due vector of each of the nine functions in turn.
module harness;
    `include "claims.svh"
    localparam BOUND = 8;
    wire [3:0] watched = $anyconst;
    wire [15:0] candidates = dut.suspects_q & dut.may_send_q;
    wire waits = candidates[watched];
    wire served = dut.sending_q != 0 && sender == watched, other_served = writes_valid && writes_ready;
    `include "wait.svh"

    wire had_turn = dut.passed_q && dut.sending_q == 0;
    `INVARIANT(in_range, sender < 9)
    `INVARIANT(turn_nears, passed == 0 || !waits
        || (passed + steps(sender, watched, 9) <= BOUND + had_turn && !(sender == watched && had_turn)))
endmodule

// control's Interrupts look for a due vector of each of the nine functions in turn.
module harness;
    `include "claims.svh"
    localparam BOUND = 8, IDLE_BOUND = 38;
    wire [3:0] watched = $anyconst;
    wire [15:0] candidates = dut.suspects_q & dut.may_send_q;
    wire waits = candidates[watched];
    wire served = dut.sending_q != 0 && sender == watched, other_served = writes_valid && writes_ready;
    wire idles = waits && dut.free && !writes_valid;
    `include "wait.svh"

    wire had_turn = dut.passed_q && dut.sending_q == 0;
    `INVARIANT(in_range, sender < 9)
    `INVARIANT(turn_nears, passed == 0 || !waits
        || (passed + steps(sender, watched, 9) <= BOUND + had_turn && !(sender == watched && had_turn)))

    // A function that sends nothing costs up to four cycles: three to look, and one to move on.
    wire [1:0] looked = had_turn ? 2'd3 : dut.sending_q;
    wire will_send = sender == watched && !had_turn && (dut.sending_q == 0 || !dut.disturbed_q);
    wire [7:0] turns_to_go = will_send ? 8'd0 : sender == watched ? 8'd9 : steps(sender, watched, 9);
    `INVARIANT(search_ends, idle_cycles == 0 || !waits || writes_valid
        || idle_cycles + (turns_to_go << 2) + 3 - looked <= IDLE_BOUND)
endmodule

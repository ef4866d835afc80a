// control's Mailboxes give the sequencer to the nine functions in turn.
module harness;
    `include "claims.svh"
    localparam BOUND = 8, IDLE_BOUND = 9;
    wire [3:0] watched = $anyconst;
    wire [15:0] wanting = dut.unanswered_q | resetting;
    wire waits = wanting[watched];
    wire served = turn.begins && turn.function == watched, other_served = turn.begins;
    wire idles = waits && free && !turn.begins;
    `include "wait.svh"

    wire is_current = turn.function == watched;
    wire [7:0] to_go = is_current && dut.served_q ? 8'd9 : steps(turn.function, watched, 9);
    `INVARIANT(in_range, turn.function < 9 && (watched < 9 || (passed == 0 && idle_cycles == 0)))
    `INVARIANT(turn_nears, passed == 0 || passed + to_go <= BOUND + dut.served_q && !(is_current && dut.served_q))
    `INVARIANT(search_ends, idle_cycles == 0 || idle_cycles + to_go <= IDLE_BOUND)
    `REACH(longest_wait, passed == BOUND)
endmodule

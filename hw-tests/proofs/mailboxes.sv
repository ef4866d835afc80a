// control's Mailboxes give the sequencer to the nine functions in turn.
module harness;
    `include "claims.svh"
    localparam BOUND = 8;
    wire [3:0] watched = $anyconst;
    wire [15:0] wanting = dut.unanswered_q | resetting;
    wire waits = wanting[watched];
    wire served = turn.begins && turn.function == watched, other_served = turn.begins;
    `include "wait.svh"

    // Finding the next function takes a bounded time too.
    reg [3:0] search_cycles;
    always @($global_clock) search_cycles <= !reset && waits && free && !turn.begins ? search_cycles + 1'b1 : 4'd0;
    `PROMISE(turn_begins, search_cycles <= 9)

    wire is_current = turn.function == watched;
    wire [7:0] to_go = is_current && dut.served_q ? 8'd9 : steps(turn.function, watched, 9);
    `INVARIANT(in_range, turn.function < 9 && (watched < 9 || (passed == 0 && search_cycles == 0)))
    `INVARIANT(turn_nears, passed == 0 || passed + to_go <= BOUND + dut.served_q && !(is_current && dut.served_q))
    `INVARIANT(search_ends, search_cycles == 0 || search_cycles + to_go <= 9)
    `REACH(longest_wait, passed == BOUND)
endmodule

// What every stream primitive promises. It follows one item, which may be any, from end to end.
//
// The harness gives CAPACITY, and LATENCY: the cycles for which an item may be held with none on
// offer. `enters` and `entering` are the way in, and `offered`, `offer` and `leaves` the way out.
// An item can be chosen while `may_follow`.

localparam COUNT_BITS = $clog2(CAPACITY + 2);
reg [COUNT_BITS-1:0] held;
reg following;
reg [$bits(entering)-1:0] item;
// The items that must leave before it.
reg [COUNT_BITS-1:0] ahead;
reg [1:0] silent_cycles;
reg was_refused;
wire chosen = $anyseq;
wire due = following && ahead == 0;

always @($global_clock) begin
    held <= held + enters - leaves;
    if (!following) begin
        following <= enters && chosen && may_follow;
        item <= entering;
        ahead <= held - leaves;
    end else if (leaves) begin
        following <= !due;
        ahead <= ahead - 1'b1;
    end
    silent_cycles <= held != 0 && !offered ? silent_cycles + 1'b1 : 2'd0;
    was_refused <= offered && !leaves;
    if (reset) {held, following, silent_cycles, was_refused} <= 0;
end

`PROMISE(nothing_invented, !offered || held != 0)
`PROMISE(in_order, !(offered && due) || offer == item)
`PROMISE(delivers, held == 0 || offered || silent_cycles < LATENCY)
`PROMISE(offer_stays, !was_refused || offered)
`PROMISE(within_capacity, held <= CAPACITY)
`INVARIANT(item_is_held, !following || ahead < held)

`REACH(item_leaves, due && leaves && was_refused)

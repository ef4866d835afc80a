// prim::Arbiter: a stream that merges, and passes no sink over for more than one grant to each other.
module harness;
    `include "claims.svh"
    localparam SINKS = $bits(sinks_valid), WIDTH = $bits(source_data);
    localparam CAPACITY = 1, LATENCY = 0;
    wire [SINKS-1:0] grants = sinks_valid & sinks_ready;
    reg [WIDTH+2:0] entering;
    integer i;
    always @* begin
        entering = {3'd0, sinks_data[0+:WIDTH]};
        for (i = 1; i < SINKS; i = i + 1) if (grants[i]) entering = {i[2:0], sinks_data[i*WIDTH+:WIDTH]};
    end
    wire [WIDTH+2:0] offer = {origin, source_data};
    wire enters = |grants, offered = source_valid, leaves = source_valid && source_ready, may_follow = 1;
    `include "stream.svh"

    // The grants in a row at which the watched sink asked, and another got it. It need not ask between them.
    wire [2:0] watched = $anyconst;
    wire [7:0] losers = sinks_valid & ~sinks_ready;
    reg [3:0] passed;
    always @($global_clock) begin
        if (enters) passed <= losers[watched] ? passed + 1'b1 : 4'd0;
        if (reset) passed <= 0;
    end

    `PROMISE(one_grant, (grants & (grants - 1'b1)) == 0)
    `PROMISE(takes_while_room, enters == (|sinks_valid && (!offered || leaves)))
    `PROMISE(bounded_wait, passed < SINKS)

    wire [4:0] distance = watched > origin ? watched - origin : watched + SINKS - origin;
    `INVARIANT(turn_nears, origin < SINKS && (passed == 0 || (watched < SINKS && passed + distance <= SINKS)))

    `REACH(longest_wait, passed == SINKS - 1)
endmodule

// Counts the grants that go to others while one client waits, which must stay within BOUND.
//
// The harness gives `waits`, `served` and `other_served` for a client that may be any.

reg [$clog2(BOUND + 2)-1:0] passed;
always @($global_clock) passed <= reset || !waits || served ? 1'b0 : passed + other_served;

`PROMISE(bounded_wait, passed <= BOUND)
`REACH(served_after_waiting, waits && served && passed != 0)

// How far it is from one client up to another, in a circle of so many.
function [7:0] steps(input [3:0] from, input [3:0] to, input [3:0] clients);
    steps = to >= from ? to - from : to + clients - from;
endfunction

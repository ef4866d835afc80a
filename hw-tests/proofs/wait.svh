// While one client waits, at most BOUND grants go to others, and at most IDLE_BOUND cycles in a row to nobody.
//
// The harness gives `waits`, `served` and `other_served` for a client that may be any. It gives `idles`
// for a cycle in which a client waits and nothing holds the arbiter back, yet it serves nobody.

reg [$clog2(BOUND + 2)-1:0] passed;
always @($global_clock) passed <= reset || !waits || served ? 1'b0 : passed + other_served;
reg [$clog2(IDLE_BOUND + 2)-1:0] idle_cycles;
always @($global_clock) idle_cycles <= reset || !idles ? 1'b0 : idle_cycles + 1'b1;

`PROMISE(bounded_wait, passed <= BOUND)
`PROMISE(never_idles, idle_cycles <= IDLE_BOUND)
`REACH(served_after_waiting, waits && served && passed != 0)

// How far it is from one client up to another, in a circle of so many.
function [7:0] steps(input [3:0] from, input [3:0] to, input [3:0] clients);
    steps = to >= from ? to - from : to + clients - from;
endfunction

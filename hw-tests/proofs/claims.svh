// Opens every harness: declares the block as `dut`, and the kinds of statement.

`include "dut.svh"

// Registers start at any value, so nothing is claimed of the first cycle.
reg started = 0;
always @($global_clock) started <= 1;

// What the block guarantees.
`define PROMISE(name, claim) \
    wire promise_``name = !started || (claim); \
    promise_``name``_holds: assert property (promise_``name);

// A fact about its registers that an induction needs. It is proved with the promises.
`define INVARIANT(name, claim) \
    wire invariant_``name = !started || (claim); \
    invariant_``name``_holds: assert property (invariant_``name);

// What its neighbours guarantee. docs/proofs.md lists each by its name.
`define ASSUME(name, claim) assume_``name: assume property (!started || (claim));

// A state that some run must come to, or the promises might hold only because nothing happens.
`define REACH(name, state) reach_``name: assert property (!started || !(state));

// Speeds the search for those states and for planted faults. No proof uses it.
`define NARROW(name, runs) narrow_``name: assume property (!started || (runs));

// The first cycle is a reset, and any later one may be.
`ifndef NO_RESET
assume property (started || reset);
`endif

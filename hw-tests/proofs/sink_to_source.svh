// A stream primitive with one sink and one source.

wire enters = sink_valid && sink_ready;
wire [$bits(sink_data)-1:0] entering = sink_data;
wire offered = source_valid;
wire [$bits(sink_data)-1:0] offer = source_data;
wire leaves = source_valid && source_ready;
`include "stream.svh"

`PROMISE(takes_while_room, sink_ready == (held < CAPACITY))
`REACH(last_of_a_full_load, following && ahead == CAPACITY - 1)

// net's PacketQueue is a Fifo behind a gate, so it keeps its stream as fifo.sv shows that the Fifo does.
module harness;
    `include "claims.svh"
    wire enters = sink_valid && sink_ready, stored = dut.packets.sink_valid && dut.packets.sink_ready;

    `PROMISE(stores_what_enters, stored == enters && dut.packets.sink_data == sink_data)
    `PROMISE(offers_what_is_stored, source_valid == dut.packets.source_valid
        && source_data == dut.packets.source_data && dut.packets.source_ready == source_ready)
    `PROMISE(takes_while_allowed, sink_ready == (dut.packets.sink_ready && dut.places.granted))

    `REACH(packets_pass, enters && source_valid && source_ready)
endmodule

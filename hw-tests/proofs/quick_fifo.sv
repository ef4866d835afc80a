// prim::QuickFifo. The item that is followed is one that goes to the watched row.
module harness;
    `include "claims.svh"
    localparam CAPACITY = dut.ram.ROWS, LATENCY = 0;
    localparam BITS = $clog2(CAPACITY);
    wire may_follow = dut.ram.write_address[BITS-1:0] == dut.ram.rows.watched;
    `include "sink_to_source.svh"

    wire [BITS-1:0] tail = dut.read_address_q + held, row = dut.read_address_q + ahead;
    `INVARIANT(addresses, dut.level_q == held && dut.write_address_q[BITS-1:0] == tail)
    `INVARIANT(stored, !following || (dut.ram.rows.watched == row && dut.ram.rows.stored == item))
endmodule

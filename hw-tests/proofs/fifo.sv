// prim::Fifo. The item that is followed is one that goes to the watched row.
module harness;
    `include "claims.svh"
    localparam CAPACITY = dut.ram.ROWS, LATENCY = 1;
    localparam BITS = $clog2(CAPACITY);
    wire may_follow = dut.ram.write_address[BITS-1:0] == dut.ram.rows.watched;
    `include "sink_to_source.svh"

    // The row of the item that has so many ahead of it.
    function [BITS-1:0] row(input [BITS-1:0] next_read, input [BITS:0] place, input shown);
        reg [BITS:0] sum;
        begin
            sum = next_read + place - shown;
            row = sum >= CAPACITY ? sum - CAPACITY : sum;
        end
    endfunction
    wire [BITS-1:0] head = dut.read_address_q, tail = dut.write_address_q;

    `PROMISE(counts, count == held)
    `INVARIANT(addresses, tail == row(head, held, offered)
        && (CAPACITY == 1 << BITS || (dut.read_address_q < CAPACITY && dut.write_address_q < CAPACITY)))
    `INVARIANT(stored, !following || (due && offered)
        || (dut.ram.rows.watched == row(head, ahead, offered) && dut.ram.rows.stored == item))
endmodule

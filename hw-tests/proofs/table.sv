// prim::Table: a stream of jobs, each of which sees what the last job on its row left there.
module harness;
    `include "claims.svh"
    localparam CAPACITY = 2, LATENCY = 1, ROWS = dut.ram.ROWS;
    wire enters = sink_valid && sink_ready;
    wire [$bits(job)+15:0] entering = {index, sink_data}, offer = {dut.lent_index_q, job};
    wire offered = active, leaves = active && done, may_follow = 1;
    `include "stream.svh"

    `ASSUME(index_in_table, !sink_valid || index < ROWS)

    // What the owner last gave the watched row, if it has had that since reset.
    reg known;
    reg [$bits(d)-1:0] value;
    wire lent = dut.ever_lent_q && dut.lent_index_q == dut.ram.rows.watched;
    always @($global_clock) begin
        if (active && lent) {known, value} <= {1'b1, d};
        if (reset) known <= 0;
    end

    `PROMISE(row_is_current, !(active && lent && known) || q == value)
    `PROMISE(takes_while_room, sink_ready == (held == active))

    wire waits = dut.waiting_q;
    `INVARIANT(held, held == waits + active && (dut.ever_lent_q || !(active || known)))
    `INVARIANT(indices, (!waits || dut.waiting_index_q < ROWS) && (!dut.ever_lent_q || dut.lent_index_q < ROWS))
    `INVARIANT(waiting_job, !following || (due && active) || {dut.waiting_index_q, dut.waiting_job_q} == item)
    `INVARIANT(same_row, !waits || dut.same_row_q == (dut.ever_lent_q && dut.waiting_index_q == dut.lent_index_q))
    `INVARIANT(kept, !(known && lent) || q == value)
    `INVARIANT(stored, !known || (active && lent) || dut.ram.rows.stored == value)
    `INVARIANT(read, !(known && waits && !lent && dut.waiting_index_q == dut.ram.rows.watched)
        || dut.ram.read_data == value)

    `REACH(row_forwarded, known && lent && leaves && waits && dut.same_row_q)
    `REACH(row_read_again, known && waits && !lent && dut.waiting_index_q == dut.ram.rows.watched)
endmodule

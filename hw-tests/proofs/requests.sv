// The DMA engine's requests on RQ keep the size and 4 KB rules, whatever its clients ask for.
module harness;
    `include "claims.svh"
    `include "rq.svh"

    // The largest sizes that the host has allowed since reset. A request may outlive a change.
    reg [1:0] payload_code;
    reg [2:0] read_code;
    always @($global_clock) begin
        if (reset || cfg_max_payload > payload_code) payload_code <= cfg_max_payload;
        if (reset || cfg_max_read_req > read_code) read_code <= cfg_max_read_req;
    end
    // The card's own limit is 512 bytes.
    wire [10:0] write_limit = 11'd32 << payload_code, read_limit = read_code < 2 ? 11'd32 << read_code : 11'd128;

    // The dwords that the TLP on RQ has yet to send, before this beat and after it.
    reg [10:0] unsent;
    wire [10:0] due = rq_starts ? 11'd4 + (rq_writes ? rq_dwords : 11'd0) : unsent;
    wire [10:0] after_rq = !rq_tvalid ? unsent : due > 16 ? due - 11'd16 : 11'd0;
    always @($global_clock) if (reset || rq_tready) unsent <= reset ? 11'd0 : after_rq;

    `PROMISE(read_or_write, !rq_starts || ((rq_reads || rq_writes) && rq_dwords != 0))
    `PROMISE(write_size, !rq_writes || rq_dwords <= write_limit)
    `PROMISE(read_size, !rq_reads || rq_dwords <= read_limit)
    `PROMISE(within_page, !rq_starts || rq_dword_in_page + rq_dwords <= 1024)
    `PROMISE(payload_as_declared, !rq_tvalid || (rq_starts == (unsent == 0) && rq_tlast == (due <= 16)
        && rq_tkeep == (due < 16 ? ~(16'hFFFF << due[3:0]) : 16'hFFFF)))

    `define FORWARD(span) (span.end >= span.iova[11:0])
    `define LEGAL(piece, limit) \
        (piece.dwords != 0 && piece.dwords <= limit && piece.iova[11:2] + piece.dwords <= 1024)
    `define SPLITS(splitter, limit) \
        ((splitter.mask_q == 127 || splitter.mask_q == 255 || splitter.mask_q == 511 || splitter.mask_q == 1023) \
         && splitter.mask_q[13:2] < limit \
         && (!splitter.spans_valid || `FORWARD(splitter.spans_data)) \
         && (!splitter.started_q || (splitter.spans_valid && splitter.resume_q <= splitter.spans_data.end)) \
         && (!splitter.pieces_valid || `LEGAL(splitter.pieces_data, limit)))
    `define ASKS(port) (!dut.reads.port.spans_valid || `FORWARD(dut.reads.port.spans_data))

    // The queue's RAM keeps one row here. Its own proof shows that it gives only what it was given.
    `PROMISE(queued_span, !dut.writes.queue.sink_valid || `FORWARD(dut.writes.queue.sink_data.span))
    `ASSUME(queue_is_sound, !dut.writes.queue.source_valid || `FORWARD(dut.writes.queue.source_data.span))

    `INVARIANT(ports, `ASKS(ports_0) && `ASKS(ports_1) && `ASKS(ports_2) && `ASKS(ports_3) && `ASKS(ports_4))
    `INVARIANT(short_reads, `SPLITS(dut.reads.short.splitter, read_limit))
    `INVARIANT(bulk_reads, `SPLITS(dut.reads.bulk.splitter, read_limit))
    `INVARIANT(writes, `SPLITS(dut.writes.splitter, write_limit))

    wire [10:0] beat_limit = dut.mover.beat_q.write ? write_limit : read_limit;
    wire [10:0] beat_due = !dut.mover.beat_q.first ? after_rq
        : 11'd4 + (dut.mover.beat_q.write ? dut.mover.beat_q.dwords : 9'd0);
    wire [10:0] after_beat = !dut.mover.full_q ? after_rq : beat_due > 16 ? beat_due - 11'd16 : 11'd0;
    `INVARIANT(beat, !dut.mover.full_q || (`LEGAL(dut.mover.beat_q, beat_limit)
        && dut.mover.beat_q.first == (after_rq == 0) && dut.mover.beat_q.last == (beat_due <= 16)
        && (!dut.mover.beat_q.last || dut.mover.beat_q.end_dword + 1 == beat_due)))
    `INVARIANT(rest_of_write, (!dut.mover.continuing_q || (dut.mover.writes_valid && !dut.mover.read_turn_q))
        && after_beat == (dut.mover.continuing_q && !dut.mover.note.empty ? dut.mover.next_reach_q + 1 : 0))

    `REACH(write_of_128, rq_writes && payload_code == 0 && rq_dwords == 32)
    `REACH(write_of_1024, rq_writes && rq_dwords == 256)
    `REACH(read_of_512, rq_reads && rq_dwords == 128)
    `REACH(up_to_page_end, rq_starts && rq_dword_in_page + rq_dwords == 1024)
    `REACH(end_of_long_write, rq_tvalid && rq_tlast && !rq_starts)
endmodule

// No read leaves on RQ with a tag that the PCIe block still holds for an earlier one.
//
// One tag is watched, which may be any. The reads to be sent, the completions, the sharing of the
// card, bus mastering and the watchdogs' clock are all free, within the assumptions below.
module harness;
    `include "claims.svh"
    `include "rq.svh"
    localparam FUNCTIONS = 9, TIMEOUT_CYCLES = 1 << 24;

    wire [6:0] tag = dut.reads.records.rows.watched;
    wire [5:0] slot = tag[6:1];
    `define RING(signal) (tag[0] ? dut.reads.bulk.signal : dut.reads.short.signal)
    assume property (`RING(watchdog.terms.rows.watched) == slot);

    // The tag's latest read: whose it is, whether the card was shared, its place in its ring, and
    // how long ago it was given up.
    reg [3:0] owner;
    reg counted, in_ring, abandoned;
    reg [6:0] ahead;
    reg [24:0] age;
    wire lends = dut.reads.reads_valid && dut.reads.reads_ready && dut.reads.reads_data.tag == tag;
    wire retires = `RING(flights.source_valid) && `RING(flights.source_ready);
    wire oldest = in_ring && ahead == 0;
    wire timed_out = abandoned && age == TIMEOUT_CYCLES;
    always @($global_clock) begin
        if (abandoned && !timed_out) age <= age + 1'b1;
        if (oldest && `RING(lapse.given_up) && !abandoned) {abandoned, age} <= {1'b1, 25'd0};
        if (retires) {in_ring, ahead} <= {in_ring && !oldest, ahead - 1'b1};
        if (lends) begin
            owner <= dut.reads.reads_data.piece.function;
            {counted, in_ring, abandoned} <= {dut.accounts.standing.shared, 2'b10};
            ahead <= `RING(flights.count[6:0]) - retires;
        end
        if (reset) {in_ring, abandoned} <= 0;
    end

    // The PCIe block holds the tag from the read's beat on RQ to its last completion, good or bad.
    // It may drop the read without a word, but within its time-out it does one or the other.
    reg in_flight, opened, has_ended;
    wire on_rq = rq_reads && rq_tag == tag;
    wire in_mover = dut.mover.full_q && !dut.mover.beat_q.write && dut.mover.beat_q.tag == tag;
    wire chunk_comes = dut.reads.completions.chunk_valid && dut.reads.completions.chunk.tag[6:0] == tag;
    wire some_read_ends = dut.reads.completions.chunk_valid && dut.reads.completions.chunk.done;
    wire ends = chunk_comes && some_read_ends;
    wire stays = in_flight && !ends && !timed_out && !reset;
    wire pardon = dut.accounts.pardon;
    always @($global_clock) begin
        in_flight <= stays || (on_rq && rq_tready && !reset);
        opened <= stays && (dut.reads.completions.opening ? dut.reads.completions.opening_tag == tag : opened);
        has_ended <= ends && !pardon && !reset;
    end
    `ASSUME(completion_is_of_a_read, !chunk_comes || opened)
    `ASSUME(rq_moves, !(timed_out && (in_mover || on_rq)))

    `PROMISE(not_reused, !(on_rq && in_flight))
    `PROMISE(tag_in_range, (!rq_reads || rq_tag < 128)
        && (!dut.reads.reads_valid || cfg_extended_tags || dut.reads.reads_data.tag < 32))
    `PROMISE(awaited, !(on_rq || in_flight) || awaiting)

    // What other proofs show of the parts that are cut out or keep one row.
    `define LEGAL(cut) (!cut.pieces_valid \
        || (cut.pieces_data.function < FUNCTIONS && cut.pieces_data.dwords != 0 && cut.pieces_data.dwords <= 128))
    `ASSUME(reads_are_legal, `LEGAL(dut.reads.short.splitter) && `LEGAL(dut.reads.bulk.splitter))
    reg pushed_sent, pushed_blocks;
    always @($global_clock) if (lends) begin
        pushed_sent <= `RING(flights.sink_data.sent);
        pushed_blocks <= `RING(flights.sink_data.blocks) != 0;
    end
    `ASSUME(queue_is_sound, !(oldest && `RING(flights.source_valid))
        || (`RING(flights.source_data.sent) == pushed_sent && (`RING(flights.source_data.blocks) != 0) == pushed_blocks))

    // Two counts take in all the tags: each function's loans, and the reads that have not ended.
    // The watched tag adds to them once and then takes away once, so the other 127 are held to that.
    wire [63:0] lent_slots = `RING(lent_q);
    wire lent = lent_slots[slot];
    wire owes = counted && (lent || has_ended);
    wire [8*FUNCTIONS-1:0] loans;
    genvar f;
    for (f = 0; f < FUNCTIONS; f = f + 1) begin : function_
        reg [7:0] count;
        wire takes = dut.accounts.lent.valid && dut.accounts.lent.function == f;
        wire gives = dut.accounts.returned.valid && dut.accounts.returned.function == f;
        always @($global_clock) count <= reset || pardon ? 8'd0 : count + takes - gives;
        assign loans[8*f+:8] = count;
        assume property (!started || (count <= 129 && (!gives || has_ended || count > (owes && owner == f))));
    end
    reg tallied, some_read_has_ended;
    reg [7:0] others;
    wire other_begins = dut.mover.read_leaves && !in_mover, other_ends = some_read_ends && !ends;
    always @($global_clock) begin
        tallied <= !reset && !pardon && ((tallied && !ends) || (dut.mover.read_leaves && in_mover));
        others <= reset || pardon ? 8'd0 : others + other_begins - other_ends;
        some_read_has_ended <= some_read_ends;
    end
    `ASSUME(other_tags_alike, others <= 127 && (!other_ends || others != 0))
    `PROMISE(returned_once, (some_read_has_ended || !dut.accounts.returned.valid) && (!has_ended
        || (dut.accounts.returned.valid == counted && (!counted || dut.accounts.returned.function == owner))))

    `define RING_IS_SOUND(ring, watched) \
        (ring.flights.count <= (ring.extended_q ? 64 : 16) && (ring.flights.count != 0 || !ring.flights.source_valid) \
         && (ring.extended_q || ring.oldest_q < 16) \
         && ring.newest_q == ((ring.oldest_q + ring.flights.count[5:0]) & (ring.extended_q ? 6'd63 : 6'd15)) \
         && (ring.flights.source_valid || !(ring.oldest_given_up_q || ring.lapse.given_up)) \
         && (!ring.lapse.given_up || watched) && (!pardon || ring.usher.verdict == WAIT))
    localparam LEND = 0, WAIT = 1;
    `INVARIANT(short_ring, `RING_IS_SOUND(dut.reads.short, dut.reads.watching_bulk_q))
    `INVARIANT(bulk_ring, `RING_IS_SOUND(dut.reads.bulk, !dut.reads.watching_bulk_q))
    `INVARIANT(one_place, 2'd0 + in_mover + on_rq + in_flight <= lent && (!opened || in_flight) && !(has_ended && lent))
    `INVARIANT(beat_tag, !dut.mover.full_q || dut.mover.beat_q.tag < 128)
    `INVARIANT(place_in_ring, !in_ring || (ahead < `RING(flights.count)
        && slot == ((`RING(oldest_q) + ahead[5:0]) & (`RING(extended_q) ? 6'd63 : 6'd15))
        && pushed_sent && pushed_blocks == !counted && `RING(watchdog.terms.rows.stored.function) == owner))
    `INVARIANT(lent_until_over, !lent || ((in_ring || abandoned) && owner < FUNCTIONS))
    `INVARIANT(given_up, !oldest || ((!`RING(oldest_given_up_q) || abandoned)
        && (!`RING(lapse.given_up) || (counted && `RING(lapse.function) == owner))))
    `INVARIANT(slot_is_checked, in_ring || !lent || `RING(newest_q) != slot || `RING(usher.verdict) != LEND)
    `INVARIANT(debt, !(lent && abandoned) || (counted && dut.accounts.standing.indebted[owner]))
    `INVARIANT(quarantine, !abandoned || timed_out
        || (age < TIMEOUT_CYCLES && (!lent || (dut.accounts.quiet_cycles_q <= age && !dut.accounts.expired_q))))
    `INVARIANT(pardon, !pardon || (!in_ring && (!lent || timed_out)))
    `define RECORDS(record) (record.function == owner && (record.blocks != 0) == counted)
    `INVARIANT(record, (!lent || `RECORDS(dut.reads.records.rows.stored)) && (!opened || `RECORDS(dut.reads.records.read_data)))
    `INVARIANT(loans, loans == {dut.accounts.tags_8_q, dut.accounts.tags_7_q, dut.accounts.tags_6_q, dut.accounts.tags_5_q,
        dut.accounts.tags_4_q, dut.accounts.tags_3_q, dut.accounts.tags_2_q, dut.accounts.tags_1_q, dut.accounts.tags_0_q})
    wire [127:0] all_loans = loans;
    `INVARIANT(own_loan, !owes || all_loans[{owner, 3'd0}+:8] != 0)
    `INVARIANT(tally, dut.unanswered.count_q == others + tallied
        && (!tallied || (lent && !in_mover)) && (tallied || !(on_rq || in_flight)))

    `NARROW(one_ring, tag == 0 && !reset && !dut.reads.bulk.splitter.pieces_valid && setting == 0 && rq_tready
        && !dut.mover.writes_valid && dut.reads.short.splitter.pieces_data.function == 0
        && dut.reads.short.splitter.pieces_data.dwords == 1 && dut.reads.short.splitter.pieces_data.iova == 0
        && dut.reads.completions.chunk.tag == 0 && dut.reads.completions.opening_tag == 0 && dut.reads.metronome.tempo == 0)
    reg failed_before, given_up_before;
    always @($global_clock) begin
        failed_before <= !reset && (failed_before || (ends && dut.reads.completions.chunk.failed));
        given_up_before <= !reset && (given_up_before || (ends && abandoned));
    end
    `REACH(reused_after_failure, on_rq && failed_before)
    `REACH(reused_after_giving_up, on_rq && given_up_before)
    `REACH(passed_over, in_flight && !in_ring && `RING(newest_q) == slot && `RING(flights.sink_valid))
endmodule

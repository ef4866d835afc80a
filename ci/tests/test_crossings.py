"""ci/synthesis/crossings.py, on a small sound design and on each fault that can be put in it."""

import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

CROSSINGS = Path(__file__).parents[1] / "synthesis/crossings.py"

DESIGN = """
module synchroniser #(parameter WIDTH = 1)
        (input from, to, other, input [WIDTH-1:0] sent, output [WIDTH-1:0] seen);
    reg [WIDTH-1:0] cdc_launch = 0;
    (* ASYNC_REG = "TRUE" *) reg [WIDTH-1:0] cdc_first = 0;
    (* ASYNC_REG = "TRUE" *) reg [WIDTH-1:0] cdc_second = 0;
    always @(posedge from) cdc_launch <= sent;
    always @(posedge to) cdc_first <= cdc_launch;
    always @(posedge to) cdc_second <= cdc_first;
    assign seen = cdc_second;
endmodule

module top_pointer(input from, to, step, clear, output reg [3:0] count, output [3:0] seen);
    wire [3:0] next = clear ? 0 : count + step;
    always @(posedge from) count <= next;
    synchroniser #(4) gray(from, to, 1'b0, next ^ (next >> 1), seen);
endmodule

module catcher(input clock, reset, output caught);
    (* ASYNC_REG = "TRUE" *) reg [1:0] cdc_caught;
    (* ASYNC_REG = "TRUE" *) reg settled;
    always @(posedge clock or posedge reset)
        if (reset) cdc_caught <= 3; else cdc_caught <= {cdc_caught[0], 1'b0};
    always @(posedge clock) settled <= cdc_caught[1];
    assign caught = settled;
endmodule

module ram(input from, to, input [3:0] written, read, input [7:0] in, output reg [7:0] out);
    (* ram_style = "block" *) reg [7:0] cdc_rows [0:15];
    always @(posedge from) cdc_rows[written] <= in;
    always @(posedge to) out <= cdc_rows[read];
endmodule

module top(input clock, tx_clock, tx_reset, stat_tx_ready, input [7:0] in,
        output reg done, output [7:0] xgmii_txd, output reg ctl_tx_on);
    wire [3:0] count, seen;
    wire level_seen, resetting;
    catcher domain(tx_clock, tx_reset, resetting);
    synchroniser level(clock, tx_clock, stat_tx_ready, done, level_seen);
    top_pointer pointer(clock, tx_clock, in[0], in[1], count, seen);
    ram queue(clock, tx_clock, count, seen, in, xgmii_txd);
    always @(posedge clock) done <= ^in;
    always @(posedge tx_clock) ctl_tx_on <= level_seen && !resetting && stat_tx_ready;
endmodule
"""

LEVEL = "-from [get_cells {level/cdc_launch_reg*}] -to [get_cells {level/cdc_first_reg*}] 3.000"
POINTER = LEVEL.replace("level", "pointer/gray")
CONSTRAINTS = f"""# A comment.
set_max_delay -datapath_only {LEVEL}
set_max_delay -datapath_only {POINTER}
set_bus_skew {POINTER}
set_false_path -to [get_pins {{domain/cdc_caught_reg*/PRE}}]
"""


def check(old="", new=""):
    """Checks the design, with `old` replaced in it or in its constraints."""
    assert not old or old in DESIGN + CONSTRAINTS, old
    with tempfile.TemporaryDirectory(prefix="my design; ") as directory:
        verilog, constraints = Path(directory, "top.v"), Path(directory, "[top].xdc")
        verilog.write_text(DESIGN.replace(old, new))
        constraints.write_text(CONSTRAINTS.replace(old, new))
        command = [sys.executable, CROSSINGS, verilog, "top", constraints]
        return subprocess.run(command, capture_output=True, text=True)


class CrossingsTest(unittest.TestCase):
    def assert_found(self, old, new, complaint):
        with self.subTest(old=old, new=new):
            result = check(old, new)
            self.assertEqual(result.returncode, 1)
            self.assertRegex(result.stderr, f"(?m)^crossings: .*{complaint}")

    def test_a_sound_design_passes_and_its_crossings_are_listed(self):
        result = check()
        self.assertEqual((result.returncode, result.stderr), (0, ""))
        expected = [
            "top has 4 clock crossings:",
            "  level.cdc_launch (clock) -> level.cdc_first (tx_clock)",
            "  pointer.gray.cdc_launch (clock) -> pointer.gray.cdc_first (tx_clock)",
            "  port tx_reset (no clock) -> domain.cdc_caught (tx_clock)",
            "  queue.cdc_rows (clock) -> queue.cdc_rows (tx_clock)",
        ]
        self.assertEqual(result.stdout.splitlines(), expected)

    def test_a_bare_crossing(self):
        for old, new, path in [
            ("<= level_seen", "<= level_seen && done", r"done \(clock\) -> ctl_tx_on"),
            ("!resetting", "!tx_reset", r"port tx_reset \(no clock\) -> ctl_tx_on"),
            ("<= ^in", "<= stat_tx_ready", r"port stat_tx_ready \(tx_clock\) -> done"),
            ("<= ^in", "<= xgmii_txd[0]", r"queue.cdc_rows \(tx_clock\) -> done"),
            ("ctl_tx_on", "led", r"led \(tx_clock\) -> port led"),
            ("count, seen, in,", "seen, seen, in,", r"cdc_second \(tx_clock\) -> queue.cdc_rows"),
            ("always @(posedge to) out <=", "always @(*) out =", "cdc_rows .* -> port xgmii_txd"),
        ]:
            self.assert_found(old, new, f"{path} .* has no synchroniser")

    def test_logic_before_a_synchroniser(self):
        for old, new in [
            ("cdc_first <= cdc_launch", "cdc_first <= ~cdc_launch"),
            ("cdc_first <= cdc_launch", "if (other) cdc_first <= cdc_launch"),
            ("(tx_clock, tx_reset,", "(tx_clock, tx_reset || stat_tx_ready,"),
        ]:
            self.assert_found(old, new, "has logic before its synchroniser")

    def test_a_synchroniser_that_is_unmarked_or_too_short(self):
        mark = '(* ASYNC_REG = "TRUE" *) '
        first, second = "reg [WIDTH-1:0] cdc_first", "reg [WIDTH-1:0] cdc_second"
        self.assert_found(mark + first, first, "not marked ASYNC_REG")
        self.assert_found(mark + second, second, "is used before")
        self.assert_found("seen = cdc_second", "seen = cdc_second & cdc_first", "is used before")
        self.assert_found("caught = settled", "caught = cdc_caught[0]", "is used before")

    def test_a_count_that_is_not_gray_coded(self):
        for old, new in [("next ^ (next >> 1)", "next"), ("count + step", "count + 2 * step")]:
            self.assert_found(old, new, "pointer.gray.* several bits at once")

    def test_a_memory_that_is_no_dual_clock_ram(self):
        self.assert_found('"block"', '"distributed"', "not marked as block RAM")
        self.assert_found("cdc_rows", "rows", "queue.rows .* has no synchroniser")
        self.assert_found("count, seen, in,", "count, count ^ seen, in,", "steers the read port")

    def test_a_missing_constraint(self):
        for line in CONSTRAINTS.splitlines()[1:]:
            self.assert_found(line, "", f"has no {line.split()[0]}$")
        self.assert_found("gray/cdc_first_reg*", "gray/cdc_first_reg[0]", "has no set_max_delay")
        self.assert_found("level/cdc_launch_reg", "done_reg", "has no set_max_delay")

    def test_a_constraint_that_matches_nothing_or_too_much(self):
        stale = f"set_max_delay -datapath_only {LEVEL.replace('level', 'gone')}"
        self.assert_found("# A comment.", stale, "gone/.* covers no crossing")
        self.assert_found("level/cdc_first_reg*", "level/*", "also matches level/cdc_")
        self.assert_found("*/PRE", "*/*", "also matches domain/cdc_caught_reg.0./D")

    def test_a_constraint_that_is_too_loose_or_unknown(self):
        self.assert_found("3.000", "8", "allows more than a cycle")
        self.assert_found("-datapath_only ", "", "has none of the forms")
        self.assert_found("# A comment.", "set_clock_groups -asynchronous", "set_clock_groups")

    def test_a_clock_made_by_logic(self):
        self.assert_found("(posedge clock) done", "(posedge in[7]) done", "the clock of done")

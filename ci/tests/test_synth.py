"""ci/synthesis/synth.py, on small designs whose area and depth can be worked out by hand."""

import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

SYNTH = Path(__file__).parents[1] / "synthesis/synth.py"

REGISTER = """
module register #(parameter WIDTH = 1) (input clock, input [WIDTH-1:0] d, output reg [WIDTH-1:0] q);
    always @(posedge clock) q <= d;
endmodule
"""


def synthesize(body, *options, top="top", modules=""):
    with tempfile.NamedTemporaryFile("w", prefix="my design; ", suffix=".v") as file:
        file.write(f"{REGISTER}{modules}\nmodule top(input clock, tx_clock, rx_clock,")
        file.write("input [255:0] in, output [63:0] out);\n")
        file.write(f"{body}\nendmodule\n")
        file.flush()
        command = [sys.executable, SYNTH, file.name, top, *options]
        return subprocess.run(command, capture_output=True, text=True)


class SynthTest(unittest.TestCase):
    def test_names_each_path_over_the_limit(self):
        # Two levels of six-input LUTs cannot join more than 36 bits.
        result = synthesize(
            """wire [39:0] held;
            register #(40) first(clock, in, held);
            register all(clock, &held, out[0]);
            register few(clock, ^held[5:0], out[1]);""",
            "--limit=2",
        )
        self.assertEqual(result.returncode, 1)
        self.assertIn("1 of the paths above", result.stderr)
        self.assertRegex(result.stdout, r"Flip-flops +42\n")
        self.assertRegex(result.stdout, r" 3 +0  first\[\d+\] -> all\n")
        self.assertRegex(result.stdout, r" 1 +0  first\[\d\] -> few\n")

    def test_depth_runs_on_through_carry_chains_and_distributed_ram(self):
        result = synthesize(
            """reg rows [0:63];
            always @(posedge clock) rows[in[21:16]] <= in[22];
            wire [7:0] sum = in[7:0] + in[15:8];
            register last(clock, rows[sum[7:2]] ^ in[23], out[0]);"""
        )
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertRegex(result.stdout, r" 3 +2  port in\[\d+\] -> last\n")

    def test_a_carry_chain_may_have_64_bits_and_no_more(self):
        design = """wire [{0}:0] sum = in[{0}:0] + in[128 + {0}:128];
            (* keep *) reg [{0}:0] held;
            always @(posedge clock) held <= sum;
            register #(8) other(clock, in[107:100] + in[117:110], out[7:0]);"""
        fits = synthesize(design.format(63))
        self.assertEqual(fits.returncode, 0, fits.stderr)
        self.assertRegex(fits.stdout, r"Longest carry chain, bits +64\n")
        too_long = synthesize(design.format(67))
        self.assertEqual(too_long.returncode, 1)
        self.assertRegex(
            too_long.stderr, r"^synth: the carry chain from port in.* has 68 bits.*\n$"
        )

    def test_a_table_must_be_in_ram(self):
        result = synthesize(
            """reg [31:0] good [0:1023];
            reg [7:0] bad [0:15];
            reg [31:0] row;
            always @(posedge clock) begin
                row <= good[in[9:0]];
                good[in[19:10]] <= in[63:32];
                bad[in[67:64]] <= in[79:72];
                bad[in[71:68]] <= in[87:80];
            end
            assign out = {bad[in[91:88]], row};"""
        )
        self.assertEqual(result.returncode, 1)
        self.assertRegex(result.stdout, r"Block RAMs \(36 Kb\) +1.0\n")
        self.assertRegex(result.stderr, r"^synth: bad \(16 x 8\) is not in RAM[^\n]*\n$")

    def test_each_clock_has_its_depth_and_its_limit(self):
        result = synthesize(
            """register few(clock, ^in[5:0], out[0]);
            register many(tx_clock, ^in[39:0], out[1]);
            (* ram_style = "block" *) reg [31:0] rows [0:511];
            reg [31:0] row;
            always @(posedge clock) rows[in[48:40]] <= in[95:64];
            always @(posedge rx_clock) row <= rows[{in[107:100], ^in[119:110]}];
            assign out[63:32] = row;""",
            "--limit=2",
        )
        self.assertRegex(result.stdout, r", clock +1\n.*, rx_clock +2\n.*, tx_clock +3\n")
        self.assertRegex(result.stderr, r"^synth: 1 of the paths above[^\n]*\n$")

    def test_a_design_may_take_70_percent_of_its_part_and_no_more(self):
        design = """genvar i;
            for (i = 0; i < 7; i = i + 1) begin : each
                register parity(clock, ^in[6*i +: 6], out[i]);
                (* ram_style = "block", no_rw_check *) reg [31:0] small_rows [0:1023];
                (* ram_style = "ultra", no_rw_check *) reg [63:0] large_rows [0:4095];
                (* keep *) reg [95:0] row;
                always @(posedge clock) begin
                    small_rows[in[i +: 10]] <= in[63:32];
                    large_rows[in[i +: 12]] <= in[127:64];
                    row <= {small_rows[in[137:128]], large_rows[in[151:140]]};
                end
            end"""
        fits = synthesize(design, "--capacity", "10", "10", "10")
        self.assertEqual(fits.returncode, 0, fits.stdout + fits.stderr)
        self.assertEqual(fits.stdout.count(" 70.0% of 10\n"), 3, fits.stdout)

        too_large = synthesize(design, "--capacity", "9", "8", "0")
        self.assertEqual(too_large.returncode, 1)
        excesses = r"LUTs: 7 .* 9;.*\n.*Block RAMs.*: 7.0 .* 8;.*\n.*UltraRAMs.*: 7 .* 0;"
        self.assertRegex(too_large.stderr, excesses)

    def test_a_design_may_use_its_budget_of_luts_and_no_more(self):
        design = "assign out[2:0] = {^in[5:0], ^in[11:6], ^in[17:12]};"
        self.assertEqual(synthesize(design, "--budget=3").returncode, 0)
        too_large = synthesize(design, "--budget=2")
        self.assertEqual(too_large.returncode, 1)
        self.assertRegex(too_large.stderr, r"^synth: LUTs: 3 is more than the budget of 2;.*\n$")

    def test_a_block_is_found_by_the_last_fields_that_lead_to_it(self):
        names = ["top_core_tpt", "top_core_send_tpt", "top_tx_queue", "top_core_rx_queue"]
        names += [f"{it}_register" for it in names] + ["top_mac_tpt", "top_core"]
        modules = "".join(f"module {it}(input a, output b);\nendmodule\n" for it in names)
        found = synthesize("", top="top.tpt", modules=modules)
        self.assertRegex(found.stdout, r"^top_core_tpt, ")
        ambiguous = synthesize("", top="top.queue", modules=modules)
        self.assertRegex(ambiguous.stderr, r"^synth: .*: tx_queue, core.rx_queue\n$")
        unknown = synthesize("", top="top.nothing", modules=modules)
        self.assertRegex(unknown.stderr, r"such as: core, core.tpt, tx_queue, ")
        chosen = synthesize("", top="top.core.rx_queue", modules=modules)
        self.assertRegex(chosen.stdout, r"^top_core_rx_queue, ")

    def test_an_unknown_module_gets_one_line_with_those_that_exist(self):
        result = synthesize("", top="nothing; help")
        self.assertEqual(result.returncode, 1)
        self.assertRegex(result.stderr, r"^synth: .* register, top\n$")

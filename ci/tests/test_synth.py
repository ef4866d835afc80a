"""ci/synth.py, on small designs whose area and depth can be worked out by hand."""

import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

SYNTH = Path(__file__).parents[1] / "synth.py"

REGISTER = """
module register #(parameter WIDTH = 1) (input clock, input [WIDTH-1:0] d, output reg [WIDTH-1:0] q);
    always @(posedge clock) q <= d;
endmodule
"""


def synthesize(body, *options, top="top"):
    with tempfile.NamedTemporaryFile("w", prefix="my design; ", suffix=".v") as file:
        file.write(f"{REGISTER}module top(input clock, input [255:0] in, output [63:0] out);\n")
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

    def test_an_unknown_module_gets_one_line_with_those_that_exist(self):
        result = synthesize("", top="nothing; help")
        self.assertEqual(result.returncode, 1)
        self.assertRegex(result.stderr, r"^synth: .* register, top\n$")

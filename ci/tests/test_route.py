"""ci/synthesis/route.py, on designs that are plainly fast or plainly slow."""

import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

ROUTE = Path(__file__).parents[1] / "synthesis/route.py"

DESIGN = """
module top_quick(input clock, reset, input [3:0] in, output [3:0] out);
    reg [3:0] count;
    always @(posedge clock) count <= reset ? 0 : count + in;
    assign out = count;
endmodule

// It has no register of its own, so only those put on its ports can show how slow it is.
module top_slow(input clock, input [7:0] above, below, output [7:0] quotient);
    assign quotient = above / below;
endmodule

module top_crossing(input clock, tx_clock, in, output reg out);
    always @(posedge tx_clock) out <= in;
endmodule
"""


def route(*arguments):
    with tempfile.NamedTemporaryFile("w", prefix="my design; ", suffix=".v") as file:
        file.write(DESIGN)
        file.flush()
        command = [sys.executable, ROUTE, file.name, *arguments]
        return subprocess.run(command, capture_output=True, text=True)


class RouteTest(unittest.TestCase):
    def test_gives_each_block_its_clock_and_fails_only_the_slow_one(self):
        result = route("top.quick", "top.slow")
        self.assertEqual(result.returncode, 1)
        self.assertRegex(result.stderr, r"^route: top.slow is below 100 MHz[^\n]*\n$")
        self.assertIn("not an UltraScale+ figure", result.stdout)
        # Its own four flip-flops, and one on each bit of its ports.
        self.assertRegex(result.stdout, r"top.quick +[2-9]\d\d\.\d +\d+ +13 +0\n")

        mhz = float(re.search(r"top.slow +(\S+)", result.stdout)[1])
        path = r"top.slow +(\S+) +(\S+)  (above|below)\[\d\] -> quotient\[\d\]\n"
        cells, wires, _ = re.search(path, result.stdout).groups()
        self.assertAlmostEqual(float(cells) + float(wires), 1000 / mhz, delta=0.3)

    def test_a_block_that_reaches_the_goal_passes(self):
        result = route("top.quick", "--goal=200")
        self.assertEqual((result.returncode, result.stderr), (0, ""))

    def test_a_block_that_cannot_be_timed_gets_one_line(self):
        for block, reason in [("top.crossing", "one clock"), ("top.none; help", "no module")]:
            result = route(block)
            self.assertEqual((result.returncode, result.stdout), (1, ""))
            self.assertRegex(result.stderr, f"^route: [^\n]*{reason}[^\n]*\n$")

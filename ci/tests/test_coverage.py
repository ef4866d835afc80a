"""ci/coverage.py, on records of small designs whose points can be counted by eye."""

import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

REPORT = Path(__file__).parents[1] / "coverage.py"

TOP = """
#[derive(LogicBlock)]
pub struct Top {
    pub clock: Signal<In, Clock>,
    left: Gate,
    pub(super) right: [Gate; 1], // A comment: with a colon,
    _size: usize,
}
"""

GATE = """
#[derive(LogicBlock, Default)]
pub struct {name}<const N: usize = 2> {{
    pub clock: Signal<In, Clock>,
    pub sink: Sink<Bits<N>>,
    count: Reg<Bits<N>>,
}}
"""


def gate(name, limit=3):
    return f"""
module {name}(clock,reset,sink_valid);
    localparam LIMIT = {limit};
    always @(posedge clock) begin
        if (sink_valid) begin
            if (count_q < LIMIT) begin
                count_q <= count_q + 1;
            end
        end
        if (reset) begin
            count_q <= 0;
        end
    end
endmodule // {name}
"""


def card(right_limit=3):
    top = """
module card(clock,reset);
    card_left left(
    );
    card_right_0 right_0(
    );
endmodule // card
"""
    return top + gate("card_left") + gate("card_right_0", right_limit)


# Each point of a gate: its row in the module, its column and its kind.
POINTS = {
    "process": (2, 5, "block"),
    "valid": (3, 9, "if"),
    "invalid": (3, 10, "else"),
    "below": (4, 13, "if"),
    "full": (4, 14, "else"),
    "reset": (8, 9, "if"),
    "running": (8, 10, "else"),
}
ALL = set(POINTS)


class CoverageTest(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory(prefix="my records; ")
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)
        self.source("top.rs", TOP)
        self.source("net/rx/gate.rs", GATE.format(name="Gate"))
        self.source("dma/twin.rs", GATE.format(name="Twin"))

    def source(self, name, text):
        path = self.folder / "src" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)

    def record(self, verilog, points=POINTS, **reached):
        """Writes a record in which each module that is named has reached the points given."""
        notes, indices = [], []
        for line, text in enumerate(verilog.split("\n"), 1):
            name = text.removeprefix("module ").partition("(")[0]
            for title, (row, column, kind) in points.items() if name in reached else []:
                if title in reached[name]:
                    indices.append(len(notes))
                notes.append(f"//point {line + row} {column} {kind}\n")
        notes += [f"//reached {index}\n" for index in indices]
        path = self.folder / f"{len(list(self.folder.glob('*.record')))}.record"
        path.write_text(verilog + "\n" + "".join(notes))
        return path

    def report(self, verilog):
        path = self.folder / "board.v"
        path.write_text(verilog)
        command = [sys.executable, REPORT, self.folder, path, "--sources", self.folder / "src"]
        return subprocess.run(command, capture_output=True, text=True)

    def assert_row(self, result, name, figures):
        rows = [line.split() for line in result.stdout.splitlines()]
        self.assertIn([name, *figures.split()], rows, result.stdout + result.stderr)

    def assert_refused(self, result, reason):
        self.assertEqual(result.returncode, 1)
        self.assertIn(reason, result.stderr)
        self.assertNotIn("Total", result.stdout)

    def test_a_missed_point_is_listed_with_its_block_and_its_conditions(self):
        self.record(card(), card_left=ALL - {"full"}, card_right_0=set())
        result = self.report(card())
        self.assertEqual(result.returncode, 1)
        self.assertIn("branches are below 95%", result.stderr)
        self.assertIn(
            "net/rx/gate.rs: Gate: never false\n"
            "    if (sink_valid)\n"
            "      if (count_q < LIMIT)\n"
            "  assigns count_q\n"
            "  in card_left, board.v:13\n",
            result.stdout,
        )
        self.assert_row(result, "net", "6/7 85.7% 3/4 75.0% 3/4 75.0%")

    def test_runs_and_instances_of_the_same_text_are_merged(self):
        self.record(card(), card_left=ALL - {"full"}, card_right_0=set())
        self.record(card(), card_left=set(), card_right_0={"full"})
        result = self.report(card())
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assert_row(result, "Total", "7/7 100.0% 4/4 100.0% 4/4 100.0%")
        self.assert_row(result, "board", "7/14 50.0%")

    def test_instances_with_other_parameters_count_apart(self):
        self.record(card(4), card_left=ALL, card_right_0={"process", "reset", "running"})
        self.assert_row(self.report(card(4)), "Total", "10/14 71.4% 4/8 50.0% 4/8 50.0%")

    def test_a_block_test_counts_only_where_its_module_is_the_cards(self):
        self.record(card(), card_left=ALL - {"full", "below"}, card_right_0=set())
        self.record(gate("top", limit=1), top=ALL)
        self.assert_row(self.report(card()), "Total", "5/7 71.4% 2/4 50.0% 2/4 50.0%")
        self.record(gate("top"), top={"full"})
        self.assert_row(self.report(card()), "Total", "6/7 85.7% 3/4 75.0% 2/4 50.0%")

    def test_points_that_cannot_be_missed_do_not_make_up_for_branches(self):
        processes = {f"process {it}": (2, 20 + it, "block") for it in range(100)}
        reached = (ALL | set(processes)) - {"full"}
        self.record(card(), POINTS | processes, card_left=reached, card_right_0=set())
        result = self.report(card())
        self.assert_row(result, "Total", "106/107 99.0% 3/4 75.0% 3/4 75.0%")
        self.assertEqual(result.returncode, 1)

    def test_records_of_other_verilog_give_no_figure(self):
        self.record(card(4), card_left=ALL, card_right_0=ALL)
        self.assert_refused(self.report(card()), "has no record of")

    def test_a_condition_without_a_point_gives_no_figure(self):
        points = {name: it for name, it in POINTS.items() if name not in ["below", "full"]}
        self.record(card(), points, card_left=ALL, card_right_0=ALL)
        self.assert_refused(self.report(card()), "board.v:13 has no coverage point")

    def test_a_record_that_is_cut_short_is_named(self):
        path = self.record(card(), card_left=ALL, card_right_0=ALL)
        path.write_text(path.read_text()[:-2])
        self.assert_refused(self.report(card()), f"{path} is damaged")

    def test_a_module_that_fits_no_struct_is_named(self):
        self.source("top.rs", TOP.replace("left", "other"))
        self.record(card(), card_left=ALL, card_right_0=ALL)
        self.assert_refused(self.report(card()), "the module card fits no struct")

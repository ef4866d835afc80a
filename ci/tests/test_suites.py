"""ci/suites.py: no suite is left out, and no failure is lost."""

import contextlib
import io
import os
import sys
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).parents[2]
sys.path.insert(0, str(ROOT / "ci"))

import suites  # noqa: E402


def run_all(**scripts):
    printed = io.StringIO()
    with contextlib.redirect_stdout(printed):
        passed = suites.run_all([suites.Suite(it, ["sh", "-c", scripts[it]]) for it in scripts])
    return passed, printed.getvalue()


class SuitesTest(unittest.TestCase):
    def test_a_failure_of_either_kind_of_suite_fails_the_run_and_stops_no_other(self):
        for failing, other in [("guest", "blocks"), ("blocks", "guest")]:
            passed, printed = run_all(**{failing: "echo why >&2; exit 3", other: "echo fine"})
            self.assertFalse(passed)
            self.assertIn(f"==== {failing}\nwhy\n", printed)
            self.assertIn(f"==== {other}\nfine\n", printed)
            self.assertRegex(printed, rf"\n{failing} +\d+ s  FAILED: sh -c 'echo why .*'\n$")

    def test_a_suite_that_is_killed_fails(self):
        self.assertFalse(run_all(new="kill -KILL $$")[0])

    def test_real_time_suites_take_turns_and_the_others_give_way(self):
        with tempfile.TemporaryDirectory() as folder:
            alone = f"mkdir '{folder}/turn' && sleep 0.2 && rmdir '{folder}/turn' && nice"
            passed, printed = run_all(guest=alone, launch=alone, new="nice")
        self.assertTrue(passed, printed)
        self.assertIn(f"==== launch\n{os.nice(0)}\n", printed)
        self.assertIn(f"==== new\n{min(os.nice(0) + 10, 19)}\n", printed)

    def test_every_name_in_the_schedule_is_a_suite(self):
        names = {suite.name for suite in suites.all_suites()}
        self.assertLessEqual({*suites.REAL_TIME, *suites.LONGEST}, names)

"""ci/faults.py on a small crate, and its list against today's code."""

import fcntl
import json
import os
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

CI = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(CI))

import faults  # noqa: E402

FILES = {
    ".gitignore": "/target\n",
    "Cargo.toml": '[package]\nname = "small"\nversion = "0.1.0"\nedition = "2021"\n[workspace]\n',
    "Cargo.lock": 'version = 4\n\n[[package]]\nname = "small"\nversion = "0.1.0"\n',
    "src/lib.rs": """
        pub fn fits(length: u32) -> bool { length <= 10 }
        #[test] fn short() { assert!(fits(1)) }
        #[test] fn longest() { assert!(fits(10)) }
        #[test] fn wrong() { assert!(fits(11)) }
        #[test] #[ignore] fn slow() { assert!(fits(10)) }
    """,
}


def fault(name, new, *tests, **others):
    fields = {"breaks": "it is wrong", "file": "src/lib.rs", "old": "length <= 10", "suite": "unit"}
    return {**fields, "name": name, "new": new, "tests": list(tests), **others}


class ListTest(unittest.TestCase):
    def test_every_fault_can_still_be_planted(self):
        _, known = faults.load(faults.CHECKOUT / faults.LIST)
        self.assertTrue(known)
        for each in known:
            with self.subTest(each.name):
                faulty = each.planted_in(faults.CHECKOUT)
                self.assertTrue(faulty != (faults.CHECKOUT / each.file).read_bytes())


class RunnerTest(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory(prefix="my checkout; ")
        self.addCleanup(folder.cleanup)
        self.root = Path(folder.name)
        for name, text in FILES.items():
            (self.root / name).parent.mkdir(exist_ok=True)
            (self.root / name).write_text(text)
        (self.root / "ci").mkdir()
        shutil.copy(CI / "faults.py", self.root / "ci")
        subprocess.run(["git", "init", "--quiet"], cwd=self.root, check=True)
        self.copy = self.root / "target/faults/tree"

    def run_on(self, listed, *arguments):
        data = {"suites": {"unit": ["--lib"]}, "faults": listed}
        (self.root / faults.LIST).write_text(json.dumps(data))
        command = [sys.executable, self.root / "ci/faults.py", *arguments]
        environment = {**os.environ, "CARGO_TARGET_DIR": str(self.root / "target")}
        return subprocess.run(command, capture_output=True, text=True, env=environment)

    def test_only_a_test_that_fails_with_the_fault_and_passes_without_is_a_catch(self):
        source = self.root / "src/lib.rs"
        written = source.stat().st_mtime_ns
        result = self.run_on(
            [
                fault("bound", "length < 10", "short", "longest"),
                fault("missed", "length < 10", "short"),
                fault("crash", "std::process::abort()", "short"),
                fault("typo", "lenght < 10", "longest"),
                fault("renamed", "length < 10", "longest", "absent"),
                fault("ignored", "length < 10", "slow"),
                fault("red", "length < 10", "wrong"),
                fault("moved", "", "short", old="length <= 9"),
                fault("vague", "", "short", old="fits(10)"),
                fault("outside", "length < 10", "longest", file=str(source)),
            ]
        )
        for line in [
            "caught   bound: longest\n",
            "survived missed: its tests pass although it is wrong\n",
            "caught   crash: short\n",
            "error    typo: `cargo test ",
            "cannot find value `lenght`",
            "error    renamed: no test has 'absent' in its name",
            "error    ignored: no test has 'slow' in its name",
            "error    red: wrong fails without the fault",
            "error    moved: 'length <= 9' occurs 0 times in src/lib.rs",
            "error    vague: 'fits(10)' occurs 2 times in src/lib.rs",
            f"error    outside: {source} must be a path within the checkout",
            "2 caught, 1 survived, 7 in error\n",
        ]:
            self.assertIn(line, result.stdout, result.stderr)
        self.assertEqual(result.returncode, 1)
        self.assertEqual(source.stat().st_mtime_ns, written)
        self.assertEqual((self.copy / "src/lib.rs").read_text(), FILES["src/lib.rs"])

    def test_a_later_run_follows_the_checkout_and_inherits_no_fault(self):
        listed = [fault("bound", "length < 10", "longest"), fault("missed", "length < 9", "short")]
        (self.root / "notes").write_text("soon gone")
        self.assertEqual(self.run_on(listed, "missed").returncode, 1)
        kept = (self.copy / "Cargo.toml").stat().st_mtime_ns
        self.assertTrue((self.copy / "notes").exists())
        (self.root / "notes").unlink()
        # As a run that is killed leaves it.
        (self.copy / "src/lib.rs").write_text(FILES["src/lib.rs"].replace("<= 10", "< 9"))

        result = self.run_on(listed, "bou")
        expected = "caught   bound: longest\n1 caught, 0 survived, 0 in error\n"
        self.assertEqual((result.returncode, result.stdout), (0, expected), result.stderr)
        self.assertEqual((self.copy / "Cargo.toml").stat().st_mtime_ns, kept)
        self.assertFalse((self.copy / "notes").exists())

    def test_a_test_that_hangs_is_ended_and_named_with_the_time_out(self):
        program = self.root / "hang"
        program.write_text("#!/bin/sh\nsleep 1000\n")
        program.chmod(0o755)
        suite = faults.Suite(str(program), self.root)
        failure = suite.first_failure(["stuck"], self.root / "log", 0.1)
        self.assertEqual(failure, "stuck (still running after 0.1 s)")

    def test_a_bad_list_or_name_is_refused_before_any_work(self):
        good = fault("bound", "length < 10", "longest")
        for listed, name, reason in [
            ([good], "absent", "no fault has 'absent' in its name; there are: bound"),
            ([good, good], "", "several faults are named bound"),
            ([{**good, "suite": "other"}], "", "the suite of bound must be one of: unit"),
            ([{**good, "tests": []}], "", "the tests of bound must be a list"),
            ([{"name": "bound"}], "", "cannot read"),
        ]:
            result = self.run_on(listed, name)
            self.assertEqual(result.returncode, 1)
            self.assertIn(f"faults: {reason}", result.stderr)
        self.assertFalse(self.copy.exists())

    def test_two_runs_do_not_share_the_copy(self):
        self.copy.parent.mkdir(parents=True)
        with (self.copy.parent / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            result = self.run_on([fault("bound", "length < 10", "longest")])
        self.assertEqual(result.returncode, 1)
        self.assertIn("another run is using", result.stderr)

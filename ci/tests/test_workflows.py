"""The check of the GitHub workflows in `make lint`."""

import subprocess
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).parents[2]

# What the workflow has, a mistake in its place, and what actionlint must say of that.
MISTAKES = [
    ("runs-on: ubuntu-24.04", "runs-on: ubuntu-24.4", 'label "ubuntu-24.4" is unknown'),
    ("timeout-minutes:", "timeout:", 'unexpected key "timeout"'),
    ("github.ref ", "github.reference ", 'property "reference" is not defined'),
    ("run: make test", "run: make test $TARGETS", "SC2086"),
]


class WorkflowTest(unittest.TestCase):
    def test_make_lint_runs_the_check(self):
        plan = subprocess.check_output(["make", "--dry-run", "lint"], cwd=ROOT, text=True)
        self.assertIn("ci/actionlint.sh", plan.splitlines())

    def test_the_workflow_passes_and_a_broken_one_does_not(self):
        def check(*files):
            command = [ROOT / "ci/actionlint.sh", *files]
            return subprocess.run(command, capture_output=True, text=True)

        result = check()
        self.assertEqual((result.returncode, result.stdout + result.stderr), (0, ""))
        workflow = (ROOT / ".github/workflows/test.yml").read_text()
        for right, wrong, complaint in MISTAKES:
            with self.subTest(wrong), tempfile.TemporaryDirectory() as folder:
                broken = Path(folder, "test.yml")
                broken.write_text(workflow.replace(right, wrong))
                result = check(broken)
                self.assertEqual(result.returncode, 1, result.stderr)
                self.assertIn(complaint, result.stdout)

"""The RTL's folders, against the pages that describe them."""

import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).parents[2]
RTL = ROOT / "hw/src"
FOLDERS = {path.name for path in RTL.iterdir() if path.is_dir()}

AROUND_THE_CORE = {"shell", "bridge", "mac"}


def page(name: str) -> str:
    return (ROOT / "docs" / name).read_text()


def fenced(text: str, language: str) -> list[str]:
    return re.findall(rf"^```{language}\n(.*?)^```$", text, re.M | re.S)


class BlockDiagram(unittest.TestCase):
    def setUp(self) -> None:
        self.section = page("architecture.md").split("\n## The card\n")[1].split("\n## ")[0]

    def test_the_table_has_a_row_for_each_folder(self) -> None:
        self.assertEqual(set(re.findall(r"^\| `(\w+)` \|", self.section, re.M)), FOLDERS)

    def test_each_block_is_a_box(self) -> None:
        drawn = "".join(fenced(self.section, "text"))
        without_box = set(re.findall(r"^\| `(\w+)` \| No box", self.section, re.M))
        boxes = set(re.findall(r"│ (\w+) +(?=│)", drawn))
        self.assertEqual(FOLDERS - boxes, without_box)

    def test_the_core_imports_nothing_from_around_it(self) -> None:
        for folder in FOLDERS - AROUND_THE_CORE - {"emit"}:
            for file in (RTL / folder).rglob("*.rs"):
                used = set(re.findall(r"use crate::(\w+)", file.read_text()))
                self.assertEqual(used & AROUND_THE_CORE, set(), file)

    def test_each_file_says_what_it_is(self) -> None:
        silent = [file for file in RTL.rglob("*.rs") if not file.read_text().startswith("//! ")]
        self.assertEqual(silent, [])

    def test_the_docs_name_only_files_that_exist(self) -> None:
        pattern = rf"`(?:hw/src/|(?=(?:{'|'.join(FOLDERS)})/))([\w/.]+)`"
        text = "".join(path.read_text() for path in (ROOT / "docs").glob("*.md"))
        named = re.findall(pattern, text)
        self.assertIn("prim/tally.rs", named)
        found = [it for it in named if (RTL / it).exists() or (RTL / f"{it}.rs").exists()]
        self.assertEqual(set(named) - set(found), set())


class ContributorsGuide(unittest.TestCase):
    def test_its_diffs_apply(self) -> None:
        diffs = fenced(page("contributing.md"), "diff")
        self.assertEqual(len(diffs), 2)
        for diff in diffs:
            (name,) = re.findall(r"^--- a/(.*)$", diff, re.M)
            with self.subTest(name), tempfile.TemporaryDirectory() as folder:
                copy = Path(folder, name)
                copy.parent.mkdir(parents=True)
                shutil.copy(ROOT / name, copy)
                # Within another repository, git would pass over the file without a word.
                subprocess.run(["git", "init", "--quiet"], cwd=folder, check=True)
                run = subprocess.run(
                    ["git", "apply"], input=diff, cwd=folder, capture_output=True, text=True
                )
                self.assertEqual(run.returncode, 0, run.stderr)
                self.assertNotEqual(copy.read_text(), (ROOT / name).read_text())
